/* GPT-2 on whole batches, with the weights of examples/gpt2. */
#pragma once

#include "gpt2/model.h"
#include "noise.h"

typedef struct {
    int layers;
    int hidden;
    int words;
    int positions;
} transformer_sizes;

static const transformer_sizes GPT2_SMALL = {12, 768, 50257, POSITIONS};

void fill_transformer(noise *stream, transformer_sizes sizes, Weights *weights);

/* Takes tokens [batch, length], and gives the final states [batch, length, hidden]. */
tj_tensor *transformer(const Weights *weights, tj_tensor *tokens);
