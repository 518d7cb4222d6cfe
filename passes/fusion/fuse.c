/* The walk that fusion.h describes. */
#include "ir/attention.h"
#include "passes/fusion/fusion.h"
#include "runtime/debug.h"

const char *why_not_compute(const Fusion *fusion, const Request *request) {
    const Node *node = graph_node(fusion->graph, request->node);
    const char *reason = why_not_grow(request);
    if (!reason && node_is_product(node)) {
        reason = why_not_multiply(fusion, request);
    }
    if (!reason && node_is(node, CLASS_REDUCTION)) {
        uint32_t range = 0;
        reason = why_not_reduce(fusion, request, &range);
        reason = reason ? reason : why_not_add_pass(fusion, request, range);
    }
    return reason;
}

static const char *why_not_inline(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    const NodeState *state = &fusion->nodes[id];
    if (node_is(node, CLASS_GENERATOR)) {
        return NULL;
    }
    if (node->op == OP_CAT || node_is_patch(node)) {
        return "its pieces are written in place";
    }
    if (op_is_routine(node->op) || is_sorted_values(fusion, id)) {
        return "a routine computes it";
    }
    if (is_left_to_library(fusion, id)) {
        return "a library computes it";
    }
    if (state->is_isolated) {
        return "what it reads is about to be overwritten";
    }
    if (state->requests.count > 1 && (node_is(node, CLASS_REDUCTION) || node_is_product(node))) {
        return "it is needed at several places";
    }
    for (int i = 0; i < state->requests.count; i++) {
        const char *reason = why_not_compute(fusion, state->requests.items[i]);
        if (reason) {
            return reason;
        }
    }
    bool costs = node_is(node, CLASS_ELEMENTWISE) || node->op == OP_GATHER;
    return costs ? why_not_recompute(fusion, id) : NULL;
}

static void add_store(Fusion *fusion, Request *request, NodeId memory, const Shape *index,
                      uint32_t axes) {
    Placement placement = memory_placement(fusion, memory);
    Store store = {request, memory, placement_address(&placement, index), .axes = axes};
    PUSH(fusion->graph->arena, request->group->stores, store);
}

/* The id of the earliest group that reads the node other than by `except`, or -1. */
static int first_reader(const NodeState *state, const Request *except) {
    int first = state->first_direct_reader - 1;
    for (int i = 0; i < state->requests.count; i++) {
        if (state->requests.items[i] != except) {
            first = (int)max_i64(first, state->requests.items[i]->group->id);
        }
    }
    return first;
}

/* A request by a group that runs before every other reader and can store the node as it goes. */
static Request *find_host(const Fusion *fusion, NodeId id, uint32_t *axes) {
    const NodeState *state = &fusion->nodes[id];
    Request *earliest = NULL;
    for (int i = 0; i < state->requests.count; i++) {
        Request *request = state->requests.items[i];
        earliest = !earliest || request->group->id > earliest->group->id ? request : earliest;
    }
    if (!earliest || earliest->group->id <= first_reader(state, earliest) ||
        group_scatters(earliest->group) || !group_can_store(earliest->group) ||
        why_not_compute(fusion, earliest)) {
        return NULL;
    }
    uint32_t range = 0;
    if (node_is(graph_node(fusion->graph, id), CLASS_REDUCTION)) {
        why_not_reduce(fusion, earliest, &range);
        *axes = earliest->group->axes & ~range;
        return earliest;
    }
    take_range_early(fusion, earliest);
    return request_covers_node(fusion, earliest, axes) ? earliest : NULL;
}

/* A group of the same shape that reads the same data, if one can take the node in; else a new one.
 */
static Group *sibling_or_new_group(Fusion *fusion, NodeId id) {
    const Shape *shape = graph_node(fusion->graph, id)->shape;
    int64_t key[] = {family_of(fusion, id), key_of(shape)};
    TableValue *latest = table_at(fusion->graph->arena, &fusion->latest_groups, key, LENGTH(key));
    if (latest->is_set && latest->index > first_reader(&fusion->nodes[id], NULL)) {
        Group *sibling = fusion->groups.items[latest->index];
        Request trial = {.group = sibling, .node = id, .index = shape_identity_index(shape)};
        if (group_has_room_to_spare(sibling) && !why_not_compute(fusion, &trial)) {
            return sibling;
        }
    }
    Group *group = fusion_new_group(fusion, shape);
    *latest = (TableValue){.is_set = true, .index = group->id};
    return group;
}

static Request *compute_once(Fusion *fusion, NodeId id) {
    uint32_t axes = 0;
    bool is_isolated = fusion->nodes[id].is_isolated;
    Request *request = is_isolated ? NULL : find_host(fusion, id, &axes);
    if (!request) {
        Group *group = is_isolated ? fusion_new_group(fusion, graph_node(fusion->graph, id)->shape)
                                   : sibling_or_new_group(fusion, id);
        request = request_whole(fusion, group, id);
        axes = request->group->axes & (BIT(TJ_MAX_RANK) - 1);
    }
    add_store(fusion, request, id, &request->index, axes);
    compute_request(fusion, request);
    return request;
}

static void call_library(Fusion *fusion, NodeId id) {
    Group *group = fusion_new_group(fusion, graph_node(fusion->graph, id)->shape);
    group->library_matmul = id;
    BiasedMatmul biased = as_biased_matmul(fusion, id);
    read_for_library(fusion, group, biased.matmul == NO_NODE ? id : biased.matmul);
    if (biased.matmul != NO_NODE) {
        read_directly(fusion, group, id, 0, access_row_major(fusion, biased.bias));
    }
}

static void call_routine(Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    Group *group = fusion_new_group(fusion, node->shape);
    group->library_matmul = id;
    for (int i = 0; i < node->arg_count; i++) {
        if (node->op != OP_ATTENTION) {
            read_directly(fusion, group, id, i, access_row_major(fusion, node->args[i]));
        } else if (attention_has(fusion->graph, node, i)) {
            int last = graph_arg(fusion->graph, node, ATTENTION_QUERY)->shape->rank - 1;
            read_directly(fusion, group, id, i, access_rows(fusion, node->args[i], last));
        }
    }
}

/* The group launches nothing, but makes those that read it wait for the sort. */
static void follow_sort(Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    Group *group = fusion_new_group(fusion, node->shape);
    group->library_matmul = id;
    read_directly(fusion, group, id, 1, access_row_major(fusion, node->args[1]));
}

/* Returns the request that computes the node, if there is one. */
static Request *fill_memory(Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    fusion->nodes[id].in_memory = true;
    if (node_is(node, CLASS_SOURCE) || shape_is_empty(node->shape)) {
        return NULL;
    }
    if (node->op == OP_CAT) {
        write_pieces(fusion, id);
    } else if (op_is_routine(node->op)) {
        call_routine(fusion, id);
    } else if (is_sorted_values(fusion, id)) {
        follow_sort(fusion, id);
    } else if (node_is_patch(node)) {
        write_patch(fusion, id);
    } else if (is_left_to_library(fusion, id)) {
        call_library(fusion, id);
    } else {
        return compute_once(fusion, id);
    }
    return NULL;
}

static Request *fill_and_note_writers(Fusion *fusion, NodeId id) {
    NodeState *state = &fusion->nodes[id];
    int first_new = fusion->groups.count;
    Request *computing = fill_memory(fusion, id);
    if (computing) {
        PUSH(fusion->graph->arena, state->writers, computing->group->id);
    }
    for (int group = first_new; !computing && group < fusion->groups.count; group++) {
        PUSH(fusion->graph->arena, state->writers, group);
    }
    if (node_is_read(graph_node(fusion->graph, id))) {
        fusion->groups.items[first_new]->read = id;
    }
    return computing;
}

static void visit(Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    NodeState *state = &fusion->nodes[id];
    if (!state->in_memory && state->requests.count == 0) {
        return;
    }
    bool inlines = false;
    if (!state->in_memory && !node_is(node, CLASS_SOURCE)) {
        const char *reason = why_not_inline(fusion, id);
        inlines = !reason;
        if (reason) {
            debug_print(DEBUG_FUSION, "%s (from %s) is kept in memory: %s", op_info(node->op)->name,
                        node->source ? node->source : "a pass", reason);
        }
    }
    const Request *computing = inlines ? NULL : fill_and_note_writers(fusion, id);
    for (int i = 0; i < state->requests.count; i++) {
        Request *request = state->requests.items[i];
        if (inlines) {
            compute_request(fusion, request);
        } else if (request != computing) {
            request->is_loaded = true;
            PUSH(fusion->graph->arena, request->group->requests, request);
        }
    }
}

static void place_outputs(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    int *views_of_base = NEW(graph->arena, int, graph->nodes.count);
    bool *is_counted = NEW(graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId id = graph->outputs.items[i];
        views_of_base[graph_view_base(graph, id)] += !is_counted[id];
        is_counted[id] = true;
    }
    fusion->outputs = NEW(graph->arena, Access, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId id = graph->outputs.items[i];
        fusion->outputs[i] =
            access_output(fusion, id, views_of_base[graph_view_base(graph, id)] > 1);
        fusion->nodes[fusion->outputs[i].memory].is_output = true;
    }
}

static void start_nodes(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    fusion->nodes = NEW(graph->arena, NodeState, graph->nodes.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        bool is_tested = node_is_read(graph_node(graph, id));
        fusion->nodes[id] =
            (NodeState){.overwrites = NO_NODE, .home = id, .write = NO_NODE, .copied_for = NO_NODE};
        fusion->nodes[id].operands = NEW(graph->arena, Access, graph_node(graph, id)->arg_count);
        fusion->nodes[id].in_memory = fusion->nodes[id].is_isolated = is_tested;
    }
}

static void attempt_fusion(Fusion *fusion) {
    start_nodes(fusion);
    estimate_costs(fusion);
    isolate_endangered_reads(fusion);
    place_outputs(fusion);
    choose_overwrites(fusion);
    for (NodeId id = fusion->graph->nodes.count - 1; id >= 0; id--) {
        visit(fusion, id);
    }
    check_early_ranges(fusion);
    order_groups(fusion);
}

/* Each unsound attempt raises a caution, and the most cautious form overwrites nothing. */
static Fusion *fuse(const Graph *graph, const Placement *inputs, Target target) {
    Fusion *fusion = NEW(graph->arena, Fusion, 1);
    int *cautions = NEW(graph->arena, int, graph->nodes.count);
    do {
        *fusion =
            (Fusion){.graph = graph, .inputs = inputs, .target = target, .cautions = cautions};
        attempt_fusion(fusion);
    } while (fusion->is_unsound);
    return fusion;
}

/* A source cannot be put in memory another way, but a view of it can. So an op that reads straight
 * from memory gets its sources through slices of the whole. */
static NodeId view_direct_operands(Rebuild *rebuild, Node node) {
    NodeId args[MOST_DIRECT_OPERANDS];
    if (node.op == OP_MATMUL || node.op == OP_GATHER || node.op == OP_PAD ||
        op_is_packed(node.op) || op_is_routine(node.op)) {
        for (int i = 0; i < node.arg_count; i++) {
            const Node *operand = graph_arg(rebuild->to, &node, i);
            Node view = {.op = OP_SLICE, .args = &node.args[i], .arg_count = 1, .step = 1};
            view.shape = operand->shape;
            view.size = size_constant(rebuild->to->sizes, 0);
            args[i] = node_is(operand, CLASS_SOURCE) && operand->shape->rank > 0
                          ? graph_add(rebuild->to, view)
                          : node.args[i];
        }
        node.args = args;
    }
    return graph_add(rebuild->to, node);
}

static bool may_need_copy(const Graph *graph, const Node *source, const Placement *inputs) {
    if (source->device.type == TJ_CPU) {
        return source->shape->rank > 0;
    }
    if (source->op == OP_CAPTURE) {
        return !layout_is_row_major(&graph->captures.items[source->index]->layout);
    }
    Placement row_major = placement_row_major(graph->sizes, source->shape);
    return !shape_equal(&inputs[source->index].strides, &row_major.strides);
}

Procedure *fuse_and_lower(const Graph *graph, const Placement *inputs, Target target) {
    bool needs_views = false;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        needs_views |= op_is_routine(node->op) || op_is_packed(node->op);
        needs_views |= target.device.type == TJ_CUDA && node_is(node, CLASS_SOURCE) &&
                       may_need_copy(graph, node, inputs);
    }
    if (needs_views) {
        graph = graph_rebuild((Rebuild){.from = graph, .visit = view_direct_operands});
    }
    return lower(fuse(graph, inputs, target));
}
