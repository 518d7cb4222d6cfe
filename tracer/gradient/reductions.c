/* The rules of reductions and of matmul. */
#include "tracer/gradient/gradient.h"

void sum_rule(const Step *step) {
    Shape shape = shape_of(step->node.args[0]);
    give(step, 0, expand(step->gradient, &shape));
}

/* Equal extremes share the gradient evenly. */
void extreme_rule(const Step *step) {
    NodeId x = step->node.args[0];
    NodeId is_extreme = cast(binary(OP_EQ, x, step->result), dtype_of(x));
    NodeId ties = reduce(OP_SUM, is_extreme, (uint32_t)step->node.reduced);
    give(step, 0, times(over(step->gradient, ties), is_extreme));
}

NodeId leaving_each_out(NodeId rows) {
    NodeId positions = iota(size_at(rows, -1), device_of(rows));
    return replace_where(binary(OP_EQ, unsqueeze(positions, 1), unsqueeze(positions, 0)), 1, rows);
}

/* For each element, the product of the others. */
static NodeId others_by_division(NodeId x, uint32_t dims) {
    NodeId is_zero = with_number(OP_EQ, x, 0);
    NodeId nonzero = replace_where(is_zero, 1, x);
    NodeId own_zeros = cast(is_zero, dtype_of(x));
    NodeId has_no_other_zero = binary(OP_EQ, reduce(OP_SUM, own_zeros, dims), own_zeros);
    return only_where(has_no_other_zero, over(reduce(OP_PROD, nonzero, dims), nonzero));
}

/* The same in quadratic time, but with derivatives that are right at zeros too. */
static NodeId others_by_definition(NodeId x, uint32_t dims) {
    NodeId others = reduce(OP_PROD, leaving_each_out(as_rows(x, dims)), BIT(2));
    return from_rows(others, x, dims);
}

void prod_rule(const Step *step) {
    NodeId x = step->node.args[0];
    uint32_t dims = (uint32_t)step->node.reduced;
    NodeId others = surrogate(others_by_division(x, dims), others_by_definition(x, dims));
    give(step, 0, times(step->gradient, others));
}

static NodeId flipped(NodeId x) {
    return transpose(x, rank_of(x) - 2, rank_of(x) - 1);
}

static bool is_flipped(NodeId x) {
    Node node = node_at(x);
    int last = node.shape->rank - 1;
    return node.op == OP_PERMUTE && node.order[last - 1] == last;
}

/* a @ b, as the gradient of `operand`. If that is a transposed view, as a linear layer's weight is,
 * the product is taken the other way round, so that it lies in memory as the weight does. */
static NodeId product_for(NodeId operand, NodeId a, NodeId b) {
    if (is_flipped(operand) && rank_of(a) == rank_of(b)) {
        return flipped(matmul(flipped(b), flipped(a), dtype_of(a)));
    }
    return matmul(a, b, dtype_of(a));
}

static NodeId with_batch_as_rows(NodeId x) {
    return reshape(x, &(Shape){2, {count_reduced(x, BIT(rank_of(x) - 1) - 1), size_at(x, -1)}});
}

void matmul_rule(const Step *step) {
    NodeId a = step->node.args[0];
    NodeId b = step->node.args[1];
    NodeId g = cast(step->gradient, dtype_of(a));
    give(step, 0, product_for(a, g, flipped(b)));
    if (rank_of(b) == 2) {
        a = with_batch_as_rows(a);
        g = with_batch_as_rows(g);
    }
    give(step, 1, product_for(b, flipped(a), g));
}
