/* Kernels are compiled for a pattern of strides, not for their values. */
#include "codegen/program.h"

typedef enum {
    STRIDE_PACKED, /* just past all of the next dimension, or 1 for the last */
    STRIDE_ZERO,
    STRIDE_ONE,
    STRIDE_FREE
} StrideKind;

StridePattern stride_pattern_of(const Layout *layout) {
    unsigned pattern = 0;
    int64_t packed = 1;
    for (int d = layout->rank - 1; d >= 0; d--) {
        int64_t stride = layout->sizes[d] == 1 ? packed : layout->strides[d];
        if (layout->sizes[d] == 0) {
            return 0;
        }
        if (stride != packed) {
            pattern |= (stride == 0   ? STRIDE_ZERO
                        : stride == 1 ? STRIDE_ONE
                                      : STRIDE_FREE)
                       << 2 * d;
        }
        packed = stride * layout->sizes[d];
    }
    return (StridePattern)pattern;
}

Placement stride_pattern_placement(StridePattern pattern, const Node *input, SizePool *sizes) {
    Placement placement = {.strides.rank = input->shape->rank, .offset = size_constant(sizes, 0)};
    const Size *packed = size_constant(sizes, 1);
    for (int d = input->shape->rank - 1; d >= 0; d--) {
        StrideKind kind = (StrideKind)(pattern >> 2 * d & 3);
        const Size *stride = packed;
        if (kind == STRIDE_FREE) {
            stride =
                size_symbol(sizes, (Symbol){SYMBOL_STRIDE, (int)input->index, d}, packed->example);
        } else if (kind != STRIDE_PACKED) {
            stride = size_constant(sizes, kind == STRIDE_ONE);
        }
        placement.strides.dims[d] = stride;
        packed = size_mul(stride, input->shape->dims[d]);
    }
    return placement;
}
