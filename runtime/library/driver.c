#include "runtime/library/driver.h"

CudaDriver cuda_driver;

static Library library = {
    .title = "the CUDA driver",
    .files = {"libcuda.so.1"},
    .functions =
        (const LibraryFunction[]){
            {"cuInit", &cuda_driver.init},
            {"cuGetErrorString", &cuda_driver.error_string},
            {"cuDeviceGetCount", &cuda_driver.device_count},
            {"cuDeviceGet", &cuda_driver.device},
            {"cuDeviceGetAttribute", &cuda_driver.attribute},
            {"cuDevicePrimaryCtxRetain", &cuda_driver.retain_context},
            {"cuCtxPushCurrent_v2", &cuda_driver.push_context},
            {"cuCtxPopCurrent_v2", &cuda_driver.pop_context},
            {"cuCtxSynchronize", &cuda_driver.wait_for_context},
            {"cuStreamSynchronize", &cuda_driver.wait_for_stream},
            {"cuMemAlloc_v2", &cuda_driver.allocate},
            {"cuMemFree_v2", &cuda_driver.free},
            {"cuMemHostAlloc", &cuda_driver.allocate_host},
            {"cuMemcpyAsync", &cuda_driver.copy},
            {"cuModuleLoadData", &cuda_driver.load_module},
            {"cuModuleUnload", &cuda_driver.unload_module},
            {"cuModuleGetFunction", &cuda_driver.find_function},
            {"cuLaunchKernelEx", &cuda_driver.launch},
            {"cuDriverGetVersion", &cuda_driver.version},
            {"cuDeviceGetName", &cuda_driver.device_name},
            {"cuDeviceTotalMem_v2", &cuda_driver.device_memory},
            {"cuMemGetInfo_v2", &cuda_driver.free_memory},
            {"cuMemFreeHost", &cuda_driver.free_host},
            {"cuEventCreate", &cuda_driver.create_event},
            {"cuEventDestroy_v2", &cuda_driver.destroy_event},
            {"cuEventRecord", &cuda_driver.record_event},
            {"cuEventQuery", &cuda_driver.query_event},
            {"cuEventSynchronize", &cuda_driver.wait_for_event},
            {"cuStreamWaitEvent", &cuda_driver.queue_wait},
            {"cuStreamIsCapturing", &cuda_driver.capture_state},
            {"cuGraphCreate", &cuda_driver.create_graph},
            {"cuGraphDestroy", &cuda_driver.destroy_graph},
            {"cuGraphAddKernelNode_v2", &cuda_driver.add_kernel_node},
            {"cuGraphKernelNodeSetAttribute", &cuda_driver.set_node_attribute},
            {"cuGraphAddDependencies_v2", &cuda_driver.add_edges},
            {"cuGraphInstantiateWithFlags", &cuda_driver.instantiate},
            {"cuGraphExecDestroy", &cuda_driver.destroy_executable},
            {"cuGraphExecKernelNodeSetParams_v2", &cuda_driver.patch_kernel_node},
            {"cuGraphLaunch", &cuda_driver.launch_graph},
            {NULL, NULL},
        },
};

tj_status cuda_driver_open(void) {
    return library_open(&library);
}

int cuda_driver_major(void) {
    Error before = error_save();
    Error *latch = error_latch(NULL);
    int version = 0;
    if (cuda_driver_open() == TJ_OK) {
        cuda_driver.version(&version);
    }
    error_latch(latch);
    error_restore(&before);
    return version / 1000;
}

tj_status cuda_library_open(Library *library) {
    bool needs_older = !library->loaded && cuda_driver_major() == 12;
    return needs_older ? library_open_older(library) : library_open(library);
}

tj_status cuda_check(int result, const char *doing) {
    if (result == 0) {
        return TJ_OK;
    }
    const char *text = NULL;
    cuda_driver.error_string(result, &text);
    return fail(result == CUDA_OUT_OF_MEMORY ? TJ_NO_MEMORY : TJ_DEVICE_ERROR,
                "CUDA failed while %s: %s", doing, text ? text : "unknown error");
}

bool cuda_is_full(void) {
    enum {
        ROOM_FOR_A_LIBRARY = 256 << 20
    };
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    return cuda_driver.free_memory(&free_bytes, &total_bytes) == 0 &&
           free_bytes < ROOM_FOR_A_LIBRARY;
}
