/* CPU schedules. A task is a tile of the outer axes, sized at launch to be worth a thread's while;
 * small work is therefore one task, and stays on the calling thread. */
#include "passes/schedule.h"

/* In the op table's units: some five microseconds of vector code. */
enum {
    TASK_COST = 1 << 19,
    ACCESS_COST = 8
};
/* Beyond a last-level cache, a store is better off not reading its line first. */
enum {
    STREAMING_BYTES = 24 << 20
};
enum {
    THIN_MATRIX_ROWS = 2,
    THIN_MATRIX_ELEMENTS = 1 << 18,
    MAX_PANEL_ROWS = 1024,
    MIN_PANEL_ROWS = 96,
    WANTED_PANELS = 32
};

typedef struct {
    int cost;
    int bytes;       /* that an element moves to or from memory */
    int widest;      /* bytes of the widest dtype that fills a vector */
    int heavy_count; /* of ops that expand to many instructions */
    bool gathers;
    int widest_bundle;
} Profile;

static Profile profile_of(const Kernel *kernel, int vector_axis) {
    Profile profile = {.cost = 1, .widest = 4};
    uint32_t all_axes = kernel_outer_axes(kernel) | kernel_inner_axes(kernel);
    bool has_narrower = false;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        int width = (int)tj_dtype_size(value->dtype);
        if (!(value->axes & BIT(vector_axis)) || value->op == OP_SIZE) {
            continue;
        }
        profile.cost += value_is_access(value) ? ACCESS_COST : op_info(value->op)->cost;
        profile.bytes += value_is_access(value) && value->axes == all_axes ? width : 0;
        profile.heavy_count += op_info(value->op)->cost > ACCESS_COST;
        profile.gathers |= value->op == OP_LOAD && value->args[1] != NO_VALUE &&
                           (kernel_value(kernel, value->args[1])->axes & BIT(vector_axis));
        profile.widest_bundle =
            (int)max_i64(profile.widest_bundle, value->bundle ? value->lane_step : 0);
        has_narrower |= value_is_access(value) && tj_dtype_size(dtype_of_parts(value->dtype)) < 8 &&
                        value->dtype != TJ_BOOL;
    }
    profile.widest = has_narrower ? 4 : 8;
    return profile;
}

/* How far the axis's tiles reach. */
static const Size *tiled_extent(const Kernel *kernel, int axis) {
    const Schedule *schedule = &kernel->schedule;
    if (!(schedule->column_axes & BIT(axis))) {
        return kernel->extents[axis];
    }
    return kernel_volume(kernel, axis == schedule->vector_axis ? schedule->column_axes : 0);
}

/* Gives the axis as much as the task has room for, and returns the task's cost after that. */
static const Size *fill_tile(Kernel *kernel, int axis, const Size *cost, int64_t granule) {
    const Size *room =
        size_ceil_div(size_constant(kernel->sizes, TASK_COST), size_at_least(cost, 1));
    const Size *tile = size_round_up(size_at_least(room, 1), granule);
    kernel->tiles[axis] = size_at_least(size_min(tile, tiled_extent(kernel, axis)), 1);
    return size_mul(cost, kernel->tiles[axis]);
}

static const Size *count_tasks(Kernel *kernel, const Size *cost) {
    const Size *tasks = size_constant(kernel->sizes, 1);
    for (int axis = kernel->outer_count - 1; axis >= 0; axis--) {
        if (!kernel->tiles[axis]) {
            cost = fill_tile(kernel, axis, cost, 1);
        }
        tasks = size_mul(tasks, size_ceil_div(tiled_extent(kernel, axis), kernel->tiles[axis]));
    }
    return tasks;
}

/* The most heavy ops that wait for each other within a pass. */
static int longest_heavy_chain(const Kernel *kernel) {
    int *lengths = NEW(kernel->arena, int, kernel->values.count);
    int longest = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        for (int i = 0; i < VALUE_ARGS && value->args[i] != NO_VALUE && !value_is_reduction(value);
             i++) {
            lengths[id] = (int)max_i64(lengths[id], lengths[value->args[i]]);
        }
        lengths[id] += op_info(value->op)->cost > ACCESS_COST;
        longest = (int)max_i64(longest, lengths[id]);
    }
    return longest;
}

/* Several registers side by side hide the latency of long chains and of accumulating. A short axis
 * would leave them mostly masked. */
static int choose_lanes(const Kernel *kernel, const Profile *profile, const Target *target) {
    enum {
        CACHE_LINE_BYTES = 64,
        LONG_CHAIN_BYTES = 128,
        MOST_WIDENED_FUNCTIONS = 8,
        BEYOND_LOOKAHEAD = 4 /* functions in a chain, past which no two turns of a loop overlap */
    };
    const Schedule *schedule = &kernel->schedule;
    int lanes = target->vector_bytes / profile->widest;
    int bytes = target->vector_bytes;
    int least_vectors = 4;
    if (schedule->kind == SCHEDULE_TILES) {
        bytes = has_transposed_load(kernel) ? bytes : CACHE_LINE_BYTES;
    } else if (profile->heavy_count > MOST_WIDENED_FUNCTIONS || profile->widest_bundle > 2 ||
               profile->gathers) {
        /* Many functions would take LLVM seconds, a bundle's members are chains enough, and most
         * processors spell a gather out by lanes. */
        return lanes;
    } else if (profile->heavy_count > 0) {
        bytes = (int)min_i64(LONG_CHAIN_BYTES, 4 * (int64_t)bytes);
        bytes = longest_heavy_chain(kernel) >= BEYOND_LOOKAHEAD ? 4 * target->vector_bytes : bytes;
    } else if (schedule->kind == SCHEDULE_COLUMNS) {
        bytes *= 4;
        least_vectors = 1;
    } else if (schedule->kind == SCHEDULE_ROWS) {
        bytes *= 2;
    }
    int64_t length = longest_extent(kernel, schedule->vector_axis)->example;
    while (lanes * profile->widest < bytes && length >= (int64_t)2 * lanes * least_vectors) {
        lanes *= 2;
    }
    return lanes;
}

/* A masked copy of a wide loop would double LLVM's work, so the tail goes one register at a time,
 * unless the body is so short that another loop costs more than the copy. Down columns each
 * register walks the whole range, which only a short tail can afford. */
static int choose_tail_lanes(const Kernel *kernel, const Profile *profile, const Target *target) {
    enum {
        NEGLIGIBLE_SHARE = 32,
        COST_OF_A_LOOP = 32
    };
    const Schedule *schedule = &kernel->schedule;
    int narrow = target->vector_bytes / profile->widest;
    int64_t length = longest_extent(kernel, schedule->vector_axis)->example;
    bool is_costly = schedule->kind == SCHEDULE_COLUMNS &&
                     length % schedule->lanes > narrow + length / NEGLIGIBLE_SHARE;
    int64_t saved = (int64_t)profile->cost * (schedule->lanes / narrow - 1);
    int loops = (int)max_i64(kernel_pass_count(kernel), 1);
    return saved > (int64_t)COST_OF_A_LOOP * loops && !is_costly ? narrow : 0;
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

static void schedule_loops(Procedure *procedure, Step step, const Size *when) {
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

static void choose_register_tile(Schedule *schedule, const Target *target, const Size *columns) {
    schedule->panel_vectors = target->vector_registers >= 32 ? 4 : 2;
    /* A size that was small in the example may not stay so, and a narrow tile is slow. */
    int least = columns->kind == SIZE_CONSTANT ? 1 : 2;
    while (schedule->panel_vectors > least &&
           columns->example <= (int64_t)schedule->panel_vectors / 2 * schedule->lanes) {
        schedule->panel_vectors /= 2;
    }
    schedule->items = rows_of_register_tile(target, schedule->panel_vectors);
}

/* As many rows as possible share a packed panel, so long as that leaves tasks for every thread. */
static const Size *choose_panel_rows(const Kernel *kernel, int64_t panel_width) {
    const Schedule *schedule = &kernel->schedule;
    const Size *rows = size_at_least(kernel->extents[schedule->row_axis], 1);
    uint32_t batch = kernel_outer_axes(kernel) & ~BIT(schedule->row_axis) &
                     ~BIT(schedule->vector_axis) & ~schedule->column_axes;
    const Size *panels =
        size_mul(kernel_volume(kernel, batch),
                 size_chunks(tiled_extent(kernel, schedule->vector_axis), panel_width));
    const Size *for_threads =
        size_ceil_div(size_constant(kernel->sizes, WANTED_PANELS), size_at_least(panels, 1));
    const Size *blocks = size_min(for_threads, size_chunks(rows, MIN_PANEL_ROWS));
    blocks = size_at_least(size_max(blocks, size_chunks(rows, MAX_PANEL_ROWS)), 1);
    return size_round_up(size_at_least(size_ceil_div(rows, blocks), 1), schedule->items);
}

static void schedule_contraction(Procedure *procedure, Step step, const Size *when, Schedule axes) {
    Kernel *kernel = step.kernel = kernel_copy(step.kernel);
    int width = (int)tj_dtype_size(kernel_value(kernel, kernel_find(kernel, OP_DOT))->dtype);
    Schedule *schedule = &kernel->schedule;
    *schedule = axes;
    schedule->kind = SCHEDULE_CONTRACTION;
    schedule->lanes = procedure->target.vector_bytes / width;
    mark_short_strides(kernel);
    choose_register_tile(schedule, &procedure->target, tiled_extent(kernel, axes.vector_axis));
    int64_t panel_width = (int64_t)schedule->panel_vectors * schedule->lanes;
    const Size *rows = kernel->tiles[axes.row_axis] = choose_panel_rows(kernel, panel_width);
    const Size *depth = kernel_volume(kernel, kernel_inner_axes(kernel));
    const Size *cost = size_mul(rows, size_plus(depth, ACCESS_COST));
    cost = fill_tile(kernel, axes.vector_axis, cost, panel_width);
    const Size *lines =
        size_add(size_round_up(size_at_most(depth, PANEL_DEPTH), schedule->lanes), rows);
    step.scratch_bytes = size_times(lines, panel_width * width);
    add_variant(procedure, &step, when, count_tasks(kernel, cost));
}

static void schedule_tiled_matmul(Procedure *procedure, Step step, const Size *when, int row_axis,
                                  int column_axis) {
    step.kernel = kernel_copy(step.kernel);
    const Size *cost = choose_matmul_blocks(&step, &procedure->target, row_axis, column_axis);
    add_variant(procedure, &step, when, count_tasks(step.kernel, cost));
}

/* A row or two are faster as a plain reduction, unless the other factor comes from memory and needs
 * no packing. */
static const Size *gains_from_tiles(const Kernel *kernel, const Value *matrix, int row_axis,
                                    int column_axis) {
    const Size *rows = kernel->extents[row_axis];
    const Size *is_thick = size_less(size_constant(kernel->sizes, THIN_MATRIX_ROWS), rows);
    if (!(matrix->unit_axes & BIT(column_axis)) || dtype_is_narrow_float(matrix->dtype)) {
        return is_thick;
    }
    const Size *elements = kernel_volume(kernel, BIT(column_axis) | kernel_inner_axes(kernel));
    return size_max(is_thick,
                    size_less(size_constant(kernel->sizes, THIN_MATRIX_ELEMENTS), elements));
}

static void schedule_matmul(Procedure *procedure, Step step, ValueId dot) {
    Kernel *kernel = step.kernel;
    const Size *is_thin = size_constant(kernel->sizes, 1);
    if (dot_panel_vectors(kernel_value(kernel, dot))) {
        int last = kernel->outer_count - 1;
        schedule_tiled_matmul(procedure, step, size_constant(kernel->sizes, 1), last - 1, last);
        return;
    }
    int column_axis = find_matrix_axis(kernel, dot, NO_VALUE);
    ValueId matrix =
        column_axis == NO_AXIS ? NO_VALUE : kernel_factor_along(kernel, dot, column_axis);
    int row_axis = matrix == NO_VALUE ? NO_AXIS : find_matrix_axis(kernel, dot, matrix);
    if (row_axis != NO_AXIS) {
        const Size *is_thick =
            gains_from_tiles(kernel, kernel_value(kernel, matrix), row_axis, column_axis);
        schedule_tiled_matmul(procedure, step, is_thick, row_axis, column_axis);
        is_thin = size_sub(is_thin, is_thick);
    }
    kernel->schedule = choose_layout(kernel);
    if (matrix != NO_VALUE) {
        bool by_columns = kernel_value(kernel, matrix)->unit_axes & BIT(column_axis);
        kernel->schedule.kind = by_columns ? SCHEDULE_COLUMNS : SCHEDULE_ROWS;
        kernel->schedule.vector_axis = by_columns ? column_axis : kernel->axis_count - 1;
    }
    schedule_loops(procedure, step, is_thin);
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

/* Filters are the rows, and everything along which only the image varies is a column. Gives false
 * if there is just one of either. */
static bool try_schedule_convolution(Procedure *procedure, Step step, const Value *dot) {
    const Kernel *kernel = step.kernel;
    uint32_t of_weight = kernel_value(kernel, dot->args[0])->axes & kernel_outer_axes(kernel);
    uint32_t of_image = kernel_value(kernel, dot->args[1])->axes & kernel_outer_axes(kernel);
    uint32_t rows = of_weight & ~of_image;
    uint32_t columns = of_image & ~of_weight;
    if (rows && columns) {
        Schedule axes = {.vector_axis = 31 - __builtin_clz(columns),
                         .row_axis = 31 - __builtin_clz(rows),
                         .column_axes = columns};
        schedule_contraction(procedure, step, size_constant(kernel->sizes, 1), axes);
    }
    return rows && columns;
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
