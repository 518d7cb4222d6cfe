/* Eigenvalues and least squares. A node has one result, so a decomposition gives all its parts in
 * one vector, and further ops take them out. */
#include <tracejit/linalg.h>

#include <float.h>
#include <math.h>

#include "tracer/ops/build.h"

/* Where [matrix, row, column] lies in a vector. */
typedef struct {
    const Size *start;
    const Size *strides[3];
} Place;

static Shape batch_of(NodeId x) {
    Shape shape = shape_of(x);
    shape.rank -= 2;
    return shape;
}

static const Size *matrix_count(NodeId x) {
    return count_reduced(x, BIT(rank_of(x) - 2) - 1);
}

static NodeId with_batch_of(NodeId x, NodeId matrices) {
    Shape shape = shape_of(x);
    shape.dims[shape.rank - 2] = size_at(matrices, 1);
    shape.dims[shape.rank - 1] = size_at(matrices, 2);
    return reshape(matrices, &shape);
}

static NodeId read_matrices(NodeId vector, Shape shape, Place place) {
    NodeId index = size_as(TJ_I64, place.start);
    for (int d = 0; d < 3; d++) {
        NodeId steps = along(iota(shape.dims[d], device_of(vector)), d, 3);
        index = binary(OP_ADD, index, binary(OP_MUL, steps, size_as(TJ_I64, place.strides[d])));
    }
    const Size *count = shape_numel(current_trace()->graph->sizes, &shape);
    return reshape(gather(vector, 0, reshape(index, &(Shape){1, {count}})), &shape);
}

/* [..., count, 1], from the start of x's decomposition. */
static NodeId read_values(NodeId x, NodeId packed, const Size *count) {
    const Size *one = number_as_size(1);
    Place place = {number_as_size(0), {count, one, one}};
    return with_batch_of(x,
                         read_matrices(packed, (Shape){3, {matrix_count(x), count, one}}, place));
}

static NodeId without_last(NodeId x) {
    return drop_dims(x, BIT(rank_of(x) - 1));
}

static void require_matrices(NodeId x) {
    if (dtype_of(x) != TJ_F32 && dtype_of(x) != TJ_F64) {
        abandon(TJ_INVALID, "needs float32 or float64, but got %s", tj_dtype_name(dtype_of(x)));
    }
    if (rank_of(x) < 2) {
        abandon(TJ_INVALID, "needs matrices, but got shape %s", describe(x));
    }
}

/* ---- Eigenvalues. */

static NodeId decompose_symmetric_body(const Arguments *in) {
    require_matrices(in->x);
    if (!assume(size_at(in->x, -2), RELATION_EQ, size_at(in->x, -1))) {
        abandon(TJ_INVALID, "needs square matrices, but got shape %s", describe(in->x));
    }
    const Size *n = size_at(in->x, -1);
    NodeId x = reshape(in->x, &(Shape){3, {matrix_count(in->x), n, n}});
    NodeId row = along(iota(n, device_of(x)), 1, 3);
    NodeId column = along(iota(n, device_of(x)), 2, 3);
    NodeId is_read = in->call->is.ints[1] ? binary(OP_LE, row, column) : binary(OP_LE, column, row);
    NodeId symmetric = where(is_read, x, transpose(x, 1, 2));
    return emit((Node){.op = (Op)in->call->is.ints[0], .args = &symmetric, .arg_count = 1});
}

static NodeId eigenvalues_body(const Arguments *in) {
    return without_last(read_values(in->x, in->operands[1].node, size_at(in->x, -1)));
}

static NodeId eigenvectors_body(const Arguments *in) {
    const Size *count = matrix_count(in->x);
    const Size *n = size_at(in->x, -1);
    Place place = {size_mul(count, n), {size_mul(n, n), number_as_size(1), n}};
    return with_batch_of(in->x,
                         read_matrices(in->operands[1].node, (Shape){3, {count, n, n}}, place));
}

static tj_tensor *decompose_symmetric(const char *name, Op op, tj_tensor *x, bool upper) {
    return dispatch(&(Call){name, decompose_symmetric_body, TENSORS(x), .is.ints = {op, upper}});
}

tj_status tj_eigh(tj_tensor *x, bool upper, tj_tensor **eigenvalues, tj_tensor **eigenvectors) {
    tj_tensor *packed = decompose_symmetric("eigh", eigenvectors ? OP_EIGH : OP_EIGVALSH, x, upper);
    tj_tensor *values = dispatch(&(Call){"eigh", eigenvalues_body, TENSORS(x, packed)});
    tj_tensor *vectors =
        eigenvectors ? dispatch(&(Call){"eigh", eigenvectors_body, TENSORS(x, packed)}) : values;
    return deliver_pair(values, vectors, eigenvalues, eigenvectors);
}

tj_tensor *tj_eigvalsh(tj_tensor *x, bool upper) {
    tj_tensor *packed = decompose_symmetric("eigvalsh", OP_EIGVALSH, x, upper);
    return dispatch(&(Call){"eigvalsh", eigenvalues_body, TENSORS(x, packed)});
}

/* ---- Least squares, through singular values. The primitive takes wide matrices, so a tall one is
 * read transposed. Strides make that choice, and one trace serves both. */

typedef struct {
    NodeId a;
    NodeId b; /* as matrices */
    bool has_vectors;
    const Size *count;
    const Size *shorter;
    const Size *longer;
    const Size *is_tall;
} System;

static System system_of(const Arguments *in) {
    NodeId a = in->x;
    NodeId b = in->operands[1].node;
    require_matrices(a);
    require_dtype_of(a, b, "right-hand side");
    bool has_vectors = rank_of(b) == rank_of(a) - 1;
    NodeId columns = has_vectors ? unsqueeze(b, rank_of(b)) : b;
    bool fits =
        rank_of(columns) == rank_of(a) && assume(size_at(a, -2), RELATION_EQ, size_at(columns, -2));
    if (fits) {
        Shape batches[] = {batch_of(a), batch_of(columns), {0}};
        fits = has_vectors ? assume_same_shape(&batches[0], &batches[1])
                           : broadcast_shapes(&batches[0], &batches[1], &batches[2]);
    }
    if (!fits) {
        abandon(TJ_INVALID, "a right-hand side of shape %s does not fit matrices of shape %s",
                describe(b), describe(a));
    }
    const Size *m = size_at(a, -2);
    const Size *n = size_at(a, -1);
    return (System){
        a, columns, has_vectors, matrix_count(a), size_min(m, n), size_max(m, n), size_less(n, m)};
}

static const Size *pick(const Size *condition, const Size *a, const Size *b) {
    return size_add(b, size_mul(condition, size_sub(a, b)));
}

static NodeId decompose_system_body(const Arguments *in) {
    System s = system_of(in);
    const Size *one = number_as_size(1);
    const Size *n = size_at(s.a, -1);
    const Size *area = size_mul(size_at(s.a, -2), n);
    NodeId elements = reshape(s.a, &(Shape){1, {size_mul(s.count, area)}});
    Place place = {number_as_size(0), {area, pick(s.is_tall, one, n), pick(s.is_tall, n, one)}};
    NodeId wide = read_matrices(elements, (Shape){3, {s.count, s.shorter, s.longer}}, place);
    return emit((Node){.op = OP_SVD, .args = &wide, .arg_count = 1});
}

/* A singular vector of that length in each row: the wide matrix's right ones, or its left ones. */
static NodeId singular_vectors(const System *s, NodeId packed, const Size *length,
                               const Size *are_right) {
    const Size *one = number_as_size(1);
    const Size *values = size_mul(s->count, s->shorter);
    Place place = {
        size_add(values, size_mul(are_right, size_mul(values, s->shorter))),
        {size_mul(s->shorter, length), pick(are_right, length, one), pick(are_right, one, length)}};
    return with_batch_of(s->a,
                         read_matrices(packed, (Shape){3, {s->count, s->shorter, length}}, place));
}

/* Which of the values, in descending order, count as more than 0. */
static NodeId are_significant(const Arguments *in, const System *s, NodeId values) {
    tj_dtype dtype = dtype_of(values);
    double rcond = in->call->is.reals[0];
    NodeId ratio = rcond >= 0 ? constant(dtype, rcond)
                              : with_number(OP_MUL, size_as(dtype, s->longer),
                                            dtype == TJ_F32 ? FLT_EPSILON : DBL_EPSILON);
    NodeId largest = reduce(OP_AMAX, values, BIT(rank_of(values) - 2));
    return binary(OP_LT, binary(OP_MUL, largest, ratio), values);
}

static NodeId solution_body(const Arguments *in) {
    System s = system_of(in);
    NodeId packed = in->operands[2].node;
    tj_dtype dtype = dtype_of(s.a);
    NodeId values = read_values(s.a, packed, s.shorter);
    NodeId left = singular_vectors(&s, packed, size_at(s.a, -2), s.is_tall);
    NodeId right =
        singular_vectors(&s, packed, size_at(s.a, -1), size_sub(number_as_size(1), s.is_tall));
    NodeId divisors = where(are_significant(in, &s, values), values, constant(dtype, INFINITY));
    NodeId weights = binary(OP_DIV, matmul(left, s.b, dtype), divisors);
    NodeId solution =
        matmul(transpose(right, rank_of(right) - 2, rank_of(right) - 1), weights, dtype);
    return s.has_vectors ? without_last(solution) : solution;
}

static NodeId residuals_body(const Arguments *in) {
    System s = system_of(in);
    NodeId x = in->operands[2].node;
    NodeId product = matmul(s.a, s.has_vectors ? unsqueeze(x, rank_of(x)) : x, dtype_of(x));
    NodeId error = binary(OP_SUB, product, s.b);
    uint32_t rows = BIT(rank_of(error) - 2);
    return drop_dims(reduce(OP_SUM, binary(OP_MUL, error, error), rows), rows);
}

static NodeId rank_body(const Arguments *in) {
    System s = system_of(in);
    NodeId counts = are_significant(in, &s, read_values(s.a, in->operands[2].node, s.shorter));
    uint32_t dims = 3U << (rank_of(counts) - 2);
    return drop_dims(reduce(OP_SUM, cast(counts, TJ_I64), dims), dims);
}

static NodeId singular_values_body(const Arguments *in) {
    System s = system_of(in);
    return without_last(read_values(s.a, in->operands[2].node, s.shorter));
}

static tj_tensor *derive(OpBody *body, tj_tensor *a, tj_tensor *b, tj_tensor *from, double rcond) {
    return dispatch(&(Call){"lstsq", body, TENSORS(a, b, from), .is.reals = {rcond}});
}

tj_status tj_lstsq(tj_tensor *a, tj_tensor *b, double rcond, tj_tensor **solution,
                   tj_tensor **residuals, tj_tensor **rank, tj_tensor **singular_values) {
    tj_tensor *packed = dispatch(&(Call){"lstsq", decompose_system_body, TENSORS(a, b)});
    tj_tensor *x = solution || residuals ? derive(solution_body, a, b, packed, rcond) : packed;
    tj_tensor *errors = residuals ? derive(residuals_body, a, b, x, 0) : x;
    tj_tensor *ranks = rank ? derive(rank_body, a, b, packed, rcond) : x;
    tj_tensor *values = singular_values ? derive(singular_values_body, a, b, packed, 0) : x;
    bool has_all = errors && ranks && values;
    deliver_pair(has_all ? x : NULL, errors, solution, residuals);
    return deliver_pair(has_all ? ranks : NULL, values, rank, singular_values);
}
