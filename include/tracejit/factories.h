/* New tensors, copies and casts. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Factories. `value` is a number or a tj_size, and so are arange's bounds. The dtype is always
 * that of the options. */
tj_tensor *tj_empty(tj_shape shape, tj_options options);
tj_tensor *tj_zeros(tj_shape shape, tj_options options);
tj_tensor *tj_ones(tj_shape shape, tj_options options);
tj_tensor *tj_full(tj_shape shape, tj_tensor *value, tj_options options);
tj_tensor *tj_eye(tj_size rows, tj_size columns, tj_options options);
tj_tensor *tj_arange(tj_tensor *start, tj_tensor *end, tj_tensor *step, tj_options options);
/* Keeps the order that x's dimensions have in memory: see strides.h. The other _like forms are
 * row-major. */
tj_tensor *tj_empty_like(tj_tensor *x);
tj_tensor *tj_zeros_like(tj_tensor *x);
tj_tensor *tj_ones_like(tj_tensor *x);
tj_tensor *tj_full_like(tj_tensor *x, tj_tensor *value);
/* These four take the dtype and the device of `x`. */
tj_tensor *tj_new_empty(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_zeros(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_ones(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_full(tj_tensor *x, tj_shape shape, tj_tensor *value);

/* ---- Copies and casts. All but clone return `x` itself if there is nothing to do. */
tj_tensor *tj_clone(tj_tensor *x);
tj_tensor *tj_contiguous(tj_tensor *x);
tj_tensor *tj_cast(tj_tensor *x, tj_dtype dtype);
/* Changes dtype and device. With `non_blocking`, a copy to or from a GPU is only queued: call
 * tj_synchronize before reading the result on the CPU, or writing to a pinned `x`. */
tj_tensor *tj_to(tj_tensor *x, tj_options options, bool non_blocking);
/* A CPU tensor in pinned memory. A trace records a plain copy. */
tj_tensor *tj_pin_memory(tj_tensor *x);
bool tj_is_pinned(const tj_tensor *x);

TJ_END_API
