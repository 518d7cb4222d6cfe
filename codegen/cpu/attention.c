/* The arithmetic of attention's softmax, and the loop over a task's parts. */
#include "codegen/cpu/attention.h"

#include <float.h>
#include <math.h>

Ir row_at(const Generator *g, Matrix matrix, Ir row) {
    return ir_offset(g->b, ir_memory_type(g->b, matrix.dtype), matrix.data,
                     ir_mul(g->b, row, matrix.row_stride));
}

Ir load_widened(const Generator *g, tj_dtype dtype, Ir row, Ir column, Ir mask) {
    Ir pointer = ir_offset(g->b, ir_memory_type(g->b, dtype), row, column);
    return emit_cast(g->b, emit_masked_load(g->scope, dtype, pointer, mask), dtype, TJ_F32);
}

typedef struct {
    Ir sums;
    Ir factor;
    Ir results;
    tj_dtype dtype;
} Delivery;

static void deliver_vector(const Generator *g, Ir column, Ir mask, const void *context) {
    const Delivery *row = context;
    Ir sum = load_vector(g, ir_offset(g->b, g->element, row->sums, column));
    Ir result = emit_cast(g->b, ir_mul(g->b, sum, row->factor), TJ_F32, row->dtype);
    store_lanes(g, result, ir_offset(g->b, ir_memory_type(g->b, row->dtype), row->results, column),
                mask);
}

void deliver_row(const Part *part, Ir row, Ir sums, Ir factor) {
    const Generator *g = part->g;
    Delivery delivery = {sums, factor, row_at(g, part->result, row), part->result.dtype};
    for_each_vector(g, (Range){ir_index(g->b, 0), FIELD(g, width)}, deliver_vector, &delivery);
}

void fill_floats(const Generator *g, Ir to, Ir count, double value) {
    Loop at = ir_loop(g->b, ir_index(g->b, 0), count, ir_index(g->b, g->lanes));
    ir_store(g->b, ir_real(LLVMConstNull(g->vector), value),
             ir_offset(g->b, g->element, to, at.index), 1);
    ir_end_loop(g->b, at);
}

Ir take_floats(const Generator *g, Ir *next, Ir count) {
    Ir taken = *next;
    *next = ir_offset(g->b, g->element, taken, count);
    return taken;
}

/* A score that would make its row NaN can be marked by the highest float instead. */
Ir masked_scores(const Part *part, Ir products, Ir keep, Ir bias) {
    const Builder *b = part->g->b;
    Ir scores = ir_mul(b, products, part->scale);
    scores = keep ? ir_select(b, keep, scores, part->fill) : scores;
    scores = bias ? ir_add(b, scores, bias) : scores;
    if (part->traits & ROUNDS_SCORES) {
        tj_dtype narrow = part->query.dtype;
        scores = emit_cast(b, emit_cast(b, scores, TJ_F32, narrow), narrow, TJ_F32);
    }
    return part->traits & CLEARS_NAN_ROWS ? ir_min(b, scores, ir_real(scores, FLT_MAX)) : scores;
}

Ir shift_for(const Generator *g, Ir most) {
    return ir_select(g->b, ir_equal(g->b, most, ir_real(most, -INFINITY)), ir_real(most, 0), most);
}

/* exp(score - shift) as a power of 2. That is never above 1, so it needs less care than exp. */
Ir weights_of(const Generator *g, Ir scores, Ir shift) {
    /* (2^f - 1) / f for |f| <= 1/2, highest power first */
    static const double FIT[] = {0.00132647274, 0.00967151297, 0.0555073375, 0.240222421,
                                 0.693146978};
    /* Adding this leaves the nearest integer in the sum's low bits, with an exponent's bias. */
    static const double ROUNDER = 0x1.8p23 + 127;
    const Builder *b = g->b;
    Ir power = ir_mul(b, ir_sub(b, scores, shift), ir_real(scores, M_LOG2E));
    power = ir_max(b, ir_real(power, -127), power);
    Ir rounded = ir_add(b, power, ir_real(power, ROUNDER));
    Ir fraction = ir_sub(b, power, ir_sub(b, rounded, ir_real(power, ROUNDER)));
    Ir sum = ir_real(power, FIT[0]);
    for (int i = 1; i <= LENGTH(FIT); i++) {
        sum = ir_fma(b, sum, fraction, ir_real(power, i < LENGTH(FIT) ? FIT[i] : 1));
    }
    Ir bits = ir_bitcast(b, rounded, ir_register_type(b, TJ_I32));
    Ir exponent = LLVMBuildShl(b->at, bits, ir_int(bits, FLT_MANT_DIG - 1), "");
    return ir_mul(b, sum, ir_bitcast(b, exponent, g->element));
}

Ir inverse_of(const Part *part, Ir total, Ir most) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir zero = ir_real(total, 0);
    Ir spares = ir_less(b, ir_index(b, 0), FIELD(g, zeroes_hidden_rows));
    Ir inverse = LLVMBuildFDiv(b->at, ir_real(total, 1), total, "");
    inverse = ir_select(b, ir_equal(b, total, zero), ir_select(b, spares, zero, inverse), inverse);
    if (part->traits & CLEARS_NAN_ROWS) {
        inverse = ir_select(b, ir_equal(b, most, ir_real(most, FLT_MAX)), zero, inverse);
    }
    return inverse;
}

/* `words` are those of an AttentionOperand. */
static Matrix matrix_of(const Builder *b, const Ir *words, tj_dtype dtype, const Ir *batch_index) {
    Ir offset = ir_index(b, 0);
    for (int d = 0; d < ATTENTION_BATCH_RANK; d++) {
        offset = ir_add(b, offset, ir_mul(b, batch_index[d], words[1 + d]));
    }
    return (Matrix){ir_offset(b, ir_memory_type(b, dtype), words[0], offset),
                    words[1 + ATTENTION_BATCH_RANK], dtype};
}

static void find_matrices(Part *part, Ir matrix, tj_dtype dtype) {
    const Generator *g = part->g;
    const Builder *b = g->b;
    Ir index[ATTENTION_BATCH_RANK];
    for (int d = ATTENTION_BATCH_RANK - 1; d >= 0; d--) {
        Ir size = (&FIELD(g, batch))[d];
        index[d] = d > 0 ? LLVMBuildURem(b->at, matrix, size, "") : matrix;
        matrix = LLVMBuildUDiv(b->at, matrix, size, "");
    }
    part->query = matrix_of(b, &FIELD(g, query), dtype, index);
    part->key = matrix_of(b, &FIELD(g, key), dtype, index);
    part->value = matrix_of(b, &FIELD(g, value), dtype, index);
    part->result = matrix_of(b, &FIELD(g, result), dtype, index);
    if (part->traits & HAS_KEEP) {
        part->keep =
            matrix_of(b, &FIELD(g, keep), part->traits & KEEPS_BY_ROW ? TJ_F32 : TJ_BOOL, index);
    }
    if (part->traits & HAS_BIAS) {
        part->bias = matrix_of(b, &FIELD(g, bias), TJ_F32, index);
    }
}

static Ir vector_of_double(const Generator *g, Ir word) {
    Ir value = ir_bitcast(g->b, word, ir_register_type(g->b, TJ_F64));
    return ir_splat(g->b, emit_cast(g->b, value, TJ_F64, TJ_F32), g->lanes);
}

void emit_attention_task(const Scope *scope, Ir task) {
    const Builder *b = scope->b;
    Routine routine = scope->emitter->kernel->routine;
    Generator generator = generator_for(scope, TJ_F32);
    const Generator *g = &generator;
    Part part = {.g = g,
                 .traits = routine.traits,
                 .scale = vector_of_double(g, FIELD(g, scale)),
                 .fill = vector_of_double(g, FIELD(g, fill)),
                 .depth_pitch = rounded_up(g, FIELD(g, depth), CPU_ROW_PADDING),
                 .width_pitch = rounded_up(g, FIELD(g, width), CPU_ROW_PADDING)};
    if (routine.traits & HAS_SCALE_FACTOR) {
        part.scale = ir_mul(b, part.scale, load_splat(g, FIELD(g, scale_factor)));
    }
    Ir parts = FIELD(g, parts);
    Range own = piece_of(g, task, FIELD(g, band), ir_mul(b, FIELD(g, matrices), parts));
    Loop loop = ir_loop(b, own.begin, own.end, ir_index(b, 1));
    find_matrices(&part, LLVMBuildUDiv(b->at, loop.index, parts, ""), routine.dtype);
    /* The last rows go first, since under a triangle they take longest. */
    Ir place = ir_sub(b, plus(g, parts, -1), LLVMBuildURem(b->at, loop.index, parts, ""));
    part.rows = piece_of(g, place, FIELD(g, part_length), FIELD(g, rows));
    (routine.kind == ROUTINE_ATTENTION_TILES ? emit_attention_tiles : emit_attention_row)(&part);
    ir_end_loop(b, loop);
}
