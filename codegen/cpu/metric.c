/* The arithmetic of each norm, and the loop over a task's units. */
#include "codegen/cpu/metric.h"

Range piece_of(const Metric *m, Ir index, Ir length, Ir total) {
    Ir begin = ir_mul(m->b, index, length);
    return (Range){begin, ir_min(m->b, ir_add(m->b, begin, length), total)};
}

Range stretch_of(const Metric *m, Range range, Ir begin, int64_t length) {
    return (Range){begin, ir_min(m->b, plus(m, begin, length), range.end)};
}

Ir plus(const Metric *m, Ir index, int64_t more) {
    return ir_add(m->b, index, ir_index(m->b, more));
}

Ir element_at(const Metric *m, Ir base, Ir row, Ir pitch, Ir column) {
    Ir start = ir_offset(m->b, m->element, base, ir_mul(m->b, row, pitch));
    return ir_offset(m->b, m->element, start, column);
}

Ir load_vector(const Metric *m, Ir pointer) {
    return ir_load(m->b, m->vector, pointer, 1);
}

Ir load_splat(const Metric *m, Ir pointer) {
    return ir_splat(m->b, ir_load(m->b, m->element, pointer, 1), m->lanes);
}

void store_lanes(const Metric *m, Ir value, Ir pointer, Ir mask) {
    Scope masked = *m->scope;
    masked.mask = mask;
    emit_masked_store(&masked, value, pointer);
}

void for_each_vector(const Metric *m, Range range, VectorBody *body, const void *context) {
    const Builder *b = m->b;
    Ir length = ir_max(b, ir_sub(b, range.end, range.begin), ir_index(b, 0));
    Ir rest = ir_and(b, length, ir_index(b, m->lanes - 1));
    Ir whole_end = ir_sub(b, range.end, rest);
    Loop loop = ir_loop(b, range.begin, whole_end, ir_index(b, m->lanes));
    body(m, loop.index, NULL, context);
    ir_end_loop(b, loop);
    Branch has_rest = ir_if(b, ir_less(b, ir_index(b, 0), rest));
    body(m, whole_end, emit_mask(m->scope, rest), context);
    ir_end_if(b, has_rest);
}

static Ir apply(const Metric *m, Op op, Ir x) {
    return emit_arithmetic(m->b, op, m->dtype, &x);
}

Ir exponent_of(const Metric *m) {
    return ir_bitcast(m->b, FIELD(m, p), ir_register_type(m->b, TJ_F64));
}

/* Float32 has inline exp and log, where pow would be a call for each lane. */
Ir power_of(const Metric *m, Ir x, Ir exponent) {
    Ir size = apply(m, OP_ABS, x);
    Ir each = ir_splat(m->b, emit_cast(m->b, exponent, TJ_F64, m->dtype), m->lanes);
    if (m->dtype == TJ_F32) {
        return apply(m, OP_EXP, ir_mul(m->b, each, apply(m, OP_LOG, size)));
    }
    return emit_arithmetic(m->b, OP_POW, m->dtype, (Ir[]){size, each});
}

/* The bits of floats without a sign are in the same order, with NaN above all. */
Ir join_sums(const Metric *m, Ir x, Ir y) {
    const Builder *b = m->b;
    if (m->norm != OP_MAX) {
        return ir_add(b, x, y);
    }
    IrType bits = ir_register_type(b, m->dtype == TJ_F32 ? TJ_I32 : TJ_I64);
    return ir_bitcast(b, ir_max(b, ir_bitcast(b, x, bits), ir_bitcast(b, y, bits)), m->element);
}

Ir add_term(const Metric *m, Ir sum, Ir difference) {
    const Builder *b = m->b;
    if (m->norm == OP_MUL) {
        return ir_fma(b, difference, difference, sum);
    }
    if (m->norm == OP_POW) {
        return ir_add(b, sum, power_of(m, difference, exponent_of(m)));
    }
    Ir size = apply(m, OP_ABS, difference);
    if (m->norm == OP_NE) {
        size = ir_select(b, ir_less(b, ir_real(size, 0), size), ir_real(size, 1), size);
    }
    return join_sums(m, sum, size);
}

Ir root_of(const Metric *m, Ir sum) {
    if (m->norm != OP_POW) {
        return m->norm == OP_MUL ? apply(m, OP_SQRT, sum) : sum;
    }
    Ir p = exponent_of(m);
    return power_of(m, sum, LLVMBuildFDiv(m->b->at, ir_real(p, 1), p, ""));
}

static void join_parts(const Metric *m, Ir index, Ir mask, const void *unused) {
    (void)unused;
    const Builder *b = m->b;
    Ir sum = ir_variable(b, m->vector);
    LLVMBuildStore(b->at, LLVMConstNull(m->vector), sum);
    Loop part = ir_loop(b, ir_index(b, 0), FIELD(m, parts), ir_index(b, 1));
    Ir partial = element_at(m, FIELD(m, partials), part.index, FIELD(m, count), index);
    Ir more = emit_masked_load(m->scope, m->dtype, partial, mask);
    LLVMBuildStore(b->at, join_sums(m, ir_get(b, sum), more), sum);
    ir_end_loop(b, part);
    Ir result = ir_offset(b, m->element, FIELD(m, result), index);
    store_lanes(m, root_of(m, ir_get(b, sum)), result, mask);
}

static Unit unit_at(const Metric *m, Ir index) {
    const Builder *b = m->b;
    Ir block = LLVMBuildUDiv(b->at, index, FIELD(m, parts), "");
    Unit unit = {.matrix = LLVMBuildUDiv(b->at, block, FIELD(m, blocks), ""),
                 .block = LLVMBuildURem(b->at, block, FIELD(m, blocks), ""),
                 .part = LLVMBuildURem(b->at, index, FIELD(m, parts), "")};
    Ir partials = element_at(m, FIELD(m, partials), unit.part, FIELD(m, count), ir_index(b, 0));
    Ir is_cut = ir_less(b, ir_index(b, 1), FIELD(m, parts));
    unit.destination = ir_select(b, is_cut, partials, FIELD(m, result));
    return unit;
}

void emit_distance_task(const Scope *scope, Ir task) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Routine routine = kernel->routine;
    IrType element = ir_register_type(b, routine.dtype);
    Metric m = {.scope = scope,
                .b = b,
                .norm = routine.op,
                .dtype = routine.dtype,
                .element = element,
                .vector = LLVMVectorType(element, (unsigned)kernel->schedule.lanes),
                .lanes = kernel->schedule.lanes,
                .tile_rows = kernel->schedule.items};
    if (routine.kind == ROUTINE_JOIN_DISTANCES) {
        for_each_vector(&m, (Range){ir_index(b, 0), FIELD(&m, count)}, join_parts, NULL);
        return;
    }
    Range units = piece_of(&m, task, FIELD(&m, share), FIELD(&m, units));
    Loop loop = ir_loop(b, units.begin, units.end, ir_index(b, 1));
    Unit unit = unit_at(&m, loop.index);
    if (routine.kind == ROUTINE_DISTANCE_TILES) {
        emit_distance_tiles(&m, &unit);
    } else if (routine.kind == ROUTINE_DISTANCE_DOTS) {
        emit_distance_dots(&m, &unit);
    } else {
        emit_slopes(&m, &unit, routine.kind == ROUTINE_SLOPES_ACROSS_ROWS);
    }
    ir_end_loop(b, loop);
}
