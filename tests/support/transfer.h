/* Moves values between arrays and tensors, without any of the library's ops. */
#pragma once

#include "array.h"

typedef enum {
    LAYOUT_CONTIGUOUS,
    LAYOUT_TRANSPOSED, /* the last two dimensions are swapped in memory */
    LAYOUT_STEPPED,    /* every other element, with a gap after each row */
    LAYOUT_EXPANDED,   /* stride 0 in the first dimension, along which the values must repeat */
    LAYOUT_MISALIGNED, /* contiguous, one element past an aligned address */
    LAYOUT_COUNT
} memory_layout;

extern const char *const layout_names[LAYOUT_COUNT];

/* Writes one of the values at an offset that counts elements. */
void store_element(void *memory, int64_t offset, const array *values, int64_t index);

/* The tensor is on the back end's device. */
tj_tensor *tensor_from_array(const array *values, memory_layout layout);
array *array_from_tensor(const tj_tensor *tensor);
