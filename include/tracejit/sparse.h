/* Sparse tensors in coordinate (COO) form: `indices` is int64 [sparse_dim, nnz], and `values` is
 * [nnz, the dense dimensions]. Entries with equal indices add up.
 *
 * They also go through add, sub, neg, mul, the divisions, matmul, mm, clone, detach, cast, to,
 * zeros_like and empty_like. Other ops refuse them. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Making one. */

/* Shares `values`, and copies `indices`, which are int32 or int64. Each must lie within `size`. */
tj_tensor *tj_sparse_coo_tensor(tj_tensor *indices, tj_tensor *values, tj_shape size);
/* `is_coalesced` promises that the indices are sorted and all different. It is not checked. */
tj_tensor *tj_sparse_coo_tensor_with(tj_tensor *indices, tj_tensor *values, tj_shape size,
                                     bool is_coalesced);
/* The least size that holds these entries. Data decides it, as with tj_size_from. */
tj_shape tj_sparse_coo_size(tj_tensor *indices, tj_tensor *values);

/* ---- Conversions. Each returns `x` itself if there is nothing to do. */

/* An entry for each slice over the first `sparse_dim` dimensions that is not all 0. */
tj_tensor *tj_to_sparse(tj_tensor *x, int sparse_dim);
tj_tensor *tj_to_dense(tj_tensor *x);
/* Sorts the entries, and adds up those with equal indices. */
tj_tensor *tj_coalesce(tj_tensor *x);

/* ---- The parts. They share storage with `x`. */

bool tj_is_sparse(const tj_tensor *x);
int tj_sparse_dim(const tj_tensor *x); /* 0 for a dense tensor */
int tj_dense_dim(const tj_tensor *x);
tj_size tj_nnz(const tj_tensor *x);
/* Whether `x` is known to be coalesced, or has fewer than two entries. */
bool tj_is_coalesced(const tj_tensor *x);
/* These two need a coalesced tensor. */
tj_tensor *tj_indices(tj_tensor *x);
tj_tensor *tj_values(tj_tensor *x);
/* PyTorch's _indices and _values, which do not. */
tj_tensor *tj_stored_indices(tj_tensor *x);
tj_tensor *tj_stored_values(tj_tensor *x);

TJ_END_API
