/* What a group can compute at all. Whether that pays is for fusion_profit.c. */
#include "passes/fusion/fusion.h"

/* A load can take a pointer, an offset and a stride for each dimension, and a launch has 512 words.
 */
enum {
    MAX_OPEN_REQUESTS = 40,
    MAX_COMPUTED = 400,
    MAX_STORES = 12
};

/* Whether each dimension runs, whole, along an axis of its own. */
static bool is_plain(const Fusion *fusion, const Request *request, uint32_t *axes,
                     bool *keeps_order) {
    const Shape *shape = graph_node(fusion->graph, request->node)->shape;
    *axes = 0;
    *keeps_order = true;
    for (int d = 0; d < shape->rank; d++) {
        const Size *index = request->index.dims[d];
        if (size_is(shape->dims[d], 1)) {
            continue;
        }
        if (index->extent != shape->dims[d] || (*axes & index->axes)) {
            return false;
        }
        *keeps_order &= index->axes > *axes;
        *axes |= index->axes;
    }
    return true;
}

static const Size *row_major_address(SizePool *sizes, const Shape *shape, const Shape *index) {
    Placement placement = placement_row_major(sizes, shape);
    return placement_address(&placement, index);
}

bool request_covers_node(const Fusion *fusion, const Request *request, uint32_t *axes) {
    const Group *group = request->group;
    bool keeps_order;
    if (is_plain(fusion, request, axes, &keeps_order)) {
        /* Out of order, the store would scatter. */
        return (*axes == group->axes || *axes == (group->axes & ~group->range)) &&
               (keeps_order || group->range);
    }
    SizePool *sizes = fusion->graph->sizes;
    const Shape *shape = graph_node(fusion->graph, request->node)->shape;
    Shape identity = shape_identity_index(group->shape);
    *axes = group->axes & (BIT(TJ_MAX_RANK) - 1);
    return shape_numel(sizes, shape) == shape_numel(sizes, group->shape) &&
           row_major_address(sizes, shape, &request->index) ==
               row_major_address(sizes, group->shape, &identity);
}

const char *why_not_grow(const Request *request) {
    const Group *group = request->group;
    if (group->open_requests >= MAX_OPEN_REQUESTS || group->computed >= MAX_COMPUTED) {
        return "the kernel is full";
    }
    return index_is_unwieldy(&request->index) ? "its index has grown too involved" : NULL;
}

bool group_can_store(const Group *group) {
    return group->stores.count < MAX_STORES;
}

bool group_has_room_to_spare(const Group *group) {
    return group_can_store(group) && group->open_requests < MAX_OPEN_REQUESTS * 3 / 4 &&
           group->computed < MAX_COMPUTED * 3 / 4;
}

static bool range_matches(const Group *group, uint32_t range, const Shape *operand,
                          int64_t reduced) {
    for (int d = 0; d < operand->rank; d++) {
        if (!(reduced & BIT(d))) {
            continue;
        }
        if (range == 0 || group->extents[__builtin_ctz(range)] != operand->dims[d]) {
            return false;
        }
        range &= range - 1;
    }
    return range == 0;
}

const char *why_not_reduce(const Fusion *fusion, const Request *request, uint32_t *range) {
    const Group *group = request->group;
    const Node *node = graph_node(fusion->graph, request->node);
    uint32_t kept;
    bool keeps_order;
    if (group->has_matmul) {
        return "the kernel is a matmul's";
    }
    if (group_scatters(group)) {
        return "the kernel scatters";
    }
    if (!is_plain(fusion, request, &kept, &keeps_order)) {
        return "its result is sliced or regrouped";
    }
    *range = group->axes & ~kept;
    if (group->range && *range != group->range) {
        return "the kernel reduces over other axes";
    }
    const Shape *operand = graph_arg(fusion->graph, node, 0)->shape;
    if (*range && !range_matches(group, *range, operand, node->reduced)) {
        return "its result is broadcast over other sizes than it reduces";
    }
    return NULL;
}

const char *why_not_multiply(const Fusion *fusion, const Request *request) {
    uint32_t axes;
    bool keeps_order;
    if (request->group->range || group_scatters(request->group)) {
        return "the kernel already reduces or scatters";
    }
    if (!is_plain(fusion, request, &axes, &keeps_order) || axes != request->group->axes) {
        return "its result is sliced, regrouped or broadcast";
    }
    const Node *node = graph_node(fusion->graph, request->node);
    if (node->op == OP_PACKED_MATMUL && !keeps_order) {
        return "its result is transposed, but its weight is packed";
    }
    if (op_is_packed(node->op) && !keeps_order) {
        return "its result is transposed";
    }
    return NULL;
}

/* A source cannot be put in memory another way. */
static bool can_be_row_major(const Fusion *fusion, NodeId vector) {
    const Node *node = graph_node(fusion->graph, vector);
    return !node_is(node, CLASS_SOURCE) ||
           size_is(memory_placement(fusion, vector).strides.dims[0], 1);
}

/* The vector that the node repeats for every row, widened, or NO_NODE. */
static NodeId bias_under(const Graph *graph, NodeId id, tj_dtype dtype) {
    const Shape *shape = graph_node(graph, id)->shape;
    Shape index = shape_identity_index(shape);
    const Size *column = index.dims[shape->rank - 1];
    const Node *node = graph_node(graph, id);
    while (node_is(node, CLASS_VIEW) || (node->op == OP_CAST && node->dtype == TJ_F32)) {
        index = node->op == OP_CAST ? index : graph_view_index(graph, node, &index);
        id = node->args[0];
        node = graph_node(graph, id);
        if (node->dtype == dtype && index.rank == 1 && index.dims[0] == column) {
            return id;
        }
    }
    return NO_NODE;
}

/* Narrow floats need tensor cores, unless so few rows leave nothing to do but read the weights. */
static bool has_cuda_kernel(const Graph *graph, const Node *product) {
    tj_dtype dtype = graph_arg(graph, product, 0)->dtype;
    if (product->op == OP_MATMUL && dtype_is_narrow_float(dtype)) {
        Shape rows = *product->shape;
        rows.rank--;
        return shape_numel(graph->sizes, &rows)->example <= FEW_PRODUCT_LINES;
    }
    return dtype == TJ_F32 && (product->op == OP_MATMUL || product->op == OP_CONV);
}

BiasedMatmul as_biased_matmul(const Fusion *fusion, NodeId id) {
    static const BiasedMatmul NONE = {NO_NODE, NO_NODE};
    const Graph *graph = fusion->graph;
    const Node *node = graph_node(graph, id);
    if (fusion->target.device.type != TJ_CUDA || node->op != OP_CAST ||
        !dtype_is_narrow_float(node->dtype) || graph_arg(graph, node, 0)->op != OP_ADD) {
        return NONE;
    }
    const Node *sum = graph_arg(graph, node, 0);
    for (int i = 0; i < 2; i++) {
        const Node *product = graph_arg(graph, sum, i);
        const Node *weight = product->op == OP_MATMUL ? graph_arg(graph, product, 1) : NULL;
        bool suits = weight && !has_cuda_kernel(graph, product) && weight->dtype == node->dtype &&
                     weight->shape->rank == 2 && weight->shape->dims[0]->low > 0 &&
                     graph_arg(graph, sum, !i)->shape->rank > 0;
        NodeId bias = suits ? bias_under(graph, sum->args[!i], node->dtype) : NO_NODE;
        if (bias != NO_NODE && can_be_row_major(fusion, bias)) {
            return (BiasedMatmul){sum->args[i], bias};
        }
    }
    return NONE;
}

bool is_left_to_library(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    if (fusion->target.device.type != TJ_CUDA || !node_is_product(node)) {
        return as_biased_matmul(fusion, id).matmul != NO_NODE;
    }
    return !has_cuda_kernel(fusion->graph, node);
}
