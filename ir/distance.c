#include "ir/distance.h"

#include <math.h>

#include "runtime/common.h"

Op norm_op(double p) {
    if (p == 0 || p == 1) {
        return p == 0 ? OP_NE : OP_ABS;
    }
    if (isinf(p)) {
        return OP_MAX;
    }
    return p == 2 ? OP_MUL : OP_POW;
}

const Size *pair_count(const Size *rows) {
    const Size *ordered = size_mul(rows, size_at_least(size_plus(rows, -1), 0));
    return size_div(ordered, size_constant(rows->pool, 2));
}

const char *distance_flaw(const Graph *graph, const Node *node) {
    double p = double_of_bits(node->word);
    if (isnan(p) || p < 0 || (p == 0 && node->op == OP_CDIST_GRAD)) {
        return node->op == OP_CDIST_GRAD ? "a positive p" : "a p that is not negative";
    }
    for (int i = 0; i < node->arg_count; i++) {
        const Node *operand = graph_arg(graph, node, i);
        if (operand->dtype != node->dtype) {
            return "operands of one dtype";
        }
        if (operand->shape->rank != (node->op == OP_PDIST ? 2 : 3)) {
            return node->op == OP_PDIST ? "a matrix" : "operands of three dimensions";
        }
    }
    return NULL;
}

Shape distance_shape(const Graph *graph, const Node *node) {
    Shape shape = *graph_arg(graph, node, 0)->shape;
    if (node->op == OP_PDIST) {
        return (Shape){1, {pair_count(shape.dims[0])}};
    }
    if (node->op == OP_CDIST) {
        shape.dims[2] = graph_arg(graph, node, 1)->shape->dims[1];
    }
    return shape;
}

Shape distance_operand_shape(const Graph *graph, const Node *node, int position) {
    const Shape *x = graph_arg(graph, node, 0)->shape;
    if (position == 0) {
        return *x;
    }
    const Size *columns = graph_arg(graph, node, 1)->shape->dims[1];
    return (Shape){3, {x->dims[0], columns, x->dims[position == 1 ? 2 : 1]}};
}
