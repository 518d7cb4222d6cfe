/* Computing the frozen values that runs read, with one more program. */
#include "codegen/freeze.h"
#include "runtime/copy.h"
#include "runtime/cuda.h"
#include "runtime/debug.h"
#include "runtime/device.h"

static tj_tensor *capture_of(const Graph *graph, NodeId id) {
    const Node *node = graph_node(graph, id);
    return node->op == OP_CAPTURE ? graph->captures.items[node->index] : NULL;
}

/* A graph with no inputs, whose outputs are the results, each in row-major memory of its own. */
static const Graph *graph_of_results(Graph *graph, const NodeList *results) {
    Graph wanted = {0};
    for (int i = 0; i < results->count; i++) {
        NodeId value = results->items[i];
        const tj_tensor *capture = capture_of(graph, value);
        if (capture) {
            Layout stored = without_repeats(capture->layout);
            tj_tensor *part = arena_adopt(graph->arena, tensor_view(capture, &stored, 0));
            value = graph_add_capture_on(graph, part, graph_node(graph, value)->device);
        }
        Node clone = {.op = OP_CLONE, .args = &value, .arg_count = 1, .source = "freeze"};
        clone.index = MAX_GRAPH_PORTS + graph->nodes.count; /* passes keep a numbered clone */
        PUSH(graph->arena, wanted.outputs, graph_add(graph, clone));
    }
    wanted.sizes = graph->sizes;
    wanted.nodes = graph->nodes;
    wanted.captures = graph->captures;
    return graph_rebuild((Rebuild){.from = &wanted});
}

static void free_program(void *program) {
    tj_program_free(program);
}

static tj_tensor **run_once(const Graph *graph, tj_device device) {
    tj_program *program =
        program_new(graph, &(tj_compile_options){.has_device = true, .device = device}, NULL);
    if (!program) {
        abandon(tj_error_status(), "%s", tj_error_message());
    }
    arena_own(graph->arena, free_program, program);

    const Plan *plan = &program->variants->plan;
    int64_t *values = NEW(graph->arena, int64_t, plan->slot_count);
    tj_tensor **outputs = NEW(graph->arena, tj_tensor *, plan->output_count);
    if (!plan_evaluate(plan, NULL, 0, values)) {
        abandon_on_error(plan_explain(plan, 0, values));
    }
    abandon_on_error(plan_execute(plan, NULL, values, outputs, NULL, true));
    return outputs;
}

typedef struct {
    tj_tensor **items;
    int count;
} Outputs;

static void release_outputs(void *resource) {
    const Outputs *outputs = resource;
    for (int i = 0; i < outputs->count; i++) {
        tj_release(outputs->items[i]);
    }
}

/* A program that does not run here keeps its weights on the host. */
static tj_tensor **compute(Graph *graph, const NodeList *results, const tj_program *program) {
    tj_device device = program_can_run(program) ? program->device : HOST_DEVICE;
    Outputs *outputs = NEW(graph->arena, Outputs, 1);
    arena_own(graph->arena, release_outputs, outputs);
    /* A GPU's kernel reads frozen weights without waiting for the one that may have made them. */
    abandon_on_error(tj_synchronize(device));
    *outputs = (Outputs){run_once(graph_of_results(graph, results), device), results->count};
    /* Any stream may read the results from now on, and the caller may change the originals. */
    abandon_on_error(tj_synchronize(device));
    return outputs->items;
}

static tj_tensor *as_capture(const Graph *graph, NodeId id, const tj_tensor *result) {
    const tj_tensor *original = capture_of(graph, id);
    Layout layout = result->layout;
    for (int d = 0; original && d < layout.rank; d++) {
        layout.sizes[d] = original->layout.sizes[d];
        layout.strides[d] = layout.sizes[d] == result->layout.sizes[d] ? layout.strides[d] : 0;
    }
    tj_tensor *capture = arena_adopt(graph->arena, tensor_view(result, &layout, 0));
    capture->is_frozen = capture->is_loaded = true;
    return capture;
}

/* A plain copy needs no kernel, of which each size would have its own. */
static tj_tensor *copy_of(Arena *arena, const tj_tensor *t) {
    tj_tensor *copy =
        arena_adopt(arena, tensor_allocate(t->dtype, t->device, t->layout.rank, t->layout.sizes));
    if (t->device.type == TJ_CUDA) {
        abandon_on_error(cuda_copy_and_wait(t->device.index, copy->data, t->data, tensor_bytes(t)));
    } else {
        abandon_on_error(copy_to_host(t, copy->data));
    }
    return copy;
}

/* It takes effect when the graph is rebuilt. */
static void replace_by_capture(Graph *graph, NodeId id, const tj_tensor *value) {
    tj_tensor *capture = as_capture(graph, id, value);
    Node *node = &graph->nodes.items[id];
    node->op = OP_CAPTURE;
    node->arg_count = 0;
    node->index = PUSH(graph->arena, graph->captures, capture);
}

static void replace_results(Graph *graph, const NodeList *results, const tj_program *program) {
    NodeList computed = {0};
    for (int i = 0; i < results->count; i++) {
        const tj_tensor *capture = capture_of(graph, results->items[i]);
        if (capture && layout_is_row_major(&capture->layout)) {
            replace_by_capture(graph, results->items[i], copy_of(graph->arena, capture));
        } else {
            PUSH(graph->arena, computed, results->items[i]);
        }
    }
    tj_tensor **values = computed.count > 0 ? compute(graph, &computed, program) : NULL;
    for (int i = 0; i < computed.count; i++) {
        replace_by_capture(graph, computed.items[i], values[i]);
    }
}

Graph *evaluate_frozen(const Graph *original, const int *owners, const tj_program *program) {
    double start = debug_clock_us();
    Graph *graph = graph_rebuild((Rebuild){.from = original});
    NodeList results = choose_frozen_results(graph, program);
    replace_results(graph, &results, program);
    graph = graph_rebuild((Rebuild){.from = graph});
    graph_separate_outputs(graph, owners);
    debug_print(DEBUG_TIME, "%10.1f us  freezing %d values", debug_clock_us() - start,
                results.count);
    return graph;
}
