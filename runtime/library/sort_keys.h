/* Unsigned keys in the order of the values. NaN is the largest value, and -0 equals 0. */
#pragma once

#include <math.h>

#include "runtime/common.h"

static inline uint64_t key_of_real(double value) {
    uint64_t bits = (uint64_t)bits_of_double(value + 0.0);
    uint64_t flipped = (uint64_t)((int64_t)bits >> 63) | UINT64_C(1) << 63;
    return isnan(value) ? UINT64_MAX : bits ^ flipped;
}

static inline uint64_t key_of_integer(int64_t value) {
    return (uint64_t)value ^ UINT64_C(1) << 63;
}
