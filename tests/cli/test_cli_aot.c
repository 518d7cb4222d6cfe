/* That each option of tracejit aot reaches the library that it writes. */
#include <dlfcn.h>
#include <string.h>

#include "command.h"

#define AOT_OF_LAYER "aot", LAYER, "-o", "out", "--name", "layer"

static void close_library(void *library) {
    dlclose(library);
}

static void find_function(const char *name, void *function_pointer) {
    void *library = dlopen("out/liblayer.so", RTLD_NOW);
    assert_non_null(library);
    void *address = dlsym(cleanup_later(library, close_library), name);
    assert_non_null(address);
    memcpy(function_pointer, &address, sizeof address);
}

TEST(the_library_runs_at_a_new_size) {
    enter_scratch_folder();
    assert_string_equal(output_of(COMMAND(AOT_OF_LAYER, "--threads", "1")), "");
    assert_int_equal(paths_matching("out/*").count, 3);

    size_t (*workspace)(int64_t batch);
    int (*run)(int64_t batch, const float *x, float *y, float *total, void *memory, size_t bytes);
    find_function("layer_workspace", &workspace);
    find_function("layer_run", &run);
    float y[4];
    float total[2];
    size_t bytes = workspace(2);
    assert_int_equal(run(2, (float[]){1, 2, 3, 4, 0, -1}, y, total, scratch_memory(bytes), bytes),
                     0);
    assert_memory_equal(y, ((float[]){14, 7, 1, 0}), sizeof y);
    assert_memory_equal(total, ((float[]){6, 3}), sizeof total);
}

TEST(pinned_sizes_are_no_parameters) {
    enter_scratch_folder();
    output_of(COMMAND("aot", MODEL_FILE("lookup.tj"), "-o", "out", "--name", "find", "--pin",
                      "rows=4", "--pin", "count=2"));
    assert_contains(file_text("out/find.h"), "find_workspace(void)");
}

TEST(a_cuda_target_needs_no_gpu) {
    enter_scratch_folder();
    outcome result = RUN("env", "CUDA_VISIBLE_DEVICES=", TRACEJIT, AOT_OF_LAYER, "--target=sm_90");
    if (strstr(result.err, "cannot load NVRTC"))
        skip();
    output_of(result);
    assert_contains(file_text("out/layer.h"), "sm_90");
}

TEST(a_failure_writes_nothing) {
    enter_scratch_folder();
    assert_fails(COMMAND(AOT_OF_LAYER, "--cpu", "abacus"), 1, "layer.tj", "abacus");
    assert_fails(COMMAND(AOT_OF_LAYER, "--pin", "length=3"), 1, "\"length\"", "batch");
    assert_fails(COMMAND("aot", LAYER, "-o", "out", "--name", "no name"), 1, "no name");
    assert_fails(RUN("env", "CC=false", TRACEJIT, AOT_OF_LAYER), 1, "false");
    assert_int_equal(files_here(), 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_library_runs_at_a_new_size),
        cmocka_unit_test(pinned_sizes_are_no_parameters),
        cmocka_unit_test(a_cuda_target_needs_no_gpu),
        cmocka_unit_test(a_failure_writes_nothing),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
