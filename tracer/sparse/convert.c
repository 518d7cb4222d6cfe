/* Between dense, sparse and coalesced. */
#include <tracejit/sort.h>

#include "tracer/sparse/sparse.h"

static NodeId to_dense_body(const Arguments *in) {
    Entries entries = entries_of(in);
    NodeId zeros = merge_leading(zeros_beside(entries.values, &entries.shape), entries.sparse_dim);
    NodeId sums = add_slices(entries.is_coalesced ? INDICES_GROUPED : INDICES_ANY, zeros, 0,
                             positions_among(&entries, UINT32_MAX), entries.values);
    return reshape(sums, &entries.shape);
}

tj_tensor *tj_to_dense(tj_tensor *x) {
    if (tj_is_sparse(x)) {
        return dispatch(&(Call){"to_dense", to_dense_body, ENTRIES(x->sparse, TJ_NONE)});
    }
    return check_operands(&(Call){"to_dense", TENSORS(x)}) == TJ_OK ? scope_adopt(tj_retain(x))
                                                                    : NULL;
}

static NodeId is_occupied_body(const Arguments *in) {
    uint32_t dense_dims = ~(BIT(in->call->is.ints[0]) - 1);
    return drop_dims(reduce(OP_AMAX, cast(in->x, TJ_BOOL), dense_dims), dense_dims);
}

static tj_tensor *collect_entries(tj_tensor *x, int sparse_dim) {
    static const char NAME[] = "to_sparse";
    SparseParts parts = {.values = TJ_NONE, .is_coalesced = true};
    tj_tensor *mask =
        dispatch(&(Call){NAME, is_occupied_body, TENSORS(x), .is.ints = {sparse_dim}});
    parts.indices = tj_contiguous(tj_transpose(tj_nonzero(mask), 0, 1));
    parts.extent = sparse_extent(NAME, tj_shape_of(x), sparse_dim, x->device);
    parts.values = dispatch(&(Call){NAME, pick_entries_body, ENTRIES(&parts, x)});
    return sparse_from_parts(NAME, parts);
}

tj_tensor *tj_to_sparse(tj_tensor *x, int sparse_dim) {
    if (check_operands(&(Call){"to_sparse", TENSORS(x)}) != TJ_OK) {
        return NULL;
    }
    int least = x->sparse ? tj_sparse_dim(x) : tj_rank(x) > 0;
    int most = x->sparse ? tj_sparse_dim(x) : tj_rank(x);
    if (sparse_dim < least || sparse_dim > most) {
        fail(TJ_OUT_OF_RANGE, "to_sparse: sparse_dim %d is not in [%d, %d]", sparse_dim, least,
             most);
        return NULL;
    }
    tj_scope scope = tj_scope_open();
    return tj_scope_return(scope, x->sparse ? x : collect_entries(x, sparse_dim));
}

static NodeId positions_body(const Arguments *in) {
    Entries entries = entries_of(in);
    /* No tensor of this shape exists whose size a run would check, and positions must not wrap. */
    const Size *count = count_reduced(in->operands[EXTENT].node, BIT(entries.sparse_dim) - 1);
    if (!assume(count, RELATION_LE, number_as_size(INT64_C(1) << 62))) {
        abandon(TJ_OUT_OF_RANGE, "shape %s is too large", shape_text(&entries.shape));
    }
    return positions_among(&entries, UINT32_MAX);
}

static NodeId indices_of_positions_body(const Arguments *in) {
    NodeId extent = in->operands[1].node;
    int sparse_dim = rank_of(extent) - 1;
    NodeId rest = unsqueeze(in->x, 0);
    if (sparse_dim == 0) {
        return unary(OP_CLONE, slice(rest, 0, number_as_size(0), number_as_size(0), 1));
    }
    NodeId rows[TJ_MAX_RANK];
    unravel(rest, extent, sparse_dim, rows);
    return emit((Node){.op = OP_CAT, .args = rows, .arg_count = sparse_dim, .dim = 0});
}

/* The operands are the values, their order, the run of each in that order, and one item a run. */
static NodeId sum_runs_body(const Arguments *in) {
    NodeId runs = in->operands[2].node;
    NodeId sorted = index_select(in->x, 0, in->operands[1].node);
    Shape shape = shape_of(in->x);
    shape.dims[0] = size_at(in->operands[3].node, 0);
    return add_slices(INDICES_GROUPED, zeros_beside(sorted, &shape), 0, runs, sorted);
}

static tj_tensor *merge_equal_entries(SparseParts parts) {
    static const char NAME[] = "coalesce";
    if (!current_trace() && parts.values->device.type == TJ_META) {
        fail(TJ_INVALID, "%s: a size depends on data, and meta has none", NAME);
        return NULL;
    }
    tj_tensor *positions = dispatch(&(Call){NAME, positions_body, ENTRIES(&parts, TJ_NONE)});
    tj_tensor *order = NULL;
    tj_tensor *runs = NULL;
    tj_sort(positions, 0, false, &positions, &order);
    tj_unique_consecutive_all(positions, &positions, &runs, NULL);
    parts.indices =
        dispatch(&(Call){NAME, indices_of_positions_body, TENSORS(positions, parts.extent)});
    parts.values =
        dispatch(&(Call){NAME, sum_runs_body, TENSORS(parts.values, order, runs, positions)});
    parts.is_coalesced = true;
    return sparse_from_parts(NAME, parts);
}

tj_tensor *tj_coalesce(tj_tensor *x) {
    const SparseParts *parts = parts_of_sparse("coalesce", x);
    if (!parts) {
        return NULL;
    }
    tj_scope scope = tj_scope_open();
    return tj_scope_return(scope, parts->is_coalesced ? x : merge_equal_entries(*parts));
}
