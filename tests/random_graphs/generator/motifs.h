/* A motif adds a few steps that start from the value `x`. It gives the last, or 0 if it failed.
 *
 * C leaves the order of arguments and initializers open, and a seed must mean one recipe. So no two
 * of them in one call draw from the builder. */
#pragma once

#include "builder.h"

typedef int Motif(Builder *b, int x);

/* motifs_basic.c */
Motif add_elementwise, add_cast, add_view, add_copy, add_reduction, add_gather, add_branch;
/* motifs_writes.c */
Motif add_write, add_scatter, add_gradient_step;
/* motifs_rivals.c */
Motif add_rivals;
/* motifs_layers.c */
Motif add_normalization, add_matmul, add_projections, add_attention, add_convolution;

/* Elementwise work whose result has the shape of `x`, and goes to the destination if there is one.
 */
int add_elementwise_into(Builder *b, int x, int destination);
int add_mask_for(Builder *b, int x);
int add_index(Builder *b, Form form);
int any_dim(Builder *b, int x);
