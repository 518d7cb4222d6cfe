#include "trial.h"

#include "fail.h"

/* A prime, so that samples spread over rows and columns. peer.py has the same. */
static const int64_t SAMPLE_STRIDE = 2654435761;

static void prepare_from_table(trial *t) {
    t->model = t->work->model;
    t->input_count = workload_input_count(t->work);
    t->output_count = workload_output_count(t->work);
    tj_options floats = {.device = t->device, .dtype = t->work->dtype};
    for (size_t i = 0; i < t->input_count; i++) {
        const input_spec *spec = &t->work->inputs[i];
        t->inputs[i] = random_tensor(extents_at(spec->sizes, t->rows), spec->kind, floats);
        require(t->inputs[i] != NULL, t->work->name);
        tj_shape example = extents_shape(extents_at(spec->sizes, t->example_rows));
        t->examples[i] = tj_empty(example, tj_options_of(t->inputs[i]));
    }
}

trial *trial_new(const workload *work, tj_device device) {
    trial *t = allocate(1, sizeof *t);
    t->work = work;
    t->device = device;
    t->rows = workload_rows(work, device);
    t->example_rows = t->rows / 2 + 3;
    t->output_count = 1;
    require(tj_manual_seed(1) == TJ_OK, work->name);
    (work->prepare ? work->prepare : prepare_from_table)(t);
    trial_wait(t);
    return t;
}

void trial_free(trial *t) {
    tj_program_free(t->program);
    free(t->user);
    free(t);
}

tj_graph *trial_trace(const trial *t) {
    tj_graph *graph = tj_trace(t->model, t->user, t->examples, t->input_count, t->output_count);
    require(graph != NULL, t->work->name);
    return graph;
}

void trial_compile(trial *t) {
    tj_graph *graph = trial_trace(t);
    tj_compile_options *options = tj_compile_options_new();
    tj_compile_options_set_freeze(options, t->freezes);
    t->program = tj_compile(graph, options);
    require(t->program != NULL, t->work->name);
    tj_compile_options_free(options);
    tj_graph_free(graph);
}

static void take_samples(trial *t, const tj_tensor *output) {
    array values = array_read(output);
    int64_t count = tj_size_value(tj_numel(output));
    for (int64_t i = 0; i < SAMPLES_PER_RUN; i++)
        t->samples[t->sample_count++] = array_element(values, i * SAMPLE_STRIDE % count);
    free(values.data);
}

void trial_run(trial *t, tj_tensor *const *inputs, tj_tensor **outputs) {
    tj_status status = tj_run(t->program, inputs, t->input_count, outputs, t->output_count);
    require(status == TJ_OK, t->work->name);
    if (t->is_sampling)
        take_samples(t, outputs[0]);
}

void trial_call(trial *t) {
    tj_scope scope = tj_scope_open();
    tj_tensor *outputs[MAX_OUTPUTS];
    if (t->call)
        t->call(t);
    else
        trial_run(t, t->inputs, outputs);
    tj_scope_close(scope);
}

void trial_wait(const trial *t) {
    require(tj_synchronize(t->device) == TJ_OK, t->work->name);
}
