/* The sizes of a run, worked out without its data. */
#pragma once

#include "codegen/program.h"

typedef struct {
    const char *function; /* the user's call, for messages */
    Arena arena;
    Plan plan;
    tj_tensor **inputs; /* the plan's; none is on meta, but some have no data */
    int64_t *values;
} Rehearsal;

/* Checks the inputs, of which any but a size may be on meta, and the guards that wait for no data.
 * A sparse input comes as its parts. Abandons on failure. */
void rehearse(Rehearsal *rehearsal, tj_program *program, tj_tensor *const *inputs, size_t n_inputs);
/* Works the sizes out again, as if data had made each measured size `value`. */
void rehearse_measured(Rehearsal *rehearsal, int64_t value);

/* ---- meta_run.c */

/* Whether the program was traced on meta, and the inputs ask for results there. */
bool is_run_on_meta(const tj_program *program, tj_tensor *const *inputs, size_t n_inputs);
tj_status run_on_meta(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor **outputs, size_t n_outputs);
