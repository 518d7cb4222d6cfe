/* The first half of a replay: sizes and guards. Nothing is allocated or written here. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/error.h"
#include "runtime/plan_memo.h"
#include "runtime/slot.h"

tj_status plan_check_input(const PlanInput *expected, const tj_tensor *input) {
    const char *name = expected->name;
    if (!input) {
        return fail_on_null("run");
    }
    if (input == TJ_NONE) {
        return fail(TJ_INVALID, "run: input %s is TJ_NONE", name);
    }
    if (input->trace) {
        return fail(TJ_INVALID, "run: input %s is a traced value, used outside its trace", name);
    }
    if (input->sparse) {
        return fail(TJ_GUARD_FAILED, "guard failed: input %s must be dense, but is sparse", name);
    }
    if (input->dtype != expected->dtype) {
        return fail(TJ_GUARD_FAILED, "guard failed: input %s must be %s, but is %s", name,
                    tj_dtype_name(expected->dtype), tj_dtype_name(input->dtype));
    }
    if (input->layout.rank != expected->rank) {
        return fail(TJ_GUARD_FAILED,
                    "guard failed: input %s must have rank %d, but has rank %d: %s", name,
                    expected->rank, input->layout.rank, layout_label(&input->layout).text);
    }
    if (!device_equal(input->device, expected->device)) {
        return fail(TJ_GUARD_FAILED, "guard failed: input %s must be on %s, but is on %s", name,
                    device_label(expected->device).text, device_label(input->device).text);
    }
    return TJ_OK;
}

/* A guard that reads this fails first if the input does not have exactly one element. */
static int64_t only_element(const tj_tensor *input, int part) {
    return layout_numel(&input->layout) == 1 ? dtype_load_part(input->dtype, input->data, part) : 0;
}

/* The value of a slot that needs no other. */
static inline int64_t read_slot(const Plan *plan, const Slot *slot, tj_tensor *const *inputs) {
    switch (slot->op) {
    case SLOT_CONSTANT:
        return slot->constant;
    case SLOT_DIM:
        return inputs[slot->a]->layout.sizes[slot->b];
    case SLOT_STRIDE:
        return tensor_stride(inputs[slot->a], slot->b);
    case SLOT_ELEMENT:
        return only_element(inputs[slot->a], slot->b);
    case SLOT_CAPTURE:
        return only_element(plan->captures[slot->a], slot->b);
    case SLOT_ADDRESS:
        return (int64_t)((uintptr_t)inputs[slot->a]->data & INT64_MAX);
    default:
        return 0;
    }
}

static const PlanGuard *first_failed_guard(const Plan *plan, int stage, const int64_t *values) {
    for (int i = 0; i < plan->guard_count; i++) {
        if (plan->guards[i].stage == stage && !values[plan->guards[i].holds_slot]) {
            return &plan->guards[i];
        }
    }
    return NULL;
}

bool plan_evaluate(const Plan *plan, tj_tensor *const *inputs, int stage, int64_t *values) {
    bool overflowed = false;
    for (int i = 0; i < plan->slot_count; i++) {
        const Slot *slot = &plan->slots[i];
        if (slot->op >= SLOT_ADD) {
            values[i] = slot_combine(slot->op, values[slot->a], values[slot->b], &overflowed);
        } else if (!slot_is_measured_by(slot, stage)) {
            values[i] = read_slot(plan, slot, inputs);
        }
    }
    return !overflowed && !first_failed_guard(plan, stage, values);
}

static bool memo_applies(const Plan *plan, const PlanMemo *memo, tj_tensor *const *inputs) {
    bool applies = memo->is_set;
    for (int i = 0; i < memo->read_count && applies; i++) {
        int32_t slot = memo->reads[i];
        applies = read_slot(plan, &plan->slots[slot], inputs) == memo->values[slot];
    }
    return applies;
}

bool plan_evaluate_with_memo(const Plan *plan, PlanMemo *memo, tj_tensor *const *inputs,
                             int64_t *values) {
    if (atomic_exchange_explicit(&memo->is_busy, true, memory_order_acquire)) {
        return plan_evaluate(plan, inputs, 0, values);
    }
    bool holds = memo->is_set =
        memo_applies(plan, memo, inputs) || plan_evaluate(plan, inputs, 0, memo->values);
    memcpy(values, memo->values, (size_t)plan->slot_count * sizeof *values);
    atomic_store_explicit(&memo->is_busy, false, memory_order_release);
    return holds;
}

tj_status plan_explain(const Plan *plan, int stage, const int64_t *values) {
    const PlanGuard *guard = first_failed_guard(plan, stage, values);
    if (!guard) {
        return fail(TJ_OUT_OF_RANGE, "run: a size overflows 64 bits");
    }
    char found[ERROR_MESSAGE_BYTES] = "";
    size_t used = 0;
    for (int i = 0; i < guard->mention_count && used < sizeof found; i++) {
        const Mention *mention = &guard->mentions[i];
        used += (size_t)snprintf(found + used, sizeof found - used, "%s %s is %" PRId64,
                                 i ? " and" : ", but", mention->description, values[mention->slot]);
    }
    return fail(TJ_GUARD_FAILED, "guard failed: %s%s", guard->condition, found);
}

Layout plan_output_layout(const PlanOutput *output, const int64_t *values) {
    Layout layout = {.rank = output->rank};
    for (int d = 0; d < output->rank; d++) {
        layout.sizes[d] = values[output->size_slots[d]];
        layout.strides[d] = values[output->stride_slots[d]];
    }
    return layout;
}
