/* Distances between rows, in the p-norm. `p` may be 0, which counts the coordinates that differ, or
 * INFINITY. They are sums over differences, so near points lose no accuracy. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* For x[n, d], the n(n - 1)/2 distances of rows (0, 1), (0, 2), ..., (1, 2), ... */
tj_tensor *tj_pdist(tj_tensor *x, double p);
/* For x1[..., n, d] and x2[..., m, d], whose batches broadcast: [..., n, m]. */
tj_tensor *tj_cdist(tj_tensor *x1, tj_tensor *x2, double p);

TJ_END_API
