/* The first `count` positions of a stable sort along the middle dimension of row-major
 * [outer, length, inner]. NaN is the largest value, and -0 equals 0. */
#pragma once

#include "runtime/plan.h"

/* Every field is a word, so that a plan fills it in. CUDA source repeats the list. */
#define SORT_FIELDS                                                                                \
    const void *x;                                                                                 \
    int64_t *result; /* [outer, count, inner] */                                                   \
    void *values;    /* CUDA: the elements at those positions, or NULL */                          \
    int64_t outer;                                                                                 \
    int64_t length;                                                                                \
    int64_t inner;                                                                                 \
    int64_t count;                                                                                 \
    int64_t descending;                                                                            \
    int64_t dtype; /* float32, float64, int32, int64 */

#define ARGSORT_FIELDS                                                                             \
    SORT_FIELDS                                                                                    \
    int64_t lines_per_task; /* CPU */                                                              \
    int64_t capacity;       /* CPU: the candidates in each half of the scratch */                  \
    int64_t span;           /* CUDA: the elements behind each run that a launch sorts or merges */ \
    int64_t is_last;        /* CUDA: whether it writes the result, instead of longer runs */       \
    const void *runs;                                                                              \
    int64_t runs_pitch; /* candidates for each line */                                             \
    void *new_runs;                                                                                \
    int64_t new_runs_pitch;

typedef struct {
    ARGSORT_FIELDS
} Argsort;

/* The smaller key comes first. */
typedef struct {
    uint64_t key;
    int64_t position;
} Candidate;

/* On CUDA a block sorts a run of elements, and each later launch merges a warp's worth of runs. */
enum {
    ARGSORT_RUN = 2048,
    ARGSORT_MERGED_RUNS = 32
};

CpuKernel argsort_on_cpu;
