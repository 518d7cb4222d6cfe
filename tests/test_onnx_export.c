/* What an ONNX file keeps of a trace, as our importer reads it back. test_ops has the ops, and
 * conformance/test_onnx_export.py runs the files under ONNX Runtime. */
#include "support/folder.h"
#include "support/support.h"

static const char *warnings;

static void note_warning(const char *message, void *user) {
    (void)user;
    warnings = formatted("%s%s\n", warnings, message);
}

static tj_graph *exported(tj_model *model, void *user, tensor_list examples) {
    tj_graph *graph = trace_model(model, user, examples, 1);
    warnings = "";
    tj_set_warning_handler(note_warning, NULL);
    graph = through_onnx(graph);
    tj_set_warning_handler(NULL, NULL);
    return graph;
}

static tj_program *compiled(const tj_graph *graph) {
    return compile_graph(graph, back_end_options());
}

MODEL(write_through_a_view) {
    out[0] = tj_clone(in[0]);
    tj_add_(tj_select(out[0], 0, 1), 2);
}

TEST(a_write_through_a_view_is_kept) {
    tj_tensor *ones = tj_ones(TJ_SHAPE(2, 3, 4), device_options(TJ_F32));
    tj_program *program = compiled(exported(write_through_a_view, NULL, INPUTS(ones)));
    array *expected = array_new(TJ_F32, EXTENTS(2, 3, 4));
    for (int64_t i = 0; i < expected->count; i++)
        array_set_real(expected, i, i < 12 ? 1 : 3);
    assert_equals(replay(program, INPUTS(ones)), expected);
    assert_equals(replay(program, INPUTS(TENSOR("f32[3,1,1]", 5, 6, 7))),
                  ARRAY("f32[3,1,1]", 5, 8, 7));
}

MODEL(named_and_detached) {
    tj_name_size(tj_dim(tj_name(in[0], "my \"x\""), 0), "batch size");
    out[0] = tj_name(tj_mul(tj_detach(in[0]), user), "y");
}

TEST(names_survive_and_plain_shapes_need_no_warning) {
    tj_graph *graph =
        exported(named_and_detached, TENSOR("f32[2]", 2, 3), INPUTS(sample_tensor("f32[4,2]")));
    assert_string_equal(warnings, "");
    assert_string_equal(tj_graph_input_name(graph, 0), "my \"x\"");
    assert_string_equal(tj_graph_output_name(graph, 0), "y");
    assert_contains(listing(tj_graph_text(graph)), "[\"batch size\", 2]");
    assert_int_equal(occurrences(listing(tj_graph_text(graph)), "detach"), 0);
    assert_equals(replay(compiled(graph), INPUTS(TENSOR("f32[1,2]", 5, 7))),
                  ARRAY("f32[1,2]", 10, 21));
}

MODEL(branch_on_sizes) {
    tj_size length = tj_name_size(tj_dim(in[0], 0), "length");
    tj_size kept = tj_name_size(tj_size_from(in[1]), "kept");
    out[0] = tj_mul(tj_narrow(in[0], 0, 0, kept), tj_size_lt(length, 4) ? 2 : 3);
}

TEST(a_guard_is_warned_of_and_restored) {
    tj_tensor *x = TENSOR("f32[3]", 1, 2, 3);
    tj_program *program = compiled(exported(branch_on_sizes, NULL, INPUTS(x, TENSOR("i64[]", 1))));
    assert_contains(warnings, "kept <= length, from narrow");
    assert_contains(warnings, "from size_lt");
    assert_int_equal(occurrences(warnings, "cannot enforce"), 1);
    assert_equals(replay(program, INPUTS(x, TENSOR("i64[]", 2))), ARRAY("f32[2]", 2, 4));
    assert_status(replay_status(program, INPUTS(x, TENSOR("i64[]", 4))), TJ_GUARD_FAILED, "narrow");
    assert_status(replay_status(program, INPUTS(sample_tensor("f32[4]"), TENSOR("i64[]", 2))),
                  TJ_GUARD_FAILED, "length");
}

MODEL(pairs_plus_halves) {
    out[0] = tj_add(tj_repeat(in[0], TJ_SHAPE(2)), in[1]);
}

TEST(a_size_that_follows_from_another_is_a_guard) {
    tj_tensor *x = TENSOR("f32[1]", 1);
    tj_program *program = compiled(exported(
        pairs_plus_halves, NULL, INPUTS(sample_tensor("f32[3]"), sample_tensor("f32[6]"))));
    assert_contains(warnings, "2*s0_0");
    assert_equals(replay(program, INPUTS(x, TENSOR("f32[2]", 5, 6))), ARRAY("f32[2]", 6, 7));
    assert_int_equal(replay_status(program, INPUTS(x, x)), TJ_GUARD_FAILED);
}

MODEL(branch_on_a_value) {
    double is_negative = 0;
    tj_item(tj_lt(tj_sum_all(in[0]), 0), &is_negative);
    out[0] = is_negative != 0 ? tj_neg(in[0]) : tj_clone(in[0]);
}

TEST(a_value_guard_is_warned_of_and_restored) {
    tj_program *program = compiled(exported(branch_on_a_value, NULL, INPUTS(TENSOR("f32[1]", -3))));
    assert_contains(warnings, "guards_hold");
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, -2))), ARRAY("f32[2]", -1, 2));
    assert_int_equal(replay_status(program, INPUTS(TENSOR("f32[1]", 5))), TJ_GUARD_FAILED);
}

MODEL(accumulate) {
    out[0] = tj_neg(tj_add_(tj_name(user, "total"), in[0]));
}

TEST(a_written_capture_becomes_an_output) {
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    tj_graph *graph = exported(accumulate, TENSOR("f32[2]", 10, 20), INPUTS(x));
    assert_contains(warnings, "extra output total_updated");
    assert_string_equal(tj_graph_output_name(graph, 1), "total_updated");
    tj_tensor *outputs[2];
    assert_ok(tj_run(compiled(graph), &x, 1, outputs, 2));
    assert_equals(outputs[0], ARRAY("f32[2]", -11, -22));
    assert_equals(outputs[1], ARRAY("f32[2]", 11, 22));
}

TEST(a_failed_save_leaves_the_old_file_and_nothing_else) {
    enter_scratch_folder();
    put_file("model.onnx", "old");
    tj_tensor *meta = tj_empty(TJ_SHAPE(2), (tj_options){.device.type = TJ_META});
    tj_graph *graph = trace_model(named_and_detached, meta, INPUTS(meta), 1);
    assert_status(tj_graph_save(graph, "model.onnx"), TJ_INVALID, "model.onnx", "meta");
    graph = trace_model(twice_plus_one, NULL, INPUTS(meta), 1);
    assert_status(tj_graph_save(graph, "no/model.onnx"), TJ_BAD_FILE, "no/model.onnx");
    assert_string_equal(file_text("model.onnx"), "old");
    assert_int_equal(paths_matching("*").count, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_write_through_a_view_is_kept),
        cmocka_unit_test(names_survive_and_plain_shapes_need_no_warning),
        cmocka_unit_test(a_guard_is_warned_of_and_restored),
        cmocka_unit_test(a_size_that_follows_from_another_is_a_guard),
        cmocka_unit_test(a_value_guard_is_warned_of_and_restored),
        cmocka_unit_test(a_written_capture_becomes_an_output),
        cmocka_unit_test(a_failed_save_leaves_the_old_file_and_nothing_else),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
