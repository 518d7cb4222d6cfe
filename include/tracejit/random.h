/* Random ops, on Philox4x32-10.
 *
 * A *state* is an ordinary int64 tensor {seed, offset} on the device of the result. Each op that
 * draws adds 1 to the offset, in place, so every replay is fresh. TJ_NONE stands for the device's
 * default state. Threads may draw from one state eagerly; a program that draws writes the state, so
 * threads that run it at once need a state each, as an input. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* A new state, {seed, 0}. */
tj_tensor *tj_random_state(uint64_t seed, tj_device device);
/* The state behind TJ_NONE: copy from it to save it, and into it to restore it. */
tj_tensor *tj_default_random_state(tj_device device);
/* Sets the default state of every device to {seed, 0}, for programs that captured it too. Until
 * then the seed differs from process to process. An error in a trace. */
tj_status tj_manual_seed(uint64_t seed);

/* Uniform on [0, 1). */
tj_tensor *tj_rand(tj_shape shape, tj_tensor *state, tj_options options);
tj_tensor *tj_rand_like(tj_tensor *x, tj_tensor *state);
/* Standard normal. */
tj_tensor *tj_randn(tj_shape shape, tj_tensor *state, tj_options options);
tj_tensor *tj_randn_like(tj_tensor *x, tj_tensor *state);
/* Whole numbers in [low, high), in the options' dtype. high - low must be below 2^63. */
tj_tensor *tj_randint(tj_size low, tj_size high, tj_shape shape, tj_tensor *state,
                      tj_options options);
tj_tensor *tj_randint_like(tj_tensor *x, tj_size low, tj_size high, tj_tensor *state);
/* The numbers below n in a random order, in the options' dtype. */
tj_tensor *tj_randperm(tj_size n, tj_tensor *state, tj_options options);
/* 1 with each element's probability, else 0. One outside [0, 1] fails like a bad index. */
tj_tensor *tj_bernoulli(tj_tensor *probabilities, tj_tensor *state);
/* Zeroes each element with probability p, and scales the rest by 1 / (1 - p). If p is 0 or
 * `training` is false, it returns `x` itself and draws nothing. */
tj_tensor *tj_dropout(tj_tensor *x, double p, bool training, tj_tensor *state);

TJ_END_API
