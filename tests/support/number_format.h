/* What each dtype can hold, worked out by arithmetic so that it shares no bit tricks with the
 * library. */
#pragma once

#include "testing.h"

bool is_floating(tj_dtype dtype);
size_t bytes_per_element(tj_dtype dtype);

/* Rounds to the nearest value of a floating dtype, ties to even. As in PyTorch, the way to a 16-bit
 * dtype leads through float32. */
double round_to_dtype(double value, tj_dtype dtype);
/* Keeps the low bits that an integer dtype has room for. */
int64_t wrap_to_dtype(int64_t value, tj_dtype dtype);

/* `dtype` is TJ_F16 or TJ_BF16. */
double half_from_bits(uint16_t bits, tj_dtype dtype);
uint16_t half_to_bits(double value, tj_dtype dtype);
