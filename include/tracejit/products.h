/* Products of matrices and tensors; matmul and linear are in ops.h. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* Of two matrices, and of two equal batches of them. Neither broadcasts. */
tj_tensor *tj_mm(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bmm(tj_tensor *a, tj_tensor *b);
/* beta * x + alpha * (a @ b). A beta of 0 ignores `x`, even its NaNs. */
tj_tensor *tj_addmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha);
tj_tensor *tj_baddbmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha);
/* As in "bij,bjk->bik" or "...ii->...i". The tensors are contracted from left to right. */
tj_tensor *tj_einsum(const char *equation, tj_tensor *const *tensors, size_t count);

TJ_END_API
