#include "commands.h"
#include "model.h"
#include "report.h"

static void aot(const Arguments *arguments) {
    tj_graph *graph = load_graph(arguments);
    tj_compile_options *options = options_from(arguments);
    tj_status status = tj_compile_library(graph, options, arguments->output, arguments->name);
    tj_compile_options_free(options);
    tj_graph_free(graph);
    require(status == TJ_OK, arguments->model);
}

// clang-format off
const Command AOT_COMMAND = {
    .name = "aot",
    .summary = "compile a model to a C library that needs no compiler",
    .help =
        "usage: tracejit aot MODEL -o DIR --name NAME [OPTIONS]\n\n"
        "Compiles a model, weights included, to NAME.h, libNAME.a and libNAME.so.\n\n"
        "  -o, --output DIR   the folder for the three files\n"
        "  --name NAME        a C identifier, which starts the name of each function\n"
        HELP_EXAMPLES HELP_DEVICE HELP_CPU
        "  --target ARCH      a CUDA architecture, such as sm_90; then no GPU is needed\n"
        HELP_THREADS HELP_PIN,
    .operands = {"MODEL"},
    .required = OPTION_OUTPUT | OPTION_NAME,
    .optional = OPTION_INPUT | OPTION_DEVICE | OPTION_CPU | OPTION_TARGET | OPTION_THREADS | OPTION_PIN,
    .carry_out = aot,
};
// clang-format on
