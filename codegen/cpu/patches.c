/* A convolution's panel, packed straight from the image.
 *
 * Its columns count through the batch and all positions, so that small images fill a panel too. A
 * panel therefore falls into runs, each within one row of the result, and a vector of the panel is
 * put together from one masked load for each run that crosses it. */
#include "codegen/cpu/product.h"

/* A run's record holds its first column and its end, then a coordinate for each axis. */
enum {
    FIRST_COORDINATE = 2
};

static Ir field_of_run(const Scope *scope, const Product *p, Ir run, int field) {
    const Builder *b = p->b;
    Ir record = ir_mul(b, run, ir_index(b, FIRST_COORDINATE + scope->emitter->kernel->outer_count));
    return ir_offset(b, LLVMTypeOf(run), p->runs, ir_add(b, record, ir_index(b, field)));
}

static Ir read_field(const Scope *scope, const Product *p, Ir run, int field) {
    return ir_load(p->b, LLVMTypeOf(run), field_of_run(scope, p, run, field), sizeof(int64_t));
}

static Ir extent_of(Scope *scope, int axis) {
    return emit_scalar(scope, scope->emitter->kernel->extent_values[axis]);
}

static void record_coordinates(Scope *scope, const Product *p, Ir run, Ir column) {
    for (int axis = p->schedule->vector_axis; axis >= 0; axis--) {
        if (p->schedule->column_axes & BIT(axis)) {
            Ir coordinate = LLVMBuildURem(p->b->at, column, extent_of(scope, axis), "");
            LLVMBuildStore(p->b->at, coordinate,
                           field_of_run(scope, p, run, FIRST_COORDINATE + axis));
            column = LLVMBuildUDiv(p->b->at, column, extent_of(scope, axis), "");
        }
    }
}

void find_runs(const Scope *scope, Product *p) {
    const Builder *b = p->b;
    const Schedule *schedule = p->schedule;
    int fields = FIRST_COORDINATE + scope->emitter->kernel->outer_count;
    int most_runs = schedule->panel_vectors * schedule->lanes;
    p->runs =
        ir_variable(b, LLVMArrayType(ir_register_type(b, TJ_I64), (unsigned)(most_runs * fields)));

    Scope inner = scope_nested(scope);
    Ir width = extent_of(&inner, schedule->vector_axis);
    Ir first_row = ir_sub(b, p->columns.begin, LLVMBuildURem(b->at, p->columns.begin, width, ""));
    Ir count = ir_variable(b, LLVMTypeOf(width));
    LLVMBuildStore(b->at, ir_index(b, 0), count);
    Loop row = ir_loop(b, first_row, p->columns.end, width);
    Ir run = ir_get(b, count);
    Ir begin = ir_max(b, row.index, p->columns.begin);
    Ir end = ir_min(b, ir_add(b, row.index, width), p->columns.end);
    LLVMBuildStore(b->at, ir_sub(b, begin, p->columns.begin), field_of_run(scope, p, run, 0));
    LLVMBuildStore(b->at, ir_sub(b, end, p->columns.begin), field_of_run(scope, p, run, 1));
    record_coordinates(&inner, p, run, begin);
    LLVMBuildStore(b->at, ir_add(b, run, ir_index(b, 1)), count);
    ir_end_loop(b, row);
    p->run_count = ir_get(b, count);
}

Run run_at(const Scope *scope, const Product *p, Ir index) {
    Run run = {*scope, {read_field(scope, p, index, 0), read_field(scope, p, index, 1)}};
    for (int axis = 0; axis <= p->schedule->vector_axis; axis++) {
        if (p->schedule->column_axes & BIT(axis)) {
            run.scope =
                scope_at(&run.scope, axis, read_field(scope, p, index, FIRST_COORDINATE + axis));
        }
    }
    return run;
}

/* The depth counts taps within channels, and a panel may start or end in the middle of one. */
typedef struct {
    const Product *product;
    Ir taps;
    Range whole_channels; /* that lie before each end of the panel */
    Range further_taps;
    Ir vector;
    Ir earlier_lanes; /* that other runs have filled */
    bool is_whole;    /* every lane of every tap is read */
} Packing;

static Ir first_channel_from(const Builder *b, Ir whole_channels, Ir further_taps, Ir tap) {
    return ir_add(b, whole_channels, emit_cast(b, ir_less(b, tap, further_taps), TJ_BOOL, TJ_I64));
}

/* Has a mask reach a loop as whole lanes. As bits, LLVM would widen it anew at each step. */
static Ir as_opaque_lanes(const Builder *b, Ir mask, tj_dtype dtype) {
    IrType type = ir_type_like(ir_register_type(b, dtype == TJ_F64 ? TJ_I64 : TJ_I32), mask);
    Ir slot = ir_variable(b, type);
    LLVMBuildStore(b->at, LLVMBuildSExt(b->at, mask, type, ""), slot);
    Ir lanes = ir_get(b, slot);
    LLVMSetVolatile(lanes, true);
    return lanes;
}

/* NULL if the mask differs between the steps of the first inner axis. */
static Ir mask_of_tap(Scope *scope, const Product *p) {
    const Kernel *kernel = scope->emitter->kernel;
    ValueId condition = p->column_factor->args[2];
    if (condition != NO_VALUE &&
        (kernel_value(kernel, condition)->axes & BIT(kernel->outer_count))) {
        return NULL;
    }
    Ir mask =
        ir_and(p->b, scope->mask, condition == NO_VALUE ? NULL : emit_vector(scope, condition));
    return as_opaque_lanes(p->b, mask, p->dtype);
}

static Ir as_mask(const Builder *b, Ir lanes) {
    return ir_less(b, lanes, ir_int(lanes, 0));
}

/* Channels go innermost, since a tap's mask serves them all. */
static void pack_channels(Scope *scope, const Packing *packing, Ir tap) {
    const Product *p = packing->product;
    const Builder *b = p->b;
    Ir begin =
        first_channel_from(b, packing->whole_channels.begin, packing->further_taps.begin, tap);
    Ir end = first_channel_from(b, packing->whole_channels.end, packing->further_taps.end, tap);
    Ir first_line = ir_sub(b, tap, p->depth.begin);
    Ir mask = packing->is_whole ? NULL : mask_of_tap(scope, p);
    Loop channel = ir_loop(b, begin, end, ir_index(b, 1));
    Scope inner = scope_at(scope, scope->emitter->kernel->outer_count, channel.index);
    Ir line = ir_add(b, first_line, ir_mul(b, channel.index, packing->taps));
    Ir slot = product_vector_at(p, p->panel, line, packing->vector);
    if (packing->is_whole) {
        LLVMBuildStore(b->at, emit_present_lanes(&inner, p->column_factor, (Presence){0}), slot);
    } else {
        Presence presence = mask ? (Presence){.of_lanes = as_mask(b, mask)}
                                 : emit_presence(&inner, p->column_factor);
        Ir loaded = emit_present_lanes(&inner, p->column_factor, presence);
        Ir earlier = LLVMBuildLoad2(b->at, p->vector, slot, "");
        LLVMBuildStore(b->at, ir_select(b, packing->earlier_lanes, earlier, loaded), slot);
    }
    ir_end_loop(b, channel);
}

static void pack_taps(Scope *scope, const Packing *packing, int axis, Ir tap) {
    const Builder *b = scope->b;
    emit_invariants(scope, 0);
    if (axis == scope->emitter->kernel->axis_count) {
        pack_channels(scope, packing, tap);
        return;
    }
    Ir first = ir_mul(b, tap, extent_of(scope, axis));
    Loop loop = ir_loop(b, ir_index(b, 0), extent_of(scope, axis), ir_index(b, 1));
    Scope inner = scope_at(scope, axis, loop.index);
    pack_taps(&inner, packing, axis + 1, ir_add(b, first, loop.index));
    ir_end_loop(b, loop);
}

/* If a window's first and last taps lie inside the image, so do the others. */
static Ir reads_every_lane(Scope *scope, const Product *p) {
    const Builder *b = p->b;
    const Kernel *kernel = scope->emitter->kernel;
    ValueId condition = p->column_factor->args[2];
    Ir mask = scope->mask;
    for (int is_last = 0; is_last < 2 && condition != NO_VALUE; is_last++) {
        Scope corner = *scope;
        for (int axis = kernel->outer_count; axis < kernel->axis_count; axis++) {
            Ir last = ir_sub(b, extent_of(scope, axis), ir_index(b, 1));
            corner = scope_at(&corner, axis, is_last ? last : ir_index(b, 0));
        }
        mask = ir_and(b, mask, emit_vector(&corner, condition));
    }
    return ir_call(b, "llvm.vector.reduce.and", &mask, 1);
}

static void pack_vector_of_run(const Scope *scope, Packing *packing, bool is_whole) {
    Scope inner = scope_nested(scope);
    packing->is_whole = is_whole;
    pack_taps(&inner, packing, scope->emitter->kernel->outer_count + 1, ir_index(scope->b, 0));
}

/* The last run also clears the vectors after it. */
static void pack_run(const Run *run, Packing *packing, Ir is_last) {
    const Builder *b = run->scope.b;
    const Schedule *schedule = packing->product->schedule;
    Ir lanes = ir_index(b, schedule->lanes);
    Ir begin = ir_and(b, run->columns.begin, ir_index(b, -schedule->lanes));
    Ir width = ir_index(b, (int64_t)schedule->panel_vectors * schedule->lanes);
    Loop column = ir_loop(b, begin, ir_select(b, is_last, width, run->columns.end), lanes);
    Ir skipped = ir_sub(b, run->columns.begin, column.index);
    Scope scope = scope_at(&run->scope, schedule->vector_axis,
                           ir_sub(b, run->scope.axes[schedule->vector_axis], skipped));
    packing->vector = LLVMBuildUDiv(b->at, column.index, lanes, "");
    packing->earlier_lanes = emit_mask(&scope, skipped);
    scope.mask = ir_and(b, LLVMBuildNot(b->at, packing->earlier_lanes, ""),
                        emit_mask(&scope, ir_sub(b, run->columns.end, column.index)));
    Branch is_whole = ir_if(b, reads_every_lane(&scope, packing->product));
    pack_vector_of_run(&scope, packing, true);
    ir_else(b, &is_whole);
    pack_vector_of_run(&scope, packing, false);
    ir_end_if(b, is_whole);
    ir_end_loop(b, column);
}

void pack_patches(const Scope *scope, const Product *p) {
    const Builder *b = p->b;
    const Kernel *kernel = scope->emitter->kernel;
    Scope outer = scope_nested(scope);
    Ir taps = emit_volume(&outer, kernel_inner_axes(kernel) & ~BIT(kernel->outer_count));
    Packing packing = {.product = p, .taps = taps};
    packing.whole_channels = (Range){LLVMBuildUDiv(b->at, p->depth.begin, taps, ""),
                                     LLVMBuildUDiv(b->at, p->depth.end, taps, "")};
    packing.further_taps = (Range){LLVMBuildURem(b->at, p->depth.begin, taps, ""),
                                   LLVMBuildURem(b->at, p->depth.end, taps, "")};
    Loop index = ir_loop(b, ir_index(b, 0), p->run_count, ir_index(b, 1));
    Run run = run_at(&outer, p, index.index);
    pack_run(&run, &packing, ir_equal(b, ir_add(b, index.index, index.step), p->run_count));
    ir_end_loop(b, index);
}
