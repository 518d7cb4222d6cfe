/* Asking a group for an element, and what computing it there asks of the operands. */
#include "passes/products/packed_convolution.h"

Group *fusion_new_group(Fusion *fusion, const Shape *shape) {
    Group *group = NEW(fusion->graph->arena, Group, 1);
    group->shape = shape;
    group->library_matmul = NO_NODE;
    group->read = NO_NODE;
    group->awaits_reduction = NO_NODE;
    for (int d = 0; d < shape->rank; d++) {
        group->extents[d] = shape->dims[d];
        group->axes |= size_is(shape->dims[d], 1) ? 0 : BIT(d);
    }
    group->id = PUSH(fusion->graph->arena, fusion->groups, group);
    return group;
}

/* Constants take no argument of a launch. */
static bool may_become_load(const Fusion *fusion, NodeId id) {
    return graph_node(fusion->graph, id)->op != OP_CONSTANT;
}

/* A slice of a dimension of size 1 has an axis if it may be empty, but the element has none. */
static Shape index_within(const Fusion *fusion, const Shape *shape, const Shape *index) {
    Shape own = {.rank = shape->rank};
    for (int d = 0; d < shape->rank; d++) {
        own.dims[d] =
            size_is(shape->dims[d], 1) ? size_constant(fusion->graph->sizes, 0) : index->dims[d];
    }
    return own;
}

static Request *request_element(Fusion *fusion, Group *group, NodeId id, const Shape *index) {
    Shape own = index_within(fusion, graph_node(fusion->graph, id)->shape, index);
    int64_t key[TJ_MAX_RANK + 2] = {group->id, id};
    for (int d = 0; d < own.rank; d++) {
        key[d + 2] = own.dims[d]->id;
    }
    TableValue *entry = table_at(fusion->graph->arena, &fusion->requests, key, own.rank + 2);
    NodeState *state = &fusion->nodes[id];
    if (!entry->is_set) {
        Request *request = NEW(fusion->graph->arena, Request, 1);
        *request = (Request){.group = group, .node = id, .index = own, .value = NO_VALUE};
        entry->index = PUSH(fusion->graph->arena, state->requests, request);
        entry->is_set = true;
        group->open_requests += may_become_load(fusion, id);
    }
    return state->requests.items[entry->index];
}

Request *request_whole(Fusion *fusion, Group *group, NodeId id) {
    Shape index = shape_identity_index(graph_node(fusion->graph, id)->shape);
    return request_element(fusion, group, id, &index);
}

static void request_operand(Fusion *fusion, Request *user, int position, const Shape *index) {
    const Node *node = graph_node(fusion->graph, user->node);
    Request *operand = request_element(fusion, user->group, node->args[position], index);
    operand->in_range |= user->in_range || node_is(node, CLASS_REDUCTION);
    user->operands[position] = operand;
}

void read_directly(Fusion *fusion, const Group *group, NodeId user, int position, Access access) {
    NodeState *memory = &fusion->nodes[access.memory];
    memory->first_direct_reader = (int)max_i64(memory->first_direct_reader, group->id + 1);
    PUSH(fusion->graph->arena, memory->direct_readers, group->id);
    fusion->nodes[user].operands[position] = access;
}

Shape index_over_range(Group *group, const Shape *index, const Shape *operand, int64_t reduced) {
    bool grows_range = group->range == 0;
    uint32_t unused = group->range;
    Shape result = *index;
    for (int d = 0; d < operand->rank; d++) {
        if (!(reduced & BIT(d))) {
            continue;
        }
        int axis = grows_range ? TJ_MAX_RANK + d : __builtin_ctz(unused);
        unused &= unused - 1;
        group->extents[axis] = operand->dims[d];
        group->axes |= BIT(axis);
        group->range |= BIT(axis);
        result.dims[d] = size_axis(axis, operand->dims[d]);
    }
    return result;
}

static void compute_reduction(Fusion *fusion, Request *request, const Node *node) {
    why_not_reduce(fusion, request, &request->group->range);
    request->group->awaits_reduction = NO_NODE;
    const Shape *operand = graph_arg(fusion->graph, node, 0)->shape;
    request->range_index =
        index_over_range(request->group, &request->index, operand, node->reduced);
    request_operand(fusion, request, 0, &request->range_index);
}

void read_for_library(Fusion *fusion, const Group *group, NodeId product) {
    const Node *node = graph_node(fusion->graph, product);
    bool folds_rows = graph_arg(fusion->graph, node, 1)->shape->rank == 2;
    for (int i = 0; i < 2; i++) {
        Access access = node->op == OP_MATMUL
                            ? access_matrices(fusion, node->args[i], folds_rows && i == 0)
                            : access_row_major(fusion, node->args[i]);
        read_directly(fusion, group, product, i, access);
    }
}

static void compute_matmul(Fusion *fusion, Request *request, const Node *node) {
    const Shape *left = graph_arg(fusion->graph, node, 0)->shape;
    Group *group = request->group;
    group->has_matmul = true;
    request->range_index = index_over_range(group, &request->index, left, BIT(left->rank - 1));
    if (fusion->target.device.type == TJ_CUDA) {
        read_for_library(fusion, group, request->node);
        return;
    }
    for (int i = 0; i < 2; i++) {
        read_directly(fusion, group, request->node, i, access_strided(fusion, node->args[i]));
    }
}

static void compute_conv(Fusion *fusion, Request *request, const Node *node) {
    const Shape *weight = graph_arg(fusion->graph, node, 1)->shape;
    Group *group = request->group;
    Shape index = {weight->rank, {request->index.dims[1]}};
    uint32_t summed = 0;
    for (int d = 1; d < weight->rank; d++) {
        index.dims[d] = size_constant(fusion->graph->sizes, 0);
        summed |= size_is(weight->dims[d], 1) ? 0 : BIT(d);
    }
    group->has_matmul = true;
    request->range_index = index_over_range(group, &index, weight, summed ? summed : BIT(1));
    if (fusion->target.device.type == TJ_CUDA) {
        read_for_library(fusion, group, request->node);
        return;
    }
    NodeId image = under_padding(fusion->graph, node->args[0], NO_NODE);
    read_directly(fusion, group, request->node, 0, access_rows(fusion, image, weight->rank - 1));
    read_directly(fusion, group, request->node, 1, access_rows(fusion, node->args[1], 1));
}

static void compute_pad(Fusion *fusion, Request *request, const Node *node) {
    NodeId source = under_padding(fusion->graph, request->node, node->args[1]);
    read_directly(fusion, request->group, request->node, 0, access_strided(fusion, source));
    request->group->open_requests++;
    request_operand(fusion, request, 1, &request->index);
}

static void compute_from_pair(Fusion *fusion, Request *request, const Node *node) {
    Shape index = request->index;
    index.rank++;
    for (int part = 0; part < 2; part++) {
        index.dims[index.rank - 1] = size_constant(fusion->graph->sizes, part);
        request->operands[part] = request_element(fusion, request->group, node->args[0], &index);
        request->operands[part]->in_range |= request->in_range;
    }
}

bool node_is_product(const Node *node) {
    return op_is_matmul(node->op) || op_is_convolution(node->op) || op_is_packed(node->op);
}

void compute_request(Fusion *fusion, Request *request) {
    const Node *node = graph_node(fusion->graph, request->node);
    Group *group = request->group;
    PUSH(fusion->graph->arena, group->requests, request);
    group->open_requests -= may_become_load(fusion, request->node);
    /* An inline function is many instructions to compile. */
    group->computed += (int)min_i64(op_info(node->op)->cost, 8);
    if (node_is(node, CLASS_VIEW)) {
        Shape index = graph_view_index(fusion->graph, node, &request->index);
        request_operand(fusion, request, 0, &index);
    } else if (node_is(node, CLASS_REDUCTION)) {
        compute_reduction(fusion, request, node);
    } else if (op_is_matmul(node->op)) {
        compute_matmul(fusion, request, node);
    } else if (node->op == OP_WRITE || only_checks_index(fusion->graph, node)) {
        request_operand(fusion, request, 1, &request->index);
    } else if (node->op == OP_CONV) {
        compute_conv(fusion, request, node);
    } else if (op_is_packed(node->op)) {
        compute_packed(fusion, request);
    } else if (node->op == OP_PAD) {
        compute_pad(fusion, request, node);
    } else if (node->op == OP_VIEW_AS_COMPLEX) {
        compute_from_pair(fusion, request, node);
    } else if (node->op == OP_VIEW_AS_REAL) {
        read_directly(fusion, group, request->node, 0, access_strided(fusion, node->args[0]));
        group->open_requests++;
    } else if (node->op == OP_GATHER) {
        read_directly(fusion, group, request->node, 0, access_strided(fusion, node->args[0]));
        group->open_requests++;
        request_operand(fusion, request, 1, &request->index);
    } else {
        for (int i = 0; i < node->arg_count; i++) {
            request_operand(fusion, request, i, &request->index);
        }
    }
}
