#include "models.h"

#include "reference.h"

/* No model here takes user data. */
#define MODEL(name)                                                                                \
    void name(tj_tensor *const *inputs, tj_tensor **outputs, __attribute__((unused)) void *user)

MODEL(model_copy) {
    outputs[0] = tj_add(inputs[0], 1);
}

MODEL(model_bias_gelu) {
    outputs[0] = tj_gelu(tj_add(inputs[0], inputs[1]));
}

static tj_tensor *lstm_gate(tj_tensor *gates, int index, tj_size width) {
    return tj_slice(gates, 1, tj_size_mul(index, width), tj_size_mul(index + 1, width), 1);
}

MODEL(model_lstm_cell) {
    tj_tensor *gates = inputs[0];
    tj_tensor *state = inputs[1];
    tj_size width = tj_dim(state, 1);
    tj_tensor *admit = tj_sigmoid(lstm_gate(gates, 0, width));
    tj_tensor *keep = tj_sigmoid(lstm_gate(gates, 1, width));
    tj_tensor *candidate = tj_tanh(lstm_gate(gates, 2, width));
    tj_tensor *emit = tj_sigmoid(lstm_gate(gates, 3, width));
    state = tj_add(tj_mul(keep, state), tj_mul(admit, candidate));
    outputs[0] = tj_mul(emit, tj_tanh(state));
    outputs[1] = state;
}

/* A box is x, y, width, height. */
static tj_tensor *low_corner(tj_tensor *boxes) {
    return tj_slice(boxes, -1, 0, 2, 1);
}

static tj_tensor *high_corner(tj_tensor *boxes) {
    return tj_add(low_corner(boxes), tj_slice(boxes, -1, 2, TJ_END, 1));
}

static tj_tensor *area(tj_tensor *boxes) {
    return tj_mul(tj_select(boxes, 1, 2), tj_select(boxes, 1, 3));
}

MODEL(model_box_iou) {
    tj_tensor *a = tj_unsqueeze(inputs[0], 1);
    tj_tensor *b = tj_unsqueeze(inputs[1], 0);
    tj_tensor *low = tj_maximum(low_corner(a), low_corner(b));
    tj_tensor *high = tj_minimum(high_corner(a), high_corner(b));
    tj_tensor *side = tj_relu(tj_sub(high, low));
    tj_tensor *both = tj_mul(tj_select(side, -1, 0), tj_select(side, -1, 1));
    tj_tensor *areas = tj_add(tj_unsqueeze(area(inputs[0]), 1), tj_unsqueeze(area(inputs[1]), 0));
    outputs[0] = tj_div(both, tj_sub(areas, both));
}

MODEL(model_adam) {
    tj_tensor *parameter = inputs[0];
    tj_tensor *gradient = inputs[1];
    tj_tensor *momentum = tj_add(tj_mul(0.9, inputs[2]), tj_mul(0.1, gradient));
    tj_tensor *fresh_variance = tj_mul(tj_mul(0.001, gradient), gradient);
    tj_tensor *variance = tj_add(tj_mul(0.999, inputs[3]), fresh_variance);
    tj_tensor *step = tj_div(tj_mul(1e-3, momentum), tj_add(tj_sqrt(variance), 1e-8));
    outputs[0] = tj_sub(parameter, step);
    outputs[1] = momentum;
    outputs[2] = variance;
}

MODEL(model_transpose_add) {
    outputs[0] = tj_add(inputs[0], tj_transpose(inputs[1], 0, 1));
}

MODEL(model_softmax) {
    outputs[0] = tj_softmax(tj_add(tj_mul(inputs[0], 0.125), inputs[1]), -1);
}

MODEL(model_add_layer_norm) {
    tj_tensor *sum = tj_add(inputs[0], inputs[1]);
    tj_tensor *weight = inputs[2];
    tj_tensor *bias = inputs[3];
    outputs[0] = tj_layer_norm(sum, tj_shape_of(weight), weight, bias, 1e-5);
}

MODEL(model_cross_entropy) {
    outputs[0] = tj_cross_entropy(inputs[0], inputs[1]);
}

MODEL(model_column_sum) {
    outputs[0] = tj_sum(tj_mul(inputs[0], inputs[0]), 0, false);
}

MODEL(model_mse) {
    outputs[0] = tj_mean_all(tj_pow(tj_sub(inputs[0], inputs[1]), 2));
}

MODEL(model_chain) {
    tj_tensor *x = inputs[0];
    tj_tensor *y = inputs[1];
    for (int step = 0; step < 5; step++)
        x = tj_sub(tj_tanh(tj_add(tj_mul(x, y), 0.5)), y);
    outputs[0] = x;
}

static tj_tensor *dense(tj_tensor *x, tj_tensor *weight, tj_tensor *bias) {
    return tj_add(tj_matmul(x, weight), bias);
}

MODEL(model_mlp) {
    tj_tensor *first = tj_relu(dense(inputs[0], inputs[1], inputs[2]));
    tj_tensor *second = tj_relu(dense(first, inputs[3], inputs[4]));
    outputs[0] = tj_softmax(dense(second, inputs[5], inputs[6]), -1);
}

MODEL(model_matmul) {
    outputs[0] = tj_matmul(inputs[0], inputs[1]);
}

MODEL(model_linear_gelu) {
    outputs[0] = tj_gelu(dense(inputs[0], inputs[1], inputs[2]));
}

MODEL(model_pdist) {
    outputs[0] = tj_pdist(inputs[0], 2);
}

static tj_tensor *shifted(tj_tensor *padded, tj_tensor *like, int down, int right) {
    return tj_narrow(tj_narrow(padded, 0, down, tj_dim(like, 0)), 1, right, tj_dim(like, 1));
}

MODEL(model_stencil) {
    tj_tensor *x = inputs[0];
    tj_tensor *padded = tj_pad(x, TJ_SHAPE(1, 1, 1, 1), TJ_PAD_CONSTANT, TJ_NONE);
    tj_tensor *vertical = tj_add(shifted(padded, x, 0, 1), shifted(padded, x, 2, 1));
    tj_tensor *horizontal = tj_add(shifted(padded, x, 1, 0), shifted(padded, x, 1, 2));
    outputs[0] = tj_sub(tj_add(vertical, horizontal), tj_mul(4, x));
}

MODEL(model_group_norm) {
    outputs[0] = tj_silu(tj_group_norm(inputs[0], NORM_GROUPS, inputs[1], inputs[2], 1e-5));
}

MODEL(model_odd_log_softmax) {
    outputs[0] = tj_log_softmax(inputs[0], -1);
}

MODEL(model_middle_mean) {
    outputs[0] = tj_mean(tj_relu(inputs[0]), 1, false);
}

MODEL(model_unit_vectors) {
    tj_tensor *x = inputs[0];
    outputs[0] = tj_div(x, tj_sqrt(tj_sum(tj_mul(x, x), -1, true)));
}

MODEL(model_gaussian_f64) {
    outputs[0] = tj_mul(tj_exp(tj_mul(tj_neg(inputs[0]), inputs[0])), inputs[1]);
}
