#include "passes/schedule/schedule.h"

const Size *longest_extent(const Kernel *kernel, int axis) {
    const Size *origin[MAX_AXES] = {NULL};
    for (int outer = 0; outer < kernel->outer_count; outer++) {
        origin[outer] = size_constant(kernel->sizes, 0);
    }
    return size_substitute_axes(kernel->extents[axis], origin);
}

const Size *kernel_volume(const Kernel *kernel, uint32_t axes) {
    const Size *volume = size_constant(kernel->sizes, 1);
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        volume = axes & BIT(axis) ? size_mul(volume, longest_extent(kernel, axis)) : volume;
    }
    return volume;
}

int find_matrix_axis(const Kernel *kernel, ValueId dot, ValueId other_than) {
    for (int axis = kernel->outer_count - 1; axis >= 0; axis--) {
        ValueId factor = kernel_factor_along(kernel, dot, axis);
        if (factor != NO_VALUE && factor != other_than) {
            return axis;
        }
    }
    return NO_AXIS;
}

/* A load that would be a gather along the vector axis is better made once for several rows, or
 * along the rows themselves. */
static int find_row_axis(const Kernel *kernel, int vector_axis) {
    int row_axis = NO_AXIS;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *load = kernel_value(kernel, id);
        if (load->op != OP_LOAD || !(load->axes & ~load->unit_axes & BIT(vector_axis))) {
            continue;
        }
        if (load->unit_axes && load->args[1] == NO_VALUE) {
            return 31 - __builtin_clz(load->unit_axes);
        }
        if (vector_axis > 0 && !(load->axes & BIT(vector_axis - 1))) {
            row_axis = vector_axis - 1;
        }
    }
    return row_axis;
}

/* Such as the taps in the gradient of a depthwise convolution's weight. */
static bool is_short_beside_range(const Kernel *kernel, int axis) {
    enum {
        SHORT = 7
    };
    return axis < kernel->outer_count && kernel->extents[axis]->high <= SHORT &&
           kernel->axis_count > kernel->outer_count + 1;
}

/* The axis along which most of the range's traffic is contiguous. Later axes win ties. */
static int find_contiguous_axis(const Kernel *kernel) {
    int best = kernel->axis_count - 1;
    double best_traffic = 0;
    for (int axis = best; axis >= 0; axis--) {
        double traffic = 0;
        for (ValueId id = 0; id < kernel->values.count; id++) {
            const Value *value = kernel_value(kernel, id);
            if ((value->unit_axes & BIT(axis)) && (value->axes & kernel_inner_axes(kernel))) {
                traffic += 1 + (double)kernel_volume(kernel, value->axes)->example;
            }
        }
        if (traffic > best_traffic && !is_short_beside_range(kernel, axis)) {
            best = axis;
            best_traffic = traffic;
        }
    }
    return best;
}

Schedule choose_layout(const Kernel *kernel) {
    Schedule schedule = {.row_axis = NO_AXIS, .items = 1};
    if (kernel_inner_axes(kernel) == 0) {
        schedule.vector_axis = kernel->outer_count - 1;
        schedule.row_axis = find_row_axis(kernel, schedule.vector_axis);
        schedule.kind = schedule.row_axis == NO_AXIS ? SCHEDULE_FLAT : SCHEDULE_TILES;
    } else {
        schedule.vector_axis = find_contiguous_axis(kernel);
        schedule.kind =
            schedule.vector_axis < kernel->outer_count ? SCHEDULE_COLUMNS : SCHEDULE_ROWS;
    }
    return schedule;
}

bool has_transposed_load(const Kernel *kernel) {
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_transposes(kernel, kernel_value(kernel, id))) {
            return true;
        }
    }
    return false;
}

void add_variant(Procedure *procedure, const Step *step, const Size *when, const Size *tasks) {
    Step variant = *step;
    variant.tasks = size_mul(size_mul(step->tasks, when), tasks);
    if (!size_is(variant.tasks, 0)) {
        kernel_verify(variant.kernel);
        PUSH(procedure->graph->arena, procedure->steps, variant);
    }
}

static void schedule_kernel(Procedure *procedure, Step step, Kernel *kernel) {
    step.kernel = kernel;
    if (procedure->target.device.type == TJ_CUDA) {
        schedule_for_cuda(procedure, step);
    } else {
        schedule_for_cpu(procedure, step);
    }
}

static void split_and_schedule(Procedure *procedure, Step step) {
    Kernel *halves[2];
    if (!try_split_reduction(procedure, step.kernel, halves)) {
        schedule_kernel(procedure, step, step.kernel);
        return;
    }
    Step parts = step;
    parts.read = NULL;
    schedule_kernel(procedure, parts, halves[0]);
    schedule_kernel(procedure, step, halves[1]);
}

static void schedule_step(Procedure *procedure, Step step) {
    if (step.kernel->schedule.kind == SCHEDULE_SLIDING) {
        schedule_for_cpu(procedure, step);
        return;
    }
    const Size *is_short = NULL;
    Step unrolled = step;
    unrolled.kernel = procedure->target.device.type == TJ_CPU
                          ? unroll_short_axes(step.kernel, &procedure->target, &is_short)
                          : NULL;
    if (unrolled.kernel) {
        unrolled.tasks = size_mul(step.tasks, is_short);
        step.tasks = size_sub(step.tasks, unrolled.tasks);
        split_and_schedule(procedure, unrolled);
    }
    split_and_schedule(procedure, step);
}

void schedule(Procedure *procedure) {
    const Step *steps = procedure->steps.items;
    int count = procedure->steps.count;
    memset(&procedure->steps, 0, sizeof procedure->steps);
    for (int i = 0; i < count; i++) {
        if (!steps[i].kernel || steps[i].kernel->routine.kind != ROUTINE_NONE) {
            PUSH(procedure->graph->arena, procedure->steps, steps[i]);
        } else {
            schedule_step(procedure, steps[i]);
        }
    }
}
