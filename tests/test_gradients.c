/* tj_grad's contract: what it is taken of and by, what it gives, and what it refuses. */
#include "support/folder.h"
#include "support/support.h"

#include <string.h>

static tj_tensor *gradient(tj_tensor *scalar, tj_tensor *wrt) {
    tj_tensor *result;
    tj_grad(scalar, &wrt, 1, &result);
    return result;
}

static tj_tensor **run(tj_model *model, void *user, tensor_list inputs, size_t n_outputs) {
    tj_tensor **outputs = scratch_memory(n_outputs * sizeof *outputs);
    tj_program *program = build_program(model, user, inputs, n_outputs);
    assert_ok(tj_run(program, inputs.items, inputs.count, outputs, n_outputs));
    return outputs;
}

static array *filled(const char *type, double value) {
    array *values = sample_array(type);
    for (int64_t i = 0; i < values->count; i++)
        array_set_real(values, i, value);
    return values;
}

MODEL(mean_and_its_detach) {
    out[0] = tj_mean_all(in[0]);
    out[1] = tj_detach(out[0]);
    out[2] = gradient(out[0], in[0]);
    out[3] = gradient(out[1], in[0]);
}

TEST(a_detached_copy_leaves_the_original_its_gradient) {
    tj_tensor **out = run(mean_and_its_detach, NULL, INPUTS(sample_tensor("f32[4,4]")), 4);
    assert_equals(out[1], array_from_tensor(out[0]));
    assert_equals(out[2], filled("f32[4,4]", 1.0 / 16));
    assert_equals(out[3], filled("f32[4,4]", 0));
}

MODEL(by_everything) {
    tj_tensor *first = tj_mul(in[0], 2);
    tj_tensor *same = tj_mul(in[0], 2);
    tj_tensor *scalar = tj_sum_all(tj_add(tj_mul(first, user), tj_mul(same, 10)));
    tj_tensor *wrt[] = {in[0], in[1], first, same, user, scalar};
    tj_grad(scalar, wrt, COUNT_OF(wrt), out);
}

TEST(any_float_tensor_can_be_a_target) {
    tj_tensor **out = run(by_everything, TENSOR("f32[2]", 3, 4),
                          INPUTS(TENSOR("f32[2]", 5, 6), sample_tensor("f16[3,2]")), 6);
    assert_equals(out[0], ARRAY("f32[2]", 26, 28));
    assert_equals(out[1], filled("f16[3,2]", 0));
    assert_equals(out[2], ARRAY("f32[2]", 3, 4));
    assert_equals(out[3], ARRAY("f32[2]", 10, 10));
    assert_equals(out[4], ARRAY("f32[2]", 10, 12));
    assert_equals(out[5], ARRAY("f32[]", 1));
}

MODEL(equal_gradients) {
    tj_tensor *wrt[] = {in[0], in[1], in[1], in[3]};
    tj_tensor *product = tj_sum_all(tj_mul(tj_add(in[0], in[1]), in[2]));
    tj_grad(tj_add(product, tj_sum_all(in[3])), wrt, COUNT_OF(wrt), out);
}

TEST(gradients_share_no_memory) {
    tj_tensor *factor = TENSOR("f32[2]", 3, 4);
    tj_tensor *x = sample_tensor("f32[2]");
    tj_tensor **out = run(equal_gradients, NULL, INPUTS(x, x, factor, x), 4);
    assert_succeeded(tj_add_(out[1], 1) && tj_add_(tj_select(out[3], 0, 0), 1));
    assert_equals(out[0], ARRAY("f32[2]", 3, 4));
    assert_equals(out[2], ARRAY("f32[2]", 3, 4));
    assert_equals(factor, ARRAY("f32[2]", 3, 4));
    assert_equals(out[3], ARRAY("f32[2]", 2, 1));
}

MODEL(derivatives_of_fifth_power) {
    tj_tensor *y = tj_pow(in[0], 5);
    for (int order = 0; order < 6; order++)
        y = out[order] = gradient(y, in[0]);
}

TEST(any_order_can_be_taken) {
    const double expected[] = {80, 160, 240, 240, 120, 0};
    tj_tensor **out = run(derivatives_of_fifth_power, NULL, INPUTS(TENSOR("f64[1]", 2)), 6);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_close(out[i], ARRAY("f64[1]", expected[i]));
}

MODEL(square_times_detached) {
    out[0] = tj_mul(tj_square(in[0]), tj_detach(in[0]));
}

MODEL(through_call) {
    tj_tensor *y;
    tj_graph_call(user, in, 1, &y, 1);
    out[0] = gradient(tj_sum_all(y), in[0]);
}

TEST(it_passes_through_loaded_graphs_and_their_gradients) {
    tensor_list example = INPUTS(sample_tensor("f32[5]"));
    tj_graph *inner = reload(trace_model(square_times_detached, NULL, example, 1));
    tj_graph *slope = reload(trace_model(through_call, inner, example, 1));
    tensor_list x = INPUTS(TENSOR("f32[2]", 3, 5));
    assert_equals(run(through_call, inner, x, 1)[0], ARRAY("f32[2]", 18, 50));
    assert_equals(run(through_call, slope, x, 1)[0], ARRAY("f32[2]", 6, 10));
}

MODEL(by_scalar_factor) {
    out[0] = gradient(tj_sum_all(tj_mul(in[0], in[1])), in[1]);
}

TEST(a_scalar_on_the_host_gets_the_sum_in_its_own_dtype) {
    tj_tensor *factor = tj_from_data(&(double){2}, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_F64});
    tj_tensor **out = run(by_scalar_factor, NULL, INPUTS(TENSOR("f32[3]", 1, 2, 4), factor), 1);
    assert_equals(out[0], ARRAY("f64[]", 7));
}

MODEL(linear_gradients) {
    tj_grad(tj_sum_all(tj_mul(tj_linear(in[0], in[1], in[2]), in[3])), in, 3, out);
}

TEST(narrow_gradients_are_summed_in_float32) {
    const char *const types[] = {"f16[3,1500,7] positive", "f16[5,7]", "f16[5]",
                                 "f16[3,1500,5] positive"};
    tj_tensor **out = run(linear_gradients, NULL,
                          INPUTS(sample_tensor(types[0]), sample_tensor(types[1]),
                                 sample_tensor(types[2]), sample_tensor(types[3])),
                          3);
    array *g = naive_reshape(sample_array(types[3]), EXTENTS(4500, 5));
    array *x = naive_reshape(sample_array(types[0]), EXTENTS(4500, 7));
    assert_close(out[0], naive_matmul(sample_array(types[3]), sample_array(types[1])));
    assert_close(out[1], naive_matmul(naive_transpose(g, 0, 1), x));
    assert_close(out[2], naive_reduce("sum", g, TJ_DIMS(0), false));
}

MODEL(attention_gradients) {
    tj_tensor *y = tj_scaled_dot_product_attention(in[0], in[1], in[2], in[3], false, 1.0);
    tj_grad(tj_sum_all(y), in, 3, out);
}

TEST(a_query_that_is_wholly_masked_adds_nothing) {
    tensor_list inputs = INPUTS(TENSOR("f32[2,1]", 5, 0), TENSOR("f32[2,1]", 1, 2),
                                TENSOR("f32[2,1]", 0, 4), TENSOR("bool[2,2]", 0, 0, 1, 1));
    tj_tensor **out = run(attention_gradients, NULL, inputs, 3);
    assert_close(out[0], ARRAY("f32[2,1]", 0, 1));
    assert_close(out[1], ARRAY("f32[2,1]", 0, 0));
    assert_close(out[2], ARRAY("f32[2,1]", 0.5, 0.5));
}

MODEL(table_gradient) {
    out[0] = gradient(tj_sum_all(tj_embedding(in[0], in[1])), in[1]);
}

TEST(rows_that_are_looked_up_twice_add_up) {
    tj_program *program =
        build(table_gradient, INPUTS(sample_tensor("i64[2,5] below 7"), sample_tensor("f32[7,3]")));
    assert_equals(replay(program, INPUTS(TENSOR("i64[1,3]", 1, 1, 3), sample_tensor("f32[4,1]"))),
                  ARRAY("f32[4,1]", 0, 2, 0, 1));

    /* A copy of this table for each position would take 4 TB. */
    tj_tensor *tokens = tj_zeros(TJ_SHAPE(1, 1000000), device_options(TJ_I64));
    tj_tensor *table = tj_zeros(TJ_SHAPE(1000000, 1), device_options(TJ_F32));
    tj_tensor *counts = replay(program, INPUTS(tokens, table));
    assert_equals(tj_narrow(counts, 0, 0, 2), ARRAY("f32[2,1]", 1000000, 0));
}

MODEL(logits_gradient) {
    out[0] = gradient(tj_cross_entropy(in[0], in[1]), in[0]);
}

TEST(a_bad_class_is_an_error_even_if_the_loss_is_not_asked_for) {
    tj_tensor *logits = TENSOR("f32[2,2]", 0, 0, 0, 0);
    tj_program *program = build(logits_gradient, INPUTS(logits, TENSOR("i64[2]", 0, 1)));
    assert_close(replay(program, INPUTS(logits, TENSOR("i64[2]", -100, 1))),
                 ARRAY("f32[2,2]", 0, 0, 0.5, -0.5));
    assert_status(replay_status(program, INPUTS(logits, TENSOR("i64[2]", 0, 2))), TJ_OUT_OF_RANGE,
                  "cross_entropy");
}

MODEL(weighted_chunks) {
    tj_tensor *parts[3];
    tj_tensor *again[3];
    tj_chunk(in[0], 3, 0, parts);
    tj_chunk(in[0], 3, 0, again);
    tj_tensor *scalar = tj_sum_all(again[1]);
    for (int i = 0; i < 3; i++)
        scalar = tj_add(scalar, tj_mul(tj_sum_all(parts[i]), 10 * i));
    out[0] = gradient(scalar, in[0]);
}

TEST(the_gradients_of_chunks_are_joined) {
    tj_program *program = build(weighted_chunks, INPUTS(sample_tensor("f32[9]")));
    assert_null(strstr(listing(tj_program_text(program, TJ_STAGE_OPTIMIZED)), "assign"));
    assert_equals(replay(program, INPUTS(sample_tensor("f32[5]"))),
                  ARRAY("f32[5]", 0, 0, 11, 11, 20));
}

MODEL(descend) {
    tj_tensor *loss = tj_sum_all(tj_square(tj_sub(tj_sigmoid(in[0]), in[1])));
    out[0] = tj_sub(in[0], tj_mul(0.5, gradient(loss, in[0])));
}

TEST(forward_backward_and_update_fuse) {
    tensor_list inputs = INPUTS(TENSOR("f32[2]", 0, 0), TENSOR("f32[2]", 0, 1));
    tj_program *program = build(descend, inputs);
    assert_int_equal(tj_program_kernel_count(program), 1);
    assert_equals(replay(program, inputs), ARRAY("f32[2]", -0.125, 0.125));
}

MODEL(three_uses) {
    bool is_reversed = user != NULL;
    tj_tensor *(*const functions[])(tj_tensor *) = {tj_sin, tj_exp, tj_log};
    tj_tensor *uses[3];
    for (int i = 0; i < 3; i++)
        uses[is_reversed ? 2 - i : i] = functions[is_reversed ? 2 - i : i](in[0]);
    out[0] = gradient(tj_add(tj_add(uses[0], uses[1]), uses[2]), in[0]);
}

TEST(the_order_in_which_ops_ran_does_not_show) {
    tensor_list x = INPUTS(TENSOR("f32[]", 1));
    const char *text = listing(tj_graph_text(trace_model(three_uses, NULL, x, 1)));
    assert_string_equal(listing(tj_graph_text(trace_model(three_uses, &x, x, 1))), text);
}

MODEL(slope_of_sliced_cosine) {
    out[0] = gradient(tj_sum_all(tj_cos(tj_narrow(in[0], 0, 1, 2))), in[0]);
}

static void assert_line_has(const char *text, const char *primitive, const char *source) {
    const char *line = strstr(text, primitive);
    assert_non_null(line);
    assert_non_null(strstr(formatted("%.*s", (int)strcspn(line, "\n"), line), source));
}

TEST(a_gradient_is_listed_under_the_op_that_it_differentiates) {
    tj_graph *graph = trace_model(slope_of_sliced_cosine, NULL, INPUTS(sample_tensor("f32[5]")), 1);
    const char *path = formatted("%s/slope.tj", scratch_folder());
    assert_ok(tj_graph_save(graph, path));
    assert_line_has(file_text(path), "= sin ", "from cos");
    assert_line_has(file_text(path), "= assign ", "from narrow");
}

MODEL(long_chain) {
    tj_tensor *y = in[0];
    for (int i = 0; i < 100000; i++)
        y = tj_neg(y);
    tj_tensor *slope = gradient(y, in[0]);
    *(bool *)user = slope != NULL;
    out[0] = in[0];
}

TEST(a_long_chain_needs_no_deep_stack) {
    bool is_differentiated = false;
    trace_model(long_chain, &is_differentiated, INPUTS(TENSOR("f32[]", 1)), 1);
    assert_true(is_differentiated);
}

MODEL(first_by_second) {
    out[0] = gradient(in[0], user ? user : in[1]);
}

static tj_graph *trace_gradient(const char *scalar, const char *wrt, tj_tensor *instead) {
    tj_tensor *examples[] = {sample_tensor(scalar), sample_tensor(wrt)};
    return tj_trace(first_by_second, instead, examples, 2, 1);
}

TEST(misuse_is_refused) {
    assert_refused(trace_gradient("f32[2]", "f32[]", NULL), TJ_INVALID, "grad", "scalar", "[2]");
    assert_refused(trace_gradient("i32[]", "f32[]", NULL), TJ_INVALID, "grad", "int32");
    assert_refused(trace_gradient("f32[]", "i64[2]", NULL), TJ_INVALID, "wrt[0] is int64");
    assert_refused(trace_gradient("f32[]", "f32[]", TJ_NONE), TJ_INVALID, "wrt[0] is TJ_NONE");
    assert_refused(trace_gradient("f32[]", "f32[]", tj_number_float(1)), TJ_INVALID, "a number");

    tj_tensor *x = TENSOR("f32[]", 1);
    tj_tensor *result = x;
    assert_status(tj_grad(x, &x, 1, &result), TJ_UNSUPPORTED, "grad: only in a trace");
    assert_null(result);
    assert_status(tj_grad(x, NULL, 1, &result), TJ_INVALID, "grad");
}

TEST(a_scalar_with_dimensions_must_keep_its_one_element) {
    tj_program *program = build(first_by_second, INPUTS(TENSOR("f32[1]", 1), TENSOR("f32[]", 1)));
    assert_status(replay_status(program, INPUTS(TENSOR("f32[2]", 1, 2), TENSOR("f32[]", 1))),
                  TJ_GUARD_FAILED, "== 1");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_detached_copy_leaves_the_original_its_gradient),
        cmocka_unit_test(any_float_tensor_can_be_a_target),
        cmocka_unit_test(gradients_share_no_memory),
        cmocka_unit_test(any_order_can_be_taken),
        cmocka_unit_test(it_passes_through_loaded_graphs_and_their_gradients),
        cmocka_unit_test(a_scalar_on_the_host_gets_the_sum_in_its_own_dtype),
        cmocka_unit_test(narrow_gradients_are_summed_in_float32),
        cmocka_unit_test(a_query_that_is_wholly_masked_adds_nothing),
        cmocka_unit_test(rows_that_are_looked_up_twice_add_up),
        cmocka_unit_test(a_bad_class_is_an_error_even_if_the_loss_is_not_asked_for),
        cmocka_unit_test(the_gradients_of_chunks_are_joined),
        cmocka_unit_test(forward_backward_and_update_fuse),
        cmocka_unit_test(the_order_in_which_ops_ran_does_not_show),
        cmocka_unit_test(a_gradient_is_listed_under_the_op_that_it_differentiates),
        cmocka_unit_test(a_long_chain_needs_no_deep_stack),
        cmocka_unit_test(misuse_is_refused),
        cmocka_unit_test(a_scalar_with_dimensions_must_keep_its_one_element),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
