/* Moving a tensor's elements without the compiler. */
#pragma once

#include "runtime/tensor.h"

/* Writes the tensor to the host, row-major; waits for its device. */
tj_status copy_to_host(const tj_tensor *t, void *host);
/* Fills a row-major tensor. */
tj_status copy_from_host(tj_tensor *t, const void *host);
/* A row-major copy on another device, with one reference and no scope. */
tj_tensor *copy_to_device(const tj_tensor *t, tj_device device);

/* Between any two layouts and devices. It is slow, but needs no memory. Waits for the GPU. */
tj_status copy_piece_by_piece(const tj_tensor *to, const tj_tensor *from);

/* These two move all the memory from a tensor's first element to its last, to or from a GPU, so the
 * copy has the same strides. With `non_blocking` they only queue the work, if the host's side is
 * the source or is pinned; otherwise they wait for the stream. */
tj_status copy_span(tj_tensor *to, const tj_tensor *from, bool non_blocking);
/* Gives one reference and no scope. A host copy is pinned if asked, or if it need not block. */
tj_tensor *copy_span_to(const tj_tensor *t, tj_options options, bool non_blocking);
/* The same, but leaves it to the caller to copy_span. */
tj_tensor *allocate_span_like(const tj_tensor *t, tj_options options, bool non_blocking);
