#include "measure.h"

#include "check.h"
#include "fail.h"
#include "timing.h"

#include <math.h>

#define BATCH_COUNT 7
#define BATCH_SECONDS 0.05
#define MAX_CALLS_PER_BATCH 2000
/* A call this long is timed once. */
#define LONG_CALL_SECONDS 0.5

void warm_up(tj_device device) {
    tj_scope scope = tj_scope_open();
    tj_tensor *x = tj_ones(TJ_SHAPE(512, 512), (tj_options){.device = device});
    require(tj_cos(tj_matmul(x, x)) && tj_synchronize(device) == TJ_OK, "warming up");
    tj_scope_close(scope);
}

static double seconds_per_call(trial *t, int calls) {
    double start = now();
    for (int i = 0; i < calls; i++)
        trial_call(t);
    trial_wait(t);
    return (now() - start) / calls;
}

double seconds_to_first_result(trial *t) {
    double start = now();
    trial_compile(t);
    trial_call(t);
    trial_wait(t);
    return now() - start;
}

static size_t total_bytes(tj_tensor *const *tensors, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t element_size = tj_dtype_size(tj_options_of(tensors[i]).dtype);
        bytes += tj_size_value(tj_numel(tensors[i])) * element_size;
    }
    return bytes;
}

static size_t check_with_references(trial *t) {
    tj_scope scope = tj_scope_open();
    tj_tensor *outputs[MAX_OUTPUTS];
    trial_run(t, t->inputs, outputs);
    array inputs[MAX_INPUTS];
    for (size_t i = 0; i < t->input_count; i++)
        inputs[i] = array_read(t->inputs[i]);
    check_outputs(t->work, t->rows, inputs, outputs);
    for (size_t i = 0; i < t->input_count; i++)
        free(inputs[i].data);
    size_t bytes = total_bytes(t->inputs, t->input_count) + total_bytes(outputs, t->output_count);
    tj_scope_close(scope);
    return bytes;
}

size_t check_second_call(trial *t) {
    if (!t->work->prepare)
        return check_with_references(t);
    t->is_sampling = true;
    trial_call(t);
    t->is_sampling = false;
    return 0;
}

double median_seconds_per_call(trial *t) {
    double estimate = seconds_per_call(t, 1);
    if (estimate > LONG_CALL_SECONDS)
        return estimate;
    estimate = seconds_per_call(t, 2);
    int calls = (int)fmax(1, fmin(MAX_CALLS_PER_BATCH, BATCH_SECONDS / estimate));
    double batches[BATCH_COUNT];
    for (int i = 0; i < BATCH_COUNT; i++)
        batches[i] = seconds_per_call(t, calls);
    return median(batches, BATCH_COUNT);
}
