/* Chains of views and slices: their indices must stay right, and small enough to compile. */
#include "support/support.h"

MODEL(last_three_of_transposed) {
    tj_tensor *flat = tj_flatten(tj_transpose(in[0], 0, 1), 0, 1);
    out[0] = tj_neg(tj_slice(flat, 0, -3, TJ_END, 1));
}

TEST(a_slice_from_the_end_of_a_reshape_rounds_down) {
    tj_program *program = build(last_three_of_transposed, INPUTS(sample_tensor("f32[4,5]")));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6))),
                  ARRAY("f32[3]", -5, -3, -6));
    assert_equals(replay(program, INPUTS(TENSOR("f32[4,2]", 1, 2, 3, 4, 5, 6, 7, 8))),
                  ARRAY("f32[3]", -4, -6, -8));
}

/* Four perfect shuffles of 16 cards restore their order. */
MODEL(many_shuffles) {
    out[0] = in[0];
    for (int i = 0; i < 24; i++) {
        tj_tensor *halves = tj_reshape(out[0], TJ_SHAPE(2, -1));
        out[0] = tj_add(tj_flatten(tj_transpose(halves, 0, 1), 0, 1), 1);
    }
}

TEST(a_long_chain_of_shuffles_compiles) {
    tj_program *program = build(many_shuffles, INPUTS(sample_tensor("i32[6]")));
    tj_tensor *cards = TENSOR("i32[16]", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    assert_equals(replay(program, INPUTS(cards)),
                  ARRAY("i32[16]", 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37, 38, 39));
}

enum {
    STEPS = 40
};

MODEL(many_neighbour_maxima) {
    out[0] = in[0];
    for (int i = 0; i < STEPS; i++) {
        out[0] = tj_maximum(tj_slice(out[0], 0, 1, TJ_END, 1), tj_slice(out[0], 0, 0, -1, 1));
    }
}

TEST(a_long_chain_of_stencils_compiles_and_still_clamps) {
    tj_program *program = build(many_neighbour_maxima, INPUTS(sample_tensor("i64[50]")));
    tj_tensor *rising = tj_arange(0, STEPS + 2, 1, device_options(TJ_I64));
    assert_equals(replay(program, INPUTS(rising)), ARRAY("i64[2]", STEPS, STEPS + 1));
    assert_equals(replay(program, INPUTS(sample_tensor("i64[7]"))), sample_array("i64[0]"));
}

MODEL(spread_inside_borders) {
    out[0] = in[0];
    for (int i = 0; i < STEPS; i++) {
        tj_tensor *x = out[0];
        tj_tensor *inside = tj_maximum(tj_slice(x, 0, 2, TJ_END, 1), tj_slice(x, 0, 0, -2, 1));
        out[0] = tj_cat(
            (tj_tensor *[]){tj_slice(x, 0, 0, 1, 1), inside, tj_slice(x, 0, -1, TJ_END, 1)}, 3, 0);
    }
}

TEST(a_long_chain_of_stencils_with_borders_compiles) {
    tj_program *program = build(spread_inside_borders, INPUTS(sample_tensor("i64[9]")));
    assert_equals(replay(program, INPUTS(TENSOR("i64[5]", 7, 0, 0, 0, 2))),
                  ARRAY("i64[5]", 7, 7, 7, 7, 2));
}

MODEL(minus_first_row) {
    out[0] = tj_sub(in[0], tj_slice(in[0], 0, 0, 1, 1));
}

TEST(a_one_row_slice_broadcasts_though_traced_at_one_row) {
    tj_program *program = build(minus_first_row, INPUTS(sample_tensor("i32[1,3]")));
    assert_equals(replay(program, INPUTS(TENSOR("i32[2,2]", 1, 2, 5, 9))),
                  ARRAY("i32[2,2]", 0, 0, 4, 7));
}

MODEL(copies_and_their_first_rows) {
    out[0] = tj_zeros_like(in[0]);
    out[1] = tj_contiguous(tj_transpose(tj_neg(in[0]), 0, 1));
    out[2] = tj_select(out[0], 0, 0);
    out[3] = tj_select(out[1], 0, 0);
}

TEST(a_copy_stays_row_major_when_another_output_views_it) {
    tj_tensor *x = sample_tensor("f32[4,5]");
    tj_tensor *outputs[4];
    assert_ok(
        tj_run(build_program(copies_and_their_first_rows, NULL, INPUTS(x), 4), &x, 1, outputs, 4));
    const int64_t expected[2][2] = {{5, 1}, {4, 1}};
    for (int i = 0; i < 2; i++) {
        int64_t strides[2];
        assert_ok(tj_strides(outputs[i], strides));
        assert_memory_equal(strides, expected[i], sizeof strides);
        assert_ptr_equal(tj_data_ptr(outputs[i]), tj_data_ptr(outputs[i + 2]));
    }
}

MODEL(copies_of_transposed) {
    out[0] = tj_contiguous(tj_transpose(in[0], 0, 1));
    out[1] = tj_mul(tj_transpose(in[0], 0, 1), 1);
}

TEST(a_copy_of_an_input_that_is_transposed_is_row_major) {
    tj_tensor *x = TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6);
    tj_tensor *outputs[2];
    assert_ok(tj_run(build_program(copies_of_transposed, NULL, INPUTS(x), 2), &x, 1, outputs, 2));
    for (int i = 0; i < 2; i++) {
        int64_t strides[2];
        assert_ok(tj_strides(outputs[i], strides));
        assert_memory_equal(strides, ((int64_t[]){2, 1}), sizeof strides);
        assert_equals(outputs[i], ARRAY("f32[3,2]", 1, 4, 2, 5, 3, 6));
    }
}

TEST(an_eager_reshape_is_a_view_whatever_came_before) {
    tj_tensor *x = tj_transpose(sample_tensor("f32[4,6]"), 0, 1);
    assert_ptr_not_equal(tj_data_ptr(tj_reshape(x, TJ_SHAPE(4, 2, 3))), tj_data_ptr(x));
    assert_ptr_equal(tj_data_ptr(tj_reshape(x, TJ_SHAPE(2, 3, 4))), tj_data_ptr(x));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slice_from_the_end_of_a_reshape_rounds_down),
        cmocka_unit_test(a_long_chain_of_shuffles_compiles),
        cmocka_unit_test(a_long_chain_of_stencils_compiles_and_still_clamps),
        cmocka_unit_test(a_long_chain_of_stencils_with_borders_compiles),
        cmocka_unit_test(a_one_row_slice_broadcasts_though_traced_at_one_row),
        cmocka_unit_test(a_copy_stays_row_major_when_another_output_views_it),
        cmocka_unit_test(a_copy_of_an_input_that_is_transposed_is_row_major),
        cmocka_unit_test(an_eager_reshape_is_a_view_whatever_came_before),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
