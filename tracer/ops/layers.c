/* Softmax and attention. Each computes in at least float32 and rounds once. */
#include <math.h>

#include "tracer/ops/build.h"

/* The shift cancels, so it needs no gradient. */
static NodeId minus_max(NodeId x, uint32_t dims) {
    return binary(OP_SUB, x, detach(reduce(OP_AMAX, x, dims)));
}

/* A carrier whose value is known, so that no gradient has to compute it. */
static NodeId known_to_be(double value, NodeId carrier) {
    Shape shape = shape_of(carrier);
    NodeId known = repeat_scalar(constant(dtype_of(carrier), value), &shape, device_of(carrier));
    return surrogate(known, carrier);
}

/* y = softmax(x), with a gradient that reads nothing but y. If x moves by d, then y becomes
 * y exp(d) / sum(y exp(d)), and that is differentiated at d = 0. */
static NodeId as_softmax_of(NodeId y, NodeId x, uint32_t dims) {
    NodeId moved = binary(OP_MUL, detach(y), unary(OP_EXP, known_to_be(0, x)));
    return surrogate(y, binary(OP_DIV, moved, known_to_be(1, reduce(OP_SUM, moved, dims))));
}

/* Its gradient takes the exponentials anew, which is faster than keeping them. */
NodeId log_of_summed_exp(NodeId x, uint32_t dims) {
    NodeId y = unary(OP_LOG, reduce(OP_SUM, unary(OP_EXP, x), dims));
    NodeId shares = unary(OP_EXP, binary(OP_SUB, x, detach(y)));
    return surrogate(y, unary(OP_LOG, known_to_be(1, reduce(OP_SUM, shares, dims))));
}

static uint32_t softmax_dims(const Arguments *in) {
    require_float(in->x);
    return BIT(wrap_dim(in->call->is.ints[0], rank_of(in->x)));
}

static NodeId softmax_body(const Arguments *in) {
    uint32_t dims = softmax_dims(in);
    NodeId x = widen(in->x);
    NodeId weights = unary(OP_EXP, minus_max(x, dims));
    NodeId scale = from_number(OP_DIV, 1, reduce(OP_SUM, weights, dims));
    return cast(as_softmax_of(binary(OP_MUL, weights, scale), x, dims), dtype_of(in->x));
}

tj_tensor *tj_softmax(tj_tensor *x, int dim) {
    return dispatch(&(Call){"softmax", softmax_body, TENSORS(x), .is.ints = {dim}});
}

static NodeId log_softmax_body(const Arguments *in) {
    uint32_t dims = softmax_dims(in);
    NodeId shifted = minus_max(widen(in->x), dims);
    return cast(binary(OP_SUB, shifted, log_of_summed_exp(shifted, dims)), dtype_of(in->x));
}

tj_tensor *tj_log_softmax(tj_tensor *x, int dim) {
    return dispatch(&(Call){"log_softmax", log_softmax_body, TENSORS(x), .is.ints = {dim}});
}

static NodeId keep_scores(NodeId scores, NodeId takes_part) {
    return where(takes_part, scores, constant(dtype_of(scores), -INFINITY));
}

static NodeId mask_scores(NodeId scores, NodeId mask) {
    Shape shape = shape_of(scores);
    if (dtype_of(mask) == TJ_BOOL) {
        return keep_scores(scores, expand(mask, &shape));
    }
    require_float(mask);
    return binary(OP_ADD, scores, expand(cast(mask, dtype_of(scores)), &shape));
}

static NodeId hide_later_keys(NodeId scores) {
    NodeId keys = iota(size_at(scores, -1), device_of(scores));
    NodeId queries = unsqueeze(iota(size_at(scores, -2), device_of(scores)), 1);
    return keep_scores(scores, binary(OP_LE, keys, queries));
}

/* A softmax that gives zeros, not NaN, for a row that is wholly masked. */
static NodeId attention_weights(NodeId scores) {
    uint32_t keys = BIT(rank_of(scores) - 1);
    NodeId most = reduce(OP_AMAX, scores, keys);
    NodeId shift = replace_where(with_number(OP_EQ, most, -INFINITY), 0, most);
    NodeId weights = unary(OP_EXP, binary(OP_SUB, scores, shift));
    NodeId total = reduce(OP_SUM, weights, keys);
    NodeId inverse = from_number(OP_DIV, 1, total);
    NodeId scale = replace_where(with_number(OP_EQ, total, 0), 0, inverse);
    return as_softmax_of(binary(OP_MUL, weights, scale), scores, keys);
}

static NodeId score_scale(NodeId query, NodeId scale) {
    tj_dtype wide = dtype_for_arithmetic(dtype_of(query));
    if (scale == NO_NODE) {
        NodeId depth = size_as(TJ_F64, size_at_least(size_at(query, -1), 1));
        return cast(from_number(OP_DIV, 1, unary(OP_SQRT, depth)), wide);
    }
    if (rank_of(scale) > 0) {
        abandon(TJ_INVALID, "the scale must be a number, but has shape %s", describe(scale));
    }
    return cast(scale, wide);
}

static NodeId attention_body(const Arguments *in) {
    NodeId query = in->x;
    NodeId key = in->operands[1].node;
    NodeId value = in->operands[2].node;
    NodeId mask = in->operands[3].node;
    bool is_causal = in->call->is.ints[0];
    require_float(query);
    if (rank_of(query) < 2 || rank_of(key) < 2 || rank_of(value) < 2 ||
        !assume(size_at(query, -1), RELATION_EQ, size_at(key, -1)) ||
        !assume(size_at(key, -2), RELATION_EQ, size_at(value, -2))) {
        abandon(TJ_INVALID, "query %s, key %s and value %s do not fit", describe(query),
                describe(key), describe(value));
    }
    NodeId keys = transpose(key, rank_of(key) - 2, rank_of(key) - 1);
    NodeId scores = matmul(query, keys, dtype_for_arithmetic(dtype_of(query)));
    scores = binary(OP_MUL, scores, score_scale(query, in->operands[4].node));
    scores = mask == NO_NODE ? scores : mask_scores(scores, mask);
    scores = is_causal ? hide_later_keys(scores) : scores;
    return matmul(cast(attention_weights(scores), dtype_of(query)), value, dtype_of(query));
}

/* A GPU's kernels are written for one size of head, so an eager call keeps a program for each. */
static int64_t head_size(const tj_tensor *t) {
    bool matters =
        t && t != TJ_NONE && !t->trace && t->device.type == TJ_CUDA && t->layout.rank > 0;
    return matters ? t->layout.sizes[t->layout.rank - 1] : 0;
}

tj_tensor *tj_scaled_dot_product_attention(tj_tensor *query, tj_tensor *key, tj_tensor *value,
                                           tj_tensor *attn_mask, bool is_causal, tj_tensor *scale) {
    return dispatch(&(Call){"scaled_dot_product_attention", attention_body,
                            TENSORS(query, key, value, attn_mask, scale),
                            .optional = BIT(3) | BIT(4),
                            .is.ints = {is_causal, head_size(query), head_size(value)}});
}
