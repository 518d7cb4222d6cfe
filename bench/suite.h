/* The workloads: those of workloads.py. */
#pragma once

#include "array.h"
#include "reference.h"

#include <tracejit/tracejit.h>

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
    int channels, filters, size, kernel, stride, groups;
} convolution_spec;

typedef struct trial trial;

typedef struct {
    const char *name;
    const char *group;
    int64_t cpu_rows; /* 0 if only a GPU runs it */
    int64_t gpu_rows;
    tj_dtype dtype; /* of its floats */

    /* ---- A network makes its own weights and inputs. */
    void (*prepare)(trial *t);
    convolution_spec convolution;

    /* ---- The others are given by this table. */
    tj_model *model;
    input_spec inputs[MAX_INPUTS];
    output_spec outputs[MAX_OUTPUTS];
    /* In place of `outputs`, for results that are checked together. */
    void (*check)(const array *inputs, tj_tensor *const *outputs);
    size_t checked_outputs;
    bool magnifies_rounding; /* so that its check must be looser */
} workload;

extern const workload suite[];
extern const size_t suite_size;

int64_t workload_rows(const workload *work, tj_device device);
size_t workload_input_count(const workload *work);
size_t workload_output_count(const workload *work);

/* The sizes of a spec, with ROWS replaced. */
extents extents_at(const int64_t *sizes, int64_t rows);
