/* Row-major host arrays of random data: the inputs of a workload and of its reference. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_EXTENTS 2

/* Unused trailing sizes are 0, so a scalar has none. */
typedef struct {
    int64_t sizes[MAX_EXTENTS];
} extents;

typedef enum {
    NORMAL,   /* float32, standard normal */
    POSITIVE, /* float32, uniform in [0.1, 1.1) */
    BITS,     /* int64, 0 or 1 */
    TOKEN_IDS /* int64, uniform in [0, VOCABULARY) */
} distribution;

#define VOCABULARY 50257

typedef struct {
    extents shape;
    void *data;
} array;

int extents_rank(extents shape);
int64_t extents_count(extents shape);

bool draws_integers(distribution kind);
/* The same seed gives the same data, which the caller frees. Exits when out of memory. */
array array_random(extents shape, distribution kind, uint64_t seed);
