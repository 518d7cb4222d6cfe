/* Running an ahead-of-time model on the CPU. */
#include <tracejit/device.h>

#include "runtime/aot/model.h"
#include "runtime/launch.h"

int count_workers(const Model *model) {
    /* Counted once, so that a workspace suits every thread, whichever cores it may use. */
    static atomic_int cores;
    if (model->threads > 0) {
        return model->threads;
    }
    if (cores == 0) {
        atomic_compare_exchange_strong(&cores, &(int){0}, tj_get_num_threads());
    }
    return cores;
}

int run_model(const Model *model, const Call *call) {
    const Plan *plan = &model->plan;
    int64_t values[plan->slot_count];
    int code = model->suits_this_cpu() ? check_call(model, call, values) : CODE_WRONG_CPU;
    if (code != CODE_SUCCESS) {
        return code;
    }
    int32_t fault = 0;
    Frame frame = frame_of(model, call, values);
    frame.status = &fault;
    for (int i = 0; i < plan->launch_count && code == CODE_SUCCESS; i++) {
        const Launch *launch = &plan->launches[i];
        if (values[launch->tasks_slot] <= 0) {
            continue;
        }
        int64_t words[MAX_LAUNCH_ARGUMENTS];
        gather_arguments(&frame, launch, words);
        launch_on_cpu(plan, launch, values, words, frame.workspace, count_workers(model));
        const void *element = element_to_read(&frame, launch, &(size_t){0});
        if (fault != 0) {
            code = code_of_fault(model, fault);
        } else if (element) {
            code = use_element(&frame, launch, element);
        }
    }
    return code;
}

int reset_state(const Model *model, void *const *states, void *stream) {
    (void)stream;
    int code = check_states(model, states);
    for (int i = 0; i < model->state_count && code == CODE_SUCCESS; i++) {
        const char *first = model->weights + model->capture_offsets[model->first_state_capture + i];
        if (states[i]) {
            memcpy(states[i], first, state_bytes(model, i));
        }
    }
    return code;
}

const char *explain_device(const Model *model) {
    return model->wrong_cpu_message;
}
