/* Random inputs of a workload, and their copies on the host for its reference. */
#pragma once

#include <tracejit/tracejit.h>

#define MAX_EXTENTS 3

/* Unused trailing sizes are 0, so a scalar has none. */
typedef struct {
    int64_t sizes[MAX_EXTENTS];
} extents;

typedef enum {
    NORMAL,   /* standard normal */
    POSITIVE, /* uniform in [0.1, 1.1) */
    BITS,     /* int64, 0 or 1 */
    TOKEN_IDS /* int64, uniform in [0, VOCABULARY) */
} distribution;

#define VOCABULARY 50257

/* Row-major. */
typedef struct {
    extents shape;
    tj_dtype dtype;
    void *data;
} array;

int extents_rank(extents shape);
int64_t extents_count(extents shape);
tj_shape extents_shape(extents shape);

/* `options` has the dtype for the distributions of floats. */
tj_tensor *random_tensor(extents shape, distribution kind, tj_options options);

/* The caller frees its data. */
array array_read(const tj_tensor *tensor);
/* Of a float32, float64 or bfloat16 array. */
double array_element(array values, int64_t index);
