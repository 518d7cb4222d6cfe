/* What each dtype is, and how two of them promote. */
#pragma once

#include <tracejit/tensor.h>

/* In promotion a later kind wins over an earlier one. */
typedef enum {
    KIND_BOOL,
    KIND_INTEGER,
    KIND_FLOAT,
    KIND_COMPLEX
} DtypeKind;

DtypeKind dtype_kind(tj_dtype dtype);
bool dtype_is_float(tj_dtype dtype);
bool dtype_is_complex(tj_dtype dtype);
/* Float or complex: the dtypes that have gradients. */
bool dtype_is_inexact(tj_dtype dtype);
/* That of the real and the imaginary part. Any dtype but a complex one is its own. */
tj_dtype dtype_of_parts(tj_dtype dtype);
/* The narrowest complex dtype that holds a float or complex one. */
tj_dtype dtype_as_complex(tj_dtype dtype);
bool dtype_is_signed(tj_dtype dtype);
/* float16 and bfloat16 are only stored and moved; arithmetic on them is done in float32. */
bool dtype_is_narrow_float(tj_dtype dtype);
tj_dtype dtype_for_arithmetic(tj_dtype dtype);
/* A float reaches an integer dtype through this signed one, and then wraps. Only uint64 has values
 * beyond it. */
tj_dtype dtype_for_truncation(tj_dtype dtype);
/* As in PyTorch, uint16, uint32 and uint64 mix with no other integer dtype, nor with bool. */
bool dtypes_mix(tj_dtype a, tj_dtype b);
/* For dtypes that mix. */
tj_dtype dtype_promote(tj_dtype a, tj_dtype b);
tj_status dtype_check(const char *function, tj_dtype dtype);

/* Whether the dtype is an integer one and a size can hold each of its values. */
bool dtype_fits_size(tj_dtype dtype);

/* The range of an integer or bool dtype, as words: the highest uint64 is -1. */
int64_t dtype_lowest(tj_dtype dtype);
int64_t dtype_highest(tj_dtype dtype);

/* One element widened to a word: an integer's value, the bits of a uint64, or the bits of a float
 * as a double. A complex word is the real part alone. */
int64_t dtype_load_word(tj_dtype dtype, const void *element);
/* Part 0 is that word, and part 1 the imaginary part of a complex element. */
int64_t dtype_load_part(tj_dtype dtype, const void *element, int part);
/* Converts a word between dtypes, rounding or wrapping as a kernel's cast does. */
int64_t dtype_convert_word(int64_t word, tj_dtype from, tj_dtype to);
/* The 16 stored bits of a value that a narrow float holds exactly. */
uint16_t dtype_narrow_bits(tj_dtype dtype, double value);
