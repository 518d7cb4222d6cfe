/* One step of training: forward, backward and Adam's update, to be traced as one program. */
#pragma once

#include "state.h"

enum {
    INPUT_TOKENS,
    INPUT_TARGETS,
    INPUT_LEARNING_RATE, /* 0-d, on the CPU; a C number would be a constant of the trace */
    INPUT_COUNT
};

/* A tj_model whose user data is a State, which it updates in place. Its output is the loss. */
void train_step(tj_tensor *const *inputs, tj_tensor **outputs, void *user);
