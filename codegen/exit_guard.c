#include "codegen/exit_guard.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    LONGEST_WAIT_MS = 10000
};

static atomic_bool is_exiting;
static atomic_int waiting_forks;
static atomic_int users;
static _Thread_local int own_users; /* a signal's handler may exit in the middle of a compile */
static atomic_long finished_uses[COMPILER_COUNT];

static void sleep_a_millisecond(void) {
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void await_users(void) {
    for (int waited = 0; users > own_users && waited < LONGEST_WAIT_MS; waited++) {
        sleep_a_millisecond();
    }
}

static void before_exit(void) {
    is_exiting = true;
    await_users();
}

static void before_fork(void) {
    waiting_forks++;
    await_users();
}

static void after_fork(void) {
    waiting_forks--;
}

static void forget_other_threads(void) {
    waiting_forks = 0;
    users = own_users;
}

__attribute__((constructor)) static void watch_exit_and_fork(void) {
    atexit(before_exit);
    pthread_atfork(before_fork, after_fork, forget_other_threads);
}

void enter_compiler(void) {
    users++;
    while (waiting_forks > 0 && own_users == 0) {
        users--;
        sleep_a_millisecond();
        users++;
    }
    own_users++;
}

void leave_compiler(void) {
    own_users--;
    users--;
}

/* Exit handlers run last first, and a compiler adds its own as it first needs each part. Ours is
 * therefore added again, after the 1st, 2nd, 4th, 8th use and so on. */
static void end_use(void *finished) {
    long count = ++*(atomic_long *)finished;
    if ((count & (count - 1)) == 0 && !is_exiting) {
        atexit(before_exit);
    }
    leave_compiler();
}

void delay_exit(Arena *arena, Compiler compiler) {
    enter_compiler();
    arena_own(arena, end_use, (void *)&finished_uses[compiler]);
    if (is_exiting) {
        abandon(TJ_UNSUPPORTED, "compile: the process is exiting");
    }
}
