/* A convolution over packed weights, with the channels last (passes/products/packed_convolution.h).
 *
 * The rows count through the batch and all positions. A task's rows pass over one slab of a panel
 * after another, in register tiles, and meanwhile fetch the next slab, which follows in memory.
 * Tiles have two heights, so that hardly any count of rows leaves a tile part empty. */
#include "codegen/cpu/panels.h"

typedef struct {
    ValueId dot;
    IrType vector;
    Ir tile_functions[2]; /* the lower, then the taller */
    Ir rows;
    Ir tall_rows; /* those in the taller tiles, which come first */
    Ir sums;
    Ir coordinates;
    Ir slab_taps;
    Ir tap_depth;  /* of one step along the slabs' axis */
    Ir ahead_step; /* for each turn of a tile's innermost loop */
    Ir tile_ahead; /* for all its turns */
} Panels;

static Ir coordinate_at(const Scope *scope, Ir coordinates, Ir row, int axis) {
    const Builder *b = scope->b;
    Ir first = ir_mul(b, row, ir_index(b, scope->emitter->schedule->vector_axis));
    return ir_offset(b, LLVMTypeOf(row), coordinates, ir_add(b, first, ir_index(b, axis)));
}

Scope scope_at_row(const Scope *scope, Ir coordinates, Ir row) {
    Scope inner = *scope;
    for (int axis = 0; axis < scope->emitter->schedule->vector_axis; axis++) {
        Ir slot = coordinate_at(scope, coordinates, row, axis);
        inner = scope_at(&inner, axis, ir_load(scope->b, LLVMTypeOf(row), slot, sizeof(int64_t)));
    }
    return inner;
}

/* Rows past the end repeat the last one, and are never stored. */
static void list_coordinates(Scope *scope, const Panels *panels, Range rows) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Ir listed = ir_add(b, panels->rows, ir_index(b, schedule->items));
    Loop row = ir_loop(b, ir_index(b, 0), listed, ir_index(b, 1));
    Scope inner = scope_nested(scope);
    Ir rest = ir_min(b, ir_add(b, rows.begin, row.index), ir_sub(b, rows.end, ir_index(b, 1)));
    for (int axis = schedule->row_axis; axis >= 0; axis--) {
        Ir extent = emit_volume(&inner, BIT(axis));
        Ir coordinate = axis == 0 ? rest : LLVMBuildURem(b->at, rest, extent, "");
        LLVMBuildStore(b->at, coordinate,
                       coordinate_at(scope, panels->coordinates, row.index, axis));
        rest = LLVMBuildUDiv(b->at, rest, extent, "");
    }
    ir_end_loop(b, row);
}

static void finish_rows(const Scope *scope, const Panels *panels, Range rows, Ir sums) {
    const Builder *b = scope->b;
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    Scope inner = scope_at_row(scope, panels->coordinates, row.index);
    Ir slot = ir_offset(b, panels->vector, sums, ir_sub(b, row.index, rows.begin));
    inner.vectors[panels->dot] = ir_load(b, panels->vector, slot, 1);
    emit_effects(&inner, AFTER_PASSES);
    ir_end_loop(b, row);
}

static void call_tile(const Builder *b, const Panels *panels, Ir is_tall, Ir *arguments) {
    IrType type = LLVMGlobalGetValueType(panels->tile_functions[0]);
    Branch branch = ir_if(b, is_tall);
    LLVMBuildCall2(b->at, type, panels->tile_functions[1], arguments, PANEL_PARAMETERS, "");
    ir_else(b, &branch);
    LLVMBuildCall2(b->at, type, panels->tile_functions[0], arguments, PANEL_PARAMETERS, "");
    ir_end_if(b, branch);
}

Scope panel_scope_at_slab(const Scope *block, Ir first_tap) {
    const Kernel *kernel = block->emitter->kernel;
    Scope start = *block;
    for (int axis = kernel->outer_count + 1; axis < kernel->axis_count; axis++) {
        start = scope_at(&start, axis,
                         axis == panel_slab_axis(kernel) ? first_tap : ir_index(block->b, 0));
    }
    return start;
}

typedef struct {
    Range taps;
    Ir is_last;
} Slab;

static Ir address_after(const Scope *scope, const Panels *panels, Slab slab) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Scope start = panel_scope_at_slab(scope, slab.taps.begin);
    const Value *weight = kernel_value(kernel, kernel_value(kernel, panels->dot)->args[0]);
    Ir lines = ir_mul(b, ir_sub(b, slab.taps.end, slab.taps.begin), panels->tap_depth);
    return ir_offset(b, panels->vector, emit_pointer(&start, weight), lines);
}

static void sweep_rows(const Scope *scope, const Panels *panels, Slab slab) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Ir zero = ir_index(b, 0);
    Ir block = scope->axes[kernel->outer_count];
    Ir is_only = ir_and(b, slab.is_last, ir_equal(b, ir_add(b, block, slab.taps.begin), zero));
    Ir ahead = ir_variable(b, ir_pointer_type(b));
    LLVMBuildStore(b->at, address_after(scope, panels, slab), ahead);

    Loop tile = ir_loop(b, zero, panels->rows, NULL);
    Ir is_tall = ir_less(b, tile.index, panels->tall_rows);
    tile.step = ir_select(b, is_tall, ir_index(b, kernel->schedule.items),
                          ir_index(b, kernel->schedule.items - 1));
    /* With one slab, every tile reuses the same, hot, lines. */
    Ir sums = ir_offset(b, panels->vector, panels->sums, ir_select(b, is_only, zero, tile.index));
    Ir arguments[] = {[PANEL_ARGUMENTS] = LLVMGetParam(b->function, 0),
                      [PANEL_COORDINATES] =
                          coordinate_at(scope, panels->coordinates, tile.index, 0),
                      [PANEL_FILTER] = scope->axes[kernel->schedule.vector_axis],
                      [PANEL_BLOCK_INDEX] = block,
                      [PANEL_FIRST_TAP] = slab.taps.begin,
                      [PANEL_END_TAP] = slab.taps.end,
                      [PANEL_SUMS] = sums,
                      [PANEL_AHEAD] = ir_get(b, ahead),
                      [PANEL_AHEAD_STEP] = panels->ahead_step};
    call_tile(b, panels, is_tall, arguments);
    LLVMBuildStore(
        b->at, ir_offset(b, ir_memory_type(b, TJ_U8), arguments[PANEL_AHEAD], panels->tile_ahead),
        ahead);

    Branch is_last = ir_if(b, slab.is_last);
    Ir end = ir_min(b, ir_add(b, tile.index, tile.step), panels->rows);
    finish_rows(scope, panels, (Range){tile.index, end}, sums);
    ir_end_if(b, is_last);
    ir_end_loop(b, tile);
}

static uint32_t slab_axes(const Kernel *kernel) {
    return panel_slab_axis(kernel) == NO_AXIS ? 0 : BIT(panel_slab_axis(kernel));
}

/* With no blocks, one slab of no taps leaves zeros to store. */
static void emit_panel(Scope *scope, void *context) {
    const Panels *panels = context;
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Ir zero = ir_index(b, 0);
    Ir one = ir_index(b, 1);
    Ir blocks = emit_volume(scope, BIT(kernel->outer_count));
    Ir taps = emit_volume(scope, slab_axes(kernel));
    taps = ir_select(b, ir_less(b, zero, blocks), taps, zero);

    Loop block = ir_loop(b, zero, ir_max(b, blocks, one), one);
    Scope inner = scope_at(scope, kernel->outer_count, block.index);
    Loop first = ir_loop(b, zero, ir_max(b, taps, one), panels->slab_taps);
    Slab slab = {.taps = {first.index, ir_min(b, ir_add(b, first.index, first.step), taps)}};
    slab.is_last = ir_and(b, ir_equal(b, ir_add(b, block.index, one), block.end),
                          ir_equal(b, slab.taps.end, taps));
    sweep_rows(&inner, panels, slab);
    ir_end_loop(b, first);
    ir_end_loop(b, block);
}

/* The tiles share out the rows, and the fetching of the next slab. */
static void plan_tiles(Scope *scope, Panels *panels, int64_t line_bytes) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Ir taller = ir_index(b, kernel->schedule.items);
    Ir lower = ir_index(b, kernel->schedule.items - 1);
    Ir tiles = LLVMBuildUDiv(b->at, ir_add(b, panels->rows, lower), taller, "");
    panels->tall_rows = ir_mul(b, ir_sub(b, panels->rows, ir_mul(b, tiles, lower)), taller);

    Ir one = ir_index(b, 1);
    panels->tap_depth = emit_volume(scope, kernel_inner_axes(kernel) & ~BIT(kernel->outer_count) &
                                               ~slab_axes(kernel));
    Ir fitting =
        LLVMBuildUDiv(b->at, ir_index(b, PANEL_DEPTH), ir_max(b, panels->tap_depth, one), "");
    panels->slab_taps = ir_max(b, ir_min(b, fitting, emit_volume(scope, slab_axes(kernel))), one);
    Ir depth = ir_mul(b, panels->slab_taps, panels->tap_depth);
    Ir turn = ir_index(b, panel_turn_channels(kernel));
    Ir turn_bytes = ir_mul(b, turn, ir_index(b, line_bytes));
    Ir share =
        LLVMBuildUDiv(b->at, ir_add(b, turn_bytes, ir_sub(b, tiles, ir_index(b, 1))), tiles, "");
    panels->ahead_step = ir_min(b, share, ir_index(b, panel_turn_prefetch(kernel)));
    panels->tile_ahead = ir_mul(b, panels->ahead_step, LLVMBuildUDiv(b->at, depth, turn, ""));
}

void emit_panels(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Range rows = tile[schedule->row_axis];
    Panels panels = {.dot = kernel_find(kernel, OP_DOT), .rows = ir_sub(b, rows.end, rows.begin)};
    tj_dtype dtype = kernel_value(kernel, panels.dot)->dtype;
    panels.vector = LLVMVectorType(ir_register_type(b, dtype), (unsigned)schedule->lanes);
    panels.tile_functions[0] = define_panel_tile(scope, schedule->items - 1);
    panels.tile_functions[1] = define_panel_tile(scope, schedule->items);
    panels.sums = scope->emitter->scratch;
    panels.coordinates = ir_offset(b, panels.vector, panels.sums,
                                   ir_add(b, panels.rows, ir_index(b, schedule->items)));
    plan_tiles(scope, &panels, schedule->lanes * (int64_t)tj_dtype_size(dtype));
    list_coordinates(scope, &panels, rows);
    emit_vector_loop(scope, tile[schedule->vector_axis], emit_panel, &panels);
}
