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

static void run_cumsum(library_call *call) {
    call->out[0] = tj_cumsum(call->in[0], call->args->dim);
}

static void expect_cumsum(naive_call *call) {
    call->out[0] = naive_scan(call->in[0], call->args->dim, false);
}

static void run_cumprod(library_call *call) {
    call->out[0] = tj_cumprod(call->in[0], call->args->dim);
}

static void expect_cumprod(naive_call *call) {
    call->out[0] = naive_scan(call->in[0], call->args->dim, true);
}

/* The second operand's size is k, as far as the dimension allows. The integer is `largest`. */
static void run_topk(library_call *call) {
    int dim = call->args->dim;
    tj_size k = tj_size_min(tj_dim(call->in[1], 0), tj_dim(call->in[0], dim));
    tj_topk(call->in[0], k, dim, call->args->integers[0], true, &call->out[0], &call->out[1]);
}

static void expect_topk(naive_call *call) {
    int dim = call->args->dim;
    array *order = naive_argsort(call->in[0], dim, call->args->integers[0]);
    call->out[1] = naive_slice(order, dim, 0, call->in[1]->count, 1);
    call->out[0] = naive_gather(call->in[0], dim, call->out[1]);
}

/* Lines that are cut into parts, or sorted in runs that one or two launches merge. */
#define LONG_LINES " 1x300001 3x140000 700x300"
#define SELECTIONS                                                                                 \
    "5x7x3 1x1x1 3x2x2 300x8x2 9x17x17 2x65x1 3x300x50 0x3x2 2x3x0 2x0x0 3x2048x2048 2x2049x2049 " \
    "2x50000x50 1x70001x3000"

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

    CASE(cumsum, "f32[n,m] positive", MATRICES LONG_LINES, .dim = -1, RELATIVE),
    CASE(cumsum, "f32[n,m] sprinkled", MATRICES, .dim = 0, CLOSE, .every_layout = true),
    CASE(cumsum, "i64[m,n] wide", MATRICES LONG_LINES " 20x20000 1100x600", .dim = 0),
    CASE(cumsum, "bool[n,m,k]", BOXES " 2x5000x70", .dim = 1),
    CASE(cumsum, "f16[n] positive", VECTORS, RELATIVE),
    CASE(cumsum, "f64[]", "1"),
    CASE(cumprod, "f64[n,m] near_one", MATRICES " 2x70001", .dim = 1, RELATIVE),
    CASE(cumprod, "f32[n,m] ties", "5x3 1x1 17x9 0x2", .dim = 0, RELATIVE),
    CASE(cumprod, "i32[n] nonzero", VECTORS),

    CASE(topk, "f32[n,m]; bool[k]", SELECTIONS, .dim = -1, .integers = {true}),
    CASE(topk, "f32[n,m] mixed; bool[k]", SELECTIONS, .dim = 1),
    CASE(topk, "f64[m,n] sprinkled; bool[k]", SELECTIONS, .dim = 0, .integers = {true}),
    CASE(topk, "i64[n,m] wide; bool[k]", SELECTIONS, .dim = 1),
    CASE(topk, "u64[m] wide; bool[k]", "5x7x3 1x300x9", .integers = {true}),
    CASE(topk, "bf16[2,m,n] ties; bool[k]", BOXES, .dim = 1, .every_layout = true),
    END_OF_CASES,
};
