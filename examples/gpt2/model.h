/* GPT-2, of any of its sizes, as a decoder with a cache of keys and values. */
#pragma once

#include <tracejit/tracejit.h>

enum {
    MAX_LAYERS = 48,
    HEAD_SIZE = 64,
    POSITIONS = 1024
};

/* The parameters of a linear layer or a layer norm. */
typedef struct {
    tj_tensor *weight;
    tj_tensor *bias;
} Affine;

typedef struct {
    Affine attention_norm, query_key_value, attention_output;
    Affine mlp_norm, up, down;
} Layer;

typedef struct {
    int hidden;
    int layer_count;
    tj_tensor *token_embeddings;
    tj_tensor *position_embeddings;
    Layer layers[MAX_LAYERS];
    Affine final_norm;
} Weights;

int64_t cache_floats_per_token(const Weights *weights);

/* Takes the tokens [length] that start at `position`, and gives the logits of the one after them.
 * `cache` is a vector of floats that holds what the earlier tokens left; these add to it. */
tj_tensor *gpt2(const Weights *weights, tj_tensor *tokens, tj_size position, tj_tensor *cache);
