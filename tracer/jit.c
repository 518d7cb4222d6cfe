/* Tracing on demand. A run that fails a guard writes nothing, so programs are tried in turn. */
#include <tracejit/jit.h>

#include <stdlib.h>

#include "runtime/device.h"
#include "tracer/dispatch.h"
#include "tracer/kept_programs.h"
#include "tracer/sparse/ports.h"

enum {
    WARNING_TRACE = 8
};

struct tj_jitted {
    tj_model *model;
    void *user;
    tj_compile_options *options;
    atomic_size_t trace_count;
    LongLock trace_lock;
    Programs kept;
    Error reason; /* under kept_lock */
};

typedef struct {
    tj_tensor *const *inputs;
    size_t n_inputs;
    tj_tensor **outputs;
    size_t n_outputs;
    tj_jit_result *result; /* in place of the two above, if the program decides the count */
} Request;

static tj_status out_of_memory(void) {
    return fail(TJ_NO_MEMORY, "jit: out of memory");
}

/* ---- Running one. */

static size_t output_count(const Traced *traced, const Request *request) {
    return request->result ? visible_output_count(traced->program->graph) : request->n_outputs;
}

static tj_status run(const Traced *traced, const Request *request, bool explains) {
    size_t count = output_count(traced, request);
    tj_tensor **outputs = request->result ? calloc(count + 1, sizeof *outputs) : request->outputs;
    if (request->result && !outputs) {
        return out_of_memory();
    }
    tj_status status =
        run_program(traced->program, request->inputs, request->n_inputs, outputs, count, explains);
    if (request->result && status == TJ_OK) {
        *request->result = (tj_jit_result){
            .outputs = outputs, .n_outputs = count, .trace_number = traced->trace_number};
    } else if (request->result) {
        free(outputs);
    }
    return status;
}

static bool has_counts(const Traced *traced, const Request *request) {
    const Graph *graph = traced->program->graph;
    size_t n_inputs = request->n_inputs + hidden_port_count(&graph->sparse_inputs);
    return n_inputs == (size_t)program_input_count(traced->program) &&
           output_count(traced, request) == visible_output_count(graph);
}

static bool has_defaults(const Traced *traced) {
    tj_options now = tj_default_options();
    return traced->defaults.dtype == now.dtype && device_equal(traced->defaults.device, now.device);
}

static bool has_device(const tj_program *program, const tj_tensor *t, tj_device expected) {
    return device_equal(t->device, expected) ||
           (program->is_from_meta && t->device.type == TJ_META);
}

/* An input that is no tensor passes, for the run to refuse. */
static bool has_signature(const Traced *traced, const Request *request) {
    const Plan *plan = &traced->program->variants->plan;
    if (!has_counts(traced, request) || !has_defaults(traced)) {
        return false;
    }
    for (size_t i = 0; i < request->n_inputs; i++) {
        const tj_tensor *t = request->inputs[i];
        const PlanInput *expected = &plan->inputs[i];
        if (tj_rank(t) < 0) {
            continue;
        }
        int rank = (t->sparse ? t->sparse->values : t)->layout.rank;
        if (t->dtype != expected->dtype || rank != expected->rank ||
            !has_device(traced->program, t, expected->device) ||
            !input_has_layout(traced->program->graph, i, t)) {
            return false;
        }
    }
    return true;
}

static tj_status run_any(tj_jitted *jitted, const Programs *programs, const Request *request) {
    for (int i = 0; i < programs->count; i++) {
        if (!has_signature(programs->items[i], request)) {
            continue;
        }
        tj_status status = run(programs->items[i], request, false);
        if (status != TJ_GUARD_FAILED) {
            if (i > 0) {
                kept_mark_used(&jitted->kept, programs->items[i]);
            }
            return status;
        }
    }
    return TJ_GUARD_FAILED;
}

/* ---- Tracing. */

static void count_trace(tj_jitted *jitted, const Error *reason) {
    kept_lock();
    jitted->reason = *reason;
    bool warns = jitted->kept.additions + 1 == WARNING_TRACE;
    kept_unlock();
    atomic_fetch_add(&jitted->trace_count, 1);
    if (warns) {
        warning("jit: a model has been traced %d times, and each costs a compile; this time, %s",
                WARNING_TRACE, reason->message);
    }
}

/* A program that refuses its own examples is not kept, since the next trace would do no better. */
static Traced *trace_and_keep(tj_jitted *jitted, const Request *request) {
    Traced *traced = malloc(sizeof *traced);
    if (!traced) {
        out_of_memory();
        return NULL;
    }
    tj_options defaults = tj_default_options();
    tj_graph *graph = tj_trace(jitted->model, jitted->user, request->inputs, request->n_inputs,
                               request->n_outputs);
    *traced = (Traced){.references = 1, .trace_number = jitted->trace_count, .defaults = defaults};
    if (graph) {
        tj_tensor *const *examples = graph->graph->sparse_inputs.count ? NULL : request->inputs;
        traced->program = program_new(graph->graph, jitted->options, examples);
    }
    tj_graph_free(graph);
    if (!traced->program || check_run(traced->program, request->inputs, request->n_inputs,
                                      output_count(traced, request)) != TJ_OK) {
        traced_release(traced);
        return NULL;
    }
    kept_add(&jitted->kept, traced);
    return traced;
}

/* Runs the latest program again, for the message that a warm call does not pay for. */
static tj_status ask_why(const Programs *tried, const Request *request, Error *reason) {
    if (tried->count == 0) {
        return TJ_GUARD_FAILED;
    }
    if (!has_counts(tried->items[0], request)) {
        *reason = (Error){TJ_GUARD_FAILED, "guard failed: the number of inputs or outputs changed"};
        return TJ_GUARD_FAILED;
    }
    if (!has_defaults(tried->items[0])) {
        *reason = (Error){TJ_GUARD_FAILED, "guard failed: the default dtype or device changed"};
        return TJ_GUARD_FAILED;
    }
    Error before = error_save();
    Error *latch = error_latch(NULL);
    tj_status status = run(tried->items[0], request, true);
    error_latch(latch);
    if (status == TJ_GUARD_FAILED) {
        *reason = error_save();
        error_restore(&before);
    }
    return status;
}

/* Gives false, having done nothing, if another thread has meanwhile added a program to try. */
static bool run_or_trace(tj_jitted *jitted, const Programs *programs, const Request *request,
                         tj_status *status) {
    *status = run_any(jitted, programs, request);
    if (*status != TJ_GUARD_FAILED) {
        return true;
    }
    Error reason = {TJ_OK, ""};
    *status = ask_why(programs, request, &reason);
    if (*status != TJ_GUARD_FAILED) {
        return true;
    }
    long_lock_take(&jitted->trace_lock);
    if (jitted->kept.additions != programs->additions) {
        long_lock_release(&jitted->trace_lock);
        return false;
    }
    count_trace(jitted, &reason);
    Traced *traced = trace_and_keep(jitted, request);
    long_lock_release(&jitted->trace_lock);
    *status = traced ? run(traced, request, true) : tj_error_status();
    traced_release(traced);
    return true;
}

static tj_status serve(tj_jitted *jitted, const Request *request) {
    tj_status status = TJ_OK;
    for (bool is_done = false; !is_done;) {
        Programs programs = kept_borrow(&jitted->kept);
        is_done = run_or_trace(jitted, &programs, request, &status);
        programs_release(&programs);
    }
    return status;
}

/* ---- The public calls. */

tj_jitted *tj_jit(tj_model *model, void *user, const tj_compile_options *options) {
    if (!model) {
        fail(TJ_INVALID, "jit: the model is NULL");
        return NULL;
    }
    tj_jitted *jitted = calloc(1, sizeof *jitted);
    tj_compile_options *copy = options ? compile_options_copy(options) : NULL;
    if (!jitted || (options && !copy)) {
        free(jitted);
        tj_compile_options_free(copy);
        out_of_memory();
        return NULL;
    }
    jitted->options = copy;
    jitted->model = model;
    jitted->user = user;
    return jitted;
}

void tj_jit_free(tj_jitted *jitted) {
    if (jitted) {
        programs_release(&jitted->kept);
        tj_compile_options_free(jitted->options);
        free(jitted);
    }
}

tj_status tj_jit_run(tj_jitted *jitted, tj_tensor *const *inputs, size_t n_inputs,
                     tj_tensor **outputs, size_t n_outputs) {
    if (!jitted || (!inputs && n_inputs > 0) || (!outputs && n_outputs > 0)) {
        return fail_on_null("jit_run");
    }
    if (current_trace()) {
        return call_model("jit_run", jitted->model, jitted->user, inputs, outputs, n_outputs);
    }
    return serve(jitted, &(Request){inputs, n_inputs, outputs, n_outputs, NULL});
}

tj_status tj_jit_run_variadic(tj_jitted *jitted, tj_tensor *const *inputs, size_t n_inputs,
                              tj_jit_result *result) {
    if (!jitted || (!inputs && n_inputs > 0) || !result) {
        return fail_on_null("jit_run_variadic");
    }
    *result = (tj_jit_result){0};
    tj_status status =
        refuse_in_trace("jit_run_variadic", "the model would add to that trace's outputs");
    return status == TJ_OK ? serve(jitted, &(Request){inputs, n_inputs, .result = result}) : status;
}

size_t tj_jit_trace_count(tj_jitted *jitted) {
    return jitted ? jitted->trace_count : 0;
}

size_t tj_jit_program_count(tj_jitted *jitted) {
    if (!jitted) {
        return 0;
    }
    kept_lock();
    int count = jitted->kept.count;
    kept_unlock();
    return (size_t)count;
}

char *tj_jit_retrace_reason(tj_jitted *jitted) {
    if (!jitted) {
        fail_on_null("jit_retrace_reason");
        return NULL;
    }
    kept_lock();
    char *copy = strdup(jitted->reason.message);
    kept_unlock();
    if (!copy) {
        out_of_memory();
    }
    return copy;
}
