/* What matching needs to know of a whole graph, and of single nodes. */
#include "passes/attention/attention_pattern.h"

NodeId unexpanded(const Graph *graph, NodeId id) {
    const Node *node = graph_node(graph, id);
    return node->op == OP_EXPAND ? node->args[0] : id;
}

bool is_number(const Graph *graph, NodeId id, double *value) {
    const Node *node = graph_node(graph, unexpanded(graph, id));
    *value = double_of_bits(node->word);
    return node->op == OP_CONSTANT && dtype_is_float(node->dtype);
}

bool is_float_cast(const Graph *graph, const Node *node) {
    return node->op == OP_CAST && dtype_is_float(node->dtype) &&
           dtype_is_float(graph_arg(graph, node, 0)->dtype);
}

bool regroups_batch(const Graph *graph, const Node *node) {
    if (node->op != OP_RESHAPE) {
        return false;
    }
    const Shape *to = node->shape;
    const Shape *from = graph_arg(graph, node, 0)->shape;
    return to->rank >= 2 && from->rank >= 2 &&
           to->dims[to->rank - 1] == from->dims[from->rank - 1] &&
           to->dims[to->rank - 2] == from->dims[from->rank - 2];
}

bool only_passes_on(const Graph *graph, const Node *node) {
    return is_float_cast(graph, node) || regroups_batch(graph, node);
}

static bool may_carry_scores(const Graph *graph, const Node *node, int position) {
    double fill = 0;
    switch (node->op) {
    case OP_MUL:
        return graph_node(graph, unexpanded(graph, node->args[1 - position]))->shape->rank == 0;
    case OP_DIV:
        return position == 0 &&
               graph_node(graph, unexpanded(graph, node->args[1]))->shape->rank == 0;
    case OP_ADD:
        return true;
    case OP_SUB:
        return position == 0;
    case OP_WHERE:
        return position > 0 && is_number(graph, node->args[3 - position], &fill);
    default:
        return only_passes_on(graph, node);
    }
}

static void list_users(Survey *survey) {
    const Graph *graph = survey->graph;
    int total = 0;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        for (int i = 0; i < graph_node(graph, id)->arg_count; i++) {
            survey->use_counts[graph_node(graph, id)->args[i]]++;
        }
    }
    for (NodeId id = 0; id <= graph->nodes.count; id++) {
        total += id < graph->nodes.count ? survey->use_counts[id] : 0;
        survey->first_uses[id] = total;
    }
    survey->users = NEW(graph->arena, NodeId, total);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        for (int i = 0; i < graph_node(graph, id)->arg_count; i++) {
            survey->users[--survey->first_uses[graph_node(graph, id)->args[i]]] = id;
        }
    }
}

Survey survey_graph(const Graph *graph) {
    int count = graph->nodes.count;
    Survey survey = {graph, .use_counts = NEW(graph->arena, int, count),
                     .first_uses = NEW(graph->arena, int, count + 1),
                     .ways_to_product = NEW(graph->arena, uint8_t, count)};
    list_users(&survey);
    for (int i = 0; i < graph->outputs.count; i++) {
        survey.use_counts[graph->outputs.items[i]] += 2; /* so that it has no sole user */
    }
    for (NodeId id = 0; id < count; id++) {
        const Node *node = graph_node(graph, id);
        for (int i = node->arg_count - 1; i >= 0; i--) {
            NodeId arg = node->args[i];
            bool leads = graph_node(graph, arg)->op == OP_MATMUL || survey.ways_to_product[arg];
            if (leads && survey.use_counts[arg] == 1 && may_carry_scores(graph, node, i)) {
                survey.ways_to_product[id] = (uint8_t)(i + 1);
            }
        }
    }
    return survey;
}
