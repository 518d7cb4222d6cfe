/* A square block of distances, in register tiles. For short rows a vector holds one coordinate of
 * several rows of y, from packed panels. For long ones it runs along a row, and nothing is packed.
 */
#include "codegen/cpu/metric.h"

enum {
    MAX_TILE_COLUMNS = 4,
    SLAB_BYTES = 8192 /* of a row, so that a block's rows stay in the second-level cache */
};

typedef struct {
    const Unit *unit;
    Range rows;
    Range columns;
    Ir x; /* this matrix of each */
    Ir y;
    Ir is_condensed;
} Square;

typedef struct {
    int columns;
    Ir sums[MAX_METRIC_ROWS][MAX_TILE_COLUMNS];
    Ir x_rows[MAX_METRIC_ROWS];
    Ir y_rows[MAX_TILE_COLUMNS];
} Tile;

/* A triangle is folded into a rectangle: each row of blocks is followed by a short one from the
 * bottom. */
static Square square_of(const Metric *m, const Unit *unit, int64_t side) {
    const Builder *b = m->b;
    Ir across = FIELD(m, across);
    Ir zero = ir_index(b, 0);
    Ir width = ir_add(b, across, FIELD(m, is_condensed));
    Ir row = LLVMBuildUDiv(b->at, unit->block, width, "");
    Ir column = LLVMBuildURem(b->at, unit->block, width, "");
    Ir shifted = ir_add(b, column, ir_mul(b, row, FIELD(m, is_condensed)));
    Ir is_upper = ir_less(b, shifted, across);
    row = ir_select(b, is_upper, row, ir_sub(b, plus(m, across, -1), row));
    column = ir_select(b, is_upper, shifted, plus(m, column, -1));
    Ir first_x = ir_mul(b, unit->matrix, FIELD(m, rows));
    Ir first_y = ir_mul(b, unit->matrix, FIELD(m, columns));
    return (Square){unit,
                    piece_of(m, row, ir_index(b, side), FIELD(m, rows)),
                    piece_of(m, column, ir_index(b, side), FIELD(m, columns)),
                    element_at(m, FIELD(m, x), first_x, FIELD(m, depth), zero),
                    element_at(m, FIELD(m, y), first_y, FIELD(m, depth), zero),
                    ir_less(b, zero, FIELD(m, is_condensed))};
}

static Ir first_column(const Metric *m, const Square *square, Ir row) {
    Ir past_diagonal = ir_max(m->b, square->columns.begin, plus(m, row, 1));
    return ir_select(m->b, square->is_condensed, past_diagonal, square->columns.begin);
}

/* The row's tiles, of `width` columns each. */
static Loop loop_over_tiles(const Metric *m, const Square *square, Ir row, int64_t width) {
    Ir aligned = ir_and(m->b, first_column(m, square, row), ir_index(m->b, -width));
    return ir_loop(m->b, aligned, square->columns.end, ir_index(m->b, width));
}

/* A row past the end repeats the last one, and its results are never stored. */
static Ir row_of(const Metric *m, Ir matrix, Range rows, Ir row) {
    Ir clamped = ir_min(m->b, row, plus(m, rows.end, -1));
    return element_at(m, matrix, clamped, FIELD(m, depth), ir_index(m->b, 0));
}

static Tile start_tile(const Metric *m, const Square *square, Ir row, int columns) {
    Tile tile = {.columns = columns};
    for (int r = 0; r < m->tile_rows; r++) {
        tile.x_rows[r] = row_of(m, square->x, square->rows, plus(m, row, r));
        for (int c = 0; c < columns; c++) {
            tile.sums[r][c] = ir_variable(m->b, m->vector);
            LLVMBuildStore(m->b->at, LLVMConstNull(m->vector), tile.sums[r][c]);
        }
    }
    return tile;
}

static void add_to_row(const Metric *m, const Tile *tile, int row, Ir x, const Ir *ys) {
    for (int c = 0; c < tile->columns; c++) {
        Ir sum = tile->sums[row][c];
        LLVMBuildStore(m->b->at, add_term(m, ir_get(m->b, sum), ir_sub(m->b, x, ys[c])), sum);
    }
}

/* Sums wait in the scratch, where row 0 is `first_row`. */
static Ir sum_at(const Metric *m, const Square *square, Ir first_row, Ir row, Ir column) {
    const Builder *b = m->b;
    return element_at(m, m->scope->emitter->scratch, ir_sub(b, row, first_row),
                      ir_index(b, PANEL_BLOCK), ir_sub(b, column, square->columns.begin));
}

/* Both point to where column 0 would be. */
typedef struct {
    Ir sums;
    Ir results;
} Delivery;

static void deliver_vector(const Metric *m, Ir column, Ir mask, const void *context) {
    const Builder *b = m->b;
    const Delivery *row = context;
    Ir sum =
        emit_masked_load(m->scope, m->dtype, ir_offset(b, m->element, row->sums, column), mask);
    Ir is_partial = ir_less(b, ir_index(b, 1), FIELD(m, parts));
    Ir result = ir_offset(b, m->element, row->results, column);
    store_lanes(m, ir_select(b, is_partial, sum, root_of(m, sum)), result, mask);
}

static void deliver_rows(const Metric *m, const Square *square, Range rows) {
    const Builder *b = m->b;
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    Ir twice_left_out = ir_mul(b, plus(m, row.index, 1), plus(m, row.index, 2));
    Ir left_out = LLVMBuildLShr(b->at, twice_left_out, ir_index(b, 1), "");
    Ir shift = ir_sub(b, ir_index(b, 0), ir_mul(b, left_out, FIELD(m, is_condensed)));
    Ir line = ir_add(b, ir_mul(b, square->unit->matrix, FIELD(m, rows)), row.index);
    Delivery delivery = {sum_at(m, square, rows.begin, row.index, ir_index(b, 0)),
                         element_at(m, square->unit->destination, line, FIELD(m, columns), shift)};
    Range columns = {first_column(m, square, row.index), square->columns.end};
    for_each_vector(m, columns, deliver_vector, &delivery);
    ir_end_loop(b, row);
}

/* ---- Short rows. */

/* [depth][width], for the columns from this one on. */
static Ir panel_at(const Metric *m, const Square *square, Ir column) {
    return element_at(m, m->scope->emitter->scratch, ir_sub(m->b, column, square->columns.begin),
                      FIELD(m, depth), ir_index(m->b, (int64_t)MAX_METRIC_ROWS * PANEL_BLOCK));
}

static void pack_panels(const Metric *m, const Square *square, int64_t width) {
    enum {
        ROWS_AT_ONCE = 4
    };
    const Builder *b = m->b;
    Ir padded_end = ir_and(b, plus(m, square->columns.end, width - 1), ir_index(b, -width));
    Loop column = ir_loop(b, square->columns.begin, padded_end, ir_index(b, ROWS_AT_ONCE));
    Ir panel = panel_at(m, square, ir_and(b, column.index, ir_index(b, -width)));
    Ir lane = ir_and(b, column.index, ir_index(b, width - 1));
    Ir rows[ROWS_AT_ONCE];
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
        rows[i] = row_of(m, square->y, square->columns, plus(m, column.index, i));
    }
    Loop k = ir_loop(b, ir_index(b, 0), FIELD(m, depth), ir_index(b, 1));
    Ir packed = LLVMGetPoison(LLVMVectorType(m->element, ROWS_AT_ONCE));
    for (int i = 0; i < ROWS_AT_ONCE; i++) {
        Ir value = ir_load(b, m->element, ir_offset(b, m->element, rows[i], k.index), 1);
        packed = LLVMBuildInsertElement(b->at, packed, value, ir_index(b, i), "");
    }
    ir_store(b, packed, element_at(m, panel, k.index, ir_index(b, width), lane), 1);
    ir_end_loop(b, k);
    ir_end_loop(b, column);
}

static void sum_with_panel(const Metric *m, const Square *square, Ir row, Ir column) {
    const Builder *b = m->b;
    Tile tile = start_tile(m, square, row, PANEL_VECTORS);
    Ir panel = panel_at(m, square, column);
    Ir width = ir_index(b, (int64_t)PANEL_VECTORS * m->lanes);
    Loop k = ir_loop(b, ir_index(b, 0), FIELD(m, depth), ir_index(b, 1));
    Ir ys[MAX_TILE_COLUMNS] = {NULL};
    for (int64_t v = 0; v < PANEL_VECTORS; v++) {
        ys[v] = load_vector(m, element_at(m, panel, k.index, width, ir_index(b, v * m->lanes)));
    }
    for (int r = 0; r < m->tile_rows; r++) {
        add_to_row(m, &tile, r, load_splat(m, ir_offset(b, m->element, tile.x_rows[r], k.index)),
                   ys);
    }
    ir_end_loop(b, k);
    for (int r = 0; r < m->tile_rows; r++) {
        for (int64_t v = 0; v < PANEL_VECTORS; v++) {
            Ir sum = sum_at(m, square, row, plus(m, row, r), plus(m, column, v * m->lanes));
            ir_store(b, ir_get(b, tile.sums[r][v]), sum, 1);
        }
    }
}

void emit_distance_tiles(const Metric *m, const Unit *unit) {
    const Builder *b = m->b;
    int64_t width = (int64_t)PANEL_VECTORS * m->lanes;
    Square square = square_of(m, unit, PANEL_BLOCK);
    pack_panels(m, &square, width);
    Loop row = ir_loop(b, square.rows.begin, square.rows.end, ir_index(b, m->tile_rows));
    Loop column = loop_over_tiles(m, &square, row.index, width);
    sum_with_panel(m, &square, row.index, column.index);
    ir_end_loop(b, column);
    deliver_rows(m, &square, stretch_of(m, square.rows, row.index, m->tile_rows));
    ir_end_loop(b, row);
}

/* ---- Long rows. */

/* Lanes that are masked out differ by 0, which adds nothing in any norm. */
static void add_along_rows(const Metric *m, Ir k, Ir mask, const void *context) {
    const Tile *tile = context;
    Ir ys[MAX_TILE_COLUMNS] = {NULL};
    for (int c = 0; c < tile->columns; c++) {
        Ir y = ir_offset(m->b, m->element, tile->y_rows[c], k);
        ys[c] = emit_masked_load(m->scope, m->dtype, y, mask);
    }
    for (int r = 0; r < m->tile_rows; r++) {
        Ir x = ir_offset(m->b, m->element, tile->x_rows[r], k);
        add_to_row(m, tile, r, emit_masked_load(m->scope, m->dtype, x, mask), ys);
    }
}

/* Joins each even lane of x and then y with its neighbour, for the first `count` such pairs. */
static Ir join_neighbours(const Metric *m, Ir x, Ir y, int count) {
    int even[MAX_LANES];
    int odd[MAX_LANES];
    for (int i = 0; i < count; i++) {
        even[i] = 2 * i;
        odd[i] = 2 * i + 1;
    }
    return join_sums(m, ir_shuffle(m->b, x, y, even, count), ir_shuffle(m->b, x, y, odd, count));
}

/* One lane for each of the tile's columns. */
static Ir totals_of_row(const Metric *m, const Tile *tile, int row) {
    Ir sums[MAX_TILE_COLUMNS] = {NULL};
    for (int c = 0; c < tile->columns; c++) {
        sums[c] = ir_get(m->b, tile->sums[row][c]);
    }
    for (int count = tile->columns / 2; count > 0; count /= 2) {
        for (int64_t c = 0; c < count; c++) {
            sums[c] = join_neighbours(m, sums[2 * c], sums[2 * c + 1], m->lanes);
        }
    }
    for (int lanes = m->lanes / 2; lanes >= tile->columns; lanes /= 2) {
        sums[0] = join_neighbours(m, sums[0], sums[0], lanes);
    }
    return sums[0];
}

static int dot_columns(const Metric *m) {
    return (int)min_i64(m->lanes, m->op == OP_POW ? 2 : MAX_TILE_COLUMNS);
}

/* The columns are the more, so it is they that stay in the first-level cache. */
static void sum_slab(const Metric *m, const Square *square, Range slab, Ir is_first) {
    const Builder *b = m->b;
    Loop column = loop_over_tiles(m, square, square->rows.begin, dot_columns(m));
    Ir at_diagonal = ir_min(b, square->rows.end, plus(m, column.index, dot_columns(m) - 1));
    Ir rows_end = ir_select(b, square->is_condensed, at_diagonal, square->rows.end);
    Loop row = ir_loop(b, square->rows.begin, rows_end, ir_index(b, m->tile_rows));
    Tile tile = start_tile(m, square, row.index, dot_columns(m));
    for (int c = 0; c < tile.columns; c++) {
        tile.y_rows[c] = row_of(m, square->y, square->columns, plus(m, column.index, c));
    }
    for_each_vector(m, slab, add_along_rows, &tile);
    for (int r = 0; r < m->tile_rows; r++) {
        Ir totals = totals_of_row(m, &tile, r);
        Ir sums = sum_at(m, square, square->rows.begin, plus(m, row.index, r), column.index);
        Ir earlier = ir_load(b, LLVMTypeOf(totals), sums, 1);
        earlier = ir_select(b, is_first, ir_real(totals, 0), earlier);
        ir_store(b, join_sums(m, earlier, totals), sums, 1);
    }
    ir_end_loop(b, row);
    ir_end_loop(b, column);
}

void emit_distance_dots(const Metric *m, const Unit *unit) {
    const Builder *b = m->b;
    int64_t slab_length = SLAB_BYTES / (int64_t)tj_dtype_size(m->dtype);
    Square square = square_of(m, unit, DOT_BLOCK);
    Range part = piece_of(m, unit->part, FIELD(m, part_length), FIELD(m, depth));
    Loop slab = ir_loop(b, part.begin, part.end, ir_index(b, slab_length));
    sum_slab(m, &square, stretch_of(m, part, slab.index, slab_length),
             ir_equal(b, slab.index, part.begin));
    ir_end_loop(b, slab);
    deliver_rows(m, &square, square.rows);
}
