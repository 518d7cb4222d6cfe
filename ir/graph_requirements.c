/* graph_add checks only that sizes may agree, since the tracer has guarded that they do. For a node
 * from anywhere else, this states all that its kernel relies on. */
#include "ir/distance.h"
#include "ir/graph.h"
#include "ir/infer.h"
#include "ir/spatial.h"

void graph_require(Graph *graph, Guard guard) {
    if (size_is(guard_holds(&guard), 0)) {
        Text text = {.arena = graph->arena};
        guard_print(&text, &guard);
        abandon(TJ_INVALID, "%s needs %s, which never holds", guard.source, text_string(&text));
    }
    graph_add_guard(graph, guard);
}

typedef struct {
    Graph *graph;
    const Node *node;
} Check;

static void require(Check check, const Size *left, Relation relation, const Size *right) {
    graph_require(check.graph, (Guard){relation, left, right, check.node->source, true});
}

static void require_nonnegative(Check check, const Size *size) {
    require(check, size_constant(size->pool, 0), RELATION_LE, size);
}

static void require_dims(Check check, const Shape *a, Relation relation, const Shape *b,
                         uint32_t ignored_dims) {
    for (int d = 0; d < a->rank; d++) {
        if (!(ignored_dims & BIT(d))) {
            require(check, a->dims[d], relation, b->dims[d]);
        }
    }
}

static const Shape *operand_shape(Check check, int position) {
    return graph_arg(check.graph, check.node, position)->shape;
}

static void require_expand(Check check) {
    const Shape *from = operand_shape(check, 0);
    const Shape *to = check.node->shape;
    for (int d = 0; d < from->rank; d++) {
        if (!size_is(from->dims[d], 1)) {
            require(check, from->dims[d], RELATION_EQ, to->dims[d + to->rank - from->rank]);
        }
    }
}

static void require_slice(Check check) {
    const Node *node = check.node;
    const Shape *whole = operand_shape(check, 0);
    const Size *reach = size_times(size_plus(node->shape->dims[node->dim], -1), node->step);
    require_dims(check, node->shape, RELATION_EQ, whole, BIT(node->dim));
    require_nonnegative(check, node->size);
    /* An empty slice may start anywhere. */
    const Size *end = size_plus(size_add(node->size, reach), 1);
    const Size *limit = whole->dims[node->dim];
    if (!size_proves_le(end, limit)) {
        require(check, size_mul(end, size_at_most(node->shape->dims[node->dim], 1)), RELATION_LE,
                limit);
    }
}

static void require_as_strided(Check check) {
    const Node *node = check.node;
    for (int d = 0; d < node->shape->rank; d++) {
        require_nonnegative(check, node->strides->dims[d]);
    }
    Placement placement = {*node->strides, node->size};
    require(check, placement_overrun(&placement, node->shape, operand_shape(check, 0)->dims[0]),
            RELATION_LE, size_constant(check.graph->sizes, 0));
}

static void require_matmul(Check check) {
    const Shape *a = operand_shape(check, 0);
    const Shape *b = operand_shape(check, 1);
    require(check, a->dims[a->rank - 1], RELATION_EQ, b->dims[b->rank - 2]);
    require_dims(check, b, RELATION_EQ, a, 3U << (b->rank - 2));
}

static void require_scatter(Check check) {
    const Shape *index = operand_shape(check, 1);
    require_dims(check, index, RELATION_LE, check.node->shape, BIT(check.node->dim));
    require_dims(check, index, RELATION_EQ, operand_shape(check, 2), 0);
}

static void require_assign(Check check) {
    const Graph *graph = check.graph;
    const Node *positions = graph_node(graph, graph_view_base(graph, check.node->args[1]));
    require(check, positions->shape->dims[0], RELATION_EQ,
            shape_numel(graph->sizes, check.node->shape));
    require_dims(check, operand_shape(check, 1), RELATION_EQ, operand_shape(check, 2), 0);
}

static void require_like_result(Check check, uint32_t ignored_dims) {
    for (int i = 0; i < check.node->arg_count; i++) {
        require_dims(check, operand_shape(check, i), RELATION_EQ, check.node->shape, ignored_dims);
    }
}

static void require_distance(Check check) {
    for (int i = 1; i < check.node->arg_count; i++) {
        Shape wanted = distance_operand_shape(check.graph, check.node, i);
        require_dims(check, operand_shape(check, i), RELATION_EQ, &wanted, 0);
    }
}

static void require_operands_fit(Check check) {
    const Node *node = check.node;
    SizePool *sizes = check.graph->sizes;
    if (node->op == OP_RESHAPE) {
        require(check, shape_numel(sizes, node->shape), RELATION_EQ,
                shape_numel(sizes, operand_shape(check, 0)));
    } else if (node->op == OP_EXPAND) {
        require_expand(check);
    } else if (node->op == OP_SLICE) {
        require_slice(check);
    } else if (node->op == OP_AS_STRIDED) {
        require_as_strided(check);
    } else if (op_is_spatial(node->op) && !op_is_packed(node->op)) {
        spatial_require(check.graph, node);
    } else if (node->op == OP_MATMUL) {
        require_matmul(check);
    } else if (op_is_decomposition(node->op)) {
        const Shape *x = operand_shape(check, 0);
        require(check, x->dims[1], node->op == OP_SVD ? RELATION_LE : RELATION_EQ, x->dims[2]);
    } else if (op_is_distance(node->op)) {
        require_distance(check);
    } else if (node->op == OP_GATHER) {
        require_dims(check, node->shape, RELATION_LE, operand_shape(check, 0), BIT(node->dim));
    } else if (node->op == OP_CAT) {
        require_like_result(check, BIT(node->dim));
    } else if (node->op == OP_ARGSORT) {
        require_like_result(check, BIT(node->dim));
        require_dims(check, node->shape, RELATION_LE, operand_shape(check, 0), ~BIT(node->dim));
    } else if (node->op == OP_RFFT) {
        require(check, size_constant(sizes, 1), RELATION_LE,
                operand_shape(check, 0)->dims[node->dim]);
    } else if (node->op == OP_IRFFT) {
        require_like_result(check, BIT(node->dim));
        require(check, operand_shape(check, 0)->dims[node->dim], RELATION_EQ,
                spectrum_length(node->shape->dims[node->dim]));
    } else if (node->op == OP_SCATTER) {
        require_scatter(check);
    } else if (node->op == OP_ASSIGN) {
        require_assign(check);
    } else if (node_is(node, CLASS_ELEMENTWISE) || node->op == OP_SURROGATE ||
               node->op == OP_WRITE) {
        require_like_result(check, 0);
    }
}

void graph_require_node(Graph *graph, NodeId id) {
    Check check = {graph, graph_node(graph, id)};
    const Shape *shape = check.node->shape;
    for (int d = 0; d < shape->rank; d++) {
        require_nonnegative(check, shape->dims[d]);
    }
    if (!op_is_given_shape(check.node->op)) {
        Node inferred = *check.node;
        inferred.shape = NULL;
        node_infer(graph, &inferred, id);
        require_dims(check, shape, RELATION_EQ, inferred.shape, 0);
    }
    require_operands_fit(check);
}
