/* Replacing the elements that an index or a mask picks. A form that ends in _ writes into `x` and
 * returns it; the other returns a new tensor.
 *
 * Indices are int32 or int64, and one that is out of range is an error. Where indices repeat, the
 * elements arrive in the index's order on every device, so the last one wins and sums are the same
 * on every run. A `value` is a number or a 0-d tensor. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* x[index[i][j]][j] = source[i][j], for `dim` 0. `source` may also be a number. */
tj_tensor *tj_scatter(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_scatter_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_scatter_add(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_scatter_add_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);

typedef enum TJ_GROWING {
    TJ_SCATTER_SUM = 0,
    TJ_SCATTER_PROD = 1,
    TJ_SCATTER_MEAN = 2,
    TJ_SCATTER_AMAX = 3,
    TJ_SCATTER_AMIN = 4
} tj_scatter_reduction;

/* With `include_self`, the element that is there takes part too. */
tj_tensor *tj_scatter_reduce(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source,
                             tj_scatter_reduction reduce, bool include_self);
tj_tensor *tj_scatter_reduce_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source,
                              tj_scatter_reduction reduce, bool include_self);

/* Slice index[i] of `x` along `dim` takes, or gains, slice i of `source`. */
tj_tensor *tj_index_copy(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_index_copy_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_index_add(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
tj_tensor *tj_index_add_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);
/* Here a negative index counts from the end. */
tj_tensor *tj_index_fill(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *value);
tj_tensor *tj_index_fill_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *value);

/* x[indices] = values, or += with `accumulate`; the indices are those of tj_index, and `values` is
 * broadcast. */
tj_tensor *tj_index_put(tj_tensor *x, tj_tensor *const *indices, size_t count, tj_tensor *values,
                        bool accumulate);
tj_tensor *tj_index_put_(tj_tensor *x, tj_tensor *const *indices, size_t count, tj_tensor *values,
                         bool accumulate);

/* `mask` is bool, and is broadcast. */
tj_tensor *tj_masked_fill(tj_tensor *x, tj_tensor *mask, tj_tensor *value);
tj_tensor *tj_masked_fill_(tj_tensor *x, tj_tensor *mask, tj_tensor *value);

TJ_END_API
