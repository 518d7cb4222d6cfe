#include "passes/lowering/lowering.h"

static const Size *with_indices(void *indices, const Size *size) {
    return size_substitute_axes(size, indices);
}

/* The kernel's values over the axes of `like`, with `indices` in place of its own. */
static Kernel *reindex(const Kernel *kernel, Kernel *like, const Size **indices) {
    return kernel_copy_into(like, kernel, with_indices, indices);
}

/* An empty kernel whose axes after `axis` have moved by `shift`, and the indices that follow. */
static Kernel *shift_axes(const Kernel *kernel, int axis, int shift, const Size **indices) {
    Kernel *like = kernel_new_like(kernel);
    like->axis_count += shift;
    like->outer_count += axis < kernel->outer_count ? shift : 0;
    for (int later = axis + 1; later < kernel->axis_count; later++) {
        like->extents[later + shift] = kernel->extents[later];
        indices[later] = size_axis(later + shift, kernel->extents[later]);
    }
    return like;
}

/* A divisor of the axis's extent by which the size divides the axis, or NULL. */
static const Size *find_divisor(const Size *size, int axis, const Size *extent) {
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        for (int j = 0; j < monomial->factor_count; j++) {
            const Size *atom = monomial->factors[j];
            if (atom->kind != SIZE_DIV || !(atom->axes & BIT(axis))) {
                continue;
            }
            const Size *stride = size_stride(atom->left, axis);
            const Size *quotient = size_simple_quotient(extent, atom->right);
            if (stride && size_is(stride, 1) && quotient && !size_is(quotient, 1) &&
                size_mul(quotient, atom->right) == extent) {
                return atom->right;
            }
            const Size *deeper = find_divisor(atom->left, axis, extent);
            if (deeper) {
                return deeper;
            }
        }
    }
    return NULL;
}

static Kernel *try_split(const Kernel *kernel, int axis) {
    const Size *divisor = NULL;
    for (ValueId id = 0; id < kernel->values.count && !divisor; id++) {
        const Size *size = kernel_value(kernel, id)->size;
        divisor = size ? find_divisor(size, axis, kernel->extents[axis]) : NULL;
    }
    /* One axis stays free for splitting a reduction. */
    if (!divisor || kernel->axis_count + 2 > MAX_AXES) {
        return NULL;
    }
    const Size *indices[MAX_AXES] = {NULL};
    Kernel *like = shift_axes(kernel, axis, 1, indices);
    like->extents[axis] = size_div(kernel->extents[axis], divisor);
    like->extents[axis + 1] = divisor;
    indices[axis] = size_add(size_mul(size_axis(axis, like->extents[axis]), divisor),
                             size_axis(axis + 1, divisor));
    return reindex(kernel, like, indices);
}

/* Two axes join if every index is the same when the second simply runs on past its end. */
static Kernel *try_join(const Kernel *kernel, int axis) {
    const Size *major = kernel->extents[axis];
    const Size *minor = kernel->extents[axis + 1];
    const Size *indices[MAX_AXES] = {NULL};
    indices[axis] = size_constant(kernel->sizes, 0);
    indices[axis + 1] =
        size_add(size_mul(size_axis(axis, major), minor), size_axis(axis + 1, minor));
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Size *size = kernel_value(kernel, id)->size;
        if (size && size_substitute_axes(size, indices) != size) {
            return NULL;
        }
    }
    Kernel *like = shift_axes(kernel, axis, -1, indices);
    like->extents[axis] = size_mul(major, minor);
    indices[axis + 1] = size_axis(axis, like->extents[axis]);
    return reindex(kernel, like, indices);
}

/* Such a kernel finds its other axes by their places. */
static Kernel *join_packed_rows(Kernel *kernel) {
    int others = kernel_find(kernel, OP_WINOGRAD) == NO_VALUE ? 1 : 3;
    for (int axis = 0; axis + 1 < kernel->outer_count - others;) {
        Kernel *joined = try_join(kernel, axis);
        kernel = joined ? joined : kernel;
        axis += !joined;
    }
    return kernel;
}

/* The columns stay whole, as the last outer axis, and the axis before them becomes the rows. */
static Kernel *tidy_prepacked_matmul(Kernel *kernel) {
    kernel = join_packed_rows(kernel);
    int rows = kernel->outer_count - 2;
    ValueId weight = kernel_value(kernel, kernel_find(kernel, OP_DOT))->args[1];
    if (rows >= 0 && !(kernel_value(kernel, weight)->axes & BIT(rows))) {
        return kernel;
    }
    const Size *indices[MAX_AXES] = {NULL};
    Kernel *like = shift_axes(kernel, rows, 1, indices);
    like->extents[rows + 1] = size_constant(kernel->sizes, 1);
    return reindex(kernel, like, indices);
}

Kernel *tidy_loops(Kernel *kernel) {
    ValueId dot = kernel_find(kernel, OP_DOT);
    if (dot != NO_VALUE && dot_panel_vectors(kernel_value(kernel, dot))) {
        return tidy_prepacked_matmul(kernel);
    }
    if (kernel->schedule.kind == SCHEDULE_SLIDING) {
        return kernel;
    }
    if (kernel_is_packed(kernel)) {
        return join_packed_rows(kernel);
    }
    for (int axis = 0; axis < kernel->axis_count;) {
        Kernel *split = try_split(kernel, axis);
        kernel = split ? split : kernel;
        axis += !split;
    }
    for (int axis = 0; axis + 1 < kernel->axis_count;) {
        Kernel *joined = axis + 1 == kernel->outer_count ? NULL : try_join(kernel, axis);
        kernel = joined ? joined : kernel;
        axis += !joined;
    }
    return kernel;
}
