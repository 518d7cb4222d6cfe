/* A plan's kernels that follow each other are replayed as one CUDA graph, which costs the host
 * less than one plain launch.
 *
 * A graph is made once the same kernels have run a few times. Other addresses and sizes are patched
 * into it. It is built node by node and never captured from a stream, since a capture makes every
 * other thread's wait for the device fail. So a call into a library ends a graph. */
#pragma once

#include <pthread.h>

#include "runtime/plan.h"

/* A plan's graphs. It starts with its lock initialised and the rest zeroed. */
struct CudaGraphs {
    pthread_mutex_t lock;
    int device_index;
    struct Recording *recordings; /* the latest to be used comes first */
};

/* What a run knows of its launches. `gather` works out the words of one. */
typedef struct {
    const Plan *plan;
    const int64_t *values;
    void (*gather)(const void *context, const Launch *launch, int64_t *words);
    const void *context;
} LaunchSource;

/* Queues launch `*index` on the current stream, and as many of the next as can go with it. Sets
 * `*index` to the last of them, the only one that may leave something for the host to read. Call it
 * inside the device's context. */
tj_status launch_some_on_cuda(const LaunchSource *source, int *index);

void cuda_graphs_free(CudaGraphs *graphs);
