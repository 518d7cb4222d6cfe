/* Starting one kernel on a GPU, at once or as a node of a CUDA graph. Call these inside the
 * device's context. */
#pragma once

#include "runtime/plan.h"

typedef struct {
    void *function;
    int64_t blocks;
    int threads;
    int cluster_blocks;
    bool starts_early; /* as for a Launch */
    void *words;       /* passed as the kernel's one parameter */
} KernelStart;

KernelStart kernel_start_of(const Plan *plan, const Launch *launch, const int64_t *values,
                            int64_t *words);

/* Queues it on the current stream. */
tj_status cuda_launch(int index, KernelStart start);
/* Adds it to a graph after `*node`, which is NULL for the first, and sets that to the new node. */
tj_status cuda_add_node(void *graph, void **node, KernelStart start);
/* Changes its blocks and words for the graph's later launches. */
tj_status cuda_patch_node(void *executable, void *node, KernelStart start);
