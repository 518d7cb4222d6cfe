#include "tracer/sparse/ports.h"

#include "ir/graph_names.h"
#include "tracer/sparse/sparse.h"

tj_tensor **spread_parts(Arena *arena, tj_tensor *const *tensors, size_t *count,
                         SparsePorts *ports) {
    size_t given = *count;
    tj_tensor **spread = NEW(arena, tj_tensor *, 3 * given + 1);
    for (size_t i = 0; i < given; i++) {
        spread[i] = tensors[i];
        if (tj_is_sparse(tensors[i])) {
            const SparseParts *parts = tensors[i]->sparse;
            PUSH(arena, *ports, (SparsePort){(int)i, (int)*count, parts->is_coalesced});
            spread[i] = parts->values;
            spread[(*count)++] = parts->indices;
            spread[(*count)++] = parts->extent;
        }
    }
    return spread;
}

tj_status join_parts(const char *function, const SparsePorts *ports, tj_tensor **tensors) {
    for (int i = 0; i < ports->count; i++) {
        SparsePort port = ports->items[i];
        if (tj_is_sparse(tensors[port.values])) {
            continue;
        }
        SparseParts parts = {.values = tensors[port.values],
                             .indices = tensors[port.indices],
                             .extent = tensors[port.indices + 1],
                             .is_coalesced = port.is_coalesced};
        tensors[port.values] = sparse_from_parts(function, parts);
        if (!tensors[port.values]) {
            return tj_error_status();
        }
    }
    return TJ_OK;
}

static const SparsePort *find_sparse_input(const Graph *graph, size_t input) {
    for (int i = 0; i < graph->sparse_inputs.count; i++) {
        if (graph->sparse_inputs.items[i].values == (int)input) {
            return &graph->sparse_inputs.items[i];
        }
    }
    return NULL;
}

static int sparse_dim_of(const Graph *graph, const SparsePort *port) {
    return graph_node(graph, graph->inputs.items[port->indices + 1])->shape->rank - 1;
}

/* The model may have asked whether it is coalesced, so that must not change either way. */
bool input_has_layout(const Graph *graph, size_t input, const tj_tensor *t) {
    const SparsePort *port = find_sparse_input(graph, input);
    if (!port || !tj_is_sparse(t)) {
        return !port && !tj_is_sparse(t);
    }
    bool is_trivially_coalesced = !t->trace && t->sparse->values->layout.sizes[0] < 2;
    return tj_sparse_dim(t) == sparse_dim_of(graph, port) &&
           (t->sparse->is_coalesced == port->is_coalesced || is_trivially_coalesced);
}

static const char *layout_text(Arena *arena, int sparse_dim, bool is_coalesced) {
    return arena_format(arena, "%s with %d sparse dimensions",
                        is_coalesced ? "coalesced" : "uncoalesced", sparse_dim);
}

static void refuse_layout(Arena *arena, const Graph *graph, size_t input, const tj_tensor *t) {
    const SparsePort *port = find_sparse_input(graph, input);
    abandon(TJ_GUARD_FAILED, "guard failed: input %s must be %s, but is %s",
            graph_input_names(arena, graph)[input],
            port ? layout_text(arena, sparse_dim_of(graph, port), port->is_coalesced) : "dense",
            t->sparse ? layout_text(arena, tj_sparse_dim(t), t->sparse->is_coalesced) : "dense");
}

tj_tensor **spread_inputs(const char *function, Arena *arena, const Graph *graph,
                          tj_tensor *const *inputs, size_t count) {
    for (size_t i = 0; i < count; i++) {
        abandon_on_error(check_operands(&(Call){function, TENSORS(inputs[i])}));
        if (!input_has_layout(graph, i, inputs[i])) {
            refuse_layout(arena, graph, i, inputs[i]);
        }
    }
    return spread_parts(arena, inputs, &count, &(SparsePorts){0});
}

typedef struct {
    const char *function;
    const Graph *graph;
    const Ports *given;
    Ports spread;
    Arena arena;
} Spreading;

static void spread_ports(void *context) {
    Spreading *work = context;
    const Ports *given = work->given;
    Ports *spread = &work->spread;
    spread->n_inputs = given->n_inputs + hidden_port_count(&work->graph->sparse_inputs);
    spread->inputs =
        spread_inputs(work->function, &work->arena, work->graph, given->inputs, given->n_inputs);
    spread->n_outputs = (size_t)work->graph->outputs.count;
    spread->outputs = NEW(&work->arena, tj_tensor *, spread->n_outputs + 1);
    for (size_t i = 0; i < given->n_outputs && given->outputs; i++) {
        spread->outputs[i] = given->outputs[i];
    }
}

tj_status call_on_parts(const char *function, const Graph *graph, size_t input_count,
                        const Ports *ports, DenseCall *call, void *context) {
    size_t n_inputs = input_count - hidden_port_count(&graph->sparse_inputs);
    size_t n_outputs = visible_output_count(graph);
    if (ports->n_inputs != n_inputs || ports->n_outputs != n_outputs) {
        return fail(TJ_INVALID, "%s: there are %zu inputs and %zu outputs, not %zu and %zu",
                    function, n_inputs, n_outputs, ports->n_inputs, ports->n_outputs);
    }
    if (!ports->inputs && n_inputs > 0) {
        return fail_on_null(function);
    }
    Spreading work = {function, graph, .given = ports};
    tj_status status = attempt(spread_ports, &work);
    status = status == TJ_OK ? call(context, &work.spread) : status;
    if (status == TJ_OK && ports->outputs) {
        status = join_parts(function, &graph->sparse_outputs, work.spread.outputs);
    }
    for (size_t i = 0; i < n_outputs && ports->outputs && status == TJ_OK; i++) {
        /* tj_run_into's array is constant. */
        if (ports->outputs[i] != work.spread.outputs[i]) {
            ports->outputs[i] = work.spread.outputs[i];
        }
    }
    arena_free(&work.arena);
    return status;
}
