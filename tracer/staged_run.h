/* The copies around a run whose tensors live on more than its own device: see codegen/staging.h. */
#pragma once

#include "codegen/program.h"

/* What the host is to get of one of the run's buffers. */
typedef struct {
    tj_tensor *from;
    tj_tensor *to;
} Download;

typedef struct {
    const Staging *staging;
    tj_device device;
    tj_tensor **inputs;  /* the plan's: the caller's, then one for each staged source */
    tj_tensor **copies;  /* the latter */
    Download *downloads; /* at the first output that needs each */
    int output_count;
} StagedRun;

/* Until staged_copy_in, each source stands for its own copy, which is enough to check the guards.
 * Follow this with staged_end, even if it fails. */
tj_status staged_begin(StagedRun *run, const tj_program *program, tj_tensor *const *inputs);
tj_status staged_copy_in(StagedRun *run);
/* Before the run writes: swaps the outputs that belong on the host. Each has one reference. */
tj_status staged_make_room(const StagedRun *run, tj_tensor **outputs);
/* After the run: fills those, and writes back. */
tj_status staged_copy_out(const StagedRun *run);
void staged_end(const StagedRun *run);
