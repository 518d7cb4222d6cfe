/* No call is checked here: an op that is handed a failure passes it on to the result. */
#include "model.h"

static tj_tensor *linear(Affine layer, tj_tensor *x) {
    return tj_linear(x, layer.weight, layer.bias);
}

static tj_tensor *layer_norm(Affine norm, tj_tensor *x) {
    return tj_layer_norm(x, TJ_SHAPE(HIDDEN), norm.weight, norm.bias, 1e-12);
}

static tj_tensor *embed_tokens(const Weights *weights, tj_tensor *ids) {
    tj_tensor *words = tj_embedding(ids, weights->word_embeddings);
    tj_tensor *first_type = tj_select(weights->type_embeddings, 0, 0);
    tj_tensor *positions = tj_narrow(weights->position_embeddings, 0, 0, tj_dim(ids, 1));
    return layer_norm(weights->embedding_norm, tj_add(tj_add(words, first_type), positions));
}

/* [batch, length, HIDDEN] to [batch, HEADS, length, HEAD_SIZE]. */
static tj_tensor *split_heads(tj_tensor *x) {
    tj_shape by_head = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), HEADS, HEAD_SIZE);
    return tj_transpose(tj_reshape(x, by_head), 1, 2);
}

static tj_tensor *self_attention(const Layer *layer, tj_tensor *x, tj_tensor *key_mask) {
    tj_tensor *query = split_heads(linear(layer->query, x));
    tj_tensor *key = split_heads(linear(layer->key, x));
    tj_tensor *value = split_heads(linear(layer->value, x));
    tj_tensor *heads = tj_scaled_dot_product_attention(query, key, value, key_mask, false, TJ_NONE);
    tj_tensor *joined = tj_reshape(tj_transpose(heads, 1, 2), tj_shape_of(x));
    return linear(layer->attention_output, joined);
}

static tj_tensor *encoder_layer(const Layer *layer, tj_tensor *x, tj_tensor *key_mask) {
    x = layer_norm(layer->attention_norm, tj_add(x, self_attention(layer, x, key_mask)));
    tj_tensor *update = linear(layer->down, tj_gelu(linear(layer->up, x)));
    return layer_norm(layer->output_norm, tj_add(x, update));
}

static tj_tensor *mean_of_real_tokens(tj_tensor *x, tj_tensor *mask) {
    tj_tensor *is_real = tj_cast(tj_unsqueeze(mask, -1), TJ_F32);
    return tj_div(tj_sum(tj_mul(x, is_real), 1, false), tj_sum(is_real, 1, false));
}

static tj_tensor *to_unit_length(tj_tensor *x) {
    tj_tensor *length = tj_sqrt(tj_sum(tj_square(x), -1, true));
    return tj_div(x, tj_clamp(length, 1e-12, TJ_NONE));
}

tj_tensor *minilm(const Weights *weights, tj_tensor *ids, tj_tensor *mask) {
    /* [batch, 1, 1, length]: every head and every query ignores the same keys. */
    tj_tensor *key_mask = tj_unsqueeze(tj_unsqueeze(mask, 1), 1);
    tj_tensor *x = embed_tokens(weights, ids);
    for (int i = 0; i < LAYERS; i++) {
        x = encoder_layer(&weights->layers[i], x, key_mask);
    }
    return to_unit_length(mean_of_real_tokens(x, mask));
}
