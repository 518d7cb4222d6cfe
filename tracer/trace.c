#include "tracer/trace.h"

#include <stdlib.h>

#include "tracer/sparse/ports.h"

static _Thread_local Trace *innermost;

Trace *current_trace(void) {
    return innermost;
}

tj_status refuse_in_trace(const char *function, const char *reason) {
    return innermost ? fail(TJ_UNSUPPORTED, "%s: not in a trace, since %s", function, reason)
                     : TJ_OK;
}

tj_status trace_attempt(const char *op, void (*work)(void *context), void *context) {
    Error *latch = error_latch(NULL);
    innermost->op = op;
    if (innermost->graph) {
        innermost->graph->generation++;
    }
    tj_status status = attempt(work, context);
    error_latch(latch);
    if (status == TJ_OK && innermost->first_error.status == TJ_OK) {
        innermost->unmet.count = 0;
    }
    return status == TJ_OK ? TJ_OK : fail(status, "%s: %s", op, tj_error_message());
}

static void add_inputs(void *count) {
    Trace *trace = innermost;
    Graph *graph = trace->graph = graph_new(size_pool_new(&trace->arena));
    for (int i = 0; i < *(int *)count; i++) {
        const tj_tensor *example = trace->examples[i];
        Shape shape = {.rank = example->layout.rank};
        for (int d = 0; d < shape.rank; d++) {
            shape.dims[d] =
                size_symbol(graph->sizes, (Symbol){SYMBOL_DIM, i, d}, example->layout.sizes[d]);
        }
        Node input = {
            .op = OP_INPUT, .dtype = example->dtype, .device = example->device, .index = i};
        input.shape = &shape;
        NodeId id = graph_add(graph, input);
        PUSH(graph->arena, graph->inputs, id);
        trace_alias_of_source(id);
    }
}

tj_status trace_begin(Trace *trace, tj_tensor *const *examples, size_t count) {
    static _Atomic uint32_t serials;
    *trace = (Trace){.outer = innermost, .examples = examples};
    while (trace->serial == 0) {
        trace->serial = ++serials;
    }
    trace->outer_latch = error_latch(&trace->first_error);
    innermost = trace;
    return trace_attempt("trace", add_inputs, &(int){(int)count});
}

void trace_end(Trace *trace) {
    innermost = trace->outer;
    error_latch(trace->outer_latch);
    arena_free(&trace->arena);
}

void outside_trace(void (*work)(void *context), void *context) {
    Trace *trace = innermost;
    innermost = NULL;
    tj_status status = attempt(work, context);
    innermost = trace;
    abandon_on_error(status);
}

typedef struct {
    const char *op;
    bool is_first;
} Warning;

static void note_warning(void *context) {
    Warning *note = context;
    TableValue *entry = table_at_pointer(&innermost->arena, &innermost->warnings, note->op);
    note->is_first = !entry->is_set;
    entry->is_set = true;
}

void trace_warn_once(const char *op, const char *message) {
    Warning note = {op, true};
    if (attempt(note_warning, &note) == TJ_OK && note.is_first) {
        warning("%s: %s", op, message);
    }
}

Graph *trace_finish(Trace *trace, Arena *arena, const int *owners) {
    /* Resolving comes first, since it can show two outputs to be one node. */
    Graph *resolved = graph_rebuild((Rebuild){.from = trace->graph, .resolves_sizes = true});
    graph_separate_outputs(resolved, owners);
    SizeRewriter sizes = {.pool = size_pool_new(arena), .swap = symbol_import};
    return graph_rebuild((Rebuild){.from = resolved, .sizes = &sizes});
}

typedef struct {
    tj_tensor **outputs;
    size_t count;
    tj_graph *result;
    SparsePorts sparse_inputs;
} Ending;

/* Afterwards each source that was written has its `write` node as its node. */
static void record_writes(void) {
    Graph *graph = innermost->graph;
    for (int i = 0; i < innermost->sources.count; i++) {
        Alias *source = innermost->sources.items[i];
        NodeId args[] = {source->first_node, alias_read(source)};
        if (args[0] != args[1]) {
            Node write = {.op = OP_WRITE, .args = args, .arg_count = 2, .source = "write"};
            NodeId written = graph_add(graph, write);
            PUSH(graph->arena, graph->writes, written);
            source->node = written;
        }
    }
}

/* An op's result is row-major even where its last primitive is a view, such as a permute. */
static bool is_laid_out_as_new(NodeId id) {
    const Node *node = graph_node(innermost->graph, id);
    while (node->op == OP_RESHAPE) {
        node = graph_arg(innermost->graph, node, 0);
    }
    return !node_is(node, CLASS_VIEW);
}

/* `owner` is as for graph_separate_outputs. */
static NodeId output_node(tj_tensor *output, int *owner) {
    Alias *alias = trace_alias_of(output);
    Alias *storage = alias_owner(alias);
    NodeId id = alias_read(alias);
    bool is_source = node_is(graph_node(innermost->graph, storage->first_node), CLASS_SOURCE);
    *owner = is_source || (output->is_number && !output->trace) ? -1 : storage->id;
    NodeId base = storage->node;
    if (alias->family->keeps_layout && *owner >= 0) {
        Node clone = {.op = OP_CLONE, .args = &base, .arg_count = 1, .index = *owner + 1};
        base = graph_add(innermost->graph, clone);
    } else if (!is_laid_out_as_new(base)) {
        base = graph_add(innermost->graph, (Node){.op = OP_CLONE, .args = &base, .arg_count = 1});
    } else if (alias->family->write_count == 0) {
        return id;
    }
    return alias_as_view_of(alias, base);
}

static tj_tensor **all_outputs(const Ending *ending, size_t count) {
    tj_tensor **outputs = NEW(&innermost->arena, tj_tensor *, count + 1);
    for (size_t i = 0; i < count; i++) {
        outputs[i] = i < ending->count ? ending->outputs[i]
                                       : innermost->added_outputs.items[i - ending->count];
        if (!outputs[i] || outputs[i] == TJ_NONE) {
            abandon(TJ_INVALID, "the model did not set output %zu", i);
        }
    }
    return outputs;
}

static void record_outputs(void *context) {
    const Ending *ending = context;
    Graph *graph = innermost->graph;
    record_writes();
    size_t visible = ending->count + (size_t)innermost->added_outputs.count;
    size_t count = visible;
    tj_tensor **outputs = all_outputs(ending, visible);
    tj_tensor **parts = spread_parts(graph->arena, outputs, &count, &graph->sparse_outputs);
    graph->sparse_inputs = ending->sparse_inputs;
    if (count > MAX_GRAPH_PORTS) {
        abandon(TJ_UNSUPPORTED, "a graph has at most %d outputs", MAX_GRAPH_PORTS);
    }
    int *owners = NEW(graph->arena, int, count);
    for (size_t i = 0; i < count; i++) {
        tj_tensor *output = i < visible ? outputs[i] : parts[i];
        NodeId id = output_node(parts[i], &owners[i]);
        PUSH(graph->arena, graph->outputs, id);
        const char *name = table_at_pointer(graph->arena, &innermost->names, output)->pointer;
        PUSH(graph->arena, graph->output_names, name ? name : graph_node(graph, id)->name);
    }
    graph_publish(ending->result, trace_finish(innermost, &ending->result->arena, owners));
}

/* `values` has room for the inputs and, after them, the outputs. */
static tj_status record_model(tj_model *model, void *user, tj_tensor **values, Ending ending) {
    const Graph *graph = innermost->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        values[i] = trace_value_of(innermost->sources.items[i]);
    }
    join_parts("trace", &ending.sparse_inputs, values);
    if (innermost->first_error.status == TJ_OK) {
        model(values, ending.outputs, user);
    }
    const Error *first = &innermost->first_error;
    if (first->status != TJ_OK) {
        return fail(first->status, "%s", first->message);
    }
    return trace_attempt("trace", record_outputs, &ending);
}

static tj_status check_arguments(tj_model *model, tj_tensor *const *examples, size_t n_inputs,
                                 size_t n_outputs) {
    if (!model || (!examples && n_inputs > 0)) {
        return fail(TJ_INVALID, "trace: the model or the examples are NULL");
    }
    if (n_inputs > MAX_GRAPH_PORTS || n_outputs > MAX_GRAPH_PORTS) {
        return fail(TJ_UNSUPPORTED, "trace: a graph has at most %d inputs and as many outputs",
                    MAX_GRAPH_PORTS);
    }
    for (size_t i = 0; i < n_inputs; i++) {
        if (!examples[i]) {
            return fail_on_null("trace");
        }
        if (examples[i] == TJ_NONE || examples[i]->trace) {
            return fail(TJ_INVALID, "trace: example %zu is %s", i,
                        examples[i] == TJ_NONE ? "TJ_NONE"
                                               : "a traced value, used outside its trace");
        }
    }
    return TJ_OK;
}

/* The examples, with sparse ones taken apart. */
typedef struct {
    tj_tensor *const *tensors;
    size_t count;
    SparsePorts sparse;
    Arena arena;
} Examples;

static void spread_examples(void *context) {
    Examples *it = context;
    it->tensors = spread_parts(&it->arena, it->tensors, &it->count, &it->sparse);
    if (it->count > MAX_GRAPH_PORTS) {
        abandon(TJ_UNSUPPORTED, "trace: a graph has at most %d inputs", MAX_GRAPH_PORTS);
    }
}

static tj_graph *trace_model(tj_model *model, void *user, const Examples *examples,
                             size_t n_outputs) {
    size_t n_inputs = examples->count;
    tj_graph *result = calloc(1, sizeof *result);
    tj_tensor **values = calloc(n_inputs + n_outputs + 1, sizeof *values);
    tj_status status = TJ_NO_MEMORY;
    if (result && values) {
        Trace trace;
        tj_scope scope = tj_scope_open();
        status = trace_begin(&trace, examples->tensors, n_inputs);
        if (status == TJ_OK) {
            Ending ending = {values + n_inputs, n_outputs, result, examples->sparse};
            status = record_model(model, user, values, ending);
        }
        trace_end(&trace);
        tj_scope_close(scope);
    } else {
        fail(status, "trace: out of memory");
    }
    free(values);
    if (status != TJ_OK) {
        tj_graph_free(result);
        return NULL;
    }
    return result;
}

tj_graph *tj_trace(tj_model *model, void *user, tj_tensor *const *examples, size_t n_inputs,
                   size_t n_outputs) {
    if (check_arguments(model, examples, n_inputs, n_outputs) != TJ_OK) {
        return NULL;
    }
    Examples spread = {examples, n_inputs, .arena = {0}};
    bool is_spread = attempt(spread_examples, &spread) == TJ_OK;
    tj_graph *graph = is_spread ? trace_model(model, user, &spread, n_outputs) : NULL;
    arena_free(&spread.arena);
    return graph;
}

static void keep_output(void *output) {
    tj_tensor *kept = arena_adopt(&innermost->arena, tj_retain(output));
    PUSH(&innermost->arena, innermost->added_outputs, kept);
}

tj_status tj_add_output(tj_tensor *t) {
    if (!t) {
        return fail_on_null("add_output");
    }
    return innermost ? trace_attempt("add_output", keep_output, t)
                     : fail(TJ_UNSUPPORTED, "add_output: only in a trace");
}

void tj_graph_free(tj_graph *graph) {
    if (graph) {
        arena_free(&graph->arena);
        free(graph);
    }
}

static void print_graph(Text *text, const void *graph) {
    graph_print(text, graph);
}

char *tj_graph_text(const tj_graph *graph) {
    if (!graph) {
        fail_on_null("graph_text");
        return NULL;
    }
    return listing_of(print_graph, graph->graph);
}
