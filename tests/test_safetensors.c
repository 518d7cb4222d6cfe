/* Safetensors files. The source of truth is bytes spelled out here from the format's definition.
 * Each test runs in a new, empty folder. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tracejit/tracejit.h>

#include "support/memory_cap.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PATH "weights.safetensors"
#define ENTRY(name, dtype, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" dtype "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

/* An int64 scalar -2, the float32 column (1, -2.5) and three bytes, as we lay them out. */
static const char SAMPLE[] = "\xb0\0\0\0\0\0\0\0"
                             "{\"step\":{\"dtype\":\"I64\",\"shape\":[],\"data_offsets\":[0,8]},"
                             "\"w\":{\"dtype\":\"F32\",\"shape\":[2,1],\"data_offsets\":[8,16]},"
                             "\"bytes\":{\"dtype\":\"U8\",\"shape\":[3],\"data_offsets\":[16,19]}}"
                             "      "
                             "\xfe\xff\xff\xff\xff\xff\xff\xff"
                             "\x00\x00\x80\x3f\x00\x00\x20\xc0"
                             "\x07\x08\x09";
static const size_t SAMPLE_SIZE = sizeof SAMPLE - 1;
static const int64_t SAMPLE_STEP = -2;
static const float SAMPLE_W[] = {1.0f, -2.5f};
static const uint8_t SAMPLE_BYTES[] = {7, 8, 9};

static const tj_options FLOAT32 = {.dtype = TJ_F32};

/* ---- Helpers. */

static tj_scope test_scope;

static int enter_new_folder(void **state) {
    char *folder = strdup("safetensors-test-XXXXXX");
    *state = folder;
    test_scope = tj_scope_open();
    tj_error_clear();
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

/* The folder cannot be removed if a save left a temporary file, and that fails the test. */
static int remove_folder(void **state) {
    tj_scope_close(test_scope);
    remove(PATH);
    int result = chdir("..") == 0 ? rmdir(*state) : -1;
    free(*state);
    return result;
}

static FILE *open_file(const char *mode) {
    FILE *stream = fopen(PATH, mode);
    if (!stream) {
        perror(PATH);
        abort();
    }
    return stream;
}

static void write_file(const void *bytes, size_t size) {
    FILE *stream = open_file("wb");
    fwrite(bytes, 1, size, stream);
    assert_int_equal(fclose(stream), 0);
}

/* The data is the bytes 0, 1, 2 and so on. */
static void write_with_header(const char *json, size_t data_size) {
    FILE *stream = open_file("wb");
    uint64_t length = strlen(json);
    for (int byte = 0; byte < 8; byte++) {
        fputc((uint8_t)(length >> (8 * byte)), stream);
    }
    fputs(json, stream);
    for (size_t i = 0; i < data_size; i++) {
        fputc((int)i, stream);
    }
    assert_int_equal(fclose(stream), 0);
}

static void assert_file_is_sample(void) {
    char bytes[sizeof SAMPLE];
    FILE *stream = open_file("rb");
    assert_int_equal(fread(bytes, 1, sizeof bytes, stream), SAMPLE_SIZE);
    fclose(stream);
    assert_memory_equal(bytes, SAMPLE, SAMPLE_SIZE);
}

static void assert_holds(const tj_tensor *tensor, tj_dtype dtype, const void *expected,
                         size_t size) {
    unsigned char found[64];
    assert_non_null(tensor);
    assert_true(size <= sizeof found);
    assert_int_equal(tj_options_of(tensor).dtype, dtype);
    assert_int_equal(tj_read(tensor, found, size), TJ_OK);
    assert_memory_equal(found, expected, size);
}

static void assert_shape(const tj_tensor *tensor, tj_shape expected) {
    assert_int_equal(tj_rank(tensor), expected.rank);
    for (int dim = 0; dim < expected.rank; dim++) {
        assert_int_equal(tj_size_value(tj_dim(tensor, dim)), tj_size_value(expected.dims[dim]));
    }
}

static void assert_error(tj_status status, const char *cause) {
    const char *message = tj_error_message();
    if (tj_error_status() != status || !strstr(message, PATH) || !strstr(message, cause)) {
        fail_msg("expected status %d and '%s', got %d and '%s'", status, cause, tj_error_status(),
                 message);
    }
    tj_error_clear();
}

static void assert_open_fails(const char *cause) {
    assert_null(tj_safetensors_open(PATH));
    assert_error(TJ_BAD_FILE, cause);
}

/* Closes the file, so every use of this also shows that a tensor outlives it. */
static tj_tensor *load(const char *name) {
    tj_safetensors *file = tj_safetensors_open(PATH);
    tj_tensor *tensor = tj_safetensors_get(file, name);
    tj_safetensors_close(file);
    return tensor;
}

static tj_status save(const char *name, tj_tensor *tensor) {
    return tj_safetensors_save(PATH, &name, &tensor, 1);
}

static tj_tensor *sample_w(void) {
    return tj_from_data(SAMPLE_W, TJ_SHAPE(2, 1), FLOAT32);
}

static bool is_mapped(const void *address) {
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)address / page_size * page_size);
    return msync(page, 1, MS_ASYNC) == 0;
}

/* ---- Reading. */

static void reads_the_sample(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    assert_holds(load("step"), TJ_I64, &SAMPLE_STEP, sizeof SAMPLE_STEP);
    assert_holds(load("w"), TJ_F32, SAMPLE_W, sizeof SAMPLE_W);
    assert_holds(load("bytes"), TJ_U8, SAMPLE_BYTES, sizeof SAMPLE_BYTES);
    assert_shape(load("step"), TJ_SCALAR_SHAPE);
    assert_shape(load("w"), TJ_SHAPE(2, 1));
}

static void lists_names_in_order_without_metadata(void **state) {
    (void)state;
    write_with_header("{\"__metadata__\":{\"format\":\"pt\"},"
                      "\"b\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]},"
                      "\"a\":{\"dtype\":\"U8\",\"shape\":[0],\"data_offsets\":[0,0]}}",
                      1);
    tj_safetensors *file = tj_safetensors_open(PATH);
    assert_int_equal(tj_safetensors_count(file), 2);
    assert_string_equal(tj_safetensors_name(file, 0), "a");
    assert_string_equal(tj_safetensors_name(file, 1), "b");
    assert_null(tj_safetensors_name(file, 2));
    assert_error(TJ_OUT_OF_RANGE, "index 2");
    assert_null(tj_safetensors_get(file, "__metadata__"));
    assert_error(TJ_INVALID, "no tensor is named \"__metadata__\"");
    tj_safetensors_close(file);
}

static void reads_and_saves_every_dtype(void **state) {
    (void)state;
    static const struct {
        const char *name;
        tj_dtype dtype;
        size_t size;
    } dtypes[] = {
        {"F64", TJ_F64, 8}, {"F32", TJ_F32, 4},   {"F16", TJ_F16, 2}, {"BF16", TJ_BF16, 2},
        {"I64", TJ_I64, 8}, {"I32", TJ_I32, 4},   {"I16", TJ_I16, 2}, {"I8", TJ_I8, 1},
        {"U8", TJ_U8, 1},   {"BOOL", TJ_BOOL, 1}, {"U16", TJ_U16, 2}, {"U32", TJ_U32, 4},
        {"U64", TJ_U64, 8},
    };
    static const uint8_t data[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        size_t size = 2 * dtypes[i].size;
        char json[128];
        snprintf(json, sizeof json, "{" ENTRY("x", "%s", "[2]", "[0,%zu]") "}", dtypes[i].name,
                 size);
        write_with_header(json, size);
        assert_holds(load("x"), dtypes[i].dtype, data, size);
        assert_int_equal(save("copy", load("x")), TJ_OK);
        assert_holds(load("copy"), dtypes[i].dtype, data, size);
    }
}

static void computes_on_data_at_any_alignment(void **state) {
    (void)state;
    const int32_t expected[] = {0x03020101, 0x07060505};
    for (int padding = 0; padding < 4; padding++) {
        char json[128];
        snprintf(json, sizeof json, "{" ENTRY("x", "I32", "[2]", "[0,8]") "}%*s", padding, "");
        write_with_header(json, 8);
        assert_holds(tj_add(load("x"), 1), TJ_I32, expected, sizeof expected);
    }
}

static void a_write_to_a_tensor_stays_out_of_the_file(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    tj_tensor *bytes = load("bytes");
    memcpy(tj_data_ptr(bytes), "abc", 3);
    assert_holds(bytes, TJ_U8, "abc", 3);
    assert_file_is_sample();
}

static void the_last_tensor_unmaps_the_file(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    tj_scope scope = tj_scope_open();
    const void *data = tj_data_ptr(load("w"));
    assert_true(is_mapped(data));
    tj_scope_close(scope);
    assert_false(is_mapped(data));
}

static void an_unknown_dtype_spoils_only_its_tensor(void **state) {
    (void)state;
    write_with_header(
        "{" ENTRY("known", "U8", "[1]", "[0,1]") "," ENTRY("new", "F8_E4M3", "[2]", "[1,3]") "}",
        3);
    assert_non_null(load("known"));
    assert_null(load("new"));
    assert_error(TJ_UNSUPPORTED, "tensor \"new\": dtype F8_E4M3");
}

/* ---- Damaged files. */

#define ONLY(dtype, shape, offsets) "{" ENTRY("x", dtype, shape, offsets) "}"
#define TWO_BYTES(name, offsets) ENTRY(name, "U8", "[2]", offsets)
#define LONG_NAME "encoder.layer.0.\\\"quoted\\\".weight"

static const struct {
    const char *json;
    size_t data_size;
    const char *cause;
} BAD_HEADERS[] = {
    {"", 0, "not valid JSON"},
    {"{\"x\":", 0, "not valid JSON"},
    {"{} junk", 0, "not valid JSON"},
    {"{\"\xff\":1}", 0, "not valid JSON"},
    {"[]", 0, "not a JSON object"},
    {"{\"x\":1}", 0, "tensor \"x\": \"dtype\" is missing"},
    {"{\"x\":{\"dtype\":\"U8\"}}", 0, "tensor \"x\": \"shape\" is missing"},
    {"{\"x\":{\"dtype\":\"U8\",\"shape\":[]}}", 1, "tensor \"x\": \"data_offsets\""},
    {ONLY("U8", "[1,-1]", "[0,1]"), 1, "tensor \"x\": size 1 of \"shape\""},
    {ONLY("U8", "[1.0]", "[0,1]"), 1, "tensor \"x\": size 0 of \"shape\""},
    {ONLY("U8", "[1,1,1,1,1,1,1,1,1]", "[0,1]"), 1, "tensor \"x\": rank 9"},
    {ONLY("U8", "[4294967296,4294967296]", "[0,0]"), 0, "overflows"},
    {ONLY("U8", "[0,4294967296,4294967296]", "[0,0]"), 0, "overflows"},
    {ONLY("F64", "[2305843009213693952]", "[0,0]"), 0, "overflows"},
    {ONLY("U8", "[18446744073709551616]", "[0,0]"), 0, "too big"},
    {ONLY("U8", "[1]", "[1,0]"), 1, "\"data_offsets\""},
    {ONLY("U8", "[1]", "[-1,0]"), 1, "\"data_offsets\""},
    {ONLY("U8", "[1]", "[0,1,2]"), 1, "\"data_offsets\""},
    {ONLY("F32", "[3]", "[0,8]"), 8, "tensor \"x\": its shape needs 12 bytes"},
    {ONLY("U8", "[1000000000000]", "[0,1000000000000]"), 4, "tensor \"x\": truncated"},
    {ONLY("F8_E4M3", "[9]", "[0,9]"), 4, "tensor \"x\": truncated"},
    {ONLY("U8", "[1]", "[2,3]"), 3, "tensor \"x\": the 2 bytes before it"},
    {ONLY("U8", "[1]", "[0,1]"), 4, "the last 3 bytes"},
    {"{" TWO_BYTES("x", "[0,2]") "," TWO_BYTES("y", "[1,3]") "}", 3, "tensor \"y\": it overlaps"},
    {"{" TWO_BYTES("", "[0,2]") "," TWO_BYTES("", "[2,4]") "}", 4, "duplicate name \"\""},
    {"{" TWO_BYTES(LONG_NAME, "[0,2]") "," TWO_BYTES(LONG_NAME, "[2,4]") "}", 4,
     "duplicate name \"" LONG_NAME "\""},
};

static void refuses_bad_headers(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT(BAD_HEADERS); i++) {
        write_with_header(BAD_HEADERS[i].json, BAD_HEADERS[i].data_size);
        assert_open_fails(BAD_HEADERS[i].cause);
    }
}

static void refuses_a_file_cut_at_any_byte(void **state) {
    (void)state;
    for (size_t size = 0; size < SAMPLE_SIZE; size++) {
        write_file(SAMPLE, size);
        assert_open_fails("truncated");
    }
}

static void refuses_a_header_over_the_limit(void **state) {
    (void)state;
    write_file("\x01\xe1\xf5\x05\0\0\0\0{}", 10);
    assert_int_equal(truncate(PATH, 8 + 100000001), 0);
    assert_open_fails("header of 100000001 bytes is over the limit");
    write_file("\xff\xff\xff\xff\xff\xff\xff\xff{}", 10);
    assert_open_fails("over the limit");
}

static void refuses_what_is_not_a_file(void **state) {
    (void)state;
    assert_open_fails("No such file");
    assert_int_equal(mkfifo(PATH, 0600), 0);
    assert_open_fails("not a regular file");
    assert_int_equal(save("w", sample_w()), TJ_BAD_FILE);
    assert_error(TJ_BAD_FILE, "not a regular file");
}

static void a_failed_open_keeps_its_message_through_later_calls(void **state) {
    (void)state;
    assert_int_equal(save("w", load("w")), TJ_BAD_FILE);
    assert_int_equal(tj_safetensors_count(NULL), 0);
    assert_null(tj_safetensors_name(NULL, 0));
    assert_error(TJ_BAD_FILE, "cannot open");
}

/* ---- Writing. */

static void writes_the_sample_with_the_widest_dtype_first(void **state) {
    (void)state;
    const char *names[] = {"bytes", "w", "step"};
    tj_tensor *tensors[] = {
        tj_from_data(SAMPLE_BYTES, TJ_SHAPE(3), (tj_options){.dtype = TJ_U8}),
        sample_w(),
        tj_from_data(&SAMPLE_STEP, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64}),
    };
    assert_int_equal(tj_safetensors_save(PATH, names, tensors, COUNT(names)), TJ_OK);
    assert_file_is_sample();
}

static void saves_any_strides_as_row_major(void **state) {
    (void)state;
    float values[] = {1, 2, 3, 4, 5, 6};
    const float transposed[] = {1, 4, 2, 5, 3, 6};
    const int64_t strides[] = {1, 3};
    tj_tensor *view = tj_from_blob(values, TJ_SHAPE(3, 2), strides, FLOAT32, NULL, NULL);
    assert_int_equal(save("t", view), TJ_OK);
    assert_shape(load("t"), TJ_SHAPE(3, 2));
    assert_holds(load("t"), TJ_F32, transposed, sizeof transposed);
}

static void saves_an_empty_tensor_and_an_empty_list(void **state) {
    (void)state;
    assert_int_equal(save("empty", tj_empty(TJ_SHAPE(2, 0, 3), FLOAT32)), TJ_OK);
    assert_shape(load("empty"), TJ_SHAPE(2, 0, 3));

    assert_int_equal(tj_safetensors_save(PATH, NULL, NULL, 0), TJ_OK);
    tj_safetensors *file = tj_safetensors_open(PATH);
    assert_non_null(file);
    assert_int_equal(tj_safetensors_count(file), 0);
    tj_safetensors_close(file);
}

static void saves_names_that_need_escapes(void **state) {
    (void)state;
    const char *name = "\"caf\xc3\xa9\"\\\n%s";
    assert_int_equal(save(name, sample_w()), TJ_OK);
    assert_holds(load(name), TJ_F32, SAMPLE_W, sizeof SAMPLE_W);
}

static void replacing_a_file_keeps_its_tensors_and_permissions(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    assert_int_equal(chmod(PATH, 0600), 0);
    tj_tensor *old = load("bytes");
    assert_int_equal(save("w", sample_w()), TJ_OK);
    assert_holds(old, TJ_U8, SAMPLE_BYTES, sizeof SAMPLE_BYTES);
    struct stat info;
    assert_int_equal(stat(PATH, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);
}

static void a_refused_save_leaves_the_old_file(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    const char *names[] = {"w", "w"};
    tj_tensor *tensors[] = {sample_w(), sample_w()};
    assert_int_equal(tj_safetensors_save(PATH, names, tensors, 2), TJ_INVALID);
    assert_error(TJ_INVALID, "tensor \"w\": duplicate name");
    assert_int_equal(save("caf\xe9", sample_w()), TJ_INVALID);
    assert_error(TJ_INVALID, "not valid UTF-8");
    assert_int_equal(save("__metadata__", sample_w()), TJ_INVALID);
    assert_error(TJ_INVALID, "reserves this name");
    assert_int_equal(save("absent", TJ_NONE), TJ_INVALID);
    assert_error(TJ_INVALID, "tensor \"absent\"");

    tj_status status = save("meta", tj_empty(TJ_SHAPE(2), (tj_options){.device.type = TJ_META}));
    assert_int_not_equal(status, TJ_OK);
    assert_error(status, "tensor \"meta\"");
    assert_file_is_sample();
}

/* A limit on the size of files stands in for a full disk. */
static void a_failed_write_leaves_the_old_file(void **state) {
    (void)state;
    write_file(SAMPLE, SAMPLE_SIZE);
    tj_tensor *w = sample_w();
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    struct rlimit tiny = {.rlim_cur = 16, .rlim_max = usual.rlim_max};
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &tiny), 0);
    tj_status status = save("w", w);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(status, TJ_BAD_FILE);
    assert_error(TJ_BAD_FILE, "cannot write");
    assert_file_is_sample();
}

static void refuses_to_save_into_a_missing_folder(void **state) {
    (void)state;
    assert_int_equal(tj_safetensors_save("missing/" PATH, NULL, NULL, 0), TJ_BAD_FILE);
    assert_error(TJ_BAD_FILE, "cannot create: No such file");
}

#define IN_NEW_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_new_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_NEW_FOLDER(reads_the_sample),
        IN_NEW_FOLDER(lists_names_in_order_without_metadata),
        IN_NEW_FOLDER(reads_and_saves_every_dtype),
        IN_NEW_FOLDER(computes_on_data_at_any_alignment),
        IN_NEW_FOLDER(a_write_to_a_tensor_stays_out_of_the_file),
        IN_NEW_FOLDER(the_last_tensor_unmaps_the_file),
        IN_NEW_FOLDER(an_unknown_dtype_spoils_only_its_tensor),
        IN_NEW_FOLDER(refuses_bad_headers),
        IN_NEW_FOLDER(refuses_a_file_cut_at_any_byte),
        IN_NEW_FOLDER(refuses_a_header_over_the_limit),
        IN_NEW_FOLDER(refuses_what_is_not_a_file),
        IN_NEW_FOLDER(a_failed_open_keeps_its_message_through_later_calls),
        IN_NEW_FOLDER(writes_the_sample_with_the_widest_dtype_first),
        IN_NEW_FOLDER(saves_any_strides_as_row_major),
        IN_NEW_FOLDER(saves_an_empty_tensor_and_an_empty_list),
        IN_NEW_FOLDER(saves_names_that_need_escapes),
        IN_NEW_FOLDER(replacing_a_file_keeps_its_tensors_and_permissions),
        IN_NEW_FOLDER(a_refused_save_leaves_the_old_file),
        IN_NEW_FOLDER(a_failed_write_leaves_the_old_file),
        IN_NEW_FOLDER(refuses_to_save_into_a_missing_folder),
    };
    return cap_memory_at_4_gb() ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
