/* Elementwise ops of several operands, which broadcast and promote. */
#include "naive.h"

#include <math.h>
#include <string.h>

static double real_add(double a, double b) {
    return a + b;
}

static double real_sub(double a, double b) {
    return a - b;
}

static double real_mul(double a, double b) {
    return a * b;
}

static double real_div(double a, double b) {
    return a / b;
}

static double real_maximum(double a, double b) {
    return isnan(a) || a > b ? a : b;
}

static double real_minimum(double a, double b) {
    return isnan(a) || a < b ? a : b;
}

static double real_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Not floor(a / b): that quotient may have been rounded up to a whole number. */
static double real_floor_divide(double a, double b) {
    if (b == 0)
        return a / b;
    double rest = fmod(a, b);
    double quotient = nearbyint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? copysign(0, a / b) : quotient;
}

/* Integer arithmetic is unsigned here, so that it wraps where C would leave it undefined. */
static int64_t integer_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t integer_sub(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static int64_t integer_mul(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static int64_t integer_maximum(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static int64_t integer_minimum(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static int64_t integer_and(int64_t a, int64_t b) {
    return a & b;
}

static int64_t integer_or(int64_t a, int64_t b) {
    return a | b;
}

static int64_t integer_xor(int64_t a, int64_t b) {
    return a ^ b;
}

static int64_t integer_fmod(int64_t a, int64_t b) {
    return b == -1 ? 0 : a % b;
}

static int64_t integer_remainder(int64_t a, int64_t b) {
    int64_t rest = integer_fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t integer_floor_divide(int64_t a, int64_t b) {
    if (b == -1)
        return integer_sub(0, a);
    return a / b - (integer_remainder(a, b) != a % b);
}

static int64_t integer_pow(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t power = 1;
    for (int64_t i = 0; i < (exponent < 0 ? -exponent : exponent); i++)
        power = integer_mul(power, base);
    return power;
}

static uint64_t unsigned_divide(uint64_t a, uint64_t b) {
    return a / b;
}

static uint64_t unsigned_remainder(uint64_t a, uint64_t b) {
    return a % b;
}

static uint64_t unsigned_maximum(uint64_t a, uint64_t b) {
    return a > b ? a : b;
}

static uint64_t unsigned_minimum(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

/* The ways in which two values can compare. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
    UNORDERED = 8
};

/* Arithmetic without an integer form turns integers into float32. */
typedef struct {
    const char *name;
    double (*real)(double a, double b);
    int64_t (*integer)(int64_t a, int64_t b);
    uint64_t (*uint64)(uint64_t a, uint64_t b); /* where the sign matters */
    int true_when;                              /* for a comparison */
    bool is_logical;                            /* the operands are first cast to bool */
} binary_rule;

static const binary_rule rules[] = {
    {"add", .real = real_add, .integer = integer_add},
    {"sub", .real = real_sub, .integer = integer_sub},
    {"mul", .real = real_mul, .integer = integer_mul},
    {"floor_divide", .real = real_floor_divide, .integer = integer_floor_divide,
     .uint64 = unsigned_divide},
    {"remainder", .real = real_remainder, .integer = integer_remainder,
     .uint64 = unsigned_remainder},
    {"maximum", .real = real_maximum, .integer = integer_maximum, .uint64 = unsigned_maximum},
    {"minimum", .real = real_minimum, .integer = integer_minimum, .uint64 = unsigned_minimum},
    {"fmod", .real = fmod, .integer = integer_fmod, .uint64 = unsigned_remainder},
    {"pow", .real = pow, .integer = integer_pow},
    {"div", .real = real_div},
    {"atan2", .real = atan2},
    {"eq", .true_when = EQUAL},
    {"ne", .true_when = LESS | GREATER | UNORDERED},
    {"lt", .true_when = LESS},
    {"le", .true_when = LESS | EQUAL},
    {"gt", .true_when = GREATER},
    {"ge", .true_when = GREATER | EQUAL},
    {"bitwise_and", .integer = integer_and},
    {"bitwise_or", .integer = integer_or},
    {"bitwise_xor", .integer = integer_xor},
    {"logical_and", .integer = integer_and, .is_logical = true},
    {"logical_or", .integer = integer_or, .is_logical = true},
    {"logical_xor", .integer = integer_xor, .is_logical = true},
};

static int compare(const array *a, const array *b, int64_t i) {
    if (a->integer ? a->integer[i] == b->integer[i] : a->real[i] == b->real[i])
        return EQUAL;
    if (a->integer ? integer_is_less(a->dtype, a->integer[i], b->integer[i])
                   : a->real[i] < b->real[i])
        return LESS;
    return isnan(a->real[i]) || isnan(b->real[i]) ? UNORDERED : GREATER;
}

static tj_dtype operand_type(const binary_rule *rule, array *a, array *b) {
    if (rule->is_logical)
        return TJ_BOOL;
    tj_dtype promoted = naive_result_type((array *[]){a, b}, 2);
    return rule->integer || rule->true_when ? promoted : naive_floating_type(promoted);
}

static array *apply(const binary_rule *rule, array *a, array *b) {
    tj_dtype dtype = operand_type(rule, a, b);
    extents shape = naive_broadcast_shape(a->shape, b->shape);
    a = naive_expand(naive_cast(a, dtype), shape);
    b = naive_expand(naive_cast(b, dtype), shape);

    array *result = array_new(rule->true_when ? TJ_BOOL : dtype, shape);
    for (int64_t i = 0; i < result->count; i++) {
        if (rule->true_when)
            array_set_integer(result, i, compare(a, b, i) & rule->true_when);
        else if (is_floating(dtype))
            array_set_real(result, i, rule->real(a->real[i], b->real[i]));
        else if (dtype == TJ_U64 && rule->uint64)
            array_set_integer(
                result, i, (int64_t)rule->uint64((uint64_t)a->integer[i], (uint64_t)b->integer[i]));
        else
            array_set_integer(result, i, rule->integer(a->integer[i], b->integer[i]));
    }
    return result;
}

array *naive_binary(const char *op, array *a, array *b) {
    /* PyTorch takes a square root here, which differs from C's pow at -0 and -infinity. */
    if (strcmp(op, "pow") == 0 && b->is_number && b->real[0] == 0.5)
        return naive_unary("sqrt", a);
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, op) == 0)
            return apply(&rules[i], a, b);
    }
    fail_msg("no binary op is called %s", op);
    return NULL;
}

naive_real_form naive_real_form_of(const char *op) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, op) == 0)
            return (naive_real_form){.binary = rules[i].real};
    }
    return naive_real_unary_form(op);
}

array *naive_add(array *a, array *b) {
    return naive_binary("add", a, b);
}

array *naive_sub(array *a, array *b) {
    return naive_binary("sub", a, b);
}

array *naive_mul(array *a, array *b) {
    return naive_binary("mul", a, b);
}

array *naive_div(array *a, array *b) {
    return naive_binary("div", a, b);
}

array *naive_where(array *condition, array *a, array *b) {
    extents shape = naive_broadcast_shape(a->shape, b->shape);
    shape = naive_broadcast_shape(shape, condition->shape);
    array *result = array_new(naive_result_type((array *[]){a, b}, 2), shape);
    condition = naive_expand(condition, shape);
    a = naive_expand(a, shape);
    b = naive_expand(b, shape);
    for (int64_t i = 0; i < result->count; i++)
        array_copy_element(result, i, condition->integer[i] ? a : b, i);
    return result;
}

array *naive_clamp(array *x, array *min, array *max) {
    tj_dtype dtype = naive_result_type((array *[]){x, min, max}, 3);
    if (min)
        x = naive_binary("maximum", naive_cast(x, dtype), naive_cast(min, dtype));
    if (max)
        x = naive_binary("minimum", naive_cast(x, dtype), naive_cast(max, dtype));
    return x;
}
