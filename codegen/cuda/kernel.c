/* A kernel's frame, and how the threads of the schedules without a range find their work. */
#include "codegen/cuda/source.h"

/* In vectors, for the vector axis. */
static const char *write_extent(Writer *writer, int axis) {
    const char *extent = write_value(writer, writer->kernel->extent_values[axis], 0, 0);
    bool is_packed = axis == writer->schedule->vector_axis && writer->schedule->lanes > 1;
    return is_packed ? format(writer, "(i64)((u64)%s / %d)", extent, writer->schedule->lanes)
                     : extent;
}

const char *write_volume(Writer *writer, uint32_t axes) {
    const char *volume = "1";
    for (int axis = 0; axis < writer->kernel->axis_count; axis++) {
        if (axes & BIT(axis)) {
            volume = format(writer, "%s * %s", volume, write_extent(writer, axis));
        }
    }
    return declare(writer, "i64", volume);
}

void write_coordinates(Writer *writer, Item *item, const char *position, uint32_t axes) {
    const Schedule *schedule = writer->schedule;
    while (axes) {
        int axis =
            axes & BIT(schedule->vector_axis) ? schedule->vector_axis : 31 - __builtin_clz(axes);
        axes &= ~BIT(axis);
        const char *coordinate = position;
        if (axes) {
            const char *extent = write_extent(writer, axis);
            position =
                declare(writer, "i64", format(writer, "(u64)%s / (u64)%s", coordinate, extent));
            coordinate = format(writer, "(%s - %s * %s)", coordinate, position, extent);
        }
        int step = axis == schedule->vector_axis ? schedule->lanes : 1;
        item->coordinates[axis] =
            declare(writer, "i64", format(writer, "(i64)%s * %d", coordinate, step));
    }
}

static void write_flat_body(Writer *writer) {
    const Schedule *schedule = writer->schedule;
    writer->item_axes = kernel_outer_axes(writer->kernel);
    writer->item_count = schedule->items;
    const char *count = write_volume(writer, writer->item_axes);
    write_line(writer, "i64 first = (i64)blockIdx.x * %d + threadIdx.x;",
               schedule->threads * schedule->items);
    write_line(writer, "if (first >= %s) return;", count);
    for (int i = 0; i < schedule->items; i++) {
        const char *wanted = format(writer, "first + %d", i * schedule->threads);
        Item *item = &writer->items[i];
        item->is_valid =
            i ? declare(writer, "bool", format(writer, "%s < %s", wanted, count)) : "true";
        const char *position =
            declare(writer, "i64", format(writer, "%s ? %s : first", item->is_valid, wanted));
        write_coordinates(writer, item, position, writer->item_axes);
    }
    write_effects(writer, AFTER_PASSES);
}

static bool loads_down_rows(const Kernel *kernel) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_value(kernel, id)->wide_axes & BIT(kernel->schedule.row_axis)) {
            return true;
        }
    }
    return false;
}

/* Takes the next coordinate of a tile out of `block`, and leaves threads beyond the edge behind. */
static const char *write_tile_start(Writer *writer, int axis, const char *thread, int threads,
                                    int step) {
    const char *extent = write_value(writer, writer->kernel->extent_values[axis], 0, 0);
    int size = threads * step;
    const char *tiles =
        declare(writer, "unsigned", format(writer, "(u64)(%s + %d) / %d", extent, size - 1, size));
    const char *start = declare(
        writer, "i64",
        format(writer, "((i64)(block %% %s) * %d + %s) * %d", tiles, threads, thread, step));
    write_line(writer, "block /= %s;", tiles);
    write_line(writer, "if (%s >= %s) return;", start, extent);
    return start;
}

static void write_tile_trip(Writer *writer, const Item *first, const char *left) {
    const Schedule *schedule = writer->schedule;
    const char *top = first->coordinates[schedule->row_axis];
    /* Rows that one wide load covers are valid together. */
    int together = loads_down_rows(writer->kernel) ? schedule->lanes : 1;
    writer->item_count = schedule->items;
    for (int i = 0; i < schedule->items; i++) {
        Item *item = &writer->items[i];
        *item = *first;
        item->is_valid =
            i < together ? "true" : format(writer, "done + %d < %s", i - i % together, left);
        const char *row =
            format(writer, "%s + (done + (%s ? %d : %d))", top, item->is_valid, i, i % together);
        item->coordinates[schedule->row_axis] = declare(writer, "i64", row);
    }
    write_effects(writer, AFTER_PASSES);
}

static void write_tiles_body(Writer *writer) {
    const Schedule *schedule = writer->schedule;
    int across = schedule->threads / schedule->range_threads;
    int rows = schedule->items * schedule->trips;
    Item first = {0};
    write_line(writer, "unsigned block = blockIdx.x;");
    first.coordinates[schedule->vector_axis] =
        write_tile_start(writer, schedule->vector_axis, format(writer, "threadIdx.x %% %d", across),
                         across, schedule->lanes);
    first.coordinates[schedule->row_axis] =
        write_tile_start(writer, schedule->row_axis, format(writer, "threadIdx.x / %d", across),
                         schedule->range_threads, rows);
    uint32_t tiled = BIT(schedule->vector_axis) | BIT(schedule->row_axis);
    write_coordinates(writer, &first, "block", kernel_outer_axes(writer->kernel) & ~tiled);

    writer->items[0] = first;
    writer->item_count = 1;
    writer->item_axes = BIT(schedule->row_axis);
    write_invariants(writer, AFTER_PASSES);
    const char *end = write_value(writer, writer->kernel->extent_values[schedule->row_axis], 0, 0);
    const char *left = declare(writer, "i32",
                               format(writer, "smaller(%s - %s, (i64)%d)", end,
                                      first.coordinates[schedule->row_axis], rows));
    write_line(writer, "#pragma unroll 1");
    write_line(writer, "for (i32 done = 0; done < %s; done += %d) {", left, schedule->items);
    write_tile_trip(writer, &first, left);
    write_line(writer, "}");
}

static void write_arguments(Writer *writer, const char *name) {
    write_line(writer, "\nstruct %s_arguments {", name);
    for (int i = 0; i < writer->kernel->bindings.count; i++) {
        bool is_size = writer->kernel->bindings.items[i].buffer == NO_BUFFER;
        write_line(writer, "%sa%d;", is_size ? "i64 " : "void *", i);
    }
    write_line(writer, "};");
}

static void write_body(Writer *writer) {
    ScheduleKind kind = writer->schedule->kind;
    if (kind == SCHEDULE_CONTRACTION) {
        write_contraction_body(writer); /* which finds its tile before it waits */
        return;
    }
    write_line(writer, "await_previous_kernel();");
    if (kind == SCHEDULE_FLAT) {
        write_flat_body(writer);
    } else if (kind == SCHEDULE_TILES) {
        write_tiles_body(writer);
    } else if (kind == SCHEDULE_SCATTER) {
        write_scatter_body(writer);
    } else if (kind == SCHEDULE_GROUPS) {
        write_groups_body(writer);
    } else {
        write_reducing_body(writer);
    }
}

void write_kernel(Text *text, const Kernel *kernel, const char *name) {
    Writer *writer = NEW(text->arena, Writer, 1);
    *writer = (Writer){.text = text, .kernel = kernel, .schedule = &kernel->schedule};
    writer->names = NEW(text->arena, const char *, name_count(writer));
    write_arguments(writer, name);
    write_line(writer,
               "extern \"C\" __global__ void __launch_bounds__(%d) %s(const %s_arguments in) {",
               kernel->schedule.threads, name, name);
    write_body(writer);
    write_line(writer, "}");
}
