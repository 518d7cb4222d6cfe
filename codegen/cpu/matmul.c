/* The matrix product.
 *
 * A task's block of the result is summed a slab of the depth at a time. For each panel of the
 * factor that varies along the columns, all the block's rows pass over it while it is in cache, and
 * fetch the next panel meanwhile. Each register tile of sums goes through scratch memory to the
 * rest of the kernel, the epilogue, as soon as it is whole. */
#include "codegen/cpu/product.h"

/* A shallower tile is over before a line that it asks for can arrive. */
enum {
    DEPTH_OF_A_MISS = 16
};

/* Where the tiles find a panel. */
typedef struct {
    Ir start;
    Ir step;
    Ir sums;
    /* The next panel, in the factor's own memory. The first few tiles each fetch a share of it. */
    Ir ahead;
    Ir ahead_step;
    Ir share_bytes;
    Ir share_count;
} Panel;

typedef struct {
    Product p;
    Range block_columns;
    Ir width; /* of a panel */
    Ir most_rows;
    PackedRows rows;
    Ir packed_rows; /* scratch memory */
} Matmul;

static tj_dtype panel_dtype(const Product *p) {
    return p->schedule->panels == PANELS_PREPACKED ? p->column_factor->dtype : p->dtype;
}

static void multiply_rows(const Scope *scope, const Matmul *m, RegisterTile tile, Ir first_row,
                          int count) {
    const Builder *b = m->p.b;
    tile.row_count = count;
    Ir last_row = ir_sub(b, m->p.rows.end, ir_index(b, 1));
    /* Rows past the end repeat the last one, and are never stored. */
    for (int r = 0; r < (m->rows.is_tiled ? 1 : count); r++) {
        Ir row = ir_min(b, ir_add(b, first_row, ir_index(b, r)), last_row);
        tile.rows[r] = packed_row_at(&m->p, &m->rows, row);
    }
    tile.has_whole_turns = has_constant_multiple(scope, m->p.depth_axis, TILE_TURN);
    emit_register_tile(b, tile);
}

/* A tile with no share fetches one line that is already there, again and again. */
static void share_out_fetching(const Matmul *m, const Panel *panel, Ir position,
                               RegisterTile *tile) {
    const Builder *b = m->p.b;
    Ir has_share = ir_less(b, position, panel->share_count);
    Ir skipped = ir_mul(b, position, panel->share_bytes);
    Ir share = ir_offset(b, ir_memory_type(b, TJ_U8), panel->ahead, skipped);
    tile->ahead = ir_select(b, has_share, share, panel->sums);
    tile->ahead_step = ir_select(b, has_share, panel->ahead_step, ir_index(b, 0));
}

static RegisterTile describe_tile(const Matmul *m, const Panel *panel, Ir first_row) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    Ir zero = ir_index(b, 0);
    Ir line = ir_sub(b, first_row, p->rows.begin);
    /* With one slab deep enough for all, every tile reuses the same, hot, sums. */
    Ir is_deep = ir_less(b, p->slab_depth, p->full_depth);
    RegisterTile tile = {
        .vectors = p->schedule->panel_vectors,
        .lanes = p->schedule->lanes,
        .dtype = p->dtype,
        .row_dtype = m->rows.dtype,
        .panel_dtype = panel_dtype(p),
        .depth = ir_sub(b, p->depth.end, p->depth.begin),
        .row_step = m->rows.step,
        .panel = panel->start,
        .panel_step = ir_mul(b, panel->step, ir_index(b, (int64_t)tj_dtype_size(panel_dtype(p)))),
        .sums_pitch = m->width,
        .adds = ir_less(b, zero, p->depth.begin)};
    tile.sums = ir_select(b, is_deep, product_vector_at(p, panel->sums, line, zero), p->sums);
    Ir position = LLVMBuildUDiv(b->at, line, ir_index(b, p->schedule->items), "");
    share_out_fetching(m, panel, position, &tile);
    return tile;
}

/* Gives the number of rows that the tile took. */
static Ir multiply_some_rows(const Scope *scope, const Matmul *m, RegisterTile tile, Ir first_row) {
    const Builder *b = m->p.b;
    const Schedule *schedule = m->p.schedule;
    int items = schedule->items;
    if (items <= SHORT_TILE_ROWS || has_constant_multiple(scope, schedule->row_axis, items)) {
        multiply_rows(scope, m, tile, first_row, items);
        return ir_index(b, items);
    }
    /* Two short tiles may do for what would take a tall and a short one. */
    Ir left = ir_sub(b, m->p.rows.end, first_row);
    Ir is_tall = ir_less(b, ir_index(b, SHORT_TILE_ROWS), left);
    if (!m->rows.is_tiled) {
        Ir suits = LLVMBuildOr(b->at, ir_less(b, left, ir_index(b, items + 1)),
                               ir_less(b, ir_index(b, (int64_t)2 * SHORT_TILE_ROWS), left), "");
        is_tall = ir_and(b, is_tall, suits);
    }
    Branch branch = ir_if(b, is_tall);
    multiply_rows(scope, m, tile, first_row, items);
    ir_else(b, &branch);
    multiply_rows(scope, m, tile, first_row, SHORT_TILE_ROWS);
    ir_end_if(b, branch);
    return ir_select(b, is_tall, ir_index(b, items), ir_index(b, SHORT_TILE_ROWS));
}

static Ir multiply_next_rows(const Scope *scope, const Matmul *m, RegisterTile tile, Ir first_row) {
    const Builder *b = m->p.b;
    if (!m->p.schedule->takes_one_row) {
        return multiply_some_rows(scope, m, tile, first_row);
    }
    Ir height = ir_variable(b, LLVMTypeOf(first_row));
    Scope own = scope_nested(scope);
    Branch is_one =
        ir_if(b, ir_equal(b, emit_volume(&own, BIT(m->p.schedule->row_axis)), ir_index(b, 1)));
    multiply_rows(scope, m, tile, first_row, 1);
    LLVMBuildStore(b->at, ir_index(b, 1), height);
    ir_else(b, &is_one);
    LLVMBuildStore(b->at, multiply_some_rows(scope, m, tile, first_row), height);
    ir_end_if(b, is_one);
    return ir_get(b, height);
}

static void sweep_rows(const Scope *scope, const Matmul *m, const Panel *panel) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    Loop rows = ir_loop(b, p->rows.begin, p->rows.end, NULL);
    RegisterTile tile = describe_tile(m, panel, rows.index);
    Ir finishes = ir_equal(b, p->depth.end, p->full_depth);
    Ir reach = ir_min(b, ir_add(b, rows.index, ir_index(b, p->schedule->items)), p->rows.end);
    Ir has_time = ir_less(b, ir_index(b, DEPTH_OF_A_MISS), tile.depth);
    fetch_for_epilogue(
        scope, p,
        (Range){rows.index, ir_select(b, ir_and(b, finishes, has_time), reach, rows.index)});
    rows.step = multiply_next_rows(scope, m, tile, rows.index);

    Branch is_last = ir_if(b, finishes);
    Range done = {rows.index, ir_min(b, ir_add(b, rows.index, rows.step), p->rows.end)};
    int lanes = p->schedule->epilogue_lanes;
    Scope wide =
        scope_with_lanes(scope, lanes, lanes > p->schedule->lanes ? p->schedule->lanes : 0);
    finish_rows(&wide, p, done, (Epilogue){p, tile.sums, p->columns.begin}, p->columns);
    ir_end_if(b, is_last);
    ir_end_loop(b, rows);
}

/* Where a panel's slab begins in the column factor. */
static Ir panel_source(const Scope *scope, const Matmul *m, Ir column, Ir step) {
    const Product *p = &m->p;
    if (p->schedule->panels != PANELS_PREPACKED) {
        return factor_pointer(scope, p, p->column_factor, column, step);
    }
    Ir start = factor_pointer(scope, p, p->column_factor, column, ir_index(p->b, 0));
    return ir_offset(p->b, ir_memory_type(p->b, p->column_factor->dtype), start,
                     ir_mul(p->b, step, m->width));
}

/* After the block's last panel comes its next slab, and then, most likely, the next block. */
static void look_ahead(const Scope *scope, const Matmul *m, Panel *panel) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    Ir next_column = ir_add(b, p->columns.begin, m->width);
    Ir is_inside = ir_less(b, next_column, m->block_columns.end);
    Ir goes_deeper = ir_less(b, p->depth.end, p->full_depth);
    Ir column = ir_select(b, goes_deeper, m->block_columns.begin, next_column);
    Ir step = ir_select(b, goes_deeper, p->depth.end, ir_index(b, 0));
    panel->ahead = panel_source(scope, m, ir_select(b, is_inside, next_column, column),
                                ir_select(b, is_inside, p->depth.begin, step));
}

/* A tile fetches a step's worth of a panel in each turn. Where the panel's columns lie apart, it
 * follows one of those instead. */
static void choose_shares(const Scope *scope, const Matmul *m, Panel *panel) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    const Value *factor = p->column_factor;
    bool is_prepacked = p->schedule->panels == PANELS_PREPACKED;
    bool is_by_lines = !is_prepacked && (factor->unit_axes & BIT(p->schedule->vector_axis));
    Ir bytes = ir_index(b, (int64_t)tj_dtype_size(factor->dtype));
    Ir depth = ir_sub(b, p->depth.end, p->depth.begin);
    Ir turn = ir_index(b, TILE_TURN);
    panel->ahead_step =
        ir_mul(b, is_by_lines ? factor_stride(scope, factor, p->depth_axis) : m->width, bytes);
    panel->share_bytes = ir_mul(b, LLVMBuildUDiv(b->at, depth, turn, ""), panel->ahead_step);
    panel->share_count = turn;
    if (!is_prepacked && !is_by_lines) {
        Ir pitch = factor_stride(scope, factor, p->schedule->vector_axis);
        Ir is_apart = ir_less(b, depth, pitch);
        panel->ahead_step = ir_select(b, is_apart, ir_mul(b, turn, bytes), panel->ahead_step);
        panel->share_bytes = ir_select(b, is_apart, ir_mul(b, pitch, bytes), panel->share_bytes);
        panel->share_count = ir_select(b, is_apart, m->width, panel->share_count);
    }
}

/* A copy does not pay for a few rows, nor for a panel whose lines already lie close together. */
static Ir suits_in_place(const Scope *scope, const Matmul *m, Ir stride) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    Ir is_close = ir_less(
        b, stride, ir_add(b, ir_mul(b, m->width, ir_index(b, CLOSE_PANELS)), ir_index(b, 1)));
    Scope own = scope_nested(scope);
    Ir rows = emit_volume(&own, BIT(p->schedule->row_axis));
    Ir has_few_rows = ir_less(b, rows, ir_index(b, FEW_MATMUL_ROWS + 1));
    Ir is_whole = ir_equal(b, ir_sub(b, p->columns.end, p->columns.begin), m->width);
    return ir_and(b, is_whole, LLVMBuildOr(b->at, is_close, has_few_rows, ""));
}

static Panel prepare_panel(const Scope *scope, const Matmul *m) {
    const Product *p = &m->p;
    const Builder *b = p->b;
    Panel panel = {.start = p->panel, .step = m->width};
    Ir source = panel_source(scope, m, p->columns.begin, p->depth.begin);
    if (p->schedule->panels == PANELS_PREPACKED) {
        panel.start = source;
    } else if (p->schedule->panels == PANELS_COPIED) {
        pack_panel(scope, p);
    } else {
        Ir stride = factor_stride(scope, p->column_factor, p->depth_axis);
        Ir stays = suits_in_place(scope, m, stride);
        Branch moves = ir_if(b, LLVMBuildNot(b->at, stays, ""));
        pack_panel(scope, p);
        ir_end_if(b, moves);
        panel.start = ir_select(b, stays, source, panel.start);
        panel.step = ir_select(b, stays, stride, panel.step);
    }
    Ir earlier_columns = ir_sub(b, p->columns.begin, m->block_columns.begin);
    panel.sums = ir_offset(b, ir_register_type(b, p->dtype), p->sums,
                           ir_mul(b, earlier_columns, m->most_rows));
    look_ahead(scope, m, &panel);
    choose_shares(scope, m, &panel);
    return panel;
}

/* Scratch memory holds a panel, the packed rows and the sums, as schedule_matmul.c counts them. */
static Matmul describe_matmul(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const Schedule *schedule = &kernel->schedule;
    Matmul m = {describe_product(scope, tile), .block_columns = tile[schedule->vector_axis]};
    IrType element = ir_register_type(b, m.p.dtype);
    m.width = ir_index(b, (int64_t)schedule->panel_vectors * schedule->lanes);
    m.most_rows = emit_scalar(scope, kernel->tile_values[schedule->row_axis]);
    m.p.slab_depth = emit_scalar(scope, kernel->tile_values[m.p.depth_axis]);
    m.p.panel = m.packed_rows = m.p.sums = scope->emitter->scratch;
    if (schedule->panels != PANELS_PREPACKED) {
        m.packed_rows = ir_offset(b, element, m.p.panel, ir_mul(b, m.p.slab_depth, m.width));
    }
    m.p.sums = ir_offset(b, element, m.packed_rows, packed_rows_size(&m.p, m.most_rows));
    return m;
}

void emit_matmul(Scope *scope, const Range *tile) {
    const Builder *b = scope->b;
    Matmul m = describe_matmul(scope, tile);
    Product *p = &m.p;

    /* A product with no depth still has zeros to store. */
    Loop slab = ir_loop(b, ir_index(b, 0), ir_max(b, p->full_depth, ir_index(b, 1)), p->slab_depth);
    p->depth = (Range){slab.index, ir_min(b, ir_add(b, slab.index, slab.step), p->full_depth)};
    m.rows = pack_rows(scope, p, m.packed_rows);

    Loop first = ir_loop(b, m.block_columns.begin, m.block_columns.end, m.width);
    p->columns =
        (Range){first.index, ir_min(b, ir_add(b, first.index, m.width), m.block_columns.end)};
    Panel panel = prepare_panel(scope, &m);
    sweep_rows(scope, &m, &panel);
    ir_end_loop(b, first);
    ir_end_loop(b, slab);
}

Ir join_matmul_tasks(Scope *scope, Range *tile, Ir available) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    int axis = kernel->schedule.vector_axis;
    if (axis != kernel->outer_count - 1) {
        return ir_index(b, 1);
    }
    Ir step = emit_scalar(scope, kernel->tile_values[axis]);
    Ir area = ir_mul(b, step, emit_scalar(scope, kernel->tile_values[kernel->schedule.row_axis]));
    Ir fitting = LLVMBuildUDiv(b->at, ir_index(b, MATMUL_BLOCK_ELEMENTS), area, "");
    Ir reach = ir_mul(b, ir_max(b, ir_min(b, available, fitting), ir_index(b, 1)), step);
    tile[axis].end = ir_min(b, ir_add(b, tile[axis].begin, reach), emit_volume(scope, BIT(axis)));
    Ir last = ir_sub(b, ir_sub(b, tile[axis].end, tile[axis].begin), ir_index(b, 1));
    return ir_add(b, LLVMBuildUDiv(b->at, last, step, ""), ir_index(b, 1));
}
