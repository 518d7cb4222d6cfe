/* Spreads, norms, extremes with their positions, and running totals. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Over one dimension, several (_dims) or all (_all). A variance's sum is divided by the count
 * less `correction`, which is 1 by default in PyTorch. */
tj_tensor *tj_var(tj_tensor *x, int dim, double correction, bool keepdim);
tj_tensor *tj_var_dims(tj_tensor *x, tj_dims dims, double correction, bool keepdim);
tj_tensor *tj_var_all(tj_tensor *x, double correction);
tj_tensor *tj_std(tj_tensor *x, int dim, double correction, bool keepdim);
tj_tensor *tj_std_dims(tj_tensor *x, tj_dims dims, double correction, bool keepdim);
tj_tensor *tj_std_all(tj_tensor *x, double correction);
/* torch.linalg.vector_norm. `ord` may be 0, negative or infinite. */
tj_tensor *tj_vector_norm(tj_tensor *x, double ord, int dim, bool keepdim);
tj_tensor *tj_vector_norm_dims(tj_tensor *x, double ord, tj_dims dims, bool keepdim);
tj_tensor *tj_vector_norm_all(tj_tensor *x, double ord);
/* As int64. The dimensions are dropped. */
tj_tensor *tj_count_nonzero(tj_tensor *x, int dim);
tj_tensor *tj_count_nonzero_dims(tj_tensor *x, tj_dims dims);
tj_tensor *tj_count_nonzero_all(tj_tensor *x);

/* ---- Values and their int64 indices; pass NULL for a result that you do not need. The first of
 * equal elements wins, and it alone gets the gradient. */
tj_status tj_max(tj_tensor *x, int dim, bool keepdim, tj_tensor **values, tj_tensor **indices);
tj_status tj_min(tj_tensor *x, int dim, bool keepdim, tj_tensor **values, tj_tensor **indices);
/* NaN is the largest value. The results are in order even if `sorted` is false. */
tj_status tj_topk(tj_tensor *x, tj_size k, int dim, bool largest, bool sorted, tj_tensor **values,
                  tj_tensor **indices);

/* ---- Integers and bools give int64. */
tj_tensor *tj_cumsum(tj_tensor *x, int dim);
tj_tensor *tj_cumprod(tj_tensor *x, int dim);

TJ_END_API
