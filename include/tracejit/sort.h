/* Sorting, and picking elements by their values. Pass NULL for a result that you do not need.
 *
 * From tj_unique on, data decides a size of the result. A trace has a symbol for it that later ops
 * can use, and each replay waits for its device to learn the value. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* Always stable. NaN is the largest value, and -0 equals 0. Indices are int64. */
tj_status tj_sort(tj_tensor *x, int dim, bool descending, tj_tensor **values, tj_tensor **indices);
tj_tensor *tj_argsort(tj_tensor *x, int dim, bool descending);

/* The different slices along `dim`, in dictionary order; or with _all the different elements, as a
 * sorted vector. `inverse` says where each slice or element of x is among them, and `counts` how
 * often each occurs. A NaN equals nothing. */
tj_status tj_unique(tj_tensor *x, int dim, tj_tensor **values, tj_tensor **inverse,
                    tj_tensor **counts);
tj_status tj_unique_all(tj_tensor *x, tj_tensor **values, tj_tensor **inverse, tj_tensor **counts);
/* The same without sorting: only equal neighbours become one. */
tj_status tj_unique_consecutive(tj_tensor *x, int dim, tj_tensor **values, tj_tensor **inverse,
                                tj_tensor **counts);
tj_status tj_unique_consecutive_all(tj_tensor *x, tj_tensor **values, tj_tensor **inverse,
                                    tj_tensor **counts);

/* The int64 coordinates of each element that is not 0, in row-major order: [count, rank]. */
tj_tensor *tj_nonzero(tj_tensor *x);
/* A vector of the elements where the bool `mask` is true. The two broadcast. */
tj_tensor *tj_masked_select(tj_tensor *x, tj_tensor *mask);

TJ_END_API
