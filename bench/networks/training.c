/* A step of training a small GPT-2: forward, backward and Adam, as one program. */
#include "fail.h"
#include "networks.h"
#include "transformer.h"

enum {
    LAYERS = 4,
    LENGTH = 128,
    PARAMETERS = 4 + 12 * LAYERS
};

static const transformer_sizes SIZES = {LAYERS, .hidden = 256, .words = 4096, .positions = LENGTH};
static const double LEARNING_RATE = 1e-3;
static const double BETA1 = 0.9;
static const double BETA2 = 0.999;
static const double EPSILON = 1e-8;

typedef struct {
    Weights weights;
    tj_tensor *step;
    size_t count;
    tj_tensor *parameters[PARAMETERS];
    tj_tensor *means[PARAMETERS];
    tj_tensor *squares[PARAMETERS];
} learner;

static void add_parameter(learner *state, tj_tensor *parameter) {
    state->parameters[state->count] = parameter;
    state->means[state->count] = tj_zeros_like(parameter);
    state->squares[state->count++] = tj_zeros_like(parameter);
}

static void add_affine(learner *state, Affine affine) {
    add_parameter(state, affine.weight);
    add_parameter(state, affine.bias);
}

static void add_parameters(learner *state) {
    add_parameter(state, state->weights.token_embeddings);
    add_parameter(state, state->weights.position_embeddings);
    for (int i = 0; i < LAYERS; i++) {
        const Layer *layer = &state->weights.layers[i];
        add_affine(state, layer->attention_norm);
        add_affine(state, layer->query_key_value);
        add_affine(state, layer->attention_output);
        add_affine(state, layer->mlp_norm);
        add_affine(state, layer->up);
        add_affine(state, layer->down);
    }
    add_affine(state, state->weights.final_norm);
}

/* The averages start at zero, and so fall short by this factor. */
static tj_tensor *shortfall(double beta, tj_tensor *step) {
    return tj_sub(1, tj_pow(beta, tj_cast(step, TJ_F64)));
}

static tj_tensor *update_average(tj_tensor *average, double beta, tj_tensor *value) {
    return tj_add_(tj_mul_(average, beta), tj_mul(value, 1 - beta));
}

static void adam(learner *state, tj_tensor *const *gradients) {
    tj_add_(state->step, 1);
    tj_tensor *step_size = tj_div(LEARNING_RATE, shortfall(BETA1, state->step));
    tj_tensor *correction = tj_rsqrt(shortfall(BETA2, state->step));
    for (size_t i = 0; i < PARAMETERS; i++) {
        tj_tensor *mean = update_average(state->means[i], BETA1, gradients[i]);
        tj_tensor *square = update_average(state->squares[i], BETA2, tj_square(gradients[i]));
        tj_tensor *spread = tj_add(tj_mul(tj_sqrt(square), correction), EPSILON);
        tj_sub_(state->parameters[i], tj_mul(tj_div(mean, spread), step_size));
    }
}

static void train(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    learner *state = user;
    tj_tensor *states = tj_flatten(transformer(&state->weights, inputs[0]), 0, 1);
    tj_tensor *logits = tj_linear(states, state->weights.token_embeddings, TJ_NONE);
    outputs[0] = tj_cross_entropy(logits, tj_flatten(inputs[1], 0, 1));
    tj_tensor *gradients[PARAMETERS];
    tj_grad(outputs[0], state->parameters, PARAMETERS, gradients);
    adam(state, gradients);
}

void prepare_training(trial *t) {
    noise stream = {.options.device = t->device};
    tj_options integers = {.device = t->device, .dtype = TJ_I64};
    learner *state = t->user = allocate(1, sizeof *state);
    fill_transformer(&stream, SIZES, &state->weights);
    add_parameters(state);
    state->step = tj_zeros(TJ_SCALAR_SHAPE, integers);
    t->model = train;
    t->input_count = 2;
    for (size_t i = 0; i < t->input_count; i++) {
        t->inputs[i] = noise_ids(&stream, TJ_SHAPE(t->rows, LENGTH), SIZES.words);
        t->examples[i] = tj_empty(TJ_SHAPE(t->example_rows, LENGTH), integers);
    }
}
