/* Elements in order: all of them, or the first few. */
#include <tracejit/sort.h>
#include <tracejit/statistics.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

NodeId sortable(NodeId x) {
    tj_dtype dtype = dtype_of(x);
    if (dtype_is_complex(dtype)) {
        abandon(TJ_INVALID, "%s numbers have no order", tj_dtype_name(dtype));
    }
    if (dtype_is_float(dtype)) {
        return widen(x);
    }
    tj_dtype word = tj_dtype_size(dtype) == sizeof(int64_t) ? TJ_I64 : TJ_I32;
    bool wraps = dtype == TJ_U32 || dtype == TJ_U64;
    return wraps ? binary(OP_XOR, cast(x, word), integer(word, dtype_lowest(word))) : cast(x, word);
}

NodeId argsort(NodeId x, int dim, bool descending) {
    NodeId keys = sortable(x);
    Shape shape = shape_of(keys);
    Node sort = {.op = OP_ARGSORT, .args = &keys, .arg_count = 1, .shape = &shape, .dim = dim};
    sort.descending = descending;
    return emit(sort);
}

static NodeId argsort_body(const Arguments *in) {
    int dim = wrap_dim(in->call->is.ints[0], rank_of(in->x));
    NodeId order = argsort(at_least_vector(in->x), dim, in->call->is.ints[1]);
    return rank_of(in->x) == 0 ? drop_dims(order, BIT(0)) : order;
}

tj_tensor *tj_argsort(tj_tensor *x, int dim, bool descending) {
    return dispatch(&(Call){"argsort", argsort_body, TENSORS(x), .is.ints = {dim, descending}});
}

tj_status tj_sort(tj_tensor *x, int dim, bool descending, tj_tensor **values, tj_tensor **indices) {
    tj_tensor *order =
        dispatch(&(Call){"sort", argsort_body, TENSORS(x), .is.ints = {dim, descending}});
    return deliver_pair(values && order ? tj_gather(x, dim, order) : order, order, values, indices);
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
