/* Finds the loads and the tests of position that move by a small constant from lane to lane, and
 * the accesses that leave no gaps between them. */
#include "passes/schedule/schedule.h"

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

/* NULL for a value that no bundle can take. */
static const Size *plain_address(const Kernel *kernel, const Value *value) {
    if ((value->op != OP_LOAD && value->op != OP_STORE) || value->args[2] != NO_VALUE ||
        value->bundle) {
        return NULL;
    }
    const Size *address = kernel_value(kernel, value->args[0])->size;
    if (value->op == OP_STORE || value->args[1] == NO_VALUE) {
        return address;
    }
    const Value *offset = kernel_value(kernel, value->args[1]);
    return offset->op == OP_CONSTANT ? size_plus(address, offset->word) : NULL;
}

static Value *find_access(Kernel *kernel, const Value *like, const Size *address) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value *value = &kernel->values.items[id];
        if (value->op == like->op && value->word == like->word && value->dtype == like->dtype &&
            value->axes == like->axes && (value->op == OP_LOAD || value->pass == like->pass) &&
            plain_address(kernel, value) == address) {
            return value;
        }
    }
    return NULL;
}

static void try_bundle(Kernel *kernel, ValueId id) {
    const Value *first = kernel_value(kernel, id);
    const Size *address = plain_address(kernel, first);
    const Size *step = address ? size_stride(address, kernel->schedule.vector_axis) : NULL;
    if (!step || step->kind != SIZE_CONSTANT || step->constant < 2 || step->constant > MAX_BUNDLE) {
        return;
    }
    Value *members[MAX_BUNDLE];
    for (int place = 0; place < step->constant; place++) {
        members[place] = find_access(kernel, first, size_plus(address, place));
        if (!members[place]) {
            return;
        }
    }
    for (int place = 0; place < step->constant; place++) {
        members[place]->lane_step = (int)step->constant;
        members[place]->bundle = id + 1;
        members[place]->place = place;
    }
}

void mark_short_strides(Kernel *kernel) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value *value = &kernel->values.items[id];
        value->lane_step = lane_step_of(kernel, value, kernel->schedule.vector_axis);
    }
    /* A dot reads its factors in ways of its own. */
    ValueId count = kernel_find(kernel, OP_DOT) == NO_VALUE ? kernel->values.count : 0;
    for (ValueId id = 0; id < count; id++) {
        try_bundle(kernel, id);
    }
}
