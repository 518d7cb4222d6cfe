/* Libraries whose models write, read values, or measure sizes. */
#include <string.h>

#include "opened_library.h"

MODEL(log_and_total) {
    tj_tensor *total = tj_name(user, "total");
    tj_copy_(tj_select(in[1], 0, tj_size_from(in[0])), in[2]);
    tj_add_(total, in[2]);
    out[0] = tj_flatten(total, 0, -1);
}

static int init(library model, tj_tensor *state) {
    int (*function)(void *, void *) =
        (int (*)(void *, void *))library_function(model, "model_init");
    return function(state ? tj_data_ptr(state) : NULL, NULL);
}

TEST(written_state_belongs_to_the_caller) {
    tj_tensor *captured = tensor_from_array(ARRAY("f32[2]", 10, 20), LAYOUT_STEPPED);
    tj_tensor *position = tj_zeros(TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64});
    tj_tensor *log = TENSOR("f32[3,2]", 0, 0, 0, 0, 0, 0);
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    library model = open_library(trace_model(log_and_total, captured, INPUTS(position, log, x), 1),
                                 back_end_options());
    tj_tensor *total = dirty_like(x);
    tj_tensor *y = dirty_like(x);
    assert_int_not_equal(init(model, NULL), 0);
    assert_int_equal(init(model, total), 0);
    assert_runs(model, ARGUMENTS(2, 3, ADDRESS(log), ADDRESS(x), ADDRESS(total), ADDRESS(y)));
    assert_runs(model, ARGUMENTS(0, 3, ADDRESS(log), ADDRESS(x), ADDRESS(total), ADDRESS(y)));
    assert_equals(log, ARRAY("f32[3,2]", 1, 2, 0, 0, 1, 2));
    assert_equals(total, ARRAY("f32[2]", 12, 24));
    assert_equals(y, ARRAY("f32[2]", 12, 24));
    assert_equals(captured, ARRAY("f32[2]", 10, 20));

    arguments overlapping = ARGUMENTS(0, 3, ADDRESS(log), ADDRESS(log), ADDRESS(total), ADDRESS(y));
    assert_non_null(strstr(library_run(model, overlapping), "overlaps"));
}

MODEL(negate_if_positive) {
    double is_positive = 0;
    tj_neg_(tj_flatten(in[0], 0, 1));
    tj_item(tj_lt(tj_sum_all(in[0]), 0), &is_positive);
    out[0] = tj_sum_all(in[0]);
}

TEST(a_value_guard_gets_a_code_before_anything_is_written) {
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    library model =
        open_library(trace_model(negate_if_positive, NULL, INPUTS(x), 1), back_end_options());
    tj_tensor *y = dirty_like(tj_sum_all(x));
    assert_runs(model, ARGUMENTS(2, 2, ADDRESS(x), ADDRESS(y)));
    assert_equals(y, ARRAY("f32[]", -10));
    assert_non_null(strstr(library_run(model, ARGUMENTS(1, 4, ADDRESS(x), ADDRESS(y))),
                           "guard failed: item needs"));
    assert_equals(x, ARRAY("f32[2,2]", -1, -2, -3, -4));
}

MODEL(sort_descending) {
    tj_sort(in[0], 0, true, &out[0], NULL);
}

TEST(a_library_sorts_short_and_long_lines) {
    tj_graph *graph = trace_model(sort_descending, NULL, INPUTS(sample_tensor("f32[5]")), 1);
    library model = open_library(graph, back_end_options());
    for (int64_t length = 7; length < 100000; length *= 100) {
        array *shuffled = array_new(TJ_F32, EXTENTS(length));
        array *expected = array_new(TJ_F32, EXTENTS(length));
        for (int64_t i = 0; i < length; i++) {
            array_set_integer(shuffled, i, i * 33 % length);
            array_set_integer(expected, i, length - 1 - i);
        }
        tj_tensor *x = tensor_from_array(shuffled, LAYOUT_CONTIGUOUS);
        tj_tensor *y = dirty_like(x);
        assert_runs(model, ARGUMENTS(length, ADDRESS(x), ADDRESS(y)));
        assert_equals(y, expected);
    }
}

MODEL(distances_and_gradient) {
    out[0] = tj_pdist(in[0], 2);
    tj_grad(tj_sum_all(out[0]), in, 1, &out[1]);
}

TEST(a_library_has_distances_and_their_gradient) {
    tj_graph *graph =
        trace_model(distances_and_gradient, NULL, INPUTS(sample_tensor("f32[5,4]")), 2);
    library model = open_library(graph, back_end_options());
    tj_tensor *x = TENSOR("f32[3,2]", 0, 0, 3, 0, 0, 4);
    tj_tensor *distances = dirty_like(sample_tensor("f32[3]"));
    tj_tensor *gradient = dirty_like(x);
    assert_runs(model, ARGUMENTS(3, 2, ADDRESS(x), ADDRESS(distances), ADDRESS(gradient)));
    assert_equals(distances, ARRAY("f32[3]", 3, 4, 5));
    assert_close(gradient, ARRAY("f32[3,2]", -1, -1, 1.6, -0.8, -0.6, 1.8));
}

MODEL(eigenvalues) {
    out[0] = tj_eigvalsh(in[0], false);
}

TEST(a_library_loads_a_solver_and_reports_its_failure) {
    tj_tensor *x = TENSOR("f32[2,2]", 2, 1, 1, 2);
    library model = open_library(trace_model(eigenvalues, NULL, INPUTS(x), 1), back_end_options());
    tj_tensor *values = dirty_like(sample_tensor("f32[2]"));
    assert_runs(model, ARGUMENTS(2, ADDRESS(x), ADDRESS(values)));
    assert_close(values, ARRAY("f32[2]", 1, 3));
    arguments infinite = ARGUMENTS(2, ADDRESS(tj_div(x, 0)), ADDRESS(values));
    assert_non_null(strstr(library_run(model, infinite), "eigvalsh: cannot converge"));
}

MODEL(leading_rows) {
    tj_size count = tj_size_from(tj_sum_all(tj_gt(tj_select(in[0], 1, 0), 0)));
    tj_tensor *rows = tj_narrow(in[0], 0, 0, tj_size_min(tj_size_max(count, 0), tj_dim(in[0], 0)));
    out[0] = tj_sub(rows, tj_sum(tj_matmul(rows, tj_transpose(rows, 0, 1)), 1, true));
}

TEST(an_output_that_data_sizes_has_a_capacity_and_a_count) {
    tj_tensor *x = TENSOR("f32[3,2]", 1, 2, 3, 0, -1, 0);
    library model = open_library(trace_model(leading_rows, NULL, INPUTS(x), 1), back_end_options());
    tj_tensor *y = TENSOR("f32[3,2]", 9, 9, 9, 9, 9, 9);
    int64_t count = -1;
    assert_non_null(
        strstr(library_run(model, ARGUMENTS(3, 2, ADDRESS(x), ADDRESS(y), 1, (int64_t)&count)),
               "capacity"));
    assert_int_equal(count, 2);
    assert_equals(y, ARRAY("f32[3,2]", 9, 9, 9, 9, 9, 9));
    assert_runs(model, ARGUMENTS(3, 2, ADDRESS(x), ADDRESS(y), 2, (int64_t)&count));
    assert_equals(y, ARRAY("f32[3,2]", -7, -6, -9, -12, 9, 9));
}

MODEL(filtered) {
    tj_tensor *spectrum = tj_mul(tj_rfft(in[0], -1, 0, TJ_FFT_BACKWARD), in[1]);
    out[0] = tj_irfft(spectrum, tj_dim(in[0], 0), 0, TJ_FFT_BACKWARD);
}

TEST(a_library_carries_its_fourier_transform) {
    tj_tensor *x = TENSOR("f32[4]", 1, 2, 3, 4);
    tj_tensor *factor =
        tj_full(TJ_SCALAR_SHAPE, tj_number_complex(0, 1), (tj_options){.dtype = TJ_C64});
    library model =
        open_library(trace_model(filtered, NULL, INPUTS(x, factor), 1), back_end_options());
    tj_tensor *y = dirty_like(x);
    assert_runs(model, ARGUMENTS(4, ADDRESS(x), ADDRESS(factor), ADDRESS(y)));
    assert_close(y, ARRAY("f32[4]", -1, 1, 1, -1));
}

MODEL(sparse_times_vector) {
    out[0] = tj_matmul(in[0], in[1]);
}

TEST(a_sparse_input_is_passed_as_its_parts) {
    tj_tensor *example = tj_sparse_coo_tensor(TENSOR("i64[2,2]", 0, 1, 1, 0),
                                              TENSOR("f32[2]", 1, 2), TJ_SHAPE(2, 2));
    library model = open_library(
        trace_model(sparse_times_vector, NULL, INPUTS(example, TENSOR("f32[2]", 1, 1)), 1),
        back_end_options());
    tj_tensor *values = TENSOR("f32[4]", 1, 2, 3, 4);
    tj_tensor *indices = TENSOR("i64[2,4]", 2, 0, 2, 2, 1, 0, 0, 1);
    tj_tensor *x = TENSOR("f32[2]", 10, 100);
    tj_tensor *y = dirty_like(TENSOR("f32[3]", 0, 0, 0));
    assert_runs(model,
                ARGUMENTS(4, 2, 3, ADDRESS(values), ADDRESS(x), ADDRESS(indices), 0, ADDRESS(y)));
    assert_equals(y, ARRAY("f32[3]", 20, 0, 530));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(written_state_belongs_to_the_caller),
        cmocka_unit_test(a_library_sorts_short_and_long_lines),
        cmocka_unit_test(a_library_has_distances_and_their_gradient),
        cmocka_unit_test(a_library_loads_a_solver_and_reports_its_failure),
        cmocka_unit_test(a_value_guard_gets_a_code_before_anything_is_written),
        cmocka_unit_test(an_output_that_data_sizes_has_a_capacity_and_a_count),
        cmocka_unit_test(a_library_carries_its_fourier_transform),
        cmocka_unit_test(a_sparse_input_is_passed_as_its_parts),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
