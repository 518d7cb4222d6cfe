/* Products besides matmul, and the losses besides cross_entropy. */
#include "cases.h"

static void run_product(library_call *call) {
    call->out[0] = call->args->binary(call->in[0], call->in[1]);
}

static void expect_product(naive_call *call) {
    call->out[0] = naive_matmul(call->in[0], call->in[1]);
}

/* The reals are beta and alpha. */
static void run_addmm(library_call *call) {
    tj_tensor **in = call->in;
    const double *reals = call->args->reals;
    call->out[0] =
        (tj_rank(in[1]) == 2 ? tj_addmm : tj_baddbmm)(in[0], in[1], in[2], reals[0], reals[1]);
}

static void expect_addmm(naive_call *call) {
    const double *reals = call->args->reals;
    array *product = naive_matmul(naive_cast(call->in[1], TJ_F64), naive_cast(call->in[2], TJ_F64));
    array *sum = naive_mul(product, naive_float(reals[1]));
    if (reals[0] != 0)
        sum = naive_add(sum, naive_mul(naive_cast(call->in[0], TJ_F64), naive_float(reals[0])));
    call->out[0] = naive_cast(sum, call->in[0]->dtype);
}

static void run_einsum(library_call *call) {
    call->out[0] = tj_einsum(call->args->name + sizeof "einsum", call->in, call->count);
}

static void expect_einsum(naive_call *call) {
    call->out[0] = naive_einsum(call->args->op, call->in, call->count);
}

/* The second equation says the same in full, with the letters a to h. */
#define EINSUM(equation, in_full, ...)                                                             \
    CASE_OF(einsum, "einsum " equation, __VA_ARGS__, .op = (in_full), CLOSE)

/* The integers are ignore_index and the reduction. */
static void run_nll_loss_with(library_call *call) {
    const int64_t *integers = call->args->integers;
    call->out[0] = tj_nll_loss_with(tj_log_softmax(call->in[0], 1), call->in[1], call->in[2],
                                    integers[0], (tj_reduction)integers[1]);
}

static void expect_nll_loss_with(naive_call *call) {
    const int64_t *integers = call->args->integers;
    call->out[0] = naive_cross_entropy(call->in[0], call->in[1], call->in[2], integers[0],
                                       (tj_reduction)integers[1], 0);
}

static void run_nll_loss(library_call *call) {
    call->out[0] = tj_nll_loss(tj_log_softmax(call->in[0], 1), call->in[1]);
}

static void expect_nll_loss(naive_call *call) {
    expect_cross_entropy(call);
}

static void run_mse_loss(library_call *call) {
    call->out[0] = tj_mse_loss_with(call->in[0], call->in[1], TJ_REDUCTION_NONE);
    call->out[1] = tj_mse_loss(call->in[0], call->in[1]);
    call->out[2] = tj_mse_loss_with(call->in[0], call->in[1], TJ_REDUCTION_SUM);
}

static void expect_mse_loss(naive_call *call) {
    array *squares = naive_unary("square", naive_sub(call->in[0], call->in[1]));
    call->out[0] = squares;
    call->out[1] = naive_reduce("mean", squares, naive_all_dims(squares), false);
    call->out[2] = naive_reduce("sum", squares, naive_all_dims(squares), false);
}

#define PRODUCTS "5x3x4x2 1x1x1x1 1x17x9x3 13x33x7x3 0x3x4x2 3x4x0x2"

const op_case product_cases[] = {
    CASE_OF(product, "mm", "f32[n,k]; f32[k,m]", PRODUCTS, .binary = tj_mm, CLOSE),
    CASE_OF(product, "bmm", "f32[b,n,k]; f32[b,k,m]", PRODUCTS, .binary = tj_bmm, CLOSE),
    CASE(addmm, "f16[m]; f16[n,k]; f16[k,m]", PRODUCTS, .reals = {0.5, -2}, CLOSE),
    CASE(addmm, "f32[n,m] mixed; f32[b,n,k]; f32[b,k,m]", PRODUCTS, .reals = {0, 1}, CLOSE),

    EINSUM("bij,bjk->bik", "abc,acd->abd", "f32[b,n,k]; f32[b,k,m]", PRODUCTS),
    EINSUM("...qd, ...kd -> ...kq", "abcd,bed->abec", "f32[b,6,n,k]; f32[1,m,k]", PRODUCTS),
    EINSUM("kji,ijl", "abc,cbd->ad", "f64[n,k,b]; f64[b,k,m]", PRODUCTS),
    EINSUM("bn,anm,bm->ba", "ab,cbd,ad->ac", "f32[b,n]; f32[k,n,m]; f32[b,m]", PRODUCTS),
    EINSUM("ij,k->ki", "ab,c->ca", "f32[n,m]; f32[k]", PRODUCTS),
    EINSUM("iji->ji", "aba->ba", "i32[n,m,n]", PRODUCTS),
    EINSUM("ii", "aa->", "i64[n,n]", PRODUCTS),
    EINSUM("bA", "ab->ba", "f32[n,m]", PRODUCTS),
    EINSUM(",i->", ",a->", "f32[]; f32[n] positive", PRODUCTS),

    CASE(nll_loss, "f32[n,m]; i64[n] below_or_ignored m", NONEMPTY_MATRICES " 0x3", CLOSE),
    CASE(nll_loss_with, "f32[n,m,k]; i64[n,k] below m; f32[m] positive", NONEMPTY_BOXES,
         .integers = {0, TJ_REDUCTION_NONE}, CLOSE),
    CASE(mse_loss, "f32[n,m]; f32[m]", MATRICES, CLOSE),
    END_OF_CASES,
};
