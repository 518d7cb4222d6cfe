#include "tracer/rehearsal.h"

#include "runtime/device.h"

/* The integer program reads host scalars, so a stand-in has one element to read. */
static tj_tensor *stand_in_for(Arena *arena, tj_tensor *t, tj_device device) {
    if (tj_rank(t) < 0 || t->trace || t->device.type != TJ_META) {
        return t;
    }
    tj_tensor *stand_in = NEW(arena, tj_tensor, 1);
    *stand_in = (tj_tensor){.dtype = t->dtype, .device = device, .layout = t->layout};
    stand_in->pending_offset = t->pending_offset;
    stand_in->data = layout_numel(&t->layout) == 1 ? (char *)&stand_in->number : NULL;
    return stand_in;
}

static void take_inputs(Rehearsal *rehearsal, const tj_program *program, tj_tensor *const *inputs) {
    Arena *arena = &rehearsal->arena;
    const PlanInput *expected = program->variants->plan.inputs;
    const bool *is_size = graph_size_inputs(arena, program->graph);
    int given = program_input_count(program);
    rehearsal->inputs = NEW(arena, tj_tensor *, program->graph->inputs.count);
    for (int i = 0; i < given; i++) {
        rehearsal->inputs[i] = stand_in_for(arena, inputs[i], expected[i].device);
        abandon_on_error(plan_check_input(&expected[i], rehearsal->inputs[i]));
        if (is_size[i] && inputs[i]->device.type == TJ_META) {
            abandon(TJ_INVALID, "%s: input %s is a size, and meta has no value for it",
                    rehearsal->function, expected[i].name);
        }
    }
    for (int i = given; i < program->graph->inputs.count; i++) {
        const StagedSource *source = &program->staging->sources.items[i - given];
        rehearsal->inputs[i] =
            source->input == NO_INPUT ? source->capture : rehearsal->inputs[source->input];
    }
}

void rehearse(Rehearsal *rehearsal, tj_program *program, tj_tensor *const *inputs,
              size_t n_inputs) {
    if (n_inputs != (size_t)program_input_count(program)) {
        abandon(TJ_INVALID, "%s: the program has %d inputs, but was given %zu", rehearsal->function,
                program_input_count(program), n_inputs);
    }
    take_inputs(rehearsal, program, inputs);
    const Variant *variant = program_variant(program, rehearsal->inputs);
    if (!variant) {
        abandon(tj_error_status(), "%s", tj_error_message());
    }

    Plan *plan = &rehearsal->plan;
    *plan = variant->plan;
    tj_tensor **captures = NEW(&rehearsal->arena, tj_tensor *, plan->capture_count);
    for (int i = 0; i < plan->capture_count; i++) {
        captures[i] = stand_in_for(&rehearsal->arena, plan->captures[i], plan->device);
    }
    plan->captures = captures;
    rehearsal->values = NEW(&rehearsal->arena, int64_t, plan->slot_count);
    if (!plan_evaluate(plan, rehearsal->inputs, 0, rehearsal->values)) {
        abandon_on_error(plan_explain(plan, 0, rehearsal->values));
    }
}

void rehearse_measured(Rehearsal *rehearsal, int64_t value) {
    const Plan *plan = &rehearsal->plan;
    for (int i = 0; i < plan->slot_count; i++) {
        if (plan->slots[i].op == SLOT_MEASURED) {
            rehearsal->values[i] = value;
        }
    }
    plan_evaluate(plan, rehearsal->inputs, plan->measure_count, rehearsal->values);
}
