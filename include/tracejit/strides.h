/* Where a tensor's elements lie in its storage. Strides and offsets count elements. In a trace,
 * whatever these find out about an input's strides or offset is guarded. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

typedef enum TJ_GROWING {
    TJ_CONTIGUOUS_FORMAT = 0, /* row-major */
    TJ_CHANNELS_LAST = 1,     /* shape [N, C, H, W], stored as N, H, W, C */
    TJ_CHANNELS_LAST_3D = 2,  /* shape [N, C, D, H, W], stored as N, D, H, W, C */
    TJ_PRESERVE_FORMAT = 3    /* without gaps, in the order of another tensor's strides */
} tj_memory_format;

/* ---- Memory formats. Only empty_like and clone take TJ_PRESERVE_FORMAT. */
tj_tensor *tj_empty_with(tj_shape shape, tj_options options, tj_memory_format memory_format);
tj_tensor *tj_empty_like_with(tj_tensor *x, tj_options options, tj_memory_format memory_format);
tj_tensor *tj_clone_with(tj_tensor *x, tj_memory_format memory_format);
tj_tensor *tj_contiguous_with(tj_tensor *x, tj_memory_format memory_format);
bool tj_is_contiguous(const tj_tensor *x);
bool tj_is_contiguous_with(const tj_tensor *x, tj_memory_format memory_format);

/* ---- Storage. */
tj_tensor *tj_empty_strided(tj_shape size, tj_shape stride, tj_options options);
/* That of a dimension of size 1, or of an empty tensor, means nothing. */
tj_size tj_stride(const tj_tensor *x, int dim);
tj_size tj_storage_offset(const tj_tensor *x);
/* An error in a trace. */
size_t tj_storage_nbytes(const tj_tensor *x);
/* Makes `x` itself a view like `source`, which has its dtype and device. Other views of x keep the
 * old storage. No other thread may be using x, and no graph, program or sparse tensor may hold it.
 */
tj_tensor *tj_set_(tj_tensor *x, tj_tensor *source);

/* ---- Views of any elements of x's storage. The short form starts where x starts. In a trace they
 * must all belong to x, or to a tensor that the model took x from, and that one must have no gaps.
 */
tj_tensor *tj_as_strided(tj_tensor *x, tj_shape size, tj_shape stride);
tj_tensor *tj_as_strided_with(tj_tensor *x, tj_shape size, tj_shape stride, tj_size storage_offset);

TJ_END_API
