/* A workload with its data and its program. The tensors belong to the caller's scope. */
#pragma once

#include "suite.h"

enum {
    SAMPLES_PER_RUN = 32,
    MAX_RUNS_PER_CALL = 100
};

struct trial {
    const workload *work;
    tj_device device;
    int64_t rows;
    /* Another count, which shows that the timed program is not specialised to its rows. */
    int64_t example_rows;

    /* ---- Set by the workload. */
    tj_model *model;
    void *user; /* freed with the trial */
    bool freezes;
    size_t input_count;
    size_t output_count;
    tj_tensor *inputs[MAX_INPUTS];
    tj_tensor *examples[MAX_INPUTS];
    /* What is timed, if that is more than one trial_run on `inputs`. */
    void (*call)(trial *t);

    tj_program *program;

    /* While this is set, each run adds some elements of its first output. */
    bool is_sampling;
    size_t sample_count;
    double samples[SAMPLES_PER_RUN * MAX_RUNS_PER_CALL];
};

trial *trial_new(const workload *work, tj_device device);
void trial_free(trial *t);

tj_graph *trial_trace(const trial *t);
void trial_compile(trial *t);
void trial_run(trial *t, tj_tensor *const *inputs, tj_tensor **outputs);
/* Does the workload once, and releases its results. */
void trial_call(trial *t);
void trial_wait(const trial *t);
