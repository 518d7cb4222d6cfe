#include "array.h"

#include "fail.h"

#include <string.h>

int extents_rank(extents shape) {
    int rank = 0;
    while (rank < MAX_EXTENTS && shape.sizes[rank] != 0)
        rank++;
    return rank;
}

int64_t extents_count(extents shape) {
    int64_t count = 1;
    for (int dim = 0; dim < extents_rank(shape); dim++)
        count *= shape.sizes[dim];
    return count;
}

tj_shape extents_shape(extents shape) {
    tj_shape result = {.rank = extents_rank(shape)};
    for (int dim = 0; dim < result.rank; dim++)
        result.dims[dim] = tj_size_of(shape.sizes[dim]);
    return result;
}

static tj_tensor *random_vector(int64_t count, distribution kind, tj_options options) {
    if (kind == NORMAL)
        return tj_randn(TJ_SHAPE(count), TJ_NONE, options);
    if (kind == POSITIVE)
        return tj_add_(tj_rand(TJ_SHAPE(count), TJ_NONE, options), 0.1);
    options.dtype = TJ_I64;
    return tj_randint(0, kind == BITS ? 2 : VOCABULARY, TJ_SHAPE(count), TJ_NONE, options);
}

tj_tensor *random_tensor(extents shape, distribution kind, tj_options options) {
    return tj_reshape(random_vector(extents_count(shape), kind, options), extents_shape(shape));
}

array array_read(const tj_tensor *tensor) {
    array result = {.dtype = tj_options_of(tensor).dtype};
    for (int dim = 0; dim < tj_rank(tensor) && dim < MAX_EXTENTS; dim++)
        result.shape.sizes[dim] = tj_size_value(tj_dim(tensor, dim));
    size_t count = tj_size_value(tj_numel(tensor));
    size_t element_size = tj_dtype_size(result.dtype);
    result.data = allocate(count, element_size);
    require(tj_read(tensor, result.data, count * element_size) == TJ_OK, "reading a tensor");
    return result;
}

double array_element(array values, int64_t index) {
    if (values.dtype == TJ_F32)
        return ((const float *)values.data)[index];
    if (values.dtype == TJ_F64)
        return ((const double *)values.data)[index];
    uint32_t bits = (uint32_t)((const uint16_t *)values.data)[index] << 16;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
