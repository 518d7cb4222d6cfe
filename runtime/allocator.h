/* The caching allocator for every device. Freed blocks wait in size classes, so a warm replay never
 * reaches the system. A GPU block is reused only on the stream that it was taken for, which makes
 * it safe to release while kernels that use it are still queued. */
#pragma once

#include <tracejit/device.h>

enum {
    HOST_ALIGNMENT = 64
};

typedef struct Block {
    void *data;
    struct Block *next;
    void *stream;
    tj_device device;
    int size_class;
} Block;

/* Raises an error and gives NULL on failure. */
Block *block_acquire(tj_device device, size_t bytes);
void block_release(Block *block);

/* The same for host memory, without a handle to keep. */
void *host_acquire(size_t bytes);
void host_release(void *data);
