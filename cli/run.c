#include <stdlib.h>

#include "commands.h"
#include "model.h"
#include "report.h"

static void save_outputs(const Model *model, const char *path) {
    const char **names = allocate(model->output_count, sizeof *names);
    for (size_t i = 0; i < model->output_count; i++) {
        names[i] = tj_graph_output_name(model->graph, i);
    }
    require(tj_safetensors_save(path, names, model->outputs, model->output_count) == TJ_OK, path);
    free(names);
}

static void run(const Arguments *arguments) {
    refuse_to_replace_model(arguments->output);
    Model model = model_open(arguments);
    model_run(&model);
    model_wait(&model);
    save_outputs(&model, arguments->output);
    model_close(&model);
}

// clang-format off
const Command RUN_COMMAND = {
    .name = "run",
    .summary = "run a model on the tensors in a file",
    .help =
        "usage: tracejit run MODEL -i IN.safetensors -o OUT.safetensors [OPTIONS]\n\n"
        "Compiles a .tj or .onnx model and runs it once.\n\n"
        HELP_INPUT
        "  -o, --output FILE  the .safetensors file to write the outputs to\n"
        HELP_DEVICE HELP_CPU HELP_THREADS HELP_PIN,
    .operands = {"MODEL"},
    .required = OPTION_INPUT | OPTION_OUTPUT,
    .optional = OPTION_DEVICE | OPTION_CPU | OPTION_THREADS | OPTION_PIN,
    .carry_out = run,
};
// clang-format on
