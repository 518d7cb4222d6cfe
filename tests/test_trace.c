/* What a trace records: sizes, guards, captures and detach, and what it refuses. */
#include "support/support.h"

#include <string.h>

#define assert_guard_fails(program, ...)                                                           \
    assert_int_equal(replay_status(program, INPUTS(__VA_ARGS__)), TJ_GUARD_FAILED)

static tj_tensor *host_integer(int64_t value) {
    return succeeded(tj_from_data(&value, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64}));
}

MODEL(count_calls) {
    ++*(int *)user;
    out[0] = tj_neg(in[0]);
}

TEST(the_model_is_called_only_by_the_trace) {
    int calls = 0;
    tj_program *program = build_program(count_calls, &calls, INPUTS(sample_tensor("f32[3]")), 1);
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", -1, -2));
    assert_int_equal(calls, 1);
}

TEST(meta_tensors_serve_as_examples) {
    tj_tensor *example = tj_empty(TJ_SHAPE(1 << 20, 1 << 21), (tj_options){.device = {TJ_META, 0}});
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(succeeded(example)), 1);
    tj_tensor *result = replay(compile_graph(graph, options), INPUTS(TENSOR("f32[1,2]", 1, 2)));
    assert_equals(result, ARRAY("f32[1,2]", 3, 5));
}

MODEL(add_second_output) {
    out[0] = tj_neg(in[0]);
    tj_scope scope = tj_scope_open();
    tj_add_output(tj_mul(in[0], 2));
    tj_scope_close(scope);
}

TEST(an_added_output_follows_the_others) {
    tj_program *program =
        build_program(add_second_output, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    tj_tensor *input = TENSOR("f32[2]", 1, 2);
    tj_tensor *outputs[2];
    assert_ok(tj_run(program, &input, 1, outputs, 2));
    assert_equals(outputs[0], ARRAY("f32[2]", -1, -2));
    assert_equals(outputs[1], ARRAY("f32[2]", 2, 4));
    assert_int_equal(tj_add_output(input), TJ_UNSUPPORTED);
}

MODEL(reshape_by_width) {
    out[0] = tj_reshape(in[0], TJ_SHAPE(tj_dim(in[0], 1), -1));
}

TEST(reshape_reads_the_size_on_every_replay) {
    tj_program *program = build(reshape_by_width, INPUTS(sample_tensor("f32[4,5]")));
    tj_tensor *result = replay(program, INPUTS(TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6)));
    assert_equals(result, ARRAY("f32[3,2]", 1, 2, 3, 4, 5, 6));
}

MODEL(size_arithmetic) {
    tj_size n = tj_dim(in[0], 0);
    tj_size m = tj_dim(in[0], -1);
    tj_size difference = tj_size_sub(n, m);
    tj_size sizes[] = {
        tj_size_add(n, m), difference,      tj_size_mul(n, m),          tj_size_min(n, m),
        tj_size_max(n, m), tj_numel(in[0]), tj_size_div(difference, 4), tj_size_mod(difference, 4),
    };
    tj_options options = {tj_options_of(in[0]).device, .dtype = TJ_I64};
    tj_tensor *parts[COUNT_OF(sizes)];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        parts[i] = tj_full(TJ_SHAPE(1), sizes[i], options);
    out[0] = tj_cat(parts, COUNT_OF(parts), 0);
}

TEST(size_arithmetic_follows_the_inputs_and_rounds_down) {
    check_eager_and_replayed(size_arithmetic, INPUTS(sample_tensor("f32[9,2]")),
                             ARRAY("i64[8]", 11, 7, 18, 2, 9, 18, 1, 3));
    tj_program *program = build(size_arithmetic, INPUTS(sample_tensor("f32[9,2]")));
    assert_equals(replay(program, INPUTS(sample_tensor("f32[3,10]"))),
                  ARRAY("i64[8]", 13, -7, 30, 3, 10, 30, -2, 1));
}

MODEL(pair_at_position) {
    out[0] = tj_neg(tj_narrow(in[0], 0, tj_size_from(in[1]), 2));
}

TEST(an_integer_input_serves_as_a_size) {
    tj_tensor *x = TENSOR("f32[5]", 1, 2, 3, 4, 5);
    tj_program *program = build(pair_at_position, INPUTS(x, host_integer(1)));
    assert_equals(replay(program, INPUTS(x, host_integer(0))), ARRAY("f32[2]", -1, -2));
    assert_equals(replay(program, INPUTS(x, host_integer(3))), ARRAY("f32[2]", -4, -5));
    assert_guard_fails(program, x, host_integer(4));
}

typedef struct {
    bool (*holds)(tj_size a, tj_size b);
} comparison;

MODEL(negate_if_length_compares_to_3) {
    const comparison *test = user;
    out[0] = test->holds(tj_dim(in[0], 0), tj_size_of(3)) ? tj_neg(in[0]) : tj_square(in[0]);
}

static tj_program *build_branch(comparison test, const char *example) {
    return build_program(negate_if_length_compares_to_3, &test, INPUTS(sample_tensor(example)), 1);
}

TEST(a_true_comparison_becomes_a_guard) {
    tj_program *less = build_branch((comparison){tj_size_lt}, "f32[2]");
    assert_equals(replay(less, INPUTS(TENSOR("f32[1]", 3))), ARRAY("f32[1]", -3));
    assert_guard_fails(less, sample_tensor("f32[3]"));

    tj_program *at_most = build_branch((comparison){tj_size_le}, "f32[2]");
    assert_equals(replay(at_most, INPUTS(TENSOR("f32[3]", 1, 2, 3))), ARRAY("f32[3]", -1, -2, -3));
    assert_guard_fails(at_most, sample_tensor("f32[4]"));
}

TEST(a_false_comparison_becomes_a_guard) {
    tj_program *unequal = build_branch((comparison){tj_size_eq}, "f32[7]");
    assert_equals(replay(unequal, INPUTS(TENSOR("f32[2]", 3, 4))), ARRAY("f32[2]", 9, 16));
    assert_guard_fails(unequal, sample_tensor("f32[3]"));
}

MODEL(scale_by_width_as_int) {
    out[0] = tj_mul(in[0], tj_size_value(tj_dim(in[0], 1)));
}

TEST(reading_a_size_fixes_that_size_alone) {
    tj_program *program = build(scale_by_width_as_int, INPUTS(sample_tensor("f32[5,2]")));
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,2]", 3, 4))), ARRAY("f32[1,2]", 6, 8));
    assert_guard_fails(program, sample_tensor("f32[5,3]"));
}

TEST(a_pinned_size_is_guarded) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_size(options, 0, 1, 2));
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(sample_tensor("f32[5,3]")), 1);
    tj_program *program = compile_graph(graph, options);
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,2]", 3, 4))), ARRAY("f32[1,2]", 7, 9));
    assert_guard_fails(program, sample_tensor("f32[5,3]"));
}

MODEL(add_inputs) {
    out[0] = tj_add(in[0], in[1]);
}

TEST(equal_examples_guard_equality_even_at_1) {
    tj_program *program = build(add_inputs, INPUTS(TENSOR("f32[1]", 1), TENSOR("f32[1]", 2)));
    tj_tensor *pair = TENSOR("f32[2]", 1, 2);
    assert_equals(replay(program, INPUTS(pair, pair)), ARRAY("f32[2]", 2, 4));
    assert_guard_fails(program, pair, TENSOR("f32[1]", 1));
}

TEST(a_broadcast_1_is_pinned) {
    tj_tensor *one = TENSOR("f32[1]", 10);
    tj_tensor *pair = TENSOR("f32[2]", 1, 2);
    tj_program *program = build(add_inputs, INPUTS(sample_tensor("f32[5]"), one));
    assert_equals(replay(program, INPUTS(pair, one)), ARRAY("f32[2]", 11, 12));
    assert_guard_fails(program, pair, pair);
}

TEST(one_example_given_twice_makes_two_inputs) {
    tj_tensor *example = sample_tensor("f32[3]");
    tj_program *program = build(add_inputs, INPUTS(example, example));
    tj_tensor *sum = replay(program, INPUTS(TENSOR("f32[1]", 1), TENSOR("f32[1]", 20)));
    assert_equals(sum, ARRAY("f32[1]", 21));
}

MODEL(scale_by_capture) {
    out[0] = tj_mul(in[0], (tj_tensor *)user);
}

TEST(a_capture_is_held_by_reference) {
    if (runs_on_cuda())
        skip();
    tj_tensor *weight = TENSOR("f32[2]", 2, 3);
    tj_tensor *x = TENSOR("f32[2]", 1, 10);
    tj_program *program = build_program(scale_by_capture, weight, INPUTS(x), 1);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 2, 30));
    ((float *)tj_data_ptr(weight))[1] = 5;
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 2, 50));
}

TEST(a_capture_fixes_the_sizes_that_meet_it) {
    tj_tensor *weight = TENSOR("f32[2]", 2, 3);
    tj_program *program =
        build_program(scale_by_capture, weight, INPUTS(sample_tensor("f32[5,2]")), 1);
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,2]", 1, 10))), ARRAY("f32[1,2]", 2, 30));
    assert_guard_fails(program, sample_tensor("f32[5,3]"));
}

TEST(a_program_outlives_its_graph_and_the_scope_of_its_captures) {
    tj_tensor *x = TENSOR("f32[2]", 1, 10);
    tj_scope scope = tj_scope_open();
    tj_graph *graph = tj_trace(scale_by_capture, TENSOR("f32[2]", 2, 3), &x, 1, 1);
    assert_succeeded(graph != NULL);
    tj_scope_close(scope);
    tj_program *program = compile_graph(graph, NULL);
    tj_graph_free(graph);

    /* This would take over the capture's memory, had it been freed. */
    TENSOR("f32[2]", -1, -1);
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 2, 30));
}

MODEL(times_constant_self) {
    out[0] = tj_mul(in[0], tj_detach(in[0]));
}

TEST(detach_is_recorded_and_then_erased) {
    tj_tensor *x = TENSOR("f32[2]", 3, 4);
    tj_graph *graph = trace_model(times_constant_self, NULL, INPUTS(x), 1);
    tj_program *program = compile_graph(graph, NULL);
    assert_non_null(strstr(listing(tj_graph_text(graph)), "detach"));
    assert_null(strstr(listing(tj_program_text(program, TJ_STAGE_OPTIMIZED)), "detach"));
    assert_equals(replay(program, INPUTS(x)), ARRAY("f32[2]", 9, 16));
}

MODEL(with_dead_code) {
    tj_name(in[0], "pixels");
    tj_name_size(tj_dim(in[0], 0), "batch");
    tj_tanh(in[0]);
    out[0] = tj_exp(in[0]);
}

TEST(listings_show_names_and_live_ops) {
    tj_graph *graph = trace_model(with_dead_code, NULL, INPUTS(sample_tensor("f32[3]")), 1);
    assert_non_null(strstr(listing(tj_graph_text(graph)), "pixels"));
    assert_non_null(strstr(listing(tj_graph_text(graph)), "batch"));

    tj_program *program = compile_graph(graph, NULL);
    assert_null(strstr(listing(tj_program_text(program, TJ_STAGE_OPTIMIZED)), "tanh"));
    assert_non_null(strstr(listing(tj_program_text(program, TJ_STAGE_KERNELS)), "exp"));
    assert_string_not_equal(listing(tj_program_text(program, TJ_STAGE_PLAN)), "");
}

MODEL(leak_a_value) {
    out[0] = tj_neg(in[0]);
    *(tj_tensor **)user = tj_retain(out[0]);
}

static void release_tensor(void *tensor) {
    tj_release(tensor);
}

TEST(a_traced_value_is_refused_outside_its_trace) {
    tj_tensor *x = sample_tensor("f32[3]");
    tj_tensor *leaked = NULL;
    tj_graph *graph = tj_trace(leak_a_value, &leaked, &x, 1, 1);
    assert_succeeded(graph != NULL);
    cleanup_later(leaked, release_tensor);
    tj_graph_free(graph);

    assert_refused(tj_exp(leaked), TJ_INVALID, "trace");
    assert_refused(tj_trace(scale_by_capture, leaked, &x, 1, 1), TJ_INVALID, "trace");
}

MODEL(ignore_a_failure) {
    tj_matmul(in[0], in[0]);
    tj_error_clear();
    out[0] = tj_neg(in[0]);
}

TEST(an_ignored_failure_fails_the_trace) {
    tj_tensor *x = TENSOR("f32[1,2]", 1, 2);
    assert_refused(tj_trace(ignore_a_failure, NULL, &x, 1, 1), TJ_INVALID, "matmul");
    assert_equals(tj_neg(x), ARRAY("f32[1,2]", -1, -2));
}

TEST(an_output_that_is_not_set_fails_the_trace) {
    tj_tensor *x = sample_tensor("f32[3]");
    assert_refused(tj_trace(twice_plus_one, NULL, &x, 1, 2), TJ_INVALID, "output");
}

typedef enum {
    PEEK_AT_POINTER,
    PEEK_AT_STRIDES,
    PEEK_COUNT
} way_to_peek;

MODEL(peek) {
    way_to_peek way = *(way_to_peek *)user;
    if (way == PEEK_AT_POINTER)
        tj_data_ptr(in[0]);
    else
        tj_strides(in[0], &(int64_t){0});
    out[0] = tj_neg(in[0]);
}

TEST(looking_at_memory_fails_the_trace) {
    tj_tensor *x = TENSOR("f32[1]", 1);
    for (way_to_peek way = 0; way < PEEK_COUNT; way++) {
        assert_null(tj_trace(peek, &way, &x, 1, 1));
        assert_non_null(strstr(tj_error_message(), "trace"));
        tj_error_clear();
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_model_is_called_only_by_the_trace),
        cmocka_unit_test(meta_tensors_serve_as_examples),
        cmocka_unit_test(an_added_output_follows_the_others),
        cmocka_unit_test(reshape_reads_the_size_on_every_replay),
        cmocka_unit_test(size_arithmetic_follows_the_inputs_and_rounds_down),
        cmocka_unit_test(an_integer_input_serves_as_a_size),
        cmocka_unit_test(a_true_comparison_becomes_a_guard),
        cmocka_unit_test(a_false_comparison_becomes_a_guard),
        cmocka_unit_test(reading_a_size_fixes_that_size_alone),
        cmocka_unit_test(a_pinned_size_is_guarded),
        cmocka_unit_test(equal_examples_guard_equality_even_at_1),
        cmocka_unit_test(a_broadcast_1_is_pinned),
        cmocka_unit_test(one_example_given_twice_makes_two_inputs),
        cmocka_unit_test(a_capture_is_held_by_reference),
        cmocka_unit_test(a_capture_fixes_the_sizes_that_meet_it),
        cmocka_unit_test(a_program_outlives_its_graph_and_the_scope_of_its_captures),
        cmocka_unit_test(detach_is_recorded_and_then_erased),
        cmocka_unit_test(listings_show_names_and_live_ops),
        cmocka_unit_test(a_traced_value_is_refused_outside_its_trace),
        cmocka_unit_test(an_ignored_failure_fails_the_trace),
        cmocka_unit_test(an_output_that_is_not_set_fails_the_trace),
        cmocka_unit_test(looking_at_memory_fails_the_trace),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
