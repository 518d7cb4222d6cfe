/* Running sums and products along the middle dimension of row-major [outer, length, inner].
 *
 * Where the lines are too few to fill the machine, each is cut into parts: one launch writes the
 * parts' totals, and a second starts each part from the totals before it. The parts depend on sizes
 * alone, so results do not depend on the number of threads. */
#pragma once

#include "runtime/plan.h"

/* Every field is a word, so that a plan fills it in. CUDA source repeats the list. */
#define SCAN_FIELDS                                                                                \
    const void *x;                                                                                 \
    void *result;                                                                                  \
    void *totals; /* [outer, parts, inner], as doubles or int64 */                                 \
    int64_t outer;                                                                                 \
    int64_t length;                                                                                \
    int64_t inner;                                                                                 \
    int64_t parts;                                                                                 \
    int64_t part_length;                                                                           \
    int64_t only_totals;                                                                           \
    int64_t dtype; /* float32, float64 or int64 */                                                 \
    int64_t is_product;                                                                            \
    int64_t bands_per_task; /* CPU */                                                              \
    int64_t by_warps;       /* CUDA: a warp takes a part of a line, instead of a thread */

typedef struct {
    SCAN_FIELDS
} Scan;

/* The CPU walks one part of this many adjacent lines together: a band. */
enum {
    SCAN_BAND_WIDTH = 512
};

CpuKernel scan_on_cpu;
