/* Convolution, and its transpose. */
#include <inttypes.h>

#include "tracer/ops/spatial.h"

NodeId convolution(Op op, NodeId a, NodeId b, const Convolution *is, const Shape *shape,
                   tj_dtype dtype) {
    Node node = {.op = op, .args = (NodeId[]){a, b}, .arg_count = 2, .convolution = is};
    node.shape = shape;
    node.dtype = dtype;
    return emit(node);
}

typedef struct {
    const Arguments *in;
    Geometry geometry;
    Convolution is; /* with no padding yet */
    NodeId x;
    NodeId weight;
    NodeId bias;
} Layer;

/* Kernels split the filters by group, and a depthwise one writes out its taps. */
static void require_weight(const Layer *layer) {
    NodeId weight = layer->weight;
    if (dtype_of(weight) != dtype_of(layer->x)) {
        abandon(TJ_INVALID, "the weight must be %s, but is %s", tj_dtype_name(dtype_of(layer->x)),
                tj_dtype_name(dtype_of(weight)));
    }
    if (rank_of(weight) != rank_of(layer->x)) {
        abandon(TJ_INVALID, "needs a weight of rank %d, but got shape %s", rank_of(layer->x),
                describe(weight));
    }
    for (int d = 0; d < rank_of(weight); d++) {
        if (layer->is.groups > 1) {
            assume_constant(size_at(weight, d), size_at(weight, d)->example);
        }
        if (d >= FIRST_SPATIAL_DIM && !assume_at_least(size_at(weight, d), 1)) {
            abandon(TJ_INVALID, "a weight of shape %s has no taps", describe(weight));
        }
    }
    if (size_at(weight, 0)->example % layer->is.groups != 0) {
        abandon(TJ_INVALID, "a weight of shape %s does not make %" PRId64 " groups",
                describe(weight), layer->is.groups);
    }
}

static Layer start_layer(const Arguments *in, bool is_transposed) {
    Layer layer = {in, geometry_of(in), .is.groups = in->call->is.ints[0],
                   .weight = in->operands[1].node, .bias = in->operands[2].node};
    memcpy(layer.is.stride, layer.geometry.stride, sizeof layer.is.stride);
    memcpy(layer.is.dilation, layer.geometry.dilation, sizeof layer.is.dilation);
    if (layer.is.groups < 1 || layer.is.groups > INT32_MAX) {
        abandon(TJ_INVALID, "groups must be from 1 to %d, but is %" PRId64, INT32_MAX,
                layer.is.groups);
    }
    require_float(in->x);
    layer.x = batched_input(in, (int)layer.geometry.count);
    require_weight(&layer);
    const Size *channels = is_transposed ? size_at(layer.weight, 0)
                                         : size_times(size_at(layer.weight, 1), layer.is.groups);
    if (!assume(size_at(layer.x, 1), RELATION_EQ, channels)) {
        abandon(TJ_INVALID,
                "a weight of shape %s takes %" PRId64 " channels, but the input has shape %s",
                describe(layer.weight), channels->example, describe(in->x));
    }
    return layer;
}

/* A narrow result is rounded only once the bias is in it. */
static NodeId convolve(const Layer *layer, Op op, const Shape *shape) {
    tj_dtype dtype = dtype_of(layer->x);
    return convolution(op, layer->x, layer->weight, &layer->is, shape,
                       layer->bias == NO_NODE ? dtype : dtype_for_arithmetic(dtype));
}

static NodeId finish_layer(const Layer *layer, NodeId result) {
    NodeId bias = layer->bias;
    tj_dtype dtype = dtype_of(layer->x);
    if (bias == NO_NODE) {
        return like_input(layer->in, result);
    }
    if (dtype_of(bias) != dtype) {
        abandon(TJ_INVALID, "the bias must be %s, but is %s", tj_dtype_name(dtype),
                tj_dtype_name(dtype_of(bias)));
    }
    if (rank_of(bias) != 1 || !assume(size_at(bias, 0), RELATION_EQ, size_at(result, 1))) {
        abandon(TJ_INVALID, "a bias of shape %s does not fit a weight of shape %s", describe(bias),
                describe(layer->weight));
    }
    result = binary(OP_ADD, result, along(widen(bias), 1, rank_of(result)));
    return like_input(layer->in, cast(result, dtype));
}

static void choose_same_padding(Layer *layer, int i) {
    if (layer->is.stride[i] != 1) {
        abandon(TJ_INVALID, "the same padding needs a stride of 1, but got %" PRId64,
                layer->is.stride[i]);
    }
    const Size *taps = size_at(layer->weight, FIRST_SPATIAL_DIM + i);
    assume_constant(taps, taps->example);
    int64_t total = window_span(taps, layer->is.dilation[i])->example - 1;
    layer->geometry.before[i] = total / 2;
    layer->geometry.after[i] = total - total / 2;
}

static NodeId conv_body(const Arguments *in) {
    Layer layer = start_layer(in, false);
    Shape shape = shape_of(layer.x);
    shape.dims[1] = size_at(layer.weight, 0);
    for (int d = FIRST_SPATIAL_DIM; d < shape.rank; d++) {
        int i = d - FIRST_SPATIAL_DIM;
        if (in->call->is.ints[1]) {
            choose_same_padding(&layer, i);
        }
        int64_t before = layer.geometry.before[i];
        const Size *padded = size_plus(size_at(layer.x, d), before + layer.geometry.after[i]);
        const Size *span = window_span(size_at(layer.weight, d), layer.is.dilation[i]);
        if (!assume(span, RELATION_LE, padded)) {
            abandon(TJ_INVALID, "a weight of shape %s spans more than a padded input of shape %s",
                    describe(layer.weight), describe(in->x));
        }
        shape.dims[d] = window_count(padded, span, layer.is.stride[i]);
        if (before == layer.geometry.after[i]) {
            layer.is.padding[i] = before;
        } else {
            layer.x = pad(layer.x, d, number_as_size(before), padded, constant(dtype_of(in->x), 0));
        }
    }
    return finish_layer(&layer, convolve(&layer, OP_CONV, &shape));
}

/* The primitive gives only an image that convolves back to its operand's sizes. Any other is cut
 * from the whole one, or padded. */
static NodeId conv_transpose_body(const Arguments *in) {
    Layer layer = start_layer(in, true);
    const Geometry *geometry = &layer.geometry;
    Shape shape = shape_of(layer.x);
    shape.dims[1] = size_times(size_at(layer.weight, 1), layer.is.groups);
    Shape wanted = shape;
    for (int d = FIRST_SPATIAL_DIM; d < shape.rank; d++) {
        int i = d - FIRST_SPATIAL_DIM;
        int64_t extra = geometry->output_padding[i];
        if (extra >= geometry->stride[i] && extra >= geometry->dilation[i]) {
            abandon(TJ_INVALID,
                    "output_padding must be less than the stride or the dilation, but is %" PRId64,
                    extra);
        }
        const Size *whole = size_add(size_times(size_plus(shape.dims[d], -1), geometry->stride[i]),
                                     window_span(size_at(layer.weight, d), geometry->dilation[i]));
        wanted.dims[d] = size_plus(whole, extra - geometry->before[i] - geometry->after[i]);
        if (!assume_at_least(wanted.dims[d], 1)) {
            abandon(TJ_INVALID, "the padding leaves nothing of an input of shape %s",
                    describe(in->x));
        }
        bool is_direct = geometry->before[i] == geometry->after[i] && extra < geometry->stride[i];
        layer.is.padding[i] = is_direct ? geometry->before[i] : 0;
        shape.dims[d] = is_direct ? wanted.dims[d] : whole;
    }
    NodeId result = convolve(&layer, OP_CONV_TRANSPOSE, &shape);
    for (int d = FIRST_SPATIAL_DIM; d < shape.rank; d++) {
        int64_t start =
            layer.is.padding[d - FIRST_SPATIAL_DIM] - geometry->before[d - FIRST_SPATIAL_DIM];
        result =
            pad(result, d, number_as_size(start), wanted.dims[d], constant(dtype_of(result), 0));
    }
    return finish_layer(&layer, result);
}

typedef struct {
    tj_tensor *x;
    tj_tensor *weight;
    tj_tensor *bias;
    tj_dims stride;
    tj_dims padding;
    tj_dims dilation;
    int64_t groups;
    const tj_dims *output_padding; /* NULL unless it is transposed */
} Given;

static tj_tensor *dispatch_layer(const char *op, int count, Given given) {
    if (!given.x || !given.weight || !given.bias) {
        fail_on_null(op);
        return NULL;
    }
    Geometry geometry = {.count = count};
    bool pads_to_same = !given.output_padding && given.padding.count == 1 &&
                        given.padding.dims[0] == TJ_PADDING_SAME;
    if (!take_list(op, "stride", given.stride, 1, count, geometry.stride) ||
        !take_list(op, "dilation", given.dilation, 1, count, geometry.dilation) ||
        (!pads_to_same && !take_padding(op, given.padding, &geometry)) ||
        (given.output_padding && !take_list(op, "output_padding", *given.output_padding, 0, count,
                                            geometry.output_padding))) {
        return NULL;
    }
    return dispatch(&(Call){op, given.output_padding ? conv_transpose_body : conv_body,
                            TENSORS(given.x, given.weight, given.bias), .optional = BIT(2),
                            .is.ints = {given.groups, pads_to_same},
                            .is.words = (const int64_t *)&geometry,
                            .is.word_count = GEOMETRY_WORDS});
}

#define CONVOLUTIONS(n)                                                                            \
    tj_tensor *tj_conv##n##d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,     \
                             tj_dims padding, tj_dims dilation, int64_t groups) {                  \
        Given given = {x, weight, bias, stride, padding, dilation, groups, NULL};                  \
        return dispatch_layer("conv" #n "d", n, given);                                            \
    }                                                                                              \
    tj_tensor *tj_conv_transpose##n##d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias,           \
                                       tj_dims stride, tj_dims padding, tj_dims output_padding,    \
                                       int64_t groups, tj_dims dilation) {                         \
        Given given = {x, weight, bias, stride, padding, dilation, groups, &output_padding};       \
        return dispatch_layer("conv_transpose" #n "d", n, given);                                  \
    }

CONVOLUTIONS(1)
CONVOLUTIONS(2)
CONVOLUTIONS(3)
