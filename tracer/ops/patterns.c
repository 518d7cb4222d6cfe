/* Triangles, the identity and one-hot rows: comparisons of positions. */
#include <tracejit/rearrange.h>

#include <inttypes.h>

#include "tracer/ops/build.h"

/* For each place in a matrix, how far it lies above the main diagonal. */
static NodeId diagonal_numbers(const Size *rows, const Size *columns, tj_device device) {
    return binary(OP_SUB, along(iota(columns, device), 1, 2), along(iota(rows, device), 0, 2));
}

static NodeId triangle_body(const Arguments *in) {
    bool is_upper = in->call->is.ints[0];
    if (rank_of(in->x) < 2) {
        abandon(TJ_INVALID, "needs matrices, but got shape %s", describe(in->x));
    }
    NodeId own = diagonal_numbers(size_at(in->x, -2), size_at(in->x, -1), device_of(in->x));
    NodeId edge = size_as(TJ_I64, in->sizes[0]);
    return replace_where(is_upper ? binary(OP_LT, own, edge) : binary(OP_LT, edge, own), 0, in->x);
}

static tj_tensor *triangle(const char *name, tj_tensor *x, tj_size diagonal, bool is_upper) {
    return dispatch(&(Call){name, triangle_body, TENSORS(x), .sizes = {diagonal}, .size_count = 1,
                            .is.ints = {is_upper}});
}

tj_tensor *tj_tril(tj_tensor *x, tj_size diagonal) {
    return triangle("tril", x, diagonal, false);
}

tj_tensor *tj_triu(tj_tensor *x, tj_size diagonal) {
    return triangle("triu", x, diagonal, true);
}

static NodeId eye_body(const Arguments *in) {
    const Shape *shape = &in->shape;
    if (!assume_at_least(shape->dims[0], 0) || !assume_at_least(shape->dims[1], 0)) {
        abandon(TJ_INVALID, "shape %s has a negative size", shape_text(shape));
    }
    NodeId numbers = diagonal_numbers(shape->dims[0], shape->dims[1], in->call->is.device);
    return cast(with_number(OP_EQ, numbers, 0), in->call->is.dtype);
}

tj_tensor *tj_eye(tj_size rows, tj_size columns, tj_options options) {
    if (check_options("eye", &options) != TJ_OK) {
        return NULL;
    }
    tj_tensor *identity =
        dispatch(&(Call){"eye", eye_body, .shape = &(tj_shape){2, {rows, columns}},
                         .is = {.dtype = options.dtype, .device = options.device}});
    return pin_if_asked(identity, options);
}

static NodeId one_hot_body(const Arguments *in) {
    if (!assume_at_least(in->sizes[0], 1)) {
        abandon(TJ_INVALID, "the number of classes must be positive, but is %" PRId64,
                in->sizes[0]->example);
    }
    NodeId classes = iota(in->sizes[0], device_of(in->x));
    /* The lookup changes nothing, but it fails for a class that is out of range. */
    NodeId checked = index_select(classes, 0, in->x);
    return cast(binary(OP_EQ, unsqueeze(checked, rank_of(checked)), classes), TJ_I64);
}

tj_tensor *tj_one_hot(tj_tensor *x, tj_size num_classes) {
    return dispatch(
        &(Call){"one_hot", one_hot_body, TENSORS(x), .sizes = {num_classes}, .size_count = 1});
}
