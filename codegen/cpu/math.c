/* exp, log, tanh, erf, sin and their relatives for float32, without branches or tables. Each FIT
 * is a weighted minimax fit on the interval that its comment gives, highest power first. */
#include <math.h>

#include "codegen/cpu/arithmetic.h"

enum {
    FRACTION_BITS = 23,
    ONE_BITS = 0x3f800000
};

/* Adding this leaves the nearest integer in the sum's low bits. */
static const double ROUNDER = 0x1.8p23;
/* The high part has so few bits that its products are exact even without fused multiply-add. */
static const double LN2_HIGH = 0x1.62e4p-1;
static const double LN2_LOW = M_LN2 - 0x1.62e4p-1;

static Ir polynomial(const Builder *b, Ir x, const double *coefficients, int count) {
    Ir sum = ir_real(x, coefficients[0]);
    for (int i = 1; i < count; i++) {
        sum = ir_fma(b, sum, x, ir_real(x, coefficients[i]));
    }
    return sum;
}

static Ir bits_of(const Builder *b, Ir x) {
    return ir_bitcast(b, x, ir_register_type(b, TJ_I32));
}

static Ir float_of(const Builder *b, Ir bits) {
    return ir_bitcast(b, bits, ir_register_type(b, TJ_F32));
}

static Ir absolute(const Builder *b, Ir x) {
    return ir_call(b, "llvm.fabs", &x, 1);
}

static Ir with_sign_of(const Builder *b, Ir magnitude, Ir x) {
    return ir_call(b, "llvm.copysign", (Ir[]){magnitude, x}, 2);
}

/* 2^n, for n in the low bits of `bits`. */
static Ir power_of_two(const Builder *b, Ir bits) {
    Ir exponent = LLVMBuildShl(b->at, bits, ir_int(bits, FRACTION_BITS), "");
    return float_of(b, ir_add(b, exponent, ir_int(bits, ONE_BITS)));
}

/* exp(x) = 2^n (1 + rest) */
typedef struct {
    Ir n_bits;
    Ir rest;
} Exponential;

/* exp(r) - 1 for |r| <= ln(2) / 2 */
static Ir small_expm1(const Builder *b, Ir r) {
    /* (exp(r) - 1 - r) / r^2 */
    static const double FIT[] = {0.00138702861, 0.00836625323, 0.041667439, 0.166665465,
                                 0.49999997};
    return ir_fma(b, polynomial(b, r, FIT, LENGTH(FIT)), ir_mul(b, r, r), r);
}

static Exponential split_exponential(const Builder *b, Ir x) {
    Ir rounded = ir_fma(b, x, ir_real(x, M_LOG2E), ir_real(x, ROUNDER));
    Ir n = ir_sub(b, rounded, ir_real(x, ROUNDER));
    Ir r = ir_fma(b, n, ir_real(x, -LN2_LOW), ir_fma(b, n, ir_real(x, -LN2_HIGH), x));
    return (Exponential){bits_of(b, rounded), small_expm1(b, r)};
}

/* 2^n in two halves, since it may be beyond the range where the result is not. */
static Ir join_exponential(const Builder *b, Exponential e) {
    Ir half = LLVMBuildAShr(b->at, e.n_bits, ir_int(e.n_bits, 1), "");
    Ir first = power_of_two(b, half);
    return ir_mul(b, ir_fma(b, e.rest, first, first), power_of_two(b, ir_sub(b, e.n_bits, half)));
}

/* For results below 2^127. */
static Ir join_minus_one(const Builder *b, Exponential e) {
    Ir scale = power_of_two(b, e.n_bits);
    return ir_fma(b, e.rest, scale, ir_sub(b, scale, ir_real(scale, 1)));
}

static Ir emit_exp(const Builder *b, Ir x) {
    /* Masks make -inf common, and computing an underflow is slow on many processors. */
    Ir vanishes = ir_less(b, x, ir_real(x, -104));
    Ir bounded = ir_select(b, vanishes, ir_real(x, 0), ir_min(b, ir_real(x, 89), x));
    return ir_select(b, vanishes, ir_real(x, 0),
                     join_exponential(b, split_exponential(b, bounded)));
}

static Ir emit_exp2(const Builder *b, Ir x) {
    Ir vanishes = ir_less(b, x, ir_real(x, -151));
    Ir bounded = ir_select(b, vanishes, ir_real(x, 0), ir_min(b, ir_real(x, 129), x));
    Ir rounded = ir_add(b, bounded, ir_real(x, ROUNDER));
    Ir fraction = ir_sub(b, bounded, ir_sub(b, rounded, ir_real(x, ROUNDER)));
    Exponential e = {bits_of(b, rounded), small_expm1(b, ir_mul(b, fraction, ir_real(x, M_LN2)))};
    return ir_select(b, vanishes, ir_real(x, 0), join_exponential(b, e));
}

static Ir emit_expm1(const Builder *b, Ir x) {
    Exponential e = split_exponential(b, ir_max(b, ir_real(x, -20), ir_min(b, ir_real(x, 89), x)));
    Ir y =
        ir_select(b, ir_less(b, x, ir_real(x, 20)), join_minus_one(b, e), join_exponential(b, e));
    return with_sign_of(b, y, x);
}

/* tanh(x) = m / (m + 2) with m = exp(2x) - 1, which loses nothing near 0. */
static Ir emit_tanh(const Builder *b, Ir x) {
    Ir bounded = ir_min(b, ir_real(x, 10), absolute(b, x));
    Ir m = join_minus_one(b, split_exponential(b, ir_add(b, bounded, bounded)));
    return with_sign_of(b, LLVMBuildFDiv(b->at, m, ir_add(b, m, ir_real(x, 2)), ""), x);
}

static Ir log_of_positive(const Builder *b, Op op, Ir x) {
    /* (log(1 + f) - f) / f^2 for |f| <= 1/3 */
    static const double FIT[] = {-0.128815785, 0.139851227,  -0.12187013, 0.140056357, -0.166802421,
                                 0.200104311,  -0.249998048, 0.333332151, -0.5};
    enum {
        TWO_THIRDS_BITS = 0x3f2aaaab
    };
    Ir is_subnormal = ir_less(b, x, ir_real(x, 0x1p-126));
    Ir bits = bits_of(b, ir_select(b, is_subnormal, ir_mul(b, x, ir_real(x, 0x1p23)), x));
    Ir shift = ir_int(bits, FRACTION_BITS);
    Ir exponent = LLVMBuildAShr(b->at, ir_sub(b, bits, ir_int(bits, TWO_THIRDS_BITS)), shift, "");
    Ir mantissa = float_of(b, ir_sub(b, bits, LLVMBuildShl(b->at, exponent, shift, "")));
    exponent = ir_select(b, is_subnormal, ir_sub(b, exponent, shift), exponent);

    Ir f = ir_sub(b, mantissa, ir_real(x, 1));
    Ir of_mantissa = ir_fma(b, polynomial(b, f, FIT, LENGTH(FIT)), ir_mul(b, f, f), f);
    Ir n = emit_cast(b, exponent, TJ_I32, TJ_F32);
    if (op == OP_LOG2) {
        return ir_fma(b, of_mantissa, ir_real(x, M_LOG2E), n);
    }
    return ir_fma(b, n, ir_real(x, LN2_HIGH), ir_fma(b, n, ir_real(x, LN2_LOW), of_mantissa));
}

static Ir emit_log(const Builder *b, Op op, Ir x) {
    Ir zero = ir_real(x, 0);
    Ir of_others = ir_select(b, ir_equal(b, x, zero), ir_real(x, -INFINITY), ir_real(x, NAN));
    Ir of_finite = ir_select(b, ir_less(b, zero, x), log_of_positive(b, op, x), of_others);
    return ir_select(b, ir_equal(b, x, ir_real(x, INFINITY)), x, of_finite);
}

/* The logarithm of the rounded sum, plus the first-order term of what rounding lost. */
static Ir emit_log1p(const Builder *b, Ir x) {
    Ir sum = ir_add(b, x, ir_real(x, 1));
    Ir lost = ir_sub(b, x, ir_sub(b, sum, ir_real(x, 1)));
    Ir correction = LLVMBuildFDiv(b->at, lost, sum, "");
    Ir is_finite = ir_less(b, absolute(b, correction), ir_real(x, 1));
    Ir y = ir_add(b, emit_log(b, OP_LOG, sum), ir_select(b, is_finite, correction, ir_real(x, 0)));
    return with_sign_of(b, y, x);
}

/* For results that are normal numbers. */
static Ir quick_exp2(const Builder *b, Ir x) {
    /* 2^f for |f| <= 1/2 */
    static const double FIT[] = {0.00132694072, 0.00967129413, 0.0555071123,
                                 0.240222469,   0.693147004,   1};
    Ir rounded = ir_add(b, x, ir_real(x, ROUNDER));
    Ir f = ir_sub(b, x, ir_sub(b, rounded, ir_real(x, ROUNDER)));
    Ir n = bits_of(b, rounded);
    Ir exponent = LLVMBuildShl(b->at, n, ir_int(n, FRACTION_BITS), "");
    return float_of(b, ir_add(b, bits_of(b, polynomial(b, f, FIT, LENGTH(FIT))), exponent));
}

static Ir emit_erf(const Builder *b, Ir x) {
    static const double SEAM = 0.875;
    /* erf(x) / x - 1, in x^2, below the seam */
    static const double NEAR[] = {-0.000601714011, 0.00499843294, -0.026770262,
                                  0.112819187,     -0.376125038,  0.128379151};
    /* log2(erfc(x)), in x - seam, from the seam to 4, where erf rounds to 1 */
    static const double FAR[] = {0.000464160956, -0.00360061112, 0.0170384627, -0.0680743381,
                                 -1.19234622,    -3.50607395,    -2.21139812};
    Ir bounded = ir_min(b, ir_real(x, 4), absolute(b, x));
    Ir square = ir_mul(b, bounded, bounded);
    Ir near = ir_fma(b, polynomial(b, square, NEAR, LENGTH(NEAR)), bounded, bounded);
    Ir beyond = ir_sub(b, bounded, ir_real(x, SEAM));
    Ir far = ir_sub(b, ir_real(x, 1), quick_exp2(b, polynomial(b, beyond, FAR, LENGTH(FAR))));
    return with_sign_of(b, ir_select(b, ir_less(b, ir_real(x, SEAM), bounded), far, near), x);
}

/* Both are sin(r) for an r within pi / 2 of 0. In float64, a Taylor series is exact enough. */
Ir emit_sine_or_cosine(const Builder *b, Op op, Ir single) {
    static const double SERIES[] = {
        1.0 / 6227020800, -1.0 / 39916800, 1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1};
    static const double PI_HIGH = 0x1.921fb54p1;
    static const double PI_LOW = 0x1.10b4611a62633p-29;
    static const double WIDE_ROUNDER = 0x1.8p52;
    Ir x = emit_cast(b, single, TJ_F32, TJ_F64);
    Ir shift = ir_real(x, op == OP_COS ? 0.5 : 0);
    Ir rounded = ir_add(b, ir_fma(b, x, ir_real(x, M_1_PI), shift), ir_real(x, WIDE_ROUNDER));
    Ir n = ir_sub(b, ir_sub(b, rounded, ir_real(x, WIDE_ROUNDER)), shift);
    Ir r = ir_fma(b, n, ir_real(x, -PI_LOW), ir_fma(b, n, ir_real(x, -PI_HIGH), x));
    Ir sine = ir_mul(b, r, polynomial(b, ir_mul(b, r, r), SERIES, LENGTH(SERIES)));

    /* An odd number of half turns flips the sign. */
    IrType word = ir_register_type(b, TJ_I64);
    Ir turns = ir_bitcast(b, rounded, word);
    Ir sign = LLVMBuildShl(b->at, turns, ir_int(turns, 63), "");
    Ir bits = LLVMBuildXor(b->at, ir_bitcast(b, sine, word), sign, "");
    return emit_cast(b, ir_bitcast(b, bits, ir_register_type(b, TJ_F64)), TJ_F64, TJ_F32);
}

Ir emit_inline_function(const Builder *b, Op op, Ir x) {
    switch (op) {
    case OP_EXP:
        return emit_exp(b, x);
    case OP_EXPM1:
        return emit_expm1(b, x);
    case OP_LOG:
    case OP_LOG2:
        return emit_log(b, op, x);
    case OP_EXP2:
        return emit_exp2(b, x);
    case OP_LOG1P:
        return emit_log1p(b, x);
    case OP_TANH:
        return emit_tanh(b, x);
    case OP_ERF:
        return emit_erf(b, x);
    default:
        return NULL;
    }
}
