#include "ir/literal.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    DOUBLE_FRACTION_BITS = 52
};

static int fraction_bits(tj_dtype dtype) {
    static const int BITS[] = {[TJ_F32] = 23, [TJ_F64] = 52, [TJ_F16] = 10, [TJ_BF16] = 7};
    return BITS[dtype];
}

static uint64_t low_bits(int count) {
    return (UINT64_C(1) << count) - 1;
}

static int sign_position(tj_dtype dtype) {
    return 8 * (int)tj_dtype_size(dtype) - 1;
}

static uint64_t fraction_of_nan(tj_dtype dtype, int64_t word) {
    uint64_t fraction = (uint64_t)word & low_bits(DOUBLE_FRACTION_BITS);
    return fraction >> (DOUBLE_FRACTION_BITS - fraction_bits(dtype));
}

bool nan_with_fraction(uint64_t fraction, tj_dtype dtype, int64_t *word) {
    if (fraction == 0 || fraction > low_bits(fraction_bits(dtype))) {
        return false;
    }
    fraction <<= DOUBLE_FRACTION_BITS - fraction_bits(dtype);
    *word = bits_of_double(INFINITY) | (int64_t)fraction;
    return true;
}

int64_t word_of_element(tj_dtype dtype, const void *element) {
    int64_t word = dtype_load_word(dtype, element);
    if (dtype_is_float(dtype) && isnan(double_of_bits(word))) {
        uint64_t bits = 0;
        memcpy(&bits, element, tj_dtype_size(dtype));
        nan_with_fraction(bits & low_bits(fraction_bits(dtype)), dtype, &word);
        word |= bits >> sign_position(dtype) ? INT64_MIN : 0;
    }
    return word;
}

static uint64_t float_bits(tj_dtype dtype, int64_t word) {
    double value = double_of_bits(word);
    if (isnan(value)) {
        uint64_t exponent = low_bits(sign_position(dtype)) & ~low_bits(fraction_bits(dtype));
        uint64_t sign = (uint64_t)(word < 0) << sign_position(dtype);
        return sign | exponent | fraction_of_nan(dtype, word);
    }
    if (dtype == TJ_F32) {
        uint32_t bits;
        memcpy(&bits, &(float){(float)value}, sizeof bits);
        return bits;
    }
    return dtype == TJ_F64 ? (uint64_t)word : dtype_narrow_bits(dtype, value);
}

void word_to_element(tj_dtype dtype, int64_t word, void *element) {
    uint64_t bits = dtype_is_float(dtype) ? float_bits(dtype, word) : (uint64_t)word;
    memcpy(element, &bits, tj_dtype_size(dtype));
}

/* Makes this thread's decimal mark a point, and gives the locale to go back to. */
static locale_t enter_c_locale(void) {
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale) {
        abandon(TJ_NO_MEMORY, "out of memory for a locale");
    }
    return uselocale(c_locale);
}

static void leave_c_locale(locale_t previous) {
    freelocale(uselocale(previous));
}

const char *decimal_text(Arena *arena, double value, int decimals, bool is_scientific) {
    Label digits;
    locale_t previous = enter_c_locale();
    snprintf(digits.text, sizeof digits.text, is_scientific ? "%#.*e" : "%#.*f", decimals, value);
    leave_c_locale(previous);
    return arena_string(arena, digits.text);
}

bool float_parse(const char *digits, tj_dtype dtype, int64_t *word) {
    char *end;
    locale_t previous = enter_c_locale();
    double value = strtod(digits, &end);
    leave_c_locale(previous);
    *word = dtype_convert_word(bits_of_double(value), TJ_F64, dtype);
    bool overflows = isinf(double_of_bits(*word)) && !is_name_start(digits[0]);
    return end != digits && *end == '\0' && !overflows;
}

static void print_nan(Text *text, tj_dtype dtype, int64_t word) {
    text_add(text, "%snan", word < 0 ? "-" : "");
    if ((word & INT64_MAX) != bits_of_double(NAN)) {
        text_add(text, "(0x%" PRIx64 ")", fraction_of_nan(dtype, word));
    }
}

static void print_real(Text *text, tj_dtype dtype, int64_t word) {
    char digits[32];
    locale_t previous = enter_c_locale();
    for (int precision = 6; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, double_of_bits(word));
        if (dtype_convert_word(bits_of_double(strtod(digits, NULL)), TJ_F64, dtype) == word) {
            break;
        }
    }
    leave_c_locale(previous);
    text_add(text, "%s", digits);
}

void word_print(Text *text, tj_dtype dtype, int64_t word) {
    dtype = dtype_of_parts(dtype);
    if (dtype == TJ_BOOL) {
        text_add(text, "%s", word ? "true" : "false");
    } else if (dtype == TJ_U64) {
        text_add(text, "%" PRIu64, (uint64_t)word);
    } else if (!dtype_is_float(dtype)) {
        text_add(text, "%" PRId64, word);
    } else if (isnan(double_of_bits(word))) {
        print_nan(text, dtype, word);
    } else {
        print_real(text, dtype, word);
    }
}

/* Not <ctype.h>, whose letters depend on the locale. */
bool is_digit(int character) {
    return character >= '0' && character <= '9';
}

bool is_name_start(int character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           character == '_';
}

bool is_name_part(int character) {
    return is_name_start(character) || is_digit(character) || character == '.';
}

bool is_plain_name(const char *name) {
    const char *end = name;
    while (is_name_part(*end)) {
        end++;
    }
    return is_name_start(name[0]) && *end == '\0';
}

const char *quoted(Arena *arena, const char *text) {
    Text result = {.arena = arena};
    text_add(&result, "\"");
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        if (*byte < ' ' || *byte == 0x7f) {
            text_add(&result, "\\x%02x", *byte);
        } else {
            text_add(&result, "%s%c", *byte == '"' || *byte == '\\' ? "\\" : "", *byte);
        }
    }
    text_add(&result, "\"");
    return text_string(&result);
}

const char *name_spelling(Arena *arena, const char *name) {
    return is_plain_name(name) ? name : quoted(arena, name);
}
