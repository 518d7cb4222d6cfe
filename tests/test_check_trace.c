/* tj_check_trace finds host state that changed after tracing, and leaves every tensor as it was. */
#include "support/support.h"

#include <math.h>

typedef struct {
    double factor;
    int rows;
    tj_tensor *total;
    tj_tensor *log; /* written only if it is set */
} Host;

static tj_status check(tj_model *model, Host *host, tj_program *program, tj_tensor *x,
                       double rtol) {
    return tj_check_trace(model, host, program, &x, 1, 1, rtol, 0);
}

MODEL(scale_rows) {
    const Host *host = user;
    out[0] = tj_mul(tj_narrow(in[0], 0, 0, host->rows), host->factor);
}

TEST(the_first_differing_element_is_reported) {
    Host host = {.factor = 2, .rows = 2};
    tj_program *program = build_program(scale_rows, &host, INPUTS(sample_tensor("f32[4,4]")), 1);
    tj_tensor *x = TENSOR("f32[2,3]", 0, NAN, INFINITY, 0, 4, 1);
    assert_ok(check(scale_rows, &host, program, x, 0));

    host.factor = 2.125;
    assert_status(check(scale_rows, &host, program, x, 0.05), TJ_INVALID,
                  "output 0 differs at [1, 1]: the model gives 8.5, the program 8");
    assert_ok(check(scale_rows, &host, program, x, 0.06));
    assert_ok(tj_check_trace(scale_rows, &host, program, &x, 1, 1, 0, 0.5));

    host.factor = NAN;
    assert_status(check(scale_rows, &host, program, x, INFINITY), TJ_INVALID, "[0, 0]", "nan");
    host.rows = 1;
    assert_status(check(scale_rows, &host, program, x, 0), TJ_INVALID, "float32[1, 3]",
                  "float32[2, 3]");
}

TEST(failures_of_either_run_pass_through) {
    Host host = {.factor = 2, .rows = 2};
    tj_tensor *x = sample_tensor("f32[2,2]");
    tj_program *program = build_program(scale_rows, &host, INPUTS(x), 1);
    assert_status(check(scale_rows, &host, program, sample_tensor("f32[1,2]"), 0), TJ_GUARD_FAILED,
                  "narrow");
    assert_status(check(scale_rows, &host, program, x, -1), TJ_INVALID, "tolerances");
    assert_status(check(scale_rows, &host, NULL, x, 0), TJ_INVALID, "check_trace");
    host.rows = 3;
    assert_status(check(scale_rows, &host, program, x, 0), TJ_OUT_OF_RANGE, "narrow");
}

MODEL(accumulate) {
    const Host *host = user;
    tj_tensor *noise = tj_mul_(tj_rand_like(in[0], TJ_NONE), 3);
    tj_add_(tj_select(in[0], 0, 0), host->rows);
    tj_add_(tj_name(host->total, "total"), tj_mul(tj_sum_all(tj_neg_(in[0])), host->factor));
    if (host->log) {
        tj_add_(host->log, 1);
    }
    out[0] = noise;
}

TEST(writes_are_compared_and_undone) {
    Host host = {.factor = 2, .rows = 1, .total = TENSOR("f32[1]", 10)};
    tj_program *program = build_program(accumulate, &host, INPUTS(sample_tensor("f32[4]")), 1);
    assert_ok(tj_manual_seed(7));
    tj_tensor *x = TENSOR("f32[3]", 1, 2, 3);
    assert_ok(check(accumulate, &host, program, x, 0));

    host.factor = 3;
    assert_status(check(accumulate, &host, program, x, 0), TJ_INVALID,
                  "the written capture total differs at [0]: the model gives -11, the program -4");
    host.rows = 5;
    assert_status(check(accumulate, &host, program, x, 0), TJ_INVALID,
                  "the written input 0 differs at [0]: the model gives -6, the program -2");
    host = (Host){2, 1, host.total, TENSOR("i32[2]", 4, 5)};
    assert_status(check(accumulate, &host, program, x, 0), TJ_INVALID, "writes to int32[2]");

    assert_equals(x, ARRAY("f32[3]", 1, 2, 3));
    assert_equals(host.total, ARRAY("f32[1]", 10));
    assert_equals(host.log, ARRAY("i32[2]", 4, 5));
    assert_equals(tj_default_random_state(current_back_end()->device), ARRAY("i64[2]", 7, 0));
}

MODEL(negate_if_asked) {
    const Host *host = user;
    out[0] = tj_zeros_like(host->rows ? tj_neg_(in[0]) : in[0]);
}

TEST(a_write_by_only_one_side_is_a_difference) {
    tj_tensor *x = TENSOR("i64[2]", 0, 3);
    for (int traced_rows = 0; traced_rows < 2; traced_rows++) {
        tj_program *program =
            build_program(negate_if_asked, &(Host){.rows = traced_rows}, INPUTS(x), 1);
        assert_status(check(negate_if_asked, &(Host){.rows = !traced_rows}, program, x, 10),
                      TJ_INVALID, "written input", "at [1]", "-3");
        assert_equals(x, ARRAY("i64[2]", 0, 3));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_differing_element_is_reported),
        cmocka_unit_test(failures_of_either_run_pass_through),
        cmocka_unit_test(writes_are_compared_and_undone),
        cmocka_unit_test(a_write_by_only_one_side_is_a_difference),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
