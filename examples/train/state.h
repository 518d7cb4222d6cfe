/* Every tensor that a step of training writes, which is all that a checkpoint needs to hold. */
#pragma once

#include "model.h"

enum {
    MAX_PARAMETERS = 8 + 12 * LAYERS,
    MAX_TENSORS = 2 + 3 * MAX_PARAMETERS,
    NAME_BYTES = 80
};

typedef struct {
    Model model;
    tj_tensor *step; /* how many have been taken */

    size_t parameter_count;
    tj_tensor *parameters[MAX_PARAMETERS];
    tj_tensor *means[MAX_PARAMETERS]; /* Adam's running averages of each gradient, and its square */
    tj_tensor *squares[MAX_PARAMETERS];

    size_t tensor_count;
    tj_tensor *tensors[MAX_TENSORS];
    char names[MAX_TENSORS][NAME_BYTES];
} State;

/* The start is the same on every run. The tensors belong to the current scope. */
void state_start(State *state, tj_device device);
void state_save(const State *state, const char *path);
/* Overwrites the tensors of a state that has been started. */
void state_load(State *state, const char *path);
