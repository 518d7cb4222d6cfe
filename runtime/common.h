/* Small helpers that every layer uses. */
#pragma once

#include <stdint.h>
#include <string.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define BIT(index) (UINT32_C(1) << (index))

/* A short string returned by value, for use as a printf argument: device_label(d).text */
typedef struct {
    char text[256];
} Label;

static inline int64_t min_i64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t max_i64(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* Rounds down. A zero divisor gives 0: it only arises in the sizes of empty tensors, or behind a
 * guard that fails. */
static inline int64_t floor_div_i64(int64_t a, int64_t b) {
    if (b == 0 || b == -1) {
        return (int64_t)((uint64_t)a * (uint64_t)b);
    }
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t floor_mod_i64(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a - (uint64_t)floor_div_i64(a, b) * (uint64_t)b);
}

static inline int64_t bits_of_double(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_bits(int64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
