/* Products, softmax and normalisation. All compute in at least float32, whatever stash_type asks.
 */
#include "formats/onnx/importers/importers.h"

static tj_tensor *matmul_op(OnnxNode *node) {
    return tj_matmul(input_at(node, 0), input_at(node, 1));
}

/* PyTorch would cut the fraction off a factor of integers. */
static tj_tensor *scaled_by(tj_tensor *x, double factor) {
    return tj_mul(tj_cast(x, TJ_F64), factor);
}

static tj_tensor *gemm(OnnxNode *node) {
    tj_tensor *a = input_at(node, 0);
    tj_tensor *b = input_at(node, 1);
    double alpha = float_attribute(node, "alpha", 1);
    double beta = float_attribute(node, "beta", 1);
    a = flag_attribute(node, "transA", false) ? tj_transpose(a, 0, 1) : a;
    b = flag_attribute(node, "transB", false) ? tj_transpose(b, 0, 1) : b;
    if (!dtype_is_float(type_of(a)) && (alpha != trunc(alpha) || beta != trunc(beta))) {
        tj_tensor *y = scaled_by(tj_mm(a, b), alpha);
        return cast_like(has_input_at(node, 2) ? tj_add(y, scaled_by(input_at(node, 2), beta)) : y,
                         a);
    }
    if (has_input_at(node, 2)) {
        return tj_addmm(input_at(node, 2), a, b, beta, alpha);
    }
    return alpha == 1 ? tj_mm(a, b) : cast_like(tj_mul(tj_mm(a, b), alpha), a);
}

static tj_tensor *einsum(OnnxNode *node) {
    const char *equation = string_attribute(node, "equation", "");
    return cast_like(tj_einsum(equation, node->inputs, (size_t)node->input_count),
                     input_at(node, 0));
}

static tj_tensor *hardmax(tj_tensor *x, int dim) {
    tj_tensor *positions = counting_along(tj_dim(x, dim), dim, tj_rank(x), TJ_I64);
    return cast_like(tj_eq(positions, tj_argmax(x, dim, true)), x);
}

/* Before opset 13, all dimensions from the axis on count as one. */
static tj_tensor *softmax_family(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    if (node->opset >= 13) {
        return node->importer->along(x, axis_attribute(node, -1, tj_rank(x)));
    }
    int axis = axis_attribute(node, 1, tj_rank(x));
    return tj_reshape(node->importer->along(tj_flatten(x, axis, -1), axis), tj_shape_of(x));
}

static double epsilon_of(const OnnxNode *node) {
    return float_attribute(node, "epsilon", 1e-5F);
}

static tj_shape normalized_shape(const OnnxNode *node) {
    tj_shape whole = checked_shape(input_at(node, 0));
    tj_shape shape = {0};
    append_sizes(&shape, &whole, axis_attribute(node, -1, whole.rank), whole.rank);
    return shape;
}

/* PyTorch's norms take only such parameters; ONNX's may broadcast. */
static bool is_plain_parameter(const OnnxNode *node, tj_tensor *t, const tj_shape *shape) {
    bool fits =
        t == TJ_NONE || (tj_rank(t) == shape->rank && type_of(t) == type_of(input_at(node, 0)));
    for (int d = 0; t != TJ_NONE && fits && d < shape->rank; d++) {
        fits = sizes_are_same(tj_dim(t, d), shape->dims[d]);
    }
    return fits;
}

static tj_tensor *layer_norm(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *scale = input_at(node, 1);
    tj_tensor *bias = optional_input(node, 2);
    tj_shape shape = normalized_shape(node);
    if (node->output_count > 1) {
        tj_dims dims = dims_from(tj_rank(x) - shape.rank, tj_rank(x));
        tj_dtype stash = dtype_attribute(node, "stash_type", TJ_F32);
        tj_tensor *variance = tj_var_dims(widened(x), dims, 0, true);
        node->outputs[1] = tj_cast(tj_mean_dims(widened(x), dims, true), stash);
        node->outputs[2] = tj_cast(tj_rsqrt(tj_add(variance, epsilon_of(node))), stash);
    }
    if (is_plain_parameter(node, scale, &shape) && is_plain_parameter(node, bias, &shape)) {
        return tj_layer_norm(x, shape, scale, bias, epsilon_of(node));
    }
    tj_tensor *y = tj_mul(tj_layer_norm(x, shape, TJ_NONE, TJ_NONE, epsilon_of(node)), scale);
    return bias == TJ_NONE ? y : tj_add(y, bias);
}

static tj_tensor *rms_norm(OnnxNode *node) {
    tj_tensor *scale = input_at(node, 1);
    tj_tensor *y =
        tj_rms_norm(input_at(node, 0), normalized_shape(node), TJ_NONE, epsilon_of(node));
    return cast_like(tj_mul(y, scale), scale);
}

/* A vector for the channels, in the dtype that the input is computed in. */
static tj_tensor *channel_input(const OnnxNode *node, int index) {
    return tj_cast(input_at(node, index), dtype_for_arithmetic(type_of(input_at(node, 0))));
}

static tj_tensor *moved_toward(const OnnxNode *node, tj_tensor *running, tj_tensor *present) {
    double momentum = float_attribute(node, "momentum", 0.9F);
    return cast_like(tj_add(tj_mul(running, momentum), tj_mul(present, 1 - momentum)), running);
}

static tj_tensor *batch_norm(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 2);
    tj_tensor *mean = channel_input(node, 3);
    tj_tensor *variance = channel_input(node, 4);
    REQUIRE(int_attribute(node, "spatial", 1) == 1, "spatial must be 1");
    if (flag_attribute(node, "training_mode", false)) {
        tj_dims all_but_channels = dims_from(1, tj_rank(x));
        all_but_channels.dims[0] = 0;
        mean = tj_mean_dims(widened(x), all_but_channels, false);
        variance = tj_var_dims(widened(x), all_but_channels, 0, false);
        node->outputs[1] = moved_toward(node, input_at(node, 3), mean);
        node->outputs[2] = moved_toward(node, input_at(node, 4), variance);
    }
    return tj_batch_norm(x, mean, variance, channel_input(node, 1), channel_input(node, 2), false,
                         0, epsilon_of(node));
}

static tj_tensor *instance_norm(OnnxNode *node) {
    return tj_instance_norm(input_at(node, 0), TJ_NONE, TJ_NONE, channel_input(node, 1),
                            channel_input(node, 2), true, 0, epsilon_of(node));
}

/* Before opset 21 there is a scale for each group, not each channel. */
static tj_tensor *group_norm(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 2);
    int groups = count_attribute(node, "num_groups");
    tj_size repeats = node->opset < 21 ? tj_size_div(tj_dim(x, 1), groups) : tj_size_of(1);
    return tj_group_norm(x, groups, tj_repeat_interleave(channel_input(node, 1), repeats, 0),
                         tj_repeat_interleave(channel_input(node, 2), repeats, 0),
                         epsilon_of(node));
}

static tj_tensor *mean_variance_norm(OnnxNode *node) {
    tj_tensor *x = widened(input_at(node, 0));
    OnnxInts axes = ints_attribute(node, "axes");
    tj_dims dims = axes.is_given ? axes_within(axes, tj_rank(x)) : TJ_DIMS(0, 2, 3);
    tj_tensor *spread = tj_add(tj_std_dims(x, dims, 0, true), 1e-9);
    return cast_like(tj_div(tj_sub(x, tj_mean_dims(x, dims, true)), spread), input_at(node, 0));
}

static tj_tensor *lp_norm(OnnxNode *node) {
    tj_tensor *x = widened(input_at(node, 0));
    double p = (double)int_attribute(node, "p", 2);
    tj_tensor *norm = tj_vector_norm(x, p, axis_attribute(node, -1, tj_rank(x)), true);
    return cast_like(tj_div(x, tj_where(tj_eq(norm, 0), 1, norm)), input_at(node, 0));
}

static tj_tensor *local_response_norm(OnnxNode *node) {
    tj_tensor *x = widened(ranked_input(node, 0, 2));
    int size = count_attribute(node, "size");
    tj_tensor *squares =
        pad_along(tj_square(x), 1, tj_size_of((size - 1) / 2), tj_size_of(size / 2), TJ_NONE);
    tj_tensor *sums = sliding_sums(squares, 1, tj_dim(x, 1), size, 1, 1);
    tj_tensor *scaled = tj_mul(sums, float_attribute(node, "alpha", 1e-4F) / size);
    tj_tensor *base = tj_add(scaled, float_attribute(node, "bias", 1));
    return cast_like(tj_div(x, tj_pow(base, float_attribute(node, "beta", 0.75))),
                     input_at(node, 0));
}

static tj_tensor *dropout(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    bool trains = has_input_at(node, 2) && int_in(node, input_at(node, 2));
    if (trains && (!has_input_at(node, 1) || real_in(node, input_at(node, 1)) != 0)) {
        abandon(TJ_UNSUPPORTED, "training_mode is not supported");
    }
    node->outputs[1] = tj_ones(tj_shape_of(x), typed(node->opset < 10 ? type_of(x) : TJ_BOOL));
    return x;
}

const Importer LAYER_IMPORTERS[] = {
    {"MatMul", matmul_op, .max_inputs = 2},
    {"Gemm", gemm, 3, .attributes = "alpha beta transA transB"},
    {"Einsum", einsum, ANY_INPUTS, .attributes = "equation"},
    {"Softmax", softmax_family, 1, "axis", .along = tj_softmax},
    {"LogSoftmax", softmax_family, 1, "axis", .along = tj_log_softmax},
    {"Hardmax", softmax_family, 1, "axis", .along = hardmax},
    {"BatchNormalization", batch_norm, 5, "epsilon momentum spatial training_mode", .since = 7},
    {"GroupNormalization", group_norm, 3, .attributes = "epsilon num_groups stash_type"},
    {"InstanceNormalization", instance_norm, 3, .attributes = "epsilon"},
    {"LayerNormalization", layer_norm, 3, .attributes = "axis epsilon stash_type"},
    {"LpNormalization", lp_norm, 1, .attributes = "axis p"},
    {"LRN", local_response_norm, 1, .attributes = "alpha beta bias size"},
    {"MeanVarianceNormalization", mean_variance_norm, 1, .attributes = "axes"},
    {"RMSNormalization", rms_norm, 2, .attributes = "axis epsilon stash_type"},
    {"Dropout", dropout, 3, "ratio seed", .since = 7},
    {0},
};
