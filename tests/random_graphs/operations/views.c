/* Steps whose result shares, or may share, the store of their operand. */
#include <stdlib.h>

#include "operations.h"
#include "support/cleanup.h"

static int64_t size_along(const Operands *in) {
    return in->x->shape.dims[in->step->dim];
}

static Value *expect_slice(const Operands *in) {
    const int64_t *is = in->step->ints;
    return value_view(in->x, naive_slice(in->x->places, in->step->dim, is[0], is[1], is[2]));
}

static tj_tensor *run_slice(const Tensors *in) {
    const int64_t *is = in->step->ints;
    return tj_slice(in->x, in->step->dim, is[0], is[1], is[2]);
}

OPERATION(slice, 1, .has_dim = true);

/* The first half or, with ints[0], the last. */
static Value *expect_half(const Operands *in) {
    int64_t length = size_along(in) / 2;
    int64_t start = in->step->ints[0] ? size_along(in) - length : 0;
    return value_view(in->x, naive_slice(in->x->places, in->step->dim, start, start + length, 1));
}

static tj_tensor *run_half(const Tensors *in) {
    tj_size size = tj_dim(in->x, in->step->dim);
    tj_size length = tj_size_div(size, 2);
    tj_size start = in->step->ints[0] ? tj_size_sub(size, length) : tj_size_of(0);
    return tj_narrow(in->x, in->step->dim, start, length);
}

OPERATION(half, 1, .has_dim = true);

/* Half of it, from where a 0-d integer says, as a cache's position does. */
static Value *expect_half_at(const Operands *in) {
    const Value *position = in->values[1];
    if (position->dtype != TJ_I64 || position->shape.rank != 0 || !value_is_exact(position))
        return NULL;
    int64_t length = size_along(in) / 2;
    int64_t starts = size_along(in) - length + 1;
    int64_t start = (value_at(position, 0).integer % starts + starts) % starts;
    if (llabs(value_at(position, 0).integer / 2) > INT32_MAX)
        return NULL;
    return value_view(in->x, naive_slice(in->x->places, in->step->dim, start, start + length, 1));
}

static tj_tensor *run_half_at(const Tensors *in) {
    tj_size size = tj_dim(in->x, in->step->dim);
    tj_size length = tj_size_div(size, 2);
    tj_size starts = tj_size_add(tj_size_sub(size, length), 1);
    tj_size start = tj_size_mod(tj_size_from(in->tensors[1]), starts);
    return tj_narrow(in->x, in->step->dim, start, length);
}

OPERATION(half_at, 2, .has_dim = true);

/* Through as_strided, which in a trace needs a matrix without gaps. */
static Value *expect_diagonal(const Operands *in) {
    const int64_t *dims = in->x->shape.dims;
    if (in->x->shape.rank != 2 || !value_is_contiguous(in->x))
        return NULL;
    array *places = array_new(TJ_I64, EXTENTS(dims[0] < dims[1] ? dims[0] : dims[1]));
    for (int64_t i = 0; i < places->count; i++)
        places->integer[i] = in->x->places->integer[i * (dims[1] + 1)];
    Value *y = value_view(in->x, places);
    y->may_share_otherwise = true;
    return y;
}

static tj_tensor *run_diagonal(const Tensors *in) {
    tj_size columns = tj_dim(in->x, 1);
    return tj_as_strided(in->x, TJ_SHAPE(tj_size_min(tj_dim(in->x, 0), columns)),
                         TJ_SHAPE(tj_size_add(columns, 1)));
}

OPERATION(diagonal, 1);

static Value *expect_select(const Operands *in) {
    int64_t index = in->step->ints[0];
    if (index < -size_along(in) || index >= size_along(in))
        return NULL;
    return value_view(in->x, naive_select(in->x->places, in->step->dim, index));
}

static tj_tensor *run_select(const Tensors *in) {
    return tj_select(in->x, in->step->dim, in->step->ints[0]);
}

OPERATION(select, 1, .has_dim = true);

static Value *expect_transpose(const Operands *in) {
    int other = (int)in->step->ints[0];
    if (other >= in->x->shape.rank)
        return NULL;
    return value_view(in->x, naive_transpose(in->x->places, in->step->dim, other));
}

static tj_tensor *run_transpose(const Tensors *in) {
    return tj_transpose(in->x, in->step->dim, (int)in->step->ints[0]);
}

OPERATION(transpose, 1, .has_dim = true);

static Value *expect_unsqueeze(const Operands *in) {
    if (in->step->dim > in->x->shape.rank || in->x->shape.rank >= 5)
        return NULL;
    return value_view(in->x, naive_unsqueeze(in->x->places, in->step->dim));
}

static tj_tensor *run_unsqueeze(const Tensors *in) {
    return tj_unsqueeze(in->x, in->step->dim);
}

OPERATION(unsqueeze, 1);

static Value *expect_squeeze(const Operands *in) {
    return value_view(in->x, naive_squeeze(in->x->places, in->step->dim));
}

static tj_tensor *run_squeeze(const Tensors *in) {
    return tj_squeeze(in->x, in->step->dim);
}

OPERATION(squeeze, 1, .has_dim = true);

static Value *expect_expand_as(const Operands *in) {
    extents shape = in->values[1]->shape;
    return broadcasts_to(in->x->shape, shape) ? value_expanded(in->x, shape) : NULL;
}

static tj_tensor *run_expand_as(const Tensors *in) {
    return tj_expand(in->x, tj_shape_of(in->tensors[1]));
}

OPERATION(expand_as, 2);

static Value *view_or_copy(Value *view, bool is_view) {
    Value *y = is_view ? view : value_copy(view);
    y->may_share_otherwise = true;
    return y;
}

static Value *reshaped(const Value *x, extents shape) {
    if (count_of(shape) != x->count)
        return NULL;
    Value *view = value_view(x, naive_reshape(x->places, shape));
    return view_or_copy(view, value_is_strided(view));
}

/* Joins the dimension with the next. */
static Value *expect_flatten(const Operands *in) {
    extents shape = in->x->shape;
    int dim = in->step->dim;
    if (dim >= --shape.rank)
        return NULL;
    shape.dims[dim] *= shape.dims[dim + 1];
    for (int d = dim + 1; d < shape.rank; d++)
        shape.dims[d] = shape.dims[d + 1];
    return reshaped(in->x, shape);
}

static tj_tensor *run_flatten(const Tensors *in) {
    return tj_flatten(in->x, in->step->dim, in->step->dim + 1);
}

OPERATION(flatten, 1, .has_dim = true);

static Value *expect_reshape_as(const Operands *in) {
    return reshaped(in->x, in->values[1]->shape);
}

static tj_tensor *run_reshape_as(const Tensors *in) {
    return tj_reshape(in->x, tj_shape_of(in->tensors[1]));
}

OPERATION(reshape_as, 2);

static Value *expect_contiguous(const Operands *in) {
    return view_or_copy(value_view(in->x, in->x->places), value_is_contiguous(in->x));
}

static tj_tensor *run_contiguous(const Tensors *in) {
    return tj_contiguous(in->x);
}

OPERATION(contiguous, 1);

static Value *expect_detach(const Operands *in) {
    Value *y = value_view(in->x, in->x->places);
    y->nodes = scratch_memory((size_t)y->store->count * sizeof *y->nodes);
    return y;
}

static tj_tensor *run_detach(const Tensors *in) {
    return tj_detach(in->x);
}

OPERATION(detach, 1);
