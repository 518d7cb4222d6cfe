/* Layers, from their definitions. Each works in float64 and rounds once, at the end. */
#include "naive.h"

#include <math.h>

static array *widen(const array *x) {
    return naive_cast(x, TJ_F64);
}

static extents batch_shape(const array *matrices) {
    extents shape = matrices->shape;
    shape.rank -= 2;
    return shape;
}

static extents with_matrix(extents batch, int64_t rows, int64_t columns) {
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

static void set_dot_product(array *result, int64_t index, const array *a, int64_t a_start,
                            const array *b, int64_t b_start) {
    double real_sum = 0;
    uint64_t integer_sum = 0;
    int64_t depth = array_size(a, -1);
    for (int64_t k = 0; k < depth; k++) {
        if (a->integer)
            integer_sum += (uint64_t)a->integer[a_start + k] * (uint64_t)b->integer[b_start + k];
        else
            real_sum += a->real[a_start + k] * b->real[b_start + k];
    }
    if (a->integer)
        array_set_integer(result, index, (int64_t)integer_sum);
    else
        array_set_real(result, index, real_sum);
}

array *naive_matmul(array *a, array *b) {
    if (b->shape.rank == 1)
        return naive_squeeze(naive_matmul(a, naive_unsqueeze(b, 1)), -1);
    if (a->shape.rank == 1)
        return naive_squeeze(naive_matmul(naive_unsqueeze(a, 0), b), -2);

    int64_t rows = array_size(a, -2);
    int64_t depth = array_size(a, -1);
    int64_t columns = array_size(b, -1);
    extents batch = naive_broadcast_shape(batch_shape(a), batch_shape(b));
    array *a_rows = naive_expand(a, with_matrix(batch, rows, depth));
    array *b_columns = naive_expand(naive_transpose(b, -2, -1), with_matrix(batch, columns, depth));

    array *result = array_new(a->dtype, with_matrix(batch, rows, columns));
    for (int64_t i = 0; i < result->count; i++) {
        int64_t row = i / columns;
        int64_t column = row / rows * columns + i % columns;
        set_dot_product(result, i, a_rows, row * depth, b_columns, column * depth);
    }
    return result;
}

array *naive_linear(array *x, array *weight, array *bias) {
    array *product = naive_matmul(widen(x), widen(naive_transpose(weight, 0, 1)));
    return naive_cast(bias ? naive_add(product, bias) : product, x->dtype);
}

array *naive_log_softmax(array *x, int dim) {
    array *shifted = naive_sub(widen(x), naive_reduce("amax", x, TJ_DIMS(dim), true));
    array *total = naive_reduce("sum", naive_unary("exp", shifted), TJ_DIMS(dim), true);
    return naive_cast(naive_sub(shifted, naive_unary("log", total)), x->dtype);
}

array *naive_softmax(array *x, int dim) {
    return naive_cast(naive_unary("exp", naive_log_softmax(widen(x), dim)), x->dtype);
}

array *naive_layer_norm(array *x, int rank, array *weight, array *bias, double eps) {
    tj_dims dims = {.count = rank};
    for (int i = 0; i < rank; i++)
        dims.dims[i] = i - rank;

    array *wide = widen(x);
    array *centred = naive_sub(wide, naive_reduce("mean", wide, dims, true));
    array *variance = naive_add(naive_var(wide, dims, 0, true), naive_float(eps));
    array *result = naive_div(centred, naive_unary("sqrt", variance));
    if (weight)
        result = naive_mul(result, weight);
    if (bias)
        result = naive_add(result, bias);
    return naive_cast(result, x->dtype);
}

static array *causal_mask(int64_t queries, int64_t keys) {
    array *mask = array_new(TJ_BOOL, EXTENTS(queries, keys));
    for (int64_t i = 0; i < mask->count; i++)
        array_set_integer(mask, i, i % keys <= i / keys);
    return mask;
}

array *naive_attention(array *query, array *key, array *value, array *mask, bool is_causal,
                       array *scale) {
    array *masked_out = naive_float(-INFINITY);
    if (!scale)
        scale = naive_float(1 / sqrt((double)array_size(query, -1)));
    if (is_causal)
        mask = causal_mask(array_size(query, -2), array_size(key, -2));

    array *scores = naive_matmul(widen(query), widen(naive_transpose(key, -2, -1)));
    scores = naive_mul(scores, scale);
    if (mask && mask->dtype == TJ_BOOL)
        scores = naive_where(mask, scores, masked_out);
    else if (mask)
        scores = naive_add(scores, mask);

    array *takes_part = naive_binary("ne", scores, masked_out);
    array *weights = naive_where(takes_part, naive_softmax(scores, -1), naive_float(0));
    return naive_cast(naive_matmul(weights, widen(value)), query->dtype);
}

/* Class indices as probabilities, in the shape of the logits. */
static array *one_hot(const array *logits, int class_dim, const array *target) {
    array *indices = naive_expand(naive_unsqueeze(target, class_dim), logits->shape);
    array *result = array_new(TJ_F64, logits->shape);
    for (int64_t i = 0; i < result->count; i++)
        array_set_real(result, i,
                       array_coordinates(result, i).at[class_dim] == indices->integer[i]);
    return result;
}

static array *weigh_classes(array *x, int class_dim, array *weight) {
    if (!weight)
        return x;
    for (int d = class_dim + 1; d < x->shape.rank; d++)
        weight = naive_unsqueeze(weight, -1);
    return naive_mul(x, weight);
}

static array *sum_all(array *x) {
    return naive_reduce("sum", x, naive_all_dims(x), false);
}

array *naive_cross_entropy(array *logits, array *target, array *weight, int64_t ignore_index,
                           tj_reduction reduction, double label_smoothing) {
    int class_dim = logits->shape.rank > 1;
    array *truth = target->integer ? one_hot(logits, class_dim, target) : widen(target);
    array *spread = naive_float(label_smoothing / (double)array_size(logits, class_dim));
    array *smoothed = naive_add(naive_mul(truth, naive_float(1 - label_smoothing)), spread);
    array *surprise = naive_unary("neg", naive_log_softmax(widen(logits), class_dim));
    array *terms = weigh_classes(naive_mul(smoothed, surprise), class_dim, weight);
    array *losses = naive_reduce("sum", terms, TJ_DIMS(class_dim), false);

    /* With class indices, the mean divides by the weight of the targets that count. */
    array *divisor = naive_int(losses->count);
    if (target->integer) {
        array *counts = naive_binary("ne", target, naive_int(ignore_index));
        array *weights = weigh_classes(truth, class_dim, weight);
        losses = naive_mul(losses, counts);
        divisor = sum_all(naive_mul(weights, naive_unsqueeze(counts, class_dim)));
    }

    if (reduction != TJ_REDUCTION_NONE)
        losses = sum_all(losses);
    if (reduction == TJ_REDUCTION_MEAN)
        losses = naive_div(losses, divisor);
    return naive_cast(losses, logits->dtype);
}
