/* Running a program: whose memory the outputs use, tj_run_into, threads and fork. */
#include "support/support.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

MODEL(second_row) {
    out[0] = tj_select(in[0], 0, 1);
}

TEST(a_view_of_an_input_aliases_it) {
    tj_program *program = build(second_row, INPUTS(sample_tensor("f32[4,5]")));
    tj_tensor *x = TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6);
    tj_tensor *row = replay(program, INPUTS(x));
    assert_equals(row, ARRAY("f32[3]", 4, 5, 6));
    assert_ptr_equal(tj_data_ptr(row), (float *)tj_data_ptr(x) + 3);
    assert_int_equal(tj_program_kernel_count(program), 0);
}

MODEL(times_one) {
    out[0] = tj_mul(in[0], 1);
}

TEST(a_result_that_simplifies_to_an_input_is_still_new) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_tensor *y = replay(build(times_one, INPUTS(x)), INPUTS(x));
    assert_equals(y, ARRAY("f32[2]", 1, 2));
    assert_ptr_not_equal(tj_data_ptr(y), tj_data_ptr(x));
}

TEST(a_later_replay_leaves_earlier_results_alone) {
    tj_program *program = build(twice_plus_one, INPUTS(sample_tensor("f32[3]")));
    tj_tensor *first = replay(program, INPUTS(TENSOR("f32[2]", 1, 2)));
    tj_tensor *second = replay(program, INPUTS(TENSOR("f32[2]", 3, 4)));
    assert_equals(second, ARRAY("f32[2]", 7, 9));
    assert_equals(first, ARRAY("f32[2]", 3, 5));
}

MODEL(negate_twice) {
    out[0] = tj_neg(in[0]);
    out[1] = tj_neg(in[0]);
}

MODEL(negate_and_detach) {
    out[0] = tj_neg(in[0]);
    out[1] = tj_detach(out[0]);
}

static bool negations_share_memory(tj_model *model) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_tensor *outputs[2] = {NULL};
    assert_ok(tj_run(build_program(model, NULL, INPUTS(x), 2), &x, 1, outputs, 2));
    assert_equals(outputs[0], ARRAY("f32[2]", -1, -2));
    assert_equals(outputs[1], ARRAY("f32[2]", -1, -2));
    return tj_data_ptr(outputs[0]) == tj_data_ptr(outputs[1]);
}

TEST(equal_outputs_do_not_share_memory) {
    assert_false(negations_share_memory(negate_twice));
}

TEST(an_output_and_its_view_share_memory) {
    assert_true(negations_share_memory(negate_and_detach));
}

MODEL(product_with_own_transpose) {
    out[0] = tj_matmul(in[0], tj_transpose(in[0], 0, 1));
}

static void check_run_into(tj_model *model, tj_tensor *x, const array *expected) {
    tj_program *program = build(model, INPUTS(x));
    for (int layout = 0; layout < LAYOUT_COUNT; layout++) {
        if (layout == LAYOUT_EXPANDED)
            continue;
        array *zeros = array_new(expected->dtype, expected->shape);
        tj_tensor *output = tensor_from_array(zeros, (memory_layout)layout);
        assert_ok(tj_run_into(program, &x, 1, &output, 1));
        assert_matches(output, expected, MATCH_BITS, layout_names[layout]);
    }
}

TEST(run_into_fills_outputs_of_any_layout) {
    tj_tensor *x = TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6);
    check_run_into(twice_plus_one, x, ARRAY("f32[2,3]", 3, 5, 7, 9, 11, 13));
    check_run_into(product_with_own_transpose, x, ARRAY("f32[2,2]", 14, 32, 32, 77));
    check_run_into(second_row, x, ARRAY("f32[3]", 4, 5, 6));
}

TEST(run_into_writes_nothing_around_its_output) {
    tj_tensor *x = TENSOR("f32[3]", 1, 2, 3);
    tj_program *program = build(twice_plus_one, INPUTS(x));
    tj_tensor *whole = TENSOR("f32[10]", 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    tj_tensor *dense = succeeded(tj_slice(whole, 0, 1, 4, 1));
    tj_tensor *stepped = succeeded(tj_slice(whole, 0, 5, 10, 2));
    assert_ok(tj_run_into(program, &x, 1, &stepped, 1));
    assert_ok(tj_run_into(program, &x, 1, &dense, 1));
    assert_equals(whole, ARRAY("f32[10]", 0, 3, 5, 7, 0, 3, 0, 5, 0, 7));
}

MODEL(transposed_copy) {
    out[0] = tj_clone(tj_transpose(in[0], 0, 1));
}

TEST(run_into_its_own_input_is_right_or_refused) {
    array *values = sample_array("f32[70,70]");
    tj_tensor *x = tensor_from_array(values, LAYOUT_CONTIGUOUS);
    tj_status status = tj_run_into(build(transposed_copy, INPUTS(x)), &x, 1, &x, 1);
    assert_equals(x, status == TJ_OK ? naive_transpose(values, 0, 1) : values);
}

/* The total is an intermediate, so runs that shared a workspace would mix up their results. */
MODEL(add_total) {
    out[0] = tj_add(in[0], tj_sum_all(in[0]));
}

enum {
    WORKERS = 4,
    ROUNDS = 20,
    THREADED_LENGTH = 200000
};

/* CMocka's assertions work on the main thread only, so a worker counts its right answers. */
typedef struct {
    tj_program *program; /* NULL runs eagerly */
    tj_tensor *input;
    double expected;
    int right_answers;
} worker;

static worker new_worker(tj_program *program, int value, int64_t length) {
    array *input = naive_expand(ARRAY("f32[]", value), EXTENTS(length));
    double expected = value * (double)(length + 1);
    return (worker){program, tensor_from_array(input, LAYOUT_CONTIGUOUS), expected, 0};
}

static void *work(void *argument) {
    worker *self = argument;
    for (int round = 0; round < ROUNDS; round++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *output = NULL;
        if (self->program)
            tj_run(self->program, &self->input, 1, &output, 1);
        else
            add_total(&self->input, &output, NULL);
        double last = 0;
        if (tj_item(tj_select(output, 0, -1), &last) == TJ_OK && last == self->expected)
            self->right_answers++;
        tj_scope_close(scope);
    }
    return NULL;
}

static void check_workers(tj_program *program) {
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        workers[i] = new_worker(program, i + 1, i % 2 ? THREADED_LENGTH + i : 10 + i);
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < WORKERS; i++)
        assert_int_equal(workers[i].right_answers, ROUNDS);
}

TEST(threads_run_one_program_at_once) {
    check_workers(build(add_total, INPUTS(sample_tensor("f32[5]"))));
}

TEST(threads_make_the_first_call_of_an_eager_op_at_once) {
    check_workers(NULL);
}

/* A child cannot use its parent's CUDA context, and must be told so. */
static bool child_behaves(worker *job) {
    job->right_answers = 0;
    work(job);
    if (runs_on_cuda())
        return job->right_answers == 0 && tj_error_status() == TJ_DEVICE_ERROR;
    return job->right_answers == ROUNDS;
}

static void check_forked_child(tj_program *program) {
    worker job = new_worker(program, 1, THREADED_LENGTH);
    work(&job);
    assert_int_equal(job.right_answers, ROUNDS);

    pid_t child = fork();
    if (child == 0) {
        /* Turns a deadlock into a failure. */
        alarm(120);
        _exit(child_behaves(&job) ? 0 : 1);
    }
    int status = -1;
    assert_true(child > 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

TEST(a_forked_child_runs_after_a_threaded_kernel) {
    tj_set_num_threads(4);
    check_forked_child(build(add_total, INPUTS(sample_tensor("f32[5]"))));
    check_forked_child(NULL);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_of_an_input_aliases_it),
        cmocka_unit_test(a_result_that_simplifies_to_an_input_is_still_new),
        cmocka_unit_test(a_later_replay_leaves_earlier_results_alone),
        cmocka_unit_test(equal_outputs_do_not_share_memory),
        cmocka_unit_test(an_output_and_its_view_share_memory),
        cmocka_unit_test(run_into_fills_outputs_of_any_layout),
        cmocka_unit_test(run_into_writes_nothing_around_its_output),
        cmocka_unit_test(run_into_its_own_input_is_right_or_refused),
        cmocka_unit_test(threads_run_one_program_at_once),
        cmocka_unit_test(threads_make_the_first_call_of_an_eager_op_at_once),
        cmocka_unit_test(a_forked_child_runs_after_a_threaded_kernel),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
