#include "arguments.h"

#include <err.h>
#include <float.h>

#include "options.h"
#include "support.h"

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

Arguments arguments_parse(int argc, char **argv) {
    Arguments arguments = {.new_tokens = 40};
    int seed = -1;
    int threads = 0;
    const Option options[] = {
        {"device", .device = &arguments.device},
        {"tokens", .whole = &arguments.new_tokens},
        {"temperature", .real = &arguments.temperature, .most = FLT_MAX},
        {"seed", .whole = &seed},
        {"threads", .whole = &threads},
        {"ids", .flag = &arguments.prints_ids},
        {"library", .text = &arguments.library_folder},
        {0},
    };
    int first = parse_options(argc, argv, USAGE, options);
    if (argc - first < (arguments.library_folder ? 1 : 2) || argc - first > 2) {
        exit_with_usage(USAGE);
    }
    if (arguments.library_folder && arguments.temperature > 0) {
        errx(WRONG_USAGE, "--library makes a greedy decoder, so it takes no --temperature");
    }
    require(seed < 0 || tj_manual_seed((uint64_t)seed) == TJ_OK);
    tj_set_num_threads(threads);
    arguments.model_folder = argv[first];
    arguments.prompt = argv[first + 1];
    return arguments;
}
