/* Copies between devices, and pinned memory. Bytes cross the bus as they lie; packing and casting
 * are left to kernels on the GPU's side. */
#include "runtime/copy.h"
#include "runtime/device.h"
#include "tracer/journal.h"
#include "tracer/sparse/sparse.h"

static NodeId to_body(const Arguments *in) {
    const Attributes *is = &in->call->is;
    if (is->device.type == TJ_CUDA) {
        return cast(to_device(in->x, is->device, is->ints[0]), is->dtype);
    }
    return to_device(cast(in->x, is->dtype), is->device, is->ints[0]);
}

static tj_tensor *upload(tj_tensor *x, tj_options options, bool non_blocking) {
    /* A sparse view, such as a column, is not worth sending the gaps for. */
    bool is_sparse = layout_span(&x->layout) > 2 * layout_numel(&x->layout);
    x = is_sparse ? tj_contiguous(x) : x;
    tj_tensor *there = x ? scope_adopt(copy_span_to(x, options, non_blocking)) : NULL;
    return tj_contiguous(convert_dtype("to", there, options.dtype));
}

static tj_tensor *download(tj_tensor *x, tj_options options, bool non_blocking) {
    tj_tensor *packed = tj_contiguous(convert_dtype("to", x, options.dtype));
    return packed ? scope_adopt(copy_span_to(packed, options, non_blocking)) : NULL;
}

static tj_tensor *transfer(tj_tensor *x, tj_options options, bool non_blocking) {
    if (options.device.type == TJ_META) {
        return scope_adopt(
            tensor_allocate(options.dtype, options.device, x->layout.rank, x->layout.sizes));
    }
    if (x->device.type == TJ_META) {
        fail(TJ_INVALID, "to: a meta tensor has no data");
        return NULL;
    }
    tj_scope scope = tj_scope_open();
    return tj_scope_return(scope, x->device.type == TJ_CPU ? upload(x, options, non_blocking)
                                                           : download(x, options, non_blocking));
}

tj_tensor *tj_to(tj_tensor *x, tj_options options, bool non_blocking) {
    if (check_options("to", &options) != TJ_OK) {
        return NULL;
    }
    if (tj_is_sparse(x)) {
        return sparse_to(x, options, non_blocking);
    }
    if (tj_rank(x) < 0 || device_equal(x->device, options.device)) {
        tj_tensor *converted = convert_dtype("to", x, options.dtype);
        return options.pinned ? tj_pin_memory(converted) : converted;
    }
    if (current_trace()) {
        return dispatch(&(Call){
            "to", to_body, TENSORS(x),
            .is = {.ints = {non_blocking}, .dtype = options.dtype, .device = options.device}});
    }
    return check_real("to", x) == TJ_OK ? transfer(x, options, non_blocking) : NULL;
}

bool tj_is_pinned(const tj_tensor *x) {
    return tj_rank(x) >= 0 && tensor_is_pinned(x);
}

static tj_tensor *pinned_copy(tj_tensor *x) {
    tj_tensor *copy =
        scope_adopt(tensor_allocate_pinned(x->dtype, x->layout.rank, x->layout.sizes));
    if (copy && layout_is_row_major(&x->layout)) {
        return copy_from_host(copy, x->data) == TJ_OK ? copy : NULL;
    }
    return tj_copy_(copy, x);
}

tj_tensor *tj_pin_memory(tj_tensor *x) {
    if (tj_rank(x) >= 0 && x->device.type == TJ_CUDA) {
        fail(TJ_INVALID, "pin_memory: only memory on the cpu can be pinned, not on %s",
             device_label(x->device).text);
        return NULL;
    }
    if (tj_is_pinned(x)) {
        return scope_adopt(tj_retain(x));
    }
    if (current_trace() || (tj_rank(x) >= 0 && x->device.type == TJ_META)) {
        return tj_clone(x);
    }
    return check_real("pin_memory", x) == TJ_OK ? pinned_copy(x) : NULL;
}

tj_tensor *pin_if_asked(tj_tensor *x, tj_options options) {
    return options.pinned && !current_trace() ? tj_pin_memory(x) : x;
}

static bool takes_bytes_as_they_lie(const tj_tensor *x, const tj_tensor *source) {
    const Layout *layout = &x->layout;
    size_t bytes = (size_t)layout->rank * sizeof *layout->sizes;
    return x->storage && source->storage && x->device.type != TJ_META &&
           source->device.type != TJ_META && x->dtype == source->dtype &&
           layout->rank == source->layout.rank &&
           memcmp(layout->sizes, source->layout.sizes, bytes) == 0 &&
           memcmp(layout->strides, source->layout.strides, bytes) == 0 &&
           layout_span(layout) == layout_numel(layout) && !layout_overlaps_itself(layout) &&
           !tensor_is_read_only(x);
}

tj_tensor *copy_across_devices(tj_tensor *x, tj_tensor *source) {
    if (!current_trace() && takes_bytes_as_they_lie(x, source)) {
        return journal_note(x) == TJ_OK && copy_span(x, source, false) == TJ_OK ? x : NULL;
    }
    tj_scope scope = tj_scope_open();
    tj_tensor *result = tj_copy_(x, tj_to(source, tj_options_of(x), false));
    tj_scope_close(scope);
    return result;
}
