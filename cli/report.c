#include "report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tracejit/tracejit.h>

enum {
    EXIT_USAGE = 2
};

static int progress_width;

/* With spaces, which even the simplest terminal understands. */
static void erase_progress(void) {
    if (progress_width > 0) {
        fprintf(stderr, "\r%*s\r", progress_width, "");
        progress_width = 0;
    }
}

static void draw_progress(size_t done, size_t total, void *user) {
    (void)user;
    if (done < total) {
        progress_width = fprintf(stderr, "\rcompiling kernels: %zu of %zu", done, total);
    } else {
        erase_progress();
    }
}

void show_progress_on_terminal(void) {
    if (isatty(STDERR_FILENO)) {
        tj_set_progress_handler(draw_progress, NULL);
    }
}

static void start_message(const char *format, va_list arguments) {
    erase_progress();
    fputs("tracejit: ", stderr);
    vfprintf(stderr, format, arguments);
}

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    start_message(format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(EXIT_FAILURE);
}

void die_of_usage(const char *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    start_message(format, arguments);
    va_end(arguments);
    fprintf(stderr, "; see 'tracejit %s%s--help'\n", command ? command : "", command ? " " : "");
    exit(EXIT_USAGE);
}

void die_of_library_error(const char *file) {
    const char *message = tj_error_message();
    size_t length = file ? strlen(file) : 0;
    if (!file || (strncmp(message, file, length) == 0 && message[length] == ':')) {
        die("%s", message);
    }
    die("%s: %s", file, message);
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) {
        die("out of memory");
    }
    return memory;
}

void finish_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) {
        die("standard output: cannot write: %s", strerror(errno));
    }
}
