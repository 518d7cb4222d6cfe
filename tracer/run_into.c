/* Running a program into the caller's tensors. */
#include <tracejit/in_place.h>
#include <tracejit/ops.h>

#include "runtime/device.h"
#include "runtime/footprints.h"
#include "tracer/journal.h"
#include "tracer/replay.h"
#include "tracer/sparse/ports.h"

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
    tj_status status = execute_replay(replay, results);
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
    tj_status status = check_replay_call(program, ports->inputs, ports->n_inputs, ports->outputs,
                                         ports->n_outputs);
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
