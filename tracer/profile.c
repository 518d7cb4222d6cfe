/* Timing each launch within whole replays, so that it meets the caches as a replay leaves them. */
#include <stdlib.h>

#include <tracejit/inspect.h>

#include "codegen/program.h"
#include "codegen/traffic.h"
#include "tracer/rehearsal.h"
#include "tracer/sparse/ports.h"

typedef struct {
    tj_program *program;
    tj_tensor *const *inputs;
    size_t input_count;
    int repeats;

    Arena arena;
    Plan plan;
    int64_t *values;
    tj_tensor **outputs;
    double *times_us; /* a row of launches for each repeat */
    tj_profile *result;
} Profiler;

/* An ordinary run checks the inputs, and compiles the plan for their strides. */
static void warm_up(Profiler *profiler) {
    const Graph *graph = profiler->program->graph;
    size_t count = visible_output_count(graph);
    profiler->outputs = NEW(&profiler->arena, tj_tensor *, graph->outputs.count);
    tj_scope scope = tj_scope_open();
    tj_status status = tj_run(profiler->program, profiler->inputs, profiler->input_count,
                              profiler->outputs, count);
    tj_scope_close(scope);
    abandon_on_error(status);
}

static void time_replay(Profiler *profiler, int repeat) {
    Plan *plan = &profiler->plan;
    plan->launch_us = profiler->times_us + (size_t)repeat * (size_t)plan->launch_count;
    memset(profiler->outputs, 0, (size_t)plan->output_count * sizeof *profiler->outputs);
    abandon_on_error(
        plan_execute(plan, profiler->inputs, profiler->values, profiler->outputs, NULL, true));
    for (int i = 0; i < plan->output_count; i++) {
        tj_release(profiler->outputs[i]);
    }
}

static int compare_times(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median_seconds(const Profiler *profiler, int launch, double *column) {
    size_t count = (size_t)profiler->repeats;
    for (size_t i = 0; i < count; i++) {
        column[i] = profiler->times_us[i * (size_t)profiler->plan.launch_count + (size_t)launch];
    }
    qsort(column, count, sizeof *column, compare_times);
    return (column[(count - 1) / 2] + column[count / 2]) / 2 * 1e-6;
}

/* One block holds the profile, then its launches, then their labels. */
static tj_profile *allocate_profile(const Plan *plan) {
    size_t bytes = sizeof(tj_profile);
    for (int i = 0; i < plan->launch_count; i++) {
        bytes += sizeof(tj_launch_profile) + strlen(plan->launches[i].label) + 1;
    }
    tj_profile *profile = calloc(1, bytes);
    if (!profile) {
        abandon(TJ_NO_MEMORY, "program_profile: out of memory");
    }
    return profile;
}

static tj_profile *summarize(Profiler *profiler, const int64_t *traffic) {
    const Plan *plan = &profiler->plan;
    double *column = NEW(&profiler->arena, double, profiler->repeats);
    tj_profile *profile = allocate_profile(plan);
    tj_launch_profile *launches = (tj_launch_profile *)(profile + 1);
    char *label = (char *)(launches + plan->launch_count);
    for (int i = 0; i < plan->launch_count; i++) {
        if (profiler->values[plan->launches[i].tasks_slot] > 0) {
            launches[profile->launch_count++] =
                (tj_launch_profile){.ops = label,
                                    .seconds = median_seconds(profiler, i, column),
                                    .bytes = (uint64_t)traffic[i]};
            label = stpcpy(label, plan->launches[i].label) + 1;
        }
    }
    profile->launches = launches;
    return profile;
}

static void measure(void *context) {
    Profiler *profiler = context;
    Arena *arena = &profiler->arena;
    warm_up(profiler);
    profiler->inputs = spread_inputs("program_profile", arena, profiler->program->graph,
                                     profiler->inputs, profiler->input_count);
    const Variant *variant = program_variant(profiler->program, profiler->inputs);
    const Plan *plan = &variant->plan;
    profiler->plan = *plan;
    profiler->values = NEW(arena, int64_t, plan->slot_count);
    profiler->times_us = NEW(arena, double, (size_t)profiler->repeats *(size_t)plan->launch_count);
    if (!plan_evaluate(plan, profiler->inputs, 0, profiler->values)) {
        abandon_on_error(plan_explain(plan, 0, profiler->values));
    }
    for (int repeat = 0; repeat < profiler->repeats; repeat++) {
        time_replay(profiler, repeat);
    }
    const Procedure *procedure = procedure_for(profiler->program, variant->patterns, arena);
    profiler->result = summarize(profiler, traffic_of_steps(procedure, profiler->inputs));
}

tj_profile *tj_program_profile(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                               int repeats) {
    if (!program) {
        fail_on_null("program_profile");
        return NULL;
    }
    if (program->staging) {
        fail(TJ_UNSUPPORTED,
             "program_profile: the program copies tensors between devices on each run");
        return NULL;
    }
    if (is_run_on_meta(program, inputs, n_inputs)) {
        fail(TJ_INVALID, "program_profile: a run on meta launches nothing to time");
        return NULL;
    }
    if (repeats < 1) {
        fail(TJ_INVALID, "program_profile: it takes at least 1 repeat, not %d", repeats);
        return NULL;
    }
    Profiler profiler = {
        .program = program, .inputs = inputs, .input_count = n_inputs, .repeats = repeats};
    attempt(measure, &profiler);
    arena_free(&profiler.arena);
    return profiler.result;
}
