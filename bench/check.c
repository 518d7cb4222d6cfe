#include "check.h"

#include "fail.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

/* A larger output is sampled. */
#define MAX_SAMPLES 2048
/* Tails and ragged tiles go wrong first, so this many samples cover each end in full. */
#define EDGE_SAMPLES 256

/* Relative to an element's size plus the output's root mean square, which allows for cancellation.
 * It passes float32 sums in any blocked order, but not TF32 or the tanh form of GELU. */
#define TOLERANCE 5e-5
/* For a softmax of logits in the hundreds, where one float32 rounding already comes near that. */
#define LOOSE_TOLERANCE 1e-3
#define FLOAT64_TOLERANCE 1e-13
#define BFLOAT16_TOLERANCE 0x1p-8

typedef struct {
    int64_t index;
    double expected;
} sample;

static bool has_shape(const tj_tensor *tensor, extents shape) {
    if (tj_rank(tensor) != extents_rank(shape))
        return false;
    for (int dim = 0; dim < tj_rank(tensor); dim++)
        if (tj_size_value(tj_dim(tensor, dim)) != shape.sizes[dim])
            return false;
    return true;
}

static int64_t sample_index(int64_t nth, int64_t element_count) {
    if (element_count <= MAX_SAMPLES || nth < EDGE_SAMPLES)
        return nth;
    if (nth >= MAX_SAMPLES - EDGE_SAMPLES)
        return element_count - (MAX_SAMPLES - nth);
    return (int64_t)(drand48() * element_count);
}

static sample *take_samples(reference *expected, const array *inputs, extents shape,
                            int64_t sample_count) {
    int64_t element_count = extents_count(shape);
    int64_t columns = extents_rank(shape) > 0 ? shape.sizes[extents_rank(shape) - 1] : 1;
    sample *samples = allocate(sample_count, sizeof *samples);
    for (int64_t i = 0; i < sample_count; i++) {
        int64_t index = sample_index(i, element_count);
        samples[i] = (sample){index, expected(inputs, index / columns, index % columns)};
    }
    return samples;
}

static double root_mean_square(const sample *samples, int64_t count) {
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += samples[i].expected * samples[i].expected;
    return sqrt(total / count);
}

static double tolerance_of(const workload *work) {
    if (work->dtype != TJ_F32)
        return work->dtype == TJ_F64 ? FLOAT64_TOLERANCE : BFLOAT16_TOLERANCE;
    return work->magnifies_rounding ? LOOSE_TOLERANCE : TOLERANCE;
}

static void check_values(const workload *work, size_t output, const array *inputs, array result) {
    int64_t count = MIN(extents_count(result.shape), MAX_SAMPLES);
    sample *samples = take_samples(work->outputs[output].expected, inputs, result.shape, count);
    double tolerance = tolerance_of(work);
    double scale = root_mean_square(samples, count);
    for (int64_t i = 0; i < count; i++) {
        double expected = samples[i].expected;
        double found = array_element(result, samples[i].index);
        if (isnan(found) || fabs(found - expected) > tolerance * (fabs(expected) + scale))
            errx(EXIT_FAILURE, "%s: element %" PRId64 " of output %zu is %.9g, but should be %.9g",
                 work->name, samples[i].index, output, found, expected);
    }
    free(samples);
}

void check_outputs(const workload *work, int64_t rows, const array *inputs,
                   tj_tensor *const *outputs) {
    if (work->check) {
        work->check(inputs, outputs);
        return;
    }
    for (size_t i = 0; i < workload_output_count(work); i++) {
        extents shape = extents_at(work->outputs[i].sizes, rows);
        if (tj_options_of(outputs[i]).dtype != work->dtype || !has_shape(outputs[i], shape))
            errx(EXIT_FAILURE, "%s: output %zu has the wrong dtype or shape", work->name, i);
        array result = array_read(outputs[i]);
        check_values(work, i, inputs, result);
        free(result.data);
    }
}
