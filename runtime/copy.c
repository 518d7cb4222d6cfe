#include "runtime/copy.h"

#include "runtime/cuda.h"
#include "runtime/error.h"

/* Copies elements from memory in the given layout to row-major memory. */
static void pack(char *packed, const char *strided, const Layout *layout, size_t width) {
    int64_t count = layout_numel(layout);
    if (count > 0 && layout_is_row_major(layout)) {
        width *= (size_t)count;
        count = 1;
    }
    int64_t position[TJ_MAX_RANK] = {0};
    int64_t offset = 0;
    for (int64_t i = 0; i < count; i++) {
        memcpy(packed + (size_t)i * width, strided + (size_t)offset * width, width);
        for (int d = layout->rank - 1; d >= 0; d--) {
            offset += layout->strides[d];
            if (++position[d] < layout->sizes[d]) {
                break;
            }
            offset -= position[d] * layout->strides[d];
            position[d] = 0;
        }
    }
}

static tj_status download(const tj_tensor *t, void *host) {
    size_t width = tj_dtype_size(t->dtype);
    if (layout_is_row_major(&t->layout)) {
        return cuda_copy_and_wait(t->device.index, host, t->data, tensor_bytes(t));
    }
    char *staged = host_acquire(tensor_span_bytes(t));
    if (!staged) {
        return tj_error_status();
    }
    tj_status status = cuda_copy_and_wait(t->device.index, staged, t->data, tensor_span_bytes(t));
    if (status == TJ_OK) {
        pack(host, staged, &t->layout, width);
    }
    host_release(staged);
    return status;
}

tj_status copy_to_host(const tj_tensor *t, void *host) {
    if (t->device.type == TJ_META) {
        return fail(TJ_INVALID, "read: a meta tensor has no data");
    }
    if (t->device.type == TJ_CUDA) {
        return download(t, host);
    }
    pack(host, t->data, &t->layout, tj_dtype_size(t->dtype));
    return TJ_OK;
}

tj_status copy_from_host(tj_tensor *t, const void *host) {
    if (t->device.type == TJ_META || tensor_bytes(t) == 0) {
        return TJ_OK;
    }
    if (t->device.type == TJ_CUDA) {
        return cuda_copy_and_wait(t->device.index, t->data, host, tensor_bytes(t));
    }
    memcpy(t->data, host, tensor_bytes(t));
    return TJ_OK;
}

static tj_status copy_between(tj_tensor *to, const tj_tensor *from) {
    if (to->device.type == TJ_META) {
        return TJ_OK;
    }
    if (to->device.type == TJ_CPU) {
        return copy_to_host(from, to->data);
    }
    if (from->device.type == TJ_CPU && layout_is_row_major(&from->layout)) {
        return copy_from_host(to, from->data);
    }
    void *staged = host_acquire(tensor_bytes(from));
    tj_status status = staged ? copy_to_host(from, staged) : tj_error_status();
    if (staged && status == TJ_OK) {
        status = copy_from_host(to, staged);
    }
    host_release(staged);
    return status;
}

tj_tensor *copy_to_device(const tj_tensor *t, tj_device device) {
    tj_tensor *copy = tensor_allocate(t->dtype, device, t->layout.rank, t->layout.sizes);
    if (copy && copy_between(copy, t) != TJ_OK) {
        tj_release(copy);
        return NULL;
    }
    return copy;
}

/* Of the element at a row-major position. */
static char *address_at(const tj_tensor *t, int64_t position) {
    int64_t offset = 0;
    for (int d = t->layout.rank - 1; d >= 0; d--) {
        offset += position % t->layout.sizes[d] * t->layout.strides[d];
        position /= t->layout.sizes[d];
    }
    return t->data + (size_t)offset * tj_dtype_size(t->dtype);
}

static int64_t elements_adjacent_in_both(const Layout *a, const Layout *b) {
    int64_t count = 1;
    for (int d = a->rank - 1; d >= 0 && a->strides[d] == count && b->strides[d] == count; d--) {
        count *= a->sizes[d];
    }
    return count;
}

tj_status copy_piece_by_piece(const tj_tensor *to, const tj_tensor *from) {
    tj_device device = (to->device.type == TJ_CUDA ? to : from)->device;
    int64_t piece = elements_adjacent_in_both(&to->layout, &from->layout);
    size_t bytes = (size_t)piece * tj_dtype_size(to->dtype);
    for (int64_t at = 0; at < layout_numel(&to->layout); at += piece) {
        if (device.type != TJ_CUDA) {
            memcpy(address_at(to, at), address_at(from, at), bytes);
        } else if (cuda_copy(device.index, address_at(to, at), address_at(from, at), bytes) !=
                   TJ_OK) {
            return tj_error_status();
        }
    }
    return device.type == TJ_CUDA ? cuda_wait(device.index) : TJ_OK;
}

/* The allocator passes over the pinned block until the copy is done. */
static tj_status queue_copy(int index, void *to, const void *from, size_t bytes, Block *pinned) {
    tj_status status = cuda_copy(index, to, from, bytes);
    if (status == TJ_OK && stream_uses_mark(&pinned->uses, index) != TJ_OK) {
        return cuda_wait(index);
    }
    return status;
}

/* From pageable memory the driver would wait for the stream. */
static tj_status queue_upload(tj_tensor *to, const tj_tensor *from, size_t bytes) {
    if (tensor_is_pinned(from)) {
        return queue_copy(to->device.index, to->data, from->data, bytes, from->storage->block);
    }
    Block *snapshot = block_acquire_pinned(bytes);
    if (!snapshot) {
        return tj_error_status();
    }
    memcpy(snapshot->data, from->data, bytes);
    tj_status status = queue_copy(to->device.index, to->data, snapshot->data, bytes, snapshot);
    block_release(snapshot);
    return status;
}

static tj_status copy_between_gpus(tj_tensor *to, const tj_tensor *from, size_t bytes) {
    void *staged = host_acquire(bytes);
    if (!staged) {
        return tj_error_status();
    }
    tj_status status = cuda_copy_and_wait(from->device.index, staged, from->data, bytes);
    if (status == TJ_OK) {
        status = cuda_copy_and_wait(to->device.index, to->data, staged, bytes);
    }
    host_release(staged);
    return status;
}

tj_status copy_span(tj_tensor *to, const tj_tensor *from, bool non_blocking) {
    size_t bytes = tensor_span_bytes(from);
    bool uploads = to->device.type == TJ_CUDA;
    int index = (uploads ? to : from)->device.index;
    if (uploads && from->device.type == TJ_CUDA) {
        return copy_between_gpus(to, from, bytes);
    }
    if (non_blocking && bytes == 0) {
        return TJ_OK;
    }
    if (non_blocking && uploads) {
        return queue_upload(to, from, bytes);
    }
    if (non_blocking && tensor_is_pinned(to)) {
        return queue_copy(index, to->data, from->data, bytes, to->storage->block);
    }
    return cuda_copy_and_wait(index, to->data, from->data, bytes);
}

tj_tensor *allocate_span_like(const tj_tensor *t, tj_options options, bool non_blocking) {
    int64_t span = layout_span(&t->layout);
    bool is_pinned = options.device.type == TJ_CPU && (options.pinned || non_blocking);
    tj_tensor *copy = is_pinned ? tensor_allocate_pinned(t->dtype, 1, &span)
                                : tensor_allocate(t->dtype, options.device, 1, &span);
    if (copy) {
        copy->layout = t->layout;
    }
    return copy;
}

tj_tensor *copy_span_to(const tj_tensor *t, tj_options options, bool non_blocking) {
    tj_tensor *copy = allocate_span_like(t, options, non_blocking);
    if (copy && copy_span(copy, t, non_blocking) != TJ_OK) {
        tj_release(copy);
        return NULL;
    }
    return copy;
}
