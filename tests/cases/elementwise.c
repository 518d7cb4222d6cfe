/* Activations with parameters, shifts and lerp. */
#include "cases.h"

#include <math.h>

static array *mapped(const naive_call *call, double (*function)(double x, const double *reals)) {
    const array *x = call->in[0];
    array *result = array_new(x->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        array_set_real(result, i, function(x->real[i], call->args->reals));
    return result;
}

/* `expression` is the definition, in terms of x and the row's reals p. */
#define ACTIVATION(name, expression, ...)                                                          \
    static double name##_of(double x, const double *p) {                                           \
        return expression;                                                                         \
    }                                                                                              \
    static void expect_##name(naive_call *call) {                                                  \
        call->out[0] = mapped(call, name##_of);                                                    \
        call->out[1] = call->out[0];                                                               \
    }                                                                                              \
    static void run_##name(library_call *call) {                                                   \
        const double *p = call->args->reals;                                                       \
        call->out[0] = tj_##name(call->in[0], __VA_ARGS__);                                        \
        call->out[1] = tj_##name##_(tj_clone(call->in[0]), __VA_ARGS__);                           \
    }

ACTIVATION(celu, x > 0 ? x : expm1(x / p[0]) * p[0], p[0])
ACTIVATION(hardtanh, x<p[0] ? p[0] : x> p[1] ? p[1] : x, p[0], p[1])
ACTIVATION(hardshrink, fabs(x) <= p[0] ? 0 : x, p[0])
ACTIVATION(softshrink, fabs(x) <= p[0] ? 0 : x - copysign(p[0], x), p[0])

static void run_relu6(library_call *call) {
    call->out[0] = tj_relu6(call->in[0]);
}

static void expect_relu6(naive_call *call) {
    call->out[0] = naive_clamp(call->in[0], naive_int(0), naive_int(6));
}

static void run_prelu(library_call *call) {
    call->out[0] = tj_prelu(call->in[0], call->in[1]);
}

static void expect_prelu(naive_call *call) {
    array *x = call->in[0];
    array *slopes = x->shape.rank == 3 ? naive_unsqueeze(call->in[1], 1) : call->in[1];
    call->out[0] = naive_where(naive_binary("gt", x, naive_int(0)), x, naive_mul(x, slopes));
}

static void run_shifts(library_call *call) {
    call->out[0] = tj_bitwise_left_shift(call->in[0], call->in[1]);
    call->out[1] = tj_bitwise_right_shift(call->in[0], call->in[1]);
}

/* One bit at a time. A negative count is as good as a large one. */
static void expect_shifts(naive_call *call) {
    const array *x = call->in[0];
    const array *counts = naive_expand(call->in[1], x->shape);
    call->out[0] = array_new(x->dtype, x->shape);
    call->out[1] = array_new(x->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++) {
        uint64_t left = (uint64_t)x->integer[i];
        uint64_t right = left;
        uint64_t sign = x->real[i] < 0 ? UINT64_C(1) << 63 : 0;
        for (uint64_t done = 0; done < (uint64_t)counts->integer[i] && done < 64; done++) {
            left *= 2;
            right = right / 2 + sign;
        }
        array_set_integer(call->out[0], i, (int64_t)left);
        array_set_integer(call->out[1], i, (int64_t)right);
    }
}

static void run_lerp(library_call *call) {
    call->out[0] = tj_lerp(call->in[0], call->in[1], call->in[2]);
}

static void expect_lerp(naive_call *call) {
    array *start = naive_cast(call->in[0], TJ_F64);
    array *step = naive_mul(naive_sub(call->in[1], start), call->in[2]);
    call->out[0] = naive_cast(naive_add(start, step), call->in[0]->dtype);
}

const op_case elementwise_cases[] = {
    CASE(celu, "f32[n] mixed", VECTORS, .reals = {1.5}, CLOSE),
    CASE(hardtanh, "f32[n] mixed", VECTORS, .reals = {-1, 2}),
    CASE(hardtanh, "u8[n] wide", VECTORS, .reals = {-1, 300}),
    CASE(hardshrink, "f16[n] mixed", VECTORS, .reals = {0.5}),
    CASE(softshrink, "f32[n] mixed", VECTORS, .reals = {0.5}),
    CASE(relu6, "f32[n] mixed", VECTORS, .match = MATCH_VALUE),
    CASE(relu6, "i16[n]", VECTORS),
    CASE(prelu, "f32[n,m,k] mixed; f32[m]", BOXES),
    CASE(prelu, "bf16[n,m]; bf16[1]", MATRICES),

    CASE(shifts, "i8[n] wide; i8[n]", VECTORS),
    CASE(shifts, "u8[n] wide; u8[n] below 10", VECTORS),
    CASE(shifts, "i32[n] wide; 5", VECTORS),
    CASE(shifts, "i64[n] wide; i64[n] below 70", VECTORS),
    CASE(shifts, "u64[n] wide; u64[n] below 70", VECTORS),

    CASE(lerp, "f32[n,m]; f32[m]; f32[n,1] unit", MATRICES, CLOSE),
    CASE(lerp, "f16[n]; f16[n]; 0.75", VECTORS, CLOSE),
    CASE(lerp, "f32[n] offset; f32[n] ties; 1", VECTORS, .match = MATCH_VALUE),
    END_OF_CASES,
};
