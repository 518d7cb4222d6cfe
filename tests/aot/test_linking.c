/* Two static libraries, whose kernels and runtimes could clash, in one program. */
#include "shell.h"

MODEL(plus_one) {
    out[0] = tj_add(in[0], 1);
}

MODEL(twice) {
    out[0] = tj_mul(2, in[0]);
}

static const char ON_THE_CPU[] = "int main(void) {\n"
                                 "    float x = 3, y[2];\n"
                                 "    if (first_run(1, &x, &y[0], NULL, 0) ||\n"
                                 "        second_run(1, &x, &y[1], NULL, 0))\n"
                                 "        return 1;\n"
                                 "    printf(\"%g %g\", y[0], y[1]);\n"
                                 "}\n";

/* Pinned memory needs no copies. The first library's load has opened the driver. */
static const char ON_CUDA[] =
    "#include <dlfcn.h>\n"
    "#define DRIVER(name, ...) \\\n"
    "    ((int (*)(__VA_ARGS__))dlsym(dlopen(\"libcuda.so.1\", RTLD_NOW), name))\n"
    "int main(void) {\n"
    "    void *context;\n"
    "    float *x;\n"
    "    if (first_load(0) || second_load(0) ||\n"
    "        DRIVER(\"cuDevicePrimaryCtxRetain\", void **, int)(&context, 0) ||\n"
    "        DRIVER(\"cuCtxSetCurrent\", void *)(context) ||\n"
    "        DRIVER(\"cuMemAllocHost_v2\", float **, size_t)(&x, 64))\n"
    "        return 1;\n"
    "    x[0] = 3;\n"
    "    if (first_run(1, x, x + 4, NULL, 0, NULL) || second_run(1, x, x + 8, NULL, 0, NULL) ||\n"
    "        first_finish(NULL) || second_finish(NULL))\n"
    "        return 2;\n"
    "    printf(\"%g %g\", x[4], x[8]);\n"
    "}\n";

TEST(two_static_libraries_keep_their_own_kernels) {
    enter_new_folder();
    tensor_list examples = INPUTS(sample_tensor("f32[5]"));
    tj_graph *first = trace_model(plus_one, NULL, examples, 1);
    tj_graph *second = reload(trace_model(twice, NULL, examples, 1));
    assert_ok(tj_compile_library(first, NULL, ".", "first"));
    assert_ok(tj_compile_library(second, NULL, ".", "second"));
    put_file("main.c", runs_on_cuda() ? ON_CUDA : ON_THE_CPU);
    assert_shell("cc -include stdio.h -include first.h -include second.h main.c "
                 "libfirst.a libsecond.a -lm -lpthread -ldl && ./a.out >results");
    assert_string_equal(read_text("results"), "4 6");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_static_libraries_keep_their_own_kernels),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
