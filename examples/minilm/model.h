/* sentence-transformers/all-MiniLM-L6-v2: a BERT encoder that turns a sentence into a vector. */
#pragma once

#include <tracejit/tracejit.h>

enum {
    LAYERS = 6,
    HIDDEN = 384,
    HEADS = 12,
    HEAD_SIZE = HIDDEN / HEADS,
    INTERMEDIATE = 1536,
    POSITIONS = 512,
    TOKEN_TYPES = 2
};

/* The parameters of a linear layer or a layer norm. */
typedef struct {
    tj_tensor *weight;
    tj_tensor *bias;
} Affine;

typedef struct {
    Affine query, key, value, attention_output, attention_norm;
    Affine up, down, output_norm;
} Layer;

typedef struct {
    tj_tensor *word_embeddings;
    tj_tensor *position_embeddings;
    tj_tensor *type_embeddings;
    Affine embedding_norm;
    Layer layers[LAYERS];
} Weights;

/* Takes token ids [batch, length] and a bool mask of that shape, which is false on padding.
 * Gives embeddings [batch, HIDDEN] of unit length. */
tj_tensor *minilm(const Weights *weights, tj_tensor *ids, tj_tensor *mask);
