/* The integer program's last results. Most runs have the sizes of the one before, and in a small
 * model working them out again takes as long as the kernels. */
#pragma once

#include "runtime/plan.h"

typedef struct {
    const int32_t *reads; /* the slots that look at a tensor */
    int read_count;
    int64_t *values; /* room for every slot */
    bool is_set;
    atomic_bool is_busy; /* a thread that finds it so does without */
} PlanMemo;

static inline bool slot_reads_tensor(const Slot *slot) {
    return slot->op > SLOT_CONSTANT && slot->op < SLOT_ADD && slot->op != SLOT_MEASURED;
}

/* plan_evaluate, for the first stage. */
bool plan_evaluate_with_memo(const Plan *plan, PlanMemo *memo, tj_tensor *const *inputs,
                             int64_t *values);
