/* Quantised ops, on integers of 8 bits and more. They give ONNX's results, but are no faster than
 * floats. */
#include "formats/onnx/importers/window.h"

/* A scale or a zero point, for the whole tensor, each slice along the axis, or each block. */
static tj_tensor *spread_over(const OnnxNode *node, tj_tensor *parameter, tj_tensor *x) {
    if (size_is_number(tj_numel(parameter), 1)) {
        return tj_reshape(parameter, TJ_SCALAR_SHAPE);
    }
    int axis = axis_attribute(node, 1, tj_rank(x));
    int64_t block = int_attribute(node, "block_size", 0);
    if (block == 0) {
        return laid_along(parameter, axis, tj_rank(x));
    }
    return tj_narrow(tj_repeat_interleave(parameter, block, axis), axis, 0, tj_dim(x, axis));
}

static tj_tensor *saturate(tj_tensor *whole, tj_dtype dtype) {
    REQUIRE(dtype_kind(dtype) == KIND_INTEGER, "it must give integers, not %s",
            tj_dtype_name(dtype));
    return tj_cast(tj_clamp(whole, dtype_lowest(dtype), dtype_highest(dtype)), dtype);
}

static tj_tensor *round_onto(tj_tensor *scaled, tj_tensor *zero_point) {
    tj_tensor *whole = tj_round(widened(scaled));
    return saturate(tj_add(whole, cast_like(zero_point, whole)), type_of(zero_point));
}

static tj_tensor *quantize(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *scale = spread_over(node, input_at(node, 1), x);
    tj_dtype precision = dtype_attribute(node, "precision", type_of(scale));
    tj_tensor *zero_point =
        has_input_at(node, 2)
            ? spread_over(node, input_at(node, 2), x)
            : tj_zeros(TJ_SCALAR_SHAPE, typed(dtype_attribute(node, "output_dtype", TJ_U8)));
    return round_onto(tj_div(tj_cast(x, precision), tj_cast(scale, precision)), zero_point);
}

static tj_tensor *less_zero_point(tj_tensor *x, tj_tensor *zero_point, tj_dtype dtype) {
    x = tj_cast(x, dtype);
    return zero_point == TJ_NONE ? x : tj_sub(x, tj_cast(zero_point, dtype));
}

static tj_tensor *dequantize(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *scale = spread_over(node, input_at(node, 1), x);
    tj_tensor *zero_point =
        has_input_at(node, 2) ? spread_over(node, input_at(node, 2), x) : TJ_NONE;
    tj_tensor *y = tj_mul(less_zero_point(x, zero_point, TJ_F32), tj_cast(scale, TJ_F32));
    return tj_cast(y, dtype_attribute(node, "output_dtype", type_of(scale)));
}

static tj_tensor *quantize_dynamically(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *least = tj_minimum(tj_amin_all(x), 0);
    tj_tensor *span = tj_sub(tj_maximum(tj_amax_all(x), 0), least);
    tj_tensor *scale = tj_where(tj_eq(span, 0), 1, tj_div(span, UINT8_MAX));
    node->outputs[1] = scale;
    node->outputs[2] = saturate(tj_round(tj_div(tj_neg(least), scale)), TJ_U8);
    return round_onto(tj_div(x, scale), node->outputs[2]);
}

/* A vector of parameters for the left operand has one for each row. */
static tj_tensor *for_rows(tj_tensor *parameter) {
    return parameter != TJ_NONE && tj_rank(parameter) == 1 ? tj_unsqueeze(parameter, 1) : parameter;
}

/* Doubles hold such sums exactly, and every device has a fast product of them. */
static tj_tensor *whole_product(const OnnxNode *node, int right, int left_zero, int right_zero) {
    return tj_matmul(
        less_zero_point(input_at(node, 0), for_rows(optional_input(node, left_zero)), TJ_F64),
        less_zero_point(input_at(node, right), optional_input(node, right_zero), TJ_F64));
}

static tj_tensor *whole_convolution(const OnnxNode *node, int weight_at, int input_zero,
                                    int weight_zero) {
    tj_tensor *weight = ranked_input(node, weight_at, 3);
    tj_tensor *zero_point = has_input_at(node, weight_zero)
                                ? laid_along(input_at(node, weight_zero), 0, tj_rank(weight))
                                : TJ_NONE;
    tj_tensor *x = less_zero_point(input_at(node, 0), optional_input(node, input_zero), TJ_F64);
    return convolve_by(node, x, less_zero_point(weight, zero_point, TJ_F64), TJ_NONE);
}

static tj_tensor *to_int32(tj_tensor *sums) {
    return tj_cast(tj_cast(tj_round(sums), TJ_I64), TJ_I32);
}

static tj_tensor *integer_matmul(OnnxNode *node) {
    return to_int32(whole_product(node, 1, 2, 3));
}

static tj_tensor *integer_convolution(OnnxNode *node) {
    return to_int32(whole_convolution(node, 1, 2, 3));
}

/* The two QLinear ops have the output's scale and zero point as inputs 6 and 7. */
static tj_tensor *requantize(const OnnxNode *node, tj_tensor *sums, tj_tensor *left_scale,
                             tj_tensor *right_scale) {
    tj_tensor *scale = tj_div(tj_mul(left_scale, right_scale), input_at(node, 6));
    return round_onto(tj_mul(sums, cast_like(scale, sums)), input_at(node, 7));
}

static tj_tensor *quantized_matmul(OnnxNode *node) {
    /* ONNX's text saturates such a result, and its tests wrap it. */
    if (type_of(input_at(node, 7)) == TJ_I8) {
        abandon(TJ_UNSUPPORTED, "an int8 result is not supported");
    }
    return requantize(node, whole_product(node, 3, 2, 5), for_rows(input_at(node, 1)),
                      input_at(node, 4));
}

static tj_tensor *quantized_convolution(OnnxNode *node) {
    tj_tensor *sums = whole_convolution(node, 3, 2, 5);
    int rank = tj_rank(checked(sums));
    sums = has_input_at(node, 8) ? tj_add(sums, laid_along(input_at(node, 8), 1, rank)) : sums;
    return requantize(node, sums, input_at(node, 1), laid_along(input_at(node, 4), 1, rank));
}

const Importer QUANTIZATION_IMPORTERS[] = {
    {"QuantizeLinear", quantize, 3,
     .attributes = "axis block_size output_dtype precision saturate"},
    {"DequantizeLinear", dequantize, 3, .attributes = "axis block_size output_dtype"},
    {"DynamicQuantizeLinear", quantize_dynamically, .max_inputs = 1},
    {"MatMulInteger", integer_matmul, .max_inputs = 4},
    {"QLinearMatMul", quantized_matmul, .max_inputs = 8},
    {"ConvInteger", integer_convolution, 4, .attributes = WINDOW_ATTRIBUTES " group"},
    {"QLinearConv", quantized_convolution, 9, .attributes = WINDOW_ATTRIBUTES " group"},
    {0},
};
