#include "commands.h"
#include "model.h"
#include "report.h"

static void convert(const Arguments *arguments) {
    const char *path = arguments->output;
    refuse_onnx(path);
    if (!has_extension(path, ".tj")) {
        die("%s: the name does not tell a format; end it in .tj", path);
    }
    tj_graph *graph = load_graph(arguments->model);
    require(tj_graph_save(graph, path) == TJ_OK, path);
    tj_graph_free(graph);
}

const Command CONVERT_COMMAND = {
    .name = "convert",
    .summary = "check a model and write it anew",
    .help = "usage: tracejit convert IN OUT\n\n"
            "Reads the .tj model IN, checks it, and writes it to OUT in the standard layout.\n"
            "Its weights go to a .safetensors file beside OUT.\n",
    .operands = {"IN", "OUT"},
    .carry_out = convert,
};
