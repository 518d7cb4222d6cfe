#include "runtime/tensor.h"

#include "runtime/device.h"
#include "runtime/error.h"

/* Takes over the block. NULL passes through. */
static Storage *storage_of(Block *block, size_t bytes) {
    Storage *storage = block ? host_acquire(sizeof *storage) : NULL;
    if (!storage) {
        block_release(block);
        return NULL;
    }
    *storage = (Storage){.references = 1, .block = block, .start = block->data, .bytes = bytes};
    return storage;
}

Storage *storage_new(tj_device device, size_t bytes) {
    if (device.type != TJ_META) {
        return storage_of(block_acquire(device, bytes), bytes);
    }
    Storage *storage = host_acquire(sizeof *storage);
    if (storage) {
        *storage = (Storage){.references = 1, .bytes = bytes};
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

/* Takes over the reference to the storage. NULL passes through. */
static tj_tensor *tensor_filling(Storage *storage, tj_dtype dtype, tj_device device,
                                 const Layout *layout) {
    tj_tensor *t = storage ? tensor_new(dtype, device, layout, storage, storage->start) : NULL;
    storage_release(storage);
    return t;
}

tj_tensor *tensor_allocate(tj_dtype dtype, tj_device device, int rank, const int64_t *sizes) {
    Layout layout = layout_row_major(rank, sizes);
    Storage *storage = storage_new(device, (size_t)layout_numel(&layout) * tj_dtype_size(dtype));
    return tensor_filling(storage, dtype, device, &layout);
}

tj_tensor *tensor_allocate_pinned(tj_dtype dtype, int rank, const int64_t *sizes) {
    Layout layout = layout_row_major(rank, sizes);
    size_t bytes = (size_t)layout_numel(&layout) * tj_dtype_size(dtype);
    return tensor_filling(storage_of(block_acquire_pinned(bytes), bytes), dtype, HOST_DEVICE,
                          &layout);
}

tj_tensor *tensor_view(const tj_tensor *base, const Layout *layout, int64_t offset) {
    /* Nothing bounds an empty view's offset, so it may wrap, and no pointer is made of it. */
    int64_t step =
        (int64_t)((uint64_t)offset * tj_dtype_size(base->dtype) + (uint64_t)base->pending_offset);
    bool has_address = base->data && layout_numel(layout) > 0;
    char *data = has_address ? base->data + step : base->data;
    tj_tensor *view = tensor_new(base->dtype, base->device, layout, base->storage, data);
    if (view && !has_address) {
        view->pending_offset = step;
    }
    if (view && base->data == (const char *)&base->number) {
        view->number = base->number;
        view->data = (char *)&view->number;
    }
    return view;
}

static tj_tensor *hold_part(tj_tensor *part) {
    atomic_fetch_add(&part->sparse_holds, 1);
    return tj_retain(part);
}

static void release_part(tj_tensor *part) {
    atomic_fetch_sub(&part->sparse_holds, 1);
    tj_release(part);
}

tj_tensor *tensor_new_sparse(const SparseParts *parts) {
    const Layout *of_values = &parts->values->layout;
    Layout layout = {.rank = parts->extent->layout.rank - 1};
    memcpy(layout.sizes, parts->extent->layout.sizes, sizeof layout.sizes);
    for (int d = 1; d < of_values->rank; d++) {
        layout.sizes[layout.rank++] = of_values->sizes[d];
    }
    SparseParts *kept = host_acquire(sizeof *kept);
    tj_tensor *t =
        kept ? tensor_new(parts->values->dtype, parts->values->device, &layout, NULL, NULL) : NULL;
    if (!t) {
        host_release(kept);
        return NULL;
    }
    *kept = (SparseParts){hold_part(parts->values), hold_part(parts->indices),
                          hold_part(parts->extent), parts->is_coalesced};
    t->sparse = kept;
    return t;
}

static void release_parts(SparseParts *parts) {
    if (parts) {
        release_part(parts->values);
        release_part(parts->indices);
        release_part(parts->extent);
        host_release(parts);
    }
}

tj_status refuse_sparse(const char *function, const tj_tensor *t) {
    return tensor_is_sparse(t) ? fail(TJ_UNSUPPORTED, "%s: " SPARSE_IS_REFUSED, function) : TJ_OK;
}

size_t tensor_bytes(const tj_tensor *t) {
    return (size_t)layout_numel(&t->layout) * tj_dtype_size(t->dtype);
}

int64_t tensor_storage_offset(const tj_tensor *t) {
    int64_t of_data = t->storage && t->data ? t->data - t->storage->start : 0;
    return (int64_t)((uint64_t)of_data + (uint64_t)t->pending_offset);
}

int64_t tensor_stride(const tj_tensor *t, int dim) {
    return dim == STORAGE_OFFSET ? tensor_storage_offset(t) / (int64_t)tj_dtype_size(t->dtype)
                                 : t->layout.strides[dim];
}

bool tensor_is_pinned(const tj_tensor *t) {
    return t->storage && t->storage->block && t->storage->block->is_pinned;
}

size_t tensor_span_bytes(const tj_tensor *t) {
    return (size_t)layout_span(&t->layout) * tj_dtype_size(t->dtype);
}

bool tensor_is_read_only(const tj_tensor *t) {
    return t->storage && t->storage->is_read_only;
}

tj_tensor *tj_retain(tj_tensor *t) {
    if (t && t != TJ_NONE) {
        atomic_fetch_add(&t->references, 1);
    }
    return t;
}

void tj_release(tj_tensor *t) {
    if (t && t != TJ_NONE && atomic_fetch_sub(&t->references, 1) == 1) {
        release_parts(t->sparse);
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
