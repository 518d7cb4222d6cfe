/* A depthwise convolution, a few rows at a time. For each step of the other taps it loads one
 * column of weights, and then each row of the image once, for all the sums that it belongs to. */
#include "codegen/cpu/emitter.h"

enum {
    MAX_ROWS = 8
};

enum {
    START,
    OFFSET_MASK,
    RECORD_WORDS
};

typedef struct {
    ValueId sum;
    const Value *image;
    ValueId weight;
    int taps;
    int line_count; /* of the image, for all the rows */
    Range rows;
    Ir records;
    Ir sums[MAX_ROWS]; /* variables */
} Window;

/* A line of the image has a record: where it starts, and a mask for offsets from there. For a line
 * that is not there, those are zeros and 0. After the lines come as many such records again. */
static Ir field_of_line(const Builder *b, Ir records, Ir line, int field) {
    Ir position = ir_add(b, ir_mul(b, line, ir_index(b, RECORD_WORDS)), ir_index(b, field));
    return ir_offset(b, LLVMTypeOf(line), records, position);
}

static void write_record(const Builder *b, Ir records, Ir line, Ir is_there, Ir start) {
    LLVMBuildStore(b->at, ir_select(b, is_there, start, address_of_zeros(b)),
                   field_of_line(b, records, line, START));
    LLVMBuildStore(b->at, LLVMBuildSExt(b->at, is_there, LLVMTypeOf(line), ""),
                   field_of_line(b, records, line, OFFSET_MASK));
}

/* At the first row and column, and the first of all taps. */
static Scope at_origin(const Scope *scope) {
    const Kernel *kernel = scope->emitter->kernel;
    Scope origin = *scope;
    for (int axis = kernel->schedule.row_axis; axis < kernel->axis_count; axis++) {
        origin = scope_at(&origin, axis, ir_index(scope->b, 0));
    }
    return origin;
}

/* Each line is reached as a tap of the first row, even if there are not so many taps. */
static void list_lines(const Scope *scope, const Window *window) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Ir further_rows = ir_sub(b, ir_sub(b, window->rows.end, window->rows.begin), ir_index(b, 1));
    Ir needed = ir_add(b, ir_mul(b, further_rows, ir_index(b, schedule->row_step)),
                       ir_index(b, window->taps));
    Scope origin = at_origin(scope);
    Scope top = scope_at(&origin, schedule->row_axis, window->rows.begin);
    Loop line = ir_loop(b, ir_index(b, 0), ir_index(b, window->line_count), ir_index(b, 1));
    Scope inner = scope_at(&top, schedule->tap_axis, line.index);
    uint32_t others = (kernel_inner_axes(scope->emitter->kernel) ^ BIT(schedule->tap_axis)) |
                      BIT(schedule->vector_axis);
    Ir is_there = ir_and(b, ir_less(b, line.index, needed),
                         emit_presence_ignoring(&inner, window->image, others).of_all);
    Ir start = emit_pointer(&inner, window->image);
    write_record(b, window->records, line.index, is_there, start);
    write_record(b, window->records, ir_add(b, line.index, line.end), ir_word(b, TJ_BOOL, 0),
                 start);
    ir_end_loop(b, line);
}

/* What all lines share at one step of the other taps. */
typedef struct {
    Ir records;
    Ir offset;
    Ir mask;
} Column;

static Column describe_column(const Scope *scope, const Window *window) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Scope origin = at_origin(scope);
    Scope top = scope_at(scope, schedule->row_axis, ir_index(b, 0));
    top = scope_at(&top, schedule->tap_axis, ir_index(b, 0));
    Presence presence = emit_presence_ignoring(&top, window->image, BIT(schedule->row_axis));
    Ir address = emit_scalar(&top, window->image->args[0]);
    Column column = {window->records,
                     ir_sub(b, address, emit_scalar(&origin, window->image->args[0])),
                     presence.of_lanes};
    if (presence.of_all) {
        Ir of_zeros = field_of_line(b, window->records, ir_index(b, window->line_count), START);
        column.records = ir_select(b, presence.of_all, window->records, of_zeros);
    }
    return column;
}

static Ir load_line(const Scope *scope, const Window *window, const Column *column, int line) {
    const Builder *b = scope->b;
    Ir start = ir_load(b, ir_pointer_type(b),
                       field_of_line(b, column->records, ir_index(b, line), START), 1);
    Ir kept = ir_load(b, LLVMTypeOf(column->offset),
                      field_of_line(b, column->records, ir_index(b, line), OFFSET_MASK), 1);
    Ir pointer = ir_offset(b, ir_memory_type(b, window->image->dtype), start,
                           ir_and(b, column->offset, kept));
    return emit_lanes_at(scope, window->image, pointer, column->mask);
}

static void add_column_of_taps(const Scope *scope, const Window *window) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Ir weights[MAX_SLIDING_TAPS] = {NULL};
    for (int tap = 0; tap < window->taps; tap++) {
        Scope element = scope_at(scope, schedule->tap_axis, ir_index(b, tap));
        weights[tap] = emit_vector(&element, window->weight);
    }
    Column column = describe_column(scope, window);
    for (int line = 0; line < window->line_count; line++) {
        Ir loaded = load_line(scope, window, &column, line);
        for (int row = 0; row < schedule->items; row++) {
            int tap = line - row * schedule->row_step;
            if (tap >= 0 && tap < window->taps) {
                Ir sum = window->sums[row];
                LLVMBuildStore(b->at, ir_fma(b, loaded, weights[tap], ir_get(b, sum)), sum);
            }
        }
    }
}

static void add_taps(Scope *scope, const Window *window, int axis) {
    const Builder *b = scope->b;
    axis += axis == scope->emitter->schedule->tap_axis;
    if (axis == scope->emitter->kernel->axis_count) {
        add_column_of_taps(scope, window);
        return;
    }
    Loop loop = ir_loop(b, ir_index(b, 0), emit_volume(scope, BIT(axis)), ir_index(b, 1));
    Scope inner = scope_at(scope, axis, loop.index);
    add_taps(&inner, window, axis + 1);
    ir_end_loop(b, loop);
}

static void emit_window(Scope *scope, void *context) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Window *window = context;
    IrType vector =
        LLVMVectorType(ir_register_type(b, window->image->dtype), (unsigned)schedule->lanes);
    for (int row = 0; row < schedule->items; row++) {
        window->sums[row] = ir_variable(b, vector);
        LLVMBuildStore(b->at, LLVMConstNull(vector), window->sums[row]);
    }
    Scope range = scope_nested(scope);
    add_taps(&range, window, scope->emitter->kernel->outer_count);

    Ir results = ir_variable(b, LLVMArrayType(vector, (unsigned)schedule->items));
    for (int row = 0; row < schedule->items; row++) {
        LLVMBuildStore(b->at, ir_get(b, window->sums[row]),
                       ir_offset(b, vector, results, ir_index(b, row)));
    }
    emit_invariants(scope, AFTER_PASSES);
    Loop row = ir_loop(b, window->rows.begin, window->rows.end, ir_index(b, 1));
    Scope inner = scope_at(scope, schedule->row_axis, row.index);
    Ir slot = ir_offset(b, vector, results, ir_sub(b, row.index, window->rows.begin));
    inner.vectors[window->sum] = LLVMBuildLoad2(b->at, vector, slot, "");
    emit_effects(&inner, AFTER_PASSES);
    ir_end_loop(b, row);
}

void emit_sliding(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Window window = {.sum = kernel_find(kernel, OP_SUM)};
    const Value *product = kernel_value(kernel, kernel_value(kernel, window.sum)->args[0]);
    window.image = kernel_value(kernel, product->args[0]);
    window.weight = product->args[1];
    window.taps = (int)kernel_value(kernel, kernel->extent_values[schedule->tap_axis])->word;
    window.line_count = (schedule->items - 1) * schedule->row_step + window.taps;
    window.records = ir_variable(b, LLVMArrayType(ir_register_type(b, TJ_I64),
                                                  2 * RECORD_WORDS * (unsigned)window.line_count));

    Range rows = tile[schedule->row_axis];
    Loop top = ir_loop(b, rows.begin, rows.end, ir_index(b, schedule->items));
    window.rows = (Range){top.index, ir_min(b, ir_add(b, top.index, top.step), rows.end)};
    list_lines(scope, &window);
    emit_vector_loop(scope, tile[schedule->vector_axis], emit_window, &window);
    ir_end_loop(b, top);
}
