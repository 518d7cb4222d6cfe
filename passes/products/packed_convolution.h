/* Convolution by a frozen weight on the CPU, with the channels last. The weight is laid out once,
 * in panels of a few filters, so a run packs nothing and vectors run along the filters.
 *
 *   packed_conv   image [n, spatial..., channels], already padded
 *                 weight [panels, blocks, taps..., channels of a block, filters of a panel]
 *                 -> [n, positions..., filters]
 *
 * No panel has filters of two groups. Where it pays, the convolution is instead Winograd's
 * (ir/winograd.h), whose products are a packed_conv with a group for each place in the square. */
#pragma once

#include "passes/fusion/fusion.h"
#include "passes/products/expansion.h"

enum {
    PANEL_REGISTERS = 2,
    /* In a block of such a size, a tap in the padding reads zeros from elsewhere. With fewer
     * channels that test would cost more than a padded copy of the image. */
    LEAST_BLOCK_CHANNELS = 16,
    MOST_BLOCK_CHANNELS = 256
};

static inline int panel_filters(const Target *target, tj_dtype dtype) {
    return PANEL_REGISTERS * target->vector_bytes / (int)tj_dtype_size(dtype);
}

/* ---- pack_convolutions.c */

/* NO_NODE if the convolution is better left as it is. */
NodeId try_packed_convolution(const Expansion *e, NodeId image, NodeId weight,
                              const Shape *response);
/* The same for a conv_weight, which packs its response during the run. */
NodeId try_packed_weight_gradient(const Expansion *e, NodeId image, NodeId response,
                                  ConvolutionShapes shapes);

/* ---- fuse_packed.c: what a packed_conv or a winograd node asks of its group and its operands. */

void compute_packed(Fusion *fusion, Request *request);
/* Whether the node's kernel reads its first operand through the pads. */
bool packed_skips_padding(const Graph *graph, const Node *node);
/* The element of the first operand that the request reads at each step of its range. */
Shape packed_image_index(const Graph *graph, const Request *request);
