/* Ops, with PyTorch's names, argument order and meaning. Outside a trace they run at once; inside,
 * they are recorded.
 *
 * An *operand* is a tensor, a C number or a tj_size: tj_mul(x, 2.0). As in PyTorch, a number takes
 * part in type promotion by its kind alone, and a 0-d CPU tensor mixes with any device. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Numbers as operands. C and C++ callers need not call these: see conversions.h. */
tj_tensor *tj_number_float(double value);
tj_tensor *tj_number_int(int64_t value);
tj_tensor *tj_number_uint(uint64_t value); /* differs only above INT64_MAX */
tj_tensor *tj_number_bool(bool value);
tj_tensor *tj_number_size(tj_size value);

/* ---- Factories. `value` is a number or a tj_size, and so are arange's bounds. The dtype is always
 * that of the options. */
tj_tensor *tj_empty(tj_shape shape, tj_options options);
tj_tensor *tj_zeros(tj_shape shape, tj_options options);
tj_tensor *tj_ones(tj_shape shape, tj_options options);
tj_tensor *tj_full(tj_shape shape, tj_tensor *value, tj_options options);
tj_tensor *tj_arange(tj_tensor *start, tj_tensor *end, tj_tensor *step, tj_options options);
/* With x's dimensions in the order that they have in memory: see strides.h. */
tj_tensor *tj_empty_like(tj_tensor *x);
tj_tensor *tj_zeros_like(tj_tensor *x);
tj_tensor *tj_ones_like(tj_tensor *x);
tj_tensor *tj_full_like(tj_tensor *x, tj_tensor *value);
/* These four take the dtype and the device of `x`. */
tj_tensor *tj_new_empty(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_zeros(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_ones(tj_tensor *x, tj_shape shape);
tj_tensor *tj_new_full(tj_tensor *x, tj_shape shape, tj_tensor *value);

/* ---- Copies and casts. All but clone return `x` itself if there is nothing to do. */
tj_tensor *tj_clone(tj_tensor *x);
tj_tensor *tj_contiguous(tj_tensor *x);
tj_tensor *tj_cast(tj_tensor *x, tj_dtype dtype);
/* Changes dtype and device. With `non_blocking`, a copy to or from a GPU is only queued: call
 * tj_synchronize before reading the result on the CPU, or writing to a pinned `x`. */
tj_tensor *tj_to(tj_tensor *x, tj_options options, bool non_blocking);
/* A CPU tensor in pinned memory. A trace records a plain copy. */
tj_tensor *tj_pin_memory(tj_tensor *x);
bool tj_is_pinned(const tj_tensor *x);

/* ---- Views: they share storage with `x`. Reshape and flatten copy where strides cannot express
 * the result. */
tj_tensor *tj_detach(tj_tensor *x);
tj_tensor *tj_reshape(tj_tensor *x, tj_shape shape); /* one size may be -1 */
tj_tensor *tj_view(tj_tensor *x, tj_shape shape);    /* a reshape that fails where it would copy */
tj_tensor *tj_flatten(tj_tensor *x, int start_dim, int end_dim);
tj_tensor *tj_permute(tj_tensor *x, tj_dims dims);
tj_tensor *tj_transpose(tj_tensor *x, int dim0, int dim1);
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
/* Each fills `parts` with exactly `count` views, or fails. The last may be shorter. */
tj_status tj_split(tj_tensor *x, tj_size split_size, int dim, tj_tensor **parts, size_t count);
tj_status tj_chunk(tj_tensor *x, size_t count, int dim, tj_tensor **parts);

/* ---- Joining and indexing. Indices are int32 or int64; one outside [0, size) is an error. */
tj_tensor *tj_cat(tj_tensor *const *tensors, size_t count, int dim);
tj_tensor *tj_stack(tj_tensor *const *tensors, size_t count, int dim);
tj_tensor *tj_gather(tj_tensor *x, int dim, tj_tensor *index);
tj_tensor *tj_index_select(tj_tensor *x, int dim, tj_tensor *index);
tj_tensor *tj_embedding(tj_tensor *indices, tj_tensor *weight);

/* ---- Unary ops. */
tj_tensor *tj_neg(tj_tensor *x);
tj_tensor *tj_abs(tj_tensor *x);
tj_tensor *tj_sign(tj_tensor *x);
tj_tensor *tj_square(tj_tensor *x);
tj_tensor *tj_reciprocal(tj_tensor *x);
tj_tensor *tj_sqrt(tj_tensor *x);
tj_tensor *tj_rsqrt(tj_tensor *x);
tj_tensor *tj_exp(tj_tensor *x);
tj_tensor *tj_exp2(tj_tensor *x);
tj_tensor *tj_expm1(tj_tensor *x);
tj_tensor *tj_log(tj_tensor *x);
tj_tensor *tj_log2(tj_tensor *x);
tj_tensor *tj_log10(tj_tensor *x);
tj_tensor *tj_log1p(tj_tensor *x);
tj_tensor *tj_sin(tj_tensor *x);
tj_tensor *tj_cos(tj_tensor *x);
tj_tensor *tj_tan(tj_tensor *x);
tj_tensor *tj_asin(tj_tensor *x);
tj_tensor *tj_acos(tj_tensor *x);
tj_tensor *tj_atan(tj_tensor *x);
tj_tensor *tj_sinh(tj_tensor *x);
tj_tensor *tj_cosh(tj_tensor *x);
tj_tensor *tj_tanh(tj_tensor *x);
tj_tensor *tj_erf(tj_tensor *x);
tj_tensor *tj_erfc(tj_tensor *x);
tj_tensor *tj_floor(tj_tensor *x);
tj_tensor *tj_ceil(tj_tensor *x);
tj_tensor *tj_round(tj_tensor *x);
tj_tensor *tj_trunc(tj_tensor *x);
tj_tensor *tj_isnan(tj_tensor *x);
tj_tensor *tj_isinf(tj_tensor *x);
tj_tensor *tj_isfinite(tj_tensor *x);
tj_tensor *tj_logical_not(tj_tensor *x);
tj_tensor *tj_bitwise_not(tj_tensor *x);

/* ---- Binary ops. Both arguments are operands. */
tj_tensor *tj_add(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_sub(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_mul(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_trunc(tj_tensor *a, tj_tensor *b); /* rounding_mode="trunc" */
tj_tensor *tj_floor_divide(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_remainder(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_fmod(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_pow(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_atan2(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_maximum(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_minimum(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_eq(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ne(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lt(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_le(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_gt(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ge(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_and(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_or(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_xor(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_and(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_or(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_xor(tj_tensor *a, tj_tensor *b);

/* `a`, `b`, `min` and `max` are operands; one of the bounds may be TJ_NONE. */
tj_tensor *tj_where(tj_tensor *condition, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_clamp(tj_tensor *x, tj_tensor *min, tj_tensor *max);

/* ---- Activations. */
tj_tensor *tj_relu(tj_tensor *x);
tj_tensor *tj_sigmoid(tj_tensor *x);
tj_tensor *tj_logsigmoid(tj_tensor *x);
tj_tensor *tj_silu(tj_tensor *x);
tj_tensor *tj_mish(tj_tensor *x);
tj_tensor *tj_hardsigmoid(tj_tensor *x);
tj_tensor *tj_hardswish(tj_tensor *x);
tj_tensor *tj_gelu(tj_tensor *x);
tj_tensor *tj_gelu_tanh(tj_tensor *x); /* gelu with approximate="tanh" */
tj_tensor *tj_leaky_relu(tj_tensor *x, double negative_slope);
tj_tensor *tj_elu(tj_tensor *x, double alpha);
tj_tensor *tj_softplus(tj_tensor *x, double beta, double threshold);

/* ---- Reductions over one dimension, several (_dims) or all (_all). */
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
tj_tensor *tj_var(tj_tensor *x, int dim, int correction, bool keepdim);
tj_tensor *tj_var_dims(tj_tensor *x, tj_dims dims, int correction, bool keepdim);
tj_tensor *tj_var_all(tj_tensor *x, int correction);
/* The first of equal extremes wins, and NaN beats all. Over several dimensions the index is
 * row-major within them. */
tj_tensor *tj_argmax(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_argmax_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_argmax_all(tj_tensor *x);
tj_tensor *tj_argmin(tj_tensor *x, int dim, bool keepdim);
tj_tensor *tj_argmin_dims(tj_tensor *x, tj_dims dims, bool keepdim);
tj_tensor *tj_argmin_all(tj_tensor *x);

/* ---- Layers. */
tj_tensor *tj_matmul(tj_tensor *a, tj_tensor *b);
/* `bias` may be TJ_NONE. */
tj_tensor *tj_linear(tj_tensor *x, tj_tensor *weight, tj_tensor *bias);
tj_tensor *tj_softmax(tj_tensor *x, int dim);
tj_tensor *tj_log_softmax(tj_tensor *x, int dim);
/* `weight` and `bias` may be TJ_NONE. */
tj_tensor *tj_layer_norm(tj_tensor *x, tj_shape normalized_shape, tj_tensor *weight,
                         tj_tensor *bias, double eps);
/* `attn_mask` is TJ_NONE, bool (true takes part) or added to the scores. `scale` is a number, or
 * TJ_NONE for 1 / sqrt(head size). A query that is wholly masked gives zeros. */
tj_tensor *tj_scaled_dot_product_attention(tj_tensor *query, tj_tensor *key, tj_tensor *value,
                                           tj_tensor *attn_mask, bool is_causal, tj_tensor *scale);

typedef enum {
    TJ_REDUCTION_NONE,
    TJ_REDUCTION_MEAN,
    TJ_REDUCTION_SUM
} tj_reduction;

/* `target` holds class indices, or probabilities in the shape of `logits`. The short form has
 * PyTorch's defaults: no weight, ignore_index -100, the mean, no smoothing. */
tj_tensor *tj_cross_entropy(tj_tensor *logits, tj_tensor *target);
tj_tensor *tj_cross_entropy_with(tj_tensor *logits, tj_tensor *target, tj_tensor *weight,
                                 int64_t ignore_index, tj_reduction reduction,
                                 double label_smoothing);

TJ_END_API
