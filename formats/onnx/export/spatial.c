/* Windows, padding and convolutions. */
#include "ir/spatial.h"

#include "formats/onnx/export/exporter.h"

Wire spell_windows(Exporter *e, const Node *node) {
    int dim = (int)node->dim;
    Wire taps = positions(e, node->shape->dims[0], node->size->constant);
    taps = NODE(e, "Unsqueeze", taps, dim_list(e, BIT(1)));
    Wire places = NODE(e, "Add", taps, positions(e, node->shape->dims[dim + 1], node->step));
    Wire picked = NODE(e, "Gather", whole_operand(e, node, 0), places);
    set_int(e, "axis", dim);
    int64_t order[TJ_MAX_RANK] = {dim};
    for (int d = 1; d < node->shape->rank; d++) {
        order[d] = d <= dim ? d - 1 : d;
    }
    return permuted(e, picked, order, node->shape->rank);
}

/* A dimension of `size` elements, placed at `start` in one of `length`. */
typedef struct {
    int dim;
    const Size *size;
    const Size *start;
    const Size *length;
} Placing;

/* It is cut first, since Pad cannot take away more than there is. */
static Wire placed(Exporter *e, Wire x, Placing at, Wire fill) {
    const Size *before = size_min(size_at_least(at.start, 0), at.length);
    const Size *skipped = size_min(size_at_least(size_times(at.start, -1), 0), at.size);
    const Size *kept = size_min(size_sub(at.size, skipped), size_sub(at.length, before));
    x = kept == at.size ? x : sliced(e, x, at.dim, skipped, kept, 1);
    if (kept == at.length) {
        return x;
    }
    const Size *pads[2 * TJ_MAX_RANK];
    int rank = e->current->shape->rank;
    for (int d = 0; d < LENGTH(pads); d++) {
        pads[d] = size_constant(e->graph->sizes, 0);
    }
    pads[at.dim] = before;
    pads[rank + at.dim] = size_sub(size_sub(at.length, before), kept);
    return NODE(e, "Pad", x, size_list(e, pads, 2 * rank), fill);
}

Wire spell_pad(Exporter *e, const Node *node) {
    int dim = (int)node->dim;
    Wire x = as_one_of(e, whole_operand(e, node, 0), COMMON);
    Wire fill = as_one_of(e, whole_operand(e, node, 1), COMMON);
    const Size *size = graph_arg(e->graph, node, 0)->shape->dims[dim];
    return placed(e, x, (Placing){dim, size, node->size, node->shape->dims[dim]}, fill);
}

static Wire single_operand(Exporter *e, const Node *node, int position) {
    return as_one_of(e, whole_operand(e, node, position), BIT(TJ_F32));
}

static Wire convolved(Exporter *e, const char *op, Wire x, Wire weight, const Convolution *how) {
    int count = e->current->shape->rank - FIRST_SPATIAL_DIM;
    int64_t pads[2 * MAX_SPATIAL_RANK] = {0};
    for (int i = 0; i < count; i++) {
        pads[i] = pads[count + i] = how->padding[i];
    }
    Wire result = NODE(e, op, x, weight);
    set_ints(e, "strides", how->stride, count);
    set_ints(e, "pads", pads, 2 * count);
    set_ints(e, "dilations", how->dilation, count);
    set_int(e, "group", how->groups);
    return result;
}

Wire spell_conv(Exporter *e, const Node *node) {
    Wire image = single_operand(e, node, 0);
    return convolved(e, "Conv", image, single_operand(e, node, 1), node->convolution);
}

/* The image's size may not follow from the response's by a constant, so it is fitted afterwards. */
Wire spell_conv_transpose(Exporter *e, const Node *node) {
    ConvolutionShapes shapes = convolution_shapes(e->graph, node);
    Convolution unpadded = *node->convolution;
    memset(unpadded.padding, 0, sizeof unpadded.padding);
    Wire response = single_operand(e, node, 0);
    Wire image = convolved(e, "ConvTranspose", response, single_operand(e, node, 1), &unpadded);
    for (int d = FIRST_SPATIAL_DIM; d < node->shape->rank; d++) {
        int i = d - FIRST_SPATIAL_DIM;
        const Size *last = size_times(size_plus(shapes.response->dims[d], -1), unpadded.stride[i]);
        const Size *size =
            size_add(last, window_span(shapes.weight->dims[d], unpadded.dilation[i]));
        const Size *start = size_constant(e->graph->sizes, -node->convolution->padding[i]);
        image = placed(e, image, (Placing){d, size, start, node->shape->dims[d]},
                       number_like(e, image, 0));
    }
    return image;
}

static Wire with_first_two_swapped(Exporter *e, Wire x, int rank) {
    return permuted(e, x, (int64_t[]){1, 0, 2, 3, 4}, rank);
}

/* [batch, groups * channels, ...] as [channels, groups * batch, ...]. */
static Wire with_channels_as_batch(Exporter *e, Wire image, const Shape *shape, int64_t groups) {
    if (groups == 1) {
        return with_first_two_swapped(e, image, shape->rank);
    }
    Shape split = shape_with_one(e->graph->sizes, shape, 1);
    split.dims[1] = size_constant(e->graph->sizes, groups);
    split.dims[2] = size_div(shape->dims[1], split.dims[1]);
    Wire swapped =
        permuted(e, reshaped(e, image, shape, &split), (int64_t[]){2, 1, 0, 3, 4, 5}, split.rank);
    Shape result = *shape;
    result.dims[0] = split.dims[2];
    result.dims[1] = size_times(shape->dims[0], groups);
    split.dims[0] = split.dims[2];
    split.dims[2] = shape->dims[0];
    return reshaped(e, swapped, &split, &result);
}

/* A convolution that sums over the batch, with the response as its weight. */
Wire spell_conv_weight(Exporter *e, const Node *node) {
    int rank = node->shape->rank;
    Convolution how = *node->convolution;
    memcpy(how.stride, node->convolution->dilation, sizeof how.stride);
    memcpy(how.dilation, node->convolution->stride, sizeof how.dilation);
    Wire image = with_channels_as_batch(e, single_operand(e, node, 0),
                                        graph_arg(e->graph, node, 0)->shape, how.groups);
    Wire response = with_first_two_swapped(e, single_operand(e, node, 1), rank);
    Wire weight = with_first_two_swapped(e, convolved(e, "Conv", image, response, &how), rank);
    for (int d = FIRST_SPATIAL_DIM; d < rank; d++) {
        weight = sliced(e, weight, d, size_constant(e->graph->sizes, 0), node->shape->dims[d], 1);
    }
    return weight;
}
