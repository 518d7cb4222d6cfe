/* Files that are wrong, damaged or beyond a limit, and weights that lie in other files. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "builder.h"
#include "support/memory_cap.h"

#define X_OF(dims) graph_input("x", ONNX_FLOAT, dims)
#define Y graph_output("y")

static wire adding_weight(const char *dims, wire data) {
    return JOIN(X_OF("n 3"), weight("w", ONNX_FLOAT, dims, data),
                node("Add", "x w", "y", NO_FIELDS), Y);
}

static wire applying(const char *op, wire attributes) {
    return JOIN(X_OF("n 3"), node(op, "x", "y", attributes), Y);
}

TEST(all_that_is_unsupported_is_in_one_message) {
    enter_scratch_folder();
    wire branch = JOIN(node("Optional", "x", "u", NO_FIELDS), graph_output("u"));
    wire graph =
        JOIN(X_OF("n"), graph_input("words", ONNX_STRING, "n"), node("Det", "x", "a", NO_FIELDS),
             node("Det", "a", "b", NO_FIELDS), node("Relu", "x", "c", int_attribute("leak", 1)),
             node("Relu", "x", "d", text_field(7, "com.example")),
             node("Pad", "x", "e", text_attribute("mode", "edgy")),
             node("Cast", "x", "f", int_attribute("to", ONNX_FLOAT8E5M2)),
             node("If", "x", "y", graph_attribute("then_branch", branch)), Y);
    assert_refused(try_graph(graph), TJ_UNSUPPORTED, "model.onnx", "op Det", "op Optional",
                   "attribute leak of Relu", "op com.example.Relu", "mode=edgy of Pad",
                   "dtype FLOAT8E5M2", "dtype STRING");
    assert_int_equal(occurrences(tj_error_message(), "Det"), 1);
    assert_refused(try_loading(model_of(applying("Relu", NO_FIELDS), 99)), TJ_UNSUPPORTED,
                   "opset 99");
    assert_refused(try_loading(model_of(applying("Tile", NO_FIELDS), 1)), TJ_UNSUPPORTED,
                   "Tile before opset 6");
}

TEST(a_list_too_long_for_a_message_is_counted) {
    enter_scratch_folder();
    wire graph = X_OF("n");
    for (int i = 0; i < 300; i++) {
        graph = JOIN(graph, node(formatted("Strange%d", i), "x", "y", NO_FIELDS));
    }
    assert_refused(try_graph(graph), TJ_UNSUPPORTED, "op Strange0,");
    size_t listed = occurrences(tj_error_message(), "Strange");
    assert_contains(tj_error_message(), formatted(" and %zu more", 300 - listed));
}

TEST(a_wrong_node_is_named) {
    enter_scratch_folder();
    assert_refused(
        try_graph(applying("Softmax", JOIN(int_attribute("axis", 2), text_field(3, "s")))),
        TJ_BAD_FILE, "model.onnx: Softmax node \"s\"", "no axis 2");
    assert_refused(try_graph(applying("Softmax", text_attribute("axis", "1"))), TJ_BAD_FILE, "axis",
                   "INT");
    assert_refused(try_graph(applying("ArgMax", int_attribute("keepdims", 2))), TJ_BAD_FILE,
                   "keepdims must be 0 or 1");
    assert_refused(try_graph(applying("Add", NO_FIELDS)), TJ_BAD_FILE, "input 1 is missing");
    assert_refused(try_graph(JOIN(X_OF("n"), node("Neg", "x x", "y", NO_FIELDS), Y)), TJ_BAD_FILE,
                   "2 inputs");
    assert_refused(try_graph(JOIN(X_OF("n"), node("Neg", "x", "y z", NO_FIELDS), Y)),
                   TJ_UNSUPPORTED, "output 1");
    assert_refused(try_graph(JOIN(X_OF("n"), node("Neg", "y", "y", NO_FIELDS), Y)), TJ_BAD_FILE,
                   "\"y\" is used before");
    assert_refused(try_graph(JOIN(X_OF("n"), node("Neg", "x", "x", NO_FIELDS))), TJ_BAD_FILE,
                   "\"x\" is defined twice");
    assert_refused(try_graph(adding_weight("2", raw(ELEMENTS(float, 1, 2)))), TJ_BAD_FILE,
                   "Add node", "broadcast");
    assert_refused(
        try_graph(JOIN(X_OF("n"), integers("i", "1", "1"), node("Add", "x i", "y", NO_FIELDS), Y)),
        TJ_BAD_FILE, "float32 and int64");
}

TEST(sizes_that_a_file_claims_but_does_not_hold_are_refused) {
    enter_scratch_folder();
    wire three = raw(ELEMENTS(float, 1, 2, 3));
    assert_refused(try_graph(adding_weight("4", three)), TJ_BAD_FILE, "\"w\"", "16 bytes", "12");
    assert_refused(try_graph(adding_weight("2", three)), TJ_BAD_FILE, "\"w\"", "8 bytes");
    assert_refused(try_graph(adding_weight("1000000000000", NO_FIELDS)), TJ_BAD_FILE, "holds 0");
    assert_refused(try_graph(adding_weight("-3", three)), TJ_BAD_FILE, "-3");
    assert_refused(try_graph(adding_weight("4611686018427387907", three)), TJ_BAD_FILE,
                   "impossible");
}

TEST(ranks_above_eight_are_refused) {
    enter_scratch_folder();
    const char *nine = "1 1 1 1 1 1 1 1 1";
    assert_refused(try_graph(adding_weight(nine, raw(ELEMENTS(float, 1)))), TJ_UNSUPPORTED, "rank");
    assert_refused(try_graph(X_OF(nine)), TJ_UNSUPPORTED, "\"x\"", "rank 9");
    const char *const ops[] = {"Reshape", "Expand", "Unsqueeze"};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        wire graph = JOIN(X_OF("1"), integers("s", "9", nine), node(ops[i], "x s", "y", NO_FIELDS));
        assert_refused(try_graph(graph), TJ_UNSUPPORTED, ops[i], "rank");
    }
}

/* Each level is a node, its attribute and that one's graph. */
static wire nested_branches(int levels) {
    wire graph = graph_output("x");
    for (int i = 0; i < levels; i++) {
        graph = JOIN(node("If", "yes", "y", graph_attribute("then_branch", graph)), Y);
    }
    return JOIN(X_OF("n"), weight("yes", ONNX_BOOL, "", raw(ELEMENTS(char, 1))), graph);
}

TEST(messages_nest_at_most_128_deep) {
    enter_scratch_folder();
    owned_graph(try_graph(nested_branches(41)));
    assert_refused(try_graph(nested_branches(42)), TJ_BAD_FILE, "model.onnx", "128 deep");
}

static wire calling_chain(int length, int calls) {
    wire model = model_of(JOIN(X_OF("n"), call_of("f0", "x", "y", NO_FIELDS), Y), 18);
    for (int i = 0; i < length; i++) {
        wire call = call_of(formatted("f%d", i + 1), "x", "y", NO_FIELDS);
        wire again = renumbered(call, 7);
        model = JOIN(model, function(formatted("f%d", i), call, calls > 1 ? again : NO_FIELDS));
    }
    return model;
}

TEST(functions_cannot_expand_without_end) {
    enter_scratch_folder();
    wire looping = function("f2", call_of("f0", "x", "y", NO_FIELDS), NO_FIELDS);
    assert_refused(try_loading(JOIN(calling_chain(2, 1), looping)), TJ_BAD_FILE, "calls itself");
    assert_refused(try_loading(calling_chain(100, 1)), TJ_UNSUPPORTED, "64 deep");
    assert_refused(try_loading(calling_chain(40, 2)), TJ_UNSUPPORTED, "16777216 nodes");
    wire endless = JOIN(graph_input("i", ONNX_INT64, ""), graph_input("c", ONNX_BOOL, ""),
                        graph_input("v", ONNX_FLOAT, "n"), graph_output("c"), graph_output("v"));
    wire loop = node("Loop", "  x", "y", graph_attribute("body", endless));
    assert_refused(try_graph(JOIN(X_OF("n"), loop, Y)), TJ_UNSUPPORTED, "4096 steps");
}

static wire busy_model(void) {
    wire pads = ints_attribute("pads", "1 0");
    return model_of(JOIN(X_OF("n 1 w"),
                         weight("k", ONNX_FLOAT, "1 1 2", raw(ELEMENTS(float, 1, 2))),
                         integers("i", "1", "-1"), node("Conv", "x k", "c", pads),
                         node("Shape", "c", "s", NO_FIELDS), node("Gather", "s i", "g", NO_FIELDS),
                         node("Concat", "i g", "t", int_attribute("axis", 0)),
                         node("Reshape", "c t", "y", NO_FIELDS), Y),
                    18);
}

TEST(a_file_of_2_gib_is_refused) {
    enter_scratch_folder();
    owned_graph(try_graph(applying("Relu", NO_FIELDS)));
    assert_int_equal(truncate("model.onnx", INT64_C(1) << 31), 0);
    assert_refused(tj_graph_load("model.onnx"), TJ_BAD_FILE, "model.onnx", "below 2 GiB");
}

TEST(a_file_that_is_cut_short_is_refused) {
    enter_scratch_folder();
    wire whole = busy_model();
    owned_graph(try_loading(whole));
    for (size_t size = 0; size < whole.size; size++) {
        assert_refused(try_loading((wire){whole.data, size}), TJ_BAD_FILE, "model.onnx",
                       "cut short");
    }
    assert_refused(tj_graph_load("absent.onnx"), TJ_BAD_FILE, "absent.onnx", "No such file");
    assert_int_equal(occurrences(tj_error_message(), "absent.onnx"), 1);
}

TEST(a_damaged_file_is_another_model_or_is_refused) {
    enter_scratch_folder();
    wire model = busy_model();
    char *bytes = (char *)model.data;
    for (size_t i = 0; i < model.size * 8; i += 3) {
        bytes[i / 8] ^= (char)(1 << i % 8);
        tj_graph *graph = try_loading(model);
        if (!graph) {
            assert_contains(tj_error_message(), "model.onnx");
        }
        tj_graph_free(graph);
        bytes[i / 8] ^= (char)(1 << i % 8);
    }
}

TEST(external_data_is_read_at_any_offset_and_outlives_the_graph) {
    enter_scratch_folder();
    assert_int_equal(mkdir("parts", 0700), 0);
    put_bytes("parts/w.bin", JOIN(ELEMENTS(char, 9), ELEMENTS(float, 1, 2, 3)));
    tj_graph *graph = try_graph(adding_weight("3", external("parts/w.bin", "1")));
    tj_program *program = compile_graph(graph, NULL);
    tj_graph_free(graph);
    assert_int_equal(unlink("parts/w.bin"), 0);
    assert_equals(replay(program, INPUTS(TENSOR("f32[1,3]", 10, 20, 30))),
                  ARRAY("f32[1,3]", 11, 22, 33));
}

static tj_graph *try_external(const char *location, const char *offset) {
    return try_graph(adding_weight("3", external(location, offset)));
}

TEST(external_data_must_lie_in_the_models_folder) {
    enter_scratch_folder();
    put_bytes("outside.bin", ELEMENTS(float, 1, 2, 3));
    const char *absolute = cleanup_later(realpath("outside.bin", NULL), free);
    assert_int_equal(mkdir("model", 0700), 0);
    assert_int_equal(chdir("model"), 0);
    assert_int_equal(symlink("../outside.bin", "link.bin"), 0);
    assert_refused(try_external("../outside.bin", "0"), TJ_BAD_FILE, "model.onnx", "leads out");
    assert_refused(try_external("link.bin", "0"), TJ_BAD_FILE, "link.bin", "leads out");
    assert_refused(try_external(absolute, "0"), TJ_BAD_FILE, "leads out");
    assert_refused(try_external("absent.bin", "0"), TJ_BAD_FILE, "absent.bin", "No such file");
    assert_refused(try_external("", "0"), TJ_BAD_FILE, "model.onnx");
}

TEST(external_data_must_be_all_there) {
    enter_scratch_folder();
    put_bytes("w.bin", ELEMENTS(float, 1, 2, 3));
    assert_refused(try_external("w.bin", "1"), TJ_BAD_FILE, "\"w\"", "w.bin", "has 12");
    assert_refused(try_external("w.bin", "9223372036854775807"), TJ_BAD_FILE, "has 12");
    assert_refused(try_external("w.bin", "-4"), TJ_BAD_FILE, "bad offset");
    assert_refused(try_external("w.bin", "four"), TJ_BAD_FILE, "bad offset");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_that_is_unsupported_is_in_one_message),
        cmocka_unit_test(a_list_too_long_for_a_message_is_counted),
        cmocka_unit_test(a_wrong_node_is_named),
        cmocka_unit_test(sizes_that_a_file_claims_but_does_not_hold_are_refused),
        cmocka_unit_test(ranks_above_eight_are_refused),
        cmocka_unit_test(messages_nest_at_most_128_deep),
        cmocka_unit_test(functions_cannot_expand_without_end),
        cmocka_unit_test(a_file_of_2_gib_is_refused),
        cmocka_unit_test(a_file_that_is_cut_short_is_refused),
        cmocka_unit_test(a_damaged_file_is_another_model_or_is_refused),
        cmocka_unit_test(external_data_is_read_at_any_offset_and_outlives_the_graph),
        cmocka_unit_test(external_data_must_lie_in_the_models_folder),
        cmocka_unit_test(external_data_must_be_all_there),
    };
    return cap_memory_at_4_gb() ? run_suite(tests, COUNT_OF(tests), argc, argv) : 1;
}
