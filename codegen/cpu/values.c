/* Values on demand. The recursion is as deep as the kernel is long, which fusion bounds. */
#include "codegen/cpu/emitter.h"

Scope scope_nested(const Scope *outer) {
    int count = outer->emitter->kernel->values.count;
    Scope scope = *outer;
    scope.scalars = COPY(outer->b->arena, outer->scalars, count);
    scope.vectors = COPY(outer->b->arena, outer->vectors, count);
    return scope;
}

Scope scope_at(const Scope *outer, int axis, Ir index) {
    const Kernel *kernel = outer->emitter->kernel;
    Scope scope = scope_nested(outer);
    scope.axes[axis] = index;
    scope.bound |= BIT(axis);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_value(kernel, id)->axes & BIT(axis)) {
            scope.scalars[id] = scope.vectors[id] = NULL;
        }
    }
    return scope;
}

static Ir emit_operation(Scope *scope, const Value *value, Ir (*operand)(Scope *, ValueId)) {
    Ir args[VALUE_ARGS] = {NULL};
    tj_dtype dtype = value->dtype;
    for (int i = 0; i < op_info(value->op)->arity; i++) {
        args[i] = operand(scope, value->args[i]);
        dtype = kernel_value(scope->emitter->kernel, value->args[i])->dtype;
    }
    switch (value->op) {
    case OP_CAST:
        return emit_cast(scope->b, args[0], dtype, value->dtype);
    case OP_BITCAST:
        return ir_bitcast(scope->b, args[0], ir_register_type(scope->b, value->dtype));
    case OP_REAL:
    case OP_IMAG:
        return emit_part(scope->b, args[0], value->dtype, value->op == OP_IMAG);
    case OP_COMPLEX:
        return emit_complex(scope->b, args[0], args[1], value->dtype);
    case OP_PHILOX:
        return emit_philox(scope->b, args[0], args[1], args[2]);
    default:
        return emit_arithmetic(scope->b, value->op, dtype, args);
    }
}

static Ir compute_scalar(Scope *scope, const Value *value) {
    switch (value->op) {
    case OP_CONSTANT:
        return ir_word(scope->b, value->dtype, value->word);
    case OP_ARGUMENT:
        return scope->emitter->bindings[value->word];
    case OP_AXIS:
        return scope->axes[value->word];
    case OP_LOAD:
        return emit_scalar_load(scope, value);
    default:
        return emit_operation(scope, value, emit_scalar);
    }
}

Ir emit_scalar(Scope *scope, ValueId id) {
    if (!scope->scalars[id]) {
        scope->scalars[id] = compute_scalar(scope, kernel_value(scope->emitter->kernel, id));
    }
    return scope->scalars[id];
}

static Ir compute_vector(Scope *scope, ValueId id) {
    const Schedule *schedule = scope->emitter->schedule;
    const Value *value = kernel_value(scope->emitter->kernel, id);
    if (!(value->axes & BIT(schedule->vector_axis))) {
        return ir_splat(scope->b, emit_scalar(scope, id), schedule->lanes);
    }
    if (value->op == OP_AXIS) {
        Ir first = scope->axes[value->word];
        return ir_add(scope->b, ir_splat(scope->b, first, schedule->lanes),
                      ir_lane_numbers(LLVMTypeOf(first), schedule->lanes));
    }
    if (value->op == OP_PHILOX) {
        return emit_vector_philox(scope, value);
    }
    if (value->op == OP_LT && value->lane_step) {
        return emit_position_test(scope, value);
    }
    return value->op == OP_LOAD ? emit_vector_load(scope, value)
                                : emit_operation(scope, value, emit_vector);
}

Ir emit_vector(Scope *scope, ValueId id) {
    if (!scope->vectors[id]) {
        scope->vectors[id] = compute_vector(scope, id);
    }
    return scope->vectors[id];
}

void emit_invariants(Scope *scope, int pass) {
    const Kernel *kernel = scope->emitter->kernel;
    const bool *needed = kernel_needed_in_pass(scope->b->arena, kernel, pass);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (!needed[id] || (value->axes & ~scope->bound) || value->pass > scope->pass ||
            value_is_effect(value) || value_is_reduction(value)) {
            continue;
        }
        /* Most int64 values are addresses, of which only the first lane is ever needed. */
        if (!(value->axes & BIT(scope->emitter->schedule->vector_axis))) {
            emit_scalar(scope, id);
        } else if (value->dtype != TJ_I64 || value->op == OP_LOAD) {
            emit_vector(scope, id);
        }
    }
}

Ir emit_volume(Scope *scope, uint32_t axes) {
    Ir volume = ir_index(scope->b, 1);
    for (; axes; axes &= axes - 1) {
        ValueId extent = scope->emitter->kernel->extent_values[__builtin_ctz(axes)];
        volume = ir_mul(scope->b, volume, emit_scalar(scope, extent));
    }
    return volume;
}

Ir emit_mask(const Scope *scope, Ir count) {
    const Builder *b = scope->b;
    int lanes = scope->emitter->schedule->lanes;
    Ir few = emit_cast(b, ir_min(b, count, ir_index(b, lanes)), TJ_I64, TJ_I32);
    return ir_less(b, ir_lane_numbers(LLVMTypeOf(few), lanes), ir_splat(b, few, lanes));
}
