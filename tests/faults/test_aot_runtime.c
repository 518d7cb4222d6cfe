/* A library that was compiled ahead of time asks the system only for threads, and for LAPACK's
 * workspace. This program is linked with one, and with --wrap for those two calls. */
#include "injection/points.h"
#include "support/testing.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* From running_total.tj. */
size_t running_total_workspace(int64_t n);
int running_total_run(int64_t n, const float *step, const float *x, float *total, float *spectrum,
                      float *doubled, void *workspace, size_t workspace_bytes);
const char *running_total_error(int code);

enum {
    COUNT = 1000000
};

static int calls_until_failure = -1;

WRAP(void *, malloc, size_t bytes) {
    return calls_until_failure-- == 0 ? NULL : REAL(malloc)(bytes);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *settings, void *(*work)(void *),
     void *context) {
    return calls_until_failure-- == 0 ? EAGAIN
                                      : REAL(pthread_create)(thread, settings, work, context);
}

/* Gives whether the run met the fault. */
static bool run_with_fault_at(int call, int *failures) {
    static float x[COUNT];
    static float doubled[COUNT];
    const float step[] = {1, 0, 0, 2};
    float total[] = {10, 0, 0, 20};
    float spectrum[2] = {0};
    x[COUNT - 1] = (float)call;
    size_t bytes = running_total_workspace(COUNT);
    void *workspace = test_malloc(bytes);

    calls_until_failure = call;
    int code = running_total_run(COUNT, step, x, total, spectrum, doubled, workspace, bytes);
    bool has_met_fault = calls_until_failure < 0;
    calls_until_failure = -1;
    test_free(workspace);
    if (code != 0) {
        assert_non_null(strstr(running_total_error(code), "memory"));
        assert_true(has_met_fault && total[0] == 10 && total[3] == 20);
        ++*failures;
    } else {
        assert_true(total[0] == 11 && total[3] == 22 && spectrum[0] == 11 && spectrum[1] == 22);
        assert_true(doubled[COUNT - 1] == 2.0F * (float)call);
    }
    return has_met_fault;
}

static void a_run_fails_whole_or_works_with_fewer_threads(void **state) {
    (void)state;
    int failures = 0;
    for (int call = 0; run_with_fault_at(call, &failures); call++) {
    }
    assert_true(failures > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_fails_whole_or_works_with_fewer_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
