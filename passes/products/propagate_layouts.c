/* Keeps the order of dimensions that a kernel gave its result for as long as the ops after it
 * allow.
 *
 * Such a result is followed by a permute back to the user's order. An op on that permute becomes
 * the permute of an op on what lies under it, so the permute sinks until the next layer's undoes
 * it, or until an op that needs the user's order reads it. No value changes, beyond the order of a
 * sum. */
#include "passes/passes.h"

typedef struct {
    Graph *graph;
    LayoutTest *chose_layout;
    Table sinking; /* the ids of the permutes */
    Table chosen;  /* the ids of the nodes that are in a chosen order */
} Layouts;

/* Dimension d of a value is dimension of[d] of what is stored. */
typedef struct {
    int rank;
    uint8_t of[TJ_MAX_RANK];
} Order;

static TableValue *sinking_entry(Layouts *layouts, NodeId id) {
    return table_at(layouts->graph->arena, &layouts->sinking, &(int64_t){id}, 1);
}

static bool is_sinking(Layouts *layouts, NodeId id) {
    return graph_node(layouts->graph, id)->op == OP_PERMUTE && sinking_entry(layouts, id)->is_set;
}

static TableValue *chosen_entry(Layouts *layouts, NodeId id) {
    return table_at(layouts->graph->arena, &layouts->chosen, &(int64_t){id}, 1);
}

static Order order_of(const Node *permute) {
    Order order = {.rank = permute->shape->rank};
    memcpy(order.of, permute->order, sizeof order.of);
    return order;
}

static Order inverse_of(Order order) {
    Order inverse = {.rank = order.rank};
    for (int d = 0; d < order.rank; d++) {
        inverse.of[order.of[d]] = (uint8_t)d;
    }
    return inverse;
}

/* Joins it with a permute that is there, and leaves out one that moves nothing. */
static NodeId add_permute(Graph *graph, NodeId x, Order order, const char *source) {
    const Node *operand = graph_node(graph, x);
    bool joins = operand->op == OP_PERMUTE;
    Node node = {
        .op = OP_PERMUTE, .args = joins ? operand->args : &x, .arg_count = 1, .source = source};
    bool moves = false;
    for (int d = 0; d < order.rank; d++) {
        node.order[d] = joins ? operand->order[order.of[d]] : order.of[d];
        moves |= node.order[d] != d;
    }
    return moves ? graph_add(graph, node) : node.args[0];
}

static NodeId add_sinking(Layouts *layouts, NodeId x, Order order, const char *source) {
    NodeId id = add_permute(layouts->graph, x, order, source);
    sinking_entry(layouts, id)->is_set = true;
    const Node *added = graph_node(layouts->graph, id);
    chosen_entry(layouts, added->op == OP_PERMUTE ? added->args[0] : id)->is_set = true;
    return id;
}

/* Where each dimension of the result comes from, for a reshape that only splits dimensions, or adds
 * and drops those of size 1. Gives false for any other. */
static bool find_origins(const Shape *from, const Shape *to, int *origins) {
    int next = 0;
    for (int d = 0; d < from->rank; d++) {
        const Size *covered = size_constant(from->dims[d]->pool, 1);
        if (covered == from->dims[d] && next < to->rank && size_is(to->dims[next], 1)) {
            origins[next++] = d;
        }
        for (; covered != from->dims[d] && next < to->rank; next++) {
            covered = size_mul(covered, to->dims[next]);
            origins[next] = d;
        }
        if (covered != from->dims[d]) {
            return false;
        }
    }
    for (; next < to->rank; next++) {
        origins[next] = from->rank - 1;
    }
    return true;
}

/* The parts of a dimension stay together, where that dimension was. */
static bool find_reshaped_order(const Shape *from, const Shape *to, Order *order) {
    int origins[TJ_MAX_RANK];
    if (shape_is_empty(from) || !find_origins(from, to, origins)) {
        return false;
    }
    Order reshaped = {.rank = to->rank};
    for (int d = 0; d < to->rank; d++) {
        for (int other = 0; other < to->rank; other++) {
            int gap = order->of[origins[d]] - order->of[origins[other]];
            reshaped.of[d] += gap > 0 || (gap == 0 && other < d);
        }
    }
    *order = reshaped;
    return true;
}

/* New dimensions at the front stay there. */
static Order extended_to(Order order, int rank) {
    Order extended = {.rank = rank};
    for (int d = 0, added = rank - order.rank; d < rank; d++) {
        extended.of[d] = (uint8_t)(d < added ? d : order.of[d - added] + added);
    }
    return extended;
}

static int64_t moved_dims(int64_t dims, Order order) {
    int64_t moved = 0;
    for (int d = 0; d < order.rank; d++) {
        moved |= dims & BIT(d) ? BIT(order.of[d]) : 0;
    }
    return moved;
}

/* Makes the node's attributes those for operands in the stored order, and `order` that of its
 * result. Gives false for an op that needs the user's order. A clone stands for that need. */
static bool move_attributes(const Graph *graph, Node *node, Order *order) {
    switch (node->op) {
    case OP_RESHAPE:
        return find_reshaped_order(graph_arg(graph, node, 0)->shape, node->shape, order);
    case OP_EXPAND:
        *order = extended_to(*order, node->shape->rank);
        return true;
    case OP_SLICE:
    case OP_PAD:
    case OP_WINDOWS:
    case OP_CAT:
    case OP_GATHER:
        node->dim = order->of[node->dim];
        *order = extended_to(*order, node->shape->rank);
        return true;
    default:
        if (node_is(node, CLASS_REDUCTION)) {
            node->reduced = moved_dims(node->reduced, *order);
            return true;
        }
        return node_is(node, CLASS_ELEMENTWISE) && node->op != OP_CLONE && node->op != OP_TO;
    }
}

/* A model may itself permute into the chosen order, work there for a while, and permute back. */
static NodeId add_as_it_is(Layouts *layouts, Node node) {
    bool is_chosen = layouts->chose_layout(&node);
    for (int i = 0; i < node.arg_count; i++) {
        is_chosen |= chosen_entry(layouts, node.args[i])->is_set &&
                     graph_arg(layouts->graph, &node, i)->shape->rank == node.shape->rank;
    }
    NodeId id = graph_add(layouts->graph, node);
    chosen_entry(layouts, id)->is_set |= is_chosen;
    return id;
}

static NodeId add_in_stored_order(Layouts *layouts, Node node, Order of_operands) {
    Graph *graph = layouts->graph;
    Node stored = node;
    Order of_result = of_operands;
    if (!move_attributes(graph, &stored, &of_result)) {
        return add_as_it_is(layouts, node);
    }
    NodeId *args = COPY(graph->arena, node.args, node.arg_count);
    for (int i = 0; i < node.arg_count; i++) {
        if (graph_node(graph, args[i])->shape->rank > 0) {
            args[i] = add_permute(graph, args[i], inverse_of(of_operands), node.source);
        }
    }
    Shape shape = {.rank = of_result.rank};
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[of_result.of[d]] = node.shape->dims[d];
    }
    stored.args = args;
    stored.shape = &shape;
    return add_sinking(layouts, graph_add(graph, stored), of_result, node.source);
}

static NodeId visit(Rebuild *rebuild, Node node) {
    Layouts *layouts = rebuild->context;
    Graph *graph = layouts->graph = rebuild->to;
    if (node.op == OP_PERMUTE &&
        (is_sinking(layouts, node.args[0]) || chosen_entry(layouts, node.args[0])->is_set)) {
        return add_sinking(layouts, node.args[0], order_of(&node), node.source);
    }
    for (int i = 0; i < node.arg_count; i++) {
        if (is_sinking(layouts, node.args[i])) {
            return add_in_stored_order(layouts, node, order_of(graph_arg(graph, &node, i)));
        }
    }
    return add_as_it_is(layouts, node);
}

Graph *propagate_layouts(const Graph *graph, LayoutTest *chose_layout) {
    Layouts layouts = {.chose_layout = chose_layout};
    return graph_rebuild((Rebuild){.from = graph, .visit = visit, .context = &layouts});
}
