/* Copies that reverse, rotate or repeat elements. */
#include <tracejit/rearrange.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

NodeId flip(NodeId x, int dim) {
    NodeId last = size_as(TJ_I64, size_plus(size_at(x, dim), -1));
    return index_select(x, dim, binary(OP_SUB, last, iota(size_at(x, dim), device_of(x))));
}

static NodeId flip_body(const Arguments *in) {
    const tj_dims *list = &in->call->is.dims;
    uint32_t dims = list->count ? chosen_dims(list, rank_of(in->x)) : 0;
    NodeId x = in->x;
    for (int d = 0; d < rank_of(x); d++) {
        x = dims & BIT(d) ? flip(x, d) : x;
    }
    return unary(OP_CLONE, x);
}

tj_tensor *tj_flip(tj_tensor *x, tj_dims dims) {
    return dispatch(&(Call){"flip", flip_body, TENSORS(x), .is.dims = dims});
}

static NodeId rotated(NodeId x, int dim, const Size *shift) {
    const Size *size = size_at(x, dim);
    const Size *moved = size_min(size_mod(shift, size_at_least(size, 1)), size);
    const Size *kept = size_sub(size, moved);
    NodeId pieces[] = {slice(x, dim, kept, moved, 1), slice(x, dim, number_as_size(0), kept, 1)};
    return emit((Node){.op = OP_CAT, .args = pieces, .arg_count = 2, .dim = dim});
}

static NodeId roll_body(const Arguments *in) {
    const tj_dims *dims = &in->call->is.dims;
    Shape shape = shape_of(in->x);
    int dim = dims->count ? wrap_dim(dims->dims[0], shape.rank) : 0;
    if (dims->count && shape.rank > 0) {
        return rotated(in->x, dim, in->sizes[0]);
    }
    NodeId flat = reshape(in->x, &(Shape){1, {count_reduced(in->x, UINT32_MAX)}});
    return reshape(rotated(flat, 0, in->sizes[0]), &shape);
}

tj_tensor *tj_roll(tj_tensor *x, tj_shape shifts, tj_dims dims) {
    if (!x || check_shape("roll", &shifts) != TJ_OK) {
        fail_on_null("roll");
        return NULL;
    }
    if (shifts.rank != (dims.count ? dims.count : 1)) {
        fail(TJ_INVALID, "roll: got %d shifts for %d dimensions", shifts.rank, dims.count);
        return NULL;
    }
    for (int i = 0; i < shifts.rank; i++) {
        x = dispatch(&(Call){"roll", roll_body, TENSORS(x), .sizes = {shifts.dims[i]},
                             .size_count = 1, .is.dims = {dims.count > 0, {dims.dims[i]}}});
    }
    return x;
}

/* Repeats each element of the dimension, or the whole of it. */
static NodeId repeated(NodeId x, int dim, const Size *count, bool each_element) {
    if (!assume_at_least(count, 0)) {
        abandon(TJ_INVALID, "cannot repeat %" PRId64 " times", count->example);
    }
    if (size_is(count, 1)) {
        return x;
    }
    Shape result = shape_of(x);
    result.dims[dim] = size_mul(result.dims[dim], count);
    if (result.rank == TJ_MAX_RANK) { /* there is no room for one more dimension */
        const Size *before = count_reduced(x, BIT(dim) - 1);
        x = reshape(x, &(Shape){3, {before, size_at(x, dim), count_reduced(x, -BIT(dim + 1))}});
        dim = 1;
    }
    x = unsqueeze(x, dim + each_element);
    Shape copies = shape_of(x);
    copies.dims[dim + each_element] = count;
    return reshape(expand(x, &copies), &result);
}

static NodeId tile_body(const Arguments *in) {
    NodeId x = in->x;
    while (rank_of(x) < in->shape.rank) {
        x = unsqueeze(x, 0);
    }
    for (int i = 0; i < in->shape.rank; i++) {
        x = repeated(x, rank_of(x) - in->shape.rank + i, in->shape.dims[i], false);
    }
    return unary(OP_CLONE, x);
}

static NodeId repeat_body(const Arguments *in) {
    if (in->shape.rank < rank_of(in->x)) {
        abandon(TJ_INVALID, "got %d repeats for shape %s", in->shape.rank, describe(in->x));
    }
    return tile_body(in);
}

tj_tensor *tj_repeat(tj_tensor *x, tj_shape repeats) {
    return dispatch(&(Call){"repeat", repeat_body, TENSORS(x), .shape = &repeats});
}

tj_tensor *tj_tile(tj_tensor *x, tj_shape repeats) {
    return dispatch(&(Call){"tile", tile_body, TENSORS(x), .shape = &repeats});
}

static NodeId repeat_interleave_body(const Arguments *in) {
    NodeId x = at_least_vector(in->x);
    int dim = wrap_dim(in->call->is.ints[0], rank_of(x));
    return unary(OP_CLONE, repeated(x, dim, in->sizes[0], true));
}

tj_tensor *tj_repeat_interleave(tj_tensor *x, tj_size repeats, int dim) {
    return dispatch(&(Call){"repeat_interleave", repeat_interleave_body, TENSORS(x),
                            .sizes = {repeats}, .size_count = 1, .is.ints = {dim}});
}
