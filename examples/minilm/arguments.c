#include "arguments.h"

#include "options.h"

static const char USAGE[] =
    "usage: minilm [--device DEVICE] [--batch N] [--save FILE] [--export FILE.tj]\n"
    "              MODEL_DIR SENTENCE...\n"
    "Prints the cosine similarity of every pair of sentences.\n"
    "  MODEL_DIR        holds model.safetensors and vocab.txt; download.sh fetches them\n"
    "  --device DEVICE  cpu (the default), cuda or cuda:N\n"
    "  --batch N        sentences in each replay (default 32)\n"
    "  --save FILE      also write ids, mask and embeddings as safetensors\n"
    "  --export FILE.tj save the traced model; the sentences may then be left out\n";

Arguments arguments_parse(int argc, char **argv) {
    Arguments arguments = {.batch_size = 32};
    const Option options[] = {
        {"device", .device = &arguments.device},
        {"batch", .whole = &arguments.batch_size, .least = 1},
        {"save", .text = &arguments.save_path},
        {"export", .text = &arguments.export_path},
        {0},
    };
    int first = parse_options(argc, argv, USAGE, options);
    if (argc - first < (arguments.export_path ? 1 : 2)) {
        exit_with_usage(USAGE);
    }
    arguments.model_folder = argv[first];
    arguments.sentences = argv + first + 1;
    arguments.sentence_count = argc - first - 1;
    return arguments;
}
