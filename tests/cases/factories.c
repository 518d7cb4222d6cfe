/* Ops that make a tensor from sizes and numbers. The first operand lends its shape and device. */
#include "cases.h"

#include <math.h>

static tj_options options_for(const library_call *call) {
    tj_options options = tj_options_of(call->in[0]);
    options.dtype = call->args->dtype;
    return options;
}

static array *filled(const naive_call *call, const array *value, tj_dtype dtype) {
    return naive_expand(naive_cast(value, dtype), call->in[0]->shape);
}

static void run_empty(library_call *call) {
    call->out[0] = tj_empty(tj_shape_of(call->in[0]), options_for(call));
    call->out[1] = tj_empty_like(call->in[0]);
}

static void expect_empty(naive_call *call) {
    call->out[0] = array_new(call->args->dtype, call->in[0]->shape);
    call->out[1] = array_new(call->in[0]->dtype, call->in[0]->shape);
}

static void run_zeros(library_call *call) {
    call->out[0] = tj_zeros(tj_shape_of(call->in[0]), options_for(call));
    call->out[1] = tj_zeros_like(call->in[0]);
}

static void expect_zeros(naive_call *call) {
    expect_empty(call);
}

static void run_full(library_call *call) {
    call->out[0] = tj_full(tj_shape_of(call->in[0]), call->in[1], options_for(call));
    call->out[1] = tj_full_like(call->in[0], call->in[1]);
}

static void expect_full(naive_call *call) {
    call->out[0] = filled(call, call->in[1], call->args->dtype);
    call->out[1] = filled(call, call->in[1], call->in[0]->dtype);
}

static void run_ones(library_call *call) {
    call->out[0] = tj_ones(tj_shape_of(call->in[0]), options_for(call));
    call->out[1] = tj_ones_like(call->in[0]);
}

static void expect_ones(naive_call *call) {
    call->in[1] = naive_int(1);
    expect_full(call);
}

static void run_arange(library_call *call) {
    call->out[0] = tj_arange(call->in[1], call->in[2], call->in[3], options_for(call));
}

static void expect_arange(naive_call *call) {
    double start = call->in[1]->real[0];
    double end = call->in[2]->real[0];
    double step = call->in[3]->real[0];
    array *result = array_new(call->args->dtype, EXTENTS((int64_t)ceil((end - start) / step)));
    for (int64_t i = 0; i < result->count; i++)
        array_set_real(result, i, start + (double)i * step);
    call->out[0] = result;
}

/* Each row but arange's covers the _like form too. */
const op_case factory_cases[] = {
    CASE(empty, "f32[n,m]", MATRICES, .dtype = TJ_I16, .match = MATCH_SHAPE),
    CASE(zeros, "f32[n,m]", MATRICES LARGE, .dtype = TJ_BOOL),
    CASE(zeros, "i64[]", "1", .dtype = TJ_F64),
    CASE(ones, "bf16[n]", VECTORS, .dtype = TJ_U8),
    CASE(ones, "bool[n,m] transposed", MATRICES, .dtype = TJ_F16),
    CASE(full, "f32[n,m]; 0.1", MATRICES, .dtype = TJ_F64),
    CASE(full, "f16[n]; -inf", VECTORS, .dtype = TJ_F32),
    CASE(full, "i32[n]; 2.75", VECTORS, .dtype = TJ_BF16),
    CASE(full, "i64[n]; 9007199254740993", VECTORS, .dtype = TJ_F32),
    CASE(full, "i8[n]; true", VECTORS, .dtype = TJ_BOOL),
    CASE(full, "f32[n,m]; numel", MATRICES, .dtype = TJ_I32),

    CASE(arange, "f32[n]; 0; numel; 1", LONG_VECTORS, .dtype = TJ_I64),
    CASE(arange, "f32[n]; -4; numel; 3", VECTORS, .dtype = TJ_F32),
    CASE(arange, "f32[n]; numel; 0; -2", VECTORS, .dtype = TJ_I32),
    CASE(arange, "f32[n]; -1.0; 2.05; 0.1", "5 1", .dtype = TJ_F32, CLOSE),
    CASE(arange, "f32[n]; 3; 3; 1", "5 1", .dtype = TJ_I64),
    END_OF_CASES,
};
