/* Calling an ahead-of-time library: its results, its workspace and its error codes. */
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "models.h"
#include "opened_library.h"
#include "shell.h"

static library open_model(tj_model *model, void *user, tensor_list examples, size_t n_outputs) {
    return open_library(trace_model(model, user, examples, n_outputs), back_end_options());
}

static void check_against_jit(const tj_graph *graph, library model) {
    tj_program *program = compile_graph(graph, back_end_options());
    const int batches[] = {1, 4, 7, 300};
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        tj_tensor *x = sample_batch(batches[i]);
        tj_tensor *expected = replay(program, INPUTS(x));
        tj_tensor *y = dirty_like(expected);
        assert_runs(model, ARGUMENTS(batches[i], ADDRESS(x), ADDRESS(y)));
        assert_equals(y, array_from_tensor(expected));
    }
}

TEST(results_have_the_bits_of_the_jits) {
    tj_graph *graph = trace_medley();
    check_against_jit(graph, open_library(graph, back_end_options()));
}

/* All three primitives of a convolution, and a pooling. */
MODEL(convolution_and_gradients) {
    int64_t width = tj_size_value(tj_dim(in[0], 1)) / 4;
    tj_tensor *wrt[] = {tj_reshape(in[0], TJ_SHAPE(tj_dim(in[0], 0), 2, 2, width)), user};
    tj_tensor *y = tj_conv2d(wrt[0], wrt[1], TJ_NONE, TJ_DIMS(1, 2), TJ_DIMS(1), TJ_DIMS(1), 1);
    y = tj_max_pool2d(y, TJ_DIMS(2), TJ_DIMS(1), TJ_DIMS(1), TJ_DIMS(1), false);
    tj_tensor *gradients[2];
    tj_grad(tj_sum_all(tj_square(y)), wrt, COUNT_OF(wrt), gradients);
    out[0] = tj_add(gradients[0], tj_mean_all(gradients[1]));
}

TEST(a_library_convolves_as_the_jit_does) {
    tj_graph *graph = trace_model(convolution_and_gradients, sample_tensor("f32[7,2,3,3]"),
                                  INPUTS(sample_batch(4)), 1);
    check_against_jit(graph, open_library(graph, back_end_options()));
    assert_int_equal(strstr(file_text("model.h"), "cuDNN") != NULL, runs_on_cuda());
}

MODEL(halve_unsigned) {
    out[0] = tj_name(tj_floor_divide(tj_cast(tj_name(in[0], "x"), TJ_U64), 2), "y");
}

TEST(unsigned_tensors_have_unsigned_c_types) {
    tj_tensor *x = TENSOR("u32[2]", 4294967295, 6);
    library model = open_model(halve_unsigned, NULL, INPUTS(x), 1);
    assert_contains(file_text("model.h"), "const uint32_t *x");
    assert_contains(file_text("model.h"), "uint64_t *y");
    tj_tensor *y = TENSOR("u64[2]", 0, 0);
    assert_runs(model, ARGUMENTS(2, ADDRESS(x), ADDRESS(y)));
    assert_equals(y, ARRAY("u64[2]", 2147483647, 3));
}

TEST(ptx_serves_another_architecture) {
    if (!runs_on_cuda())
        skip();
    tj_graph *graph = trace_classifier();
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_target(options, "sm_80"));
    check_against_jit(graph, open_library(graph, options));
}

TEST(bad_calls_get_codes) {
    library model = open_library(trace_classifier(), back_end_options());
    int64_t x = ADDRESS(sample_batch(8));
    int64_t y = ADDRESS(sample_batch(8));
    size_t bytes = library_workspace(model, ARGUMENTS(4));
    void *workspace = tj_data_ptr(dirty_bytes(bytes));
    const struct {
        arguments call;
        const char *message;
    } cases[] = {
        {ARGUMENTS(4, x, y), "success"},
        {ARGUMENTS(0, 0, 0), "success"},
        {ARGUMENTS(-1, x, y), "negative"},
        {ARGUMENTS(INT64_MAX / 8, x, y), "overflows"},
        {ARGUMENTS(4, 0, y), "NULL"},
        {ARGUMENTS(4, x, 0), "NULL"},
        {ARGUMENTS(4, x + 1, y), "not aligned"},
        {ARGUMENTS(4, x, x + 16), "overlaps"},
        {ARGUMENTS(4, x + 4, y), "success"},
        {ARGUMENTS(4, x, y + 4), runs_on_cuda() ? "not aligned" : "success"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(library_run_in(model, cases[i].call, workspace, bytes), cases[i].message);
    assert_contains(library_run_in(model, ARGUMENTS(4, x, y), workspace, 100), "too small");
    assert_contains(library_run_in(model, ARGUMENTS(4, x, y), NULL, bytes), "NULL");
    assert_contains(library_run_in(model, ARGUMENTS(4, x, y), (void *)x, bytes), "overlaps");

    const char *(*explain)(int) = library_function(model, "model_error");
    assert_contains(explain(INT32_MIN), "no such");
    assert_contains(explain(INT32_MAX), "no such");
}

MODEL(lookup_and_divide) {
    out[0] = tj_floor_divide(tj_index_select(user, 0, tj_narrow(in[0], 0, 0, 2)), in[1]);
}

TEST(guards_and_faults_get_codes) {
    tj_tensor *indices = TENSOR("i64[2]", 2, 0);
    tj_tensor *divisor = TENSOR("i64[1]", 4);
    tj_tensor *table = TENSOR("i64[3]", 10, 20, 30);
    library model = open_model(lookup_and_divide, table, INPUTS(indices, divisor), 1);
    tj_tensor *y = dirty_like(indices);
    int64_t good = ADDRESS(indices);
    int64_t bad = ADDRESS(TENSOR("i64[2]", 0, 3));
    int64_t zero = ADDRESS(TENSOR("i64[1]", 0));

    assert_contains(library_run(model, ARGUMENTS(1, good, ADDRESS(divisor), ADDRESS(y))),
                    "guard failed: narrow");
    assert_contains(library_run(model, ARGUMENTS(2, bad, ADDRESS(divisor), ADDRESS(y))),
                    "index_select");
    assert_contains(library_run(model, ARGUMENTS(2, good, zero, ADDRESS(y))), "zero");
    assert_runs(model, ARGUMENTS(2, good, ADDRESS(divisor), ADDRESS(y)));
    assert_equals(y, ARRAY("i64[2]", 7, 2));
}

MODEL(only_aliases) {
    out[0] = in[0];
    out[1] = tj_transpose(in[0], 0, 1);
    out[2] = tj_slice(user, 0, 1, TJ_END, 2);
    out[3] = tj_neg(in[0]);
    out[4] = out[3];
    out[5] = tj_select(out[3], 1, 1);
    out[6] = tj_add(out[1], 1);
}

TEST(outputs_that_would_alias_are_written_row_major) {
    tj_tensor *x = TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6);
    const array *negated = ARRAY("f32[2,3]", -1, -2, -3, -4, -5, -6);
    const array *expected[] = {array_from_tensor(x),
                               ARRAY("f32[3,2]", 1, 4, 2, 5, 3, 6),
                               ARRAY("f32[2]", 8, 10),
                               negated,
                               negated,
                               ARRAY("f32[2]", -2, -5),
                               ARRAY("f32[3,2]", 2, 5, 3, 6, 4, 7)};
    library model =
        open_model(only_aliases, TENSOR("f32[4]", 7, 8, 9, 10), INPUTS(x), COUNT_OF(expected));

    arguments call = ARGUMENTS(2, 3, ADDRESS(x));
    tj_tensor *outputs[COUNT_OF(expected)];
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        outputs[i] = dirty_like(tensor_from_array(expected[i], LAYOUT_CONTIGUOUS));
        call.words[call.count++] = ADDRESS(outputs[i]);
    }
    assert_runs(model, call);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_equals(outputs[i], expected[i]);
}

MODEL(with_shared_weights) {
    tj_tensor *const *views = user;
    tj_tensor *wide = tj_add(tj_linear(in[0], views[0], TJ_NONE), views[1]);
    out[0] = tj_mul(tj_add(tj_linear(wide, views[2], TJ_NONE), views[3]), views[4]);
}

TEST(strided_weights_that_share_memory_are_stored_once) {
    tj_tensor *weight = sample_tensor("f32[8000,20]");
    tj_tensor *scale = succeeded(tj_full(TJ_SCALAR_SHAPE, 0.25, (tj_options){.dtype = TJ_F32}));
    tj_tensor *views[] = {weight, tj_select(weight, 1, 3), tj_transpose(weight, 0, 1),
                          tj_narrow(tj_flatten(weight, 0, 1), 0, 5, FEATURES), scale};
    tj_graph *graph = trace_model(with_shared_weights, views, INPUTS(sample_batch(4)), 1);
    check_against_jit(graph, open_library(graph, back_end_options()));

    struct stat archive;
    assert_int_equal(stat("libmodel.a", &archive), 0);
    assert_in_range(archive.st_size, bytes_of(weight), 2 * bytes_of(weight) - 1);
}

MODEL(window) {
    tj_size start = tj_size_from(tj_name(in[1], "start"));
    tj_name_size(tj_dim(in[2], 0), "rows");
    tj_tensor *sum = tj_add(tj_name(in[0], "a"), tj_name(in[2], "b"));
    out[0] = tj_name(tj_mul(tj_slice(sum, 0, start, TJ_END, 1), tj_name(in[3], "gain")), "y");
}

TEST(tied_and_pinned_sizes_are_no_parameters_but_a_size_input_is) {
    tj_tensor *a = TENSOR("f32[3,2]", 1, 2, 3, 4, 5, 6);
    tj_tensor *start = succeeded(tj_full(TJ_SCALAR_SHAPE, 1, (tj_options){.dtype = TJ_I32}));
    tj_tensor *gain = succeeded(tj_full(TJ_SCALAR_SHAPE, 2, (tj_options){.dtype = TJ_F32}));
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_pin_size(options, 2, 1, 2));
    library model = open_library(trace_model(window, NULL, INPUTS(a, start, a, gain), 1), options);
    assert_contains(read_text("model.h"),
                    "int model_run(int64_t rows, int32_t start, const float *a,"
                    " const float *b, const float *gain,");

    const float other_gain = 10;
    tj_tensor *y = dirty_like(TENSOR("f32[1,2]", 0, 0));
    assert_runs(model, ARGUMENTS(3, 2, ADDRESS(a), ADDRESS(a), (int64_t)&other_gain, ADDRESS(y)));
    assert_equals(y, ARRAY("f32[1,2]", 100, 120));
}

/* A reduction with few results is split, so here smaller sizes can need more workspace. */
MODEL(sums_both_ways) {
    tj_tensor *centred = tj_sub(in[0], tj_mean(in[0], 0, true));
    out[0] = tj_sum_all(tj_exp(tj_neg(tj_sum(tj_square(centred), 1, false))));
}

/* Sizes grow by a third from step to step, and so cross every threshold of the schedule. */
static int64_t next_size(int64_t size) {
    return size + size / 3 + 1;
}

/* A run checks the workspace's size before it finds it to be NULL. So none reads the input: only
 * for an empty one can this model do without a workspace. */
static void check_enough_below(library model, int64_t rows, int64_t columns) {
    const int64_t unread_input = 4096;
    int64_t output = ADDRESS(dirty_bytes(sizeof(float)));
    size_t bytes = library_workspace(model, ARGUMENTS(rows, columns));
    for (int64_t r = 0; r <= rows; r = next_size(r)) {
        for (int64_t c = 0; c <= columns; c = next_size(c)) {
            arguments call = ARGUMENTS(r, c, unread_input, output);
            const char *message = library_run_in(model, call, NULL, bytes);
            assert_true(strstr(message, "NULL") || strcmp(message, "success") == 0);
        }
    }
}

TEST(a_workspace_is_enough_for_every_smaller_size) {
    tj_tensor *x = sample_tensor("f32[4,50000]");
    tj_graph *graph = trace_model(sums_both_ways, NULL, INPUTS(x), 1);
    library model = open_library(graph, back_end_options());
    for (int64_t rows = 0; rows < 300000; rows = next_size(next_size(rows))) {
        for (int64_t columns = 0; columns < 300000; columns = next_size(next_size(columns)))
            check_enough_below(model, rows, columns);
    }

    tj_tensor *expected = jit_result(graph, INPUTS(x));
    tj_tensor *y = dirty_like(expected);
    assert_runs(model, ARGUMENTS(4, 50000, ADDRESS(x), ADDRESS(y)));
    assert_equals(y, array_from_tensor(expected));
}

typedef struct {
    pthread_t thread;
    library model;
    tj_tensor *x;
    tj_tensor *y;
    arguments call;
    void *workspace;
    size_t bytes;
    int failures;
} Caller;

static void *call_repeatedly(void *context) {
    Caller *caller = context;
    for (int i = 0; i < 200; i++) {
        const char *message =
            library_run_in(caller->model, caller->call, caller->workspace, caller->bytes);
        caller->failures += strcmp(message, "success") != 0;
    }
    return NULL;
}

TEST(threads_run_one_library_at_once) {
    tj_graph *graph = trace_classifier();
    library model = open_library(graph, back_end_options());
    Caller callers[4];
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        int batch = 500 + 100 * (int)i;
        Caller *caller = &callers[i];
        *caller = (Caller){.model = model, .x = sample_batch(batch)};
        caller->y = dirty_like(tj_narrow(caller->x, 1, 0, CLASSES));
        caller->call = ARGUMENTS(batch, ADDRESS(caller->x), ADDRESS(caller->y));
        caller->bytes = library_workspace(model, caller->call);
        caller->workspace = tj_data_ptr(dirty_bytes(caller->bytes));
    }
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        pthread_join(callers[i].thread, NULL);
    for (size_t i = 0; i < COUNT_OF(callers); i++) {
        assert_int_equal(callers[i].failures, 0);
        assert_equals(callers[i].y, array_from_tensor(jit_result(graph, INPUTS(callers[i].x))));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(results_have_the_bits_of_the_jits),
        cmocka_unit_test(a_library_convolves_as_the_jit_does),
        cmocka_unit_test(unsigned_tensors_have_unsigned_c_types),
        cmocka_unit_test(ptx_serves_another_architecture),
        cmocka_unit_test(bad_calls_get_codes),
        cmocka_unit_test(guards_and_faults_get_codes),
        cmocka_unit_test(outputs_that_would_alias_are_written_row_major),
        cmocka_unit_test(strided_weights_that_share_memory_are_stored_once),
        cmocka_unit_test(tied_and_pinned_sizes_are_no_parameters_but_a_size_input_is),
        cmocka_unit_test(a_workspace_is_enough_for_every_smaller_size),
        cmocka_unit_test(threads_run_one_library_at_once),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
