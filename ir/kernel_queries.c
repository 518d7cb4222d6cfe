/* What schedules and back ends ask of a kernel: its passes, and the factors of its product. */
#include "ir/kernel.h"

bool kernel_has_effect_in(const Kernel *kernel, const Value *value, int pass) {
    bool is_in_range = value->axes & kernel_inner_axes(kernel);
    return value_is_effect(value) && pass == (is_in_range ? value->pass : AFTER_PASSES);
}

bool kernel_runs_in_pass(const Kernel *kernel, const Value *value, int pass) {
    return value_is_reduction(value) ? value->pass == pass + 1
                                     : kernel_has_effect_in(kernel, value, pass);
}

int kernel_pass_count(const Kernel *kernel) {
    int count = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        count = (int)max_i64(count, value->pass + kernel_runs_in_pass(kernel, value, value->pass));
    }
    return count;
}

bool kernel_runs_in_bands(const Kernel *kernel) {
    return kernel->schedule.kind == SCHEDULE_COLUMNS && kernel_pass_count(kernel) == 1;
}

bool kernel_transposes(const Kernel *kernel, const Value *value) {
    const Schedule *schedule = &kernel->schedule;
    return schedule->kind == SCHEDULE_TILES && value->op == OP_LOAD && value->args[1] == NO_VALUE &&
           (value->unit_axes & BIT(schedule->row_axis)) &&
           (value->axes & ~value->unit_axes & BIT(schedule->vector_axis));
}

int64_t kernel_staged_bytes_before(const Kernel *kernel, ValueId end) {
    enum {
        SKEW_BYTES = 64 /* or a square's rows would all want the same few places in the cache */
    };
    int64_t bytes = 0;
    for (ValueId id = 0; id < end; id++) {
        const Value *value = kernel_value(kernel, id);
        if (kernel_transposes(kernel, value)) {
            bytes += STAGED_COLUMNS * (int64_t)tj_dtype_size(value->dtype) + SKEW_BYTES;
        }
    }
    return bytes;
}

ValueId kernel_find(const Kernel *kernel, Op op) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_value(kernel, id)->op == op) {
            return id;
        }
    }
    return NO_VALUE;
}

bool kernel_is_packed(const Kernel *kernel) {
    ValueId dot = kernel_find(kernel, OP_DOT);
    return dot == NO_VALUE ? kernel_find(kernel, OP_WINOGRAD) != NO_VALUE
                           : kernel_value(kernel, dot)->word == DOT_OF_PANELS;
}

static ValueId load_behind(const Kernel *kernel, ValueId factor) {
    const Value *value = kernel_value(kernel, factor);
    return value->op == OP_CAST ? value->args[0] : factor;
}

ValueId kernel_factor_along(const Kernel *kernel, ValueId dot, int axis) {
    const ValueId *factors = kernel_value(kernel, dot)->args;
    bool left_varies = kernel_value(kernel, factors[0])->axes & BIT(axis);
    bool right_varies = kernel_value(kernel, factors[1])->axes & BIT(axis);
    if (left_varies == right_varies) {
        return NO_VALUE;
    }
    return load_behind(kernel, factors[right_varies]);
}

ProductSides kernel_product_sides(const Kernel *kernel) {
    const ValueId *factors = kernel_value(kernel, kernel_find(kernel, OP_DOT))->args;
    uint32_t outer = kernel_outer_axes(kernel);
    uint32_t left = kernel_value(kernel, factors[0])->axes & outer;
    uint32_t right = kernel_value(kernel, factors[1])->axes & outer;
    ProductSides sides = {.batch_axes = outer & ~(left ^ right)};
    bool swaps = (left & ~right) > (right & ~left);
    sides.loads[swaps] = load_behind(kernel, factors[0]);
    sides.axes[swaps] = left & ~right;
    sides.loads[!swaps] = load_behind(kernel, factors[1]);
    sides.axes[!swaps] = right & ~left;
    return sides;
}

const Value *kernel_matmul_factor(const Kernel *kernel, ValueId dot, bool of_columns) {
    const ValueId *factors = kernel_value(kernel, dot)->args;
    bool right_varies = kernel_value(kernel, factors[1])->axes & BIT(kernel->schedule.vector_axis);
    const Value *factor = kernel_value(kernel, factors[right_varies == of_columns]);
    return factor->op == OP_CAST ? kernel_value(kernel, factor->args[0]) : factor;
}

int dot_panel_vectors(const Value *dot) {
    return (int)max_i64(dot->word - DOT_OF_PREPACKED, 0);
}

bool *kernel_needed_in_pass(Arena *arena, const Kernel *kernel, int pass) {
    bool *needed = NEW(arena, bool, kernel->values.count);
    for (ValueId id = kernel->values.count - 1; id >= 0; id--) {
        const Value *value = kernel_value(kernel, id);
        bool runs = kernel_runs_in_pass(kernel, value, pass);
        needed[id] |= runs;
        /* An earlier pass's reduction is simply there. */
        if (value_is_reduction(value) ? !runs : !needed[id]) {
            continue;
        }
        for (int i = 0; i < VALUE_ARGS && value->args[i] != NO_VALUE; i++) {
            needed[value->args[i]] = true;
        }
    }
    return needed;
}
