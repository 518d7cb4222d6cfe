#include "formats/onnx/importers/importers.h"

static tj_tensor *leaky_relu(OnnxNode *node) {
    return tj_leaky_relu(input_at(node, 0), float_attribute(node, "alpha", 0.01F));
}

static tj_tensor *prelu(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    return tj_where(tj_lt(x, 0), tj_mul(x, cast_like(input_at(node, 1), x)), x);
}

static tj_tensor *thresholded_relu(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    return tj_where(tj_gt(x, float_attribute(node, "alpha", 1)), x, 0);
}

static tj_tensor *elu(OnnxNode *node) {
    return tj_elu(input_at(node, 0), float_attribute(node, "alpha", 1));
}

static tj_tensor *selu(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *y = tj_elu(widened(x), float_attribute(node, "alpha", 1.6732632F));
    return cast_like(tj_mul(y, float_attribute(node, "gamma", 1.050701F)), x);
}

static tj_tensor *celu(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    double alpha = float_attribute(node, "alpha", 1);
    tj_tensor *below = tj_mul(tj_expm1(tj_div(tj_minimum(widened(x), 0), alpha)), alpha);
    return cast_like(tj_add(tj_relu(widened(x)), below), x);
}

static tj_tensor *gelu(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    return attribute_is(node, "approximate", "tanh") ? tj_gelu_tanh(x) : tj_gelu(x);
}

static tj_tensor *hard_sigmoid(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *scaled = tj_mul(widened(x), float_attribute(node, "alpha", 0.2F));
    return cast_like(tj_clamp(tj_add(scaled, float_attribute(node, "beta", 0.5)), 0, 1), x);
}

static tj_tensor *swish(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_tensor *gate = tj_sigmoid(tj_mul(widened(x), float_attribute(node, "alpha", 1)));
    return cast_like(tj_mul(widened(x), gate), x);
}

static tj_tensor *shrink(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    double bias = float_attribute(node, "bias", 0);
    double limit = float_attribute(node, "lambd", 0.5);
    tj_tensor *rest = tj_where(tj_gt(x, limit), tj_sub(x, bias), 0);
    return cast_like(tj_where(tj_lt(x, -limit), tj_add(x, bias), rest), x);
}

/* Past this threshold it is x to a double's precision. */
static tj_tensor *softplus(tj_tensor *x) {
    return tj_softplus(x, 1, 40);
}

static tj_tensor *softsign(tj_tensor *x) {
    return tj_div(x, tj_add(tj_abs(x), 1));
}

const Importer ACTIVATION_IMPORTERS[] = {
    UNARY("HardSwish", tj_hardswish),
    UNARY("Mish", tj_mish),
    UNARY("Relu", tj_relu),
    UNARY("Sigmoid", tj_sigmoid),
    UNARY("Softplus", softplus),
    UNARY("Softsign", softsign),
    {"Celu", celu, 1, .attributes = "alpha"},
    {"Elu", elu, 1, .attributes = "alpha"},
    {"Gelu", gelu, 1, .attributes = "approximate=none|tanh"},
    {"HardSigmoid", hard_sigmoid, 1, .attributes = "alpha beta"},
    {"LeakyRelu", leaky_relu, 1, .attributes = "alpha"},
    {"PRelu", prelu, 2, .since = 7},
    {"Selu", selu, 1, .attributes = "alpha gamma", .since = 6},
    {"Shrink", shrink, 1, .attributes = "bias lambd"},
    {"Swish", swish, 1, .attributes = "alpha"},
    {"ThresholdedRelu", thresholded_relu, 1, .attributes = "alpha"},
    {0},
};
