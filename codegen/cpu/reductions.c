/* The passes over a kernel's range, for one row or for one vector of columns. */
#include "codegen/cpu/emitter.h"

/* A float sum starts afresh after this many steps, so that its error grows slowly. */
enum {
    BLOCK_STEPS = 256
};

typedef struct {
    const Value *value;
    ValueId id;
    Ir total;
    Ir running; /* the block's own sum, or `total` */
} Accumulator;

typedef struct {
    int number;
    LIST(Accumulator) accumulators;
    bool is_blocked;
    const Range *band; /* the part of the first inner axis to cover, or NULL for all */
} Pass;

static Ir identity_of(const Scope *scope, const Value *reduction) {
    Ir identity = ir_word(scope->b, reduction->dtype, op_identity(reduction->op, reduction->dtype));
    return ir_splat(scope->b, identity, scope->emitter->schedule->lanes);
}

static Ir combine(const Builder *b, const Value *reduction, Ir next, Ir so_far) {
    return emit_arithmetic(b, op_combiner(reduction->op), reduction->dtype, (Ir[]){next, so_far});
}

/* Over several axes there can be a block for every few elements, so their total needs more bits. */
static tj_dtype total_dtype(const Kernel *kernel, const Value *reduction) {
    bool has_several_axes = kernel->axis_count > kernel->outer_count + 1;
    return has_several_axes && reduction->op == OP_SUM && reduction->dtype == TJ_F32
               ? TJ_F64
               : reduction->dtype;
}

static Ir new_accumulator(const Scope *scope, const Value *reduction, tj_dtype dtype) {
    Ir identity = emit_cast(scope->b, identity_of(scope, reduction), reduction->dtype, dtype);
    Ir variable = ir_variable(scope->b, LLVMTypeOf(identity));
    LLVMBuildStore(scope->b->at, identity, variable);
    return variable;
}

static Pass start_pass(const Scope *scope, int number) {
    const Kernel *kernel = scope->emitter->kernel;
    Pass pass = {.number = number};
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_reduction(value) && kernel_runs_in_pass(kernel, value, number)) {
            bool is_blocked = dtype_is_float(value->dtype) && op_combiner(value->op) == OP_ADD;
            Ir total = new_accumulator(scope, value, total_dtype(kernel, value));
            Ir running = is_blocked ? new_accumulator(scope, value, value->dtype) : total;
            PUSH(scope->b->arena, pass.accumulators, (Accumulator){value, id, total, running});
            pass.is_blocked |= is_blocked;
        }
    }
    return pass;
}

/* Scratch memory holds records of `stride` bytes a lane, with one vector for each of several
 * values. */
static Ir scratch_slot(const Scope *scope, Ir position, int stride, int offset) {
    const Builder *b = scope->b;
    Ir record = ir_mul(b, position, ir_index(b, stride));
    Ir field = ir_index(b, (int64_t)offset * scope->emitter->schedule->lanes);
    return ir_offset(b, ir_memory_type(b, TJ_U8), scope->emitter->scratch,
                     ir_add(b, record, field));
}

static int first_pass_needing(const Scope *scope, ValueId id) {
    int pass = 0;
    while (!kernel_needed_in_pass(scope->b->arena, scope->emitter->kernel, pass)[id]) {
        pass++;
    }
    return pass;
}

static int kept_bytes_before(const Kernel *kernel, ValueId end) {
    int bytes = 0;
    for (ValueId id = 0; id < end; id++) {
        const Value *value = kernel_value(kernel, id);
        bytes += value->is_kept ? (int)tj_dtype_size(value->dtype) : 0;
    }
    return bytes;
}

static void exchange_kept_values(Scope *scope, int pass) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (!value->is_kept || pass < first_pass_needing(scope, id)) {
            continue;
        }
        Ir slot = scratch_slot(scope, scope->axes[kernel->schedule.vector_axis],
                               kept_bytes_before(kernel, kernel->values.count),
                               kept_bytes_before(kernel, id));
        if (pass == first_pass_needing(scope, id)) {
            ir_store(b, emit_vector(scope, id), slot, 1);
        } else {
            scope->vectors[id] = emit_masked_load(scope, value->dtype, slot, NULL);
        }
    }
}

/* Later passes along a row find it in cache, and so can fetch the next one meanwhile. Walking down
 * columns jumps from page to page, where hardware prefetchers do not follow. */
static void prefetch_for(const Scope *scope, const Pass *pass) {
    enum {
        ROWS_AHEAD = 16
    };
    const Kernel *kernel = scope->emitter->kernel;
    if (kernel->schedule.kind == SCHEDULE_ROWS && pass->number == 1) {
        emit_prefetches(scope, 0, kernel->outer_count - 1, 1);
    } else if (kernel->schedule.kind == SCHEDULE_COLUMNS && !pass->band) {
        emit_prefetches(scope, pass->number, kernel->axis_count - 1, ROWS_AHEAD);
    }
}

/* A narrow tail works on the first lanes of an accumulator. */
static Ir first_lanes(const Builder *b, Ir vector, int count) {
    int picks[MAX_LANES];
    for (int i = 0; i < count; i++) {
        picks[i] = i;
    }
    return count == ir_lanes(vector) ? vector : ir_shuffle(b, vector, vector, picks, count);
}

static Ir with_first_lanes(const Builder *b, Ir vector, Ir first) {
    int lanes = ir_lanes(vector);
    if (ir_lanes(first) == lanes) {
        return first;
    }
    int repeats[MAX_LANES];
    int picks[MAX_LANES];
    for (int i = 0; i < lanes; i++) {
        repeats[i] = i % ir_lanes(first);
        picks[i] = i < ir_lanes(first) ? lanes + i : i;
    }
    return ir_shuffle(b, vector, ir_shuffle(b, first, first, repeats, lanes), picks, lanes);
}

static void emit_step(Scope *scope, void *context) {
    const Builder *b = scope->b;
    const Pass *pass = context;
    prefetch_for(scope, pass);
    exchange_kept_values(scope, pass->number);
    bool masks_range = scope->mask && scope->emitter->schedule->kind == SCHEDULE_ROWS;
    for (int i = 0; i < pass->accumulators.count; i++) {
        const Accumulator *accumulator = &pass->accumulators.items[i];
        const Value *reduction = accumulator->value;
        Ir operand = emit_vector(scope, reduction->args[0]);
        Ir running = ir_get(b, accumulator->running);
        Ir before = first_lanes(b, running, ir_lanes(operand));
        Ir after = reduction->op == OP_DOT
                       ? ir_fma(b, operand, emit_vector(scope, reduction->args[1]), before)
                       : combine(b, reduction, operand, before);
        after = masks_range ? ir_select(b, scope->mask, after, before) : after;
        LLVMBuildStore(b->at, with_first_lanes(b, running, after), accumulator->running);
    }
    emit_effects(scope, pass->number);
}

static void emit_steps(const Scope *scope, Pass *pass, int axis, Range range) {
    if (axis == scope->emitter->schedule->vector_axis) {
        emit_vector_loop(scope, range, emit_step, pass);
        return;
    }
    Loop loop = ir_loop(scope->b, range.begin, range.end, ir_index(scope->b, 1));
    Scope step = scope_at(scope, axis, loop.index);
    emit_step(&step, pass);
    ir_end_loop(scope->b, loop);
}

static void emit_blocks(const Scope *scope, Pass *pass, int axis, Range range) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    Ir length =
        ir_index(b, (int64_t)BLOCK_STEPS * (axis == schedule->vector_axis ? schedule->lanes : 1));
    Loop block = ir_loop(b, range.begin, range.end, length);
    emit_steps(scope, pass, axis,
               (Range){block.index, ir_min(b, ir_add(b, block.index, length), range.end)});
    for (int i = 0; i < pass->accumulators.count; i++) {
        const Accumulator *accumulator = &pass->accumulators.items[i];
        if (accumulator->running != accumulator->total) {
            const Value *reduction = accumulator->value;
            Ir of_block = emit_cast(b, ir_get(b, accumulator->running), reduction->dtype,
                                    total_dtype(scope->emitter->kernel, reduction));
            Ir sum = ir_add(b, ir_get(b, accumulator->total), of_block);
            LLVMBuildStore(b->at, sum, accumulator->total);
            LLVMBuildStore(b->at, identity_of(scope, accumulator->value), accumulator->running);
        }
    }
    ir_end_loop(b, block);
}

static void emit_range(Scope *scope, Pass *pass, uint32_t unbound);

static void emit_down_rows(Scope *scope, void *pass) {
    emit_range(scope, pass, BIT(scope->emitter->schedule->row_axis));
}

/* The inner axes nest in order, except that the vector axis goes innermost, or the row axis if
 * there is one. */
static void emit_range(Scope *scope, Pass *pass, uint32_t unbound) {
    const Builder *b = scope->b;
    const Schedule *schedule = scope->emitter->schedule;
    uint32_t others = unbound & ~BIT(schedule->vector_axis);
    int axis = __builtin_ctz(others ? others : unbound);
    bool walks_down = axis == schedule->row_axis && unbound != others;
    axis = walks_down ? schedule->vector_axis : axis;
    emit_invariants(scope, pass->number);
    Range range = {ir_index(b, 0), emit_scalar(scope, scope->emitter->kernel->extent_values[axis])};
    if (pass->band && axis == scope->emitter->kernel->outer_count) {
        range = *pass->band;
    }
    if (walks_down) {
        emit_vector_loop(scope, range, emit_down_rows, pass);
        return;
    }
    if (unbound == BIT(axis)) {
        (pass->is_blocked ? emit_blocks : emit_steps)(scope, pass, axis, range);
        return;
    }
    Loop loop = ir_loop(b, range.begin, range.end, ir_index(b, 1));
    Scope inner = scope_at(scope, axis, loop.index);
    emit_range(&inner, pass, unbound & ~BIT(axis));
    ir_end_loop(b, loop);
}

static Ir combine_lanes(const Builder *b, const Value *reduction, Ir vector) {
    for (int half = ir_lanes(vector) / 2; half > 0; half /= 2) {
        int picks[2][32];
        for (int i = 0; i < half; i++) {
            picks[0][i] = i;
            picks[1][i] = half + i;
        }
        Ir low = ir_shuffle(b, vector, vector, picks[0], half);
        vector = combine(b, reduction, ir_shuffle(b, vector, vector, picks[1], half), low);
    }
    return LLVMBuildExtractElement(b->at, vector, ir_index(b, 0), "");
}

static void finish_pass(Scope *scope, const Pass *pass) {
    for (int i = 0; i < pass->accumulators.count; i++) {
        const Accumulator *accumulator = &pass->accumulators.items[i];
        Ir total = emit_cast(scope->b, ir_get(scope->b, accumulator->total),
                             total_dtype(scope->emitter->kernel, accumulator->value),
                             accumulator->value->dtype);
        if (scope->emitter->schedule->kind == SCHEDULE_ROWS) {
            scope->scalars[accumulator->id] = combine_lanes(scope->b, accumulator->value, total);
        } else {
            scope->vectors[accumulator->id] = total;
        }
    }
    scope->pass++;
}

void emit_passes(Scope *scope, void *unused) {
    (void)unused;
    const Kernel *kernel = scope->emitter->kernel;
    int count = kernel_pass_count(kernel);
    for (int number = 0; number < count; number++) {
        Pass pass = start_pass(scope, number);
        emit_range(scope, &pass, kernel_inner_axes(kernel));
        finish_pass(scope, &pass);
    }
    emit_effects(scope, AFTER_PASSES);
}

typedef struct {
    Range rows;
    Ir row_count;
    Ir first_column;
} Band;

/* Joins the band's results with those of the bands above, through scratch memory. */
static void carry_results(Scope *scope, const Pass *pass, const Band *band) {
    const Builder *b = scope->b;
    Ir column = ir_sub(b, scope->axes[scope->emitter->schedule->vector_axis], band->first_column);
    Ir is_first = ir_equal(b, band->rows.begin, ir_index(b, 0));
    int stride = 0;
    for (int i = 0; i < pass->accumulators.count; i++) {
        stride += (int)tj_dtype_size(pass->accumulators.items[i].value->dtype);
    }
    for (int i = 0, offset = 0; i < pass->accumulators.count; i++) {
        const Value *reduction = pass->accumulators.items[i].value;
        Ir *result = &scope->vectors[pass->accumulators.items[i].id];
        Ir slot = scratch_slot(scope, column, stride, offset);
        Ir above = emit_from_memory(b, emit_masked_load(scope, reduction->dtype, slot, NULL),
                                    reduction->dtype);
        *result = ir_select(b, is_first, *result, combine(b, reduction, *result, above));
        ir_store(b, emit_for_memory(b, *result, reduction->dtype), slot, 1);
        offset += (int)tj_dtype_size(reduction->dtype);
    }
}

static void emit_band_vector(Scope *scope, void *context) {
    const Band *band = context;
    Pass pass = start_pass(scope, 0);
    pass.band = &band->rows;
    emit_range(scope, &pass, kernel_inner_axes(scope->emitter->kernel));
    finish_pass(scope, &pass);
    carry_results(scope, &pass, band);
    Branch is_last = ir_if(scope->b, ir_equal(scope->b, band->rows.end, band->row_count));
    emit_effects(scope, AFTER_PASSES);
    ir_end_if(scope->b, is_last);
}

/* A band has few enough rows for the prefetchers to follow each, unless it is so narrow that it
 * lies in a few pages anyway. */
void emit_bands(Scope *scope, const Range *tile) {
    enum {
        LEAST_ROWS = 8,
        ELEMENTS = 8192
    };
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    Range columns = tile[kernel->schedule.vector_axis];
    Ir width = emit_scalar(scope, kernel->extent_values[kernel->schedule.vector_axis]);
    Ir height =
        ir_max(b, LLVMBuildUDiv(b->at, ir_index(b, ELEMENTS), width, ""), ir_index(b, LEAST_ROWS));
    Ir row_count = emit_scalar(scope, kernel->extent_values[kernel->outer_count]);
    /* No rows still leave results to store. */
    Loop top = ir_loop(b, ir_index(b, 0), ir_max(b, row_count, ir_index(b, 1)), height);
    Band band = {
        {top.index, ir_min(b, ir_add(b, top.index, height), row_count)}, row_count, columns.begin};
    emit_vector_loop(scope, columns, emit_band_vector, &band);
    ir_end_loop(b, top);
}
