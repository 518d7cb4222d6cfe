/* The vocabulary of bodies that read a sparse tensor's entries. */
#include "tracer/sparse/sparse.h"

Entries entries_of(const Arguments *in) {
    Entries entries = {.indices = in->operands[INDICES].node,
                       .values = in->operands[VALUES].node,
                       .shape = shape_of(in->operands[EXTENT].node),
                       .is_coalesced = in->call->is.ints[0]};
    entries.sparse_dim = --entries.shape.rank;
    bool fits = assume_constant(size_at(entries.indices, 0), entries.sparse_dim);
    if (entries.values != NO_NODE) {
        fits &= assume(size_at(entries.indices, 1), RELATION_EQ, size_at(entries.values, 0));
        for (int d = 1; d < rank_of(entries.values); d++) {
            entries.shape.dims[entries.shape.rank++] = size_at(entries.values, d);
        }
    }
    if (!fits) {
        abandon(TJ_INVALID, "the parts of a sparse tensor no longer fit each other");
    }
    return entries;
}

NodeId coordinates_along(const Entries *entries, int dim) {
    NodeId row = slice(entries->indices, 0, number_as_size(dim), number_as_size(1), 1);
    return gather(iota(entries->shape.dims[dim], device_of(row)), 0, drop_dims(row, BIT(0)));
}

NodeId positions_among(const Entries *entries, uint32_t dims) {
    NodeId positions = zeros_beside(entries->indices, &(Shape){1, {size_at(entries->indices, 1)}});
    for (int d = 0; d < entries->sparse_dim; d++) {
        if (dims & BIT(d)) {
            positions = binary(OP_MUL, positions, size_as(TJ_I64, entries->shape.dims[d]));
            positions = binary(OP_ADD, positions, coordinates_along(entries, d));
        }
    }
    return positions;
}

NodeId add_slices(Indices kind, NodeId base, int dim, NodeId places, NodeId slices) {
    Shape shape = shape_of(slices);
    NodeId index = expand(along(places, dim, shape.rank), &shape);
    return scatter_assuming(kind, base, dim, index, slices, COMBINE_ADD);
}

NodeId zeros_beside(NodeId x, const Shape *shape) {
    return repeat_scalar(cast(integer(TJ_I64, 0), dtype_of(x)), shape, device_of(x));
}

NodeId merge_leading(NodeId x, int count) {
    Shape shape = shape_of(x);
    shape = shape_without(&shape, BIT(count) - 1);
    require_rank_fits(shape.rank + 1);
    shape = shape_with_one(current_trace()->graph->sizes, &shape, 0);
    shape.dims[0] = count_reduced(x, BIT(count) - 1);
    return reshape(x, &shape);
}

/* The dense operand is not expanded first, since its gradient would then take that much memory. */
NodeId pick_entries_body(const Arguments *in) {
    Entries entries = entries_of(in);
    NodeId dense = in->operands[DENSE].node;
    if (entries.values != NO_NODE) {
        expand(dense, &entries.shape); /* refuses what does not broadcast */
    }
    int missing = (int)max_i64(entries.shape.rank - rank_of(dense), 0);
    for (int d = 0; d < missing; d++) {
        dense = unsqueeze(dense, 0);
    }
    uint32_t varying = 0;
    for (int d = missing; d < entries.sparse_dim; d++) {
        const Size *size = size_at(dense, d);
        if (!size_is(size, 1) && assume(size, RELATION_EQ, entries.shape.dims[d])) {
            varying |= BIT(d);
        }
    }
    NodeId slices = merge_leading(dense, entries.sparse_dim);
    return index_select(slices, 0, positions_among(&entries, varying));
}
