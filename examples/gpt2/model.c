/* No call is checked here: an op that is handed a failure passes it on to the result. */
#include "model.h"

/* The places of the tokens in hand. */
typedef struct {
    tj_size start;
    tj_size length;
    tj_size end;
    tj_tensor *may_attend; /* [length, end] */
} Window;

static Window window_of(tj_tensor *tokens, tj_size position) {
    tj_size length = tj_dim(tokens, 0);
    tj_size end = tj_size_add(position, length);
    tj_tensor *places = tj_arange(0, end, 1, tj_options_of(tokens));
    tj_tensor *own_places = tj_narrow(places, 0, position, length);
    return (Window){position, length, end, tj_le(places, tj_unsqueeze(own_places, 1))};
}

/* GPT-2 stores its weights as [inputs, outputs]. */
static tj_tensor *linear(Affine layer, tj_tensor *x) {
    return tj_add(tj_matmul(x, layer.weight), layer.bias);
}

static tj_tensor *layer_norm(Affine norm, tj_tensor *x) {
    return tj_layer_norm(x, tj_shape_of(norm.weight), norm.weight, norm.bias, 1e-5);
}

/* `cache` is [2, heads, capacity, HEAD_SIZE]: the keys, then the values. */
static tj_tensor *self_attention(const Layer *layer, tj_tensor *x, Window window,
                                 tj_tensor *cache) {
    tj_shape by_head = TJ_SHAPE(window.length, 3, tj_dim(cache, 1), HEAD_SIZE);
    tj_tensor *projected = tj_reshape(linear(layer->query_key_value, x), by_head);
    projected = tj_permute(projected, TJ_DIMS(1, 2, 0, 3));
    tj_copy_(tj_narrow(cache, 2, window.start, window.length), tj_narrow(projected, 0, 1, 2));

    tj_tensor *filled = tj_narrow(cache, 2, 0, window.end);
    tj_tensor *heads =
        tj_scaled_dot_product_attention(tj_select(projected, 0, 0), tj_select(filled, 0, 0),
                                        tj_select(filled, 0, 1), window.may_attend, false, TJ_NONE);
    return linear(layer->attention_output, tj_reshape(tj_transpose(heads, 0, 1), tj_shape_of(x)));
}

static tj_tensor *decoder_layer(const Layer *layer, tj_tensor *x, Window window, tj_tensor *cache) {
    x = tj_add(x, self_attention(layer, layer_norm(layer->attention_norm, x), window, cache));
    tj_tensor *widened = tj_gelu_tanh(linear(layer->up, layer_norm(layer->mlp_norm, x)));
    return tj_add(x, linear(layer->down, widened));
}

int64_t cache_floats_per_token(const Weights *weights) {
    return (int64_t)weights->layer_count * 2 * weights->hidden;
}

/* The caller's floats, however many, as room for as many tokens as fit. */
static tj_tensor *cache_by_layer(const Weights *weights, tj_tensor *cache) {
    tj_size capacity = tj_size_div(tj_dim(cache, 0), cache_floats_per_token(weights));
    tj_size used = tj_size_mul(capacity, cache_floats_per_token(weights));
    int heads = weights->hidden / HEAD_SIZE;
    return tj_reshape(tj_narrow(cache, 0, 0, used),
                      TJ_SHAPE(weights->layer_count, 2, heads, capacity, HEAD_SIZE));
}

tj_tensor *gpt2(const Weights *weights, tj_tensor *tokens, tj_size position, tj_tensor *cache) {
    Window window = window_of(tokens, position);
    tj_tensor *caches = cache_by_layer(weights, cache);
    tj_tensor *x = tj_add(tj_embedding(tokens, weights->token_embeddings),
                          tj_narrow(weights->position_embeddings, 0, position, window.length));
    for (int i = 0; i < weights->layer_count; i++) {
        x = decoder_layer(&weights->layers[i], x, window, tj_select(caches, 0, i));
    }
    tj_tensor *last = layer_norm(weights->final_norm, tj_select(x, 0, -1));
    return tj_linear(last, weights->token_embeddings, TJ_NONE);
}
