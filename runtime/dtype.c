#include "runtime/dtype.h"

#include <math.h>

#include "runtime/common.h"
#include "runtime/error.h"

typedef struct {
    const char *name;
    size_t size;
    DtypeKind kind;
    bool is_signed;
} DtypeInfo;

static const DtypeInfo DTYPES[] = {
    [TJ_F32] = {"float32", 4, KIND_FLOAT, true},
    [TJ_F64] = {"float64", 8, KIND_FLOAT, true},
    [TJ_F16] = {"float16", 2, KIND_FLOAT, true},
    [TJ_BF16] = {"bfloat16", 2, KIND_FLOAT, true},
    [TJ_I8] = {"int8", 1, KIND_INTEGER, true},
    [TJ_I16] = {"int16", 2, KIND_INTEGER, true},
    [TJ_I32] = {"int32", 4, KIND_INTEGER, true},
    [TJ_I64] = {"int64", 8, KIND_INTEGER, true},
    [TJ_U8] = {"uint8", 1, KIND_INTEGER, false},
    [TJ_BOOL] = {"bool", 1, KIND_BOOL, false},
    [TJ_C64] = {"complex64", 8, KIND_COMPLEX, true},
    [TJ_C128] = {"complex128", 16, KIND_COMPLEX, true},
    [TJ_U16] = {"uint16", 2, KIND_INTEGER, false},
    [TJ_U32] = {"uint32", 4, KIND_INTEGER, false},
    [TJ_U64] = {"uint64", 8, KIND_INTEGER, false},
};

typedef struct {
    int fraction_bits;
    int bias;
} NarrowFormat;

static NarrowFormat narrow_format(tj_dtype dtype) {
    return dtype == TJ_F16 ? (NarrowFormat){10, 15} : (NarrowFormat){7, 127};
}

static bool is_known(tj_dtype dtype) {
    return (int)dtype >= 0 && (int)dtype < LENGTH(DTYPES);
}

const char *tj_dtype_name(tj_dtype dtype) {
    return is_known(dtype) ? DTYPES[dtype].name : "unknown";
}

size_t tj_dtype_size(tj_dtype dtype) {
    return is_known(dtype) ? DTYPES[dtype].size : 0;
}

DtypeKind dtype_kind(tj_dtype dtype) {
    return DTYPES[dtype].kind;
}

bool dtype_is_float(tj_dtype dtype) {
    return dtype_kind(dtype) == KIND_FLOAT;
}

bool dtype_is_complex(tj_dtype dtype) {
    return dtype_kind(dtype) == KIND_COMPLEX;
}

bool dtype_is_inexact(tj_dtype dtype) {
    return dtype_kind(dtype) >= KIND_FLOAT;
}

tj_dtype dtype_of_parts(tj_dtype dtype) {
    return dtype == TJ_C64 ? TJ_F32 : dtype == TJ_C128 ? TJ_F64 : dtype;
}

tj_dtype dtype_as_complex(tj_dtype dtype) {
    return dtype_of_parts(dtype) == TJ_F64 ? TJ_C128 : TJ_C64;
}

bool dtype_is_signed(tj_dtype dtype) {
    return DTYPES[dtype].is_signed;
}

bool dtype_is_narrow_float(tj_dtype dtype) {
    return dtype == TJ_F16 || dtype == TJ_BF16;
}

tj_dtype dtype_for_arithmetic(tj_dtype dtype) {
    return dtype_is_narrow_float(dtype) ? TJ_F32 : dtype;
}

static bool is_wide_unsigned(tj_dtype dtype) {
    return !dtype_is_signed(dtype) && DTYPES[dtype].size > 1;
}

bool dtypes_mix(tj_dtype a, tj_dtype b) {
    return a == b || dtype_is_float(a) || dtype_is_float(b) ||
           !(is_wide_unsigned(a) || is_wide_unsigned(b));
}

tj_dtype dtype_promote(tj_dtype a, tj_dtype b) {
    if (dtype_is_complex(a) || dtype_is_complex(b)) {
        return dtype_as_complex(dtype_of_parts(a) == TJ_F64 ? a : b);
    }
    if (dtype_kind(a) != dtype_kind(b)) {
        return dtype_kind(a) > dtype_kind(b) ? a : b;
    }
    if (a == b || DTYPES[a].size != DTYPES[b].size) {
        return DTYPES[a].size > DTYPES[b].size ? a : b;
    }
    /* Neither holds the other: float16 with bfloat16, or int8 with uint8. */
    return dtype_is_float(a) ? TJ_F32 : TJ_I16;
}

tj_status dtype_check(const char *function, tj_dtype dtype) {
    if (!is_known(dtype)) {
        return fail(TJ_INVALID, "%s: %d is not a dtype", function, (int)dtype);
    }
    return TJ_OK;
}

tj_dtype dtype_for_truncation(tj_dtype dtype) {
    return DTYPES[dtype].size == 8 || dtype == TJ_U32 ? TJ_I64 : TJ_I32;
}

bool dtype_fits_size(tj_dtype dtype) {
    return dtype_kind(dtype) == KIND_INTEGER && dtype != TJ_U64;
}

int64_t dtype_highest(tj_dtype dtype) {
    if (dtype == TJ_BOOL) {
        return 1;
    }
    return (int64_t)(UINT64_MAX >> (64 - 8 * DTYPES[dtype].size + dtype_is_signed(dtype)));
}

int64_t dtype_lowest(tj_dtype dtype) {
    return dtype_is_signed(dtype) ? -dtype_highest(dtype) - 1 : 0;
}

static double decode_narrow(tj_dtype dtype, uint16_t bits) {
    NarrowFormat format = narrow_format(dtype);
    int exponent = (bits & 0x7fff) >> format.fraction_bits;
    int fraction = bits & ((1 << format.fraction_bits) - 1);
    double magnitude;
    if (exponent == 2 * format.bias + 1) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (exponent == 0) {
        magnitude = ldexp(fraction, 1 - format.bias - format.fraction_bits);
    } else {
        int significand = fraction + (1 << format.fraction_bits);
        magnitude = ldexp(significand, exponent - format.bias - format.fraction_bits);
    }
    return bits & 0x8000 ? -magnitude : magnitude;
}

uint16_t dtype_narrow_bits(tj_dtype dtype, double value) {
    NarrowFormat format = narrow_format(dtype);
    int sign = signbit(value) ? 0x8000 : 0;
    int64_t infinity = (int64_t)(2 * format.bias + 1) << format.fraction_bits;
    if (!isfinite(value)) {
        return (uint16_t)(sign | (isnan(value) ? 0x7fff : infinity));
    }
    int exponent = (int)max_i64(value == 0 ? INT32_MIN : ilogb(value), 1 - format.bias);
    int64_t significand = llrint(ldexp(fabs(value), format.fraction_bits - exponent));
    /* The significand's leading one carries into the exponent field. */
    int64_t bits = ((int64_t)(exponent + format.bias - 1) << format.fraction_bits) + significand;
    return (uint16_t)(sign | min_i64(bits, infinity));
}

int64_t dtype_load_word(tj_dtype dtype, const void *element) {
    union {
        float f32;
        uint8_t u8;
        uint16_t u16;
        int32_t i32;
        int64_t i64;
    } raw = {.i64 = 0};
    dtype = dtype_of_parts(dtype);
    memcpy(&raw, element, DTYPES[dtype].size);
    switch (dtype) {
    case TJ_F32:
        return bits_of_double(raw.f32);
    case TJ_F16:
    case TJ_BF16:
        return bits_of_double(decode_narrow(dtype, raw.u16));
    case TJ_I8:
    case TJ_U8:
    case TJ_BOOL:
        return dtype_convert_word(raw.u8, TJ_I64, dtype);
    case TJ_I16:
        return (int16_t)raw.u16;
    case TJ_I32:
        return raw.i32;
    default:
        return raw.i64;
    }
}

int64_t dtype_load_part(tj_dtype dtype, const void *element, int part) {
    size_t offset = (size_t)part * DTYPES[dtype_of_parts(dtype)].size;
    return dtype_load_word(dtype, (const char *)element + offset);
}

static int64_t wrap_integer(int64_t value, tj_dtype dtype) {
    int unused_bits = 64 - 8 * (int)DTYPES[dtype].size;
    uint64_t shifted = (uint64_t)value << unused_bits;
    return dtype_is_signed(dtype) ? (int64_t)shifted >> unused_bits
                                  : (int64_t)(shifted >> unused_bits);
}

/* C leaves a float beyond the integer's range undefined; here it saturates, and NaN gives 0. */
static int64_t truncate_float(double value, tj_dtype dtype) {
    tj_dtype through = dtype_for_truncation(dtype);
    if (dtype == TJ_U64 && value >= 0x1p63) {
        return value >= 0x1p64 ? dtype_highest(dtype) : (int64_t)(uint64_t)value;
    }
    if (isnan(value)) {
        return 0;
    }
    if (value <= (double)dtype_lowest(through)) {
        return dtype_lowest(through);
    }
    return value >= (double)dtype_highest(through) ? dtype_highest(through) : (int64_t)value;
}

/* The way through a double would round twice. */
static float round_integer(int64_t word, tj_dtype dtype) {
    return dtype == TJ_U64 ? (float)(uint64_t)word : (float)word;
}

int64_t dtype_convert_word(int64_t word, tj_dtype from, tj_dtype to) {
    bool from_float = dtype_is_inexact(from);
    to = dtype_of_parts(to);
    double whole = from == TJ_U64 ? (double)(uint64_t)word : (double)word;
    double real = from_float ? double_of_bits(word) : whole;
    if (to == TJ_BOOL) {
        return real != 0;
    }
    if (!dtype_is_float(to)) {
        return wrap_integer(from_float ? truncate_float(real, to) : word, to);
    }
    if (to == TJ_F64) {
        return bits_of_double(real);
    }
    float single = from_float ? (float)real : round_integer(word, from);
    if (to == TJ_F32) {
        return bits_of_double(single);
    }
    return bits_of_double(decode_narrow(to, dtype_narrow_bits(to, single)));
}
