/* Replacing part of a tensor, as a pure op. */
#include "tracer/ops/complex.h"

static Graph *graph(void) {
    return current_trace()->graph;
}

NodeId positions_of(NodeId x) {
    Shape shape = shape_of(x);
    return reshape(iota(shape_numel(graph()->sizes, &shape), device_of(x)), &shape);
}

NodeId repeat_views(NodeId view, NodeId base, NodeId onto) {
    return graph_repeat_views(graph(), view, base, onto);
}

NodeId read_region(NodeId x, NodeId region) {
    return repeat_views(region, graph_view_base(graph(), region), as_vector(x));
}

NodeId assign(NodeId base, NodeId region, NodeId value) {
    return emit((Node){.op = OP_ASSIGN, .args = (NodeId[]){base, region, value}, .arg_count = 3});
}

static bool only_rearranges(NodeId base, NodeId view) {
    for (; view != base; view = graph_node(graph(), view)->args[0]) {
        Op op = graph_node(graph(), view)->op;
        if (op != OP_RESHAPE && op != OP_PERMUTE) {
            return false;
        }
    }
    return true;
}

static NodeId undo_views(NodeId base, NodeId view, NodeId value) {
    for (; view != base; view = graph_node(graph(), view)->args[0]) {
        const Node *node = graph_node(graph(), view);
        Node inverse = {.op = node->op, .args = &value, .arg_count = 1};
        inverse.shape = graph_arg(graph(), node, 0)->shape;
        for (int d = 0; node->op == OP_PERMUTE && d < node->shape->rank; d++) {
            inverse.order[node->order[d]] = (uint8_t)d;
        }
        value = emit(inverse);
    }
    return value;
}

NodeId assign_view(NodeId base, NodeId view, NodeId value) {
    if (view == base) {
        return value;
    }
    Node patch = *graph_node(graph(), value);
    bool is_patch = (patch.op == OP_ASSIGN || patch.op == OP_SCATTER) && patch.args[0] == view;
    /* Elementwise work goes on fusing through a write to all of a tensor. */
    if (!is_patch && only_rearranges(base, view)) {
        return undo_views(base, view, value);
    }
    NodeId region = repeat_views(view, base, positions_of(base));
    if (is_patch && patch.op == OP_ASSIGN) {
        return assign(base, read_region(region, patch.args[1]), patch.args[2]);
    }
    return assign(base, region, value);
}

NodeId scatter(NodeId base, int dim, NodeId index, NodeId source, Combine combine) {
    return scatter_assuming(INDICES_ANY, base, dim, index, source, combine);
}

NodeId scatter_assuming(Indices indices, NodeId base, int dim, NodeId index, NodeId source,
                        Combine combine) {
    if (combine != COMBINE_REPLACE && dtype_is_complex(dtype_of(base))) {
        return complex_scatter(indices, base, dim, index, source, combine);
    }
    bool widens = combine != COMBINE_REPLACE;
    NodeId args[] = {widens ? widen(base) : base, index, widens ? widen(source) : source};
    Node node = {.op = OP_SCATTER, .args = args, .arg_count = 3, .dim = dim, .combine = combine};
    node.indices = indices;
    return cast(emit(node), dtype_of(base));
}

NodeId surrogate(NodeId value, NodeId carrier) {
    if (!dtype_is_inexact(dtype_of(value))) {
        return value;
    }
    return emit((Node){.op = OP_SURROGATE, .args = (NodeId[]){value, carrier}, .arg_count = 2});
}
