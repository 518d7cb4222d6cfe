/* What tj_compile_library writes: headers, symbols, sizes and targets, and nothing on failure. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "models.h"
#include "shell.h"

#define LINK_TWO_MODELS                                                                            \
    " -O2 -s -o program -include first.h -include second.h '" SOURCE_FOLDER "/two_models.c'"       \
    " libfirst.a libsecond.a -lm -lpthread"
#define CHECK_HEADER " -Wall -Wextra -pedantic-errors -Werror -fsyntax-only"

enum {
    BATCH = 37,
    MEDLEY_WIDTH = 13 * FEATURES + 5
};

static void write_for(const tj_graph *graph, const char *name, const char *target, int threads) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_target(options, target));
    assert_ok(tj_compile_options_set_threads(options, threads));
    assert_ok(tj_compile_library(graph, options, ".", name));
}

/* Gives the program's exit status. `launcher` goes before it on the command line. */
static int run_two_models(const char *launcher, int second_width) {
    write_tensor("x", sample_batch(BATCH));
    char command[256];
    snprintf(command, sizeof command, "%s ./program %d %d %d %d 2>errors", launcher, BATCH,
             FEATURES, CLASSES, second_width);
    return shell(command);
}

static void check_result(const char *file, const tj_graph *graph, match_rule rule) {
    tj_tensor *expected = jit_result(graph, INPUTS(sample_batch(BATCH)));
    assert_matches(read_tensor(file, expected), array_from_tensor(expected), rule, file);
}

TEST(two_models_make_a_small_program_that_needs_only_libc) {
    enter_new_folder();
    tj_graph *graph = trace_classifier();
    write_for(graph, "first", "native", 0);
    write_for(graph, "second", "native", 1);
    assert_shell("test \"$(ls -A | wc -l)\" = 6");
    assert_shell("cc" LINK_TWO_MODELS);
    assert_int_equal(run_two_models("", CLASSES), 0);
    check_result("first.out", graph, MATCH_BITS);
    check_result("second.out", graph, MATCH_BITS);

    struct stat program;
    assert_shell("cc -O2 -s -o single '" SOURCE_FOLDER "/two_models.c' libfirst.a -lm -lpthread "
                 "-Dsecond_run=first_run -Dsecond_workspace=first_workspace "
                 "-Dsecond_error=first_error");
    assert_int_equal(stat("single", &program), 0);
#ifdef __x86_64__ /* elsewhere the linker pads a program to pages of 64 KB */
    assert_in_range(program.st_size - CLASSIFIER_WEIGHT_BYTES, 0, 64 * 1000);
#endif
    assert_shell("! readelf -d program libfirst.so | grep NEEDED | "
                 "grep -Ev 'lib(c|m|pthread)\\.so|ld-linux'");
    assert_shell("nm -gj --defined-only libfirst.a | grep . >archive && "
                 "nm -Dj --defined-only libfirst.so >shared");
    assert_string_equal(read_text("archive"), "first_error\nfirst_run\nfirst_workspace\n");
    assert_string_equal(read_text("shared"), read_text("archive"));
    assert_shell("nm -uj libsecond.a >imports && ! grep -E 'alloc|mmap|pthread|tls' imports");
}

TEST(what_a_killed_compile_left_is_swept_away) {
    enter_new_folder();
    assert_shell("mkdir .tracejit-abc123 .tracejit-mine && touch .tracejit-abc123/weights");
    write_for(trace_classifier(), "first", "native", 0);
    assert_shell("test ! -e .tracejit-abc123 && test -d .tracejit-mine");
}

TEST(a_cross_compiled_model_runs_on_aarch64) {
    if (shell("command -v aarch64-linux-gnu-gcc >/dev/null && command -v qemu-aarch64 >/dev/null"))
        skip();
    enter_new_folder();
    unsetenv("CC");
    tj_graph *classifier = trace_classifier();
    tj_graph *medley = trace_medley();
    write_for(classifier, "first", "aarch64", 1);
    write_for(medley, "second", "aarch64", 2);
    assert_shell("aarch64-linux-gnu-gcc -static" LINK_TWO_MODELS);
    if (run_two_models("qemu-aarch64", MEDLEY_WIDTH) != 0)
        fail_msg("%s", read_text("errors"));
    check_result("first.out", classifier, MATCH_SCALED);
    check_result("second.out", medley, MATCH_SCALED);
}

TEST(a_cpu_that_lacks_the_target_gets_an_error_code) {
    if (shell("test \"$(uname -m)\" = x86_64 && command -v qemu-x86_64 >/dev/null"))
        skip();
    enter_new_folder();
    tj_graph *graph = trace_classifier();
    write_for(graph, "first", "x86-64-v2", 1);
    write_for(graph, "second", "x86-64-v4", 1);
    assert_shell("cc" LINK_TWO_MODELS);

    assert_int_equal(run_two_models("qemu-x86_64 -cpu core2duo", CLASSES), 1);
    assert_contains(read_text("errors"), "cannot run code for x86-64-v2");
    assert_int_equal(run_two_models("qemu-x86_64 -cpu Nehalem", CLASSES), 1);
    assert_contains(read_text("errors"), "cannot run code for x86-64-v4");
    check_result("first.out", graph, MATCH_SCALED);
}

TEST(a_cuda_library_is_made_and_linked_without_a_gpu) {
    enter_new_folder();
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, (tj_device){TJ_CUDA, 0}));
    assert_ok(tj_compile_options_set_target(options, "sm_90"));
    tj_status status = tj_compile_library(trace_classifier(), options, ".", "library");
    if (status != TJ_OK && strstr(tj_error_message(), "cannot load NVRTC"))
        skip();
    assert_ok(status);
    assert_contains(read_text("library.h"), "cuBLASLt");
    assert_shell("c++ -x c++" CHECK_HEADER " library.h");
    assert_shell(
        "grep -q 'target sm_90' liblibrary.a && ! grep -Eqi 'libnvrtc|libLLVM' liblibrary.a");

    assert_shell("echo 'int main(void) { return puts(library_error(library_load(0))) < 0; }' | "
                 "cc -include stdio.h -include library.h -x c - -x none liblibrary.a "
                 "-lm -lpthread -ldl && CUDA_VISIBLE_DEVICES= ./a.out >message");
    assert_contains(read_text("message"), "no GPU is available");
}

static const char *const AWKWARD_NAMES[] = {"int", "class", "a b",  "a_b",     "*/ \"?\?/",
                                            "2nd", "größe", "NULL", "int64_t", "workspace"};

MODEL(awkwardly_named) {
    tj_name_size(tj_dim(in[1], 0), "new\nline");
    out[0] = in[0];
    for (size_t i = 0; i < COUNT_OF(AWKWARD_NAMES); i++)
        out[0] = tj_add(out[0], tj_name(in[i], AWKWARD_NAMES[i]));
    out[0] = tj_name(tj_narrow(out[0], 0, 0, 2), "int");
}

TEST(any_name_becomes_an_identifier) {
    enter_new_folder();
    tj_tensor *examples[COUNT_OF(AWKWARD_NAMES)];
    for (size_t i = 0; i < COUNT_OF(examples); i++)
        examples[i] = sample_tensor("f32[3,2]");
    tensor_list inputs = {examples, COUNT_OF(examples)};
    write_for(trace_model(awkwardly_named, NULL, inputs, 1), "odd", "native", 1);

    assert_shell("cc -std=c99" CHECK_HEADER " odd.h && c++ -x c++" CHECK_HEADER " odd.h");
    const char *header = read_text("odd.h");
    assert_contains(header, "size_t odd_workspace(int64_t new_line, int64_t int__dim1);");
    assert_contains(header, "a_b_2: float32[new_line, int__dim1]");
    assert_contains(header, "const float *input_2nd");
    assert_contains(header, "2 <= new_line");
}

TEST(bad_requests_are_refused_and_write_nothing) {
    enter_new_folder();
    tj_graph *graph = trace_classifier();
    const char *names[] = {"", "9lives", "my-model", "../up", "a b", "_private", "né"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_status(tj_compile_library(graph, NULL, "out", names[i]), TJ_INVALID, "cannot name");
    assert_status(tj_compile_library(graph, NULL, NULL, "model"), TJ_INVALID, "NULL");
    assert_status(tj_compile_library(graph, NULL, "/dev/null/out", "model"), TJ_BAD_FILE,
                  "/dev/null");

    tj_compile_options *options = back_end_options();
    assert_status(tj_compile_options_set_threads(options, -1), TJ_INVALID, "-1");
    assert_ok(tj_compile_options_set_target(options, "pentium9"));
    assert_status(tj_compile_library(graph, options, "out", "model"), TJ_INVALID, "pentium9");
    assert_shell("test -z \"$(ls -A)\"");
}

static void unset_variable(void *name) {
    unsetenv(name);
}

static void choose_tool(const char *variable, const char *command) {
    setenv(cleanup_later((void *)variable, unset_variable), command, 1);
}

TEST(a_failing_tool_leaves_old_files_whole) {
    enter_new_folder();
    tj_graph *graph = trace_classifier();
    assert_shell("echo old >model.h && echo old >libmodel.a");

    choose_tool("AR", "ar --no-such-option");
    assert_status(tj_compile_library(graph, NULL, ".", "model"), TJ_UNSUPPORTED, "ar failed",
                  "no-such-option");
    choose_tool("CC", "no-such-compiler");
    assert_status(tj_compile_library(graph, NULL, "new/folder", "model"), TJ_UNSUPPORTED,
                  "cannot run no-such-compiler");

    assert_string_equal(read_text("model.h"), "old\n");
    assert_string_equal(read_text("libmodel.a"), "old\n");
    assert_shell("test \"$(ls -A | wc -l)\" = 2");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_models_make_a_small_program_that_needs_only_libc),
        cmocka_unit_test(what_a_killed_compile_left_is_swept_away),
        cmocka_unit_test(a_cross_compiled_model_runs_on_aarch64),
        cmocka_unit_test(a_cpu_that_lacks_the_target_gets_an_error_code),
        cmocka_unit_test(a_cuda_library_is_made_and_linked_without_a_gpu),
        cmocka_unit_test(any_name_becomes_an_identifier),
        cmocka_unit_test(bad_requests_are_refused_and_write_nothing),
        cmocka_unit_test(a_failing_tool_leaves_old_files_whole),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
