/* From fused groups to a procedure: buffers for the nodes in memory, and a step for each group. */
#include "passes/lowering/lowering.h"

static int add_buffer(Procedure *procedure, Buffer buffer) {
    return PUSH(procedure->graph->arena, procedure->buffers, buffer);
}

int procedure_add_workspace(Procedure *procedure, const Size *bytes) {
    return add_buffer(procedure, (Buffer){.kind = BUFFER_WORKSPACE, .bytes = bytes});
}

static Buffer buffer_for(const Graph *graph, const Node *node) {
    if (node_is(node, CLASS_SOURCE)) {
        return (Buffer){.kind = node->op == OP_INPUT ? BUFFER_INPUT : BUFFER_CAPTURE,
                        .index = (int)node->index};
    }
    const Size *count = shape_numel(graph->sizes, node->shape);
    return (Buffer){.kind = BUFFER_WORKSPACE,
                    .bytes = size_times(count, (int64_t)tj_dtype_size(node->dtype))};
}

int lowering_buffer(Lowering *lowering, NodeId memory) {
    const Graph *graph = lowering->fusion->graph;
    memory = lowering->fusion->nodes[memory].home;
    if (lowering->buffers[memory] == 0) {
        Buffer buffer = buffer_for(graph, graph_node(graph, memory));
        lowering->buffers[memory] = add_buffer(lowering->procedure, buffer) + 1;
    }
    return lowering->buffers[memory] - 1;
}

Binding lowering_start(Lowering *lowering, Access access) {
    tj_dtype dtype = graph_node(lowering->fusion->graph, access.memory)->dtype;
    const Size *offset = size_times(access.placement.offset, (int64_t)tj_dtype_size(dtype));
    return (Binding){lowering_buffer(lowering, access.memory), offset};
}

/* The user's ops in the group, first to last, each once. */
static const char *label_of(const Graph *graph, const Group *group) {
    Text label = {.arena = graph->arena};
    Table seen = {0};
    for (int i = group->requests.count - 1; i >= 0; i--) {
        const Request *request = group->requests.items[i];
        const Node *node = graph_node(graph, request->node);
        if (request->is_loaded || !node->source || op_info(node->op)->cost == 0) {
            continue;
        }
        TableValue *entry = table_at_pointer(graph->arena, &seen, node->source);
        if (!entry->is_set) {
            text_add(&label, "%s%s", label.length ? " " : "", node->source);
            entry->is_set = true;
        }
    }
    if (group_scatters(group)) {
        const char *source = graph_node(graph, group->stores.items[0].scatter)->source;
        text_add(&label, "%s%s", label.length ? " " : "", source ? source : "scatter");
    }
    return label.length ? text_string(&label) : "copy";
}

static GroupContents contents_of(const Graph *graph, const Group *group, const char *label) {
    GroupContents contents = {.label = label};
    if (group->library_matmul != NO_NODE) {
        PUSH(graph->arena, contents.computed, group->library_matmul);
        PUSH(graph->arena, contents.stored, group->library_matmul);
    }
    for (int i = group->requests.count - 1; i >= 0; i--) {
        if (!group->requests.items[i]->is_loaded) {
            PUSH(graph->arena, contents.computed, group->requests.items[i]->node);
        }
    }
    for (int i = 0; i < group->stores.count; i++) {
        const Store *store = &group->stores.items[i];
        /* A piece of a cat may be a plain copy, which would leave the group looking empty. */
        NodeId id = store->request->is_loaded ? store->memory : store->request->node;
        PUSH(graph->arena, contents.computed, id);
        PUSH(graph->arena, contents.stored, id);
    }
    return contents;
}

static bool overwrites(const Fusion *fusion, const Group *group) {
    for (int i = 0; i < group->stores.count; i++) {
        const Store *store = &group->stores.items[i];
        if (store->position || fusion->nodes[store->memory].overwrites != NO_NODE) {
            return true;
        }
    }
    return false;
}

static void add_steps(Lowering *lowering, const Group *group) {
    const Graph *graph = lowering->fusion->graph;
    if (group->library_matmul != NO_NODE &&
        is_sorted_values(lowering->fusion, group->library_matmul)) {
        return;
    }
    if (group->library_matmul != NO_NODE &&
        op_is_distance(graph_node(graph, group->library_matmul)->op)) {
        lower_distance(lowering, group->library_matmul);
        return;
    }
    if (group->library_matmul != NO_NODE &&
        op_is_routine(graph_node(graph, group->library_matmul)->op)) {
        lower_routine(lowering, group->library_matmul);
        return;
    }
    if (group->library_matmul != NO_NODE) {
        lower_library_product(lowering, group->library_matmul, size_constant(graph->sizes, 1));
        return;
    }
    Step step = {.kernel = lower_group(lowering, group),
                 .tasks = size_constant(graph->sizes, 1),
                 .label = label_of(graph, group),
                 .overwrites = overwrites(lowering->fusion, group)};
    if (group->read != NO_NODE) {
        step.read = graph_node(graph, group->read);
        step.read_buffer = lowering_buffer(lowering, group->read);
    }
    if (group->has_matmul && lowering->fusion->target.device.type == TJ_CUDA) {
        lower_cuda_product(lowering, group, step);
    } else {
        PUSH(graph->arena, lowering->procedure->steps, step);
    }
}

static void add_results(Lowering *lowering) {
    const Graph *graph = lowering->fusion->graph;
    Procedure *procedure = lowering->procedure;
    for (int i = 0; i < graph->outputs.count; i++) {
        Access access = lowering->fusion->outputs[i];
        Result result = {lowering_buffer(lowering, access.memory),
                         graph_node(graph, graph->outputs.items[i]), access.placement};
        PUSH(graph->arena, procedure->results, result);
        Buffer *buffer = &procedure->buffers.items[result.buffer];
        buffer->kind = buffer->kind == BUFFER_WORKSPACE ? BUFFER_RESULT : buffer->kind;
    }
}

Procedure *lower(const Fusion *fusion) {
    const Graph *graph = fusion->graph;
    Procedure *procedure = NEW(graph->arena, Procedure, 1);
    *procedure = (Procedure){.graph = graph, .target = fusion->target};
    procedure->fused_count = fusion->groups.count;
    Lowering lowering = {.fusion = fusion,
                         .procedure = procedure,
                         .buffers = NEW(graph->arena, int, graph->nodes.count),
                         .status_buffer = add_buffer(procedure, (Buffer){.kind = BUFFER_STATUS})};
    add_results(&lowering);
    GroupContents *contents = NEW(graph->arena, GroupContents, fusion->groups.count);
    for (int i = 0; i < fusion->groups.count; i++) {
        const Group *group = fusion->groups.items[fusion->groups.count - 1 - i];
        add_steps(&lowering, group);
        const Step *last = &procedure->steps.items[procedure->steps.count - 1];
        contents[i] = contents_of(graph, group, last->label);
    }
    procedure->groups = contents;
    return procedure;
}

void procedure_print(Text *text, const Procedure *procedure) {
    for (int i = 0; i < procedure->steps.count; i++) {
        const Step *step = &procedure->steps.items[i];
        text_add(text, "%s %d: %s\n", step->kernel ? "kernel" : "library call", i, step->label);
        if (step->kernel) {
            kernel_print(text, step->kernel);
        }
    }
}
