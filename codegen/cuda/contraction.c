/* A dot in tiles. A block copies both factors into shared memory, some steps ahead of multiplying
 * them, and each slice of its threads sums a part of every step. The slices, and then the blocks of
 * a cluster, are joined in a fixed order. The schedule keeps all counts within 32 bits. */
#include "codegen/cuda/source.h"
#include "runtime/plan.h"

enum {
    ROWS,
    COLUMNS,
    MOST_THREAD_LINES = 4
};

/* One factor, and which of its elements a thread copies in each step. */
typedef struct {
    const Value *load;
    uint32_t axes;
    int tile_lines;
    const char *name; /* in a stage */
    bool is_frozen;
    const char *line_count;
    const char *first_line; /* of the tile */

    int lines_at_once; /* that the block's threads cover */
    int depth_at_once;
    const char *own_line;
    const char *own_depth;
    Item lines[MOST_THREAD_LINES];
} Side;

static bool is_wide_along_range(const Writer *writer, const Side *side) {
    return side->load->wide_axes & kernel_inner_axes(writer->kernel);
}

static int width_of(const Side *side) {
    return side->load->wide_axes ? VECTOR_ACCESS_BYTES / (int)tj_dtype_size(side->load->dtype) : 1;
}

static const char *write_count(Writer *writer, uint32_t axes) {
    return declare(writer, "u32", write_volume(writer, axes));
}

/* As write_coordinates, but 32-bit divisions are far cheaper. */
static void write_short_coordinates(Writer *writer, Item *item, const char *position,
                                    uint32_t axes) {
    while (axes) {
        int axis = 31 - __builtin_clz(axes);
        axes &= ~BIT(axis);
        const char *coordinate = position;
        if (axes) {
            const char *extent = write_value(writer, writer->kernel->extent_values[axis], 0, 0);
            position = declare(writer, "u32", format(writer, "%s / (u32)%s", coordinate, extent));
            coordinate = format(writer, "%s - %s * (u32)%s", coordinate, position, extent);
        }
        item->coordinates[axis] = declare(writer, "i32", coordinate);
    }
}

static void forget_values(Writer *writer) {
    memset(writer->names, 0, name_count(writer) * sizeof *writer->names);
}

/* Takes the tile's place along this side out of `block`. */
static void place_tile(Writer *writer, Side *side) {
    side->line_count = write_count(writer, side->axes);
    const char *tiles = declare(
        writer, "u32",
        format(writer, "(%s + %d) / %d", side->line_count, side->tile_lines - 1, side->tile_lines));
    side->first_line =
        declare(writer, "u32", format(writer, "block %% %s * %d", tiles, side->tile_lines));
    write_line(writer, "block /= %s;", tiles);
}

/* Lines past the edge repeat the last `width`, and are left out of the epilogue. */
static const char *place_line(Writer *writer, const Side *side, Item *item, const char *line,
                              int width) {
    const char *wanted = declare(writer, "u32", format(writer, "%s + %s", side->first_line, line));
    const char *position =
        declare(writer, "u32", format(writer, "min(%s, %s - %d)", wanted, side->line_count, width));
    write_short_coordinates(writer, item, position, side->axes);
    return format(writer, "%s < %s", wanted, side->line_count);
}

static bool runs_along_range(const Writer *writer, const Side *side) {
    const Value *load = side->load;
    return is_wide_along_range(writer, side) ||
           ((load->unit_axes & kernel_inner_axes(writer->kernel)) &&
            !(load->unit_axes & side->axes) && load->args[2] == NO_VALUE);
}

/* Neighbouring threads copy neighbouring elements, whichever way those run. */
static void place_copies(Writer *writer, Side *side, const Item *batch) {
    int threads = writer->schedule->threads;
    bool along_range = runs_along_range(writer, side);
    int line_width = along_range ? 1 : width_of(side);
    int depth_width = along_range ? width_of(side) : 1;
    int line_threads = (int)min_i64(side->tile_lines / line_width, WARP);
    int depth_threads = threads / line_threads;
    side->lines_at_once = line_threads * line_width;
    side->depth_at_once = depth_threads * depth_width;

    int fastest = along_range ? depth_threads : line_threads;
    const char *fast =
        declare(writer, "u32", format(writer, "threadIdx.x %% %d * %d", fastest, width_of(side)));
    const char *slow = declare(writer, "u32", format(writer, "threadIdx.x / %d", fastest));
    side->own_line = along_range ? slow : fast;
    side->own_depth = along_range ? fast : slow;
    for (int i = 0; i * side->lines_at_once < side->tile_lines; i++) {
        side->lines[i] = *batch;
        place_line(writer, side, &side->lines[i],
                   format(writer, "%s + %d", side->own_line, i * side->lines_at_once), line_width);
    }
}

/* Makes item 0 the element at `k` of one of the thread's lines. */
static void place_element(Writer *writer, const Side *side, int line) {
    const Kernel *kernel = writer->kernel;
    Item *item = &writer->items[0];
    forget_values(writer);
    *item = side->lines[line];
    if (!is_wide_along_range(writer, side)) {
        write_short_coordinates(writer, item, "k", kernel_inner_axes(kernel));
        return;
    }
    /* It lies straight through the inner axes, so the last can count for all. */
    for (int axis = kernel->outer_count; axis < kernel->axis_count; axis++) {
        item->coordinates[axis] = axis == kernel->axis_count - 1 ? "(i32)k" : "0";
    }
}

/* What lies past the range's end is 0 in both factors. */
static void write_copy(Writer *writer, const Side *side, int line) {
    ValueId mask = side->load->args[2];
    const char *from = write_place(writer, side->load, 0, 0, false);
    const char *is_inside = mask == NO_VALUE ? "true" : write_value(writer, mask, 0, 0);
    write_line(
        writer, "start_copy<%d>(memory.stages[filled].%s.at(%s + %d, depth), &%s, (k < end) & %s);",
        width_of(side), side->name, side->own_line, line * side->lines_at_once, from, is_inside);
}

static void write_copies(Writer *writer, const Side *side) {
    int depth = writer->schedule->tile_depth;
    write_line(writer, "#pragma unroll");
    write_line(writer, "for (u32 done = 0; done < %d; done += %d) {", depth, side->depth_at_once);
    write_line(writer, "const u32 depth = done + %s, k = step + depth;", side->own_depth);
    if (side->depth_at_once > depth) {
        write_line(writer, "if (depth >= %d) break;", depth);
    }
    writer->has_short_indices = true;
    for (int line = 0; line * side->lines_at_once < side->tile_lines; line++) {
        place_element(writer, side, line);
        write_copy(writer, side, line);
    }
    writer->has_short_indices = false;
    write_line(writer, "}");
}

static void write_share_of_range(Writer *writer) {
    int depth = writer->schedule->tile_depth;
    const char *range = write_count(writer, kernel_inner_axes(writer->kernel));
    write_line(writer, "const u32 share = ((%s + %d) / %d + parts - 1) / parts * %d;", range,
               depth - 1, depth, depth);
    write_line(writer, "const u32 begin = part * share, end = min(begin + share, %s);", range);
}

/* No kernel writes frozen weights, so their first steps need not wait for the one before. */
static void write_head_start(Writer *writer, const Side *side) {
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "for (u32 step = begin, filled = 0; filled < %d; step += %d, filled++) {",
               writer->schedule->stages, writer->schedule->tile_depth);
    write_line(writer, "if (step >= end) break;");
    write_copies(writer, side);
    write_line(writer, "}");
}

/* A stage is multiplied when it is the next to be filled again. */
static void write_steps(Writer *writer, const Side *sides) {
    const Schedule *schedule = writer->schedule;
    int lead = (schedule->stages - 1) * schedule->tile_depth;
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "for (u32 step = begin, filled = 0; step < end + %d; step += %d) {", lead,
               schedule->tile_depth);
    for (int i = ROWS; i <= COLUMNS; i++) {
        write_line(writer, "if (step < end && step >= begin + %d) {",
                   sides[i].is_frozen ? lead + schedule->tile_depth : 0);
        write_copies(writer, &sides[i]);
        write_line(writer, "}");
    }
    write_line(writer, "await_copies<%d>();", schedule->stages - 1);
    write_line(writer, "filled = filled == %d ? 0 : filled + 1;", schedule->stages - 1);
    write_line(writer, "if (step < begin + %d) continue;", lead);
    write_line(writer, "__syncthreads();");
    write_line(writer, "tile.multiply(memory.stages[filled]);");
    write_line(writer, "__syncthreads();");
    write_line(writer, "}");
}

/* Gives the item's row in the tile. */
static const char *place_result(Writer *writer, const Side *sides, Item *item, int index) {
    const char *row = declare(writer, "u32",
                              format(writer, "(first + %d + threadIdx.x) / %d",
                                     index * writer->schedule->threads, sides[COLUMNS].tile_lines));
    const char *has_row = place_line(writer, &sides[ROWS], item, row, 1);
    item->is_valid =
        format(writer, "%s && %s && %s < %d", item->is_valid, has_row, row, sides[ROWS].tile_lines);
    for (int axis = 0; axis < writer->kernel->outer_count; axis++) {
        item->coordinates[axis] = format(writer, "(i64)%s", item->coordinates[axis]);
    }
    return row;
}

static void write_independent_loads(Writer *writer) {
    const Kernel *kernel = writer->kernel;
    const bool *needed = kernel_needed_in_pass(writer->text->arena, kernel, AFTER_PASSES);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bool is_due = needed[id] && value->op == OP_LOAD && value->pass == 0;
        for (int item = 0; is_due && item < writer->item_count; item++) {
            write_value(writer, id, item, 0);
        }
    }
}

/* The blocks of a cluster take turns at the tile's elements. The first turn's loads are under way
 * while the sums are joined. */
static void write_epilogue(Writer *writer, const Side *sides, const Item *batch) {
    const Schedule *schedule = writer->schedule;
    int at_once = schedule->items * schedule->threads;
    const char *column =
        declare(writer, "u32", format(writer, "threadIdx.x %% %d", sides[COLUMNS].tile_lines));
    const char *rows[MAX_ITEMS] = {NULL};
    Item in_column = *batch;
    forget_values(writer);
    in_column.is_valid = place_line(writer, &sides[COLUMNS], &in_column, column, 1);
    write_line(writer, "u32 first = part * %d;", at_once);
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "do {");
    writer->item_count = schedule->items;
    for (int i = 0; i < schedule->items; i++) {
        writer->items[i] = in_column;
        rows[i] = place_result(writer, sides, &writer->items[i], i);
    }
    write_independent_loads(writer);
    write_line(writer, "if (first < parts * %d) tile.publish(parts);", at_once);
    write_line(writer, "if (first + threadIdx.x >= Shape::ELEMENTS) break;");
    for (int i = 0; i < schedule->items; i++) {
        *name_slot(writer, kernel_find(writer->kernel, OP_DOT), i, 0) =
            declare(writer, "float", format(writer, "tile.result(%s, %s, parts)", rows[i], column));
    }
    write_effects(writer, AFTER_PASSES);
    write_line(writer, "first += parts * %d;", at_once);
    write_line(writer, "} while (first < Shape::ELEMENTS);");
}

static const char *panel_type(Writer *writer, const Side *side) {
    return format(writer, "Panel<%s, from_%s, %d, %d, %d>", type_name(side->load->dtype),
                  tj_dtype_name(side->load->dtype), side->tile_lines, writer->schedule->tile_depth,
                  is_wide_along_range(writer, side));
}

static void write_tile(Writer *writer, const Side *sides) {
    write_line(writer, "typedef Tile<%s, %s, %d, %d> Shape;", panel_type(writer, &sides[ROWS]),
               panel_type(writer, &sides[COLUMNS]), writer->schedule->threads,
               writer->schedule->stages);
    write_line(writer, "__shared__ Shape::Memory memory;");
    write_line(writer, "Shape tile = {memory};");
    write_line(writer, "const u32 parts = cluster_blocks(), part = blockIdx.x %% parts;");
    write_line(writer, "u32 block = blockIdx.x / parts;");
}

void write_contraction_body(Writer *writer) {
    const Schedule *schedule = writer->schedule;
    ProductSides product = kernel_product_sides(writer->kernel);
    Side sides[2];
    Item batch = {0};
    writer->item_axes = UINT32_MAX;
    for (int i = ROWS; i <= COLUMNS; i++) {
        sides[i] = (Side){kernel_value(writer->kernel, product.loads[i]), product.axes[i],
                          schedule->tile_lines[i], .name = i == ROWS ? "rows" : "columns",
                          .is_frozen = schedule->frozen_sides & BIT(i)};
    }
    write_tile(writer, sides);
    place_tile(writer, &sides[COLUMNS]);
    place_tile(writer, &sides[ROWS]);
    write_short_coordinates(writer, &batch, "block", product.batch_axes);
    write_share_of_range(writer);
    for (int i = ROWS; i <= COLUMNS; i++) {
        place_copies(writer, &sides[i], &batch);
        if (sides[i].is_frozen) {
            write_head_start(writer, &sides[i]);
        }
    }
    write_line(writer, "await_previous_kernel();");
    write_steps(writer, sides);
    write_epilogue(writer, sides, &batch);
    /* A block's shared memory must outlast the others' reads of it. */
    write_line(writer, "if (parts > 1) await_cluster();");
}
