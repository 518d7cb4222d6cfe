/* Gradients of running sums and products. */
#include "tracer/gradient/gradient.h"

/* Each element plus all that follow it. */
static NodeId sum_onward(NodeId x, int dim) {
    return flip(scan(OP_CUMSUM, flip(x, dim), dim), dim);
}

void cumsum_rule(const Step *step) {
    give(step, 0, sum_onward(step->gradient, (int)step->node.dim));
}

/* Quadratic, but its own derivatives are right at zeros too. Only higher orders compute it. */
static NodeId cumprod_gradient_by_definition(NodeId g, NodeId x, int dim) {
    NodeId products = scan(OP_CUMPROD, leaving_each_out(as_rows(x, BIT(dim))), 2);
    NodeId positions = iota(size_at(x, dim), device_of(x));
    NodeId has_factor = binary(OP_LE, unsqueeze(positions, 1), unsqueeze(positions, 0));
    NodeId terms = only_where(has_factor, times(as_rows(g, BIT(dim)), products));
    return from_rows(reduce(OP_SUM, terms, BIT(2)), x, BIT(dim));
}

/* Before a line's first zero, the factor can be divided out of the products. At that zero it is
 * left out of them instead. Past it, every product has a zero that is some other factor. */
void cumprod_rule(const Step *step) {
    int dim = (int)step->node.dim;
    NodeId x = step->node.args[0];
    NodeId is_zero = with_number(OP_EQ, x, 0);
    NodeId zeros_so_far = scan(OP_CUMSUM, cast(is_zero, TJ_I64), dim);
    NodeId is_first_zero = binary(OP_AND, is_zero, with_number(OP_EQ, zeros_so_far, 1));
    NodeId products = scan(OP_CUMPROD, replace_where(is_first_zero, 1, x), dim);

    NodeId before =
        over(sum_onward(times(step->gradient, step->result), dim), replace_where(is_zero, 1, x));
    NodeId at_zero = only_where(is_first_zero, sum_onward(times(step->gradient, products), dim));
    NodeId gradient = where(with_number(OP_EQ, zeros_so_far, 0), before, at_zero);
    give(step, 0, surrogate(gradient, cumprod_gradient_by_definition(step->gradient, x, dim)));
}
