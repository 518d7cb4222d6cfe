/* The naive evaluator: PyTorch's meaning of each op as plain loops, in double or int64, rounded
 * once to the result's dtype. It is the tests' oracle, so it calls nothing in the library. It
 * trusts its arguments; NULL stands for an optional one that is left out. */
#pragma once

#include "array.h"

/* ---- Promotion and casts. */
array *naive_float(double value);
array *naive_int(int64_t value);
array *naive_bool(bool value);
tj_dtype naive_result_type(array *const *operands, size_t count);
/* The dtype of an op that always gives floats. */
tj_dtype naive_floating_type(tj_dtype dtype);
array *naive_cast(const array *x, tj_dtype dtype);

/* ---- Elementwise ops. `op` is the library's name without its prefix. */
array *naive_unary(const char *op, array *x);
array *naive_leaky_relu(array *x, double negative_slope);
array *naive_elu(array *x, double alpha);
array *naive_softplus(array *x, double beta, double threshold);
array *naive_binary(const char *op, array *a, array *b);
array *naive_add(array *a, array *b);
array *naive_sub(array *a, array *b);
array *naive_mul(array *a, array *b);
array *naive_div(array *a, array *b);
array *naive_where(array *condition, array *a, array *b);
array *naive_clamp(array *x, array *min, array *max);

/* What an op does to floats, before rounding. One of the two is set. */
typedef struct {
    double (*unary)(double x);
    double (*binary)(double a, double b);
} naive_real_form;

naive_real_form naive_real_form_of(const char *op);
naive_real_form naive_real_unary_form(const char *op);

/* ---- Ops that move elements. */
extents naive_broadcast_shape(extents a, extents b);
array *naive_expand(const array *x, extents shape);
array *naive_reshape(const array *x, extents shape);
array *naive_permute(const array *x, tj_dims order);
array *naive_transpose(const array *x, int dim0, int dim1);
array *naive_slice(const array *x, int dim, int64_t start, int64_t end, int64_t step);
array *naive_select(const array *x, int dim, int64_t index);
array *naive_squeeze(const array *x, int dim);
array *naive_unsqueeze(const array *x, int dim);
array *naive_cat(array *const *parts, size_t count, int dim);
array *naive_gather(const array *x, int dim, const array *index);
/* The dimensions of `index`, however many, take the place of `dim`. */
array *naive_take(const array *x, int dim, const array *index);
/* Place i of `length` along the dimension reads place (first + i * pace) modulo its size. */
array *naive_cycle(const array *x, int dim, int64_t length, int64_t first, double pace);
array *naive_triangle(const array *x, int64_t diagonal, bool is_upper);
array *naive_index(const array *x, array *const *given, int count);
/* The equation is explicit, has no ellipsis, and uses the letters a to h. */
array *naive_einsum(const char *equation, array *const *operands, size_t count);

/* ---- Reductions. */
tj_dims naive_all_dims(const array *x);
array *naive_reduce(const char *op, array *x, tj_dims dims, bool keepdim);
array *naive_var(array *x, tj_dims dims, int correction, bool keepdim);
array *naive_scan(const array *x, int dim, bool is_product);
/* Stable, and NaN is the largest. */
array *naive_argsort(const array *x, int dim, bool descending);

/* ---- Layers. */
array *naive_matmul(array *a, array *b);
array *naive_linear(array *x, array *weight, array *bias);
array *naive_softmax(array *x, int dim);
array *naive_log_softmax(array *x, int dim);
/* Normalizes over the last `rank` dimensions. */
array *naive_layer_norm(array *x, int rank, array *weight, array *bias, double eps);
array *naive_attention(array *query, array *key, array *value, array *mask, bool is_causal,
                       array *scale);
array *naive_cross_entropy(array *logits, array *target, array *weight, int64_t ignore_index,
                           tj_reduction reduction, double label_smoothing);
