/* Driving the tracejit command. The build defines TRACEJIT, its path, and MODELS, a folder. */
#pragma once

#include "support/child.h"
#include "support/folder.h"
#include "support/support.h"

#define MODEL_FILE(name) formatted("%s%s", MODELS, name)
#define LAYER MODEL_FILE("layer.tj")
#define IN_AND_OUT "-i", "in.safetensors", "-o", "out.safetensors"
#define ON_BACK_END "--device", runs_on_cuda() ? "cuda" : "cpu"

#define COMMAND(...) RUN(TRACEJIT, __VA_ARGS__)
/* The command as "$@" in a line of shell, for redirections and limits. */
#define COMMAND_IN_SHELL(line, ...) RUN("sh", "-c", line, "sh", TRACEJIT, __VA_ARGS__)

/* It exited with `status`, printed nothing, and said one line that holds each of the phrases. */
#define assert_fails(result, status, ...)                                                          \
    check_fails(result, status, WORDS(__VA_ARGS__), __FILE__, __LINE__)
void check_fails(outcome result, int status, const char *const *phrases, const char *file,
                 int line);

/* Enters a scratch folder that holds just in.safetensors. */
void start_with_inputs(const char *const *names, tensor_list tensors);
/* The same, with an input for the layer. */
void start_with_layer_input(void);
tj_tensor *saved_tensor(const char *path, const char *name);
size_t files_here(void);
