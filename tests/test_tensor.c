/* Tensors: lifetimes, memory, dtypes and devices. */
#include "support/support.h"

#include <pthread.h>

static const tj_options host_float32 = {.dtype = TJ_F32};

/* Static, so that a deleter that runs too late still has somewhere to write. */
static float blob[6] = {1, 2, 3, 4, 5, 6};
static int deletions;

static void count_deletion(void *counter) {
    ++*(int *)counter;
}

static tj_tensor *watched_tensor(tj_shape shape) {
    deletions = 0;
    return tj_from_blob(blob, shape, NULL, host_float32, count_deletion, &deletions);
}

TEST(closing_a_scope_frees_its_tensors) {
    tj_scope outer = tj_scope_open();
    succeeded(watched_tensor(TJ_SHAPE(6)));
    tj_scope_close(tj_scope_open());
    assert_int_equal(deletions, 0);
    tj_scope_close(outer);
    assert_int_equal(deletions, 1);
}

TEST(a_returned_tensor_moves_out_by_one_scope) {
    tj_scope outer = tj_scope_open();
    tj_scope inner = tj_scope_open();
    tj_tensor *x = succeeded(watched_tensor(TJ_SHAPE(2)));
    assert_ptr_equal(tj_scope_return(inner, x), x);
    assert_equals(x, ARRAY("f32[2]", 1, 2));
    assert_int_equal(deletions, 0);
    tj_scope_close(outer);
    assert_int_equal(deletions, 1);
}

TEST(returning_null_still_closes_the_scope) {
    tj_scope scope = tj_scope_open();
    succeeded(watched_tensor(TJ_SHAPE(2)));
    assert_null(tj_scope_return(scope, NULL));
    assert_int_equal(deletions, 1);
}

TEST(a_retained_tensor_lives_until_its_last_release) {
    tj_scope scope = tj_scope_open();
    tj_tensor *x = succeeded(tj_retain(tj_retain(watched_tensor(TJ_SHAPE(3)))));
    tj_scope_close(scope);
    tj_release(x);
    assert_equals(x, ARRAY("f32[3]", 1, 2, 3));
    assert_int_equal(deletions, 0);
    tj_release(x);
    assert_int_equal(deletions, 1);
}

TEST(a_view_keeps_the_storage_and_a_result_does_not) {
    tj_scope outer = tj_scope_open();
    tj_scope inner = tj_scope_open();
    tj_tensor *row = tj_scope_return(inner, tj_select(watched_tensor(TJ_SHAPE(2, 3)), 0, 1));
    assert_ptr_equal(tj_data_ptr(succeeded(row)), &blob[3]);
    assert_int_equal(deletions, 0);
    tj_tensor *result = tj_scope_return(outer, tj_neg(row));
    assert_int_equal(deletions, 1);
    assert_equals(result, ARRAY("f32[3]", -4, -5, -6));
}

static void *leave_a_tensor_behind(void *unused) {
    watched_tensor(TJ_SHAPE(2));
    return unused;
}

TEST(the_outermost_scope_closes_when_its_thread_ends) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, leave_a_tensor_behind, NULL), 0);
    pthread_join(thread, NULL);
    assert_int_equal(deletions, 1);
}

TEST(a_failed_from_blob_does_not_call_the_deleter) {
    tj_scope scope = tj_scope_open();
    assert_refused(watched_tensor(TJ_SHAPE(-2)), TJ_INVALID, "from_blob");
    tj_scope_close(scope);
    assert_int_equal(deletions, 0);
}

TEST(from_blob_follows_strides) {
    const int64_t strides[] = {1, 3};
    tj_tensor *x = tj_from_blob(blob, TJ_SHAPE(3, 2), strides, host_float32, NULL, NULL);
    assert_equals(x, ARRAY("f32[3,2]", 1, 4, 2, 5, 3, 6));
    assert_ptr_equal(tj_data_ptr(x), blob);
}

TEST(from_data_copies) {
    int16_t values[] = {7, -8};
    tj_tensor *x = tj_from_data(values, TJ_SHAPE(2), device_options(TJ_I16));
    values[0] = 0;
    assert_equals(x, ARRAY("i16[2]", 7, -8));
}

static void check_strides(tj_tensor *x, extents expected) {
    int64_t strides[TJ_MAX_RANK];
    assert_ok(tj_strides(x, strides));
    assert_int_equal(tj_rank(x), expected.rank);
    assert_memory_equal(strides, expected.dims, (size_t)expected.rank * sizeof strides[0]);
}

TEST(views_change_only_the_strides) {
    tj_tensor *x = sample_tensor("f64[2,3,4]");
    check_strides(x, EXTENTS(12, 4, 1));
    check_strides(tj_permute(x, TJ_DIMS(2, 0, 1)), EXTENTS(1, 12, 4));
    check_strides(tj_slice(x, 2, 0, TJ_END, 2), EXTENTS(12, 4, 2));
    check_strides(tj_expand(x, TJ_SHAPE(5, 2, 3, 4)), EXTENTS(0, 12, 4, 1));
    check_strides(tj_contiguous(tj_transpose(x, 0, 2)), EXTENTS(6, 2, 1));
    assert_ptr_equal(tj_data_ptr(tj_reshape(x, TJ_SHAPE(6, 4))), tj_data_ptr(x));
}

TEST(only_clone_copies_when_there_is_nothing_to_do) {
    tj_tensor *x = sample_tensor("f32[2,3]");
    assert_ptr_equal(tj_contiguous(x), x);
    assert_ptr_equal(tj_cast(x, TJ_F32), x);
    assert_ptr_equal(tj_to(x, device_options(TJ_F32), false), x);
    assert_ptr_not_equal(tj_data_ptr(succeeded(tj_clone(x))), tj_data_ptr(x));
}

TEST(a_tensor_goes_to_the_device_and_back) {
    tj_tensor *columns = tj_transpose(watched_tensor(TJ_SHAPE(2, 3)), 0, 1);
    tj_tensor *there = succeeded(tj_to(columns, device_options(TJ_F64), true));
    assert_int_equal(tj_options_of(there).device.type, current_back_end()->device.type);
    tj_tensor *back = tj_to(tj_neg(there), (tj_options){.dtype = TJ_I32}, false);
    assert_equals(back, ARRAY("i32[3,2]", -1, -4, -2, -5, -3, -6));
    assert_int_equal(tj_options_of(back).device.type, TJ_CPU);
}

TEST(a_0d_host_tensor_mixes_with_any_device) {
    tj_tensor *three = tj_from_data(&blob[2], TJ_SCALAR_SHAPE, host_float32);
    assert_equals(tj_mul(three, TENSOR("f32[2]", 1, 2)), ARRAY("f32[2]", 3, 6));
}

TEST(a_0d_tensor_has_one_element) {
    tj_tensor *x = TENSOR("f32[]", 2.5);
    assert_int_equal(tj_rank(x), 0);
    assert_int_equal(tj_size_value(tj_numel(x)), 1);
    assert_equals(tj_reshape(x, TJ_SHAPE(1, 1)), ARRAY("f32[1,1]", 2.5));
}

TEST(an_empty_tensor_keeps_its_other_sizes) {
    tj_tensor *x = sample_tensor("f32[3,0]");
    assert_int_equal(tj_size_value(tj_numel(x)), 0);
    assert_int_equal(tj_size_value(tj_dim(x, -2)), 3);
    assert_equals(tj_sum(x, 1, false), ARRAY("f32[3]", 0, 0, 0));
}

TEST(read_wants_the_exact_size) {
    float buffer[3];
    assert_status(tj_read(sample_tensor("f32[2]"), buffer, sizeof buffer), TJ_INVALID, "read");
}

static void check_item(const void *element, tj_dtype dtype, double expected) {
    double value = 0;
    assert_ok(tj_item(tj_from_data(element, TJ_SHAPE(1), device_options(dtype)), &value));
    assert_true(value == expected);
}

TEST(item_reads_every_dtype) {
    check_item(&(float){0.1f}, TJ_F32, 0.1f);
    check_item(&(double){0.1}, TJ_F64, 0.1);
    check_item(&(uint16_t){0xc100}, TJ_F16, -2.5);
    check_item(&(uint16_t){0x0001}, TJ_F16, 0x1p-24);
    check_item(&(uint16_t){0xc020}, TJ_BF16, -2.5);
    check_item(&(uint16_t){0x0001}, TJ_BF16, 0x1p-133);
    check_item(&(int8_t){-128}, TJ_I8, -128);
    check_item(&(int16_t){-300}, TJ_I16, -300);
    check_item(&(int32_t){-70000}, TJ_I32, -70000);
    check_item(&(int64_t){INT64_MIN}, TJ_I64, -0x1p63);
    check_item(&(uint8_t){255}, TJ_U8, 255);
    check_item(&(bool){true}, TJ_BOOL, 1);
}

TEST(dtypes_have_their_pytorch_names_and_sizes) {
    const char *const names[] = {"float32", "float64", "float16", "bfloat16", "int8",
                                 "int16",   "int32",   "int64",   "uint8",    "bool"};
    for (tj_dtype dtype = TJ_F32; dtype <= TJ_BOOL; dtype++) {
        assert_string_equal(tj_dtype_name(dtype), names[dtype]);
        assert_int_equal(tj_dtype_size(dtype), bytes_per_element(dtype));
    }
}

static void check_device(const char *text, tj_device_type type, int index) {
    tj_device device = {TJ_CPU, -1};
    assert_ok(tj_device_parse(text, &device));
    assert_int_equal(device.type, type);
    assert_int_equal(device.index, index);
}

TEST(device_strings_parse) {
    check_device("cpu", TJ_CPU, 0);
    check_device("meta", TJ_META, 0);
    check_device("cuda", TJ_CUDA, 0);
    check_device("cuda:12", TJ_CUDA, 12);
}

TEST(bad_device_strings_are_quoted_in_the_error) {
    const char *const texts[] = {
        "", "gpu", "cudas", "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        tj_device device;
        assert_status(tj_device_parse(texts[i], &device), TJ_INVALID, texts[i]);
    }
}

TEST(ops_on_meta_tensors_work_out_the_type) {
    tj_options meta = {.device = {TJ_META, 0}, .dtype = TJ_F16};
    tj_tensor *a = tj_empty(TJ_SHAPE(1 << 20, 1 << 21), meta);
    tj_tensor *best = succeeded(tj_argmax(tj_matmul(tj_transpose(a, 0, 1), a), 0, false));
    assert_int_equal(tj_options_of(best).device.type, TJ_META);
    assert_int_equal(tj_options_of(best).dtype, TJ_I64);
    assert_int_equal(tj_size_value(tj_numel(best)), 1 << 21);
}

TEST(emptying_the_cache_spares_live_tensors) {
    tj_tensor *x = sample_tensor("f32[1000]");
    tj_empty_cache();
    assert_equals(x, sample_array("f32[1000]"));
}

TEST(the_thread_count_reads_back) {
    tj_set_num_threads(3);
    assert_int_equal(tj_get_num_threads(), 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closing_a_scope_frees_its_tensors),
        cmocka_unit_test(a_returned_tensor_moves_out_by_one_scope),
        cmocka_unit_test(returning_null_still_closes_the_scope),
        cmocka_unit_test(a_retained_tensor_lives_until_its_last_release),
        cmocka_unit_test(a_view_keeps_the_storage_and_a_result_does_not),
        cmocka_unit_test(the_outermost_scope_closes_when_its_thread_ends),
        cmocka_unit_test(a_failed_from_blob_does_not_call_the_deleter),
        cmocka_unit_test(from_blob_follows_strides),
        cmocka_unit_test(from_data_copies),
        cmocka_unit_test(views_change_only_the_strides),
        cmocka_unit_test(only_clone_copies_when_there_is_nothing_to_do),
        cmocka_unit_test(a_tensor_goes_to_the_device_and_back),
        cmocka_unit_test(a_0d_host_tensor_mixes_with_any_device),
        cmocka_unit_test(a_0d_tensor_has_one_element),
        cmocka_unit_test(an_empty_tensor_keeps_its_other_sizes),
        cmocka_unit_test(read_wants_the_exact_size),
        cmocka_unit_test(item_reads_every_dtype),
        cmocka_unit_test(dtypes_have_their_pytorch_names_and_sizes),
        cmocka_unit_test(device_strings_parse),
        cmocka_unit_test(bad_device_strings_are_quoted_in_the_error),
        cmocka_unit_test(ops_on_meta_tensors_work_out_the_type),
        cmocka_unit_test(emptying_the_cache_spares_live_tensors),
        cmocka_unit_test(the_thread_count_reads_back),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
