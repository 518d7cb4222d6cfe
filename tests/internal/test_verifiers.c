/* The verifiers refuse what a faulty pass might build. */
#include "internal.h"

#include "ir/graph.h"
#include "ir/kernel.h"

static NodeId add_input(Graph *graph, tj_dtype dtype, int64_t length) {
    Shape shape = {1, {size_constant(graph->sizes, length)}};
    return graph_add(
        graph,
        (Node){.op = OP_INPUT, .dtype = dtype, .shape = &shape, .index = graph->nodes.count});
}

static void add_inputs_together(SizePool *sizes, tj_dtype second_dtype, int64_t second_length) {
    Graph *graph = graph_new(sizes);
    NodeId first = add_input(graph, TJ_F32, 4);
    NodeId args[] = {first, add_input(graph, second_dtype, second_length)};
    graph_add(graph, (Node){.op = OP_ADD, .args = args, .arg_count = 2});
    graph_verify(graph);
}

static void matching_operands(SizePool *sizes) {
    add_inputs_together(sizes, TJ_F32, 4);
}

static void mixed_dtypes(SizePool *sizes) {
    add_inputs_together(sizes, TJ_F64, 4);
}

static void mixed_shapes(SizePool *sizes) {
    add_inputs_together(sizes, TJ_F32, 5);
}

static void one_node_too_many(SizePool *sizes) {
    Graph *graph = graph_new(sizes);
    graph->nodes.count = 1 << 24;
    graph_add_constant(graph, TJ_I64, 0);
}

static void operand_defined_later(SizePool *sizes) {
    Graph *graph = graph_new(sizes);
    NodeId input = add_input(graph, TJ_F32, 4);
    NodeId negated = graph_add(graph, (Node){.op = OP_NEG, .args = &input, .arg_count = 1});
    graph->nodes.items[negated].args = &negated;
    graph_verify(graph);
}

static void expect_refusal(void (*body)(SizePool *), const char *phrase) {
    assert_int_equal(status_of(body), TJ_INVALID);
    assert_non_null(strstr(tj_error_message(), phrase));
}

static void malformed_graphs_are_refused(void **state) {
    (void)state;
    assert_int_equal(status_of(matching_operands), TJ_OK);
    expect_refusal(mixed_dtypes, "one dtype");
    expect_refusal(mixed_shapes, "one shape");
    expect_refusal(operand_defined_later, "come before");
}

static void a_full_graph_takes_no_more_nodes(void **state) {
    (void)state;
    assert_int_equal(status_of(one_node_too_many), TJ_UNSUPPORTED);
    assert_non_null(strstr(tj_error_message(), "at most 16777216 nodes"));
}

/* Stores element i1 of a row, or the row's sum, once for each row. */
static void store_per_row(SizePool *sizes, bool reduces) {
    Kernel *kernel = kernel_new(sizes);
    kernel->outer_count = 1;
    kernel->axis_count = 2;
    kernel->extents[0] = kernel->extents[1] = free_size(sizes, 0, 4);
    ValueId value = kernel_add(
        kernel, kernel_access(kernel, OP_LOAD, TJ_F32, 0, size_axis(1, kernel->extents[1])));
    Value store = kernel_access(kernel, OP_STORE, TJ_F32, 1, size_axis(0, kernel->extents[0]));
    store.args[1] = reduces ? kernel_apply(kernel, OP_SUM, value, NO_VALUE, NO_VALUE) : value;
    kernel_add(kernel, store);
    kernel_verify(kernel);
}

static void stores_a_sum(SizePool *sizes) {
    store_per_row(sizes, true);
}

static void stores_an_element(SizePool *sizes) {
    store_per_row(sizes, false);
}

static void malformed_kernels_are_refused(void **state) {
    (void)state;
    assert_int_equal(status_of(stores_a_sum), TJ_OK);
    expect_refusal(stores_an_element, "varies along the range");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_graphs_are_refused),
        cmocka_unit_test(a_full_graph_takes_no_more_nodes),
        cmocka_unit_test(malformed_kernels_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
