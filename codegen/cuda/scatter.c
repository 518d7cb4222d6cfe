/* A scatter without atomics, which gives the same sums on every run. Several threads walk one range
 * in order, and each handles only the destinations that it owns. */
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
