/* What a mask picks. One op tallies the mask, the last tally becomes a size, and another op gives a
 * result of that size: eagerly, too, nothing is counted twice. */
#include <tracejit/sort.h>

#include "tracer/ops/build.h"

NodeId as_vector(NodeId x) {
    return reshape(x, &(Shape){1, {count_reduced(x, UINT32_MAX)}});
}

static NodeId last_tally_body(const Arguments *in) {
    const Size *length = size_at(in->x, 0);
    const Size *start = size_at_least(size_plus(length, -1), 0);
    return reduce(OP_SUM, slice(in->x, 0, start, size_at_most(length, 1), 1), BIT(0));
}

tj_size count_tallied(const char *op, tj_tensor *tallies) {
    tj_tensor *last = dispatch(&(Call){op, last_tally_body, TENSORS(tallies)});
    return last ? size_from_count(op, last, tj_numel(tallies)) : failed_size();
}

/* What is not picked lands past the result's end, spread out so that threads seldom meet there. */
NodeId tallied_positions(NodeId tallies, const Size *count) {
    enum {
        SPREAD_BITS = 8
    };
    const Size *length = size_at(tallies, 0);
    NodeId positions = iota(length, device_of(tallies));
    NodeId before = gather(tallies, 0, with_number(OP_MAX, with_number(OP_SUB, positions, 1), 0));
    before = replace_where(with_number(OP_EQ, positions, 0), 0, before);
    NodeId is_left = binary(OP_EQ, before, tallies);
    NodeId aside = with_number(OP_SHR, positions, SPREAD_BITS);
    NodeId places = where(is_left, binary(OP_ADD, aside, size_as(TJ_I64, count)), before);

    Shape room = {1, {size_add(count, size_chunks(length, BIT(SPREAD_BITS)))}};
    NodeId all = repeat_scalar(integer(TJ_I64, 0), &room, device_of(tallies));
    all = scatter_assuming(INDICES_UNORDERED, all, 0, places, replace_where(is_left, 0, positions),
                           COMBINE_REPLACE);
    return slice(all, 0, number_as_size(0), count, 1);
}

static NodeId tally(NodeId mask) {
    return scan(OP_CUMSUM, cast(as_vector(mask), TJ_I64), 0);
}

/* Dispatches `picking` with the call's tensors and then their tallies, and with the count. */
static tj_tensor *pick(Call tallying, OpBody *picking) {
    tj_scope scope = tj_scope_open();
    tj_tensor *tensors[3] = {NULL};
    memcpy(tensors, tallying.tensors, tallying.tensor_count * sizeof *tensors);
    tj_tensor *tallies = tensors[tallying.tensor_count] = dispatch(&tallying);
    Call call = {tallying.name, picking, .tensors = tensors,
                 .tensor_count = tallying.tensor_count + 1, .size_count = 1};
    call.sizes[0] = count_tallied(call.name, tallies);
    return tj_scope_return(scope, dispatch(&call));
}

static NodeId picked_positions(const Arguments *in) {
    const Size *count = size_at_least(in->sizes[0], 0);
    return tallied_positions(in->operands[in->call->tensor_count - 1].node, count);
}

static NodeId tally_nonzero_body(const Arguments *in) {
    return tally(cast(in->x, TJ_BOOL));
}

void unravel(NodeId positions, NodeId x, int count, NodeId *coordinates) {
    for (int d = count - 1; d > 0; d--) {
        NodeId size = size_as(TJ_I64, size_at_least(size_at(x, d), 1));
        NodeId outer = binary(OP_DIV, positions, size);
        coordinates[d] = binary(OP_SUB, positions, binary(OP_MUL, outer, size));
        positions = outer;
    }
    coordinates[0] = positions;
}

static NodeId coordinates_body(const Arguments *in) {
    NodeId rest = unsqueeze(picked_positions(in), 1);
    int rank = rank_of(in->x);
    if (rank == 0) {
        return unary(OP_CLONE, slice(rest, 1, number_as_size(0), number_as_size(0), 1));
    }
    NodeId columns[TJ_MAX_RANK];
    unravel(rest, in->x, rank, columns);
    return emit((Node){.op = OP_CAT, .args = columns, .arg_count = rank, .dim = 1});
}

tj_tensor *tj_nonzero(tj_tensor *x) {
    return pick((Call){"nonzero", tally_nonzero_body, TENSORS(x)}, coordinates_body);
}

static NodeId broadcast_operand(const Arguments *in, int operand) {
    NodeId mask = in->operands[1].node;
    if (dtype_of(mask) != TJ_BOOL) {
        abandon(TJ_INVALID, "the mask must be bool, but is %s", tj_dtype_name(dtype_of(mask)));
    }
    Shape shape = shape_of(in->x);
    broadcast_with(&shape, mask);
    NodeId node = in->operands[operand].node;
    tj_device device =
        device_of(rank_of(mask) == 0 && device_of(mask).type == TJ_CPU ? in->x : mask);
    return rank_of(node) == 0 ? repeat_scalar(node, &shape, device) : expand(node, &shape);
}

static NodeId tally_broadcast_body(const Arguments *in) {
    return tally(broadcast_operand(in, 1));
}

static NodeId masked_select_body(const Arguments *in) {
    return gather(as_vector(broadcast_operand(in, 0)), 0, picked_positions(in));
}

tj_tensor *tj_masked_select(tj_tensor *x, tj_tensor *mask) {
    return pick((Call){"masked_select", tally_broadcast_body, TENSORS(x, mask)},
                masked_select_body);
}

void require_mask_fits(NodeId x, int dim, NodeId mask) {
    Shape shape = shape_of(x);
    Shape given = shape_of(mask);
    Shape covered = shape_without(&shape, ~(BIT(dim + given.rank) - BIT(dim)));
    if (dim + given.rank > shape.rank || !assume_same_shape(&covered, &given)) {
        abandon(TJ_OUT_OF_RANGE, "a mask of shape %s does not fit shape %s", describe(mask),
                describe(x));
    }
}

static NodeId tally_index_body(const Arguments *in) {
    if (rank_of(in->x) == 0) {
        abandon(TJ_UNSUPPORTED, "a mask needs at least one dimension");
    }
    require_mask_fits(in->operands[1].node, (int)in->call->is.ints[0], in->x);
    return tally(in->x);
}

static bool add_coordinates(const char *op, tj_tensor *x, tj_tensor *mask, tj_tensor **plain,
                            size_t *count) {
    Call call = {op, tally_index_body, TENSORS(mask, x), .is.ints = {(int64_t)*count}};
    tj_tensor *coordinates = pick(call, coordinates_body);
    for (int d = 0; coordinates && d < mask->layout.rank; d++) {
        plain[(*count)++] = tj_select(coordinates, 1, tj_size_of(d));
    }
    return coordinates;
}

size_t replace_masks(const char *op, tj_tensor *x, tj_tensor *const *indices, size_t count,
                     tj_tensor **plain) {
    if (!indices || count == 0 || count > TJ_MAX_RANK) {
        fail(TJ_INVALID, "%s: needs 1 to %d indices, but got %zu", op, TJ_MAX_RANK,
             indices ? count : 0);
        return 0;
    }
    size_t done = 0;
    for (size_t i = 0; i < count; i++) {
        if (done == TJ_MAX_RANK) {
            fail(TJ_OUT_OF_RANGE, "%s: the indices cover more than %d dimensions", op, TJ_MAX_RANK);
            return 0;
        }
        if (!indices[i] || indices[i] == TJ_NONE || indices[i]->dtype != TJ_BOOL) {
            plain[done++] = indices[i];
        } else if (!add_coordinates(op, x, indices[i], plain, &done)) {
            return 0;
        }
    }
    return done;
}
