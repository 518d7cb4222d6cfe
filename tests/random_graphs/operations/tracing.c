/* Steps that speak to the tracer: gradients, and branches that become guards. */
#include "operations.h"

/* Of the first operand by the second, a leaf that still has its first value. */
static Value *expect_gradient(const Operands *in) {
    const Value *target = in->values[1];
    Tape *tape = in->oracle->arithmetic.tape;
    if (!tape || in->x->shape.rank != 0 || !is_floating(in->x->dtype) ||
        !is_leaf(&in->oracle->recipe->steps[in->step->operands[1]]) ||
        !is_floating(target->dtype) || target->store->is_written)
        return NULL;
    tape_sweep(tape, value_at(in->x, 0).node);
    Value *y = value_new(target->dtype, target->shape);
    for (int64_t i = 0; i < y->count; i++)
        value_set(y, i, tape_gradient(tape, value_at(target, i).node));
    return y;
}

/* Detached, since the oracle has no second derivatives. */
static tj_tensor *run_gradient(const Tensors *in) {
    tj_tensor *gradient = NULL;
    tj_grad(in->x, &in->tensors[1], 1, &gradient);
    return tj_detach(gradient);
}

OPERATION(gradient, 2);

/* A copy on one branch and zeros on the other. */
static Value *branch_result(const Operands *in, bool condition) {
    return condition ? value_copy(in->x) : value_new(in->x->dtype, in->x->shape);
}

static tj_tensor *take_branch(const Tensors *in, bool condition) {
    return condition ? tj_clone(in->x) : tj_new_zeros(in->x, tj_shape_of(in->x));
}

/* On whether any element of the second operand is true. */
static Value *expect_branch_on_value(const Operands *in) {
    const Value *truths = in->values[1];
    if (truths->dtype != TJ_BOOL || !value_is_exact(truths))
        return NULL;
    bool any = false;
    for (int64_t i = 0; i < truths->count; i++)
        any |= value_at(truths, i).integer != 0;
    return branch_result(in, any);
}

static tj_tensor *run_branch_on_value(const Tensors *in) {
    double any = 0;
    return tj_item(tj_any_all(in->tensors[1]), &any) == TJ_OK ? take_branch(in, any != 0) : NULL;
}

OPERATION(branch_on_value, 2);

static Value *expect_branch_on_size(const Operands *in) {
    return branch_result(in, in->step->ints[0] < in->x->shape.dims[in->step->dim]);
}

static tj_tensor *run_branch_on_size(const Tensors *in) {
    return take_branch(in, tj_size_lt(in->step->ints[0], tj_dim(in->x, in->step->dim)));
}

OPERATION(branch_on_size, 1, .has_dim = true);
