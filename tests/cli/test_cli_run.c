/* The commands that run a model, on either device. The expected values are worked out by hand. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "command.h"

static tj_tensor *result(const char *name) {
    return saved_tensor("out.safetensors", name);
}

static void check_layer_results(void) {
    assert_equals(result("y"), ARRAY("f32[2,2]", 14, 7, 1, 0));
    assert_equals(result("total"), ARRAY("f32[2,1]", 6, 3));
}

TEST(outputs_are_saved_by_name) {
    start_with_layer_input();
    assert_string_equal(output_of(COMMAND("run", LAYER, IN_AND_OUT, ON_BACK_END)), "");
    check_layer_results();
    assert_int_equal(files_here(), 2);
}

TEST(a_batch_may_be_empty) {
    start_with_inputs(WORDS("x"), INPUTS(sample_tensor("f32[0,3]")));
    output_of(COMMAND("run", LAYER, IN_AND_OUT, ON_BACK_END));
    assert_equals(result("y"), sample_array("f32[0,2]"));
}

TEST(inputs_are_matched_by_name_and_placed_where_the_program_needs_them) {
    start_with_inputs(WORDS("scale", "spare", "count", "x"),
                      INPUTS(TENSOR("f32[]", 10), TENSOR("u8[1]", 9), TENSOR("i64[]", 2),
                             TENSOR("f32[3]", 1, 2, 3)));
    output_of(COMMAND("run", MODEL_FILE("prefix.tj"), IN_AND_OUT, ON_BACK_END));
    assert_equals(result("y"), ARRAY("f32[2]", 10, 20));

    /* The model was traced on a GPU, but without --device it needs none. */
    assert_int_equal(remove("out.safetensors"), 0);
    output_of(
        RUN("env", "CUDA_VISIBLE_DEVICES=", TRACEJIT, "run", MODEL_FILE("prefix.tj"), IN_AND_OUT));
    assert_equals(result("y"), ARRAY("f32[2]", 10, 20));
}

TEST(the_output_may_replace_the_input) {
    start_with_layer_input();
    assert_int_equal(rename("in.safetensors", "out.safetensors"), 0);
    output_of(COMMAND("run", LAYER, "-i", "out.safetensors", "-o", "out.safetensors", ON_BACK_END));
    check_layer_results();
}

TEST(a_missing_input_lists_both_sides) {
    start_with_inputs(WORDS("table", "idx"), INPUTS(TENSOR("f32[1]", 1), TENSOR("i64[1]", 0)));
    assert_fails(COMMAND("run", MODEL_FILE("lookup.tj"), IN_AND_OUT, ON_BACK_END), 1,
                 "in.safetensors: there is no tensor \"ids\"", "needs \"table\", \"ids\"",
                 "\"idx\"");
    assert_int_equal(files_here(), 1);
}

static void check_refused(const char *model, const char *cause) {
    put_file("out.safetensors", "old");
    assert_fails(COMMAND("run", model, IN_AND_OUT, ON_BACK_END), 1, "in.safetensors", cause);
    assert_fails(COMMAND("bench", model, "-i", "in.safetensors", ON_BACK_END), 1, cause);
    assert_string_equal(file_text("out.safetensors"), "old");
    assert_int_equal(files_here(), 2);
}

TEST(bad_inputs_leave_the_old_output) {
    start_with_inputs(WORDS("x"), INPUTS(sample_tensor("f64[2,3]")));
    check_refused(LAYER, "input x must be float32, but is float64");
    start_with_inputs(WORDS("x"), INPUTS(sample_tensor("f32[2,4]")));
    check_refused(LAYER, "(dimension 1 of input x) is 4");
    start_with_inputs(WORDS("table", "ids"), INPUTS(TENSOR("f32[1]", 1), TENSOR("i64[1]", 5)));
    check_refused(MODEL_FILE("lookup.tj"), "out of range");
    put_file("in.safetensors", "no tensors here");
    check_refused(LAYER, "header");
}

TEST(a_failed_write_leaves_the_old_output) {
    start_with_inputs(WORDS("x"), INPUTS(sample_tensor("f32[2000,3]")));
    put_file("out.safetensors", "old");
    const char *small_files = "ulimit -f 4; exec \"$@\"";
    assert_fails(COMMAND_IN_SHELL(small_files, "run", LAYER, IN_AND_OUT), 1, "out.safetensors",
                 "too large");
    assert_string_equal(file_text("out.safetensors"), "old");
    assert_int_equal(files_here(), 2);
}

TEST(a_missing_gpu_is_a_failure) {
    start_with_layer_input();
    assert_fails(
        RUN("env", "CUDA_VISIBLE_DEVICES=", TRACEJIT, "run", LAYER, IN_AND_OUT, "--device=cuda"), 1,
        "layer.tj", "cuda:0");
    assert_int_equal(files_here(), 1);
}

TEST(a_pinned_size_is_guarded) {
    start_with_layer_input();
    assert_fails(COMMAND("run", LAYER, IN_AND_OUT, ON_BACK_END, "--pin", "batch=5"), 1,
                 "batch == 5");
    output_of(COMMAND("run", LAYER, IN_AND_OUT, ON_BACK_END, "--pin", "batch=2", "--threads", "1"));
    check_layer_results();
}

TEST(a_converted_model_runs_and_converts_to_itself) {
    start_with_layer_input();
    output_of(COMMAND("convert", LAYER, "once.tj"));
    output_of(COMMAND("convert", "once.tj", "twice.tj"));
    assert_string_equal(file_text("once.tj"), file_text("twice.tj"));
    output_of(COMMAND("run", "twice.tj", IN_AND_OUT, ON_BACK_END));
    check_layer_results();
}

typedef struct {
    double microseconds;
    double megabytes;
    double gigabytes_per_second;
} figures;

static figures figures_of(const char *table, const char *title) {
    const char *start = formatted("\n%6s ", title);
    assert_contains(table, start);
    char *rest = strstr(table, start) + strlen(start);
    figures row;
    row.microseconds = strtod(rest, &rest);
    row.megabytes = strtod(rest, &rest);
    row.gigabytes_per_second = strtod(rest, &rest);
    return row;
}

TEST(bench_tabulates_each_launch_and_the_replay) {
    start_with_inputs(WORDS("x"), INPUTS(sample_tensor("f32[100000]")));
    put_file("m.tj",
             "tracejit 1\ninput %x: float32[n]\n%0 = exp %x\n%y = neg %0\noutput %y\nend\n");
    const char *table =
        output_of(COMMAND("bench", "m.tj", "-i", "in.safetensors", "--repeats=3", ON_BACK_END));
    assert_contains(table, "GB/s");
    assert_contains(table, "  exp neg\n");
    assert_int_equal(occurrences(table, "\n"), 4);
    const char *titles[] = {"1", "sum", "replay"};
    for (size_t i = 0; i < COUNT_OF(titles); i++) {
        figures row = figures_of(table, titles[i]);
        double rate = 1e3 * row.megabytes / row.microseconds;
        assert_float_equal(row.megabytes, 0.8, 1e-6);
        assert_float_equal(row.gigabytes_per_second, rate, (0.1 + 0.1 * rate)); /* both rounded */
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_are_saved_by_name),
        cmocka_unit_test(a_batch_may_be_empty),
        cmocka_unit_test(inputs_are_matched_by_name_and_placed_where_the_program_needs_them),
        cmocka_unit_test(the_output_may_replace_the_input),
        cmocka_unit_test(a_missing_input_lists_both_sides),
        cmocka_unit_test(bad_inputs_leave_the_old_output),
        cmocka_unit_test(a_failed_write_leaves_the_old_output),
        cmocka_unit_test(a_missing_gpu_is_a_failure),
        cmocka_unit_test(a_pinned_size_is_guarded),
        cmocka_unit_test(a_converted_model_runs_and_converts_to_itself),
        cmocka_unit_test(bench_tabulates_each_launch_and_the_replay),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
