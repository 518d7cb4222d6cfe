/* The groups that store part of a node's memory: the pieces of a cat, and patches. */
#include "passes/fusion/fusion.h"

static void add_group_storing(Fusion *fusion, NodeId value, NodeId memory, const Size *address) {
    Group *group = fusion_new_group(fusion, graph_node(fusion->graph, value)->shape);
    Store store = {request_whole(fusion, group, value), memory, address, .axes = group->axes};
    PUSH(fusion->graph->arena, group->stores, store);
}

static const Size *address_in(const Fusion *fusion, NodeId memory, const Shape *index) {
    Placement placement = memory_placement(fusion, memory);
    return placement_address(&placement, index);
}

static void add_copy(Fusion *fusion, NodeId value, NodeId memory) {
    Shape index = shape_identity_index(graph_node(fusion->graph, value)->shape);
    add_group_storing(fusion, value, memory, address_in(fusion, memory, &index));
}

void copy_at_the_end(Fusion *fusion, NodeId write) {
    add_copy(fusion, write, graph_node(fusion->graph, write)->args[0]);
    fusion->final_copy_count++;
}

/* A piece that only joins dimensions, as attention's heads do, is written over those dimensions.
 * The product that computes it can then store it straight in its place. */
static NodeId before_joining(const Graph *graph, NodeId id) {
    const Node *piece = graph_node(graph, id);
    bool joins =
        piece->op == OP_RESHAPE && graph_arg(graph, piece, 0)->shape->rank > piece->shape->rank;
    return joins ? piece->args[0] : id;
}

void write_pieces(Fusion *fusion, NodeId id) {
    const Node *cat = graph_node(fusion->graph, id);
    const Size *start = size_constant(fusion->graph->sizes, 0);
    for (int i = 0; i < cat->arg_count; i++) {
        const Shape *shape = graph_arg(fusion->graph, cat, i)->shape;
        if (!shape_is_empty(shape)) {
            NodeId piece = before_joining(fusion->graph, cat->args[i]);
            const Shape *own = graph_node(fusion->graph, piece)->shape;
            Shape index = shape_identity_index(own);
            if (own != shape) {
                index = shape_reshape_index(fusion->graph->sizes, &index, own, shape);
            }
            index.dims[cat->dim] = size_add(index.dims[cat->dim], start);
            add_group_storing(fusion, piece, id, address_in(fusion, id, &index));
        }
        start = size_add(start, shape->dims[cat->dim]);
    }
}

/* Follows an index down the views to `base`. Gives false if it grows too involved. */
static bool follow_views(const Graph *graph, NodeId id, NodeId base, Shape *index) {
    for (; id != base; id = graph_node(graph, id)->args[0]) {
        *index = graph_view_index(graph, graph_node(graph, id), index);
        if (index_is_unwieldy(index)) {
            return false;
        }
    }
    return true;
}

/* Where the element of an assign's region at this index lies, or NULL. */
static const Size *region_address(const Fusion *fusion, NodeId id, Shape index) {
    const Graph *graph = fusion->graph;
    const Node *assign = graph_node(graph, id);
    NodeId start = assign->args[1];
    /* Stopping at the base's own shape saves taking a position apart again. */
    while (node_is(graph_node(graph, start), CLASS_VIEW) &&
           !(graph_node(graph, start)->op == OP_RESHAPE &&
             graph_arg(graph, graph_node(graph, start), 0)->op == OP_IOTA)) {
        start = graph_node(graph, start)->args[0];
    }
    if (!follow_views(graph, assign->args[1], start, &index)) {
        return NULL;
    }
    index =
        shape_reshape_index(graph->sizes, &index, graph_node(graph, start)->shape, assign->shape);
    return address_in(fusion, id, &index);
}

/* The scatter's index, with an axis that the group lacks along the dimension that data decides. */
static Shape scattered_index(const Graph *graph, const Node *scatter) {
    Shape index = shape_identity_index(graph_arg(graph, scatter, 1)->shape);
    index.dims[scatter->dim] = size_axis(TJ_MAX_RANK, scatter->shape->dims[scatter->dim]);
    return index;
}

/* Gives false unless a step of the index always moves the address by the same amount. */
static bool add_scatter(Fusion *fusion, NodeId id, NodeId memory, const Size *address) {
    const Graph *graph = fusion->graph;
    const Node *scatter = graph_node(graph, id);
    const Size *stride = address ? size_stride(address, TJ_MAX_RANK) : NULL;
    if (!stride) {
        return false;
    }
    const Size *origin[MAX_AXES] = {[TJ_MAX_RANK] = size_constant(graph->sizes, 0)};
    add_group_storing(fusion, scatter->args[2], memory, size_substitute_axes(address, origin));
    Group *group = fusion->groups.items[fusion->groups.count - 1];
    group->range = scatter->indices == INDICES_UNORDERED ? 0 : group->axes & BIT(scatter->dim);
    Store *store = &group->stores.items[0];
    store->position = request_whole(fusion, group, scatter->args[1]);
    store->stride = stride;
    store->scatter = id;
    return true;
}

/* Whether the assign's value is a scatter into the very region that it replaces. */
static bool assigns_own_scatter(const Fusion *fusion, NodeId id) {
    const Graph *graph = fusion->graph;
    const Node *assign = graph_node(graph, id);
    const Node *value = graph_arg(graph, assign, 2);
    if (value->op != OP_SCATTER || graph_view_base(graph, value->args[0]) != assign->args[0]) {
        return false;
    }
    Shape index = shape_identity_index(value->shape);
    const Size *written = region_address(fusion, id, index);
    return follow_views(graph, value->args[0], assign->args[0], &index) &&
           address_in(fusion, id, &index) == written;
}

/* A region that is too involved for an address is computed, as the data that it also is. */
static void assign_by_positions(Fusion *fusion, NodeId id) {
    const Node *assign = graph_node(fusion->graph, id);
    require_row_major(fusion, id);
    add_group_storing(fusion, assign->args[2], id, size_constant(fusion->graph->sizes, 0));
    Group *group = fusion->groups.items[fusion->groups.count - 1];
    Store *store = &group->stores.items[0];
    store->position = request_whole(fusion, group, assign->args[1]);
    store->stride = size_constant(fusion->graph->sizes, 1);
    store->scatter = id;
}

static void write_region(Fusion *fusion, NodeId id) {
    const Graph *graph = fusion->graph;
    NodeId value = graph_node(graph, id)->args[2];
    const Node *patch = graph_node(graph, value);
    if (assigns_own_scatter(fusion, id) &&
        add_scatter(fusion, value, id, region_address(fusion, id, scattered_index(graph, patch)))) {
        return;
    }
    const Size *address = region_address(fusion, id, shape_identity_index(patch->shape));
    if (address) {
        add_group_storing(fusion, value, id, address);
    } else {
        assign_by_positions(fusion, id);
    }
}

void write_patch(Fusion *fusion, NodeId id) {
    const Node *patch = graph_node(fusion->graph, id);
    NodeId base = patch->args[0];
    if (patch->op == OP_SCATTER) {
        Shape index = scattered_index(fusion->graph, patch);
        add_scatter(fusion, id, id, address_in(fusion, id, &index));
    } else {
        write_region(fusion, id);
    }
    if (fusion->nodes[id].overwrites != base) {
        add_copy(fusion, base, id);
        return;
    }
    fusion->nodes[base].in_memory = true;
    fusion->nodes[base].first_direct_reader = fusion->groups.count;
}
