/* Records a finished graph into the current trace. */
#include <tracejit/graph.h>

#include <inttypes.h>

#include "runtime/device.h"
#include "tracer/ops/build.h"
#include "tracer/sparse/ports.h"

typedef struct {
    const tj_graph *callee;
    tj_tensor *const *inputs;
    tj_tensor **outputs;
    SizeRewriter sizes;
    const tj_tensor *placed; /* an argument whose device the callee's work moves to, or NULL */
    bool keeps_devices;      /* since the callee names them */
    NodeId *copies;
    const Size **measured; /* by the callee's measure */
} Splice;

static const Size *value_of_argument(tj_tensor *argument) {
    const Node *node = graph_node(current_trace()->graph, trace_node_of(argument));
    if (node->op == OP_SIZE || node->op == OP_CONSTANT) {
        return node->op == OP_SIZE ? node->size : number_as_size(node->word);
    }
    tj_size value = tj_size_from(argument);
    abandon_on_error(size_has_failed(value) ? tj_error_status() : TJ_OK);
    return trace_size_of(value);
}

static const Size *swap_for_argument(SizeRewriter *rewriter, const Size *symbol) {
    const Splice *splice = rewriter->context;
    if (symbol->symbol.kind == SYMBOL_MEASURED) {
        return splice->measured[symbol->symbol.index];
    }
    tj_tensor *argument = splice->inputs[symbol->symbol.index];
    if (symbol->symbol.kind == SYMBOL_STRIDE) {
        Alias *alias = trace_alias_of(argument);
        if (symbol->symbol.dim == STORAGE_OFFSET) {
            return alias_locate_surely(alias, LOCATE_STORAGE).placement.offset;
        }
        const Shape *strides = alias_strides(alias);
        guard_sharing_above(alias);
        return strides->dims[symbol->symbol.dim];
    }
    if (symbol->symbol.kind == SYMBOL_DIM && argument->is_number) {
        return number_as_size(1);
    }
    return symbol->symbol.kind == SYMBOL_DIM ? size_at(trace_node_of(argument), symbol->symbol.dim)
                                             : value_of_argument(argument);
}

static const Size *translate(Splice *splice, const Size *size) {
    return size_resolve(size_rewrite(&splice->sizes, size));
}

static void require_representable(const Size *value, tj_dtype dtype, const char *name) {
    if (dtype != TJ_I64 && !(assume_at_least(value, dtype_lowest(dtype)) &&
                             assume(value, RELATION_LE, number_as_size(dtype_highest(dtype))))) {
        abandon(TJ_GUARD_FAILED, "input %s is %s, which cannot hold %" PRId64, name,
                tj_dtype_name(dtype), value->example);
    }
}

static void check_argument(Splice *splice, int index, bool is_size) {
    const Graph *callee = splice->callee->graph;
    const Node *input = graph_node(callee, callee->inputs.items[index]);
    const char *name = splice->callee->input_names[index];
    tj_tensor *argument = splice->inputs[index];
    NodeId id = trace_node_of(argument);
    if (is_size && argument->is_number && argument->dtype == TJ_I64) {
        require_representable(value_of_argument(argument), input->dtype, name);
        return;
    }
    if (dtype_of(id) != input->dtype || rank_of(id) != input->shape->rank) {
        abandon(TJ_GUARD_FAILED, "input %s must be %s of rank %d, but is %s%s", name,
                tj_dtype_name(input->dtype), input->shape->rank, tj_dtype_name(dtype_of(id)),
                describe(id));
    }
    if (node_is_host_scalar(graph_node(current_trace()->graph, id)) || is_size) {
        return;
    }
    if (splice->keeps_devices) {
        if (!device_equal(input->device, argument->device)) {
            abandon(TJ_GUARD_FAILED,
                    "input %s must be on %s, since the graph copies between devices, but is on %s",
                    name, device_label(input->device).text, device_label(argument->device).text);
        }
        return;
    }
    if (splice->placed && !device_equal(splice->placed->device, argument->device)) {
        abandon(TJ_INVALID, "needs tensors on one device, but got %s and %s",
                device_label(splice->placed->device).text, device_label(argument->device).text);
    }
    splice->placed = argument;
}

static void assume_guard(Splice *splice, const Guard *guard) {
    Trace *trace = current_trace();
    const Size *left = translate(splice, guard->left);
    const Size *right = translate(splice, guard->right);
    trace->op = graph_intern_text(trace->graph, guard->source);
    if (!assume(left, guard->relation, right)) {
        Text text = {.arena = &trace->arena};
        guard_print(&text, guard);
        abandon(TJ_GUARD_FAILED, "%s needs %s, but the two sides are %" PRId64 " and %" PRId64,
                guard->source, text_string(&text), left->example, right->example);
    }
}

/* The caller's tensor that a source of the callee stands for. */
static Alias *alias_of_source(const Splice *splice, const Node *source) {
    if (source->op == OP_INPUT) {
        return trace_alias_of(splice->inputs[source->index]);
    }
    bool moves = splice->placed && !node_is_host_scalar(source);
    tj_tensor *tensor = splice->callee->graph->captures.items[source->index];
    return trace_alias_of_source(graph_add_capture_on(
        current_trace()->graph, tensor, moves ? splice->placed->device : source->device));
}

static NodeId copy_node(Splice *splice, const Node *original) {
    Graph *graph = current_trace()->graph;
    Shape shape = *original->shape;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = translate(splice, shape.dims[d]);
    }
    if (original->op == OP_INPUT) {
        /* The callee's expands repeat only the sizes that are written as 1. */
        current_trace()->op = "graph_call";
        return reshape(cast(trace_node_of(splice->inputs[original->index]), original->dtype),
                       &shape);
    }
    Node node = *original;
    if (splice->placed && !node_is_host_scalar(original)) {
        node.device = splice->placed->device;
    }
    if (node.op == OP_CAPTURE) {
        return alias_read(alias_of_source(splice, original));
    }
    if (node.op == OP_WRITE) {
        return splice->copies[node.args[1]];
    }
    NodeId *args = NEW(graph->arena, NodeId, node.arg_count);
    for (int i = 0; i < node.arg_count; i++) {
        args[i] = splice->copies[node.args[i]];
    }
    Shape strides = node.op == OP_AS_STRIDED ? *node.strides : (Shape){0};
    for (int d = 0; d < strides.rank; d++) {
        strides.dims[d] = translate(splice, strides.dims[d]);
    }
    if (node.op == OP_AS_STRIDED) {
        node.strides = &strides;
    }
    node.args = args;
    node.shape = &shape;
    node.size = node.size ? translate(splice, node.size) : NULL;
    node.source = graph_intern_text(graph, node.source);
    node.name = NULL;
    /* The outer trace keeps its own outputs apart, by their owners. */
    node.index = node.op == OP_CLONE ? 0 : node.index;
    return graph_add(graph, node);
}

static void assume_guards(Splice *splice, int stage) {
    const Graph *callee = splice->callee->graph;
    for (int i = 0; i < callee->guards.count; i++) {
        if (guard_stage(&callee->guards.items[i]) == stage) {
            assume_guard(splice, &callee->guards.items[i]);
        }
    }
}

/* Looks the symbol up without adding it, since other threads may be reading the callee. */
static int64_t example_of_measure(const Graph *callee, const Node *measure) {
    for (int i = 0; i < callee->sizes->all.count; i++) {
        const Size *size = callee->sizes->all.items[i];
        if (size->kind == SIZE_SYMBOL && size->stage == measure->index + 1) {
            return size->example;
        }
    }
    return 0;
}

static NodeId copy_read(Splice *splice, const Node *original) {
    Graph *graph = current_trace()->graph;
    if (original->op == OP_EXPECT) {
        NodeId expectation = copy_node(splice, original);
        PUSH(graph->arena, graph->reads, expectation);
        return expectation;
    }
    const Size *on_meta = number_as_size(example_of_measure(splice->callee->graph, original));
    splice->measured[original->index] = trace_measure(splice->copies[original->args[0]], on_meta);
    assume_guards(splice, (int)original->index + 1);
    return graph->reads.items[graph->reads.count - 1];
}

static void copy_nodes(Splice *splice) {
    const Graph *callee = splice->callee->graph;
    Graph *graph = current_trace()->graph;
    splice->copies = NEW(graph->arena, NodeId, callee->nodes.count);
    for (NodeId id = 0; id < callee->nodes.count; id++) {
        const Node *original = graph_node(callee, id);
        splice->copies[id] = (node_is_read(original) ? copy_read : copy_node)(splice, original);
        Node *copy = &graph->nodes.items[splice->copies[id]];
        if (original->op != OP_INPUT && !copy->name) {
            copy->name = arena_string(graph->arena, original->name);
        }
    }
}

/* The callee takes a tensor that it writes to be apart from all that it reads. */
static void refuse_shared_storage(const Splice *splice, const Node *written) {
    const Graph *callee = splice->callee->graph;
    const Family *family = alias_of_source(splice, written)->family;
    for (NodeId id = 0; id < callee->nodes.count; id++) {
        const Node *other = graph_node(callee, id);
        if (node_is(other, CLASS_SOURCE) && other != written &&
            alias_of_source(splice, other)->family == family) {
            abandon(TJ_INVALID, "a tensor that the graph writes to shares storage with another");
        }
    }
}

static void copy_writes(const Splice *splice) {
    const Graph *callee = splice->callee->graph;
    for (int i = 0; i < callee->writes.count; i++) {
        NodeId write = callee->writes.items[i];
        const Node *target = graph_arg(callee, graph_node(callee, write), 0);
        if (target->op == OP_INPUT && splice->inputs[target->index]->is_number) {
            abandon(TJ_INVALID, "cannot write to a number");
        }
        refuse_shared_storage(splice, target);
        alias_write(alias_of_source(splice, target), splice->copies[write]);
    }
}

/* What the views that make an output start from: an argument, a capture or a new tensor. */
static Alias *alias_of_base(const Splice *splice, NodeId id, Table *made) {
    const Graph *callee = splice->callee->graph;
    const Node *base = graph_node(callee, id);
    if (node_is_callers_memory(base)) {
        return alias_of_source(splice, base->op == OP_WRITE ? graph_arg(callee, base, 0) : base);
    }
    Trace *trace = current_trace();
    TableValue *entry = table_at(&trace->arena, made, &(int64_t){id}, 1);
    if (!entry->is_set) {
        NodeId twin = graph_add_twin(trace->graph, splice->copies[id]);
        Alias *alias = alias_new(twin, NULL, SHARES_NOTHING);
        alias->family->keeps_layout = base->op == OP_CLONE && base->index != 0;
        *entry = (TableValue){.is_set = true, .index = alias->id};
    }
    return trace->aliases.items[entry->index];
}

static Sharing sharing_of(Op view) {
    if (view == OP_RESHAPE) {
        return SHARES_IF_STRIDES_ALLOW;
    }
    return view == OP_DETACH ? SHARES_BUT_DETACHED : SHARES_ALWAYS;
}

/* Outputs share storage with each other, and with the arguments, as they did in the callee. */
static Alias *alias_of_output(Splice *splice, NodeId output, Table *made) {
    const Graph *callee = splice->callee->graph;
    Graph *graph = current_trace()->graph;
    LIST(NodeId) views = {0};
    for (; node_is(graph_node(callee, output), CLASS_VIEW);
         output = graph_node(callee, output)->args[0]) {
        PUSH(graph->arena, views, output);
    }
    Alias *alias = alias_of_base(splice, output, made);
    while (views.count > 0) {
        const Node *view = graph_node(callee, views.items[--views.count]);
        splice->copies[view->args[0]] = alias_read(alias);
        alias = alias_new(copy_node(splice, view), alias, sharing_of(view->op));
    }
    /* Each output is a tensor of its own, with its own gradient. */
    return alias_new(graph_add_twin(graph, alias_read(alias)), alias, SHARES_ALWAYS);
}

static void splice_graph(void *context) {
    Splice *splice = context;
    const Graph *callee = splice->callee->graph;
    splice->sizes = (SizeRewriter){current_trace()->graph->sizes, swap_for_argument, splice, {0}};
    for (NodeId id = 0; id < callee->nodes.count; id++) {
        splice->keeps_devices |= graph_node(callee, id)->op == OP_TO;
    }
    const bool *is_size = graph_size_inputs(&current_trace()->arena, callee);
    for (int i = 0; i < callee->inputs.count; i++) {
        check_argument(splice, i, is_size[i]);
    }
    splice->measured = NEW(&current_trace()->arena, const Size *, graph_measure_count(callee));
    assume_guards(splice, 0);
    copy_nodes(splice);
    copy_writes(splice);

    /* The caller may pass one array for both, so the inputs are read before any is replaced. */
    tj_tensor **results = NEW(&current_trace()->arena, tj_tensor *, callee->outputs.count);
    Table made = {0};
    for (int i = 0; i < callee->outputs.count; i++) {
        NodeId output = callee->outputs.items[i];
        results[i] = trace_value_of(alias_of_output(splice, output, &made));
        abandon_on_error(results[i] ? TJ_OK : tj_error_status());
    }
    for (int i = 0; i < callee->outputs.count; i++) {
        splice->outputs[i] = results[i];
    }
}

static tj_status check_call(const Splice *splice, size_t n_inputs, size_t n_outputs) {
    const tj_graph *graph = splice->callee;
    if (!graph || (n_inputs > 0 && !splice->inputs) || (n_outputs > 0 && !splice->outputs)) {
        return fail_on_null("graph_call");
    }
    if (n_inputs != tj_graph_input_count(graph) || n_outputs != tj_graph_output_count(graph)) {
        return fail(TJ_INVALID,
                    "graph_call: the graph has %zu inputs and %zu outputs, not %zu and %zu",
                    tj_graph_input_count(graph), tj_graph_output_count(graph), n_inputs, n_outputs);
    }
    for (size_t i = 0; i < n_inputs; i++) {
        if (!splice->inputs[i]) {
            return fail_on_null("graph_call");
        }
        if (splice->inputs[i] == TJ_NONE) {
            return fail(TJ_INVALID, "graph_call: input %s is TJ_NONE", graph->input_names[i]);
        }
    }
    if (!current_trace()) {
        return fail(TJ_UNSUPPORTED,
                    "graph_call: only in a trace; outside one, use tj_compile and tj_run");
    }
    return TJ_OK;
}

static tj_status splice_dense(void *context, const Ports *ports) {
    Splice *splice = context;
    splice->inputs = ports->inputs;
    splice->outputs = ports->outputs;
    return trace_attempt("graph_call", splice_graph, splice);
}

tj_status tj_graph_call(const tj_graph *graph, tj_tensor *const *inputs, size_t n_inputs,
                        tj_tensor **outputs, size_t n_outputs) {
    Splice splice = {graph, inputs, .outputs = outputs};
    tj_status status = check_call(&splice, n_inputs, n_outputs);
    if (status == TJ_OK) {
        status =
            call_on_parts("graph_call", graph->graph, (size_t)graph->graph->inputs.count,
                          &(Ports){inputs, n_inputs, outputs, n_outputs}, splice_dense, &splice);
    }
    for (size_t i = 0; status != TJ_OK && outputs && i < n_outputs; i++) {
        outputs[i] = NULL;
    }
    return status;
}
