/* Combinations of ops that are awkward to fuse. */
#include "cases.h"

/* One computed value is read at three offsets. */
static void run_stencil(library_call *call) {
    tj_tensor *x = tj_square(call->in[0]);
    int dim = call->args->dim;
    tj_tensor *sides = tj_add(tj_slice(x, dim, 0, -2, 1), tj_slice(x, dim, 2, TJ_END, 1));
    call->out[0] = tj_sub(sides, tj_mul(tj_slice(x, dim, 1, -1, 1), 2));
}

static void expect_stencil(naive_call *call) {
    array *x = naive_unary("square", call->in[0]);
    array *left = naive_slice(x, call->args->dim, 0, -2, 1);
    array *centre = naive_slice(x, call->args->dim, 1, -1, 1);
    array *right = naive_slice(x, call->args->dim, 2, TJ_END, 1);
    call->out[0] = naive_sub(naive_add(left, right), naive_add(centre, centre));
}

static void run_cat_into_matmul(library_call *call) {
    tj_tensor *parts[] = {tj_relu(call->in[0]), call->in[1]};
    call->out[0] = tj_tanh(tj_matmul(tj_cat(parts, 2, 1), call->in[2]));
}

static void expect_cat_into_matmul(naive_call *call) {
    array *parts[] = {naive_unary("relu", call->in[0]), call->in[1]};
    call->out[0] = naive_unary("tanh", naive_matmul(naive_cat(parts, 2, 1), call->in[2]));
}

/* The rotation in rotary position embeddings. */
static void run_swap_halves(library_call *call) {
    tj_tensor *x = call->in[0];
    tj_size half = tj_size_div(tj_dim(x, 1), 2);
    tj_tensor *parts[] = {tj_neg(tj_slice(x, 1, half, TJ_END, 1)), tj_slice(x, 1, 0, half, 1)};
    call->out[0] = tj_add(x, tj_cat(parts, 2, 1));
}

static void expect_swap_halves(naive_call *call) {
    array *x = call->in[0];
    int64_t half = array_size(x, 1) / 2;
    array *back = naive_unary("neg", naive_slice(x, 1, half, TJ_END, 1));
    call->out[0] = naive_add(x, naive_cat((array *[]){back, naive_slice(x, 1, 0, half, 1)}, 2, 1));
}

static void run_middle_softmax(library_call *call) {
    call->out[0] = tj_mul(tj_softmax(tj_add(call->in[0], call->in[1]), 1), call->in[0]);
}

static void expect_middle_softmax(naive_call *call) {
    call->out[0] = naive_mul(naive_softmax(naive_add(call->in[0], call->in[1]), 1), call->in[0]);
}

static void run_reshape_of_transpose(library_call *call) {
    tj_tensor *x = call->in[0];
    call->out[0] = tj_add(tj_reshape(tj_transpose(tj_neg(x), 0, 1), tj_shape_of(x)), x);
}

static void expect_reshape_of_transpose(naive_call *call) {
    array *x = call->in[0];
    call->out[0] = naive_sub(x, naive_reshape(naive_transpose(x, 0, 1), x->shape));
}

enum {
    HEADS = 3
};

static tj_tensor *split_heads(tj_tensor *x) {
    tj_shape shape = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), HEADS, tj_size_div(tj_dim(x, 2), HEADS));
    return tj_transpose(tj_reshape(x, shape), 1, 2);
}

static void run_multi_head_attention(library_call *call) {
    tj_tensor *x = call->in[0];
    tj_tensor *qkv[3] = {NULL};
    tj_chunk(tj_linear(x, call->in[1], TJ_NONE), 3, -1, qkv);
    tj_tensor *heads = tj_scaled_dot_product_attention(
        split_heads(qkv[0]), split_heads(qkv[1]), split_heads(qkv[2]), call->in[2], false, TJ_NONE);
    call->out[0] = tj_add(x, tj_reshape(tj_transpose(heads, 1, 2), tj_shape_of(x)));
}

/* One head at a time, so that it shares no reshaping with the model. */
static void expect_multi_head_attention(naive_call *call) {
    array *projected = naive_linear(call->in[0], call->in[1], NULL);
    array *mask = naive_select(call->in[2], 1, 0);
    int64_t width = array_size(call->in[0], 2) / HEADS;
    array *heads[HEADS];
    for (int head = 0; head < HEADS; head++) {
        array *qkv[3];
        for (int part = 0; part < 3; part++) {
            int64_t start = (part * HEADS + head) * width;
            qkv[part] = naive_slice(projected, 2, start, start + width, 1);
        }
        heads[head] = naive_attention(qkv[0], qkv[1], qkv[2], mask, false, NULL);
    }
    call->out[0] = naive_add(call->in[0], naive_cat(heads, HEADS, 2));
}

/* Outputs of four shapes come from one value. */
static void run_shared_work(library_call *call) {
    tj_tensor *shared = tj_exp(tj_mul(call->in[0], call->in[1]));
    call->out[0] = shared;
    call->out[1] = tj_sum(shared, 1, false);
    call->out[2] = tj_mean(shared, 0, true);
    call->out[3] = tj_transpose(tj_add(shared, 1), 0, 1);
}

static void expect_shared_work(naive_call *call) {
    array **out = call->out;
    out[0] = naive_unary("exp", naive_mul(call->in[0], call->in[1]));
    out[1] = naive_reduce("sum", out[0], TJ_DIMS(1), false);
    out[2] = naive_reduce("mean", out[0], TJ_DIMS(0), true);
    out[3] = naive_add(naive_transpose(out[0], 0, 1), naive_int(1));
}

/* Reductions in two directions, the second of which needs all of the first. */
static void run_centre_rows_then_columns(library_call *call) {
    tj_tensor *x = tj_sub(call->in[0], tj_mean(call->in[0], 1, true));
    call->out[0] = tj_sub(x, tj_mean(x, 0, true));
}

static void expect_centre_rows_then_columns(naive_call *call) {
    array *x = call->in[0];
    for (int dim = 1; dim >= 0; dim--)
        x = naive_sub(x, naive_reduce("mean", x, TJ_DIMS(dim), true));
    call->out[0] = x;
}

/* On a square matrix the row sums broadcast along the other dimension, so they are not the sums of
 * the row that is being written. */
static void run_row_sums_as_columns(library_call *call) {
    call->out[0] = tj_add(call->in[0], tj_sum(call->in[0], 1, false));
}

static void expect_row_sums_as_columns(naive_call *call) {
    call->out[0] = naive_add(call->in[0], naive_reduce("sum", call->in[0], TJ_DIMS(1), false));
}

static void run_gather_at_argmax(library_call *call) {
    call->out[0] = tj_gather(tj_neg(call->in[1]), 1, tj_argmax(call->in[0], 1, true));
}

static void expect_gather_at_argmax(naive_call *call) {
    array *best = naive_reduce("argmax", call->in[0], TJ_DIMS(1), true);
    call->out[0] = naive_unary("neg", naive_gather(call->in[1], 1, best));
}

/* A narrow dtype must round or wrap after each op, though the kernel holds it in a wider one. */
static void run_rounds_each_step(library_call *call) {
    tj_tensor *sum = tj_add(tj_mul(call->in[0], call->in[1]), call->in[0]);
    call->out[0] = tj_cast(tj_maximum(sum, call->in[1]), TJ_F64);
}

static void expect_rounds_each_step(naive_call *call) {
    array *sum = naive_add(naive_mul(call->in[0], call->in[1]), call->in[0]);
    call->out[0] = naive_cast(naive_binary("maximum", sum, call->in[1]), TJ_F64);
}

const op_case mixed_cases[] = {
    CASE(stencil, "f32[n]", LONG_VECTORS " 2 3", .dim = 0),
    CASE(stencil, "f32[n,m]", MATRICES LARGE, .dim = 0),
    CASE(cat_into_matmul, "f32[n,m] unit; f32[n,2m] unit; f32[3m,k] small", BOXES " 70x33x65",
         CLOSE),
    CASE(swap_halves, "f32[n,m]", "5x6 " MATRICES),
    CASE(middle_softmax, "f32[n,m,k]; f32[m,1]", BOXES " 3x300x70", CLOSE),
    CASE(reshape_of_transpose, "f32[n,m]", MATRICES LARGE),
    CASE(multi_head_attention, "f32[n,m,3k] unit; f32[9k,3k] small; bool[n,1,1,m] rarely_false",
         "2x5x4 1x1x1 3x17x8 2x65x32", CLOSE),
    CASE(shared_work, "f32[n,m]; f32[m] unit", MATRICES LARGE, CLOSE),
    CASE(centre_rows_then_columns, "f32[n,m]", MATRICES LARGE, CLOSE),
    CASE(row_sums_as_columns, "i32[n,n]", VECTORS),
    CASE(gather_at_argmax, "f32[n,m] ties; f32[n,m]", NONEMPTY_MATRICES LARGE),
    CASE(rounds_each_step, "f32[n]; f32[n]", VECTORS),
    CASE(rounds_each_step, "f16[n]; f16[n]", VECTORS),
    CASE(rounds_each_step, "bf16[n]; bf16[n]", VECTORS),
    CASE(rounds_each_step, "i8[n] wide; i8[n] wide", VECTORS),
    CASE(rounds_each_step, "u8[n] wide; u8[n] wide", VECTORS),
    END_OF_CASES,
};
