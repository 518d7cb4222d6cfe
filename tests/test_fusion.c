/* Fusion: what becomes one kernel, and that fusing or sharing out work never changes a result. */
#include "cases/cases.h"
#include "support/support.h"

enum {
    MANY_INPUTS = 600
};

MODEL(sum_of_many) {
    out[0] = in[0];
    for (int i = 1; i < MANY_INPUTS; i++)
        out[0] = tj_add(out[0], in[i]);
}

/* Their pointers alone are more than one CUDA kernel takes as arguments. */
TEST(six_hundred_inputs_add_up) {
    tj_tensor *inputs[MANY_INPUTS];
    for (int i = 0; i < MANY_INPUTS; i++)
        inputs[i] = TENSOR("f32[3]", 1, i, -2);
    tensor_list all = {inputs, MANY_INPUTS};
    tj_program *program = build(sum_of_many, all);
    if (!current_back_end()->only_compiles)
        assert_equals(replay(program, all), ARRAY("f32[3]", 600, 599.0 * 600 / 2, -1200));
}

MODEL(sum_over_dims) {
    out[0] = tj_sum_dims(in[0], *(tj_dims *)user, false);
}

static void check_sum_on_any_thread_count(const char *input, tj_dims dims) {
    tj_program *program = build_program(sum_over_dims, &dims, INPUTS(sample_tensor("f32[5,3]")), 1);
    if (current_back_end()->only_compiles)
        return;

    tj_tensor *x = sample_tensor(input);
    tj_set_num_threads(1);
    tj_tensor *serial = replay(program, INPUTS(x));
    assert_close(serial, naive_reduce("sum", sample_array(input), dims, false));
    for (int threads = 2; threads <= 7; threads++) {
        tj_set_num_threads(threads);
        assert_equals(replay(program, INPUTS(x)), array_from_tensor(serial));
    }
}

TEST(a_total_is_the_same_for_any_thread_count) {
    check_sum_on_any_thread_count("f32[1001,1003] positive", TJ_DIMS(0, 1));
}

TEST(column_sums_are_the_same_for_any_thread_count) {
    check_sum_on_any_thread_count("f32[9001,70]", TJ_DIMS(0));
}

TEST(sums_of_long_rows_are_the_same_for_any_thread_count) {
    check_sum_on_any_thread_count("f32[3,200003] positive", TJ_DIMS(1));
}

MODEL(column_and_sums_of_its_first_elements) {
    out[1] = tj_exp(tj_cos(tj_unsqueeze(in[0], 1)));
    out[0] = tj_sum_dims(tj_narrow(out[1], 1, 0, tj_size_from(in[1])), TJ_DIMS(1), false);
}

TEST(a_value_is_kept_whole_though_a_slice_of_its_one_column_may_be_empty) {
    tj_tensor *inputs[] = {TENSOR("f32[2]", 0, 0), TENSOR("i64[]", 1)};
    tj_program *program =
        build_program(column_and_sums_of_its_first_elements, NULL, (tensor_list){inputs, 2}, 2);
    if (current_back_end()->only_compiles)
        return;

    tj_tensor *outputs[2];
    inputs[1] = TENSOR("i64[]", 0);
    assert_int_equal(tj_run(program, inputs, 2, outputs, 2), TJ_OK);
    assert_equals(outputs[0], ARRAY("f32[2]", 0, 0));
    assert_close(outputs[1], ARRAY("f32[2,1]", 2.718281828, 2.718281828));
}

int main(int argc, char **argv) {
    const op_case *const tables[] = {workload_cases, mixed_cases};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(six_hundred_inputs_add_up),
        cmocka_unit_test(a_value_is_kept_whole_though_a_slice_of_its_one_column_may_be_empty),
        cmocka_unit_test(a_total_is_the_same_for_any_thread_count),
        cmocka_unit_test(column_sums_are_the_same_for_any_thread_count),
        cmocka_unit_test(sums_of_long_rows_are_the_same_for_any_thread_count),
    };
    return run_cases(tables, COUNT_OF(tables), tests, COUNT_OF(tests), argc, argv);
}
