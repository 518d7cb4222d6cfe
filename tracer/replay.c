/* Compiling a traced graph, and running the program. */
#include <tracejit/in_place.h>
#include <tracejit/ops.h>

#include "codegen/program.h"
#include "runtime/device.h"
#include "runtime/footprints.h"
#include "tracer/dispatch.h"
#include "tracer/journal.h"
#include "tracer/rehearsal.h"
#include "tracer/sparse/ports.h"
#include "tracer/staged_run.h"

tj_program *tj_compile(const tj_graph *graph, const tj_compile_options *options) {
    if (!graph) {
        fail_on_null("compile");
        return NULL;
    }
    return program_new(graph->graph, options, NULL);
}

static tj_status check_call(const tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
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

/* What a run has worked out before it launches anything. */
typedef struct {
    const tj_program *program;
    const Plan *plan;
    tj_tensor *const *inputs;
    StagedRun staged; /* unless its `staging` is NULL */
    bool explains;
    int64_t *values;
    int64_t few_values[256];
} Replay;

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

/* Gives TJ_GUARD_FAILED without raising it, unless `explains`. Follow it with finish_replay. */
static tj_status start_replay(Replay *replay, tj_program *program, tj_tensor *const *inputs,
                              bool explains) {
    replay->values = replay->few_values;
    replay->staged.staging = NULL;
    tj_status status = program->staging ? start_staged(replay, program, inputs, explains)
                                        : check_guards(replay, program, inputs, explains);
    return status == TJ_OK ? plan_check_writes(replay->plan, replay->inputs) : status;
}

static void finish_replay(const Replay *replay) {
    if (replay->staged.staging) {
        staged_end(&replay->staged);
    }
    if (replay->values != replay->few_values) {
        host_release(replay->values);
    }
}

/* `outputs` is as for plan_execute, but the results go to the innermost scope. */
static tj_status execute(const Replay *replay, tj_tensor **outputs) {
    tj_status status = journal_note_run(replay->program, replay->inputs);
    if (status == TJ_OK) {
        status =
            plan_execute(replay->plan, replay->inputs, replay->values, outputs, replay->explains);
    }
    if (status == TJ_OK && replay->staged.staging) {
        status = staged_copy_out(&replay->staged, outputs);
    }
    bool has_results = status == TJ_OK;
    for (int i = 0; i < replay->plan->output_count; i++) {
        outputs[i] = has_results ? scope_adopt(outputs[i]) : NULL;
        status = outputs[i] || status != TJ_OK ? status : TJ_NO_MEMORY;
    }
    return status;
}

tj_status try_program(tj_program *program, tj_tensor *const *inputs, tj_tensor **output) {
    Replay replay;
    *output = NULL;
    tj_status status = start_replay(&replay, program, inputs, false);
    if (status == TJ_OK) {
        status = execute(&replay, output);
    }
    finish_replay(&replay);
    return status;
}

static tj_status run_into_new(const Replay *replay, tj_tensor **outputs) {
    /* A caller may pass one array as both, so the results wait elsewhere until the inputs are done.
     */
    tj_tensor *few[8] = {NULL};
    size_t bytes = (size_t)replay->plan->output_count * sizeof *outputs;
    tj_tensor **results = bytes <= sizeof few ? few : host_acquire(bytes);
    if (!results) {
        return TJ_NO_MEMORY;
    }
    tj_status status = execute(replay, memset(results, 0, bytes));
    for (int i = 0; i < replay->plan->output_count && status == TJ_OK; i++) {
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
    tj_status status =
        check_call(run->program, ports->inputs, ports->n_inputs,
                   run->only_checks ? &(tj_tensor *){NULL} : ports->outputs, ports->n_outputs);
    if (status != TJ_OK) {
        return status;
    }
    Replay replay;
    status = start_replay(&replay, run->program, ports->inputs, run->explains);
    if (status == TJ_OK && !run->only_checks) {
        status = run_into_new(&replay, ports->outputs);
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

static bool is_downloaded(const Replay *replay, int output) {
    return replay->staged.staging && replay->staged.staging->outputs[output].is_on_host;
}

/* Until the run, an output whose size may depend on data is taken at the destination's word. */
static tj_status check_destination(const Replay *replay, int index, const tj_tensor *to,
                                   bool has_run) {
    const PlanOutput *output = &replay->plan->outputs[index];
    if (!to) {
        return fail_on_null("run_into");
    }
    if (to == TJ_NONE || to->trace) {
        return fail(TJ_INVALID, "run_into: output %d is not a real tensor", index);
    }
    if (refuse_sparse("run_into", to) != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    Layout layout = plan_output_layout(output, replay->values);
    if (!has_run && replay->plan->measure_count > 0) {
        memcpy(layout.sizes, to->layout.sizes, sizeof layout.sizes);
    }
    tj_device device = is_downloaded(replay, index) ? HOST_DEVICE : replay->plan->device;
    if (to->dtype != output->dtype || !device_equal(to->device, device) ||
        to->layout.rank != layout.rank ||
        memcmp(to->layout.sizes, layout.sizes, (size_t)layout.rank * sizeof *layout.sizes) != 0) {
        return fail(TJ_INVALID, "run_into: output %d must be %s%s on %s, but is %s%s on %s", index,
                    tj_dtype_name(output->dtype), layout_label(&layout).text,
                    device_label(device).text, tj_dtype_name(to->dtype),
                    layout_label(&to->layout).text, device_label(to->device).text);
    }
    if (tensor_is_read_only(to)) {
        return fail(TJ_INVALID, "run_into: output %d is read-only", index);
    }
    if (layout_overlaps_itself(&to->layout)) {
        return fail(TJ_INVALID, "run_into: the elements of output %d overlap each other", index);
    }
    return TJ_OK;
}

static bool overlaps_any(const tj_tensor *t, tj_tensor *const *others, int count) {
    for (int i = 0; i < count; i++) {
        if (tensors_may_overlap(t, others[i])) {
            return true;
        }
    }
    return false;
}

static bool is_apart(const Replay *replay, tj_tensor *const *outputs, int index) {
    const Plan *plan = replay->plan;
    const tj_tensor *to = outputs[index];
    return !overlaps_any(to, replay->inputs, plan->input_count) &&
           !overlaps_any(to, plan->captures, plan->capture_count) &&
           !overlaps_any(to, outputs, index) &&
           !overlaps_any(to, outputs + index + 1, plan->output_count - index - 1);
}

/* False leaves it open. */
static bool all_outputs_lie_apart(const Replay *replay, tj_tensor *const *outputs) {
    const Plan *plan = replay->plan;
    Footprints list = footprints_begin(plan->output_count, plan->output_count + plan->input_count +
                                                               plan->capture_count);
    footprints_add(&list, outputs, plan->output_count);
    footprints_add(&list, replay->inputs, plan->input_count);
    footprints_add(&list, plan->captures, plan->capture_count);
    for (int i = 0; i < plan->output_count; i++) {
        footprints_mark_written(&list, i);
    }
    return footprints_prove_apart(&list);
}

/* Kernels take their results to be row-major, aligned, and apart from all that they read. */
static bool is_written_directly(const Replay *replay, tj_tensor *const *outputs, int index,
                                bool lie_apart) {
    const Plan *plan = replay->plan;
    const tj_tensor *to = outputs[index];
    return plan->outputs[index].fills_buffer && plan->measure_count == 0 &&
           !is_downloaded(replay, index) && layout_is_row_major(&to->layout) &&
           (plan->device.type == TJ_CPU || (uintptr_t)to->data % VECTOR_ACCESS_BYTES == 0) &&
           (lie_apart || is_apart(replay, outputs, index));
}

static tj_status run_into(const Replay *replay, tj_tensor *const *outputs, tj_tensor **results) {
    const Plan *plan = replay->plan;
    for (int i = 0; i < plan->output_count; i++) {
        if (check_destination(replay, i, outputs[i], false) != TJ_OK ||
            journal_note(outputs[i]) != TJ_OK) {
            return tj_error_status();
        }
    }
    bool lie_apart = all_outputs_lie_apart(replay, outputs);
    for (int i = 0; i < plan->output_count; i++) {
        results[i] = is_written_directly(replay, outputs, i, lie_apart) ? outputs[i] : NULL;
    }
    tj_status status = execute(replay, results);
    for (int i = 0; i < plan->output_count && plan->measure_count > 0 && status == TJ_OK; i++) {
        status = check_destination(replay, i, outputs[i], true);
    }
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        status = is_downloaded(replay, i) ? tj_synchronize(plan->device) : TJ_OK;
    }
    /* A view of an input is saved before any output, which may be that input, is written. */
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        if (!plan->outputs[i].fills_buffer) {
            results[i] = tj_to(tj_clone(results[i]), tj_options_of(outputs[i]), false);
        }
    }
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        bool is_there = results[i] && results[i]->data == outputs[i]->data;
        status = is_there || tj_copy_(outputs[i], results[i]) ? TJ_OK : tj_error_status();
    }
    return status;
}

static tj_status run_dense_into(void *program, const Ports *ports) {
    tj_status status =
        check_call(program, ports->inputs, ports->n_inputs, ports->outputs, ports->n_outputs);
    if (status != TJ_OK) {
        return status;
    }
    tj_tensor **results = host_acquire(ports->n_outputs * sizeof *results);
    if (!results) {
        return TJ_NO_MEMORY;
    }
    Replay replay;
    tj_scope scope = tj_scope_open();
    status = start_replay(&replay, program, ports->inputs, true);
    if (status == TJ_OK) {
        status = run_into(&replay, ports->outputs, results);
    }
    finish_replay(&replay);
    tj_scope_close(scope);
    host_release(results);
    return status;
}

tj_status tj_run_into(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor *const *outputs, size_t n_outputs) {
    if (program && program->graph->sparse_outputs.count > 0) {
        return fail(TJ_UNSUPPORTED, "run_into: cannot write a sparse output in place");
    }
    Ports ports = {inputs, n_inputs, (tj_tensor **)outputs, n_outputs};
    return call_program("run_into", program, &ports, run_dense_into, program);
}
