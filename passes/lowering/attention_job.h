/* What the files that lower attention share. */
#pragma once

#include "ir/attention.h"
#include "passes/lowering/launch_sizes.h"
#include "passes/lowering/lowering.h"

typedef struct {
    Lowering *lowering;
    const Graph *graph;
    NodeId id;
    const Node *node;
    int rank;
    int traits;
    Binding words[sizeof(AttentionGradient) / sizeof(int64_t)];
} Job;

#define WORD(job, field) ((job)->words[offsetof(Attention, field) / sizeof(int64_t)])
#define GRADIENT_WORD(job, field)                                                                  \
    ((job)->words[offsetof(AttentionGradient, field) / sizeof(int64_t)])
#define SIZE(job, field) (WORD(job, field).size)

static inline const Size *fixed(const Job *job, int64_t value) {
    return size_constant(job->graph->sizes, value);
}

static inline int64_t element_bytes(const Job *job) {
    return (int64_t)tj_dtype_size(job->node->dtype);
}

void add_attention_launch(const Job *job, RoutineKind kind, Schedule schedule, const Size *tasks,
                          const Size *scratch_bytes);

/* ---- lower_attention_cuda.c */

void attend_on_cuda(Job *job);
void differentiate_on_cuda(Job *job);
