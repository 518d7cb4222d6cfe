/* Threads that start together. CMocka's assertions work on the main thread only, so they use
 * `expect`, and the test fails once they have all ended. */
#pragma once

#include "support/support.h"

enum {
    LARGEST_CREW = 16
};

typedef void crew_work(int member, void *shared);

/* On CUDA every other member has a stream of its own. */
void run_crew(int size, crew_work *work, void *shared);
/* One member, on a stack of that many bytes. */
void run_on_stack_of(size_t bytes, crew_work *work, void *shared);

#define expect(condition) note_outcome(condition, #condition, __FILE__, __LINE__)
bool note_outcome(bool holds, const char *what, const char *file, int line);

/* Whether a float32 tensor holds exactly these values. Any thread may ask. */
bool holds_values(const tj_tensor *t, const array *expected);
bool holds_number(const tj_tensor *t, double expected);
/* NULL if the run fails. */
tj_tensor *result_of(tj_program *program, tensor_list inputs);
