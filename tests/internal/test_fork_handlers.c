/* Forks at two moments that no public call can hold still. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "codegen/exit_guard.h"
#include "internal.h"
#include "tracejit/tracejit.h"
#include "tracer/eager_programs.h"

enum {
    FORK_HEAD_START_US = 200000
};

static atomic_bool has_worked;

/* The child sees `has_worked` as it was at the moment of the fork. */
static void *fork_and_wait(void *status) {
    pid_t child = fork();
    if (child == 0) {
        _exit(has_worked ? 0 : 1);
    }
    waitpid(child, status, 0);
    return NULL;
}

static void a_fork_that_waits_for_a_compile_holds_no_lock(void **state) {
    (void)state;
    tj_scope scope = tj_scope_open();
    int status = -1;
    pthread_t forker;
    enter_compiler();
    assert_int_equal(pthread_create(&forker, NULL, fork_and_wait, &status), 0);
    usleep(FORK_HEAD_START_US);
    has_worked = tj_neg(tj_zeros(TJ_SHAPE(1000), (tj_options){.dtype = TJ_F32})) != NULL;
    leave_compiler();
    pthread_join(forker, NULL);
    tj_scope_close(scope);
    assert_int_equal(status, 0);
}

static size_t heap_after_adding_programs(void) {
    enum {
        MORE_THAN_ARE_KEPT = 3000
    };
    static int64_t words[128];
    for (int i = 0; i < MORE_THAN_ARE_KEPT; i++) {
        words[0]++;
        eager_programs_add(&(EagerKey){words, sizeof words / sizeof *words, 0}, NULL, false);
    }
    return mallinfo2().uordblks;
}

/* A progress handler may fork. */
static void a_child_forked_inside_an_eager_op_frees_evicted_programs(void **state) {
    (void)state;
    int ticket = eager_programs_enter();
    pid_t child = fork();
    eager_programs_leave(ticket);
    if (child == 0) {
        size_t when_full = heap_after_adding_programs();
        _exit(heap_after_adding_programs() < when_full + 100000 ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fork_that_waits_for_a_compile_holds_no_lock),
        cmocka_unit_test(a_child_forked_inside_an_eager_op_frees_evicted_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
