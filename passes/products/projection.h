/* A projection is a matmul or a convolution with a frozen weight, and the ops after it that scale
 * and shift each channel by constants. Together they are one product with a bias. */
#pragma once

#include "passes/products/expansion.h"

typedef struct {
    NodeId product;
    NodeId result;  /* the last of those ops; nothing else reads the ones before it */
    int step_count; /* how many of them do arithmetic */
    NodeId scale;   /* vectors over the channels, in the dtype of the arithmetic; or NO_NODE */
    NodeId shift;
    bool is_returned;
    bool has_epilogue; /* just one op reads the result, an elementwise one */
} Projection;

typedef LIST(Projection) Projections;

/* This adds the scales and shifts to the graph. */
Projections find_projections(Graph *graph);
/* The product's weight, with the scale in it. */
NodeId scaled_weight(Graph *graph, const Projection *projection);
/* A product like the projection's but with this weight and bias, in the dtype of its result. */
NodeId project(Graph *graph, const Projection *like, NodeId weight, NodeId bias);
/* Makes the projection's users read `value` instead, once the graph is rebuilt. Until then a node's
 * operands may come after it. */
void replace_projection(Graph *graph, const Projection *projection, NodeId value);
