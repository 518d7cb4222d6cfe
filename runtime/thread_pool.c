/* Each thread gets an equal share of a job, so that it meets the same data from kernel to kernel
 * and from run to run. Whoever runs out takes from the far end of the others' shares. The caller
 * waits for tasks, never for threads, so a helper that is asleep or has no core holds nothing up.
 */
#include "runtime/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

#include <tracejit/device.h>

#include "runtime/common.h"
#include "runtime/debug.h"

enum {
    APART = 128, /* bytes, since processors fetch cache lines in pairs */
    TURNS_PER_YIELD = 128,
    /* A thread takes microseconds to wake another, and that one tens of them to get going. */
    WOKEN_BY_EACH = 5
};

/* A model's kernels follow each other within microseconds, and waking a sleeper costs tens. */
static const double SPIN_US = 200;
/* While others finish a long kernel, the next one is likely to follow. */
static const double SPIN_IN_JOB_US = 2000;

/* Units of tasks that nobody has claimed. It is one word, so that a claim is on the job that the
 * thread saw and on no later one. */
typedef struct {
    uint32_t job;
    uint16_t begin;
    uint16_t end;
} Share;

typedef struct {
    _Alignas(APART) _Atomic Share share;
    _Alignas(APART) atomic_bool is_asleep;
    sem_t alarm;
} Worker;

static struct {
    /* Only a claim keeps these four from changing. */
    _Alignas(APART) RangeWork *work;
    void *context;
    int64_t count;
    int64_t unit_tasks;
    atomic_int threads;

    _Alignas(APART) atomic_int unfinished_units;

    _Alignas(APART) atomic_bool busy;
    uint32_t job;
    int helpers;
} pool;

/* The first is the caller. */
static Worker workers[MAX_THREADS];
static _Thread_local int chosen_threads;

static void forget_threads(void) {
    pool.helpers = 0;
    pool.busy = false;
    workers[0].is_asleep = false;
    sem_init(&workers[0].alarm, 0, 0);
}

__attribute__((constructor)) static void reset_after_fork(void) {
    forget_threads();
    pthread_atfork(NULL, NULL, forget_threads);
}

/* Spins briefly, then lets other threads have the core, since there may be more threads than cores.
 * Gives whether it did that. */
static bool relax(unsigned *turns) {
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    bool yields = ++*turns % TURNS_PER_YIELD == 0;
    if (yields) {
        sched_yield();
    }
    return yields;
}

/* Takes half of what is left: long runs first keep memory streams going, and short ones last even
 * out the finish. Gives an empty share if nothing is left. */
static Share claim(Worker *owner, uint32_t job, bool from_front) {
    Share left = atomic_load(&owner->share);
    while (left.job == job && left.begin < left.end) {
        int half = (int)max_i64((left.end - left.begin) / 2, 1);
        uint16_t cut = (uint16_t)(from_front ? left.begin + half : left.end - half);
        Share front = {job, left.begin, cut};
        Share back = {job, cut, left.end};
        if (atomic_compare_exchange_weak(&owner->share, &left, from_front ? back : front)) {
            return from_front ? front : back;
        }
    }
    return (Share){0};
}

static void wake(Worker *worker) {
    if (worker->is_asleep && atomic_exchange(&worker->is_asleep, false)) {
        sem_post(&worker->alarm);
    }
}

static void work_through(int owner, uint32_t job, int worker) {
    int finished = 0;
    for (;;) {
        Share taken = claim(&workers[owner], job, owner == worker);
        if (taken.begin == taken.end) {
            break;
        }
        pool.work(pool.context, taken.begin * pool.unit_tasks,
                  min_i64(taken.end * pool.unit_tasks, pool.count), worker);
        finished += taken.end - taken.begin;
    }
    if (finished > 0 && atomic_fetch_sub(&pool.unfinished_units, finished) == finished) {
        wake(&workers[0]);
    }
}

static void take_part(uint32_t job, int worker) {
    int threads = pool.threads;
    for (int i = 1; i <= WOKEN_BY_EACH && WOKEN_BY_EACH * worker + i < threads; i++) {
        wake(&workers[WOKEN_BY_EACH * worker + i]);
    }
    for (int i = 0; i < threads && worker < threads; i++) {
        work_through((worker + i) % threads, job, worker);
    }
}

static uint32_t latest_job(Worker *self) {
    Share share = atomic_load(&self->share);
    return share.job;
}

static void spin_for_job(Worker *self, uint32_t seen) {
    double start = debug_clock_us();
    double deadline = start + SPIN_US;
    for (unsigned turns = 0; latest_job(self) == seen;) {
        if (!relax(&turns)) {
            continue;
        }
        double now = debug_clock_us();
        if (now > deadline) {
            return;
        }
        if (now < start + SPIN_IN_JOB_US && now > deadline - SPIN_US / 2 && pool.busy) {
            deadline = now + SPIN_US;
        }
    }
}

static uint32_t await_job(Worker *self, uint32_t seen) {
    spin_for_job(self, seen);
    while (latest_job(self) == seen) {
        self->is_asleep = true;
        if (latest_job(self) == seen) {
            sem_wait(&self->alarm);
        }
        self->is_asleep = false;
    }
    return latest_job(self);
}

static void *help(void *worker) {
    for (uint32_t job = 0;;) {
        job = await_job(worker, job);
        take_part(job, (int)((Worker *)worker - workers));
    }
    return NULL;
}

static void start_helpers(int wanted) {
    /* Helpers inherit a full mask, so that the host program's signals never land on them. */
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);
    for (; pool.helpers < wanted; pool.helpers++) {
        Worker *worker = &workers[pool.helpers + 1];
        worker->share = (Share){0}; /* a forked child may have inherited one */
        worker->is_asleep = false;
        sem_init(&worker->alarm, 0, 0);
        pthread_t thread;
        if (pthread_create(&thread, NULL, help, worker) != 0) {
            break;
        }
        pthread_detach(thread);
    }
    pthread_sigmask(SIG_SETMASK, &original, NULL);
}

static void await_tasks(Worker *self) {
    double deadline = 0;
    for (unsigned turns = 0; pool.unfinished_units > 0;) {
        if (!relax(&turns)) {
            continue;
        }
        deadline = deadline > 0 ? deadline : debug_clock_us() + SPIN_IN_JOB_US;
        if (debug_clock_us() > deadline) {
            self->is_asleep = true;
            if (pool.unfinished_units > 0) {
                sem_wait(&self->alarm);
            }
            self->is_asleep = false;
        }
    }
}

static void share_job(int threads) {
    pool.unit_tasks = (pool.count - 1) / UINT16_MAX + 1;
    int units = (int)((pool.count - 1) / pool.unit_tasks + 1);
    atomic_store_explicit(&pool.threads, threads, memory_order_relaxed);
    atomic_store_explicit(&pool.unfinished_units, units, memory_order_relaxed);
    uint32_t job = ++pool.job;
    /* A thread's share is there before that of the thread which wakes it. */
    for (int i = threads - 1; i >= 0; i--) {
        Share share = {job, (uint16_t)(units * i / threads), (uint16_t)(units * (i + 1) / threads)};
        atomic_store_explicit(&workers[i].share, share, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);

    take_part(job, 0);
    await_tasks(&workers[0]);
}

void parallel_for(int64_t count, int threads, RangeWork *work, void *context) {
    threads = (int)min_i64(min_i64(threads, count), MAX_THREADS);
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
    share_job((int)min_i64(threads, pool.helpers + 1));
    atomic_store_explicit(&pool.busy, false, memory_order_release);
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
