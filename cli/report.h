/* What the command says on stderr: one message when it fails, and progress while it compiles. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Prints the message and exits with 1. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same with 2, and a pointer to the help. `command` is NULL until one is known. */
_Noreturn void die_of_usage(const char *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Dies with the library's message, after the file's name unless it opens with that already. `file`
 * may be NULL. */
_Noreturn void die_of_library_error(const char *file);

static inline void require(bool succeeded, const char *file) {
    if (!succeeded) {
        die_of_library_error(file);
    }
}

/* Zeroed memory. */
void *allocate(size_t count, size_t size);
/* Dies if anything that was printed did not reach stdout. */
void finish_output(void);

void show_progress_on_terminal(void);
