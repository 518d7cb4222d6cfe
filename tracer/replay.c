/* Compiling a traced graph, and running the program. */
#include "tracer/replay.h"

#include "runtime/device.h"
#include "tracer/dispatch.h"
#include "tracer/journal.h"
#include "tracer/rehearsal.h"
#include "tracer/sparse/ports.h"

tj_program *tj_compile(const tj_graph *graph, const tj_compile_options *options) {
    if (!graph) {
        fail_on_null("compile");
        return NULL;
    }
    return program_new(graph->graph, options, NULL);
}

tj_status check_replay_call(const tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                            tj_tensor *const *outputs, size_t n_outputs) {
    if ((!inputs && n_inputs > 0) || (!outputs && n_outputs > 0)) {
        return fail_on_null("run");
    }
    if (program->is_dry_run) {
        return fail(TJ_INVALID, "run: the program comes from a dry run, and has no machine code");
    }
    if (program->has_meta_captures) {
        return fail(TJ_GUARD_FAILED, "guard failed: the program's captured tensors are on meta, "
                                     "so it runs only on inputs that are there too");
    }
    if (!program->is_loaded) {
        return fail(TJ_DEVICE_ERROR,
                    "run: the program is compiled for %s, but %s is no such CUDA GPU here",
                    program->target, device_label(program->device).text);
    }
    const Plan *plan = &program->variants->plan;
    int input_count = program_input_count(program);
    if (n_inputs != (size_t)input_count || n_outputs != (size_t)plan->output_count) {
        return fail(TJ_INVALID,
                    "run: the program has %d inputs and %d outputs, but was given %zu and %zu",
                    input_count, plan->output_count, n_inputs, n_outputs);
    }
    tj_status status = refuse_in_trace("run", "the program's work would not be recorded");
    for (int i = 0; i < input_count && status == TJ_OK; i++) {
        status = plan_check_input(&plan->inputs[i], inputs[i]);
    }
    return status;
}

static tj_status check_guards(Replay *replay, tj_program *program, tj_tensor *const *inputs,
                              bool explains) {
    const Variant *variant = program_variant(program, inputs);
    const Plan *plan = replay->plan = &(variant ? variant : program->variants)->plan;
    replay->inputs = inputs;
    replay->program = program;
    replay->explains = explains;
    if (!variant) {
        return tj_error_status();
    }
    if (plan->slot_count > LENGTH(replay->few_values)) {
        replay->values = host_acquire((size_t)plan->slot_count * sizeof *replay->values);
    }
    if (!replay->values) {
        return TJ_NO_MEMORY;
    }
    if (plan_evaluate_with_memo(plan, variant->memo, inputs, replay->values)) {
        return TJ_OK;
    }
    return explains ? plan_explain(plan, 0, replay->values) : TJ_GUARD_FAILED;
}

static tj_status start_staged(Replay *replay, tj_program *program, tj_tensor *const *inputs,
                              bool explains) {
    tj_status status = staged_begin(&replay->staged, program, inputs);
    if (status == TJ_OK) {
        status = check_guards(replay, program, replay->staged.inputs, explains);
    }
    if (status == TJ_OK) {
        status = staged_copy_in(&replay->staged);
    }
    if (status == TJ_OK) {
        plan_evaluate(replay->plan, replay->inputs, 0,
                      replay->values); /* for the copies' addresses */
    }
    return status;
}

tj_status start_replay(Replay *replay, tj_program *program, tj_tensor *const *inputs,
                       bool explains) {
    replay->values = replay->few_values;
    replay->staged.staging = NULL;
    tj_status status = program->staging ? start_staged(replay, program, inputs, explains)
                                        : check_guards(replay, program, inputs, explains);
    return status == TJ_OK ? plan_check_writes(replay->plan, replay->inputs) : status;
}

void finish_replay(const Replay *replay) {
    if (replay->staged.staging) {
        staged_end(&replay->staged);
    }
    if (replay->values != replay->few_values) {
        host_release(replay->values);
    }
}

typedef struct {
    const Replay *replay;
    const Recipient *preparation;
} Execution;

/* Does whatever may run out of memory, while a failure still loses nothing. */
static tj_status take_outputs(const void *context, tj_tensor **outputs) {
    const Execution *execution = context;
    const Replay *replay = execution->replay;
    const SparsePorts *sparse = &replay->program->graph->sparse_outputs;
    tj_status status = replay->staged.staging ? staged_make_room(&replay->staged, outputs) : TJ_OK;
    for (int i = 0; i < replay->plan->output_count; i++) {
        status = scope_adopt(outputs[i]) ? status : TJ_NO_MEMORY;
    }
    if (status == TJ_OK && sparse->count > 0) {
        status = join_parts("run", sparse, outputs);
    }
    if (status == TJ_OK && execution->preparation) {
        status = execution->preparation->take(execution->preparation->context, outputs);
    }
    return status;
}

tj_status execute_replay(const Replay *replay, tj_tensor **outputs, const Recipient *preparation) {
    tj_scope before = tj_scope_open();
    tj_status status = journal_note_run(replay->program, replay->inputs);
    if (status == TJ_OK) {
        Recipient recipient = {take_outputs, &(Execution){replay, preparation}};
        status = plan_execute(replay->plan, replay->inputs, replay->values, outputs, &recipient,
                              replay->explains);
    }
    if (status == TJ_OK && replay->staged.staging) {
        status = staged_copy_out(&replay->staged);
    }
    if (status != TJ_OK) {
        tj_scope_close(before);
        memset(outputs, 0, (size_t)replay->plan->output_count * sizeof *outputs);
    }
    return status;
}

tj_status try_program(tj_program *program, tj_tensor *const *inputs, tj_tensor **output) {
    Replay replay;
    *output = NULL;
    tj_status status = start_replay(&replay, program, inputs, false);
    if (status == TJ_OK) {
        status = execute_replay(&replay, output, NULL);
    }
    finish_replay(&replay);
    return status;
}

static tj_status run_into_new(const Replay *replay, tj_tensor **outputs, size_t count) {
    /* A caller may pass one array as both, so the results wait elsewhere until the inputs are done.
     */
    tj_tensor *few[8] = {NULL};
    size_t bytes = count * sizeof *outputs;
    tj_tensor **results = bytes <= sizeof few ? few : host_acquire(bytes);
    if (!results) {
        return TJ_NO_MEMORY;
    }
    tj_status status = execute_replay(replay, memset(results, 0, bytes), NULL);
    for (size_t i = 0; i < count && status == TJ_OK; i++) {
        outputs[i] = results[i];
    }
    if (results != few) {
        host_release(results);
    }
    return status;
}

typedef struct {
    tj_program *program;
    bool explains;
    bool only_checks;
} Run;

static tj_status run_dense(void *context, const Ports *ports) {
    const Run *run = context;
    if (is_run_on_meta(run->program, ports->inputs, ports->n_inputs)) {
        return run->only_checks ? TJ_OK
                                : run_on_meta(run->program, ports->inputs, ports->n_inputs,
                                              ports->outputs, ports->n_outputs);
    }
    tj_status status = check_replay_call(run->program, ports->inputs, ports->n_inputs,
                                         run->only_checks ? &(tj_tensor *){NULL} : ports->outputs,
                                         ports->n_outputs);
    if (status != TJ_OK) {
        return status;
    }
    Replay replay;
    status = start_replay(&replay, run->program, ports->inputs, run->explains);
    if (status == TJ_OK && !run->only_checks) {
        status = run_into_new(&replay, ports->outputs, ports->n_outputs);
    }
    finish_replay(&replay);
    return status;
}

tj_status call_program(const char *function, tj_program *program, const Ports *ports,
                       DenseCall *call, void *context) {
    if (!program) {
        return fail_on_null(function);
    }
    if (!graph_has_sparse_ports(program->graph)) {
        return call(context, ports);
    }
    size_t input_count = (size_t)program_input_count(program);
    return call_on_parts(function, program->graph, input_count, ports, call, context);
}

tj_status run_program(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor **outputs, size_t n_outputs, bool explains) {
    if (!outputs && n_outputs > 0) {
        return fail_on_null("run");
    }
    return call_program("run", program, &(Ports){inputs, n_inputs, outputs, n_outputs}, run_dense,
                        &(Run){program, .explains = explains});
}

tj_status tj_run(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                 tj_tensor **outputs, size_t n_outputs) {
    return run_program(program, inputs, n_inputs, outputs, n_outputs, true);
}

tj_status check_run(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                    size_t n_outputs) {
    return call_program("run", program, &(Ports){inputs, n_inputs, NULL, n_outputs}, run_dense,
                        &(Run){program, .explains = true, .only_checks = true});
}
