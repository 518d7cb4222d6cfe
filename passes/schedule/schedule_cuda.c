/* CUDA schedules. Each kernel gets a variant for any size and alignment, and before it a tuned one:
 * 16-byte accesses, and rows like the example's held in registers. */
#include "passes/schedule/schedule.h"

enum {
    MAX_BLOCK_THREADS = 1024,
    MAX_LANES = 8,
    LOADS_IN_FLIGHT = 4
};
enum {
    MAX_REGISTER_ELEMENTS = 32,
    SHORT_ROW = 16,
    FEW_BLOCKS = 128
};

static int power_of_two_within(int64_t wanted, int low, int high) {
    int result = low;
    while (result < wanted && result < high) {
        result *= 2;
    }
    return result;
}

static int64_t chunks(int64_t count, int64_t chunk) {
    return (count + chunk - 1) / chunk;
}

static int widest_lanes(const Kernel *kernel, int axis) {
    int widest = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_access(value) && (value->unit_axes & BIT(axis))) {
            widest = (int)max_i64(widest, (int64_t)tj_dtype_size(value->dtype));
        }
    }
    return widest ? (int)min_i64(VECTOR_ACCESS_BYTES / widest, MAX_LANES) : 1;
}

static bool is_masked_along(const Kernel *kernel, const Value *access, int axis) {
    return access->op == OP_LOAD && access->args[2] != NO_VALUE &&
           (kernel_value(kernel, access->args[2])->axes & BIT(axis));
}

/* Marks the accesses that can be wide along the axis, and gives 0 where they all are aligned. */
static const Size *widen_accesses(const Procedure *procedure, Kernel *kernel, int axis, int step) {
    const Size *extent = kernel->extents[axis];
    const Size *total =
        extent->kind == SIZE_MINIMUM && extent->axes
            ? size_add(misalignment(extent->left, 0, step), misalignment(extent->right, 0, step))
            : remainder_of(extent, step);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value *access = &kernel->values.items[id];
        bool fits = value_is_access(access) &&
                    kernel->schedule.lanes * tj_dtype_size(access->dtype) <= VECTOR_ACCESS_BYTES;
        if (!fits || !(access->unit_axes & BIT(axis)) || is_masked_along(kernel, access, axis) ||
            (axis != kernel->schedule.vector_axis && !kernel_transposes(kernel, access))) {
            continue;
        }
        const Size *own =
            access_misalignment(procedure, kernel, access, BIT(axis), kernel->schedule.lanes);
        if (own->low == 0) {
            access->wide_axes |= BIT(axis);
            total = size_add(total, own);
        }
    }
    return total;
}

/* A warp takes 16 x 2 threads of a transposing tile, so that it reads whole sectors both ways. */
static void shape_tiles(Kernel *kernel) {
    Schedule *schedule = &kernel->schedule;
    int64_t vectors = chunks(kernel->extents[schedule->vector_axis]->example, schedule->lanes);
    bool transposes = has_transposed_load(kernel);
    int across = power_of_two_within(vectors, 8, transposes ? 16 : BLOCK_THREADS / 2);
    schedule->threads = transposes ? BLOCK_THREADS : BLOCK_THREADS / 2;
    schedule->range_threads = schedule->threads / across;
    schedule->items = transposes && schedule->lanes == 1 ? 8 : (int)max_i64(schedule->lanes, 4);
    /* What is the same for all rows is worth spreading over many, once there are blocks to spare.
     */
    int64_t millions = kernel_volume(kernel, UINT32_MAX)->example >> 20;
    schedule->trips = transposes ? 1 : power_of_two_within(millions, 2, 16);
}

static void shape_rows(Kernel *kernel, bool is_tuned) {
    Schedule *schedule = &kernel->schedule;
    const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
    int64_t vectors = chunks(max_i64(range->example, 1), schedule->lanes);
    bool revisits = kernel_pass_count(kernel) > 1;
    int for_loads = power_of_two_within(chunks(vectors, LOADS_IN_FLIGHT), 1, MAX_BLOCK_THREADS);
    /* Sharing a row of a few elements would leave each thread one small load in flight. */
    int64_t for_sectors = schedule->lanes == 1 && vectors <= SHORT_ROW ? 1 : min_i64(vectors, WARP);
    int threads = power_of_two_within(max_i64(for_loads, for_sectors), 1, MAX_BLOCK_THREADS);
    int64_t items = chunks(vectors, threads);
    bool is_like_example = is_tuned || range->kind == SIZE_CONSTANT;
    bool fits = items * schedule->lanes * threads <= (int64_t)MAX_REGISTER_ELEMENTS * 512 &&
                items * schedule->lanes <= MAX_REGISTER_ELEMENTS;
    schedule->single_trip = is_like_example && fits && (revisits || threads <= WARP);
    schedule->range_threads = schedule->single_trip ? threads : (int)max_i64(threads, WARP);
    schedule->items =
        schedule->single_trip ? (int)items : LOADS_IN_FLIGHT * (schedule->lanes > 1 ? 1 : 2);
    /* With a row for each thread, small blocks end faster than the GPU can start them. */
    schedule->threads = schedule->range_threads == 1
                            ? BLOCK_THREADS
                            : (int)max_i64(schedule->range_threads, BLOCK_THREADS / 2);
}

static void shape_columns(Kernel *kernel) {
    Schedule *schedule = &kernel->schedule;
    const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
    int64_t vectors = kernel_volume(kernel, kernel_outer_axes(kernel))->example / schedule->lanes;
    bool is_narrow = vectors < (int64_t)FEW_BLOCKS * WARP;
    int least = range->kind == SIZE_CONSTANT ? 1 : 4;
    schedule->threads = BLOCK_THREADS;
    schedule->items = LOADS_IN_FLIGHT;
    schedule->range_threads =
        power_of_two_within(chunks(range->example, LOADS_IN_FLIGHT), least,
                            is_narrow ? BLOCK_THREADS / 8 : BLOCK_THREADS / WARP);
}

static void shape_blocks(Kernel *kernel, bool is_tuned) {
    Schedule *schedule = &kernel->schedule;
    if (schedule->kind == SCHEDULE_FLAT) {
        schedule->threads = BLOCK_THREADS;
        schedule->range_threads = 1;
        schedule->items = schedule->lanes > 1 ? 1 : LOADS_IN_FLIGHT;
    } else if (schedule->kind == SCHEDULE_TILES) {
        shape_tiles(kernel);
    } else if (schedule->kind == SCHEDULE_ROWS) {
        shape_rows(kernel, is_tuned);
    } else {
        shape_columns(kernel);
    }
}

static const Size *count_blocks(const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    int64_t across = schedule->threads / schedule->range_threads;
    uint32_t outer = kernel_outer_axes(kernel);
    if (schedule->kind == SCHEDULE_TILES) {
        const Size *columns = kernel->extents[schedule->vector_axis];
        const Size *rows = kernel->extents[schedule->row_axis];
        const Size *tiles = size_mul(size_chunks(columns, across * schedule->lanes),
                                     size_chunks(rows, (int64_t)schedule->range_threads *
                                                           schedule->items * schedule->trips));
        outer &= ~BIT(schedule->vector_axis) & ~BIT(schedule->row_axis);
        return size_mul(tiles, kernel_volume(kernel, outer));
    }
    across *= schedule->kind == SCHEDULE_ROWS ? 1 : schedule->lanes;
    across *= schedule->kind == SCHEDULE_FLAT ? schedule->items : 1;
    return size_chunks(kernel_volume(kernel, outer), across);
}

/* Gives 1 where the tuned kernel applies, else 0. */
static const Size *tune(const Procedure *procedure, Kernel *kernel) {
    Schedule *schedule = &kernel->schedule;
    const Size *one = size_constant(kernel->sizes, 1);
    const Size *length = longest_extent(kernel, schedule->vector_axis);
    int lanes = widest_lanes(kernel, schedule->vector_axis);
    bool is_odd = length->example % lanes != 0;
    bool stays_odd = length->kind == SIZE_CONSTANT || schedule->kind == SCHEDULE_ROWS;
    schedule->lanes = is_odd && stays_odd ? 1 : lanes;
    shape_blocks(kernel, true);

    const Size *misfit = size_constant(kernel->sizes, 0);
    if (schedule->lanes > 1) {
        misfit = widen_accesses(procedure, kernel, schedule->vector_axis, schedule->lanes);
    }
    if (schedule->lanes > 1 && has_transposed_load(kernel)) {
        const Size *rows = widen_accesses(procedure, kernel, schedule->row_axis, schedule->lanes);
        misfit = size_add(misfit, rows);
    }
    if (schedule->single_trip) {
        const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
        int64_t capacity = (int64_t)schedule->range_threads * schedule->items * schedule->lanes;
        misfit = size_add(misfit, size_less(size_constant(kernel->sizes, capacity), range));
        misfit = size_add(misfit, size_less(range, one));
    }
    bool gains = schedule->lanes > 1 || schedule->single_trip;
    return gains ? size_less(misfit, one) : size_constant(kernel->sizes, 0);
}

/* Every owner reads all of its range's indices, so there are only as many as fill the device. */
static void schedule_scatter(Procedure *procedure, Step step) {
    enum {
        WANTED_THREADS = 1 << 16,
        MAX_OWNERS = 1024,
        STEPS_AT_ONCE = 8
    };
    Kernel *kernel = step.kernel;
    const Size *points = kernel_volume(kernel, kernel_outer_axes(kernel));
    const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
    int64_t owners = min_i64(WANTED_THREADS / max_i64(points->example, 1), range->example / 2);
    kernel->schedule = (Schedule){.kind = SCHEDULE_SCATTER,
                                  .vector_axis = kernel->outer_count - 1,
                                  .row_axis = NO_AXIS,
                                  .lanes = 1,
                                  .items = kernel_inner_axes(kernel) ? STEPS_AT_ONCE : 1,
                                  .threads = BLOCK_THREADS / 2,
                                  .range_threads = power_of_two_within(owners, 1, MAX_OWNERS)};
    const Size *threads = size_times(points, kernel->schedule.range_threads);
    add_variant(procedure, &step, size_at_most(range, 1), size_chunks(threads, BLOCK_THREADS / 2));
}

/* What a put's position is multiplied by, or NULL. */
static const Size *stride_of_put(const Kernel *kernel, const Value *put) {
    const Value *offset = kernel_value(kernel, put->args[2]);
    const Value *product = offset->op == OP_WHERE ? kernel_value(kernel, offset->args[1]) : offset;
    if (product->op != OP_MUL) {
        return NULL;
    }
    const Value *stride = kernel_value(kernel, product->args[1]);
    return stride->op == OP_CONSTANT ? size_constant(kernel->sizes, stride->word) : stride->size;
}

static void add_groups_variant(Procedure *procedure, const Step *step, const Size *when) {
    const Size *elements = kernel_volume(step->kernel, UINT32_MAX);
    const Schedule *schedule = &step->kernel->schedule;
    add_variant(procedure, step, when,
                size_chunks(elements, (int64_t)schedule->threads * schedule->lanes));
}

/* With few columns, only the loads of later steps can keep memory busy for a long group. */
static void schedule_groups(Procedure *procedure, Step step, const Value *put) {
    Kernel *kernel = step.kernel;
    uint32_t contiguous = put->unit_axes & kernel_outer_axes(kernel);
    int axis = contiguous ? __builtin_ctz(contiguous) : kernel->outer_count - 1;
    bool is_narrow = kernel_volume(kernel, kernel_outer_axes(kernel))->example < WARP;
    kernel->schedule = (Schedule){SCHEDULE_GROUPS,
                                  axis,
                                  NO_AXIS,
                                  .lanes = 1,
                                  .items = is_narrow ? 4 * LOADS_IN_FLIGHT : LOADS_IN_FLIGHT,
                                  .threads = BLOCK_THREADS / 2,
                                  .range_threads = 1};
    const Size *one = size_constant(kernel->sizes, 1);
    const Size *is_wide = size_constant(kernel->sizes, 0);
    const Size *stride = stride_of_put(kernel, put);
    if (contiguous && stride && !is_narrow) {
        Step wide = step;
        wide.kernel = kernel_copy(kernel);
        int lanes = wide.kernel->schedule.lanes = widest_lanes(kernel, axis);
        const Size *misfit = widen_accesses(procedure, wide.kernel, axis, lanes);
        misfit =
            size_add(misfit, access_misalignment(procedure, wide.kernel, put, BIT(axis), lanes));
        is_wide = size_less(size_add(misfit, remainder_of(stride, lanes)), one);
        add_groups_variant(procedure, &wide, is_wide);
    }
    add_groups_variant(procedure, &step, size_sub(one, is_wide));
}

/* Each of these two adds a variant, and gives 1 where that applies, else 0. */
static const Size *add_stacked_variant(Procedure *procedure, Step step) {
    const Kernel *general = step.kernel;
    int row_axis = general->schedule.vector_axis - 1;
    bool is_possible = general->schedule.kind == SCHEDULE_FLAT && row_axis >= 0 && !step.overwrites;
    step.kernel = is_possible ? stack_rows(general, row_axis) : NULL;
    if (!step.kernel) {
        return size_constant(general->sizes, 0);
    }
    step.kernel->schedule = general->schedule;
    step.kernel->schedule.items = step.kernel->schedule.range_threads = 1;
    step.kernel->schedule.threads = BLOCK_THREADS / 2; /* each takes many registers */
    const Size *applies =
        size_less(size_constant(general->sizes, STACKED_ROWS - 1), general->extents[row_axis]);
    add_variant(procedure, &step, applies, count_blocks(step.kernel));
    return applies;
}

static const Size *add_tuned_variant(Procedure *procedure, Step step) {
    step.kernel = kernel_copy(step.kernel);
    const Size *applies = tune(procedure, step.kernel);
    if (!size_is(applies, 0)) {
        add_variant(procedure, &step, applies, count_blocks(step.kernel));
    }
    return applies;
}

void schedule_for_cuda(Procedure *procedure, Step step) {
    if (kernel_find(step.kernel, OP_DOT) != NO_VALUE) {
        schedule_cuda_contraction(procedure, step);
        return;
    }
    ValueId put = kernel_find(step.kernel, OP_PUT);
    if (put != NO_VALUE && kernel_value(step.kernel, put)->is_grouped &&
        kernel_inner_axes(step.kernel)) {
        schedule_groups(procedure, step, kernel_value(step.kernel, put));
        return;
    }
    if (put != NO_VALUE) {
        schedule_scatter(procedure, step);
        return;
    }
    Kernel *general = step.kernel;
    general->schedule = choose_layout(general);
    general->schedule.lanes = 1;

    const Size *applies = size_constant(general->sizes, 0);
    /* A step whose condition fails for the example is a corner case, not worth a second kernel. */
    if (step.tasks->example) {
        applies = add_stacked_variant(procedure, step);
        applies = size_is(applies, 0) ? add_tuned_variant(procedure, step) : applies;
    }
    shape_blocks(general, false);
    add_variant(procedure, &step, size_plus(size_times(applies, -1), 1), count_blocks(general));
}
