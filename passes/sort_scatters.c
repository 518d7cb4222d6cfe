/* On CUDA, a scatter with a long index first sorts it. The sort is stable, so elements still meet
 * in the index's order, but each destination's are adjacent and no thread walks the whole index. */
#include "passes/fusion/fusion.h"

enum {
    LONGEST_WALK = 128,
    MOST_SORTED_LINES = 4096 /* more than this fill the device anyway */
};

/* The dimensions along which a node is more than a repetition. */
static uint32_t varying_dims(const Graph *graph, NodeId id) {
    Shape index = shape_identity_index(graph_node(graph, id)->shape);
    for (; node_is(graph_node(graph, id), CLASS_VIEW); id = graph_node(graph, id)->args[0]) {
        index = graph_view_index(graph, graph_node(graph, id), &index);
        if (index_is_unwieldy(&index)) {
            return UINT32_MAX;
        }
    }
    uint32_t dims = 0;
    for (int d = 0; d < index.rank; d++) {
        dims |= index.dims[d]->axes;
    }
    return dims;
}

static uint32_t dims_of_lines(const Graph *graph, const Node *scatter) {
    return varying_dims(graph, scatter->args[1]) & ~BIT(scatter->dim);
}

static bool is_worth_sorting(const Graph *graph, const Node *node) {
    if (node->op != OP_SCATTER || node->indices != INDICES_ANY) {
        return false;
    }
    const Shape *index = graph_arg(graph, node, 1)->shape;
    Shape lines = shape_without(index, ~dims_of_lines(graph, node));
    return index->dims[node->dim]->example > LONGEST_WALK &&
           shape_numel(graph->sizes, &lines)->example <= MOST_SORTED_LINES;
}

typedef struct {
    Graph *graph;
    const Node *scatter;
} Sorting;

static NodeId add(const Sorting *sorting, Node node, NodeId a, NodeId b) {
    node.args = (NodeId[]){a, b};
    node.arg_count = op_info(node.op)->arity;
    node.source = sorting->scatter->source;
    return graph_add(sorting->graph, node);
}

static NodeId without_repeats(const Sorting *sorting) {
    const Graph *graph = sorting->graph;
    NodeId index = sorting->scatter->args[1];
    uint32_t kept = dims_of_lines(graph, sorting->scatter) | BIT(sorting->scatter->dim);
    Shape shape = *graph_node(graph, index)->shape;
    for (int d = 0; d < shape.rank; d++) {
        if (!(kept & BIT(d))) {
            shape.dims[d] = size_constant(graph->sizes, 1);
            Node first = {.op = OP_SLICE, .shape = &shape, .dim = d, .step = 1};
            first.size = size_constant(graph->sizes, 0);
            index = add(sorting, first, index, NO_NODE);
        }
    }
    return index;
}

/* A bad index becomes `limit`: still bad, but with no more digits to sort than a good one. */
static NodeId keys_of(const Sorting *sorting, NodeId index, const Size *limit) {
    Graph *graph = sorting->graph;
    NodeId bad = graph_add(graph, (Node){.op = OP_SIZE, .dtype = TJ_I64, .size = limit});
    NodeId is_negative =
        add(sorting, (Node){.op = OP_LT}, index, graph_add_constant(graph, TJ_I64, 0));
    NodeId args[] = {is_negative, bad, add(sorting, (Node){.op = OP_MIN}, index, bad)};
    return graph_add(graph, (Node){.op = OP_WHERE, .args = args, .arg_count = 3});
}

static NodeId visit(Rebuild *rebuild, Node node) {
    Graph *graph = rebuild->to;
    if (!is_worth_sorting(graph, &node)) {
        return graph_add(graph, node);
    }
    Sorting sorting = {graph, &node};
    const Size *limit = graph_arg(graph, &node, 0)->shape->dims[node.dim];
    NodeId keys = keys_of(&sorting, without_repeats(&sorting), limit);
    Node sort = {.op = OP_ARGSORT, .shape = graph_node(graph, keys)->shape, .dim = node.dim};
    sort.size = limit;
    NodeId order = add(&sorting, sort, keys, NO_NODE);

    Node gather = {.op = OP_GATHER, .dim = node.dim};
    Node repeat = {.op = OP_EXPAND, .shape = graph_arg(graph, &node, 1)->shape};
    NodeId args[] = {node.args[0],
                     add(&sorting, repeat, add(&sorting, gather, keys, order), NO_NODE),
                     node.args[2]};
    if (varying_dims(graph, args[2]) & BIT(node.dim)) {
        args[2] = add(&sorting, gather, args[2], add(&sorting, repeat, order, NO_NODE));
    }
    node.args = args;
    node.indices = INDICES_GROUPED;
    return graph_add(graph, node);
}

const Graph *group_scatters_by_sorting(const Graph *graph, Target target) {
    for (NodeId id = 0; target.device.type == TJ_CUDA && id < graph->nodes.count; id++) {
        if (is_worth_sorting(graph, graph_node(graph, id))) {
            return graph_rebuild((Rebuild){.from = graph, .visit = visit});
        }
    }
    return graph;
}
