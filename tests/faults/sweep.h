/* Repeats a call, with a fault at each of its points in turn:
 *
 *     FOR_EACH_FAULT(FAULT_MEMORY) {
 *         tj_tensor *x = untouched_by_failure(sample_tensor("f32[3]"));
 *         if (SUCCEEDS(tj_add_(x, 1) != NULL))
 *             assert_equals(x, expected);
 *     }
 *
 * Each point fails twice: with all those after it, and alone. A call that fails must report that
 * fault, and the last round, which meets none, must succeed. Each round has a scope of its own, and
 * must leak no memory and no descriptor.
 *
 * Points are sampled, as injection.h describes, unless $TEST_EVERY_FAULT is set. */
#pragma once

#include "injection/injection.h"
#include "support/folder.h"
#include "support/support.h"

#define FOR_EACH_FAULT(kind) for (start_sweep(kind, SAMPLED_LINES); next_round();)
/* Passes over the lines that earlier sweeps have sampled, so it alone may meet no point. */
#define FOR_EACH_NEW_FAULT(kind) for (start_sweep(kind, NEW_LINES); next_round();)
/* Never samples. */
#define FOR_EVERY_FAULT(kind) for (start_sweep(kind, EVERY_POINT); next_round();)
#define SUCCEEDS(condition)                                                                        \
    (start_call(), (condition) ? (end_call(true), true) : (end_call(false), false))

/* Returns `t`, whose values this round's call must leave as they are if it fails. */
tj_tensor *untouched_by_failure(tj_tensor *t);

/* Calls `act` in a child that is killed at its `point`th change to a file. Gives false if the child
 * got to its end. */
bool is_killed_at(long point, tj_status (*act)(const void *context), const void *context);

/* For the messages of the sweeps that follow. */
void name_sweeps(const char *name);

/* Takes over a text that the library handed out. */
const char *result_text(char *text);

typedef enum {
    SAMPLED_LINES,
    NEW_LINES,
    EVERY_POINT
} sweep_extent;

void start_sweep(fault_kind kind, sweep_extent extent);
bool next_round(void);
void start_call(void);
void end_call(bool has_succeeded);
