/* Kernels take a tensor that they write to be apart from all the others that they read. */
#include "runtime/error.h"
#include "runtime/footprints.h"
#include "runtime/plan.h"

static tj_status check_writable(const PlanWrite *write, const tj_tensor *t) {
    if (tensor_is_read_only(t) || t->is_number) {
        return fail(TJ_INVALID, "run: the program writes to %s, which is %s", write->name,
                    t->is_number ? "a number" : "read-only");
    }
    if (layout_overlaps_itself(&t->layout)) {
        return fail(TJ_INVALID, "run: the program writes to %s, whose elements overlap each other",
                    write->name);
    }
    return TJ_OK;
}

static tj_status check_apart_from_captures(const Plan *plan, const PlanWrite *write,
                                           const tj_tensor *t) {
    for (int i = 0; i < plan->capture_count; i++) {
        bool is_itself = write->kind == BUFFER_CAPTURE && write->index == i;
        if (!is_itself && tensors_may_overlap(t, plan->captures[i])) {
            return fail(TJ_INVALID, "run: the program writes to %s, which overlaps %s tensor",
                        write->name,
                        write->kind == BUFFER_INPUT ? "a captured" : "another captured");
        }
    }
    return TJ_OK;
}

/* Without `inputs` it asks only of the captures. False leaves it open. */
static bool all_writes_lie_apart(const Plan *plan, tj_tensor *const *inputs) {
    int input_count = inputs ? plan->input_count : 0;
    Footprints list = footprints_begin(plan->write_count, plan->capture_count + input_count);
    footprints_add(&list, plan->captures, plan->capture_count);
    int first_input = footprints_add(&list, inputs, input_count);
    for (const PlanWrite *write = plan->writes; write < plan->writes + plan->write_count; write++) {
        if (write->kind == BUFFER_CAPTURE || inputs) {
            int first = write->kind == BUFFER_CAPTURE ? 0 : first_input;
            footprints_mark_written(&list, first + write->index);
        }
    }
    return footprints_prove_apart(&list);
}

tj_status plan_check_written_captures(const Plan *plan) {
    bool lie_apart = all_writes_lie_apart(plan, NULL);
    for (const PlanWrite *write = plan->writes; write < plan->writes + plan->write_count; write++) {
        const tj_tensor *t = write->kind == BUFFER_CAPTURE ? plan->captures[write->index] : NULL;
        if (t && (check_writable(write, t) != TJ_OK ||
                  (!lie_apart && check_apart_from_captures(plan, write, t) != TJ_OK))) {
            return TJ_INVALID;
        }
    }
    return TJ_OK;
}

static tj_status check_apart_from_inputs(const Plan *plan, const PlanWrite *write,
                                         const tj_tensor *t, tj_tensor *const *inputs) {
    for (int i = 0; i < plan->input_count; i++) {
        bool is_itself = write->kind == BUFFER_INPUT && write->index == i;
        if (!is_itself && tensors_may_overlap(t, inputs[i])) {
            return fail(TJ_INVALID, "run: the program writes to %s, which overlaps input %s",
                        write->name, plan->inputs[i].name);
        }
    }
    return TJ_OK;
}

tj_status plan_check_writes(const Plan *plan, tj_tensor *const *inputs) {
    enum {
        FEW_INPUTS = 8 /* so written captures are quicker to check by pairs */
    };
    bool lie_apart = plan->input_count > FEW_INPUTS && all_writes_lie_apart(plan, inputs);
    for (const PlanWrite *write = plan->writes; write < plan->writes + plan->write_count; write++) {
        bool is_input = write->kind == BUFFER_INPUT;
        const tj_tensor *t = (is_input ? inputs : plan->captures)[write->index];
        if (!lie_apart && check_apart_from_inputs(plan, write, t, inputs) != TJ_OK) {
            return TJ_INVALID;
        }
        if (is_input && (check_writable(write, t) != TJ_OK ||
                         (!lie_apart && check_apart_from_captures(plan, write, t) != TJ_OK))) {
            return TJ_INVALID;
        }
    }
    return TJ_OK;
}
