/* From a pattern that was found to the node of ir/attention.h. */
#include <math.h>

#include "passes/attention/attention_pattern.h"
#include "passes/products/expansion.h"

enum {
    MOST_CONDITIONS = 16
};

/* The new node in the making. */
typedef struct {
    Expansion e;
    Shape scores;
    AttentionForm form;
    NodeId operands[ATTENTION_OPERANDS];
    const Size *diagonal;
} Assembly;

static NodeId unary(const Assembly *a, Node node, NodeId x) {
    return apply(&a->e, node, x, NO_NODE);
}

static NodeId real(const Assembly *a, double value) {
    return graph_add_constant(a->e.graph, TJ_F32, bits_of_double((float)value));
}

/* An elementwise op, at no larger a shape than its operands broadcast to. */
static NodeId combine(const Assembly *a, Op op, NodeId x, NodeId y, NodeId z) {
    NodeId args[] = {x, y, z};
    int count = z == NO_NODE ? 2 : 3;
    Shape joint = {0};
    for (int i = 0; i < count; i++) {
        const Shape *own = graph_node(a->e.graph, args[i])->shape;
        joint = joint.rank == 0 ? *own : joint;
        for (int d = 0; d < own->rank; d++) {
            joint.dims[d] = size_is(own->dims[d], 1) ? joint.dims[d] : own->dims[d];
        }
    }
    for (int i = 0; i < count; i++) {
        args[i] = shape_of(&a->e, args[i]).rank ? view(&a->e, OP_EXPAND, args[i], joint) : args[i];
    }
    return graph_add(a->e.graph,
                     (Node){.op = op, .args = args, .arg_count = count, .source = a->e.source});
}

/* At the scores' rank and with all their keys, but no more broadcast than that. */
static NodeId as_mask(const Assembly *a, NodeId x) {
    x = unexpanded(a->e.graph, x);
    Shape shape = shape_of(&a->e, x);
    while (shape.rank < a->scores.rank) {
        shape = shape_with_one(a->e.graph->sizes, &shape, 0);
    }
    shape.dims[shape.rank - 1] = a->scores.dims[shape.rank - 1];
    return view(&a->e, OP_EXPAND, x, shape);
}

static NodeId transposed(const Assembly *a, NodeId x) {
    int rank = shape_of(&a->e, x).rank;
    Node swap = {.op = OP_PERMUTE};
    for (int d = 0; d < rank; d++) {
        swap.order[d] = (uint8_t)(d < rank - 2 ? d : 2 * rank - 3 - d);
    }
    const Node *node = graph_node(a->e.graph, x);
    bool undoes = node->op == OP_PERMUTE && node->attribute == swap.attribute;
    return undoes ? node->args[0] : unary(a, swap, x);
}

/* ---- Masks. */

static void scale_scores(Assembly *a, Op op, NodeId factor) {
    NodeId *bias = &a->operands[ATTENTION_BIAS];
    double value = 0;
    if (!is_number(a->e.graph, factor, &value) || !is_plain_factor(value)) {
        factor = cast(&a->e, unexpanded(a->e.graph, factor), TJ_F32);
        a->operands[ATTENTION_SCALE_FACTOR] = combine(a, op, real(a, 1), factor, NO_NODE);
        return;
    }
    a->form.scale *= op == OP_MUL ? value : 1 / value;
    a->form.fill *= op == OP_MUL ? value : 1 / value;
    *bias = *bias == NO_NODE ? NO_NODE : combine(a, op, *bias, real(a, value), NO_NODE);
}

static void add_bias(Assembly *a, Op op, NodeId addend) {
    NodeId *bias = &a->operands[ATTENTION_BIAS];
    addend = as_mask(a, cast(&a->e, unexpanded(a->e.graph, addend), TJ_F32));
    if (*bias != NO_NODE) {
        *bias = combine(a, op, *bias, addend, NO_NODE);
    } else {
        *bias = op == OP_ADD ? addend : unary(a, (Node){.op = OP_NEG}, addend);
    }
}

/* A routine has one fill. Where there are several, that is 0 and the bias holds them. */
static void keep_where(Assembly *a, NodeId condition, const ScoreStep *step) {
    NodeId *keep = &a->operands[ATTENTION_KEEP];
    NodeId *bias = &a->operands[ATTENTION_BIAS];
    NodeId kept = as_mask(a, condition);
    kept = step->is_kept_if_true ? kept : unary(a, (Node){.op = OP_NOT}, kept);
    bool differs = *keep != NO_NODE && step->fill != a->form.fill;
    if (differs) {
        add_bias(a, OP_ADD, combine(a, OP_WHERE, *keep, real(a, 0), real(a, a->form.fill)));
    }
    if (*bias != NO_NODE) {
        *bias = combine(a, OP_WHERE, kept, *bias, real(a, differs ? step->fill : 0));
    }
    *keep = *keep == NO_NODE ? kept : combine(a, OP_AND, *keep, kept, NO_NODE);
    a->form.fill = differs ? 0 : step->fill;
}

/* What a triangle hides for good need not be computed, so those are picked out of the condition. */
static void choose_scores(Assembly *a, NodeId condition, const ScoreStep *step, bool is_final) {
    NodeId open[MOST_CONDITIONS + 1] = {condition};
    bool wanted = step->is_kept_if_true;
    for (int count = 1, splits = 0; count > 0;) {
        NodeId id = unexpanded(a->e.graph, open[--count]);
        const Node *node = graph_node(a->e.graph, id);
        const Size *diagonal = is_final ? diagonal_of(a->e.graph, id, wanted, &a->scores) : NULL;
        if (diagonal) {
            a->diagonal = a->diagonal ? size_min(a->diagonal, diagonal) : diagonal;
        } else if (node->op == (wanted ? OP_AND : OP_OR) && splits++ < MOST_CONDITIONS) {
            open[count++] = node->args[0];
            open[count++] = node->args[1];
        } else {
            keep_where(a, id, step);
        }
    }
}

static bool only_scales_or_hides(const ScoreStep *step) {
    return step->op == OP_WHERE ? step->fill == -INFINITY
                                : step->op == OP_MUL || step->op == OP_DIV;
}

static void take_steps(Assembly *a, const AttentionPattern *pattern, const NodeId *copies) {
    int final_count = 0; /* of the steps after which -inf stays -inf */
    while (final_count < pattern->step_count &&
           only_scales_or_hides(&pattern->steps[final_count])) {
        final_count++;
    }
    for (int i = pattern->step_count - 1; i >= 0; i--) {
        const ScoreStep *step = &pattern->steps[i];
        if (step->op == OP_WHERE) {
            choose_scores(a, copies[step->operand], step, i < final_count);
        } else if (step->op == OP_MUL || step->op == OP_DIV) {
            scale_scores(a, step->op, copies[step->operand]);
        } else {
            add_bias(a, step->op, copies[step->operand]);
        }
    }
}

/* ---- Shapes. */

static NodeId with_batch(const Assembly *a, NodeId matrices) {
    const Shape *own = graph_node(a->e.graph, matrices)->shape;
    Shape shape = a->scores;
    shape.dims[shape.rank - 2] = own->dims[own->rank - 2];
    shape.dims[shape.rank - 1] = own->dims[own->rank - 1];
    if (own->rank == 2) {
        return view(&a->e, OP_EXPAND, matrices, shape);
    }
    const Node *node = graph_node(a->e.graph, matrices);
    return view(&a->e, OP_RESHAPE, node->op == OP_RESHAPE ? node->args[0] : matrices, shape);
}

/* The expand under a reshape that only joins its last two batch dimensions, or NULL. */
static const Node *repeated_heads(const Assembly *a, NodeId x) {
    const Node *node = graph_node(a->e.graph, x);
    int rank = node->shape->rank;
    if (node->op != OP_RESHAPE || rank < 3 || rank - 2 == ATTENTION_BATCH_RANK) {
        return NULL;
    }
    const Node *copies = graph_arg(a->e.graph, node, 0);
    Shape others = shape_without(node->shape, BIT(rank - 3));
    Shape own_others = shape_without(copies->shape, BIT(rank - 3) | BIT(rank - 2));
    bool fits = copies->op == OP_EXPAND && copies->shape->rank == rank + 1;
    return fits && shape_equal(&others, &own_others) ? copies : NULL;
}

/* Heads that share their keys get a dimension of their own, along which the keys do not move. */
static bool split_heads(Assembly *a) {
    const Node *keys = repeated_heads(a, a->operands[ATTENTION_KEY]);
    const Node *values = repeated_heads(a, a->operands[ATTENTION_VALUE]);
    int heads = a->scores.rank - 3;
    if (!keys || !values || keys->shape->dims[heads] != values->shape->dims[heads] ||
        keys->shape->dims[heads + 1] != values->shape->dims[heads + 1]) {
        return false;
    }
    const Shape *grouped = keys->shape;
    for (int role = 0; role <= ATTENTION_BIAS; role++) {
        NodeId *x = &a->operands[role];
        if (role == ATTENTION_KEY || role == ATTENTION_VALUE) {
            *x = graph_node(a->e.graph, *x)->args[0];
        } else if (*x != NO_NODE) {
            Shape shape =
                shape_with_one(a->e.graph->sizes, graph_node(a->e.graph, *x)->shape, heads);
            if (!size_is(shape.dims[heads + 1], 1)) {
                shape.dims[heads] = grouped->dims[heads];
                shape.dims[heads + 1] = grouped->dims[heads + 1];
            }
            *x = view(&a->e, OP_RESHAPE, *x, shape);
        }
    }
    return true;
}

static NodeId add_attention(Assembly *a, bool on_cpu) {
    Node node = {.op = OP_ATTENTION, .args = a->operands, .arg_count = ATTENTION_GRADIENT};
    for (int role = ATTENTION_KEEP; role < node.arg_count; role++) {
        NodeId *x = &a->operands[role];
        if (*x == NO_NODE) {
            *x = real(a, 0);
        } else if (on_cpu && role != ATTENTION_SCALE_FACTOR) {
            bool is_by_row = !size_is(shape_of(&a->e, *x).dims[shape_of(&a->e, *x).rank - 2], 1);
            *x = is_by_row ? cast(&a->e, transposed(a, *x), TJ_F32) : transposed(a, *x);
        }
    }
    node.form = COPY(a->e.graph->arena, &a->form, 1);
    node.size = a->diagonal;
    node.source = a->e.source;
    return graph_add(a->e.graph, node);
}

NodeId assemble_attention(const Rebuild *rebuild, const AttentionPattern *pattern,
                          tj_device device) {
    const NodeId *copies = rebuild->copies;
    Assembly a = {{.graph = rebuild->to, .source = graph_intern_text(rebuild->to, "attention")},
                  *pattern->shape,
                  pattern->form,
                  .operands = {NO_NODE, NO_NODE, NO_NODE, NO_NODE, NO_NODE, NO_NODE}};
    a.operands[ATTENTION_QUERY] = with_batch(&a, copies[pattern->query]);
    a.operands[ATTENTION_KEY] = with_batch(&a, transposed(&a, copies[pattern->transposed_key]));
    NodeId value = copies[pattern->value];
    value = value != NO_NODE ? value : transposed(&a, copies[pattern->transposed_value]);
    a.operands[ATTENTION_VALUE] = with_batch(&a, value);
    take_steps(&a, pattern, copies);
    if (split_heads(&a) && a.form.rows_at == a.scores.rank - 2) {
        a.form.rows_at++;
    }
    return add_attention(&a, device.type == TJ_CPU);
}

/* ---- Gradients. */

static NodeId with_rows_restored(const Assembly *a, NodeId x) {
    int rows = shape_of(&a->e, x).rank - 2;
    Node permute = {.op = OP_PERMUTE};
    for (int d = 0; d < rows + 2; d++) {
        permute.order[d] =
            (uint8_t)(d == rows ? a->form.rows_at : d + (d >= a->form.rows_at && d < rows));
    }
    return unary(a, permute, x);
}

NodeId assemble_gradients(Graph *graph, NodeId attention, NodeId gradient) {
    Node node = *graph_node(graph, attention);
    Assembly a = {{.graph = graph, .source = graph_intern_text(graph, "attention_gradient")},
                  .form = *node.form};
    memcpy(a.operands, node.args, (size_t)node.arg_count * sizeof *node.args);
    NodeId result = with_rows_restored(&a, attention);
    gradient = view(&a.e, OP_RESHAPE, gradient, shape_of(&a.e, result));
    int last = node.shape->rank - 1;
    NodeId products = combine(&a, OP_MUL, result, gradient, NO_NODE);
    a.operands[ATTENTION_GRADIENT] = gradient;
    a.operands[ATTENTION_MEAN_SLOPE] =
        unary(&a, (Node){.op = OP_SUM, .reduced = BIT(last)}, products);
    for (int role = ATTENTION_QUERY; role <= ATTENTION_KEY; role++) {
        const Size *length = shape_of(&a.e, a.operands[role]).dims[last - 1];
        const Size *most = size_constant(graph->sizes, LONGEST_TILED - 1);
        graph_add_guard(graph, (Guard){RELATION_LE, length, most, .source = a.e.source});
    }
    return graph_add(graph, (Node){.op = OP_ATTENTION,
                                   .args = a.operands,
                                   .arg_count = ATTENTION_OPERANDS,
                                   .form = node.form,
                                   .size = node.size,
                                   .source = a.e.source});
}

NodeId gradient_by(Graph *graph, NodeId gradients, AttentionRole role, bool is_transposed) {
    Node node = *graph_node(graph, gradients);
    Assembly a = {{.graph = graph, .source = node.source}, .form = *node.form};
    const Size *start = size_constant(graph->sizes, 0);
    for (int earlier = 0; earlier < (int)role; earlier++) {
        start = size_add(start,
                         shape_numel(graph->sizes, graph_node(graph, node.args[earlier])->shape));
    }
    const Shape *shape = graph_node(graph, node.args[role])->shape;
    Shape line = {1, {shape_numel(graph->sizes, shape)}};
    NodeId part =
        unary(&a, (Node){.op = OP_SLICE, .shape = &line, .size = start, .step = 1}, gradients);
    part =
        with_rows_restored(&a, view(&a.e, OP_RESHAPE, part, with_rows_at(*shape, a.form.rows_at)));
    return is_transposed ? transposed(&a, part) : part;
}
