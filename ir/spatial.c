#include "ir/spatial.h"

#include <inttypes.h>

#include "ir/winograd.h"

bool op_is_spatial(Op op) {
    return op == OP_WINDOWS || op == OP_PAD || op_is_convolution(op) || op_is_packed(op);
}

bool op_is_packed(Op op) {
    return op == OP_PACKED_CONV || op == OP_WINOGRAD;
}

bool op_is_convolution(Op op) {
    return op == OP_CONV || op == OP_CONV_TRANSPOSE || op == OP_CONV_WEIGHT;
}

ConvolutionShapes convolution_shapes(const Graph *graph, const Node *node) {
    const Shape *first = graph_arg(graph, node, 0)->shape;
    const Shape *second = graph_arg(graph, node, 1)->shape;
    switch (node->op) {
    case OP_CONV:
        return (ConvolutionShapes){first, second, node->shape};
    case OP_CONV_TRANSPOSE:
        return (ConvolutionShapes){node->shape, second, first};
    default:
        return (ConvolutionShapes){first, node->shape, second};
    }
}

const Convolution *convolution_intern(Graph *graph, const Convolution *convolution) {
    /* The negative tag keeps these apart from the nodes in the same table. */
    int64_t key[1 + sizeof *convolution / sizeof(int64_t)] = {-1};
    memcpy(&key[1], convolution, sizeof *convolution);
    TableValue *entry = table_at(graph->arena, &graph->interned, key, LENGTH(key));
    if (!entry->is_set) {
        *entry = (TableValue){.is_set = true, .pointer = COPY(graph->arena, convolution, 1)};
    }
    return entry->pointer;
}

static void print_list(Text *text, const char *key, const int64_t *values, int count) {
    text_add(text, " %s=[", key);
    for (int i = 0; i < count; i++) {
        text_add(text, "%s%" PRId64, i ? ", " : "", values[i]);
    }
    text_add(text, "]");
}

static void print_convolution(Text *text, const Node *node) {
    int count = node->shape->rank - FIRST_SPATIAL_DIM;
    print_list(text, "stride", node->convolution->stride, count);
    print_list(text, "padding", node->convolution->padding, count);
    print_list(text, "dilation", node->convolution->dilation, count);
    text_add(text, " groups=%" PRId64, node->convolution->groups);
}

void spatial_print(Text *text, const Node *node) {
    if (node->op == OP_WINDOWS) {
        text_add(text, " dim=%" PRId64 " step=%" PRId64 " dilation=%" PRId64, node->dim, node->step,
                 node->size->constant);
    } else if (node->op == OP_PAD) {
        text_add(text, " dim=%" PRId64 " start=", node->dim);
        size_print(text, node->size);
    } else if (node->op == OP_WINOGRAD) {
        text_add(text, " tile=%d", winograd_of_word(node->word).tile);
    } else {
        print_convolution(text, node);
    }
}

const Size *window_span(const Size *taps, int64_t dilation) {
    return size_plus(size_times(size_plus(taps, -1), dilation), 1);
}

const Size *window_count(const Size *length, const Size *span, int64_t stride) {
    return size_plus(size_div(size_sub(length, span), size_constant(span->pool, stride)), 1);
}

static const char *convolution_flaw(const Graph *graph, const Node *node) {
    const Node *first = graph_arg(graph, node, 0);
    const Node *second = graph_arg(graph, node, 1);
    int rank = node->shape->rank;
    if (first->dtype != second->dtype || !dtype_is_float(first->dtype)) {
        return "operands of one float dtype";
    }
    if (node->dtype != first->dtype && node->dtype != dtype_for_arithmetic(first->dtype)) {
        return "its operands' dtype, or float32 for narrow ones";
    }
    if (first->shape->rank != rank || second->shape->rank != rank || rank <= FIRST_SPATIAL_DIM ||
        rank > FIRST_SPATIAL_DIM + MAX_SPATIAL_RANK) {
        return "operands and a result of one rank, from 3 to 5";
    }
    return NULL;
}

const char *spatial_flaw(const Graph *graph, const Node *node) {
    if (op_is_convolution(node->op)) {
        return convolution_flaw(graph, node);
    }
    if (op_is_packed(node->op)) {
        return NULL;
    }
    int rank = graph_arg(graph, node, 0)->shape->rank;
    if (node->dim < 0 || node->dim >= rank) {
        return "a dimension of its operand";
    }
    if (node->op == OP_WINDOWS) {
        return node->shape->rank == rank + 1 ? NULL : "one dimension more than its operand";
    }
    const Node *fill = graph_arg(graph, node, 1);
    if (fill->dtype != node->dtype || fill->shape->rank != 0) {
        return "a 0-d fill of its operand's dtype";
    }
    return node->shape->rank == rank ? NULL : "its operand's rank";
}

static void require(Graph *graph, const Node *node, const Size *left, Relation relation,
                    const Size *right) {
    graph_require(graph, (Guard){relation, left, right, node->source, true});
}

static void require_convolution(Graph *graph, const Node *node) {
    const Convolution *convolution = node->convolution;
    ConvolutionShapes shapes = convolution_shapes(graph, node);
    const Size *const *image = shapes.image->dims;
    const Size *const *weight = shapes.weight->dims;
    const Size *const *response = shapes.response->dims;
    const Size *groups = size_constant(graph->sizes, convolution->groups);
    require(graph, node, image[0], RELATION_EQ, response[0]);
    require(graph, node, image[1], RELATION_EQ, size_mul(weight[1], groups));
    require(graph, node, response[1], RELATION_EQ, weight[0]);
    require(graph, node, size_mod(weight[0], groups), RELATION_EQ, size_constant(graph->sizes, 0));
    for (int d = FIRST_SPATIAL_DIM; d < node->shape->rank; d++) {
        int i = d - FIRST_SPATIAL_DIM;
        const Size *span = window_span(weight[d], convolution->dilation[i]);
        const Size *padded = size_plus(image[d], 2 * convolution->padding[i]);
        require(graph, node, size_constant(graph->sizes, 1), RELATION_LE, image[d]);
        require(graph, node, size_constant(graph->sizes, 1), RELATION_LE, weight[d]);
        require(graph, node, span, RELATION_LE, padded);
        require(graph, node, response[d], RELATION_EQ,
                window_count(padded, span, convolution->stride[i]));
    }
}

void spatial_require(Graph *graph, const Node *node) {
    if (op_is_convolution(node->op)) {
        require_convolution(graph, node);
        return;
    }
    const Shape *operand = graph_arg(graph, node, 0)->shape;
    const Size *const *dims = node->shape->dims + (node->op == OP_WINDOWS);
    for (int d = 0; d < operand->rank; d++) {
        if (d != node->dim) {
            require(graph, node, dims[d], RELATION_EQ, operand->dims[d]);
        }
    }
    if (node->op == OP_WINDOWS) {
        const Size *last_start = size_times(size_plus(dims[node->dim], -1), node->step);
        const Size *span = window_span(node->shape->dims[0], node->size->constant);
        require(graph, node, size_add(last_start, span), RELATION_LE, operand->dims[node->dim]);
    }
}
