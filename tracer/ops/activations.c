/* Activations, with PyTorch's gradients at their kinks. */
#include <tracejit/elementwise.h>

#include <math.h>

#include "tracer/ops/unary.h"

FORMULA(relu, TAKES_ANY) {
    return dtype_of(x) == TJ_BOOL ? x : unary(OP_RELU, x);
}

FORMULA(sigmoid, MAKES_FLOAT) {
    return unary(OP_SIGMOID, x);
}

/* The quotient rounds once less, but its gradient is 0 * inf far to the left. */
FORMULA(silu, NEEDS_FLOAT) {
    NodeId divisor = with_number(OP_ADD, unary(OP_EXP, unary(OP_NEG, x)), 1);
    return surrogate(binary(OP_DIV, x, divisor), binary(OP_MUL, x, unary(OP_SIGMOID, x)));
}

FORMULA(logsigmoid, NEEDS_FLOAT) {
    NodeId correction = unary(OP_SOFTPLUS, unary(OP_NEG, unary(OP_ABS, x)));
    NodeId without_kinks = unary(OP_NEG, unary(OP_SOFTPLUS, unary(OP_NEG, x)));
    return surrogate(binary(OP_SUB, with_number(OP_MIN, x, 0), correction), without_kinks);
}

FORMULA(mish, NEEDS_FLOAT) {
    return binary(OP_MUL, x, unary(OP_TANH, unary(OP_SOFTPLUS, x)));
}

/* Its corners have no gradient. */
static NodeId ramp_to_six(NodeId x) {
    NodeId ramp = with_number(OP_MIN, with_number(OP_MAX, with_number(OP_ADD, x, 3), 0), 6);
    NodeId rises = with_number(OP_LT, unary(OP_ABS, x), 3);
    return surrogate(ramp, where(rises, x, constant(dtype_of(x), 0)));
}

FORMULA(hardsigmoid, NEEDS_FLOAT) {
    return with_number(OP_DIV, ramp_to_six(x), 6);
}

FORMULA(hardswish, NEEDS_FLOAT) {
    return with_number(OP_DIV, binary(OP_MUL, x, ramp_to_six(x)), 6);
}

/* x (1 + gate) / 2 */
static NodeId gated(NodeId x, NodeId gate) {
    NodeId half = constant(dtype_of(x), 0.5);
    return binary(OP_MUL, x, ternary(OP_FMA, gate, half, half));
}

FORMULA(gelu, NEEDS_FLOAT) {
    return gated(x, unary(OP_ERF, with_number(OP_MUL, x, M_SQRT1_2)));
}

FORMULA(gelu_tanh, NEEDS_FLOAT) {
    double scale = M_2_SQRTPI * M_SQRT1_2;
    NodeId slope = ternary(OP_FMA, binary(OP_MUL, x, x), constant(dtype_of(x), 0.044715 * scale),
                           constant(dtype_of(x), scale));
    return gated(x, unary(OP_TANH, binary(OP_MUL, x, slope)));
}

static NodeId leaky_relu_formula(NodeId x, const double *slope) {
    NodeId leaked = with_number(OP_MUL, x, *slope);
    return where(from_number(OP_LT, 0, x), x, leaked);
}

ONE_PARAMETER(leaky_relu, NEEDS_FLOAT, negative_slope)

/* x above 0, and alpha (exp(x / width) - 1) below. */
static NodeId exponential_unit(NodeId x, double alpha, double width) {
    NodeId is_positive = from_number(OP_LT, 0, x);
    /* The side that is not taken must not overflow, or its gradient would be 0 * inf. */
    NodeId bounded = with_number(OP_MUL, replace_where(is_positive, 0, x), 1 / width);
    NodeId below = with_number(OP_MUL, unary(OP_EXPM1, bounded), alpha);
    return where(is_positive, x, below);
}

static NodeId elu_formula(NodeId x, const double *alpha) {
    return exponential_unit(x, *alpha, 1);
}

ONE_PARAMETER(elu, NEEDS_FLOAT, alpha)

static NodeId celu_formula(NodeId x, const double *alpha) {
    if (*alpha == 0) {
        abandon(TJ_INVALID, "alpha must not be 0");
    }
    return exponential_unit(x, *alpha, *alpha);
}

ONE_PARAMETER(celu, NEEDS_FLOAT, alpha)

FORMULA(selu, NEEDS_FLOAT) {
    return with_number(OP_MUL, exponential_unit(x, 1.6732632423543772, 1), 1.0507009873554805);
}

static NodeId softplus_formula(NodeId x, const double *parameters) {
    double beta = parameters[0];
    double threshold = parameters[1];
    NodeId scaled = with_number(OP_MUL, x, beta);
    NodeId smooth = with_number(OP_DIV, unary(OP_SOFTPLUS, scaled), beta);
    return where(from_number(OP_LT, threshold, scaled), x, smooth);
}

TWO_PARAMETERS(softplus, NEEDS_FLOAT, beta, threshold)

FORMULA(softsign, MAKES_FLOAT) {
    return binary(OP_DIV, x, with_number(OP_ADD, unary(OP_ABS, x), 1));
}

/* An integer bound that the dtype cannot hold must not wrap. */
static NodeId bound_for(NodeId x, double bound) {
    tj_dtype dtype = dtype_of(x);
    if (dtype_is_float(dtype)) {
        return constant(dtype, bound);
    }
    if (bound >= (double)(uint64_t)dtype_highest(dtype)) {
        return integer(dtype, dtype_highest(dtype));
    }
    return constant(dtype, fmax(bound, (double)dtype_lowest(dtype)));
}

static NodeId hardtanh_formula(NodeId x, const double *bounds) {
    if (dtype_of(x) == TJ_BOOL) {
        abandon(TJ_INVALID, "does not take bool");
    }
    if (bounds[0] > bounds[1]) {
        abandon(TJ_INVALID, "the minimum %g is above the maximum %g", bounds[0], bounds[1]);
    }
    NodeId low = bound_for(x, bounds[0]);
    NodeId high = bound_for(x, bounds[1]);
    NodeId is_inside = binary(OP_AND, binary(OP_LT, low, x), binary(OP_LT, x, high));
    NodeId clamped = binary(OP_MIN, high, binary(OP_MAX, low, x));
    return surrogate(clamped, where(is_inside, x, low));
}

TWO_PARAMETERS(hardtanh, TAKES_ANY, min_val, max_val)

FORMULA(relu6, TAKES_ANY) {
    return hardtanh_formula(x, (double[]){0, 6});
}

/* `kept` beyond lambd, and 0 within it. NaN stays, but gets no gradient. */
static NodeId shrunk(NodeId x, double lambd, NodeId kept) {
    NodeId size = unary(OP_ABS, x);
    NodeId beyond = where(from_number(OP_LT, lambd, size), kept, constant(dtype_of(x), 0));
    return surrogate(replace_where(with_number(OP_LE, size, lambd), 0, kept), beyond);
}

static NodeId hardshrink_formula(NodeId x, const double *lambd) {
    return shrunk(x, *lambd, x);
}

ONE_PARAMETER(hardshrink, NEEDS_FLOAT, lambd)

static NodeId softshrink_formula(NodeId x, const double *lambd) {
    if (!(*lambd >= 0)) {
        abandon(TJ_INVALID, "lambd must not be negative, but is %g", *lambd);
    }
    NodeId step = replace_where(with_number(OP_LT, x, 0), -*lambd, constant(dtype_of(x), *lambd));
    return shrunk(x, *lambd, binary(OP_SUB, x, step));
}

ONE_PARAMETER(softshrink, NEEDS_FLOAT, lambd)

static NodeId prelu_body(const Arguments *in) {
    NodeId weight = in->operands[1].node;
    require_float(in->x);
    bool is_per_channel = rank_of(weight) == 1 && rank_of(in->x) > 1 &&
                          assume(size_at(weight, 0), RELATION_EQ, size_at(in->x, 1));
    bool is_shared = !is_per_channel && rank_of(weight) <= 1 &&
                     assume_constant(count_reduced(weight, BIT(0)), 1);
    if (!(is_per_channel || is_shared) || dtype_of(weight) != dtype_of(in->x)) {
        abandon(TJ_INVALID, "needs one weight, or one for each channel, of %s%s, but got %s%s",
                tj_dtype_name(dtype_of(in->x)), describe(in->x), tj_dtype_name(dtype_of(weight)),
                describe(weight));
    }
    weight = is_shared ? drop_dims(weight, BIT(0)) : along(weight, 1, rank_of(in->x));
    NodeId x = widen(in->x);
    NodeId is_positive = from_number(OP_LT, 0, x);
    NodeId leaked = binary(OP_MUL, replace_where(is_positive, 0, x), widen(weight));
    return cast(where(is_positive, x, leaked), dtype_of(in->x));
}

tj_tensor *tj_prelu(tj_tensor *x, tj_tensor *weight) {
    return dispatch(&(Call){"prelu", prelu_body, TENSORS(x, weight)});
}
