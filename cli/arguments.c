#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

enum {
    MAX_THREADS = 1024,
    MAX_REPEATS = 1000000,
    OPERAND = 1,       /* what getopt_long gives for one */
    FIRST_LONG = 0x100 /* it gives this plus the index in OPTIONS for a long option */
};

typedef struct {
    Option option;
    const char *name;
    char letter;
} OptionName;

static const OptionName OPTIONS[] = {
    {OPTION_INPUT, "input", 'i'},   {OPTION_OUTPUT, "output", 'o'}, {OPTION_NAME, "name", 0},
    {OPTION_DEVICE, "device", 0},   {OPTION_CPU, "cpu", 0},         {OPTION_TARGET, "target", 0},
    {OPTION_THREADS, "threads", 0}, {OPTION_PIN, "pin", 0},         {OPTION_STAGE, "stage", 0},
    {OPTION_SVG, "svg", 0},         {OPTION_REPEATS, "repeats", 0},
};

typedef struct {
    const Command *command;
    Arguments arguments;
    int operand_count;
} Parser;

static int64_t read_number(const Parser *parser, const char *option, const char *text,
                           int64_t lowest, int64_t highest) {
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || value < lowest || value > highest) {
        die_of_usage(parser->command->name,
                     "--%s takes a number from %" PRId64 " to %" PRId64 ", not \"%s\"", option,
                     lowest, highest, text);
    }
    return value;
}

static tj_device read_device(const Parser *parser, const char *text) {
    tj_device device;
    if (tj_device_parse(text, &device) != TJ_OK || device.type == TJ_META) {
        die_of_usage(parser->command->name, "--device takes cpu, cuda or cuda:N, not \"%s\"", text);
    }
    return device;
}

static Pin read_pin(const Parser *parser, char *text) {
    char *sign = strrchr(text, '=');
    if (!sign || sign == text) {
        die_of_usage(parser->command->name, "--pin takes SIZE=N, not \"%s\"", text);
    }
    *sign = '\0';
    return (Pin){text, read_number(parser, "pin", sign + 1, 0, INT64_MAX)};
}

static void store_option(Parser *parser, const OptionName *option, char *value) {
    Arguments *arguments = &parser->arguments;
    switch (option->option) {
    case OPTION_INPUT:
        arguments->input = value;
        break;
    case OPTION_OUTPUT:
        arguments->output = value;
        break;
    case OPTION_NAME:
        arguments->name = value;
        break;
    case OPTION_DEVICE:
        arguments->device = read_device(parser, value);
        break;
    case OPTION_CPU:
    case OPTION_TARGET:
        arguments->target = value;
        break;
    case OPTION_THREADS:
        arguments->threads = (int)read_number(parser, option->name, value, 0, MAX_THREADS);
        break;
    case OPTION_PIN:
        arguments->pins[arguments->pin_count++] = read_pin(parser, value);
        break;
    case OPTION_STAGE:
        arguments->stage = value;
        break;
    case OPTION_SVG:
        arguments->svg = value;
        break;
    case OPTION_REPEATS:
        arguments->repeats = (int)read_number(parser, option->name, value, 1, MAX_REPEATS);
        break;
    }
}

static const OptionName *option_for(int code) {
    for (size_t i = 0; i < LENGTH(OPTIONS); i++) {
        if (code == FIRST_LONG + (int)i || code == OPTIONS[i].letter) {
            return &OPTIONS[i];
        }
    }
    return NULL;
}

static void take_option(Parser *parser, const OptionName *option, char *value) {
    const Command *command = parser->command;
    if (!(option->option & (command->required | command->optional))) {
        die_of_usage(command->name, "%s takes no --%s", command->name, option->name);
    }
    if (!value || !value[0]) {
        die_of_usage(command->name, "--%s needs a value", option->name);
    }
    if (option->option != OPTION_PIN && (parser->arguments.given & option->option)) {
        die_of_usage(command->name, "--%s is given twice", option->name);
    }
    parser->arguments.given |= option->option;
    store_option(parser, option, value);
}

static const char *next_operand_name(const Parser *parser) {
    return parser->operand_count < MAX_OPERANDS ? parser->command->operands[parser->operand_count]
                                                : NULL;
}

static void take_operand(Parser *parser, const char *text) {
    if (!next_operand_name(parser)) {
        die_of_usage(parser->command->name, "unexpected argument \"%s\"", text);
    }
    if (parser->operand_count++ == 0) {
        parser->arguments.model = text;
    } else {
        parser->arguments.output = text;
    }
}

static bool is_abbreviated(const char *word, const char *name) {
    return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") < strlen(name);
}

/* `word` is the argument that getopt_long was reading when it gave `code`. */
static void take(Parser *parser, int code, const char *word) {
    /* An abbreviation that works today would become ambiguous with a later option. */
    const OptionName *option = option_for(code == ':' ? optopt : code);
    if (code != OPERAND && is_abbreviated(word, option ? option->name : "help")) {
        die_of_usage(parser->command->name, "unknown option \"%s\"", word);
    }
    if (code == 'h') {
        fputs(parser->command->help, stdout);
        finish_output();
        exit(EXIT_SUCCESS);
    }
    if (code == OPERAND) {
        take_operand(parser, optarg);
    } else if (option) {
        take_option(parser, option, code == ':' ? NULL : optarg);
    } else {
        die_of_usage(parser->command->name, "unknown option \"%s\"", word);
    }
}

static void check_complete(const Parser *parser) {
    const Command *command = parser->command;
    if (next_operand_name(parser)) {
        die_of_usage(command->name, "%s is missing", next_operand_name(parser));
    }
    for (size_t i = 0; i < LENGTH(OPTIONS); i++) {
        if (OPTIONS[i].option & command->required & ~parser->arguments.given) {
            die_of_usage(command->name, "--%s is missing", OPTIONS[i].name);
        }
    }
}

/* A CUDA architecture implies its device. */
static void settle_device(Parser *parser) {
    Arguments *arguments = &parser->arguments;
    if ((arguments->given & OPTION_TARGET) && !(arguments->given & OPTION_DEVICE)) {
        arguments->device.type = TJ_CUDA;
    }
    if ((arguments->given & OPTION_TARGET) && arguments->device.type != TJ_CUDA) {
        die_of_usage(parser->command->name, "--target is for a GPU; a CPU is chosen with --cpu");
    }
    if ((arguments->given & OPTION_CPU) && arguments->device.type != TJ_CPU) {
        die_of_usage(parser->command->name, "--cpu is for the CPU; a GPU is chosen with --target");
    }
}

Arguments arguments_parse(const Command *command, int argc, char **argv) {
    struct option names[LENGTH(OPTIONS) + 2] = {{"help", no_argument, NULL, 'h'}};
    for (size_t i = 0; i < LENGTH(OPTIONS); i++) {
        names[i + 1] = (struct option){OPTIONS[i].name, required_argument, NULL, FIRST_LONG + i};
    }
    Parser parser = {.command = command, .arguments.pins = allocate((size_t)argc, sizeof(Pin))};
    for (;;) {
        const char *word = argv[optind];
        /* The dash keeps operands in place, and the colon silences getopt's own messages. */
        int code = getopt_long(argc, argv, "-:hi:o:", names, NULL);
        if (code == -1) {
            break;
        }
        take(&parser, code, word);
    }
    for (int after_dashes = optind; after_dashes < argc; after_dashes++) {
        take_operand(&parser, argv[after_dashes]);
    }
    check_complete(&parser);
    settle_device(&parser);
    return parser.arguments;
}
