#include "passes/fusion/fusion.h"

Placement memory_placement(const Fusion *fusion, NodeId memory) {
    const Graph *graph = fusion->graph;
    const Node *node = graph_node(graph, fusion->nodes[memory].home);
    if (node->op == OP_INPUT) {
        return fusion->inputs[node->index];
    }
    Placement placement = placement_row_major(graph->sizes, node->shape);
    for (int d = 0; node->op == OP_CAPTURE && d < node->shape->rank; d++) {
        int64_t stride = graph->captures.items[node->index]->layout.strides[d];
        placement.strides.dims[d] = size_constant(graph->sizes, stride);
    }
    return placement;
}

static bool is_row_major(const Fusion *fusion, NodeId memory) {
    const Shape *shape = graph_node(fusion->graph, memory)->shape;
    Placement row_major = placement_row_major(fusion->graph->sizes, shape);
    Placement placement = memory_placement(fusion, memory);
    Shape index = shape_identity_index(shape);
    return placement_address(&placement, &index) == placement_address(&row_major, &index);
}

void require_row_major(Fusion *fusion, NodeId memory) {
    if (!is_row_major(fusion, memory)) {
        demand_caution(fusion, fusion->nodes[fusion->nodes[memory].home].write);
    }
}

bool is_passed_by_value(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    return node_is(node, CLASS_SOURCE) && node->device.type == TJ_CPU &&
           fusion->target.device.type != TJ_CPU;
}

/* Where a view lies, given the index that it reads in `base`. False if no strides describe that. */
static bool place_within(Placement base, const Shape *index, int rank, Placement *view) {
    const Size *address = placement_address(&base, index);
    const Size *origin[MAX_AXES] = {NULL};
    *view = (Placement){.strides.rank = rank};
    for (int d = 0; d < rank; d++) {
        origin[d] = size_constant(address->pool, 0);
        view->strides.dims[d] = size_stride(address, d);
        if (!view->strides.dims[d]) {
            return false;
        }
    }
    view->offset = size_substitute_axes(address, origin);
    return true;
}

static bool is_seen_through(const Fusion *fusion, NodeId id) {
    return node_is(graph_node(fusion->graph, id), CLASS_VIEW) && !fusion->nodes[id].is_isolated;
}

/* Follows views down to memory. */
static bool find_strides(const Fusion *fusion, NodeId id, Access *access) {
    const Graph *graph = fusion->graph;
    const Shape *shape = graph_node(graph, id)->shape;
    Shape index = shape_identity_index(shape);
    for (; is_seen_through(fusion, id); id = graph_node(graph, id)->args[0]) {
        index = graph_view_index(graph, graph_node(graph, id), &index);
        if (index_is_unwieldy(&index)) {
            return false;
        }
    }
    access->memory = id;
    return place_within(memory_placement(fusion, id), &index, shape->rank, &access->placement);
}

static Access keep_in_memory(Fusion *fusion, Access access) {
    fusion->nodes[access.memory].in_memory = true;
    return access;
}

/* A reshape of something row-major moves nothing, so it is the operand that goes in memory. */
static NodeId memory_for_whole(const Fusion *fusion, NodeId id) {
    const Graph *graph = fusion->graph;
    const Node *node = graph_node(graph, id);
    if (node_is(node, CLASS_SOURCE)) {
        abandon(TJ_INVALID, "malformed graph: a source would have to be laid out anew");
    }
    while (node->op == OP_RESHAPE && !node_is_callers_memory(graph_arg(graph, node, 0)) &&
           is_row_major(fusion, node->args[0])) {
        id = node->args[0];
        node = graph_node(graph, id);
    }
    return id;
}

static Access access_whole_in(Fusion *fusion, NodeId id, NodeId memory) {
    const Graph *graph = fusion->graph;
    Access access = {memory, placement_row_major(graph->sizes, graph_node(graph, id)->shape)};
    require_row_major(fusion, memory);
    return keep_in_memory(fusion, access);
}

static Access access_whole(Fusion *fusion, NodeId id) {
    return access_whole_in(fusion, id, memory_for_whole(fusion, id));
}

Access access_strided(Fusion *fusion, NodeId id) {
    Access access;
    if (find_strides(fusion, id, &access) && !is_passed_by_value(fusion, access.memory)) {
        return keep_in_memory(fusion, access);
    }
    return access_whole(fusion, id);
}

Access access_rows(Fusion *fusion, NodeId id, int first) {
    const Shape *shape = graph_node(fusion->graph, id)->shape;
    Placement row_major = placement_row_major(fusion->graph->sizes, shape);
    Access access;
    bool suits = find_strides(fusion, id, &access) && !is_passed_by_value(fusion, access.memory);
    for (int d = first; suits && d < shape->rank; d++) {
        suits = size_is(shape->dims[d], 1) ||
                access.placement.strides.dims[d] == row_major.strides.dims[d];
    }
    return suits ? keep_in_memory(fusion, access) : access_whole(fusion, id);
}

/* Two reshapes of one view are two copies, so only the first gets that view's memory. */
static Access access_own_copy(Fusion *fusion, NodeId id) {
    NodeId memory = memory_for_whole(fusion, id);
    NodeState *state = &fusion->nodes[memory];
    if (state->copied_for == NO_NODE) {
        state->copied_for = id;
    }
    bool is_taken = state->copied_for != id && is_seen_through(fusion, memory);
    return access_whole_in(fusion, id, is_taken ? id : memory);
}

/* Takes the views one at a time, as eager mode does: one that has no strides is a copy, in which
 * the later ones lie. A view of a write lies in the tensor that is written. */
static Access access_as_eager(Fusion *fusion, NodeId id) {
    const Graph *graph = fusion->graph;
    LIST(NodeId) views = {0};
    for (; is_seen_through(fusion, id); id = graph_node(graph, id)->args[0]) {
        PUSH(graph->arena, views, id);
    }
    if (graph_node(graph, id)->op == OP_WRITE) {
        id = graph_node(graph, id)->args[0];
    }
    Access access = {id, memory_placement(fusion, id)};
    while (views.count > 0) {
        id = views.items[--views.count];
        const Node *view = graph_node(graph, id);
        Shape own = shape_identity_index(view->shape);
        Shape index = graph_view_index(graph, view, &own);
        if (!place_within(access.placement, &index, own.rank, &access.placement)) {
            access = access_own_copy(fusion, id);
        }
    }
    return keep_in_memory(fusion, access);
}

Access access_output(Fusion *fusion, NodeId id, bool shares_base) {
    const Node *base = graph_node(fusion->graph, graph_view_base(fusion->graph, id));
    bool changes_device = base->device.type != graph_node(fusion->graph, id)->device.type;
    bool is_view = node_is(graph_node(fusion->graph, id), CLASS_VIEW);
    bool keeps_layout = shares_base || (is_view && base->op == OP_CLONE && base->index != 0);
    if ((node_is_callers_memory(base) && !changes_device) || keeps_layout) {
        return access_as_eager(fusion, id);
    }
    return access_whole(fusion, id);
}

const Size *joint_stride(const Shape *shape, const Placement *placement, int count) {
    const Size *joint = NULL;
    const Size *expected = NULL;
    for (int d = count - 1; d >= 0; d--) {
        const Size *stride = placement->strides.dims[d];
        if (size_is(shape->dims[d], 1)) {
            continue;
        }
        if (expected && stride != expected) {
            return NULL;
        }
        joint = joint ? joint : stride;
        expected = size_mul(stride, shape->dims[d]);
    }
    return joint ? joint : size_constant(placement->offset->pool, 0);
}

/* Whether lines of `length` adjacent elements follow each other without overlap. */
static bool has_lines(const Size *length, const Size *step, const Size *lines, const Size *pitch) {
    return (size_is(length, 1) || size_is(step, 1)) &&
           (size_is(lines, 1) || size_proves_le(length, pitch));
}

static bool suits_library(const Shape *shape, const Placement *placement, bool folds_rows) {
    int last = shape->rank - 1;
    Shape leading = *shape;
    leading.rank = last;
    const Size *rows =
        folds_rows ? shape_numel(placement->offset->pool, &leading) : shape->dims[last - 1];
    const Size *row_stride =
        folds_rows ? joint_stride(shape, placement, last) : placement->strides.dims[last - 1];
    const Size *columns = shape->dims[last];
    const Size *column_stride = placement->strides.dims[last];
    return row_stride && joint_stride(shape, placement, last - 1) &&
           (has_lines(columns, column_stride, rows, row_stride) ||
            has_lines(rows, row_stride, columns, column_stride));
}

Access access_matrices(Fusion *fusion, NodeId id, bool folds_rows) {
    const Node *node = graph_node(fusion->graph, id);
    Access access;
    if (find_strides(fusion, id, &access) && !is_passed_by_value(fusion, access.memory) &&
        suits_library(node->shape, &access.placement, folds_rows)) {
        return keep_in_memory(fusion, access);
    }
    return access_whole(fusion, id);
}

Access access_row_major(Fusion *fusion, NodeId id) {
    return access_rows(fusion, id, 0);
}
