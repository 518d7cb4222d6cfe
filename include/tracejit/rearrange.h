/* Ops that join, move, repeat, mask or pick elements. Each gives a new tensor. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Joining, moving and repeating. */
tj_tensor *tj_cat(tj_tensor *const *tensors, size_t count, int dim);
tj_tensor *tj_stack(tj_tensor *const *tensors, size_t count, int dim);
tj_tensor *tj_flip(tj_tensor *x, tj_dims dims);
/* One shift for each dimension. With TJ_NO_DIMS, one shift rolls the flattened tensor. */
tj_tensor *tj_roll(tj_tensor *x, tj_shape shifts, tj_dims dims);
/* `repeats` line up with the last dimensions. Only tile takes fewer than x has. */
tj_tensor *tj_repeat(tj_tensor *x, tj_shape repeats);
tj_tensor *tj_tile(tj_tensor *x, tj_shape repeats);
tj_tensor *tj_repeat_interleave(tj_tensor *x, tj_size repeats, int dim);

/* ---- Picking. Indices are int32 or int64, and one that is out of range is an error. */
tj_tensor *tj_gather(tj_tensor *x, int dim, tj_tensor *index);
tj_tensor *tj_index_select(tj_tensor *x, int dim, tj_tensor *index);
/* x[indices[0], indices[1], ...] by NumPy's rules: the indices broadcast, negative ones count from
 * the end, a bool mask stands for the columns of its tj_nonzero, and TJ_NONE for a whole dimension.
 */
tj_tensor *tj_index(tj_tensor *x, tj_tensor *const *indices, size_t count);

/* ---- Patterns of zeros. */
tj_tensor *tj_tril(tj_tensor *x, tj_size diagonal);
tj_tensor *tj_triu(tj_tensor *x, tj_size diagonal);
/* Gives int64. A class outside [0, num_classes) is an error. */
tj_tensor *tj_one_hot(tj_tensor *x, tj_size num_classes);

TJ_END_API
