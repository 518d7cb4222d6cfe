/* The rules of views and of cat. That of slice is in accumulate.c. */
#include "tracer/gradient/gradient.h"

NodeId permute(NodeId x, const uint8_t *order) {
    Node node = {.op = OP_PERMUTE, .args = &x, .arg_count = 1};
    memcpy(node.order, order, (size_t)rank_of(x));
    return emit(node);
}

static NodeId unpermute(NodeId x, const uint8_t *order) {
    uint8_t inverse[TJ_MAX_RANK] = {0};
    for (int d = 0; d < rank_of(x); d++) {
        inverse[order[d]] = (uint8_t)d;
    }
    return permute(x, inverse);
}

/* The order that moves these dimensions behind the others. */
static void order_last(uint8_t *order, int rank, uint32_t dims) {
    int next_other = 0;
    int next_chosen = rank - __builtin_popcount(dims);
    for (int d = 0; d < rank; d++) {
        order[dims & BIT(d) ? next_chosen++ : next_other++] = (uint8_t)d;
    }
}

NodeId as_rows(NodeId x, uint32_t dims) {
    uint8_t order[TJ_MAX_RANK] = {0};
    order_last(order, rank_of(x), dims);
    Shape rows = {3, {count_reduced(x, ~dims), number_as_size(1), count_reduced(x, dims)}};
    return reshape(permute(x, order), &rows);
}

NodeId from_rows(NodeId rows, NodeId x, uint32_t dims) {
    uint8_t order[TJ_MAX_RANK] = {0};
    order_last(order, rank_of(x), dims);
    Shape moved = shape_of(permute(x, order));
    return unpermute(reshape(rows, &moved), order);
}

void reshape_rule(const Step *step) {
    Shape shape = shape_of(step->node.args[0]);
    give(step, 0, reshape(step->gradient, &shape));
}

void permute_rule(const Step *step) {
    give(step, 0, unpermute(step->gradient, step->node.order));
}

uint32_t repeated_dims(NodeId expanded) {
    Shape to = shape_of(expanded);
    Shape from = shape_of(node_at(expanded).args[0]);
    int added = to.rank - from.rank;
    uint32_t dims = BIT(added) - 1;
    for (int d = added; d < to.rank; d++) {
        dims |= size_is(from.dims[d - added], 1) && !size_is(to.dims[d], 1) ? BIT(d) : 0;
    }
    return dims;
}

void expand_rule(const Step *step) {
    Shape shape = shape_of(step->node.args[0]);
    give(step, 0, reshape(sum_over(step->gradient, repeated_dims(step->result)), &shape));
}

/* Elements may repeat, so their gradients are added up. */
void as_strided_rule(const Step *step) {
    NodeId x = step->node.args[0];
    NodeId index = as_vector(repeat_views(step->result, x, positions_of(x)));
    Shape shape = shape_of(x);
    NodeId zeros = filled(dtype_of(step->gradient), &shape, device_of(x), 0);
    give(step, 0, scatter(zeros, 0, index, as_vector(step->gradient), COMBINE_ADD));
}

void cat_rule(const Step *step) {
    Node slice = {.op = OP_SLICE, .args = &step->gradient, .arg_count = 1, .dim = step->node.dim};
    slice.size = number_as_size(0);
    slice.step = 1;
    for (int i = 0; i < step->node.arg_count; i++) {
        Shape shape = shape_of(step->node.args[i]);
        slice.shape = &shape;
        give(step, i, emit(slice));
        slice.size = size_add(slice.size, shape.dims[slice.dim]);
    }
}
