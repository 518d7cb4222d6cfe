/* What an imported graph is: its sizes, its guards, and what can be done with it. */
#include "builder.h"

#define X_OF(dims) graph_input("x", ONNX_FLOAT, dims)
#define Y graph_output("y")
#define PLAIN(op, inputs, outputs) node(op, inputs, outputs, NO_FIELDS)

static size_t guards_in(wire graph) {
    return occurrences(listing(tj_graph_text(owned_graph(try_graph(graph)))), "\nguard ");
}

static tj_tensor *counting(tj_shape shape) {
    tj_tensor *model = tj_empty(shape, device_options(TJ_F32));
    return tj_reshape(tj_arange(0, tj_numel(model), 1, device_options(TJ_F32)), shape);
}

TEST(equal_names_are_one_size_and_fixed_ones_are_guarded) {
    enter_scratch_folder();
    wire graph = JOIN(X_OF("batch 2"), graph_input("in/put:0", ONNX_FLOAT, "batch ?"),
                      PLAIN("Neg", "x", "y"), Y);
    tj_graph *loaded = owned_graph(try_graph(graph));
    assert_string_equal(tj_graph_input_name(loaded, 1), "in/put:0");
    assert_string_equal(tj_graph_output_name(loaded, 0), "y");
    tj_program *program = compile_onnx(graph);
    tj_tensor *row = TENSOR("f32[1,2]", 1, 2);
    assert_equals(replay(program, INPUTS(row, counting(TJ_SHAPE(1, 5)))),
                  ARRAY("f32[1,2]", -1, -2));
    assert_status(replay_status(program, INPUTS(row, counting(TJ_SHAPE(2, 5)))), TJ_GUARD_FAILED,
                  "batch");
    assert_status(replay_status(program, INPUTS(counting(TJ_SHAPE(1, 3)), row)), TJ_GUARD_FAILED,
                  "input x");
}

/* x.reshape(x.size(0), x.size(1) * x.size(2)) */
static wire flattening(void) {
    return JOIN(X_OF("a b c"), integers("zero", "1", "0"), integers("one", "1", "1"),
                integers("end", "1", "9223372036854775807"), PLAIN("Shape", "x", "shape"),
                PLAIN("Gather", "shape zero", "rows"), PLAIN("Slice", "shape one end", "rest"),
                PLAIN("ReduceProd", "rest", "columns"),
                node("Concat", "rows columns", "new", int_attribute("axis", 0)),
                node("Reshape", "x new", "y", int_attribute("allowzero", 1)), Y);
}

TEST(a_computed_shape_is_a_size_expression) {
    enter_scratch_folder();
    assert_int_equal(guards_in(flattening()), 0);
    tj_program *program = compile_onnx(flattening());
    assert_equals(replay(program, INPUTS(counting(TJ_SHAPE(1, 3, 1)))), ARRAY("f32[1,3]", 0, 1, 2));
    assert_equals(replay(program, INPUTS(counting(TJ_SHAPE(2, 0, 5)))), sample_array("f32[2,0]"));
}

/* x.expand(other.size(0), -1), in PyTorch's spelling. */
TEST(expanding_by_minus_one_needs_no_guard) {
    enter_scratch_folder();
    wire graph =
        JOIN(X_OF("1 m"), graph_input("other", ONNX_FLOAT, "n"), integers("keep", "1", "-1"),
             integers("one", "", "1"), PLAIN("Shape", "other", "count"),
             node("Concat", "count keep", "wanted", int_attribute("axis", 0)),
             PLAIN("Equal", "wanted keep", "keeps"), PLAIN("Where", "keeps one wanted", "shape"),
             PLAIN("Expand", "x shape", "y"), Y);
    assert_int_equal(guards_in(graph), 0);
    assert_equals(replay(compile_onnx(graph), INPUTS(TENSOR("f32[1,1]", 7), counting(TJ_SHAPE(2)))),
                  ARRAY("f32[2,1]", 7, 7));
}

TEST(a_zero_in_a_shape_keeps_its_meaning_on_replay) {
    enter_scratch_folder();
    wire graph = JOIN(X_OF("3 m"), graph_input("other", ONNX_FLOAT, "a b"),
                      PLAIN("Shape", "other", "shape"), PLAIN("Reshape", "x shape", "y"), Y);
    tj_program *program = compile_onnx(graph);
    assert_equals(replay(program, INPUTS(counting(TJ_SHAPE(3, 1)), counting(TJ_SHAPE(1, 3)))),
                  ARRAY("f32[1,3]", 0, 1, 2));
    /* ONNX gives shape [3, 0] here, not [0, 0]. */
    assert_status(
        replay_status(program, INPUTS(counting(TJ_SHAPE(3, 0)), counting(TJ_SHAPE(0, 0)))),
        TJ_GUARD_FAILED, "Reshape");
}

TEST(examples_are_found_for_sizes_that_depend_on_each_other) {
    enter_scratch_folder();
    wire masked = JOIN(X_OF("length"), graph_input("past", ONNX_FLOAT, "cached"),
                       graph_input("mask", ONNX_FLOAT, "total"),
                       node("Concat", "past x", "all", int_attribute("axis", 0)),
                       PLAIN("Mul", "all mask", "y"), Y);
    tj_tensor *one = TENSOR("f32[1]", 5);
    assert_equals(replay(compile_onnx(masked),
                         INPUTS(one, TENSOR("f32[2]", 1, 2), TENSOR("f32[3]", 3, 0, 1))),
                  ARRAY("f32[3]", 3, 0, 5));
    wire in_sevens =
        JOIN(X_OF("n"), integers("shape", "2", "-1 7"), PLAIN("Reshape", "x shape", "y"), Y);
    assert_equals(replay(compile_onnx(in_sevens), INPUTS(counting(TJ_SHAPE(7)))),
                  ARRAY("f32[1,7]", 0, 1, 2, 3, 4, 5, 6));
    wire pooled =
        JOIN(X_OF("1 1 n"), node("MaxPool", "x", "y", ints_attribute("kernel_shape", "900")), Y);
    assert_equals(replay(compile_onnx(pooled), INPUTS(counting(TJ_SHAPE(1, 1, 901)))),
                  ARRAY("f32[1,1,2]", 899, 900));
}

TEST(examples_are_found_for_a_product_of_sizes) {
    enter_scratch_folder();
    wire graph =
        JOIN(X_OF("h w"), integers("shape", "1", "1369"), PLAIN("Reshape", "x shape", "y"), Y);
    assert_int_equal(guards_in(graph), 1);
    tj_tensor *flat = replay(compile_onnx(graph), INPUTS(counting(TJ_SHAPE(37, 37))));
    assert_equals(tj_select(flat, 0, 1368), ARRAY("f32[]", 1368));
}

TEST(a_table_of_positions_limits_the_length) {
    enter_scratch_folder();
    tj_program *program = compile_onnx(
        JOIN(X_OF("n"), weight("table", ONNX_FLOAT, "3", raw(ELEMENTS(float, 10, 20, 30))),
             integers("zero", "1", "0"), PLAIN("Shape", "x", "length"),
             PLAIN("Slice", "table zero length", "part"), PLAIN("Add", "x part", "y"), Y));
    assert_equals(replay(program, INPUTS(counting(TJ_SHAPE(2)))), ARRAY("f32[2]", 10, 21));
    assert_status(replay_status(program, INPUTS(counting(TJ_SHAPE(4)))), TJ_GUARD_FAILED, "n");
}

static void count_warning(const char *message, void *count) {
    (void)message;
    ++*(int *)count;
}

TEST(a_value_that_decides_an_axis_is_taken_from_an_example_and_guarded) {
    enter_scratch_folder();
    wire graph = JOIN(X_OF("n m"), graph_input("axes", ONNX_INT64, "1"),
                      PLAIN("ReduceSum", "x axes", "y"), Y);
    assert_refused(try_graph(graph), TJ_UNSUPPORTED, "ReduceSum", "example inputs");

    const char *const names[] = {"axes", "unrelated", "x"};
    tj_tensor *axes = TENSOR("i64[1]", 1);
    tj_tensor *examples[] = {axes, axes, counting(TJ_SHAPE(2, 3))};
    int warnings = 0;
    tj_set_warning_handler(count_warning, &warnings);
    tj_graph *loaded = tj_graph_load_with_examples("model.onnx", names, examples, 3);
    tj_set_warning_handler(NULL, NULL);
    assert_int_equal(warnings, 1);
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    tj_program *program = compile_graph(owned_graph(loaded), options);
    tj_tensor *x = counting(TJ_SHAPE(1, 4));
    assert_equals(replay(program, INPUTS(x, axes)), ARRAY("f32[1,1]", 6));
    assert_status(replay_status(program, INPUTS(x, TENSOR("i64[1]", 0))), TJ_GUARD_FAILED, "axes");

    examples[2] = axes;
    assert_refused(tj_graph_load_with_examples("model.onnx", names, examples, 3), TJ_INVALID,
                   "\"x\" must be float32 of rank 2");
    assert_refused(tj_graph_load_with_examples("model.onnx", names, NULL, 3), TJ_INVALID, "NULL");
}

TEST(without_examples_a_scalar_input_becomes_a_size) {
    enter_scratch_folder();
    tj_program *program =
        compile_onnx(JOIN(X_OF("n"), graph_input("end", ONNX_INT64, "1"),
                          integers("zero", "1", "0"), PLAIN("Slice", "x zero end", "y"), Y));
    tj_options on_host = {.dtype = TJ_I64};
    tj_tensor *x = counting(TJ_SHAPE(4));
    assert_equals(replay(program, INPUTS(x, tj_full(TJ_SHAPE(1), 2, on_host))),
                  ARRAY("f32[2]", 0, 1));
    assert_equals(replay(program, INPUTS(x, tj_full(TJ_SHAPE(1), -1, on_host))),
                  ARRAY("f32[3]", 0, 1, 2));
}

TEST(a_branch_on_a_size_is_a_guard) {
    enter_scratch_folder();
    wire branches =
        JOIN(graph_attribute("then_branch", JOIN(PLAIN("Abs", "x", "a"), graph_output("a"))),
             graph_attribute("else_branch", JOIN(PLAIN("Neg", "x", "b"), graph_output("b"))));
    tj_program *program = compile_onnx(
        JOIN(X_OF("n"), integers("one", "", "1"), PLAIN("Size", "x", "count"),
             PLAIN("Equal", "count one", "is_one"), node("If", "is_one", "y", branches), Y));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 2))), ARRAY("f32[2]", -1, -2));
    assert_status(replay_status(program, INPUTS(TENSOR("f32[1]", 1))), TJ_GUARD_FAILED, "If");
}

TEST(a_function_takes_its_callers_attributes_or_its_defaults) {
    enter_scratch_folder();
    wire by_default = renumbered(int_attribute("along", 1), 11);
    wire twice = function("twice", node("Concat", "x x", "y", referring_attribute("axis", "along")),
                          by_default);
    wire graph =
        JOIN(X_OF("1 1"), call_of("twice", "x", "a", int_attribute("along", 0)),
             call_of("twice", "a", "b", NO_FIELDS), call_of("twice", "b", "y", NO_FIELDS), Y);
    tj_graph *loaded = owned_graph(try_loading(JOIN(model_of(graph, 18), twice)));
    assert_contains(listing(tj_graph_text(loaded)), "float32[2, 4]");
}

TEST(narrow_elements_are_unpacked_from_wide_fields) {
    enter_scratch_folder();
    wire data = JOIN(number_field(5, -128), number_field(5, 5), number_field(5, 127));
    tj_program *program = compile_onnx(JOIN(weight("y", ONNX_INT8, "3", data), Y));
    assert_equals(replay(program, (tensor_list){0}), ARRAY("i8[3]", -128, 5, 127));
}

MODEL(gradient_of_sum) {
    tj_tensor *y = NULL;
    tj_graph_call(user, in, 1, &y, 1);
    tj_grad(tj_sum_all(y), in, 1, out);
}

TEST(an_imported_graph_fuses_differentiates_and_saves) {
    enter_scratch_folder();
    wire graph =
        JOIN(X_OF("n 2"), weight("w", ONNX_FLOAT, "2", raw(ELEMENTS(float, 3, 4))),
             PLAIN("Relu", "x", "r"), PLAIN("Mul", "r r", "s"), PLAIN("Mul", "s w", "y"), Y);
    assert_int_equal(tj_program_kernel_count(compile_onnx(graph)), 1);
    tj_graph *saved = reload(owned_graph(try_graph(graph)));
    tj_tensor *example = tj_zeros(TJ_SHAPE(5, 2), (tj_options){0});
    tj_graph *traced = trace_model(gradient_of_sum, saved, INPUTS(example), 1);
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    assert_close(replay(compile_graph(traced, options), INPUTS(TENSOR("f32[2,2]", 1, 2, -1, 3))),
                 ARRAY("f32[2,2]", 6, 16, 0, 24));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_names_are_one_size_and_fixed_ones_are_guarded),
        cmocka_unit_test(a_computed_shape_is_a_size_expression),
        cmocka_unit_test(expanding_by_minus_one_needs_no_guard),
        cmocka_unit_test(a_zero_in_a_shape_keeps_its_meaning_on_replay),
        cmocka_unit_test(examples_are_found_for_sizes_that_depend_on_each_other),
        cmocka_unit_test(examples_are_found_for_a_product_of_sizes),
        cmocka_unit_test(a_table_of_positions_limits_the_length),
        cmocka_unit_test(a_value_that_decides_an_axis_is_taken_from_an_example_and_guarded),
        cmocka_unit_test(without_examples_a_scalar_input_becomes_a_size),
        cmocka_unit_test(a_branch_on_a_size_is_a_guard),
        cmocka_unit_test(a_function_takes_its_callers_attributes_or_its_defaults),
        cmocka_unit_test(narrow_elements_are_unpacked_from_wide_fields),
        cmocka_unit_test(an_imported_graph_fuses_differentiates_and_saves),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
