/* Windows of neighbouring rows overlap. On a GPU a thread then takes several rows, so that it loads
 * each shared element once, while neighbouring threads still read neighbouring elements. */
#include "passes/lowering/lowering.h"
#include "passes/schedule/schedule.h"

enum {
    LEAST_TAPS = 6,
    MOST_PERCENT_OF_LOADS = 60 /* with more left, wide accesses do as well */
};

static int count_taps(const Kernel *kernel, int row_axis) {
    int count = 0;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        count += value->op == OP_LOAD && (value->axes & BIT(row_axis));
    }
    return count;
}

typedef struct {
    const Size *rows;
    const Size *end_of_last; /* `rows`, in a form that proves that a stack's own need no test */
    const Size *indices[MAX_AXES];
} Stacking;

static const Size *in_stacks(void *context, const Size *size) {
    const Stacking *stacking = context;
    return size == stacking->rows ? stacking->end_of_last
                                  : size_substitute_axes(size, stacking->indices);
}

/* The row axis counts stacks, and a new last axis the rows of one. The last stack moves up to fit,
 * and stores some rows a second time. */
static Kernel *split_rows(const Kernel *kernel, int row_axis) {
    Kernel *split = kernel_new_like(kernel);
    const Size *rows = kernel->extents[row_axis];
    int within = split->axis_count++;
    split->outer_count++;
    split->extents[row_axis] = size_chunks(rows, STACKED_ROWS);
    split->extents[within] = size_constant(kernel->sizes, STACKED_ROWS);
    const Size *first = size_times(size_axis(row_axis, split->extents[row_axis]), STACKED_ROWS);
    const Size *last_start = size_at_least(size_plus(rows, -STACKED_ROWS), 0);
    Stacking stacking = {.rows = rows, .end_of_last = size_plus(last_start, STACKED_ROWS)};
    stacking.indices[row_axis] =
        size_add(size_min(first, last_start), size_axis(within, split->extents[within]));
    return kernel_copy_into(split, kernel, in_stacks, &stacking);
}

Kernel *stack_rows(const Kernel *kernel, int row_axis) {
    int taps = count_taps(kernel, row_axis);
    if (taps < LEAST_TAPS || kernel->axis_count == MAX_AXES ||
        kernel->extents[row_axis]->example < STACKED_ROWS) {
        return NULL;
    }
    Kernel *stacked = unroll_axes(split_rows(kernel, row_axis), BIT(kernel->axis_count));
    bool pays =
        stacked &&
        count_taps(stacked, row_axis) * 100 <= taps * STACKED_ROWS * MOST_PERCENT_OF_LOADS &&
        bind_kernel(stacked)->bindings.count <= MAX_LAUNCH_ARGUMENTS;
    return pays ? stacked : NULL;
}
