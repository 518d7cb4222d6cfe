#include "passes/schedule/schedule.h"

typedef struct {
    int64_t wanted_tasks;
    int64_t wanted_column_tasks; /* each leaves a whole row of parts to join */
    int64_t least_elements;      /* in one task */
    int64_t columns;             /* that one task reduces side by side */
} Appetite;

static const Appetite CPU_APPETITE = {.wanted_tasks = 256,
                                      .wanted_column_tasks = 256,
                                      .least_elements = 1 << 15,
                                      .columns = BAND_WIDTH};
static const Appetite CUDA_APPETITE = {
    .wanted_tasks = 4096, .wanted_column_tasks = 2112, .least_elements = 1 << 13, .columns = 128};

/* Parts begin on a multiple of this, which keeps vector accesses aligned. */
enum {
    PART_GRANULE = 16
};

typedef struct {
    const Kernel *kernel;
    const Size *chunk; /* of the first inner axis */
    const Size *parts;
    int *buffers; /* for each reduction */
} Split;

static const Size *choose_chunk(const Kernel *kernel, Appetite appetite, bool *is_needed) {
    bool by_columns = choose_layout(kernel).kind == SCHEDULE_COLUMNS;
    int64_t width = by_columns ? appetite.columns : 1;
    const Size *outer = kernel_volume(kernel, kernel_outer_axes(kernel));
    const Size *range = kernel_volume(kernel, kernel_inner_axes(kernel));
    const Size *tasks = size_at_least(size_chunks(outer, width), 1);
    int64_t wanted = by_columns ? appetite.wanted_column_tasks : appetite.wanted_tasks;
    const Size *for_machine = size_div(size_constant(kernel->sizes, wanted), tasks);
    const Size *for_work = size_chunks(range, appetite.least_elements / width);
    const Size *parts = size_at_least(size_min(for_machine, for_work), 1);

    /* Examples are often small. A range over the batch is expected to grow; one inside it is not.
     */
    bool may_grow = range->high == INT64_MAX && (by_columns || outer->kind == SIZE_CONSTANT);
    *is_needed = for_machine->example >= 8 && (parts->example > 1 || may_grow);
    const Size *length = size_at_least(kernel->extents[kernel->outer_count], 1);
    bool is_only_axis = kernel->axis_count == kernel->outer_count + 1;
    return size_round_up(size_at_least(size_ceil_div(length, parts), 1),
                         is_only_axis ? PART_GRANULE : 1);
}

/* A matmul's task takes a block of its result, so a small result leaves threads idle. */
static const Size *choose_matmul_chunk(const Kernel *kernel, const Value *dot, bool *is_needed) {
    enum {
        WANTED_TASKS = 32,
        BLOCK_SIDE = 64,
        LEAST_DEPTH = 1024,
        LEAST_PRODUCTS = 1 << 18,
        LEAST_PARTS = 4
    };
    uint32_t shared =
        kernel_value(kernel, dot->args[0])->axes & kernel_value(kernel, dot->args[1])->axes;
    const Size *tasks = size_constant(kernel->sizes, 1);
    for (int axis = 0; axis < kernel->outer_count; axis++) {
        tasks = size_mul(tasks,
                         size_chunks(kernel->extents[axis], shared & BIT(axis) ? 1 : BLOCK_SIDE));
    }
    const Size *depth = size_at_least(kernel->extents[kernel->outer_count], 1);
    const Size *for_machine =
        size_div(size_constant(kernel->sizes, WANTED_TASKS), size_at_least(tasks, 1));
    const Size *for_work = size_min(size_chunks(depth, LEAST_DEPTH),
                                    size_chunks(kernel_volume(kernel, UINT32_MAX), LEAST_PRODUCTS));
    const Size *parts = size_at_least(size_min(for_machine, for_work), 1);
    *is_needed = parts->example >= LEAST_PARTS && (shared & kernel_inner_axes(kernel));
    return size_round_up(size_at_least(size_ceil_div(depth, parts), 1), PART_GRANULE);
}

/* Where part `part` of the outer point at axes [first_axis, ...) goes. */
static const Size *partial_address(const Kernel *original, const Size *part, int first_axis) {
    const Size *address = part;
    for (int axis = 0; axis < original->outer_count; axis++) {
        const Size *extent = original->extents[axis];
        if (!size_is(extent, 1)) {
            address = size_add(size_mul(address, extent), size_axis(first_axis + axis, extent));
        }
    }
    return address;
}

/* The part becomes the first outer axis. */
static Kernel *new_partial_kernel(const Split *split, const Size **indices) {
    const Kernel *kernel = split->kernel;
    Kernel *partial = kernel_new(kernel->sizes);
    partial->axis_count = kernel->axis_count + 1;
    partial->outer_count = kernel->outer_count + 1;
    partial->extents[0] = split->parts;
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        partial->extents[axis + 1] = kernel->extents[axis];
        indices[axis] = size_axis(axis + 1, kernel->extents[axis]);
    }
    int cut = kernel->outer_count;
    const Size *start = size_mul(size_axis(0, split->parts), split->chunk);
    partial->extents[cut + 1] = size_min(split->chunk, size_sub(kernel->extents[cut], start));
    indices[cut] = size_add(start, size_axis(cut + 1, split->chunk));
    return partial;
}

static Kernel *reduce_parts(const Split *split) {
    const Kernel *kernel = split->kernel;
    const Size *indices[MAX_AXES] = {NULL};
    Kernel *partial = new_partial_kernel(split, indices);
    const Size *address = partial_address(kernel, size_axis(0, split->parts), 1);
    const bool *needed = kernel_needed_in_pass(kernel->arena, kernel, 0);
    ValueId *imported = NEW(kernel->arena, ValueId, kernel->values.count);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value value = *kernel_value(kernel, id);
        if (!needed[id]) {
            continue;
        }
        value.size = value.size ? size_substitute_axes(value.size, indices) : NULL;
        imported[id] = kernel_import(partial, kernel, value, imported);
        if (value_is_reduction(&value)) {
            Value store =
                kernel_access(partial, OP_STORE, value.dtype, split->buffers[id], address);
            store.args[1] = imported[id];
            kernel_add(partial, store);
        }
    }
    return partial;
}

static Kernel *join_parts(const Split *split) {
    const Kernel *kernel = split->kernel;
    Kernel *joining = kernel_new_like(kernel);
    joining->axis_count = kernel->outer_count + 1;
    joining->extents[kernel->outer_count] = split->parts;
    const Size *address = partial_address(kernel, size_axis(kernel->outer_count, split->parts), 0);
    const bool *needed = kernel_needed_in_pass(kernel->arena, kernel, AFTER_PASSES);
    ValueId *imported = NEW(kernel->arena, ValueId, kernel->values.count);
    for (ValueId id = 0; id < kernel->values.count; id++) {
        Value value = *kernel_value(kernel, id);
        if (needed[id] && value_is_reduction(&value)) {
            Value load = kernel_access(joining, OP_LOAD, value.dtype, split->buffers[id], address);
            value = value.op == OP_DOT ? value_of(OP_SUM, value.dtype) : value;
            value.args[0] = kernel_add(joining, load);
            imported[id] = kernel_add(joining, value);
        } else if (needed[id]) {
            imported[id] = kernel_import(joining, kernel, value, imported);
        }
    }
    return joining;
}

bool try_split_reduction(Procedure *procedure, const Kernel *kernel, Kernel *halves[2]) {
    bool on_gpu = procedure->target.device.type == TJ_CUDA;
    ValueId dot = kernel_find(kernel, OP_DOT);
    bool is_other_product = dot != NO_VALUE && (on_gpu || kernel_value(kernel, dot)->word != 0);
    if (kernel_pass_count(kernel) != 1 || is_other_product || kernel_is_packed(kernel) ||
        kernel_find(kernel, OP_PUT) != NO_VALUE) {
        return false;
    }
    bool is_needed;
    Split split = {kernel, .buffers = NEW(kernel->arena, int, kernel->values.count)};
    split.chunk = dot == NO_VALUE
                      ? choose_chunk(kernel, on_gpu ? CUDA_APPETITE : CPU_APPETITE, &is_needed)
                      : choose_matmul_chunk(kernel, kernel_value(kernel, dot), &is_needed);
    if (!is_needed) {
        return false;
    }
    split.parts = size_ceil_div(kernel->extents[kernel->outer_count], split.chunk);
    const Size *count = size_mul(split.parts, kernel_volume(kernel, kernel_outer_axes(kernel)));
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        if (value_is_reduction(value)) {
            const Size *bytes = size_times(count, (int64_t)tj_dtype_size(value->dtype));
            split.buffers[id] = procedure_add_workspace(procedure, bytes);
        }
    }
    halves[0] = reduce_parts(&split);
    halves[1] = join_parts(&split);
    return true;
}
