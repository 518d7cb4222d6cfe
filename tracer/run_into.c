/* Running a program into the caller's tensors. */
#include "runtime/device.h"
#include "runtime/footprints.h"
#include "tracer/journal.h"
#include "tracer/replay.h"
#include "tracer/sparse/ports.h"
#include "tracer/sure_copy.h"

static bool is_downloaded(const Replay *replay, int output) {
    return replay->staged.staging && replay->staged.staging->outputs[output].is_on_host;
}

/* Until it is measured, an output whose size may depend on data is taken at the destination's word.
 */
static tj_status check_destination(const Replay *replay, int index, const tj_tensor *to,
                                   bool is_measured) {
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
    if (!is_measured && replay->plan->measure_count > 0) {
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

typedef struct {
    const Replay *replay;
    tj_tensor *const *outputs;
    tj_tensor **results;
    tj_tensor **saved; /* room for the results that are views */
} Delivery;

static tj_status prepare_delivery(const void *context, tj_tensor **results) {
    (void)results;
    const Delivery *delivery = context;
    const Plan *plan = delivery->replay->plan;
    for (int i = 0; i < plan->output_count; i++) {
        const tj_tensor *to = delivery->outputs[i];
        if (plan->measure_count > 0 && check_destination(delivery->replay, i, to, true) != TJ_OK) {
            return tj_error_status();
        }
        if (!plan->outputs[i].fills_buffer) {
            delivery->saved[i] = scope_adopt(
                tensor_allocate(to->dtype, to->device, to->layout.rank, to->layout.sizes));
            if (!delivery->saved[i]) {
                return tj_error_status();
            }
        }
    }
    return TJ_OK;
}

static tj_status deliver(const Delivery *delivery) {
    const Plan *plan = delivery->replay->plan;
    tj_tensor **results = delivery->results;
    tj_status status = TJ_OK;
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        status = is_downloaded(delivery->replay, i) ? tj_synchronize(plan->device) : TJ_OK;
    }
    /* A view of an input is saved before any output, which may be that input, is written. */
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        if (!plan->outputs[i].fills_buffer) {
            status = copy_surely(delivery->saved[i], results[i]);
            results[i] = delivery->saved[i];
        }
    }
    for (int i = 0; i < plan->output_count && status == TJ_OK; i++) {
        tj_tensor *to = delivery->outputs[i];
        status = results[i]->data == to->data ? TJ_OK : copy_surely(to, results[i]);
    }
    return status;
}

/* `results` has room for twice the outputs. */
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
    Delivery delivery = {replay, outputs, results, results + plan->output_count};
    tj_status status = execute_replay(replay, results, &(Recipient){prepare_delivery, &delivery});
    return status == TJ_OK ? deliver(&delivery) : status;
}

static tj_status run_dense_into(void *program, const Ports *ports) {
    tj_status status = check_replay_call(program, ports->inputs, ports->n_inputs, ports->outputs,
                                         ports->n_outputs);
    if (status != TJ_OK) {
        return status;
    }
    tj_tensor **results = host_acquire(2 * ports->n_outputs * sizeof *results);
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
