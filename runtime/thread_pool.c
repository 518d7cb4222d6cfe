#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

#include <tracejit/device.h>

#include "runtime/common.h"
#include "runtime/debug.h"

enum {
    CLAIMS_PER_THREAD = 2
};

/* A model's kernels follow each other within microseconds, and waking a sleeper costs tens. */
static const double SPIN_US = 200;

/* One word, so that a helper takes a seat in the job that it saw and in no later one. */
typedef struct {
    uint32_t generation;
    uint16_t seats;
    uint16_t taken;
} Offer;

typedef struct {
    _Alignas(64) _Atomic Offer offer;
    RangeWork *work;
    void *context;
    int64_t count;
    int threads;
    _Alignas(64) _Atomic int64_t next;
    _Alignas(64) atomic_int finished;

    _Alignas(64) atomic_bool busy;
    int helpers;
    atomic_int sleepers;
    pthread_mutex_t sleep_lock;
    pthread_cond_t wake;
} Pool;

#define EMPTY_POOL {.sleep_lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER}

static Pool pool = EMPTY_POOL;
static _Thread_local int chosen_threads;

static void forget_threads(void) {
    pool = (Pool)EMPTY_POOL;
}

__attribute__((constructor)) static void reset_after_fork(void) {
    pthread_atfork(NULL, NULL, forget_threads);
}

/* Spins briefly, then lets other threads have the core, since there may be more threads than cores.
 */
static void relax(int *turns) {
    if (++*turns % 64 == 0) {
        sched_yield();
    }
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* Long runs first keep memory streams going; short ones last even out the finish. */
static void take_tasks(int worker) {
    int64_t begin = atomic_load(&pool.next);
    while (begin < pool.count) {
        int64_t share = (pool.count - begin) / ((int64_t)CLAIMS_PER_THREAD * pool.threads);
        int64_t end = begin + max_i64(share, 1);
        if (atomic_compare_exchange_weak(&pool.next, &begin, end)) {
            pool.work(pool.context, begin, end, worker);
            begin = atomic_load(&pool.next);
        }
    }
}

static bool has_new_job(uint32_t seen) {
    Offer offer = atomic_load(&pool.offer);
    return offer.generation != seen;
}

static void await_job(uint32_t seen) {
    double deadline = debug_clock_us() + SPIN_US;
    for (int turns = 0; debug_clock_us() < deadline; relax(&turns)) {
        if (has_new_job(seen)) {
            return;
        }
    }
    pthread_mutex_lock(&pool.sleep_lock);
    atomic_fetch_add(&pool.sleepers, 1);
    while (!has_new_job(seen)) {
        pthread_cond_wait(&pool.wake, &pool.sleep_lock);
    }
    atomic_fetch_sub(&pool.sleepers, 1);
    pthread_mutex_unlock(&pool.sleep_lock);
}

/* Helps with the present job if a seat is left, and returns the job's generation. */
static uint32_t join_job(void) {
    Offer offer = atomic_load(&pool.offer);
    while (offer.taken < offer.seats) {
        Offer joined = {offer.generation, offer.seats, (uint16_t)(offer.taken + 1)};
        if (atomic_compare_exchange_weak(&pool.offer, &offer, joined)) {
            take_tasks(joined.taken);
            atomic_fetch_add(&pool.finished, 1);
            break;
        }
    }
    return offer.generation;
}

static void *help(void *unused) {
    for (;;) {
        await_job(join_job());
    }
    return unused;
}

static void start_helpers(int wanted) {
    /* Helpers inherit a full mask, so that the host program's signals never land on them. */
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    pthread_t thread;
    while (pool.helpers < wanted && pthread_create(&thread, NULL, help, NULL) == 0) {
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &original, NULL);
}

static void share_job(void) {
    Offer last = atomic_load(&pool.offer);
    Offer open = {last.generation + 1, (uint16_t)(pool.threads - 1), 0};
    atomic_store(&pool.next, 0);
    atomic_store(&pool.finished, 0);
    atomic_store(&pool.offer, open);
    if (atomic_load(&pool.sleepers) > 0) {
        pthread_mutex_lock(&pool.sleep_lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.sleep_lock);
    }

    take_tasks(0);

    Offer closed = {open.generation, 0, 0};
    Offer final = atomic_exchange(&pool.offer, closed);
    int turns = 0;
    while (atomic_load(&pool.finished) < final.taken) {
        relax(&turns);
    }
}

void parallel_for(int64_t count, int threads, RangeWork *work, void *context) {
    threads = (int)min_i64(threads, count);
    if (threads <= 1 || atomic_exchange(&pool.busy, true)) {
        work(context, 0, count, 0);
        return;
    }
    if (pool.helpers < threads - 1) {
        start_helpers(threads - 1);
    }
    pool.work = work;
    pool.context = context;
    pool.count = count;
    pool.threads = threads;
    share_job();
    atomic_store(&pool.busy, false);
}

void tj_set_num_threads(int count) {
    chosen_threads = (int)min_i64(max_i64(count, 0), MAX_THREADS);
}

int tj_get_num_threads(void) {
    if (chosen_threads == 0) {
        cpu_set_t cores;
        chosen_threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
    }
    return chosen_threads;
}
