#include "sweep.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_WATCHED = 32,
    /* Eager ops keep their programs and CUDA its files, so some rounds end with more. A leak never
     * stops. */
    MOST_GROWTHS = 24,
    CHECKED_DESCRIPTORS = 8
};

static const struct {
    tj_status status;
    const char *phrase;
} REPORTS[] = {
    [FAULT_MEMORY] = {TJ_NO_MEMORY, "memory"},
    [FAULT_GPU_MEMORY] = {TJ_NO_MEMORY, "memory"},
    [FAULT_FULL_DISK] = {TJ_BAD_FILE, "No space left on device"},
};

static struct {
    injection next;
    bool samples;
    strike last;
    bool must_strike;
    long rounds;
    int growths;
} sweep;

static struct {
    tj_scope scope;
    size_t mark;
    long allocations;
    int first_descriptor;
    int descriptors;
    tj_tensor *watched[MOST_WATCHED];
    const array *before[MOST_WATCHED];
    int watched_count;
} round_start;

static const char *sweep_name = "the call";

void name_sweeps(const char *name) {
    sweep_name = name;
}

static bool samples(void) {
    return !getenv("TEST_EVERY_FAULT");
}

/* In a form that addr2line takes. */
static const char *last_strike(void) {
    Dl_info library = {0};
    if (sweep.last.point < 0 || !dladdr(sweep.last.caller, &library))
        return formatted("%s without a fault", sweep_name);
    return formatted("%s with a fault %s point %ld (-e %s %#tx)", sweep_name,
                     sweep.next.lasts ? "from" : "at", sweep.last.point, library.dli_fname,
                     (const char *)sweep.last.caller - 1 - (const char *)library.dli_fbase);
}

/* New descriptors take the lowest free numbers. */
static int open_descriptors(void) {
    int count = 0;
    for (int i = 0; i < CHECKED_DESCRIPTORS; i++)
        count += fcntl(round_start.first_descriptor + i, F_GETFD) >= 0;
    return count;
}

static long allocations_in_use(void) {
    tj_empty_cache();
    return held_allocations();
}

void start_sweep(fault_kind kind, sweep_extent extent) {
    if (extent == SAMPLED_LINES)
        forget_lines();
    memset(&sweep, 0, sizeof sweep);
    sweep.samples = extent != EVERY_POINT && samples();
    sweep.must_strike = extent != NEW_LINES;
    sweep.next = (injection){kind, .lasts = true, .samples = sweep.samples};
    tj_set_num_threads(1);
}

static void start_round(void) {
    round_start.scope = tj_scope_open();
    round_start.mark = cleanup_mark();
    round_start.allocations = allocations_in_use();
    round_start.first_descriptor = dup(STDERR_FILENO);
    close(round_start.first_descriptor);
    round_start.descriptors = open_descriptors();
    round_start.watched_count = 0;
    sweep.rounds++;
}

/* Tells whether the library now holds more than before the round. */
static bool end_round(void) {
    tj_scope_close(round_start.scope);
    cleanup_since(round_start.mark);
    bool has_opened = open_descriptors() > round_start.descriptors;
    bool has_grown = has_opened || allocations_in_use() > round_start.allocations;
    if (has_grown && ++sweep.growths > MOST_GROWTHS)
        fail_msg("%s leaks %s", last_strike(), has_opened ? "a descriptor" : "memory");
    return has_grown;
}

/* What was kept may have removed points, and so renumbered the rest. */
static void start_again(void) {
    if (sweep.last.point >= 0)
        forget_line(sweep.last.caller);
    sweep.next = (injection){sweep.next.kind, .lasts = true, .samples = sweep.samples};
}

static void move_on(void) {
    bool lasted = sweep.next.lasts;
    sweep.next.first_point = sweep.last.point + !lasted;
    sweep.next.lasts = !lasted;
    sweep.next.samples = !lasted && sweep.samples;
}

bool next_round(void) {
    if (sweep.rounds == 1 && sweep.must_strike && sweep.last.point < 0)
        fail_msg("%s has no point for this fault", sweep_name);
    if (sweep.rounds > 0) {
        if (end_round())
            start_again();
        else if (sweep.last.point >= 0)
            move_on();
        else
            return false;
    }
    start_round();
    return true;
}

tj_tensor *untouched_by_failure(tj_tensor *t) {
    assert_true(round_start.watched_count < MOST_WATCHED);
    round_start.watched[round_start.watched_count] = succeeded(t);
    round_start.before[round_start.watched_count++] = array_from_tensor(t);
    return t;
}

void start_call(void) {
    tj_error_clear();
    start_injecting(sweep.next);
}

static void check_failure(void) {
    if (sweep.last.point < 0 || tj_error_status() != REPORTS[sweep.next.kind].status ||
        !strstr(tj_error_message(), REPORTS[sweep.next.kind].phrase)) {
        fail_msg("%s gives status %d, \"%s\"", last_strike(), (int)tj_error_status(),
                 tj_error_message());
    }
    for (int i = 0; i < round_start.watched_count; i++) {
        assert_matches(round_start.watched[i], round_start.before[i], MATCH_BITS,
                       formatted("tensor %d after %s", i, last_strike()));
    }
}

void end_call(bool has_succeeded) {
    sweep.last = stop_injecting();
    assert_true(thread_is_at_rest());
    if (!has_succeeded)
        check_failure();
}

bool is_killed_at(long point, tj_status (*act)(const void *context), const void *context) {
    pid_t child = fork();
    if (child == 0) {
        start_injecting((injection){FAULT_KILL, point, .samples = samples()});
        _exit((int)act(context));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    return status != 0;
}

const char *result_text(char *text) {
    assert_succeeded(text != NULL);
    return cleanup_later(text, free_result);
}
