/* Rebuilding a graph already shares equal nodes and drops dead ones; the rules here do the rest. */
#include "passes/fold.h"
#include "passes/passes.h"

static NodeId simplify_node(Graph *graph, Node node);

static NodeId add_view(Graph *graph, Op op, NodeId operand, const Node *like) {
    Node view = {.op = op, .args = &operand, .arg_count = 1, .shape = like->shape};
    view.dtype = like->dtype;
    view.device = like->device;
    view.source = like->source;
    return simplify_node(graph, view);
}

/* A constant in the dtype, shape and device of `like`. */
static NodeId add_filled(Graph *graph, int64_t word, const Node *like) {
    Node constant = {.op = OP_CONSTANT, .dtype = like->dtype, .word = word};
    constant.device = like->shape->rank == 0 ? like->device : (tj_device){TJ_CPU, 0};
    return add_view(graph, OP_EXPAND, graph_add(graph, constant), like);
}

/* The constant that fills the node, or NULL. */
static const Node *filling(const Graph *graph, NodeId id) {
    const Node *node = graph_node(graph, id);
    node = node->op == OP_EXPAND ? graph_arg(graph, node, 0) : node;
    return node->op == OP_CONSTANT ? node : NULL;
}

static bool is_filled_with(const Graph *graph, NodeId id, double value) {
    const Node *constant = filling(graph, id);
    return constant &&
           constant->word == dtype_convert_word(bits_of_double(value), TJ_F64, constant->dtype);
}

static bool is_identity_view(const Node *view, const Node *operand) {
    for (int d = 0; view->op == OP_PERMUTE && d < view->shape->rank; d++) {
        if (view->order[d] != d) {
            return false;
        }
    }
    bool moves = view->op == OP_AS_STRIDED ||
                 (view->op == OP_SLICE && (!size_is(view->size, 0) || view->step != 1));
    bool leaves_host = view->device.type != operand->device.type;
    return !moves && !leaves_host && view->shape == operand->shape;
}

static NodeId simplify_view(Graph *graph, Node view) {
    const Node *operand = graph_arg(graph, &view, 0);
    if (is_identity_view(&view, operand)) {
        return view.args[0];
    }
    const Node *constant = filling(graph, view.args[0]);
    if (constant && (view.op != OP_EXPAND || operand != constant)) {
        return add_filled(graph, constant->word, &view);
    }
    if (view.op != operand->op || view.op == OP_SLICE || view.op == OP_WINDOWS ||
        view.op == OP_AS_STRIDED) {
        return graph_add(graph, view);
    }
    for (int d = 0; view.op == OP_PERMUTE && d < view.shape->rank; d++) {
        view.order[d] = operand->order[view.order[d]];
    }
    view.args = operand->args;
    return simplify_view(graph, view);
}

static bool try_fold(const Graph *graph, const Node *node, int64_t *result) {
    int64_t words[VALUE_ARGS] = {0};
    for (int i = 0; i < node->arg_count; i++) {
        const Node *constant = filling(graph, node->args[i]);
        if (!constant) {
            return false;
        }
        words[i] = constant->word;
    }
    tj_dtype dtype = graph_arg(graph, node, 0)->dtype;
    if (node->op == OP_CAST) {
        *result = dtype_convert_word(words[0], dtype, node->dtype);
        return true;
    }
    if (node->op == OP_REAL || node->op == OP_IMAG) {
        *result = node->op == OP_REAL ? words[0] : 0;
        return true;
    }
    return fold_words(node->op, dtype, words, result);
}

/* The operand that the node equals bit for bit, or NO_NODE. So x + 0.0 stays: it turns -0 into 0.
 */
static NodeId unchanged_operand(const Graph *graph, const Node *node) {
    const NodeId *args = node->args;
    const Node *first = graph_arg(graph, node, 0);
    switch (node->op) {
    case OP_CLONE:
        return node->index == 0 ? args[0] : NO_NODE;
    case OP_CAST: {
        bool undoes_widening = first->op == OP_CAST && dtype_is_float(node->dtype) &&
                               graph_arg(graph, first, 0)->dtype == node->dtype &&
                               dtype_promote(first->dtype, node->dtype) == first->dtype;
        return first->dtype == node->dtype ? args[0] : undoes_widening ? first->args[0] : NO_NODE;
    }
    case OP_ADD:
    case OP_MUL: {
        double identity = node->op == OP_ADD ? -0.0 : 1.0;
        if (is_filled_with(graph, args[0], identity)) {
            return args[1];
        }
        return is_filled_with(graph, args[1], identity) ? args[0] : NO_NODE;
    }
    case OP_SUB:
    case OP_DIV:
        return is_filled_with(graph, args[1], node->op == OP_DIV) ? args[0] : NO_NODE;
    case OP_REAL:
    case OP_IMAG:
        return first->op == OP_COMPLEX ? first->args[node->op == OP_IMAG] : NO_NODE;
    case OP_WHERE:
        return filling(graph, args[0]) ? args[filling(graph, args[0])->word ? 1 : 2] : NO_NODE;
    default:
        return NO_NODE;
    }
}

static NodeId simplify_elementwise(Graph *graph, Node node) {
    int64_t word;
    if (try_fold(graph, &node, &word)) {
        return add_filled(graph, word, &node);
    }
    NodeId same = unchanged_operand(graph, &node);
    if (same != NO_NODE) {
        return add_view(graph, OP_EXPAND, same, &node);
    }
    NodeId swapped[2];
    if (op_is_commutative(node.op) && !filling(graph, node.args[1]) &&
        (node.args[0] > node.args[1] || filling(graph, node.args[0]))) {
        swapped[0] = node.args[1];
        swapped[1] = node.args[0];
        node.args = swapped;
    }
    return graph_add(graph, node);
}

static NodeId simplify_reduction(Graph *graph, Node node) {
    const Shape *operand = graph_arg(graph, &node, 0)->shape;
    if (shape_is_empty(operand)) {
        return add_filled(graph, op_identity(node.op, node.dtype), &node);
    }
    for (int d = 0; d < operand->rank; d++) {
        if (size_is(operand->dims[d], 1)) {
            node.reduced &= ~(int64_t)BIT(d);
        }
    }
    return node.reduced ? graph_add(graph, node) : node.args[0];
}

static bool covers_in_order(const Graph *graph, NodeId region) {
    const Node *node = graph_node(graph, region);
    return (node->op == OP_RESHAPE ? graph_arg(graph, node, 0) : node)->op == OP_IOTA;
}

/* Fusion sees through an assign to the scatter inside it, but not through a reshape. */
static bool may_scatter_in_place(const Graph *graph, const Node *assign) {
    return graph_arg(graph, assign, 2)->op == OP_SCATTER &&
           !node_is(graph_arg(graph, assign, 0), CLASS_VIEW);
}

static bool is_sure_to_hold(const Graph *graph, const Node *expectation) {
    const Node *constant = filling(graph, expectation->args[0]);
    return constant && constant->word == expectation->word;
}

static NodeId simplify_node(Graph *graph, Node node) {
    if (node.op == OP_SIZE && node.size->kind == SIZE_CONSTANT) {
        return add_filled(graph, node.size->constant, &node);
    }
    if (node.op == OP_MATMUL && shape_is_empty(graph_arg(graph, &node, 0)->shape)) {
        return add_filled(graph, 0, &node);
    }
    if (node.op == OP_PAD && size_is(node.size, 0) &&
        node.shape == graph_arg(graph, &node, 0)->shape) {
        return node.args[0];
    }
    if (node.op == OP_VIEW_AS_COMPLEX && graph_arg(graph, &node, 0)->op == OP_VIEW_AS_REAL) {
        return graph_arg(graph, &node, 0)->args[0];
    }
    if (node.op == OP_CAT && node.arg_count == 1) {
        return node.args[0];
    }
    bool is_patch = node.op == OP_ASSIGN || node.op == OP_SCATTER;
    if (is_patch && shape_is_empty(graph_arg(graph, &node, 2)->shape)) {
        return node.args[0];
    }
    if (node.op == OP_ASSIGN && covers_in_order(graph, node.args[1]) &&
        !may_scatter_in_place(graph, &node)) {
        return add_view(graph, OP_RESHAPE, node.args[2], &node);
    }
    if (node.op == OP_EXPECT && is_sure_to_hold(graph, &node)) {
        return node.args[0];
    }
    switch (op_info(node.op)->class) {
    case CLASS_VIEW:
        return simplify_view(graph, node);
    case CLASS_ELEMENTWISE:
        return simplify_elementwise(graph, node);
    case CLASS_REDUCTION:
        return simplify_reduction(graph, node);
    default:
        return graph_add(graph, node);
    }
}

/* Two reshapes in a row may copy where one would not, and the caller can tell if it gets them. */
static NodeId visit(Rebuild *rebuild, Node node) {
    const bool *is_handed_out = rebuild->context;
    return node.op == OP_RESHAPE && is_handed_out[rebuild->original]
               ? graph_add(rebuild->to, node)
               : simplify_node(rebuild->to, node);
}

/* Marks the views that lead to an output from the caller's memory, or from another output's. */
static bool *find_views_handed_out(const Graph *graph, const int *owners) {
    int *output_counts = NEW(graph->arena, int, graph->nodes.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        if (owners[i] >= 0) {
            output_counts[owners[i]]++;
        }
    }
    bool *is_handed_out = NEW(graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId id = graph->outputs.items[i];
        bool is_shared = owners[i] < 0 || output_counts[owners[i]] > 1;
        while (is_shared && !is_handed_out[id] && node_is(graph_node(graph, id), CLASS_VIEW)) {
            is_handed_out[id] = true;
            id = graph_node(graph, id)->args[0];
        }
    }
    return is_handed_out;
}

Graph *simplify(Graph *graph) {
    graph_fix_shared_storage(graph);
    int *owners = NEW(graph->arena, int, graph->outputs.count);
    bool *is_written = NEW(graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->writes.count; i++) {
        is_written[graph_node(graph, graph->writes.items[i])->args[0]] = true;
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId base = graph_view_base(graph, graph->outputs.items[i]);
        /* A written tensor no longer holds its old value. */
        bool is_kept = node_is_callers_memory(graph_node(graph, base)) && !is_written[base];
        owners[i] = is_kept ? -1 : base;
    }
    Graph *simplified = graph_rebuild(
        (Rebuild){.from = graph, .visit = visit, .context = find_views_handed_out(graph, owners)});
    graph_separate_outputs(simplified, owners);
    /* The rules leave the operands that they bypassed behind. */
    return graph_rebuild((Rebuild){.from = simplified});
}
