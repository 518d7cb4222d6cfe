#include "commands.h"
#include "model.h"
#include "report.h"

static void convert(const Arguments *arguments) {
    const char *path = arguments->output;
    refuse_onnx(path);
    if (!has_extension(path, ".tj")) {
        die("%s: the name does not tell a format; end it in .tj", path);
    }
    tj_graph *graph = load_graph(arguments);
    require(tj_graph_save(graph, path) == TJ_OK, path);
    tj_graph_free(graph);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "check a model and write it anew",
    .help = "usage: tracejit convert IN OUT [OPTIONS]\n\n"
            "Reads the model IN, checks it, and writes it to OUT in the standard layout.\n"
            "Its weights go to a .safetensors file beside OUT.\n\n" HELP_EXAMPLES,
    .operands = {"IN", "OUT"},
    .optional = OPTION_INPUT,
    .carry_out = convert,
};
