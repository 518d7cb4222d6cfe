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

bool scatter_is_cut(const Kernel *kernel) {
    return kernel->schedule.kind == SCHEDULE_SCATTER && kernel->axis_count > kernel->outer_count &&
           kernel->tile_values[kernel->outer_count] != NO_VALUE;
}

static Ir emit_offset_at(const Scope *scope, Ir step) {
    const Kernel *kernel = scope->emitter->kernel;
    Scope there = scope_at(scope, kernel->outer_count, step);
    return emit_scalar(&there, kernel_value(kernel, kernel_find(kernel, OP_PUT))->args[2]);
}

/* The first of the steps that starts a group, or their end. */
static Ir first_group_in(const Scope *scope, Range steps) {
    const Builder *b = scope->b;
    Ir found = ir_variable(b, LLVMTypeOf(steps.end));
    LLVMBuildStore(b->at, steps.end, found);
    Loop loop = ir_loop(b, steps.begin, steps.end, ir_index(b, 1));
    Ir previous = ir_max(b, ir_sub(b, loop.index, ir_index(b, 1)), ir_index(b, 0));
    Ir own_offset = emit_offset_at(scope, loop.index);
    Ir is_same = ir_equal(b, own_offset, emit_offset_at(scope, previous));
    Ir goes_on = ir_and(b, is_same, ir_less(b, previous, loop.index));
    Ir first = ir_select(b, goes_on, steps.end, loop.index);
    LLVMBuildStore(b->at, first, found);
    loop.end = first; /* which ends the loop, once it is found */
    ir_end_loop(b, loop);
    return ir_get(b, found);
}

/* A task walks each group that starts in its tile to the end, so no two share a destination. */
static Range groups_starting_in(const Scope *scope, Range tile, Ir extent) {
    const Builder *b = scope->b;
    Ir begin = first_group_in(scope, tile);
    Ir limit = ir_select(b, ir_less(b, begin, tile.end), extent, tile.end);
    return (Range){begin, first_group_in(scope, (Range){tile.end, limit})};
}

/* Data decides where a row goes, so the hardware cannot fetch that place ahead. */
static void prefetch_later_row(const Scope *scope, Range columns) {
    enum {
        ROWS_AHEAD = 8,
        MOST_LINES = 8
    };
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Value *put = kernel_value(kernel, kernel_find(kernel, OP_PUT));
    int axis = kernel->axis_count - 1;
    Scope later = scope_at(scope, kernel->schedule.vector_axis, columns.begin);
    Ir last = ir_sub(b, emit_volume(&later, BIT(axis)), ir_index(b, 1));
    later = scope_at(&later, axis,
                     ir_min(b, ir_add(b, scope->axes[axis], ir_index(b, ROWS_AHEAD)), last));
    IrType element = ir_memory_type(b, put->dtype);
    Ir row = ir_offset(b, element, emit_pointer(&later, put), emit_scalar(&later, put->args[2]));
    int64_t of_line = CACHE_LINE_BYTES / (int64_t)tj_dtype_size(put->dtype);
    Ir end = ir_min(b, ir_sub(b, columns.end, columns.begin), ir_index(b, MOST_LINES * of_line));
    Loop column = ir_loop(b, ir_index(b, 0), end, ir_index(b, of_line));
    ir_prefetch(b, ir_offset(b, element, row, column.index));
    ir_end_loop(b, column);
}

static void emit_from_axis(Scope *scope, const Range *tile, int axis) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    if (axis < kernel->axis_count) {
        Range steps = {ir_index(b, 0), emit_scalar(scope, kernel->extent_values[axis])};
        steps = scatter_is_cut(kernel) ? groups_starting_in(scope, tile[axis], steps.end) : steps;
        Loop loop = ir_loop(b, steps.begin, steps.end, ir_index(b, 1));
        Scope inner = scope_at(scope, axis, loop.index);
        emit_from_axis(&inner, tile, axis + 1);
        ir_end_loop(b, loop);
    } else if (kernel->schedule.lanes > 1) {
        if (kernel_inner_axes(kernel)) {
            prefetch_later_row(scope, tile[kernel->schedule.vector_axis]);
        }
        emit_invariants(scope, 0);
        emit_vector_loop(scope, tile[kernel->schedule.vector_axis], emit_element, NULL);
    } else {
        emit_element(scope, NULL);
    }
}

void emit_scatter(Scope *scope, const Range *tile) {
    emit_from_axis(scope, tile, scope->emitter->kernel->outer_count);
}
