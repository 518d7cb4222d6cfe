#include "runtime/cuda.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "runtime/device.h"
#include "runtime/fault.h"
#include "runtime/library/loader.h"

enum {
    CAPABILITY_MAJOR = 75,
    CAPABILITY_MINOR = 76,
    HOST_MEMORY_MAPPED = 2
};
enum {
    MAX_STATUS_WORDS = 256
};

static struct {
    int (*init)(unsigned flags);
    int (*error_string)(int result, const char **text);
    int (*device_count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain_context)(void **context, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*wait_for_context)(void);
    int (*wait_for_stream)(void *stream);
    int (*allocate)(void **data, size_t bytes);
    int (*free)(void *data);
    int (*allocate_host)(void **data, size_t bytes, unsigned flags);
    int (*copy)(void *to, const void *from, size_t bytes, void *stream);
    int (*load_module)(void **module, const void *image);
    int (*unload_module)(void *module);
    int (*find_function)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                  unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                  void *stream, void **parameters, void **extra);
} driver;

static Library library = {
    .title = "the CUDA driver",
    .files = (const char *const[]){"libcuda.so.1", NULL},
    .functions =
        (const LibraryFunction[]){
            {"cuInit", &driver.init},
            {"cuGetErrorString", &driver.error_string},
            {"cuDeviceGetCount", &driver.device_count},
            {"cuDeviceGet", &driver.device},
            {"cuDeviceGetAttribute", &driver.attribute},
            {"cuDevicePrimaryCtxRetain", &driver.retain_context},
            {"cuCtxPushCurrent_v2", &driver.push_context},
            {"cuCtxPopCurrent_v2", &driver.pop_context},
            {"cuCtxSynchronize", &driver.wait_for_context},
            {"cuStreamSynchronize", &driver.wait_for_stream},
            {"cuMemAlloc_v2", &driver.allocate},
            {"cuMemFree_v2", &driver.free},
            {"cuMemHostAlloc", &driver.allocate_host},
            {"cuMemcpyAsync", &driver.copy},
            {"cuModuleLoadData", &driver.load_module},
            {"cuModuleUnload", &driver.unload_module},
            {"cuModuleGetFunction", &driver.find_function},
            {"cuLaunchKernel", &driver.launch},
            {NULL, NULL},
        },
};

typedef struct {
    atomic_bool started;
    void *context;
    int architecture;
    /* One word for each stream seen, in host memory that kernels write directly. */
    _Atomic int32_t *status_words;
    _Atomic(void *) streams[MAX_STATUS_WORDS];
} Gpu;

static Gpu gpus[MAX_CUDA_DEVICES];
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local void *current_streams[MAX_CUDA_DEVICES];
static bool is_forked_child;

static void note_fork(void) {
    is_forked_child = true;
}

static tj_status check(int result, const char *doing) {
    if (result == 0) {
        return TJ_OK;
    }
    const char *text = NULL;
    driver.error_string(result, &text);
    return fail(TJ_DEVICE_ERROR, "CUDA failed while %s: %s", doing, text ? text : "unknown error");
}

static tj_status count_devices(int *count) {
    if (library_open(&library) != TJ_OK || check(driver.init(0), "starting") != TJ_OK) {
        return tj_error_status();
    }
    return check(driver.device_count(count), "counting devices");
}

static tj_status allocate_status_words(Gpu *gpu) {
    void *words = NULL;
    size_t bytes = MAX_STATUS_WORDS * sizeof *gpu->status_words;
    if (check(driver.push_context(gpu->context), "entering its context") != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    tj_status status = check(driver.allocate_host(&words, bytes, HOST_MEMORY_MAPPED), "starting");
    cuda_leave();
    if (status == TJ_OK) {
        gpu->status_words = memset(words, 0, bytes);
    }
    return status;
}

static tj_status start_device(Gpu *gpu, int index) {
    int count = 0;
    if (count_devices(&count) != TJ_OK) {
        return fail(TJ_DEVICE_ERROR, "no GPU is available for cuda:%d: %s", index,
                    tj_error_message());
    }
    if (index >= count) {
        return fail(TJ_DEVICE_ERROR, "there is no cuda:%d: CUDA sees %d GPUs", index, count);
    }
    int device = 0;
    int major = 0;
    int minor = 0;
    if (check(driver.device(&device, index), "opening the device") != TJ_OK ||
        check(driver.attribute(&major, CAPABILITY_MAJOR, device), "opening the device") != TJ_OK ||
        check(driver.attribute(&minor, CAPABILITY_MINOR, device), "opening the device") != TJ_OK ||
        check(driver.retain_context(&gpu->context, device), "making a context") != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    gpu->architecture = 10 * major + minor;
    pthread_atfork(NULL, NULL, note_fork);
    return allocate_status_words(gpu);
}

tj_status cuda_start(int index) {
    if (is_forked_child) {
        return fail(TJ_DEVICE_ERROR, "CUDA cannot be used in the fork of a process that used it");
    }
    Gpu *gpu = &gpus[index];
    if (gpu->started) {
        return TJ_OK;
    }
    pthread_mutex_lock(&start_lock);
    tj_status status = gpu->started ? TJ_OK : start_device(gpu, index);
    gpu->started = status == TJ_OK;
    pthread_mutex_unlock(&start_lock);
    return status;
}

int tj_cuda_device_count(void) {
    Error before = error_save();
    Error *latch = error_latch(NULL);
    int count = 0;
    if (is_forked_child || count_devices(&count) != TJ_OK) {
        count = 0;
    }
    error_latch(latch);
    error_restore(&before);
    return (int)min_i64(count, MAX_CUDA_DEVICES);
}

int cuda_architecture(int index) {
    return gpus[index].architecture;
}

void *cuda_current_stream(int index) {
    return current_streams[index];
}

void cuda_set_current_stream(int index, void *stream) {
    current_streams[index] = stream;
}

tj_status cuda_enter(int index) {
    if (cuda_start(index) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    return check(driver.push_context(gpus[index].context), "entering its context");
}

void cuda_leave(void) {
    void *context;
    driver.pop_context(&context);
}

/* For clean-up, which must not replace the thread's error. */
static bool enter_quietly(int index) {
    return !is_forked_child && driver.push_context(gpus[index].context) == 0;
}

void *cuda_allocate(int index, size_t bytes) {
    void *data = NULL;
    if (enter_quietly(index)) {
        data = driver.allocate(&data, bytes) == 0 ? data : NULL;
        cuda_leave();
    }
    return data;
}

void cuda_free(int index, void *data) {
    if (enter_quietly(index)) {
        driver.wait_for_context(); /* queued kernels may still use it */
        driver.free(data);
        cuda_leave();
    }
}

/* Word 0 is the default stream's. Streams beyond the table share it. */
static _Atomic int32_t *status_word(int index) {
    Gpu *gpu = &gpus[index];
    void *stream = current_streams[index];
    for (int i = 1; stream && i < MAX_STATUS_WORDS; i++) {
        void *owner = NULL;
        if (atomic_compare_exchange_strong(&gpu->streams[i], &owner, stream) || owner == stream) {
            return &gpu->status_words[i];
        }
    }
    return &gpu->status_words[0];
}

int32_t *cuda_status_word(int index) {
    return (int32_t *)status_word(index);
}

tj_status cuda_copy(int index, void *to, const void *from, size_t bytes) {
    if (cuda_enter(index) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    int result = bytes ? driver.copy(to, from, bytes, current_streams[index]) : 0;
    cuda_leave();
    return check(result, "copying");
}

tj_status cuda_wait_for_fault(int index, int32_t *fault) {
    if (cuda_enter(index) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    tj_status status =
        check(driver.wait_for_stream(current_streams[index]), "running earlier work");
    cuda_leave();
    *fault = status == TJ_OK ? atomic_exchange(status_word(index), 0) : 0;
    return status;
}

tj_status cuda_wait(int index) {
    int32_t fault = 0;
    tj_status status = cuda_wait_for_fault(index, &fault);
    return status == TJ_OK ? fault_raise(fault) : status;
}

tj_status cuda_copy_and_wait(int index, void *to, const void *from, size_t bytes) {
    tj_status status = cuda_copy(index, to, from, bytes);
    return status == TJ_OK ? cuda_wait(index) : status;
}

tj_status cuda_load_module(int index, const void *image, void **module) {
    if (cuda_enter(index) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    tj_status status = check(driver.load_module(module, image), "loading kernels");
    cuda_leave();
    return status;
}

tj_status cuda_find_function(int index, void *module, const char *name, void **function) {
    if (cuda_enter(index) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    tj_status status = check(driver.find_function(function, module, name), "loading a kernel");
    cuda_leave();
    return status;
}

void cuda_unload_module(int index, void *module) {
    if (enter_quietly(index)) {
        driver.wait_for_context(); /* its kernels may still be queued */
        driver.unload_module(module);
        cuda_leave();
    }
}

tj_status cuda_launch(int index, void *function, int64_t blocks, int threads, void *arguments) {
    if (blocks > INT32_MAX) {
        return fail(TJ_UNSUPPORTED, "a kernel needs %" PRId64 " blocks, more than CUDA launches",
                    blocks);
    }
    int result = driver.launch(function, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0,
                               current_streams[index], &arguments, NULL);
    return check(result, "launching a kernel");
}
