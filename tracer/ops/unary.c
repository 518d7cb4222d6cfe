/* Functions of one tensor, activations included. A narrow float is widened once and rounded once.
 */
#include <math.h>

#include "tracer/ops/build.h"

typedef NodeId Formula(NodeId x, const double *parameters);

typedef enum {
    TAKES_ANY,
    MAKES_FLOAT,    /* integers and bools become float32 */
    NEEDS_FLOAT,    /* they are refused */
    KEEPS_INTEGERS, /* they are their own result */
} Domain;

/* Either a primitive or a formula. */
typedef struct {
    const char *name;
    Domain domain;
    Op op;
    Formula *formula;
} UnaryOp;

static NodeId unary_body(const Arguments *in) {
    const UnaryOp *op = in->call->is.description;
    tj_dtype dtype = promote(in->operands, 1);
    if (op->domain == NEEDS_FLOAT) {
        require_float(in->x);
    }
    if (op->domain == KEEPS_INTEGERS && dtype_kind(dtype) == KIND_INTEGER) {
        return in->x;
    }
    dtype = op->domain == MAKES_FLOAT && !dtype_is_float(dtype) ? TJ_F32 : dtype;
    NodeId x = widen(cast(in->x, dtype));
    NodeId y = op->formula ? op->formula(x, in->call->is.reals) : unary(op->op, x);
    return dtype_of(y) == dtype_of(x) ? cast(y, dtype) : y;
}

static tj_tensor *apply(const UnaryOp *op, tj_tensor *x, double first, double second) {
    return dispatch(&(Call){op->name, unary_body, TENSORS(x),
                            .is = {.description = op, .reals = {first, second}}});
}

static tj_tensor *apply_into(tj_tensor *out, const UnaryOp *op, tj_tensor *x, double first,
                             double second) {
    return dispatch(&(Call){op->name, unary_body, INTO(out), TENSORS(x),
                            .is = {.description = op, .reals = {first, second}}});
}

#define THREE_FORMS(function, ...)                                                                 \
    static const UnaryOp function##_op = {#function, __VA_ARGS__};                                 \
    tj_tensor *tj_##function(tj_tensor *x) {                                                       \
        return apply(&function##_op, x, 0, 0);                                                     \
    }                                                                                              \
    tj_tensor *tj_##function##_out(tj_tensor *out, tj_tensor *x) {                                 \
        return apply_into(out, &function##_op, x, 0, 0);                                           \
    }                                                                                              \
    tj_tensor *tj_##function##_(tj_tensor *x) {                                                    \
        return tj_##function##_out(x, x);                                                          \
    }

#define PRIMITIVE(function, domain, op) THREE_FORMS(function, domain, op, NULL)

/* The braces after it are the formula, in terms of x. */
#define FORMULA(function, domain)                                                                  \
    static NodeId function##_of(NodeId x);                                                         \
    static NodeId function##_formula(NodeId x, const double *unused) {                             \
        (void)unused;                                                                              \
        return function##_of(x);                                                                   \
    }                                                                                              \
    THREE_FORMS(function, domain, .formula = function##_formula)                                   \
    static NodeId function##_of(NodeId x)

PRIMITIVE(neg, TAKES_ANY, OP_NEG)
PRIMITIVE(abs, TAKES_ANY, OP_ABS)
PRIMITIVE(bitwise_not, TAKES_ANY, OP_NOT)
PRIMITIVE(floor, KEEPS_INTEGERS, OP_FLOOR)
PRIMITIVE(ceil, KEEPS_INTEGERS, OP_CEIL)
PRIMITIVE(round, KEEPS_INTEGERS, OP_RINT)
PRIMITIVE(trunc, KEEPS_INTEGERS, OP_TRUNC)
PRIMITIVE(sqrt, MAKES_FLOAT, OP_SQRT)
PRIMITIVE(exp, MAKES_FLOAT, OP_EXP)
PRIMITIVE(exp2, MAKES_FLOAT, OP_EXP2)
PRIMITIVE(expm1, MAKES_FLOAT, OP_EXPM1)
PRIMITIVE(log, MAKES_FLOAT, OP_LOG)
PRIMITIVE(log2, MAKES_FLOAT, OP_LOG2)
PRIMITIVE(log10, MAKES_FLOAT, OP_LOG10)
PRIMITIVE(log1p, MAKES_FLOAT, OP_LOG1P)
PRIMITIVE(sin, MAKES_FLOAT, OP_SIN)
PRIMITIVE(cos, MAKES_FLOAT, OP_COS)
PRIMITIVE(tan, MAKES_FLOAT, OP_TAN)
PRIMITIVE(asin, MAKES_FLOAT, OP_ASIN)
PRIMITIVE(acos, MAKES_FLOAT, OP_ACOS)
PRIMITIVE(atan, MAKES_FLOAT, OP_ATAN)
PRIMITIVE(sinh, MAKES_FLOAT, OP_SINH)
PRIMITIVE(cosh, MAKES_FLOAT, OP_COSH)
PRIMITIVE(tanh, MAKES_FLOAT, OP_TANH)
PRIMITIVE(erf, MAKES_FLOAT, OP_ERF)
PRIMITIVE(erfc, MAKES_FLOAT, OP_ERFC)

FORMULA(sign, TAKES_ANY) {
    if (dtype_of(x) == TJ_BOOL) {
        return x;
    }
    NodeId is_positive = cast(from_number(OP_LT, 0, x), dtype_of(x));
    return binary(OP_SUB, is_positive, cast(with_number(OP_LT, x, 0), dtype_of(x)));
}

FORMULA(square, TAKES_ANY) {
    x = dtype_of(x) == TJ_BOOL ? cast(x, TJ_I64) : x;
    return binary(OP_MUL, x, x);
}

FORMULA(reciprocal, MAKES_FLOAT) {
    return from_number(OP_DIV, 1, x);
}

FORMULA(rsqrt, MAKES_FLOAT) {
    return from_number(OP_DIV, 1, unary(OP_SQRT, x));
}

FORMULA(isnan, TAKES_ANY) {
    return binary(OP_NE, x, x);
}

FORMULA(isinf, MAKES_FLOAT) {
    return with_number(OP_EQ, unary(OP_ABS, x), INFINITY);
}

FORMULA(isfinite, MAKES_FLOAT) {
    return with_number(OP_LT, unary(OP_ABS, x), INFINITY);
}

FORMULA(logical_not, TAKES_ANY) {
    return with_number(OP_EQ, x, 0);
}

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

static const UnaryOp leaky_relu_op = {"leaky_relu", NEEDS_FLOAT, .formula = leaky_relu_formula};

tj_tensor *tj_leaky_relu(tj_tensor *x, double negative_slope) {
    return apply(&leaky_relu_op, x, negative_slope, 0);
}

tj_tensor *tj_leaky_relu_out(tj_tensor *out, tj_tensor *x, double negative_slope) {
    return apply_into(out, &leaky_relu_op, x, negative_slope, 0);
}

tj_tensor *tj_leaky_relu_(tj_tensor *x, double negative_slope) {
    return tj_leaky_relu_out(x, x, negative_slope);
}

static NodeId elu_formula(NodeId x, const double *alpha) {
    NodeId is_positive = from_number(OP_LT, 0, x);
    /* The side that is not taken must not overflow, or its gradient would be 0 * inf. */
    NodeId bounded = replace_where(is_positive, 0, x);
    NodeId below = with_number(OP_MUL, unary(OP_EXPM1, bounded), *alpha);
    return where(is_positive, x, below);
}

static const UnaryOp elu_op = {"elu", NEEDS_FLOAT, .formula = elu_formula};

tj_tensor *tj_elu(tj_tensor *x, double alpha) {
    return apply(&elu_op, x, alpha, 0);
}

tj_tensor *tj_elu_out(tj_tensor *out, tj_tensor *x, double alpha) {
    return apply_into(out, &elu_op, x, alpha, 0);
}

tj_tensor *tj_elu_(tj_tensor *x, double alpha) {
    return tj_elu_out(x, x, alpha);
}

static NodeId softplus_formula(NodeId x, const double *parameters) {
    double beta = parameters[0];
    double threshold = parameters[1];
    NodeId scaled = with_number(OP_MUL, x, beta);
    NodeId smooth = with_number(OP_DIV, unary(OP_SOFTPLUS, scaled), beta);
    return where(from_number(OP_LT, threshold, scaled), x, smooth);
}

static const UnaryOp softplus_op = {"softplus", NEEDS_FLOAT, .formula = softplus_formula};

tj_tensor *tj_softplus(tj_tensor *x, double beta, double threshold) {
    return apply(&softplus_op, x, beta, threshold);
}

tj_tensor *tj_softplus_out(tj_tensor *out, tj_tensor *x, double beta, double threshold) {
    return apply_into(out, &softplus_op, x, beta, threshold);
}

tj_tensor *tj_softplus_(tj_tensor *x, double beta, double threshold) {
    return tj_softplus_out(x, x, beta, threshold);
}
