/* What a call does on either device: work out sizes, check them and the pointers, and place
 * buffers. */
#include "runtime/aot/model.h"
#include "runtime/dtype.h"
#include "runtime/slot.h"

int64_t port_word(const Model *model, const Call *call, const Slot *slot) {
    const void *element = call->ports[slot->a];
    return element ? dtype_load_part(model->ports[slot->a].dtype, element, slot->b) : 0;
}

static int64_t evaluate_slot(const Model *model, const Call *call, const Slot *slot,
                             const int64_t *values, bool *overflowed) {
    switch (slot->op) {
    case SLOT_CONSTANT:
        return slot->constant;
    case SLOT_DIM:
        return call->sizes[slot->a];
    case SLOT_ELEMENT:
        return port_word(model, call, slot);
    case SLOT_MEASURED:
        return 0;
    case SLOT_ADDRESS:
        return (int64_t)((uintptr_t)call->ports[slot->a] & INT64_MAX);
    default:
        return slot_combine(slot->op, values[slot->a], values[slot->b], overflowed);
    }
}

static int check_sizes(const Model *model, const Call *call, int stage, int64_t *values) {
    const Plan *plan = &model->plan;
    bool overflowed = false;
    for (int i = 0; i < plan->slot_count; i++) {
        if (!slot_is_measured_by(&plan->slots[i], stage)) {
            values[i] = evaluate_slot(model, call, &plan->slots[i], values, &overflowed);
        }
    }
    for (int i = 0; i < model->size_count; i++) {
        if (call->sizes[i] < 0) {
            return CODE_NEGATIVE_SIZE;
        }
    }
    for (int i = 0; i < plan->guard_count; i++) {
        if (plan->guards[i].stage == stage && !values[plan->guards[i].holds_slot]) {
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
    int64_t bytes = values[model->ports[port].bytes_slot];
    if (model->ports[port].count_rank > 0 &&
        __builtin_mul_overflow(bytes, max_i64(call->rooms[port].capacity, 0), &bytes)) {
        bytes = INT64_MAX;
    }
    return (Range){(uintptr_t)call->ports[port], (size_t)bytes};
}

/* The counts are reported even if they are too many, so that the caller can make room. */
static int check_room(const Model *model, const Call *call, int stage, const int64_t *values,
                      int index) {
    const Port *port = &model->ports[index];
    if (port->count_rank == 0) {
        return CODE_SUCCESS;
    }
    if (!call->rooms[index].counts) {
        return CODE_NULL_POINTER;
    }
    for (int d = 0; d < port->count_rank; d++) {
        call->rooms[index].counts[d] = values[port->count_slots[d]];
    }
    const PlanBuffer *buffer = &model->plan.buffers[port->buffer];
    bool fits = (size_t)values[buffer->bytes_slot] <= range_of(model, call, values, index).bytes;
    return fits || buffer->stage > stage ? CODE_SUCCESS : CODE_SMALL_CAPACITY;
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

static int check_ports(const Model *model, const Call *call, int stage, const int64_t *values) {
    int code = CODE_SUCCESS;
    for (int i = 0; i < model->plan.input_count + model->plan.output_count; i++) {
        int of_room = check_room(model, call, stage, values, i);
        code = code == CODE_SUCCESS ? of_room : code;
        code = code == CODE_SUCCESS && stage == 0 ? check_port(model, call, values, i) : code;
    }
    return code;
}

static int check_stage(const Model *model, const Call *call, int stage, int64_t *values) {
    const Plan *plan = &model->plan;
    int code = check_sizes(model, call, stage, values);
    code = code == CODE_SUCCESS ? check_ports(model, call, stage, values) : code;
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

int check_call(const Model *model, const Call *call, int64_t *values) {
    return check_stage(model, call, 0, values);
}

Frame frame_of(const Model *model, const Call *call, int64_t *values) {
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

const void *element_to_read(const Frame *frame, const Launch *launch, size_t *bytes) {
    const PlanBuffer *buffers = frame->model->plan.buffers;
    if (launch->measure.stage > 0) {
        *bytes = sizeof(int64_t);
        return (const void *)address_of(frame, &buffers[launch->measure.buffer]);
    }
    if (launch->expectation.condition) {
        *bytes = tj_dtype_size(launch->expectation.dtype);
        return (const void *)address_of(frame, &buffers[launch->expectation.buffer]);
    }
    return NULL;
}

int use_element(const Frame *frame, const Launch *launch, const void *host_element) {
    const Model *model = frame->model;
    if (launch->measure.stage > 0) {
        frame->values[launch->measure.slot] = dtype_load_word(TJ_I64, host_element);
        return check_stage(model, frame->call, launch->measure.stage, frame->values);
    }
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
    [CODE_SMALL_CAPACITY] = "an output's capacity is less than its count",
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
