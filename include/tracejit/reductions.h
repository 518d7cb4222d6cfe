/* Reductions over one dimension, several (_dims) or all (_all). TJ_NO_DIMS also means all, even
 * for tj_any_dims and tj_all_dims, where PyTorch takes it to mean none. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

tj_tensor *tj_sum(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_sum_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_sum_all(tj_tensor *x);
tj_tensor *tj_prod(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_prod_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_prod_all(tj_tensor *x);
tj_tensor *tj_mean(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_mean_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_mean_all(tj_tensor *x);
tj_tensor *tj_amax(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_amax_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_amax_all(tj_tensor *x);
tj_tensor *tj_amin(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_amin_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_amin_all(tj_tensor *x);
tj_tensor *tj_any(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_any_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_any_all(tj_tensor *x);
tj_tensor *tj_all(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_all_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_all_all(tj_tensor *x);
tj_tensor *tj_logsumexp(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_logsumexp_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_logsumexp_all(tj_tensor *x);
/* The first of equal extremes wins, and NaN beats all. Over several dimensions the index is
 * row-major within them. */
tj_tensor *tj_argmax(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_argmax_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_argmax_all(tj_tensor *x);
tj_tensor *tj_argmin(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_argmin_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_argmin_all(tj_tensor *x);

TJ_END_API
