/* What a graph's text keeps: names, numbers, sizes and guards. Every op case also runs through
 * text, on the back end of that name. */
#include "support/child.h"
#include "support/folder.h"
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *text_of(const tj_graph *graph) {
    return listing(tj_graph_text(graph));
}

static tj_graph *load_text(const char *text) {
    const char *path = formatted("%s/model.tj", scratch_folder());
    put_file(path, text);
    return owned_graph(tj_graph_load(path));
}

static tj_program *compile_here(const tj_graph *graph) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    return compile_graph(graph, options);
}

static tj_tensor *host_integer(int64_t value) {
    return tj_from_data(&value, TJ_SCALAR_SHAPE, (tj_options){.dtype = TJ_I64});
}

TEST(a_file_of_version_1_opens) {
    tj_graph *graph = owned_graph(tj_graph_load(SAMPLES_FOLDER "/version1.tj"));
    assert_string_equal(tj_graph_input_name(graph, 1), "row ids");
    assert_string_equal(tj_graph_output_name(graph, 2), "masked \"log\"");
    assert_int_equal(tj_graph_input_options(graph, 1).dtype, TJ_I64);

    tj_tensor *in[] = {TENSOR("f32[3,2]", 1, 0, 0, 1, 1, 1), TENSOR("i64[3,1]", 9, 0, 4),
                       host_integer(7)};
    tj_tensor *out[3];
    assert_ok(tj_run(compile_here(reload(graph)), in, 3, out, 3));
    assert_equals(out[0], ARRAY("f32[2,4]", 2.5, 4, 18, 19, 5.5, 9, 8, 9));
    assert_equals(out[1], ARRAY("f32[1]", 7.25));
    assert_equals(out[2], ARRAY("f64[3]", 1e-300, -INFINITY, -INFINITY));
}

TEST(what_can_be_inferred_may_be_left_out) {
    tj_graph *graph = load_text("\xef\xbb\xbf# Written on Windows.\r\n\r\ntracejit 1\r\n"
                                "input %x: float32[2*n]  # n comes later\r\n"
                                "input %y: float32[n]\r\n"
                                "guard n > 0\r\n"
                                "%pairs: [n, 2] = reshape %x\r\n"
                                "\t%sums = sum %pairs dims=[-1]\r\n"
                                "%flat: [n] = reshape %sums\r\n"
                                "%scaled = fma .5, %flat, %y\r\n"
                                "%whole: int32 = cast %scaled\r\n"
                                "output %whole\r\nend");
    assert_string_equal(tj_graph_output_name(graph, 0), "whole");
    tj_program *program = compile_here(reload(graph));
    tj_tensor *y = TENSOR("f32[2]", 10, 20);
    assert_equals(replay(program, INPUTS(TENSOR("f32[4]", 1, 3, 5, 7), y)),
                  ARRAY("i32[2]", 12, 26));
    assert_status(replay_status(program, INPUTS(y, y)), TJ_GUARD_FAILED, "2*n", "input x");
}

TEST(an_assertion_fails_the_run_with_its_message) {
    tj_graph *graph = load_text("tracejit 1\ninput %x: float32[n]\n%small = lt %x, 3\n"
                                "%checked = assert %small message=\"100% \\\"big\\\"\" from f\n"
                                "output %checked\nend\n");
    tj_program *program = compile_here(reload(graph));
    assert_status(replay_status(program, INPUTS(TENSOR("f32[3]", 1, 2, 3))), TJ_OUT_OF_RANGE,
                  "f: 100% \"big\"");
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("bool[2]", 1, 1));
}

MODEL(awkward_names) {
    tj_name(in[0], "x");
    tj_name(in[1], "x");
    tj_name(in[2], "a \"b\"\n\\ \xc3\xa9#");
    tj_name_size(tj_dim(in[0], 0), "min");
    tj_name_size(tj_dim(in[1], 0), "min");
    tj_name_size(tj_dim(in[2], 0), "2 * n");
    out[0] = tj_name(tj_neg(tj_name(tj_exp(in[0]), "0")), "y");
    out[1] = out[0];
    out[2] = tj_name(tj_neg(tj_exp(in[0])), "twin");
    out[3] = tj_name(in[1], "passed");
    out[4] = tj_name(tj_detach(in[2]), "frozen");
    out[5] = tj_neg(in[3]);
}

TEST(names_are_kept_and_made_unique) {
    static const char *const inputs[] = {"x", "x_2", "a \"b\"\n\\ \xc3\xa9#", "input3"};
    static const char *const outputs[] = {"y", "y_2", "twin", "passed", "frozen", "output5"};
    tj_tensor *x = sample_tensor("f32[3]");
    tj_graph *graph = reload(trace_model(awkward_names, NULL, INPUTS(x, x, x, x), 6));
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        assert_string_equal(tj_graph_input_name(graph, i), inputs[i]);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        assert_string_equal(tj_graph_output_name(graph, i), outputs[i]);
    assert_contains(text_of(graph), "example min_2 = 3\nexample \"2 * n\" = 3\n");
    assert_contains(text_of(graph), "detach");
    assert_refused(tj_graph_input_name(graph, 4), TJ_OUT_OF_RANGE, "input 4");

    tj_tensor *out[6];
    assert_ok(tj_run(compile_here(graph), INPUTS(x, x, x, x).items, 4, out, 6));
    assert_ptr_equal(tj_data_ptr(out[0]), tj_data_ptr(out[1]));
    assert_ptr_not_equal(tj_data_ptr(out[0]), tj_data_ptr(out[2]));
}

MODEL(captured_tensor) {
    out[0] = user;
}

static void check_bits_survive(tj_dtype dtype, const void *bits, size_t bytes, const char *text) {
    tj_shape shape = TJ_SHAPE(bytes / tj_dtype_size(dtype));
    tj_tensor *values = tj_from_data(bits, shape, device_options(dtype));
    const char *path = formatted("%s/bits.tj", scratch_folder());
    assert_ok(tj_graph_save(trace_model(captured_tensor, values, (tensor_list){0}, 1), path));
    assert_contains(file_text(path), text);

    void *found = scratch_memory(bytes);
    tj_program *program = compile_graph(owned_graph(tj_graph_load(path)), NULL);
    assert_ok(tj_read(replay(program, (tensor_list){0}), found, bytes));
    assert_memory_equal(found, bits, bytes);
}

TEST(numbers_keep_their_bits) {
    const uint32_t singles[] = {0x80000000, 0xff800000, 0x7fc00000, 0xffa00001, 1, 0x3dcccccd};
    const uint64_t doubles[] = {0x7ff0000000000001, 0x3fd3333333333334, 0x7fefffffffffffff};
    const uint16_t halves[] = {0x7c01, 0xfe00, 0x7bff, 0x8000};
    const uint16_t brains[] = {0x7f81, 0x7fff, 0x3fc0};
    const int64_t integers[] = {INT64_MIN, INT64_MAX};
    check_bits_survive(TJ_F32, singles, sizeof singles,
                       "[-0, -inf, nan, -nan(0x200001), 1.4013e-45, 0.1]");
    check_bits_survive(TJ_F64, doubles, sizeof doubles,
                       "[nan(0x1), 0.30000000000000004, 1.7976931348623157e+308]");
    check_bits_survive(TJ_F16, halves, sizeof halves, "[nan(0x1), -nan, 65504, -0]");
    check_bits_survive(TJ_BF16, brains, sizeof brains, "[nan(0x1), nan(0x7f), 1.5]");
    check_bits_survive(TJ_I64, integers, sizeof integers,
                       "[-9223372036854775808, 9223372036854775807]");
}

/* The two calls stand for two arguments of one function, which C may evaluate in either order. */
static tj_tensor *left_branch(tj_tensor *const *in) {
    tj_tensor *head = tj_narrow(tj_add(in[1], in[2]), 0, 0, 2);
    return tj_sum_all(tj_mul(head, tj_sin(tj_select(in[3], 0, 0))));
}

static tj_tensor *right_branch(tj_tensor *const *in) {
    tj_tensor *product = tj_mul(tj_mul(in[2], in[0]), tj_cos(in[3]));
    return tj_sum_all(tj_add(tj_narrow(product, 1, 1, 2), tj_select(tj_select(in[1], 0, 2), 0, 0)));
}

MODEL(two_branches) {
    bool left_first = *(const bool *)user;
    tj_tensor *left = left_first ? left_branch(in) : NULL;
    tj_tensor *right = right_branch(in);
    out[0] = tj_sub(left_first ? left : left_branch(in), right);
    out[1] = tj_sub(left_branch(in), right);
}

TEST(the_order_of_tracing_leaves_no_mark) {
    tj_tensor *x = sample_tensor("f32[4,3]");
    tensor_list inputs = INPUTS(x, x, x, sample_tensor("i32[4,3]"));
    assert_string_equal(text_of(trace_model(two_branches, &(bool){true}, inputs, 2)),
                        text_of(trace_model(two_branches, &(bool){false}, inputs, 2)));
}

MODEL(trimmed_often) {
    out[0] = in[0];
    for (int i = 0; i < 12; i++)
        out[0] = tj_slice(out[0], 0, i % 2, -1, 1 + (i == 5));
}

TEST(deep_sizes_stay_short) {
    tj_graph *graph = trace_model(trimmed_often, NULL, INPUTS(sample_tensor("f32[40]")), 1);
    assert_in_range(strlen(text_of(graph)), 1, 10000);
    tj_tensor *x = sample_tensor("f32[55]");
    tj_tensor *eager;
    trimmed_often(&x, &eager, NULL);
    assert_equals(replay(compile_here(reload(graph)), INPUTS(x)), array_from_tensor(eager));
}

TEST(a_long_chain_needs_no_deep_stack) {
    enum {
        LINKS = 100000,
        LINE_BYTES = 32
    };
    char *text = scratch_memory((size_t)LINKS * LINE_BYTES);
    char *end = text + sprintf(text, "tracejit 1\ninput %%0: float32[n]\n");
    for (int i = 0; i < LINKS; i++)
        end += sprintf(end, "%%%d = sin %%%d\n", i + 1, i);
    sprintf(end, "output y = %%%d\nend\n", LINKS);
    assert_contains(text_of(load_text(text)), formatted("output y = %%%d\n", LINKS - 1));
}

TEST(a_graph_from_a_gpu_runs_on_the_cpu) {
    tj_graph *graph = reload(load_text("tracejit 1\ninput %x: float32[2] on cuda:1\n"
                                       "%w: float32[2] = capture [3, 4] on cuda:1\n"
                                       "%y = mul %x, %w\noutput %y\nend\n"));
    assert_int_equal(tj_graph_input_options(graph, 0).device.index, 1);
    assert_contains(text_of(graph), "capture on cuda:1");
    assert_equals(replay(compile_here(graph), INPUTS(TENSOR("f32[2]", 1, 2))),
                  ARRAY("f32[2]", 3, 8));
}

/* ---- Calling one graph in the trace of another. */

static const char SCALED_HEAD[] = "tracejit 1\n"
                                  "input %x: float32[n, 2]\n"
                                  "input %count: int64[] value=k\n"
                                  "guard n <= 4 from short_enough\n"
                                  "%scale: float32[2] = capture [10, 100]\n"
                                  "%head: [k, 2] = slice %x dim=0 start=0\n"
                                  "%scales: [k, 2] = expand %scale\n"
                                  "%frozen = detach %scales\n"
                                  "%y = mul %head, %frozen\n"
                                  "output %y\nend\n";

MODEL(calls_twice) {
    tj_tensor *all_but_one = tj_number_size(tj_size_sub(tj_dim(in[0], 0), 1));
    tj_tensor *once;
    tj_graph_call(user, INPUTS(tj_neg(in[0]), all_but_one).items, 2, &once, 1);
    tj_graph_call(user, INPUTS(once, in[1]).items, 2, out, 1);
}

TEST(a_called_graph_brings_its_guards_and_captures) {
    enter_scratch_folder();
    put_file("callee.tj", SCALED_HEAD);
    tj_graph *callee = tj_graph_load("callee.tj");
    tj_tensor *two = host_integer(2);
    tj_graph *caller = trace_model(calls_twice, callee, INPUTS(sample_tensor("f32[4,2]"), two), 1);
    tj_graph_free(callee);
    assert_contains(text_of(caller), "detach");

    tj_program *program = compile_graph(reload(caller), NULL);
    tj_tensor *x = TENSOR("f32[3,2]", 1, 2, 3, 4, 5, 6);
    assert_equals(replay(program, INPUTS(x, two)), ARRAY("f32[2,2]", -100, -20000, -300, -40000));
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[5,2]"), two)), TJ_GUARD_FAILED,
                  "short_enough");
    assert_status(replay_status(program, INPUTS(x, host_integer(3))), TJ_GUARD_FAILED, "slice");
}

TEST(a_call_that_does_not_fit_is_refused) {
    tj_graph *callee = load_text(SCALED_HEAD);
    tj_tensor *too_long[] = {sample_tensor("f32[5,2]"), host_integer(1)};
    tj_tensor *integers[] = {sample_tensor("i32[3,2]"), host_integer(1)};
    tj_tensor *output;
    assert_refused(tj_trace(calls_twice, callee, too_long, 2, 1), TJ_GUARD_FAILED, "n <= 4", "5");
    assert_refused(tj_trace(calls_twice, callee, integers, 2, 1), TJ_GUARD_FAILED, "x", "int32");
    assert_status(tj_graph_call(callee, too_long, 1, &output, 1), TJ_INVALID, "2 inputs");
    assert_status(tj_graph_call(callee, too_long, 2, &output, 1), TJ_UNSUPPORTED, "tj_compile");
}

TEST(an_output_may_be_a_typed_number) {
    tj_program *program = compile_here(load_text("tracejit 1\noutput int32(7)\nend\n"));
    assert_equals(replay(program, (tensor_list){NULL, 0}), ARRAY("i32[]", 7));
}

MODEL(calls_with_a_size) {
    tj_tensor *arguments[] = {in[0], tj_number_size(tj_size_sub(tj_dim(in[0], 0), 1))};
    tj_graph_call(user, arguments, 2, out, 1);
}

TEST(a_size_suits_a_size_input_of_any_integer_dtype) {
    tj_graph *callee = load_text("tracejit 1\ninput %x: float32[n]\ninput %p: int8[1] value=p\n"
                                 "%y: [p] = slice %x dim=0 start=0\noutput %y\nend\n");
    tj_program *program =
        build_program(calls_with_a_size, callee, INPUTS(sample_tensor("f32[5]")), 1);
    assert_equals(replay(program, INPUTS(TENSOR("f32[3]", 4, 5, 6))), ARRAY("f32[2]", 4, 5));
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[200]"))), TJ_GUARD_FAILED,
                  "127");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_output_may_be_a_typed_number),
        cmocka_unit_test(a_size_suits_a_size_input_of_any_integer_dtype),
        cmocka_unit_test(a_file_of_version_1_opens),
        cmocka_unit_test(what_can_be_inferred_may_be_left_out),
        cmocka_unit_test(an_assertion_fails_the_run_with_its_message),
        cmocka_unit_test(names_are_kept_and_made_unique),
        cmocka_unit_test(numbers_keep_their_bits),
        cmocka_unit_test(the_order_of_tracing_leaves_no_mark),
        cmocka_unit_test(deep_sizes_stay_short),
        cmocka_unit_test(a_long_chain_needs_no_deep_stack),
        cmocka_unit_test(a_graph_from_a_gpu_runs_on_the_cpu),
        cmocka_unit_test(a_called_graph_brings_its_guards_and_captures),
        cmocka_unit_test(a_call_that_does_not_fit_is_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
