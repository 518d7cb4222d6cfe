/* Exchanging tensors through DLPack. test_streams.c has the part that streams play. */
#include "../formats/dlpack.h"
#include "support/support.h"

typedef struct DLManagedTensorVersioned versioned;

static void count_deletion(DLManagedTensor *managed) {
    ++*(int *)managed->manager_ctx;
}

static void count_versioned_deletion(versioned *managed) {
    ++*(int *)managed->manager_ctx;
}

/* A row-major vector over the numbers 0 to 11, on the back end's device. */
static DLTensor twelve_floats(void) {
    static int64_t shape[] = {12};
    return (DLTensor){.data = tj_data_ptr(TENSOR("f32[12]", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)),
                      .device = {runs_on_cuda() ? kDLCUDA : kDLCPU, 0},
                      .ndim = 1,
                      .dtype = {kDLFloat, 32, 1},
                      .shape = shape};
}

TEST(an_import_follows_strides_and_offset_without_a_copy) {
    int deletions = 0;
    DLManagedTensor managed = {twelve_floats(), &deletions, count_deletion};
    managed.dl_tensor.ndim = 3;
    managed.dl_tensor.shape = (int64_t[]){2, 1, 3};
    managed.dl_tensor.strides = (int64_t[]){1, -7, 4};
    managed.dl_tensor.byte_offset = 4;

    tj_scope scope = tj_scope_open();
    tj_tensor *x = succeeded(tj_from_dlpack(&managed));
    assert_ptr_equal(tj_data_ptr(x), (char *)managed.dl_tensor.data + 4);
    assert_equals(tj_add(x, 1), ARRAY("f32[2,1,3]", 2, 6, 10, 3, 7, 11));
    tj_tensor *view = tj_retain(tj_select(x, 0, 1));
    tj_scope_close(scope);
    assert_int_equal(deletions, 0);
    tj_release(view);
    assert_int_equal(deletions, 1);
}

TEST(empty_and_0d_tensors_need_no_pointers) {
    DLManagedTensor scalar = {.dl_tensor = twelve_floats()};
    scalar.dl_tensor.ndim = 0;
    scalar.dl_tensor.shape = NULL;
    scalar.dl_tensor.byte_offset = 20;
    assert_equals(tj_from_dlpack(&scalar), ARRAY("f32[]", 5));

    DLManagedTensor empty = {.dl_tensor = twelve_floats()};
    empty.dl_tensor.data = NULL;
    empty.dl_tensor.ndim = 2;
    empty.dl_tensor.shape = (int64_t[]){3, 0};
    empty.dl_tensor.strides = (int64_t[]){-1, -1};
    assert_equals(tj_sum(tj_from_dlpack(&empty), 1, false), ARRAY("f32[3]", 0, 0, 0));

    DLManagedTensor *none = tj_to_dlpack(tj_narrow(TENSOR("f32[2]", 1, 2), 0, 1, 0), NULL);
    assert_null(none->dl_tensor.data);
    none->deleter(none);
}

TEST(an_export_describes_a_view_and_keeps_it_alive) {
    tj_scope scope = tj_scope_open();
    tj_tensor *x = TENSOR("i16[2,3]", 0, 1, 2, 3, 4, 5);
    char *first = (char *)tj_data_ptr(x) + sizeof(int16_t);
    DLManagedTensor *managed = tj_to_dlpack(tj_narrow(tj_transpose(x, 0, 1), 0, 1, 2), NULL);
    assert_non_null(managed);
    tj_scope_close(scope);

    const DLTensor *t = &managed->dl_tensor;
    assert_ptr_equal((char *)t->data + t->byte_offset, first);
    assert_int_equal(t->device.device_type, runs_on_cuda() ? kDLCUDA : kDLCPU);
    assert_int_equal(t->ndim, 2);
    assert_memory_equal(t->shape, ((int64_t[]){2, 2}), 2 * sizeof(int64_t));
    assert_memory_equal(t->strides, ((int64_t[]){1, 3}), 2 * sizeof(int64_t));
    succeeded(TENSOR("i16[2,3]", 9, 9, 9, 9, 9, 9)); /* this would take freed memory */
    assert_equals(tj_from_dlpack(managed), ARRAY("i16[2,2]", 1, 4, 2, 5));
}

TEST(every_dtype_has_its_code) {
    static const struct {
        tj_dtype dtype;
        int code;
        int bits;
    } rows[] = {{TJ_I8, 0, 8},   {TJ_I16, 0, 16}, {TJ_I32, 0, 32}, {TJ_I64, 0, 64},
                {TJ_U8, 1, 8},   {TJ_U16, 1, 16}, {TJ_U32, 1, 32}, {TJ_U64, 1, 64},
                {TJ_F16, 2, 16}, {TJ_F32, 2, 32}, {TJ_F64, 2, 64}, {TJ_BF16, 4, 16},
                {TJ_BOOL, 6, 8}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        versioned *managed =
            tj_to_dlpack_versioned(tj_empty(TJ_SHAPE(2), device_options(rows[i].dtype)), NULL);
        assert_non_null(managed);
        assert_int_equal(managed->version.major, 1);
        assert_int_equal(managed->flags, 0);
        assert_int_equal(managed->dl_tensor.dtype.code, rows[i].code);
        assert_int_equal(managed->dl_tensor.dtype.bits, rows[i].bits);
        assert_int_equal(managed->dl_tensor.dtype.lanes, 1);
        assert_int_equal(tj_options_of(succeeded(tj_from_dlpack_versioned(managed))).dtype,
                         rows[i].dtype);
    }
}

TEST(a_read_only_tensor_stays_so) {
    int deletions = 0;
    versioned managed = {{1, 3}, &deletions, count_versioned_deletion, 1, twelve_floats()};
    tj_scope scope = tj_scope_open();
    tj_tensor *view = tj_narrow(tj_from_dlpack_versioned(&managed), 0, 2, 2);
    tj_tensor *x = TENSOR("f32[2]", 7, 8);
    assert_status(tj_run_into(build(twice_plus_one, INPUTS(x)), &x, 1, &view, 1), TJ_INVALID,
                  "read-only");
    assert_equals(view, ARRAY("f32[2]", 2, 3));

    assert_refused(tj_to_dlpack(view, NULL), TJ_UNSUPPORTED, "to_dlpack", "read-only");
    versioned *again = tj_to_dlpack_versioned(view, NULL);
    assert_non_null(again);
    assert_int_equal(again->flags, 1);
    again->deleter(again);
    tj_scope_close(scope);
    assert_int_equal(deletions, 1);
}

static void check_import_refused(DLTensor tensor, tj_status status, const char *phrase) {
    int deletions = 0;
    tj_scope scope = tj_scope_open();
    assert_refused(tj_from_dlpack(&(DLManagedTensor){tensor, &deletions, count_deletion}), status,
                   "from_dlpack", phrase);
    tj_scope_close(scope);
    assert_int_equal(deletions, 0);
}

#define CHECK_REFUSED(field, value, status, phrase)                                                \
    do {                                                                                           \
        DLTensor changed = twelve_floats();                                                        \
        changed.field = value;                                                                     \
        check_import_refused(changed, status, phrase);                                             \
    } while (0)

TEST(a_refused_import_stays_the_callers) {
    CHECK_REFUSED(strides, (int64_t[]){-1}, TJ_UNSUPPORTED, "negative stride -1");
    CHECK_REFUSED(strides, (int64_t[]){INT64_MAX}, TJ_OUT_OF_RANGE, "too large");
    CHECK_REFUSED(shape, (int64_t[]){-1}, TJ_INVALID, "negative size");
    CHECK_REFUSED(shape, NULL, TJ_INVALID, "malformed");
    CHECK_REFUSED(ndim, 9, TJ_UNSUPPORTED, "rank is 9");
    CHECK_REFUSED(data, NULL, TJ_INVALID, "NULL");
    CHECK_REFUSED(dtype.lanes, 4, TJ_UNSUPPORTED, "4 lanes");
    CHECK_REFUSED(dtype.bits, 8, TJ_UNSUPPORTED, "8 bits");
    CHECK_REFUSED(device.device_type, kDLOpenCL, TJ_UNSUPPORTED, "device type 4");
    assert_refused(tj_from_dlpack_versioned(&(versioned){.version = {2, 0}}), TJ_UNSUPPORTED,
                   "version 2");
}

MODEL(exports_its_input) {
    assert_refused(tj_to_dlpack(in[0], NULL), TJ_UNSUPPORTED, "to_dlpack", "trace");
    out[0] = in[0];
}

TEST(only_data_is_exported) {
    tj_tensor *meta = tj_empty(TJ_SHAPE(2), (tj_options){.device = {TJ_META, 0}});
    assert_refused(tj_to_dlpack(meta, NULL), TJ_INVALID, "to_dlpack", "meta");
    assert_refused(tj_to_dlpack_versioned(TJ_NONE, NULL), TJ_INVALID, "to_dlpack", "TJ_NONE");
    assert_null(tj_trace(exports_its_input, NULL, &meta, 1, 1));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_import_follows_strides_and_offset_without_a_copy),
        cmocka_unit_test(empty_and_0d_tensors_need_no_pointers),
        cmocka_unit_test(an_export_describes_a_view_and_keeps_it_alive),
        cmocka_unit_test(every_dtype_has_its_code),
        cmocka_unit_test(a_read_only_tensor_stays_so),
        cmocka_unit_test(a_refused_import_stays_the_callers),
        cmocka_unit_test(only_data_is_exported),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
