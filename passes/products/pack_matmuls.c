/* Lays out the frozen weights of the CPU's matmuls as the panels that their register tiles read.
 * The second operand of a packed_matmul has the weight's shape, but tells only where panels begin.
 */
#include "passes/products/expansion.h"
#include "passes/schedule/schedule.h"

/* [..., depth, columns] as [..., panels, depth, width] in memory, and then as a view of the first
 * shape in which the first element of each panel is in its right place. */
static NodeId in_panels(const Expansion *e, NodeId weight, int64_t width) {
    Shape shape = shape_of(e, weight);
    int last = shape.rank - 1;
    const Size *panels = size_chunks(shape.dims[last], width);
    NodeId padded = pad(e, weight, last, number(e, 0), size_times(panels, width));
    NodeId moved = move_dim(e, split(e, padded, last, panels, number(e, width)), last, last - 1);
    NodeId packed = apply(e, (Node){.op = OP_CLONE}, moved, NO_NODE);

    Shape by_columns = shape;
    by_columns.dims[last - 1] = size_times(panels, width);
    by_columns.dims[last] = shape.dims[last - 1];
    NodeId columns = move_dim(e, view(e, OP_RESHAPE, packed, by_columns), last, last - 1);
    return slice(e, columns, last, number(e, 0), shape.dims[last], 1);
}

static bool repeats_matrices(const Graph *graph, const Node *weight) {
    while (node_is(weight, CLASS_VIEW) && weight->op != OP_EXPAND) {
        weight = graph_arg(graph, weight, 0);
    }
    return weight->op == OP_EXPAND;
}

/* Padding a few columns to a panel would multiply the weight's size. */
static bool gains_from_packing(const Graph *graph, const Node *matmul, int lanes) {
    const Node *weight = graph_arg(graph, matmul, 1);
    const Shape *shape = weight->shape;
    return node_is_frozen(weight) && graph_arg(graph, matmul, 0)->fixity == FIXITY_NONE &&
           !repeats_matrices(graph, weight) && shape->rank < TJ_MAX_RANK &&
           !shape_is_empty(shape) && shape->dims[shape->rank - 2]->constant > 1 &&
           shape->dims[shape->rank - 1]->constant > max_i64(lanes / 2, 1);
}

static NodeId visit(Rebuild *rebuild, Node node) {
    const Target *target = rebuild->context;
    Graph *graph = rebuild->to;
    int lanes = target->vector_bytes / (int)tj_dtype_size(dtype_for_arithmetic(node.dtype));
    if (node.op != OP_MATMUL || !gains_from_packing(graph, &node, lanes)) {
        return graph_add(graph, node);
    }
    Expansion e = {.graph = graph, .source = node.source};
    node.op = OP_PACKED_MATMUL;
    node.panel_vectors =
        choose_panel_vectors(target, lanes, node.shape->dims[node.shape->rank - 1]);
    return apply(&e, node, node.args[0], in_panels(&e, node.args[1], node.panel_vectors * lanes));
}

const Graph *pack_matmuls(const Graph *graph, Target target) {
    if (target.device.type != TJ_CPU) {
        return graph;
    }
    return graph_rebuild((Rebuild){.from = graph, .visit = visit, .context = &target});
}
