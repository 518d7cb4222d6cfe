/* Several GPUs, GPUs that NVRTC does not know, an old driver and a crashed context. */
#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mock.h"
#include "support/folder.h"
#include "support/support.h"

static MockDriver *mock;

static void *open_mock(const char *file) {
    return dlopen(formatted("%s/%s", MOCKS_FOLDER, file), RTLD_NOW);
}

static tj_tensor *empty_on(int gpu) {
    return tj_empty(TJ_SHAPE(8), (tj_options){.device = {TJ_CUDA, gpu}});
}

/* NULL on failure. */
static tj_program *compile_for(tj_tensor *x) {
    tj_program *program = tj_compile(trace_model(twice_plus_one, NULL, INPUTS(x), 1), NULL);
    if (!program && strstr(tj_error_message(), "cannot load NVRTC"))
        skip();
    return program;
}

static void run_once_on(int gpu) {
    tj_tensor *x = succeeded(empty_on(gpu));
    tj_program *program = compile_for(x);
    assert_succeeded(program);
    int before = mock->launches[gpu];
    replay(program, INPUTS(x));
    assert_int_equal(mock->launches[gpu], before + 1);
    tj_program_free(program);
}

/* It comes first, since nothing but the count may have started the driver. */
TEST(counting_gpus_is_enough_to_spoil_a_forked_child) {
    assert_int_equal(tj_cuda_device_count(), GPU_COUNT);
    pid_t id = fork();
    if (id == 0)
        _exit(!empty_on(GPU_HOPPER) && strstr(tj_error_message(), "fork") ? 0 : 1);
    int status = -1;
    waitpid(id, &status, 0);
    assert_int_equal(status, 0);
}

TEST(each_gpu_works_in_its_own_context_and_leaves_none_current) {
    run_once_on(GPU_AMPERE);
    run_once_on(GPU_HOPPER);
    assert_false(mock->last_image_was_ptx);
    tj_tensor *x = tj_from_data((float[]){1, 2}, TJ_SHAPE(2), tj_options_of(empty_on(GPU_HOPPER)));
    assert_equals(tj_to(x, tj_options_of(empty_on(GPU_AMPERE)), false), ARRAY("f32[2]", 1, 2));
    tj_empty_cache();
    assert_int_equal(mock->modules, 0);
    assert_int_equal(mock->depth, 0);
    assert_int_equal(mock->misuses, 0);
}

TEST(a_gpu_that_is_newer_than_nvrtc_gets_ptx) {
    run_once_on(GPU_OF_THE_FUTURE);
    assert_true(mock->last_image_was_ptx);
}

TEST(a_gpu_that_is_too_old_for_nvrtc_is_named) {
    assert_refused(compile_for(empty_on(GPU_OF_THE_PAST)), TJ_DEVICE_ERROR, "cuda:3 is sm_30",
                   "starts at sm_");
}

static void restore_mock(void *unused) {
    (void)unused;
    mock->version = 99000;
    mock->has_crashed = false;
}

TEST(a_driver_that_is_older_than_nvrtc_is_named) {
    cleanup_later(mock, restore_mock);
    mock->version = 11080;
    assert_refused(compile_for(empty_on(GPU_HOPPER)), TJ_DEVICE_ERROR, "a driver for CUDA 11",
                   "install NVRTC 11");
}

/* The complaints about the two mocks show which files were opened. */
TEST(libraries_suit_the_driver_and_cudnn_must_be_whole) {
    cleanup_later(mock, restore_mock);
    mock->version = 12040;
    assert_non_null(open_mock("libcublasLt.so.12"));
    assert_non_null(open_mock("libcudnn.so.9"));
    const char *report = listing(tj_system_text());
    assert_contains(report, "too old to have cublasLtCreate");
    assert_contains(report, MOCKS_FOLDER "/libcudnn_graph.so.9");
}

TEST(a_crashed_context_is_not_called_out_of_memory) {
    succeeded(empty_on(GPU_HOPPER));
    tj_empty_cache();
    cleanup_later(mock, restore_mock);
    mock->has_crashed = true;
    assert_refused(empty_on(GPU_HOPPER), TJ_DEVICE_ERROR, "illegal memory access");
    assert_refused(tj_empty(TJ_SHAPE(8), (tj_options){.pinned = true}), TJ_DEVICE_ERROR,
                   "illegal memory access");
    assert_int_equal(mock->depth, 0);
}

int main(int argc, char **argv) {
    mock = dlsym(open_mock("libcuda.so.1"), "mock_driver");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counting_gpus_is_enough_to_spoil_a_forked_child),
        cmocka_unit_test(each_gpu_works_in_its_own_context_and_leaves_none_current),
        cmocka_unit_test(a_gpu_that_is_newer_than_nvrtc_gets_ptx),
        cmocka_unit_test(a_gpu_that_is_too_old_for_nvrtc_is_named),
        cmocka_unit_test(a_driver_that_is_older_than_nvrtc_is_named),
        cmocka_unit_test(libraries_suit_the_driver_and_cudnn_must_be_whole),
        cmocka_unit_test(a_crashed_context_is_not_called_out_of_memory),
    };
    return mock ? run_suite(tests, COUNT_OF(tests), argc, argv) : 1;
}
