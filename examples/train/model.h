/* A small GPT that predicts the next byte. */
#pragma once

#include <tracejit/tracejit.h>

enum {
    VOCABULARY = 256,
    CONTEXT = 64,
    WIDTH = 128,
    HEADS = 4,
    LAYERS = 2
};

typedef struct {
    tj_tensor *weight;
    tj_tensor *bias;
} Affine;

typedef struct {
    Affine attention_norm;
    Affine query_key_value;
    Affine attention_output;
    Affine mlp_norm;
    Affine up;
    Affine down;
} Layer;

typedef struct {
    tj_tensor *token_embeddings;
    tj_tensor *position_embeddings;
    Layer layers[LAYERS];
    Affine final_norm;
    Affine head;

    double dropout;
    tj_tensor *random_state;
} Model;

/* The mean cross entropy of `targets`, given `tokens`. Both are int64 [batch, length]. */
tj_tensor *model_loss(const Model *model, tj_tensor *tokens, tj_tensor *targets);
