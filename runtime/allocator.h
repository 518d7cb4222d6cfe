/* The caching allocator for every device. Freed blocks wait in size classes, so a warm replay never
 * reaches the system. A GPU block is reused only on the stream that it was taken for, which makes
 * it safe to release while kernels that use it are still queued. A block that other streams use, or
 * a pinned one, is passed over until that work is done. */
#pragma once

#include <tracejit/device.h>

#include "runtime/stream_use.h"

enum {
    HOST_ALIGNMENT = 64
};

typedef struct Block {
    void *data;
    struct Block *next;
    const void *stream; /* its identity */
    StreamUses uses;
    tj_device device; /* of a pinned block: the GPU whose context holds it */
    int size_class;
    bool is_pinned;
} Block;

/* Raises an error and gives NULL on failure. */
Block *block_acquire(tj_device device, size_t bytes);
/* Host memory that a GPU copies to and from on its own. */
Block *block_acquire_pinned(size_t bytes);
void block_release(Block *block);

/* The same for host memory, without a handle to keep. */
void *host_acquire(size_t bytes);
void host_release(void *data);
