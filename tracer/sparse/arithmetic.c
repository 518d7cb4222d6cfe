/* The ordinary ops that take sparse tensors. Any op that is not in the table refuses them. */
#include "tracer/sparse/sparse.h"

static tj_tensor *refuse(const Call *call, const char *what) {
    fail(TJ_UNSUPPORTED, "%s: %s", call->name, what);
    return NULL;
}

static tj_tensor *dense_operand(const Call *call) {
    return call->tensors[tj_is_sparse(call->tensors[0]) ? 1 : 0];
}

static tj_tensor *sparse_operand(const Call *call) {
    return call->tensors[tj_is_sparse(call->tensors[0]) ? 0 : 1];
}

/* The call again, on the values of `x`, and with `other` in place of a dense operand. */
static tj_tensor *apply_to_values(const Call *call, tj_tensor *x, tj_tensor *other) {
    SparseParts parts = *x->sparse;
    if (call->writes && call->destination != x) {
        return refuse(call, "a sparse result can only be written to its own operand");
    }
    tj_tensor *operands[2];
    for (size_t i = 0; i < call->tensor_count; i++) {
        operands[i] = tj_is_sparse(call->tensors[i]) ? parts.values : other;
    }
    Call dense = *call;
    dense.tensors = operands;
    dense.destination = parts.values;
    parts.values = dispatch(&dense);
    return call->writes && parts.values ? x : sparse_from_parts(call->name, parts);
}

static tj_tensor *map_values(const Call *call) {
    if (!tj_is_sparse(call->tensors[0])) {
        return refuse(call, "cannot write a dense result to a sparse tensor");
    }
    return apply_to_values(call, call->tensors[0], NULL);
}

static tj_tensor *clone(const Call *call) {
    SparseParts parts = *call->tensors[0]->sparse;
    parts.indices = tj_clone(parts.indices);
    parts.values = tj_clone(parts.values);
    return sparse_from_parts(call->name, parts);
}

static bool has_one_sparse_operand(const Call *call) {
    return tj_is_sparse(call->tensors[0]) != tj_is_sparse(call->tensors[1]);
}

static tj_tensor *multiply(const Call *call) {
    if (!has_one_sparse_operand(call)) {
        return refuse(call, "needs one sparse operand and one dense one");
    }
    tj_tensor *x = sparse_operand(call);
    tj_tensor *factors = dense_operand(call);
    if (tj_rank(factors) > 0) {
        factors = dispatch(&(Call){call->name, pick_entries_body, ENTRIES(x->sparse, factors)});
    }
    return apply_to_values(call, x, factors);
}

static tj_tensor *divide(const Call *call) {
    tj_tensor *divisor = call->tensors[1];
    if (!tj_is_sparse(call->tensors[0]) || tj_is_sparse(divisor) || tj_rank(divisor) > 0) {
        return refuse(call, "can only divide a sparse tensor by a number or a 0-d tensor");
    }
    return apply_to_values(call, call->tensors[0], divisor);
}

/* Rounding does not distribute over the entries of one element. */
static tj_tensor *divide_and_round(const Call *call) {
    tj_tensor *operands[] = {call->tensors[0], call->tensors[1]};
    if (tj_is_sparse(operands[0]) && !call->writes) {
        operands[0] = tj_coalesce(operands[0]);
    } else if (tj_is_sparse(operands[0]) && !tj_is_coalesced(operands[0])) {
        return refuse(call, "in place, a sparse tensor must be coalesced");
    }
    Call coalesced = *call;
    coalesced.tensors = operands;
    return operands[0] ? divide(&coalesced) : NULL;
}

/* ---- Sums. */

static bool subtracts(const Call *call) {
    return strcmp(call->name, "sub") == 0;
}

static NodeId negated(NodeId x) {
    return cast(unary(OP_NEG, widen(x)), dtype_of(x));
}

/* dispatch_mixed notes it. */
static bool sparse_is_first(const Arguments *in) {
    return in->call->is.ints[1];
}

static NodeId add_to_dense_body(const Arguments *in) {
    Entries entries = entries_of(in);
    NodeId dense = in->operands[DENSE].node;
    Shape shape = shape_of(dense);
    if (!assume_same_shape(&shape, &entries.shape)) {
        abandon(TJ_INVALID, "a sparse tensor of shape %s does not broadcast with shape %s",
                shape_text(&entries.shape), describe(dense));
    }
    tj_dtype dtype = promote_dtypes(dtype_of(dense), dtype_of(entries.values));
    NodeId values = cast(entries.values, dtype);
    dense = cast(dense, dtype);
    if (subtracts(in->call) && sparse_is_first(in)) {
        dense = negated(dense);
    } else if (subtracts(in->call)) {
        values = negated(values);
    }
    NodeId slices = merge_leading(dense, entries.sparse_dim);
    NodeId sums = add_slices(entries.is_coalesced ? INDICES_GROUPED : INDICES_ANY, slices, 0,
                             positions_among(&entries, UINT32_MAX), values);
    return in->call->writes ? assign_view(dense, slices, sums) : reshape(sums, &shape);
}

/* For a dense result of one operand of each kind. */
static tj_tensor *dispatch_mixed(const Call *call, OpBody *body) {
    const SparseParts *parts = sparse_operand(call)->sparse;
    Call mixed = {call->name, body, ENTRIES(parts, dense_operand(call))};
    mixed.writes = call->writes;
    mixed.destination = call->destination;
    mixed.is.ints[1] = tj_is_sparse(call->tensors[0]);
    return dispatch(&mixed);
}

static NodeId join_values_body(const Arguments *in) {
    tj_dtype dtype = promote(in->operands, 2);
    NodeId pieces[] = {cast(in->x, dtype), cast(in->operands[1].node, dtype)};
    for (int d = 1; d < rank_of(in->x); d++) {
        assume(size_at(pieces[0], d), RELATION_EQ, size_at(pieces[1], d));
    }
    pieces[1] = subtracts(in->call) ? negated(pieces[1]) : pieces[1];
    return emit((Node){.op = OP_CAT, .args = pieces, .arg_count = 2, .dim = 0});
}

static tj_tensor *add_sparse(const Call *call, const tj_tensor *a, const tj_tensor *b) {
    if (tj_sparse_dim(a) != tj_sparse_dim(b) || !have_one_shape(a, b)) {
        fail(TJ_INVALID, "%s: shapes %s and %s, with %d and %d sparse dimensions, are not the same",
             call->name, layout_label(&a->layout).text, layout_label(&b->layout).text,
             tj_sparse_dim(a), tj_sparse_dim(b));
        return NULL;
    }
    SparseParts parts = {.extent = a->sparse->extent};
    parts.indices = tj_cat((tj_tensor *[]){a->sparse->indices, b->sparse->indices}, 2, 1);
    parts.values = dispatch(
        &(Call){call->name, join_values_body, TENSORS(a->sparse->values, b->sparse->values)});
    tj_tensor *sum = sparse_from_parts(call->name, parts);
    return a->sparse->is_coalesced && b->sparse->is_coalesced ? tj_coalesce(sum) : sum;
}

static tj_tensor *add(const Call *call) {
    bool is_mixed = has_one_sparse_operand(call);
    if (call->writes && (!is_mixed || tj_is_sparse(call->destination))) {
        return refuse(call, "cannot write a sparse sum in place, since it has other entries");
    }
    return is_mixed ? dispatch_mixed(call, add_to_dense_body)
                    : add_sparse(call, call->tensors[0], call->tensors[1]);
}

/* ---- Matrix products. */

/* Each entry scales one row of the dense operand, and adds it to one row of the result. Fusion
 * makes that one kernel. `inner` is the sparse dimension that is summed over. */
static NodeId multiply_rows(const Entries *entries, int inner, NodeId dense) {
    int rank = rank_of(dense);
    int dim = rank > 1 ? rank - 2 : 0;
    NodeId picked = widen(index_select(dense, dim, coordinates_along(entries, inner)));
    NodeId products = binary(OP_MUL, picked, along(widen(entries->values), dim, rank));
    Shape shape = shape_of(dense);
    shape.dims[dim] = entries->shape.dims[1 - inner];
    Indices kind = entries->is_coalesced && inner == 1 ? INDICES_GROUPED : INDICES_ANY;
    NodeId sums = add_slices(kind, zeros_beside(products, &shape), dim,
                             coordinates_along(entries, 1 - inner), products);
    return cast(sums, dtype_of(dense));
}

/* Entries move contiguous rows several times faster than columns, which pays for the copy. Its
 * number keeps simplifying from dropping it. */
static NodeId transposed_copy(NodeId x) {
    int rank = rank_of(x);
    if (rank == 1) {
        return x;
    }
    NodeId view = transpose(x, rank - 2, rank - 1);
    return emit((Node){.op = OP_CLONE, .args = &view, .arg_count = 1, .index = 1});
}

static NodeId matmul_body(const Arguments *in) {
    Entries entries = entries_of(in);
    NodeId dense = in->operands[DENSE].node;
    bool is_first = sparse_is_first(in);
    int inner = is_first ? 1 : 0;
    int rank = rank_of(dense);
    int dim = is_first && rank > 1 ? rank - 2 : rank - 1;
    if (entries.sparse_dim != 2 || entries.shape.rank != 2) {
        abandon(TJ_UNSUPPORTED, "a sparse operand must have two dimensions, both sparse");
    }
    if (rank == 0 || (rank != 2 && strcmp(in->call->name, "mm") == 0) ||
        !assume(size_at(dense, dim), RELATION_EQ, entries.shape.dims[inner])) {
        abandon(TJ_INVALID, "cannot multiply shapes %s and %s",
                is_first ? shape_text(&entries.shape) : describe(dense),
                is_first ? describe(dense) : shape_text(&entries.shape));
    }
    require_dtype_of(entries.values, dense, "dense operand");
    return is_first ? multiply_rows(&entries, inner, dense)
                    : transposed_copy(multiply_rows(&entries, inner, transposed_copy(dense)));
}

static tj_tensor *multiply_matrices(const Call *call) {
    if (!has_one_sparse_operand(call) || (call->writes && tj_is_sparse(call->destination))) {
        return refuse(call, "needs one sparse operand and one dense one, and has a dense result");
    }
    return dispatch_mixed(call, matmul_body);
}

tj_tensor *dispatch_sparse(const Call *call) {
    static const struct {
        const char *name;
        tj_tensor *(*run)(const Call *call);
    } TAKERS[] = {
        {"neg", map_values},
        {"cast", map_values},
        {"detach", map_values},
        {"clone", clone},
        {"add", add},
        {"sub", add},
        {"mul", multiply},
        {"div", divide},
        {"true_divide", divide},
        {"floor_divide", divide_and_round},
        {"div_trunc", divide_and_round},
        {"matmul", multiply_matrices},
        {"mm", multiply_matrices},
    };
    for (int i = 0; i < LENGTH(TAKERS); i++) {
        if (strcmp(call->name, TAKERS[i].name) == 0) {
            tj_scope scope = tj_scope_open();
            return tj_scope_return(scope, TAKERS[i].run(call));
        }
    }
    return refuse(call, SPARSE_IS_REFUSED);
}
