#include "transfer.h"

#include "checks.h"
#include "cleanup.h"
#include "suite.h"

#include <string.h>

const char *const layout_names[LAYOUT_COUNT] = {
    [LAYOUT_CONTIGUOUS] = "contiguous", [LAYOUT_TRANSPOSED] = "transposed",
    [LAYOUT_STEPPED] = "stepped",       [LAYOUT_EXPANDED] = "expanded",
    [LAYOUT_MISALIGNED] = "misaligned",
};

void store_element(void *memory, int64_t offset, const array *values, int64_t index) {
    switch (values->dtype) {
    case TJ_F32:
        ((float *)memory)[offset] = (float)values->real[index];
        break;
    case TJ_F64:
        ((double *)memory)[offset] = values->real[index];
        break;
    case TJ_F16:
    case TJ_BF16:
        ((uint16_t *)memory)[offset] = half_to_bits(values->real[index], values->dtype);
        break;
    case TJ_I64:
    case TJ_U64:
        ((int64_t *)memory)[offset] = values->integer[index];
        break;
    case TJ_I32:
    case TJ_U32:
        ((int32_t *)memory)[offset] = (int32_t)values->integer[index];
        break;
    case TJ_I16:
    case TJ_U16:
        ((int16_t *)memory)[offset] = (int16_t)values->integer[index];
        break;
    default:
        ((uint8_t *)memory)[offset] = (uint8_t)values->integer[index];
    }
}

static double load_real(const void *memory, int64_t offset, tj_dtype dtype) {
    if (dtype == TJ_F64)
        return ((const double *)memory)[offset];
    if (dtype == TJ_F32)
        return ((const float *)memory)[offset];
    return half_from_bits(((const uint16_t *)memory)[offset], dtype);
}

static int64_t load_integer(const void *memory, int64_t offset, tj_dtype dtype) {
    if (bytes_per_element(dtype) == 8)
        return ((const int64_t *)memory)[offset];
    if (bytes_per_element(dtype) == 4)
        return ((const int32_t *)memory)[offset];
    if (bytes_per_element(dtype) == 2)
        return ((const int16_t *)memory)[offset];
    uint8_t byte = ((const uint8_t *)memory)[offset];
    assert_true(dtype != TJ_BOOL || byte <= 1);
    return byte;
}

/* Where the elements lie in a buffer, counted in elements. */
typedef struct {
    int64_t start;
    int64_t strides[TJ_MAX_RANK];
    int64_t length;
} placement;

static placement place(extents shape, memory_layout layout) {
    placement where = {.start = layout == LAYOUT_MISALIGNED};
    bool swaps = layout == LAYOUT_TRANSPOSED && shape.rank >= 2;
    int64_t stride = layout == LAYOUT_STEPPED ? 2 : 1;
    for (int back = 1; back <= shape.rank; back++) {
        int d = shape.rank - (swaps && back <= 2 ? 3 - back : back);
        where.strides[d] = stride;
        stride = stride * shape.dims[d] + (layout == LAYOUT_STEPPED);
    }
    if (layout == LAYOUT_EXPANDED)
        where.strides[0] = 0;
    where.length = where.start + stride;
    return where;
}

static void *lay_out(const array *values, const placement *where) {
    /* All ones is NaN or -1, so a kernel that reads a gap spoils its result. */
    size_t bytes = (size_t)where->length * bytes_per_element(values->dtype);
    void *memory = memset(scratch_memory(bytes), 0xff, bytes);
    for (int64_t i = 0; i < values->count; i++) {
        coordinates element = array_coordinates(values, i);
        int64_t offset = where->start;
        for (int d = 0; d < values->shape.rank; d++)
            offset += element.at[d] * where->strides[d];
        store_element(memory, offset, values, i);
    }
    return memory;
}

tj_tensor *tensor_from_array(const array *values, memory_layout layout) {
    tj_options options = device_options(values->dtype);
    tj_shape shape = {.rank = values->shape.rank};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = tj_size_of(values->shape.dims[d]);

    placement where = place(values->shape, layout);
    void *memory = lay_out(values, &where);
    if (layout == LAYOUT_CONTIGUOUS || values->count == 0)
        return succeeded(tj_from_data(memory, shape, options));

    /* The buffer is in the same scope as the view of it, so it lives as long. */
    char *buffer = tj_data_ptr(succeeded(tj_from_data(memory, TJ_SHAPE(where.length), options)));
    char *first = buffer + (size_t)where.start * bytes_per_element(values->dtype);
    return succeeded(tj_from_blob(first, shape, where.strides, options, NULL, NULL));
}

array *array_from_tensor(const tj_tensor *tensor) {
    assert_succeeded(tensor != NULL);
    extents shape = {.rank = tj_rank(tensor)};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = tj_size_value(tj_dim(tensor, d));

    array *values = array_new(tj_options_of(tensor).dtype, shape);
    size_t bytes = (size_t)values->count * bytes_per_element(values->dtype);
    void *memory = scratch_memory(bytes);
    assert_ok(tj_read(tensor, memory, bytes));
    for (int64_t i = 0; i < values->count; i++) {
        if (values->integer)
            array_set_integer(values, i, load_integer(memory, i, values->dtype));
        else
            array_set_real(values, i, load_real(memory, i, values->dtype));
    }
    return values;
}
