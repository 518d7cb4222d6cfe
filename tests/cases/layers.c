/* Matrix products, normalizations, attention and losses. */
#include "cases.h"

static void run_matmul(library_call *call) {
    call->out[0] = tj_matmul(call->in[0], call->in[1]);
}

static void expect_matmul(naive_call *call) {
    call->out[0] = naive_matmul(call->in[0], call->in[1]);
}

static void run_linear(library_call *call) {
    call->out[0] = tj_linear(call->in[0], call->in[1], call->in[2]);
}

static void expect_linear(naive_call *call) {
    call->out[0] = naive_linear(call->in[0], call->in[1], call->in[2]);
}

static void run_softmax(library_call *call) {
    call->out[0] = tj_softmax(call->in[0], call->args->dim);
}

static void expect_softmax(naive_call *call) {
    call->out[0] = naive_softmax(call->in[0], call->args->dim);
}

static void run_log_softmax(library_call *call) {
    call->out[0] = tj_log_softmax(call->in[0], call->args->dim);
}

static void expect_log_softmax(naive_call *call) {
    call->out[0] = naive_log_softmax(call->in[0], call->args->dim);
}

/* Normalizes over `dim` and all later dimensions. */
static void run_layer_norm(library_call *call) {
    tj_tensor **in = call->in;
    tj_shape normalized = {.rank = 0};
    for (int d = call->args->dim; d < tj_rank(in[0]); d++)
        normalized.dims[normalized.rank++] = tj_dim(in[0], d);
    call->out[0] = tj_layer_norm(in[0], normalized, in[1], in[2], call->args->reals[0]);
}

static void expect_layer_norm(naive_call *call) {
    array **in = call->in;
    int rank = in[0]->shape.rank - call->args->dim;
    call->out[0] = naive_layer_norm(in[0], rank, in[1], in[2], call->args->reals[0]);
}

static void run_attention(library_call *call) {
    tj_tensor **in = call->in;
    bool is_causal = call->args->integers[0];
    call->out[0] = tj_scaled_dot_product_attention(in[0], in[1], in[2], in[3], is_causal, in[4]);
}

static void expect_attention(naive_call *call) {
    array **in = call->in;
    bool is_causal = call->args->integers[0];
    call->out[0] = naive_attention(in[0], in[1], in[2], in[3], is_causal, in[4]);
}

void run_cross_entropy(library_call *call) {
    call->out[0] = tj_cross_entropy(call->in[0], call->in[1]);
}

void expect_cross_entropy(naive_call *call) {
    call->out[0] = naive_cross_entropy(call->in[0], call->in[1], NULL, -100, TJ_REDUCTION_MEAN, 0);
}

static void run_cross_entropy_with(library_call *call) {
    const op_case *args = call->args;
    call->out[0] = tj_cross_entropy_with(call->in[0], call->in[1], call->in[2], args->integers[0],
                                         (tj_reduction)args->integers[1], args->reals[0]);
}

static void expect_cross_entropy_with(naive_call *call) {
    const op_case *args = call->args;
    call->out[0] = naive_cross_entropy(call->in[0], call->in[1], call->in[2], args->integers[0],
                                       (tj_reduction)args->integers[1], args->reals[0]);
}

/* Rows, columns, depth and batch. The large products have edge tiles in every direction, more than
 * one block of depth, and a single row or column. */
#define PRODUCTS                                                                                   \
    "5x3x4x2 1x1x1x1 1x17x9x3 7x1x16x1 8x16x8x2 13x33x7x3 17x65x15x2 63x15x65x1 "                  \
    "0x3x4x2 3x0x4x2 3x4x0x2 3x4x5x0"
#define LARGE_PRODUCTS " 131x67x1031x1 1x259x1100x1 301x1x517x1 197x263x65x2"

/* Queries, keys, head size and batch. */
#define SEQUENCES "5x7x4x2 1x1x1x1 1x17x8x3 9x2x16x1 17x17x7x2 65x63x32x2 0x3x4x2 3x0x4x2"
#define QKV(dtype) dtype "[b,3,n,k] unit; " dtype "[b,3,m,k] unit; " dtype "[b,3,m,k]"

/* The size m counts classes. */
#define SAMPLES NONEMPTY_MATRICES " 0x3"

const op_case layer_cases[] = {
    CASE(matmul, "f32[n,k]; f32[k,m]", PRODUCTS LARGE_PRODUCTS, CLOSE),
    CASE(matmul, "f32[n,k]; f32[k,m]", PRODUCTS, CLOSE, .every_layout = true),
    CASE(matmul, "f32[n,k] transposed; f32[k,m]", PRODUCTS LARGE_PRODUCTS, CLOSE),
    CASE(matmul, "f32[n,k]; f32[k,m] transposed", PRODUCTS LARGE_PRODUCTS, CLOSE),
    CASE(matmul, "f32[n,k] transposed; f32[k,m]", "19x21x5003 1x21x9001 5x3x4 3x4x0 70x3x1030",
         CLOSE),
    CASE(matmul, "f32[b,n,k]; f32[b,k,m]", PRODUCTS " 67x35x129x5", CLOSE),
    CASE(matmul, "f32[b,n,k]; f32[k,m]", PRODUCTS, CLOSE),
    CASE(matmul, "f32[n,k]; f32[b,k,m] transposed", PRODUCTS, CLOSE),
    CASE(matmul, "f32[b,1,n,k]; f32[6,k,m]", PRODUCTS, CLOSE),
    CASE(matmul, "f32[k] positive; f32[k] positive", PRODUCTS " 1x1x70001", CLOSE),
    CASE(matmul, "f32[n,k]; f32[k]", PRODUCTS " 301x1x1100", CLOSE),
    CASE(matmul, "f32[k]; f32[b,k,m]", PRODUCTS, CLOSE),
    CASE(matmul, "f32[n,k] sprinkled; f32[k,m]", PRODUCTS, CLOSE),
    CASE(matmul, "f64[n,k]; f64[k,m]", PRODUCTS " 37x35x1031", CLOSE),
    CASE(matmul, "f16[n,k]; f16[k,m]", PRODUCTS " 37x35x1031", CLOSE),
    CASE(matmul, "bf16[b,n,k]; bf16[b,k,m]", PRODUCTS, CLOSE),
    CASE(matmul, "bf16[n,k] transposed; bf16[k,m] transposed", PRODUCTS " 37x35x1031", CLOSE),
    CASE(matmul, "f32[n,k]; f32[k,m]", "5x3x4 3x301x131 16x530x67 1x515x517", CLOSE),
    CASE(matmul, "i32[n,k] wide; i32[k,m] wide", PRODUCTS),
    CASE(matmul, "i64[n,k] wide; i64[k,m] wide", PRODUCTS),
    CASE(matmul, "u32[n,k] wide; u32[k,m] wide", PRODUCTS),

    CASE(linear, "f32[n,k]; f32[m,k]; f32[m]", PRODUCTS LARGE_PRODUCTS, CLOSE),
    CASE(linear, "f32[b,n,k]; f32[m,k]; none", PRODUCTS, CLOSE),
    CASE(linear, "f32[k]; f32[m,k]; f32[m]", PRODUCTS, CLOSE),
    CASE(linear, "f16[n,k]; f16[m,k]; f16[m]", PRODUCTS, CLOSE),

    CASE(softmax, "f32[n,m]", MATRICES LARGE, .dim = -1, RELATIVE),
    CASE(softmax, "f32[n,m]", MATRICES, .dim = 1, RELATIVE, .every_layout = true),
    CASE(softmax, "f32[n,m] offset", MATRICES " 3000x70", .dim = 0, RELATIVE),
    CASE(softmax, "f32[n,m,k]", BOXES, .dim = 1, RELATIVE),
    CASE(softmax, "f32[n,m] masked", MATRICES, .dim = 1, RELATIVE),
    CASE(softmax, "f32[n,m] sprinkled", MATRICES, .dim = 1, RELATIVE),
    CASE(softmax, "f64[n]", VECTORS, .dim = 0, RELATIVE),
    CASE(softmax, "f16[n,m]", MATRICES, .dim = 1, RELATIVE),
    CASE(log_softmax, "f32[n,m] offset", MATRICES LARGE, .dim = 1, CLOSE),
    CASE(log_softmax, "f32[n,m] masked", MATRICES, .dim = 0, CLOSE),
    CASE(log_softmax, "bf16[n,m]", MATRICES, .dim = 1, CLOSE),

    /* The real is epsilon. */
    CASE(layer_norm, "f32[n,m]; f32[m]; f32[m]", MATRICES LARGE, .dim = 1, .reals = {1e-5}, CLOSE),
    CASE(layer_norm, "f32[n,m]; none; none", MATRICES, .dim = 1, .reals = {0.5}, CLOSE,
         .every_layout = true),
    CASE(layer_norm, "f32[n,m,k]; f32[m,k]; none", BOXES, .dim = 1, .reals = {1e-5}, CLOSE),
    CASE(layer_norm, "f64[n,m]; none; f64[m]", MATRICES, .dim = 1, .reals = {1e-3}, CLOSE),
    CASE(layer_norm, "f16[n,m] offset; f16[m]; f16[m]", MATRICES, .dim = 1, .reals = {0.1}, CLOSE),

    /* The mask and the scale follow the three tensors, and the integer is is_causal. A sparse mask
     * leaves some queries with no key at all. */
    CASE(attention, QKV("f32") "; none; none", SEQUENCES " 130x257x64x1", CLOSE),
    CASE(attention, QKV("f32") "; none; none", SEQUENCES, .integers = {true}, CLOSE),
    CASE(attention, QKV("f32") "; bool[n,m] rarely_true; none", SEQUENCES, CLOSE),
    CASE(attention, QKV("f32") "; f32[b,1,1,m] masked; 0.3", SEQUENCES, CLOSE),
    CASE(attention, QKV("f16") "; none; none", SEQUENCES, CLOSE),
    CASE(attention, "f64[n,k]; f64[m,k] transposed; f64[m,6]; none; none", SEQUENCES, CLOSE),

    CASE(cross_entropy, "f32[n,m]; i64[n] below m", SAMPLES LARGE, CLOSE),
    CASE(cross_entropy, "f32[n,m] offset; i64[n] below_or_ignored m", SAMPLES, CLOSE),
    CASE(cross_entropy, "f32[m]; i64[] below m", SAMPLES, CLOSE),
    CASE(cross_entropy, "f32[n,m,k]; i64[n,k] below m", NONEMPTY_BOXES, CLOSE),
    CASE(cross_entropy, "f32[n,m]; f32[n,m] positive", SAMPLES, CLOSE),
    CASE(cross_entropy, "bf16[n,m]; i64[n] below m", SAMPLES, CLOSE),

    /* The integers are ignore_index and the reduction, and the real is the smoothing. */
    CASE(cross_entropy_with, "f32[n,m]; i64[n] below m; f32[m] positive", SAMPLES,
         .integers = {1, TJ_REDUCTION_MEAN}, .reals = {0.1}, CLOSE),
    CASE(cross_entropy_with, "f32[n,m,k]; i64[n,k] below m; f32[m] positive", NONEMPTY_BOXES,
         .integers = {0, TJ_REDUCTION_NONE}, CLOSE),
    CASE(cross_entropy_with, "f64[n,m]; i64[n] below_or_ignored m; none", SAMPLES,
         .integers = {-100, TJ_REDUCTION_SUM}, .reals = {0.25}, CLOSE),
    CASE(cross_entropy_with, "f32[n,m]; f32[n,m] positive; f32[m] positive", SAMPLES,
         .integers = {-100, TJ_REDUCTION_MEAN}, .reals = {0.2}, CLOSE),
    END_OF_CASES,
};
