#include "model.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "report.h"

/* A file of weights, given by mistake, may hold thousands of tensors. */
enum {
    MAX_LISTED_NAMES = 20
};

bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

void refuse_to_replace_model(const char *path) {
    const char *slash = strrchr(path, '/');
    bool is_weights =
        fnmatch("weights-????????????????.safetensors", slash ? slash + 1 : path, 0) == 0;
    if (is_weights || has_extension(path, ".tj") || has_extension(path, ".onnx")) {
        die("%s: this is the name of a model or its weights; choose another for the output", path);
    }
}

/* A tensor that cannot be read is left out: the model may not need it, or have its own objection.
 */
tj_graph *load_graph(const Arguments *arguments) {
    tj_safetensors *file = arguments->input ? tj_safetensors_open(arguments->input) : NULL;
    size_t listed = file ? tj_safetensors_count(file) : 0;
    const char **names = allocate(listed, sizeof *names);
    tj_tensor **examples = allocate(listed, sizeof *examples);
    require(file || !arguments->input, arguments->input);
    size_t count = 0;
    for (size_t i = 0; i < listed; i++) {
        names[count] = tj_safetensors_name(file, i);
        examples[count] = tj_safetensors_get(file, names[count]);
        count += examples[count] != NULL;
    }
    tj_graph *graph = tj_graph_load_with_examples(arguments->model, names, examples, count);
    require(graph != NULL, arguments->model);
    free(names);
    free(examples);
    tj_safetensors_close(file);
    return graph;
}

tj_compile_options *options_from(const Arguments *arguments) {
    tj_compile_options *options = tj_compile_options_new();
    require(tj_compile_options_set_device(options, arguments->device) == TJ_OK, NULL);
    require(tj_compile_options_set_threads(options, arguments->threads) == TJ_OK, NULL);
    require(tj_compile_options_set_freeze(options, true) == TJ_OK, NULL);
    if (arguments->target) {
        require(tj_compile_options_set_target(options, arguments->target) == TJ_OK, NULL);
    }
    for (size_t i = 0; i < arguments->pin_count; i++) {
        Pin pin = arguments->pins[i];
        require(tj_compile_options_pin_named_size(options, pin.size, pin.value) == TJ_OK, NULL);
    }
    return options;
}

static void list_name(FILE *message, size_t index, const char *name) {
    if (index < MAX_LISTED_NAMES) {
        fprintf(message, "%s\"%s\"", index ? ", " : "", name);
    } else if (index == MAX_LISTED_NAMES) {
        fputs(" and more", message);
    }
}

static _Noreturn void die_of_missing_input(const Model *model, const tj_safetensors *file,
                                           const char *name) {
    char *text = NULL;
    size_t length = 0;
    FILE *message = open_memstream(&text, &length);
    if (!message) {
        die("out of memory");
    }
    fprintf(message, "%s needs ", model->arguments->model);
    for (size_t i = 0; i < model->input_count; i++) {
        list_name(message, i, tj_graph_input_name(model->graph, i));
    }
    fputs(tj_safetensors_count(file) ? ", and the file has " : ", and the file has none", message);
    for (size_t i = 0; i < tj_safetensors_count(file); i++) {
        list_name(message, i, tj_safetensors_name(file, i));
    }
    fclose(message);
    die("%s: there is no tensor \"%s\"; %s", model->arguments->input, name, text);
}

static bool file_has(const tj_safetensors *file, const char *name) {
    for (size_t i = 0; i < tj_safetensors_count(file); i++) {
        if (strcmp(tj_safetensors_name(file, i), name) == 0) {
            return true;
        }
    }
    return false;
}

static void read_inputs(const Model *model) {
    const char *path = model->arguments->input;
    tj_safetensors *file = tj_safetensors_open(path);
    require(file != NULL, path);
    for (size_t i = 0; i < model->input_count; i++) {
        const char *name = tj_graph_input_name(model->graph, i);
        model->inputs[i] = tj_safetensors_get(file, name);
        if (!model->inputs[i] && !file_has(file, name)) {
            die_of_missing_input(model, file, name);
        }
        require(model->inputs[i] != NULL, path);
    }
    tj_safetensors_close(file);
}

/* A tensor keeps its dtype, so that a wrong one fails its guard and is never quietly converted. */
static void place_inputs(const Model *model) {
    for (size_t i = 0; i < model->input_count; i++) {
        tj_options options = tj_options_of(model->inputs[i]);
        options.device = tj_program_input_options(model->program, i).device;
        model->inputs[i] = tj_to(model->inputs[i], options, false);
        require(model->inputs[i] != NULL, model->arguments->input);
    }
}

Model model_open(const Arguments *arguments) {
    Model model = {.arguments = arguments, .graph = load_graph(arguments)};
    model.input_count = tj_graph_input_count(model.graph);
    model.output_count = tj_graph_output_count(model.graph);
    model.inputs = allocate(model.input_count, sizeof *model.inputs);
    model.outputs = allocate(model.output_count, sizeof *model.outputs);
    read_inputs(&model); /* first, so that a mistake here costs no compile */

    tj_set_num_threads(arguments->threads);
    tj_compile_options *options = options_from(arguments);
    model.program = tj_compile(model.graph, options);
    tj_compile_options_free(options);
    require(model.program != NULL, arguments->model);
    place_inputs(&model);
    return model;
}

void model_die(const Model *model) {
    die("%s on %s: %s", model->arguments->model, model->arguments->input, tj_error_message());
}

void model_run(const Model *model) {
    if (tj_run(model->program, model->inputs, model->input_count, model->outputs,
               model->output_count) != TJ_OK) {
        model_die(model);
    }
}

void model_wait(const Model *model) {
    if (tj_synchronize(model->arguments->device) != TJ_OK) {
        model_die(model);
    }
}

void model_close(const Model *model) {
    tj_program_free(model->program);
    tj_graph_free(model->graph);
    free(model->inputs);
    free(model->outputs);
}
