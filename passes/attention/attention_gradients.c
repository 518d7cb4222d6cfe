/* Finding what tj_grad makes of attention. With weights w and the result's gradient g:
 *
 *   slopes = g v^T                by the values:  w^T g
 *   t = w * (slopes - sum(w * slopes)), taken back through each step of the scores
 *   by the queries:  t k          by the keys:    t^T q */
#include "passes/attention/attention_pattern.h"

static NodeId user_at(const Survey *survey, NodeId id, int position) {
    int place = survey->first_uses[id] + position;
    return place < survey->first_uses[id + 1] ? survey->users[place] : NO_NODE;
}

/* The node's one user, if that is this op. NO_NODE passes through. */
static NodeId sole_use(const Survey *survey, NodeId id, Op op) {
    NodeId user = id != NO_NODE && survey->use_counts[id] == 1 ? user_at(survey, id, 0) : NO_NODE;
    return user != NO_NODE && graph_node(survey->graph, user)->op == op ? user : NO_NODE;
}

static bool has_operand(const Graph *graph, NodeId id, NodeId operand) {
    const Node *node = graph_node(graph, id);
    return node->args[0] == operand || node->args[1] == operand;
}

/* A node, or its transpose. */
typedef struct {
    NodeId node;
    bool is_transposed;
} Factor;

static int source_dim(const Node *node, int d) {
    return node->op == OP_PERMUTE ? node->order[d] : d;
}

static bool is_factor(const Graph *graph, NodeId id, Factor factor) {
    const Node *a = graph_node(graph, id);
    const Node *b = graph_node(graph, factor.node);
    int rank = a->shape->rank;
    bool is_same =
        (a->op == OP_PERMUTE ? a->args[0] : id) == (b->op == OP_PERMUTE ? b->args[0] : factor.node);
    for (int d = 0; is_same && d < rank; d++) {
        bool moves = factor.is_transposed && d >= rank - 2;
        is_same = source_dim(a, d) == source_dim(b, moves ? 2 * rank - 3 - d : d);
    }
    return is_same;
}

static Factor flipped(Factor factor) {
    return (Factor){factor.node, !factor.is_transposed};
}

static bool is_product(const Graph *graph, NodeId id, Factor left, Factor right) {
    const Node *node = graph_node(graph, id);
    return node->op == OP_MATMUL && is_factor(graph, node->args[0], left) &&
           is_factor(graph, node->args[1], right);
}

/* The product, or its transpose, among the users of `left` and of its permutes. */
static bool find_product(const Survey *survey, Factor left, Factor right, GradientRoot *root) {
    const Graph *graph = survey->graph;
    for (int i = 0; user_at(survey, left.node, i) != NO_NODE; i++) {
        NodeId user = user_at(survey, left.node, i);
        user = graph_node(graph, user)->op == OP_PERMUTE ? sole_use(survey, user, OP_MATMUL) : user;
        if (user == NO_NODE) {
            continue;
        }
        *root = (GradientRoot){user, !is_product(graph, user, left, right)};
        if (!root->is_transposed || is_product(graph, user, flipped(right), flipped(left))) {
            return true;
        }
    }
    return false;
}

/* If the user is weights * slopes, gives the gradient by the softmax's operand. */
static NodeId match_softmax_rule(const Survey *survey, NodeId weights, NodeId user,
                                 NodeId *slopes) {
    const Graph *graph = survey->graph;
    const Node *shares = graph_node(graph, user);
    NodeId sum =
        shares->op == OP_MUL ? sole_use(survey, sole_use(survey, user, OP_NEG), OP_SUM) : NO_NODE;
    NodeId centred = sole_use(survey, sole_use(survey, sum, OP_EXPAND), OP_ADD);
    NodeId gradient = sole_use(survey, centred, OP_MUL);
    if (gradient == NO_NODE) {
        return NO_NODE;
    }
    *slopes = shares->args[shares->args[0] == weights];
    bool fits = graph_node(graph, sum)->reduced == BIT(shares->shape->rank - 1) &&
                survey->use_counts[*slopes] == 2 && has_operand(graph, centred, *slopes) &&
                has_operand(graph, gradient, weights);
    return fits ? gradient : NO_NODE;
}

static NodeId back_through(const Survey *survey, NodeId gradient, const ScoreStep *step) {
    const Graph *graph = survey->graph;
    if (step->op == OP_ADD || step->op == OP_SUB) {
        return gradient;
    }
    NodeId id = sole_use(survey, gradient, step->op);
    if (id == NO_NODE) {
        return NO_NODE;
    }
    const NodeId *args = graph_node(graph, id)->args;
    double other = 0;
    bool fits = step->op == OP_MUL ? has_operand(graph, id, step->operand)
                : step->op == OP_DIV
                    ? args[1] == step->operand
                    : args[0] == step->operand &&
                          is_number(graph, args[1 + step->is_kept_if_true], &other) && other == 0;
    return fits ? id : NO_NODE;
}

bool match_gradients(const Survey *survey, NodeId weights, AttentionPattern *pattern) {
    const Graph *graph = survey->graph;
    NodeId slopes = NO_NODE;
    NodeId by_scores = NO_NODE;
    for (int i = 0; by_scores == NO_NODE && user_at(survey, weights, i) != NO_NODE; i++) {
        by_scores = match_softmax_rule(survey, weights, user_at(survey, weights, i), &slopes);
    }
    for (int i = 0; by_scores != NO_NODE && i < pattern->step_count; i++) {
        by_scores = back_through(survey, by_scores, &pattern->steps[i]);
    }
    if (by_scores == NO_NODE || survey->use_counts[by_scores] > 2 ||
        graph_node(graph, slopes)->op != OP_MATMUL) {
        return false;
    }
    pattern->gradient = graph_node(graph, slopes)->args[0];
    pattern->transposed_value = graph_node(graph, slopes)->args[1];
    Factor gradient = {pattern->gradient, false};
    GradientRoot *roots = pattern->gradients;
    return is_product(graph, slopes, gradient, (Factor){pattern->value, true}) &&
           find_product(survey, (Factor){by_scores, false}, (Factor){pattern->transposed_key, true},
                        &roots[ATTENTION_QUERY]) &&
           find_product(survey, (Factor){by_scores, true}, (Factor){pattern->query, false},
                        &roots[ATTENTION_KEY]) &&
           find_product(survey, (Factor){weights, true}, gradient, &roots[ATTENTION_VALUE]);
}
