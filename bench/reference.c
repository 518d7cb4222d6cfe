#include "reference.h"

#include <math.h>

#define MAX_MLP_WIDTH 128

/* Not every output has rows or columns. */
#define REFERENCE(name)                                                                            \
    double name(const array *inputs, __attribute__((unused)) int64_t row,                          \
                __attribute__((unused)) int64_t column)

static int64_t height(array matrix) {
    return matrix.shape.sizes[0];
}

static int64_t width(array matrix) {
    return matrix.shape.sizes[1];
}

static double element(array values, int64_t index) {
    return array_element(values, index);
}

static double at(array matrix, int64_t row, int64_t column) {
    return element(matrix, row * width(matrix) + column);
}

static double square(double x) {
    return x * x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x * (1 + erf(x * M_SQRT1_2)) / 2;
}

REFERENCE(reference_copy) {
    return at(inputs[0], row, column) + 1;
}

REFERENCE(reference_bias_gelu) {
    return gelu(at(inputs[0], row, column) + element(inputs[1], column));
}

static double lstm_gate(const array *inputs, int index, int64_t row, int64_t column) {
    return at(inputs[0], row, index * width(inputs[1]) + column);
}

REFERENCE(reference_lstm_state) {
    double admit = sigmoid(lstm_gate(inputs, 0, row, column));
    double keep = sigmoid(lstm_gate(inputs, 1, row, column));
    double candidate = tanh(lstm_gate(inputs, 2, row, column));
    return keep * at(inputs[1], row, column) + admit * candidate;
}

REFERENCE(reference_lstm_hidden) {
    double emit = sigmoid(lstm_gate(inputs, 3, row, column));
    return emit * tanh(reference_lstm_state(inputs, row, column));
}

REFERENCE(reference_box_iou) {
    double overlap = 1;
    double area_a = 1;
    double area_b = 1;
    for (int axis = 0; axis < 2; axis++) {
        double start_a = at(inputs[0], row, axis);
        double start_b = at(inputs[1], column, axis);
        double length_a = at(inputs[0], row, axis + 2);
        double length_b = at(inputs[1], column, axis + 2);
        double end = fmin(start_a + length_a, start_b + length_b);
        overlap *= fmax(end - fmax(start_a, start_b), 0);
        area_a *= length_a;
        area_b *= length_b;
    }
    return overlap / (area_a + area_b - overlap);
}

REFERENCE(reference_adam_momentum) {
    return 0.9 * element(inputs[2], column) + 0.1 * element(inputs[1], column);
}

REFERENCE(reference_adam_variance) {
    return 0.999 * element(inputs[3], column) + 0.001 * square(element(inputs[1], column));
}

REFERENCE(reference_adam_parameter) {
    double momentum = reference_adam_momentum(inputs, row, column);
    double variance = reference_adam_variance(inputs, row, column);
    return element(inputs[0], column) - 1e-3 * momentum / (sqrt(variance) + 1e-8);
}

REFERENCE(reference_transpose_add) {
    return at(inputs[0], row, column) + element(inputs[1], column * width(inputs[1]) + row);
}

/* The logarithm of the softmax, along a row, of the `count` values that `logit` gives. */
static double log_softmax(reference *logit, int64_t count, const array *inputs, int64_t row,
                          int64_t column) {
    double peak = -INFINITY;
    for (int64_t i = 0; i < count; i++)
        peak = fmax(peak, logit(inputs, row, i));
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += exp(logit(inputs, row, i) - peak);
    return logit(inputs, row, column) - peak - log(total);
}

static REFERENCE(masked_score) {
    return at(inputs[0], row, column) * 0.125 + element(inputs[1], column);
}

REFERENCE(reference_softmax) {
    return exp(log_softmax(masked_score, width(inputs[0]), inputs, row, column));
}

static REFERENCE(residual_sum) {
    return at(inputs[0], row, column) + at(inputs[1], row, column);
}

REFERENCE(reference_add_layer_norm) {
    int64_t count = width(inputs[0]);
    double mean = 0;
    for (int64_t i = 0; i < count; i++)
        mean += residual_sum(inputs, row, i) / count;
    double variance = 0;
    for (int64_t i = 0; i < count; i++)
        variance += square(residual_sum(inputs, row, i) - mean) / count;
    double normalized = (residual_sum(inputs, row, column) - mean) / sqrt(variance + 1e-5);
    return normalized * element(inputs[2], column) + element(inputs[3], column);
}

static REFERENCE(class_logit) {
    return at(inputs[0], row, column);
}

REFERENCE(reference_cross_entropy) {
    const int64_t *targets = inputs[1].data;
    double total = 0;
    for (int64_t i = 0; i < height(inputs[0]); i++)
        total -= log_softmax(class_logit, width(inputs[0]), inputs, i, targets[i]);
    return total / height(inputs[0]);
}

REFERENCE(reference_column_sum) {
    double total = 0;
    for (int64_t i = 0; i < height(inputs[0]); i++)
        total += square(at(inputs[0], i, column));
    return total;
}

REFERENCE(reference_mse) {
    int64_t count = extents_count(inputs[0].shape);
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += square(element(inputs[0], i) - element(inputs[1], i));
    return total / count;
}

REFERENCE(reference_chain) {
    double x = element(inputs[0], column);
    double y = element(inputs[1], column);
    for (int step = 0; step < 5; step++)
        x = tanh(x * y + 0.5) - y;
    return x;
}

static double dot(const double *x, array matrix, int64_t column) {
    double total = 0;
    for (int64_t i = 0; i < height(matrix); i++)
        total += x[i] * at(matrix, i, column);
    return total;
}

/* One row of relu(x @ weight + bias). */
static void hidden_layer(const double *x, array weight, array bias, double *result) {
    for (int64_t column = 0; column < width(weight); column++)
        result[column] = fmax(dot(x, weight, column) + element(bias, column), 0);
}

static REFERENCE(mlp_logit) {
    double x[MAX_MLP_WIDTH] = {0};
    double first[MAX_MLP_WIDTH] = {0};
    double second[MAX_MLP_WIDTH] = {0};
    for (int64_t i = 0; i < width(inputs[0]); i++)
        x[i] = at(inputs[0], row, i);
    hidden_layer(x, inputs[1], inputs[2], first);
    hidden_layer(first, inputs[3], inputs[4], second);
    return dot(second, inputs[5], column) + element(inputs[6], column);
}

REFERENCE(reference_mlp) {
    return exp(log_softmax(mlp_logit, width(inputs[5]), inputs, row, column));
}

REFERENCE(reference_matmul) {
    double total = 0;
    for (int64_t i = 0; i < width(inputs[0]); i++)
        total += at(inputs[0], row, i) * at(inputs[1], i, column);
    return total;
}

REFERENCE(reference_linear_gelu) {
    return gelu(reference_matmul(inputs, row, column) + element(inputs[2], column));
}

REFERENCE(reference_pdist) {
    int64_t first = 0;
    for (int64_t pairs = height(inputs[0]) - 1; column >= pairs; pairs--, first++)
        column -= pairs;
    double total = 0;
    for (int64_t i = 0; i < width(inputs[0]); i++) {
        double difference = at(inputs[0], first, i) - at(inputs[0], first + 1 + column, i);
        total += difference * difference;
    }
    return sqrt(total);
}

static double at_or_zero(array matrix, int64_t row, int64_t column) {
    bool is_inside = row >= 0 && row < height(matrix) && column >= 0 && column < width(matrix);
    return is_inside ? at(matrix, row, column) : 0;
}

REFERENCE(reference_stencil) {
    array x = inputs[0];
    return at_or_zero(x, row - 1, column) + at_or_zero(x, row + 1, column) +
           at_or_zero(x, row, column - 1) + at_or_zero(x, row, column + 1) - 4 * at(x, row, column);
}

REFERENCE(reference_group_norm) {
    int64_t channels = inputs[0].shape.sizes[1];
    int64_t positions = inputs[0].shape.sizes[2];
    int64_t count = channels / NORM_GROUPS * positions;
    int64_t index = row * positions + column;
    int64_t start = index - index % count;
    double sum = 0;
    double squares = 0;
    for (int64_t i = start; i < start + count; i++) {
        sum += element(inputs[0], i);
        squares += square(element(inputs[0], i));
    }
    double mean = sum / count;
    double deviation = sqrt(squares / count - square(mean) + 1e-5);
    double normalized = (element(inputs[0], index) - mean) / deviation;
    double y = normalized * element(inputs[1], row % channels) + element(inputs[2], row % channels);
    return y * sigmoid(y);
}

REFERENCE(reference_odd_log_softmax) {
    return log_softmax(class_logit, width(inputs[0]), inputs, row, column);
}

REFERENCE(reference_middle_mean) {
    int64_t count = inputs[0].shape.sizes[1];
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += fmax(element(inputs[0], (row * count + i) * inputs[0].shape.sizes[2] + column), 0);
    return total / count;
}

REFERENCE(reference_unit_vectors) {
    double total = 0;
    for (int64_t i = 0; i < width(inputs[0]); i++)
        total += square(at(inputs[0], row, i));
    return at(inputs[0], row, column) / sqrt(total);
}

REFERENCE(reference_gaussian_f64) {
    return exp(-square(element(inputs[0], column))) * element(inputs[1], column);
}
