/* Takes the thread pool's place in a library for one thread, which then links no thread or lock. */
#include <tracejit/device.h>

#include "runtime/thread_pool.h"

void parallel_for(int64_t count, int threads, RangeWork *work, void *context) {
    (void)threads;
    work(context, 0, count, 0);
}

int tj_get_num_threads(void) {
    return 1;
}
