/* Watching the compiler, and its cache of machine code on disk. */
#pragma once

#include <tracejit/base.h>

TJ_BEGIN_API

/* Counted over the whole process, eager ops included. */
typedef struct {
    uint64_t kernels_compiled;
    uint64_t kernels_from_cache;
    uint64_t reserved[6];
} tj_counters;

tj_counters tj_get_counters(void);

/* Is told, on this thread, how many of the kernels that it is compiling are done. NULL turns it
 * off. */
void tj_set_progress_handler(void (*handler)(size_t done, size_t total, void *user), void *user);

/* The cache's folder, or NULL if it is turned off. It is $TRACEJIT_CACHE_DIR, where an empty value
 * turns it off, or else tracejit under $XDG_CACHE_HOME or ~/.cache. The environment is read once.
 */
const char *tj_cache_directory(void);

TJ_END_API
