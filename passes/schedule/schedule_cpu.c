/* CPU schedules. A task is a tile of the outer axes, sized at launch to be worth a thread's while;
 * small work is therefore one task, and stays on the calling thread. */
#include "passes/schedule/schedule_cpu.h"

/* Beyond a last-level cache, a store is better off not reading its line first. */
enum {
    STREAMING_BYTES = 24 << 20
};

/* How far the axis's tiles reach. */
const Size *tiled_extent(const Kernel *kernel, int axis) {
    const Schedule *schedule = &kernel->schedule;
    if (!(schedule->column_axes & BIT(axis))) {
        return kernel->extents[axis];
    }
    return kernel_volume(kernel, axis == schedule->vector_axis ? schedule->column_axes : 0);
}

/* Gives the axis as much as the task has room for, and returns the task's cost after that. */
const Size *fill_tile(Kernel *kernel, int axis, const Size *cost, int64_t granule) {
    const Size *room =
        size_ceil_div(size_constant(kernel->sizes, TASK_COST), size_at_least(cost, 1));
    const Size *tile = size_round_up(size_at_least(room, 1), granule);
    kernel->tiles[axis] = size_at_least(size_min(tile, tiled_extent(kernel, axis)), 1);
    return size_mul(cost, kernel->tiles[axis]);
}

const Size *count_tasks(Kernel *kernel, const Size *cost) {
    const Size *tasks = size_constant(kernel->sizes, 1);
    for (int axis = kernel->outer_count - 1; axis >= 0; axis--) {
        if (!kernel->tiles[axis]) {
            cost = fill_tile(kernel, axis, cost, 1);
        }
        tasks = size_mul(tasks, size_ceil_div(tiled_extent(kernel, axis), kernel->tiles[axis]));
    }
    return tasks;
}

/* Marks the costly values that several passes along a row need, and gives their bytes. */
static int keep_costly_values(Kernel *kernel) {
    int *passes_using = NEW(kernel->arena, int, kernel->values.count);
    for (int pass = 0; pass < kernel_pass_count(kernel); pass++) {
        const bool *needed = kernel_needed_in_pass(kernel->arena, kernel, pass);
        for (ValueId id = 0; id < kernel->values.count; id++) {
            passes_using[id] += needed[id];
        }
    }
    int bytes = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value *value = &kernel->values.items[id];
        value->is_kept = passes_using[id] > 1 && op_info(value->op)->cost > ACCESS_COST &&
                         (value->axes & kernel_inner_axes(kernel));
        bytes += value->is_kept ? (int)tj_dtype_size(value->dtype) : 0;
    }
    return bytes;
}

static const Size *scratch_for_vectors(const Kernel *kernel, const Size *length,
                                       int element_bytes) {
    return size_times(size_round_up(length, kernel->schedule.lanes), element_bytes);
}

static int bytes_of_reductions(const Kernel *kernel) {
    int bytes = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bytes += value_is_reduction(value) ? (int)tj_dtype_size(value->dtype) : 0;
    }
    return bytes;
}

/* Bands read memory in long runs only if the task is wide. A dot's range is never split, so it has
 * to find its tasks among the columns. */
static int64_t least_task_width(const Kernel *kernel) {
    if (!kernel_runs_in_bands(kernel)) {
        return 64;
    }
    return kernel_find(kernel, OP_DOT) == NO_VALUE ? BAND_WIDTH : BAND_WIDTH / 4;
}

/* Over short rows of a padded image, a vector walks down all the rows with one mask. */
static void walk_down_padded_rows(Kernel *kernel) {
    enum {
        SHORT_ROW = 256
    };
    Schedule *schedule = &kernel->schedule;
    int axis = schedule->vector_axis;
    bool has_short_rows = schedule->kind == SCHEDULE_ROWS && axis == kernel->axis_count - 1 &&
                          axis > kernel->outer_count && kernel->extents[axis]->example <= SHORT_ROW;
    for (ValueId id = 0; has_short_rows && id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value->op == OP_LT && value->lane_step) {
            schedule->row_axis = axis - 1;
            schedule->tail_lanes = 0;
        }
    }
}

/* A tile's rows lie far apart. Streamed in short runs or in parts of cache lines, they take twice
 * as long. */
static const Size *has_streamable_rows(const Kernel *kernel) {
    enum {
        LEAST_COLUMNS = 64,
        LINE_COLUMNS = 16
    };
    const Size *columns = kernel->extents[kernel->schedule.vector_axis];
    const Size *odd = size_mod(columns, size_constant(kernel->sizes, LINE_COLUMNS));
    return size_min(size_less(size_constant(kernel->sizes, LEAST_COLUMNS - 1), columns),
                    size_less(odd, size_constant(kernel->sizes, 1)));
}

void schedule_loops(Procedure *procedure, Step step, const Size *when) {
    enum {
        TILE_ROWS = 128
    };
    Kernel *kernel = step.kernel;
    Schedule *schedule = &kernel->schedule;
    int axis = schedule->vector_axis;
    mark_short_strides(kernel);
    Profile profile = profile_of(kernel, axis);
    schedule->lanes = choose_lanes(kernel, &profile, &procedure->target);
    schedule->tail_lanes = choose_tail_lanes(kernel, &profile, &procedure->target);
    walk_down_padded_rows(kernel);
    const Size *cost = size_times(kernel_volume(kernel, kernel_inner_axes(kernel)), profile.cost);
    int64_t staged_row_bytes = kernel_staged_bytes_before(kernel, kernel->values.count);
    if (schedule->kind == SCHEDULE_TILES) {
        schedule->items = schedule->lanes;
        const Size *rows = size_at_most(kernel->extents[schedule->row_axis], TILE_ROWS);
        kernel->tiles[schedule->row_axis] = size_at_least(rows, 1);
        cost = size_mul(cost, rows);
    }
    if (staged_row_bytes) {
        const Size *rows = size_round_up(kernel->tiles[schedule->row_axis], schedule->lanes);
        step.scratch_bytes = size_times(rows, staged_row_bytes);
        cost = fill_tile(kernel, axis, cost, STAGED_COLUMNS);
    } else if (schedule->kind != SCHEDULE_ROWS) {
        cost = fill_tile(kernel, axis, cost, least_task_width(kernel));
    } else if (kernel_inner_axes(kernel) == BIT(axis)) {
        step.scratch_bytes =
            scratch_for_vectors(kernel, longest_extent(kernel, axis), keep_costly_values(kernel));
    }
    if (kernel_runs_in_bands(kernel)) {
        step.scratch_bytes =
            scratch_for_vectors(kernel, kernel->tiles[axis], bytes_of_reductions(kernel));
    }
    const Size *bytes = size_times(kernel_volume(kernel, UINT32_MAX), profile.bytes);
    kernel->streams = size_less(size_constant(kernel->sizes, STREAMING_BYTES), bytes);
    if (staged_row_bytes) {
        kernel->streams = size_min(kernel->streams, has_streamable_rows(kernel));
    }
    add_variant(procedure, &step, when, count_tasks(kernel, cost));
}

/* Groups have destinations of their own, so tasks share out the range too. Gives a task's cost. */
static const Size *cut_between_groups(Kernel *kernel, int element_cost) {
    enum {
        WIDEST_ROW = 512
    };
    int axis = kernel->schedule.vector_axis;
    const Size *width = size_constant(kernel->sizes, kernel->schedule.lanes);
    if (axis < kernel->outer_count) {
        width = size_at_least(size_at_most(kernel->extents[axis], WIDEST_ROW), 1);
        kernel->tiles[axis] = width;
    }
    return fill_tile(kernel, kernel->outer_count, size_times(width, element_cost), 1);
}

static void schedule_scatter(Procedure *procedure, Step step, const Value *put) {
    Kernel *kernel = step.kernel;
    uint32_t contiguous = put->unit_axes & kernel_outer_axes(kernel);
    /* Along an axis that is not there, everything is a scalar. */
    int axis = contiguous ? __builtin_ctz(contiguous) : kernel->axis_count;
    Profile profile = profile_of(kernel, contiguous ? axis : kernel->axis_count - 1);
    kernel->schedule = (Schedule){SCHEDULE_SCATTER, axis, NO_AXIS, .lanes = 1, .items = 1};
    if (contiguous) {
        kernel->schedule.lanes = procedure->target.vector_bytes / profile.widest;
    }
    const Size *parts = size_constant(kernel->sizes, 1);
    const Size *cost = size_times(kernel_volume(kernel, kernel_inner_axes(kernel)), profile.cost);
    if (put->is_grouped && kernel->axis_count == kernel->outer_count + 1) {
        cost = cut_between_groups(kernel, profile.cost);
        parts =
            size_ceil_div(kernel->extents[kernel->outer_count], kernel->tiles[kernel->outer_count]);
    } else if (contiguous) {
        cost = fill_tile(kernel, axis, cost, least_task_width(kernel));
    }
    add_variant(procedure, &step, size_constant(kernel->sizes, 1),
                size_mul(parts, count_tasks(kernel, cost)));
}

/* Each row has a register, as has each tap of a column. */
static void schedule_sliding(Procedure *procedure, Step step) {
    enum {
        MOST_ROWS = 8,
        COST_OF_A_TAP = 4
    };
    Kernel *kernel = step.kernel;
    Schedule *schedule = &kernel->schedule;
    int64_t rows = kernel->extents[schedule->row_axis]->example;
    int64_t taps = kernel->extents[schedule->tap_axis]->constant;
    int64_t most = min_i64(procedure->target.vector_registers - taps - 2, MOST_ROWS);
    bool fewer_fit_better = (rows + most - 1) / most == (rows + most - 2) / (most - 1);
    schedule->items = (int)most - fewer_fit_better;
    tj_dtype dtype = kernel_value(kernel, kernel_find(kernel, OP_SUM))->dtype;
    schedule->lanes = procedure->target.vector_bytes / (int)tj_dtype_size(dtype);
    mark_short_strides(kernel);
    const Size *cost = size_times(kernel_volume(kernel, kernel_inner_axes(kernel)), COST_OF_A_TAP);
    cost = fill_tile(kernel, schedule->vector_axis, cost, least_task_width(kernel));
    cost = fill_tile(kernel, schedule->row_axis, cost, schedule->items);
    add_variant(procedure, &step, size_constant(kernel->sizes, 1), count_tasks(kernel, cost));
}

/* Scattering whole vectors is faster than masking all but two or three lanes. */
static void avoid_tiny_vectors(Kernel *kernel) {
    enum {
        TINY = 3
    };
    int axis = kernel->schedule.vector_axis;
    while (axis >= 0 && kernel->extents[axis]->high <= TINY) {
        axis--;
    }
    if (kernel_inner_axes(kernel) == 0 && axis >= 0 && axis != kernel->schedule.vector_axis) {
        kernel->schedule = (Schedule){SCHEDULE_FLAT, axis, NO_AXIS, .items = 1};
    }
}

void schedule_for_cpu(Procedure *procedure, Step step) {
    if (try_schedule_packed(procedure, step)) {
        return;
    }
    if (step.kernel->schedule.kind == SCHEDULE_SLIDING) {
        schedule_sliding(procedure, step);
        return;
    }
    ValueId put = kernel_find(step.kernel, OP_PUT);
    if (put != NO_VALUE) {
        schedule_scatter(procedure, step, kernel_value(step.kernel, put));
        return;
    }
    ValueId dot = kernel_find(step.kernel, OP_DOT);
    if (dot != NO_VALUE && kernel_value(step.kernel, dot)->word != DOT_OF_PATCHES) {
        schedule_matmul(procedure, step, dot);
        return;
    }
    if (dot != NO_VALUE &&
        try_schedule_convolution(procedure, step, kernel_value(step.kernel, dot))) {
        return;
    }
    step.kernel->schedule = choose_layout(step.kernel);
    avoid_tiny_vectors(step.kernel);
    schedule_loops(procedure, step, size_constant(step.kernel->sizes, 1));
}
