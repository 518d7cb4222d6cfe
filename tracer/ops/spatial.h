/* What convolution, pooling, padding and interpolation share. */
#pragma once

#include <tracejit/spatial.h>

#include "ir/spatial.h"
#include "tracer/ops/build.h"

/* The lists of one call, with an entry for each spatial dimension. It is made of words, so that it
 * can be a call's attributes. */
typedef struct {
    int64_t count;
    int64_t kernel[MAX_SPATIAL_RANK];
    int64_t stride[MAX_SPATIAL_RANK];
    int64_t before[MAX_SPATIAL_RANK];
    int64_t after[MAX_SPATIAL_RANK];
    int64_t dilation[MAX_SPATIAL_RANK];
    int64_t output_padding[MAX_SPATIAL_RANK];
} Geometry;

enum {
    GEOMETRY_WORDS = sizeof(Geometry) / sizeof(int64_t)
};

/* ---- geometry.c */

/* These give false once they have raised an error. */
bool take_list(const char *op, const char *name, tj_dims list, int64_t least, int64_t count,
               int64_t *values);
bool take_padding(const char *op, tj_dims list, Geometry *geometry);

Geometry geometry_of(const Arguments *in);
/* The first operand as [batch, channels, spatial...], with no spatial size 0. */
NodeId batched_input(const Arguments *in, int count);
/* The result without the batch that batched_input added, if it did. */
NodeId like_input(const Arguments *in, NodeId result);
/* Entry `index` of `count` in the call's shape, which may have one for all. It is at least `least`.
 */
const Size *output_size_at(const Arguments *in, int index, int count, int64_t least);
/* 0 to count - 1, along one dimension of a tensor like x. */
NodeId positions_along(NodeId x, int dim, const Size *count);
/* x op size, for integers. */
NodeId with_size(Op op, NodeId x, const Size *size);

/* ---- The primitives, on arguments that are already checked. */

/* x from position `start` of `length` on, and `fill` around it. */
NodeId pad(NodeId x, int dim, const Size *start, const Size *length, NodeId fill);
NodeId windows(NodeId x, int dim, const Size *taps, const Size *count, int64_t step,
               int64_t dilation);
NodeId convolution(Op op, NodeId a, NodeId b, const Convolution *is, const Shape *shape,
                   tj_dtype dtype);

/* ---- pooling.c */

/* To the sizes in `shape`, which is like x's. */
NodeId adaptive_average(NodeId x, const Shape *shape);

/* Their integers are ceil_mode, or for an adaptive one the number of spatial dimensions; then
 * count_include_pad; then whether to give the indices, or for an average the divisor. */
OpBody max_pool_body, avg_pool_body, adaptive_max_pool_body, adaptive_avg_pool_body;
