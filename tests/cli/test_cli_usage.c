/* What all commands share: help, exit statuses, and the output streams. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "command.h"

TEST(every_command_has_help) {
    const char *overview = output_of(COMMAND("--help"));
    const char *commands[] = {"run", "convert", "aot", "show", "bench", "info"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        assert_contains(overview, formatted("\n  %s ", commands[i]));
        assert_contains(output_of(COMMAND(commands[i], "--help")),
                        formatted("usage: tracejit %s", commands[i]));
    }
    assert_string_equal(output_of(COMMAND("--version")), "tracejit " VERSION "\n");
}

TEST(wrong_usage_exits_with_2) {
    enter_scratch_folder();
    assert_fails(RUN(TRACEJIT), 2, "a command is missing", "tracejit --help");
    assert_fails(COMMAND("fly"), 2, "unknown command \"fly\"");
    assert_fails(COMMAND("run", IN_AND_OUT), 2, "MODEL is missing", "tracejit run --help");
    assert_fails(COMMAND("run", LAYER, "-i", "in"), 2, "--output is missing");
    assert_fails(COMMAND("run", LAYER, "-i"), 2, "--input needs a value");
    assert_fails(COMMAND("run", LAYER, "--fast"), 2, "unknown option \"--fast\"");
    assert_fails(COMMAND("run", LAYER, "--dev=cpu"), 2, "unknown option \"--dev=cpu\"");
    assert_fails(COMMAND("run", "--he"), 2, "unknown option \"--he\"");
    assert_fails(COMMAND("run", LAYER, "--svg", "a"), 2, "run takes no --svg");
    assert_fails(COMMAND("run", LAYER, "-o", "a", "-o", "b"), 2, "--output is given twice");
    assert_fails(COMMAND("run", LAYER, "--device", "meta"), 2, "--device", "\"meta\"");
    assert_fails(COMMAND("run", LAYER, "--threads", "-1"), 2, "--threads", "\"-1\"");
    assert_fails(COMMAND("convert", LAYER), 2, "OUT is missing");
    assert_fails(COMMAND("info", "more"), 2, "unexpected argument \"more\"");
    assert_fails(COMMAND("show", LAYER, "--stage", "asm"), 2, "no stage \"asm\"");
    assert_fails(COMMAND("show", LAYER, "--stage", "llvm", "--device", "cuda"), 2, "\"llvm\"");
    assert_fails(COMMAND("show", LAYER, "--pin", "batch"), 2, "SIZE=N");
    assert_fails(COMMAND("show", LAYER, "--pin", "batch=2x"), 2, "\"2x\"");
    assert_fails(COMMAND("aot", LAYER, "-o", "out"), 2, "--name is missing");
    assert_fails(
        COMMAND("aot", LAYER, "-o", "out", "--name", "m", "--cpu", "x86-64", "--target", "sm_90"),
        2, "--cpu is for the CPU");
    assert_int_equal(files_here(), 0);
}

TEST(an_output_never_replaces_a_model) {
    start_with_layer_input();
    assert_fails(COMMAND("run", LAYER, "-i", "in.safetensors", "-o", "mine.tj"), 1, "mine.tj",
                 "a model");
    assert_fails(COMMAND("show", LAYER, "--svg", "weights-0123456789abcdef.safetensors"), 1,
                 "its weights");
}

TEST(a_bad_model_is_named_once_with_the_cause) {
    start_with_layer_input();
    put_file("bad.tj", "tracejit 1\ninput %x: float32[n]\n%y = fly %x\nend\n");
    outcome result = COMMAND("run", "bad.tj", IN_AND_OUT);
    assert_fails(result, 1, "bad.tj:3:", "fly");
    assert_int_equal(occurrences(result.err, "bad.tj"), 1);
    assert_fails(COMMAND("show", "--", "-absent.tj"), 1, "-absent.tj", "No such file");
    assert_fails(COMMAND("convert", "bad.tj", "copy.tj"), 1, "bad.tj:3:");
    assert_fails(COMMAND("aot", "bad.tj", "-o", "out", "--name", "m"), 1, "bad.tj:3:");
    assert_int_equal(files_here(), 2);
}

TEST(other_formats_are_refused_by_name) {
    enter_scratch_folder();
    assert_fails(COMMAND("convert", LAYER, "net.txt"), 1, "net.txt", ".tj");
    assert_int_equal(files_here(), 0);
}

TEST(a_failed_write_to_stdout_is_a_failure) {
    const char *line = "exec \"$@\" >/dev/full";
    assert_fails(COMMAND_IN_SHELL(line, "show", LAYER), 1, "standard output", "No space");
    assert_fails(COMMAND_IN_SHELL(line, "show", LAYER, "--stage", "cuda"), 1, "No space");
    assert_fails(COMMAND_IN_SHELL(line, "run", "--help"), 1, "standard output");
    assert_fails(COMMAND_IN_SHELL(line, "--version"), 1, "standard output");
}

TEST(info_reports_the_machine_and_the_cache) {
    start_with_layer_input();
    const char *in_scratch = "TRACEJIT_CACHE_DIR=cache";
    output_of(RUN("env", in_scratch, TRACEJIT, "run", LAYER, IN_AND_OUT));
    const char *report = output_of(RUN("env", in_scratch, TRACEJIT, "info"));
    const char *parts[] = {VERSION, "LLVM", "-bit vectors", "Threads", "NVRTC", "cuBLASLt"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(report, parts[i]);
    assert_contains(report, tj_cuda_device_count() > 0 ? "cuda:0 is " : " none\n");
    assert_contains(report, formatted("%s/cache, %zu entries", listing(realpath(".", NULL)),
                                      paths_matching("cache/[0-9a-f]?/*").count));
    assert_contains(output_of(RUN("env", "TRACEJIT_CACHE_DIR=", TRACEJIT, "info")), " off\n");
}

/* Reading ends with an error once the other side has closed and nothing is left. */
static const char *read_terminal(int terminal) {
    enum {
        CAPACITY = 4096
    };
    char *text = scratch_memory(CAPACITY + 1);
    size_t length = 0;
    ssize_t bytes = 0;
    while ((bytes = read(terminal, text + length, CAPACITY - length)) > 0)
        length += (size_t)bytes;
    close(terminal);
    return text;
}

TEST(progress_is_shown_only_on_a_terminal_and_then_erased) {
    start_with_layer_input();
    outcome redirected = RUN("env", "TRACEJIT_CACHE_DIR=", TRACEJIT, "run", LAYER, IN_AND_OUT);
    assert_string_equal(output_of(redirected), "");
    assert_string_equal(redirected.err, "");

    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    const char *line = formatted("TRACEJIT_CACHE_DIR= \"$@\" 2>%s", ptsname(terminal));
    assert_string_equal(output_of(COMMAND_IN_SHELL(line, "run", LAYER, IN_AND_OUT)), "");
    const char *shown = read_terminal(terminal);
    assert_contains(shown, "\rcompiling kernels: 0 of ");
    assert_string_equal(shown + strlen(shown) - 3, "  \r");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_command_has_help),
        cmocka_unit_test(wrong_usage_exits_with_2),
        cmocka_unit_test(an_output_never_replaces_a_model),
        cmocka_unit_test(a_bad_model_is_named_once_with_the_cause),
        cmocka_unit_test(other_formats_are_refused_by_name),
        cmocka_unit_test(a_failed_write_to_stdout_is_a_failure),
        cmocka_unit_test(info_reports_the_machine_and_the_cache),
        cmocka_unit_test(progress_is_shown_only_on_a_terminal_and_then_erased),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
