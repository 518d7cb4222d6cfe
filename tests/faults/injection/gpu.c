/* The driver's calls that take memory on the GPU. The library reaches them through a table. */
#include "points.h"

#include "runtime/library/driver.h"

static CudaDriver real;

#define UNLESS_IT_FAILS(call) (point_fails(FAULT_GPU_MEMORY, CALLER) ? CUDA_OUT_OF_MEMORY : (call))

static int counted(int result, long change) {
    count_allocations(result == 0 ? change : 0);
    return result;
}

static int allocate(void **data, size_t bytes) {
    return counted(UNLESS_IT_FAILS(real.allocate(data, bytes)), 1);
}

static int release(void *data) {
    return counted(real.free(data), -1);
}

static int allocate_host(void **data, size_t bytes, unsigned flags) {
    return counted(UNLESS_IT_FAILS(real.allocate_host(data, bytes, flags)), 1);
}

static int release_host(void *data) {
    return counted(real.free_host(data), -1);
}

static int load_module(void **module, const void *image) {
    return counted(UNLESS_IT_FAILS(real.load_module(module, image)), 1);
}

static int unload_module(void *module) {
    return counted(real.unload_module(module), -1);
}

static int find_function(void **function, void *module, const char *name) {
    return UNLESS_IT_FAILS(real.find_function(function, module, name));
}

static int create_event(void **event, unsigned flags) {
    return counted(UNLESS_IT_FAILS(real.create_event(event, flags)), 1);
}

static int destroy_event(void *event) {
    return counted(real.destroy_event(event), -1);
}

static int create_graph(void **graph, unsigned flags) {
    return counted(UNLESS_IT_FAILS(real.create_graph(graph, flags)), 1);
}

static int destroy_graph(void *graph) {
    return counted(real.destroy_graph(graph), -1);
}

static int instantiate(void **executable, void *graph, unsigned long long flags) {
    return counted(UNLESS_IT_FAILS(real.instantiate(executable, graph, flags)), 1);
}

static int destroy_executable(void *executable) {
    return counted(real.destroy_executable(executable), -1);
}

WRAP(tj_status, cuda_driver_open, void) {
    tj_status status = REAL(cuda_driver_open)();
    if (status != TJ_OK || real.allocate)
        return status;
    real = cuda_driver;
    cuda_driver.allocate = allocate;
    cuda_driver.free = release;
    cuda_driver.allocate_host = allocate_host;
    cuda_driver.free_host = release_host;
    cuda_driver.load_module = load_module;
    cuda_driver.unload_module = unload_module;
    cuda_driver.find_function = find_function;
    cuda_driver.create_event = create_event;
    cuda_driver.destroy_event = destroy_event;
    cuda_driver.create_graph = create_graph;
    cuda_driver.destroy_graph = destroy_graph;
    cuda_driver.instantiate = instantiate;
    cuda_driver.destroy_executable = destroy_executable;
    return TJ_OK;
}
