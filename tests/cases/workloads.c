/* The benchmark's fused and small workloads, op for op as its Python definition has them. */
#include "cases.h"

static void run_bias_gelu(library_call *call) {
    call->out[0] = tj_gelu(tj_add(call->in[0], call->in[1]));
}

static void expect_bias_gelu(naive_call *call) {
    call->out[0] = naive_unary("gelu", naive_add(call->in[0], call->in[1]));
}

enum {
    INPUT_GATE,
    FORGET_GATE,
    CELL_GATE,
    OUTPUT_GATE,
    GATE_COUNT
};

static void run_lstm_cell(library_call *call) {
    tj_size h = tj_dim(call->in[1], 1);
    tj_tensor *gates[GATE_COUNT];
    for (int k = 0; k < GATE_COUNT; k++)
        gates[k] = tj_slice(call->in[0], 1, tj_size_mul(k, h), tj_size_mul(k + 1, h), 1);
    tj_tensor *kept = tj_mul(tj_sigmoid(gates[FORGET_GATE]), call->in[1]);
    tj_tensor *added = tj_mul(tj_sigmoid(gates[INPUT_GATE]), tj_tanh(gates[CELL_GATE]));
    tj_tensor *cell = tj_add(kept, added);
    call->out[0] = tj_mul(tj_sigmoid(gates[OUTPUT_GATE]), tj_tanh(cell));
    call->out[1] = cell;
}

static array *naive_gate(const naive_call *call, const char *activation, int k) {
    int64_t h = array_size(call->in[1], 1);
    return naive_unary(activation, naive_slice(call->in[0], 1, k * h, (k + 1) * h, 1));
}

static void expect_lstm_cell(naive_call *call) {
    array *kept = naive_mul(naive_gate(call, "sigmoid", FORGET_GATE), call->in[1]);
    array *candidate = naive_gate(call, "tanh", CELL_GATE);
    array *cell = naive_add(kept, naive_mul(naive_gate(call, "sigmoid", INPUT_GATE), candidate));
    call->out[0] = naive_mul(naive_gate(call, "sigmoid", OUTPUT_GATE), naive_unary("tanh", cell));
    call->out[1] = cell;
}

/* A box is x, y, width and height. `new_dim` sets the boxes against those of the other list. */
static tj_tensor *corner(tj_tensor *boxes, int new_dim) {
    return tj_slice(tj_unsqueeze(boxes, new_dim), 2, 0, 2, 1);
}

static tj_tensor *far_corner(tj_tensor *boxes, int new_dim) {
    return tj_add(corner(boxes, new_dim), tj_slice(tj_unsqueeze(boxes, new_dim), 2, 2, TJ_END, 1));
}

static tj_tensor *area(tj_tensor *boxes, int new_dim) {
    return tj_unsqueeze(tj_mul(tj_select(boxes, 1, 2), tj_select(boxes, 1, 3)), new_dim);
}

static void run_box_iou(library_call *call) {
    tj_tensor *a = call->in[0];
    tj_tensor *b = call->in[1];
    tj_tensor *low = tj_maximum(corner(a, 1), corner(b, 0));
    tj_tensor *high = tj_minimum(far_corner(a, 1), far_corner(b, 0));
    tj_tensor *side = tj_relu(tj_sub(high, low));
    tj_tensor *both = tj_mul(tj_select(side, -1, 0), tj_select(side, -1, 1));
    call->out[0] = tj_div(both, tj_sub(tj_add(area(a, 1), area(b, 0)), both));
}

static double overlap(const double *a, const double *b, int axis) {
    double low = a[axis] > b[axis] ? a[axis] : b[axis];
    double a_end = a[axis] + a[axis + 2];
    double b_end = b[axis] + b[axis + 2];
    double high = a_end < b_end ? a_end : b_end;
    return high > low ? high - low : 0;
}

static void expect_box_iou(naive_call *call) {
    int64_t columns = array_size(call->in[1], 0);
    call->out[0] = array_new(TJ_F32, EXTENTS(array_size(call->in[0], 0), columns));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        const double *a = call->in[0]->real + 4 * (i / columns);
        const double *b = call->in[1]->real + 4 * (i % columns);
        double both = overlap(a, b, 0) * overlap(a, b, 1);
        array_set_real(call->out[0], i, both / (a[2] * a[3] + b[2] * b[3] - both));
    }
}

static void run_adam(library_call *call) {
    tj_tensor *g = call->in[1];
    tj_tensor *m = tj_add(tj_mul(0.9, call->in[2]), tj_mul(0.1, g));
    tj_tensor *v = tj_add(tj_mul(0.999, call->in[3]), tj_mul(tj_mul(0.001, g), g));
    call->out[0] = tj_sub(call->in[0], tj_div(tj_mul(1e-3, m), tj_add(tj_sqrt(v), 1e-8)));
    call->out[1] = m;
    call->out[2] = v;
}

static array *times(double factor, array *x) {
    return naive_mul(naive_float(factor), x);
}

static void expect_adam(naive_call *call) {
    array *g = call->in[1];
    call->out[1] = naive_add(times(0.9, call->in[2]), times(0.1, g));
    call->out[2] = naive_add(times(0.999, call->in[3]), naive_mul(times(0.001, g), g));
    array *root = naive_add(naive_unary("sqrt", call->out[2]), naive_float(1e-8));
    call->out[0] = naive_sub(call->in[0], naive_div(times(1e-3, call->out[1]), root));
}

static void run_transpose_add(library_call *call) {
    call->out[0] = tj_add(call->in[0], tj_transpose(call->in[1], 0, 1));
}

static void expect_transpose_add(naive_call *call) {
    call->out[0] = naive_add(call->in[0], naive_transpose(call->in[1], 0, 1));
}

static void run_softmax(library_call *call) {
    call->out[0] = tj_softmax(tj_add(tj_mul(call->in[0], 0.125), call->in[1]), -1);
}

static void expect_softmax(naive_call *call) {
    call->out[0] = naive_softmax(naive_add(times(0.125, call->in[0]), call->in[1]), -1);
}

static void run_add_layer_norm(library_call *call) {
    tj_tensor **in = call->in;
    call->out[0] = tj_layer_norm(tj_add(in[0], in[1]), tj_shape_of(in[2]), in[2], in[3], 1e-5);
}

static void expect_add_layer_norm(naive_call *call) {
    array **in = call->in;
    call->out[0] = naive_layer_norm(naive_add(in[0], in[1]), 1, in[2], in[3], 1e-5);
}

static void run_column_sum(library_call *call) {
    call->out[0] = tj_sum(tj_mul(call->in[0], call->in[0]), 0, false);
}

static void expect_column_sum(naive_call *call) {
    call->out[0] = naive_reduce("sum", naive_unary("square", call->in[0]), TJ_DIMS(0), false);
}

static void run_mse(library_call *call) {
    call->out[0] = tj_mean_all(tj_pow(tj_sub(call->in[0], call->in[1]), 2));
}

static void expect_mse(naive_call *call) {
    array *squares = naive_unary("square", naive_sub(call->in[0], call->in[1]));
    call->out[0] = naive_reduce("mean", squares, TJ_DIMS(0), false);
}

enum {
    CHAIN_LINKS = 5
};

static void run_chain(library_call *call) {
    tj_tensor *x = call->in[0];
    for (int i = 0; i < CHAIN_LINKS; i++)
        x = tj_sub(tj_tanh(tj_add(tj_mul(x, call->in[1]), 0.5)), call->in[1]);
    call->out[0] = x;
}

static void expect_chain(naive_call *call) {
    array *y = call->in[1];
    call->out[0] = call->in[0];
    for (int i = 0; i < CHAIN_LINKS; i++) {
        array *shifted = naive_add(naive_mul(call->out[0], y), naive_float(0.5));
        call->out[0] = naive_sub(naive_unary("tanh", shifted), y);
    }
}

/* The operands after the first are a weight and a bias for each layer. */
static void run_mlp(library_call *call) {
    tj_tensor *x = call->in[0];
    for (size_t i = 1; i < call->count; i += 2)
        x = tj_add(tj_matmul(i > 1 ? tj_relu(x) : x, call->in[i]), call->in[i + 1]);
    call->out[0] = tj_softmax(x, -1);
}

static void expect_mlp(naive_call *call) {
    array *x = naive_add(naive_matmul(call->in[0], call->in[1]), call->in[2]);
    x = naive_add(naive_matmul(naive_unary("relu", x), call->in[3]), call->in[4]);
    x = naive_add(naive_matmul(naive_unary("relu", x), call->in[5]), call->in[6]);
    call->out[0] = naive_softmax(x, -1);
}

#define ONE_KERNEL .kernels = 1
#define LONG_THEN_TAILS "3x512 2x0 3x1 2x7 2x8 2x9 3x17 2x31 2x32 2x33 2x63 20x121"

const op_case workload_cases[] = {
    CASE(bias_gelu, "f32[n,m]; f32[m]", MATRICES LARGE, CLOSE, ONE_KERNEL, AS_EAGER),
    CASE(lstm_cell, "f32[n,4m]; f32[n,m]", MATRICES " 300x129", CLOSE, ONE_KERNEL, AS_EAGER),
    CASE(box_iou, "f32[n,4] positive; f32[m,4] positive", MATRICES " 300x257", CLOSE, ONE_KERNEL,
         AS_EAGER),
    /* Each op in Adam is correctly rounded, so a fused multiply-add would show. */
    CASE(adam, "f32[n]; f32[n]; f32[n]; f32[n] positive", LONG_VECTORS, ONE_KERNEL),
    CASE(softmax, "f32[n,m]; f32[m]", MATRICES LARGE, RELATIVE, ONE_KERNEL),
    CASE(add_layer_norm, "f32[n,m]; f32[n,m]; f32[m]; f32[m]", MATRICES LARGE " 33x768", CLOSE,
         ONE_KERNEL),

    CASE(transpose_add, "f32[n,m]; f32[m,n]", MATRICES LARGE " 257x300 65x513"),
    CASE(cross_entropy, "f32[n,m]; i64[n] below m", NONEMPTY_MATRICES " 5x50257", CLOSE),
    CASE(column_sum, "f32[n,m]", MATRICES LARGE " 300x1024", CLOSE),
    CASE(mse, "f32[n]; f32[n]", LONG_VECTORS, CLOSE),
    /* Small factors and weights keep rounding errors from growing at each step. */
    CASE(chain, "f32[n]; f32[n] unit", LONG_VECTORS " 1024", CLOSE, AS_EAGER),
    CASE(mlp,
         "f32[n,k] small; f32[k,m] unit; f32[m]; f32[m,m] small; f32[m]; f32[m,b] small; f32[b]",
         "5x7x3x4 1x128x64x10 17x33x9x1 0x8x4x3", CLOSE),

    /* Traced on long rows, a CPU loop is several registers wide, and its tail takes one at a time.
     */
    CASE(bias_gelu, "f32[n,m]; f32[m]", LONG_THEN_TAILS, CLOSE, AS_EAGER),
    CASE(softmax, "f32[n,m]; f32[m]", LONG_THEN_TAILS, RELATIVE),
    CASE(column_sum, "f32[n,m]", LONG_THEN_TAILS, CLOSE),

    /* The same models on other layouts and dtypes. */
    CASE(lstm_cell, "f32[n,4m]; f32[n,m]", MATRICES, CLOSE, .every_layout = true),
    CASE(bias_gelu, "bf16[n,m]; bf16[m]", MATRICES, CLOSE, AS_EAGER),
    CASE(chain, "f16[n]; f16[n] unit", VECTORS, CLOSE, AS_EAGER),
    END_OF_CASES,
};
