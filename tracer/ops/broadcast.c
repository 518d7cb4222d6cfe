/* PyTorch's broadcasting and type promotion. Sizes that are equal in the example are taken to stay
 * equal, even at 1; only a 1 against another number is taken to stay 1. */
#include "tracer/ops/build.h"

/* A size that cannot exceed 1, as that of x[0:1], broadcasts even if the other is 1 in the example.
 */
static bool is_surely_one(const Size *size, const Size *other) {
    return size->high <= 1 && (other->high > 1 || size_is(size, 1)) && assume_constant(size, 1);
}

static const Size *broadcast_sizes(const Size *a, const Size *b) {
    if (is_surely_one(a, b)) {
        return b;
    }
    if (is_surely_one(b, a)) {
        return a;
    }
    if (assume(a, RELATION_EQ, b) || assume_constant(b, 1)) {
        return a;
    }
    return assume_constant(a, 1) ? b : NULL;
}

bool broadcast_shapes(const Shape *a, const Shape *b, Shape *result) {
    *result = a->rank >= b->rank ? *a : *b;
    for (int back = 1; back <= a->rank && back <= b->rank; back++) {
        const Size *size = broadcast_sizes(size_resolve(a->dims[a->rank - back]),
                                           size_resolve(b->dims[b->rank - back]));
        if (!size) {
            return false;
        }
        result->dims[result->rank - back] = size;
    }
    return true;
}

void broadcast_with(Shape *shape, NodeId x) {
    Shape so_far = *shape;
    Shape next = shape_of(x);
    if (!broadcast_shapes(&so_far, &next, shape)) {
        abandon(TJ_INVALID, "shapes %s and %s do not broadcast", shape_text(&so_far), describe(x));
    }
}

bool assume_same_shape(const Shape *a, const Shape *b) {
    for (int d = 0; d < a->rank && a->rank == b->rank; d++) {
        if (!assume(a->dims[d], RELATION_EQ, b->dims[d])) {
            return false;
        }
    }
    return a->rank == b->rank;
}

NodeId expand(NodeId x, const Shape *shape) {
    Shape own = shape_of(x);
    bool fits = own.rank <= shape->rank;
    bool changes = own.rank < shape->rank;
    for (int d = 0; d < own.rank && fits; d++) {
        const Size *wanted = size_resolve(shape->dims[d + shape->rank - own.rank]);
        if (is_surely_one(own.dims[d], wanted) || !assume(own.dims[d], RELATION_EQ, wanted)) {
            fits = assume_constant(own.dims[d], 1);
            own.dims[d] = number_as_size(1);
            changes |= !size_is(wanted, 1);
        }
    }
    if (!fits) {
        abandon(TJ_INVALID, "shape %s does not broadcast to %s", describe(x), shape_text(shape));
    }
    if (!changes) {
        return x;
    }
    /* The primitive repeats only a size that is written as 1. */
    x = reshape(x, &own);
    return emit((Node){.op = OP_EXPAND, .args = &x, .arg_count = 1, .shape = shape});
}

NodeId repeat_scalar(NodeId value, const Shape *shape, tj_device device) {
    return emit(
        (Node){.op = OP_EXPAND, .args = &value, .arg_count = 1, .shape = shape, .device = device});
}

tj_dtype promote_dtypes(tj_dtype a, tj_dtype b) {
    if (!dtypes_mix(a, b)) {
        abandon(TJ_INVALID, "%s and %s have no common dtype: cast one of them", tj_dtype_name(a),
                tj_dtype_name(b));
    }
    return dtype_promote(a, b);
}

/* A number has a kind, but no width. */
static tj_dtype dtype_in_promotion(Operand operand) {
    tj_dtype dtype = dtype_of(operand.node);
    if (!operand.is_number || dtype == TJ_BOOL) {
        return dtype;
    }
    if (dtype_is_complex(dtype)) {
        return dtype_as_complex(tj_get_default_dtype());
    }
    return dtype_is_float(dtype) ? tj_get_default_dtype() : TJ_I64;
}

/* Tensors with dimensions outrank 0-d ones, and those outrank numbers. A lower rank has a say only
 * if it is of a higher kind. */
tj_dtype promote(const Operand *operands, int count) {
    enum {
        WITH_DIMS,
        ZERO_DIM,
        NUMBER,
        RANKS
    };
    tj_dtype by_rank[RANKS] = {TJ_BOOL, TJ_BOOL, TJ_BOOL};
    bool is_seen[RANKS] = {false};
    for (int i = 0; i < count; i++) {
        Operand operand = operands[i];
        if (operand.node != NO_NODE) {
            int rank = operand.is_number            ? NUMBER
                       : rank_of(operand.node) == 0 ? ZERO_DIM
                                                    : WITH_DIMS;
            tj_dtype dtype = dtype_in_promotion(operand);
            by_rank[rank] = is_seen[rank] ? promote_dtypes(by_rank[rank], dtype) : dtype;
            is_seen[rank] = true;
        }
    }
    tj_dtype result = TJ_BOOL;
    for (int rank = 0; rank < RANKS; rank++) {
        if (dtype_is_float(result) && dtype_is_complex(by_rank[rank])) {
            result = dtype_as_complex(result);
        }
        result = dtype_kind(by_rank[rank]) > dtype_kind(result) ? by_rank[rank] : result;
    }
    return result;
}
