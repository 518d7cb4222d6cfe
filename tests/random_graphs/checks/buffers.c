#include "buffers.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "random_graphs/operations/operations.h"
#include "support/checks.h"
#include "support/cleanup.h"

enum {
    MARGIN = 256,
    GUARD_BYTE = 0xfb /* a huge float, and no bool */
};

typedef struct {
    char *start;
    size_t bytes;
} Mapping;

static void unmap(void *object) {
    const Mapping *mapping = object;
    munmap(mapping->start, mapping->bytes);
}

static void *fenced_memory(size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t open = (bytes + page - 1) / page * page;
    Mapping *mapping = scratch_memory(sizeof *mapping);
    mapping->bytes = open + page;
    mapping->start = mmap(NULL, mapping->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(mapping->start, open, PROT_READ | PROT_WRITE), 0);
    cleanup_later(mapping, unmap);
    return mapping->start + open - bytes;
}

static tj_tensor *bytes_on(tj_device device, const Buffer *buffer, bool is_fenced) {
    tj_shape shape = TJ_SHAPE(buffer->byte_count);
    tj_options options = {.device = device, .dtype = TJ_U8};
    if (!is_fenced)
        return succeeded(tj_from_data(buffer->initial, shape, options));
    void *memory = memcpy(fenced_memory(buffer->byte_count), buffer->initial, buffer->byte_count);
    return succeeded(tj_from_blob(memory, shape, NULL, options, NULL, NULL));
}

static int64_t offset_of(const array *values, const int64_t *strides, int64_t index) {
    coordinates element = array_coordinates(values, index);
    int64_t offset = 0;
    for (int d = 0; d < values->shape.rank; d++)
        offset += element.at[d] * strides[d];
    return offset;
}

static Buffer lay_out(const array *values, memory_layout layout, tj_device device, bool is_fenced) {
    is_fenced &= device.type == TJ_CPU;
    int64_t strides[TJ_MAX_RANK] = {0};
    leaf_strides(values->shape, layout, strides);
    size_t size = bytes_per_element(values->dtype);
    size_t start = MARGIN + (layout == LAYOUT_MISALIGNED ? size : 0);
    int64_t span = values->count > 0 ? offset_of(values, strides, values->count - 1) + 1 : 0;

    Buffer buffer = {.byte_count = start + (size_t)span * size + (is_fenced ? 0 : MARGIN)};
    buffer.initial = memset(scratch_memory(buffer.byte_count), GUARD_BYTE, buffer.byte_count);
    buffer.is_element = scratch_memory(buffer.byte_count);
    for (int64_t i = 0; i < values->count; i++) {
        int64_t offset = layout == LAYOUT_CONTIGUOUS ? i : offset_of(values, strides, i);
        if (values->real)
            store_element(buffer.initial + start, offset, values, i);
        memset(buffer.is_element + start + (size_t)offset * size, true, size);
    }

    buffer.bytes = bytes_on(device, &buffer, is_fenced);
    tj_shape shape = {.rank = values->shape.rank};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = tj_size_of(values->shape.dims[d]);
    tj_options options = {.device = device, .dtype = values->dtype};
    char *first = (char *)tj_data_ptr(buffer.bytes) + start;
    buffer.tensor = succeeded(tj_from_blob(first, shape, strides, options, NULL, NULL));
    return buffer;
}

Buffer buffer_new(const array *values, memory_layout layout, tj_device device, bool is_fenced) {
    return lay_out(values, layout, device, is_fenced);
}

Buffer buffer_for_result(tj_dtype dtype, extents shape, tj_device device, bool is_fenced) {
    array no_values = {dtype, shape, .count = count_of(shape)};
    return lay_out(&no_values, LAYOUT_CONTIGUOUS, device, is_fenced);
}

void buffer_reset(const Buffer *buffer) {
    tj_device device = tj_options_of(buffer->bytes).device;
    succeeded(tj_copy_(buffer->bytes, bytes_on(device, buffer, false)));
}

static const uint8_t *present_bytes(const Buffer *buffer) {
    uint8_t *bytes = scratch_memory(buffer->byte_count);
    assert_ok(tj_read(buffer->bytes, bytes, buffer->byte_count));
    return bytes;
}

bool buffer_has_its_guards(const Buffer *buffer) {
    const uint8_t *bytes = present_bytes(buffer);
    for (size_t i = 0; i < buffer->byte_count; i++) {
        if (!buffer->is_element[i] && bytes[i] != GUARD_BYTE)
            return false;
    }
    return true;
}

bool buffer_is_unchanged(const Buffer *buffer) {
    return memcmp(present_bytes(buffer), buffer->initial, buffer->byte_count) == 0;
}

bool buffer_holds_address(const Buffer *buffer, const void *address) {
    return (uintptr_t)address - (uintptr_t)tj_data_ptr(buffer->bytes) < buffer->byte_count;
}
