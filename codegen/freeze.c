/* Which captures freeze, and which values are worth computing ahead of the runs. */
#include "codegen/freeze.h"

#include "runtime/copy.h"
#include "runtime/debug.h"
#include "runtime/device.h"

/* A value this small is kept even if it only repeats a few elements. */
enum {
    FEW_ELEMENTS = 1 << 12
};

typedef LIST(const tj_tensor *) Tensors;

/* The captures that the caller will see change, or may change through an output. */
static Tensors find_live_captures(const Graph *graph) {
    Tensors live = {0};
    for (int i = 0; i < graph->writes.count + graph->outputs.count; i++) {
        int output = i - graph->writes.count;
        NodeId id = output < 0 ? graph_node(graph, graph->writes.items[i])->args[0]
                               : graph_view_base(graph, graph->outputs.items[output]);
        const Node *node = graph_node(graph, id);
        if (node->op == OP_CAPTURE) {
            PUSH(graph->arena, live, graph->captures.items[node->index]);
        }
    }
    return live;
}

static bool may_freeze(const tj_tensor *capture, const Tensors *live) {
    for (int i = 0; i < live->count; i++) {
        if (capture == live->items[i] || tensors_may_overlap(capture, live->items[i])) {
            return false;
        }
    }
    return capture->device.type != TJ_META;
}

Graph *freeze_captures(Graph *graph) {
    Tensors live = find_live_captures(graph);
    Table handles = {0};
    for (int i = 0; i < graph->captures.count; i++) {
        tj_tensor **capture = &graph->captures.items[i];
        TableValue *handle = table_at_pointer(graph->arena, &handles, *capture);
        if (!handle->pointer && may_freeze(*capture, &live)) {
            tj_tensor *own =
                arena_adopt(graph->arena, tensor_view(*capture, &(*capture)->layout, 0));
            own->is_frozen = true;
            own->is_loaded = (*capture)->is_loaded;
            handle->pointer = own;
        }
        *capture = handle->pointer ? (tj_tensor *)handle->pointer : *capture;
    }
    return graph_rebuild((Rebuild){.from = graph});
}

/* What is known of a node whose value is fixed. */
typedef struct {
    double distinct; /* about how many of its elements are not repeats */
    bool is_strided; /* strides can express it, once what lies under its views is in memory */
    bool is_row_major;
    bool is_read; /* by a run */
} Facts;

static double elements_of(const Node *node) {
    double count = 1;
    for (int d = 0; d < node->shape->rank; d++) {
        count *= (double)node->shape->dims[d]->constant;
    }
    return count;
}

static bool is_private(const tj_program *program, const tj_tensor *capture) {
    return capture->is_loaded || program->is_library;
}

/* The layout with each repeated dimension cut to one element. */
static Layout without_repeats(Layout layout) {
    for (int d = 0; d < layout.rank; d++) {
        layout.sizes[d] = layout.strides[d] == 0 ? min_i64(layout.sizes[d], 1) : layout.sizes[d];
    }
    return layout;
}

static bool only_changes_unit_dims(const Shape *a, const Shape *b) {
    uint32_t units_of_a = 0;
    uint32_t units_of_b = 0;
    for (int d = 0; d < TJ_MAX_RANK; d++) {
        units_of_a |= d < a->rank && size_is(a->dims[d], 1) ? BIT(d) : 0;
        units_of_b |= d < b->rank && size_is(b->dims[d], 1) ? BIT(d) : 0;
    }
    Shape rest_of_a = shape_without(a, units_of_a);
    Shape rest_of_b = shape_without(b, units_of_b);
    return shape_equal(&rest_of_a, &rest_of_b);
}

static Facts facts_of(const Graph *graph, const Node *node, const Facts *known) {
    Facts facts = {.distinct = elements_of(node), .is_strided = true, .is_row_major = true};
    if (node->op == OP_CAPTURE) {
        const Layout *layout = &graph->captures.items[node->index]->layout;
        Layout stored = without_repeats(*layout);
        facts.distinct = (double)layout_numel(&stored);
        facts.is_row_major = layout_is_row_major(layout);
    } else if (node_is(node, CLASS_VIEW)) {
        Facts operand = known[node->args[0]];
        bool regroups = node->op == OP_RESHAPE &&
                        !only_changes_unit_dims(node->shape, graph_arg(graph, node, 0)->shape);
        facts.distinct = fmin(facts.distinct, operand.distinct);
        facts.is_strided = operand.is_strided && (!regroups || operand.is_row_major);
        facts.is_row_major = node->op == OP_RESHAPE && operand.is_row_major;
    } else if (node_is(node, CLASS_ELEMENTWISE) && node->op != OP_CLONE) {
        double sum = 0;
        for (int i = 0; i < node->arg_count; i++) {
            sum += known[node->args[i]].distinct;
        }
        facts.distinct = fmin(facts.distinct, sum);
    }
    return facts;
}

static bool is_worth_keeping(const Graph *graph, const Node *node, Facts facts,
                             const tj_program *program) {
    if (node->op == OP_CAPTURE) {
        return !is_private(program, graph->captures.items[node->index]);
    }
    /* A host scalar reaches a GPU's kernels as an argument, which one in its memory could not. */
    if (node_is_host_scalar(node) && program->device.type != TJ_CPU) {
        return false;
    }
    /* A GPU widens as it loads, and cuBLASLt takes a bias only as narrow as its matrices. */
    if (node_widens_narrow_float(graph, node) && program->device.type != TJ_CPU) {
        return false;
    }
    if (node_is(node, CLASS_VIEW) && facts.is_strided) {
        return false;
    }
    return elements_of(node) <= fmax(FEW_ELEMENTS, 2 * facts.distinct);
}

typedef LIST(NodeId) Nodes;

static Nodes choose_results(const Graph *graph, const tj_program *program) {
    Facts *facts = NEW(graph->arena, Facts, graph->nodes.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (graph_node(graph, id)->fixity != FIXITY_NONE) {
            facts[id] = facts_of(graph, graph_node(graph, id), facts);
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        facts[graph->outputs.items[i]].is_read = true;
    }
    Nodes results = {0};
    for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        bool is_computed = !node_is_frozen(node) || facts[id].is_read;
        if (node_is_frozen(node) && is_computed &&
            is_worth_keeping(graph, node, facts[id], program)) {
            PUSH(graph->arena, results, id);
            continue;
        }
        for (int i = 0; i < node->arg_count; i++) {
            facts[node->args[i]].is_read |= is_computed;
        }
    }
    return results;
}

static tj_tensor *capture_of(const Graph *graph, NodeId id) {
    const Node *node = graph_node(graph, id);
    return node->op == OP_CAPTURE ? graph->captures.items[node->index] : NULL;
}

/* A graph with no inputs, whose outputs are the results, each in row-major memory of its own. */
static const Graph *graph_of_results(Graph *graph, const Nodes *results) {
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
        clone.index = MAX_GRAPH_PORTS + graph->nodes.count; /* unlike any other clone's */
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
    abandon_on_error(program ? TJ_OK : tj_error_status());
    arena_own(graph->arena, free_program, program);

    const Plan *plan = &program->variants->plan;
    int64_t *values = NEW(graph->arena, int64_t, plan->slot_count);
    tj_tensor **outputs = NEW(graph->arena, tj_tensor *, plan->output_count);
    if (!plan_evaluate(plan, NULL, 0, values)) {
        abandon_on_error(plan_explain(plan, 0, values));
    }
    abandon_on_error(plan_execute(plan, NULL, values, outputs, true));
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
static tj_tensor **compute(Graph *graph, const Nodes *results, const tj_program *program) {
    tj_device device = program_can_run(program) ? program->device : HOST_DEVICE;
    Outputs *outputs = NEW(graph->arena, Outputs, 1);
    arena_own(graph->arena, release_outputs, outputs);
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

static void copy_host_scalars(Graph *graph) {
    for (int i = 0; i < graph->captures.count; i++) {
        const tj_tensor *capture = graph->captures.items[i];
        if (capture->is_frozen && capture->layout.rank == 0 && capture->device.type == TJ_CPU) {
            tj_tensor *copy = arena_adopt(graph->arena, copy_to_device(capture, HOST_DEVICE));
            copy->is_frozen = copy->is_loaded = true;
            graph->captures.items[i] = copy;
        }
    }
}

Graph *evaluate_frozen(const Graph *original, const tj_program *program) {
    double start = debug_clock_us();
    Graph *graph = graph_rebuild((Rebuild){.from = original});
    copy_host_scalars(graph);
    Nodes results = choose_results(graph, program);
    if (results.count == 0) {
        return graph;
    }
    int *owners = NEW(graph->arena, int, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId base = graph_view_base(graph, graph->outputs.items[i]);
        owners[i] = node_is_callers_memory(graph_node(graph, base)) ? -1 : base;
    }
    tj_tensor **values = compute(graph, &results, program);
    for (int i = 0; i < results.count; i++) {
        tj_tensor *capture = as_capture(graph, results.items[i], values[i]);
        Node *node = &graph->nodes.items[results.items[i]];
        node->op = OP_CAPTURE;
        node->arg_count = 0;
        node->index = PUSH(graph->arena, graph->captures, capture);
    }
    graph = graph_rebuild((Rebuild){.from = graph});
    graph_separate_outputs(graph, owners);
    debug_print(DEBUG_TIME, "%10.1f us  freezing %d values", debug_clock_us() - start,
                results.count);
    return graph;
}
