/* Elementwise ops. ONNX does not promote, so operands have one dtype, and so has the result. */
#include <float.h>

#include "formats/onnx/importers/importers.h"

static tj_tensor *like_first(const OnnxNode *node, int index) {
    tj_tensor *first = input_at(node, 0);
    tj_tensor *other = input_at(node, index);
    REQUIRE(type_of(other) == type_of(first), "its inputs must have one dtype, but are %s and %s",
            tj_dtype_name(type_of(first)), tj_dtype_name(type_of(other)));
    return other;
}

static tj_tensor *identity(OnnxNode *node) {
    return input_at(node, 0);
}

tj_tensor *import_unary(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    return cast_like(node->importer->unary(widened(x)), x);
}

static tj_tensor *binary_op(OnnxNode *node) {
    return node->importer->binary(input_at(node, 0), like_first(node, 1));
}

static tj_tensor *variadic_op(OnnxNode *node) {
    tj_tensor *y = input_at(node, 0);
    for (int i = 1; i < node->input_count; i++) {
        y = node->importer->binary(y, like_first(node, i));
    }
    return y;
}

static tj_tensor *mean(OnnxNode *node) {
    return tj_div(variadic_op(node), node->input_count);
}

static tj_tensor *divide(tj_tensor *a, tj_tensor *b) {
    return dtype_is_float(type_of(a)) ? tj_div(a, b) : tj_div_trunc(a, b);
}

static tj_tensor *modulo(OnnxNode *node) {
    tj_tensor *a = input_at(node, 0);
    tj_tensor *b = like_first(node, 1);
    return flag_attribute(node, "fmod", false) ? tj_fmod(a, b) : tj_remainder(a, b);
}

/* PyTorch's sign of a NaN is 0. */
static tj_tensor *sign_or_nan(tj_tensor *x) {
    return dtype_is_float(type_of(x)) ? tj_where(tj_isnan(x), x, tj_sign(x)) : tj_sign(x);
}

/* One that does not round the exponent, whose parity decides a negative base's sign. */
static tj_dtype dtype_for_power(tj_dtype base, tj_dtype exponent) {
    if (dtype_is_float(base) != dtype_is_float(exponent)) {
        return TJ_F64;
    }
    return dtype_is_float(base) ? dtype_promote(base, exponent) : base;
}

/* As a number, a small exponent becomes a product or a root. */
static tj_tensor *power(OnnxNode *node) {
    tj_tensor *base = input_at(node, 0);
    tj_tensor *exponent = input_at(node, 1);
    bool is_float = dtype_is_float(type_of(base));
    if (is_float && tj_rank(exponent) <= tj_rank(base) && size_is_number(tj_numel(exponent), 1) &&
        holds_constants(node, exponent)) {
        double number = real_in(node, exponent);
        tj_tensor *wide = (float)number == number ? widened(base) : tj_cast(base, TJ_F64);
        return cast_like(tj_pow(wide, number), base);
    }
    tj_dtype dtype = dtype_for_power(type_of(base), type_of(exponent));
    return cast_like(tj_pow(tj_cast(base, dtype), tj_cast(exponent, dtype)), base);
}

static tj_tensor *bit_shift(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    REQUIRE(has_attribute(node, "direction"), "attribute direction must be given");
    return attribute_is(node, "direction", "LEFT") ? tj_bitwise_left_shift(x, like_first(node, 1))
                                                   : tj_bitwise_right_shift(x, like_first(node, 1));
}

static tj_tensor *is_nan(OnnxNode *node) {
    return tj_isnan(input_at(node, 0));
}

static tj_tensor *is_inf(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    bool positive = flag_attribute(node, "detect_positive", true);
    bool negative = flag_attribute(node, "detect_negative", true);
    return tj_logical_and(tj_isinf(x), tj_where(tj_gt(x, 0), positive, negative));
}

static tj_tensor *choose(OnnxNode *node) {
    REQUIRE(type_of(input_at(node, 1)) == type_of(input_at(node, 2)),
            "its choices must have one dtype");
    return tj_where(input_at(node, 0), input_at(node, 1), input_at(node, 2));
}

/* From opset 6 to 10, a bound that is left out is float32's limit. */
static tj_tensor *clip_bound(const OnnxNode *node, int index, const char *name, double limit) {
    bool has_default =
        node->opset >= 6 && node->opset < 11 && !dtype_is_narrow_float(type_of(input_at(node, 0)));
    if (has_attribute(node, name) || has_default) {
        return tj_number_float(float_attribute(node, name, limit));
    }
    return has_input_at(node, index) ? tj_reshape(like_first(node, index), TJ_SCALAR_SHAPE)
                                     : TJ_NONE;
}

static tj_tensor *clip(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *low = clip_bound(node, 1, "min", -FLT_MAX);
    tj_tensor *high = clip_bound(node, 2, "max", FLT_MAX);
    return low == TJ_NONE && high == TJ_NONE ? x : tj_clamp(x, low, high);
}

/* Its other attributes only concern 8-bit floats. */
static tj_tensor *cast_to(OnnxNode *node) {
    REQUIRE(int_attribute(node, "to", 0), "attribute to must be given");
    return tj_cast(input_at(node, 0), dtype_attribute(node, "to", TJ_F32));
}

static tj_tensor *cast_to_like(OnnxNode *node) {
    return cast_like(input_at(node, 0), input_at(node, 1));
}

#define BINARY(op, function) {op, binary_op, 2, .binary = (function)}
#define VARIADIC_OP(op, function) {op, variadic_op, ANY_INPUTS, .binary = (function)}

const Importer ELEMENTWISE_IMPORTERS[] = {
    UNARY("Abs", tj_abs),
    UNARY("Acos", tj_acos),
    UNARY("Acosh", tj_acosh),
    UNARY("Asin", tj_asin),
    UNARY("Asinh", tj_asinh),
    UNARY("Atan", tj_atan),
    UNARY("Atanh", tj_atanh),
    UNARY("BitwiseNot", tj_bitwise_not),
    UNARY("Ceil", tj_ceil),
    UNARY("Cos", tj_cos),
    UNARY("Cosh", tj_cosh),
    UNARY("Erf", tj_erf),
    UNARY("Exp", tj_exp),
    UNARY("Floor", tj_floor),
    UNARY("Log", tj_log),
    UNARY("Neg", tj_neg),
    UNARY("Not", tj_logical_not),
    UNARY("Reciprocal", tj_reciprocal),
    UNARY("Round", tj_round),
    UNARY("Sign", sign_or_nan),
    UNARY("Sin", tj_sin),
    UNARY("Sinh", tj_sinh),
    UNARY("Sqrt", tj_sqrt),
    UNARY("Tan", tj_tan),
    UNARY("Tanh", tj_tanh),
    BINARY("Add", tj_add),
    BINARY("And", tj_logical_and),
    BINARY("BitwiseAnd", tj_bitwise_and),
    BINARY("BitwiseOr", tj_bitwise_or),
    BINARY("BitwiseXor", tj_bitwise_xor),
    BINARY("Div", divide),
    BINARY("Equal", tj_eq),
    BINARY("Greater", tj_gt),
    BINARY("GreaterOrEqual", tj_ge),
    BINARY("Less", tj_lt),
    BINARY("LessOrEqual", tj_le),
    BINARY("Mul", tj_mul),
    BINARY("Or", tj_logical_or),
    BINARY("Sub", tj_sub),
    BINARY("Xor", tj_logical_xor),
    VARIADIC_OP("Max", tj_maximum),
    VARIADIC_OP("Min", tj_minimum),
    VARIADIC_OP("Sum", tj_add),
    {"Mean", mean, ANY_INPUTS, .binary = tj_add},
    {"BitShift", bit_shift, 2, .attributes = "direction=LEFT|RIGHT"},
    {"Cast", cast_to, 1, .attributes = "to saturate round_mode"},
    {"CastLike", cast_to_like, 2, .attributes = "saturate round_mode"},
    {"Clip", clip, 3, .attributes = "min max"},
    {"Identity", identity, 1, .takes_sequences = true},
    {"IsInf", is_inf, 1, .attributes = "detect_negative detect_positive"},
    {"IsNaN", is_nan, .max_inputs = 1},
    {"Mod", modulo, 2, .attributes = "fmod"},
    {"Pow", power, .max_inputs = 2},
    {"Where", choose, .max_inputs = 3},
    {0},
};
