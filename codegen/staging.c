#include "codegen/staging.h"

#include "runtime/device.h"

typedef struct {
    bool is_written;
    bool is_used;
    bool is_viewed_by_output;
    bool is_awaited; /* by something other than a copy that need not block */
} Usage;

static bool is_non_blocking_copy(const Node *node) {
    return node->op == OP_TO && node->non_blocking;
}

static const Usage *find_usage(const Graph *graph) {
    Usage *usage = NEW(graph->arena, Usage, graph->nodes.count);
    for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
        const Node *node = graph_node(graph, id);
        bool awaits =
            node_is(node, CLASS_VIEW) ? usage[id].is_awaited : !is_non_blocking_copy(node);
        for (int i = 0; i < node->arg_count; i++) {
            usage[node->args[i]].is_used = true;
            usage[node->args[i]].is_awaited |= awaits;
            usage[node->args[i]].is_written |= node->op == OP_WRITE && i == 0;
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        usage[graph_view_base(graph, graph->outputs.items[i])].is_viewed_by_output = true;
    }
    return usage;
}

static bool is_staged(const Graph *graph, const Node *source, Usage usage,
                      const StagingRequest *request) {
    const tj_tensor *capture =
        source->op == OP_CAPTURE ? graph->captures.items[source->index] : NULL;
    if (device_equal(capture ? capture->device : source->device, request->device) ||
        !usage.is_used) {
        return false;
    }
    /* No caller can change a loaded or a frozen capture, so one copy at compile time is enough. */
    if (capture && (capture->is_loaded || capture->is_frozen || capture->device.type == TJ_META)) {
        return false;
    }
    /* A kernel takes a host scalar as an argument. */
    bool is_read_from_memory = !node_is_host_scalar(source) || usage.is_viewed_by_output;
    bool is_elsewhere = !device_equal(source->device, request->device);
    return usage.is_written || (request->keeps_devices && is_elsewhere && is_read_from_memory);
}

static const char *describe_source(Arena *arena, const Node *source) {
    const char *kind = source->op == OP_INPUT ? "input" : "captured tensor";
    return source->name ? arena_format(arena, "%s %s", kind, source->name)
                        : arena_format(arena, "%s %d", kind, (int)source->index);
}

/* The node's users now read the copy. An input lives on beside it, since sizes and guards read it.
 */
static void stage_source(Graph *graph, NodeId id, Usage usage, const StagingRequest *request,
                         Staging *staging) {
    Node source = *graph_node(graph, id);
    StagedSource staged = {.input = NO_INPUT,
                           .description = describe_source(request->lasting, &source),
                           .is_written = usage.is_written,
                           .non_blocking = !usage.is_awaited};
    if (source.op == OP_INPUT) {
        staged.input = (int)source.index;
        graph->inputs.items[source.index] = PUSH(graph->arena, graph->nodes, source);
    } else {
        staged.capture = graph->captures.items[source.index];
    }
    PUSH(request->lasting, staging->sources, staged);

    Node *copy = &graph->nodes.items[id];
    copy->op = OP_INPUT;
    copy->device = request->device;
    copy->index = PUSH(graph->arena, graph->inputs, id);
}

static bool is_computed_elsewhere(const Graph *graph, NodeId output, tj_device device) {
    const Node *base = graph_node(graph, graph_view_base(graph, output));
    return !node_is(base, CLASS_SOURCE) && !device_equal(graph_node(graph, output)->device, device);
}

static bool is_on_one_device(const Graph *graph, const Usage *usage,
                             const StagingRequest *request) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        bool is_elsewhere = !device_equal(node->device, request->device);
        bool may_be_elsewhere = node->op == OP_INPUT || node_is_host_scalar(node);
        if (node->op == OP_TO || (is_elsewhere && (!may_be_elsewhere || usage[id].is_written))) {
            return false;
        }
        if (node->op == OP_CAPTURE && usage[id].is_written &&
            is_staged(graph, node, usage[id], request)) {
            return false;
        }
    }
    for (int i = 0; i < graph->outputs.count && request->keeps_devices; i++) {
        if (is_computed_elsewhere(graph, graph->outputs.items[i], request->device)) {
            return false;
        }
    }
    return true;
}

static const StagedOutput *stage_outputs(const Graph *graph, const StagingRequest *request) {
    StagedOutput *outputs = NEW(request->lasting, StagedOutput, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count && request->keeps_devices; i++) {
        NodeId id = graph->outputs.items[i];
        outputs[i].is_on_host = !device_equal(graph_node(graph, id)->device, request->device);
        outputs[i].non_blocking =
            is_non_blocking_copy(graph_node(graph, graph_view_base(graph, id)));
    }
    return outputs;
}

static const Staging *stage_ports(Graph *graph, const Usage *usage, const StagingRequest *request) {
    Arena *arena = request->lasting;
    Staging *staging = NEW(arena, Staging, 1);
    staging->outputs = stage_outputs(graph, request);
    for (int i = 0; i < graph->captures.count; i++) {
        PUSH(arena, staging->captures, arena_adopt(arena, tj_retain(graph->captures.items[i])));
    }
    for (NodeId id = 0, count = graph->nodes.count; id < count; id++) {
        const Node *node = graph_node(graph, id);
        if (node_is(node, CLASS_SOURCE) && is_staged(graph, node, usage[id], request)) {
            stage_source(graph, id, usage[id], request, staging);
        }
    }
    bool downloads = false;
    for (int i = 0; i < graph->outputs.count; i++) {
        downloads |= staging->outputs[i].is_on_host;
    }
    return downloads || staging->sources.count > 0 ? staging : NULL;
}

/* Nodes that only their devices kept apart become one, but their outputs must stay apart. */
static Graph *gather_on_device(Graph *graph, const Usage *usage, int usage_count,
                               tj_device device) {
    const int *owners = graph_output_owners(graph);
    for (NodeId id = 0; id < usage_count; id++) {
        Node *node = &graph->nodes.items[id];
        if (usage[id].is_written || (node->op != OP_INPUT && !node_is_host_scalar(node))) {
            node->device = device;
        }
        if (node->op == OP_TO) {
            node->op = OP_CLONE;
            node->attribute = 0;
        }
    }
    graph = graph_rebuild((Rebuild){.from = graph});
    graph_separate_outputs(graph, owners);
    return graph;
}

static void refuse_second_gpu(const Graph *graph, const Usage *usage, tj_device gpu) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        bool takes_part = node->op != OP_INPUT || usage[id].is_used;
        if (takes_part && node->device.type == TJ_CUDA && !device_equal(node->device, gpu)) {
            abandon(TJ_UNSUPPORTED, "compile: a program runs on one GPU, but this uses %s and %s",
                    device_label(gpu).text, device_label(node->device).text);
        }
    }
}

/* Meta examples stand for tensors on the CPU. */
static void replace_meta(Graph *graph) {
    for (Node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count; node++) {
        node->device = node->device.type == TJ_META ? HOST_DEVICE : node->device;
    }
}

static void check_suits_library(Graph *graph, const Usage *usage, const StagingRequest *request) {
    const char *device = arena_string(graph->arena, device_label(request->device).text);
    StagingRequest trial = {request->device, true, graph->arena};
    if (request->keeps_devices && request->device.type == TJ_CUDA &&
        stage_ports(graph, usage, &trial)) {
        abandon(TJ_UNSUPPORTED,
                "compile_library: the graph works on both the cpu and %s, but a library runs on "
                "one device: name it in the options",
                device);
    }
    const bool *is_size = graph_size_inputs(graph->arena, graph);
    for (int i = 0; i < graph->inputs.count && request->device.type == TJ_CUDA; i++) {
        if (is_size[i] && usage[graph->inputs.items[i]].is_written) {
            abandon(TJ_UNSUPPORTED,
                    "compile_library: input %d is a size, which a library for %s cannot write to",
                    i, device);
        }
    }
}

Graph *stage_graph(Graph *graph, StagingRequest request, const Staging **staging) {
    int node_count = graph->nodes.count;
    const Usage *usage = find_usage(graph);
    if (is_on_one_device(graph, usage, &request)) {
        return graph;
    }
    refuse_second_gpu(graph, usage, request.device);
    replace_meta(graph);
    if (request.lasting) {
        *staging = stage_ports(graph, usage, &request);
    } else {
        check_suits_library(graph, usage, &request);
    }
    return gather_on_device(graph, usage, node_count, request.device);
}
