/* The second half of a replay: memory and launches. */
#include <float.h>
#include <inttypes.h>

#include "runtime/cuda.h"
#include "runtime/cuda_graphs.h"
#include "runtime/debug.h"
#include "runtime/fault.h"
#include "runtime/launch.h"

typedef struct {
    char *data;
    Storage *storage; /* what an output that views this buffer keeps alive */
    bool is_new;
    Block *workspace; /* of a stage; one Memory after the buffers' holds each */
} Memory;

typedef struct {
    const Plan *plan;
    tj_tensor *const *inputs;
    tj_tensor **outputs;
    const Recipient *recipient;
    int64_t *values;
    Memory *buffers;
    char
        *workspace; /* where it would start, if the earlier stages' buffers lay before this one's */
    int threads;
    int32_t fault;
    bool explains;
} Run;

static Memory memory_of(const tj_tensor *t) {
    return (Memory){.data = t->data, .storage = t->storage};
}

static int64_t start_of_stage(const Run *run, int stage) {
    const Plan *plan = run->plan;
    int64_t start = stage > 0 ? run->values[plan->workspace_bytes_slot] : 0;
    for (int i = 0; stage > 0 && i < plan->buffer_count; i++) {
        const PlanBuffer *buffer = &plan->buffers[i];
        if (buffer->kind == BUFFER_WORKSPACE && buffer->stage == stage) {
            start = min_i64(start, run->values[buffer->offset_slot]);
        }
    }
    return start;
}

static tj_status acquire_workspace(Run *run, int stage) {
    const Plan *plan = run->plan;
    int64_t start = start_of_stage(run, stage);
    size_t bytes = (size_t)(run->values[plan->workspace_bytes_slot] - start) +
                   (size_t)run->values[plan->scratch_bytes_slot] * (size_t)run->threads;
    run->workspace = NULL;
    if (bytes == 0) {
        return TJ_OK;
    }
    Block *block = run->buffers[plan->buffer_count + stage].workspace =
        block_acquire(plan->device, bytes);
    if (!block) {
        return tj_error_status();
    }
    run->workspace = (char *)((uintptr_t)block->data - (uintptr_t)start);
    return TJ_OK;
}

static char *in_workspace(const Run *run, int32_t offset_slot) {
    return run->workspace ? run->workspace + run->values[offset_slot] : NULL;
}

static tj_status place_buffer(Run *run, int index) {
    const Plan *plan = run->plan;
    const PlanBuffer *buffer = &plan->buffers[index];
    Memory *memory = &run->buffers[index];
    switch (buffer->kind) {
    case BUFFER_INPUT:
        *memory = memory_of(run->inputs[buffer->index]);
        break;
    case BUFFER_CAPTURE:
        *memory = memory_of(plan->captures[buffer->index]);
        break;
    case BUFFER_WORKSPACE:
        memory->data = in_workspace(run, buffer->offset_slot);
        break;
    case BUFFER_STATUS:
        memory->data = (char *)(plan->device.type == TJ_CUDA ? cuda_status_word(plan->device.index)
                                                             : &run->fault);
        break;
    case BUFFER_RESULT:
        if (!memory->data) {
            Storage *storage = storage_new(plan->device, (size_t)run->values[buffer->bytes_slot]);
            if (!storage) {
                return tj_error_status();
            }
            *memory = (Memory){.data = storage->block->data, .storage = storage, .is_new = true};
        }
        break;
    }
    return TJ_OK;
}

static tj_tensor *make_output(const Run *run, const PlanOutput *output) {
    const Plan *plan = run->plan;
    const PlanBuffer *buffer = &plan->buffers[output->buffer];
    Layout layout = plan_output_layout(output, run->values);
    int64_t offset = run->values[output->offset_slot];
    if (layout_check("run", &layout) != TJ_OK) {
        return NULL;
    }
    if (buffer->kind == BUFFER_INPUT) {
        return tensor_view(run->inputs[buffer->index], &layout, offset);
    }
    if (buffer->kind == BUFFER_CAPTURE) {
        return tensor_view(plan->captures[buffer->index], &layout, offset);
    }
    const Memory *memory = &run->buffers[output->buffer];
    tj_tensor base = {.dtype = output->dtype,
                      .device = plan->device,
                      .storage = memory->storage,
                      .data = memory->data};
    return tensor_view(&base, &layout, offset);
}

static tj_status make_outputs(const Run *run) {
    tj_tensor **outputs = run->outputs;
    for (int i = 0; i < run->plan->output_count; i++) {
        outputs[i] = make_output(run, &run->plan->outputs[i]);
        if (!outputs[i]) {
            while (i-- > 0) {
                tj_release(outputs[i]);
            }
            return tj_error_status();
        }
    }
    return run->recipient ? run->recipient->take(run->recipient->context, outputs) : TJ_OK;
}

/* No input or capture is written before the last stage, and nothing is allocated after this. */
static tj_status place_buffers(Run *run, int stage) {
    tj_status status = acquire_workspace(run, stage);
    for (int i = 0; i < run->plan->buffer_count && status == TJ_OK; i++) {
        status = run->plan->buffers[i].stage == stage ? place_buffer(run, i) : TJ_OK;
    }
    bool hands_over = run->recipient && stage == run->plan->measure_count;
    return status == TJ_OK && hands_over ? make_outputs(run) : status;
}

static void gather_words(const void *context, const Launch *launch, int64_t *words) {
    const Run *run = context;
    for (int i = 0; i < launch->argument_count; i++) {
        Argument argument = launch->arguments[i];
        uintptr_t base = argument.buffer < 0 ? 0 : (uintptr_t)run->buffers[argument.buffer].data;
        words[i] = (int64_t)(base + (uintptr_t)run->values[argument.slot]);
    }
}

static tj_status start_launch(Run *run, const Launch *launch) {
    const Plan *plan = run->plan;
    int64_t words[MAX_LAUNCH_ARGUMENTS];
    gather_words(run, launch, words);
    if (plan->device.type == TJ_CUDA) {
        return launch_on_cuda(plan, launch, run->values, words);
    }
    launch_on_cpu(plan, launch, run->values, words, run->workspace, run->threads);
    return fault_raise(run->fault);
}

/* Waiting for a GPU takes longer than many a kernel, so one wait is spread over many launches.
 * Repeating one is harmless, unless it writes what it reads. */
static tj_status time_launch(Run *run, const Launch *launch) {
    const Plan *plan = run->plan;
    int repeats = plan->device.type == TJ_CUDA && !launch->overwrites ? 32 : 1;
    tj_status status = tj_synchronize(plan->device);
    double start = debug_clock_us();
    for (int i = 0; i < repeats && status == TJ_OK; i++) {
        status = start_launch(run, launch);
    }
    if (status != TJ_OK || tj_synchronize(plan->device) != TJ_OK) {
        return tj_error_status();
    }
    double elapsed = (debug_clock_us() - start) / repeats;
    if (plan->launch_us) {
        plan->launch_us[launch - plan->launches] = elapsed;
    }
    debug_print(DEBUG_TIME, "%10.1f us  %s", elapsed, launch->label);
    return TJ_OK;
}

static tj_status read_word(tj_device device, const void *element, tj_dtype dtype, int64_t *word) {
    int64_t copy = 0;
    if (device.type == TJ_CUDA &&
        cuda_copy_and_wait(device.index, &copy, element, tj_dtype_size(dtype)) != TJ_OK) {
        return tj_error_status();
    }
    *word = dtype_load_word(dtype, device.type == TJ_CUDA ? &copy : element);
    return TJ_OK;
}

static tj_status test_expectation(const Run *run, const Expectation *expected) {
    int64_t word = 0;
    const char *element = run->buffers[expected->buffer].data;
    if (read_word(run->plan->device, element, expected->dtype, &word) != TJ_OK) {
        return tj_error_status();
    }
    if (expectation_holds(expected, word)) {
        return TJ_OK;
    }
    if (!run->explains) {
        return TJ_GUARD_FAILED;
    }
    if (dtype_is_float(expected->dtype)) {
        return fail(TJ_GUARD_FAILED, "guard failed: %s, but it is %.*g", expected->condition,
                    expected->dtype == TJ_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG,
                    double_of_bits(word));
    }
    if (expected->dtype == TJ_BOOL) {
        return fail(TJ_GUARD_FAILED, "guard failed: %s, but it is %s", expected->condition,
                    word ? "true" : "false");
    }
    return fail(TJ_GUARD_FAILED, "guard failed: %s, but it is %" PRId64, expected->condition, word);
}

static tj_status begin_stage(Run *run, const Measure *measure) {
    const char *element = run->buffers[measure->buffer].data;
    if (read_word(run->plan->device, element, TJ_I64, &run->values[measure->slot]) != TJ_OK) {
        return tj_error_status();
    }
    if (!plan_evaluate(run->plan, run->inputs, measure->stage, run->values)) {
        return run->explains ? plan_explain(run->plan, measure->stage, run->values)
                             : TJ_GUARD_FAILED;
    }
    return place_buffers(run, measure->stage);
}

/* Starts launch `*index`, and moves that on to the last one that went with it. */
static tj_status launch_some(Run *run, int *index) {
    const Plan *plan = run->plan;
    if (plan->launch_us || debug_enabled(DEBUG_TIME)) {
        return time_launch(run, &plan->launches[*index]);
    }
    if (plan->device.type == TJ_CUDA) {
        return launch_some_on_cuda(&(LaunchSource){plan, run->values, gather_words, run}, index);
    }
    return start_launch(run, &plan->launches[*index]);
}

static tj_status launch_all(Run *run) {
    tj_status status = TJ_OK;
    for (int i = 0; i < run->plan->launch_count && status == TJ_OK; i++) {
        if (run->values[run->plan->launches[i].tasks_slot] <= 0) {
            continue;
        }
        status = launch_some(run, &i);
        const Launch *launch = &run->plan->launches[i];
        if (status == TJ_OK && launch->expectation.condition) {
            status = test_expectation(run, &launch->expectation);
        }
        if (status == TJ_OK && launch->measure.stage > 0) {
            status = begin_stage(run, &launch->measure);
        }
    }
    return status;
}

static tj_status execute(Run *run) {
    const Plan *plan = run->plan;
    for (int i = 0; i < plan->output_count; i++) {
        if (run->outputs[i]) {
            run->buffers[plan->outputs[i].buffer] = memory_of(run->outputs[i]);
        }
    }
    tj_status status = place_buffers(run, 0);
    if (status == TJ_OK) {
        status = launch_all(run);
    }
    return status == TJ_OK && !run->recipient ? make_outputs(run) : status;
}

static tj_status execute_with_memory(Run *run) {
    Memory few[32];
    int count = run->plan->buffer_count + run->plan->measure_count + 1;
    run->buffers = count <= LENGTH(few) ? few : host_acquire((size_t)count * sizeof(Memory));
    if (!run->buffers) {
        return TJ_NO_MEMORY;
    }
    memset(run->buffers, 0, (size_t)count * sizeof(Memory));

    tj_status status = execute(run);

    for (int i = 0; i < count; i++) {
        if (run->buffers[i].is_new) {
            storage_release(run->buffers[i].storage);
        }
        block_release(run->buffers[i].workspace);
    }
    if (run->buffers != few) {
        host_release(run->buffers);
    }
    run->buffers = NULL;
    return status;
}

tj_status plan_execute(const Plan *plan, tj_tensor *const *inputs, int64_t *values,
                       tj_tensor **outputs, const Recipient *recipient, bool explains) {
    Run run = {plan, inputs, outputs, recipient, values, .explains = explains};
    if (plan->device.type == TJ_CPU) {
        run.threads = tj_get_num_threads();
        return execute_with_memory(&run);
    }
    if (cuda_enter(plan->device.index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = execute_with_memory(&run);
    cuda_leave();
    return status;
}
