/* The programs that tj_jit keeps. They are counted, so one thread may evict what another runs. */
#pragma once

#include "codegen/program.h"

enum {
    MAX_KEPT = 32
};

typedef struct {
    atomic_int references;
    tj_program *program;
    size_t trace_number;
    tj_options defaults; /* of the thread that traced it */
} Traced;

typedef struct {
    Traced *items[MAX_KEPT]; /* the most recently used first */
    int count;
    size_t additions; /* ever */
} Programs;

typedef struct {
    pthread_mutex_t lock; /* never held for long */
    Programs list;
} KeptPrograms;

void traced_release(Traced *traced);
void programs_release(const Programs *programs);

/* The list as it is now, with a reference to each program. */
Programs kept_borrow(KeptPrograms *kept);
void kept_mark_used(KeptPrograms *kept, Traced *traced);
/* Takes a reference of its own, and evicts the least recently used if there is no room. */
void kept_add(KeptPrograms *kept, Traced *traced);
