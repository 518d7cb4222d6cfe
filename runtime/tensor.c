#include "runtime/tensor.h"

#include "runtime/device.h"
#include "runtime/error.h"

Storage *storage_new(tj_device device, size_t bytes) {
    Storage *storage = host_acquire(sizeof *storage);
    if (!storage) {
        return NULL;
    }
    *storage = (Storage){.references = 1, .block = block_acquire(device, bytes)};
    if (!storage->block) {
        host_release(storage);
        return NULL;
    }
    return storage;
}

void storage_release(Storage *storage) {
    if (!storage || atomic_fetch_sub(&storage->references, 1) > 1) {
        return;
    }
    if (storage->deleter) {
        storage->deleter(storage->user);
    }
    block_release(storage->block);
    host_release(storage);
}

tj_tensor *tensor_new(tj_dtype dtype, tj_device device, const Layout *layout, Storage *storage,
                      void *data) {
    tj_tensor *t = host_acquire(sizeof *t);
    if (!t) {
        return NULL;
    }
    *t = (tj_tensor){.references = 1,
                     .dtype = dtype,
                     .device = device,
                     .layout = *layout,
                     .storage = storage,
                     .data = data};
    if (storage) {
        atomic_fetch_add(&storage->references, 1);
    }
    return t;
}

tj_tensor *tensor_allocate(tj_dtype dtype, tj_device device, int rank, const int64_t *sizes) {
    Layout layout = layout_row_major(rank, sizes);
    if (device.type == TJ_META) {
        return tensor_new(dtype, device, &layout, NULL, NULL);
    }
    Storage *storage = storage_new(device, (size_t)layout_numel(&layout) * tj_dtype_size(dtype));
    if (!storage) {
        return NULL;
    }
    tj_tensor *t = tensor_new(dtype, device, &layout, storage, storage->block->data);
    storage_release(storage);
    return t;
}

tj_tensor *tensor_view(const tj_tensor *base, const Layout *layout, int64_t offset) {
    char *data = base->data;
    if (data && layout_numel(layout) > 0) {
        data += offset * (int64_t)tj_dtype_size(base->dtype);
    }
    tj_tensor *view = tensor_new(base->dtype, base->device, layout, base->storage, data);
    if (view && base->data == (const char *)&base->number) {
        view->number = base->number;
        view->data = (char *)&view->number;
    }
    return view;
}

size_t tensor_bytes(const tj_tensor *t) {
    return (size_t)layout_numel(&t->layout) * tj_dtype_size(t->dtype);
}

static uintptr_t end_address(const tj_tensor *t) {
    return (uintptr_t)t->data + (size_t)layout_span(&t->layout) * tj_dtype_size(t->dtype);
}

bool tensors_may_overlap(const tj_tensor *a, const tj_tensor *b) {
    return device_equal(a->device, b->device) && (uintptr_t)a->data < end_address(b) &&
           (uintptr_t)b->data < end_address(a);
}

tj_tensor *tj_retain(tj_tensor *t) {
    if (t && t != TJ_NONE) {
        atomic_fetch_add(&t->references, 1);
    }
    return t;
}

void tj_release(tj_tensor *t) {
    if (t && t != TJ_NONE && atomic_fetch_sub(&t->references, 1) == 1) {
        storage_release(t->storage);
        host_release(t);
    }
}

int tj_rank(const tj_tensor *t) {
    return t && t != TJ_NONE ? t->layout.rank : -1;
}

tj_options tj_options_of(const tj_tensor *t) {
    if (!t || t == TJ_NONE) {
        return (tj_options){0};
    }
    return (tj_options){.device = t->device, .dtype = t->dtype};
}
