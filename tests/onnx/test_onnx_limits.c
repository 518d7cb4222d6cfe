/* The limits of docs/limits.md that a small model can pass by far. */
#include <string.h>
#include <unistd.h>

#include "builder.h"
#include "support/memory_cap.h"

#define X graph_input("x", ONNX_FLOAT, "n")
#define Y graph_output("y")

enum {
    MOST_PORTS = 65536,
    MOST_NODES = 1 << 24,
    GRAPH_NODE_FIELD = 1
};

static wire repeated(wire fields, size_t count) {
    char *data = scratch_memory(fields.size * count);
    memcpy(data, fields.data, fields.size);
    for (size_t done = 1; done < count; done *= 2) {
        size_t more = done < count - done ? done : count - done;
        memcpy(data + done * fields.size, data, more * fields.size);
    }
    return (wire){data, fields.size * count};
}

TEST(too_many_ports_are_refused) {
    enter_scratch_folder();
    assert_refused(try_graph(repeated(X, MOST_PORTS + 1)), TJ_UNSUPPORTED, "model.onnx",
                   "at most 65536 inputs");
    assert_refused(try_graph(JOIN(X, repeated(graph_output("x"), MOST_PORTS + 1))), TJ_UNSUPPORTED,
                   "model.onnx", "at most 65536", "outputs");
}

TEST(too_many_nodes_are_refused_before_they_are_decoded) {
    enter_scratch_folder();
    wire nodes = repeated(bytes_field(GRAPH_NODE_FIELD, NO_FIELDS), MOST_NODES + 1);
    assert_refused(try_graph(nodes), TJ_UNSUPPORTED, "model.onnx", "more than 16777216 nodes");
}

static wire loop_around(wire nodes, const char *result) {
    wire body =
        JOIN(graph_input("i", ONNX_INT64, ""), graph_input("c", ONNX_BOOL, ""),
             graph_input("x", ONNX_FLOAT, "n"), nodes, graph_output("c"), graph_output(result));
    return node("Loop", "steps  x", "y", graph_attribute("body", body));
}

TEST(loops_in_loops_cannot_unroll_without_end) {
    enter_scratch_folder();
    wire loops = loop_around(loop_around(loop_around(NO_FIELDS, "x"), "y"), "y");
    owned_graph(try_graph(JOIN(X, integers("steps", "", "3"), loops, Y)));
    assert_refused(try_graph(JOIN(X, integers("steps", "", "4096"), loops, Y)), TJ_UNSUPPORTED,
                   "Loop", "more than 65536 steps in all");
}

TEST(a_size_nests_at_most_256_deep) {
    enter_scratch_folder();
    wire window = JOIN(ints_attribute("kernel_shape", "2"), ints_attribute("strides", "2"),
                       ints_attribute("pads", "1 1"));
    wire graph = graph_input("0", ONNX_FLOAT, "1 1 n");
    for (int i = 0; i < 300; i++)
        graph = JOIN(graph, node("MaxPool", formatted("%d", i), formatted("%d", i + 1), window));
    assert_refused(try_graph(JOIN(graph, graph_output("300"))), TJ_UNSUPPORTED, "MaxPool",
                   "more than 256 levels deep");
}

TEST(a_count_of_elements_fits_64_bits) {
    enter_scratch_folder();
    wire pad = JOIN(integers("pads", "4", "0 0 0 4611686018427387904"),
                    node("Pad", "x pads", "y", NO_FIELDS));
    assert_refused(try_graph(JOIN(graph_input("x", ONNX_FLOAT, "3 3"), pad, Y)), TJ_BAD_FILE, "Pad",
                   "overflows");
}

TEST(loading_computes_on_no_huge_tensor) {
    enter_scratch_folder();
    wire huge = graph_input("x", ONNX_FLOAT, "1000000 1000000");
    assert_refused(try_graph(JOIN(huge, node("NonZero", "x", "y", NO_FIELDS), Y)), TJ_UNSUPPORTED,
                   "NonZero", "1000000000000 elements", "without example inputs");
    assert_refused(try_graph(JOIN(huge, node("Unique", "x", "y", NO_FIELDS), Y)), TJ_UNSUPPORTED,
                   "Unique", "1000000000000 elements");
    wire of_nothing = JOIN(weight("w", ONNX_FLOAT, "0 1000000000000", raw(NO_FIELDS)),
                           integers("rows", "1", "0"), node("ReduceSum", "w rows", "z", NO_FIELDS));
    assert_refused(try_graph(JOIN(X, of_nothing, node("NonZero", "z", "y", NO_FIELDS), Y)),
                   TJ_UNSUPPORTED, "NonZero", "1000000000000 elements");
    wire total = JOIN(integers("many", "1", "1000000000000000"),
                      node("ConstantOfShape", "many", "zeros", NO_FIELDS),
                      node("ReduceSum", "zeros", "sum", NO_FIELDS),
                      node("Cast", "sum", "shape", int_attribute("to", ONNX_INT64)));
    assert_refused(try_graph(JOIN(X, total, node("Reshape", "x shape", "y", NO_FIELDS), Y)),
                   TJ_UNSUPPORTED, "Reshape", "the most is 268435456");
}

/* As the routing of a language model's experts, which follows from its table of embeddings. */
TEST(a_weight_that_the_file_holds_is_not_too_huge) {
    enter_scratch_folder();
    put_bytes("w.bin", NO_FIELDS);
    assert_int_equal(truncate("w.bin", INT64_C(1024) * 262145), 0);
    wire model = JOIN(graph_input("x", ONNX_INT64, "n"),
                      weight("w", ONNX_INT8, "1024 262145", external("w.bin", "0")),
                      node("Transpose", "w", "table", NO_FIELDS),
                      node("Gather", "table x", "rows", NO_FIELDS),
                      node("NonZero", "rows", "y", NO_FIELDS), Y);
    assert_succeeded(tj_graph_output_count(owned_graph(try_graph(model))) == 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(too_many_ports_are_refused),
        cmocka_unit_test(too_many_nodes_are_refused_before_they_are_decoded),
        cmocka_unit_test(loops_in_loops_cannot_unroll_without_end),
        cmocka_unit_test(a_size_nests_at_most_256_deep),
        cmocka_unit_test(a_count_of_elements_fits_64_bits),
        cmocka_unit_test(loading_computes_on_no_huge_tensor),
        cmocka_unit_test(a_weight_that_the_file_holds_is_not_too_huge),
    };
    return cap_memory_at_4_gb() ? run_suite(tests, COUNT_OF(tests), argc, argv) : 1;
}
