#include "tracer/dispatch.h"

#include "runtime/device.h"
#include "tracer/ops/complex.h"
#include "tracer/sparse/sparse.h"

/* A 0-d tensor on the CPU mixes with any device. */
static bool has_device(const tj_tensor *t) {
    return t != TJ_NONE && (t->layout.rank > 0 || t->device.type != TJ_CPU);
}

tj_status check_operands(const Call *call) {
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

static tj_status check_destination(const Call *call) {
    const tj_tensor *t = call->destination;
    if (!t) {
        return fail_on_null(call->name);
    }
    if (t == TJ_NONE || t->is_number) {
        return fail(TJ_INVALID, "%s: cannot write to %s", call->name,
                    t == TJ_NONE ? "TJ_NONE" : "a number");
    }
    return TJ_OK;
}

static tj_status check_call(const Call *call) {
    tj_status status = check_operands(call);
    if (status == TJ_OK && call->writes) {
        status = check_destination(call);
    }
    for (int i = 0; i < call->size_count && status == TJ_OK; i++) {
        status = size_has_failed(call->sizes[i]) ? fail_on_null(call->name) : TJ_OK;
    }
    if (status == TJ_OK && (call->is.dims.count < 0 || call->is.dims.count > TJ_MAX_RANK)) {
        return fail(TJ_INVALID, "%s: a list of %d dimensions is malformed", call->name,
                    call->is.dims.count);
    }
    return status == TJ_OK && call->shape ? check_shape(call->name, call->shape) : status;
}

NodeId build_call(const Arguments *arguments) {
    refuse_unless_complex_is_taken(arguments->call);
    return arguments->call->body(arguments);
}

NodeId fit_to_destination(NodeId result, NodeId destination) {
    Shape given = shape_of(result);
    Shape wanted = shape_of(destination);
    if (!assume_same_shape(&given, &wanted)) {
        abandon(TJ_INVALID, "a result of shape %s does not fit a destination of shape %s",
                describe(result), describe(destination));
    }
    if (dtype_kind(dtype_of(result)) > dtype_kind(dtype_of(destination))) {
        abandon(TJ_INVALID, "a %s result cannot be written to a tensor of %s",
                tj_dtype_name(dtype_of(result)), tj_dtype_name(dtype_of(destination)));
    }
    tj_device device = device_of(destination);
    if (!device_equal(device_of(result), device)) {
        if (!node_is_host_scalar(graph_node(current_trace()->graph, result))) {
            abandon(TJ_INVALID, "a result on %s cannot be written to a tensor on %s",
                    device_label(device_of(result)).text, device_label(device).text);
        }
        result = repeat_scalar(result, &wanted, device);
    }
    return cast(result, dtype_of(destination));
}

typedef struct {
    const Call *call;
    const Alias *result;
} Recording;

static void record_result(Recording *recording, NodeId result, NodeId first_new) {
    const Call *call = recording->call;
    /* An op that had nothing to do still gives a tensor with a gradient of its own. */
    if (result < first_new) {
        result = graph_add_twin(current_trace()->graph, result);
    }
    if (call->writes) {
        Alias *destination = trace_alias_of(call->destination);
        alias_write(destination, fit_to_destination(result, destination->first_node));
        return;
    }
    Sharing sharing = call->sharing;
    if (sharing != SHARES_NOTHING && call->tensors[0]->is_number) {
        sharing = SHARES_NOTHING;
    }
    Alias *parent = sharing == SHARES_NOTHING ? NULL : trace_alias_of(call->tensors[0]);
    recording->result = alias_new(result, parent, sharing);
}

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
    NodeId first_new = current_trace()->graph->nodes.count;
    record_result(recording, build_call(&arguments), first_new);
}

static tj_tensor *record(const Call *call) {
    Recording recording = {call, NULL};
    if (trace_attempt(call->name, record_body, &recording) != TJ_OK) {
        return NULL;
    }
    return call->writes ? call->destination : trace_value_of(recording.result);
}

static bool has_sparse_tensor(const Call *call) {
    bool is_found = tensor_is_sparse(call->destination);
    for (size_t i = 0; i < call->tensor_count; i++) {
        is_found |= tensor_is_sparse(call->tensors[i]);
    }
    return is_found;
}

tj_tensor *dispatch(const Call *call) {
    if (check_call(call) != TJ_OK) {
        return NULL;
    }
    if (has_sparse_tensor(call)) {
        return dispatch_sparse(call);
    }
    return current_trace() ? record(call) : run_eagerly(call);
}
