/* What the files of the matmul and of the convolution's contraction share. */
#pragma once

#include "codegen/cpu/register_tile.h"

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

typedef struct {
    const Product *product;
    Ir row_of_sums;
    Ir origin; /* where along the vector axis that row starts */
} Epilogue;

/* ---- product.c */

/* All but the slab's depth and the scratch memory. */
Product describe_product(Scope *scope, const Range *tile);
/* Whether the axis's extent is a constant that the divisor divides. */
bool has_constant_multiple(const Scope *scope, int axis, int64_t divisor);
Ir product_vector_at(const Product *p, Ir base, Ir line, Ir vector);
/* Fetches the lines that the epilogue of a panel will write or read in these rows. */
void fetch_for_epilogue(const Scope *scope, const Product *p, Range rows);
/* Runs the rest of the kernel on the sums of a tile. */
void finish_rows(const Scope *scope, const Product *p, Range rows, Epilogue epilogue,
                 Range columns);

/* ---- matmul_packing.c */

/* Where the tiles find a block's rows. Distances count elements. */
typedef struct {
    tj_dtype dtype;
    Ir start;
    Ir pitch; /* from one row to the next, or if they are tiled from one tile to the next */
    Ir step;
    bool is_tiled;
} PackedRows;

/* `position` is a row or a column, whichever the factor varies along. */
Ir factor_pointer(const Scope *scope, const Product *p, const Value *factor, Ir position, Ir step);
Ir factor_stride(const Scope *scope, const Value *factor, int axis);
void pack_panel(const Scope *scope, const Product *p);
Ir packed_rows_size(const Product *p, Ir most_rows);
PackedRows pack_rows(const Scope *scope, const Product *p, Ir scratch);
/* Of tiled rows it finds only the first in each tile. */
Ir packed_row_at(const Product *p, const PackedRows *rows, Ir row);

/* ---- patches.c */

/* A stretch of a panel's columns along which only the vector axis moves. */
typedef struct {
    Scope scope;   /* at its first column */
    Range columns; /* counted from the panel's first */
} Run;

/* Lists the runs of `p->columns`. */
void find_runs(const Scope *scope, Product *p);
Run run_at(const Scope *scope, const Product *p, Ir index);
void pack_patches(const Scope *scope, const Product *p);
