/* The positions of a row-major matrix's rows in stable dictionary order, by merging. */
#pragma once

#include "runtime/plan.h"

/* Every field is a word, so that a plan fills it in. CUDA source repeats the list. */
#define LEXSORT_FIELDS                                                                             \
    const void *x;                                                                                 \
    int64_t *result;                                                                               \
    int64_t *spare; /* as long as the result */                                                    \
    int64_t rows;                                                                                  \
    int64_t columns;                                                                               \
    int64_t dtype;       /* float32, float64, int32 or int64 */                                    \
    const int64_t *runs; /* CUDA: what the launch before wrote to its `spare` */                   \
    int64_t span;        /* CUDA: the length of those runs */

typedef struct {
    LEXSORT_FIELDS
} Lexsort;

/* By each launch on CUDA. */
enum {
    LEXSORT_MERGED_RUNS = 4
};

CpuKernel lexsort_on_cpu;
