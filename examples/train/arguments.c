#include "arguments.h"

#include <err.h>
#include <getopt.h>
#include <stdlib.h>

#include "support.h"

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

static double parse_dropout(const char *text) {
    char *end;
    double share = strtod(text, &end);
    if (end == text || *end != '\0' || !(share >= 0 && share <= 1)) {
        errx(WRONG_USAGE, "--dropout takes a number from 0 to 1, not \"%s\"", text);
    }
    return share;
}

static void apply_option(Arguments *arguments, int option, const char *value) {
    switch (option) {
    case 'd':
        arguments->device = parse_device(value);
        break;
    case 'n':
        arguments->last_step = parse_whole("--steps", value, 0);
        break;
    case 'b':
        arguments->batch_size = parse_whole("--batch", value, 1);
        break;
    case 'p':
        arguments->dropout = parse_dropout(value);
        break;
    case 'l':
        arguments->log_every = parse_whole("--log-every", value, 1);
        break;
    case 'r':
        arguments->resume_path = value;
        break;
    case 's':
        arguments->save_path = value;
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
        {"steps", required_argument, NULL, 'n'},
        {"batch", required_argument, NULL, 'b'},
        {"dropout", required_argument, NULL, 'p'},
        {"log-every", required_argument, NULL, 'l'},
        {"resume", required_argument, NULL, 'r'},
        {"save", required_argument, NULL, 's'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    Arguments arguments = {.last_step = 200, .batch_size = 16, .log_every = 10, .dropout = 0.1};
    int option;
    while ((option = getopt_long(argc, argv, "h", options, NULL)) != -1) {
        apply_option(&arguments, option, optarg);
    }
    if (argc - optind != 1) {
        exit_with_usage(USAGE, WRONG_USAGE);
    }
    arguments.text_path = argv[optind];
    return arguments;
}
