#include "formats/onnx/importers/importers.h"
#include "tracer/trace.h"

void *trace_room(size_t bytes) {
    return arena_allocate(&current_trace()->arena, bytes + 1);
}

tj_options typed(tj_dtype dtype) {
    return (tj_options){.dtype = dtype};
}

tj_dtype type_of(const tj_tensor *t) {
    return checked((tj_tensor *)t)->dtype;
}

tj_tensor *cast_like(tj_tensor *x, const tj_tensor *model) {
    return tj_cast(x, type_of(model));
}

tj_tensor *widened(tj_tensor *x) {
    return tj_cast(x, dtype_for_arithmetic(type_of(x)));
}

tj_shape checked_shape(tj_tensor *t) {
    return tj_shape_of(checked(t));
}

void append_size(tj_shape *shape, tj_size size) {
    if (shape->rank == TJ_MAX_RANK) {
        abandon(TJ_UNSUPPORTED, "it needs a tensor of a rank above %d", TJ_MAX_RANK);
    }
    shape->dims[shape->rank++] = size;
}

void append_sizes(tj_shape *shape, const tj_shape *from, int first, int end) {
    for (int d = first; d < end; d++) {
        append_size(shape, from->dims[d]);
    }
}

tj_size product_of_sizes(const tj_shape *shape, int first, int end) {
    tj_size product = tj_size_of(1);
    for (int d = first; d < end; d++) {
        product = tj_size_mul(product, shape->dims[d]);
    }
    return product;
}

tj_size size_divided_up(tj_size a, tj_size b) {
    return tj_size_div(tj_size_add(a, tj_size_sub(b, 1)), b);
}

tj_dims dims_from(int first, int end) {
    tj_dims dims = {0};
    for (int d = first; d < end; d++) {
        dims.dims[dims.count++] = d;
    }
    return dims;
}

tj_tensor *laid_along(tj_tensor *vector, int dim, int rank) {
    tj_shape shape = {0};
    for (int d = 0; d < rank; d++) {
        append_size(&shape, d == dim ? tj_numel(vector) : tj_size_of(1));
    }
    return tj_reshape(vector, shape);
}

tj_tensor *counting_along(tj_size count, int dim, int rank, tj_dtype dtype) {
    return laid_along(tj_arange(0, count, 1, typed(dtype)), dim, rank);
}

static bool has_no_negatives(const OnnxNode *node, tj_tensor *indices) {
    if (!holds_constants(node, indices)) {
        return false;
    }
    OnnxInts known = ints_in(node, indices);
    for (int i = 0; i < known.count; i++) {
        if (known.items[i] < 0) {
            return false;
        }
    }
    return true;
}

tj_tensor *from_the_start(const OnnxNode *node, tj_tensor *indices, tj_size size) {
    REQUIRE(dtype_kind(type_of(indices)) == KIND_INTEGER, "indices must be integers, but are %s",
            tj_dtype_name(type_of(indices)));
    indices = tj_cast(indices, TJ_I64);
    if (has_no_negatives(node, indices)) {
        return indices;
    }
    /* One that is too negative stays as it is, for the error's message. */
    tj_tensor *shifted = tj_add(indices, size);
    return tj_where(tj_logical_and(tj_lt(indices, 0), tj_ge(shifted, 0)), shifted, indices);
}

tj_tensor *take_along(tj_tensor *x, int dim, tj_tensor *indices) {
    if (tj_rank(x) == 2 && dim == 0) {
        return tj_embedding(indices, x);
    }
    tj_shape own = checked_shape(x);
    tj_shape picked = checked_shape(indices);
    tj_shape shape = {0};
    append_sizes(&shape, &own, 0, dim);
    append_sizes(&shape, &picked, 0, picked.rank);
    append_sizes(&shape, &own, dim + 1, own.rank);
    return tj_reshape(tj_index_select(x, dim, tj_flatten(indices, 0, -1)), shape);
}

tj_tensor *pad_along(tj_tensor *x, int dim, tj_size before, tj_size after, tj_tensor *value) {
    if (size_is_number(before, 0) && size_is_number(after, 0)) {
        return x;
    }
    tj_tensor *last = tj_transpose(x, dim, -1);
    return tj_transpose(tj_pad(last, TJ_SHAPE(before, after), TJ_PAD_CONSTANT, value), dim, -1);
}

void require_unrollable(int64_t steps) {
    if (steps < 0 || steps > MAX_UNROLLED_STEPS) {
        abandon(TJ_UNSUPPORTED, "unrolling more than %d steps is not supported",
                MAX_UNROLLED_STEPS);
    }
}

tj_tensor *add_to(tj_tensor *sum, tj_tensor *term) {
    return checked(sum ? tj_add(sum, term) : term);
}

tj_tensor *sliding_sums(tj_tensor *x, int dim, tj_size count, int taps, int stride, int dilation) {
    require_unrollable(taps);
    tj_size span = tj_size_add(tj_size_mul(tj_size_sub(count, 1), stride), 1);
    tj_tensor *sum = NULL;
    for (int64_t tap = 0; tap < taps; tap++) {
        sum =
            add_to(sum, tj_slice(tj_narrow(x, dim, tap * dilation, span), dim, 0, TJ_END, stride));
    }
    return sum;
}

tj_tensor *is_position_in(tj_tensor *coordinates, tj_size size) {
    return tj_logical_and(tj_ge(coordinates, 0), tj_le(coordinates, tj_size_sub(size, 1)));
}

tj_tensor *cubic_weights(tj_tensor *distances, double a) {
    tj_tensor *squares = tj_square(distances);
    tj_tensor *near = tj_add(tj_mul(squares, tj_sub(tj_mul(distances, a + 2), a + 3)), 1);
    tj_tensor *far = tj_mul(tj_mul(tj_sub(distances, 1), tj_square(tj_sub(distances, 2))), a);
    return tj_where(tj_le(distances, 1), near, tj_where(tj_lt(distances, 2), far, 0));
}
