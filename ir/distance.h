/* Distances between the rows of matrices. Each of the three primitives has its p in `word`.
 *
 *   pdist       x[n, d]                      the pairs i < j, row by row
 *   cdist       x[b, n, d], y[b, m, d]       [b, n, m]
 *   cdist_grad  x, y, weight[b, m, n],       [b, n, d]: the sum over j of weight[j, i] times
 *               distance[b, m, n]            sign(t) |t|^(p - 1), where t = x[i, k] - y[j, k]
 *
 * For an infinite p that factor is sign(t) where |t| is distance[j, i], and 0 elsewhere. No other p
 * reads the last operand. All three are routines, which share the arguments below. */
#pragma once

#include "ir/graph.h"
#include "ir/routine.h"

/* Every field is a word, so that a plan fills it in. CUDA source repeats the list.
 *
 * Where the results are too few to fill the machine, each sum is cut into parts, by sizes alone,
 * and a second launch joins them. */
#define DISTANCES_FIELDS                                                                           \
    const void *x;                                                                                 \
    const void *y;                                                                                 \
    const void *weight;                                                                            \
    const void *distance;                                                                          \
    void *result;                                                                                  \
    void *partials; /* [parts, count] */                                                           \
    double p;                                                                                      \
    int64_t rows;    /* of x */                                                                    \
    int64_t columns; /* the rows of y */                                                           \
    int64_t depth;                                                                                 \
    int64_t is_condensed; /* as pdist's result is */                                               \
    int64_t count;        /* of results */                                                         \
    int64_t parts;                                                                                 \
    int64_t part_length;                                                                           \
    int64_t across; /* the blocks of results along a row of them */                                \
    int64_t blocks; /* those of a matrix */                                                        \
    int64_t units;  /* of work: matrices * blocks * parts */                                       \
    int64_t share;  /* the units of a CPU task, or the CUDA threads of a unit */

typedef struct {
    DISTANCES_FIELDS
} Distances;

/* The sides of blocks. */
enum {
    PANEL_BLOCK = 128, /* also the longest rows that are packed in panels */
    PANEL_VECTORS = 2,
    DOT_BLOCK = 64,
    SLOPE_BLOCK = 64,
    DISTANCE_SCRATCH =
        (PANEL_BLOCK + 4) * PANEL_BLOCK, /* elements: panels, and a few rows of sums */
    CUDA_DISTANCE_TILE = 64,
    CUDA_SLOPE_ROWS = 128,
    CUDA_SLOPE_DEPTH = 4
};

/* Routines name a norm by the op that makes its terms: ne for 0, abs for 1, mul for 2, max for
 * infinity, and pow for the rest. */
Op norm_op(double p);
const Size *pair_count(const Size *rows);

/* What the node lacks, or NULL. */
const char *distance_flaw(const Graph *graph, const Node *node);
Shape distance_shape(const Graph *graph, const Node *node);
/* The shape that an operand must have, given the rows of the first two. */
Shape distance_operand_shape(const Graph *graph, const Node *node, int position);
