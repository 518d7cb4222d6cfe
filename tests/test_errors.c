/* Errors: each has the right status, and a message that says which op got what. */
#include "support/support.h"

#include <pthread.h>
#include <string.h>

static tj_tensor *matrix(void) {
    return sample_tensor("f32[2,3]");
}

static tj_tensor *meta_matrix(void) {
    return succeeded(tj_empty(TJ_SHAPE(2, 3), (tj_options){.device = {TJ_META, 0}}));
}

static const char *device_name(void) {
    return runs_on_cuda() ? "cuda:0" : "cpu";
}

TEST(shapes_that_do_not_fit_each_other_are_shown) {
    tj_tensor *x = matrix();
    tj_tensor *y = sample_tensor("f32[4,5]");
    tj_tensor *both[] = {x, y};
    assert_refused(tj_add(x, y), TJ_INVALID, "add", "[2, 3]", "[4, 5]");
    assert_refused(tj_where(sample_tensor("bool[2,3]"), y, 0), TJ_INVALID, "where", "[4, 5]");
    assert_refused(tj_matmul(x, y), TJ_INVALID, "matmul", "[2, 3]", "[4, 5]");
    assert_refused(tj_linear(x, y, TJ_NONE), TJ_INVALID, "linear", "[2, 3]", "[4, 5]");
    assert_refused(tj_cat(both, 2, 0), TJ_INVALID, "cat", "[2, 3]", "[4, 5]");
    assert_refused(tj_stack(both, 2, 0), TJ_INVALID, "stack", "[2, 3]", "[4, 5]");
    assert_refused(tj_gather(x, 1, sample_tensor("i64[4,5] below 3")), TJ_INVALID, "gather",
                   "[4, 5]");
    assert_refused(tj_cross_entropy(x, sample_tensor("i64[5] below 3")), TJ_INVALID,
                   "cross_entropy", "[2, 3]", "[5]");
    assert_refused(tj_scaled_dot_product_attention(x, y, y, TJ_NONE, false, TJ_NONE), TJ_INVALID,
                   "scaled_dot_product_attention", "[2, 3]", "[4, 5]");
}

TEST(a_shape_that_does_not_fit_the_op_is_shown) {
    tj_tensor *x = matrix();
    assert_refused(tj_reshape(x, TJ_SHAPE(4, 2)), TJ_INVALID, "reshape", "[2, 3]", "[4, 2]");
    assert_refused(tj_reshape(x, TJ_SHAPE(4, -1)), TJ_INVALID, "reshape", "[2, 3]");
    assert_refused(tj_expand(x, TJ_SHAPE(4, 3)), TJ_INVALID, "expand", "[2, 3]", "[4, 3]");
    assert_refused(tj_layer_norm(x, TJ_SHAPE(4), TJ_NONE, TJ_NONE, 1e-5), TJ_INVALID, "layer_norm",
                   "[2, 3]", "[4]");
    assert_refused(tj_matmul(x, sample_tensor("f32[]")), TJ_INVALID, "matmul", "[]");
    assert_status(tj_item(x, &(double){0}), TJ_INVALID, "item", "[2, 3]");
}

TEST(a_wrong_dtype_is_shown) {
    tj_tensor *x = matrix();
    tj_tensor *integers = sample_tensor("i64[2,3]");
    tj_tensor *truths = sample_tensor("bool[2,3]");
    assert_refused(tj_bitwise_and(x, x), TJ_INVALID, "bitwise_and", "float32");
    assert_refused(tj_bitwise_not(x), TJ_INVALID, "bitwise_not", "float32");
    assert_refused(tj_sub(truths, truths), TJ_INVALID, "sub", "bool");
    assert_refused(tj_neg(truths), TJ_INVALID, "neg", "bool");
    assert_refused(tj_where(x, x, x), TJ_INVALID, "where", "float32");
    assert_refused(tj_mean(integers, 0, false), TJ_INVALID, "mean", "int64");
    assert_refused(tj_softmax(integers, 0), TJ_INVALID, "softmax", "int64");
    assert_refused(tj_embedding(x, x), TJ_INVALID, "embedding", "float32");
    assert_refused(tj_matmul(x, sample_tensor("f64[3,2]")), TJ_INVALID, "matmul", "float32",
                   "float64");
}

TEST(a_wrong_device_is_shown) {
    assert_refused(tj_add(matrix(), meta_matrix()), TJ_INVALID, "add", device_name(), "meta");
    assert_status(tj_read(meta_matrix(), (float[6]){0}, sizeof(float[6])), TJ_INVALID, "read",
                  "meta");
    if (runs_on_cuda()) {
        tj_tensor *on_host = tj_ones(TJ_SHAPE(2, 3), (tj_options){.dtype = TJ_F32});
        assert_refused(tj_mul(matrix(), on_host), TJ_INVALID, "mul", "cuda:0", "cpu");
    }
}

TEST(a_dimension_or_position_out_of_range_is_shown) {
    tj_tensor *x = matrix();
    assert_refused(tj_sum(x, 7, false), TJ_OUT_OF_RANGE, "sum", "7");
    assert_refused(tj_softmax(x, -3), TJ_OUT_OF_RANGE, "softmax", "-3");
    assert_refused(tj_transpose(x, 0, 5), TJ_OUT_OF_RANGE, "transpose", "5");
    assert_refused(tj_select(x, 1, 9), TJ_OUT_OF_RANGE, "select", "9");
    assert_refused(tj_select(sample_tensor("f32[0]"), 0, 0), TJ_OUT_OF_RANGE, "select");
    assert_refused(tj_narrow(x, 1, 8, 1), TJ_OUT_OF_RANGE, "narrow", "8");
}

TEST(other_bad_arguments_name_the_op) {
    tj_tensor *x = matrix();
    tj_tensor *parts[2];
    assert_refused(tj_reshape(x, TJ_SHAPE(-1, -1)), TJ_INVALID, "reshape");
    assert_refused(tj_permute(x, TJ_DIMS(0, 0)), TJ_INVALID, "permute");
    assert_refused(tj_sum_dims(x, TJ_DIMS(1, -1), false), TJ_INVALID, "sum");
    assert_refused(tj_slice(x, 0, 0, 2, 0), TJ_INVALID, "slice", "step");
    assert_refused(tj_clamp(x, TJ_NONE, TJ_NONE), TJ_INVALID, "clamp");
    assert_refused(tj_exp(TJ_NONE), TJ_INVALID, "exp");
    tj_tensor *mask = tj_eq(x, 0);
    assert_refused(tj_index_put(TJ_NONE, &mask, 1, x, false), TJ_INVALID, "index_put");
    assert_refused(tj_index_put(x, &mask, 1, TJ_NONE, false), TJ_INVALID, "index_put");
    assert_refused(tj_cat(&x, 0, 0), TJ_INVALID, "cat");
    assert_refused(tj_amax(sample_tensor("f32[0,3]"), 0, false), TJ_INVALID, "amax");
    assert_refused(tj_zeros(TJ_SHAPE(2, -5), device_options(TJ_F32)), TJ_INVALID, "zeros", "-5");
    assert_refused(tj_arange(0, 5, 0, device_options(TJ_I64)), TJ_INVALID, "arange", "step");
    assert_status(tj_split(x, 1, 1, parts, COUNT_OF(parts)), TJ_INVALID, "split");
}

TEST(a_ninth_dimension_is_refused) {
    assert_null(tj_unsqueeze(sample_tensor("f32[1,1,1,1,1,1,1,1]"), 0));
    assert_non_null(strstr(tj_error_message(), "unsqueeze"));
}

TEST(sizes_that_overflow_or_divide_by_zero_fail) {
    assert_int_equal(tj_size_value(tj_size_mul(INT64_MAX / 2, 3)), -1);
    assert_int_equal(tj_error_status(), TJ_OUT_OF_RANGE);
    assert_refused(tj_narrow(matrix(), 0, 0, tj_size_div(1, 0)), TJ_OUT_OF_RANGE, "div");

    tj_shape vast = TJ_SHAPE(INT64_C(1) << 40, INT64_C(1) << 40);
    assert_refused(tj_empty(vast, device_options(TJ_F32)), TJ_OUT_OF_RANGE, "empty");
}

TEST(null_passes_through_and_keeps_the_first_message) {
    tj_tensor *x = matrix();
    tj_tensor *failed = tj_matmul(x, x);
    assert_null(failed);
    size_t length = strlen(tj_error_message());
    char *first = memcpy(scratch_memory(length + 1), tj_error_message(), length);

    assert_null(tj_sum_all(tj_add(1, tj_relu(failed))));
    assert_null(tj_linear(x, x, failed));
    assert_null(tj_cat((tj_tensor *[]){x, failed}, 2, 0));
    assert_null(tj_reshape(x, TJ_SHAPE(tj_size_add(tj_dim(failed, 0), 1), -1)));
    assert_int_equal(tj_rank(failed), -1);
    assert_int_equal(tj_item(failed, &(double){0}), TJ_INVALID);
    assert_string_equal(tj_error_message(), first);
}

TEST(an_error_stays_until_it_is_cleared) {
    assert_null(tj_matmul(matrix(), matrix()));
    succeeded(tj_neg(matrix()));
    assert_error(TJ_INVALID, "matmul");
    tj_error_clear();
    assert_int_equal(tj_error_status(), TJ_OK);
    assert_string_equal(tj_error_message(), "");
}

static void *fail_to_parse(void *status) {
    tj_device device;
    *(tj_status *)status = tj_device_parse("abacus", &device);
    return NULL;
}

TEST(each_thread_has_its_own_error) {
    tj_status status = TJ_OK;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, fail_to_parse, &status), 0);
    pthread_join(thread, NULL);
    assert_int_equal(status, TJ_INVALID);
    assert_int_equal(tj_error_status(), TJ_OK);
}

MODEL(short_batches_only) {
    tj_tensor *pixels = tj_name(in[0], "pixels");
    tj_size batch = tj_name_size(tj_dim(pixels, 0), "batch");
    out[0] = tj_size_lt(batch, 10) ? tj_neg(pixels) : NULL;
}

TEST(a_failed_guard_names_the_input_the_size_and_what_it_found) {
    tj_program *program = build(short_batches_only, INPUTS(matrix()));
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[37,3]"))), TJ_GUARD_FAILED,
                  "pixels", "batch", "37");
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,1]", 2))), ARRAY("f32[1,1]", -2));
}

TEST(dtype_rank_and_device_are_guarded) {
    tj_program *program = build(short_batches_only, INPUTS(matrix()));
    assert_status(replay_status(program, INPUTS(sample_tensor("f64[2,3]"))), TJ_GUARD_FAILED,
                  "pixels", "float32", "float64");
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[2,1,1,1,1]"))), TJ_GUARD_FAILED,
                  "pixels", "rank");
    assert_status(replay_status(program, INPUTS(meta_matrix())), TJ_GUARD_FAILED, "pixels",
                  device_name(), "meta");
}

MODEL(named_product) {
    tj_name_size(tj_dim(in[0], 1), "depth");
    out[0] = tj_matmul(tj_name(in[0], "left"), tj_name(in[1], "right"));
}

TEST(sizes_that_must_agree_are_guarded) {
    tj_program *program = build(named_product, INPUTS(matrix(), sample_tensor("f32[3,4]")));
    tj_tensor *left = sample_tensor("f32[2,17]");
    assert_status(replay_status(program, INPUTS(left, sample_tensor("f32[19,4]"))), TJ_GUARD_FAILED,
                  "right", "depth", "17", "19");
}

TEST(a_run_checks_how_many_tensors_it_is_given) {
    tj_tensor *x = matrix();
    tj_program *program = build(twice_plus_one, INPUTS(x));
    tj_tensor *outputs[2] = {NULL};
    assert_status(replay_status(program, INPUTS(x, x)), TJ_INVALID, "input");
    assert_status(tj_run(program, &x, 1, outputs, 2), TJ_INVALID, "output");
}

TEST(run_into_refuses_a_wrong_output_and_leaves_it_alone) {
    tj_tensor *x = matrix();
    tj_program *program = build(twice_plus_one, INPUTS(x));
    tj_tensor *wrong_shape = sample_tensor("f32[3,2]");
    tj_tensor *wrong_dtype = sample_tensor("f64[2,3]");
    assert_status(tj_run_into(program, &x, 1, &wrong_shape, 1), TJ_INVALID, "[3, 2]", "[2, 3]");
    assert_status(tj_run_into(program, &x, 1, &wrong_dtype, 1), TJ_INVALID, "float64", "float32");
    assert_equals(wrong_shape, sample_array("f32[3,2]"));
}

TEST(an_unknown_target_is_refused) {
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(matrix()), 1);
    tj_compile_options *options = back_end_options();
    if (tj_compile_options_set_target(options, "abacus") == TJ_OK)
        assert_null(tj_compile(graph, options));
    assert_non_null(strstr(tj_error_message(), "abacus"));
}

TEST(a_program_for_another_gpu_compiles_but_does_not_run) {
    if (!runs_on_cuda())
        skip();
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(matrix()), 1);
    /* No GPU is both of these. */
    const char *targets[] = {"sm_80", "sm_90"};
    int refusals = 0;
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        tj_compile_options *options = back_end_options();
        assert_ok(tj_compile_options_set_target(options, targets[i]));
        if (replay_status(compile_graph(graph, options), INPUTS(matrix())) != TJ_OK) {
            assert_error(TJ_DEVICE_ERROR, targets[i], "cuda:0");
            refusals++;
        }
    }
    assert_in_range(refusals, 1, 2);
}

TEST(cuda_without_a_gpu_is_a_clear_error) {
    if (tj_cuda_device_count() > 0)
        skip();
    assert_int_equal(tj_error_status(), TJ_OK);
    tj_options on_gpu = {.device = {TJ_CUDA, 0}};
    assert_refused(tj_zeros(TJ_SHAPE(2), on_gpu), TJ_DEVICE_ERROR, "CUDA");
    assert_refused(tj_to(matrix(), on_gpu, false), TJ_DEVICE_ERROR, "CUDA");
}

/* Only a kernel can find the errors below, so on a GPU they surface at the next wait. */
static tj_status eager_status(tj_model *model, tensor_list inputs) {
    tj_tensor *output = NULL;
    model(inputs.items, &output, NULL);
    if (output && runs_on_cuda())
        return tj_synchronize(current_back_end()->device);
    return output ? TJ_OK : tj_error_status();
}

/* The second operand is either bad or good. After each failure the good one must work. */
static void check_kernel_error(tj_model *model, const char *op, tj_tensor *first, tj_tensor *bad,
                               tj_tensor *good, const array *expected) {
    assert_status(eager_status(model, INPUTS(first, bad)), TJ_OUT_OF_RANGE, op);
    check_eager_and_replayed(model, INPUTS(first, good), expected);

    tj_program *program = build(model, INPUTS(first, good));
    assert_status(replay_status(program, INPUTS(first, bad)), TJ_OUT_OF_RANGE, op);
    assert_equals(replay(program, INPUTS(first, good)), expected);
}

MODEL(look_up_rows) {
    out[0] = tj_neg(tj_embedding(in[1], in[0]));
}

MODEL(gather_elements) {
    out[0] = tj_gather(in[0], 0, in[1]);
}

MODEL(select_elements) {
    out[0] = tj_index_select(in[0], 0, in[1]);
}

TEST(a_bad_index_is_out_of_range) {
    tj_tensor *table = TENSOR("f32[3,1]", 10, 20, 30);
    tj_tensor *vector = TENSOR("f32[3]", 10, 20, 30);
    tj_tensor *good = TENSOR("i64[2]", 2, 0);
    /* The last would be a valid index if it were cut to 32 bits. */
    const double bad_indices[] = {-1, 3, 0x1p32};
    for (size_t i = 0; i < COUNT_OF(bad_indices); i++) {
        tj_tensor *bad = TENSOR("i64[2]", 1, bad_indices[i]);
        check_kernel_error(look_up_rows, "embedding", table, bad, good,
                           ARRAY("f32[2,1]", -30, -10));
        check_kernel_error(gather_elements, "gather", vector, bad, good, ARRAY("f32[2]", 30, 10));
        check_kernel_error(select_elements, "index_select", vector, bad, good,
                           ARRAY("f32[2]", 30, 10));
    }
}

static void check_index_into_nothing(tj_model *model, const char *op, tj_tensor *zero) {
    tensor_list empty = INPUTS(sample_tensor("f32[0,4]"), zero);
    assert_status(eager_status(model, empty), TJ_OUT_OF_RANGE, op);
    assert_status(replay_status(build(model, empty), empty), TJ_OUT_OF_RANGE, op);
    tj_program *traced_full = build(model, INPUTS(sample_tensor("f32[3,4]"), zero));
    assert_status(replay_status(traced_full, empty), TJ_OUT_OF_RANGE, op);
}

MODEL(first_element) {
    out[0] = tj_select(in[0], 0, 0);
}

TEST(any_index_into_an_empty_tensor_is_out_of_range) {
    check_index_into_nothing(look_up_rows, "embedding", TENSOR("i64[1]", 0));
    check_index_into_nothing(select_elements, "index_select", TENSOR("i64[1]", 0));
    check_index_into_nothing(gather_elements, "gather", TENSOR("i64[1,1]", 0));

    tensor_list empty = INPUTS(sample_tensor("f32[0]"));
    assert_status(eager_status(first_element, empty), TJ_OUT_OF_RANGE, "select");
    assert_status(replay_status(build(first_element, INPUTS(sample_tensor("f32[3]"))), empty),
                  TJ_GUARD_FAILED, "select needs", "is 0");
}

MODEL(class_loss) {
    out[0] = tj_cross_entropy(in[0], in[1]);
}

TEST(a_bad_class_is_out_of_range) {
    tensor_list inputs = INPUTS(matrix(), TENSOR("i64[2]", 0, 3));
    assert_status(eager_status(class_loss, inputs), TJ_OUT_OF_RANGE, "cross_entropy");
    assert_status(replay_status(build(class_loss, inputs), inputs), TJ_OUT_OF_RANGE,
                  "cross_entropy");
}

MODEL(floored_quotient) {
    out[0] = tj_floor_divide(in[0], in[1]);
}

MODEL(floored_remainder) {
    out[0] = tj_remainder(in[0], in[1]);
}

MODEL(truncated_remainder) {
    out[0] = tj_fmod(in[0], in[1]);
}

MODEL(sum_of_remainders) {
    out[0] = tj_sum_all(tj_remainder(in[0], in[1]));
}

TEST(dividing_nothing_by_zero_is_no_error) {
    tj_tensor *zero = TENSOR("i64[]", 0);
    tj_tensor *some = TENSOR("i64[3]", 4, 5, 6);
    tj_program *program = build(sum_of_remainders, INPUTS(some, zero));
    tensor_list nothing = INPUTS(sample_tensor("i64[0]"), zero);
    assert_ok(replay_status(program, nothing));
    assert_equals(replay(program, nothing), ARRAY("i64[]", 0));
    assert_status(replay_status(program, INPUTS(some, zero)), TJ_OUT_OF_RANGE, "remainder");
}

TEST(integer_division_by_zero_is_out_of_range) {
    tj_tensor *x = TENSOR("i32[2]", 15, -8);
    tj_tensor *bad = TENSOR("i32[2]", 4, 0);
    tj_tensor *good = TENSOR("i32[2]", 4, 3);
    check_kernel_error(floored_quotient, "floor_divide", x, bad, good, ARRAY("i32[2]", 3, -3));
    check_kernel_error(floored_remainder, "remainder", x, bad, good, ARRAY("i32[2]", 3, 1));
    check_kernel_error(truncated_remainder, "fmod", x, bad, good, ARRAY("i32[2]", 3, -2));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_that_do_not_fit_each_other_are_shown),
        cmocka_unit_test(a_shape_that_does_not_fit_the_op_is_shown),
        cmocka_unit_test(a_wrong_dtype_is_shown),
        cmocka_unit_test(a_wrong_device_is_shown),
        cmocka_unit_test(a_dimension_or_position_out_of_range_is_shown),
        cmocka_unit_test(other_bad_arguments_name_the_op),
        cmocka_unit_test(a_ninth_dimension_is_refused),
        cmocka_unit_test(sizes_that_overflow_or_divide_by_zero_fail),
        cmocka_unit_test(null_passes_through_and_keeps_the_first_message),
        cmocka_unit_test(an_error_stays_until_it_is_cleared),
        cmocka_unit_test(each_thread_has_its_own_error),
        cmocka_unit_test(a_failed_guard_names_the_input_the_size_and_what_it_found),
        cmocka_unit_test(dtype_rank_and_device_are_guarded),
        cmocka_unit_test(sizes_that_must_agree_are_guarded),
        cmocka_unit_test(a_run_checks_how_many_tensors_it_is_given),
        cmocka_unit_test(run_into_refuses_a_wrong_output_and_leaves_it_alone),
        cmocka_unit_test(an_unknown_target_is_refused),
        cmocka_unit_test(a_program_for_another_gpu_compiles_but_does_not_run),
        cmocka_unit_test(cuda_without_a_gpu_is_a_clear_error),
        cmocka_unit_test(a_bad_index_is_out_of_range),
        cmocka_unit_test(any_index_into_an_empty_tensor_is_out_of_range),
        cmocka_unit_test(a_bad_class_is_out_of_range),
        cmocka_unit_test(dividing_nothing_by_zero_is_no_error),
        cmocka_unit_test(integer_division_by_zero_is_out_of_range),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
