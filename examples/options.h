/* The command lines of the examples. Wrong usage exits. */
#pragma once

#include <tracejit/tracejit.h>

enum {
    WRONG_USAGE = 2
};

/* --NAME, and the one place that takes its value. A list of these ends with a zeroed one. */
typedef struct {
    const char *name;
    bool *flag;
    const char **text;
    tj_device *device;
    int *whole; /* from `least` up */
    int least;
    double *real; /* from 0 to `most` */
    double most;
} Option;

/* Gives the place in argv of the first operand. The options end there, so that a later operand may
 * start with a dash. For --help this prints `usage` and exits. */
int parse_options(int argc, char **argv, const char *usage, const Option *options);

_Noreturn void exit_with_usage(const char *usage);
