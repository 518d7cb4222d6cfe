/* A scatter without atomics, which gives the same sums on every run. Several threads walk one range
 * in order, and each handles only the destinations that it owns. Where equal destinations are
 * adjacent, each step has a thread instead, and that of a group's first step walks the group. */
#include <inttypes.h>

#include "codegen/cuda/source.h"

/* A hash shares destinations out evenly, whatever their stride. */
static const char *owns(Writer *writer, const char *offset) {
    int owners = writer->schedule->range_threads;
    if (owners == 1) {
        return "true";
    }
    return format(writer, "((unsigned)%s * 0x9e3779b1u >> %d) == owner", offset,
                  32 - __builtin_ctz((unsigned)owners));
}

void write_put(Writer *writer, const Value *put, int item) {
    if (writer->schedule->kind == SCHEDULE_GROUPS) {
        return; /* its body stores each group's total */
    }
    Arena *arena = writer->text->arena;
    const char *offset = write_value(writer, put->args[2], item, 0);
    write_line(writer, "if (%s && %s >= 0 && %s) {", writer->items[item].is_valid, offset,
               owns(writer, offset));
    const char **names = writer->names;
    writer->names = COPY(arena, names, name_count(writer));
    const char *value = write_value(writer, put->args[1], item, 0);
    const char *place = format(writer, "((%s *)in.a%" PRId64 ")[%s + %s]", type_name(put->dtype),
                               put->word, write_value(writer, put->args[0], item, 0), offset);
    if (put->combine != COMBINE_REPLACE) {
        const char *args[] = {declare(writer, type_name(put->dtype), place),
                              declare(writer, type_name(put->dtype), value)};
        value = operation(arena, combine_op(put->combine, put->dtype), put->dtype, args);
    }
    write_line(writer, "%s = %s;", place, value);
    writer->names = names;
    write_line(writer, "}");
}

void write_scatter_body(Writer *writer) {
    const Schedule *schedule = writer->schedule;
    uint32_t outer = kernel_outer_axes(writer->kernel);
    uint32_t inner = kernel_inner_axes(writer->kernel);
    const char *count = write_volume(writer, outer);
    const char *length = write_volume(writer, inner);
    write_line(writer, "i64 thread = (i64)blockIdx.x * %d + threadIdx.x;", schedule->threads);
    write_line(writer, "if (thread >= %s * %d) return;", count, schedule->range_threads);
    write_line(writer, "unsigned owner = %d > 1 ? thread / %s : 0;", schedule->range_threads,
               count);
    Item first = {0};
    const char *point = declare(writer, "i64", format(writer, "thread - owner * %s", count));
    write_coordinates(writer, &first, point, outer);

    /* The indices of several steps load together, since a store may not pass a load. */
    writer->item_axes = inner;
    writer->item_count = schedule->items;
    write_line(writer, "for (i64 done = 0; done < %s; done += %d) {", length, schedule->items);
    for (int i = 0; i < schedule->items; i++) {
        Item *item = &writer->items[i];
        *item = first;
        item->is_valid = declare(writer, "bool", format(writer, "done + %d < %s", i, length));
        const char *step = format(writer, "done + (%s ? %d : 0)", item->is_valid, i);
        write_coordinates(writer, item, declare(writer, "i64", step), inner);
    }
    write_effects(writer, AFTER_PASSES);
    write_effects(writer, 0);
    write_line(writer, "}");
}

/* The thread at one step of the range. */
typedef struct {
    const Value *put;
    Item point;
    const char *length;
    const char *offset;
} Walk;

/* Makes the item stand for a step, and gives whether that is in the thread's group. */
static const char *write_step(Writer *writer, const Walk *walk, int item, const char *step) {
    const char *exists =
        declare(writer, "bool", format(writer, "(u64)(%s) < (u64)%s", step, walk->length));
    writer->items[item] = walk->point;
    write_coordinates(writer, &writer->items[item],
                      declare(writer, "i64", format(writer, "%s ? %s : own", exists, step)),
                      kernel_inner_axes(writer->kernel));
    const char *offset = write_value(writer, walk->put->args[2], item, 0);
    return declare(writer, "bool", format(writer, "%s && %s == %s", exists, offset, walk->offset));
}

static void write_addends(Writer *writer, const Value *put, int item) {
    for (int lane = 0; lane < writer->schedule->lanes; lane++) {
        write_value(writer, put->args[1], item, lane);
    }
}

static void write_joins(Writer *writer, const Value *put, int item) {
    for (int lane = 0; lane < writer->schedule->lanes; lane++) {
        const char *total = format(writer, "total.lane[%d]", lane);
        const char *value = write_value(writer, put->args[1], item, lane);
        if (put->combine != COMBINE_REPLACE) {
            const char *args[] = {total, declare(writer, type_name(put->dtype), value)};
            Op op = combine_op(put->combine, put->dtype);
            value = operation(writer->text->arena, op, put->dtype, args);
        }
        write_line(writer, "%s = %s;", total, value);
    }
}

static void write_rest_of_group(Writer *writer, const Walk *walk) {
    int steps = writer->schedule->items;
    const char *belongs[MAX_ITEMS];
    write_line(writer, "for (i64 step = own + 1; goes_on; step += %d) {", steps);
    writer->names = NEW(writer->text->arena, const char *, name_count(writer));
    for (int i = 0; i < steps; i++) {
        belongs[i] = write_step(writer, walk, i, format(writer, "step + %d", i));
        write_addends(writer, walk->put, i);
    }
    for (int i = 0; i < steps; i++) {
        write_line(writer, "if (goes_on &= %s) {", belongs[i]);
        write_joins(writer, walk->put, i);
        write_line(writer, "}");
    }
    write_line(writer, "}");
}

void write_groups_body(Writer *writer) {
    const Kernel *kernel = writer->kernel;
    const Value *put = kernel_value(kernel, kernel_find(kernel, OP_PUT));
    Walk walk = {put, {.is_valid = "true"}, write_volume(writer, kernel_inner_axes(kernel)), NULL};
    const char *count = write_volume(writer, kernel_outer_axes(kernel));
    write_line(writer, "i64 thread = (i64)blockIdx.x * %d + threadIdx.x;",
               kernel->schedule.threads);
    write_line(writer, "if (thread >= %s * %s) return;", count, walk.length);
    write_line(writer, "i64 own = (u64)thread / (u64)%s;", count);
    const char *point = declare(writer, "i64", format(writer, "thread - own * %s", count));
    write_coordinates(writer, &walk.point, point, kernel_outer_axes(kernel));

    writer->item_axes = kernel_inner_axes(kernel);
    writer->item_count = 1;
    writer->items[0] = walk.point;
    write_coordinates(writer, &writer->items[0], "own", writer->item_axes);
    walk.offset = write_value(writer, put->args[2], 0, 0);
    const char *follows = write_step(writer, &walk, 1, "own - 1");
    write_line(writer, "bool goes_on = %s;", write_step(writer, &walk, 2, "own + 1"));
    write_addends(writer, put, 0);
    write_effects(writer, AFTER_PASSES);
    write_effects(writer, 0);

    /* Only the last of a group that replaces has any effect. */
    bool replaces = put->combine == COMBINE_REPLACE;
    write_line(writer, "if (%s < 0 || %s) return;", walk.offset, replaces ? "goes_on" : follows);
    const char *type = type_name(put->dtype);
    write_line(writer, "auto place = (Pack<%s, %d> *)((%s *)in.a%" PRId64 " + %s + %s);", type,
               kernel->schedule.lanes, type, put->word, write_value(writer, put->args[0], 0, 0),
               walk.offset);
    write_line(writer, "auto total = *place;");
    write_joins(writer, put, 0);
    if (!replaces) {
        write_rest_of_group(writer, &walk);
    }
    write_line(writer, "*place = total;");
}
