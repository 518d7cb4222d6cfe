/* No call is checked here: an op that is handed a failure passes it on to the result. */
#include "model.h"

static tj_tensor *linear(Affine layer, tj_tensor *x) {
    return tj_linear(x, layer.weight, layer.bias);
}

static tj_tensor *layer_norm(Affine norm, tj_tensor *x) {
    return tj_layer_norm(x, TJ_SHAPE(WIDTH), norm.weight, norm.bias, 1e-5);
}

static tj_tensor *dropout(const Model *model, tj_tensor *x) {
    return tj_dropout(x, model->dropout, true, model->random_state);
}

/* [batch, length, WIDTH] to [batch, HEADS, length, WIDTH / HEADS]. */
static tj_tensor *split_heads(tj_tensor *x) {
    tj_shape by_head = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), HEADS, WIDTH / HEADS);
    return tj_transpose(tj_reshape(x, by_head), 1, 2);
}

static tj_tensor *self_attention(const Layer *layer, tj_tensor *x) {
    tj_tensor *parts[3];
    tj_chunk(linear(layer->query_key_value, x), 3, -1, parts);
    tj_tensor *heads =
        tj_scaled_dot_product_attention(split_heads(parts[0]), split_heads(parts[1]),
                                        split_heads(parts[2]), TJ_NONE, true, TJ_NONE);
    return linear(layer->attention_output, tj_reshape(tj_transpose(heads, 1, 2), tj_shape_of(x)));
}

static tj_tensor *block(const Model *model, const Layer *layer, tj_tensor *x) {
    x = tj_add(x, dropout(model, self_attention(layer, layer_norm(layer->attention_norm, x))));
    tj_tensor *hidden = tj_gelu(linear(layer->up, layer_norm(layer->mlp_norm, x)));
    return tj_add(x, dropout(model, linear(layer->down, hidden)));
}

tj_tensor *model_loss(const Model *model, tj_tensor *tokens, tj_tensor *targets) {
    tj_tensor *positions = tj_narrow(model->position_embeddings, 0, 0, tj_dim(tokens, 1));
    tj_tensor *x = dropout(model, tj_add(tj_embedding(tokens, model->token_embeddings), positions));
    for (int i = 0; i < LAYERS; i++) {
        x = block(model, &model->layers[i], x);
    }
    tj_tensor *logits = linear(model->head, layer_norm(model->final_norm, x));
    return tj_cross_entropy(tj_flatten(logits, 0, 1), tj_flatten(targets, 0, 1));
}
