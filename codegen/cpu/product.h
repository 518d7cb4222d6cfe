/* What the files of the contraction share. */
#pragma once

#include "codegen/cpu/emitter.h"

enum {
    MAX_TILE_VECTORS = 4
};

typedef struct {
    const Builder *b;
    const Schedule *schedule;
    ValueId dot;
    const Value *row_factor;
    const Value *column_factor;
    tj_dtype dtype;
    IrType vector;
    int depth_axis; /* the last inner one: the row factor lies straight through all of them */
    Ir full_depth;
    Ir slab_depth;
    Range rows;

    Ir panel; /* [depth][panel_vectors] */
    Ir sums;  /* [rows][panel_vectors] */
    Range columns;
    Range depth;

    Ir runs; /* of a convolution: see patches.c */
    Ir run_count;
} Product;

Ir product_vector_at(const Product *p, Ir base, Ir line, Ir vector);

/* A stretch of a panel's columns along which only the vector axis moves. */
typedef struct {
    Scope scope;   /* at its first column */
    Range columns; /* counted from the panel's first */
} Run;

/* ---- register_tile.c */

/* Adds the panel's part of the product to the sums of a few rows. */
void multiply_tile(const Scope *scope, const Product *p, Ir first_row, Ir sums);

/* ---- patches.c */

/* Lists the runs of `p->columns`. */
void find_runs(const Scope *scope, Product *p);
Run run_at(const Scope *scope, const Product *p, Ir index);
void pack_patches(const Scope *scope, const Product *p);
