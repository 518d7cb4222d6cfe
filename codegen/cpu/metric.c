/* The arithmetic of each norm, and the loop over a task's units. */
#include "codegen/cpu/metric.h"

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
    if (m->op != OP_MAX) {
        return ir_add(b, x, y);
    }
    IrType bits = ir_register_type(b, m->dtype == TJ_F32 ? TJ_I32 : TJ_I64);
    return ir_bitcast(b, ir_max(b, ir_bitcast(b, x, bits), ir_bitcast(b, y, bits)), m->element);
}

Ir add_term(const Metric *m, Ir sum, Ir difference) {
    const Builder *b = m->b;
    if (m->op == OP_MUL) {
        return ir_fma(b, difference, difference, sum);
    }
    if (m->op == OP_POW) {
        return ir_add(b, sum, power_of(m, difference, exponent_of(m)));
    }
    Ir size = apply(m, OP_ABS, difference);
    if (m->op == OP_NE) {
        size = ir_select(b, ir_less(b, ir_real(size, 0), size), ir_real(size, 1), size);
    }
    return join_sums(m, sum, size);
}

Ir root_of(const Metric *m, Ir sum) {
    if (m->op != OP_POW) {
        return m->op == OP_MUL ? apply(m, OP_SQRT, sum) : sum;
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
    Routine routine = scope->emitter->kernel->routine;
    Metric m = generator_for(scope, routine.dtype);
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
