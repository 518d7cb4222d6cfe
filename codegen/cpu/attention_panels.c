/* Filling and multiplying the panels of attention_tiles.c. */
#include "codegen/cpu/attention.h"

enum {
    SHORT_TILE = 4,
    TALLEST_TILE = 8
};

Ir in_panel(const Generator *g, Ir panel, Ir row, int64_t vector) {
    Ir pitch = ir_index(g->b, (int64_t)CPU_QUERY_VECTORS * g->lanes);
    return element_at(g, panel, row, pitch, ir_index(g->b, vector * g->lanes));
}

/* ---- Copies. */

typedef struct {
    tj_dtype dtype;
    Ir from;
    Ir to;
} RowCopy;

static void copy_vector(const Generator *g, Ir column, Ir mask, const void *context) {
    const RowCopy *row = context;
    ir_store(g->b, load_widened(g, row->dtype, row->from, column, mask),
             ir_offset(g->b, g->element, row->to, column), 1);
}

void copy_rows(const Generator *g, Matrix from, Range rows, Ir end, Ir columns, Ir to) {
    const Builder *b = g->b;
    Ir pitch = rounded_up(g, columns, CPU_ROW_PADDING);
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    RowCopy copy = {from.dtype, row_at(g, from, ir_min(b, row.index, plus(g, end, -1))),
                    element_at(g, to, ir_sub(b, row.index, rows.begin), pitch, ir_index(b, 0))};
    for_each_vector(g, (Range){ir_index(b, 0), columns}, copy_vector, &copy);
    ir_end_loop(b, row);
}

void transpose_floats(const Generator *g, Ir from, Ir to, Ir rows, Ir columns) {
    const Builder *b = g->b;
    Loop row = ir_loop(b, ir_index(b, 0), rows, ir_index(b, g->lanes));
    Loop column = ir_loop(b, ir_index(b, 0), columns, ir_index(b, g->lanes));
    Ir square[MAX_SQUARE];
    for (int i = 0; i < g->lanes; i++) {
        square[i] =
            load_vector(g, element_at(g, from, plus(g, row.index, i), columns, column.index));
    }
    transpose_square(b, square, g->lanes);
    for (int i = 0; i < g->lanes; i++) {
        ir_store(b, square[i], element_at(g, to, plus(g, column.index, i), rows, row.index), 1);
    }
    ir_end_loop(b, column);
    ir_end_loop(b, row);
}

/* ---- Products. */

static void multiply_tiles(const Generator *g, const PanelProduct *p, Range rows, int height) {
    const Builder *b = g->b;
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, height));
    Ir first = element_at(g, p->factors, row.index, p->row_stride, ir_index(b, 0));
    Ir sums[TALLEST_TILE * CPU_QUERY_VECTORS];
    for (int i = 0; i < height * CPU_QUERY_VECTORS; i++) {
        sums[i] = variable_with(g, LLVMConstNull(g->vector));
    }
    Loop k = ir_loop(b, ir_index(b, 0), p->length, ir_index(b, 1));
    for (int i = 0; i < height * CPU_QUERY_VECTORS; i++) {
        Ir down = ir_index(b, i / CPU_QUERY_VECTORS);
        Ir factor =
            load_splat(g, element_at(g, first, down, p->row_stride, ir_mul(b, k.index, p->step)));
        Ir vector = load_vector(g, in_panel(g, p->panel, k.index, i % CPU_QUERY_VECTORS));
        LLVMBuildStore(b->at, ir_fma(b, factor, vector, ir_get(b, sums[i])), sums[i]);
    }
    ir_end_loop(b, k);
    for (int i = 0; i < height * CPU_QUERY_VECTORS; i++) {
        int v = i % CPU_QUERY_VECTORS;
        Ir place = in_panel(g, p->result, plus(g, row.index, i / CPU_QUERY_VECTORS), v);
        Ir sum = ir_get(b, sums[i]);
        ir_store(b, p->fading ? ir_fma(b, load_vector(g, place), p->fading[v], sum) : sum, place,
                 1);
    }
    ir_end_loop(b, row);
}

/* Tall tiles take as many rows as leave whole short ones. */
void multiply_panel(const Generator *g, const PanelProduct *p, Ir rows) {
    const Builder *b = g->b;
    Ir end = rounded_up(g, rows, SHORT_TILE);
    Ir run = ir_index(b, g->tile_rows % SHORT_TILE ? 2 * g->tile_rows : g->tile_rows);
    Ir middle = ir_sub(b, end, LLVMBuildURem(b->at, end, run, ""));
    multiply_tiles(g, p, (Range){ir_index(b, 0), middle}, g->tile_rows);
    multiply_tiles(g, p, (Range){middle, end}, SHORT_TILE);
}
