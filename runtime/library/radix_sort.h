/* What argsort.h describes, for long lines: a stable pass for each byte of the keys, lowest first.
 *
 * A line is cut into parts. One launch counts each part's digits, and a later one moves its
 * items to where the counts before them say. A byte that is the same in all keys takes no pass, so
 * small integers sort faster. Positions have 32 bits. */
#pragma once

#include "runtime/library/argsort.h"

#define RADIX_SORT_FIELDS                                                                          \
    SORT_FIELDS                                                                                    \
    int64_t parts;                                                                                 \
    int64_t part_length;                                                                           \
    int64_t pass;                                                                                  \
    void *items;       /* two copies of every line's keys and positions */                         \
    uint32_t *counts;  /* [lines, parts, digits] */                                                \
    uint64_t *varying; /* the bits in which keys differ: CPU, for each part; CUDA, just one */     \
    uint32_t *totals;  /* CUDA: the counts of groups of parts, [passes, lines, groups, digits] */  \
    int64_t groups;                                                                                \
    int64_t group_parts;                                                                           \
    int64_t total_count;                                                                           \
    int64_t stage; /* CPU */

typedef struct {
    RADIX_SORT_FIELDS
} RadixSort;

enum {
    RADIX_DIGITS = 256,
    RADIX_PART_BYTES = 16384 /* CUDA: of keys */
};

/* A CPU task does one stage for a part, or all of them for a line whose items are in its scratch.
 */
typedef enum {
    RADIX_LOAD,
    RADIX_COUNT,
    RADIX_MOVE,
    RADIX_STORE,
    RADIX_WHOLE_LINE
} RadixStage;

CpuKernel radix_sort_on_cpu;
