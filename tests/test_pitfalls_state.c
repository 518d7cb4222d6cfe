/* Small models with writes and shared state that tracers are known to get wrong. Each runs eagerly
 * and replayed. */
#include "support/support.h"

#include <pthread.h>

static tj_tensor *eagerly(tj_model *model, void *user, tensor_list inputs) {
    tj_tensor *result = NULL;
    model(inputs.items, &result, user);
    return succeeded(result);
}

static tj_tensor *ones(tj_shape shape) {
    return succeeded(tj_ones(shape, device_options(TJ_F32)));
}

static void call_graph(tj_tensor *const *in, tj_tensor **out, void *graph) {
    tj_graph_call(graph, in, 1, out, 1);
}

MODEL(add_to_a_slice_of_a_clone) {
    out[0] = tj_clone(in[0]);
    tj_add_(tj_select(out[0], 0, 1), 2);
}

TEST(a_write_through_a_view_is_not_lost) {
    tensor_list inputs = INPUTS(ones(TJ_SHAPE(2, 3, 4)));
    array *expected = naive_expand(ARRAY("f32[2,1,1]", 1, 3), EXTENTS(2, 3, 4));
    check_eager_and_replayed(add_to_a_slice_of_a_clone, inputs, expected);

    tj_graph *exported = through_onnx(trace_model(add_to_a_slice_of_a_clone, NULL, inputs, 1));
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    assert_equals(replay(compile_graph(exported, options), inputs), expected);
}

MODEL(double_then_add) {
    out[0] = tj_add(tj_mul_(in[0], 2), in[1]);
}

TEST(overlapping_inputs_are_right_eagerly_and_refused_by_a_replay) {
    tj_program *program = build(double_then_add, INPUTS(ones(TJ_SHAPE(4)), ones(TJ_SHAPE(4))));
    tj_tensor *base = ones(TJ_SHAPE(8));
    tensor_list overlapping = INPUTS(tj_narrow(base, 0, 0, 4), tj_narrow(base, 0, 2, 4));
    assert_status(replay_status(program, overlapping), TJ_INVALID, "overlaps");
    assert_equals(base, ARRAY("f32[8]", 1, 1, 1, 1, 1, 1, 1, 1));
    assert_equals(eagerly(double_then_add, NULL, overlapping), ARRAY("f32[4]", 4, 4, 3, 3));
}

MODEL(times_one) {
    out[0] = tj_mul(in[0], 1);
}

TEST(a_product_with_one_is_not_its_input) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_program *program = build(times_one, INPUTS(x));
    tj_tensor *replayed = tj_add_(replay(program, INPUTS(x)), 1);
    tj_tensor *eager = tj_add_(eagerly(times_one, NULL, INPUTS(x)), 1);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 1, 2));
    assert_equals(eagerly(times_one, NULL, INPUTS(x)), ARRAY("f32[2]", 1, 2));
    assert_equals(x, ARRAY("f32[2]", 1, 2));
    assert_equals(replayed, ARRAY("f32[2]", 2, 3));
    assert_equals(eager, ARRAY("f32[2]", 2, 3));
}

MODEL(add_then_branch) {
    tj_tensor *cache = tj_add_(in[0], in[1]);
    double total = 0;
    tj_item(tj_sum_all(cache), &total);
    out[0] = total > 0 ? tj_mul(cache, 2) : tj_neg(cache);
}

TEST(a_write_before_a_branch_happens_once_or_not_at_all) {
    tj_tensor *cache = TENSOR("f32[2]", 1, 1);
    tensor_list rising = INPUTS(cache, TENSOR("f32[2]", 1, 2));
    tensor_list falling = INPUTS(cache, TENSOR("f32[2]", -9, -9));
    assert_status(replay_status(build(add_then_branch, rising), falling), TJ_GUARD_FAILED, "item");
    assert_equals(cache, ARRAY("f32[2]", 1, 1));

    tj_jitted *jitted = cleanup_later(tj_jit(add_then_branch, NULL, NULL), free_jitted);
    tj_tensor *result = NULL;
    assert_ok(tj_jit_run(jitted, rising.items, 2, &result, 1));
    assert_ok(tj_jit_run(jitted, falling.items, 2, &result, 1));
    assert_equals(result, ARRAY("f32[2]", 7, 6));
    assert_equals(cache, ARRAY("f32[2]", -7, -6));
    assert_equals(eagerly(add_then_branch, NULL, falling), ARRAY("f32[2]", 16, 15));
}

typedef struct {
    tj_jitted *jitted;
    pthread_barrier_t *start;
    tj_tensor *input;
    double result;
} caller;

static void *call_at_once(void *argument) {
    caller *self = argument;
    tj_tensor *output = NULL;
    pthread_barrier_wait(self->start);
    tj_jit_run(self->jitted, &self->input, 1, &output, 1);
    tj_item(output, &self->result);
    return NULL;
}

TEST(two_threads_make_the_first_call_of_one_graph) {
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    tj_jitted *jitted = cleanup_later(tj_jit(call_graph, graph, NULL), free_jitted);
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, 2);
    caller first = {jitted, &start, TENSOR("f32[1]", 1), 0};
    caller second = {jitted, &start, TENSOR("f32[1]", 2), 0};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, call_at_once, &first), 0);
    call_at_once(&second);
    pthread_join(thread, NULL);
    pthread_barrier_destroy(&start);
    assert_true(first.result == 3 && second.result == 5);
}

int main(int argc, char **argv) {
    ignore_warnings(); /* of values that a trace reads, and of guards that ONNX cannot hold */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_through_a_view_is_not_lost),
        cmocka_unit_test(overlapping_inputs_are_right_eagerly_and_refused_by_a_replay),
        cmocka_unit_test(a_product_with_one_is_not_its_input),
        cmocka_unit_test(a_write_before_a_branch_happens_once_or_not_at_all),
        cmocka_unit_test(two_threads_make_the_first_call_of_one_graph),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
