/* Attention and rotary embeddings, on [batch, heads, length, head size]. */
#include "formats/onnx/importers/importers.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    KEY_COUNTS
};

/* An input of rank 3 has its heads side by side in the last dimension. */
static tj_tensor *with_heads(const OnnxNode *node, int index, const char *count_name) {
    tj_tensor *x = ranked_input(node, index, 3);
    if (tj_rank(x) > 3) {
        return x;
    }
    int heads = count_attribute(node, count_name);
    tj_shape shape = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), heads, tj_size_div(tj_dim(x, 2), heads));
    return tj_transpose(tj_reshape(x, shape), 1, 2);
}

static tj_tensor *laid_out_like_input(const OnnxNode *node, tj_tensor *y) {
    return tj_rank(input_at(node, 0)) > 3 ? y : tj_flatten(tj_transpose(y, 1, 2), 2, 3);
}

static tj_tensor *after_past(const OnnxNode *node, int index, int past) {
    tj_tensor *present = with_heads(node, index, "kv_num_heads");
    return has_input_at(node, past) ? tj_cat((tj_tensor *[]){input_at(node, past), present}, 2, 2)
                                    : present;
}

static tj_tensor *for_each_query_head(tj_tensor *x, tj_tensor *query) {
    return tj_repeat_interleave(x, tj_size_div(tj_dim(query, 1), tj_dim(x, 1)), 1);
}

static tj_tensor *hide_unless(tj_tensor *takes_part, tj_tensor *bias) {
    return tj_where(takes_part, bias, -INFINITY);
}

/* What is added to the scores, or TJ_NONE. A mask that is too short hides the last keys. */
static tj_tensor *score_bias(const OnnxNode *node, tj_tensor *query, tj_tensor *key) {
    tj_tensor *none = tj_zeros(TJ_SCALAR_SHAPE, typed(type_of(query)));
    tj_tensor *bias = none;
    tj_size length = tj_dim(key, 2);
    if (has_input_at(node, MASK)) {
        tj_tensor *mask = ranked_input(node, MASK, 1);
        bias = type_of(mask) == TJ_BOOL ? hide_unless(mask, none) : cast_like(mask, query);
        tj_size lacking = tj_size_sub(length, tj_dim(mask, -1));
        bias = pad_along(bias, -1, tj_size_of(0), lacking, tj_number_float(-INFINITY));
    }
    tj_tensor *keys = counting_along(length, 3, 4, TJ_I64);
    if (flag_attribute(node, "is_causal", false)) {
        tj_size past =
            has_input_at(node, PAST_KEY) ? tj_dim(input_at(node, PAST_KEY), 2) : tj_size_of(0);
        tj_tensor *queries = tj_add(counting_along(tj_dim(query, 2), 2, 4, TJ_I64), past);
        bias = hide_unless(tj_le(keys, queries), bias);
    }
    if (has_input_at(node, KEY_COUNTS)) {
        bias = hide_unless(tj_lt(keys, laid_along(input_at(node, KEY_COUNTS), 0, 4)), bias);
    }
    return bias == none ? TJ_NONE : bias;
}

static tj_tensor *score_scale(const OnnxNode *node, tj_tensor *query) {
    if (has_attribute(node, "scale")) {
        return tj_number_float(float_attribute(node, "scale", 1));
    }
    return tj_rsqrt(tj_full(TJ_SCALAR_SHAPE, tj_dim(query, 3), typed(TJ_F64)));
}

/* For a node that caps the scores, or shows them. */
static tj_tensor *weights_by_stages(OnnxNode *node, tj_tensor *query, tj_tensor *key,
                                    tj_tensor *bias) {
    double cap = float_attribute(node, "softcap", 0);
    tj_tensor *stages[4];
    stages[0] = tj_matmul(widened(query), tj_transpose(widened(key), 2, 3));
    stages[0] = tj_mul(stages[0], score_scale(node, query));
    stages[1] = bias == TJ_NONE ? stages[0] : tj_add(stages[0], bias);
    stages[2] = cap > 0 ? tj_mul(tj_tanh(tj_div(stages[1], cap)), cap) : stages[1];
    stages[3] = tj_softmax(stages[2], -1);
    int64_t shown = int_attribute(node, "qk_matmul_output_mode", 0);
    REQUIRE(shown >= 0 && shown < LENGTH(stages), "qk_matmul_output_mode must be from 0 to 3");
    node->outputs[3] = cast_like(stages[shown], query);
    return stages[3];
}

static tj_tensor *attention(OnnxNode *node) {
    tj_tensor *query = with_heads(node, QUERY, "q_num_heads");
    node->outputs[1] = after_past(node, KEY, PAST_KEY);
    node->outputs[2] = after_past(node, VALUE, PAST_VALUE);
    tj_tensor *key = for_each_query_head(node->outputs[1], query);
    tj_tensor *value = for_each_query_head(node->outputs[2], query);
    if (dtype_attribute(node, "softmax_precision", TJ_F32) == TJ_F64) {
        query = tj_cast(query, TJ_F64);
    }
    key = cast_like(key, query);
    value = cast_like(value, query);
    tj_tensor *bias = score_bias(node, query, key);
    tj_tensor *y = NULL;
    if (wants_output(node, 3) || float_attribute(node, "softcap", 0) > 0) {
        y = tj_matmul(cast_like(weights_by_stages(node, query, key, bias), value), value);
        node->outputs[3] = cast_like(node->outputs[3], input_at(node, QUERY));
    } else {
        y = tj_scaled_dot_product_attention(query, key, value, bias, false,
                                            score_scale(node, query));
    }
    return laid_out_like_input(node, cast_like(y, input_at(node, QUERY)));
}

static tj_tensor *rotation_table(const OnnxNode *node, int index, tj_size half) {
    tj_tensor *table = input_at(node, index);
    table = has_input_at(node, 3) ? tj_embedding(input_at(node, 3), table) : table;
    return tj_unsqueeze(tj_narrow(table, -1, 0, half), 1);
}

static tj_tensor *rotary_embedding(OnnxNode *node) {
    tj_tensor *x = with_heads(node, 0, "num_heads");
    int64_t given = int_attribute(node, "rotary_embedding_dim", 0);
    tj_size rotated = given ? tj_size_of(given) : tj_dim(x, 3);
    tj_size half = tj_size_div(rotated, 2);
    bool is_interleaved = flag_attribute(node, "interleaved", false);
    int pair_dim = is_interleaved ? 4 : 3;
    tj_shape shape = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), tj_dim(x, 2), half, half);
    shape.dims[pair_dim] = tj_size_of(2);
    tj_tensor *pairs = tj_reshape(tj_narrow(x, 3, 0, rotated), shape);
    tj_tensor *real = tj_select(pairs, pair_dim, 0);
    tj_tensor *imaginary = tj_select(pairs, pair_dim, 1);
    tj_tensor *cosine = rotation_table(node, 1, half);
    tj_tensor *sine = rotation_table(node, 2, half);
    tj_tensor *turned[] = {tj_sub(tj_mul(real, cosine), tj_mul(imaginary, sine)),
                           tj_add(tj_mul(real, sine), tj_mul(imaginary, cosine))};
    tj_tensor *y = tj_flatten(tj_stack(turned, 2, pair_dim), 3, 4);
    if (!sizes_are_same(rotated, tj_dim(x, 3))) {
        y = tj_cat((tj_tensor *[]){y, tj_slice(x, 3, rotated, TJ_END, 1)}, 2, 3);
    }
    return laid_out_like_input(node, y);
}

const Importer ATTENTION_IMPORTERS[] = {
    {"Attention", attention, 7,
     .attributes = "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
                   "softmax_precision"},
    {"RotaryEmbedding", rotary_embedding, 4,
     .attributes = "interleaved num_heads rotary_embedding_dim"},
    {0},
};
