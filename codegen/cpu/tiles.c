/* Squares of rows by lanes. What does not change from row to row is computed once for the square,
 * and a load that is contiguous down the rows is transposed in registers. */
#include "codegen/cpu/emitter.h"

typedef struct {
    Range rows;
    Ir column_end;
} Square;

/* Gives an array with one vector for each row of the square. */
static Ir stage_transposed(const Scope *scope, const Value *load, const Square *square) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Range columns = {scope->axes[schedule->vector_axis], square->column_end};
    Ir vectors[MAX_SQUARE];
    emit_transposed(scope, load, schedule->row_axis, square->rows, columns, vectors);
    IrType type = LLVMTypeOf(vectors[0]);
    Ir staged = ir_variable(b, LLVMArrayType(type, (unsigned)schedule->lanes));
    for (int row = 0; row < schedule->lanes; row++) {
        LLVMBuildStore(b->at, vectors[row], ir_offset(b, type, staged, ir_index(b, row)));
    }
    return staged;
}

static void emit_square(Scope *scope, void *context) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Square *square = context;
    emit_invariants(scope, AFTER_PASSES);
    Ir *staged = NEW(b->arena, Ir, kernel->values.count);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_transposes(kernel, kernel_value(kernel, id))) {
            staged[id] = stage_transposed(scope, kernel_value(kernel, id), square);
        }
    }

    Loop row = ir_loop(b, square->rows.begin, square->rows.end, ir_index(b, 1));
    Scope inner = scope_at(scope, kernel->schedule.row_axis, row.index);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (staged[id]) {
            IrType type = LLVMGetElementType(LLVMGetAllocatedType(staged[id]));
            Ir slot = ir_offset(b, type, staged[id], ir_sub(b, row.index, square->rows.begin));
            Ir stored = LLVMBuildLoad2(b->at, type, slot, "");
            inner.vectors[id] = emit_from_memory(b, stored, kernel_value(kernel, id)->dtype);
        }
    }
    emit_effects(&inner, AFTER_PASSES);
    ir_end_loop(b, row);
}

void emit_tiles(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Range rows = tile[schedule->row_axis];
    Range columns = tile[schedule->vector_axis];
    Ir height = ir_index(b, schedule->items);
    Loop band = ir_loop(b, rows.begin, rows.end, height);
    Square square = {{band.index, ir_min(b, ir_add(b, band.index, height), rows.end)}, columns.end};
    emit_vector_loop(scope, columns, emit_square, &square);
    ir_end_loop(b, band);
}
