/* Matmuls with frozen weights, which the CPU packs ahead of time. */
#include <stdio.h>

#include "support/support.h"

static tj_program *build_frozen(tj_model *model, const array *weight, const char *example,
                                tj_compile_options *options) {
    assert_ok(tj_compile_options_set_freeze(options, true));
    tj_tensor *captured = tensor_from_array(weight, LAYOUT_TRANSPOSED);
    return compile_graph(trace_model(model, captured, INPUTS(sample_tensor(example)), 1), options);
}

MODEL(multiplies) {
    out[0] = tj_matmul(in[0], user);
}

/* `input` has a %d for the rows. These lie on either side of each height of a tile or a block. */
static void check_rows(const char *input, const char *weight_text, memory_layout layout) {
    static const int ROWS[] = {0, 1, 2, 4, 5, 7, 9, 13, 16, 17, 151};
    array *weight = sample_array(weight_text);
    char text[64];
    snprintf(text, sizeof text, input, 3);
    tj_program *program = build_frozen(multiplies, weight, text, back_end_options());
    for (size_t i = 0; i < COUNT_OF(ROWS); i++) {
        snprintf(text, sizeof text, input, ROWS[i]);
        array *x = sample_array(text);
        assert_matches(replay(program, INPUTS(tensor_from_array(x, layout))),
                       naive_matmul(x, weight), MATCH_SCALED, text);
    }
}

TEST(columns_need_not_fill_a_panel) {
    check_rows("f32[%d,7]", "f32[7,131]", LAYOUT_CONTIGUOUS);
    check_rows("f64[2,%d,12]", "f64[12,9]", LAYOUT_STEPPED);
}

TEST(a_deep_product_goes_by_slabs) {
    check_rows("f32[%d,1029]", "f32[1029,19]", LAYOUT_TRANSPOSED);
}

TEST(narrow_weights_stay_narrow) {
    check_rows("bf16[%d,37]", "bf16[37,70]", LAYOUT_CONTIGUOUS);
}

TEST(each_matrix_of_a_batch_is_packed) {
    check_rows("f32[3,%d,5]", "f32[3,5,21]", LAYOUT_CONTIGUOUS);
}

TEST(a_pinned_row_needs_no_axis) {
    array *weight = sample_array("f32[35,70]");
    array *x = sample_array("f32[1,35]");
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_size(options, 0, 0, 1));
    tj_program *program = build_frozen(multiplies, weight, "f32[1,35]", options);
    assert_close(replay(program, INPUTS(tensor_from_array(x, LAYOUT_CONTIGUOUS))),
                 naive_matmul(x, weight));
}

MODEL(multiplies_and_transposes) {
    out[0] = tj_neg(tj_transpose(tj_matmul(in[0], user), 0, 1));
}

TEST(the_result_may_be_transposed) {
    array *weight = sample_array("f32[6,40]");
    array *x = sample_array("f32[33,6]");
    tj_program *program =
        build_frozen(multiplies_and_transposes, weight, "f32[3,6]", back_end_options());
    assert_close(replay(program, INPUTS(tensor_from_array(x, LAYOUT_CONTIGUOUS))),
                 naive_unary("neg", naive_transpose(naive_matmul(x, weight), 0, 1)));
}

MODEL(adds_each_element_to_seven_columns) {
    tj_tensor *product = tj_matmul(in[0], user);
    tj_tensor *repeated = tj_expand(tj_unsqueeze(in[0], 2), TJ_SHAPE(-1, -1, 7));
    out[0] = tj_add(product, tj_reshape(repeated, tj_shape_of(product)));
}

/* The epilogue's index divides the columns, which must not cut the panels. */
TEST(the_epilogue_may_regroup_the_columns) {
    array *weight = sample_array("f32[6,42]");
    array *x = sample_array("f32[9,6]");
    array *expected = naive_matmul(x, weight);
    for (int64_t i = 0; i < expected->count; i++)
        array_set_real(expected, i, expected->real[i] + x->real[i / 7]);
    tj_program *program =
        build_frozen(adds_each_element_to_seven_columns, weight, "f32[3,6]", back_end_options());
    assert_close(replay(program, INPUTS(tensor_from_array(x, LAYOUT_CONTIGUOUS))), expected);
}

MODEL(attends_to_a_memory) {
    out[0] = tj_scaled_dot_product_attention(in[0], user, user, TJ_NONE, false, TJ_NONE);
}

TEST(attention_may_have_frozen_keys_and_values) {
    array *memory = sample_array("f32[2,19,24]");
    tj_tensor *query = sample_tensor("f32[2,9,24]");
    tj_program *program =
        build_frozen(attends_to_a_memory, memory, "f32[2,3,24]", back_end_options());
    tj_tensor *eager;
    attends_to_a_memory(&query, &eager, tensor_from_array(memory, LAYOUT_CONTIGUOUS));
    assert_close(replay(program, INPUTS(query)), array_from_tensor(eager));
}

TEST(a_product_is_the_same_for_any_thread_count) {
    array *weight = sample_array("f32[1100,200]");
    tj_tensor *x = sample_tensor("f32[70,1100]");
    tj_program *program = build_frozen(multiplies, weight, "f32[3,1100]", back_end_options());
    tj_set_num_threads(1);
    array *serial = array_from_tensor(replay(program, INPUTS(x)));
    tj_set_num_threads(5);
    assert_equals(replay(program, INPUTS(x)), serial);
    tj_set_num_threads(0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_need_not_fill_a_panel),
        cmocka_unit_test(a_deep_product_goes_by_slabs),
        cmocka_unit_test(narrow_weights_stay_narrow),
        cmocka_unit_test(each_matrix_of_a_batch_is_packed),
        cmocka_unit_test(a_pinned_row_needs_no_axis),
        cmocka_unit_test(the_result_may_be_transposed),
        cmocka_unit_test(the_epilogue_may_regroup_the_columns),
        cmocka_unit_test(attention_may_have_frozen_keys_and_values),
        cmocka_unit_test(a_product_is_the_same_for_any_thread_count),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
