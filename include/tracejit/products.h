/* Products of matrices and tensors, and attention. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

tj_tensor *tj_matmul(tj_tensor *a, tj_tensor *b);
/* `bias` may be TJ_NONE. */
tj_tensor *tj_linear(tj_tensor *x, tj_tensor *weight, tj_tensor *bias);
/* Of two matrices, and of two equal batches of them. Neither broadcasts. */
tj_tensor *tj_mm(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bmm(tj_tensor *a, tj_tensor *b);
/* beta * x + alpha * (a @ b). A beta of 0 ignores `x`, even its NaNs. */
tj_tensor *tj_addmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha);
tj_tensor *tj_baddbmm(tj_tensor *x, tj_tensor *a, tj_tensor *b, double beta, double alpha);
/* As in "bij,bjk->bik" or "...ii->...i". The tensors are contracted from left to right. */
tj_tensor *tj_einsum(const char *equation, tj_tensor *const *tensors, size_t count);

/* `attn_mask` is TJ_NONE, bool (true takes part) or added to the scores. `scale` is a number, or
 * TJ_NONE for 1 / sqrt(head size). A query that is wholly masked gives zeros. */
tj_tensor *tj_scaled_dot_product_attention(tj_tensor *query, tj_tensor *key, tj_tensor *value,
                                           tj_tensor *attn_mask, bool is_causal, tj_tensor *scale);

TJ_END_API
