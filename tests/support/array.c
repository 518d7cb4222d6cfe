#include "array.h"

#include "cleanup.h"

array *array_new(tj_dtype dtype, extents shape) {
    array *a = scratch_memory(sizeof *a);
    a->dtype = dtype;
    a->shape = shape;
    a->count = 1;
    for (int d = 0; d < shape.rank; d++)
        a->count *= shape.dims[d];
    a->real = scratch_memory((size_t)a->count * sizeof *a->real);
    if (!is_floating(dtype))
        a->integer = scratch_memory((size_t)a->count * sizeof *a->integer);
    return a;
}

void array_set_real(array *a, int64_t index, double value) {
    if (is_floating(a->dtype))
        a->real[index] = round_to_dtype(value, a->dtype);
    else if (a->dtype == TJ_U64 && value > 0)
        array_set_integer(a, index, (int64_t)(uint64_t)value);
    else
        array_set_integer(a, index, a->dtype == TJ_BOOL ? value != 0 : (int64_t)value);
}

void array_set_integer(array *a, int64_t index, int64_t value) {
    if (is_floating(a->dtype)) {
        /* Going to float32 by way of double would round twice. */
        array_set_real(a, index, a->dtype == TJ_F64 ? (double)value : (double)(float)value);
        return;
    }
    a->integer[index] = wrap_to_dtype(value, a->dtype);
    a->real[index] = a->dtype == TJ_U64 ? (double)(uint64_t)value : (double)a->integer[index];
}

void array_copy_element(array *to, int64_t to_index, const array *from, int64_t from_index) {
    if (from->dtype == TJ_U64 && is_floating(to->dtype))
        array_set_real(to, to_index,
                       to->dtype == TJ_F64 ? from->real[from_index]
                                           : (float)(uint64_t)from->integer[from_index]);
    else if (from->integer)
        array_set_integer(to, to_index, from->integer[from_index]);
    else
        array_set_real(to, to_index, from->real[from_index]);
}

bool integer_is_less(tj_dtype dtype, int64_t a, int64_t b) {
    return dtype == TJ_U64 ? (uint64_t)a < (uint64_t)b : a < b;
}

int array_axis(const array *a, int dim) {
    return dim < 0 ? dim + a->shape.rank : dim;
}

int64_t array_size(const array *a, int dim) {
    return a->shape.dims[array_axis(a, dim)];
}

coordinates array_coordinates(const array *a, int64_t index) {
    coordinates place = {{0}};
    for (int d = a->shape.rank - 1; d > 0; d--) {
        place.at[d] = index % a->shape.dims[d];
        index /= a->shape.dims[d];
    }
    place.at[0] = index;
    return place;
}

int64_t array_index(const array *a, coordinates place) {
    int64_t index = 0;
    for (int d = 0; d < a->shape.rank; d++)
        index = index * a->shape.dims[d] + place.at[d];
    return index;
}
