/* Streams, pinned memory, copies that do not wait, and whom a bad index is reported to. */
#include "support/stream.h"
#include "support/support.h"

#include <pthread.h>

static const tj_device gpu = {TJ_CUDA, 0};
static const tj_options on_host = {.dtype = TJ_F32};
static const tj_options pinned = {.dtype = TJ_F32, .pinned = true};
static const tj_options on_gpu = {.device = {TJ_CUDA, 0}, .dtype = TJ_F32};

static void use_default_stream(void *unused) {
    (void)unused;
    tj_set_stream(gpu, NULL);
}

static void *use_new_stream(void) {
    void *stream = new_stream();
    assert_ok(tj_set_stream(gpu, stream));
    return cleanup_later(stream, use_default_stream);
}

/* Rehearses the work, then checks that it returns while the stream stands still. */
static tj_tensor *without_waiting(tj_tensor *(*work)(tj_tensor *x), tj_tensor *x) {
    tj_scope scope = tj_scope_open();
    succeeded(work(x));
    assert_ok(tj_synchronize(gpu));
    tj_scope_close(scope);

    hold_stream(tj_get_stream(gpu));
    tj_tensor *result = work(x);
    assert_true(let_stream_go());
    assert_ok(tj_synchronize(gpu));
    return succeeded(result);
}

TEST(only_the_cpu_has_pinned_memory_and_only_a_gpu_has_streams) {
    tj_options pinned_gpu = {.device = gpu, .pinned = true};
    assert_refused(tj_zeros(TJ_SHAPE(2), pinned_gpu), TJ_INVALID, "zeros", "pinned", "cuda:0");
    assert_refused(tj_from_blob(&(float){1}, TJ_SHAPE(1), NULL, pinned, NULL, NULL), TJ_INVALID,
                   "from_blob", "pin");
    tj_tensor *x = tj_ones(TJ_SHAPE(2), on_host);
    assert_false(tj_is_pinned(x) || tj_is_pinned(NULL) || tj_is_pinned(TJ_NONE));
    assert_status(tj_record_stream(x, NULL), TJ_INVALID, "record_stream", "cpu has no streams");
    assert_status(tj_wait_stream(on_host.device, NULL), TJ_INVALID, "wait_stream", "no streams");
    if (tj_cuda_device_count() == 0)
        assert_refused(tj_pin_memory(x), TJ_DEVICE_ERROR, "pinned memory needs a GPU");
}

TEST(factories_and_copies_pin) {
    use_new_stream();
    tj_tensor *x = succeeded(tj_arange(0, 6, 1, pinned));
    assert_true(tj_is_pinned(x) && tj_is_pinned(tj_narrow(x, 0, 1, 2)));
    assert_ptr_equal(tj_pin_memory(x), x);
    assert_true(tj_is_pinned(tj_empty(TJ_SHAPE(0), pinned)));
    assert_true(tj_is_pinned(tj_zeros(TJ_SHAPE(3), pinned)));
    assert_true(tj_is_pinned(tj_rand(TJ_SHAPE(2), TJ_NONE, pinned)));
    assert_true(tj_is_pinned(tj_eye(2, 2, pinned)));
    assert_true(tj_is_pinned(tj_from_data(&(float){1}, TJ_SHAPE(1), pinned)));
    assert_true(tj_is_pinned(tj_to(TENSOR("i32[1]", 1), pinned, false)));
    assert_false(tj_is_pinned(tj_zeros_like(x)));

    tj_tensor *columns = tj_transpose(tj_reshape(tj_add(x, 1), TJ_SHAPE(2, 3)), 0, 1);
    assert_false(tj_is_pinned(columns));
    assert_true(tj_is_pinned(tj_pin_memory(columns)));
    assert_equals(tj_pin_memory(columns), ARRAY("f32[3,2]", 1, 4, 2, 5, 3, 6));
    assert_refused(tj_pin_memory(TENSOR("f32[1]", 1)), TJ_INVALID, "pin_memory", "cuda:0");
    tj_empty_cache();
}

/* Large enough that the driver would wait if it were handed pageable memory. */
enum {
    ROWS = 1 << 20
};

static tj_tensor *upload_and_spoil(tj_tensor *x) {
    tj_tensor *source = tj_clone(x);
    tj_tensor *there = tj_to(tj_transpose(source, 0, 1), device_options(TJ_I64), true);
    return tj_zero_(source) ? there : NULL;
}

TEST(an_upload_from_pageable_memory_does_not_wait) {
    use_new_stream();
    tj_tensor *x = tj_reshape(tj_arange(0, 2 * ROWS, 1, on_host), TJ_SHAPE(ROWS, 2));
    tj_tensor *there = without_waiting(upload_and_spoil, x);
    assert_equals(tj_narrow(there, 1, ROWS - 2, 2),
                  ARRAY("i64[2,2]", 2 * ROWS - 4, 2 * ROWS - 2, 2 * ROWS - 3, 2 * ROWS - 1));
}

static tj_tensor *download_columns(tj_tensor *x) {
    return tj_to(tj_transpose(x, 0, 1), (tj_options){.dtype = TJ_I16}, true);
}

TEST(a_download_does_not_wait) {
    use_new_stream();
    tj_tensor *back = without_waiting(download_columns, TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6));
    assert_true(tj_is_pinned(back));
    assert_equals(back, ARRAY("i16[3,2]", 1, 4, 2, 5, 3, 6));
}

static tj_tensor *upload_release_and_refill(tj_tensor *x) {
    tj_scope scope = tj_scope_open();
    tj_tensor *there = tj_scope_return(scope, tj_to(tj_pin_memory(x), on_gpu, true));
    return tj_zeros(tj_shape_of(x), pinned) ? there : NULL;
}

static void stock_cache(tj_shape shape, tj_options options) {
    tj_scope scope = tj_scope_open();
    for (int i = 0; i < 4; i++)
        succeeded(tj_empty(shape, options));
    tj_scope_close(scope);
}

TEST(a_pinned_block_is_not_reused_until_its_copy_is_done) {
    use_new_stream();
    stock_cache(TJ_SHAPE(3), pinned);
    tj_tensor *there = without_waiting(upload_release_and_refill, tj_arange(1, 4, 1, on_host));
    assert_equals(there, ARRAY("f32[3]", 1, 2, 3));
}

static tj_tensor *negate_on(void *stream, tj_tensor *x) {
    void *own = tj_get_stream(gpu);
    assert_ok(tj_set_stream(gpu, stream));
    tj_tensor *result = succeeded(tj_neg(x));
    assert_ok(tj_set_stream(gpu, own));
    return result;
}

static void rehearse_negation(void *stream) {
    tj_scope scope = tj_scope_open();
    stock_cache(TJ_SHAPE(3), on_gpu);
    negate_on(stream, tj_full(TJ_SHAPE(3), 1, on_gpu));
    assert_ok(tj_wait_stream(gpu, stream));
    assert_ok(tj_synchronize(gpu));
    tj_scope_close(scope);
}

TEST(a_recorded_block_is_reused_only_after_the_other_stream) {
    void *other = new_stream();
    use_new_stream();
    rehearse_negation(other);
    tj_scope scope = tj_scope_open();
    tj_tensor *x = TENSOR("f32[3]", 1, 2, 3);
    void *address = tj_data_ptr(x);
    assert_ok(tj_record_stream(x, other));
    hold_stream(other);
    tj_tensor *y = tj_scope_return(scope, negate_on(other, x));

    void *next = tj_data_ptr(succeeded(tj_full(TJ_SHAPE(3), 9, on_gpu)));
    assert_ok(tj_synchronize(gpu));
    assert_true(let_stream_go());
    assert_ptr_not_equal(next, address);
    assert_ok(tj_wait_stream(gpu, other));
    assert_equals(y, ARRAY("f32[3]", -1, -2, -3));
    assert_ptr_equal(tj_data_ptr(succeeded(tj_empty(TJ_SHAPE(3), on_gpu))), address);
}

TEST(an_export_makes_the_consumer_wait_for_the_producer) {
    void *consumer = new_stream();
    void *producer = use_new_stream();
    rehearse_negation(consumer);
    hold_stream(producer);
    tj_tensor *lent = tj_from_dlpack(tj_to_dlpack(tj_full(TJ_SHAPE(3), 7, on_gpu), consumer));
    tj_tensor *y = negate_on(consumer, lent);
    assert_true(let_stream_go());
    assert_ok(tj_wait_stream(gpu, consumer));
    assert_equals(y, ARRAY("f32[3]", -7, -7, -7));
}

static tj_program *program_under_test;

static tj_tensor *run_into_first_column(tj_tensor *matrix) {
    tj_tensor *column = tj_select(matrix, 1, 0);
    tj_tensor *x = tj_select(matrix, 1, 1);
    return tj_run_into(program_under_test, &x, 1, &column, 1) == TJ_OK ? matrix : NULL;
}

TEST(a_strided_output_is_written_on_the_device) {
    use_new_stream();
    program_under_test = build(twice_plus_one, INPUTS(sample_tensor("f32[3]")));
    tj_tensor *matrix = without_waiting(run_into_first_column, TENSOR("f32[2,2]", 0, 1, 0, 2));
    assert_equals(matrix, ARRAY("f32[2,2]", 3, 1, 5, 2));
}

MODEL(there_and_back) {
    out[0] = tj_to(tj_neg(tj_to(in[0], on_gpu, true)), on_host, true);
}

static tj_tensor *replay_program(tj_tensor *x) {
    return replay(program_under_test, INPUTS(x));
}

TEST(traced_copies_do_not_wait_either) {
    use_new_stream();
    tj_tensor *x = tj_arange(1, 4, 1, on_host);
    program_under_test = build(there_and_back, INPUTS(x));
    assert_equals(without_waiting(replay_program, x), ARRAY("f32[3]", -1, -2, -3));
    assert_ok(tj_check_trace(there_and_back, NULL, program_under_test, &x, 1, 1, 0, 0));
}

static void *meet_bad_index(void *tensors) {
    tj_tensor **x = tensors;
    return tj_index_select(x[0], 0, x[1]);
}

static void *wait_for_gpu(void *status) {
    *(tj_status *)status = tj_synchronize(gpu);
    return NULL;
}

static void on_another_thread(void *(*work)(void *), void *argument) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, work, argument), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

TEST(a_bad_index_is_reported_to_its_own_thread_and_stream) {
    void *other = new_stream();
    assert_non_null(meet_bad_index((tj_tensor *[]){TENSOR("f32[2]", 1, 2), TENSOR("i64[1]", 5)}));

    tj_status elsewhere = TJ_INVALID;
    on_another_thread(wait_for_gpu, &elsewhere);
    assert_int_equal(elsewhere, TJ_OK);
    assert_ok(tj_set_stream(gpu, other));
    elsewhere = tj_synchronize(gpu);
    assert_ok(tj_set_stream(gpu, NULL));
    assert_int_equal(elsewhere, TJ_OK);

    assert_status(tj_synchronize(gpu), TJ_OUT_OF_RANGE, "index_select");
    assert_ok(tj_synchronize(gpu));
}

TEST(a_bad_index_outlives_its_thread) {
    if (!runs_on_cuda())
        skip();
    on_another_thread(meet_bad_index, (tj_tensor *[]){TENSOR("f32[2]", 1, 2), TENSOR("i64[1]", 5)});
    assert_status(tj_synchronize(gpu), TJ_OUT_OF_RANGE, "index_select");
    assert_ok(tj_synchronize(gpu));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_cpu_has_pinned_memory_and_only_a_gpu_has_streams),
        cmocka_unit_test(factories_and_copies_pin),
        cmocka_unit_test(an_upload_from_pageable_memory_does_not_wait),
        cmocka_unit_test(a_download_does_not_wait),
        cmocka_unit_test(a_pinned_block_is_not_reused_until_its_copy_is_done),
        cmocka_unit_test(a_recorded_block_is_reused_only_after_the_other_stream),
        cmocka_unit_test(an_export_makes_the_consumer_wait_for_the_producer),
        cmocka_unit_test(a_strided_output_is_written_on_the_device),
        cmocka_unit_test(traced_copies_do_not_wait_either),
        cmocka_unit_test(a_bad_index_is_reported_to_its_own_thread_and_stream),
        cmocka_unit_test(a_bad_index_outlives_its_thread),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
