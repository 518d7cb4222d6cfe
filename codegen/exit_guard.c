#include "codegen/exit_guard.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

enum {
    LONGEST_WAIT_MS = 10000
};

static atomic_bool is_exiting;
static atomic_int users;
static _Thread_local int own_users; /* a signal's handler may exit in the middle of a compile */
static atomic_long finished_uses[COMPILER_COUNT];

static void await_users(void) {
    is_exiting = true;
    for (int waited = 0; users > own_users && waited < LONGEST_WAIT_MS; waited++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}

static void forget_other_threads(void) {
    users = own_users;
}

__attribute__((constructor)) static void watch_exit_and_fork(void) {
    atexit(await_users);
    pthread_atfork(NULL, NULL, forget_other_threads);
}

/* Exit handlers run last first, and a compiler adds its own as it first needs each part. Ours is
 * therefore added again, after the 1st, 2nd, 4th, 8th use and so on. */
static void end_use(void *finished) {
    long count = ++*(atomic_long *)finished;
    if ((count & (count - 1)) == 0 && !is_exiting) {
        atexit(await_users);
    }
    own_users--;
    users--;
}

void delay_exit(Arena *arena, Compiler compiler) {
    users++;
    own_users++;
    arena_own(arena, end_use, (void *)&finished_uses[compiler]);
    if (is_exiting) {
        abandon(TJ_UNSUPPORTED, "compile: the process is exiting");
    }
}
