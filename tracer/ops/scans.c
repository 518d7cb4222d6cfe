/* Running totals, and the first few elements in order. */
#include <tracejit/statistics.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

NodeId scan(Op op, NodeId x, int dim) {
    return emit((Node){.op = op, .args = &x, .arg_count = 1, .dim = dim});
}

static NodeId scan_body(const Arguments *in) {
    tj_dtype dtype = dtype_is_float(dtype_of(in->x)) ? dtype_of(in->x) : TJ_I64;
    int dim = wrap_dim(in->call->is.ints[1], rank_of(in->x));
    NodeId x = widen(cast(in->x, dtype));
    return cast(rank_of(x) == 0 ? unary(OP_CLONE, x) : scan((Op)in->call->is.ints[0], x, dim),
                dtype);
}

tj_tensor *tj_cumsum(tj_tensor *x, int dim) {
    return dispatch(&(Call){"cumsum", scan_body, TENSORS(x), .is.ints = {OP_CUMSUM, dim}});
}

tj_tensor *tj_cumprod(tj_tensor *x, int dim) {
    return dispatch(&(Call){"cumprod", scan_body, TENSORS(x), .is.ints = {OP_CUMPROD, dim}});
}

/* In the same order, as a dtype that the primitive takes. */
static NodeId sortable(NodeId x) {
    if (dtype_is_float(dtype_of(x))) {
        return widen(x);
    }
    NodeId word = cast(x, TJ_I64);
    return dtype_of(x) == TJ_U64 ? binary(OP_XOR, word, integer(TJ_I64, INT64_MIN)) : word;
}

static NodeId top_indices_body(const Arguments *in) {
    NodeId keys = sortable(at_least_vector(in->x));
    int dim = wrap_dim(in->call->is.ints[0], rank_of(keys));
    const Size *count = in->sizes[0];
    if (!assume_at_least(count, rank_of(in->x) == 0) ||
        !assume(count, RELATION_LE, size_at(keys, dim))) {
        abandon(TJ_OUT_OF_RANGE, "cannot take %" PRId64 " elements from dimension %d of %s",
                count->example, dim, describe(in->x));
    }
    Shape shape = shape_of(keys);
    shape.dims[dim] = rank_of(in->x) == 0 ? number_as_size(1) : count;
    Node sort = {.op = OP_ARGSORT, .args = &keys, .arg_count = 1, .shape = &shape, .dim = dim};
    sort.descending = in->call->is.ints[1];
    return rank_of(in->x) == 0 ? drop_dims(emit(sort), BIT(0)) : emit(sort);
}

tj_status tj_topk(tj_tensor *x, tj_size k, int dim, bool largest, bool sorted, tj_tensor **values,
                  tj_tensor **indices) {
    (void)sorted;
    tj_tensor *order = dispatch(&(Call){"topk", top_indices_body, TENSORS(x), .sizes = {k},
                                        .size_count = 1, .is.ints = {dim, largest}});
    return deliver_pair(values && order ? tj_gather(x, dim, order) : order, order, values, indices);
}
