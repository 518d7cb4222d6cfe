#include <inttypes.h>

#include "ir/graph.h"
#include "ir/kernel.h"

static void print_schedule(Text *text, const Schedule *schedule) {
    static const char *const NAMES[] = {[SCHEDULE_FLAT] = "flat",
                                        [SCHEDULE_TILES] = "tiles",
                                        [SCHEDULE_ROWS] = "rows",
                                        [SCHEDULE_COLUMNS] = "columns",
                                        [SCHEDULE_SCATTER] = "scatter",
                                        [SCHEDULE_GROUPS] = "groups",
                                        [SCHEDULE_SLIDING] = "sliding",
                                        [SCHEDULE_PANELS] = "panels",
                                        [SCHEDULE_SQUARES] = "squares",
                                        [SCHEDULE_MATMUL] = "matmul",
                                        [SCHEDULE_CONTRACTION] = "contraction"};
    text_add(text, "  schedule %s, %d lanes along i%d", NAMES[schedule->kind], schedule->lanes,
             schedule->vector_axis);
    if (schedule->row_axis != NO_AXIS) {
        text_add(text, ", %d rows along i%d", schedule->items, schedule->row_axis);
    }
    if (schedule->threads && schedule->kind == SCHEDULE_SCATTER) {
        text_add(text, ", %d owners", schedule->range_threads);
    } else if (schedule->threads && schedule->kind == SCHEDULE_CONTRACTION) {
        text_add(text, ", %d threads for %d x %d results", schedule->threads,
                 schedule->tile_lines[0], schedule->tile_lines[1]);
    } else if (schedule->threads) {
        text_add(text, ", %d threads as %d x %d, %d items%s", schedule->threads,
                 schedule->threads / schedule->range_threads, schedule->range_threads,
                 schedule->items, schedule->single_trip ? ", in registers" : "");
    }
    text_add(text, "\n");
}

static bool is_printed_inline(const Value *value) {
    return op_info(value->op)->arity == 0;
}

static void print_operand(Text *text, const Kernel *kernel, ValueId id) {
    const Value *value = kernel_value(kernel, id);
    if (!is_printed_inline(value)) {
        text_add(text, "v%d", id);
    } else if (value->op == OP_CONSTANT) {
        word_print(text, value->dtype, value->word);
    } else if (value->op == OP_AXIS) {
        text_add(text, "i%" PRId64, value->word);
    } else {
        size_print(text, value->size ? value->size : kernel->bindings.items[value->word].size);
    }
}

static void print_value(Text *text, const Kernel *kernel, ValueId id) {
    const Value *value = kernel_value(kernel, id);
    text_add(text, "  ");
    if (!value_is_effect(value)) {
        text_add(text, "v%d: %s = ", id, tj_dtype_name(value->dtype));
    }
    text_add(text, "%s ", op_info(value->op)->name);
    if (value->op == OP_PUT) {
        text_add(text, "%s ", combine_name(value->combine));
    }
    for (int i = 0; i < VALUE_ARGS && value->args[i] != NO_VALUE; i++) {
        bool is_address = i == 0 && value_is_access(value);
        if (is_address) {
            text_add(text, "buffer%d[", kernel->bindings.items[value->word].buffer);
        }
        text_add(text, "%s", i ? ", " : "");
        print_operand(text, kernel, value->args[i]);
        text_add(text, "%s", is_address ? "]" : "");
    }
    if (value->bundle) {
        text_add(text, ", in bundle %d", value->bundle);
    }
    text_add(text, "\n");
}

void kernel_print(Text *text, const Kernel *kernel) {
    if (kernel->routine.kind != ROUTINE_NONE) {
        static const char *const STAGES[] = {[ROUTINE_ATTENTION_TILES] = ", in tiles",
                                             [ROUTINE_ATTENTION_ROWS] = ", by rows",
                                             [ROUTINE_QUERY_GRADIENT] = ", the queries' gradient",
                                             [ROUTINE_KEY_GRADIENTS] = ", the other gradients",
                                             [ROUTINE_JOIN_ATTENTION] = ", joining parts",
                                             [ROUTINE_SPREAD_NANS] = ", spreading NaNs",
                                             [ROUTINE_RADIX_SORT] = ", by digits",
                                             [ROUTINE_RADIX_COUNT] = ", counting digits",
                                             [ROUTINE_RADIX_PLACE] = ", placing digits",
                                             [ROUTINE_RADIX_CLEAR] = ", clearing counts",
                                             [ROUTINE_MERGE_RUNS] = ", merging"};
        int kind = kernel->routine.kind;
        text_add(text, "  routine %s of %s%s\n", op_info(kernel->routine.op)->name,
                 tj_dtype_name(kernel->routine.dtype),
                 kind < LENGTH(STAGES) && STAGES[kind] ? STAGES[kind] : "");
        return;
    }
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        text_add(text, "  %s i%d < ", axis < kernel->outer_count ? "for" : "range", axis);
        size_print(text, kernel->extents[axis]);
        text_add(text, "\n");
    }
    print_schedule(text, &kernel->schedule);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (!is_printed_inline(kernel_value(kernel, id))) {
            print_value(text, kernel, id);
        }
    }
}
