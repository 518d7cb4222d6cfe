#include "arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "support.h"

enum {
    DEFAULT_BATCH_SIZE = 32
};

static const char USAGE[] =
    "usage: minilm [--device DEVICE] [--batch N] [--save FILE] [--export FILE.tj]\n"
    "              MODEL_DIR SENTENCE...\n"
    "Prints the cosine similarity of every pair of sentences.\n"
    "  MODEL_DIR        holds model.safetensors and vocab.txt; download.sh fetches them\n"
    "  --device DEVICE  cpu (the default), cuda or cuda:N\n"
    "  --batch N        sentences in each replay (default 32)\n"
    "  --save FILE      also write ids, mask and embeddings as safetensors\n"
    "  --export FILE.tj save the traced model; the sentences may then be left out\n";

static void apply_option(Arguments *arguments, int option, const char *value) {
    switch (option) {
    case 'd':
        arguments->device = parse_device(value);
        break;
    case 'b':
        arguments->batch_size = parse_whole("--batch", value, 1);
        break;
    case 's':
        arguments->save_path = value;
        break;
    case 'e':
        arguments->export_path = value;
        break;
    case 'h':
        exit_with_usage(USAGE, EXIT_SUCCESS);
    default:
        exit_with_usage(USAGE, WRONG_USAGE);
    }
}

Arguments arguments_parse(int argc, char **argv) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'}, {"batch", required_argument, NULL, 'b'},
        {"save", required_argument, NULL, 's'},   {"export", required_argument, NULL, 'e'},
        {"help", no_argument, NULL, 'h'},         {0},
    };
    Arguments arguments = {.device.type = TJ_CPU, .batch_size = DEFAULT_BATCH_SIZE};
    int option;
    /* "+" ends the options at MODEL_DIR, so that a sentence may start with a dash. */
    while ((option = getopt_long(argc, argv, "+h", options, NULL)) != -1) {
        apply_option(&arguments, option, optarg);
    }
    if (argc - optind < (arguments.export_path ? 1 : 2)) {
        exit_with_usage(USAGE, WRONG_USAGE);
    }
    arguments.model_folder = argv[optind];
    arguments.sentences = argv + optind + 1;
    arguments.sentence_count = argc - optind - 1;
    return arguments;
}
