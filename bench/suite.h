/* The workloads: those of workloads.py. */
#pragma once

#include "array.h"
#include "reference.h"

#include <tracejit/tracejit.h>

#define SUITE_SIZE 24
#define MAX_INPUTS 7
#define MAX_OUTPUTS 3

/* Among a workload's sizes, stands for its row count. */
#define ROWS (-1)

typedef struct {
    distribution kind;
    int64_t sizes[MAX_EXTENTS];
} input_spec;

typedef struct {
    reference *expected;
    int64_t sizes[MAX_EXTENTS];
} output_spec;

typedef struct {
    const char *name;
    const char *group;
    tj_model *model;
    int64_t cpu_rows; /* 0 if only a GPU runs it */
    int64_t gpu_rows;
    input_spec inputs[MAX_INPUTS];
    output_spec outputs[MAX_OUTPUTS];
    /* In place of `outputs`, for results that are checked together. */
    void (*check)(const array *inputs, tj_tensor *const *outputs);
    size_t checked_outputs;
    bool magnifies_rounding; /* so that its check must be looser */
} workload;

extern const workload suite[];

size_t workload_input_count(const workload *work);
size_t workload_output_count(const workload *work);

/* The sizes of a spec, with ROWS replaced. */
extents extents_at(const int64_t *sizes, int64_t rows);
