#include "tracer/dispatch.h"

#include "runtime/device.h"

/* A 0-d tensor on the CPU mixes with any device. */
static bool has_device(const tj_tensor *t) {
    return t != TJ_NONE && (t->layout.rank > 0 || t->device.type != TJ_CPU);
}

static tj_status check_tensors(const Call *call) {
    const tj_tensor *placed = NULL;
    for (size_t i = 0; i < call->tensor_count; i++) {
        if (!call->tensors[i]) {
            return fail_on_null(call->name);
        }
    }
    for (size_t i = 0; i < call->tensor_count; i++) {
        const tj_tensor *t = call->tensors[i];
        if (t == TJ_NONE && (i >= 32 || !(call->optional & BIT(i)))) {
            return fail(TJ_INVALID, "%s: tensor %zu is TJ_NONE, but it is not optional", call->name,
                        i);
        }
        if (has_device(t) && placed && !device_equal(placed->device, t->device)) {
            return fail(TJ_INVALID, "%s: needs tensors on one device, but got %s and %s",
                        call->name, device_label(placed->device).text,
                        device_label(t->device).text);
        }
        placed = has_device(t) ? t : placed;
    }
    return TJ_OK;
}

static tj_status check_call(const Call *call) {
    tj_status status = check_tensors(call);
    for (int i = 0; i < call->size_count && status == TJ_OK; i++) {
        status = size_has_failed(call->sizes[i]) ? fail_on_null(call->name) : TJ_OK;
    }
    if (status == TJ_OK && (call->is.dims.count < 0 || call->is.dims.count > TJ_MAX_RANK)) {
        return fail(TJ_INVALID, "%s: a list of %d dimensions is malformed", call->name,
                    call->is.dims.count);
    }
    return status == TJ_OK && call->shape ? check_shape(call->name, call->shape) : status;
}

typedef struct {
    const Call *call;
    NodeId result;
} Recording;

static void record_body(void *context) {
    Recording *recording = context;
    const Call *call = recording->call;
    Operand *operands = NEW(&current_trace()->arena, Operand, call->tensor_count + 1);
    for (size_t i = 0; i < call->tensor_count; i++) {
        tj_tensor *t = call->tensors[i];
        operands[i] =
            t == TJ_NONE ? (Operand){NO_NODE, false} : (Operand){trace_node_of(t), t->is_number};
    }
    Arguments arguments = {.call = call, .operands = operands, .x = operands[0].node};
    for (int i = 0; i < call->size_count; i++) {
        arguments.sizes[i] = trace_size_of(call->sizes[i]);
    }
    arguments.shape.rank = call->shape ? call->shape->rank : 0;
    for (int d = 0; d < arguments.shape.rank; d++) {
        arguments.shape.dims[d] = trace_size_of(call->shape->dims[d]);
    }
    recording->result = call->body(&arguments);
}

static tj_tensor *record(const Call *call) {
    Recording recording = {call, NO_NODE};
    if (trace_attempt(call->name, record_body, &recording) != TJ_OK) {
        return NULL;
    }
    if (!call->is_view) {
        return trace_value(recording.result, current_trace()->owner_count++);
    }
    const tj_tensor *base = call->tensors[0];
    return trace_value(recording.result, base->trace ? base->eager_owner : -1);
}

tj_tensor *dispatch(const Call *call) {
    if (check_call(call) != TJ_OK) {
        return NULL;
    }
    return current_trace() ? record(call) : run_eagerly(call);
}
