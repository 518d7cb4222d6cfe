/* What a call does on either device: work out sizes, check them and the pointers, and place
 * buffers. */
#include "runtime/aot/model.h"
#include "runtime/dtype.h"
#include "runtime/slot.h"

int64_t port_word(const Model *model, const Call *call, int port) {
    const void *element = call->ports[port];
    return element ? dtype_load_word(model->ports[port].dtype, element) : 0;
}

static int64_t evaluate_slot(const Model *model, const Call *call, const Slot *slot,
                             const int64_t *values, bool *overflowed) {
    switch (slot->op) {
    case SLOT_CONSTANT:
        return slot->constant;
    case SLOT_DIM:
        return call->sizes[slot->a];
    case SLOT_ELEMENT:
        return port_word(model, call, slot->a);
    case SLOT_ADDRESS:
        return (int64_t)((uintptr_t)call->ports[slot->a] & INT64_MAX);
    default:
        return slot_combine(slot->op, values[slot->a], values[slot->b], overflowed);
    }
}

static int check_sizes(const Model *model, const Call *call, int64_t *values) {
    const Plan *plan = &model->plan;
    bool overflowed = false;
    for (int i = 0; i < plan->slot_count; i++) {
        values[i] = evaluate_slot(model, call, &plan->slots[i], values, &overflowed);
    }
    for (int i = 0; i < model->size_count; i++) {
        if (call->sizes[i] < 0) {
            return CODE_NEGATIVE_SIZE;
        }
    }
    for (int i = 0; i < plan->guard_count; i++) {
        if (!values[plan->guards[i].holds_slot]) {
            return CODE_FIRST_GUARD + i;
        }
    }
    return overflowed ? CODE_OVERFLOW : CODE_SUCCESS;
}

typedef struct {
    uintptr_t start;
    size_t bytes;
} Range;

static Range range_of(const Model *model, const Call *call, const int64_t *values, int port) {
    return (Range){(uintptr_t)call->ports[port], (size_t)values[model->ports[port].bytes_slot]};
}

static bool ranges_meet(Range a, Range b) {
    return a.bytes > 0 && b.bytes > 0 &&
           (a.start - b.start < b.bytes || b.start - a.start < a.bytes);
}

static int check_port(const Model *model, const Call *call, const int64_t *values, int port) {
    Range range = range_of(model, call, values, port);
    if (range.bytes > 0 && !range.start) {
        return CODE_NULL_POINTER;
    }
    if (range.bytes > 0 && (range.start & (uintptr_t)(model->ports[port].alignment - 1))) {
        return CODE_MISALIGNED;
    }
    int count = model->plan.input_count + model->plan.output_count;
    for (int other = 0; model->ports[port].is_written && other < count; other++) {
        if (other != port && ranges_meet(range, range_of(model, call, values, other))) {
            return CODE_OVERLAP;
        }
    }
    return CODE_SUCCESS;
}

int check_call(const Model *model, const Call *call, int64_t *values) {
    const Plan *plan = &model->plan;
    int code = check_sizes(model, call, values);
    for (int i = 0; i < plan->input_count + plan->output_count && code == CODE_SUCCESS; i++) {
        code = check_port(model, call, values, i);
    }
    if (code != CODE_SUCCESS) {
        return code;
    }
    size_t need =
        workspace_need(model, values[plan->workspace_bytes_slot], values[plan->scratch_bytes_slot]);
    if (need == SIZE_MAX) {
        return CODE_OVERFLOW;
    }
    if (need > call->workspace_bytes) {
        return CODE_SMALL_WORKSPACE;
    }
    Range workspace = {(uintptr_t)call->workspace, need};
    for (int i = 0; i < plan->input_count + plan->output_count; i++) {
        if (call->workspace && ranges_meet(workspace, range_of(model, call, values, i))) {
            return CODE_OVERLAP;
        }
    }
    return need > 0 && !call->workspace ? CODE_NULL_POINTER : CODE_SUCCESS;
}

Frame frame_of(const Model *model, const Call *call, const int64_t *values) {
    uintptr_t start = (uintptr_t)call->workspace;
    return (Frame){.model = model,
                   .call = call,
                   .values = values,
                   .weights = model->weights,
                   .workspace = (char *)(start + -start % WORKSPACE_ALIGNMENT)};
}

static uintptr_t address_of(const Frame *frame, const PlanBuffer *buffer) {
    switch (buffer->kind) {
    case BUFFER_CAPTURE:
        return (uintptr_t)frame->weights + (uintptr_t)frame->model->capture_offsets[buffer->index];
    case BUFFER_WORKSPACE:
        return (uintptr_t)frame->workspace + (uintptr_t)frame->values[buffer->offset_slot];
    case BUFFER_STATUS:
        return (uintptr_t)frame->status;
    default:
        return (uintptr_t)frame->call->ports[buffer->index];
    }
}

void gather_arguments(const Frame *frame, const Launch *launch, int64_t *words) {
    const PlanBuffer *buffers = frame->model->plan.buffers;
    for (int i = 0; i < launch->argument_count; i++) {
        Argument argument = launch->arguments[i];
        uintptr_t base = argument.buffer < 0 ? 0 : address_of(frame, &buffers[argument.buffer]);
        words[i] = (int64_t)(base + (uintptr_t)frame->values[argument.slot]);
    }
}

const void *tested_element(const Frame *frame, const Launch *launch) {
    return (const void *)address_of(frame, &frame->model->plan.buffers[launch->expectation.buffer]);
}

int code_of_expectation(const Model *model, const Launch *launch, const void *host_element) {
    const Expectation *expected = &launch->expectation;
    if (expectation_holds(expected, dtype_load_word(expected->dtype, host_element))) {
        return CODE_SUCCESS;
    }
    return code_of_fault(model, word_of_expectation((int)(launch - model->plan.launches)));
}

size_t state_bytes(const Model *model, int state) {
    const Port *port = &model->ports[model->plan.input_count - model->state_count + state];
    return (size_t)model->plan.slots[port->bytes_slot].constant;
}

int check_states(const Model *model, void *const *states) {
    for (int i = 0; i < model->state_count; i++) {
        if (!states[i] && state_bytes(model, i) > 0) {
            return CODE_NULL_POINTER;
        }
    }
    return CODE_SUCCESS;
}

int code_of_fault(const Model *model, int32_t word) {
    for (int i = 0; i < model->fault_count; i++) {
        if (model->faults[i].word == word) {
            return CODE_FIRST_GUARD + model->plan.guard_count + i;
        }
    }
    return CODE_SUCCESS;
}

static const char *const MESSAGES[CODE_FIRST_GUARD] = {
    [CODE_SUCCESS] = "success",
    [CODE_NEGATIVE_SIZE] = "a size is negative",
    [CODE_OVERFLOW] = "a size overflows 64 bits",
    [CODE_SMALL_WORKSPACE] = "the workspace is too small for these sizes",
    [CODE_NULL_POINTER] = "an input, an output or the workspace is NULL",
    [CODE_MISALIGNED] = "an input or an output is not aligned as the header asks",
    [CODE_OVERLAP] = "a tensor that is written, or the workspace, overlaps another tensor",
    [CODE_NOT_LOADED] = "the model is not loaded on a GPU",
};

const char *explain_code(const Model *model, int code) {
    if (code >= 0 && code < CODE_FIRST_GUARD) {
        return MESSAGES[code] ? MESSAGES[code] : explain_device(model);
    }
    int64_t guard = (int64_t)code - CODE_FIRST_GUARD;
    if (guard >= 0 && guard < model->plan.guard_count) {
        return model->plan.guards[guard].condition;
    }
    int64_t fault = guard - model->plan.guard_count;
    if (fault >= 0 && fault < model->fault_count) {
        return model->faults[fault].message;
    }
    return "this model has no such error code";
}
