/* Elementwise ops of several operands. */
#include <tracejit/elementwise.h>

#include <math.h>

#include "tracer/ops/complex.h"

typedef enum {
    ARITHMETIC,  /* in the promoted dtype; a number beside a narrow float keeps float32's precision
                  */
    MAKES_FLOAT, /* likewise, but integers and bools become float32 */
    SCALES,      /* like ARITHMETIC, and a 0-d second operand keeps that precision too */
    DIVIDES,     /* like SCALES and MAKES_FLOAT */
    EXACT,       /* a number is first rounded to the promoted dtype */
    LOGICAL      /* on each operand's truth */
} Promotion;

/* Either a primitive or a formula. */
typedef struct {
    const char *name;
    Promotion promotion;
    Op op;
    NodeId (*formula)(NodeId a, NodeId b);
} BinaryOp;

static NodeId convert(Operand operand, tj_dtype dtype, Promotion promotion) {
    bool stays_precise = operand.is_number && promotion != EXACT;
    return cast(stays_precise ? operand.node : cast(operand.node, dtype),
                dtype_for_arithmetic(dtype));
}

static NodeId binary_body(const Arguments *in) {
    const BinaryOp *op = in->call->is.description;
    tj_dtype dtype = op->promotion == LOGICAL ? TJ_BOOL : promote(in->operands, 2);
    bool makes_float = op->promotion == MAKES_FLOAT || op->promotion == DIVIDES;
    dtype = makes_float && !dtype_is_inexact(dtype) ? tj_get_default_dtype() : dtype;
    Operand second = in->operands[1];
    second.is_number |=
        (op->promotion == SCALES || op->promotion == DIVIDES) && rank_of(second.node) == 0;
    NodeId a = convert(in->operands[0], dtype, op->promotion);
    NodeId b = convert(second, dtype, op->promotion);
    NodeId y = op->formula ? op->formula(a, b) : binary(op->op, a, b);
    return dtype_of(y) == dtype_of(a) ? cast(y, dtype) : y;
}

#define THREE_FORMS(function, ...)                                                                 \
    static const BinaryOp function##_op = {#function, __VA_ARGS__};                                \
    tj_tensor *tj_##function(tj_tensor *a, tj_tensor *b) {                                         \
        return dispatch(                                                                           \
            &(Call){#function, binary_body, TENSORS(a, b), .is.description = &function##_op});     \
    }                                                                                              \
    tj_tensor *tj_##function##_out(tj_tensor *out, tj_tensor *a, tj_tensor *b) {                   \
        return dispatch(&(Call){#function, binary_body, INTO(out), TENSORS(a, b),                  \
                                .is.description = &function##_op});                                \
    }                                                                                              \
    tj_tensor *tj_##function##_(tj_tensor *a, tj_tensor *b) {                                      \
        return tj_##function##_out(a, a, b);                                                       \
    }

#define PRIMITIVE(function, promotion, op) THREE_FORMS(function, promotion, op, NULL)

/* The braces after it are the formula, in terms of a and b. */
#define FORMULA(function, promotion)                                                               \
    static NodeId function##_of(NodeId a, NodeId b);                                               \
    THREE_FORMS(function, promotion, .formula = function##_of)                                     \
    static NodeId function##_of(NodeId a, NodeId b)

PRIMITIVE(sub, ARITHMETIC, OP_SUB)
PRIMITIVE(div, DIVIDES, OP_DIV)
PRIMITIVE(true_divide, DIVIDES, OP_DIV)
PRIMITIVE(fmod, EXACT, OP_FMOD)
PRIMITIVE(atan2, MAKES_FLOAT, OP_ATAN2)
PRIMITIVE(maximum, EXACT, OP_MAX)
PRIMITIVE(minimum, EXACT, OP_MIN)
PRIMITIVE(eq, EXACT, OP_EQ)
PRIMITIVE(ne, EXACT, OP_NE)
PRIMITIVE(lt, EXACT, OP_LT)
PRIMITIVE(le, EXACT, OP_LE)
PRIMITIVE(logical_and, LOGICAL, OP_AND)
PRIMITIVE(logical_or, LOGICAL, OP_OR)
PRIMITIVE(logical_xor, LOGICAL, OP_XOR)
PRIMITIVE(bitwise_and, EXACT, OP_AND)
PRIMITIVE(bitwise_or, EXACT, OP_OR)
PRIMITIVE(bitwise_xor, EXACT, OP_XOR)
PRIMITIVE(bitwise_left_shift, EXACT, OP_SHL)
PRIMITIVE(bitwise_right_shift, EXACT, OP_SHR)

FORMULA(add, ARITHMETIC) {
    return binary(dtype_of(a) == TJ_BOOL ? OP_OR : OP_ADD, a, b);
}

FORMULA(mul, SCALES) {
    return binary(dtype_of(a) == TJ_BOOL ? OP_AND : OP_MUL, a, b);
}

FORMULA(hypot, MAKES_FLOAT) {
    return complex_magnitude((Parts){a, b});
}

FORMULA(gt, EXACT) {
    return binary(OP_LT, b, a);
}

FORMULA(ge, EXACT) {
    return binary(OP_LE, b, a);
}

/* Whether a truncating division rounded up. */
static NodeId has_wrong_sign(NodeId rest, NodeId divisor) {
    NodeId is_negative = with_number(OP_LT, rest, 0);
    NodeId signs_differ = binary(OP_XOR, is_negative, with_number(OP_LT, divisor, 0));
    return binary(OP_AND, with_number(OP_NE, rest, 0), signs_differ);
}

FORMULA(remainder, EXACT) {
    NodeId rest = binary(OP_FMOD, a, b);
    NodeId shifted = binary(OP_ADD, rest, b);
    return where(has_wrong_sign(rest, b), shifted, rest);
}

/* floor(a / b) would be wrong where the quotient rounds up to a whole number. */
FORMULA(floor_divide, ARITHMETIC) {
    NodeId rest = binary(OP_FMOD, a, b);
    NodeId excess = cast(has_wrong_sign(rest, b), dtype_of(a));
    NodeId plain = binary(OP_DIV, a, b);
    if (!dtype_is_float(dtype_of(a))) {
        return binary(OP_SUB, plain, excess);
    }
    NodeId nearly_whole = binary(OP_SUB, binary(OP_DIV, binary(OP_SUB, a, rest), b), excess);
    NodeId below = unary(OP_FLOOR, nearly_whole);
    NodeId goes_up = from_number(OP_LT, 0.5, binary(OP_SUB, nearly_whole, below));
    NodeId whole = binary(OP_ADD, below, cast(goes_up, dtype_of(a)));
    NodeId signed_zero = with_number(OP_MUL, plain, 0);
    NodeId quotient = where(with_number(OP_EQ, nearly_whole, 0), signed_zero, whole);
    quotient = where(with_number(OP_EQ, b, 0), plain, quotient);
    return surrogate(quotient, unary(OP_FLOOR, plain));
}

FORMULA(div_trunc, ARITHMETIC) {
    NodeId quotient = binary(OP_DIV, a, b);
    return dtype_is_float(dtype_of(a)) ? unary(OP_TRUNC, quotient) : quotient;
}

/* By squaring, once for each bit of the exponent. A negative one leaves only 1 and -1 standing. */
static NodeId integer_power(NodeId base, NodeId exponent) {
    tj_dtype dtype = dtype_of(base);
    NodeId power = integer(dtype, 1);
    NodeId square = base;
    for (uint64_t bit = 1; bit & (uint64_t)dtype_highest(dtype); bit <<= 1) {
        NodeId is_set = cast(binary(OP_AND, exponent, integer(dtype, (int64_t)bit)), TJ_BOOL);
        power = binary(OP_MUL, power, where(is_set, square, integer(dtype, 1)));
        square = binary(OP_MUL, square, square);
    }
    NodeId is_fraction = with_number(OP_NE, unary(OP_ABS, base), 1);
    return replace_where(binary(OP_AND, with_number(OP_LT, exponent, 0), is_fraction), 0, power);
}

static NodeId power_of(NodeId a, NodeId b) {
    return dtype_kind(dtype_of(a)) == KIND_INTEGER ? integer_power(a, b) : binary(OP_POW, a, b);
}

static NodeId simple_power_body(const Arguments *in) {
    double exponent = in->call->is.reals[0];
    tj_dtype dtype = promote(in->operands, 2);
    NodeId x = widen(cast(in->x, dtype));
    NodeId power = fabs(exponent) == 0.5 ? unary(OP_SQRT, x) : x;
    for (int factors = 1; factors < fabs(exponent); factors++) {
        power = binary(OP_MUL, power, x);
    }
    power = exponent < 0 ? from_number(OP_DIV, 1, power) : power;
    if (exponent == -2) {
        /* Through x * x, the gradient at 0 would be 0 * inf. */
        NodeId inverse = from_number(OP_DIV, 1, x);
        power = surrogate(power, binary(OP_MUL, inverse, inverse));
    }
    return cast(power, dtype);
}

/* `call` has the operands, and perhaps a destination. */
static tj_tensor *dispatch_power(Call call) {
    static const BinaryOp GENERAL = {"pow", EXACT, .formula = power_of};
    static const double SIMPLE[] = {1, 2, 3, 0.5, -0.5, -1, -2};
    const tj_tensor *a = call.tensors[0];
    const tj_tensor *b = call.tensors[1];
    call.is.description = &GENERAL;
    if (tj_rank(a) < 0 || tj_rank(b) < 0 || !b->is_number || b->trace ||
        dtype_is_complex(b->dtype)) {
        return dispatch(&call);
    }
    double exponent =
        double_of_bits(dtype_convert_word(dtype_load_word(b->dtype, b->data), b->dtype, TJ_F64));
    if (exponent < 0 && !dtype_is_inexact(a->dtype) && !dtype_is_float(b->dtype)) {
        fail(TJ_INVALID, "pow: %s cannot be raised to the negative integer %g",
             tj_dtype_name(a->dtype), exponent);
        return NULL;
    }
    for (int i = 0; i < LENGTH(SIMPLE); i++) {
        if (exponent == SIMPLE[i]) {
            call.body = simple_power_body;
            call.is.reals[0] = exponent;
        }
    }
    return dispatch(&call);
}

tj_tensor *tj_pow(tj_tensor *a, tj_tensor *b) {
    return dispatch_power((Call){"pow", binary_body, TENSORS(a, b)});
}

tj_tensor *tj_pow_out(tj_tensor *out, tj_tensor *a, tj_tensor *b) {
    return dispatch_power((Call){"pow", binary_body, INTO(out), TENSORS(a, b)});
}

tj_tensor *tj_pow_(tj_tensor *a, tj_tensor *b) {
    return tj_pow_out(a, a, b);
}

static NodeId where_body(const Arguments *in) {
    if (dtype_of(in->x) != TJ_BOOL) {
        abandon(TJ_INVALID, "the condition must be bool, but is %s",
                tj_dtype_name(dtype_of(in->x)));
    }
    tj_dtype dtype = promote(in->operands + 1, 2);
    NodeId a = cast(in->operands[1].node, dtype);
    return where(in->x, a, cast(in->operands[2].node, dtype));
}

tj_tensor *tj_where(tj_tensor *condition, tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"where", where_body, TENSORS(condition, a, b)});
}

tj_tensor *tj_where_out(tj_tensor *out, tj_tensor *condition, tj_tensor *a, tj_tensor *b) {
    return dispatch(&(Call){"where", where_body, INTO(out), TENSORS(condition, a, b)});
}

/* An integer bound that the dtype cannot hold must not wrap. */
static NodeId convert_bound(Operand bound, tj_dtype dtype) {
    tj_dtype own = dtype_of(bound.node);
    if (!bound.is_number || dtype_kind(dtype) != KIND_INTEGER || dtype_kind(own) != KIND_INTEGER) {
        return convert(bound, dtype, EXACT);
    }
    if (dtype_is_signed(own)) {
        bound.node = binary(OP_MAX, bound.node, integer(own, dtype_lowest(dtype)));
    }
    if (dtype != TJ_U64) {
        bound.node = binary(OP_MIN, bound.node, integer(own, dtype_highest(dtype)));
    }
    return convert(bound, dtype, EXACT);
}

/* Numbers for bounds let a gradient through strictly between them. */
static NodeId between_numbers(NodeId x, NodeId low, NodeId high) {
    NodeId zero = constant(dtype_of(x), 0);
    NodeId above = low == NO_NODE ? x : where(binary(OP_LT, low, x), x, zero);
    return high == NO_NODE ? above : where(binary(OP_LT, x, high), above, zero);
}

/* Tensors for bounds share it as maximum and minimum do, except where they meet or x is NaN. */
static NodeId between_tensors(NodeId x, NodeId low, NodeId high, NodeId clamped) {
    NodeId is_special = binary(OP_OR, binary(OP_EQ, low, high), binary(OP_NE, x, x));
    NodeId not_above = where(binary(OP_LT, high, x), high, x);
    return where(is_special, where(binary(OP_LT, x, low), low, not_above), clamped);
}

static NodeId clamp_body(const Arguments *in) {
    Operand low = in->operands[1];
    Operand high = in->operands[2];
    if (low.node == NO_NODE && high.node == NO_NODE) {
        abandon(TJ_INVALID, "needs at least one bound");
    }
    tj_dtype dtype = promote(in->operands, 3);
    NodeId x = convert(in->operands[0], dtype, EXACT);
    NodeId least = low.node == NO_NODE ? NO_NODE : convert_bound(low, dtype);
    NodeId most = high.node == NO_NODE ? NO_NODE : convert_bound(high, dtype);
    NodeId y = least == NO_NODE ? x : binary(OP_MAX, least, x);
    y = most == NO_NODE ? y : binary(OP_MIN, most, y);
    if ((least == NO_NODE || low.is_number) && (most == NO_NODE || high.is_number)) {
        y = surrogate(y, between_numbers(x, least, most));
    } else if (least != NO_NODE && most != NO_NODE) {
        y = surrogate(y, between_tensors(x, least, most, y));
    }
    return cast(y, dtype);
}

tj_tensor *tj_clamp(tj_tensor *x, tj_tensor *min, tj_tensor *max) {
    return dispatch(
        &(Call){"clamp", clamp_body, TENSORS(x, min, max), .optional = BIT(1) | BIT(2)});
}

tj_tensor *tj_clamp_out(tj_tensor *out, tj_tensor *x, tj_tensor *min, tj_tensor *max) {
    return dispatch(
        &(Call){"clamp", clamp_body, INTO(out), TENSORS(x, min, max), .optional = BIT(1) | BIT(2)});
}

tj_tensor *tj_clamp_(tj_tensor *x, tj_tensor *min, tj_tensor *max) {
    return tj_clamp_out(x, x, min, max);
}
