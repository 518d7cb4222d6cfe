/* Loading and running an ahead-of-time model on a GPU. */
#include <stdio.h>

#include "runtime/aot/model.h"
#include "runtime/cuda.h"
#include "runtime/cuda_faults.h"
#include "runtime/cuda_graphs.h"
#include "runtime/device.h"
#include "runtime/error.h"

/* Each library has a copy of this file to itself, and so one model. */
static struct {
    bool is_ready;
    Plan plan; /* the model's, with its device and kernels filled in */
    void *module;
    void *weights;
} loaded;
static CudaGraphs graphs = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int code_of_status(tj_status status) {
    return status == TJ_OK ? CODE_SUCCESS : CODE_DEVICE_FAILED;
}

static tj_status load_kernels(const Model *model, int device) {
    if (model->kernel_count == 0) {
        return TJ_OK;
    }
    /* The driver refuses a cubin of another architecture, but can compile the PTX for it. */
    void *module = NULL;
    if (cuda_load_module(device, model->cubin, &module) != TJ_OK &&
        cuda_load_module(device, model->ptx, &module) != TJ_OK) {
        return tj_error_status();
    }
    loaded.module = module;
    tj_status status = TJ_OK;
    for (int i = 0; i < model->kernel_count && status == TJ_OK; i++) {
        char name[32];
        snprintf(name, sizeof name, "kernel%d", i);
        status = cuda_find_function(device, module, name, &model->functions[i]);
    }
    return status;
}

static tj_status upload_weights(const Model *model, int device) {
    if (model->weight_bytes == 0) {
        return TJ_OK;
    }
    loaded.weights = cuda_allocate(device, model->weight_bytes);
    if (!loaded.weights) {
        return fail(TJ_NO_MEMORY, "cuda:%d has no room for %zu bytes of weights", device,
                    model->weight_bytes);
    }
    cuda_set_current_stream(device, NULL);
    return cuda_copy_and_wait(device, loaded.weights, model->weights, model->weight_bytes);
}

int load_model(const Model *model, int device) {
    if (loaded.is_ready && loaded.plan.device.index == device) {
        return CODE_SUCCESS;
    }
    if (loaded.is_ready) {
        return code_of_status(fail(TJ_INVALID, "the model is on cuda:%d already: unload it first",
                                   loaded.plan.device.index));
    }
    if (device < 0 || device >= MAX_CUDA_DEVICES) {
        return code_of_status(fail(TJ_INVALID, "there is no cuda:%d", device));
    }
    status_words_ignore_threads(); /* the caller names a stream, and may finish it on any thread */
    loaded.plan = model->plan;
    loaded.plan.device = (tj_device){TJ_CUDA, device};
    loaded.plan.kernels = model->functions;
    loaded.plan.graphs = &graphs;
    loaded.is_ready = cuda_start(device) == TJ_OK && load_kernels(model, device) == TJ_OK &&
                      upload_weights(model, device) == TJ_OK;
    if (!loaded.is_ready) {
        unload_model();
        return CODE_DEVICE_FAILED;
    }
    return CODE_SUCCESS;
}

void unload_model(void) {
    cuda_graphs_free(&graphs);
    if (loaded.weights) {
        cuda_free(loaded.plan.device.index, loaded.weights);
    }
    if (loaded.module) {
        cuda_unload_module(loaded.plan.device.index, loaded.module);
    }
    memset(&loaded, 0, sizeof loaded);
}

int count_workers(const Model *model) {
    (void)model;
    return 0;
}

/* A bad index before it would make the element meaningless, so that comes first. */
static int read_element(const Frame *frame, const Launch *launch) {
    int device = loaded.plan.device.index;
    size_t bytes = 0;
    const void *element = element_to_read(frame, launch, &bytes);
    if (!element) {
        return CODE_SUCCESS;
    }
    int64_t copy = 0;
    int32_t fault = 0;
    if (cuda_copy(device, &copy, element, bytes) != TJ_OK ||
        cuda_wait_for_fault(device, &fault) != TJ_OK) {
        return CODE_DEVICE_FAILED;
    }
    return fault ? code_of_fault(frame->model, fault) : use_element(frame, launch, &copy);
}

static void gather_words(const void *frame, const Launch *launch, int64_t *words) {
    gather_arguments(frame, launch, words);
}

static int launch_all(const Frame *frame) {
    LaunchSource source = {&loaded.plan, frame->values, gather_words, frame};
    const Launch *launches = loaded.plan.launches;
    int code = CODE_SUCCESS;
    for (int i = 0; i < loaded.plan.launch_count && code == CODE_SUCCESS; i++) {
        if (frame->values[launches[i].tasks_slot] > 0) {
            code = code_of_status(launch_some_on_cuda(&source, &i));
            code = code == CODE_SUCCESS ? read_element(frame, &launches[i]) : code;
        }
    }
    return code;
}

int reset_state(const Model *model, void *const *states, void *stream) {
    int code = loaded.is_ready ? check_states(model, states) : CODE_NOT_LOADED;
    int device = loaded.plan.device.index;
    cuda_set_current_stream(device, stream);
    for (int i = 0; i < model->state_count && code == CODE_SUCCESS; i++) {
        int64_t offset = model->capture_offsets[model->first_state_capture + i];
        if (state_bytes(model, i) > 0) {
            code = code_of_status(cuda_copy(device, states[i], (char *)loaded.weights + offset,
                                            state_bytes(model, i)));
        }
    }
    return code;
}

int run_model(const Model *model, const Call *call) {
    int64_t values[model->plan.slot_count];
    int code = loaded.is_ready ? check_call(model, call, values) : CODE_NOT_LOADED;
    if (code != CODE_SUCCESS) {
        return code;
    }
    int device = loaded.plan.device.index;
    if (cuda_enter(device) != TJ_OK) {
        return CODE_DEVICE_FAILED;
    }
    cuda_set_current_stream(device, call->stream);
    Frame frame = frame_of(model, call, values);
    frame.weights = loaded.weights;
    frame.status = cuda_status_word(device);
    code = launch_all(&frame);
    cuda_leave();
    return code;
}

int await_stream(const Model *model, void *stream) {
    if (!loaded.is_ready) {
        return CODE_NOT_LOADED;
    }
    int32_t fault = 0;
    cuda_set_current_stream(loaded.plan.device.index, stream);
    if (cuda_wait_for_fault(loaded.plan.device.index, &fault) != TJ_OK) {
        return CODE_DEVICE_FAILED;
    }
    return code_of_fault(model, fault);
}

const char *explain_device(const Model *model) {
    (void)model;
    return tj_error_status() == TJ_OK ? "CUDA failed" : tj_error_message();
}
