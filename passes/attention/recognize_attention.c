/* Puts one node in the place of each attention that the device has routines for. */
#include "passes/attention/attention_pattern.h"
#include "passes/passes.h"

enum {
    WIDEST_CPU_HEAD = 256,
    WIDEST_CUDA_HEAD = 128,
    WIDEST_TRAINED_HEAD = 64,
    FIRST_NARROW_ARCHITECTURE = 80,
    LONG_KEYS = 2048,
    CPU_IDLE_ROWS = 128,
    CUDA_IDLE_ROWS = 1024
};

typedef struct {
    AttentionPattern pattern;
    NodeId attention; /* the new nodes, once they are made */
    NodeId gradients;
} Found;

typedef struct {
    Target target;
    Found **by_root; /* the nodes to replace */
} Recognition;

static NodeId replacement(const Rebuild *rebuild, Found *found, tj_device device) {
    const AttentionPattern *pattern = &found->pattern;
    if (found->attention == NO_NODE) {
        found->attention = assemble_attention(rebuild, pattern, device);
    }
    for (int role = 0; pattern->gradient != NO_NODE && role < LENGTH(pattern->gradients); role++) {
        if (pattern->gradients[role].node != rebuild->original) {
            continue;
        }
        if (found->gradients == NO_NODE) {
            found->gradients = assemble_gradients(rebuild->to, found->attention,
                                                  rebuild->copies[pattern->gradient]);
        }
        return gradient_by(rebuild->to, found->gradients, role,
                           pattern->gradients[role].is_transposed);
    }
    return found->attention;
}

/* The value's gradient does not depend on the slopes, so it may be met before their operands. */
static bool comes_too_early(const Rebuild *rebuild, const AttentionPattern *pattern) {
    const NodeId *copies = rebuild->copies;
    return pattern->gradient != NO_NODE &&
           rebuild->original == pattern->gradients[ATTENTION_VALUE].node &&
           (copies[pattern->gradient] == NO_NODE ||
            (copies[pattern->value] == NO_NODE && copies[pattern->transposed_value] == NO_NODE));
}

static NodeId visit(Rebuild *rebuild, Node node) {
    const Recognition *recognition = rebuild->context;
    Found *found = recognition->by_root[rebuild->original];
    if (!found || comes_too_early(rebuild, &found->pattern)) {
        return graph_add(rebuild->to, node);
    }
    NodeId result = replacement(rebuild, found, recognition->target.device);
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

/* The routines for gradients have no general form, so the head's size must be fixed. */
static bool has_gradient_routines(const Graph *graph, const AttentionPattern *pattern,
                                  Target target) {
    const Node *operands[] = {graph_node(graph, pattern->query), graph_node(graph, pattern->value)};
    bool suits = target.device.type == TJ_CUDA && operands[0]->dtype == TJ_F32 &&
                 graph_node(graph, pattern->transposed_key)->shape->rank == pattern->shape->rank;
    for (int i = 0; suits && i < LENGTH(operands); i++) {
        const Shape *shape = operands[i]->shape;
        const Size *head = shape->dims[shape->rank - 1];
        suits = shape->rank == pattern->shape->rank && head->kind == SIZE_CONSTANT &&
                head->constant > 0 && head->constant <= WIDEST_TRAINED_HEAD;
    }
    return suits;
}

static bool has_routines(const Graph *graph, const AttentionPattern *pattern, Target target) {
    const Node *query = graph_node(graph, pattern->query);
    const Shape *value = graph_node(graph, pattern->value)->shape;
    bool has_narrow =
        target.device.type == TJ_CPU || target.architecture >= FIRST_NARROW_ARCHITECTURE;
    return (query->dtype == TJ_F32 || (dtype_is_narrow_float(query->dtype) && has_narrow)) &&
           (pattern->gradient == NO_NODE || has_gradient_routines(graph, pattern, target)) &&
           pattern->shape->rank - 2 <= ATTENTION_BATCH_RANK &&
           suits_head(query->shape->dims[query->shape->rank - 1], query->dtype, target) &&
           suits_head(value->dims[value->rank - 1], query->dtype, target);
}

/* A tile of queries walks all the keys alone, whereas a matmul shares them out. */
static bool leaves_device_idle(const Shape *scores, Target target) {
    double rows = (double)scores->dims[scores->rank - 2]->example;
    double keys = (double)scores->dims[scores->rank - 1]->example;
    double all_rows = rows;
    for (int d = 0; d < scores->rank - 2; d++) {
        all_rows *= (double)scores->dims[d]->example;
    }
    return rows >= FEWEST_TILED_ROWS && keys >= LONG_KEYS &&
           all_rows <= (target.device.type == TJ_CPU ? CPU_IDLE_ROWS : CUDA_IDLE_ROWS);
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

static NodeId first_user(const Survey *survey, NodeId id) {
    return survey->users[survey->first_uses[id]];
}

static const Node *sole_user(const Survey *survey, NodeId id) {
    return survey->use_counts[id] == 1 ? graph_node(survey->graph, first_user(survey, id)) : NULL;
}

/* The node to replace: the last product, or a permute of it that the routine can write. */
static NodeId choose_root(const Survey *survey, NodeId product, AttentionPattern *pattern) {
    const Node *user = sole_user(survey, product);
    NodeId result =
        user && regroups_batch(survey->graph, user) ? first_user(survey, product) : product;
    user = sole_user(survey, result);
    int rank = pattern->shape->rank;
    Shape own = shape_without(graph_node(survey->graph, result)->shape, BIT(rank - 1));
    Shape wanted = shape_without(pattern->shape, BIT(rank - 1));
    int place =
        user && user->shape->rank == rank && shape_equal(&own, &wanted) ? place_of_rows(user) : -1;
    pattern->form.rows_at = place < 0 ? rank - 2 : place;
    return place < 0 ? product : first_user(survey, result);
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
    Recognition recognition = {target, NEW(graph->arena, Found *, graph->nodes.count)};
    bool has_any = false;
    for (NodeId id = first; id < graph->nodes.count; id++) {
        AttentionPattern pattern;
        if (!match_attention(&survey, id, &pattern) || !has_routines(graph, &pattern, target) ||
            leaves_device_idle(pattern.shape, target)) {
            continue;
        }
        NodeId root = choose_root(&survey, id, &pattern);
        Found *found = recognition.by_root[root] = NEW(graph->arena, Found, 1);
        *found = (Found){pattern, NO_NODE, NO_NODE};
        for (int i = 0; pattern.gradient != NO_NODE && i < LENGTH(pattern.gradients); i++) {
            recognition.by_root[pattern.gradients[i].node] = found;
        }
        has_any = true;
    }
    if (!has_any) {
        return graph;
    }
    graph = graph_rebuild((Rebuild){
        .from = graph, .visit = visit, .context = &recognition, .keeps_outputs_apart = true});
    return graph_rebuild((Rebuild){.from = graph}); /* without the composed forms */
}
