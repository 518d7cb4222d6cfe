/* The vocabulary of the passes that rewrite convolutions, matmuls and attention: each call adds
 * primitives to the new graph. */
#pragma once

#include "ir/spatial.h"
#include "passes/passes.h"

/* The graph that is being built, and the convolution that is being replaced, if one is. */
typedef struct {
    Graph *graph;
    const char *source;
    Convolution is;
    int rank;
    const Target *target;
} Expansion;

static inline Shape shape_of(const Expansion *e, NodeId x) {
    return *graph_node(e->graph, x)->shape;
}

static inline const Size *number(const Expansion *e, int64_t value) {
    return size_constant(e->graph->sizes, value);
}

static inline NodeId apply(const Expansion *e, Node node, NodeId a, NodeId b) {
    node.args = (NodeId[]){a, b};
    node.arg_count = op_info(node.op)->arity;
    node.source = e->source;
    return graph_add(e->graph, node);
}

static inline NodeId view(const Expansion *e, Op op, NodeId x, Shape shape) {
    return apply(e, (Node){.op = op, .shape = &shape}, x, NO_NODE);
}

static inline NodeId permute(const Expansion *e, NodeId x, const uint8_t order[TJ_MAX_RANK]) {
    Node node = {.op = OP_PERMUTE};
    memcpy(node.order, order, (size_t)shape_of(e, x).rank);
    return apply(e, node, x, NO_NODE);
}

static inline NodeId cast(const Expansion *e, NodeId x, tj_dtype dtype) {
    bool is_same = graph_node(e->graph, x)->dtype == dtype;
    return is_same ? x : apply(e, (Node){.op = OP_CAST, .dtype = dtype}, x, NO_NODE);
}

static inline NodeId slice(const Expansion *e, NodeId x, int dim, const Size *start,
                           const Size *length, int64_t step) {
    Shape shape = shape_of(e, x);
    shape.dims[dim] = length;
    Node node = {.op = OP_SLICE, .shape = &shape, .dim = dim, .size = start, .step = step};
    return apply(e, node, x, NO_NODE);
}

/* A source cannot be put in memory another way, but a view of it can. */
static inline NodeId movable(const Expansion *e, NodeId x) {
    bool is_source = node_is(graph_node(e->graph, x), CLASS_SOURCE);
    return is_source ? slice(e, x, 0, number(e, 0), shape_of(e, x).dims[0], 1) : x;
}

static inline NodeId pad(const Expansion *e, NodeId x, int dim, const Size *start,
                         const Size *length) {
    Shape shape = shape_of(e, x);
    if (size_is(start, 0) && length == shape.dims[dim]) {
        return x;
    }
    shape.dims[dim] = length;
    NodeId zero = graph_add_constant(e->graph, graph_node(e->graph, x)->dtype, 0);
    return apply(e, (Node){.op = OP_PAD, .shape = &shape, .dim = dim, .size = start}, x, zero);
}

static inline NodeId pad_image(const Expansion *e, NodeId image) {
    for (int d = FIRST_SPATIAL_DIM; d < e->rank; d++) {
        int64_t amount = e->is.padding[d - FIRST_SPATIAL_DIM];
        image =
            pad(e, image, d, number(e, amount), size_plus(shape_of(e, image).dims[d], 2 * amount));
    }
    return image;
}

/* Puts dimensions `dim` and `dim + 1` in the place of `dim`. */
static inline NodeId split(const Expansion *e, NodeId x, int dim, const Size *major,
                           const Size *minor) {
    Shape shape = shape_of(e, x);
    shape = shape_with_one(e->graph->sizes, &shape, dim);
    shape.dims[dim] = major;
    shape.dims[dim + 1] = minor;
    return view(e, OP_RESHAPE, x, shape);
}

/* Makes one dimension of `count`, from `dim` on. */
static inline NodeId merge(const Expansion *e, NodeId x, int dim, int count) {
    Shape shape = shape_of(e, x);
    for (int d = dim + 1; d < dim + count; d++) {
        shape.dims[dim] = size_mul(shape.dims[dim], shape.dims[d]);
    }
    return view(e, OP_RESHAPE, x, shape_without(&shape, BIT(dim + count) - BIT(dim + 1)));
}

static inline NodeId move_dim(const Expansion *e, NodeId x, int from, int to) {
    uint8_t order[TJ_MAX_RANK];
    for (int d = 0, next = 0; d < TJ_MAX_RANK; d++) {
        next += next == from && d != to;
        order[d] = (uint8_t)(d == to ? from : next++);
    }
    return permute(e, x, order);
}
