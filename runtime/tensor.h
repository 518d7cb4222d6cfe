/* Counted storage and the strided tensors that view it. */
#pragma once

#include <stdatomic.h>

#include <tracejit/tensor.h>

#include "runtime/allocator.h"
#include "runtime/common.h"

typedef struct {
    atomic_long references;
    Block *block; /* NULL for the caller's memory, and on meta */
    char *start;
    size_t bytes; /* that views may reach */
    void (*deleter)(void *user);
    void *user;
    bool is_read_only; /* as the lender of the memory said */
} Storage;

/* Strides count elements and are never negative. */
typedef struct {
    int rank;
    int64_t sizes[TJ_MAX_RANK];
    int64_t strides[TJ_MAX_RANK];
} Layout;

/* All that a sparse tensor holds. The parts are dense. */
typedef struct {
    tj_tensor *values;
    tj_tensor *indices;
    tj_tensor *extent; /* has the sparse sizes and then a 0 as its shape, and so no elements */
    bool is_coalesced;
} SparseParts;

/* In place of a dimension, wherever a stride is asked for. */
enum {
    STORAGE_OFFSET = -1
};

struct tj_tensor {
    atomic_long references;
    tj_dtype dtype;
    tj_device device;
    Layout layout;    /* of a traced value: the example's sizes, and no strides */
    Storage *storage; /* NULL for traced values and numbers */
    char *data;
    SparseParts *sparse;     /* NULL, unless it is sparse, with sizes but no strides or storage */
    int64_t pending_offset;  /* in bytes: how far past `data` an empty or a meta view starts */
    atomic_int graph_holds;  /* by graphs and programs, which rely on its layout and its address */
    atomic_int sparse_holds; /* by sparse tensors, which rely on its shape */

    bool is_loaded;    /* a capture that no caller holds, as one from a graph's file */
    bool is_frozen;    /* a capture that its program takes as a constant */
    bool is_number;    /* a C number or a size, which promotes by its kind alone */
    int64_t number;    /* where a number's `data` points */
    int64_t imaginary; /* follows it, as in any complex128 */

    uint32_t trace;  /* the serial of the trace that this value belongs to, or 0 */
    int32_t alias;   /* its place among that trace's aliases */
    tj_size as_size; /* of a traced number */
};

Layout layout_row_major(int rank, const int64_t *sizes);
int64_t layout_numel(const Layout *layout);
/* The elements from the first to the last that the layout reaches. */
int64_t layout_span(const Layout *layout);
bool layout_is_row_major(const Layout *layout);
/* Lists the dimensions from the outermost in memory to the innermost. */
tj_dims layout_order(const Layout *layout);
/* Refuses negative sizes and strides, and extents that overflow. */
tj_status layout_check(const char *function, const Layout *layout);
Label layout_label(const Layout *layout);

/* Gives storage with one reference, or raises an error and gives NULL. */
Storage *storage_new(tj_device device, size_t bytes);
void storage_release(Storage *storage);

/* These give a tensor with one reference and no scope, or raise an error and give NULL. */
tj_tensor *tensor_new(tj_dtype dtype, tj_device device, const Layout *layout, Storage *storage,
                      void *data);
tj_tensor *tensor_allocate(tj_dtype dtype, tj_device device, int rank, const int64_t *sizes);
tj_tensor *tensor_allocate_pinned(tj_dtype dtype, int rank, const int64_t *sizes);
tj_tensor *tensor_view(const tj_tensor *base, const Layout *layout, int64_t offset);
tj_tensor *tensor_new_sparse(const SparseParts *parts);

size_t tensor_bytes(const tj_tensor *t);
/* In bytes. */
int64_t tensor_storage_offset(const tj_tensor *t);
/* With `dim` STORAGE_OFFSET, where the tensor starts in its storage, in elements. */
int64_t tensor_stride(const tj_tensor *t, int dim);
bool tensor_is_pinned(const tj_tensor *t);
bool tensor_is_read_only(const tj_tensor *t);
/* From the start of its first element to the end of its last. */
size_t tensor_span_bytes(const tj_tensor *t);

static inline bool tensor_is_sparse(const tj_tensor *t) {
    return t && t != TJ_NONE && t->sparse;
}

#define SPARSE_IS_REFUSED "does not take a sparse tensor: call to_dense first"
/* Raises that error if the tensor is sparse. */
tj_status refuse_sparse(const char *function, const tj_tensor *t);

/* ---- overlap.c. Both may say yes for strides that no chain of views gives. */

bool layout_overlaps_itself(const Layout *layout);
bool tensors_may_overlap(const tj_tensor *a, const tj_tensor *b);

/* Hands a reference to this thread's innermost scope. NULL passes through. */
tj_tensor *scope_adopt(tj_tensor *t);
