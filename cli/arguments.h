/* A command's operands and options. Wrong usage exits with 2. */
#pragma once

#include <tracejit/tracejit.h>

typedef enum {
    OPTION_INPUT = 1 << 0,
    OPTION_OUTPUT = 1 << 1,
    OPTION_NAME = 1 << 2,
    OPTION_DEVICE = 1 << 3,
    OPTION_CPU = 1 << 4,
    OPTION_TARGET = 1 << 5,
    OPTION_THREADS = 1 << 6,
    OPTION_PIN = 1 << 7,
    OPTION_STAGE = 1 << 8,
    OPTION_SVG = 1 << 9,
    OPTION_REPEATS = 1 << 10
} Option;

enum {
    MAX_OPERANDS = 2
};

typedef struct {
    const char *size;
    int64_t value;
} Pin;

/* What is not given is NULL or 0, and the device is then the CPU. */
typedef struct {
    unsigned given; /* a set of Option */
    const char *model;
    const char *input;
    const char *output;
    const char *name;
    const char *target; /* from --cpu or --target */
    const char *stage;
    const char *svg;
    tj_device device;
    int threads;
    int repeats;
    Pin *pins; /* the caller frees it */
    size_t pin_count;
} Arguments;

typedef struct {
    const char *name;
    const char *summary;
    const char *help;
    const char *operands[MAX_OPERANDS]; /* their names; they fill `model`, then `output` */
    unsigned required;                  /* sets of Option */
    unsigned optional;
    void (*carry_out)(const Arguments *arguments);
} Command;

/* `argv` starts with the command's name. For --help this prints the help and exits. */
Arguments arguments_parse(const Command *command, int argc, char **argv);
