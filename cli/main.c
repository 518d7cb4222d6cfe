/* The tracejit command. It uses the public header alone. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"
#include "report.h"

static const Command *const COMMANDS[] = {&RUN_COMMAND,  &CONVERT_COMMAND, &AOT_COMMAND,
                                          &SHOW_COMMAND, &BENCH_COMMAND,   &INFO_COMMAND};

static void print_help(void) {
    puts("usage: tracejit COMMAND [ARGUMENTS]\n"
         "       tracejit --version\n\n"
         "Runs, inspects and compiles traced models.\n");
    for (size_t i = 0; i < LENGTH(COMMANDS); i++) {
        printf("  %-9s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    }
    puts("\nEach command has its own --help.");
}

static const Command *command_named(const char *name) {
    for (size_t i = 0; i < LENGTH(COMMANDS); i++) {
        if (strcmp(COMMANDS[i]->name, name) == 0) {
            return COMMANDS[i];
        }
    }
    die_of_usage(NULL, "unknown %s \"%s\"", name[0] == '-' ? "option" : "command", name);
}

static void carry_out(const Command *command, int argc, char **argv) {
    Arguments arguments = arguments_parse(command, argc, argv);
    show_progress_on_terminal();
    tj_scope scope = tj_scope_open();
    command->carry_out(&arguments);
    tj_scope_close(scope);
    free(arguments.pins);
}

int main(int argc, char **argv) {
    /* A write past the limit on file sizes then fails like any other, and is cleaned up after. */
    signal(SIGXFSZ, SIG_IGN);

    if (argc < 2) {
        die_of_usage(NULL, "a command is missing");
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_help();
    } else if (strcmp(argv[1], "--version") == 0) {
        printf("tracejit %s\n", tj_version());
    } else {
        carry_out(command_named(argv[1]), argc - 1, argv + 1);
    }
    finish_output();
    return EXIT_SUCCESS;
}
