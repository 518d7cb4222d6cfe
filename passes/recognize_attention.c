/* Puts one node in the place of each attention that the device has routines for. */
#include "passes/attention_pattern.h"
#include "passes/passes.h"

enum {
    WIDEST_CPU_HEAD = 256,
    WIDEST_CUDA_HEAD = 128,
    FIRST_NARROW_ARCHITECTURE = 80
};

typedef struct {
    Target target;
    const AttentionPattern **by_root; /* the last product, or the permute that alone uses it */
} Recognition;

static NodeId visit(Rebuild *rebuild, Node node) {
    const Recognition *recognition = rebuild->context;
    const AttentionPattern *pattern = recognition->by_root[rebuild->original];
    if (!pattern) {
        return graph_add(rebuild->to, node);
    }
    NodeId result = assemble_attention(rebuild, pattern, recognition->target.device);
    Node reshape = {.op = OP_RESHAPE, .args = &result, .arg_count = 1, .shape = node.shape};
    return graph_add(rebuild->to, reshape);
}

static bool suits_head(const Size *size, tj_dtype dtype, Target target) {
    if (target.device.type == TJ_CPU) {
        return size->example <= WIDEST_CPU_HEAD;
    }
    return size->example <= WIDEST_CUDA_HEAD &&
           size->example * (int64_t)tj_dtype_size(dtype) % VECTOR_ACCESS_BYTES == 0;
}

static bool has_routines(const Graph *graph, const AttentionPattern *pattern, Target target) {
    const Node *query = graph_node(graph, pattern->query);
    const Shape *value = graph_node(graph, pattern->value)->shape;
    bool has_narrow =
        target.device.type == TJ_CPU || target.architecture >= FIRST_NARROW_ARCHITECTURE;
    return (query->dtype == TJ_F32 || (dtype_is_narrow_float(query->dtype) && has_narrow)) &&
           pattern->shape->rank - 2 <= ATTENTION_BATCH_RANK &&
           suits_head(query->shape->dims[query->shape->rank - 1], query->dtype, target) &&
           suits_head(value->dims[value->rank - 1], query->dtype, target);
}

/* Where a permute that moves nothing but the rows puts them, or -1. */
static int place_of_rows(const Node *node) {
    int rows = node->shape->rank - 2;
    int place = -1;
    for (int d = 0; node->op == OP_PERMUTE && d <= rows; d++) {
        if (node->order[d] == rows) {
            place = d;
        } else if (node->order[d] != d - (place >= 0)) {
            return -1;
        }
    }
    return place;
}

static const Node *sole_user(const Survey *survey, NodeId id) {
    return survey->use_counts[id] == 1 ? graph_node(survey->graph, survey->last_users[id]) : NULL;
}

/* The node to replace: the last product, or a permute of it that the routine can write. */
static NodeId choose_root(const Survey *survey, NodeId product, AttentionPattern *pattern) {
    const Node *user = sole_user(survey, product);
    NodeId result =
        user && regroups_batch(survey->graph, user) ? survey->last_users[product] : product;
    user = sole_user(survey, result);
    int rank = pattern->shape->rank;
    Shape own = shape_without(graph_node(survey->graph, result)->shape, BIT(rank - 1));
    Shape wanted = shape_without(pattern->shape, BIT(rank - 1));
    int place =
        user && user->shape->rank == rank && shape_equal(&own, &wanted) ? place_of_rows(user) : -1;
    pattern->form.rows_at = place < 0 ? rank - 2 : place;
    return place < 0 ? product : survey->last_users[result];
}

const Graph *recognize_attention(const Graph *graph, Target target) {
    NodeId first = 0;
    while (first < graph->nodes.count && graph_node(graph, first)->op != OP_AMAX) {
        first++;
    }
    if (first == graph->nodes.count) {
        return graph;
    }
    Survey survey = survey_graph(graph);
    Recognition recognition = {target,
                               NEW(graph->arena, const AttentionPattern *, graph->nodes.count)};
    bool has_any = false;
    for (NodeId id = first; id < graph->nodes.count; id++) {
        AttentionPattern found;
        if (!match_attention(&survey, id, &found) || !has_routines(graph, &found, target)) {
            continue;
        }
        NodeId root = choose_root(&survey, id, &found);
        recognition.by_root[root] = COPY(graph->arena, &found, 1);
        has_any = true;
    }
    if (!has_any) {
        return graph;
    }
    graph = graph_rebuild((Rebuild){.from = graph, .visit = visit, .context = &recognition});
    return graph_rebuild((Rebuild){.from = graph}); /* without the composed forms */
}
