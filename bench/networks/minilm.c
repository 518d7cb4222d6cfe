/* The sentence encoder of examples/minilm, at one size and at a hundred. */
#include "fail.h"
#include "minilm/model.h"
#include "networks.h"
#include "noise.h"

#include <string.h>

enum {
    WORDS = 30522,
    LENGTH = 128,
    SIZE_COUNT = 100
};

typedef struct {
    Weights weights;
    tj_tensor *batches[SIZE_COUNT][2];
} encoder;

static Affine new_linear(noise *stream, int inputs, int outputs) {
    Affine linear = {.weight = noise_weight(stream, TJ_SHAPE(outputs, inputs), inputs)};
    linear.bias = noise_vector(stream, outputs, 0);
    return linear;
}

static Affine new_norm(noise *stream) {
    Affine norm = {.weight = noise_vector(stream, HIDDEN, 1)};
    norm.bias = noise_vector(stream, HIDDEN, 0);
    return norm;
}

static void fill_weights(noise *stream, Weights *weights) {
    weights->word_embeddings = noise_weight(stream, TJ_SHAPE(WORDS, HIDDEN), HIDDEN);
    weights->position_embeddings = noise_weight(stream, TJ_SHAPE(POSITIONS, HIDDEN), HIDDEN);
    weights->type_embeddings = noise_weight(stream, TJ_SHAPE(TOKEN_TYPES, HIDDEN), HIDDEN);
    weights->embedding_norm = new_norm(stream);
    for (int i = 0; i < LAYERS; i++) {
        Layer *layer = &weights->layers[i];
        layer->query = new_linear(stream, HIDDEN, HIDDEN);
        layer->key = new_linear(stream, HIDDEN, HIDDEN);
        layer->value = new_linear(stream, HIDDEN, HIDDEN);
        layer->attention_output = new_linear(stream, HIDDEN, HIDDEN);
        layer->attention_norm = new_norm(stream);
        layer->up = new_linear(stream, HIDDEN, INTERMEDIATE);
        layer->down = new_linear(stream, INTERMEDIATE, HIDDEN);
        layer->output_norm = new_norm(stream);
    }
}

/* Token ids, and a mask in which each row has one more place of padding than the row before. */
static void fill_batch(noise *stream, int64_t rows, int64_t length, tj_tensor **inputs) {
    inputs[0] = noise_ids(stream, TJ_SHAPE(rows, length), WORDS);
    tj_options integers = tj_options_of(inputs[0]);
    tj_tensor *padding = tj_unsqueeze(tj_arange(0, rows, 1, integers), 1);
    inputs[1] = tj_lt(tj_add(tj_arange(0, length, 1, integers), padding), length);
}

static void encode(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const encoder *model = user;
    outputs[0] = minilm(&model->weights, inputs[0], inputs[1]);
}

static noise prepare_encoder(trial *t) {
    noise stream = {.options.device = t->device};
    encoder *model = t->user = allocate(1, sizeof *model);
    fill_weights(&stream, &model->weights);
    t->model = encode;
    t->freezes = true;
    t->input_count = 2;
    noise unchecked = stream;
    fill_batch(&unchecked, t->example_rows, LENGTH, t->examples);
    return stream;
}

void prepare_minilm(trial *t) {
    noise stream = prepare_encoder(t);
    fill_batch(&stream, t->rows, LENGTH, t->inputs);
}

static void encode_every_size(trial *t) {
    encoder *model = t->user;
    for (int i = 0; i < SIZE_COUNT; i++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *embeddings;
        trial_run(t, model->batches[i], &embeddings);
        tj_scope_close(scope);
    }
}

/* Each length from 8 to 107 once, in a mixed order, with 1 to `rows` sentences. */
void prepare_minilm_sizes(trial *t) {
    noise stream = prepare_encoder(t);
    encoder *model = t->user;
    for (int64_t i = 0; i < SIZE_COUNT; i++)
        fill_batch(&stream, t->rows - i % t->rows, 107 - i * 37 % SIZE_COUNT, model->batches[i]);
    memcpy(t->inputs, model->batches[0], sizeof model->batches[0]); /* the largest */
    t->call = encode_every_size;
}
