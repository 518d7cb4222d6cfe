/* A sparse tensor is three dense ones (`SparseParts`), and its ops are ordinary ops on those. So no
 * node, pass or back end knows of sparsity. */
#pragma once

#include <tracejit/sparse.h>

#include "tracer/ops/build.h"

/* ---- parts.c. These give NULL on failure, and if a part is NULL. */

/* Checks that the parts fit each other, which in a trace guards it. */
tj_tensor *sparse_from_parts(const char *function, SparseParts parts);
/* The extent for the first `sparse_dim` sizes. */
tj_tensor *sparse_extent(const char *function, tj_shape size, int sparse_dim, tj_device device);
tj_tensor *sparse_zeros_like(const char *function, tj_tensor *x);
tj_tensor *sparse_to(tj_tensor *x, tj_options options, bool non_blocking);
/* The parts, or NULL with an error for what is not a sparse tensor. */
const SparseParts *parts_of_sparse(const char *function, const tj_tensor *x);

/* ---- entries.c: for op bodies. */

/* The first operands of a body that reads a sparse tensor. */
enum {
    VALUES,
    INDICES,
    EXTENT,
    DENSE
};

/* For a Call's initialiser. `dense` may be TJ_NONE. */
#define ENTRIES(parts, dense)                                                                      \
    TENSORS((parts)->values, (parts)->indices, (parts)->extent, dense),                            \
        .optional = BIT(VALUES) | BIT(DENSE), .is.ints[0] = (parts)->is_coalesced

typedef struct {
    NodeId indices;
    NodeId values; /* NO_NODE if they are left out */
    int sparse_dim;
    Shape shape;
    bool is_coalesced;
} Entries;

Entries entries_of(const Arguments *in);
/* Each entry's index along one dimension. A bad one is an error of the run. */
NodeId coordinates_along(const Entries *entries, int dim);
/* Each entry's row-major position among the sparse dimensions in `dims`. */
NodeId positions_among(const Entries *entries, uint32_t dims);
/* `base`, with slice i of `slices` added to its slice places[i] along `dim`. */
NodeId add_slices(Indices kind, NodeId base, int dim, NodeId places, NodeId slices);
NodeId zeros_beside(NodeId x, const Shape *shape);
/* x, with its first `count` dimensions as one. */
NodeId merge_leading(NodeId x, int count);
/* The body that gives what the dense operand, broadcast, holds at each entry. */
NodeId pick_entries_body(const Arguments *in);

/* ---- arithmetic.c */

/* Runs a call that has a sparse tensor, or refuses it by name. */
tj_tensor *dispatch_sparse(const Call *call);
