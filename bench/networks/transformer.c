#include "transformer.h"

#include "fail.h"
#include "networks.h"

static Affine new_linear(noise *stream, int inputs, int outputs) {
    Affine linear = {.weight = noise_weight(stream, TJ_SHAPE(inputs, outputs), inputs)};
    linear.bias = noise_vector(stream, outputs, 0);
    return linear;
}

static Affine new_norm(noise *stream, int hidden) {
    Affine norm = {.weight = noise_vector(stream, hidden, 1)};
    norm.bias = noise_vector(stream, hidden, 0);
    return norm;
}

void fill_transformer(noise *stream, transformer_sizes sizes, Weights *weights) {
    int hidden = sizes.hidden;
    weights->hidden = hidden;
    weights->layer_count = sizes.layers;
    weights->token_embeddings = noise_weight(stream, TJ_SHAPE(sizes.words, hidden), hidden);
    weights->position_embeddings = noise_weight(stream, TJ_SHAPE(sizes.positions, hidden), hidden);
    for (int i = 0; i < sizes.layers; i++) {
        Layer *layer = &weights->layers[i];
        layer->attention_norm = new_norm(stream, hidden);
        layer->query_key_value = new_linear(stream, hidden, 3 * hidden);
        layer->attention_output = new_linear(stream, hidden, hidden);
        layer->mlp_norm = new_norm(stream, hidden);
        layer->up = new_linear(stream, hidden, 4 * hidden);
        layer->down = new_linear(stream, 4 * hidden, hidden);
    }
    weights->final_norm = new_norm(stream, hidden);
}

/* GPT-2 stores its weights as [inputs, outputs]. */
static tj_tensor *linear(Affine layer, tj_tensor *x) {
    return tj_linear(x, tj_transpose(layer.weight, 0, 1), layer.bias);
}

static tj_tensor *layer_norm(Affine norm, tj_tensor *x) {
    return tj_layer_norm(x, tj_shape_of(norm.weight), norm.weight, norm.bias, 1e-5);
}

static tj_tensor *split_heads(tj_tensor *x) {
    tj_size heads = tj_size_div(tj_dim(x, 2), HEAD_SIZE);
    return tj_transpose(tj_reshape(x, TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), heads, HEAD_SIZE)), 1,
                        2);
}

static tj_tensor *self_attention(const Layer *layer, tj_tensor *x) {
    tj_tensor *parts[3];
    tj_chunk(linear(layer->query_key_value, x), 3, -1, parts);
    tj_tensor *heads =
        tj_scaled_dot_product_attention(split_heads(parts[0]), split_heads(parts[1]),
                                        split_heads(parts[2]), TJ_NONE, true, TJ_NONE);
    return linear(layer->attention_output, tj_reshape(tj_transpose(heads, 1, 2), tj_shape_of(x)));
}

tj_tensor *transformer(const Weights *weights, tj_tensor *tokens) {
    tj_tensor *x = tj_add(tj_embedding(tokens, weights->token_embeddings),
                          tj_narrow(weights->position_embeddings, 0, 0, tj_dim(tokens, 1)));
    for (int i = 0; i < weights->layer_count; i++) {
        const Layer *layer = &weights->layers[i];
        x = tj_add(x, self_attention(layer, layer_norm(layer->attention_norm, x)));
        tj_tensor *widened = tj_gelu_tanh(linear(layer->up, layer_norm(layer->mlp_norm, x)));
        x = tj_add(x, linear(layer->down, widened));
    }
    return layer_norm(weights->final_norm, x);
}

static void final_states(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    outputs[0] = transformer(user, inputs[0]);
}

void prepare_gpt2(trial *t) {
    noise stream = {.options = {.device = t->device, .dtype = t->work->dtype}};
    t->user = allocate(1, sizeof(Weights));
    fill_transformer(&stream, GPT2_SMALL, t->user);
    t->model = final_states;
    t->freezes = true;
    t->input_count = 1;
    t->inputs[0] = noise_ids(&stream, TJ_SHAPE(t->rows, POSITIONS), GPT2_SMALL.words);
    t->examples[0] = tj_empty(TJ_SHAPE(t->example_rows, POSITIONS), tj_options_of(t->inputs[0]));
}
