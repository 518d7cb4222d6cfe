/* Copies of a matmul's factors in scratch memory, in the order and the dtype that its tiles read.
 */
#include "codegen/cpu/product.h"

Ir factor_pointer(const Scope *scope, const Product *p, const Value *factor, Ir position, Ir step) {
    int axis = factor == p->row_factor ? p->schedule->row_axis : p->schedule->vector_axis;
    Scope line = scope_at(scope, axis, position);
    Scope element = scope_at(&line, p->depth_axis, step);
    return emit_pointer(&element, factor);
}

static Ir address_at(const Scope *scope, const Value *factor, int axis, int64_t position) {
    Scope at = scope_nested(scope);
    for (int other = 0; other < scope->emitter->kernel->axis_count; other++) {
        at = scope_at(&at, other, ir_index(scope->b, other == axis ? position : 0));
    }
    return emit_scalar(&at, factor->args[0]);
}

Ir factor_stride(const Scope *scope, const Value *factor, int axis) {
    if (factor->unit_axes & BIT(axis)) {
        return ir_index(scope->b, 1);
    }
    return ir_sub(scope->b, address_at(scope, factor, axis, 1), address_at(scope, factor, axis, 0));
}

static void pack_vector(const Product *p, Ir loaded, Ir step, Ir vector) {
    Ir slot = product_vector_at(p, p->panel, ir_sub(p->b, step, p->depth.begin), vector);
    LLVMBuildStore(p->b->at, emit_cast(p->b, loaded, p->column_factor->dtype, p->dtype), slot);
}

static Ir first_column(const Product *p, Ir vector) {
    return ir_add(p->b, p->columns.begin, ir_mul(p->b, vector, ir_index(p->b, p->schedule->lanes)));
}

/* A masked load of narrow elements is then a branch for each lane. */
static bool are_masks_dear(const Product *p) {
    return p->column_factor->dtype != p->dtype && !p->b->masks_lanes;
}

static void pack_lines(const Scope *scope, const Product *p, bool is_masked) {
    const Builder *b = p->b;
    Ir masks[MAX_TILE_VECTORS] = {NULL};
    for (int v = 0; v < p->schedule->panel_vectors && is_masked; v++) {
        masks[v] = emit_mask(scope, ir_sub(b, p->columns.end, first_column(p, ir_index(b, v))));
    }
    Loop step = ir_loop(b, p->depth.begin, p->depth.end, ir_index(b, 1));
    Scope line = scope_at(scope, p->depth_axis, step.index);
    for (int v = 0; v < p->schedule->panel_vectors; v++) {
        Scope part = scope_at(&line, p->schedule->vector_axis, first_column(p, ir_index(b, v)));
        part.mask = masks[v];
        pack_vector(p, emit_vector_load(&part, p->column_factor), step.index, ir_index(b, v));
    }
    ir_end_loop(b, step);
}

static void pack_by_lines(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    if (!are_masks_dear(p)) {
        pack_lines(scope, p, true);
        return;
    }
    Ir end = first_column(p, ir_index(b, p->schedule->panel_vectors));
    Branch is_whole = ir_if(b, ir_equal(b, p->columns.end, end));
    pack_lines(scope, p, false);
    ir_else(b, &is_whole);
    pack_lines(scope, p, true);
    ir_end_if(b, is_whole);
}

/* One element at a time. Columns past the end repeat the last one. */
static void pack_leftovers(const Scope *scope, const Product *p, Ir first_step) {
    const Builder *b = p->b;
    Ir width = ir_index(b, (int64_t)p->schedule->panel_vectors * p->schedule->lanes);
    Loop step = ir_loop(b, first_step, p->depth.end, ir_index(b, 1));
    Ir line = product_vector_at(p, p->panel, ir_sub(b, step.index, p->depth.begin), ir_index(b, 0));
    Loop lane = ir_loop(b, ir_index(b, 0), width, ir_index(b, 1));
    Ir column = ir_min(b, ir_add(b, p->columns.begin, lane.index),
                       ir_sub(b, p->columns.end, ir_index(b, 1)));
    Ir source = factor_pointer(scope, p, p->column_factor, column, step.index);
    Ir loaded = ir_load(b, ir_memory_type(b, p->column_factor->dtype), source, 1);
    LLVMBuildStore(b->at, emit_cast(b, loaded, p->column_factor->dtype, p->dtype),
                   ir_offset(b, ir_register_type(b, p->dtype), line, lane.index));
    ir_end_loop(b, lane);
    ir_end_loop(b, step);
}

/* Packs one vector's columns, whose lines it reads side by side, and fetches the next vector's. */
static void pack_squares(const Scope *scope, const Product *p, Ir vector, Ir end) {
    const Builder *b = p->b;
    int lanes = p->schedule->lanes;
    tj_dtype dtype = p->column_factor->dtype;
    IrType element = ir_memory_type(b, dtype);
    Ir starts[MAX_SQUARE];
    for (int lane = 0; lane < lanes; lane++) {
        Ir column = ir_min(b, ir_add(b, first_column(p, vector), ir_index(b, lane)),
                           ir_sub(b, p->columns.end, ir_index(b, 1)));
        starts[lane] = factor_pointer(scope, p, p->column_factor, column, ir_index(b, 0));
    }
    Ir pitch = factor_stride(scope, p->column_factor, p->schedule->vector_axis);
    Ir distance = ir_mul(b, pitch, ir_index(b, lanes));
    bool is_whole = are_masks_dear(p) || has_constant_multiple(scope, p->depth_axis, lanes);

    Loop square = ir_loop(b, p->depth.begin, end, ir_index(b, lanes));
    Ir mask = is_whole ? NULL : emit_mask(scope, ir_sub(b, end, square.index));
    Ir lines[MAX_SQUARE];
    for (int lane = 0; lane < lanes; lane++) {
        lines[lane] =
            emit_masked_load(scope, dtype, ir_offset(b, element, starts[lane], square.index), mask);
        ir_prefetch(b, ir_offset(b, element, starts[lane], ir_add(b, square.index, distance)));
    }
    transpose_square(b, lines, lanes);
    for (int i = 0; i < lanes; i++) {
        pack_vector(p, lines[i], ir_add(b, square.index, ir_index(b, i)), vector);
    }
    ir_end_loop(b, square);
}

/* A slab's depth is a multiple of the lanes, so the panel has room for all of the last square. */
static void pack_by_squares(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    Ir end = p->depth.end;
    if (are_masks_dear(p)) {
        end = ir_and(b, end, ir_index(b, -p->schedule->lanes));
        pack_leftovers(scope, p, end);
    }
    Loop vector =
        ir_loop(b, ir_index(b, 0), ir_index(b, p->schedule->panel_vectors), ir_index(b, 1));
    pack_squares(scope, p, vector.index, end);
    ir_end_loop(b, vector);
}

void pack_panel(const Scope *scope, const Product *p) {
    uint32_t unit_axes = p->column_factor->unit_axes;
    if (!(unit_axes & BIT(p->schedule->vector_axis)) && (unit_axes & BIT(p->depth_axis))) {
        pack_by_squares(scope, p);
    } else {
        pack_by_lines(scope, p);
    }
}

/* ---- The row factor */

static void copy_elements(const Product *p, Ir from, Ir to, int count) {
    const Builder *b = p->b;
    IrType stored = ir_memory_type(b, p->row_factor->dtype);
    Ir loaded = ir_load(b, count > 1 ? LLVMVectorType(stored, (unsigned)count) : stored, from, 1);
    ir_store(b, emit_cast(b, loaded, p->row_factor->dtype, p->dtype), to, 1);
}

static Ir scratch_at(const Product *p, Ir base, Ir index) {
    return ir_offset(p->b, ir_register_type(p->b, p->dtype), base, index);
}

/* From one row to the next, or from one tile to the next. */
static Ir packed_pitch(const Product *p) {
    Ir lines = ir_add(p->b, p->slab_depth, ir_index(p->b, PACKED_ROW_GAP));
    return p->schedule->rows == ROWS_TILED ? ir_mul(p->b, lines, ir_index(p->b, MAX_TILE_ROWS))
                                           : lines;
}

Ir packed_rows_size(const Product *p, Ir most_rows) {
    const Builder *b = p->b;
    if (p->schedule->rows == ROWS_IN_PLACE) {
        return ir_index(b, 0);
    }
    Ir height = ir_index(b, p->schedule->rows == ROWS_TILED ? p->schedule->items : 1);
    return ir_mul(b, LLVMBuildUDiv(b->at, most_rows, height, ""), packed_pitch(p));
}

static void widen_rows(const Scope *scope, const Product *p, Ir packed) {
    const Builder *b = p->b;
    int lanes = p->schedule->lanes;
    Ir whole_end = ir_and(b, p->depth.end, ir_index(b, -lanes));
    Loop row = ir_loop(b, p->rows.begin, p->rows.end, ir_index(b, 1));
    Ir start =
        ir_sub(b, ir_mul(b, ir_sub(b, row.index, p->rows.begin), packed_pitch(p)), p->depth.begin);
    Range parts[] = {{p->depth.begin, whole_end}, {whole_end, p->depth.end}};
    for (int i = 0; i < LENGTH(parts); i++) {
        int count = i == 0 ? lanes : 1;
        Loop step = ir_loop(b, parts[i].begin, parts[i].end, ir_index(b, count));
        copy_elements(p, factor_pointer(scope, p, p->row_factor, row.index, step.index),
                      scratch_at(p, packed, ir_add(b, start, step.index)), count);
        ir_end_loop(b, step);
    }
    ir_end_loop(b, row);
}

/* Each step of a tile has room for the most rows that a tile can have, and is copied whole, with
 * the first rows of the next tile. Only the last rows go one at a time, and repeat. */
static void tile_rows(const Scope *scope, const Product *p, Ir packed) {
    enum {
        STEPS_AHEAD = 8
    };
    const Builder *b = p->b;
    Ir items = ir_index(b, p->schedule->items);
    Ir most = ir_index(b, MAX_TILE_ROWS);
    Loop step = ir_loop(b, p->depth.begin, p->depth.end, ir_index(b, 1));
    Ir slot = ir_variable(b, ir_pointer_type(b));
    LLVMBuildStore(
        b->at, scratch_at(p, packed, ir_mul(b, ir_sub(b, step.index, p->depth.begin), most)), slot);
    Loop tile = ir_loop(b, p->rows.begin, p->rows.end, items);
    Ir to = ir_get(b, slot);
    Ir later = ir_add(b, step.index, ir_index(b, STEPS_AHEAD));
    ir_prefetch(b, factor_pointer(scope, p, p->row_factor, tile.index, later));

    Branch is_last = ir_if(b, ir_less(b, p->rows.end, ir_add(b, tile.index, most)));
    Loop row = ir_loop(b, ir_index(b, 0), items, ir_index(b, 1));
    Ir source = ir_min(b, ir_add(b, tile.index, row.index), ir_sub(b, p->rows.end, ir_index(b, 1)));
    copy_elements(p, factor_pointer(scope, p, p->row_factor, source, step.index),
                  scratch_at(p, to, row.index), 1);
    ir_end_loop(b, row);
    ir_else(b, &is_last);
    copy_elements(p, factor_pointer(scope, p, p->row_factor, tile.index, step.index), to,
                  MAX_TILE_ROWS);
    ir_end_if(b, is_last);

    LLVMBuildStore(b->at, scratch_at(p, to, packed_pitch(p)), slot);
    ir_end_loop(b, tile);
    ir_end_loop(b, step);
}

PackedRows pack_rows(const Scope *scope, const Product *p, Ir scratch) {
    const Builder *b = p->b;
    if (p->schedule->rows == ROWS_TILED) {
        tile_rows(scope, p, scratch);
        return (PackedRows){p->dtype, scratch, packed_pitch(p), ir_index(b, MAX_TILE_ROWS), true};
    }
    if (p->schedule->rows == ROWS_COPIED) {
        widen_rows(scope, p, scratch);
        return (PackedRows){p->dtype, scratch, packed_pitch(p), ir_index(b, 1), false};
    }
    return (PackedRows){p->row_factor->dtype,
                        factor_pointer(scope, p, p->row_factor, p->rows.begin, p->depth.begin),
                        factor_stride(scope, p->row_factor, p->schedule->row_axis),
                        factor_stride(scope, p->row_factor, p->depth_axis), false};
}

Ir packed_row_at(const Product *p, const PackedRows *rows, Ir row) {
    const Builder *b = p->b;
    Ir height = ir_index(b, rows->is_tiled ? p->schedule->items : 1);
    Ir position = LLVMBuildUDiv(b->at, ir_sub(b, row, p->rows.begin), height, "");
    return ir_offset(b, ir_memory_type(b, rows->dtype), rows->start,
                     ir_mul(b, position, rows->pitch));
}
