/* The tasks of the kernels of packed_convolution.h. Both have vectors along their last outer axis.
 */
#include "ir/winograd.h"
#include "passes/products/packed_convolution.h"
#include "passes/schedule/schedule.h"

enum {
    MOST_TASK_ROWS = 64,
    TASK_PRODUCTS = 1 << 19,
    /* Few, since most of a map's time goes in fetching what other cores wrote. */
    TASK_SQUARE_ELEMENTS = 1 << 12
};

/* The length of the fewest equal parts that are at most `most` long. */
static const Size *even_part(const Size *length, const Size *most) {
    length = size_at_least(length, 1);
    const Size *parts = size_ceil_div(length, size_at_least(most, 1));
    return size_at_least(size_ceil_div(length, size_at_least(parts, 1)), 1);
}

static const Size *schedule_panels(Kernel *kernel, const Target *target, Step *step) {
    enum {
        MOST_ROW_POINTERS = 8
    };
    tj_dtype dtype = kernel_value(kernel, kernel_find(kernel, OP_DOT))->dtype;
    int filter_axis = kernel->outer_count - 1;
    int width = kernel->schedule.lanes;
    int registers = width < panel_filters(target, dtype) ? 1 : PANEL_REGISTERS;
    int fitting = (target->vector_registers - 2 - registers) / registers;
    Schedule *schedule = &kernel->schedule;
    *schedule = (Schedule){SCHEDULE_PANELS,
                           filter_axis,
                           filter_axis - 1,
                           .lanes = width,
                           .items = (int)min_i64(fitting, MOST_ROW_POINTERS),
                           .column_axes = BIT(filter_axis) - 1};

    const Size *all_rows = kernel_volume(kernel, schedule->column_axes);
    const Size *rows = even_part(all_rows, size_constant(kernel->sizes, MOST_TASK_ROWS));
    const Size *depth = kernel_volume(kernel, kernel_inner_axes(kernel));
    const Size *of_panel = size_at_least(size_times(size_mul(rows, depth), width), 1);
    const Size *panels = size_ceil_div(size_constant(kernel->sizes, TASK_PRODUCTS), of_panel);
    const Size *filters = size_times(size_at_least(panels, 1), width);
    kernel->tiles[schedule->row_axis] = rows;
    kernel->tiles[filter_axis] = filters;

    /* Each row has its sums and its coordinates. */
    int64_t row_bytes =
        width * (int64_t)tj_dtype_size(dtype) + filter_axis * (int64_t)sizeof(int64_t);
    step->scratch_bytes = size_times(size_plus(rows, schedule->items), row_bytes);
    return size_mul(size_ceil_div(all_rows, rows),
                    size_ceil_div(kernel->extents[filter_axis], filters));
}

static const Size *schedule_squares(Kernel *kernel, const Target *target, const Value *map) {
    int side = winograd_of_word(map->word).outputs;
    int channel_axis = kernel->outer_count - 1;
    const Size *channels = kernel->extents[channel_axis];
    int lanes = panel_filters(target, map->dtype);
    kernel->schedule =
        (Schedule){SCHEDULE_SQUARES, channel_axis, channel_axis - 2, .lanes = lanes, .items = side};

    const Size *tasks = size_constant(kernel->sizes, 1);
    const Size *room = size_constant(kernel->sizes, TASK_SQUARE_ELEMENTS / side / side);
    for (int axis = channel_axis; axis >= 0; axis--) {
        int granule = axis >= channel_axis - 2 && axis < channel_axis ? side : 1;
        const Size *steps = axis == channel_axis
                                ? size_at_least(channels, 1)
                                : even_part(size_chunks(kernel->extents[axis], granule), room);
        kernel->tiles[axis] = size_times(steps, granule);
        room = size_div(room, steps);
        tasks = size_mul(tasks, size_ceil_div(kernel->extents[axis], kernel->tiles[axis]));
    }
    return tasks;
}

bool try_schedule_packed(Procedure *procedure, Step step) {
    Kernel *kernel = step.kernel;
    if (!kernel_is_packed(kernel)) {
        return false;
    }
    ValueId map = kernel_find(kernel, OP_WINOGRAD);
    const Size *tasks =
        map == NO_VALUE ? schedule_panels(kernel, &procedure->target, &step)
                        : schedule_squares(kernel, &procedure->target, kernel_value(kernel, map));
    mark_short_strides(kernel);
    add_variant(procedure, &step, size_constant(kernel->sizes, 1), tasks);
    return true;
}
