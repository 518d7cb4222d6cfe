/* Values that a model reads while it is traced. */
#include "support/support.h"

#include <math.h>
#include <string.h>

static bool is_true(tj_tensor *condition) {
    double value = 0;
    return tj_item(condition, &value) == TJ_OK && value != 0;
}

MODEL(absolute_by_branching) {
    tj_tensor *is_negative = tj_name(tj_lt(tj_sum_all(in[0]), 0), "is_negative");
    out[0] = is_true(is_negative) ? tj_neg(in[0]) : tj_clone(in[0]);
}

TEST(a_branch_on_a_value_is_guarded) {
    tj_program *program = build(absolute_by_branching, INPUTS(TENSOR("f32[2]", 1, -3)));
    assert_equals(replay(program, INPUTS(TENSOR("f32[3]", -1, -2, 1))), ARRAY("f32[3]", 1, 2, -1));
    assert_status(replay_status(program, INPUTS(TENSOR("f32[1]", 5))), TJ_GUARD_FAILED, "item",
                  "is_negative", "to be true", "but it is false");
}

MODEL(scale_by_item) {
    double factor = 0;
    tj_item(in[1], &factor);
    out[0] = tj_mul(in[0], factor);
}

TEST(an_item_is_guarded_bit_for_bit) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *zero = build(scale_by_item, INPUTS(x, TENSOR("f32[1]", 0)));
    assert_equals(replay(zero, INPUTS(x, TENSOR("f32[1]", 0))), ARRAY("f32[2]", 0, 0));
    assert_status(replay_status(zero, INPUTS(x, TENSOR("f32[1]", -0.0))), TJ_GUARD_FAILED,
                  "input 1", "but it is -0");
    assert_int_equal(replay_status(zero, INPUTS(x, TENSOR("f32[2]", 0, 0))), TJ_GUARD_FAILED);

    tj_program *not_a_number = build(scale_by_item, INPUTS(x, TENSOR("f32[1]", NAN)));
    assert_equals(replay(not_a_number, INPUTS(x, TENSOR("f32[1]", NAN))),
                  ARRAY("f32[2]", NAN, NAN));
}

MODEL(reshape_as_told) {
    int64_t sizes[2] = {0};
    tj_read(tj_abs(in[1]), sizes, sizeof sizes);
    out[0] = tj_reshape(in[0], TJ_SHAPE(sizes[0], sizes[1]));
}

TEST(every_element_that_is_read_is_guarded) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *program = build(reshape_as_told, INPUTS(x, TENSOR("i64[2]", 2, 1)));
    assert_equals(replay(program, INPUTS(x, TENSOR("i64[2]", -2, 1))), ARRAY("f32[2,1]", 1, 2));
    assert_status(replay_status(program, INPUTS(x, TENSOR("i64[2]", 1, 2))), TJ_GUARD_FAILED,
                  "read", "as traced");
}

MODEL(add_then_branch) {
    tj_add_(in[0], in[1]);
    tj_fill_(tj_select(in[2], 0, 0), 7);
    out[0] = tj_mul(in[1], is_true(tj_gt(tj_sum_all(in[0]), 0)) ? 2 : 3);
}

TEST(nothing_is_written_before_the_last_guard_has_passed) {
    tj_tensor *cache = TENSOR("f32[2]", 1, 1);
    tj_tensor *log = TENSOR("f32[2]", 0, 0);
    tj_program *program = build(add_then_branch, INPUTS(cache, TENSOR("f32[2]", 1, 2), log));
    assert_int_equal(replay_status(program, INPUTS(cache, TENSOR("f32[2]", -5, 0), log)),
                     TJ_GUARD_FAILED);
    assert_equals(cache, ARRAY("f32[2]", 1, 1));
    assert_equals(log, ARRAY("f32[2]", 0, 0));

    assert_equals(replay(program, INPUTS(cache, TENSOR("f32[2]", 3, 4), log)),
                  ARRAY("f32[2]", 6, 8));
    assert_equals(cache, ARRAY("f32[2]", 4, 5));
    assert_equals(log, ARRAY("f32[2]", 7, 0));
}

MODEL(add_then_test_the_sum_itself) {
    tj_add_(in[0], in[1]);
    out[0] = tj_mul(in[1], is_true(tj_gt(in[0], 0)) ? 2 : 3);
}

TEST(the_kernel_that_computes_a_guard_writes_nothing) {
    tj_tensor *total = TENSOR("f32[]", 1);
    tj_program *program = build(add_then_test_the_sum_itself, INPUTS(total, TENSOR("f32[]", 1)));
    assert_int_equal(replay_status(program, INPUTS(total, TENSOR("f32[]", -5))), TJ_GUARD_FAILED);
    assert_equals(total, ARRAY("f32[]", 1));
    assert_equals(replay(program, INPUTS(total, TENSOR("f32[]", 3))), ARRAY("f32[]", 6));
    assert_equals(total, ARRAY("f32[]", 4));
}

MODEL(look_up_if_in_range) {
    bool fits = is_true(tj_lt(tj_amax_all(in[1]), tj_dim(in[0], 0)));
    out[0] = fits ? tj_index_select(in[0], 0, in[1]) : tj_zeros_like(in[0]);
}

TEST(work_that_a_guard_protects_does_not_run_first) {
    tj_tensor *table = TENSOR("f32[2]", 5, 6);
    tj_program *program = build(look_up_if_in_range, INPUTS(table, TENSOR("i64[1]", 1)));
    assert_int_equal(replay_status(program, INPUTS(table, TENSOR("i64[1]", 2))), TJ_GUARD_FAILED);
    assert_equals(replay(program, INPUTS(table, TENSOR("i64[2]", 1, 0))), ARRAY("f32[2]", 6, 5));
}

MODEL(call_twice) {
    tj_graph_call(user, in, 1, out, 1);
    tj_tensor *shifted = tj_sub(in[0], 1);
    tj_graph_call(user, &shifted, 1, out, 1);
}

TEST(a_called_graph_brings_its_value_guards) {
    tj_tensor *x = TENSOR("f32[1]", -1);
    tj_graph *callee = trace_model(absolute_by_branching, NULL, INPUTS(x), 1);
    tj_program *program = build_program(call_twice, callee, INPUTS(x), 1);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[1]", 2));
    assert_int_equal(replay_status(program, INPUTS(TENSOR("f32[1]", 0.5))), TJ_GUARD_FAILED);
}

static void count_warning(const char *message, void *count) {
    *(int *)count += strstr(message, "item") != NULL;
}

MODEL(read_three_times) {
    for (int i = 0; i < 3; i++)
        is_true(tj_gt(tj_sum_all(in[0]), i));
    out[0] = tj_neg(in[0]);
}

TEST(a_trace_warns_once_and_eager_code_never) {
    tj_tensor *x = TENSOR("f32[1]", 1);
    tj_tensor *y = NULL;
    int count = 0;
    tj_set_warning_handler(count_warning, &count);
    read_three_times(&x, &y, NULL);
    int eager_count = count;
    tj_graph_free(tj_trace(read_three_times, NULL, &x, 1, 1));
    tj_set_warning_handler(NULL, NULL);
    assert_int_equal(eager_count, 0);
    assert_int_equal(count, 1);
}

TEST(a_meta_example_has_no_value_to_read) {
    tj_tensor *x = tj_empty(TJ_SHAPE(2), (tj_options){.device = {TJ_META, 0}});
    assert_refused(tj_trace(absolute_by_branching, NULL, &x, 1, 1), TJ_INVALID, "item", "meta");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_branch_on_a_value_is_guarded),
        cmocka_unit_test(an_item_is_guarded_bit_for_bit),
        cmocka_unit_test(every_element_that_is_read_is_guarded),
        cmocka_unit_test(nothing_is_written_before_the_last_guard_has_passed),
        cmocka_unit_test(the_kernel_that_computes_a_guard_writes_nothing),
        cmocka_unit_test(work_that_a_guard_protects_does_not_run_first),
        cmocka_unit_test(a_called_graph_brings_its_value_guards),
        cmocka_unit_test(a_trace_warns_once_and_eager_code_never),
        cmocka_unit_test(a_meta_example_has_no_value_to_read),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
