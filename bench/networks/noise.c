#include "noise.h"

#include "fail.h"

#include <math.h>

/* The stream repeats, so that Python can copy it instead of computing it. The period is prime, so
 * no two rows of a table are equal. */
#define PERIOD 1000003

/* 24 bits. */
static uint32_t next_bits(noise *stream) {
    uint32_t bits = stream->position * 2654435761U;
    stream->position = stream->position + 1 == PERIOD ? 0 : stream->position + 1;
    bits = (bits ^ bits >> 15) * 2246822519U;
    bits = (bits ^ bits >> 13) * 3266489917U;
    return bits >> 8;
}

static int64_t element_count(tj_shape shape) {
    int64_t count = 1;
    for (int dim = 0; dim < shape.rank; dim++)
        count *= tj_size_value(shape.dims[dim]);
    return count;
}

static tj_tensor *upload(const noise *stream, void *values, tj_shape shape, tj_dtype dtype) {
    tj_options options = {.device = stream->options.device, .dtype = dtype};
    tj_tensor *tensor = tj_from_data(values, shape, options);
    require(tensor != NULL, "making a tensor");
    free(values);
    return tensor;
}

tj_tensor *noise_tensor(noise *stream, tj_shape shape, float centre, float spread) {
    int64_t count = element_count(shape);
    float *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = ((float)next_bits(stream) * 0x1p-23F - 1) * spread + centre;
    tj_scope scope = tj_scope_open();
    tj_tensor *tensor = tj_cast(upload(stream, values, shape, TJ_F32), stream->options.dtype);
    return tj_scope_return(scope, tensor);
}

tj_tensor *noise_weight(noise *stream, tj_shape shape, int64_t fan_in) {
    return noise_tensor(stream, shape, 0, (float)sqrt(3.0 / (double)fan_in));
}

tj_tensor *noise_vector(noise *stream, int64_t count, float centre) {
    return noise_tensor(stream, TJ_SHAPE(count), centre, 0.1F);
}

tj_tensor *noise_ids(noise *stream, tj_shape shape, int64_t limit) {
    int64_t count = element_count(shape);
    int64_t *ids = allocate(count, sizeof *ids);
    for (int64_t i = 0; i < count; i++)
        ids[i] = next_bits(stream) % limit;
    return upload(stream, ids, shape, TJ_I64);
}
