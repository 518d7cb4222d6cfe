/* A last dimension of a few elements would leave most of each vector empty. A variant for the
 * example's size writes that axis out, runs its vectors along the next, and moves memory in
 * bundles. */
#include "passes/lowering/lowering.h"
#include "passes/schedule/schedule.h"

/* With fewer rows than this in the example, another variant is not worth compiling. */
enum {
    LEAST_ROWS = 128
};

static const Size *fix_symbol(SizeRewriter *rewriter, const Size *symbol) {
    if (symbol->symbol.kind == SYMBOL_AXIS) {
        return size_axis(symbol->symbol.index, size_rewrite(rewriter, symbol->extent));
    }
    return symbol == rewriter->context ? size_constant(rewriter->pool, symbol->example) : symbol;
}

static const Size *rewritten(void *rewriter, const Size *size) {
    return size_rewrite(rewriter, size);
}

static Kernel *with_example_of(const Kernel *kernel, const Size *symbol) {
    SizeRewriter sizes = {.pool = kernel->sizes, .swap = fix_symbol, .context = symbol};
    Kernel *fixed = kernel_new_like(kernel);
    for (int axis = 0; axis < kernel->axis_count; axis++) {
        fixed->extents[axis] = size_rewrite(&sizes, kernel->extents[axis]);
    }
    return kernel_copy_into(fixed, kernel, rewritten, &sizes);
}

/* A short range also costs a reduction across the lanes for each row, so it may be longer. */
static bool is_short(const Kernel *kernel, int axis, const Target *target) {
    const Size *extent = kernel->extents[axis];
    bool is_range = kernel_inner_axes(kernel) == BIT(axis);
    bool can_unroll = is_range || (axis < kernel->outer_count && kernel->outer_count > 1);
    int most = is_range ? MAX_BUNDLE : target->vector_bytes / (int)sizeof(float) / 2;
    return can_unroll && (extent->kind == SIZE_CONSTANT || extent->kind == SIZE_SYMBOL) &&
           extent->example > 1 && extent->example <= most;
}

static int find_short_axis(const Kernel *kernel, const Target *target) {
    Kernel laid_out = *kernel;
    Schedule layout = laid_out.schedule = choose_layout(kernel);
    if (is_short(kernel, layout.vector_axis, target)) {
        return layout.vector_axis;
    }
    bool has_short_rows =
        has_transposed_load(&laid_out) && is_short(kernel, layout.row_axis, target);
    return has_short_rows ? layout.row_axis : NO_AXIS;
}

/* Lane by lane, an access would cost more than the empty lanes did. */
static bool moves_whole_vectors(const Kernel *unrolled) {
    Kernel *kernel = kernel_copy(unrolled);
    kernel->schedule = choose_layout(kernel);
    mark_short_strides(kernel);
    int axis = kernel->schedule.vector_axis;
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *value = kernel_value(kernel, id);
        bool is_strided = value->axes & ~value->unit_axes & BIT(axis);
        if (value->op == OP_PHILOX || (value_is_access(value) && is_strided && !value->lane_step)) {
            return false;
        }
    }
    return longest_extent(kernel, axis)->example >= LEAST_ROWS;
}

Kernel *unroll_short_axes(const Kernel *kernel, const Target *target, const Size **when) {
    const Size *holds = size_constant(kernel->sizes, 1);
    bool has_rows = kernel_volume(kernel, UINT32_MAX)->example > LEAST_ROWS;
    int64_t steps = 1;
    for (int axis; has_rows && (axis = find_short_axis(kernel, target)) != NO_AXIS;) {
        const Size *extent = kernel->extents[axis];
        const Size *example = size_constant(kernel->sizes, extent->example);
        steps *= extent->example;
        Kernel *unrolled =
            steps > MAX_BUNDLE ? NULL : unroll_axes(with_example_of(kernel, extent), BIT(axis));
        if (!unrolled) {
            break;
        }
        holds = size_mul(
            holds, size_less(size_max(extent, example), size_plus(size_min(extent, example), 1)));
        kernel = unrolled = tidy_loops(unrolled);
        if (moves_whole_vectors(unrolled)) {
            *when = holds;
            return unrolled;
        }
    }
    return NULL;
}
