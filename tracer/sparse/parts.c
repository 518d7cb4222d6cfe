/* Putting a sparse tensor together, and taking it apart. */
#include "runtime/device.h"
#include "tracer/sparse/sparse.h"

static bool parts_fit(const SparseParts *parts) {
    const tj_tensor *indices = parts->indices;
    int sparse_dim = tj_rank(parts->extent) - 1;
    return indices->dtype == TJ_I64 && tj_rank(indices) == 2 && tj_rank(parts->values) > 0 &&
           sparse_dim >= 0 && sparse_dim + tj_rank(parts->values) - 1 <= TJ_MAX_RANK &&
           device_equal(indices->device, parts->values->device) &&
           tj_size_eq(tj_dim(indices, 0), tj_size_of(sparse_dim)) &&
           tj_size_eq(tj_dim(indices, 1), tj_dim(parts->values, 0)) &&
           tj_size_eq(tj_dim(parts->extent, -1), tj_size_of(0));
}

tj_tensor *sparse_from_parts(const char *function, SparseParts parts) {
    if (!parts.indices || !parts.values || !parts.extent) {
        fail_on_null(function);
        return NULL;
    }
    if (!parts_fit(&parts)) {
        fail(TJ_INVALID, "%s: indices of shape %s and values of shape %s make no sparse tensor",
             function, layout_label(&parts.indices->layout).text,
             layout_label(&parts.values->layout).text);
        return NULL;
    }
    tj_tensor *x = tensor_new_sparse(&parts);
    if (x && current_trace()) {
        x->trace = current_trace()->serial;
    }
    return scope_adopt(x);
}

tj_tensor *sparse_extent(const char *function, tj_shape size, int sparse_dim, tj_device device) {
    if (sparse_dim >= TJ_MAX_RANK) {
        fail(TJ_UNSUPPORTED, "%s: at most %d dimensions can be sparse", function, TJ_MAX_RANK - 1);
        return NULL;
    }
    size.rank = sparse_dim + 1;
    size.dims[sparse_dim] = tj_size_of(0);
    return tj_empty(size, (tj_options){.device = device, .dtype = TJ_BOOL});
}

tj_tensor *sparse_zeros_like(const char *function, tj_tensor *x) {
    SparseParts parts = *x->sparse;
    tj_shape of_indices = {2, {tj_size_of(tj_sparse_dim(x)), tj_size_of(0)}};
    tj_shape of_values = tj_shape_of(parts.values);
    of_values.dims[0] = tj_size_of(0);
    tj_scope scope = tj_scope_open();
    parts.indices = tj_empty(of_indices, tj_options_of(parts.indices));
    parts.values = tj_empty(of_values, tj_options_of(parts.values));
    parts.is_coalesced = true;
    return tj_scope_return(scope, sparse_from_parts(function, parts));
}

tj_tensor *sparse_to(tj_tensor *x, tj_options options, bool non_blocking) {
    SparseParts parts = *x->sparse;
    tj_scope scope = tj_scope_open();
    parts.values = tj_to(parts.values, options, non_blocking);
    options.dtype = TJ_I64;
    parts.indices = tj_to(parts.indices, options, non_blocking);
    parts.extent = sparse_extent("to", tj_shape_of(x), tj_sparse_dim(x), options.device);
    bool is_same = parts.values == x->sparse->values && parts.indices == x->sparse->indices;
    return tj_scope_return(scope, is_same ? x : sparse_from_parts("to", parts));
}

const SparseParts *parts_of_sparse(const char *function, const tj_tensor *x) {
    if (!x) {
        fail_on_null(function);
    } else if (!tj_is_sparse(x)) {
        fail(TJ_INVALID, "%s: needs a sparse tensor", function);
    }
    return tj_is_sparse(x) ? x->sparse : NULL;
}

bool tj_is_sparse(const tj_tensor *x) {
    return tensor_is_sparse(x);
}

int tj_sparse_dim(const tj_tensor *x) {
    if (tj_rank(x) < 0) {
        return -1;
    }
    return x->sparse ? tj_rank(x->sparse->extent) - 1 : 0;
}

int tj_dense_dim(const tj_tensor *x) {
    return tj_rank(x) < 0 ? -1 : tj_rank(x) - tj_sparse_dim(x);
}

tj_size tj_nnz(const tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse("nnz", x);
    return parts ? tj_dim(parts->values, 0) : failed_size();
}

bool tj_is_coalesced(const tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse("is_coalesced", x);
    return parts && (parts->is_coalesced || tj_size_lt(tj_nnz(x), tj_size_of(2)));
}

static const SparseParts *coalesced_parts(const char *function, const tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse(function, x);
    if (parts && !tj_is_coalesced(x)) {
        fail(TJ_INVALID, "%s: the tensor is not coalesced: call coalesce first", function);
        return NULL;
    }
    return parts;
}

tj_tensor *tj_indices(tj_tensor *x) {
    return coalesced_parts("indices", x) ? tj_stored_indices(x) : NULL;
}

tj_tensor *tj_values(tj_tensor *x) {
    return coalesced_parts("values", x) ? tj_stored_values(x) : NULL;
}

tj_tensor *tj_stored_indices(tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse("stored_indices", x);
    return parts ? scope_adopt(tj_retain(parts->indices)) : NULL;
}

tj_tensor *tj_stored_values(tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse("stored_values", x);
    return parts ? scope_adopt(tj_retain(parts->values)) : NULL;
}
