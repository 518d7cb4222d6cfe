#include "passes/attention/attention_pattern.h"

#include <math.h>

enum {
    USES_IN_TRAINING = 4 /* of the weights: two products, and twice in the softmax's gradient */
};

static bool equals(const Graph *graph, NodeId id, double wanted) {
    double value = 0;
    return is_number(graph, id, &value) && value == wanted;
}

/* ---- The softmax. */

/* For where(x == special, 0, y), moves `id` on to y and gives x. Else gives NO_NODE. */
static NodeId peel_zero_for(const Graph *graph, NodeId *id, double special) {
    const Node *node = graph_node(graph, *id);
    if (node->op != OP_WHERE || !equals(graph, node->args[1], 0)) {
        return NO_NODE;
    }
    const Node *test = graph_arg(graph, node, 0);
    bool fits = isnan(special) ? test->op == OP_NE && test->args[0] == test->args[1]
                               : test->op == OP_EQ && equals(graph, test->args[1], special);
    *id = fits ? node->args[2] : *id;
    return fits ? test->args[0] : NO_NODE;
}

static bool reduces_rows_of(const Graph *graph, NodeId id, Op op, NodeId x) {
    const Node *node = graph_node(graph, id);
    return node->op == op && node->args[0] == x && node->reduced == BIT(node->shape->rank - 1);
}

/* Gives x for exp(x - amax(x)), or NO_NODE. */
static NodeId match_exponentials(const Survey *survey, NodeId id, bool *spares_hidden_rows) {
    const Graph *graph = survey->graph;
    const Node *node = graph_node(graph, id);
    if (node->op != OP_EXP || survey->use_counts[id] != 2 ||
        graph_arg(graph, node, 0)->op != OP_SUB || survey->use_counts[node->args[0]] != 1) {
        return NO_NODE;
    }
    const NodeId *args = graph_arg(graph, node, 0)->args;
    NodeId most = unexpanded(graph, args[1]);
    NodeId tested = peel_zero_for(graph, &most, -INFINITY);
    *spares_hidden_rows = tested == most;
    bool fits = (tested == NO_NODE || tested == most) && survey->use_counts[args[0]] == 2 &&
                reduces_rows_of(graph, most, OP_AMAX, args[0]);
    return fits ? args[0] : NO_NODE;
}

/* Whether multiplying or dividing by the factor divides the weights by their total. */
static bool normalizes(const Graph *graph, Op op, NodeId weights, NodeId factor,
                       bool *spares_zero) {
    NodeId total = unexpanded(graph, factor);
    NodeId tested = NO_NODE;
    if (op == OP_MUL) {
        tested = peel_zero_for(graph, &total, 0);
        const Node *inverse = graph_node(graph, total);
        if (inverse->op != OP_DIV || !equals(graph, inverse->args[0], 1)) {
            return false;
        }
        total = inverse->args[1];
    }
    *spares_zero = tested == total;
    return (tested == NO_NODE || tested == total) && reduces_rows_of(graph, total, OP_SUM, weights);
}

static NodeId match_softmax(const Survey *survey, NodeId id, AttentionForm *form) {
    const Node *node = graph_node(survey->graph, id);
    int orders = node->op == OP_MUL ? 2 : node->op == OP_DIV;
    for (int i = 0; i < orders; i++) {
        bool spares_hidden = false;
        bool spares_zero = false;
        NodeId scores = match_exponentials(survey, node->args[i], &spares_hidden);
        if (scores != NO_NODE &&
            normalizes(survey->graph, node->op, node->args[i], node->args[1 - i], &spares_zero)) {
            form->zeroes_hidden_rows = form->clears_nan_rows || (spares_hidden && spares_zero);
            return scores;
        }
    }
    return NO_NODE;
}

static bool is_computed_in(tj_dtype found, tj_dtype operands) {
    return found == operands || found == TJ_F32;
}

/* Gives the scores under the weights, past casts and past where(isnan(w), 0, w); or NO_NODE. */
static NodeId match_weights(const Survey *survey, NodeId id, AttentionForm *form) {
    const Graph *graph = survey->graph;
    tj_dtype dtype = graph_node(graph, id)->dtype;
    int uses = 1;
    while (survey->use_counts[id] == uses && is_computed_in(graph_node(graph, id)->dtype, dtype)) {
        const Node *node = graph_node(graph, id);
        NodeId tested = peel_zero_for(graph, &id, NAN);
        if (tested != NO_NODE) {
            const Node *widened = graph_node(graph, tested);
            if (tested != id && !(is_float_cast(graph, widened) && widened->args[0] == id)) {
                return NO_NODE;
            }
            form->clears_nan_rows = true;
            uses = tested == id ? 3 : 2;
        } else if (only_passes_on(graph, node)) {
            id = node->args[0];
            uses = 1;
        } else {
            return match_softmax(survey, id, form);
        }
    }
    return NO_NODE;
}

/* ---- The scores. */

static ScoreStep step_of(const Graph *graph, const Node *node, int way) {
    if (node->op != OP_WHERE) {
        return (ScoreStep){.op = node->op, .operand = node->args[1 - way]};
    }
    ScoreStep step = {.op = OP_WHERE, .operand = node->args[0], .is_kept_if_true = way == 1};
    is_number(graph, node->args[3 - way], &step.fill);
    return step;
}

/* Lists the steps, and gives the product that they start from; or NO_NODE. */
static NodeId match_steps(const Survey *survey, NodeId id, AttentionPattern *pattern) {
    const Graph *graph = survey->graph;
    tj_dtype dtype = graph_node(graph, pattern->value)->dtype;
    bool is_rounded = false;
    for (const Node *node = graph_node(graph, id); node->op != OP_MATMUL;
         node = graph_node(graph, id)) {
        int way = survey->ways_to_product[id] - 1;
        if (way < 0 || !is_computed_in(node->dtype, dtype) ||
            pattern->step_count == MOST_SCORE_STEPS) {
            return NO_NODE;
        }
        is_rounded |= dtype_is_narrow_float(node->dtype);
        pattern->form.rounds_scores |= is_rounded && (node->op == OP_ADD || node->op == OP_SUB);
        if (node->op == OP_ADD || node->op == OP_SUB || node->op == OP_WHERE) {
            if (pattern->shape && pattern->shape != node->shape) {
                return NO_NODE;
            }
            pattern->shape = node->shape;
        }
        if (!only_passes_on(graph, node)) {
            pattern->steps[pattern->step_count++] = step_of(graph, node, way);
        }
        id = node->args[way];
    }
    return id;
}

bool is_plain_factor(double factor) {
    return factor > 0x1p-32 && factor < 0x1p32;
}

/* Moves a constant factor of the query or the key into the scale, which saves a copy of it. */
static NodeId peel_factor(const Graph *graph, NodeId id, double *scale) {
    const Node *outer = graph_node(graph, id);
    bool is_narrow = is_float_cast(graph, outer) && dtype_is_narrow_float(outer->dtype);
    const Node *node = is_narrow ? graph_arg(graph, outer, 0) : outer;
    double factor = 0;
    if ((node->op != OP_MUL && node->op != OP_DIV) || !is_number(graph, node->args[1], &factor) ||
        !is_plain_factor(factor)) {
        return id;
    }
    const Node *inner = graph_arg(graph, node, 0);
    NodeId plain = is_narrow && inner->op == OP_CAST ? inner->args[0] : node->args[0];
    if (graph_node(graph, plain)->dtype != outer->dtype) {
        return id;
    }
    *scale *= node->op == OP_MUL ? factor : 1 / factor;
    return plain;
}

/* A factor that is no plain constant must come before any other such, and before every mask. */
static bool has_simple_steps(const Graph *graph, const AttentionPattern *pattern) {
    bool is_plain_product = true;
    for (int i = pattern->step_count - 1; i >= 0; i--) {
        const ScoreStep *step = &pattern->steps[i];
        double factor = 0;
        bool scales = step->op == OP_MUL || step->op == OP_DIV;
        bool is_plain =
            scales && is_number(graph, step->operand, &factor) && is_plain_factor(factor);
        if (scales && !is_plain && !is_plain_product) {
            return false;
        }
        is_plain_product &= is_plain;
    }
    return true;
}

/* A batch that was only joined for the product is taken apart again, which saves copies. */
static const Shape *shape_of_scores(const Graph *graph, const AttentionPattern *pattern) {
    const Shape *product = graph_node(graph, pattern->product)->shape;
    const Node *query = graph_node(graph, pattern->query);
    Shape shape = regroups_batch(graph, query) ? *graph_arg(graph, query, 0)->shape : *product;
    shape.dims[shape.rank - 1] = product->dims[product->rank - 1];
    return shape.rank - 2 <= ATTENTION_BATCH_RANK ? shape_intern(graph->sizes, &shape) : product;
}

bool match_attention(const Survey *survey, NodeId id, AttentionPattern *pattern) {
    const Graph *graph = survey->graph;
    const Node *node = graph_node(graph, id);
    if (node->op != OP_MATMUL || node->dtype != graph_arg(graph, node, 0)->dtype) {
        return false;
    }
    *pattern = (AttentionPattern){.value = node->args[1],
                                  .transposed_value = node->args[1],
                                  .form.scale = 1,
                                  .gradient = NO_NODE};
    NodeId weights = node->args[0];
    bool is_trained = survey->use_counts[weights] == USES_IN_TRAINING;
    NodeId scores = (is_trained ? match_softmax : match_weights)(survey, weights, &pattern->form);
    pattern->product = scores == NO_NODE ? NO_NODE : match_steps(survey, scores, pattern);
    if (pattern->product == NO_NODE) {
        return false;
    }
    const Node *product = graph_node(graph, pattern->product);
    pattern->query = product->args[0];
    pattern->transposed_key = product->args[1];
    if (graph_node(graph, pattern->query)->dtype != node->dtype ||
        !has_simple_steps(graph, pattern)) {
        return false;
    }
    if (is_trained) {
        pattern->shape = pattern->shape ? pattern->shape : product->shape;
        return pattern->shape == product->shape && match_gradients(survey, weights, pattern);
    }
    pattern->query = peel_factor(graph, pattern->query, &pattern->form.scale);
    pattern->transposed_key = peel_factor(graph, pattern->transposed_key, &pattern->form.scale);
    pattern->shape = pattern->shape ? pattern->shape : shape_of_scores(graph, pattern);
    return true;
}
