/* The pool's promises: each task runs once, on a worker whose number no other running call has. */
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "internal.h"
#include "runtime/thread_pool.h"

enum {
    MOST_THREADS = 9
};

typedef struct {
    int threads;
    unsigned char *runs; /* by task */
    atomic_bool is_working[MOST_THREADS];
    atomic_int broken_promises;
} Tally;

static void count_runs(void *context, int64_t begin, int64_t end, int worker) {
    Tally *tally = context;
    if (worker >= tally->threads || atomic_exchange(&tally->is_working[worker], true)) {
        tally->broken_promises++;
        return;
    }
    for (int64_t task = begin; task < end; task++) {
        tally->runs[task]++;
    }
    tally->is_working[worker] = false;
}

static void check_job(int64_t count, int threads) {
    Tally tally = {.threads = threads, .runs = calloc((size_t)count + 1, 1)};
    assert_non_null(tally.runs);
    parallel_for(count, threads, count_runs, &tally);
    int64_t wrong = tally.runs[count] + tally.broken_promises;
    for (int64_t task = 0; task < count; task++) {
        wrong += tally.runs[task] != 1;
    }
    free(tally.runs);
    assert_int_equal(wrong, 0);
}

static void each_task_runs_once_as_the_thread_count_changes(void **state) {
    (void)state;
    static const int64_t COUNTS[] = {0, 1, 2, 3, 17, 1000, 65535, 65536, 200003};
    for (int round = 0; round < 400; round++) {
        check_job(COUNTS[round % LENGTH(COUNTS)], 1 + round * 5 % (MOST_THREADS - 1));
    }
}

/* Each task waits for all the others to start, so it takes every thread to end the job. */
static void meet(void *context, int64_t begin, int64_t end, int worker) {
    (void)begin, (void)end;
    atomic_int *arrived = context;
    for ((*arrived)++; *arrived < MOST_THREADS;) {
        usleep(100);
    }
    usleep(worker == 0 ? 0 : 10000); /* long enough for the caller to fall asleep too */
}

static void threads_that_fell_asleep_all_wake(void **state) {
    (void)state;
    alarm(120); /* turns a deadlock into a failure */
    for (int round = 0; round < 3; round++) {
        atomic_int arrived = 0;
        parallel_for(MOST_THREADS, MOST_THREADS, meet, &arrived);
        assert_int_equal(arrived, MOST_THREADS);
        usleep(20000);
    }
    alarm(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_as_the_thread_count_changes),
        cmocka_unit_test(threads_that_fell_asleep_all_wake),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
