/* Sparse tensors in traces. tests/conformance/test_sparse.py compares their ops with PyTorch's. */
#include "support/support.h"

/* [[0, 4, 0], [0, 2, 0]], with the 4 in two entries. */
static tj_tensor *repeating(void) {
    return tj_sparse_coo_tensor(TENSOR("i64[2,3]", 0, 1, 0, 1, 1, 1), TENSOR("f32[3]", 1, 2, 3),
                                TJ_SHAPE(2, 3));
}

/* [[0], [7], [0]] */
static tj_tensor *column(void) {
    return tj_sparse_coo_tensor(TENSOR("i64[2,2]", 1, 1, 0, 0), TENSOR("f32[2]", 3, 4),
                                TJ_SHAPE(3, 1));
}

MODEL(densify_parts) {
    out[0] = tj_to_dense(tj_sparse_coo_tensor(in[0], in[1], tj_sparse_coo_size(in[0], in[1])));
}

TEST(a_trace_infers_the_size_anew_and_checks_the_indices) {
    tj_program *program =
        build(densify_parts, INPUTS(TENSOR("i32[1,2]", 1, 0), TENSOR("f32[2]", 1, 2)));
    assert_equals(replay(program, INPUTS(TENSOR("i32[1,3]", 3, 0, 3), TENSOR("f32[3]", 1, 2, 3))),
                  ARRAY("f32[4]", 2, 0, 0, 4));
    assert_equals(replay(program, INPUTS(sample_tensor("i32[1,0]"), sample_tensor("f32[0]"))),
                  sample_array("f32[0]"));
    assert_status(replay_status(program, INPUTS(TENSOR("i32[1,2]", 1, -1), TENSOR("f32[2]", 1, 2))),
                  TJ_OUT_OF_RANGE, "an index is out of range");
}

MODEL(double_and_coalesce) {
    out[0] = tj_coalesce(tj_mul(tj_name(in[0], "a"), 2));
}

TEST(inputs_and_outputs_are_sparse_and_their_layout_is_guarded) {
    tj_graph *graph = trace_model(double_and_coalesce, NULL, INPUTS(column()), 1);
    assert_int_equal(tj_graph_input_count(graph), 1);
    assert_int_equal(tj_graph_output_count(graph), 1);
    tj_program *program = compile_graph(graph, back_end_options());
    tj_tensor *y = replay(program, INPUTS(repeating()));
    assert_equals(tj_indices(y), ARRAY("i64[2,2]", 0, 1, 1, 1));
    assert_equals(tj_values(y), ARRAY("f32[2]", 8, 4));
    assert_int_equal(tj_size_value(tj_dim(y, 1)), 3);

    assert_status(replay_status(program, INPUTS(y)), TJ_GUARD_FAILED,
                  "input a must be uncoalesced with 2 sparse dimensions, but is coalesced");
    assert_status(replay_status(program, INPUTS(TENSOR("f32[1]", 1))), TJ_GUARD_FAILED,
                  "but is dense");
    assert_status(tj_run_into(program, &y, 1, &y, 1), TJ_UNSUPPORTED, "sparse output");
    assert_ok(tj_check_trace(double_and_coalesce, NULL, program, (tj_tensor *[]){repeating()}, 1, 1,
                             0, 0));
}

MODEL(values_of_call) {
    tj_graph_call(user, in, 1, out, 1);
    out[0] = tj_values(out[0]);
}

TEST(a_called_graph_has_sparse_ports) {
    tj_graph *callee = trace_model(double_and_coalesce, NULL, INPUTS(column()), 1);
    tj_program *program = build_program(values_of_call, callee, INPUTS(column()), 1);
    assert_equals(replay(program, INPUTS(repeating())), ARRAY("f32[2]", 8, 4));
}

MODEL(descend_on_values) {
    tj_tensor *values = tj_stored_values(user);
    tj_grad(tj_sum_all(tj_matmul(user, in[0])), (tj_tensor *[]){values, in[0]}, 2, out);
    tj_sub_(values, out[0]);
}

TEST(a_captured_sparse_tensor_trains) {
    tj_tensor *weight = repeating();
    tj_tensor *x = TENSOR("f32[3,2]", 1, 2, 3, 4, 5, 6);
    tj_program *program = build_program(descend_on_values, weight, INPUTS(x), 2);
    tj_tensor *gradients[2];
    assert_ok(tj_run(program, &x, 1, gradients, 2));
    assert_equals(gradients[0], ARRAY("f32[3]", 7, 7, 7));
    assert_equals(gradients[1], ARRAY("f32[3,2]", 0, 0, 6, 6, 0, 0));
    assert_ok(tj_run(program, &x, 1, gradients, 2));
    assert_equals(gradients[1], ARRAY("f32[3,2]", 0, 0, -15, -15, 0, 0));
}

TEST(scaling_works_in_place_and_rounding_needs_a_coalesced_tensor) {
    tj_tensor *x = repeating();
    assert_ptr_equal(tj_mul_(x, 3), x);
    assert_refused(tj_floor_divide_(x, 6), TJ_UNSUPPORTED, "floor_divide", "coalesced");
    assert_equals(tj_values(tj_floor_divide_(tj_coalesce(x), 6)), ARRAY("f32[2]", 2, 1));
}

/* Row r of the matrix has r ones, so its groups are both shorter and longer than a task. */
TEST(threads_share_out_the_rows_of_a_large_product) {
    enum {
        ROWS = 400
    };
    tj_options options = device_options(TJ_F32);
    tj_tensor *triangle = tj_to_sparse(tj_tril(tj_ones(TJ_SHAPE(ROWS, ROWS), options), -1), 2);
    const int64_t widths[] = {1, 13, 600};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        array *expected = array_new(TJ_F32, EXTENTS(ROWS, widths[i]));
        for (int64_t at = 0; at < expected->count; at++) {
            array_set_integer(expected, at, at / widths[i]);
        }
        assert_equals(tj_matmul(triangle, tj_ones(TJ_SHAPE(ROWS, widths[i]), options)), expected);
    }
}

MODEL(differentiate_by_input) {
    tj_grad(tj_sum_all(tj_to_dense(in[0])), in, 1, out);
}

TEST(everything_else_refuses_a_sparse_tensor_by_name) {
    static const char REFUSAL[] = "does not take a sparse tensor";
    tj_tensor *x = repeating();
    float host[6];
    assert_refused(tj_exp(x), TJ_UNSUPPORTED, "exp", REFUSAL);
    assert_refused(tj_reshape(x, TJ_SHAPE(-1)), TJ_UNSUPPORTED, "reshape", REFUSAL);
    assert_refused(tj_copy_(x, tj_to_dense(x)), TJ_UNSUPPORTED, "copy_", REFUSAL);
    assert_refused(tj_add_(x, x), TJ_UNSUPPORTED, "add", "in place");
    assert_refused(tj_data_ptr(x), TJ_UNSUPPORTED, "data_ptr", REFUSAL);
    assert_refused(tj_to_dlpack(x, NULL), TJ_UNSUPPORTED, "to_dlpack", REFUSAL);
    assert_status(tj_read(x, host, sizeof host), TJ_UNSUPPORTED, "read", REFUSAL);
    assert_status(tj_safetensors_save("x.safetensors", (const char *[]){"x"}, &x, 1), TJ_INVALID,
                  "sparse");
    assert_refused(tj_trace(differentiate_by_input, NULL, &x, 1, 1), TJ_UNSUPPORTED, "grad",
                   REFUSAL);
    assert_status(replay_status(build(twice_plus_one, INPUTS(tj_to_dense(x))), INPUTS(x)),
                  TJ_GUARD_FAILED, "must be dense");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_infers_the_size_anew_and_checks_the_indices),
        cmocka_unit_test(inputs_and_outputs_are_sparse_and_their_layout_is_guarded),
        cmocka_unit_test(a_called_graph_has_sparse_ports),
        cmocka_unit_test(a_captured_sparse_tensor_trains),
        cmocka_unit_test(scaling_works_in_place_and_rounding_needs_a_coalesced_tensor),
        cmocka_unit_test(threads_share_out_the_rows_of_a_large_product),
        cmocka_unit_test(everything_else_refuses_a_sparse_tensor_by_name),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
