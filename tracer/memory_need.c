/* How much memory a run takes, from its plan alone. */
#include <tracejit/inspect.h>

#include "tracer/rehearsal.h"
#include "tracer/sparse/ports.h"

/* More elements than any machine holds, so a count that has a limit is clamped to it. */
static const int64_t BEYOND_ANY_COUNT = INT64_C(1) << 44;

typedef struct {
    tj_program *program;
    tj_tensor *const *inputs;
    size_t input_count;
    Rehearsal rehearsal;
    tj_memory_need need;
} Estimate;

/* A buffer lives from the first launch that runs and names it to the last. */
static uint64_t peak_of_live_buffers(Rehearsal *rehearsal) {
    const Plan *plan = &rehearsal->plan;
    const int64_t *values = rehearsal->values;
    int *ends = NEW(&rehearsal->arena, int, plan->buffer_count); /* 0 until it is named */
    uint64_t *changes = NEW(&rehearsal->arena, uint64_t, plan->launch_count + 1);
    for (int step = 0; step < plan->launch_count; step++) {
        const Launch *launch = &plan->launches[step];
        for (int i = 0; i < launch->argument_count && values[launch->tasks_slot] > 0; i++) {
            int buffer = launch->arguments[i].buffer;
            if (buffer >= 0 && plan->buffers[buffer].kind == BUFFER_WORKSPACE) {
                uint64_t bytes = (uint64_t)max_i64(values[plan->buffers[buffer].bytes_slot], 0);
                int resumes = ends[buffer] ? ends[buffer] : step; /* undoes the earlier end */
                ends[buffer] = step + 1;
                changes[resumes] += bytes;
                changes[step + 1] -= bytes;
            }
        }
    }
    uint64_t peak = 0;
    uint64_t live = 0;
    for (int step = 0; step < plan->launch_count; step++) {
        live += changes[step];
        peak = live > peak ? live : peak;
    }
    return peak;
}

static tj_memory_need need_with(Estimate *estimate, int64_t measured) {
    Rehearsal *rehearsal = &estimate->rehearsal;
    const Plan *plan = &rehearsal->plan;
    const int64_t *values = rehearsal->values;
    rehearse_measured(rehearsal, measured);

    uint64_t workers = plan->device.type == TJ_CPU ? (uint64_t)tj_get_num_threads() : 0;
    uint64_t beside_buffers = (uint64_t)values[plan->scratch_bytes_slot] * workers;
    for (int i = program_input_count(estimate->program); i < plan->input_count; i++) {
        beside_buffers += tensor_span_bytes(rehearsal->inputs[i]); /* a copy from another device */
    }
    tj_memory_need need = {.workspace =
                               (uint64_t)values[plan->workspace_bytes_slot] + beside_buffers,
                           .peak_live = peak_of_live_buffers(rehearsal) + beside_buffers};
    for (int i = 0; i < plan->buffer_count; i++) {
        if (plan->buffers[i].kind == BUFFER_RESULT) {
            need.results += (uint64_t)max_i64(values[plan->buffers[i].bytes_slot], 0);
        }
    }
    for (int i = 0; i < plan->capture_count; i++) {
        need.captures += tensor_span_bytes(plan->captures[i]);
    }
    return need;
}

static uint64_t bytes_of_run(tj_memory_need need) {
    return need.workspace + need.results;
}

static void rehearse_on_parts(Estimate *estimate) {
    Rehearsal *rehearsal = &estimate->rehearsal;
    const Graph *graph = estimate->program->graph;
    size_t parts = (size_t)program_input_count(estimate->program);
    size_t count = parts - hidden_port_count(&graph->sparse_inputs);
    if (estimate->input_count != count) {
        abandon(TJ_INVALID, "program_memory: the program has %zu inputs, but was given %zu", count,
                estimate->input_count);
    }
    rehearse(rehearsal, estimate->program,
             spread_inputs(rehearsal->function, &rehearsal->arena, graph, estimate->inputs, count),
             parts);
}

static void estimate_need(void *context) {
    Estimate *estimate = context;
    rehearse_on_parts(estimate);
    estimate->need = need_with(estimate, 0);
    if (estimate->rehearsal.plan.measure_count == 0) {
        return;
    }
    tj_memory_need at_limit = need_with(estimate, BEYOND_ANY_COUNT);
    if (bytes_of_run(at_limit) != bytes_of_run(need_with(estimate, BEYOND_ANY_COUNT / 3))) {
        abandon(TJ_UNSUPPORTED, "program_memory: a size that data decides has no limit; give it "
                                "one with tj_size_min");
    }
    if (bytes_of_run(at_limit) > bytes_of_run(estimate->need)) {
        estimate->need = at_limit;
    }
}

tj_status tj_program_memory(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                            tj_memory_need *need) {
    if (!program || (!inputs && n_inputs > 0) || !need) {
        return fail_on_null("program_memory");
    }
    Estimate estimate = {program, inputs, n_inputs, .rehearsal.function = "program_memory"};
    tj_status status = attempt(estimate_need, &estimate);
    arena_free(&estimate.rehearsal.arena);
    if (status == TJ_OK) {
        *need = estimate.need;
    }
    return status;
}
