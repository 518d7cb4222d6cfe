/* Values on demand, and the effects that use them. The recursion is as deep as the kernel is long,
 * which fusion bounds. */
#include <inttypes.h>

#include "codegen/cuda/source.h"
#include "runtime/plan.h"

void write_line(Writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    writer->depth -= format[0] == '}';
    text_add(writer->text, "%*s", 2 * writer->depth, "");
    text_add_list(writer->text, format, arguments);
    writer->depth += writer->text->data[writer->text->length - 1] == '{';
    text_add(writer->text, "\n");
    va_end(arguments);
}

const char *format(const Writer *writer, const char *format, ...) {
    Text text = {.arena = writer->text->arena};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    return text_string(&text);
}

const char *declare(Writer *writer, const char *type, const char *initial) {
    const char *name = format(writer, "v%d", writer->variable_count++);
    write_line(writer, "%s %s = %s;", type, name, initial);
    return name;
}

size_t name_count(const Writer *writer) {
    return (size_t)writer->kernel->values.count * writer->schedule->items * writer->schedule->lanes;
}

const char **name_slot(Writer *writer, ValueId id, int item, int lane) {
    const Schedule *schedule = writer->schedule;
    uint32_t axes = kernel_value(writer->kernel, id)->axes;
    item = axes & writer->item_axes ? item : 0;
    lane = axes & BIT(schedule->vector_axis) ? lane : 0;
    return &writer->names[(id * schedule->items + item) * schedule->lanes + lane];
}

static const char *stored_type(tj_dtype dtype) {
    return type_name(dtype == TJ_BOOL ? TJ_U8 : dtype);
}

static const char *pack_type(const Writer *writer, tj_dtype dtype) {
    return format(writer, "Pack<%s, %d>", stored_type(dtype), writer->schedule->lanes);
}

const char *write_place(Writer *writer, const Value *access, int item, int lane, bool is_wide) {
    const char *index = write_value(writer, access->args[0], item, lane);
    if (access->op == OP_LOAD && access->args[1] != NO_VALUE) {
        index = format(writer, "%s + %s", index, write_value(writer, access->args[1], item, lane));
    }
    const char *element = format(writer, "((%s *)in.a%" PRId64 ")[%s]", stored_type(access->dtype),
                                 access->word, index);
    return is_wide ? format(writer, "*(%s *)&%s", pack_type(writer, access->dtype), element)
                   : element;
}

static const char *write_read(Writer *writer, const Value *load, int item, int lane, bool is_wide) {
    const char *type = is_wide ? pack_type(writer, load->dtype) : stored_type(load->dtype);
    const char *place = write_place(writer, load, item, lane, is_wide);
    if (load->args[2] == NO_VALUE) {
        bool is_across =
            is_wide && kernel_transposes(writer->kernel, load) &&
            tj_dtype_size(load->dtype) * writer->schedule->lanes == VECTOR_ACCESS_BYTES;
        return declare(writer, type, is_across ? format(writer, "load_ahead(%s)", place) : place);
    }
    const char *is_valid = write_value(writer, load->args[2], item, lane);
    const char *name = declare(writer, type, "{}");
    write_line(writer, "if (%s) %s = %s;", is_valid, name, place);
    return name;
}

/* A wide load names the values of all its lanes, or in a transposing tile of several items. */
static void write_load(Writer *writer, ValueId id, int item, int lane) {
    const Value *load = kernel_value(writer->kernel, id);
    bool along_lanes = load->wide_axes & BIT(writer->schedule->vector_axis);
    int width = load->wide_axes ? writer->schedule->lanes : 1;
    item -= along_lanes ? 0 : item % width;
    lane = along_lanes ? 0 : lane;
    const char *read = write_read(writer, load, item, lane, width > 1);
    for (int i = 0; i < width; i++) {
        const char *element = width > 1 ? format(writer, "%s.lane[%d]", read, i) : read;
        *name_slot(writer, id, along_lanes ? item : item + i, along_lanes ? i : lane) =
            load->dtype == TJ_BOOL ? format(writer, "(%s != 0)", element) : element;
    }
}

/* Lanes whose positions follow each other share a block of four words. */
static void write_philox(Writer *writer, ValueId id, int item, int lane) {
    const Value *philox = kernel_value(writer->kernel, id);
    bool is_run = philox->unit_axes & BIT(writer->schedule->vector_axis);
    int width = is_run ? (int)min_i64(writer->schedule->lanes, 4) : 1;
    lane -= lane % width;
    const char *key = write_value(writer, philox->args[0], item, lane);
    const char *stream = write_value(writer, philox->args[1], item, lane);
    const char *position = write_value(writer, philox->args[2], item, lane);
    const char *words = declare(
        writer, "auto", format(writer, "philox<%d>(%s, %s, %s)", width, key, stream, position));
    for (int i = 0; i < width; i++) {
        *name_slot(writer, id, item, lane + i) = format(writer, "%s.lane[%d]", words, i);
    }
}

static tj_dtype written_dtype(const Writer *writer, tj_dtype dtype) {
    return writer->has_short_indices && dtype == TJ_I64 ? TJ_I32 : dtype;
}

static const char *write_operation(Writer *writer, const Value *value, int item, int lane) {
    Arena *arena = writer->text->arena;
    const char *args[VALUE_ARGS] = {NULL};
    tj_dtype dtype = value->dtype;
    for (int i = 0; i < op_info(value->op)->arity; i++) {
        args[i] = write_value(writer, value->args[i], item, lane);
        dtype = kernel_value(writer->kernel, value->args[i])->dtype;
    }
    const char *expression;
    if (value->op == OP_CAST) {
        expression = conversion(arena, args[0], dtype, value->dtype);
    } else if (value->op == OP_BITCAST) {
        expression = format(writer, "__longlong_as_double(%s)", args[0]);
    } else {
        expression = operation(arena, value->op, dtype, args);
    }
    return declare(writer, type_name(written_dtype(writer, value->dtype)), expression);
}

static const char *write_unnamed(Writer *writer, ValueId id, int item, int lane) {
    const Value *value = kernel_value(writer->kernel, id);
    switch (value->op) {
    case OP_CONSTANT:
        return literal(writer->text->arena, written_dtype(writer, value->dtype), value->word);
    case OP_ARGUMENT:
        return format(writer, "%sin.a%" PRId64, writer->has_short_indices ? "(i32)" : "",
                      value->word);
    case OP_AXIS: {
        const char *first = writer->items[item].coordinates[value->word];
        bool is_later_lane = lane > 0 && value->word == writer->schedule->vector_axis;
        return is_later_lane ? format(writer, "(%s + %d)", first, lane) : first;
    }
    case OP_LOAD:
        write_load(writer, id, item, lane);
        return *name_slot(writer, id, item, lane);
    case OP_PHILOX:
        write_philox(writer, id, item, lane);
        return *name_slot(writer, id, item, lane);
    default:
        return write_operation(writer, value, item, lane);
    }
}

const char *write_value(Writer *writer, ValueId id, int item, int lane) {
    const char **slot = name_slot(writer, id, item, lane);
    if (!*slot) {
        *slot = write_unnamed(writer, id, item, lane);
    }
    return *slot;
}

static bool is_load(const Writer *writer, const Value *value) {
    (void)writer;
    return value->op == OP_LOAD;
}

static bool is_invariant(const Writer *writer, const Value *value) {
    return !(value->axes & writer->item_axes) && !value_is_effect(value) &&
           !value_is_reduction(value);
}

static void write_early(Writer *writer, int pass, bool (*is_due)(const Writer *, const Value *)) {
    const bool *needed = kernel_needed_in_pass(writer->text->arena, writer->kernel, pass);
    int lanes = writer->schedule->lanes;
    for (ValueId id = 0; id < writer->kernel->values.count; id++) {
        bool writes = needed[id] && is_due(writer, kernel_value(writer->kernel, id));
        for (int i = 0; writes && i < writer->item_count * lanes; i++) {
            write_value(writer, id, i / lanes, i % lanes);
        }
    }
}

void write_loads(Writer *writer, int pass) {
    write_early(writer, pass, is_load);
}

void write_invariants(Writer *writer, int pass) {
    write_early(writer, pass, is_invariant);
}

static int lanes_of(const Writer *writer, const Value *effect) {
    return effect->axes & BIT(writer->schedule->vector_axis) ? writer->schedule->lanes : 1;
}

/* It counts in packs. Given an element's address, NVRTC often stores the lanes one by one. */
static void write_wide_store(Writer *writer, const Value *store, int item) {
    Text lanes = {.arena = writer->text->arena};
    for (int lane = 0; lane < writer->schedule->lanes; lane++) {
        text_add(&lanes, "%s%s", lane ? ", " : "", write_value(writer, store->args[1], item, lane));
    }
    const char *index = write_value(writer, store->args[0], item, 0);
    const char *place =
        format(writer, "((%s *)in.a%" PRId64 ")[%s >> %d]", pack_type(writer, store->dtype),
               store->word, index, __builtin_ctz((unsigned)writer->schedule->lanes));
    write_line(writer, "if (%s) %s = {{%s}};", writer->items[item].is_valid, place,
               text_string(&lanes));
}

static void write_effect(Writer *writer, const Value *effect, int item) {
    if (effect->op == OP_PUT) {
        write_put(writer, effect, item);
        return;
    }
    if (effect->op == OP_STORE && effect->wide_axes) {
        write_wide_store(writer, effect, item);
        return;
    }
    for (int lane = 0; lane < lanes_of(writer, effect); lane++) {
        const char *second = write_value(writer, effect->args[1], item, lane);
        if (effect->op == OP_STORE) {
            const char *place = write_place(writer, effect, item, lane, false);
            write_line(writer, "if (%s) %s = %s;", writer->items[item].is_valid, place, second);
        } else {
            const char *holds = write_value(writer, effect->args[0], item, lane);
            write_line(writer, "if (%s && !%s) *(i32 *)in.a%" PRId64 " = %s;",
                       writer->items[item].is_valid, holds, effect->word, second);
        }
    }
}

static void write_subject(Writer *writer, const Value *effect, int item) {
    /* A put's value is needed only by the thread that owns its destination. */
    ValueId subject = effect->args[effect->op == OP_PUT ? 2 : effect->op == OP_STORE];
    for (int lane = 0; lane < lanes_of(writer, effect); lane++) {
        write_value(writer, subject, item, lane);
    }
}

static void for_each_effect(Writer *writer, int pass, void (*write)(Writer *, const Value *, int)) {
    for (int item = 0; item < writer->item_count; item++) {
        for (ValueId id = 0; id < writer->kernel->values.count; id++) {
            const Value *value = kernel_value(writer->kernel, id);
            if (kernel_has_effect_in(writer->kernel, value, pass)) {
                write(writer, value, item);
            }
        }
    }
}

/* Every load comes before the first store, so that they are all in flight together. */
void write_effects(Writer *writer, int pass) {
    for_each_effect(writer, pass, write_subject);
    for_each_effect(writer, pass, write_effect);
}
