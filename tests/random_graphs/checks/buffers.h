/* Tensors with guard bytes before, between and after their elements. */
#pragma once

#include "support/transfer.h"

typedef struct {
    tj_tensor *tensor;
    tj_tensor *bytes; /* the whole of its memory */
    uint8_t *initial; /* what that held at first */
    bool *is_element; /* for each byte */
    size_t byte_count;
} Buffer;

/* On the CPU, one that is fenced ends at a page that cannot even be read. Buffers belong to the
 * current scope. */
Buffer buffer_new(const array *values, memory_layout layout, tj_device device, bool is_fenced);
/* Of that shape and dtype, and filled with the guard byte. */
Buffer buffer_for_result(tj_dtype dtype, extents shape, tj_device device, bool is_fenced);
void buffer_reset(const Buffer *buffer);
bool buffer_has_its_guards(const Buffer *buffer);
bool buffer_is_unchanged(const Buffer *buffer);
bool buffer_holds_address(const Buffer *buffer, const void *address);

/* How many of the library's own blocks on the host, such as workspaces and results, have been
 * released with damaged guards since the last call. See guarded_blocks.c. */
int take_damaged_block_count(void);
