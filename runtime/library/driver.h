/* The functions and constants of the CUDA driver that this project uses. */
#pragma once

#include "runtime/library/loader.h"

enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NOT_READY = 600,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_CAPABILITY_MINOR = 76,
    CUDA_HOST_MEMORY_PORTABLE = 1,
    CUDA_HOST_MEMORY_MAPPED = 2,
    CUDA_EVENT_WITHOUT_TIMING = 2,
    /* Attributes of a launch. */
    CUDA_CLUSTER_SIZE = 4,
    CUDA_MAY_START_EARLY = 6,
    /* Of an edge along which a kernel may start early. */
    CUDA_EARLY_PORT = 1,
    CUDA_EARLY_EDGE = 1,
    /* Handles that stand for a stream. */
    CUDA_LEGACY_STREAM = 1,
    CUDA_PER_THREAD_STREAM = 2
};

typedef struct {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
} CudaGeometry;

typedef struct {
    int id;
    _Alignas(8) unsigned value[16];
} CudaAttribute;

typedef struct {
    CudaGeometry geometry;
    void *stream;
    const CudaAttribute *attributes;
    unsigned attribute_count;
} CudaLaunch;

typedef struct {
    void *function;
    CudaGeometry geometry;
    void **parameters;
    void *unused[3];
} CudaKernelNode;

typedef struct {
    unsigned char from_port;
    unsigned char to_port;
    unsigned char type;
    unsigned char reserved[5];
} CudaEdge;

typedef struct {
    int (*init)(unsigned flags);
    int (*version)(int *version);
    int (*error_string)(int result, const char **text);
    int (*device_count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*device_name)(char *name, int capacity, int device);
    int (*device_memory)(size_t *bytes, int device);
    int (*free_memory)(size_t *free_bytes, size_t *total_bytes);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*wait_for_context)(void);
    int (*wait_for_stream)(void *stream);
    int (*create_event)(void **event, unsigned flags);
    int (*destroy_event)(void *event);
    int (*record_event)(void *event, void *stream);
    int (*query_event)(void *event);
    int (*wait_for_event)(void *event);
    int (*queue_wait)(void *stream, void *event, unsigned flags);
    int (*allocate)(void **data, size_t bytes);
    int (*free)(void *data);
    int (*allocate_host)(void **data, size_t bytes, unsigned flags);
    int (*free_host)(void *data);
    int (*copy)(void *to, const void *from, size_t bytes, void *stream);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*find_function)(void **function, void *module, const char *name);
    int (*launch)(const CudaLaunch *launch, void *function, void **parameters, void **extra);
    int (*capture_state)(void *stream, int *state);
    int (*create_graph)(void **graph, unsigned flags);
    int (*destroy_graph)(void *graph);
    int (*add_kernel_node)(void **node, void *graph, void *const *before, size_t count,
                           const CudaKernelNode *parameters);
    int (*set_node_attribute)(void *node, int attribute, const void *value);
    int (*add_edges)(void *graph, void *const *from, void *const *to, const CudaEdge *edges,
                     size_t count);
    int (*instantiate)(void **executable, void *graph, unsigned long long flags);
    int (*destroy_executable)(void *executable);
    int (*patch_kernel_node)(void *executable, void *node, const CudaKernelNode *parameters);
    int (*launch_graph)(void *executable, void *stream);
} CudaDriver;

/* Filled in by cuda_driver_open. */
extern CudaDriver cuda_driver;

tj_status cuda_driver_open(void);
/* The newest CUDA that the driver serves, as in 12 for 12.4. Without a driver it is 0, and no
 * error.
 */
int cuda_driver_major(void);
/* For a library whose two files are those of CUDA 13 and 12: it prefers what the driver can run. */
tj_status cuda_library_open(Library *library);
/* Raises the result of a call, if it is a failure, as "CUDA failed while `doing`". */
tj_status cuda_check(int result, const char *doing);
/* Whether the current context's GPU has almost no memory left. NVIDIA's libraries then fail with
 * codes that do not say so, since they cannot load their kernels or make a handle. */
bool cuda_is_full(void);
