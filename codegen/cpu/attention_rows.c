/* Attention for one query, as in decoding. Vectors run along the keys and the values, which are
 * read once, straight from where they lie. */
#include <math.h>

#include "codegen/cpu/attention.h"

enum {
    AT_ONCE = 4 /* keys */
};

/* Where things lie in the scratch. */
typedef struct {
    const Part *part;
    Ir scores; /* of one block */
    Ir keep;
    Ir bias;
    Ir block_sums;
    Ir sums;
    Ir most;  /* a variable, the same in every lane */
    Ir total; /* a variable, to be summed over its lanes */
} Row;

typedef struct {
    const Row *row;
    int count;
    Ir lines[AT_ONCE];
    Ir vectors[AT_ONCE]; /* variables for dot products, or weights */
} Bunch;

static Ir float_at(const Generator *g, Ir array, Ir index) {
    return ir_offset(g->b, g->element, array, index);
}

/* Gives each lane the sum or the maximum of all. */
static Ir across_lanes(const Generator *g, Ir x, Ir (*join)(const Builder *, Ir, Ir)) {
    for (int distance = g->lanes / 2; distance > 0; distance /= 2) {
        int others[MAX_LANES];
        for (int i = 0; i < g->lanes; i++) {
            others[i] = i ^ distance;
        }
        x = join(g->b, x, ir_shuffle(g->b, x, x, others, g->lanes));
    }
    return x;
}

static Ir add_neighbours(const Builder *b, Ir x, Ir y, int count) {
    int even[MAX_LANES];
    int odd[MAX_LANES];
    for (int i = 0; i < count; i++) {
        even[i] = 2 * i;
        odd[i] = 2 * i + 1;
    }
    return ir_add(b, ir_shuffle(b, x, y, even, count), ir_shuffle(b, x, y, odd, count));
}

static void add_to_dots(const Generator *g, Ir column, Ir mask, const void *context) {
    const Bunch *bunch = context;
    const Part *part = bunch->row->part;
    Ir query =
        load_widened(g, part->query.dtype, row_at(g, part->query, part->rows.begin), column, mask);
    for (int i = 0; i < AT_ONCE; i++) {
        Ir key = load_widened(g, part->key.dtype, bunch->lines[i], column, mask);
        Ir dot = bunch->vectors[i];
        LLVMBuildStore(g->b->at, ir_fma(g->b, query, key, ir_get(g->b, dot)), dot);
    }
}

static void multiply_keys(const Row *row, Range keys) {
    const Generator *g = row->part->g;
    const Builder *b = g->b;
    Loop key = ir_loop(b, keys.begin, keys.end, ir_index(b, AT_ONCE));
    Bunch bunch = {.row = row};
    for (int i = 0; i < AT_ONCE; i++) {
        bunch.lines[i] =
            row_at(g, row->part->key, ir_min(b, plus(g, key.index, i), plus(g, keys.end, -1)));
        bunch.vectors[i] = variable_with(g, LLVMConstNull(g->vector));
    }
    for_each_vector(g, (Range){ir_index(b, 0), FIELD(g, depth)}, add_to_dots, &bunch);
    Ir pairs[2];
    for (int64_t i = 0; i < 2; i++) {
        pairs[i] = add_neighbours(b, ir_get(b, bunch.vectors[2 * i]),
                                  ir_get(b, bunch.vectors[2 * i + 1]), g->lanes);
    }
    Ir dots = add_neighbours(b, pairs[0], pairs[1], g->lanes);
    for (int count = g->lanes / 2; count >= AT_ONCE; count /= 2) {
        dots = add_neighbours(b, dots, dots, count);
    }
    ir_store(b, dots, float_at(g, row->scores, ir_sub(b, key.index, keys.begin)), 1);
    ir_end_loop(b, key);
}

/* Copies this query's elements of a mask to the scratch, as floats. */
static void gather_mask(const Part *part, Matrix mask, bool is_by_row, Range keys, Ir to) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    IrType type = ir_memory_type(b, mask.dtype);
    Loop key = ir_loop(b, keys.begin, keys.end, ir_index(b, 1));
    Ir line = row_at(g, mask, key.index);
    Ir element = ir_load(b, type, is_by_row ? ir_offset(b, type, line, part->rows.begin) : line, 1);
    ir_store(b, emit_cast(b, element, mask.dtype == TJ_BOOL ? TJ_U8 : TJ_F32, TJ_F32),
             float_at(g, to, ir_sub(b, key.index, keys.begin)), 1);
    ir_end_loop(b, key);
}

static void mask_scores(const Row *row, Range keys) {
    const Part *part = row->part;
    const Generator *g = part->g;
    const Builder *b = g->b;
    if (part->traits & HAS_KEEP) {
        gather_mask(part, part->keep, part->traits & KEEPS_BY_ROW, keys, row->keep);
    }
    if (part->traits & HAS_BIAS) {
        gather_mask(part, part->bias, part->traits & BIASES_BY_ROW, keys, row->bias);
    }
    Ir end = ir_min(b, keys.end, plus(g, ir_add(b, part->rows.begin, FIELD(g, diagonal)), 1));
    Ir seen = ir_max(b, ir_sub(b, end, keys.begin), ir_index(b, 0));
    Loop at = ir_loop(b, ir_index(b, 0), ir_sub(b, keys.end, keys.begin), ir_index(b, g->lanes));
    Ir keep = emit_cast(b, load_vector(g, float_at(g, row->keep, at.index)), TJ_F32, TJ_BOOL);
    Ir bias = load_vector(g, float_at(g, row->bias, at.index));
    Ir place = float_at(g, row->scores, at.index);
    Ir scores = masked_scores(part, load_vector(g, place), part->traits & HAS_KEEP ? keep : NULL,
                              part->traits & HAS_BIAS ? bias : NULL);
    scores = ir_select(b, emit_mask(g->scope, ir_sub(b, seen, at.index)), scores,
                       ir_real(scores, -INFINITY));
    ir_store(b, scores, place, 1);
    LLVMBuildStore(b->at, ir_max(b, scores, ir_get(b, row->most)), row->most);
    ir_end_loop(b, at);
}

/* Turns the block's products into weights, and gives the factor by which earlier ones fade. */
static Ir weigh_scores(const Row *row, Range keys) {
    const Generator *g = row->part->g;
    const Builder *b = g->b;
    Ir earlier = ir_get(b, row->most);
    mask_scores(row, keys);
    Ir most = across_lanes(g, ir_get(b, row->most), ir_max);
    LLVMBuildStore(b->at, most, row->most);
    Ir shift = shift_for(g, most);
    Ir total = variable_with(g, LLVMConstNull(g->vector));
    Loop at = ir_loop(b, ir_index(b, 0), ir_sub(b, keys.end, keys.begin), ir_index(b, g->lanes));
    Ir place = float_at(g, row->scores, at.index);
    Ir weights = weights_of(g, load_vector(g, place), shift);
    ir_store(b, weights, place, 1);
    LLVMBuildStore(b->at, ir_add(b, ir_get(b, total), weights), total);
    ir_end_loop(b, at);
    Ir fading = weights_of(g, earlier, shift);
    LLVMBuildStore(b->at, ir_fma(b, ir_get(b, row->total), fading, ir_get(b, total)), row->total);
    return fading;
}

static void add_to_sums(const Generator *g, Ir column, Ir mask, const void *context) {
    const Bunch *bunch = context;
    Ir place = float_at(g, bunch->row->block_sums, column);
    Ir sum = load_vector(g, place);
    for (int i = 0; i < bunch->count; i++) {
        Ir value = load_widened(g, bunch->row->part->value.dtype, bunch->lines[i], column, mask);
        sum = ir_fma(g->b, bunch->vectors[i], value, sum);
    }
    ir_store(g->b, sum, place, 1);
}

static void add_values(const Row *row, Ir first, Range keys, int count) {
    const Generator *g = row->part->g;
    const Builder *b = g->b;
    Loop key = ir_loop(b, keys.begin, keys.end, ir_index(b, count));
    Bunch bunch = {.row = row, .count = count};
    for (int i = 0; i < count; i++) {
        Ir own = plus(g, key.index, i);
        bunch.lines[i] = row_at(g, row->part->value, own);
        bunch.vectors[i] = load_splat(g, float_at(g, row->scores, ir_sub(b, own, first)));
    }
    for_each_vector(g, (Range){ir_index(b, 0), FIELD(g, width)}, add_to_sums, &bunch);
    ir_end_loop(b, key);
}

static void add_block(const Row *row, Range keys) {
    const Generator *g = row->part->g;
    const Builder *b = g->b;
    multiply_keys(row, keys);
    Ir fading = weigh_scores(row, keys);
    fill_floats(g, row->block_sums, FIELD(g, width), 0);
    Ir whole_end = ir_and(b, keys.end, ir_index(b, -AT_ONCE));
    add_values(row, keys.begin, (Range){keys.begin, whole_end}, AT_ONCE);
    add_values(row, keys.begin, (Range){whole_end, keys.end}, 1);
    Loop at = ir_loop(b, ir_index(b, 0), FIELD(g, width), ir_index(b, g->lanes));
    Ir place = float_at(g, row->sums, at.index);
    Ir more = load_vector(g, float_at(g, row->block_sums, at.index));
    ir_store(b, ir_fma(b, load_vector(g, place), fading, more), place, 1);
    ir_end_loop(b, at);
}

void emit_attention_row(const Part *part) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir next = g->scope->emitter->scratch;
    Ir block = ir_index(b, CPU_KEY_BLOCK);
    Ir zero = LLVMConstNull(g->vector);
    Row row = {part, .most = variable_with(g, ir_real(zero, -INFINITY)),
               .total = variable_with(g, zero)};
    row.scores = take_floats(g, &next, block);
    row.keep = take_floats(g, &next, block);
    row.bias = take_floats(g, &next, block);
    row.block_sums = take_floats(g, &next, part->width_pitch);
    row.sums = take_floats(g, &next, part->width_pitch);
    fill_floats(g, row.sums, FIELD(g, width), 0);
    Range keys = {ir_index(b, 0), FIELD(g, keys)};
    Loop first = ir_loop(b, keys.begin, keys.end, block);
    add_block(&row, stretch_of(g, keys, first.index, CPU_KEY_BLOCK));
    ir_end_loop(b, first);
    Ir total = across_lanes(g, ir_get(b, row.total), ir_add);
    deliver_row(part, part->rows.begin, row.sums, inverse_of(part, total, ir_get(b, row.most)));
}
