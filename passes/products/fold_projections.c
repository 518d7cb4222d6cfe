/* Rewrites of products with frozen weights, for any device. */
#include "passes/passes.h"
#include "passes/products/projection.h"

Graph *fold_scales(Graph *graph) {
    Projections projections = find_projections(graph);
    for (const Projection *p = projections.items; p < projections.items + projections.count; p++) {
        if (p->scale != NO_NODE || p->step_count > 1) {
            replace_projection(graph, p, project(graph, p, scaled_weight(graph, p), p->shift));
        }
    }
    return graph_rebuild((Rebuild){.from = graph});
}

static const Size *width_of(const Graph *graph, const Projection *p) {
    return graph_arg(graph, graph_node(graph, p->product), 1)->shape->dims[1];
}

/* A slice of a merged result would have to be copied to be returned. On the CPU it would also lose
 * its epilogue, which is worth more than a launch there. */
static bool gains_from_merging(const Graph *graph, const Projection *p, Target target) {
    const Node *product = graph_node(graph, p->product);
    return product->op == OP_MATMUL && graph_arg(graph, product, 1)->shape->rank == 2 &&
           !p->is_returned && !(p->has_epilogue && target.device.type == TJ_CPU);
}

static NodeId join(const Expansion *e, const NodeId *pieces, int count, int dim) {
    Node cat = {.op = OP_CAT, .args = pieces, .arg_count = count, .dim = dim, .source = e->source};
    return graph_add(e->graph, cat);
}

/* Adding -0 changes no bit. */
static NodeId bias_or_zeros(const Expansion *e, const Projection *p) {
    Node product = *graph_node(e->graph, p->product);
    if (p->shift != NO_NODE) {
        return p->shift;
    }
    NodeId zero =
        graph_add_constant(e->graph, dtype_for_arithmetic(product.dtype), bits_of_double(-0.0));
    Shape shape = {1, {width_of(e->graph, p)}};
    return apply(e, (Node){.op = OP_EXPAND, .shape = &shape, .device = product.device}, zero,
                 NO_NODE);
}

/* Biases that were narrow stay so, as cuBLASLt takes them. */
static NodeId join_biases(const Expansion *e, const NodeId *biases, int count, tj_dtype dtype) {
    bool are_narrow = dtype_is_narrow_float(dtype);
    for (int i = 0; i < count && are_narrow; i++) {
        const Node *bias = graph_node(e->graph, graph_view_base(e->graph, biases[i]));
        are_narrow = bias->op == OP_CAST && graph_arg(e->graph, bias, 0)->dtype == dtype;
    }
    NodeId joined = join(e, biases, count, 0);
    return are_narrow ? cast(e, cast(e, joined, dtype), TJ_F32) : joined;
}

static void merge_family(Graph *graph, const Projections *family) {
    Expansion e = {.graph = graph, .source = graph_node(graph, family->items[0].product)->source};
    NodeId *weights = NEW(graph->arena, NodeId, family->count);
    NodeId *biases = NEW(graph->arena, NodeId, family->count);
    bool has_bias = false;
    for (int i = 0; i < family->count; i++) {
        weights[i] = scaled_weight(graph, &family->items[i]);
        biases[i] = bias_or_zeros(&e, &family->items[i]);
        has_bias |= family->items[i].shift != NO_NODE;
    }
    NodeId weight = join(&e, weights, family->count, 1);
    NodeId bias = has_bias
                      ? join_biases(&e, biases, family->count, graph_node(graph, weight)->dtype)
                      : NO_NODE;
    NodeId merged = project(graph, &family->items[0], weight, bias);

    const Size *start = number(&e, 0);
    for (int i = 0; i < family->count; i++) {
        const Size *width = shape_of(&e, weights[i]).dims[1];
        NodeId part = slice(&e, merged, shape_of(&e, merged).rank - 1, start, width, 1);
        replace_projection(graph, &family->items[i], part);
        start = size_add(start, width);
    }
}

Graph *merge_projections(Graph *graph, Target target) {
    Projections projections = find_projections(graph);
    Projections *families = NEW(graph->arena, Projections, projections.count);
    Table first_members = {0};
    for (int i = 0; i < projections.count; i++) {
        const Projection *p = &projections.items[i];
        if (gains_from_merging(graph, p, target)) {
            int64_t key[] = {graph_node(graph, p->product)->args[0],
                             graph_node(graph, p->result)->dtype};
            TableValue *first = table_at(graph->arena, &first_members, key, LENGTH(key));
            *first = first->is_set ? *first : (TableValue){.is_set = true, .index = i};
            PUSH(graph->arena, families[first->index], *p);
        }
    }
    for (int i = 0; i < projections.count; i++) {
        if (families[i].count > 1) {
            merge_family(graph, &families[i]);
        }
    }
    return graph_rebuild((Rebuild){.from = graph});
}
