/* Whatever part of an index does not vary inside the kernel is worked out once by the plan, and
 * passed in. Kernels that differ only in those parts then come out equal, and compile once. */
#include "passes/schedule/schedule.h"

static ValueId bind_size(Kernel *kernel, const Size *size);

/* Joins two operands, of which the first may be missing. */
static ValueId chain(Kernel *kernel, Op op, ValueId so_far, ValueId next) {
    return so_far == NO_VALUE ? next : kernel_binary(kernel, op, so_far, next);
}

/* Divisors are zero only where a loop is empty, but the division may have been hoisted out of it. A
 * dividend can be negative, since whole multiples have been taken out of it. */
static ValueId bind_division(Kernel *kernel, const Size *atom) {
    ValueId dividend = bind_size(kernel, atom->left);
    ValueId divisor = bind_size(kernel, size_at_least(atom->right, 1));
    ValueId quotient = kernel_binary(kernel, OP_DIV, dividend, divisor);
    if (!size_proves_nonnegative(atom->left)) {
        ValueId rounded_up = kernel_binary(kernel, OP_LT, dividend,
                                           kernel_binary(kernel, OP_MUL, quotient, divisor));
        quotient = kernel_binary(kernel, OP_SUB, quotient, kernel_cast(kernel, rounded_up, TJ_I64));
    }
    if (atom->kind == SIZE_DIV) {
        return quotient;
    }
    return kernel_binary(kernel, OP_SUB, dividend,
                         kernel_binary(kernel, OP_MUL, quotient, divisor));
}

static ValueId bind_atom(Kernel *kernel, const Size *atom) {
    static const Op OPS[] = {[SIZE_MINIMUM] = OP_MIN, [SIZE_MAXIMUM] = OP_MAX, [SIZE_LESS] = OP_LT};
    if (atom->kind == SIZE_SYMBOL) {
        Value axis = value_of(OP_AXIS, TJ_I64);
        axis.word = atom->symbol.index;
        return kernel_add(kernel, axis);
    }
    if (atom->kind == SIZE_DIV || atom->kind == SIZE_MOD) {
        return bind_division(kernel, atom);
    }
    ValueId left = bind_size(kernel, atom->left);
    ValueId right = bind_size(kernel, atom->right);
    return kernel_cast(kernel, kernel_binary(kernel, OPS[atom->kind], left, right), TJ_I64);
}

/* A term as the product of what varies and what does not. */
typedef struct {
    const Size *varying;
    const Size *fixed;
} Part;

static Part part_of(Term term) {
    SizePool *pool = term.monomial->pool;
    Part part = {size_constant(pool, 1), size_constant(pool, term.coefficient)};
    for (int i = 0; i < term.monomial->factor_count; i++) {
        const Size *factor = term.monomial->factors[i];
        const Size **side = factor->axes ? &part.varying : &part.fixed;
        *side = size_mul(*side, factor);
    }
    return part;
}

static ValueId bind_part(Kernel *kernel, Part part) {
    ValueId product = NO_VALUE;
    for (int i = 0; i < part.varying->factor_count; i++) {
        product = chain(kernel, OP_MUL, product, bind_atom(kernel, part.varying->factors[i]));
    }
    return size_is(part.fixed, 1)
               ? product
               : kernel_binary(kernel, OP_MUL, product, bind_size(kernel, part.fixed));
}

/* Adds the parts outermost first, so that each partial sum can be hoisted. */
static ValueId bind_varying(Kernel *kernel, const Size *size) {
    Part *parts = NEW(kernel->arena, Part, size->term_count);
    const Size *offset = size_constant(kernel->sizes, size->constant);
    int count = 0;
    for (int i = 0; i < size->term_count; i++) {
        Part part = part_of(size->terms[i]);
        int at = 0;
        while (at < count && parts[at].varying != part.varying) {
            at++;
        }
        if (part.varying->axes == 0) {
            offset = size_add(offset, part.fixed);
        } else if (at < count) {
            parts[at].fixed = size_add(parts[at].fixed, part.fixed);
        } else {
            for (count++; at > 0 && parts[at - 1].varying->axes > part.varying->axes; at--) {
                parts[at] = parts[at - 1];
            }
            parts[at] = part;
        }
    }
    ValueId sum = size_is(offset, 0) ? NO_VALUE : kernel_argument(kernel, offset);
    for (int i = 0; i < count; i++) {
        sum = chain(kernel, OP_ADD, sum, bind_part(kernel, parts[i]));
    }
    return sum;
}

/* A CUDA contraction is slow to compile, and gains only from small constants, such as the taps
 * that it divides by. Without the others, layers of any width share a kernel. */
static bool is_worth_baking(const Kernel *kernel, int64_t constant) {
    enum {
        SMALL = 16
    };
    return kernel->schedule.tile_depth == 0 || constant <= SMALL;
}

static ValueId bind_size(Kernel *kernel, const Size *size) {
    if (size->kind == SIZE_CONSTANT && is_worth_baking(kernel, size->constant)) {
        return kernel_constant(kernel, TJ_I64, size->constant);
    }
    return size->axes ? bind_varying(kernel, size) : kernel_argument(kernel, size);
}

static ValueId bind_optional(Kernel *kernel, const Size *size) {
    return size ? bind_size(kernel, size) : NO_VALUE;
}

Kernel *bind_kernel(const Kernel *kernel) {
    Kernel *bound = kernel_new_like(kernel);
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        bound->extent_values[axis] = bind_size(bound, kernel->extents[axis]);
        bound->tile_values[axis] = bind_optional(bound, kernel->tiles[axis]);
    }
    bound->streams_value = bind_optional(bound, kernel->streams);

    ValueId *imported = NEW(kernel->arena, ValueId, kernel->values.count);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value->op != OP_SIZE) {
            imported[id] = kernel_import(bound, kernel, *value, imported);
        } else if (value->axes == 0 && !size_is(value->size, 0)) {
            imported[id] = kernel_argument(bound, value->size);
        } else {
            imported[id] = bind_size(bound, value->size);
        }
    }
    return bound;
}
