#include "run.h"

#include "random_graphs/operations/operations.h"
#include "support/cleanup.h"
#include "support/folder.h"

/* A fence costs a tensor its alignment, so the other points go without. */
static bool is_fenced(const Run *run) {
    return run->oracle->point == POINT_WIDE;
}

Run *run_new(const Oracle *oracle, const char *mode, tj_device device, const Run *sharing) {
    Run *run = scratch_memory(sizeof *run);
    *run = (Run){oracle, mode, .device = device};
    for (int id = 1; id <= oracle->recipe->last_step; id++) {
        const Step *step = &oracle->recipe->steps[id];
        Buffer *leaf = &run->leaves[id];
        if (is_capture(step) && sharing) {
            *leaf = sharing->leaves[id];
            if (!buffer_is_unchanged(leaf))
                buffer_reset(leaf);
        } else if (is_leaf(step)) {
            *leaf = buffer_new(oracle->initial[id], step->leaf.layouts[oracle->point], device,
                               is_fenced(run));
        }
        if (is_input(step))
            run->inputs[run->input_count++] = leaf->tensor;
    }
    return run;
}

void run_provide_outputs(Run *run) {
    const Recipe *recipe = run->oracle->recipe;
    for (int i = 0; i < recipe->result_count; i++) {
        const Value *result = run->oracle->values[recipe->results[i]];
        run->given_outputs[i] =
            buffer_for_result(result->dtype, result->shape, run->device, is_fenced(run));
        run->outputs[i] = run->given_outputs[i].tensor;
    }
}

static tj_tensor *run_step(const Run *run, const Step *step, tj_tensor *const *values) {
    Tensors in = {
        step, {.device = run->device, .dtype = step->dtype}, .x = values[step->operands[0]]};
    for (int i = 0; i < MAX_STEP_OPERANDS; i++)
        in.tensors[i] = values[step->operands[i]];
    in.destination = step->destination ? values[step->destination] : NULL;
    return step->operation->run(&in);
}

void recipe_model(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    const Run *run = user;
    const Recipe *recipe = run->oracle->recipe;
    bool is_traced = inputs != run->inputs;
    tj_tensor *values[MAX_STEPS + 1] = {TJ_NONE};
    for (int id = 1; id <= recipe->last_step; id++) {
        const Step *step = &recipe->steps[id];
        if (!step->operation)
            continue;
        if (is_leaf(step))
            values[id] = is_input(step) ? *inputs++ : run->leaves[id].tensor;
        else
            values[id] = run_step(run, step, values);
        if (is_leaf(step) && is_traced)
            tj_name(values[id], formatted("x%d", id));
        if (!values[id])
            return;
    }
    for (int i = 0; i < recipe->result_count; i++)
        outputs[i] = values[recipe->results[i]];
}
