/* Two axes at once. For an outer broadcast, what does not change from row to row is computed once
 * for a few rows. A load that is contiguous down the rows is first transposed, a block at a time,
 * into scratch memory, so that both it and the other accesses go through memory in long runs. */
#include "codegen/cpu/emitter.h"

static Range part_of(const Builder *b, Loop loop, Range whole) {
    return (Range){loop.index, ir_min(b, ir_add(b, loop.index, loop.step), whole.end)};
}

static void emit_rows_of_vector(Scope *scope, void *context) {
    const Builder *b = scope->b;
    const Range *rows = context;
    emit_invariants(scope, AFTER_PASSES);
    Loop row = ir_loop(b, rows->begin, rows->end, ir_index(b, 1));
    Scope inner = scope_at(scope, scope->emitter->schedule->row_axis, row.index);
    emit_effects(&inner, AFTER_PASSES);
    ir_end_loop(b, row);
}

static void emit_bands_of_rows(const Scope *scope, Range rows, Range columns) {
    const Builder *b = scope->b;
    Loop band = ir_loop(b, rows.begin, rows.end, ir_index(b, scope->emitter->schedule->items));
    Range own_rows = part_of(b, band, rows);
    emit_vector_loop(scope, columns, emit_rows_of_vector, &own_rows);
    ir_end_loop(b, band);
}

typedef struct {
    Range rows;
    Range columns;
} StagedBlock;

/* Where a load's vector lies in scratch memory. Each row there has a line of every such load. */
static Ir staged_vector(const Scope *scope, const StagedBlock *block, ValueId id, Ir row,
                        Ir column) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Ir row_bytes = ir_index(b, kernel_staged_bytes_before(kernel, kernel->values.count));
    Ir start = ir_add(b, ir_mul(b, ir_sub(b, row, block->rows.begin), row_bytes),
                      ir_index(b, kernel_staged_bytes_before(kernel, id)));
    Ir line = ir_offset(b, ir_memory_type(b, TJ_U8), scope->emitter->scratch, start);
    return ir_offset(b, ir_memory_type(b, kernel_value(kernel, id)->dtype), line,
                     ir_sub(b, column, block->columns.begin));
}

/* Runs this short end before the hardware has begun to fetch ahead. */
static void prefetch_next_square(const Scope *scope, const Value *load, Ir row, Ir column) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Scope top = scope_at(scope, schedule->row_axis, row);
    for (int lane = 0; lane < schedule->lanes; lane++) {
        Ir ahead = ir_add(b, column, ir_index(b, schedule->lanes + lane));
        Scope line = scope_at(&top, schedule->vector_axis, ahead);
        ir_prefetch(b, emit_pointer(&line, load));
    }
}

static void stage_load(const Scope *scope, const StagedBlock *block, ValueId id) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    const Value *load = kernel_value(scope->emitter->kernel, id);
    Ir side = ir_index(b, schedule->lanes);
    Loop column = ir_loop(b, block->columns.begin, block->columns.end, side);
    Loop row = ir_loop(b, block->rows.begin, block->rows.end, side);
    Ir vectors[MAX_SQUARE];
    emit_transposed(scope, load, schedule->row_axis, (Range){row.index, block->rows.end},
                    (Range){column.index, block->columns.end}, vectors);
    prefetch_next_square(scope, load, row.index, column.index);
    for (int i = 0; i < schedule->lanes; i++) {
        Ir own_row = ir_add(b, row.index, ir_index(b, i));
        ir_store(b, vectors[i], staged_vector(scope, block, id, own_row, column.index), 1);
    }
    ir_end_loop(b, row);
    ir_end_loop(b, column);
}

static void emit_vector_of_block(Scope *scope, void *block) {
    enum {
        ROWS_AHEAD = 2
    };
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = scope->emitter->schedule;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *load = kernel_value(kernel, id);
        if (kernel_transposes(kernel, load)) {
            Ir slot = staged_vector(scope, block, id, scope->axes[schedule->row_axis],
                                    scope->axes[schedule->vector_axis]);
            Ir stored = emit_masked_load(scope, load->dtype, slot, NULL);
            scope->vectors[id] = emit_from_memory(scope->b, stored, load->dtype);
        }
    }
    if (!scope->mask) {
        emit_prefetches(scope, AFTER_PASSES, schedule->row_axis, ROWS_AHEAD);
    }
    emit_effects(scope, AFTER_PASSES);
}

static void emit_staged_blocks(const Scope *scope, Range rows, Range columns) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Loop left = ir_loop(b, columns.begin, columns.end, ir_index(b, STAGED_COLUMNS));
    StagedBlock block = {rows, part_of(b, left, columns)};
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_transposes(kernel, kernel_value(kernel, id))) {
            stage_load(scope, &block, id);
        }
    }
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    Scope inner = scope_at(scope, kernel->schedule.row_axis, row.index);
    emit_invariants(&inner, AFTER_PASSES);
    emit_vector_loop(&inner, block.columns, emit_vector_of_block, &block);
    ir_end_loop(b, row);
    ir_end_loop(b, left);
}

void emit_tiles(Scope *scope, const Range *tile) {
    const Kernel *kernel = scope->emitter->kernel;
    bool transposes = kernel_staged_bytes_before(kernel, kernel->values.count) > 0;
    (transposes ? emit_staged_blocks : emit_bands_of_rows)(scope, tile[kernel->schedule.row_axis],
                                                           tile[kernel->schedule.vector_axis]);
}
