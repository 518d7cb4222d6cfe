#include "commands.h"
#include "model.h"
#include "report.h"

static void convert(const Arguments *arguments) {
    const char *path = arguments->output;
    if (!has_extension(path, ".tj") && !has_extension(path, ".onnx")) {
        die("%s: the name does not tell a format; end it in .tj or .onnx", path);
    }
    tj_graph *graph = load_graph(arguments);
    require(tj_graph_save(graph, path) == TJ_OK, path);
    tj_graph_free(graph);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "write a model as .tj text or as ONNX",
    .help = "usage: tracejit convert IN OUT [OPTIONS]\n\n"
            "Reads the model IN, checks it, and writes it to OUT, a .tj or .onnx file.\n"
            "The weights of a .tj file go to a .safetensors file beside it.\n\n" HELP_EXAMPLES,
    .operands = {"IN", "OUT"},
    .optional = OPTION_INPUT,
    .carry_out = convert,
};
