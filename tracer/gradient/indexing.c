/* The rules of reads and writes by index. */
#include "tracer/gradient/gradient.h"

/* The elements that a gather took from a tensor of `shape`, and their gradient. */
typedef struct {
    Shape shape;
    int dim;
    NodeId index;
    NodeId gradient;
} Picks;

/* With one pick in each row, as in cross entropy, a comparison does the scatter's work and fuses
 * with its neighbours. */
static bool picks_one_of_each_row(const Picks *picks) {
    Shape rows = picks->shape;
    Shape index = shape_of(picks->index);
    rows.dims[picks->dim] = number_as_size(1);
    return shape_equal(&rows, &index);
}

static NodeId spread(const Picks *picks) {
    NodeId g = picks->gradient;
    if (!picks_one_of_each_row(picks)) {
        NodeId zeros = filled(dtype_of(g), &picks->shape, device_of(g), 0);
        return scatter(zeros, picks->dim, picks->index, g, COMBINE_ADD);
    }
    NodeId positions = iota(picks->shape.dims[picks->dim], device_of(g));
    positions = expand(along(positions, picks->dim, picks->shape.rank), &picks->shape);
    /* A bad index must still be an error if only the gradient is computed. */
    NodeId checked = gather(positions, picks->dim, picks->index);
    return only_where(binary(OP_EQ, positions, checked), g);
}

/* Makes the `repeated` dimensions part of `dim`. */
static NodeId fold(NodeId x, int dim, uint32_t repeated) {
    Shape shape = shape_of(x);
    uint8_t order[TJ_MAX_RANK];
    int count = 0;
    for (int d = 0; d < shape.rank; d++) {
        if (!(repeated & BIT(d))) {
            order[count++] = (uint8_t)d;
        }
        for (int r = 0; d == dim && r < shape.rank; r++) {
            if (repeated & BIT(r)) {
                order[count++] = (uint8_t)r;
                shape.dims[dim] = size_mul(shape.dims[dim], shape.dims[r]);
            }
        }
    }
    shape = shape_without(&shape, repeated);
    return reshape(permute(x, order), &shape);
}

/* An embedding gathers from a table that is repeated for each position. Its gradient goes straight
 * to the table, since that of the repeats would be as many times larger. */
void gather_rule(const Step *step) {
    NodeId source = step->node.args[0];
    Picks picks = {shape_of(source), (int)step->node.dim, step->node.args[1], step->gradient};
    bool can_skip = node_at(source).op == OP_EXPAND && !step->pass->adjoints[source].is_target;
    uint32_t repeated = can_skip ? repeated_dims(source) & ~BIT(picks.dim) : 0;
    if (!repeated) {
        give(step, 0, spread(&picks));
        return;
    }
    picks.index = fold(picks.index, picks.dim, repeated);
    picks.gradient = fold(picks.gradient, picks.dim, repeated);
    picks.shape = shape_without(&picks.shape, repeated);
    picks.dim -= __builtin_popcount(repeated & (BIT(picks.dim) - 1));
    bool repeats_dim = repeated != repeated_dims(source);
    NodeId gradient = sum_over(spread(&picks), repeats_dim ? BIT(picks.dim) : 0);

    NodeId table = node_at(source).args[0];
    Shape shape = shape_of(table);
    give_to_node(step->pass, table, reshape(gradient, &shape));
}

/* Equal extremes share the gradient evenly. */
static void scatter_extreme_rule(const Step *step, int dim, NodeId index) {
    const NodeId *args = step->node.args;
    tj_dtype dtype = step->node.dtype;
    NodeId base_wins = cast(binary(OP_EQ, args[0], step->result), dtype);
    NodeId source_wins = cast(binary(OP_EQ, args[2], gather(step->result, dim, index)), dtype);
    NodeId share = over(step->gradient, scatter(base_wins, dim, index, source_wins, COMBINE_ADD));
    give(step, 0, times(share, base_wins));
    give(step, 2, times(gather(share, dim, index), source_wins));
}

/* The product of `count` zeros. A single one is their `sum`, so that it has a derivative. */
static NodeId product_of_zeros(NodeId count, NodeId sum) {
    NodeId of_some = only_where(with_number(OP_EQ, count, 1), sum);
    return replace_where(with_number(OP_EQ, count, 0), 1, of_some);
}

/* A factor gets the product of the others at its place. Zeros are kept apart from that product, so
 * that nothing is divided by one. */
static void scatter_product_rule(const Step *step, int dim, NodeId index) {
    NodeId base = step->node.args[0];
    NodeId is_zero = with_number(OP_EQ, step->node.args[2], 0);
    NodeId nonzero = replace_where(is_zero, 1, step->node.args[2]);
    NodeId own_zero = only_where(is_zero, step->node.args[2]);
    NodeId own_count = cast(is_zero, dtype_of(base));
    NodeId zeros = scatter(filled_like(base, 0), dim, index, own_zero, COMBINE_ADD);
    NodeId counts = scatter(filled_like(base, 0), dim, index, own_count, COMBINE_ADD);
    NodeId products = scatter(step->gradient, dim, index, nonzero, COMBINE_MUL);
    give(step, 0, times(products, product_of_zeros(counts, zeros)));

    NodeId others = over(gather(times(products, base), dim, index), nonzero);
    NodeId other_zeros = product_of_zeros(binary(OP_SUB, gather(counts, dim, index), own_count),
                                          binary(OP_SUB, gather(zeros, dim, index), own_zero));
    give(step, 2, times(others, other_zeros));
}

/* As in PyTorch, elements that replace one place all get its gradient. */
void scatter_rule(const Step *step) {
    int dim = (int)step->node.dim;
    NodeId index = step->node.args[1];
    NodeId g = step->gradient;
    switch (step->node.combine) {
    case COMBINE_REPLACE:
        give(step, 0, scatter(g, dim, index, filled_like(step->node.args[2], 0), COMBINE_REPLACE));
        give(step, 2, gather(g, dim, index));
        break;
    case COMBINE_ADD:
        give(step, 0, g);
        give(step, 2, gather(g, dim, index));
        break;
    case COMBINE_MUL:
        scatter_product_rule(step, dim, index);
        break;
    default:
        scatter_extreme_rule(step, dim, index);
    }
}

void assign_rule(const Step *step) {
    NodeId region = step->node.args[1];
    give(step, 0, assign(step->gradient, region, filled_like(step->node.args[2], 0)));
    give(step, 2, read_region(step->gradient, region));
}
