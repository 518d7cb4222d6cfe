/* Spreads, norms, extremes with their positions, and running totals. */
#include "cases.h"

#include <math.h>

static void run_std(library_call *call) {
    call->out[0] = tj_std(call->in[0], -1, 1, true);
    call->out[1] = tj_std_dims(call->in[0], TJ_DIMS(0, 2), 0, false);
    call->out[2] = tj_std_all(call->in[0], 1);
}

static void expect_std(naive_call *call) {
    array *x = call->in[0];
    call->out[0] = naive_unary("sqrt", naive_var(x, TJ_DIMS(-1), 1, true));
    call->out[1] = naive_unary("sqrt", naive_var(x, TJ_DIMS(0, 2), 0, false));
    call->out[2] = naive_unary("sqrt", naive_var(x, naive_all_dims(x), 1, false));
}

static array *norm_of(array *x, double ord, tj_dims dims, bool keepdim) {
    array *size = naive_unary("abs", naive_cast(x, TJ_F64));
    array *norm;
    if (isinf(ord)) {
        norm = naive_reduce(ord > 0 ? "amax" : "amin", size, dims, keepdim);
    } else if (ord == 0) {
        norm = naive_reduce("sum", naive_cast(x, TJ_BOOL), dims, keepdim);
    } else {
        norm = naive_reduce("sum", naive_binary("pow", size, naive_float(ord)), dims, keepdim);
        norm = naive_binary("pow", norm, naive_float(1 / ord));
    }
    return naive_cast(norm, x->dtype);
}

static void run_vector_norm(library_call *call) {
    call->out[0] = tj_vector_norm(call->in[0], call->args->reals[0], 1, true);
    call->out[1] = tj_vector_norm_all(call->in[0], call->args->reals[0]);
}

static void expect_vector_norm(naive_call *call) {
    call->out[0] = norm_of(call->in[0], call->args->reals[0], TJ_DIMS(1), true);
    call->out[1] = norm_of(call->in[0], call->args->reals[0], TJ_DIMS(0, 1), false);
}

static void run_max_and_min(library_call *call) {
    const op_case *args = call->args;
    tj_max(call->in[0], args->dim, args->keepdim, &call->out[0], &call->out[1]);
    tj_min(call->in[0], args->dim, args->keepdim, &call->out[2], NULL);
    tj_min(call->in[0], args->dim, args->keepdim, NULL, &call->out[3]);
}

static void expect_max_and_min(naive_call *call) {
    static const char *const OPS[] = {"amax", "argmax", "amin", "argmin"};
    const op_case *args = call->args;
    for (int i = 0; i < 4; i++)
        call->out[i] = naive_reduce(OPS[i], call->in[0], TJ_DIMS(args->dim), args->keepdim);
}

const op_case statistic_cases[] = {
    CASE(std, "f32[n,m,k]", BOXES, CLOSE),
    CASE(vector_norm, "f32[n,m] ties", MATRICES, .reals = {2}, CLOSE),
    CASE(vector_norm, "bf16[n,m]", MATRICES, .reals = {1}, CLOSE),
    CASE(vector_norm, "f32[n,m] ties", MATRICES, .reals = {0}),
    CASE(vector_norm, "f64[n,m] ties", MATRICES, .reals = {2.5}, CLOSE),
    CASE(vector_norm, "f32[n,m] ties", NONEMPTY_MATRICES, .reals = {-1}, CLOSE),
    CASE(vector_norm, "f32[n,m] sprinkled", NONEMPTY_MATRICES, .reals = {INFINITY}),
    CASE(vector_norm, "f32[n,m]", NONEMPTY_MATRICES, .reals = {-INFINITY}),
    CASE(max_and_min, "f32[n,m] sprinkled", NONEMPTY_MATRICES " 0x3", .dim = -1),
    CASE(max_and_min, "i8[n,m,k] ties", NONEMPTY_BOXES, .dim = 1, .keepdim = true),
    CASE(max_and_min, "f16[n] ties", NONEMPTY_VECTORS, .match = MATCH_VALUE),
    END_OF_CASES,
};
