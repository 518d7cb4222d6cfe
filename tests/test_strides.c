/* Views of a storage, memory formats, and printing. */
#include "support/folder.h"
#include "support/support.h"

static tj_tensor *counted(int64_t rows, int64_t columns) {
    tj_tensor *steps = tj_arange(0, rows * columns, 1, device_options(TJ_F32));
    return succeeded(tj_reshape(steps, TJ_SHAPE(rows, columns)));
}

static tj_tensor *diagonal_of(tj_tensor *x) {
    tj_size length = tj_size_min(tj_dim(x, 0), tj_dim(x, 1));
    tj_size step = tj_size_add(tj_stride(x, 0), tj_stride(x, 1));
    return tj_as_strided(x, TJ_SHAPE(length), TJ_SHAPE(step));
}

MODEL(diagonal) {
    out[0] = tj_neg(diagonal_of(in[0]));
}

TEST(strides_are_sizes_in_a_trace) {
    tj_program *program = build(diagonal, INPUTS(counted(3, 4)));
    assert_equals(replay(program, INPUTS(counted(3, 17))), ARRAY("f32[3]", -0.0, -18, -36));
    assert_equals(replay(program, INPUTS(counted(5, 1))), ARRAY("f32[1]", -0.0));
    assert_equals(replay(program, INPUTS(counted(0, 4))), array_new(TJ_F32, EXTENTS(0)));
    assert_status(replay_status(program, INPUTS(tj_transpose(counted(3, 4), 0, 1))),
                  TJ_GUARD_FAILED, "stride");
}

MODEL(shifted_diagonal) {
    tj_tensor *copy = tj_clone(in[0]);
    tj_add_(diagonal_of(copy), 100);
    out[0] = copy;
}

TEST(a_write_reaches_the_base) {
    check_eager_and_replayed(shifted_diagonal, INPUTS(counted(2, 3)),
                             ARRAY("f32[2,3]", 100, 1, 2, 3, 104, 5));
}

MODEL(clear_every_other_element) {
    tj_size half = tj_size_div(tj_numel(in[0]), 2);
    out[0] = tj_zero_(tj_as_strided(in[0], TJ_SHAPE(half), TJ_SHAPE(2)));
}

TEST(a_guard_on_strides_lets_an_empty_tensor_pass) {
    tj_program *program = build(clear_every_other_element, INPUTS(counted(2, 3)));
    assert_equals(replay(program, INPUTS(sample_tensor("f32[2,0]"))), sample_array("f32[0]"));
}

MODEL(gradient_of_windows) {
    tj_size count = tj_size_sub(tj_numel(in[0]), 2);
    tj_tensor *windows = tj_as_strided(in[0], TJ_SHAPE(count, 3), TJ_SHAPE(1, 1));
    tj_grad(tj_sum_all(windows), in, 1, out);
}

TEST(the_gradients_of_repeated_elements_add_up) {
    tj_program *program = build(gradient_of_windows, INPUTS(counted(2, 2)));
    assert_equals(replay(program, INPUTS(counted(2, 3))), ARRAY("f32[2,3]", 1, 2, 3, 3, 2, 1));
}

MODEL(from_the_storages_start) {
    out[0] = tj_clone(tj_as_strided_with(in[0], TJ_SHAPE(2), TJ_SHAPE(2), 1));
}

TEST(a_stated_offset_guards_the_inputs) {
    tj_program *program = build(from_the_storages_start, INPUTS(counted(2, 2)));
    assert_equals(replay(program, INPUTS(counted(3, 3))), ARRAY("f32[2]", 1, 3));
    tj_tensor *later_rows = tj_narrow(counted(3, 3), 0, 1, 2);
    assert_status(replay_status(program, INPUTS(later_rows)), TJ_GUARD_FAILED, "storage offset");
    assert_equals(tj_as_strided_with(later_rows, TJ_SHAPE(2), TJ_SHAPE(2), 1),
                  ARRAY("f32[2]", 1, 3));
}

MODEL(with_channels_last) {
    out[0] = tj_contiguous_with(tj_relu(in[0]), TJ_CHANNELS_LAST);
}

TEST(a_replay_keeps_the_channels_last) {
    tj_program *program = build(with_channels_last, INPUTS(sample_tensor("f32[2,3,4,5]")));
    tj_tensor *y = replay(program, INPUTS(tj_reshape(counted(2, 3), TJ_SHAPE(1, 2, 1, 3))));
    assert_true(tj_is_contiguous_with(y, TJ_CHANNELS_LAST) && !tj_is_contiguous(y));
    assert_equals(tj_as_strided(y, TJ_SHAPE(6), TJ_SHAPE(1)), ARRAY("f32[6]", 0, 3, 1, 4, 2, 5));
}

TEST(set_shares_the_sources_storage) {
    tj_tensor *source = counted(2, 3);
    tj_tensor *x = tj_new_ones(source, TJ_SHAPE(1));
    assert_ptr_equal(tj_set_(x, tj_select(source, 1, 2)), x);
    tj_fill_(x, 9);
    assert_equals(source, ARRAY("f32[2,3]", 0, 1, 9, 3, 4, 9));
    assert_int_equal(tj_size_value(tj_storage_offset(x)), 2);
    assert_int_equal(tj_storage_nbytes(x), 6 * sizeof(float));
}

TEST(bad_arguments_are_refused) {
    tj_tensor *x = counted(2, 3);
    assert_refused(tj_as_strided(x, TJ_SHAPE(3), TJ_SHAPE(3)), TJ_OUT_OF_RANGE, "storage has 6");
    assert_refused(tj_as_strided(x, TJ_SHAPE(3), TJ_SHAPE(INT64_MAX)), TJ_OUT_OF_RANGE, "large");
    assert_refused(tj_as_strided_with(x, TJ_SHAPE(1), TJ_SHAPE(1), INT64_MAX), TJ_OUT_OF_RANGE,
                   "offset");
    assert_refused(tj_as_strided(NULL, TJ_SHAPE(1), TJ_SHAPE(1)), TJ_INVALID, "NULL");
    assert_refused(tj_view(tj_transpose(x, 0, 1), TJ_SHAPE(6)), TJ_INVALID, "view", "reshape");
    assert_refused(tj_contiguous_with(x, TJ_CHANNELS_LAST), TJ_INVALID, "rank 4");
    assert_refused(tj_contiguous_with(x, TJ_PRESERVE_FORMAT), TJ_INVALID, "preserve_format");
    assert_refused(tj_set_(x, tj_cast(x, TJ_I8)), TJ_INVALID, "float32", "int8");
    assert_refused(tj_set_(x, TJ_NONE), TJ_INVALID, "TJ_NONE");
    assert_refused(tj_new_zeros(NULL, TJ_SHAPE(1)), TJ_INVALID, "NULL");
    assert_refused(tj_tensor_text(TJ_NONE), TJ_INVALID, "TJ_NONE");
}

TEST(a_tensor_prints_in_aligned_rows) {
    assert_contains(listing(tj_tensor_text(tj_transpose(counted(3, 6), 0, 1))),
                    "tensor([[ 0.,  6., 12.],\n        [ 1.,  7., 13.],\n");
}

MODEL(first_of_the_last_rows) {
    tj_tensor *rows = tj_flatten(tj_slice(in[0], 1, -2, TJ_END, 1), 0, 1);
    out[0] = tj_as_strided(rows, TJ_SHAPE(tj_size_min(tj_dim(rows, 0), 1)), TJ_SHAPE(1));
}

TEST(a_guard_on_strides_divides_by_no_empty_slice) {
    tj_graph *graph =
        trace_model(first_of_the_last_rows, NULL, INPUTS(sample_tensor("f32[2,2,3]")), 1);
    tj_program *program = compile_graph(reload(graph), back_end_options());
    assert_equals(replay(program, INPUTS(sample_tensor("f32[3,0,3]"))), sample_array("f32[0]"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strides_are_sizes_in_a_trace),
        cmocka_unit_test(a_write_reaches_the_base),
        cmocka_unit_test(a_guard_on_strides_lets_an_empty_tensor_pass),
        cmocka_unit_test(the_gradients_of_repeated_elements_add_up),
        cmocka_unit_test(a_stated_offset_guards_the_inputs),
        cmocka_unit_test(a_replay_keeps_the_channels_last),
        cmocka_unit_test(set_shares_the_sources_storage),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(a_tensor_prints_in_aligned_rows),
        cmocka_unit_test(a_guard_on_strides_divides_by_no_empty_slice),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
