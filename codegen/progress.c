#include "codegen/progress.h"

#include <tracejit/compiler.h>

static _Atomic uint64_t compiled;
static _Atomic uint64_t cached;

static _Thread_local void (*progress_handler)(size_t done, size_t total, void *user);
static _Thread_local void *progress_user;

void count_compiled(int kernels) {
    compiled += (uint64_t)kernels;
}

void count_cached(int kernels) {
    cached += (uint64_t)kernels;
}

tj_counters tj_get_counters(void) {
    return (tj_counters){.kernels_compiled = compiled, .kernels_from_cache = cached};
}

void tj_set_progress_handler(void (*handler)(size_t done, size_t total, void *user), void *user) {
    progress_handler = handler;
    progress_user = user;
}

void report_progress(int done, int total) {
    if (progress_handler) {
        progress_handler((size_t)done, (size_t)total, progress_user);
    }
}
