/* Linear algebra on batches of float32 or float64 matrices, as in torch.linalg. Pass NULL for a
 * result that you do not need. LAPACKE or cuSOLVER is loaded on first use. A NaN or an infinity in
 * a matrix that is decomposed, or a failure to converge, gives TJ_INVALID and no results. The
 * decompositions have no gradient. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* Of symmetric x[..., n, n], whose lower or `upper` triangle alone is read: the eigenvalues in
 * ascending order, and an eigenvector in each column, with either sign. */
tj_status tj_eigh(tj_tensor *x, bool upper, tj_tensor **eigenvalues, tj_tensor **eigenvectors);
tj_tensor *tj_eigvalsh(tj_tensor *x, bool upper);

/* The shortest x that minimises |a x - b|, for a[..., m, n] of any rank and b[..., m, k] or
 * b[..., m]. Singular values up to `rcond` times the largest count as 0; a negative `rcond` means
 * epsilon times max(m, n). `residuals` are each column's sum of squared errors. */
tj_status tj_lstsq(tj_tensor *a, tj_tensor *b, double rcond, tj_tensor **solution,
                   tj_tensor **residuals, tj_tensor **rank, tj_tensor **singular_values);

TJ_END_API
