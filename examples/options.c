#include "options.h"

#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "support.h"

void exit_with_usage(const char *usage) {
    fputs(usage, stderr);
    exit(WRONG_USAGE);
}

static int parse_whole(const Option *option, const char *text) {
    char *end;
    long value = strtol(text, &end, 10);
    if (end == text || *end != '\0' || value < option->least || value > INT_MAX) {
        errx(WRONG_USAGE, "--%s takes an integer from %d to %d, not \"%s\"", option->name,
             option->least, INT_MAX, text);
    }
    return (int)value;
}

static double parse_real(const Option *option, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= 0 && value <= option->most)) {
        errx(WRONG_USAGE, "--%s takes a number from 0 to %g, not \"%s\"", option->name,
             option->most, text);
    }
    return value;
}

static void store(const Option *option, const char *text) {
    if (option->flag) {
        *option->flag = true;
    } else if (option->text) {
        *option->text = text;
    } else if (option->whole) {
        *option->whole = parse_whole(option, text);
    } else if (option->real) {
        *option->real = parse_real(option, text);
    } else if (tj_device_parse(text, option->device) != TJ_OK) {
        errx(WRONG_USAGE, "--%s: %s", option->name, tj_error_message());
    }
}

/* getopt_long gives an option's index, or 'h'. The caller frees the list. */
static struct option *names_of(const Option *options) {
    int count = 0;
    while (options[count].name) {
        count++;
    }
    struct option *names = allocate((size_t)count + 2, sizeof *names);
    for (int i = 0; i < count; i++) {
        int takes = options[i].flag ? no_argument : required_argument;
        names[i] = (struct option){options[i].name, takes, NULL, i};
    }
    names[count] = (struct option){"help", no_argument, NULL, 'h'};
    return names;
}

int parse_options(int argc, char **argv, const char *usage, const Option *options) {
    struct option *names = names_of(options);
    int code;
    while ((code = getopt_long(argc, argv, "+h", names, NULL)) != -1) {
        if (code == 'h') {
            fputs(usage, stdout);
            exit(EXIT_SUCCESS);
        }
        if (code == '?') {
            exit_with_usage(usage);
        }
        store(&options[code], optarg);
    }
    free(names);
    return optind;
}
