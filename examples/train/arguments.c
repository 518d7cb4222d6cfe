#include "arguments.h"

#include "options.h"

static const char USAGE[] =
    "usage: train [OPTION]... TEXT_FILE\n"
    "Trains a small transformer to predict the file's next byte.\n"
    "  --device DEVICE  cpu (the default), cuda or cuda:N\n"
    "  --steps N        stop after step N, counting those of a resumed run (default 200)\n"
    "  --batch N        passages in each step (default 16)\n"
    "  --dropout P      the share of activations to drop (default 0.1)\n"
    "  --log-every N    steps between two lines of output (default 10)\n"
    "  --resume FILE    start from this checkpoint\n"
    "  --save FILE      write a checkpoint at the end, as safetensors\n";

Arguments arguments_parse(int argc, char **argv) {
    Arguments arguments = {.last_step = 200, .batch_size = 16, .log_every = 10, .dropout = 0.1};
    const Option options[] = {
        {"device", .device = &arguments.device},
        {"steps", .whole = &arguments.last_step},
        {"batch", .whole = &arguments.batch_size, .least = 1},
        {"dropout", .real = &arguments.dropout, .most = 1},
        {"log-every", .whole = &arguments.log_every, .least = 1},
        {"resume", .text = &arguments.resume_path},
        {"save", .text = &arguments.save_path},
        {0},
    };
    int first = parse_options(argc, argv, USAGE, options);
    if (argc - first != 1) {
        exit_with_usage(USAGE);
    }
    arguments.text_path = argv[first];
    return arguments;
}
