/* The primitives behind convolution, pooling and padding.
 *
 *   windows   a view with the taps first: result[k, ..., i, ...] = x[..., i*step + k*size, ...]
 *   pad       result[..., i, ...] = x[..., i - size, ...] where x has that element, else the fill
 *
 * A convolution relates an image [batch, channels, spatial...], a weight [filters, channels/groups,
 * taps...] and a response [batch, filters, positions...]. Each of its three primitives takes two of
 * them and gives the third, so the gradients of one are the other two.
 *
 *   conv image, weight       conv_transpose response, weight       conv_weight image, response */
#pragma once

#include "ir/graph.h"

enum {
    MAX_SPATIAL_RANK = 3,
    FIRST_SPATIAL_DIM = 2
};

/* Entries past the spatial rank are 0. */
struct Convolution {
    int64_t stride[MAX_SPATIAL_RANK];
    int64_t padding[MAX_SPATIAL_RANK]; /* on both sides */
    int64_t dilation[MAX_SPATIAL_RANK];
    int64_t groups;
};

typedef struct {
    const Shape *image;
    const Shape *weight;
    const Shape *response;
} ConvolutionShapes;

bool op_is_spatial(Op op);
bool op_is_convolution(Op op);
/* The two forms that passes give a frozen convolution on the CPU. No file holds them. */
bool op_is_packed(Op op);
ConvolutionShapes convolution_shapes(const Graph *graph, const Node *node);
const Convolution *convolution_intern(Graph *graph, const Convolution *convolution);

/* How many elements lie from a window's first tap to its last. */
const Size *window_span(const Size *taps, int64_t dilation);
/* How many windows fit in the length. */
const Size *window_count(const Size *length, const Size *span, int64_t stride);

/* The node's attributes. */
void spatial_print(Text *text, const Node *node);
/* What the node lacks, for a message, or NULL. */
const char *spatial_flaw(const Graph *graph, const Node *node);
/* The part of graph_require_node for these primitives. */
void spatial_require(Graph *graph, const Node *node);
