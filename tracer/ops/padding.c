/* Padding: with a constant it is the primitive, and otherwise a choice of elements by position. */
#include <inttypes.h>

#include "tracer/ops/spatial.h"

NodeId pad(NodeId x, int dim, const Size *start, const Size *length, NodeId fill) {
    Shape shape = shape_of(x);
    if (size_is(start, 0) && length == shape.dims[dim]) {
        return x;
    }
    shape.dims[dim] = length;
    Node node = {.op = OP_PAD, .args = (NodeId[]){x, fill}, .arg_count = 2, .dim = dim};
    node.shape = &shape;
    node.size = start;
    return emit(node);
}

typedef struct {
    int dim;
    const Size *before;
    const Size *after;
    const Size *length; /* of the result */
} Margins;

static void require_margins_within(NodeId x, const Margins *margins, const Size *most) {
    if (!assume(margins->before, RELATION_LE, most) || !assume(margins->after, RELATION_LE, most)) {
        abandon(TJ_INVALID,
                "in this mode dimension %d of %s takes at most %" PRId64
                " on a side, but got %" PRId64 " and %" PRId64,
                margins->dim, describe(x), most->example, margins->before->example,
                margins->after->example);
    }
}

/* As in PyTorch, a circle is made of what is left after cutting. */
static NodeId wrap_around(NodeId x, const Margins *margins, NodeId at) {
    const Size *size = size_at(x, margins->dim);
    const Size *first = size_at_least(size_times(margins->before, -1), 0);
    const Size *end = size_add(size, size_at_most(margins->after, 0));
    const Size *period = size_sub(end, first);
    require_margins_within(x, margins, period);
    at = where(with_size(OP_LT, at, first), with_size(OP_ADD, at, period), at);
    return where(with_size(OP_LT, at, end), at, with_size(OP_SUB, at, period));
}

/* Along the last dimension elements are picked one by one, so only the margins are. */
static NodeId pick_padded(NodeId x, const Margins *margins, NodeId positions) {
    int dim = margins->dim;
    if (dim < rank_of(x) - 1 || margins->before->low < 0 || margins->after->low < 0) {
        return index_select(x, dim, positions);
    }
    const Size *end = size_add(margins->before, size_at(x, dim));
    NodeId pieces[] = {
        index_select(x, dim, slice(positions, 0, number_as_size(0), margins->before, 1)), x,
        index_select(x, dim, slice(positions, 0, end, margins->after, 1))};
    return emit((Node){.op = OP_CAT, .args = pieces, .arg_count = LENGTH(pieces), .dim = dim});
}

static NodeId pad_from_inside(NodeId x, const Margins *margins, tj_pad_mode mode) {
    const Size *last = size_plus(size_at(x, margins->dim), -1);
    if (!assume_at_least(last, 0)) {
        abandon(TJ_INVALID, "dimension %d of %s is empty, and has nothing to pad with",
                margins->dim, describe(x));
    }
    NodeId at = with_size(OP_SUB, iota(margins->length, device_of(x)), margins->before);
    if (mode == TJ_PAD_REFLECT) {
        require_margins_within(x, margins, last);
        NodeId from_end = unary(OP_ABS, with_size(OP_SUB, unary(OP_ABS, at), last));
        at = binary(OP_SUB, size_as(TJ_I64, last), from_end);
    } else if (mode == TJ_PAD_REPLICATE) {
        at = with_size(OP_MIN, with_number(OP_MAX, at, 0), last);
    } else {
        at = wrap_around(x, margins, at);
    }
    return pick_padded(x, margins, at);
}

static NodeId fill_of(const Arguments *in, tj_pad_mode mode) {
    NodeId value = in->operands[1].node;
    if (mode < TJ_PAD_CONSTANT || mode > TJ_PAD_CIRCULAR) {
        abandon(TJ_INVALID, "%d is no mode", (int)mode);
    }
    if (value != NO_NODE && mode != TJ_PAD_CONSTANT) {
        abandon(TJ_INVALID, "only constant padding takes a value");
    }
    return value == NO_NODE ? constant(dtype_of(in->x), 0) : number_for(in->x, value);
}

/* The second and third integers have a bit for each amount that is negative, or 0. */
static const Size *amount_at(const Arguments *in, int index) {
    const int64_t *ints = in->call->is.ints;
    int64_t sign = ints[2] & BIT(index) ? 0 : ints[1] & BIT(index) ? -1 : 1;
    return size_times(size_resolve(in->shape.dims[index]), sign);
}

static NodeId pad_body(const Arguments *in) {
    tj_pad_mode mode = (tj_pad_mode)in->call->is.ints[0];
    NodeId fill = fill_of(in, mode);
    NodeId x = in->x;
    if (in->shape.rank % 2 != 0 || in->shape.rank > 2 * rank_of(x)) {
        abandon(TJ_INVALID, "needs two amounts for each of some dimensions of %s, but got %d",
                describe(x), in->shape.rank);
    }
    for (int i = 0; i < in->shape.rank; i += 2) {
        Margins margins = {rank_of(x) - 1 - i / 2, amount_at(in, i), amount_at(in, i + 1), NULL};
        const Size *size = size_at(x, margins.dim);
        const Size *cut = size_add(size_at_most(margins.before, 0), size_at_most(margins.after, 0));
        margins.length = size_add(size, size_add(margins.before, margins.after));
        if (!assume_at_least(size_add(size, cut), 0)) {
            abandon(TJ_INVALID, "cannot cut %" PRId64 " elements from dimension %d of %s",
                    -cut->example, margins.dim, describe(in->x));
        }
        bool is_untouched = size_is(margins.before, 0) && size_is(margins.after, 0);
        x = mode == TJ_PAD_CONSTANT || is_untouched
                ? pad(x, margins.dim, margins.before, margins.length, fill)
                : pad_from_inside(x, &margins, mode);
    }
    return x;
}

/* A shape holds no negative sizes, so the signs go with the attributes. */
tj_tensor *tj_pad(tj_tensor *x, tj_shape pad, tj_pad_mode mode, tj_tensor *value) {
    Call call = {"pad",         pad_body,         TENSORS(x, value), .optional = BIT(1),
                 .shape = &pad, .is.ints = {mode}};
    for (int i = 0; i < pad.rank && i < TJ_MAX_RANK; i++) {
        int64_t amount = max_i64(pad.dims[i].value, -INT64_MAX);
        if (!pad.dims[i].expression) {
            call.is.ints[1] |= amount < 0 ? BIT(i) : 0;
            call.is.ints[2] |= amount == 0 ? BIT(i) : 0;
            pad.dims[i] = tj_size_of(amount < 0 ? -amount : amount);
        }
    }
    return dispatch(&call);
}
