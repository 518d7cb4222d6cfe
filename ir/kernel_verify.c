/* Checks that a kernel is well formed. */
#include "ir/kernel.h"

static const char *find_flaw(const Kernel *kernel, ValueId id) {
    const Value *value = kernel_value(kernel, id);
    int count = 0;
    for (; count < VALUE_ARGS && value->args[count] != NO_VALUE; count++) {
        if (value->args[count] >= id) {
            return "is used before its operand";
        }
        if (!op_accepts(value->op, kernel_value(kernel, value->args[count])->dtype)) {
            return "has an operand of the wrong dtype";
        }
    }
    if (value->op != OP_LOAD && count != op_info(value->op)->arity) {
        return "has the wrong number of operands";
    }
    if (value->axes >> kernel->axis_count) {
        return "depends on an axis that is not there";
    }
    if (value_is_reduction(value) && kernel_inner_axes(kernel) == 0) {
        return "has no range to run over";
    }
    if (value->op == OP_STORE && !value->spans_range && (value->axes & kernel_inner_axes(kernel))) {
        return "varies along the range, but is stored outside it";
    }
    return NULL;
}

void kernel_verify(const Kernel *kernel) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const char *flaw = find_flaw(kernel, id);
        if (flaw) {
            abandon(TJ_INVALID, "malformed kernel: value %d (%s) %s", id,
                    op_info(kernel_value(kernel, id)->op)->name, flaw);
        }
    }
}
