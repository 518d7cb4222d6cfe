/* Reductions over one dimension, several and all. */
#include "cases.h"

static void run_one(library_call *call) {
    call->out[0] = call->args->reduce(call->in[0], call->args->dim, call->args->keepdim);
}

static void expect_one(naive_call *call) {
    call->out[0] =
        naive_reduce(call->args->op, call->in[0], TJ_DIMS(call->args->dim), call->args->keepdim);
}

static void run_several(library_call *call) {
    call->out[0] = call->args->reduce_dims(call->in[0], call->args->dims, call->args->keepdim);
}

static void expect_several(naive_call *call) {
    call->out[0] = naive_reduce(call->args->op, call->in[0], call->args->dims, call->args->keepdim);
}

static void run_every(library_call *call) {
    call->out[0] = call->args->unary(call->in[0]);
}

static void expect_every(naive_call *call) {
    call->out[0] = naive_reduce(call->args->op, call->in[0], naive_all_dims(call->in[0]), false);
}

static int correction(const op_case *args) {
    return (int)args->integers[0];
}

static void run_var(library_call *call) {
    call->out[0] =
        tj_var(call->in[0], call->args->dim, correction(call->args), call->args->keepdim);
}

static void expect_var(naive_call *call) {
    call->out[0] = naive_var(call->in[0], TJ_DIMS(call->args->dim), correction(call->args),
                             call->args->keepdim);
}

static void run_var_dims(library_call *call) {
    call->out[0] =
        tj_var_dims(call->in[0], call->args->dims, correction(call->args), call->args->keepdim);
}

static void expect_var_dims(naive_call *call) {
    call->out[0] =
        naive_var(call->in[0], call->args->dims, correction(call->args), call->args->keepdim);
}

static void run_var_all(library_call *call) {
    call->out[0] = tj_var_all(call->in[0], correction(call->args));
}

static void expect_var_all(naive_call *call) {
    call->out[0] =
        naive_var(call->in[0], naive_all_dims(call->in[0]), correction(call->args), false);
}

#define ONE(name, ...) CASE_OF(one, #name, __VA_ARGS__, .reduce = tj_##name, .op = #name)
#define SEVERAL(name, ...)                                                                         \
    CASE_OF(several, #name "_dims", __VA_ARGS__, .reduce_dims = tj_##name##_dims, .op = #name)
#define EVERY(name, ...)                                                                           \
    CASE_OF(every, #name "_all", __VA_ARGS__, .unary = tj_##name##_all, .op = #name)

const op_case reduction_cases[] = {
    ONE(sum, "f32[n]", LONG_VECTORS, .dim = 0, CLOSE),
    ONE(sum, "f32[n,m]", MATRICES LARGE, .dim = 0, CLOSE, .every_layout = true),
    ONE(sum, "f32[n,m]", MATRICES LARGE, .dim = -1, CLOSE, .every_layout = true),
    ONE(sum, "f32[n,m,k]", BOXES " 3x3000x17", .dim = 1, .keepdim = true, CLOSE),
    ONE(sum, "f32[n,m] sprinkled", MATRICES, .dim = 1, CLOSE),
    SEVERAL(sum, "f32[n,m,k]", BOXES " 300x3x100", .dims = {2, {0, 2}}, CLOSE),
    SEVERAL(sum, "f32[n,m,k]", BOXES, .dims = {2, {1, 0}}, .keepdim = true, CLOSE),
    SEVERAL(sum, "f32[n,m,k] transposed", BOXES, .dims = {2, {-2, -1}}, CLOSE),
    EVERY(sum, "f32[n,m] positive", MATRICES LARGE, CLOSE, .every_layout = true),
    EVERY(sum, "f32[]", "1"),

    /* Narrow floats add up in float32, and integers in int64. */
    ONE(sum, "f64[n,m]", MATRICES LARGE, .dim = 0, CLOSE),
    ONE(sum, "f16[n,m] positive", MATRICES " 3000x70", .dim = 0, CLOSE),
    ONE(sum, "bf16[n,m] positive", MATRICES LARGE, .dim = 1, CLOSE),
    ONE(sum, "i8[n,m] wide", MATRICES " 2x70001", .dim = 1),
    ONE(sum, "i16[n,m] wide", MATRICES " 2x70001", .dim = 1),
    ONE(sum, "i32[n,m] wide", MATRICES " 2x70001", .dim = 1),
    ONE(sum, "i64[n,m] wide", MATRICES " 2x70001", .dim = 1),
    ONE(sum, "u8[n,m] wide", MATRICES " 2x70001", .dim = 1),
    ONE(sum, "bool[n,m] wide", MATRICES " 2x70001", .dim = 1),

    ONE(prod, "f32[n,m] near_one", MATRICES, .dim = 1, CLOSE),
    ONE(prod, "i32[n,m] nonzero", MATRICES, .dim = 0),
    SEVERAL(prod, "f64[n,m,k] near_one", BOXES, .dims = {2, {0, 2}}, CLOSE),
    EVERY(prod, "f32[n] near_one", VECTORS, CLOSE),

    ONE(mean, "f32[n,m]", MATRICES LARGE, .dim = 0, CLOSE),
    ONE(mean, "f16[n,m] offset", MATRICES LARGE, .dim = 1, .keepdim = true, CLOSE),
    SEVERAL(mean, "f32[n,m,k]", BOXES, .dims = {2, {1, 2}}, CLOSE),
    EVERY(mean, "f32[n,m] positive", MATRICES LARGE, CLOSE),

    /* With values of one sign, a masked tail that counted as zeros would win. */
    ONE(amax, "f32[n,m] sprinkled", NONEMPTY_MATRICES " 0x3", .dim = 1),
    ONE(amax, "f32[n,m]", NONEMPTY_MATRICES LARGE, .dim = 0, .keepdim = true),
    ONE(amax, "u8[n,m] wide", NONEMPTY_MATRICES, .dim = 1),
    ONE(amax, "bool[n,m] rarely_true", NONEMPTY_MATRICES, .dim = 0),
    SEVERAL(amax, "bf16[n,m,k]", NONEMPTY_BOXES, .dims = {2, {0, 2}}),
    ONE(amax, "u16[n,m] wide", NONEMPTY_MATRICES, .dim = 0),
    ONE(sum, "u32[n,m] wide", MATRICES, .dim = 1),
    EVERY(amin, "u64[n] wide", NONEMPTY_VECTORS " 70001"),
    ONE(argmax, "u64[n,m] wide", NONEMPTY_MATRICES, .dim = 1),
    EVERY(amax, "i64[n] wide", NONEMPTY_VECTORS " 70001"),
    ONE(amin, "f32[n,m] positive", NONEMPTY_MATRICES LARGE, .dim = 1),
    ONE(amin, "f64[n,m] sprinkled", NONEMPTY_MATRICES " 3x0", .dim = 0),
    SEVERAL(amin, "i8[n,m,k] wide", NONEMPTY_BOXES, .dims = {2, {0, 1}}),
    EVERY(amin, "i32[n] positive", NONEMPTY_VECTORS),

    /* The first of equal extremes wins, however the work is divided. */
    ONE(argmax, "f32[n,m] ties", NONEMPTY_MATRICES LARGE, .dim = 1, .every_layout = true),
    ONE(argmax, "f32[n,m] ties", NONEMPTY_MATRICES LARGE, .dim = 0),
    ONE(argmax, "f32[n,m] sprinkled", NONEMPTY_MATRICES, .dim = 1, .keepdim = true),
    ONE(argmax, "f16[n,m] masked", NONEMPTY_MATRICES, .dim = 1),
    SEVERAL(argmax, "f32[n,m,k]", NONEMPTY_BOXES, .dims = {2, {0, 2}}),
    EVERY(argmax, "i64[n,m] wide", NONEMPTY_MATRICES LARGE),
    ONE(argmin, "f32[n,m,k] sprinkled", NONEMPTY_BOXES, .dim = 1),
    ONE(argmin, "u8[n,m] wide", NONEMPTY_MATRICES, .dim = 1),
    SEVERAL(argmin, "i32[n,m,k] ties", NONEMPTY_BOXES, .dims = {2, {1, 2}}, .keepdim = true),
    EVERY(argmin, "f64[n,m] positive transposed", NONEMPTY_MATRICES LARGE),

    ONE(any, "bool[n,m] rarely_true", MATRICES, .dim = 1),
    ONE(any, "u8[n,m] rarely_true", MATRICES, .dim = 0),
    SEVERAL(any, "f32[n,m,k] rarely_true", BOXES, .dims = {2, {0, 2}}),
    EVERY(any, "bool[n] rarely_true", LONG_VECTORS),
    ONE(all, "bool[n,m] rarely_false", MATRICES, .dim = 1, .keepdim = true),
    SEVERAL(all, "i32[n,m,k] rarely_false", BOXES, .dims = {2, {0, 1}}),
    EVERY(all, "bool[n] rarely_false", LONG_VECTORS),

    ONE(logsumexp, "f32[n,m] offset", MATRICES LARGE, .dim = 1, CLOSE),
    ONE(logsumexp, "f32[n,m] sprinkled", MATRICES, .dim = 0, CLOSE),
    ONE(logsumexp, "f32[n,m] masked", MATRICES, .dim = 1, .keepdim = true, CLOSE),
    SEVERAL(logsumexp, "f64[n,m,k]", BOXES, .dims = {2, {0, 2}}, CLOSE),
    EVERY(logsumexp, "i32[n]", LONG_VECTORS, CLOSE),

    /* The integer is the correction. */
    CASE(var, "f32[n,m]", MATRICES LARGE, .dim = 1, .integers = {1}, CLOSE),
    CASE(var, "f32[n,m]", MATRICES LARGE, .dim = 0, .keepdim = true, CLOSE),
    CASE(var, "f16[n,m] offset", MATRICES, .dim = 1, .integers = {1}, CLOSE),
    CASE(var_dims, "f64[n,m,k]", BOXES, .dims = {2, {0, 2}}, .integers = {2}, CLOSE),
    CASE(var_all, "f32[n,m]", MATRICES LARGE, .integers = {1}, CLOSE),
    END_OF_CASES,
};
