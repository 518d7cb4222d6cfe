/* A scatter walks its range in order, so that elements which meet are joined the same way on every
 * run. Where its rows are contiguous it moves a vector at a time. */
#include "codegen/cpu/emitter.h"

static void put_vector(Scope *scope, const Value *put, Ir pointer) {
    const Builder *b = scope->b;
    Ir value = emit_vector(scope, put->args[1]);
    if (put->combine != COMBINE_REPLACE) {
        Ir stored = emit_masked_load(scope, put->dtype, pointer, scope->mask);
        Ir args[] = {emit_from_memory(b, stored, put->dtype), value};
        value = emit_arithmetic(b, combine_op(put->combine, put->dtype), put->dtype, args);
    }
    emit_masked_store(scope, emit_for_memory(b, value, put->dtype), pointer);
}

static void put_scalar(Scope *scope, const Value *put, Ir pointer) {
    const Builder *b = scope->b;
    Ir value = emit_scalar(scope, put->args[1]);
    if (put->combine != COMBINE_REPLACE) {
        Ir stored = ir_load(b, ir_memory_type(b, put->dtype), pointer, 1);
        Ir args[] = {emit_from_memory(b, stored, put->dtype), value};
        value = emit_arithmetic(b, combine_op(put->combine, put->dtype), put->dtype, args);
    }
    ir_store(b, emit_for_memory(b, value, put->dtype), pointer, 1);
}

void emit_put(Scope *scope, const Value *put) {
    const Builder *b = scope->b;
    Ir offset = emit_scalar(scope, put->args[2]);
    Ir pointer = ir_offset(b, ir_memory_type(b, put->dtype), emit_pointer(scope, put), offset);
    Branch is_valid = ir_if(b, ir_less(b, ir_index(b, -1), offset));
    Scope inside = scope_nested(scope);
    (scope->emitter->schedule->lanes > 1 ? put_vector : put_scalar)(&inside, put, pointer);
    ir_end_if(b, is_valid);
}

static void emit_element(Scope *scope, void *unused) {
    (void)unused;
    emit_effects(scope, AFTER_PASSES);
    emit_effects(scope, 0);
}

static void emit_from_axis(Scope *scope, const Range *tile, int axis) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    if (axis < kernel->axis_count) {
        Ir extent = emit_scalar(scope, kernel->extent_values[axis]);
        Loop loop = ir_loop(b, ir_index(b, 0), extent, ir_index(b, 1));
        Scope inner = scope_at(scope, axis, loop.index);
        emit_from_axis(&inner, tile, axis + 1);
        ir_end_loop(b, loop);
    } else if (kernel->schedule.lanes > 1) {
        emit_invariants(scope, 0);
        emit_vector_loop(scope, tile[kernel->schedule.vector_axis], emit_element, NULL);
    } else {
        emit_element(scope, NULL);
    }
}

void emit_scatter(Scope *scope, const Range *tile) {
    emit_from_axis(scope, tile, scope->emitter->kernel->outer_count);
}
