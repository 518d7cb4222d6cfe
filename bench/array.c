#include "array.h"

#include "fail.h"

#include <math.h>

int extents_rank(extents shape) {
    int rank = 0;
    while (rank < MAX_EXTENTS && shape.sizes[rank] != 0)
        rank++;
    return rank;
}

int64_t extents_count(extents shape) {
    int64_t count = 1;
    for (int dim = 0; dim < extents_rank(shape); dim++)
        count *= shape.sizes[dim];
    return count;
}

/* Uniform in [0, 1), from the top bits of a linear congruential generator. The C library's are
 * too slow for the billion draws of a GPU's inputs. */
static float uniform(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1;
    return (float)(*state >> 40) * 0x1p-24F;
}

/* The Box-Muller transform, which yields two values at a time. */
static void fill_normal(float *values, int64_t count, uint64_t *state) {
    for (int64_t i = 0; i < count; i += 2) {
        float radius = sqrtf(-2 * logf(1 - uniform(state)));
        float angle = 2 * (float)M_PI * uniform(state);
        values[i] = radius * cosf(angle);
        if (i + 1 < count)
            values[i + 1] = radius * sinf(angle);
    }
}

static void fill_positive(float *values, int64_t count, uint64_t *state) {
    for (int64_t i = 0; i < count; i++)
        values[i] = uniform(state) + 0.1F;
}

static void fill_integers(int64_t *ids, int64_t count, int64_t limit, uint64_t *state) {
    for (int64_t i = 0; i < count; i++)
        ids[i] = (int64_t)((double)uniform(state) * (double)limit);
}

bool draws_integers(distribution kind) {
    return kind == BITS || kind == TOKEN_IDS;
}

array array_random(extents shape, distribution kind, uint64_t seed) {
    int64_t count = extents_count(shape);
    void *data = allocate(count, draws_integers(kind) ? sizeof(int64_t) : sizeof(float));
    switch (kind) {
    case NORMAL:
        fill_normal(data, count, &seed);
        break;
    case POSITIVE:
        fill_positive(data, count, &seed);
        break;
    case BITS:
    case TOKEN_IDS:
        fill_integers(data, count, kind == BITS ? 2 : VOCABULARY, &seed);
        break;
    }
    return (array){shape, data};
}
