#include "number_format.h"

#include <math.h>

enum {
    HALF_SIGN = 0x8000,
    HALF_MAGNITUDE = 0x7fff
};

bool is_floating(tj_dtype dtype) {
    return dtype == TJ_F32 || dtype == TJ_F64 || dtype == TJ_F16 || dtype == TJ_BF16;
}

size_t bytes_per_element(tj_dtype dtype) {
    static const size_t bytes[] = {
        [TJ_F32] = 4, [TJ_F64] = 8, [TJ_F16] = 2, [TJ_BF16] = 2, [TJ_I8] = 1,
        [TJ_I16] = 2, [TJ_I32] = 4, [TJ_I64] = 8, [TJ_U8] = 1,   [TJ_BOOL] = 1,
        [TJ_U16] = 2, [TJ_U32] = 4, [TJ_U64] = 8,
    };
    return bytes[dtype];
}

static int fraction_bits(tj_dtype half) {
    return half == TJ_F16 ? 10 : 7;
}

static int exponent_bias(tj_dtype half) {
    return half == TJ_F16 ? 15 : 127;
}

static int infinity_bits(tj_dtype half) {
    return (2 * exponent_bias(half) + 1) << fraction_bits(half);
}

/* Subnormals and zero are spaced like the smallest normal numbers, so they share that exponent. */
static int exponent_of(double value, tj_dtype half) {
    int smallest = 1 - exponent_bias(half);
    return fabs(value) < ldexp(1, smallest) ? smallest : ilogb(value);
}

static double round_to_half(double value, tj_dtype half) {
    if (!isfinite(value))
        return value;
    double spacing = ldexp(1, exponent_of(value, half) - fraction_bits(half));
    double rounded = nearbyint(value / spacing) * spacing;
    return exponent_of(rounded, half) > exponent_bias(half) ? copysign(INFINITY, value) : rounded;
}

double round_to_dtype(double value, tj_dtype dtype) {
    if (dtype == TJ_F64)
        return value;
    return dtype == TJ_F32 ? (float)value : round_to_half((float)value, dtype);
}

int64_t wrap_to_dtype(int64_t value, tj_dtype dtype) {
    switch (dtype) {
    case TJ_BOOL:
        return value != 0;
    case TJ_U8:
        return (uint8_t)value;
    case TJ_U16:
        return (uint16_t)value;
    case TJ_U32:
        return (uint32_t)value;
    case TJ_I8:
        return (int8_t)value;
    case TJ_I16:
        return (int16_t)value;
    case TJ_I32:
        return (int32_t)value;
    default:
        return value;
    }
}

double half_from_bits(uint16_t bits, tj_dtype dtype) {
    double sign = bits & HALF_SIGN ? -1 : 1;
    int magnitude = bits & HALF_MAGNITUDE;
    if (magnitude >= infinity_bits(dtype))
        return magnitude == infinity_bits(dtype) ? sign * INFINITY : NAN;

    int one = 1 << fraction_bits(dtype);
    bool is_subnormal = magnitude < one;
    int significand = is_subnormal ? magnitude : one + magnitude % one;
    int exponent = (is_subnormal ? 1 : magnitude / one) - exponent_bias(dtype);
    return sign * ldexp(significand, exponent - fraction_bits(dtype));
}

uint16_t half_to_bits(double value, tj_dtype dtype) {
    double rounded = round_to_dtype(value, dtype);
    int sign = signbit(rounded) ? HALF_SIGN : 0;
    if (isnan(rounded))
        return HALF_MAGNITUDE;
    if (isinf(rounded))
        return (uint16_t)(sign | infinity_bits(dtype));

    /* The significand's leading one, if it has one, carries into the exponent field. */
    int exponent = exponent_of(rounded, dtype);
    int significand = (int)ldexp(fabs(rounded), fraction_bits(dtype) - exponent);
    int field = (exponent + exponent_bias(dtype) - 1) << fraction_bits(dtype);
    return (uint16_t)(sign | (field + significand));
}
