/* Ops that make a tensor out of attributes, shapes and numbers. */
#include "formats/onnx/importers/importers.h"
#include "runtime/device.h"

static tj_tensor *constant_vector(tj_dtype dtype, const void *items, size_t count) {
    tj_tensor *t = checked(scope_adopt(tensor_allocate(dtype, HOST_DEVICE, 1, &(int64_t){count})));
    if (count > 0) {
        memcpy(t->data, items, tensor_bytes(t));
    }
    return t;
}

static tj_tensor *constant_op(OnnxNode *node) {
    REQUIRE(node->proto->n_attribute == 1, "it must have one attribute");
    if (has_attribute(node, "value_float")) {
        return tj_full(TJ_SCALAR_SHAPE, float_attribute(node, "value_float", 0), typed(TJ_F32));
    }
    if (has_attribute(node, "value_int")) {
        return tj_full(TJ_SCALAR_SHAPE, int_attribute(node, "value_int", 0), typed(TJ_I64));
    }
    if (floats_attribute(node, "value_floats").is_given) {
        const Onnx__AttributeProto *list = onnx_attribute(node, "value_floats");
        return constant_vector(TJ_F32, list->floats, list->n_floats);
    }
    OnnxInts ints = ints_attribute(node, "value_ints");
    return ints.is_given ? constant_vector(TJ_I64, ints.items, (size_t)ints.count)
                         : tensor_attribute(node, "value");
}

static tj_tensor *constant_of_shape(OnnxNode *node) {
    tj_shape shape = shape_in(node, input_at(node, 0));
    tj_tensor *value = tensor_attribute(node, "value");
    if (value == TJ_NONE) {
        return tj_zeros(shape, typed(TJ_F32));
    }
    value = simplest_form(node->scope->import, tj_reshape(value, TJ_SCALAR_SHAPE));
    return tj_full(shape, value, typed(type_of(value)));
}

static tj_tensor *shape_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    int64_t rank = tj_rank(x);
    int64_t start = int_attribute(node, "start", 0);
    int64_t end = int_attribute(node, "end", rank);
    start = max_i64(start < 0 ? start + rank : start, 0);
    end = min_i64(end < 0 ? end + rank : end, rank);
    tj_tensor *sizes[TJ_MAX_RANK];
    size_t count = 0;
    for (int64_t d = start; d < end; d++) {
        sizes[count++] = tj_full(TJ_SHAPE(1), tj_dim(x, (int)d), typed(TJ_I64));
    }
    return count ? tj_cat(sizes, count, 0) : tj_zeros(TJ_SHAPE(0), typed(TJ_I64));
}

static tj_tensor *size_op(OnnxNode *node) {
    return tj_full(TJ_SCALAR_SHAPE, tj_numel(input_at(node, 0)), typed(TJ_I64));
}

static bool holds_whole_number(const OnnxNode *node, tj_tensor *t) {
    if (!holds_constants(node, t)) {
        return false;
    }
    double number = real_in(node, t);
    return number == trunc(number) && fabs(number) < 0x1p53;
}

/* Between whole floats the count stays a size expression, as for arange(length, dtype=float). */
static tj_size range_length(const OnnxNode *node) {
    tj_tensor *start = input_at(node, 0);
    tj_tensor *end = input_at(node, 1);
    tj_tensor *step = input_at(node, 2);
    if (dtype_is_float(type_of(start))) {
        if (!holds_whole_number(node, start) || !holds_whole_number(node, step) ||
            !holds_sizes(node, end) || holds_constants(node, end) || real_in(node, step) < 0) {
            double count = ceil((real_in(node, end) - real_in(node, start)) / real_in(node, step));
            REQUIRE(count < 0x1p62, "its step must lead from the start to a finite limit");
            return tj_size_of(count > 0 ? (int64_t)count : 0);
        }
        start = tj_cast(start, TJ_I64);
        end = tj_cast(tj_ceil(end), TJ_I64);
        step = tj_cast(step, TJ_I64);
    }
    tj_size span = tj_size_sub(size_in(node, end), size_in(node, start));
    tj_size stride = size_in(node, step);
    if (decide_sizes(node, stride, RELATION_LE, tj_size_of(0))) {
        span = tj_size_sub(0, span);
        stride = tj_size_sub(0, stride);
    }
    return tj_size_max(size_divided_up(span, stride), 0);
}

static tj_tensor *range(OnnxNode *node) {
    tj_tensor *start = tj_reshape(input_at(node, 0), TJ_SCALAR_SHAPE);
    tj_tensor *step = tj_reshape(input_at(node, 2), TJ_SCALAR_SHAPE);
    tj_tensor *steps = tj_arange(0, range_length(node), 1, typed(type_of(start)));
    return tj_add(tj_mul(steps, step), start);
}

static tj_tensor *eye_like(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    REQUIRE(tj_rank(x) == 2, "its input must be a matrix");
    tj_tensor *diagonals = tj_sub(counting_along(tj_dim(x, 1), 1, 2, TJ_I64),
                                  counting_along(tj_dim(x, 0), 0, 2, TJ_I64));
    return tj_cast(tj_eq(diagonals, int_attribute(node, "k", 0)),
                   dtype_attribute(node, "dtype", type_of(x)));
}

static tj_tensor *one_hot(OnnxNode *node) {
    tj_tensor *indices = tj_cast(input_at(node, 0), TJ_I64);
    tj_size depth = size_in(node, tj_cast(input_at(node, 1), TJ_I64));
    tj_tensor *values = ranked_input(node, 2, 1);
    int rank = tj_rank(input_at(node, 0)) + 1;
    int axis = axis_attribute(node, -1, rank);
    indices = node->opset < 11 ? indices : from_the_start(node, indices, depth);
    tj_tensor *is_hot =
        tj_eq(tj_unsqueeze(indices, axis), counting_along(depth, axis, rank, TJ_I64));
    return tj_where(is_hot, tj_select(values, 0, 1), tj_select(values, 0, 0));
}

static tj_tensor *cosine_window(const OnnxNode *node, double a0, double a1, double a2) {
    tj_size length = size_in(node, input_at(node, 0));
    tj_size period = flag_attribute(node, "periodic", true) ? length : tj_size_sub(length, 1);
    tj_tensor *angles = tj_div(tj_mul(tj_arange(0, length, 1, typed(TJ_F64)), 2 * M_PI), period);
    tj_tensor *waves = tj_sub(tj_mul(tj_cos(tj_mul(angles, 2)), a2), tj_mul(tj_cos(angles), a1));
    return tj_cast(tj_add(waves, a0), dtype_attribute(node, "output_datatype", TJ_F32));
}

static tj_tensor *hann_window(OnnxNode *node) {
    return cosine_window(node, 0.5, 0.5, 0);
}

static tj_tensor *hamming_window(OnnxNode *node) {
    return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
}

static tj_tensor *blackman_window(OnnxNode *node) {
    return cosine_window(node, 0.42, 0.5, 0.08);
}

static tj_tensor *normal_noise(const OnnxNode *node, tj_shape shape, tj_dtype dtype) {
    tj_tensor *noise = tj_randn(shape, TJ_NONE, typed(dtype_attribute(node, "dtype", dtype)));
    return tj_add(tj_mul(noise, float_attribute(node, "scale", 1)),
                  float_attribute(node, "mean", 0));
}

static tj_tensor *random_normal(OnnxNode *node) {
    OnnxSizes sizes = sizes_argument(node, 0, "shape");
    REQUIRE(sizes.is_given, "attribute shape must be given");
    return normal_noise(node, shape_of_sizes(sizes), TJ_F32);
}

static tj_tensor *random_normal_like(OnnxNode *node) {
    return normal_noise(node, tj_shape_of(input_at(node, 0)), type_of(input_at(node, 0)));
}

const Importer FACTORY_IMPORTERS[] = {
    {"Constant", constant_op, 0,
     .attributes = "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, 1, .attributes = "value"},
    {"Shape", shape_op, 1, .attributes = "start end"},
    {"Size", size_op, .max_inputs = 1},
    {"Range", range, .max_inputs = 3},
    {"EyeLike", eye_like, 1, .attributes = "dtype k"},
    {"OneHot", one_hot, 3, .attributes = "axis"},
    {"RandomNormal", random_normal, 0, .attributes = "dtype mean scale shape"},
    {"RandomNormalLike", random_normal_like, 1, .attributes = "dtype mean scale"},
    {"BlackmanWindow", blackman_window, 1, .attributes = "output_datatype periodic"},
    {"HammingWindow", hamming_window, 1, .attributes = "output_datatype periodic"},
    {"HannWindow", hann_window, 1, .attributes = "output_datatype periodic"},
    {0},
};
