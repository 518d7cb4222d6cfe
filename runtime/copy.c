#include "runtime/copy.h"

#include "runtime/cuda.h"
#include "runtime/error.h"

typedef enum {
    GATHER,
    SCATTER
} Direction;

/* Moves elements between row-major memory and memory in the given layout. */
static void move(Direction direction, char *packed, char *strided, const Layout *layout,
                 size_t width) {
    int64_t count = layout_numel(layout);
    if (count > 0 && layout_is_row_major(layout)) {
        width *= (size_t)count;
        count = 1;
    }
    int64_t position[TJ_MAX_RANK] = {0};
    int64_t offset = 0;
    for (int64_t i = 0; i < count; i++) {
        char *here = packed + (size_t)i * width;
        char *there = strided + (size_t)offset * width;
        memcpy(direction == GATHER ? here : there, direction == GATHER ? there : here, width);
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
    size_t span_bytes = (size_t)layout_span(&t->layout) * width;
    char *staged = host_acquire(span_bytes);
    if (!staged) {
        return tj_error_status();
    }
    tj_status status = cuda_copy_and_wait(t->device.index, staged, t->data, span_bytes);
    if (status == TJ_OK) {
        move(GATHER, host, staged, &t->layout, width);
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
    move(GATHER, host, t->data, &t->layout, tj_dtype_size(t->dtype));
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

/* Goes through the host, so that the runtime needs no kernel of its own. */
static tj_status scatter_on_gpu(tj_tensor *to, const tj_tensor *from) {
    int index = to->device.index;
    size_t width = tj_dtype_size(to->dtype);
    size_t span_bytes = (size_t)layout_span(&to->layout) * width;
    char *span = host_acquire(span_bytes + tensor_bytes(from));
    if (!span) {
        return tj_error_status();
    }
    char *packed = span + span_bytes;
    tj_status status = cuda_copy_and_wait(index, span, to->data, span_bytes);
    if (status == TJ_OK) {
        status = download(from, packed);
    }
    if (status == TJ_OK) {
        move(SCATTER, packed, span, &to->layout, width);
        status = cuda_copy_and_wait(index, to->data, span, span_bytes);
    }
    host_release(span);
    return status;
}

tj_status copy_into(tj_tensor *to, const tj_tensor *from) {
    if (to->device.type == TJ_CPU) {
        move(SCATTER, from->data, to->data, &to->layout, tj_dtype_size(to->dtype));
        return TJ_OK;
    }
    if (layout_is_row_major(&to->layout)) {
        return cuda_copy(to->device.index, to->data, from->data, tensor_bytes(to));
    }
    return scatter_on_gpu(to, from);
}
