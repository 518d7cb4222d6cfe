/* Reading a tensor's values. A trace computes them from the examples, and either guards them or
 * has each replay measure them as a size. */
#include <tracejit/complex.h>

#include "codegen/program.h"
#include "runtime/copy.h"
#include "runtime/device.h"
#include "tracer/ops/build.h"

typedef struct {
    const Trace *trace;
    NodeId node;
    Arena arena;
    tj_tensor *value;
} Evaluation;

static void free_program(void *program) {
    tj_program_free(program);
}

/* Writes are recorded only when the trace ends, so this changes no tensor. */
static void run_on_examples(void *context) {
    Evaluation *work = context;
    Graph needed = *work->trace->graph;
    needed.outputs.items = &work->node;
    needed.outputs.count = 1;
    memset(&needed.reads, 0, sizeof needed.reads);
    for (int i = 0; i < work->trace->graph->reads.count; i++) {
        NodeId read = work->trace->graph->reads.items[i];
        if (graph_node(&needed, read)->op == OP_MEASURE) {
            PUSH(&work->arena, needed.reads, read);
        }
    }
    SizeRewriter sizes = {.pool = size_pool_new(&work->arena), .swap = symbol_import};
    const Graph *graph =
        graph_rebuild((Rebuild){.from = &needed, .sizes = &sizes, .resolves_sizes = true});
    tj_program *program = program_new(graph, NULL, work->trace->examples);
    abandon_on_error(program ? TJ_OK : tj_error_status());
    arena_own(&work->arena, free_program, program);
    abandon_on_error(
        tj_run(program, work->trace->examples, (size_t)graph->inputs.count, &work->value, 1));
}

static void evaluate_outside_trace(void *context) {
    outside_trace(run_on_examples, context);
}

static const tj_tensor *evaluate(NodeId id) {
    const Trace *trace = current_trace();
    const Node *node = graph_node(trace->graph, id);
    if (node->device.type == TJ_META) {
        abandon(TJ_INVALID, "the example is on meta, and has no values");
    }
    if (node_is(node, CLASS_SOURCE)) {
        return (node->op == OP_INPUT ? trace->examples : trace->graph->captures.items)[node->index];
    }
    Evaluation work = {.trace = trace, .node = id};
    tj_status status = attempt(evaluate_outside_trace, &work);
    arena_free(&work.arena);
    abandon_on_error(status);
    return work.value;
}

const Size *trace_measure(NodeId integer, const Size *example_on_meta) {
    Graph *graph = current_trace()->graph;
    integer = cast(drop_dims(integer, UINT32_MAX), TJ_I64);
    int64_t example = example_on_meta ? example_on_meta->example : 0;
    if (device_of(integer).type != TJ_META || !example_on_meta) {
        abandon_on_error(copy_to_host(evaluate(integer), &example));
    }
    int number = graph_measure_count(graph);
    NodeId measure =
        emit((Node){.op = OP_MEASURE, .args = &integer, .arg_count = 1, .index = number});
    PUSH(graph->arena, graph->reads, measure);
    return measured_symbol(graph->sizes, number, example);
}

/* `name` is what a failed guard calls the element. */
static void expect_word(NodeId element, int64_t word, const char *name) {
    Graph *graph = current_trace()->graph;
    const Node *node = graph_node(graph, element);
    if (node->op == OP_SIZE) {
        assume_constant(node->size, word);
        return;
    }
    NodeId expectation =
        emit((Node){.op = OP_EXPECT, .args = &element, .arg_count = 1, .word = word, .name = name});
    PUSH(graph->arena, graph->reads, expectation);
}

/* The model can tell the two zeros apart, and a NaN is not equal to itself. */
static NodeId is_identical(NodeId a, NodeId b) {
    if (dtype_is_complex(dtype_of(a))) {
        return binary(OP_AND, is_identical(unary(OP_REAL, a), unary(OP_REAL, b)),
                      is_identical(unary(OP_IMAG, a), unary(OP_IMAG, b)));
    }
    NodeId is_equal = binary(OP_EQ, a, b);
    if (!dtype_is_float(dtype_of(a))) {
        return is_equal;
    }
    NodeId has_same_sign = binary(OP_EQ, from_number(OP_DIV, 1, a), from_number(OP_DIV, 1, b));
    return binary(OP_OR, binary(OP_AND, is_equal, has_same_sign), both_are_nan(a, b));
}

static const char *describe_value(NodeId x) {
    Graph *graph = current_trace()->graph;
    const Node *node = graph_node(graph, x);
    const Node *base = graph_node(graph, graph_view_base(graph, x));
    const char *name = node->name ? node->name : base->name;
    if (base->op == OP_INPUT && !name) {
        return arena_format(graph->arena, "the value of input %d", (int)base->index);
    }
    if (name) {
        return arena_format(graph->arena, "the value of %s", name);
    }
    return arena_format(graph->arena, "the value from %s",
                        base->source ? base->source : "a capture");
}

static void expect_elements(NodeId x, const tj_tensor *value, const void *host) {
    Graph *graph = current_trace()->graph;
    const Layout *layout = &value->layout;
    tj_tensor *seen = arena_adopt(
        graph->arena, tensor_allocate(value->dtype, device_of(x), layout->rank, layout->sizes));
    abandon_on_error(copy_from_host(seen, host));
    NodeId is_same = is_identical(widen(x), widen(graph_add_capture(graph, seen)));
    expect_word(drop_dims(reduce(OP_AMIN, is_same, UINT32_MAX), UINT32_MAX), true,
                arena_format(graph->arena, "(%s is as traced)", describe_value(x)));
}

typedef struct {
    tj_tensor *tensor;
    void *host;
} Reading;

static void read_and_guard(void *context) {
    const Reading *reading = context;
    NodeId x = trace_node_of(reading->tensor);
    for (int d = 0; d < rank_of(x); d++) {
        assume_constant(size_at(x, d), size_at(x, d)->example);
    }
    const tj_tensor *value = evaluate(x);
    abandon_on_error(copy_to_host(value, reading->host));
    if (layout_numel(&value->layout) == 1 && !dtype_is_complex(value->dtype)) {
        expect_word(drop_dims(x, UINT32_MAX), dtype_load_word(value->dtype, reading->host),
                    describe_value(x));
    } else if (layout_numel(&value->layout) > 0) {
        expect_elements(x, value, reading->host);
    }
}

static tj_status read_values(const char *function, const tj_tensor *t, void *host) {
    if (!current_trace() || (t->is_number && !t->trace)) {
        return t->trace ? fail(TJ_INVALID, "%s: a traced value is used outside its trace", function)
                        : copy_to_host(t, host);
    }
    trace_warn_once(function, "a trace guards the values that it reads: a replay in which they "
                              "differ is refused");
    tj_scope scope = tj_scope_open();
    tj_status status = trace_attempt(function, read_and_guard, &(Reading){(tj_tensor *)t, host});
    tj_scope_close(scope);
    return status;
}

static tj_status check_tensor(const char *function, const tj_tensor *t) {
    if (!t) {
        return fail_on_null(function);
    }
    return t == TJ_NONE ? fail(TJ_INVALID, "%s: the tensor is TJ_NONE", function)
                        : refuse_sparse(function, t);
}

tj_status tj_read(const tj_tensor *t, void *host, size_t bytes) {
    if (check_tensor("read", t) != TJ_OK ||
        check_data("read", host, &t->layout, t->device) != TJ_OK) {
        return tj_error_status();
    }
    if (bytes != tensor_bytes(t)) {
        return fail(TJ_INVALID, "read: %s%s takes %zu bytes, not %zu", tj_dtype_name(t->dtype),
                    layout_label(&t->layout).text, tensor_bytes(t), bytes);
    }
    return read_values("read", t, host);
}

static tj_status read_item(const char *function, const tj_tensor *t, double parts[2]) {
    if (layout_numel(&t->layout) != 1) {
        return fail(TJ_INVALID, "%s: needs one element, but got shape %s", function,
                    layout_label(&t->layout).text);
    }
    int64_t element[2] = {0};
    tj_status status = read_values(function, t, element);
    for (int part = 0; part <= dtype_is_complex(t->dtype); part++) {
        int64_t word = dtype_load_part(t->dtype, element, part);
        parts[part] = double_of_bits(dtype_convert_word(word, t->dtype, TJ_F64));
    }
    return status;
}

tj_status tj_item(const tj_tensor *t, double *value) {
    double parts[2] = {0};
    if (check_tensor("item", t) != TJ_OK ||
        check_data("item", value, &t->layout, HOST_DEVICE) != TJ_OK ||
        read_item("item", t, parts) != TJ_OK) {
        return tj_error_status();
    }
    if (parts[1] != 0) {
        return fail(TJ_INVALID, "item: the imaginary part is not 0; use tj_item_complex");
    }
    *value = parts[0];
    return TJ_OK;
}

tj_status tj_item_complex(const tj_tensor *t, double *real, double *imag) {
    double parts[2] = {0};
    if (!real || !imag) {
        return fail_on_null("item_complex");
    }
    if (check_tensor("item_complex", t) != TJ_OK || read_item("item_complex", t, parts) != TJ_OK) {
        return tj_error_status();
    }
    *real = parts[0];
    *imag = parts[1];
    return TJ_OK;
}
