/* Kernels are compiled for a pattern of strides, not for their values. Any permutation of a
 * row-major tensor has a pattern that gives its strides exactly. */
#include "codegen/program.h"

enum {
    BITS_PER_DIM = 4
};

enum {
    STRIDE_PACKED, /* just past all of the next dimension, or 1 for the last */
    STRIDE_ZERO,
    STRIDE_ONE,
    STRIDE_FREE,
    STRIDE_PAST /* plus a dimension: just past all of that one */
};

static unsigned classify(const Layout *layout, int64_t stride) {
    if (stride <= 1) {
        return stride == 0 ? STRIDE_ZERO : STRIDE_ONE;
    }
    for (int d = 0; d < layout->rank; d++) {
        if (layout->sizes[d] > 1 && layout->strides[d] * layout->sizes[d] == stride) {
            return STRIDE_PAST + (unsigned)d;
        }
    }
    return STRIDE_FREE;
}

StridePattern stride_pattern_of(const Layout *layout) {
    StridePattern pattern = 0;
    int64_t packed = 1;
    for (int d = layout->rank - 1; d >= 0; d--) {
        int64_t stride = layout->sizes[d] == 1 ? packed : layout->strides[d];
        if (layout->sizes[d] == 0) {
            return 0;
        }
        pattern =
            pattern << BITS_PER_DIM | (stride == packed ? STRIDE_PACKED : classify(layout, stride));
        packed = stride * layout->sizes[d];
    }
    return pattern;
}

static const Size *stride_of(StridePattern pattern, const Node *input, int dim) {
    const Shape *shape = input->shape;
    SizePool *sizes = shape->dims[dim]->pool;
    int kind = (int)(pattern >> BITS_PER_DIM * (unsigned)dim & (BIT(BITS_PER_DIM) - 1));
    int inside = kind == STRIDE_PACKED ? dim + 1 : kind - STRIDE_PAST;
    if (kind == STRIDE_FREE) {
        return size_symbol(sizes, (Symbol){SYMBOL_STRIDE, (int)input->index, dim}, 0);
    }
    if (inside < 0 || inside == shape->rank) {
        return size_constant(sizes, kind != STRIDE_ZERO);
    }
    return size_mul(stride_of(pattern, input, inside), shape->dims[inside]);
}

Placement stride_pattern_placement(StridePattern pattern, const Node *input, SizePool *sizes) {
    Placement placement = {.strides.rank = input->shape->rank, .offset = size_constant(sizes, 0)};
    for (int d = 0; d < input->shape->rank; d++) {
        placement.strides.dims[d] = stride_of(pattern, input, d);
    }
    return placement;
}
