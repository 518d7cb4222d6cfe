/* Elementwise ops of one operand: math, predicates, activations, copies and casts. */
#include "cases.h"

void run_unary(library_call *call) {
    call->out[0] = call->args->unary(call->in[0]);
}

void expect_unary(naive_call *call) {
    call->out[0] = naive_unary(call->args->op, call->in[0]);
}

static void run_leaky_relu(library_call *call) {
    call->out[0] = tj_leaky_relu(call->in[0], call->args->reals[0]);
}

static void expect_leaky_relu(naive_call *call) {
    call->out[0] = naive_leaky_relu(call->in[0], call->args->reals[0]);
}

static void run_elu(library_call *call) {
    call->out[0] = tj_elu(call->in[0], call->args->reals[0]);
}

static void expect_elu(naive_call *call) {
    call->out[0] = naive_elu(call->in[0], call->args->reals[0]);
}

static void run_softplus(library_call *call) {
    call->out[0] = tj_softplus(call->in[0], call->args->reals[0], call->args->reals[1]);
}

static void expect_softplus(naive_call *call) {
    call->out[0] = naive_softplus(call->in[0], call->args->reals[0], call->args->reals[1]);
}

static void run_cast(library_call *call) {
    call->out[0] = tj_cast(call->in[0], call->args->dtype);
}

static void expect_cast(naive_call *call) {
    call->out[0] = naive_cast(call->in[0], call->args->dtype);
}

static void run_to(library_call *call) {
    tj_options options = tj_options_of(call->in[0]);
    options.dtype = call->args->dtype;
    call->out[0] = tj_to(call->in[0], options, false);
}

static void expect_to(naive_call *call) {
    expect_cast(call);
}

static void run_copy(library_call *call) {
    run_unary(call);
}

static void expect_copy(naive_call *call) {
    call->out[0] = call->in[0];
}

#define UNARY(name, ...) CASE_OF(unary, #name, __VA_ARGS__, .unary = tj_##name, .op = #name)
#define COPY(name, ...) CASE_OF(copy, #name, __VA_ARGS__, .unary = tj_##name)

const op_case unary_cases[] = {
    /* Exact ops. */
    UNARY(neg, "f32[n] mixed", VECTORS),
    UNARY(abs, "f32[n] mixed", VECTORS),
    UNARY(square, "f32[n] mixed", VECTORS),
    UNARY(reciprocal, "f32[n] mixed", VECTORS),
    UNARY(sqrt, "f32[n] mixed", VECTORS),
    UNARY(floor, "f32[n] mixed", VECTORS),
    UNARY(ceil, "f32[n] mixed", VECTORS),
    UNARY(round, "f32[n] mixed", VECTORS),
    UNARY(trunc, "f32[n] mixed", VECTORS),
    UNARY(isnan, "f32[n] mixed", VECTORS),
    UNARY(isinf, "f32[n] mixed", VECTORS),
    UNARY(isfinite, "f32[n] mixed", VECTORS),
    UNARY(logical_not, "f32[n] mixed", VECTORS),
    UNARY(sign, "f32[n] mixed", VECTORS, .match = MATCH_VALUE),
    UNARY(relu, "f32[n] mixed", VECTORS, .match = MATCH_VALUE),
    UNARY(round, "f64[n] ties", VECTORS),
    UNARY(neg, "f32[n,m]", MATRICES LARGE, .every_layout = true),
    UNARY(neg, "f32[]", "1"),

    /* Math functions, on ordinary and special values, in and out of their domains. */
    UNARY(rsqrt, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(exp2, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(expm1, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(log2, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(log10, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(log1p, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(sin, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(cos, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(tan, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(asin, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(acos, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(atan, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(sinh, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(cosh, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(erfc, "f32[n] mixed", VECTORS, RELATIVE, .is_coarse_in_onnx = true),
    UNARY(exp, "f32[n] mixed", LONG_VECTORS, RELATIVE),
    UNARY(log, "f32[n] mixed", LONG_VECTORS, RELATIVE),
    UNARY(tanh, "f32[n] mixed", LONG_VECTORS, RELATIVE),
    UNARY(erf, "f32[n] mixed", LONG_VECTORS, RELATIVE),
    UNARY(sigmoid, "f32[n] mixed", LONG_VECTORS, RELATIVE),

    UNARY(asinh, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(acosh, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(atanh, "f32[n] mixed", VECTORS, RELATIVE),
    UNARY(acosh, "f64[n] near_one", VECTORS, RELATIVE),

    /* Near zero, the obvious formulas for these lose every digit. */
    UNARY(expm1, "f32[n] tiny", VECTORS, RELATIVE),
    UNARY(log1p, "f32[n] tiny", VECTORS, RELATIVE),
    UNARY(asinh, "f32[n] tiny", VECTORS, RELATIVE),
    UNARY(atanh, "f32[n] tiny", VECTORS, RELATIVE),
    UNARY(sinh, "f32[n] tiny", VECTORS, RELATIVE),

    /* Activations. */
    UNARY(logsigmoid, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(silu, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(selu, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(softsign, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(mish, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(hardsigmoid, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(hardswish, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(gelu, "f32[n] mixed", VECTORS, CLOSE),
    UNARY(gelu_tanh, "f32[n] mixed", VECTORS, CLOSE),
    CASE(leaky_relu, "f32[n] mixed", VECTORS, .reals = {0.2}, RELATIVE),
    CASE(elu, "f32[n] mixed", VECTORS, .reals = {1.5}, CLOSE),
    CASE(softplus, "f32[n] mixed", VECTORS, .reals = {1, 20}, CLOSE),
    CASE(softplus, "f32[n]", VECTORS, .reals = {2, 1}, CLOSE),

    /* Other floating dtypes. */
    UNARY(exp, "f64[n] mixed", VECTORS, RELATIVE),
    UNARY(exp, "f16[n] mixed", VECTORS, RELATIVE),
    UNARY(exp, "bf16[n] mixed", VECTORS, RELATIVE),
    UNARY(gelu, "f64[n]", VECTORS, CLOSE, .is_coarse_in_onnx = true),
    UNARY(gelu, "f16[n]", VECTORS, CLOSE),
    UNARY(gelu, "bf16[n]", VECTORS, CLOSE),
    UNARY(log, "f64[n] mixed", VECTORS, RELATIVE),
    UNARY(tanh, "f64[n] mixed", VECTORS, RELATIVE),
    UNARY(sin, "f64[n] mixed", VECTORS, RELATIVE),
    UNARY(abs, "f16[n] mixed", VECTORS),
    UNARY(isinf, "bf16[n] mixed", VECTORS),

    /* Integers wrap, stay as they are, or become float32. */
    UNARY(neg, "u8[n] wide", VECTORS),
    UNARY(abs, "i8[n] wide", VECTORS),
    UNARY(abs, "i64[n] wide", VECTORS),
    UNARY(sign, "i32[n]", VECTORS),
    UNARY(square, "i16[n] wide", VECTORS),
    UNARY(relu, "i32[n] wide", VECTORS),
    UNARY(floor, "i64[n] wide", VECTORS),
    UNARY(isfinite, "i32[n]", VECTORS),
    UNARY(logical_not, "i64[n] ties", VECTORS),
    UNARY(bitwise_not, "i32[n] wide", VECTORS),
    UNARY(bitwise_not, "bool[n]", VECTORS),
    UNARY(reciprocal, "i32[n]", VECTORS),
    UNARY(asinh, "i64[n] wide", VECTORS, RELATIVE),
    UNARY(acosh, "i64[n] wide", VECTORS, RELATIVE),
    UNARY(sqrt, "u8[n] wide", VECTORS),
    UNARY(exp, "bool[n]", VECTORS, RELATIVE),

    /* Copies. */
    COPY(clone, "f32[n,m] mixed", MATRICES),
    COPY(clone, "u8[n,m] wide", MATRICES, .every_layout = true),
    COPY(contiguous, "f32[n,m]", MATRICES),
    COPY(contiguous, "f64[n,m,k] transposed", BOXES),
    COPY(detach, "f32[n]", VECTORS, .has_no_true_gradient = true),

    UNARY(abs, "u64[n] wide", VECTORS),
    UNARY(sign, "u64[n] wide", VECTORS),
    UNARY(relu, "u32[n] wide", VECTORS),
    UNARY(bitwise_not, "u16[n] wide", VECTORS),

    /* Casts. A float outside an integer dtype's range has no defined result. */
    CASE(cast, "f32[n] mixed", VECTORS, .dtype = TJ_F64),
    CASE(cast, "f32[n] mixed", VECTORS, .dtype = TJ_F16),
    CASE(cast, "f32[n] mixed", VECTORS, .dtype = TJ_BF16),
    CASE(cast, "f32[n] mixed", VECTORS, .dtype = TJ_BOOL),
    CASE(cast, "f32[n]", VECTORS, .dtype = TJ_F32),
    CASE(cast, "f32[n]", VECTORS, .dtype = TJ_I8),
    CASE(cast, "f32[n] offset", VECTORS, .dtype = TJ_I32),
    CASE(cast, "f32[n] positive", VECTORS, .dtype = TJ_U8),
    CASE(cast, "f32[n] offset", VECTORS, .dtype = TJ_U16),
    CASE(cast, "i8[n] wide", VECTORS, .dtype = TJ_U64),
    CASE(cast, "u16[n] wide", VECTORS, .dtype = TJ_BF16),
    CASE(cast, "u32[n] wide", VECTORS, .dtype = TJ_I64),
    CASE(cast, "u32[n] wide", VECTORS, .dtype = TJ_F32),
    CASE(cast, "u64[n] wide", VECTORS, .dtype = TJ_F64),
    CASE(cast, "f64[n] mixed", VECTORS, .dtype = TJ_F32),
    CASE(cast, "f64[n]", VECTORS, .dtype = TJ_F16),
    CASE(cast, "f64[n] offset", VECTORS, .dtype = TJ_I64),
    CASE(cast, "f16[n] mixed", VECTORS, .dtype = TJ_BF16),
    CASE(cast, "bf16[n]", VECTORS, .dtype = TJ_I16),
    CASE(cast, "i64[n] wide", VECTORS, .dtype = TJ_F32),
    CASE(cast, "i64[n] wide", VECTORS, .dtype = TJ_F64),
    CASE(cast, "i64[n] wide", VECTORS, .dtype = TJ_I8),
    CASE(cast, "i32[n] wide", VECTORS, .dtype = TJ_BF16),
    CASE(cast, "i16[n] wide", VECTORS, .dtype = TJ_F16),
    CASE(cast, "i16[n] wide", VECTORS, .dtype = TJ_BOOL),
    CASE(cast, "i8[n] wide", VECTORS, .dtype = TJ_I64),
    CASE(cast, "u8[n] wide", VECTORS, .dtype = TJ_I32),
    CASE(cast, "bool[n]", VECTORS, .dtype = TJ_F32),
    CASE(to, "i32[n] wide", VECTORS, .dtype = TJ_F64),
    END_OF_CASES,
};
