#include "measure.h"

#include "check.h"
#include "fail.h"
#include "timing.h"

#include <math.h>

#define BATCH_COUNT 7
#define BATCH_SECONDS 0.05
#define MAX_CALLS_PER_BATCH 2000

/* A workload with its data. The tensors belong to the scope that measure() opens. */
typedef struct {
    const workload *work;
    tj_device device;
    int64_t rows;
    size_t input_count;
    size_t output_count;
    array host_inputs[MAX_INPUTS];
    tj_tensor *inputs[MAX_INPUTS];
    tj_tensor *examples[MAX_INPUTS];
    tj_program *program;
} trial;

static void wait_for_device(const trial *t) {
    require(tj_synchronize(t->device) == TJ_OK, t->work->name);
}

static tj_shape as_shape(extents from) {
    tj_shape shape = {.rank = extents_rank(from)};
    for (int dim = 0; dim < shape.rank; dim++)
        shape.dims[dim] = tj_size_of(from.sizes[dim]);
    return shape;
}

static void make_inputs(trial *t) {
    /* Tracing at another row count shows that the timed program is not specialised to its rows. */
    int64_t example_rows = t->rows / 2 + 3;
    for (size_t i = 0; i < t->input_count; i++) {
        const input_spec *spec = &t->work->inputs[i];
        tj_dtype dtype = draws_integers(spec->kind) ? TJ_I64 : TJ_F32;
        tj_options options = {.device = t->device, .dtype = dtype};
        array host = array_random(extents_at(spec->sizes, t->rows), spec->kind, i + 1);
        t->host_inputs[i] = host;
        t->inputs[i] = tj_from_data(host.data, as_shape(host.shape), options);
        t->examples[i] = tj_empty(as_shape(extents_at(spec->sizes, example_rows)), options);
        require(t->inputs[i] && t->examples[i], t->work->name);
    }
    wait_for_device(t);
}

static void compile(trial *t) {
    tj_graph *graph = tj_trace(t->work->model, NULL, t->examples, t->input_count, t->output_count);
    require(graph != NULL, t->work->name);
    t->program = tj_compile(graph, NULL);
    require(t->program != NULL, t->work->name);
    tj_graph_free(graph);
}

static void run(const trial *t, tj_tensor **outputs) {
    tj_status status = tj_run(t->program, t->inputs, t->input_count, outputs, t->output_count);
    require(status == TJ_OK, t->work->name);
}

static size_t total_bytes(tj_tensor *const *tensors, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t element_size = tj_dtype_size(tj_options_of(tensors[i]).dtype);
        bytes += tj_size_value(tj_numel(tensors[i])) * element_size;
    }
    return bytes;
}

/* Compiles, runs once and checks the outputs. Leaves call_seconds unset. */
static figures first_result(trial *t) {
    tj_scope scope = tj_scope_open();
    tj_tensor *outputs[MAX_OUTPUTS];
    double start = now();
    compile(t);
    run(t, outputs);
    wait_for_device(t);
    figures result = {.first_seconds = now() - start};

    check_outputs(t->work, t->rows, t->host_inputs, outputs);
    result.bytes_moved =
        total_bytes(t->inputs, t->input_count) + total_bytes(outputs, t->output_count);
    tj_scope_close(scope);
    return result;
}

static double seconds_per_call(const trial *t, int calls) {
    double start = now();
    for (int i = 0; i < calls; i++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *outputs[MAX_OUTPUTS];
        run(t, outputs);
        tj_scope_close(scope);
    }
    wait_for_device(t);
    return (now() - start) / calls;
}

static double median_seconds_per_call(const trial *t) {
    double calls_that_fit = BATCH_SECONDS / seconds_per_call(t, 2);
    int calls = (int)fmax(1, fmin(MAX_CALLS_PER_BATCH, calls_that_fit));
    double batches[BATCH_COUNT];
    for (int i = 0; i < BATCH_COUNT; i++)
        batches[i] = seconds_per_call(t, calls);
    return median(batches, BATCH_COUNT);
}

figures measure(const workload *work, tj_device device) {
    trial t = {
        .work = work,
        .device = device,
        .rows = device.type == TJ_CUDA ? work->gpu_rows : work->cpu_rows,
        .input_count = workload_input_count(work),
        .output_count = workload_output_count(work),
    };
    tj_scope scope = tj_scope_open();
    make_inputs(&t);
    figures result = first_result(&t);
    result.call_seconds = median_seconds_per_call(&t);

    tj_program_free(t.program);
    tj_scope_close(scope);
    for (size_t i = 0; i < t.input_count; i++)
        free(t.host_inputs[i].data);
    return result;
}
