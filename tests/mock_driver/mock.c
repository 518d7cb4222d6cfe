#include "mock.h"

#include <stdlib.h>
#include <string.h>

enum {
    CAPABILITY_MAJOR = 75,
    ILLEGAL_ADDRESS = 700
};

MockDriver mock_driver = {.version = 99000};

/* A GPU's entry is also its context, and each of its modules and kernels. */
static int majors[GPU_COUNT] = {
    [GPU_HOPPER] = 9, [GPU_AMPERE] = 8, [GPU_OF_THE_FUTURE] = 99, [GPU_OF_THE_PAST] = 3};
static int *contexts[MOST_CONTEXTS];

static int *current_context(void) {
    mock_driver.misuses += mock_driver.depth == 0;
    return mock_driver.depth ? contexts[mock_driver.depth - 1] : majors;
}

static int work_in(const int *owner) {
    mock_driver.misuses += owner != current_context();
    return mock_driver.has_crashed ? ILLEGAL_ADDRESS : 0;
}

static int work(void) {
    return work_in(current_context());
}

int cuDriverGetVersion(int *version) {
    *version = mock_driver.version;
    return 0;
}

int cuGetErrorString(int result, const char **text) {
    *text = result == ILLEGAL_ADDRESS ? "an illegal memory access" : "a call that the mock lacks";
    return 0;
}

int cuDeviceGetCount(int *count) {
    *count = GPU_COUNT;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == CAPABILITY_MAJOR ? majors[device] : 0;
    return 0;
}

int cuDevicePrimaryCtxRetain(int **context, int device) {
    *context = &majors[device];
    return 0;
}

int cuCtxPushCurrent_v2(int *context) {
    contexts[mock_driver.depth++] = context;
    return 0;
}

int cuCtxPopCurrent_v2(int **context) {
    *context = current_context();
    mock_driver.depth--;
    return 0;
}

int cuMemAlloc_v2(void **data, size_t bytes) {
    return work() ? ILLEGAL_ADDRESS : posix_memalign(data, 256, bytes);
}

int cuMemHostAlloc(void **data, size_t bytes, unsigned flags) {
    (void)flags;
    return cuMemAlloc_v2(data, bytes);
}

int cuMemFree_v2(void *data) {
    free(data);
    return work();
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
    (void)stream;
    memcpy(to, from, bytes);
    return work();
}

int cuModuleLoadData(int **module, const char *image) {
    mock_driver.modules++;
    mock_driver.last_image_was_ptx = strstr(image, ".entry") != NULL;
    *module = current_context();
    return work();
}

int cuModuleUnload(int *module) {
    mock_driver.modules--;
    return work_in(module);
}

int cuModuleGetFunction(int **function, int *module, const char *name) {
    (void)name;
    *function = module;
    return work_in(module);
}

int cuLaunchKernelEx(const void *launch, int *function, void **parameters, void **extra) {
    (void)launch, (void)parameters, (void)extra;
    mock_driver.launches[function - majors]++;
    return work_in(function);
}

/* These ignore their arguments. */
#define GIVES(name, result)                                                                        \
    int name(void) {                                                                               \
        return result;                                                                             \
    }
#define LACKS(name) GIVES(name, 1)

GIVES(cuInit, 0)
GIVES(cuCtxSynchronize, work())
GIVES(cuStreamSynchronize, work())
GIVES(cuStreamIsCapturing, work())
LACKS(cuDeviceGetName)
LACKS(cuDeviceTotalMem_v2)
LACKS(cuMemGetInfo_v2)
LACKS(cuMemFreeHost)
LACKS(cuEventCreate)
LACKS(cuEventDestroy_v2)
LACKS(cuEventRecord)
LACKS(cuEventQuery)
LACKS(cuEventSynchronize)
LACKS(cuStreamWaitEvent)
LACKS(cuGraphCreate)
LACKS(cuGraphDestroy)
LACKS(cuGraphAddKernelNode_v2)
LACKS(cuGraphKernelNodeSetAttribute)
LACKS(cuGraphAddDependencies_v2)
LACKS(cuGraphInstantiateWithFlags)
LACKS(cuGraphExecDestroy)
LACKS(cuGraphExecKernelNodeSetParams_v2)
LACKS(cuGraphLaunch)
