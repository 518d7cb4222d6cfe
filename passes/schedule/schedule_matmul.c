/* How a matmul is cut into register tiles, slabs and tasks on the CPU. */
#include "passes/schedule/schedule.h"

enum {
    TASK_PRODUCTS = 1 << 19,
    STORE_COST = 8,  /* of a result, in products */
    FETCH_COST = 16, /* of an element of a panel */
    WANTED_TASKS = 32,
    /* The rows of a block. Few will do where there is no panel to pack for them. */
    LEAST_ROWS = 96,
    MOST_STREAMED_ROWS = 1024,
    LEAST_PREPACKED_ROWS = 32,
    MOST_PREPACKED_ROWS = 144,
    MOST_CACHED_ROWS = 192,
    LEAST_COLUMNS_FOR_COPY = 64,
    CACHED_ROW_BYTES = 256 << 10,
    FEW_LINES = 8,
    LEAST_COLUMNS_OF_LINES = 256,
    CACHED_FACTOR_ELEMENTS = 1 << 15,
    MOST_WIDENED_FUNCTIONS = 2,
    WIDE_EPILOGUE_VECTORS = 2,
    SLAB_GRANULE = 16 /* a multiple of every vector's lanes */
};

int choose_panel_vectors(const Target *target, int lanes, const Size *columns) {
    /* The share of the machine's speed that a tile this wide can reach. */
    static const double SPEEDS[] = {[1] = 0.55, 0.92, 0.99, 1};
    int best = target->vector_registers >= 32 ? 4 : 2;
    /* A size that was small in the example may not stay so, and a narrow tile is slow. */
    int least = columns->kind == SIZE_CONSTANT ? 1 : 2;
    int64_t needed = (max_i64(columns->example, 1) - 1) / lanes + 1;
    double least_time = INFINITY;
    for (int vectors = best; vectors >= least; vectors--) {
        int64_t panels = (needed - 1) / vectors + 1;
        double time = (double)panels * vectors / SPEEDS[vectors];
        best = time < least_time ? vectors : best;
        least_time = fmin(time, least_time);
    }
    return best;
}

int rows_of_register_tile(const Target *target, int vectors) {
    int fitting = (target->vector_registers - 2 - vectors) / vectors;
    return (int)min_i64(fitting, MAX_TILE_ROWS);
}

typedef struct {
    Kernel *kernel;
    const Size *rows;
    const Size *columns;
    const Size *depth;
    int64_t width; /* of a panel */
    int64_t element_bytes;
} Product;

static const Size *number(const Product *p, int64_t value) {
    return size_constant(p->kernel->sizes, value);
}

static void choose_packing(Schedule *schedule, const Kernel *kernel, ValueId dot) {
    const Value *row_factor = kernel_matmul_factor(kernel, dot, false);
    const Value *column_factor = kernel_matmul_factor(kernel, dot, true);
    tj_dtype dtype = kernel_value(kernel, dot)->dtype;
    if (row_factor->unit_axes & BIT(kernel->axis_count - 1)) {
        schedule->rows = row_factor->dtype == dtype ? ROWS_IN_PLACE : ROWS_COPIED;
    } else if (row_factor->unit_axes & BIT(schedule->row_axis)) {
        schedule->rows = ROWS_TILED;
    }
    if (dot_panel_vectors(kernel_value(kernel, dot))) {
        schedule->panels = PANELS_PREPACKED;
    } else if (column_factor->dtype == dtype &&
               (column_factor->unit_axes & BIT(schedule->vector_axis))) {
        schedule->panels = PANELS_MAYBE_IN_PLACE;
    }
}

/* A function such as erf is a long chain, and only several registers side by side hide that. */
static int choose_epilogue_lanes(const Kernel *kernel) {
    const Schedule *schedule = &kernel->schedule;
    int functions = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        functions += op_info(kernel_value(kernel, id)->op)->cost >= op_info(OP_EXP)->cost;
    }
    bool widens =
        functions > 0 && functions <= MOST_WIDENED_FUNCTIONS && schedule->panel_vectors % 2 == 0;
    return schedule->lanes * (widens ? WIDE_EPILOGUE_VECTORS : 1);
}

/* It never exceeds `most`, and says so for the bounds by which a library sizes its workspace. */
static const Size *part_of(const Size *length, const Size *parts, const Size *most,
                           int64_t granule) {
    return size_round_up(size_at_least(size_min(size_ceil_div(length, parts), most), 1), granule);
}

/* The length of the fewest equal parts that are at most about `most` long. */
static const Size *even_part(const Size *length, const Size *most, int64_t granule) {
    const Size *parts = size_at_least(size_ceil_div(length, most), 1);
    return part_of(length, parts, most, granule);
}

/* As many rows as possible share a panel, so long as that leaves tasks for every thread. */
static const Size *choose_block_rows(const Product *p) {
    const Schedule *schedule = &p->kernel->schedule;
    bool is_prepacked = schedule->panels == PANELS_PREPACKED;
    /* Wide vectors outrun the last-level cache, so their rows have to stay in the second. */
    bool streams_rows = schedule->rows == ROWS_IN_PLACE && schedule->lanes * p->element_bytes < 64;
    int64_t most = streams_rows ? MOST_STREAMED_ROWS : MOST_CACHED_ROWS;
    most = is_prepacked ? MOST_PREPACKED_ROWS : most;
    int64_t least = is_prepacked ? LEAST_PREPACKED_ROWS : LEAST_ROWS;
    uint32_t batch =
        kernel_outer_axes(p->kernel) & ~BIT(schedule->row_axis) & ~BIT(schedule->vector_axis);
    const Size *panels =
        size_mul(kernel_volume(p->kernel, batch), size_chunks(p->columns, p->width));
    const Size *for_threads = size_ceil_div(number(p, WANTED_TASKS), size_at_least(panels, 1));
    const Size *blocks = size_min(for_threads, size_chunks(p->rows, least));
    blocks = size_at_least(size_max(blocks, size_chunks(p->rows, most)), 1);
    return part_of(p->rows, blocks, number(p, most), schedule->items);
}

/* 1 where a few rows meet a large factor, which is then read in place. It goes a few lines at a
 * time across many panels, so that the hardware's prefetchers can follow each line. */
static const Size *goes_by_lines(const Product *p) {
    if (p->kernel->schedule.panels != PANELS_MAYBE_IN_PLACE) {
        return number(p, 0);
    }
    const Size *has_few_rows = size_less(p->rows, number(p, FEW_MATMUL_ROWS + 1));
    const Size *is_large =
        size_less(number(p, CACHED_FACTOR_ELEMENTS), size_mul(p->depth, p->columns));
    const Size *is_wide = size_less(number(p, CLOSE_PANELS * p->width), p->columns);
    return size_min(has_few_rows, size_min(is_large, is_wide));
}

/* A block's rows should stay in the second-level cache, unless there are too many for that. */
static const Size *choose_slab(const Product *p, const Size *block_rows) {
    const Schedule *schedule = &p->kernel->schedule;
    const Size *most = number(p, PANEL_DEPTH);
    if (schedule->rows != ROWS_IN_PLACE || schedule->panels == PANELS_PREPACKED) {
        const Size *elements = number(p, CACHED_ROW_BYTES / p->element_bytes);
        most = size_at_least(size_min(most, size_div(elements, size_at_least(block_rows, 1))), 1);
    }
    const Size *for_lines =
        size_plus(size_times(goes_by_lines(p), FEW_LINES - PANEL_DEPTH), PANEL_DEPTH);
    return size_min(even_part(p->depth, most, SLAB_GRANULE), for_lines);
}

static const Size *choose_task_columns(const Product *p, const Size *column_cost) {
    const Size *columns = size_ceil_div(number(p, TASK_PRODUCTS), column_cost);
    columns = size_max(columns, size_times(goes_by_lines(p), LEAST_COLUMNS_OF_LINES));
    if (p->kernel->schedule.rows != ROWS_IN_PLACE) {
        columns = size_at_least(columns, LEAST_COLUMNS_FOR_COPY);
    }
    const Size *rows = p->kernel->tiles[p->kernel->schedule.row_axis];
    const Size *fitting_panels = size_div(number(p, MATMUL_BLOCK_ELEMENTS / p->width), rows);
    columns = size_min(columns, size_times(fitting_panels, p->width));
    return even_part(p->columns, size_at_least(columns, 1), p->width);
}

/* A panel, the packed rows, and the sums of as many tasks as a thread takes at once. */
static const Size *count_scratch(const Product *p) {
    const Kernel *kernel = p->kernel;
    const Schedule *schedule = &kernel->schedule;
    const Size *rows = kernel->tiles[schedule->row_axis];
    const Size *slab = kernel->tiles[kernel->axis_count - 1];
    const Size *panel = size_times(slab, schedule->panels == PANELS_PREPACKED ? 0 : p->width);
    const Size *lines = schedule->rows == ROWS_TILED
                            ? size_times(size_chunks(rows, schedule->items), MAX_TILE_ROWS)
                            : size_times(rows, schedule->rows == ROWS_COPIED);
    const Size *packed_rows = size_mul(lines, size_plus(slab, PACKED_ROW_GAP));

    const Size *of_block =
        size_min(size_at_least(size_times(rows, p->width), MATMUL_BLOCK_ELEMENTS),
                 size_mul(rows, size_round_up(p->columns, p->width)));
    const Size *sums =
        size_plus(size_mul(size_less(slab, p->depth), of_block), schedule->items * p->width);
    return size_times(size_add(size_add(panel, packed_rows), sums), p->element_bytes);
}

const Size *choose_matmul_blocks(Step *step, const Target *target, int row_axis, int column_axis) {
    Kernel *kernel = step->kernel;
    ValueId dot = kernel_find(kernel, OP_DOT);
    int depth_axis = kernel->axis_count - 1;
    Product p = {kernel, kernel->extents[row_axis], kernel->extents[column_axis],
                 longest_extent(kernel, depth_axis),
                 .element_bytes = (int64_t)tj_dtype_size(kernel_value(kernel, dot)->dtype)};
    Schedule *schedule = &kernel->schedule;
    *schedule = (Schedule){SCHEDULE_MATMUL, column_axis, row_axis,
                           .lanes = (int)(target->vector_bytes / p.element_bytes)};
    choose_packing(schedule, kernel, dot);
    schedule->panel_vectors = schedule->panels == PANELS_PREPACKED
                                  ? dot_panel_vectors(kernel_value(kernel, dot))
                                  : choose_panel_vectors(target, schedule->lanes, p.columns);
    schedule->items = (int)min_i64(rows_of_register_tile(target, schedule->panel_vectors),
                                   max_i64(p.rows->high, 1));
    schedule->takes_one_row =
        schedule->panels != PANELS_COPIED && schedule->items > 1 && p.rows->low <= 1;
    p.width = (int64_t)schedule->panel_vectors * schedule->lanes;
    schedule->epilogue_lanes = choose_epilogue_lanes(kernel);
    mark_short_strides(kernel);

    const Size *rows = kernel->tiles[row_axis] = choose_block_rows(&p);
    kernel->tiles[depth_axis] = choose_slab(&p, rows);
    const Size *cost = size_mul(size_at_least(rows, FETCH_COST), size_plus(p.depth, STORE_COST));
    kernel->tiles[column_axis] = choose_task_columns(&p, cost);
    step->scratch_bytes = count_scratch(&p);
    return size_mul(cost, kernel->tiles[column_axis]);
}
