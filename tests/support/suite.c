#include "suite.h"

#include "cleanup.h"
#include "programs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

static bool always(void) {
    return true;
}

static bool has_avx2(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
    return false;
#endif
}

static bool has_gpu(void) {
    return tj_cuda_device_count() > 0;
}

static const back_end back_ends[] = {
    {"cpu", .is_available = always},
    {"x86-64-v3", .target = "x86-64-v3", .is_available = has_avx2},
    {"cuda", .device = {TJ_CUDA, 0}, .is_available = has_gpu},
    {"text", .reloads = true, .is_available = always},
    {"onnx", .reloads = true, .exports = true, .is_available = always},
    {"cuda-text", .device = {TJ_CUDA, 0}, .reloads = true, .is_available = has_gpu},
    {"cuda-compile", .target = "sm_90", .only_compiles = true, .is_available = always},
};

static const back_end *chosen = &back_ends[0];
static tj_scope test_scope;
static size_t test_mark;

const back_end *current_back_end(void) {
    return chosen;
}

bool runs_on_cuda(void) {
    return chosen->device.type == TJ_CUDA;
}

tj_options device_options(tj_dtype dtype) {
    return (tj_options){.device = chosen->device, .dtype = dtype};
}

static int set_up(void **state) {
    (void)state;
    tj_error_clear();
    tj_set_num_threads(0);
    if (chosen->exports)
        ignore_warnings(); /* an export warns of every guard */
    test_scope = tj_scope_open();
    test_mark = cleanup_mark();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    tj_scope_close(test_scope);
    cleanup_since(test_mark);
    return 0;
}

TEST(skipped) {
    skip();
}

static bool choose_back_end(const char *name) {
    for (size_t i = 0; i < COUNT_OF(back_ends); i++) {
        if (strcmp(back_ends[i].name, name) == 0) {
            chosen = &back_ends[i];
            return true;
        }
    }
    return false;
}

static void choose_gpu(void) {
    static back_end for_another_gpu;
    if (chosen->only_compiles && getenv("TEST_GPU")) {
        for_another_gpu = *chosen;
        for_another_gpu.target = getenv("TEST_GPU");
        chosen = &for_another_gpu;
    }
}

static bool read_arguments(int argc, char **argv) {
    int next = 1;
    if (next < argc && choose_back_end(argv[next]))
        next++;
    choose_gpu();
    if (next < argc)
        cmocka_set_test_filter(argv[next++]);
    return next >= argc;
}

static bool is_in_shard(size_t test) {
    const char *shard = getenv("TEST_SHARD");
    if (!shard)
        return true;
    char *slash;
    size_t index = strtoul(shard, &slash, 10);
    size_t count = *slash == '/' ? strtoul(slash + 1, NULL, 10) : 0;
    return count > 0 && test % count == index;
}

int run_suite(const struct CMUnitTest *tests, size_t count, int argc, char **argv) {
    if (!read_arguments(argc, argv)) {
        fprintf(stderr, "usage: %s [BACK_END] [PATTERN]\n", argv[0]);
        return EXIT_USAGE;
    }

    bool available = chosen->is_available();
    struct CMUnitTest *wrapped = scratch_memory(count * sizeof *wrapped);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_in_shard(i))
            continue;
        struct CMUnitTest *test = &wrapped[kept++];
        *test = tests[i];
        test->test_func = available ? tests[i].test_func : skipped;
        test->setup_func = set_up;
        test->teardown_func = tear_down;
    }

    /* CMocka's macro wants an array whose length is known at compile time. */
    int failures = _cmocka_run_group_tests(chosen->name, wrapped, kept, NULL, NULL);
    cleanup_since(0);
    if (failures != 0)
        return 1;
    return available ? 0 : EXIT_SKIPPED;
}
