/* One pool of helper threads for the process. The caller always works too, and works alone when the
 * pool is busy or a thread cannot be started. The pool starts afresh in a forked child. */
#pragma once

#include <stdint.h>

enum {
    MAX_THREADS = 1024
};

/* `worker` is below the `threads` that parallel_for was given, and unique among running calls. */
typedef void RangeWork(void *context, int64_t begin, int64_t end, int worker);

void parallel_for(int64_t count, int threads, RangeWork *work, void *context);
