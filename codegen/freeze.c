/* Which captures freeze, and which values are worth computing ahead of the runs. */
#include "codegen/freeze.h"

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

Layout without_repeats(Layout layout) {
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

NodeList choose_frozen_results(const Graph *graph, const tj_program *program) {
    Facts *facts = NEW(graph->arena, Facts, graph->nodes.count);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (graph_node(graph, id)->fixity != FIXITY_NONE) {
            facts[id] = facts_of(graph, graph_node(graph, id), facts);
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        facts[graph->outputs.items[i]].is_read = true;
    }
    NodeList results = {0};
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
