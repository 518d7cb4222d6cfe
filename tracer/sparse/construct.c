/* A sparse tensor from the caller's indices and values. */
#include "tracer/sparse/sparse.h"

static const char NAME[] = "sparse_coo_tensor";

/* Gives the number of sparse dimensions, or fails with -1. */
static int check_entries(tj_tensor *indices, tj_tensor *values) {
    if (check_operands(&(Call){NAME, TENSORS(indices, values)}) != TJ_OK ||
        refuse_sparse(NAME, indices) != TJ_OK || refuse_sparse(NAME, values) != TJ_OK) {
        return -1;
    }
    if (tj_rank(indices) != 2 || tj_rank(values) == 0 ||
        !tj_size_eq(tj_dim(indices, 1), tj_dim(values, 0))) {
        fail(TJ_INVALID,
             "%s: needs indices of shape [sparse_dim, nnz] and values of shape [nnz, ...], but got "
             "%s and %s",
             NAME, layout_label(&indices->layout).text, layout_label(&values->layout).text);
        return -1;
    }
    int64_t sparse_dim = tj_size_value(tj_dim(indices, 0));
    if (sparse_dim > TJ_MAX_RANK + 1 - tj_rank(values)) {
        fail(TJ_UNSUPPORTED, "%s: indices of shape %s and values of shape %s pass rank %d", NAME,
             layout_label(&indices->layout).text, layout_label(&values->layout).text, TJ_MAX_RANK);
        return -1;
    }
    return (int)sparse_dim;
}

/* A column of -1 gives no entries a size of 0. */
static NodeId least_sizes_body(const Arguments *in) {
    NodeId indices = as_index(in->x);
    Shape column = {2, {size_at(indices, 0), number_as_size(1)}};
    NodeId pieces[] = {repeat_scalar(integer(TJ_I64, -1), &column, device_of(indices)), indices};
    NodeId padded = emit((Node){.op = OP_CAT, .args = pieces, .arg_count = 2, .dim = 1});
    return with_number(OP_ADD, reduce(OP_AMAX, padded, BIT(1)), 1);
}

/* The bound spares a trace the guard that the size is not negative. */
static tj_size size_in_row(tj_tensor *column, int row) {
    return tj_size_max(tj_size_from(tj_select(column, 0, tj_size_of(row))), tj_size_of(0));
}

tj_shape tj_sparse_coo_size(tj_tensor *indices, tj_tensor *values) {
    int sparse_dim = check_entries(indices, values);
    if (sparse_dim < 0) {
        return (tj_shape){.rank = -1};
    }
    tj_shape size = {.rank = sparse_dim + tj_rank(values) - 1};
    tj_scope scope = tj_scope_open();
    tj_tensor *least = dispatch(&(Call){NAME, least_sizes_body, TENSORS(indices)});
    for (int d = 0; d < size.rank; d++) {
        size.dims[d] = d < sparse_dim ? size_in_row(least, d) : tj_dim(values, d - sparse_dim + 1);
    }
    tj_scope_close(scope);
    return size;
}

static void require_size_fits(const Shape *size, int sparse_dim, NodeId values) {
    Shape of_values = shape_of(values);
    Shape given = shape_without(&of_values, BIT(0));
    Shape wanted = shape_without(size, BIT(sparse_dim) - 1);
    if (size->rank < sparse_dim || !assume_same_shape(&given, &wanted)) {
        abandon(TJ_INVALID, "%d sparse dimensions and values of shape %s do not make size %s",
                sparse_dim, describe(values), shape_text(size));
    }
}

/* Each row is looked up in an iota of its size. One elementwise pass then checks them all, and it
 * fuses with whatever reads the indices. */
static NodeId checked_indices_body(const Arguments *in) {
    int sparse_dim = (int)in->call->is.ints[0];
    require_valid_shape(&in->shape);
    require_size_fits(&in->shape, sparse_dim, in->operands[1].node);
    NodeId indices = as_index(in->x);
    NodeId rows = unsqueeze(iota(size_at(indices, 0), device_of(indices)), 1);
    NodeId checked = indices;
    for (int d = 0; d < sparse_dim; d++) {
        NodeId is_row = with_number(OP_EQ, rows, d);
        NodeId valid = iota(in->shape.dims[d], device_of(indices));
        NodeId found = index_select(valid, 0, where(is_row, indices, integer(TJ_I64, 0)));
        checked = where(is_row, found, checked);
    }
    return checked;
}

tj_tensor *tj_sparse_coo_tensor_with(tj_tensor *indices, tj_tensor *values, tj_shape size,
                                     bool is_coalesced) {
    int sparse_dim = check_entries(indices, values);
    if (sparse_dim < 0 || check_shape(NAME, &size) != TJ_OK) {
        return NULL;
    }
    tj_scope scope = tj_scope_open();
    SparseParts parts = {.values = values, .is_coalesced = is_coalesced};
    parts.indices = dispatch(&(Call){NAME, checked_indices_body, TENSORS(indices, values),
                                     .shape = &size, .is.ints = {sparse_dim}});
    parts.extent = parts.indices ? sparse_extent(NAME, size, sparse_dim, values->device) : NULL;
    return tj_scope_return(scope, sparse_from_parts(NAME, parts));
}

tj_tensor *tj_sparse_coo_tensor(tj_tensor *indices, tj_tensor *values, tj_shape size) {
    return tj_sparse_coo_tensor_with(indices, values, size, false);
}
