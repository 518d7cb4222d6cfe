/* A map of ir/winograd.h, one square at a time: first down each column, then along each row, whose
 * results go straight to the rest of the kernel. */
#include "codegen/cpu/emitter.h"
#include "ir/winograd.h"

typedef struct {
    ValueId id;
    Winograd map;
    IrType vector;
    Range rows;
    Range columns;
    Ir halfway; /* [outputs][inputs] */
} Square;

/* A term with a factor of 1 goes first, since it then takes no instruction. */
static Ir combine_line(const Builder *b, const double *factors, const Ir *line, int count) {
    int first = 0;
    for (int i = 0; i < count; i++) {
        first = factors[first] == 0 || factors[i] == 1 ? i : first;
    }
    Ir sum = ir_mul(b, line[first], ir_real(line[first], factors[first]));
    for (int i = 0; i < count; i++) {
        if (i != first && factors[i] != 0) {
            sum = ir_fma(b, line[i], ir_real(sum, factors[i]), sum);
        }
    }
    return sum;
}

static Ir halfway_at(const Builder *b, const Square *square, Ir row, Ir column) {
    Ir position = ir_add(b, ir_mul(b, row, ir_index(b, square->map.inputs)), column);
    return ir_offset(b, square->vector, square->halfway, position);
}

static void map_columns(const Scope *scope, const Square *square) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Winograd *map = &square->map;
    Loop column = ir_loop(b, ir_index(b, 0), ir_index(b, map->inputs), ir_index(b, 1));
    Scope inner = scope_at(scope, kernel->outer_count + 1, column.index);
    Ir line[MAX_WINOGRAD_SIDE] = {NULL};
    for (int i = 0; i < map->inputs; i++) {
        Scope element = scope_at(&inner, kernel->outer_count, ir_index(b, i));
        line[i] = emit_vector(&element, kernel_value(kernel, square->id)->args[0]);
    }
    for (int i = 0; i < map->outputs; i++) {
        LLVMBuildStore(b->at, combine_line(b, map->matrix[i], line, map->inputs),
                       halfway_at(b, square, ir_index(b, i), column.index));
    }
    ir_end_loop(b, column);
}

static void finish_element(const Scope *scope, const Square *square, Ir offset, Ir result) {
    Ir column = ir_add(scope->b, square->columns.begin, offset);
    Scope element = scope_at(scope, scope->emitter->schedule->row_axis + 1, column);
    element.vectors[square->id] = result;
    emit_effects(&element, AFTER_PASSES);
}

/* The last map's squares may be cut off, and its epilogue may be long, so that one is a loop. */
static void finish_row(const Scope *scope, const Square *square, const Ir *results) {
    const Builder *b = scope->b;
    int count = square->map.outputs;
    if (square->map.map != WINOGRAD_OF_PRODUCTS) {
        for (int i = 0; i < count; i++) {
            finish_element(scope, square, ir_index(b, i), results[i]);
        }
        return;
    }
    Ir row = ir_variable(b, LLVMArrayType(square->vector, (unsigned)count));
    for (int i = 0; i < count; i++) {
        LLVMBuildStore(b->at, results[i], ir_offset(b, square->vector, row, ir_index(b, i)));
    }
    Loop column = ir_loop(b, ir_index(b, 0), ir_sub(b, square->columns.end, square->columns.begin),
                          ir_index(b, 1));
    Ir slot = ir_offset(b, square->vector, row, column.index);
    finish_element(scope, square, column.index, LLVMBuildLoad2(b->at, square->vector, slot, ""));
    ir_end_loop(b, column);
}

static void map_rows(const Scope *scope, const Square *square) {
    const Builder *b = scope->b;
    const Winograd *map = &square->map;
    Loop row =
        ir_loop(b, ir_index(b, 0), ir_sub(b, square->rows.end, square->rows.begin), ir_index(b, 1));
    Ir line[MAX_WINOGRAD_SIDE] = {NULL};
    for (int i = 0; i < map->inputs; i++) {
        Ir slot = halfway_at(b, square, row.index, ir_index(b, i));
        line[i] = LLVMBuildLoad2(b->at, square->vector, slot, "");
    }
    Ir results[MAX_WINOGRAD_SIDE] = {NULL};
    for (int i = 0; i < map->outputs; i++) {
        results[i] = combine_line(b, map->matrix[i], line, map->inputs);
    }
    Scope inner = scope_at(scope, scope->emitter->schedule->row_axis,
                           ir_add(b, square->rows.begin, row.index));
    finish_row(&inner, square, results);
    ir_end_loop(b, row);
}

static void emit_square(Scope *scope, void *square) {
    map_columns(scope, square);
    map_rows(scope, square);
}

void emit_squares(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Square square = {.id = kernel_find(kernel, OP_WINOGRAD)};
    const Value *value = kernel_value(kernel, square.id);
    square.map = winograd_of_word(value->word);
    square.vector = LLVMVectorType(ir_register_type(b, value->dtype), (unsigned)schedule->lanes);
    square.halfway = ir_variable(
        b, LLVMArrayType(square.vector, (unsigned)(square.map.outputs * square.map.inputs)));

    Ir side = ir_index(b, square.map.outputs);
    Range rows = tile[schedule->row_axis];
    Range columns = tile[schedule->row_axis + 1];
    Loop top = ir_loop(b, rows.begin, rows.end, side);
    square.rows = (Range){top.index, ir_min(b, ir_add(b, top.index, side), rows.end)};
    Loop left = ir_loop(b, columns.begin, columns.end, side);
    square.columns = (Range){left.index, ir_min(b, ir_add(b, left.index, side), columns.end)};
    Scope band = scope_at(scope, schedule->row_axis, top.index);
    Scope corner = scope_at(&band, schedule->row_axis + 1, left.index);
    emit_invariants(&corner, 0);
    emit_vector_loop(&corner, tile[schedule->vector_axis], emit_square, &square);
    ir_end_loop(b, left);
    ir_end_loop(b, top);
}
