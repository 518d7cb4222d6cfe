/* Other shapes and parts of a tensor. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Views: they share storage with `x`. Reshape and flatten copy where strides cannot express
 * the result. */
tj_tensor *tj_detach(tj_tensor *x);
tj_tensor *tj_reshape(tj_tensor *x, tj_shape shape); /* one size may be -1 */
tj_tensor *tj_view(tj_tensor *x, tj_shape shape);    /* a reshape that fails where it would copy */
tj_tensor *tj_flatten(tj_tensor *x, int start_dim, int end_dim);
tj_tensor *tj_permute(tj_tensor *x, tj_dims dims);
tj_tensor *tj_transpose(tj_tensor *x, int dim0, int dim1);
tj_tensor *tj_movedim(tj_tensor *x, int source, int destination);
tj_tensor *tj_expand(tj_tensor *x, tj_shape shape); /* -1 keeps a size */
/* Fills `views` with each tensor, expanded to the shape that they all broadcast to. */
tj_status tj_broadcast_tensors(tj_tensor *const *tensors, size_t count, tj_tensor **views);
tj_tensor *tj_narrow(tj_tensor *x, int dim, tj_size start, tj_size length);
/* x[start:end:step], clamped as in Python. TJ_END runs to the end; step is positive. */
tj_tensor *tj_slice(tj_tensor *x, int dim, tj_size start, tj_size end, int64_t step);
#define TJ_END INT64_MAX
tj_tensor *tj_select(tj_tensor *x, int dim, tj_size index);
tj_tensor *tj_squeeze(tj_tensor *x, int dim);
tj_tensor *tj_unsqueeze(tj_tensor *x, int dim);

/* ---- Views of parts. Each fills `parts` with exactly `count` views, or fails. The last part of a
 * split or a chunk may be shorter. */
tj_status tj_split(tj_tensor *x, tj_size split_size, int dim, tj_tensor **parts, size_t count);
tj_status tj_chunk(tj_tensor *x, size_t count, int dim, tj_tensor **parts);
tj_status tj_split_with_sizes(tj_tensor *x, const tj_size *split_sizes, int dim, tj_tensor **parts,
                              size_t count);
tj_status tj_unbind(tj_tensor *x, int dim, tj_tensor **parts, size_t count);

TJ_END_API
