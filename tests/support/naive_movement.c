/* Views, joins and indexing. Each works out, for every element of the result, where it came from.
 */
#include "naive.h"

static int64_t size_from_end(extents shape, int back) {
    return back <= shape.rank ? shape.dims[shape.rank - back] : 1;
}

extents naive_broadcast_shape(extents a, extents b) {
    extents shape = {.rank = a.rank > b.rank ? a.rank : b.rank};
    for (int back = 1; back <= shape.rank; back++) {
        int64_t size = size_from_end(a, back);
        shape.dims[shape.rank - back] = size == 1 ? size_from_end(b, back) : size;
    }
    return shape;
}

array *naive_expand(const array *x, extents shape) {
    array *result = array_new(x->dtype, shape);
    int added = shape.rank - x->shape.rank;
    for (int64_t i = 0; i < result->count; i++) {
        coordinates to = array_coordinates(result, i);
        coordinates from = {{0}};
        for (int d = 0; d < x->shape.rank; d++)
            from.at[d] = x->shape.dims[d] == 1 ? 0 : to.at[added + d];
        array_copy_element(result, i, x, array_index(x, from));
    }
    return result;
}

array *naive_reshape(const array *x, extents shape) {
    array *result = array_new(x->dtype, shape);
    assert_int_equal(result->count, x->count);
    for (int64_t i = 0; i < x->count; i++)
        array_copy_element(result, i, x, i);
    return result;
}

array *naive_permute(const array *x, tj_dims order) {
    extents shape = x->shape;
    for (int d = 0; d < order.count; d++)
        shape.dims[d] = array_size(x, order.dims[d]);

    array *result = array_new(x->dtype, shape);
    for (int64_t i = 0; i < x->count; i++) {
        coordinates from = array_coordinates(x, i);
        coordinates to = {{0}};
        for (int d = 0; d < order.count; d++)
            to.at[d] = from.at[array_axis(x, order.dims[d])];
        array_copy_element(result, array_index(result, to), x, i);
    }
    return result;
}

array *naive_transpose(const array *x, int dim0, int dim1) {
    tj_dims order = naive_all_dims(x);
    order.dims[array_axis(x, dim0)] = dim1;
    order.dims[array_axis(x, dim1)] = dim0;
    return naive_permute(x, order);
}

array *naive_take(const array *x, int dim, const array *index) {
    int axis = array_axis(x, dim);
    extents flat_shape = x->shape;
    flat_shape.dims[axis] = index->count;
    array *flat = array_new(x->dtype, flat_shape);
    for (int64_t i = 0; i < flat->count; i++) {
        coordinates from = array_coordinates(flat, i);
        from.at[axis] = index->integer[from.at[axis]];
        array_copy_element(flat, i, x, array_index(x, from));
    }

    extents shape = x->shape;
    shape.rank = axis;
    for (int d = 0; d < index->shape.rank; d++)
        shape.dims[shape.rank++] = index->shape.dims[d];
    for (int d = axis + 1; d < x->shape.rank; d++)
        shape.dims[shape.rank++] = x->shape.dims[d];
    return naive_reshape(flat, shape);
}

static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0)
        return bound < -size ? 0 : bound + size;
    return bound > size ? size : bound;
}

array *naive_slice(const array *x, int dim, int64_t start, int64_t end, int64_t step) {
    start = clamp_bound(start, array_size(x, dim));
    end = clamp_bound(end, array_size(x, dim));
    array *index = array_new(TJ_I64, EXTENTS(end > start ? (end - start + step - 1) / step : 0));
    for (int64_t i = 0; i < index->count; i++)
        array_set_integer(index, i, start + i * step);
    return naive_take(x, dim, index);
}

array *naive_select(const array *x, int dim, int64_t index) {
    return naive_take(x, dim, naive_int(index < 0 ? index + array_size(x, dim) : index));
}

array *naive_squeeze(const array *x, int dim) {
    return array_size(x, dim) == 1 ? naive_select(x, dim, 0) : naive_reshape(x, x->shape);
}

array *naive_unsqueeze(const array *x, int dim) {
    extents shape = {.rank = x->shape.rank + 1};
    int axis = dim < 0 ? dim + shape.rank : dim;
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = d == axis ? 1 : x->shape.dims[d < axis ? d : d - 1];
    return naive_reshape(x, shape);
}

array *naive_cat(array *const *parts, size_t count, int dim) {
    int axis = array_axis(parts[0], dim);
    extents shape = parts[0]->shape;
    for (size_t p = 1; p < count; p++)
        shape.dims[axis] += array_size(parts[p], axis);

    array *result = array_new(naive_result_type(parts, count), shape);
    int64_t offset = 0;
    for (size_t p = 0; p < count; p++) {
        for (int64_t i = 0; i < parts[p]->count; i++) {
            coordinates to = array_coordinates(parts[p], i);
            to.at[axis] += offset;
            array_copy_element(result, array_index(result, to), parts[p], i);
        }
        offset += array_size(parts[p], axis);
    }
    return result;
}

array *naive_gather(const array *x, int dim, const array *index) {
    array *result = array_new(x->dtype, index->shape);
    for (int64_t i = 0; i < index->count; i++) {
        coordinates from = array_coordinates(index, i);
        from.at[array_axis(x, dim)] = index->integer[i];
        array_copy_element(result, i, x, array_index(x, from));
    }
    return result;
}
