/* Ops that cut a tensor, or extend it. */
#include "formats/onnx/importers/importers.h"

/* Beyond any size, and far from overflowing. */
static const int64_t FARTHEST = INT64_C(1) << 58;

/* Position p of a dimension is position -1 - p of its mirror image. */
static tj_size mirrored(tj_size position) {
    if (!position.expression && (position.value <= -FARTHEST || position.value >= FARTHEST)) {
        return tj_size_of(position.value < 0 ? TJ_END : 0);
    }
    return tj_size_sub(-1, position);
}

/* A start before the first element still takes that one. */
static tj_tensor *slice_backward(tj_tensor *x, int dim, tj_size start, tj_size end, int64_t step) {
    tj_size last = tj_size_max(tj_size_sub(tj_dim(x, dim), 1), 0);
    return tj_slice(tj_flip(x, TJ_DIMS(dim)), dim, tj_size_min(mirrored(start), last),
                    mirrored(end), -max_i64(step, -FARTHEST));
}

static tj_tensor *slice_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxSizes starts = sizes_argument(node, 1, "starts");
    OnnxSizes ends = sizes_argument(node, 2, "ends");
    tj_dims axes = axes_within(ints_argument(node, 3, "axes"), tj_rank(x));
    OnnxInts steps = ints_in(node, optional_input(node, 4));
    REQUIRE(starts.is_given && ends.count == starts.count && axes.count >= starts.count &&
                (!steps.is_given || steps.count == starts.count),
            "it needs as many starts as ends, axes and steps");
    for (int i = 0; i < starts.count; i++) {
        int64_t step = steps.is_given ? steps.items[i] : 1;
        x = step < 0 ? slice_backward(x, axes.dims[i], starts.items[i], ends.items[i], step)
                     : tj_slice(x, axes.dims[i], starts.items[i], ends.items[i], step);
    }
    return x;
}

static tj_tensor *split(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    int axis = axis_attribute(node, 0, tj_rank(x));
    int count = node->output_count;
    OnnxSizes lengths = sizes_argument(node, 1, "split");
    REQUIRE(count > 0 && int_attribute(node, "num_outputs", count) == count &&
                (!lengths.is_given || lengths.count == count),
            "it must have an output for each part");
    if (lengths.is_given) {
        tj_split_with_sizes(x, lengths.items, axis, node->outputs, (size_t)count);
        return node->outputs[0];
    }
    tj_size size = tj_dim(x, axis);
    tj_size length = size_divided_up(size, tj_size_of(count));
    if (!has_attribute(node, "num_outputs")) {
        length = tj_size_div(size, count);
        require_sizes(node, tj_size_mul(length, count), RELATION_EQ, size,
                      "its parts must be equal");
    }
    for (int i = 0; i < count; i++) {
        tj_size start = tj_size_mul(length, i);
        node->outputs[i] =
            tj_narrow(x, axis, start, i < count - 1 ? length : tj_size_sub(size, start));
    }
    return node->outputs[0];
}

/* Unlike PyTorch's, these modes pad any dimension, by any amount. Cutting comes first. */
static tj_tensor *pad_with_own(const OnnxNode *node, tj_tensor *x, int dim, tj_size before,
                               tj_size after) {
    x = pad_along(x, dim, tj_size_min(before, 0), tj_size_min(after, 0), TJ_NONE);
    tj_size size = tj_dim(x, dim);
    tj_size last = tj_size_sub(size, 1);
    tj_tensor *positions = tj_arange(tj_size_sub(0, tj_size_max(before, 0)),
                                     tj_size_add(size, tj_size_max(after, 0)), 1, typed(TJ_I64));
    if (attribute_is(node, "mode", "edge")) {
        positions = tj_clamp(positions, 0, last);
    } else if (attribute_is(node, "mode", "wrap")) {
        positions = tj_remainder(positions, size);
    } else {
        tj_tensor *phase = tj_remainder(positions, tj_size_max(tj_size_mul(last, 2), 1));
        positions = tj_sub(last, tj_abs(tj_sub(phase, last)));
    }
    return tj_index_select(x, dim, positions);
}

static tj_tensor *padding_value(const OnnxNode *node) {
    if (!has_input_at(node, 2) || size_is_number(tj_numel(input_at(node, 2)), 0)) {
        return has_attribute(node, "value") ? tj_number_float(float_attribute(node, "value", 0))
                                            : TJ_NONE;
    }
    return tj_reshape(input_at(node, 2), TJ_SCALAR_SHAPE);
}

static tj_tensor *pad(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxSizes amounts = sizes_argument(node, 1, "pads");
    tj_dims axes = axes_within(ints_in(node, optional_input(node, 3)), tj_rank(x));
    REQUIRE(amounts.count == 2 * axes.count, "it needs two amounts for each of %d axes",
            axes.count);
    bool is_constant = !has_attribute(node, "mode") || attribute_is(node, "mode", "constant");
    for (int i = 0; i < axes.count; i++) {
        tj_size before = amounts.items[i];
        tj_size after = amounts.items[axes.count + i];
        if (is_constant) {
            x = pad_along(x, axes.dims[i], before, after, padding_value(node));
        } else if (!size_is_number(before, 0) || !size_is_number(after, 0)) {
            x = pad_with_own(node, x, axes.dims[i], before, after);
        }
    }
    return x;
}

/* An odd element is added, or cut, at the end. */
static tj_tensor *center_crop_pad(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_shape shape = shape_in(node, input_at(node, 1));
    tj_dims axes = axes_within(ints_attribute(node, "axes"), tj_rank(x));
    REQUIRE(shape.rank == axes.count, "it needs a size for each of %d axes", axes.count);
    for (int i = 0; i < axes.count; i++) {
        tj_size growth = tj_size_sub(shape.dims[i], tj_dim(x, axes.dims[i]));
        tj_size added = tj_size_div(tj_size_max(growth, 0), 2);
        tj_size cut = tj_size_div(tj_size_max(tj_size_sub(0, growth), 0), 2);
        tj_size before = tj_size_sub(added, cut);
        x = pad_along(x, axes.dims[i], before, tj_size_sub(growth, before), TJ_NONE);
    }
    return x;
}

const Importer SLICE_IMPORTERS[] = {
    {"CenterCropPad", center_crop_pad, 2, .attributes = "axes"},
    {"Pad", pad, 4, .attributes = "mode=constant|reflect|edge|wrap pads value"},
    {"Slice", slice_op, 5, .attributes = "starts ends axes"},
    {"Split", split, 2, .attributes = "axis num_outputs split"},
    {0},
};
