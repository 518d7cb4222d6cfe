/* Mathematical functions of one tensor. */
#include "tracer/ops/unary.h"

#include <tracejit/elementwise.h>

#include <math.h>

#include "tracer/ops/complex.h"

static NodeId unary_body(const Arguments *in) {
    const UnaryOp *op = in->call->is.description;
    tj_dtype dtype = promote(in->operands, 1);
    if (dtype_is_complex(dtype) && has_complex_function(op->name)) {
        return complex_function(op->name, cast(in->x, dtype));
    }
    if (op->domain == NEEDS_FLOAT) {
        require_float(in->x);
    }
    if (op->domain == KEEPS_INTEGERS && dtype_kind(dtype) == KIND_INTEGER) {
        return in->x;
    }
    dtype = op->domain == MAKES_FLOAT && !dtype_is_inexact(dtype) ? tj_get_default_dtype() : dtype;
    NodeId x = widen(cast(in->x, dtype));
    NodeId y = op->formula ? op->formula(x, in->call->is.reals) : unary(op->op, x);
    return dtype_of(y) == dtype_of(x) ? cast(y, dtype) : y;
}

tj_tensor *apply_unary(const UnaryOp *op, tj_tensor *x, double first, double second) {
    return dispatch(&(Call){op->name, unary_body, TENSORS(x),
                            .is = {.description = op, .reals = {first, second}}});
}

tj_tensor *apply_unary_into(tj_tensor *out, const UnaryOp *op, tj_tensor *x, double first,
                            double second) {
    return dispatch(&(Call){op->name, unary_body, INTO(out), TENSORS(x),
                            .is = {.description = op, .reals = {first, second}}});
}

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

FORMULA(deg2rad, MAKES_FLOAT) {
    return with_number(OP_MUL, x, M_PI / 180);
}

FORMULA(rad2deg, MAKES_FLOAT) {
    return with_number(OP_MUL, x, 180 / M_PI);
}

/* The quotient is kept from 0 / 0 even where it is not used, for its gradient's sake. */
FORMULA(sinc, MAKES_FLOAT) {
    NodeId is_zero = with_number(OP_EQ, x, 0);
    NodeId angle = with_number(OP_MUL, replace_where(is_zero, 1, x), M_PI);
    return replace_where(is_zero, 1, binary(OP_DIV, unary(OP_SIN, angle), angle));
}

FORMULA(frac, NEEDS_FLOAT) {
    return binary(OP_SUB, x, unary(OP_TRUNC, x));
}

/* Beyond this, asinh(x) and acosh(x) are log(2x) even in float64, and x^2 soon overflows float32.
 */
static const double HUGE_ARGUMENT = 1e18;

FORMULA(asinh, MAKES_FLOAT) {
    NodeId is_negative = with_number(OP_LT, x, 0);
    NodeId size = where(is_negative, unary(OP_NEG, x), x); /* abs has no gradient at 0 */
    NodeId is_huge = from_number(OP_LT, HUGE_ARGUMENT, size);
    NodeId a = replace_where(is_huge, 0, size);
    NodeId root = unary(OP_SQRT, ternary(OP_FMA, a, a, constant(dtype_of(x), 1)));
    NodeId growth = with_number(OP_ADD, binary(OP_DIV, a, with_number(OP_ADD, root, 1)), 1);
    NodeId y = unary(OP_LOG1P, where(is_huge, size, binary(OP_MUL, a, growth)));
    y = where(is_huge, with_number(OP_ADD, y, M_LN2), y);
    return where(is_negative, unary(OP_NEG, y), y);
}

NodeId real_asinh(NodeId x) {
    return asinh_of(x);
}

FORMULA(acosh, MAKES_FLOAT) {
    NodeId is_huge = from_number(OP_LT, HUGE_ARGUMENT, x);
    NodeId a = replace_where(is_huge, 2, x);
    NodeId excess = with_number(OP_SUB, a, 1);
    /* The factors keep a^2 - 1 accurate, but at 1 their gradient would be 0 * inf. */
    NodeId product =
        ternary(OP_FMA, excess, with_number(OP_ADD, a, 1), constant(dtype_of(x), 0)); /* never -0 */
    NodeId root = unary(OP_SQRT, surrogate(product, binary(OP_MUL, a, a)));
    NodeId y = unary(OP_LOG1P, where(is_huge, x, binary(OP_ADD, excess, root)));
    NodeId offset = replace_where(is_huge, M_LN2, constant(dtype_of(x), 0));
    return binary(OP_ADD, y, replace_where(with_number(OP_LT, x, 1), NAN, offset));
}

FORMULA(atanh, MAKES_FLOAT) {
    NodeId twice = binary(OP_SUB, unary(OP_LOG1P, x), unary(OP_LOG1P, unary(OP_NEG, x)));
    return with_number(OP_MUL, twice, 0.5);
}

/* A negative power of ten is not exact, so the positive one divides instead. */
static NodeId round_with_formula(NodeId x, const double *decimals) {
    double scale = pow(10, fabs(*decimals));
    NodeId whole = unary(OP_RINT, with_number(*decimals < 0 ? OP_DIV : OP_MUL, x, scale));
    return with_number(*decimals < 0 ? OP_MUL : OP_DIV, whole, scale);
}

WITH_PARAMETERS(round_with, NEEDS_FLOAT, decimals, 0, int decimals)
