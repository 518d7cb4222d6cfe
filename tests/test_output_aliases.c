/* Outputs share storage where they would in eager mode, and nowhere else. */
#include "support/support.h"

/* Its last primitive is a permute. */
MODEL(turned_sum) {
    out[0] = tj_einsum("ijk->kj", in, 1);
}

MODEL(turned_sum_and_its_elements) {
    turned_sum(in, out, NULL);
    out[1] = tj_flatten(out[0], 0, 1);
}

static void run_two(tj_model *model, tj_tensor *x, tj_tensor **outputs) {
    assert_int_equal(tj_run(build_program(model, NULL, INPUTS(x), 2), &x, 1, outputs, 2), TJ_OK);
}

TEST(a_new_tensor_is_row_major_and_so_flattens_to_a_view) {
    tj_tensor *outputs[2];
    run_two(turned_sum_and_its_elements, TENSOR("f32[1,2,2]", 1, 2, 3, 4), outputs);
    tj_neg_(tj_select(outputs[1], 0, 1));
    assert_equals(outputs[0], ARRAY("f32[2,2]", 1, -3, 2, 4));
}

MODEL(write_to_a_flattened_result) {
    tj_graph_call(user, in, 1, out, 1);
    tj_neg_(tj_select(tj_flatten(out[0], 0, 1), 0, 1));
}

TEST(so_is_the_result_of_a_called_graph) {
    tensor_list inputs = INPUTS(TENSOR("f32[1,2,2]", 1, 2, 3, 4));
    tj_graph *callee = trace_model(turned_sum, NULL, inputs, 1);
    assert_equals(replay(build_program(write_to_a_flattened_result, callee, inputs, 1), inputs),
                  ARRAY("f32[2,2]", 1, -3, 2, 4));
}

MODEL(copying_reshape_and_its_first_element) {
    out[0] = tj_flatten(tj_transpose(in[0], 0, 1), 0, 1);
    out[1] = tj_select(out[0], 0, 0);
}

TEST(a_view_of_a_reshape_that_copies_lies_in_the_copy) {
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    tj_tensor *outputs[2];
    run_two(copying_reshape_and_its_first_element, x, outputs);
    tj_neg_(outputs[1]);
    assert_equals(outputs[0], ARRAY("f32[4]", -1, 3, 2, 4));
    assert_equals(x, ARRAY("f32[2,2]", 1, 2, 3, 4));
}

MODEL(flattened_and_back) {
    out[0] = tj_reshape(tj_flatten(in[0], 0, 1), tj_shape_of(in[0]));
}

TEST(a_reshape_and_its_undoing_share_the_input_only_if_neither_copies) {
    tj_program *program = build(flattened_and_back, INPUTS(sample_tensor("f32[3,5]")));
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    tj_tensor *copy = replay(program, INPUTS(tj_transpose(x, 0, 1)));
    assert_equals(tj_neg_(copy), ARRAY("f32[2,2]", -1, -3, -2, -4));
    assert_equals(x, ARRAY("f32[2,2]", 1, 2, 3, 4));
    tj_neg_(replay(program, INPUTS(x)));
    assert_equals(x, ARRAY("f32[2,2]", -1, -2, -3, -4));
}

MODEL(a_temporary_and_its_copy) {
    out[0] = tj_transpose(tj_neg(in[0]), 0, 1);
    out[1] = tj_reshape(tj_flatten(out[0], 0, 1), tj_shape_of(out[0]));
}

MODEL(two_copies_of_a_temporary) {
    tj_tensor *turned = tj_transpose(tj_neg(in[0]), 0, 1);
    out[0] = tj_reshape(turned, TJ_SHAPE(-1));
    out[1] = tj_reshape(turned, TJ_SHAPE(1, -1));
}

MODEL(two_copies_of_an_input) {
    tj_tensor *turned = tj_transpose(in[0], 0, 1);
    out[0] = tj_reshape(turned, TJ_SHAPE(-1));
    out[1] = tj_reshape(turned, TJ_SHAPE(1, -1));
}

TEST(a_reshape_that_copies_has_storage_of_its_own) {
    const struct {
        tj_model *model;
        const array *first;
    } cases[] = {
        {a_temporary_and_its_copy, ARRAY("f32[3,2]", -1, -4, -2, -5, -3, -6)},
        {two_copies_of_a_temporary, ARRAY("f32[6]", -1, -4, -2, -5, -3, -6)},
        {two_copies_of_an_input, ARRAY("f32[6]", 1, 4, 2, 5, 3, 6)},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        tj_tensor *outputs[2];
        run_two(cases[i].model, TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6), outputs);
        assert_equals(tj_reshape(outputs[1], tj_shape_of(outputs[0])), cases[i].first);
        succeeded(tj_fill_(outputs[1], 77));
        assert_equals(outputs[0], cases[i].first);
    }
}

MODEL(differ_by_a_detach) {
    out[0] = tj_neg(in[0]);
    out[1] = tj_neg(tj_detach(in[0]));
}

MODEL(differ_unless_the_length_is_pinned) {
    out[0] = tj_mul(in[0], tj_dim(in[0], 0));
    out[1] = tj_mul(in[0], tj_size_min(tj_dim(in[0], 0), 3));
}

MODEL(differ_unless_the_scale_is_folded) {
    tj_tensor *weight = user;
    out[0] = tj_relu(tj_mul(tj_matmul(in[0], weight), 2));
    out[1] = tj_relu(tj_matmul(in[0], tj_mul(weight, 2)));
}

MODEL(differ_unless_attention_is_recognised) {
    tj_tensor *keys = tj_transpose(in[0], 0, 1);
    tj_tensor *scores[] = {tj_mul(tj_matmul(in[0], keys), 2), tj_matmul(tj_mul(in[0], 2), keys)};
    for (int i = 0; i < 2; i++)
        out[i] = tj_matmul(tj_softmax(scores[i], -1), in[0]);
}

TEST(outputs_that_a_pass_finds_equal_stay_apart) {
    tj_model *const models[] = {differ_by_a_detach, differ_unless_the_length_is_pinned,
                                differ_unless_the_scale_is_folded,
                                differ_unless_attention_is_recognised};
    tj_tensor *x = sample_tensor("f32[2,8]");
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_size(options, 0, 0, 2));
    assert_ok(tj_compile_options_set_freeze(options, true));
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        tj_graph *graph = trace_model(models[i], sample_tensor("f32[8,3]"), INPUTS(x), 2);
        tj_tensor *outputs[2];
        assert_ok(tj_run(compile_graph(graph, options), &x, 1, outputs, 2));
        const array *first = array_from_tensor(outputs[0]);
        assert_close(outputs[1], first);
        succeeded(tj_fill_(outputs[1], 77));
        assert_equals(outputs[0], first);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_tensor_is_row_major_and_so_flattens_to_a_view),
        cmocka_unit_test(outputs_that_a_pass_finds_equal_stay_apart),
        cmocka_unit_test(so_is_the_result_of_a_called_graph),
        cmocka_unit_test(a_view_of_a_reshape_that_copies_lies_in_the_copy),
        cmocka_unit_test(a_reshape_and_its_undoing_share_the_input_only_if_neither_copies),
        cmocka_unit_test(a_reshape_that_copies_has_storage_of_its_own),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
