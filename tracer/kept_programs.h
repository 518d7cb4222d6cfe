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

/* One lock guards every function's list, so that a fork can take it. It is never held for long. */
void kept_lock(void);
void kept_unlock(void);

void traced_release(Traced *traced);
void programs_release(const Programs *programs);

/* The list as it is now, with a reference to each program. */
Programs kept_borrow(const Programs *kept);
void kept_mark_used(Programs *kept, Traced *traced);
/* Takes a reference of its own, and evicts the least recently used if there is no room. */
void kept_add(Programs *kept, Traced *traced);
