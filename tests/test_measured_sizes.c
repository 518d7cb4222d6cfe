/* Sizes that a replay works out from data. */
#include "support/folder.h"
#include "support/support.h"

static tj_size count_positive(tj_tensor *x) {
    return tj_size_from(tj_sum_all(tj_gt(x, 0)));
}

/* As many squares as x has positive elements, each less their mean. */
MODEL(centred_squares) {
    tj_size count = tj_name_size(count_positive(in[0]), "count");
    tj_tensor *squares = tj_square(tj_arange(0, count, 1, tj_options_of(in[0])));
    tj_tensor *table =
        tj_matmul(tj_unsqueeze(squares, 1), tj_ones(TJ_SHAPE(1, 2), tj_options_of(in[0])));
    out[0] = tj_sub(table, tj_mean(table, 0, true));
}

TEST(later_ops_use_a_measured_size) {
    tj_tensor *x = TENSOR("f32[3]", 1, -1, 1);
    check_eager_and_replayed(centred_squares, INPUTS(x), ARRAY("f32[2,2]", -0.5, -0.5, 0.5, 0.5));
    tj_program *program = build(centred_squares, INPUTS(x));
    assert_equals(replay(program, INPUTS(TENSOR("f32[5]", 1, 2, 3, 4, 5))),
                  ARRAY("f32[5,2]", -6, -6, -5, -5, -2, -2, 3, 3, 10, 10));
    assert_equals(replay(program, INPUTS(TENSOR("f32[1]", 1))), ARRAY("f32[1,2]", 0, 0));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", -1, -1))), sample_array("f32[0,2]"));

    array *many =
        array_from_tensor(replay(program, INPUTS(tj_ones(TJ_SHAPE(1001), device_options(TJ_F32)))));
    assert_int_equal(many->count, 2002);
    assert_float_equal(many->real[2001], 1000.0 * 1000 - 1000.0 * 2001 / 6, 1);
}

MODEL(shrink_twice) {
    tj_tensor *first = tj_sub(tj_narrow(in[0], 0, 0, count_positive(in[0])), 2);
    out[0] = tj_neg(tj_narrow(first, 0, 0, count_positive(first)));
}

TEST(a_measure_may_depend_on_another) {
    tj_program *program = build(shrink_twice, INPUTS(TENSOR("f32[3]", 3, 1, -1)));
    assert_equals(replay(program, INPUTS(TENSOR("f32[5]", 5, 4, 1, 3, -1))),
                  ARRAY("f32[3]", -3, -2, 1));
}

MODEL(add_to_as_many) {
    tj_size count = tj_name_size(count_positive(in[0]), "count");
    out[0] = tj_add_(in[1], tj_narrow(in[0], 0, 0, count));
}

TEST(a_guard_on_a_measured_size_comes_before_any_write) {
    tj_tensor *total = TENSOR("f32[2]", 10, 20);
    tj_program *program = build(add_to_as_many, INPUTS(TENSOR("f32[3]", 1, 2, -1), total));
    assert_status(replay_status(program, INPUTS(TENSOR("f32[3]", 1, 2, 3), total)), TJ_GUARD_FAILED,
                  "count (a size that data decides) is 3");
    assert_equals(total, ARRAY("f32[2]", 10, 20));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 4, 5), total)), ARRAY("f32[2]", 14, 25));
}

MODEL(log_and_advance) {
    tj_tensor *position = user;
    out[0] = tj_copy_(tj_select(in[0], 0, tj_size_from(position)), in[1]);
    tj_add_(position, 1);
}

TEST(a_captured_position_moves_on) {
    tj_tensor *log = TENSOR("f32[2]", 0, 0);
    tj_program *program =
        build_program(log_and_advance, TENSOR("i32[]", 0), INPUTS(log, TENSOR("f32[]", 1)), 1);
    replay(program, INPUTS(log, TENSOR("f32[]", 7)));
    replay(program, INPUTS(log, TENSOR("f32[]", 8)));
    assert_int_equal(replay_status(program, INPUTS(log, TENSOR("f32[]", 9))), TJ_GUARD_FAILED);
    assert_equals(log, ARRAY("f32[2]", 7, 8));
}

MODEL(gradient_of_a_call) {
    tj_tensor *doubled = tj_mul(in[0], 2);
    tj_graph_call(user, &doubled, 1, out, 1);
    tj_grad(tj_sum_all(out[0]), in, 1, out);
}

TEST(a_called_graph_measures_anew_and_has_gradients) {
    tj_tensor *x = TENSOR("f32[3]", 3, 1, -1);
    tj_graph *callee = trace_model(shrink_twice, NULL, INPUTS(x), 1);
    tj_program *program = build_program(gradient_of_a_call, callee, INPUTS(x), 1);
    assert_equals(replay(program, INPUTS(TENSOR("f32[4]", 2, 3, 0.5, -1))),
                  ARRAY("f32[4]", -2, -2, 0, 0));
}

TEST(run_into_needs_the_measured_shape) {
    tj_tensor *x = TENSOR("f32[3]", 3, 4, -1);
    tj_program *program = build(shrink_twice, INPUTS(x));
    tj_tensor *wrong = TENSOR("f32[1]", 0);
    tj_tensor *right = TENSOR("f32[2]", 0, 0);
    assert_status(tj_run_into(program, &x, 1, &wrong, 1), TJ_INVALID, "must be float32[2]");
    assert_ok(tj_run_into(program, &x, 1, &right, 1));
    assert_equals(right, ARRAY("f32[2]", -1, -2));
}

MODEL(measure_in_vain) {
    count_positive(in[0]);
    out[0] = in[0];
    for (int i = 0; i < *(const int *)user; i++)
        out[0] = tj_add(out[0], tj_size_of(100 + i));
}

/* Printing adds the symbol, so for one of these counts it makes the list of sizes grow. */
TEST(a_measure_that_nothing_uses_is_printed) {
    tj_tensor *x = TENSOR("f32[2]", 1, -1);
    for (int others = 0; others < 70; others++) {
        tj_graph *graph = owned_graph(tj_trace(measure_in_vain, &others, &x, 1, 1));
        assert_contains(listing(tj_graph_text(graph)), "as=measured0");
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_ops_use_a_measured_size),
        cmocka_unit_test(a_measure_may_depend_on_another),
        cmocka_unit_test(a_guard_on_a_measured_size_comes_before_any_write),
        cmocka_unit_test(a_captured_position_moves_on),
        cmocka_unit_test(a_called_graph_measures_anew_and_has_gradients),
        cmocka_unit_test(a_measure_that_nothing_uses_is_printed),
        cmocka_unit_test(run_into_needs_the_measured_shape),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
