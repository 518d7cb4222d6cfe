/* Any failure ends the benchmark with a message. */
#pragma once

#include <tracejit/tracejit.h>

#include <err.h>
#include <stdlib.h>

static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        err(EXIT_FAILURE, "cannot allocate %zu elements", count);
    return memory;
}

/* Takes whether a call into TraceJIT succeeded. */
static inline void require(bool succeeded, const char *workload_name) {
    if (!succeeded)
        errx(EXIT_FAILURE, "%s: %s", workload_name, tj_error_message());
}
