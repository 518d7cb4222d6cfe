/* Weights and inputs from a formula that noise.py computes too, so that TraceJIT's results can be
 * held against a peer's. Tensors take their elements in turn from one stream: the order of the
 * calls matters, so never make two in one expression or initializer. */
#pragma once

#include <tracejit/tracejit.h>

typedef struct {
    tj_options options;
    uint32_t position;
} noise;

/* Uniform within `spread` of `centre`. */
tj_tensor *noise_tensor(noise *stream, tj_shape shape, float centre, float spread);
/* Scaled so that a sum over `fan_in` of them keeps the variance of its input. */
tj_tensor *noise_weight(noise *stream, tj_shape shape, int64_t fan_in);
/* Near `centre`: a bias, or the scale of a norm. */
tj_tensor *noise_vector(noise *stream, int64_t count, float centre);
/* int64, below `limit`. */
tj_tensor *noise_ids(noise *stream, tj_shape shape, int64_t limit);
