/* Elementwise primitives. Their operands are left unexpanded, since ONNX broadcasts. */
#include <math.h>

#include "formats/onnx/export/exporter.h"

typedef Wire Formula(Exporter *e, const Wire *x);

static Wire with_number(Exporter *e, const char *op, Wire x, double number) {
    return NODE(e, op, x, number_like(e, x, number));
}

static Wire is_below(Exporter *e, Wire x, double number) {
    return compare(e, "Less", x, number_like(e, x, number));
}

static Wire is_equal(Exporter *e, Wire x, double number) {
    return compare(e, "Equal", x, number_like(e, x, number));
}

static Wire truncated(Exporter *e, const Wire *x) {
    Wire up = NODE(e, "Ceil", x[0]);
    Wire down = NODE(e, "Floor", x[0]);
    return choose(e, is_below(e, x[0], 0), up, down);
}

static Wire power_of_two(Exporter *e, const Wire *x) {
    return NODE(e, "Pow", number_like(e, x[0], 2), x[0]);
}

/* In float64, so that a float32 power of the base gives a whole number. */
static Wire logarithm(Exporter *e, Wire x, double log_of_base) {
    return with_number(e, "Div", NODE(e, "Log", as_dtype(e, x, TJ_F64)), log_of_base);
}

static Wire binary_logarithm(Exporter *e, const Wire *x) {
    return logarithm(e, x[0], M_LN2);
}

static Wire decimal_logarithm(Exporter *e, const Wire *x) {
    return logarithm(e, x[0], M_LN10);
}

/* Kahan's correction: near 0, f(x) is x times f's slope between 0 and where x was rounded to. */
static Wire corrected(Exporter *e, Wire x, Wire plain, Wire rounded_x) {
    Wire slope = NODE(e, "Div", plain, rounded_x);
    slope = choose(e, is_equal(e, rounded_x, 0), number_like(e, x, 1), slope);
    Wire near_zero = NODE(e, "Mul", x, slope);
    return choose(e, is_below(e, NODE(e, "Abs", x), 0.5), near_zero, plain);
}

static Wire exp_minus_one(Exporter *e, const Wire *x) {
    Wire power = NODE(e, "Exp", x[0]);
    Wire plain = with_number(e, "Sub", power, 1);
    return corrected(e, x[0], plain, NODE(e, "Log", power));
}

static Wire log_of_one_plus(Exporter *e, const Wire *x) {
    Wire sum = with_number(e, "Add", x[0], 1);
    Wire plain = NODE(e, "Log", sum);
    return corrected(e, x[0], plain, with_number(e, "Sub", sum, 1));
}

static Wire complementary_erf(Exporter *e, const Wire *x) {
    Wire one = number_like(e, x[0], 1);
    return NODE(e, "Sub", one, NODE(e, "Erf", x[0]));
}

static Wire softplus(Exporter *e, const Wire *x) {
    if (x[0].dtype == TJ_F32) {
        return NODE(e, "Softplus", x[0]);
    }
    Wire power = NODE(e, "Exp", x[0]);
    return log_of_one_plus(e, &power);
}

static Wire rectified(Exporter *e, const Wire *x) {
    return dtype_is_float(x[0].dtype) ? NODE(e, "Relu", x[0]) : with_number(e, "Max", x[0], 0);
}

/* True for -0 too. */
static Wire has_minus_sign(Exporter *e, Wire x) {
    Wire inverse = NODE(e, "Div", number_like(e, x, 1), x);
    return is_below(e, NODE(e, "Add", x, inverse), 0);
}

static Wire angle(Exporter *e, const Wire *x) {
    Wire rise = NODE(e, "Abs", x[0]);
    Wire run = NODE(e, "Abs", x[1]);
    /* Equal magnitudes may be two zeros or two infinities. */
    Wire slope = NODE(e, "Div", rise, run);
    Wire unit_slope = NODE(e, "Sign", rise);
    slope = choose(e, compare(e, "Equal", rise, run), unit_slope, slope);
    Wire acute = NODE(e, "Atan", slope);
    Wire obtuse = NODE(e, "Sub", number_like(e, acute, M_PI), acute);
    Wire upper = choose(e, has_minus_sign(e, x[1]), obtuse, acute);
    Wire lower = NODE(e, "Neg", upper);
    return choose(e, has_minus_sign(e, x[0]), lower, upper);
}

/* The lowest integer divided by -1 would trap. */
static Wire quotient(Exporter *e, const Wire *x) {
    const Node *divisor = graph_arg(e->graph, e->current, 1);
    if (dtype_is_float(divisor->dtype) || !dtype_is_signed(divisor->dtype) ||
        (divisor->op == OP_CONSTANT && divisor->word != -1)) {
        return NODE(e, "Div", x[0], x[1]);
    }
    Wire negates = is_equal(e, x[1], -1);
    Wire plain = NODE(e, "Div", x[0], choose(e, negates, number_like(e, x[1], 1), x[1]));
    return choose(e, negates, NODE(e, "Neg", x[0]), plain);
}

/* ONNX Runtime takes an integer's fmod in float64. */
static Wire remainder_of(Exporter *e, const Wire *x) {
    if (!dtype_is_float(x[0].dtype)) {
        return NODE(e, "Sub", x[0], NODE(e, "Mul", quotient(e, x), x[1]));
    }
    Wire rest = NODE(e, "Mod", x[0], x[1]);
    set_int(e, "fmod", true);
    return rest;
}

/* BitShift takes unsigned integers, and leaves a count of the width or more undefined. */
static Wire shifted(Exporter *e, Wire x, Wire count, const char *direction) {
    x = as_dtype(e, x, TJ_U64);
    count = as_dtype(e, count, TJ_U64);
    Wire result = NODE(e, "BitShift", x, with_number(e, "BitwiseAnd", count, 63));
    set_string(e, "direction", direction);
    return choose(e, is_below(e, count, 64), result, number_like(e, result, 0));
}

static Wire shifted_left(Exporter *e, const Wire *x) {
    return shifted(e, x[0], x[1], "LEFT");
}

/* A negative number is inverted before and after. */
static Wire shifted_right(Exporter *e, const Wire *x) {
    Wire sign = as_dtype(e, NODE(e, "Neg", as_dtype(e, is_below(e, x[0], 0), TJ_I32)), x[0].dtype);
    Wire result = shifted(e, NODE(e, "BitwiseXor", x[0], sign), x[1], "RIGHT");
    return NODE(e, "BitwiseXor", as_dtype(e, result, x[0].dtype), sign);
}

static Wire not_equal(Exporter *e, const Wire *x) {
    return NODE(e, "Not", compare(e, "Equal", x[0], x[1]));
}

static Wire multiply_add(Exporter *e, const Wire *x) {
    return NODE(e, "Add", NODE(e, "Mul", x[0], x[1]), x[2]);
}

static Wire chosen(Exporter *e, const Wire *x) {
    return choose(e, x[0], x[1], x[2]);
}

static Wire unchanged(Exporter *e, const Wire *x) {
    (void)e;
    return x[0];
}

/* ONNX has no assertion, but a lookup past the end fails. */
static Wire asserted(Exporter *e, const Wire *x) {
    Wire place = as_dtype(e, NODE(e, "Not", x[0]), TJ_I64);
    return as_dtype(e, NODE(e, "Gather", int_list(e, (int64_t[]){1}, 1), place), TJ_BOOL);
}

/* A float wraps into a small integer, which Cast leaves undefined. */
static Wire ready_to_cast(Exporter *e, const Wire *x) {
    tj_dtype to = e->current->dtype;
    bool truncates = dtype_is_float(x[0].dtype) && dtype_kind(to) == KIND_INTEGER && to != TJ_U64;
    return truncates ? as_dtype(e, x[0], dtype_for_truncation(to)) : x[0];
}

/* Either an op of ONNX or a formula. */
typedef struct {
    uint32_t dtypes;
    const char *op;
    const char *bool_op; /* where that is another */
    Formula *formula;
} Rule;

#define ANY UINT32_MAX
#define SINGLE BIT(TJ_F32)

// clang-format off
static const Rule RULES[] = {
    [OP_CLONE]    = {ANY, .formula = unchanged},
    [OP_TO]       = {ANY, .formula = unchanged},
    [OP_CAST]     = {ANY, .formula = ready_to_cast},
    [OP_NEG]      = {COMMON, .op = "Neg"},
    [OP_ABS]      = {ORDERED, .op = "Abs"},
    [OP_NOT]      = {ANY, .op = "BitwiseNot", .bool_op = "Not"},
    [OP_ASSERT]   = {ANY, .formula = asserted},
    [OP_FLOOR]    = {FLOATS, .op = "Floor"},
    [OP_CEIL]     = {FLOATS, .op = "Ceil"},
    [OP_RINT]     = {FLOATS, .op = "Round"},
    [OP_TRUNC]    = {FLOATS, .formula = truncated},
    [OP_SQRT]     = {FLOATS, .op = "Sqrt"},
    [OP_EXP]      = {FLOATS, .op = "Exp"},
    [OP_LOG]      = {FLOATS, .op = "Log"},
    [OP_TANH]     = {FLOATS, .op = "Tanh"},
    [OP_ERF]      = {SINGLE, .op = "Erf"},
    [OP_EXP2]     = {FLOATS, .formula = power_of_two},
    [OP_EXPM1]    = {FLOATS, .formula = exp_minus_one},
    [OP_LOG2]     = {FLOATS, .formula = binary_logarithm},
    [OP_LOG10]    = {FLOATS, .formula = decimal_logarithm},
    [OP_LOG1P]    = {FLOATS, .formula = log_of_one_plus},
    [OP_SIN]      = {FLOATS, .op = "Sin"},
    [OP_COS]      = {FLOATS, .op = "Cos"},
    [OP_TAN]      = {SINGLE, .op = "Tan"},
    [OP_ASIN]     = {SINGLE, .op = "Asin"},
    [OP_ACOS]     = {SINGLE, .op = "Acos"},
    [OP_ATAN]     = {SINGLE, .op = "Atan"},
    [OP_SINH]     = {SINGLE, .op = "Sinh"},
    [OP_COSH]     = {SINGLE, .op = "Cosh"},
    [OP_ERFC]     = {SINGLE, .formula = complementary_erf},
    [OP_RELU]     = {ORDERED, .formula = rectified},
    [OP_SIGMOID]  = {FLOATS, .op = "Sigmoid"},
    [OP_SOFTPLUS] = {FLOATS, .formula = softplus},
    [OP_POW]      = {FLOATS, .op = "Pow"},
    [OP_ATAN2]    = {SINGLE, .formula = angle},
    [OP_ADD]      = {COMMON, .op = "Add"},
    [OP_SUB]      = {COMMON, .op = "Sub"},
    [OP_MUL]      = {COMMON, .op = "Mul"},
    [OP_DIV]      = {ORDERED, .formula = quotient},
    [OP_FMOD]     = {ORDERED, .formula = remainder_of},
    [OP_MAX]      = {ORDERED | BIT(TJ_BOOL), .op = "Max", .bool_op = "Or"},
    [OP_MIN]      = {ORDERED | BIT(TJ_BOOL), .op = "Min", .bool_op = "And"},
    [OP_AND]      = {ANY, .op = "BitwiseAnd", .bool_op = "And"},
    [OP_OR]       = {ANY, .op = "BitwiseOr", .bool_op = "Or"},
    [OP_XOR]      = {ANY, .op = "BitwiseXor", .bool_op = "Xor"},
    [OP_SHL]      = {ANY, .formula = shifted_left},
    [OP_SHR]      = {ANY, .formula = shifted_right},
    [OP_EQ]       = {ORDERED, .op = "Equal"},
    [OP_NE]       = {ORDERED, .formula = not_equal},
    [OP_LT]       = {ORDERED, .op = "Less"},
    [OP_LE]       = {ORDERED, .op = "LessOrEqual"},
    [OP_FMA]      = {FLOATS, .formula = multiply_add},
    [OP_WHERE]    = {ANY, .formula = chosen},
    [OP_PHILOX]   = {ANY, .formula = philox_words},
};
// clang-format on

static Shape broadcast_operands(const Exporter *e, const Node *node) {
    Shape shape = {0};
    for (int i = 0; i < node->arg_count; i++) {
        const Shape *own = &e->exports[node->args[i]].shape;
        while (shape.rank < own->rank) {
            shape = shape_with_one(e->graph->sizes, &shape, 0);
        }
        for (int back = 1; back <= own->rank; back++) {
            if (!size_is(own->dims[own->rank - back], 1)) {
                shape.dims[shape.rank - back] = node->shape->dims[node->shape->rank - back];
            }
        }
    }
    return shape;
}

Export spell_elementwise(Exporter *e, const Node *node) {
    if ((int)node->op >= LENGTH(RULES) || !RULES[node->op].dtypes) {
        refuse_node(node);
    }
    const Rule *rule = &RULES[node->op];
    Wire x[3] = {0};
    for (int i = 0; i < node->arg_count; i++) {
        x[i] = as_one_of(e, e->exports[node->args[i]].wire, rule->dtypes);
    }
    const char *op = x[0].dtype == TJ_BOOL ? rule->bool_op : rule->op;
    Wire result = rule->formula ? rule->formula(e, x) : add_node(e, op, x, node->arg_count);
    result.dtype = op_is_comparison(node->op) ? TJ_BOOL : result.dtype;
    return (Export){result, .shape = broadcast_operands(e, node)};
}
