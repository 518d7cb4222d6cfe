/* Where tensors meet the caller's own memory and numbers. */
#include <tracejit/complex.h>
#include <tracejit/ops.h>

#include "runtime/copy.h"
#include "runtime/cuda.h"
#include "runtime/device.h"
#include "tracer/dispatch.h"

static tj_tensor *new_number(tj_dtype dtype, const void *value) {
    tj_tensor *t = tensor_new(dtype, HOST_DEVICE, &(Layout){0}, NULL, NULL);
    if (t) {
        t->is_number = true;
        t->data = memcpy((char *)t + offsetof(tj_tensor, number), value, tj_dtype_size(dtype));
    }
    return scope_adopt(t);
}

tj_tensor *tj_number_float(double value) {
    return new_number(TJ_F64, &value);
}

tj_tensor *tj_number_complex(double real, double imag) {
    return new_number(TJ_C128, (double[]){real, imag});
}

tj_tensor *tj_number_int(int64_t value) {
    return new_number(TJ_I64, &value);
}

tj_tensor *tj_number_uint(uint64_t value) {
    return new_number(value > INT64_MAX ? TJ_U64 : TJ_I64, &value);
}

tj_tensor *tj_number_bool(bool value) {
    return new_number(TJ_BOOL, &value);
}

tj_status check_options(const char *function, const tj_options *options) {
    for (int i = 0; i < LENGTH(options->reserved); i++) {
        if (options->reserved[i] != 0) {
            return fail(TJ_INVALID, "%s: the options' reserved fields must be zero", function);
        }
    }
    if (dtype_check(function, options->dtype) != TJ_OK ||
        device_check(function, options->device) != TJ_OK) {
        return tj_error_status();
    }
    if (options->pinned && options->device.type != TJ_CPU) {
        return fail(TJ_INVALID, "%s: only memory on the cpu can be pinned, not on %s", function,
                    device_label(options->device).text);
    }
    return TJ_OK;
}

/* In a trace the shape's present values are guarded. */
static tj_status fixed_layout(const char *function, const tj_shape *shape, const int64_t *strides,
                              const tj_options *options, Layout *layout) {
    if (check_shape(function, shape) != TJ_OK || check_options(function, options) != TJ_OK) {
        return tj_error_status();
    }
    int64_t sizes[TJ_MAX_RANK] = {0};
    for (int d = 0; d < shape->rank; d++) {
        sizes[d] = tj_size_value(shape->dims[d]);
        if (sizes[d] != shape->dims[d].value) {
            return tj_error_status();
        }
    }
    *layout = layout_row_major(shape->rank, sizes);
    if (strides) {
        memcpy(layout->strides, strides, (size_t)shape->rank * sizeof *strides);
    }
    return layout_check(function, layout);
}

tj_tensor *allocate_tensor(const char *function, const tj_shape *shape, const tj_options *options) {
    Layout layout = {0};
    if (fixed_layout(function, shape, NULL, options, &layout) != TJ_OK) {
        return NULL;
    }
    if (options->pinned) {
        return scope_adopt(tensor_allocate_pinned(options->dtype, layout.rank, layout.sizes));
    }
    return scope_adopt(tensor_allocate(options->dtype, options->device, layout.rank, layout.sizes));
}

tj_status check_data(const char *function, const void *data, const Layout *layout,
                     tj_device device) {
    if (!data && layout_numel(layout) > 0 && device.type != TJ_META) {
        return fail(TJ_INVALID, "%s: the data for shape %s is NULL", function,
                    layout_label(layout).text);
    }
    return TJ_OK;
}

tj_tensor *tj_from_data(const void *host, tj_shape shape, tj_options options) {
    tj_tensor *t = allocate_tensor("from_data", &shape, &options);
    if (!t || check_data("from_data", host, &t->layout, t->device) != TJ_OK ||
        copy_from_host(t, host) != TJ_OK) {
        return NULL;
    }
    if (!current_trace()) {
        return t;
    }
    trace_warn_once("from_data", "a tensor made inside a trace is a constant: replays will not "
                                 "read the host's data again");
    /* A replay that writes to it must start from the same values as the one before. */
    return tj_clone(t);
}

static tj_status check_blob(const char *function, const void *data, const Layout *layout,
                            const tj_options *options) {
    if (options->device.type != TJ_CUDA) {
        return check_data(function, data, layout, options->device);
    }
    if ((uintptr_t)data % tj_dtype_size(options->dtype) != 0) {
        return fail(TJ_INVALID, "%s: a GPU cannot read %s at the misaligned address %p", function,
                    tj_dtype_name(options->dtype), data);
    }
    tj_status status = check_data(function, data, layout, options->device);
    return status == TJ_OK ? cuda_start(options->device.index) : status;
}

tj_tensor *wrap_memory(const char *function, void *data, const Layout *layout, tj_options options,
                       void (*deleter)(void *user), void *user) {
    if (check_blob(function, data, layout, &options) != TJ_OK) {
        return NULL;
    }
    Storage *storage = host_acquire(sizeof *storage);
    if (!storage) {
        return NULL;
    }
    size_t bytes = (size_t)layout_span(layout) * tj_dtype_size(options.dtype);
    *storage = (Storage){.references = 1, .start = data, .bytes = bytes, .user = user};
    tj_tensor *t = scope_adopt(tensor_new(options.dtype, options.device, layout, storage, data));
    storage->deleter = t ? deleter : NULL;
    if (t && current_trace()) {
        trace_warn_once("from_blob", "inside a trace the address is a constant: every replay uses "
                                     "this memory, so it must stay valid");
    }
    storage_release(storage);
    return t;
}

tj_tensor *tj_from_blob(void *data, tj_shape shape, const int64_t *strides, tj_options options,
                        void (*deleter)(void *user), void *user) {
    Layout layout = {0};
    if (fixed_layout("from_blob", &shape, strides, &options, &layout) != TJ_OK) {
        return NULL;
    }
    if (options.pinned) {
        fail(TJ_INVALID, "from_blob: cannot pin the caller's memory; tj_pin_memory makes a copy");
        return NULL;
    }
    return wrap_memory("from_blob", data, &layout, options, deleter, user);
}

tj_status check_real(const char *function, const tj_tensor *t) {
    if (!t) {
        return fail_on_null(function);
    }
    if (refuse_in_trace(function, "a replay would not look at the tensor again") != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    if (t == TJ_NONE || t->trace) {
        return fail(TJ_INVALID, "%s: the tensor is %s", function,
                    t == TJ_NONE ? "TJ_NONE" : "a traced value, used outside its trace");
    }
    return refuse_sparse(function, t);
}

void *tj_data_ptr(const tj_tensor *t) {
    return check_real("data_ptr", t) == TJ_OK ? t->data : NULL;
}

tj_status tj_record_stream(const tj_tensor *t, void *cuda_stream) {
    if (check_real("record_stream", t) != TJ_OK) {
        return tj_error_status();
    }
    if (t->device.type != TJ_CUDA) {
        return fail(TJ_INVALID, "record_stream: %s has no streams", device_label(t->device).text);
    }
    Block *block = t->storage ? t->storage->block : NULL;
    if (!block || block->stream == cuda_stream) {
        return TJ_OK;
    }
    return stream_uses_open(&block->uses, t->device.index, cuda_stream);
}

tj_status tj_strides(const tj_tensor *t, int64_t *strides) {
    tj_status status = check_real("strides", t);
    for (int d = 0; status == TJ_OK && d < t->layout.rank; d++) {
        strides[d] = t->layout.strides[d];
    }
    return status;
}
