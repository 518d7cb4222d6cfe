/* The rules of elementwise primitives. g is the gradient of the result y. */
#include <math.h>

#include "tracer/gradient/gradient.h"

static NodeId negated(NodeId x) {
    return unary(OP_NEG, x);
}

static NodeId scaled(NodeId x, double factor) {
    return with_number(OP_MUL, x, factor);
}

static NodeId one_plus_square(NodeId x) {
    return ternary(OP_FMA, x, x, constant(dtype_of(x), 1));
}

static NodeId one_minus_square(NodeId x) {
    return ternary(OP_FMA, negated(x), x, constant(dtype_of(x), 1));
}

static NodeId bell(NodeId x) {
    return unary(OP_EXP, negated(times(x, x)));
}

static NodeId with_sign_of(NodeId g, NodeId x) {
    return where(with_number(OP_LT, x, 0), negated(g), only_where(from_number(OP_LT, 0, x), g));
}

/* NO_NODE if the op has no rule. */
static NodeId unary_gradient(Op op, NodeId g, NodeId x, NodeId y) {
    // clang-format off
    switch (op) {
    case OP_CLONE:    return g;
    case OP_TO:       return to_device(g, device_of(x), false);
    case OP_CAST:     return cast(g, dtype_of(x));
    case OP_NEG:      return negated(g);
    case OP_ABS:      return with_sign_of(g, x);
    case OP_RELU:     return replace_where(with_number(OP_LE, y, 0), 0, g);
    case OP_SQRT:     return over(g, scaled(y, 2));
    case OP_EXP:      return times(g, y);
    case OP_EXP2:     return times(g, scaled(y, M_LN2));
    case OP_EXPM1:    return times(g, unary(OP_EXP, x));
    case OP_LOG:      return over(g, x);
    case OP_LOG2:     return over(g, scaled(x, M_LN2));
    case OP_LOG10:    return over(g, scaled(x, M_LN10));
    case OP_LOG1P:    return over(g, with_number(OP_ADD, x, 1));
    case OP_SIGMOID:  return times(times(g, from_number(OP_SUB, 1, y)), y);
    case OP_SOFTPLUS: return times(g, unary(OP_SIGMOID, x));
    case OP_SIN:      return times(g, unary(OP_COS, x));
    case OP_COS:      return times(g, negated(unary(OP_SIN, x)));
    case OP_TAN:      return times(g, one_plus_square(y));
    case OP_ASIN:     return over(g, unary(OP_SQRT, one_minus_square(x)));
    case OP_ACOS:     return over(negated(g), unary(OP_SQRT, one_minus_square(x)));
    case OP_ATAN:     return over(g, one_plus_square(x));
    case OP_SINH:     return times(g, unary(OP_COSH, x));
    case OP_COSH:     return times(g, unary(OP_SINH, x));
    case OP_TANH:     return times(g, one_minus_square(y));
    case OP_ERF:      return times(g, scaled(bell(x), M_2_SQRTPI));
    case OP_ERFC:     return times(g, scaled(bell(x), -M_2_SQRTPI));
    default:          return NO_NODE;
    }
    // clang-format on
}

static void give_both(const Step *step, NodeId first, NodeId second) {
    give(step, 0, first);
    give(step, 1, second);
}

/* Reusing the dividend's gradient would make 0 * inf of 0 / b, where 1 / b overflows. */
static void div_rule(const Step *step, NodeId b) {
    NodeId g = step->gradient;
    give_both(step, over(g, b), negated(times(g, over(step->result, b))));
}

/* Where a ** b is constant in one operand, the general formula would be 0 * inf. The operands are
 * replaced there, rather than the result, so that higher orders stay finite too. */
static void pow_rule(const Step *step, NodeId a, NodeId b) {
    NodeId is_zero = with_number(OP_EQ, a, 0);
    NodeId base = replace_where(binary(OP_AND, is_zero, with_number(OP_EQ, b, 0)), 1, a);
    NodeId slope = times(b, binary(OP_POW, base, with_number(OP_SUB, b, 1)));
    NodeId is_flat = binary(OP_AND, with_number(OP_EQ, b, 0), binary(OP_NE, slope, slope));
    give(step, 0, replace_where(is_flat, 0, times(step->gradient, slope)));

    NodeId vanishes = binary(OP_AND, is_zero, from_number(OP_LE, 0, b));
    NodeId logarithm = unary(OP_LOG, replace_where(vanishes, 1, a));
    give(step, 1, times(step->gradient, times(step->result, logarithm)));
}

static void atan2_rule(const Step *step, NodeId a, NodeId b) {
    NodeId radius_squared = ternary(OP_FMA, a, a, times(b, b));
    NodeId divisor = replace_where(with_number(OP_EQ, radius_squared, 0), 1, radius_squared);
    NodeId g = step->gradient;
    give_both(step, times(g, over(b, divisor)), times(g, over(negated(a), divisor)));
}

/* A tie gives each operand half, and NaN gives each the whole. */
static void choice_rule(const Step *step, NodeId first_loses, NodeId second_loses) {
    NodeId is_tie = binary(OP_EQ, step->node.args[0], step->node.args[1]);
    NodeId share = where(is_tie, scaled(step->gradient, 0.5), step->gradient);
    give_both(step, replace_where(first_loses, 0, share), replace_where(second_loses, 0, share));
}

static void several_operands_rule(const Step *step, NodeId g, NodeId a, NodeId b) {
    switch (step->node.op) {
    case OP_ADD:
        give_both(step, g, g);
        break;
    case OP_SUB:
        give_both(step, g, negated(g));
        break;
    case OP_MUL:
        give_both(step, times(g, b), times(g, a));
        break;
    case OP_FMA:
        give_both(step, times(g, b), times(g, a));
        give(step, 2, g);
        break;
    case OP_DIV:
        div_rule(step, b);
        break;
    case OP_FMOD:
        give_both(step, g, times(negated(g), unary(OP_TRUNC, over(a, b))));
        break;
    case OP_POW:
        pow_rule(step, a, b);
        break;
    case OP_ATAN2:
        atan2_rule(step, a, b);
        break;
    case OP_MAX:
        choice_rule(step, binary(OP_LT, a, b), binary(OP_LT, b, a));
        break;
    case OP_MIN:
        choice_rule(step, binary(OP_LT, b, a), binary(OP_LT, a, b));
        break;
    case OP_WHERE:
        give(step, 1, only_where(a, g));
        give(step, 2, replace_where(a, 0, g));
        break;
    default:
        refuse_gradient(step);
    }
}

void elementwise_rule(const Step *step) {
    const Node *node = &step->node;
    if (node->arg_count > 1) {
        several_operands_rule(step, step->gradient, node->args[0], node->args[1]);
        return;
    }
    NodeId gradient = unary_gradient(node->op, step->gradient, node->args[0], step->result);
    if (gradient == NO_NODE) {
        refuse_gradient(step);
    }
    give(step, 0, gradient);
}
