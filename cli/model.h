/* From the files that the arguments name to a graph, a program and its inputs. Each call dies on
 * failure. */
#pragma once

#include "arguments.h"

bool has_extension(const char *path, const char *extension);
/* For an output of another kind, so that a slip cannot destroy a model. */
void refuse_to_replace_model(const char *path);
tj_graph *load_graph(const Arguments *arguments);
tj_compile_options *options_from(const Arguments *arguments);

/* A model that is ready to run. Its tensors belong to the innermost scope. */
typedef struct {
    const Arguments *arguments;
    tj_graph *graph;
    tj_program *program;
    tj_tensor **inputs;
    tj_tensor **outputs;
    size_t input_count;
    size_t output_count;
} Model;

Model model_open(const Arguments *arguments);
/* Fills `outputs`. On a GPU the work may still be under way until model_wait. */
void model_run(const Model *model);
void model_wait(const Model *model);
/* For a call that ran the model: the message names both it and its inputs. */
_Noreturn void model_die(const Model *model);
void model_close(const Model *model);
