/* Tracing on demand, and checking a trace against the function that it came from. */
#pragma once

#include <tracejit/trace.h>

TJ_BEGIN_API

/* A model, with the programs of its 32 most recently used traces. */
typedef struct tj_jitted tj_jitted;

/* Traces nothing yet. The options are copied, and may be NULL; `user` must last until tj_jit_free.
 */
tj_jitted *tj_jit(tj_model *model, void *user, const tj_compile_options *options);
void tj_jit_free(tj_jitted *jitted);

/* Like tj_run, with the first kept program whose guards pass. If there is none, it traces the model
 * on these inputs. Threads may call it at once, as they may tj_run, and one of them traces at a
 * time. In a trace it just calls the model. */
tj_status tj_jit_run(tj_jitted *jitted, tj_tensor *const *inputs, size_t n_inputs,
                     tj_tensor **outputs, size_t n_outputs);

typedef struct {
    tj_tensor **outputs; /* of the scope, but the caller frees the array with free() */
    size_t n_outputs;
    size_t trace_number; /* what tj_jit_trace_count gave while this program's model ran */
    uint64_t reserved[5];
} tj_jit_result;

/* The same for a model that gives all its outputs to tj_add_output. An error in a trace. */
tj_status tj_jit_run_variadic(tj_jitted *jitted, tj_tensor *const *inputs, size_t n_inputs,
                              tj_jit_result *result);

/* How often the model was traced, and how many programs are kept. */
size_t tj_jit_trace_count(tj_jitted *jitted);
size_t tj_jit_program_count(tj_jitted *jitted);
/* The guard whose failure caused the latest trace, or "". The caller frees it with free(). */
char *tj_jit_retrace_reason(tj_jitted *jitted);

/* Runs the program, and the model eagerly, from the same start, and compares their outputs and all
 * that they write. Floats may differ by atol + rtol * |eager|. The first difference is TJ_INVALID,
 * with its place and both values in the message. Every write is then undone. */
tj_status tj_check_trace(tj_model *model, void *user, tj_program *program, tj_tensor *const *inputs,
                         size_t n_inputs, size_t n_outputs, double rtol, double atol);

TJ_END_API
