/* tj_jit: when it traces again, what it keeps, and threads. */
#include "support/support.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/folder.h"

static tj_jitted *jit(tj_model *model, void *user) {
    tj_jitted *jitted = tj_jit(model, user, NULL);
    assert_succeeded(jitted);
    return cleanup_later(jitted, free_jitted);
}

static tj_tensor *call(tj_jitted *jitted, tensor_list inputs) {
    tj_tensor *result = NULL;
    return tj_jit_run(jitted, inputs.items, inputs.count, &result, 1) == TJ_OK ? result : NULL;
}

typedef struct {
    int count;
    char last[1024];
} Warnings;

static void note_retracing(const char *message, void *user) {
    Warnings *warnings = user;
    if (strncmp(message, "jit:", strlen("jit:")) == 0) {
        warnings->count++;
        snprintf(warnings->last, sizeof warnings->last, "%s", message);
    }
}

static void stop_listening(void *unused __attribute__((unused))) {
    tj_set_warning_handler(NULL, NULL);
}

static Warnings *listen_for_warnings(void) {
    Warnings *warnings = scratch_memory(sizeof *warnings);
    tj_set_warning_handler(note_retracing, warnings);
    return cleanup_later(warnings, stop_listening);
}

TEST(other_sizes_and_strides_need_no_trace) {
    tj_jitted *f = jit(twice_plus_one, NULL);
    assert_int_equal(tj_jit_trace_count(f), 0);
    tj_tensor *column = tj_select(TENSOR("f32[2,2]", 1, 2, 3, 4), 1, 1);
    assert_equals(call(f, INPUTS(column)), ARRAY("f32[2]", 5, 9));
    assert_equals(call(f, INPUTS(TENSOR("f32[3]", 1, 2, 3))), ARRAY("f32[3]", 3, 5, 7));
    assert_equals(call(f, INPUTS(sample_tensor("f32[0]"))), sample_array("f32[0]"));
    assert_int_equal(tj_jit_trace_count(f), 1);
    assert_string_equal(listing(tj_jit_retrace_reason(f)), "");
}

TEST(another_dtype_or_rank_is_traced_once_and_leaves_no_error) {
    tj_jitted *f = jit(twice_plus_one, NULL);
    tj_error_clear();
    for (int round = 0; round < 2; round++) {
        assert_equals(call(f, INPUTS(TENSOR("f32[1]", 1))), ARRAY("f32[1]", 3));
        assert_equals(call(f, INPUTS(TENSOR("f32[1,1]", 2))), ARRAY("f32[1,1]", 5));
        assert_equals(call(f, INPUTS(TENSOR("i32[1]", 3))), ARRAY("i32[1]", 7));
    }
    assert_int_equal(tj_jit_trace_count(f), 3);
    assert_int_equal(tj_jit_program_count(f), 3);
    assert_contains(listing(tj_jit_retrace_reason(f)), "must be float32, but is int32");
    assert_int_equal(tj_error_status(), TJ_OK);
}

/* A view, so that its many traces compile no kernel. */
MODEL(last_by_value) {
    out[0] = tj_select(in[0], 0, tj_size_value(tj_dim(in[0], 0)) - 1);
}

static void call_at_length(tj_jitted *f, int length) {
    tj_tensor *x = tj_arange(0, length, 1, device_options(TJ_F32));
    assert_equals(call(f, INPUTS(x)), ARRAY("f32[]", length - 1));
}

TEST(the_least_recently_used_program_goes_and_one_warning_comes) {
    const Warnings *warnings = listen_for_warnings();
    tj_jitted *f = jit(last_by_value, NULL);
    for (int length = 1; length <= 40; length++) {
        call_at_length(f, length);
        call_at_length(f, 1);
        assert_int_equal(warnings->count, length >= 8);
    }
    assert_contains(warnings->last, "is 8");
    assert_int_equal(tj_jit_trace_count(f), 40);
    assert_int_equal(tj_jit_program_count(f), 32);
    call_at_length(f, 10);
    assert_int_equal(tj_jit_trace_count(f), 40);
    call_at_length(f, 9);
    assert_int_equal(tj_jit_trace_count(f), 41);
}

MODEL(add_then_branch) {
    tj_tensor *cache = tj_add_((tj_tensor *)user, in[0]);
    double total = 0;
    tj_item(tj_sum_all(cache), &total);
    out[0] = total > 0 ? tj_mul(cache, 2) : tj_neg(cache);
}

TEST(a_write_before_a_failed_guard_happens_once) {
    listen_for_warnings();
    tj_tensor *cache = TENSOR("f32[2]", 1, 1);
    tj_jitted *f = jit(add_then_branch, cache);
    assert_equals(call(f, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", 4, 6));
    assert_equals(call(f, INPUTS(TENSOR("f32[2]", -9, -9))), ARRAY("f32[2]", 7, 6));
    assert_equals(cache, ARRAY("f32[2]", -7, -6));
    assert_int_equal(tj_jit_trace_count(f), 2);

    tj_error_clear();
    assert_equals(call(f, INPUTS(TENSOR("f32[2]", 8, 10))), ARRAY("f32[2]", 2, 8));
    assert_int_equal(tj_jit_trace_count(f), 2);
    assert_int_equal(tj_error_status(), TJ_OK);
}

MODEL(double_then_add) {
    out[0] = tj_add(tj_mul_(in[0], 2), in[1]);
}

TEST(overlapping_inputs_pile_up_no_programs) {
    tj_jitted *f = jit(double_then_add, NULL);
    tj_tensor *b = TENSOR("f32[3]", 1, 1, 1);
    assert_equals(call(f, INPUTS(TENSOR("f32[1]", 1), TENSOR("f32[1]", 5))), ARRAY("f32[1]", 7));
    for (int i = 0; i < 3; i++) {
        assert_null(call(f, INPUTS(tj_narrow(b, 0, 0, 2), tj_narrow(b, 0, 1, 2))));
        assert_contains(tj_error_message(), "overlap");
    }
    assert_equals(b, ARRAY("f32[3]", 1, 1, 1));
    assert_int_equal(tj_jit_program_count(f), 1);
    assert_int_equal(tj_jit_trace_count(f), 1);
}

MODEL(with_named_size) {
    tj_name_size(tj_dim(in[0], 0), "n");
    twice_plus_one(in, out, user);
}

TEST(the_options_are_copied_and_apply_to_every_trace) {
    tj_compile_options *options = tj_compile_options_new();
    assert_ok(tj_compile_options_pin_named_size(options, "n", 2));
    tj_jitted *f = cleanup_later(tj_jit(with_named_size, NULL, options), free_jitted);
    tj_compile_options_free(options);
    assert_equals(call(f, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", 3, 5));
    assert_refused(call(f, INPUTS(TENSOR("f32[1]", 1))), TJ_GUARD_FAILED, "pinned");
    assert_int_equal(tj_jit_program_count(f), 1);
}

MODEL(look_up) {
    out[0] = tj_index_select(in[0], 0, in[1]);
}

TEST(errors_pass_through_and_keep_nothing) {
    tj_jitted *f = jit(look_up, NULL);
    tj_tensor *x = TENSOR("f32[2]", 5, 6);
    assert_refused(call(f, INPUTS(x, x)), TJ_INVALID, "index_select");
    assert_int_equal(tj_jit_program_count(f), 0);
    assert_equals(call(f, INPUTS(x, TENSOR("i64[1]", 1))), ARRAY("f32[1]", 6));
    assert_refused(call(f, INPUTS(x, TJ_NONE)), TJ_INVALID, "TJ_NONE");
    assert_refused(call(f, INPUTS(tj_select(x, 3, 0), x)), TJ_OUT_OF_RANGE, "select");
    assert_refused(tj_jit(NULL, NULL, NULL), TJ_INVALID, "jit: the model is NULL");
    assert_refused(call(NULL, INPUTS(x)), TJ_INVALID, "jit_run");
    assert_int_equal(tj_jit_trace_count(f), 2);
}

MODEL(call_twice) {
    tj_tensor *value = in[0];
    tj_jit_run(user, &value, 1, &value, 1);
    tj_jit_run(user, &value, 1, out, 1);
}

TEST(in_a_trace_it_calls_the_model) {
    tj_jitted *inner = jit(twice_plus_one, NULL);
    tj_jitted *outer = jit(call_twice, inner);
    assert_equals(call(outer, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", 7, 11));
    assert_int_equal(tj_jit_trace_count(inner), 0);
}

MODEL(each_element) {
    for (int64_t i = 0; i < tj_size_value(tj_dim(in[0], 0)); i++) {
        tj_add_output(tj_select(in[0], 0, i));
    }
}

TEST(each_trace_may_have_its_own_number_of_outputs) {
    tj_jitted *f = jit(each_element, NULL);
    tj_tensor *inputs[] = {TENSOR("f32[2]", 1, 2), TENSOR("f32[3]", 1, 2, 3)};
    for (size_t i = 0; i < 4; i++) {
        tj_jit_result result;
        assert_ok(tj_jit_run_variadic(f, &inputs[i % 2], 1, &result));
        cleanup_later(result.outputs, free);
        assert_int_equal(result.n_outputs, 2 + i % 2);
        assert_int_equal(result.trace_number, 1 + i % 2);
        assert_equals(result.outputs[result.n_outputs - 1], ARRAY("f32[]", 2 + i % 2));
    }
}

typedef struct {
    tj_jitted *jitted;
    pthread_barrier_t *start;
    tj_tensor *input;
    int calls;
    double total;
} Caller;

static void *call_once(void *context) {
    Caller *caller = context;
    pthread_barrier_wait(caller->start);
    tj_item(call(caller->jitted, INPUTS(caller->input)), &caller->total);
    return NULL;
}

static void *call_at_many_lengths(void *context) {
    Caller *caller = context;
    pthread_barrier_wait(caller->start);
    for (int i = 0; i < caller->calls; i++) {
        double last = -1e9;
        tj_item(call(caller->jitted, INPUTS(tj_narrow(caller->input, 0, 0, 1 + i % 40))), &last);
        caller->total += last;
    }
    return NULL;
}

static void run_two_threads(void *(*work)(void *), Caller *callers) {
    pthread_barrier_t start;
    pthread_t threads[2];
    pthread_barrier_init(&start, NULL, 2);
    for (int i = 0; i < 2; i++) {
        callers[i].start = &start;
        assert_int_equal(pthread_create(&threads[i], NULL, work, &callers[i]), 0);
    }
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        callers[i].start = NULL;
    }
    pthread_barrier_destroy(&start);
}

TEST(two_threads_share_the_first_trace) {
    tj_jitted *f = jit(twice_plus_one, NULL);
    Caller callers[] = {{f, .input = TENSOR("f32[1]", 1)}, {f, .input = TENSOR("f32[1]", 2)}};
    run_two_threads(call_once, callers);
    assert_true(callers[0].total == 3 && callers[1].total == 5);
    assert_int_equal(tj_jit_trace_count(f), 1);
}

TEST(one_thread_may_evict_what_another_runs) {
    listen_for_warnings();
    tj_jitted *f = jit(last_by_value, NULL);
    tj_tensor *x = tj_arange(0, 40, 1, device_options(TJ_F32));
    Caller callers[] = {{f, .input = x, .calls = 200}, {f, .input = x, .calls = 120}};
    run_two_threads(call_at_many_lengths, callers);
    assert_true(callers[0].total == 5 * 780 && callers[1].total == 3 * 780);
    assert_int_equal(tj_jit_program_count(f), 32);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_sizes_and_strides_need_no_trace),
        cmocka_unit_test(another_dtype_or_rank_is_traced_once_and_leaves_no_error),
        cmocka_unit_test(the_least_recently_used_program_goes_and_one_warning_comes),
        cmocka_unit_test(a_write_before_a_failed_guard_happens_once),
        cmocka_unit_test(overlapping_inputs_pile_up_no_programs),
        cmocka_unit_test(the_options_are_copied_and_apply_to_every_trace),
        cmocka_unit_test(errors_pass_through_and_keep_nothing),
        cmocka_unit_test(in_a_trace_it_calls_the_model),
        cmocka_unit_test(each_trace_may_have_its_own_number_of_outputs),
        cmocka_unit_test(two_threads_share_the_first_trace),
        cmocka_unit_test(one_thread_may_evict_what_another_runs),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
