#include <inttypes.h>

#include "passes/passes.h"

static void print_slot(Text *text, const Slot *slot, int index) {
    static const char *const NAMES[] = {
        [SLOT_DIM] = "dim",         [SLOT_STRIDE] = "stride",   [SLOT_ELEMENT] = "element",
        [SLOT_CAPTURE] = "capture", [SLOT_ADDRESS] = "address", [SLOT_ADD] = "add",
        [SLOT_MUL] = "mul",         [SLOT_DIV] = "div",         [SLOT_MOD] = "mod",
        [SLOT_MIN] = "min",         [SLOT_MAX] = "max",         [SLOT_LESS] = "less",
        [SLOT_MEASURED] = "measure"};
    text_add(text, "n%d = ", index);
    switch (slot->op) {
    case SLOT_CONSTANT:
        text_add(text, "%" PRId64 "\n", slot->constant);
        break;
    case SLOT_DIM:
    case SLOT_STRIDE:
        text_add(text, "%s %d of input %d\n", NAMES[slot->op], slot->b, slot->a);
        break;
    case SLOT_ELEMENT:
    case SLOT_CAPTURE:
    case SLOT_MEASURED:
    case SLOT_ADDRESS:
        text_add(text, "%s %d\n", NAMES[slot->op], slot->a);
        break;
    default:
        text_add(text, "%s n%d, n%d\n", NAMES[slot->op], slot->a, slot->b);
    }
}

static void print_buffer(Text *text, const PlanBuffer *buffer, int index) {
    text_add(text, "buffer%d = ", index);
    switch (buffer->kind) {
    case BUFFER_INPUT:
        text_add(text, "input %d\n", buffer->index);
        break;
    case BUFFER_CAPTURE:
        text_add(text, "capture %d\n", buffer->index);
        break;
    case BUFFER_RESULT:
        text_add(text, "result of n%d bytes\n", buffer->bytes_slot);
        break;
    case BUFFER_WORKSPACE:
        text_add(text, "n%d bytes at n%d\n", buffer->bytes_slot, buffer->offset_slot);
        break;
    case BUFFER_STATUS:
        text_add(text, "status word\n");
        break;
    }
}

static void print_launch(Text *text, const Launch *launch) {
    if (launch->kernel < 0) {
        static const char *const NAMES[] = {[-LAUNCH_GEMM] = "gemm",
                                            [-LAUNCH_CONVOLUTION] = "convolution",
                                            [-LAUNCH_FFT] = "fft",
                                            [-LAUNCH_DECOMPOSITION] = "decomposition"};
        text_add(text, "launch %s(", NAMES[-launch->kernel]);
    } else {
        text_add(text, "launch kernel%d(", launch->kernel);
    }
    for (int i = 0; i < launch->argument_count; i++) {
        Argument argument = launch->arguments[i];
        bool is_buffer = argument.buffer != NO_BUFFER;
        text_add(text, "%s%s%d", i ? ", " : "", is_buffer ? "buffer" : "n",
                 is_buffer ? argument.buffer : argument.slot);
    }
    text_add(text, ") in n%d tasks  # %s\n", launch->tasks_slot, launch->label);
    if (launch->measure.stage > 0) {
        text_add(text, "measure buffer%d into n%d\n", launch->measure.buffer, launch->measure.slot);
    }
    if (launch->expectation.condition) {
        text_add(text, "guard buffer%d  # %s\n", launch->expectation.buffer,
                 launch->expectation.condition);
    }
}

void plan_print(Text *text, const Plan *plan) {
    for (int i = 0; i < plan->slot_count; i++) {
        print_slot(text, &plan->slots[i], i);
    }
    for (int i = 0; i < plan->guard_count; i++) {
        text_add(text, "guard n%d  # %s\n", plan->guards[i].holds_slot, plan->guards[i].condition);
    }
    text_add(text, "workspace of n%d bytes\n", plan->workspace_bytes_slot);
    for (int i = 0; i < plan->buffer_count; i++) {
        print_buffer(text, &plan->buffers[i], i);
    }
    for (int i = 0; i < plan->launch_count; i++) {
        print_launch(text, &plan->launches[i]);
    }
    for (int i = 0; i < plan->output_count; i++) {
        text_add(text, "output %d views buffer%d\n", i, plan->outputs[i].buffer);
    }
}
