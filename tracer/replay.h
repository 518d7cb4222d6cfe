/* The steps of one run, which tj_run and tj_run_into share. */
#pragma once

#include "codegen/program.h"
#include "tracer/staged_run.h"

/* What a run has worked out before it launches anything. */
typedef struct {
    const tj_program *program;
    const Plan *plan;
    tj_tensor *const *inputs;
    StagedRun staged; /* unless its `staging` is NULL */
    bool explains;
    int64_t *values;
    int64_t few_values[256];
} Replay;

/* Checks the counts, and the inputs' dtypes, ranks and devices. */
tj_status check_replay_call(const tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                            tj_tensor *const *outputs, size_t n_outputs);
/* Gives TJ_GUARD_FAILED without raising it, unless `explains`. Follow it with finish_replay. */
tj_status start_replay(Replay *replay, tj_program *program, tj_tensor *const *inputs,
                       bool explains);
/* `outputs` is as for plan_execute, but the results go to the innermost scope. `preparation` may be
 * NULL. It borrows them when a Recipient would, to get all that it needs after the run. */
tj_status execute_replay(const Replay *replay, tj_tensor **outputs, const Recipient *preparation);
void finish_replay(const Replay *replay);
