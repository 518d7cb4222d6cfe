/* From a traced graph to the one that a program compiles. */
#include <inttypes.h>

#include "codegen/freeze.h"
#include "runtime/copy.h"
#include "runtime/debug.h"
#include "runtime/device.h"

Graph *graph_import(Arena *arena, const Graph *graph) {
    SizeRewriter sizes = {.pool = size_pool_new(arena), .swap = symbol_import};
    return graph_rebuild((Rebuild){.from = graph, .sizes = &sizes});
}

static void show(DebugTopic topic, const char *stage, const Graph *graph) {
    if (debug_enabled(topic)) {
        Text text = {.arena = graph->arena};
        graph_print(&text, graph);
        debug_print(topic, "%s\n%s", stage, text_string(&text));
    }
}

static const Size *size_named(const Graph *graph, const char *name) {
    Text others = {.arena = graph->arena};
    for (int i = 0; i < graph->sizes->all.count; i++) {
        const Size *size = graph->sizes->all.items[i];
        if (size->kind != SIZE_SYMBOL) {
            continue;
        }
        const char *own = size_string(graph->arena, size);
        if (strcmp(own, name) == 0) {
            return size;
        }
        text_add(&others, "%s%s", others.length ? ", " : "", own);
    }
    abandon(TJ_INVALID, "compile: there is no size \"%s\" to pin; the graph has %s", name,
            others.length ? text_string(&others) : "none");
}

static const Size *pinned_size(const Graph *graph, PinnedSize pin) {
    if (pin.name) {
        return size_resolve(size_named(graph, pin.name));
    }
    if (pin.input >= (size_t)graph->inputs.count) {
        abandon(TJ_OUT_OF_RANGE,
                "compile: a size of input %zu is pinned, but the graph has %d inputs", pin.input,
                graph->inputs.count);
    }
    const Shape *shape = graph_node(graph, graph->inputs.items[pin.input])->shape;
    if (pin.dim < -shape->rank || pin.dim >= shape->rank) {
        abandon(TJ_OUT_OF_RANGE, "compile: dimension %d of input %zu is pinned, but it has rank %d",
                pin.dim, pin.input, shape->rank);
    }
    return size_resolve(shape->dims[pin.dim < 0 ? pin.dim + shape->rank : pin.dim]);
}

static bool is_free_dim(const Graph *graph, const Size *size) {
    Symbol symbol = size->symbol;
    return size->kind == SIZE_SYMBOL && symbol.kind == SYMBOL_DIM &&
           graph_node(graph, graph->inputs.items[symbol.index])->shape->dims[symbol.dim] == size;
}

static Graph *apply_equalities(Graph *graph, const char *origin) {
    for (int i = 0; i < graph->guards.count; i++) {
        if (size_is(size_resolve(guard_holds(&graph->guards.items[i])), 0)) {
            Text text = {.arena = graph->arena};
            guard_print(&text, &graph->guards.items[i]);
            abandon(TJ_INVALID, "compile: with %s no run can pass the guard %s, from %s", origin,
                    text_string(&text), graph->guards.items[i].source);
        }
    }
    return graph_rebuild(
        (Rebuild){.from = graph, .resolves_sizes = true, .keeps_outputs_apart = true});
}

/* A trace has applied its equalities already; a graph that was written by hand has not. */
static Graph *tie_equal_dims(Graph *graph) {
    for (int i = 0; i < graph->guards.count; i++) {
        const Guard *guard = &graph->guards.items[i];
        const Size *left = size_resolve(guard->left);
        const Size *right = size_resolve(guard->right);
        int free_dims = is_free_dim(graph, left) + is_free_dim(graph, right);
        int constants = (left->kind == SIZE_CONSTANT) + (right->kind == SIZE_CONSTANT);
        if (guard->relation == RELATION_EQ && left != right && free_dims > 0 &&
            free_dims + constants == 2 && left->low >= 0 && right->low >= 0) {
            size_assume_equal(left, right);
        }
    }
    return graph->sizes->epoch ? apply_equalities(graph, "the other guards") : graph;
}

static Graph *pin_sizes(Graph *graph, const tj_compile_options *options) {
    for (size_t i = 0; i < options->pin_count; i++) {
        const Size *size = pinned_size(graph, options->pins[i]);
        const Size *value = size_constant(graph->sizes, options->pins[i].value);
        if (graph_add_guard(graph, (Guard){RELATION_EQ, size, value, .source = "a pinned size"})) {
            size_assume_equal(size, value);
        }
    }
    return apply_equalities(graph, "these pinned sizes");
}

/* The device of the graph's work: a GPU if it has one. Host scalars go with any. */
static tj_device traced_device(const Graph *graph) {
    const Node *chosen = NULL;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        if (node->op == OP_TO && node->device.type != TJ_CUDA) {
            node = graph_arg(graph, node, 0);
        } else if (node->op == OP_INPUT || node_is_host_scalar(node)) {
            continue;
        }
        if (node->device.type == TJ_CUDA) {
            return node->device;
        }
        chosen = !chosen || node->device.type == TJ_META ? node : chosen;
    }
    for (int i = 0; !chosen && i < graph->outputs.count; i++) {
        const Node *output = graph_node(graph, graph->outputs.items[i]);
        chosen = node_is_host_scalar(output) ? NULL : output;
    }
    return chosen ? chosen->device : HOST_DEVICE;
}

static bool is_packed_on_host(const tj_tensor *t) {
    return t->device.type == TJ_CPU && layout_is_row_major(&t->layout) &&
           (uintptr_t)t->data % VECTOR_ACCESS_BYTES == 0;
}

/* The weights of a program that does not run here wait on the host, packed as on the device. */
static void move_capture(tj_program *program, Graph *graph, const Node *node) {
    tj_tensor **capture = &graph->captures.items[node->index];
    bool runs = program_can_run(program);
    bool is_meta = (*capture)->device.type == TJ_META;
    program->has_meta_captures |= is_meta;
    if (is_meta || (!runs && is_packed_on_host(*capture))) {
        return;
    }
    tj_device device = runs ? program->device : HOST_DEVICE;
    tj_tensor *copy = arena_adopt(graph->arena, copy_to_device(*capture, device));
    copy->is_frozen = copy->is_loaded = (*capture)->is_frozen;
    *capture = copy;
}

/* A loaded graph's captures lie on the host, whichever device it was traced on. */
static void move_captures(tj_program *program, Graph *graph) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        if (node->op == OP_CAPTURE &&
            !device_equal(graph->captures.items[node->index]->device, node->device)) {
            move_capture(program, graph, node);
        }
    }
}

static void move_to_device(const tj_program *program, Graph *graph, tj_device from) {
    tj_device to = program->device;
    const bool *is_size = graph_size_inputs(graph->arena, graph);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        Node *node = &graph->nodes.items[id];
        bool is_argument =
            node_is_host_scalar(node) && (from.type != TJ_CPU || node->op != OP_INPUT);
        if (is_argument || (node->op == OP_INPUT && is_size[node->index])) {
            continue;
        }
        node->device = to;
    }
}

static Graph *place_on_device(tj_program *program, Graph *graph,
                              const tj_compile_options *options) {
    tj_device from = traced_device(graph);
    program->is_from_meta = from.type == TJ_META;
    program->device = options->has_device    ? options->device
                      : from.type == TJ_META ? HOST_DEVICE
                                             : from;
    StagingRequest request = {.device = program->device,
                              .keeps_devices = !options->has_device && from.type != TJ_META,
                              .lasting = program->is_library ? NULL : &program->arena};
    if (!request.keeps_devices) {
        move_to_device(program, graph, from);
    }
    graph = stage_graph(graph, request, &program->staging);
    move_captures(program, graph);
    return graph;
}

/* What the target's passes do to the weights is then done once, for all of the program's plans. */
static Graph *fold_frozen(tj_program *program, Graph *graph) {
    Target target = program_target(program);
    const int *owners = graph_output_owners(graph);
    const Graph *adapted = adapt_to_target(merge_projections(fold_scales(graph), target), target);
    program->is_frozen = true;
    Graph *folded = evaluate_frozen(pack_matmuls(adapted, target), owners, program);
    show(DEBUG_PASSES, "after freezing", folded);
    return folded;
}

typedef struct {
    tj_program *program;
    const Graph *traced;
    const tj_compile_options *options;
    Arena scratch;
} Preparation;

static void prepare(void *context) {
    Preparation *work = context;
    Graph *graph = graph_import(&work->scratch, work->traced);
    graph_verify(graph);
    show(DEBUG_GRAPH, "as traced", graph);
    graph = tie_equal_dims(graph);
    if (work->options->pin_count > 0) {
        graph = pin_sizes(graph, work->options);
    }
    if (work->options->freezes) {
        graph = freeze_captures(graph);
    }
    graph = erase_detach(place_on_device(work->program, graph, work->options));
    show(DEBUG_PASSES, "after erasing detach", graph);
    graph = simplify(graph);
    show(DEBUG_PASSES, "after simplifying", graph);
    if (work->options->freezes) {
        graph = fold_frozen(work->program, graph);
    }
    work->program->graph = graph_import(&work->program->arena, graph);
}

void program_prepare(tj_program *program, const Graph *traced, const tj_compile_options *options) {
    Preparation work = {program, traced, options, {0}};
    tj_status status = attempt(prepare, &work);
    arena_free(&work.scratch);
    abandon_on_error(status);
}
