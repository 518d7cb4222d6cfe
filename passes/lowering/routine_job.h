/* What the files that lower routines share. */
#pragma once

#include "passes/lowering/launch_sizes.h"
#include "passes/lowering/lowering.h"

enum {
    MAX_WORDS = 24
};

/* The operand is [outer, length, inner]. */
typedef struct {
    Lowering *lowering;
    const Node *node;
    tj_dtype dtype;
    bool on_cuda;
    const Size *outer;
    const Size *length;
    const Size *inner;
    int word_count; /* that a launch passes */
    Binding words[MAX_WORDS];
} Job;

#define WORD(job, type, field) ((job)->words[offsetof(type, field) / sizeof(int64_t)])

static inline const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->length->pool, value);
}

static inline Binding new_workspace(const Job *job, const Size *bytes) {
    return (Binding){procedure_add_workspace(job->lowering->procedure, bytes), fixed(job, 0)};
}

static inline const Size *line_count(const Job *job) {
    return size_mul(job->outer, job->inner);
}

void add_launch(const Job *job, RoutineKind kind, const Size *tasks, const Size *scratch);

/* ---- lower_decomposition.c */

void lower_decomposition(Job *job, Binding x, Binding result);

/* ---- lower_sort.c */

void lower_argsort(Job *job, Binding x, Binding result);
void lower_lexsort(Job *job, Binding x, Binding result);

/* ---- lower_radix_sort.c */

/* Gives 1 where its launches do the argsort, and 0 where they are skipped. */
const Size *lower_radix_sort(Job job, Binding x, Binding result, Binding values);
