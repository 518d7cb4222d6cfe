#include "arguments.h"

#include <err.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "support.h"

enum {
    DEFAULT_NEW_TOKENS = 40
};

static const char USAGE[] =
    "usage: gpt2 [OPTION...] MODEL_DIR PROMPT\n"
    "Prints the prompt and what GPT-2 writes after it.\n"
    "  MODEL_DIR        holds model.safetensors and merges.txt; download.sh fetches them\n"
    "  --device DEVICE  cpu (the default), cuda or cuda:N\n"
    "  --tokens N       how many to add at most (default 40)\n"
    "  --temperature T  sample, instead of taking the likeliest token\n"
    "  --seed N         make the sampling repeatable\n"
    "  --threads N      on the CPU (default: one for each core)\n"
    "  --ids            print token ids instead of text\n"
    "  --library DIR    compile the decoder ahead of time; the prompt may then be left out\n";

static double parse_temperature(const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end != '\0' || !isfinite(value) || value < 0) {
        errx(WRONG_USAGE, "--temperature takes a number that is 0 or more, not \"%s\"", text);
    }
    return value;
}

static void apply_option(Arguments *arguments, int option, const char *value) {
    switch (option) {
    case 'd':
        arguments->device = parse_device(value);
        break;
    case 'n':
        arguments->new_tokens = parse_whole("--tokens", value, 0);
        break;
    case 't':
        arguments->temperature = parse_temperature(value);
        break;
    case 's':
        require(tj_manual_seed((uint64_t)parse_whole("--seed", value, 0)) == TJ_OK);
        break;
    case 'j':
        tj_set_num_threads(parse_whole("--threads", value, 0));
        break;
    case 'i':
        arguments->prints_ids = true;
        break;
    case 'l':
        arguments->library_folder = value;
        break;
    case 'h':
        exit_with_usage(USAGE, EXIT_SUCCESS);
    default:
        exit_with_usage(USAGE, WRONG_USAGE);
    }
}

Arguments arguments_parse(int argc, char **argv) {
    static const struct option options[] = {
        {"device", required_argument, NULL, 'd'},
        {"tokens", required_argument, NULL, 'n'},
        {"temperature", required_argument, NULL, 't'},
        {"seed", required_argument, NULL, 's'},
        {"threads", required_argument, NULL, 'j'},
        {"ids", no_argument, NULL, 'i'},
        {"library", required_argument, NULL, 'l'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    Arguments arguments = {.device.type = TJ_CPU, .new_tokens = DEFAULT_NEW_TOKENS};
    int option;
    /* "+" ends the options at MODEL_DIR, so that a prompt may start with a dash. */
    while ((option = getopt_long(argc, argv, "+h", options, NULL)) != -1) {
        apply_option(&arguments, option, optarg);
    }
    if (argc - optind < (arguments.library_folder ? 1 : 2) || argc - optind > 2) {
        exit_with_usage(USAGE, WRONG_USAGE);
    }
    if (arguments.library_folder && arguments.temperature > 0) {
        errx(WRONG_USAGE, "--library makes a greedy decoder, so it takes no --temperature");
    }
    arguments.model_folder = argv[optind];
    arguments.prompt = argv[optind + 1];
    return arguments;
}
