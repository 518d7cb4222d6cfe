/* Finds the loads and the tests of position that move by a small constant from lane to lane. */
#include "passes/schedule.h"

static int short_step(const Size *step) {
    return step && step->kind == SIZE_CONSTANT && step->constant >= -MAX_LANE_STEP &&
                   step->constant <= MAX_LANE_STEP
               ? (int)step->constant
               : 0;
}

static int lane_step_of(const Kernel *kernel, const Value *value, int axis) {
    if (value->op != OP_LT && value->op != OP_LOAD) {
        return 0;
    }
    const Value *first = kernel_value(kernel, value->args[0]);
    const Value *second = value->args[1] == NO_VALUE ? NULL : kernel_value(kernel, value->args[1]);
    if (value->op == OP_LT) {
        const Size *left = first->size ? size_stride(first->size, axis) : NULL;
        const Size *right = second && second->size ? size_stride(second->size, axis) : NULL;
        return left && right ? short_step(size_sub(left, right)) : 0;
    }
    /* A few masked loads and a shuffle beat a gather, but other widths have no such load. */
    size_t width = tj_dtype_size(value->dtype);
    bool is_even = (width == 4 || width == 8) && !(second && (second->axes & BIT(axis)));
    int step = is_even ? short_step(size_stride(first->size, axis)) : 0;
    return step > 1 ? step : 0;
}

void mark_short_strides(Kernel *kernel) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value *value = &kernel->values.items[id];
        value->lane_step = lane_step_of(kernel, value, kernel->schedule.vector_axis);
    }
}
