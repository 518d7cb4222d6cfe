/* A run on meta checks the guards and gives results of the right shapes. It launches nothing. */
#include "tracer/rehearsal.h"
#include "tracer/trace.h"

typedef struct {
    tj_program *program;
    tj_tensor *const *inputs;
    size_t input_count;
    tj_tensor **outputs;
    size_t output_count;
    Rehearsal rehearsal;
} MetaRun;

static bool is_meta(const tj_tensor *t) {
    return tj_rank(t) >= 0 && t->device.type == TJ_META;
}

bool is_run_on_meta(const tj_program *program, tj_tensor *const *inputs, size_t n_inputs) {
    if (!program || !program->is_from_meta) {
        return false;
    }
    for (size_t i = 0; inputs && i < n_inputs; i++) {
        if (is_meta(inputs[i])) {
            return true;
        }
    }
    return n_inputs == 0 && program->has_meta_captures;
}

/* NULL for the copy of a tensor that lives on another device. */
static const tj_tensor *callers_tensor(const MetaRun *run, BufferKind kind, int index) {
    if (kind == BUFFER_CAPTURE) {
        return run->program->variants->plan.captures[index];
    }
    return kind == BUFFER_INPUT && (size_t)index < run->input_count ? run->inputs[index] : NULL;
}

static void refuse_what_needs_data(const MetaRun *run) {
    const Plan *plan = &run->rehearsal.plan;
    if (run->program->graph->reads.count > 0) {
        abandon(TJ_INVALID, "run: a size or a guard depends on data, and meta has none");
    }
    for (int i = 0; i < plan->write_count; i++) {
        if (!is_meta(callers_tensor(run, plan->writes[i].kind, plan->writes[i].index))) {
            abandon(TJ_INVALID, "run: a run on meta cannot write to %s, which is not there",
                    plan->writes[i].name);
        }
    }
}

static tj_tensor *adopted(tj_tensor *t) {
    t = scope_adopt(t);
    abandon_on_error(t ? TJ_OK : tj_error_status());
    return t;
}

/* `bases` has the tensor that fills each buffer, once an output has needed it. */
static tj_tensor *make_output(MetaRun *run, const PlanOutput *output, const tj_tensor **bases) {
    const int64_t *values = run->rehearsal.values;
    const PlanBuffer *buffer = &run->rehearsal.plan.buffers[output->buffer];
    Layout layout = plan_output_layout(output, values);
    abandon_on_error(layout_check("run", &layout));
    const tj_tensor **base = &bases[output->buffer];
    *base = *base ? *base : callers_tensor(run, buffer->kind, buffer->index);
    if (!*base) {
        int64_t count = buffer->kind == BUFFER_RESULT
                            ? values[buffer->bytes_slot] / (int64_t)tj_dtype_size(output->dtype)
                            : values[output->offset_slot] + layout_span(&layout);
        *base = adopted(tensor_allocate(output->dtype, (tj_device){TJ_META, 0}, 1, &count));
    }
    return adopted(tensor_view(*base, &layout, values[output->offset_slot]));
}

static void make_outputs(void *context) {
    MetaRun *run = context;
    const Plan *plan = &run->rehearsal.plan;
    rehearse(&run->rehearsal, run->program, run->inputs, run->input_count);
    if (run->output_count != (size_t)plan->output_count) {
        abandon(TJ_INVALID, "run: the program has %d outputs, but was given %zu",
                plan->output_count, run->output_count);
    }
    refuse_what_needs_data(run);
    Arena *arena = &run->rehearsal.arena;
    const tj_tensor **bases = NEW(arena, const tj_tensor *, plan->buffer_count);
    /* The caller may pass one array for both, so the inputs are read before any is replaced. */
    tj_tensor **results = NEW(arena, tj_tensor *, plan->output_count);
    for (int i = 0; i < plan->output_count; i++) {
        results[i] = make_output(run, &plan->outputs[i], bases);
    }
    for (int i = 0; i < plan->output_count; i++) {
        run->outputs[i] = results[i];
    }
}

tj_status run_on_meta(tj_program *program, tj_tensor *const *inputs, size_t n_inputs,
                      tj_tensor **outputs, size_t n_outputs) {
    if (!outputs && n_outputs > 0) {
        return fail_on_null("run");
    }
    if (refuse_in_trace("run", "the program's work would not be recorded") != TJ_OK) {
        return TJ_UNSUPPORTED;
    }
    MetaRun run = {program, inputs, n_inputs, outputs, n_outputs, .rehearsal.function = "run"};
    tj_status status = attempt(make_outputs, &run);
    arena_free(&run.rehearsal.arena);
    return status;
}
