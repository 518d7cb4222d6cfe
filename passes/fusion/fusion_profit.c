/* Whether a legal fusion pays. Only here do the example's sizes have a say. */
#include "passes/fusion/fusion.h"

/* About the instructions that a store and a load from cache are worth. */
enum {
    CHEAP_COST = 12,
    MODEST_COST = 48,
    MAX_REQUESTS = 16,
    MAX_RECOMPUTATIONS = 4,
    BEYOND_CACHE_BYTES = 1 << 20
};

/* A symbol that was 1 in the example still stands for more. */
static double estimate(const Size *size) {
    return (double)(size->kind == SIZE_CONSTANT ? size->constant : max_i64(size->example, 2));
}

static double elements_of(const Node *node) {
    double count = 1;
    for (int d = 0; d < node->shape->rank; d++) {
        count *= estimate(node->shape->dims[d]);
    }
    return count;
}

static double bytes_of(const Node *node) {
    return elements_of(node) * (double)tj_dtype_size(node->dtype);
}

NodeId family_of(Fusion *fusion, NodeId id) {
    NodeState *nodes = fusion->nodes;
    while (nodes[id].family != id) {
        nodes[id].family = nodes[nodes[id].family].family;
        id = nodes[id].family;
    }
    return id;
}

static int *count_uses(const Graph *graph) {
    int *uses = NEW(graph->arena, int, graph->nodes.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        for (int i = 0; i < graph_node(graph, id)->arg_count; i++) {
            uses[graph_node(graph, id)->args[i]]++;
        }
    }
    return uses;
}

static void add_operand_estimate(Fusion *fusion, NodeId id, NodeId arg, bool is_shared) {
    NodeState *state = &fusion->nodes[id];
    const NodeState *operand = &fusion->nodes[arg];
    const Node *node = graph_node(fusion->graph, arg);
    if (is_shared && operand->cost > CHEAP_COST) {
        state->bytes_read += bytes_of(node);
    } else {
        state->cost = (int)min_i64(state->cost + operand->cost, INT16_MAX);
        state->bytes_read += operand->bytes_read;
    }
}

/* Few machines have vectors for turning floats into int64, as an index that is computed needs. */
static int cost_of(const Graph *graph, const Node *node) {
    bool makes_index = node->op == OP_CAST && node->dtype == TJ_I64 &&
                       dtype_is_float(graph_arg(graph, node, 0)->dtype);
    return makes_index ? CHEAP_COST : op_info(node->op)->cost;
}

/* Operands that are broadcast, such as a bias or a row's mean, do not count. */
static void find_origin(Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    NodeState *state = &fusion->nodes[id];
    state->origin = id;
    if (!node_is(node, CLASS_ELEMENTWISE) && node->op != OP_RESHAPE) {
        return;
    }
    const NodeState *costliest = NULL;
    int cost = cost_of(fusion->graph, node);
    for (int i = 0; i < node->arg_count; i++) {
        const NodeState *operand = &fusion->nodes[node->args[i]];
        if (operand->bytes_read * 16 <= bytes_of(node) || operand == costliest) {
            continue;
        }
        if (costliest && operand->origin != costliest->origin) {
            return;
        }
        cost += operand->cost_from_origin;
        if (!costliest || operand->cost_from_origin > costliest->cost_from_origin) {
            costliest = operand;
        }
    }
    if (costliest) {
        state->origin = costliest->origin;
        state->toward_origin = (NodeId)(costliest - fusion->nodes);
        state->cost_from_origin = (int)min_i64(cost, INT16_MAX);
    }
}

void estimate_costs(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    const int *uses = count_uses(graph);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        NodeState *state = &fusion->nodes[id];
        bool is_inlined = node_is(node, CLASS_VIEW) || node_is(node, CLASS_ELEMENTWISE);
        state->family = id;
        state->cost = is_inlined ? cost_of(graph, node) : 0;
        state->bytes_read = is_inlined || node_is(node, CLASS_GENERATOR) ? 0 : bytes_of(node);
        for (int i = 0; i < node->arg_count && !node_is(node, CLASS_OTHER); i++) {
            NodeId arg = node->args[i];
            if (is_inlined) {
                /* A costly mask is smaller to keep than the numbers that are made from it. */
                bool widens_mask =
                    graph_node(graph, arg)->dtype == TJ_BOOL && node->dtype != TJ_BOOL;
                add_operand_estimate(fusion, id, arg, uses[arg] > 1 || widens_mask);
            }
            if (node->op != OP_EXPAND && graph_node(graph, arg)->shape->rank > 0) {
                fusion->nodes[family_of(fusion, arg)].family = family_of(fusion, id);
            }
        }
        if (node_is(node, CLASS_VIEW) && state->bytes_read > bytes_of(node) && state->cost == 0) {
            state->bytes_read = bytes_of(node);
        }
        find_origin(fusion, id);
    }
}

static double volume_of(const Group *group, uint32_t axes) {
    double volume = 1;
    for (int axis = 0; axis < GROUP_AXES; axis++) {
        volume *= axes & BIT(axis) ? estimate(group->extents[axis]) : 1;
    }
    return volume;
}

/* A value is hoisted out of the loops inside the last one that it depends on. */
static double evaluations(const Request *request) {
    const Group *group = request->group;
    uint32_t used = 0;
    for (int d = 0; d < request->index.rank; d++) {
        used |= request->index.dims[d]->axes;
    }
    if (used & group->range) {
        return volume_of(group, group->axes);
    }
    uint32_t enclosing = used ? UINT32_MAX >> __builtin_clz(used) : 0;
    return volume_of(group, group->axes & ~group->range & enclosing);
}

/* A value for a whole row, such as a norm's scale, is little beside the work on the row. */
static bool is_negligible(const NodeState *state) {
    bool is_little = state->cost <= MODEST_COST;
    for (int i = 0; i < state->requests.count; i++) {
        const Request *request = state->requests.items[i];
        const Group *group = request->group;
        is_little &= evaluations(request) * CHEAP_COST <= volume_of(group, group->axes);
    }
    return is_little;
}

static bool is_needed_after(const Fusion *fusion, NodeId id, int group) {
    const NodeState *state = &fusion->nodes[id];
    bool is_needed = state->in_memory || node_is(graph_node(fusion->graph, id), CLASS_SOURCE);
    for (int i = 0; i < state->requests.count && i < MAX_REQUESTS; i++) {
        is_needed |= state->requests.items[i]->group->id < group;
    }
    return is_needed;
}

/* Whether it follows from a tensor that later kernels need anyway, as the parts of an activation or
 * a norm that a backward pass uses do. Keeping it too would cost memory, and a trip there. */
static bool follows_from_what_is_kept(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    const NodeState *state = &fusion->nodes[id];
    int worth = bytes_of(node) >= BEYOND_CACHE_BYTES ? MODEST_COST : CHEAP_COST;
    if (state->cost_from_origin > worth || state->requests.count > MAX_RECOMPUTATIONS ||
        bytes_of(graph_node(fusion->graph, state->origin)) > bytes_of(node)) {
        return false;
    }
    int first_group = -1;
    for (int i = 0; i < state->requests.count; i++) {
        first_group = (int)max_i64(first_group, state->requests.items[i]->group->id);
        if (evaluations(state->requests.items[i]) > 1.25 * elements_of(node)) {
            return false;
        }
    }
    for (int steps = 0; id != state->origin && steps < MODEST_COST; steps++) {
        id = fusion->nodes[id].toward_origin;
        if (is_needed_after(fusion, id, first_group)) {
            return true;
        }
    }
    return false;
}

const char *why_not_recompute(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    const NodeState *state = &fusion->nodes[id];
    double work = 0;
    bool in_one_group = true;
    for (int i = 0; i < state->requests.count; i++) {
        work += evaluations(state->requests.items[i]);
        in_one_group &= state->requests.items[i]->group == state->requests.items[0]->group;
    }
    if (state->requests.count > MAX_REQUESTS) {
        return "it is read at too many places";
    }
    if (work <= 1.25 * elements_of(node) || is_negligible(state)) {
        return NULL;
    }
    if (node_widens_narrow_float(fusion->graph, node)) {
        return NULL; /* its operand is smaller to keep */
    }
    if (!in_one_group && follows_from_what_is_kept(fusion, id)) {
        return NULL;
    }
    if (state->cost > CHEAP_COST) {
        return "computing it again would cost more than keeping it";
    }
    if (!in_one_group && state->bytes_read > 1.25 * bytes_of(node)) {
        return "each kernel would read more than it is worth";
    }
    return NULL;
}

/* A kernel of several passes cannot split its range, so its rows alone must fill the machine. */
const char *why_not_add_pass(const Fusion *fusion, const Request *request, uint32_t range) {
    enum {
        LONG_RANGE = 1 << 15,
        COLUMNS_PER_TASK = 32
    };
    const Group *group = request->group;
    if (!request->in_range && !(range & (BIT(TJ_MAX_RANK) - 1))) {
        return NULL;
    }
    const Node *node = graph_node(fusion->graph, request->node);
    const Shape *operand = graph_arg(fusion->graph, node, 0)->shape;
    uint32_t rows = group->axes & ~range;
    if (rows == 0 && shape_numel(fusion->graph->sizes, operand)->high > LONG_RANGE) {
        return "one task would walk the whole tensor";
    }
    double width = node->reduced & BIT(operand->rank - 1) ? 1 : COLUMNS_PER_TASK;
    double enough_tasks = fusion->target.device.type == TJ_CUDA ? 64 : 4;
    if (volume_of(group, range) * width > LONG_RANGE &&
        volume_of(group, rows) / width < enough_tasks) {
        return "its rows are too few and too long";
    }
    return NULL;
}

bool is_sorted_values(const Fusion *fusion, NodeId id) {
    const Node *node = graph_node(fusion->graph, id);
    if (node->op != OP_GATHER || fusion->target.device.type != TJ_CUDA ||
        fusion->nodes[id].overwrites != NO_NODE) {
        return false;
    }
    const Node *order = graph_arg(fusion->graph, node, 1);
    return order->op == OP_ARGSORT && order->args[0] == node->args[0] && order->dim == node->dim;
}

bool only_checks_index(const Graph *graph, const Node *node) {
    if (node->op != OP_GATHER) {
        return false;
    }
    const Node *source = graph_arg(graph, node, 0);
    Shape index = shape_identity_index(source->shape);
    const Size *picked = index.dims[node->dim];
    for (; node_is(source, CLASS_VIEW); source = graph_arg(graph, source, 0)) {
        index = graph_view_index(graph, source, &index);
        if (index_is_unwieldy(&index)) {
            return false;
        }
    }
    return source->op == OP_IOTA && index.dims[0] == picked;
}
