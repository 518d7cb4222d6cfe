/* Running other programs. To give one an environment, run it through `env`. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct {
    pid_t id;
    int out;
    int err;
} child;

typedef struct {
    int status; /* the exit status, or -1 if a signal killed it */
    const char *out;
    const char *err;
} outcome;

/* `words` ends with NULL, and its first is looked for on the PATH. */
child start_child(const char *const *words);
outcome finish_child(child running);
#define RUN(...) finish_child(start_child(WORDS(__VA_ARGS__)))

/* Fails the test, and shows what the program said, unless it exited with 0. Gives its stdout. */
const char *output_of(outcome result);
