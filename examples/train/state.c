#include "state.h"

#include <stdio.h>

#include "support.h"

enum {
    SEED = 1
};

static tj_tensor *add_tensor(State *state, const char *name, const char *suffix,
                             tj_tensor *tensor) {
    require(tensor != NULL);
    snprintf(state->names[state->tensor_count], NAME_BYTES, "%s%s", name, suffix);
    return state->tensors[state->tensor_count++] = tensor;
}

static tj_tensor *add_parameter(State *state, const char *module, const char *role,
                                tj_tensor *value) {
    char name[NAME_BYTES - sizeof ".exp_avg_sq"];
    snprintf(name, sizeof name, "%s.%s", module, role);
    size_t i = state->parameter_count++;
    state->parameters[i] = add_tensor(state, name, "", value);
    state->means[i] = add_tensor(state, name, ".exp_avg", tj_zeros_like(value));
    state->squares[i] = add_tensor(state, name, ".exp_avg_sq", tj_zeros_like(value));
    return value;
}

static tj_options floats(const State *state) {
    return (tj_options){.device = tj_options_of(state->step).device, .dtype = TJ_F32};
}

static tj_tensor *add_matrix(State *state, const char *module, int rows, int columns) {
    tj_tensor *noise = tj_randn(TJ_SHAPE(rows, columns), state->model.random_state, floats(state));
    return add_parameter(state, module, "weight", tj_mul(noise, 0.02));
}

static Affine add_linear(State *state, const char *module, int inputs, int outputs) {
    Affine linear = {.weight = add_matrix(state, module, outputs, inputs)};
    linear.bias = add_parameter(state, module, "bias", tj_zeros(TJ_SHAPE(outputs), floats(state)));
    return linear;
}

static Affine add_norm(State *state, const char *module) {
    Affine norm;
    norm.weight = add_parameter(state, module, "weight", tj_ones(TJ_SHAPE(WIDTH), floats(state)));
    norm.bias = add_parameter(state, module, "bias", tj_zeros(TJ_SHAPE(WIDTH), floats(state)));
    return norm;
}

typedef struct {
    char text[NAME_BYTES / 2];
} ModuleName;

static ModuleName in_layer(int index, const char *module) {
    ModuleName name;
    snprintf(name.text, sizeof name.text, "layers.%d.%s", index, module);
    return name;
}

static void add_layer(State *state, int i) {
    Layer *layer = &state->model.layers[i];
    layer->attention_norm = add_norm(state, in_layer(i, "attention_norm").text);
    layer->query_key_value =
        add_linear(state, in_layer(i, "query_key_value").text, WIDTH, 3 * WIDTH);
    layer->attention_output = add_linear(state, in_layer(i, "attention_output").text, WIDTH, WIDTH);
    layer->mlp_norm = add_norm(state, in_layer(i, "mlp_norm").text);
    layer->up = add_linear(state, in_layer(i, "up").text, WIDTH, 4 * WIDTH);
    layer->down = add_linear(state, in_layer(i, "down").text, 4 * WIDTH, WIDTH);
}

void state_start(State *state, tj_device device) {
    Model *model = &state->model;
    tj_options integers = {.device = device, .dtype = TJ_I64};
    state->step = add_tensor(state, "step", "", tj_zeros(TJ_SCALAR_SHAPE, integers));
    model->random_state = add_tensor(state, "random_state", "", tj_random_state(SEED, device));
    model->token_embeddings = add_matrix(state, "token_embeddings", VOCABULARY, WIDTH);
    model->position_embeddings = add_matrix(state, "position_embeddings", CONTEXT, WIDTH);
    for (int i = 0; i < LAYERS; i++) {
        add_layer(state, i);
    }
    model->final_norm = add_norm(state, "final_norm");
    model->head = add_linear(state, "head", WIDTH, VOCABULARY);
}

void state_save(const State *state, const char *path) {
    const char *names[MAX_TENSORS];
    for (size_t i = 0; i < state->tensor_count; i++) {
        names[i] = state->names[i];
    }
    require(tj_safetensors_save(path, names, state->tensors, state->tensor_count) == TJ_OK);
}

void state_load(State *state, const char *path) {
    tj_safetensors *file = tj_safetensors_open(path);
    require(file != NULL);
    for (size_t i = 0; i < state->tensor_count; i++) {
        tj_tensor *own = state->tensors[i];
        tj_tensor *saved = tj_safetensors_get(file, state->names[i]);
        require(saved != NULL);
        /* A copy would broadcast and convert without complaint. */
        if (!have_same_shape(saved, own) ||
            tj_options_of(saved).dtype != tj_options_of(own).dtype) {
            die("%s: tensor \"%s\" has another shape or dtype than this model's", path,
                state->names[i]);
        }
        require(tj_copy_(own, tj_to(saved, tj_options_of(own), false)) != NULL);
    }
    tj_safetensors_close(file);
}
