#include "runtime/cuda.h"

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/cuda_faults.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/fault.h"
#include "runtime/library/driver.h"

typedef struct {
    atomic_bool started;
    void *context;
    int architecture;
} Gpu;

static Gpu gpus[MAX_CUDA_DEVICES];
static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local void *current_streams[MAX_CUDA_DEVICES];
static bool is_forked_child;

static void note_fork(void) {
    is_forked_child = true;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

/* Even this much of the driver does not survive a fork. */
static tj_status count_devices(int *count) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (cuda_driver_open() != TJ_OK || cuda_check(cuda_driver.init(0), "starting") != TJ_OK) {
        return tj_error_status();
    }
    pthread_once(&once, watch_forks);
    return cuda_check(cuda_driver.device_count(count), "counting devices");
}

static tj_status allocate_status_words(const Gpu *gpu, int index) {
    void *words = NULL;
    size_t bytes = STATUS_WORD_COUNT * sizeof(int32_t);
    if (cuda_check(cuda_driver.push_context(gpu->context), "entering its context") != TJ_OK) {
        return tj_error_status();
    }
    tj_status status =
        cuda_check(cuda_driver.allocate_host(&words, bytes, CUDA_HOST_MEMORY_MAPPED), "starting");
    cuda_leave();
    if (status == TJ_OK) {
        status_words_start(index, memset(words, 0, bytes));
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
    if (cuda_check(cuda_driver.device(&device, index), "opening the device") != TJ_OK ||
        cuda_check(cuda_driver.attribute(&major, CUDA_CAPABILITY_MAJOR, device),
                   "opening the device") != TJ_OK ||
        cuda_check(cuda_driver.attribute(&minor, CUDA_CAPABILITY_MINOR, device),
                   "opening the device") != TJ_OK ||
        cuda_check(cuda_driver.retain_context(&gpu->context, device), "making a context") !=
            TJ_OK) {
        return tj_error_status();
    }
    gpu->architecture = 10 * major + minor;
    return allocate_status_words(gpu, index);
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
    current_streams[index] = (uintptr_t)stream == CUDA_LEGACY_STREAM ? NULL : stream;
}

const void *cuda_stream_identity(int index) {
    void *stream = current_streams[index];
    return (uintptr_t)stream == CUDA_PER_THREAD_STREAM ? (void *)current_streams : stream;
}

int cuda_usual_device(void) {
    for (int index = 0; index < MAX_CUDA_DEVICES; index++) {
        if (gpus[index].started) {
            return index;
        }
    }
    return 0;
}

tj_status cuda_enter(int index) {
    if (cuda_start(index) != TJ_OK) {
        return tj_error_status();
    }
    return cuda_check(cuda_driver.push_context(gpus[index].context), "entering its context");
}

void cuda_leave(void) {
    void *context;
    cuda_driver.pop_context(&context);
}

bool cuda_enter_quietly(int index) {
    return !is_forked_child && cuda_driver.push_context(gpus[index].context) == 0;
}

void *cuda_allocate(int index, size_t bytes) {
    void *data = NULL;
    if (cuda_enter_quietly(index)) {
        data = cuda_driver.allocate(&data, bytes) == 0 ? data : NULL;
        cuda_leave();
    }
    return data;
}

void *cuda_allocate_pinned(int index, size_t bytes) {
    void *data = NULL;
    if (cuda_enter_quietly(index)) {
        data =
            cuda_driver.allocate_host(&data, bytes, CUDA_HOST_MEMORY_PORTABLE) == 0 ? data : NULL;
        cuda_leave();
    }
    return data;
}

void cuda_free_pinned(int index, void *data) {
    if (cuda_enter_quietly(index)) {
        cuda_driver.free_host(data);
        cuda_leave();
    }
}

void cuda_free(int index, void *data) {
    if (cuda_enter_quietly(index)) {
        cuda_driver.wait_for_context(); /* queued kernels may still use it */
        cuda_driver.free(data);
        cuda_leave();
    }
}

int32_t *cuda_status_word(int index) {
    return (int32_t *)status_word_claim(index, current_streams[index]);
}

tj_status cuda_copy(int index, void *to, const void *from, size_t bytes) {
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    int result = bytes ? cuda_driver.copy(to, from, bytes, current_streams[index]) : 0;
    cuda_leave();
    return cuda_check(result, "copying");
}

tj_status cuda_wait_for_fault(int index, int32_t *fault) {
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status =
        cuda_check(cuda_driver.wait_for_stream(current_streams[index]), "running earlier work");
    cuda_leave();
    *fault = status == TJ_OK ? status_words_collect(index, current_streams[index]) : 0;
    return status;
}

tj_status cuda_wait(int index) {
    int32_t fault = 0;
    tj_status status = cuda_wait_for_fault(index, &fault);
    return status == TJ_OK ? fault_raise(fault) : status;
}

tj_status cuda_wait_for_device(int index) {
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = cuda_check(cuda_driver.wait_for_context(), "running earlier work");
    cuda_leave();
    return status;
}

tj_status cuda_copy_and_wait(int index, void *to, const void *from, size_t bytes) {
    tj_status status = cuda_copy(index, to, from, bytes);
    return status == TJ_OK ? cuda_wait(index) : status;
}

tj_status cuda_load_module(int index, const void *image, void **module) {
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = cuda_check(cuda_driver.load_module(module, image), "loading kernels");
    cuda_leave();
    return status;
}

tj_status cuda_find_function(int index, void *module, const char *name, void **function) {
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status =
        cuda_check(cuda_driver.find_function(function, module, name), "loading a kernel");
    cuda_leave();
    return status;
}

void cuda_unload_module(int index, void *module) {
    if (cuda_enter_quietly(index)) {
        cuda_driver.wait_for_context(); /* its kernels may still be queued */
        cuda_driver.unload_module(module);
        cuda_leave();
    }
}
