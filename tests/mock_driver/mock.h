/* A stand-in for the CUDA driver, for machines that no tester has. Its memory is the host's and its
 * kernels do nothing, but it checks which context each call is made in. */
#pragma once

#include <stdbool.h>

enum {
    GPU_HOPPER,
    GPU_AMPERE,
    GPU_OF_THE_FUTURE,
    GPU_OF_THE_PAST,
    GPU_COUNT,
    MOST_CONTEXTS = 8
};

typedef struct {
    int version;
    bool has_crashed; /* a kernel, after which a context refuses all work */
    int depth;        /* of the stack of contexts */
    int misuses;      /* calls without a context, or in one that does not own their objects */
    int launches[GPU_COUNT];
    int modules;             /* that are loaded */
    bool last_image_was_ptx; /* and not a cubin */
} MockDriver;
