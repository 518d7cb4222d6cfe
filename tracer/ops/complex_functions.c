/* The elementary functions of a complex number. The sign of a zero chooses the side of a branch
 * cut, as in C. Where a formula is not used, its operand is replaced by a harmless one, so that no
 * NaN reaches the gradient. */
#include <math.h>

#include "tracer/ops/complex.h"

static NodeId times(NodeId a, NodeId b) {
    return binary(OP_MUL, a, b);
}

static NodeId is_zero(Parts z) {
    return binary(OP_AND, with_number(OP_EQ, z.re, 0), with_number(OP_EQ, z.im, 0));
}

static NodeId is_infinite(NodeId x) {
    return with_number(OP_EQ, unary(OP_ABS, x), INFINITY);
}

/* 1 or -1, for zeros too. */
static NodeId sign_of(NodeId x) {
    NodeId is_negative =
        binary(OP_OR, with_number(OP_LT, x, 0), with_number(OP_LT, from_number(OP_DIV, 1, x), 0));
    return replace_where(is_negative, -1, constant(dtype_of(x), 1));
}

/* size * factor, where a factor of 0 wins over an infinite size. */
static NodeId scaled(NodeId size, NodeId factor) {
    NodeId is_undefined = binary(OP_AND, is_infinite(size), with_number(OP_EQ, factor, 0));
    return times(replace_where(is_undefined, 1, size), factor);
}

static Parts choose(NodeId condition, Parts a, Parts b) {
    return (Parts){where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

static Parts number_like(Parts z, double value) {
    return (Parts){constant(dtype_of(z.re), value), constant(dtype_of(z.re), 0)};
}

static Parts plus(Parts z, double number) {
    return (Parts){with_number(OP_ADD, z.re, number), z.im};
}

static Parts times_number(Parts z, double number) {
    return (Parts){with_number(OP_MUL, z.re, number), with_number(OP_MUL, z.im, number)};
}

static Parts neg_of(Parts z) {
    return (Parts){unary(OP_NEG, z.re), unary(OP_NEG, z.im)};
}

static Parts conj_of(Parts z) {
    return (Parts){z.re, unary(OP_NEG, z.im)};
}

/* f(iz) / i: a circular function from its hyperbolic twin, or the reverse. */
static Parts turned(Parts (*function)(Parts), Parts z) {
    Parts w = function((Parts){unary(OP_NEG, z.im), z.re});
    return (Parts){w.im, unary(OP_NEG, w.re)};
}

static Parts sgn_of(Parts z) {
    NodeId vanishes = is_zero(z);
    NodeId scale;
    NodeId size = replace_where(vanishes, 1, scaled_magnitude(z, &scale));
    Parts unit = {binary(OP_DIV, times(z.re, scale), size),
                  binary(OP_DIV, times(z.im, scale), size)};
    return choose(vanishes, number_like(z, 0), unit);
}

/* The larger part comes from a sum that cannot cancel, and the smaller from that. */
static Parts sqrt_of(Parts z) {
    NodeId scale;
    NodeId size = scaled_magnitude(z, &scale);
    NodeId is_left = with_number(OP_LT, z.re, 0);
    NodeId sum = ternary(OP_FMA, where(is_left, unary(OP_NEG, z.re), z.re), scale, size);
    NodeId larger =
        binary(OP_DIV, unary(OP_SQRT, with_number(OP_MUL, sum, 0.5)), unary(OP_SQRT, scale));
    NodeId smaller =
        binary(OP_DIV, z.im, replace_where(is_zero(z), 1, with_number(OP_MUL, larger, 2)));
    NodeId side = sign_of(z.im);
    Parts root = choose(is_left, (Parts){times(smaller, side), times(larger, side)},
                        (Parts){larger, smaller});
    return choose(is_infinite(z.im), (Parts){unary(OP_ABS, z.im), z.im}, root);
}

Parts complex_from_polar(NodeId magnitude, NodeId angle) {
    return (Parts){times(magnitude, unary(OP_COS, angle)), scaled(magnitude, unary(OP_SIN, angle))};
}

static Parts exp_of(Parts z) {
    return complex_from_polar(unary(OP_EXP, z.re), z.im);
}

static Parts exp2_of(Parts z) {
    return complex_from_polar(unary(OP_EXP2, z.re), with_number(OP_MUL, z.im, M_LN2));
}

static Parts expm1_of(Parts z) {
    NodeId half = unary(OP_SIN, with_number(OP_MUL, z.im, 0.5));
    NodeId cosine_less_one = with_number(OP_MUL, times(half, half), -2);
    return (Parts){ternary(OP_FMA, unary(OP_EXPM1, z.re), unary(OP_COS, z.im), cosine_less_one),
                   exp_of(z).im};
}

static Parts log_of(Parts z) {
    NodeId scale;
    NodeId size = scaled_magnitude(z, &scale);
    return (Parts){binary(OP_SUB, unary(OP_LOG, size), unary(OP_LOG, scale)),
                   binary(OP_ATAN2, z.im, z.re)};
}

static Parts log2_of(Parts z) {
    return times_number(log_of(z), M_LOG2E);
}

static Parts log10_of(Parts z) {
    return times_number(log_of(z), M_LOG10E);
}

static Parts log1p_of(Parts z) {
    Parts plain = log_of(plus(z, 1));
    NodeId size = binary(OP_ADD, unary(OP_ABS, z.re), unary(OP_ABS, z.im));
    NodeId is_small = with_number(OP_LT, size, 0.5);
    Parts w = choose(is_small, z, number_like(z, 0));
    NodeId growth = ternary(OP_FMA, w.re, with_number(OP_ADD, w.re, 2), times(w.im, w.im));
    NodeId precise = with_number(OP_MUL, unary(OP_LOG1P, growth), 0.5);
    return (Parts){where(is_small, precise, plain.re), plain.im};
}

static Parts sigmoid_of(Parts z) {
    return complex_over(number_like(z, 1), plus(exp_of(neg_of(z)), 1));
}

static Parts sinh_of(Parts z) {
    return (Parts){times(unary(OP_SINH, z.re), unary(OP_COS, z.im)),
                   scaled(unary(OP_COSH, z.re), unary(OP_SIN, z.im))};
}

static Parts cosh_of(Parts z) {
    return (Parts){times(unary(OP_COSH, z.re), unary(OP_COS, z.im)),
                   scaled(unary(OP_SINH, z.re), unary(OP_SIN, z.im))};
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), with x kept from overflowing that. */
static Parts tanh_of(Parts z) {
    double limit = dtype_of(z.re) == TJ_F32 ? 43 : 353;
    NodeId x = with_number(OP_MAX, with_number(OP_MIN, z.re, limit), -limit);
    NodeId sinh = unary(OP_SINH, x);
    NodeId cos = unary(OP_COS, z.im);
    NodeId divisor = ternary(OP_FMA, sinh, sinh, times(cos, cos));
    return (Parts){binary(OP_DIV, times(sinh, unary(OP_COSH, x)), divisor),
                   binary(OP_DIV, times(unary(OP_SIN, z.im), cos), divisor)};
}

static Parts sin_of(Parts z) {
    return turned(sinh_of, z);
}

static Parts cos_of(Parts z) {
    return cosh_of((Parts){unary(OP_NEG, z.im), z.re});
}

static Parts tan_of(Parts z) {
    return turned(tanh_of, z);
}

/* These three are from Kahan's "Branch Cuts for Complex Elementary Functions". */
static Parts asin_of(Parts z) {
    Parts a = sqrt_of(plus(neg_of(z), 1));
    Parts b = sqrt_of(plus(z, 1));
    return (Parts){binary(OP_ATAN2, z.re, complex_times(a, b).re),
                   real_asinh(complex_times(conj_of(a), b).im)};
}

static Parts acos_of(Parts z) {
    Parts a = sqrt_of(plus(neg_of(z), 1));
    Parts b = sqrt_of(plus(z, 1));
    return (Parts){with_number(OP_MUL, binary(OP_ATAN2, a.re, b.re), 2),
                   real_asinh(complex_times(conj_of(b), a).im)};
}

static Parts acosh_of(Parts z) {
    Parts a = sqrt_of(plus(z, -1));
    Parts b = sqrt_of(plus(z, 1));
    return (Parts){real_asinh(complex_times(conj_of(a), b).re),
                   with_number(OP_MUL, binary(OP_ATAN2, a.im, b.re), 2)};
}

static Parts asinh_of(Parts z) {
    return turned(asin_of, z);
}

static Parts atanh_of(Parts z) {
    Parts a = log1p_of(z);
    Parts b = log1p_of(neg_of(z));
    return times_number((Parts){binary(OP_SUB, a.re, b.re), binary(OP_SUB, a.im, b.im)}, 0.5);
}

static Parts atan_of(Parts z) {
    return turned(atanh_of, z);
}

Parts complex_power(Parts base, Parts exponent) {
    NodeId grows = from_number(OP_LT, 0, exponent.re);
    NodeId is_trivial = binary(OP_AND, is_zero(base), binary(OP_OR, grows, is_zero(exponent)));
    Parts logarithm = log_of(choose(is_trivial, number_like(base, 1), base));
    Parts power = exp_of(complex_times(exponent, logarithm));
    return choose(binary(OP_AND, is_trivial, grows), number_like(base, 0), power);
}

static NodeId angle_of(Parts z) {
    return binary(OP_ATAN2, z.im, z.re);
}

static NodeId isinf_of(Parts z) {
    return binary(OP_OR, is_infinite(z.re), is_infinite(z.im));
}

static NodeId isfinite_of(Parts z) {
    return with_number(OP_LT, binary(OP_MAX, unary(OP_ABS, z.re), unary(OP_ABS, z.im)), INFINITY);
}

/* It has one of the two formulas. */
typedef struct {
    const char *name;
    Parts (*to_complex)(Parts z);
    NodeId (*to_real)(Parts z);
} Function;

static const Function FUNCTIONS[] = {
    {"abs", NULL, complex_magnitude},
    {"angle", NULL, angle_of},
    {"isinf", NULL, isinf_of},
    {"isfinite", NULL, isfinite_of},
    {"neg", neg_of, NULL},
    {"conj", conj_of, NULL},
    {"sgn", sgn_of, NULL},
    {"sqrt", sqrt_of, NULL},
    {"exp", exp_of, NULL},
    {"exp2", exp2_of, NULL},
    {"expm1", expm1_of, NULL},
    {"log", log_of, NULL},
    {"log2", log2_of, NULL},
    {"log10", log10_of, NULL},
    {"log1p", log1p_of, NULL},
    {"sigmoid", sigmoid_of, NULL},
    {"sin", sin_of, NULL},
    {"cos", cos_of, NULL},
    {"tan", tan_of, NULL},
    {"sinh", sinh_of, NULL},
    {"cosh", cosh_of, NULL},
    {"tanh", tanh_of, NULL},
    {"asin", asin_of, NULL},
    {"acos", acos_of, NULL},
    {"atan", atan_of, NULL},
    {"asinh", asinh_of, NULL},
    {"acosh", acosh_of, NULL},
    {"atanh", atanh_of, NULL},
};

static const Function *find_function(const char *name) {
    for (int i = 0; i < LENGTH(FUNCTIONS); i++) {
        if (strcmp(FUNCTIONS[i].name, name) == 0) {
            return &FUNCTIONS[i];
        }
    }
    return NULL;
}

bool has_complex_function(const char *name) {
    return find_function(name) != NULL;
}

NodeId complex_function(const char *name, NodeId z) {
    const Function *function = find_function(name);
    return function->to_real ? function->to_real(parts_of(z))
                             : from_parts(function->to_complex(parts_of(z)));
}
