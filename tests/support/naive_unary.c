/* Elementwise ops of one operand. */
#include "naive.h"

#include <math.h>
#include <string.h>

static double real_neg(double x) {
    return -x;
}

static double real_sign(double x) {
    return (x > 0) - (x < 0);
}

static double real_square(double x) {
    return x * x;
}

static double real_reciprocal(double x) {
    return 1 / x;
}

static double real_rsqrt(double x) {
    return 1 / sqrt(x);
}

static double real_isnan(double x) {
    return isnan(x);
}

static double real_isinf(double x) {
    return isinf(x);
}

static double real_isfinite(double x) {
    return isfinite(x);
}

static double real_logical_not(double x) {
    return x == 0;
}

static double real_relu(double x) {
    return x < 0 ? 0 : x;
}

static double real_sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double real_logsigmoid(double x) {
    return -log1p(exp(-x));
}

static double real_silu(double x) {
    return x * real_sigmoid(x);
}

static double real_mish(double x) {
    return x * tanh(log1p(exp(x)));
}

static double real_hardsigmoid(double x) {
    return x > 3 ? 1 : real_relu(x + 3) / 6;
}

static double real_hardswish(double x) {
    return x * real_hardsigmoid(x);
}

static double real_gelu(double x) {
    return x * erfc(-x / sqrt(2)) / 2;
}

static double real_gelu_tanh(double x) {
    double pi = acos(-1);
    return x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x))) / 2;
}

static double real_selu(double x) {
    return 1.0507009873554805 * (x > 0 ? x : 1.6732632423543772 * expm1(x));
}

static double real_softsign(double x) {
    return x / (1 + fabs(x));
}

/* Integer arithmetic is unsigned here, so that it wraps where C would leave it undefined. */
static int64_t integer_neg(int64_t x) {
    return (int64_t)(0 - (uint64_t)x);
}

static int64_t integer_abs(int64_t x) {
    return x < 0 ? integer_neg(x) : x;
}

static int64_t integer_sign(int64_t x) {
    return (x > 0) - (x < 0);
}

static int64_t integer_is_nonzero(int64_t x) {
    return x != 0;
}

static int64_t integer_square(int64_t x) {
    return (int64_t)((uint64_t)x * (uint64_t)x);
}

static int64_t integer_unchanged(int64_t x) {
    return x;
}

static int64_t integer_not(int64_t x) {
    return ~x;
}

static int64_t integer_relu(int64_t x) {
    return x < 0 ? 0 : x;
}

/* An op without an integer form turns integers into float32, unless it gives bool. */
typedef struct {
    const char *name;
    double (*real)(double x);
    int64_t (*integer)(int64_t x);
    int64_t (*uint64)(int64_t bits); /* where the sign matters */
    bool gives_bool;
} unary_rule;

static const unary_rule rules[] = {
    {"neg", .real = real_neg, .integer = integer_neg},
    {"abs", .real = fabs, .integer = integer_abs, .uint64 = integer_unchanged},
    {"sign", .real = real_sign, .integer = integer_sign, .uint64 = integer_is_nonzero},
    {"square", .real = real_square, .integer = integer_square},
    {"relu", .real = real_relu, .integer = integer_relu, .uint64 = integer_unchanged},
    {"floor", .real = floor, .integer = integer_unchanged},
    {"ceil", .real = ceil, .integer = integer_unchanged},
    {"round", .real = nearbyint, .integer = integer_unchanged},
    {"trunc", .real = trunc, .integer = integer_unchanged},
    {"bitwise_not", .integer = integer_not},
    {"sqrt", .real = sqrt},
    {"exp", .real = exp},
    {"exp2", .real = exp2},
    {"expm1", .real = expm1},
    {"log", .real = log},
    {"log2", .real = log2},
    {"log10", .real = log10},
    {"log1p", .real = log1p},
    {"sin", .real = sin},
    {"cos", .real = cos},
    {"tan", .real = tan},
    {"asin", .real = asin},
    {"acos", .real = acos},
    {"atan", .real = atan},
    {"sinh", .real = sinh},
    {"cosh", .real = cosh},
    {"tanh", .real = tanh},
    {"asinh", .real = asinh},
    {"acosh", .real = acosh},
    {"atanh", .real = atanh},
    {"selu", .real = real_selu},
    {"softsign", .real = real_softsign},
    {"erf", .real = erf},
    {"erfc", .real = erfc},
    {"reciprocal", .real = real_reciprocal},
    {"rsqrt", .real = real_rsqrt},
    {"sigmoid", .real = real_sigmoid},
    {"logsigmoid", .real = real_logsigmoid},
    {"silu", .real = real_silu},
    {"mish", .real = real_mish},
    {"hardsigmoid", .real = real_hardsigmoid},
    {"hardswish", .real = real_hardswish},
    {"gelu", .real = real_gelu},
    {"gelu_tanh", .real = real_gelu_tanh},
    {"isnan", .real = real_isnan, .gives_bool = true},
    {"isinf", .real = real_isinf, .gives_bool = true},
    {"isfinite", .real = real_isfinite, .gives_bool = true},
    {"logical_not", .real = real_logical_not, .gives_bool = true},
};

static array *apply(const unary_rule *rule, const array *x) {
    bool stays_integer = x->integer && rule->integer;
    tj_dtype dtype = stays_integer ? x->dtype : naive_floating_type(x->dtype);
    array *result = array_new(rule->gives_bool ? TJ_BOOL : dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++) {
        if (stays_integer && dtype == TJ_U64 && rule->uint64)
            array_set_integer(result, i, rule->uint64(x->integer[i]));
        else if (stays_integer)
            array_set_integer(result, i, rule->integer(x->integer[i]));
        else
            array_set_real(result, i, rule->real(x->real[i]));
    }
    return result;
}

array *naive_unary(const char *op, array *x) {
    if (x->dtype == TJ_BOOL && strcmp(op, "bitwise_not") == 0)
        op = "logical_not";
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, op) == 0)
            return apply(&rules[i], x);
    }
    fail_msg("no unary op is called %s", op);
    return NULL;
}

naive_real_form naive_real_unary_form(const char *op) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, op) == 0)
            return (naive_real_form){.unary = rules[i].real};
    }
    fail_msg("no op is called %s", op);
    return (naive_real_form){NULL, NULL};
}

/* The rectifiers let values above a threshold through and bend the rest. */
static array *rectify(array *x, double threshold, array *bent) {
    array *passes = naive_binary("gt", x, naive_float(threshold));
    return naive_cast(naive_where(passes, x, bent), x->dtype);
}

array *naive_leaky_relu(array *x, double negative_slope) {
    return rectify(x, 0, naive_mul(naive_cast(x, TJ_F64), naive_float(negative_slope)));
}

array *naive_elu(array *x, double alpha) {
    array *curve = naive_unary("expm1", naive_cast(x, TJ_F64));
    return rectify(x, 0, naive_mul(curve, naive_float(alpha)));
}

array *naive_softplus(array *x, double beta, double threshold) {
    array *scaled = naive_mul(naive_cast(x, TJ_F64), naive_float(beta));
    array *curve = naive_unary("log1p", naive_unary("exp", scaled));
    return rectify(x, threshold / beta, naive_div(curve, naive_float(beta)));
}
