/* The arguments that spatial ops have in common. */
#include <inttypes.h>

#include "tracer/ops/spatial.h"

_Static_assert(sizeof(Geometry) <= MAX_ATTRIBUTE_WORDS * sizeof(int64_t), "it is in a call's key");

bool take_list(const char *op, const char *name, tj_dims list, int64_t least, int64_t count,
               int64_t *values) {
    if (list.count != 1 && list.count != count) {
        fail(TJ_INVALID, "%s: %s needs one number%s, but got %d", op, name,
             count > 1 ? ", or one for each spatial dimension" : "", list.count);
        return false;
    }
    for (int i = 0; i < count; i++) {
        values[i] = list.dims[list.count == 1 ? 0 : i];
        if (values[i] < least) {
            fail(TJ_INVALID, "%s: %s must be at least %" PRId64 ", but is %" PRId64, op, name,
                 least, values[i]);
            return false;
        }
    }
    return true;
}

bool take_padding(const char *op, tj_dims list, Geometry *geometry) {
    tj_dims after = list;
    if (list.count == 2 * geometry->count) {
        after.count = list.count /= 2;
        memcpy(after.dims, &list.dims[list.count], (size_t)list.count * sizeof *list.dims);
    }
    return take_list(op, "padding", list, 0, geometry->count, geometry->before) &&
           take_list(op, "padding", after, 0, geometry->count, geometry->after);
}

Geometry geometry_of(const Arguments *in) {
    Geometry geometry;
    memcpy(&geometry, in->call->is.words, sizeof geometry);
    return geometry;
}

NodeId batched_input(const Arguments *in, int count) {
    int rank = rank_of(in->x);
    if (rank != count + 1 && rank != count + 2) {
        abandon(TJ_INVALID, "needs an input of rank %d, or %d with a batch, but got shape %s",
                count + 1, count + 2, describe(in->x));
    }
    for (int d = rank - count; d < rank; d++) {
        if (!assume_at_least(size_at(in->x, d), 1)) {
            abandon(TJ_INVALID, "spatial dimension %d of %s is empty", d, describe(in->x));
        }
    }
    return rank == count + 1 ? unsqueeze(in->x, 0) : in->x;
}

NodeId like_input(const Arguments *in, NodeId result) {
    return rank_of(result) > rank_of(in->x) ? drop_dims(result, BIT(0)) : result;
}

const Size *output_size_at(const Arguments *in, int index, int count, int64_t least) {
    if (in->shape.rank != 1 && in->shape.rank != count) {
        abandon(TJ_INVALID, "needs one output size, or one for each of %d dimensions, but got %d",
                count, in->shape.rank);
    }
    const Size *size = in->shape.dims[in->shape.rank == 1 ? 0 : index];
    if (!assume_at_least(size, least)) {
        abandon(TJ_INVALID, "an output size must be at least %" PRId64 ", but is %" PRId64, least,
                size->example);
    }
    return size_resolve(size);
}

NodeId positions_along(NodeId x, int dim, const Size *count) {
    return along(iota(count, device_of(x)), dim, rank_of(x));
}

NodeId with_size(Op op, NodeId x, const Size *size) {
    return binary(op, x, size_as(dtype_of(x), size));
}
