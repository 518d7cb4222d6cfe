/* A block of cdist_grad, in register tiles: some lines of the result, each a few vectors wide.
 *
 * A line is a row of x. For each row of y its weight is then one number, and its coordinates fill
 * the vectors. Where rows are short the roles are swapped, and a line is one coordinate of many. */
#include "codegen/cpu/metric.h"

/* The scratch holds these, each SLOPE_BLOCK lines of PANEL_VECTORS vectors. */
typedef enum {
    OWN_VALUES,
    SUMS,
    PACKED_FACTORS,
    PACKED_DISTANCES
} Store;

typedef struct {
    const Metric *m;
    bool across_rows;
    Range lines;
    Range lanes;
    Ir first_own;   /* where this matrix starts in x and in the result */
    Ir first_other; /* its first row of y */
} Patch;

/* What a row of y brings: a number for one line, or a vector for all. */
typedef struct {
    Ir factor; /* a weight, or coordinates */
    Ir distance;
} Share;

static Ir slot(const Metric *m, Store store, Ir line, int64_t vector) {
    Ir start = ir_index(m->b, ((int64_t)store * SLOPE_BLOCK * PANEL_VECTORS + vector) * m->lanes);
    Ir pitch = ir_index(m->b, (int64_t)PANEL_VECTORS * m->lanes);
    return element_at(m, m->scope->emitter->scratch, line, pitch, start);
}

static Ir first_lane(const Patch *patch, int64_t vector) {
    return plus(patch->m, patch->lanes.begin, vector * patch->m->lanes);
}

static Ir mask_of(const Patch *patch, int vector) {
    const Metric *m = patch->m;
    return emit_mask(m->scope, ir_sub(m->b, patch->lanes.end, first_lane(patch, vector)));
}

/* One vector of a line in x or the result, as one pointer or one for each lane. */
static Ir own_vector(const Patch *patch, Ir base, Ir line, int vector) {
    const Metric *m = patch->m;
    const Builder *b = m->b;
    Ir matrix = ir_offset(b, m->element, base, patch->first_own);
    if (!patch->across_rows) {
        return element_at(m, matrix, line, FIELD(m, depth), first_lane(patch, vector));
    }
    Ir steps = ir_mul(b, ir_lane_numbers(LLVMTypeOf(line), m->lanes),
                      ir_splat(b, FIELD(m, depth), m->lanes));
    Ir first = element_at(m, matrix, first_lane(patch, vector), FIELD(m, depth), line);
    return ir_offset(b, m->element, first, steps);
}

static Ir of_other(const Patch *patch, Ir base, Ir pitch, Ir other, Ir position) {
    const Metric *m = patch->m;
    return element_at(m, base, ir_add(m->b, patch->first_other, other), pitch, position);
}

static Ir factor_at(const Patch *patch, bool is_weight, Ir other, Ir position) {
    const Metric *m = patch->m;
    return is_weight ? of_other(patch, FIELD(m, weight), FIELD(m, rows), other, position)
                     : of_other(patch, FIELD(m, y), FIELD(m, depth), other, position);
}

static Ir distance_at(const Patch *patch, Ir other, Ir row) {
    return of_other(patch, FIELD(patch->m, distance), FIELD(patch->m, rows), other, row);
}

static void start_lines(const Patch *patch) {
    const Metric *m = patch->m;
    const Builder *b = m->b;
    Ir count = ir_sub(b, patch->lines.end, patch->lines.begin);
    Ir padded = ir_and(b, plus(m, count, m->tile_rows - 1), ir_index(b, -m->tile_rows));
    Loop line = ir_loop(b, ir_index(b, 0), padded, ir_index(b, 1));
    Ir present = ir_add(b, patch->lines.begin, ir_min(b, line.index, plus(m, count, -1)));
    for (int v = 0; v < PANEL_VECTORS; v++) {
        Ir own = emit_masked_load(m->scope, m->dtype, own_vector(patch, FIELD(m, x), present, v),
                                  mask_of(patch, v));
        ir_store(b, own, slot(m, OWN_VALUES, line.index, v), 1);
        ir_store(b, LLVMConstNull(m->vector), slot(m, SUMS, line.index, v), 1);
    }
    ir_end_loop(b, line);
}

static void pack_others(const Patch *patch, Range others) {
    const Metric *m = patch->m;
    const Builder *b = m->b;
    Loop other = ir_loop(b, others.begin, others.end, ir_index(b, 1));
    Ir line = ir_sub(b, other.index, others.begin);
    for (int v = 0; v < PANEL_VECTORS; v++) {
        Ir from = factor_at(patch, patch->across_rows, other.index, first_lane(patch, v));
        Ir factors = emit_masked_load(m->scope, m->dtype, from, mask_of(patch, v));
        ir_store(b, factors, slot(m, PACKED_FACTORS, line, v), 1);
        if (patch->across_rows && m->op == OP_MAX) {
            from = distance_at(patch, other.index, first_lane(patch, v));
            Ir distances = emit_masked_load(m->scope, m->dtype, from, mask_of(patch, v));
            ir_store(b, distances, slot(m, PACKED_DISTANCES, line, v), 1);
        }
    }
    ir_end_loop(b, other);
}

static Ir slope_of(const Metric *m, Ir difference, Ir distance) {
    const Builder *b = m->b;
    if (m->op == OP_MUL) {
        return difference;
    }
    Ir zero = ir_real(difference, 0);
    Ir size = ir_call(b, "llvm.fabs", &difference, 1);
    Ir steepness = ir_real(difference, 1);
    Ir counts = ir_less(b, zero, size);
    if (m->op == OP_POW) {
        Ir p = exponent_of(m);
        steepness = power_of(m, difference, ir_sub(b, p, ir_real(p, 1)));
    } else if (m->op == OP_MAX) {
        counts = ir_and(b, counts, ir_equal(b, size, distance));
    }
    return ir_select(b, counts, ir_call(b, "llvm.copysign", (Ir[]){steepness, difference}, 2),
                     zero);
}

static Ir add_slope(const Patch *patch, Ir sum, Ir own, Share of_line, Share of_lanes) {
    const Builder *b = patch->m->b;
    Share pair = patch->across_rows ? of_lanes : of_line;
    Ir coordinate = patch->across_rows ? of_line.factor : of_lanes.factor;
    return ir_fma(b, pair.factor, slope_of(patch->m, ir_sub(b, own, coordinate), pair.distance),
                  sum);
}

/* The loads of distances that the norm or the layout does not use are dropped as dead code. */
static void sum_tile(const Patch *patch, Range others, Ir first_line) {
    const Metric *m = patch->m;
    const Builder *b = m->b;
    Ir in_patch = ir_sub(b, first_line, patch->lines.begin);
    Ir lines[MAX_METRIC_ROWS] = {NULL};
    Ir own[MAX_METRIC_ROWS][PANEL_VECTORS] = {{NULL}};
    Ir sums[MAX_METRIC_ROWS][PANEL_VECTORS] = {{NULL}};
    for (int r = 0; r < m->tile_rows; r++) {
        lines[r] = ir_min(b, plus(m, first_line, r), plus(m, patch->lines.end, -1));
        for (int v = 0; v < PANEL_VECTORS; v++) {
            own[r][v] = load_vector(m, slot(m, OWN_VALUES, plus(m, in_patch, r), v));
            sums[r][v] = ir_variable(b, m->vector);
            LLVMBuildStore(b->at, LLVMConstNull(m->vector), sums[r][v]);
        }
    }
    Loop other = ir_loop(b, others.begin, others.end, ir_index(b, 1));
    Ir packed = ir_sub(b, other.index, others.begin);
    Share of_lanes[PANEL_VECTORS];
    for (int v = 0; v < PANEL_VECTORS; v++) {
        of_lanes[v] = (Share){load_vector(m, slot(m, PACKED_FACTORS, packed, v)),
                              load_vector(m, slot(m, PACKED_DISTANCES, packed, v))};
    }
    for (int r = 0; r < m->tile_rows; r++) {
        Share of_line = {
            load_splat(m, factor_at(patch, !patch->across_rows, other.index, lines[r])),
            load_splat(m, distance_at(patch, other.index, lines[r]))};
        for (int v = 0; v < PANEL_VECTORS; v++) {
            Ir sum = add_slope(patch, ir_get(b, sums[r][v]), own[r][v], of_line, of_lanes[v]);
            LLVMBuildStore(b->at, sum, sums[r][v]);
        }
    }
    ir_end_loop(b, other);
    for (int r = 0; r < m->tile_rows; r++) {
        for (int v = 0; v < PANEL_VECTORS; v++) {
            Ir total = slot(m, SUMS, plus(m, in_patch, r), v);
            ir_store(b, ir_add(b, load_vector(m, total), ir_get(b, sums[r][v])), total, 1);
        }
    }
}

static void deliver_lines(const Patch *patch, Ir destination) {
    const Metric *m = patch->m;
    const Builder *b = m->b;
    Loop line = ir_loop(b, patch->lines.begin, patch->lines.end, ir_index(b, 1));
    for (int v = 0; v < PANEL_VECTORS; v++) {
        Ir sum = load_vector(m, slot(m, SUMS, ir_sub(b, line.index, patch->lines.begin), v));
        store_lanes(m, sum, own_vector(patch, destination, line.index, v), mask_of(patch, v));
    }
    ir_end_loop(b, line);
}

void emit_slopes(const Metric *m, const Unit *unit, bool across_rows) {
    const Builder *b = m->b;
    Ir down = LLVMBuildUDiv(b->at, unit->block, FIELD(m, across), "");
    Ir across = LLVMBuildURem(b->at, unit->block, FIELD(m, across), "");
    Ir line_count = across_rows ? FIELD(m, depth) : FIELD(m, rows);
    Ir lane_count = across_rows ? FIELD(m, rows) : FIELD(m, depth);
    Patch patch = {m,
                   across_rows,
                   piece_of(m, down, ir_index(b, SLOPE_BLOCK), line_count),
                   piece_of(m, across, ir_index(b, (int64_t)PANEL_VECTORS * m->lanes), lane_count),
                   ir_mul(b, unit->matrix, ir_mul(b, line_count, lane_count)),
                   ir_mul(b, unit->matrix, FIELD(m, columns))};
    start_lines(&patch);
    Range part = piece_of(m, unit->part, FIELD(m, part_length), FIELD(m, columns));
    Loop slab = ir_loop(b, part.begin, part.end, ir_index(b, SLOPE_BLOCK));
    Range others = stretch_of(m, part, slab.index, SLOPE_BLOCK);
    pack_others(&patch, others);
    Loop line = ir_loop(b, patch.lines.begin, patch.lines.end, ir_index(b, m->tile_rows));
    sum_tile(&patch, others, line.index);
    ir_end_loop(b, line);
    ir_end_loop(b, slab);
    deliver_lines(&patch, unit->destination);
}
