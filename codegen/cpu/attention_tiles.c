/* Attention for many queries. A vector holds one number for each of several queries, so that the
 * softmax needs no work across lanes, and both products are the same register tile: elements of
 * the keys or the values, broadcast, times the rows of a panel. */
#include <math.h>

#include "codegen/cpu/attention.h"

/* Where things lie in the scratch. */
typedef struct {
    const Part *part;
    int64_t panel_width;
    Ir queries; /* [panel][depth][panel_width] */
    Ir sums;    /* [panel][width][panel_width] */
    Ir most;    /* [row] */
    Ir totals;  /* [row] */
    Ir scores;  /* [key][panel_width] */
    Ir keys;    /* one block of each, widened */
    Ir values;
} Tiles;

static Tiles lay_out(const Part *part) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir next = g->scope->emitter->scratch;
    Ir height = ir_index(b, CPU_TALLEST_PART);
    Ir block = ir_index(b, CPU_KEY_BLOCK);
    Tiles t = {part, .panel_width = (int64_t)CPU_QUERY_VECTORS * g->lanes};
    t.most = take_floats(g, &next, height);
    t.totals = take_floats(g, &next, height);
    t.scores = take_floats(g, &next, ir_index(b, CPU_KEY_BLOCK * t.panel_width));
    t.keys = take_floats(g, &next, ir_mul(b, block, part->depth_pitch));
    t.values = take_floats(g, &next, ir_mul(b, block, part->width_pitch));
    t.queries = take_floats(g, &next, ir_mul(b, height, part->depth_pitch));
    t.sums = take_floats(g, &next, ir_mul(b, height, part->width_pitch));
    return t;
}

/* The share of the panel that starts at `row`, in an array with `each` floats for a row. */
static Ir of_panel(const Tiles *t, Ir array, Ir row, Ir each) {
    const Generator *g = t->part->g;
    return element_at(g, array, ir_sub(g->b, row, t->part->rows.begin), each, ir_index(g->b, 0));
}

/* ---- The softmax. */

/* One panel of queries against one block of keys. */
typedef struct {
    Ir row;
    Range keys;
    Ir most[CPU_QUERY_VECTORS]; /* variables */
    Ir fading[CPU_QUERY_VECTORS];
} Meeting;

static Ir load_mask(const Part *part, Matrix mask, bool is_by_row, Ir key, Ir row, Ir lanes) {
    const Generator *g = part->g;
    Ir line = row_at(g, mask, key);
    if (is_by_row) {
        return load_widened(g, mask.dtype, line, row, lanes);
    }
    return ir_splat(g->b, ir_load(g->b, ir_memory_type(g->b, mask.dtype), line, 1), g->lanes);
}

static Ir score_vector(const Part *part, Ir products, Ir key, Ir row, Ir lanes) {
    Ir keep = NULL;
    Ir bias = NULL;
    if (part->traits & HAS_KEEP) {
        keep = load_mask(part, part->keep, part->traits & KEEPS_BY_ROW, key, row, lanes);
        keep = emit_cast(part->g->b, keep, part->traits & KEEPS_BY_ROW ? TJ_F32 : TJ_U8, TJ_BOOL);
    }
    if (part->traits & HAS_BIAS) {
        bias = load_mask(part, part->bias, part->traits & BIASES_BY_ROW, key, row, lanes);
    }
    return masked_scores(part, products, keep, bias);
}

/* The maximum passes over a NaN, whose weight then spoils the row. */
static void mask_scores(const Tiles *t, const Meeting *m, Range keys, bool crosses_diagonal) {
    const Generator *g = t->part->g;
    const Builder *b = g->b;
    Ir lanes[CPU_QUERY_VECTORS];
    for (int64_t v = 0; v < CPU_QUERY_VECTORS; v++) {
        lanes[v] = emit_mask(g->scope, ir_sub(b, t->part->rows.end, plus(g, m->row, v * g->lanes)));
    }
    Loop key = ir_loop(b, keys.begin, keys.end, ir_index(b, 1));
    for (int64_t v = 0; v < CPU_QUERY_VECTORS; v++) {
        Ir place = in_panel(g, t->scores, ir_sub(b, key.index, m->keys.begin), v);
        Ir row = plus(g, m->row, v * g->lanes);
        Ir scores = score_vector(t->part, load_vector(g, place), key.index, row, lanes[v]);
        if (crosses_diagonal) {
            Ir too_early = ir_sub(b, key.index, ir_add(b, row, FIELD(g, diagonal)));
            scores =
                ir_select(b, emit_mask(g->scope, too_early), ir_real(scores, -INFINITY), scores);
        }
        ir_store(b, scores, place, 1);
        LLVMBuildStore(b->at, ir_max(b, scores, ir_get(b, m->most[v])), m->most[v]);
    }
    ir_end_loop(b, key);
}

static Ir running(const Tiles *t, Ir array, Ir row, int64_t v) {
    const Generator *g = t->part->g;
    return of_panel(t, array, plus(g, row, v * g->lanes), ir_index(g->b, 1));
}

static void weigh_scores(const Tiles *t, Meeting *m) {
    const Generator *g = t->part->g;
    const Builder *b = g->b;
    Ir shifts[CPU_QUERY_VECTORS];
    Ir totals[CPU_QUERY_VECTORS];
    for (int v = 0; v < CPU_QUERY_VECTORS; v++) {
        Ir kept = running(t, t->most, m->row, v);
        shifts[v] = shift_for(g, ir_get(b, m->most[v]));
        m->fading[v] = weights_of(g, load_vector(g, kept), shifts[v]);
        ir_store(b, ir_get(b, m->most[v]), kept, 1);
        totals[v] = variable_with(g, LLVMConstNull(g->vector));
    }
    Loop key = ir_loop(b, ir_index(b, 0), ir_sub(b, m->keys.end, m->keys.begin), ir_index(b, 1));
    for (int v = 0; v < CPU_QUERY_VECTORS; v++) {
        Ir place = in_panel(g, t->scores, key.index, v);
        Ir weights = weights_of(g, load_vector(g, place), shifts[v]);
        ir_store(b, weights, place, 1);
        LLVMBuildStore(b->at, ir_add(b, ir_get(b, totals[v]), weights), totals[v]);
    }
    ir_end_loop(b, key);
    for (int v = 0; v < CPU_QUERY_VECTORS; v++) {
        Ir kept = running(t, t->totals, m->row, v);
        ir_store(b, ir_fma(b, load_vector(g, kept), m->fading[v], ir_get(b, totals[v])), kept, 1);
    }
}

/* ---- The whole. */

/* How many keys the rows before this one see. */
static Ir keys_seen_before(const Tiles *t, Ir row, Ir diagonal) {
    const Generator *g = t->part->g;
    Ir end = ir_add(g->b, ir_min(g->b, row, t->part->rows.end), diagonal);
    return ir_max(g->b, ir_min(g->b, end, FIELD(g, keys)), ir_index(g->b, 0));
}

typedef struct {
    tj_dtype dtype;
    Ir row;
    Ir flaws; /* a variable */
} Probe;

static void probe_vector(const Generator *g, Ir column, Ir mask, const void *context) {
    const Builder *b = g->b;
    const Probe *probe = context;
    Ir value = load_widened(g, probe->dtype, probe->row, column, mask);
    Ir flaws = ir_bitcast(b, ir_sub(b, value, value), ir_register_type(b, TJ_I32));
    LLVMBuildStore(b->at, LLVMBuildOr(b->at, flaws, ir_get(b, probe->flaws), ""), probe->flaws);
}

/* A value that is not finite spoils even the rows that give it no weight, so it is not skipped. */
static Ir diagonal_to_skip_past(const Tiles *t) {
    const Part *part = t->part;
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir none = ir_bitcast(b, LLVMConstNull(g->vector), ir_register_type(b, TJ_I32));
    Probe probe = {part->value.dtype, .flaws = variable_with(g, none)};
    Ir first = keys_seen_before(t, plus(g, part->rows.begin, t->panel_width), FIELD(g, diagonal));
    Loop key = ir_loop(b, first, FIELD(g, keys), ir_index(b, 1));
    probe.row = row_at(g, part->value, key.index);
    for_each_vector(g, (Range){ir_index(b, 0), FIELD(g, width)}, probe_vector, &probe);
    ir_end_loop(b, key);
    Ir flaws = ir_call(b, "llvm.vector.reduce.or", (Ir[]){ir_get(b, probe.flaws)}, 1);
    return ir_select(b, ir_equal(b, flaws, ir_int(flaws, 0)), FIELD(g, diagonal), FIELD(g, keys));
}

static void meet(const Tiles *t, Ir row, Range keys) {
    const Part *part = t->part;
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir one = ir_index(b, 1);
    Ir count = ir_sub(b, keys.end, keys.begin);
    Ir queries = of_panel(t, t->queries, row, part->depth_pitch);
    multiply_panel(g,
                   &(PanelProduct){t->keys, part->depth_pitch, one, queries, FIELD(g, depth),
                                   .result = t->scores},
                   count);

    Meeting m = {.row = row, .keys = keys};
    for (int v = 0; v < CPU_QUERY_VECTORS; v++) {
        m.most[v] = variable_with(g, load_vector(g, running(t, t->most, row, v)));
    }
    Ir clear =
        ir_max(b, ir_min(b, keys_seen_before(t, plus(g, row, 1), FIELD(g, diagonal)), keys.end),
               keys.begin);
    mask_scores(t, &m, (Range){keys.begin, clear}, false);
    if (part->traits & IS_CAUSAL) {
        mask_scores(t, &m, (Range){clear, keys.end}, true);
    }
    weigh_scores(t, &m);

    Ir sums = of_panel(t, t->sums, row, part->width_pitch);
    multiply_panel(
        g, &(PanelProduct){t->values, one, part->width_pitch, t->scores, count, sums, m.fading},
        FIELD(g, width));
}

static Loop loop_over_panels(const Tiles *t) {
    const Builder *b = t->part->g->b;
    return ir_loop(b, t->part->rows.begin, t->part->rows.end, ir_index(b, t->panel_width));
}

static void start_panels(const Tiles *t) {
    const Part *part = t->part;
    const Generator *g = part->g;
    Ir width = ir_index(g->b, t->panel_width);
    Loop row = loop_over_panels(t);
    Range rows = {row.index, plus(g, row.index, t->panel_width)};
    copy_rows(g, part->query, rows, part->rows.end, FIELD(g, depth), t->keys);
    transpose_floats(g, t->keys, of_panel(t, t->queries, row.index, part->depth_pitch), width,
                     part->depth_pitch);
    fill_floats(g, of_panel(t, t->sums, row.index, part->width_pitch),
                ir_mul(g->b, width, part->width_pitch), 0);
    fill_floats(g, running(t, t->most, row.index, 0), width, -INFINITY);
    fill_floats(g, running(t, t->totals, row.index, 0), width, 0);
    ir_end_loop(g->b, row);
}

static void finish_panels(const Tiles *t) {
    const Part *part = t->part;
    const Generator *g = part->g;
    const Builder *b = g->b;
    Loop first = loop_over_panels(t);
    for (int v = 0; v < CPU_QUERY_VECTORS; v++) {
        Ir total = running(t, t->totals, first.index, v);
        Ir most = load_vector(g, running(t, t->most, first.index, v));
        ir_store(b, inverse_of(part, load_vector(g, total), most), total, 1);
    }
    transpose_floats(g, of_panel(t, t->sums, first.index, part->width_pitch), t->values,
                     part->width_pitch, ir_index(b, t->panel_width));
    Range rows = stretch_of(g, part->rows, first.index, t->panel_width);
    Loop row = ir_loop(b, rows.begin, rows.end, ir_index(b, 1));
    Ir sums = element_at(g, t->values, ir_sub(b, row.index, rows.begin), part->width_pitch,
                         ir_index(b, 0));
    deliver_row(part, row.index, sums, load_splat(g, running(t, t->totals, row.index, 0)));
    ir_end_loop(b, row);
    ir_end_loop(b, first);
}

void emit_attention_tiles(const Part *part) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    Tiles tiles = lay_out(part);
    const Tiles *t = &tiles;
    start_panels(t);
    Ir diagonal = part->traits & IS_CAUSAL ? diagonal_to_skip_past(t) : FIELD(g, keys);
    Range seen = {ir_index(b, 0), keys_seen_before(t, part->rows.end, diagonal)};
    Loop first = ir_loop(b, seen.begin, seen.end, ir_index(b, CPU_KEY_BLOCK));
    Range block = stretch_of(g, seen, first.index, CPU_KEY_BLOCK);
    copy_rows(g, part->key, block, block.end, FIELD(g, depth), t->keys);
    copy_rows(g, part->value, block, block.end, FIELD(g, width), t->values);
    Loop row = loop_over_panels(t);
    Ir end =
        ir_min(b, block.end, keys_seen_before(t, plus(g, row.index, t->panel_width), diagonal));
    Branch sees_any = ir_if(b, ir_less(b, block.begin, end));
    meet(t, row.index, (Range){block.begin, end});
    ir_end_if(b, sees_any);
    ir_end_loop(b, row);
    ir_end_loop(b, first);
    finish_panels(t);
}
