/* When a GPU may access several elements at once. Each answer is a size that a run evaluates. */
#include "passes/schedule/schedule.h"

const Size *remainder_of(const Size *size, int64_t divisor) {
    return size_mod(size, size_constant(size->pool, divisor));
}

const Size *misalignment(const Size *size, uint32_t axes, int lanes) {
    const Size *fixed = size_constant(size->pool, size->constant);
    const Size *total = size_constant(size->pool, 0);
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        const Size *step = size_constant(size->pool, size->terms[i].coefficient);
        for (int j = 0; j < monomial->factor_count; j++) {
            step = monomial->factors[j]->axes ? step : size_mul(step, monomial->factors[j]);
        }
        if (monomial->axes == 0) {
            fixed = size_add(fixed, step);
        } else if (!(monomial->axes & axes)) {
            total = size_add(total, remainder_of(step, lanes));
        }
    }
    return size_add(total, remainder_of(fixed, lanes));
}

const Size *buffer_misalignment(const Procedure *procedure, int index) {
    SizePool *sizes = procedure->graph->sizes;
    const Buffer *buffer = &procedure->buffers.items[index];
    const Size *address = size_constant(sizes, 0);
    if (buffer->kind == BUFFER_INPUT) {
        address = size_symbol(sizes, (Symbol){SYMBOL_ADDRESS, buffer->index, 0}, 0);
    } else if (buffer->kind == BUFFER_CAPTURE) {
        uintptr_t data = (uintptr_t)procedure->graph->captures.items[buffer->index]->data;
        address = size_constant(sizes, (int64_t)(data % VECTOR_ACCESS_BYTES));
    }
    return remainder_of(address, VECTOR_ACCESS_BYTES);
}

const Size *access_misalignment(const Procedure *procedure, const Kernel *kernel,
                                const Value *access, uint32_t axes, int lanes) {
    const Size *total = misalignment(kernel_value(kernel, access->args[0])->size, axes, lanes);
    if (access->op == OP_LOAD && access->args[1] != NO_VALUE) {
        const Value *offset = kernel_value(kernel, access->args[1]);
        const Size *step = offset->op == OP_CONSTANT ? size_constant(kernel->sizes, offset->word)
                                                     : kernel_value(kernel, offset->args[1])->size;
        total = size_add(total, remainder_of(step, lanes));
    }
    return size_add(total,
                    buffer_misalignment(procedure, kernel->bindings.items[access->word].buffer));
}
