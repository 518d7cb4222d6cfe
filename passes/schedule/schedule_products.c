/* CPU schedules for matmuls, and for convolutions whose panels are packed from the image. */
#include "passes/schedule/schedule_cpu.h"

enum {
    THIN_MATRIX_ROWS = 2,
    THIN_MATRIX_ELEMENTS = 1 << 18,
    MAX_PANEL_ROWS = 1024,
    MIN_PANEL_ROWS = 96,
    WANTED_PANELS = 32
};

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

void schedule_matmul(Procedure *procedure, Step step, ValueId dot) {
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

/* Filters are the rows, and everything along which only the image varies is a column. Gives false
 * if there is just one of either. */
bool try_schedule_convolution(Procedure *procedure, Step step, const Value *dot) {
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
