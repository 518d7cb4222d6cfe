#include "runtime/cuda_launch.h"

#include <inttypes.h>

#include "runtime/cuda.h"
#include "runtime/error.h"
#include "runtime/library/driver.h"

KernelStart kernel_start_of(const Plan *plan, const Launch *launch, const int64_t *values,
                            int64_t *words) {
    return (KernelStart){.function = plan->kernels[launch->kernel],
                         .blocks = values[launch->tasks_slot],
                         .threads = launch->block_threads,
                         .cluster_blocks = (int)values[launch->cluster_slot],
                         .starts_early = launch->starts_early,
                         .words = words};
}

static tj_status check_blocks(const KernelStart *start) {
    if (start->blocks > INT32_MAX) {
        return fail(TJ_UNSUPPORTED, "a kernel needs %" PRId64 " blocks, more than CUDA launches",
                    start->blocks);
    }
    return TJ_OK;
}

static CudaGeometry geometry_of(const KernelStart *start) {
    return (CudaGeometry){.grid = {(unsigned)start->blocks, 1, 1},
                          .block = {(unsigned)start->threads, 1, 1}};
}

static CudaAttribute cluster_of(const KernelStart *start) {
    return (CudaAttribute){CUDA_CLUSTER_SIZE, .value = {(unsigned)start->cluster_blocks, 1, 1}};
}

tj_status cuda_launch(int index, KernelStart start) {
    if (check_blocks(&start) != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    CudaAttribute attributes[2];
    CudaLaunch launch = {geometry_of(&start), cuda_current_stream(index), attributes, 0};
    if (start.cluster_blocks > 1) {
        attributes[launch.attribute_count++] = cluster_of(&start);
    }
    if (start.starts_early) {
        attributes[launch.attribute_count++] = (CudaAttribute){CUDA_MAY_START_EARLY, .value = {1}};
    }
    return cuda_check(cuda_driver.launch(&launch, start.function, &start.words, NULL),
                      "launching a kernel");
}

static CudaKernelNode node_of(KernelStart *start) {
    return (CudaKernelNode){start->function, geometry_of(start), .parameters = &start->words};
}

tj_status cuda_add_node(void *graph, void **node, KernelStart start) {
    if (check_blocks(&start) != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    void *previous = *node;
    CudaKernelNode parameters = node_of(&start);
    int result = cuda_driver.add_kernel_node(node, graph, NULL, 0, &parameters);
    if (result == 0 && start.cluster_blocks > 1) {
        CudaAttribute cluster = cluster_of(&start);
        result = cuda_driver.set_node_attribute(*node, cluster.id, cluster.value);
    }
    if (result == 0 && previous) {
        CudaEdge early = {.from_port = CUDA_EARLY_PORT, .type = CUDA_EARLY_EDGE};
        result =
            cuda_driver.add_edges(graph, &previous, node, start.starts_early ? &early : NULL, 1);
    }
    return cuda_check(result, "making a graph");
}

tj_status cuda_patch_node(void *executable, void *node, KernelStart start) {
    if (check_blocks(&start) != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    CudaKernelNode parameters = node_of(&start);
    return cuda_check(cuda_driver.patch_kernel_node(executable, node, &parameters),
                      "updating a graph");
}
