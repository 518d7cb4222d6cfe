#include "arguments.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WRONG_USAGE = 2
};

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

static _Noreturn void exit_with_usage(int status) {
    fputs(USAGE, status == EXIT_SUCCESS ? stdout : stderr);
    exit(status);
}

static int parse_count(const char *option, const char *text, int least) {
    char *end;
    long count = strtol(text, &end, 10);
    if (end == text || *end != '\0' || count < least || count > INT_MAX) {
        errx(WRONG_USAGE, "%s takes an integer from %d to %d, not \"%s\"", option, least, INT_MAX,
             text);
    }
    return (int)count;
}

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
        if (tj_device_parse(value, &arguments->device) != TJ_OK) {
            errx(WRONG_USAGE, "--device: %s", tj_error_message());
        }
        break;
    case 'n':
        arguments->last_step = parse_count("--steps", value, 0);
        break;
    case 'b':
        arguments->batch_size = parse_count("--batch", value, 1);
        break;
    case 'p':
        arguments->dropout = parse_dropout(value);
        break;
    case 'l':
        arguments->log_every = parse_count("--log-every", value, 1);
        break;
    case 'r':
        arguments->resume_path = value;
        break;
    case 's':
        arguments->save_path = value;
        break;
    case 'h':
        exit_with_usage(EXIT_SUCCESS);
    default:
        exit_with_usage(WRONG_USAGE);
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
        exit_with_usage(WRONG_USAGE);
    }
    arguments.text_path = argv[optind];
    return arguments;
}
