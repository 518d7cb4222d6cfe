/* Steps that move elements into a new tensor. */
#include "operations.h"
#include "support/naive_spatial.h"

/* Codes for the elements of several tensors, on which the naive evaluator's ops can work. A code of
 * 0, which those ops fill with, stands for a zero. */
static array *codes_of(const Operands *in, int operand) {
    array *codes = array_new(TJ_I64, in->values[operand]->shape);
    for (int64_t i = 0; i < codes->count; i++)
        array_set_integer(codes, i, (i + 1) * MAX_STEP_OPERANDS + operand);
    return codes;
}

static Value *decoded(const Operands *in, const array *codes, tj_dtype dtype) {
    if (!oracle_allows(in->oracle, codes->shape))
        return NULL;
    Value *y = value_new(dtype, codes->shape);
    for (int64_t i = 0; i < y->count; i++) {
        if (codes->integer[i] == 0)
            continue;
        const Value *from = in->values[codes->integer[i] % MAX_STEP_OPERANDS];
        Element element = value_at(from, codes->integer[i] / MAX_STEP_OPERANDS - 1);
        value_set(y, i, convert_element(&in->oracle->arithmetic, element, from->dtype, dtype));
    }
    return y;
}

static Value *expect_clone(const Operands *in) {
    return value_copy(in->x);
}

static tj_tensor *run_clone(const Tensors *in) {
    return tj_clone(in->x);
}

OPERATION(clone, 1);

static Value *expect_copy(const Operands *in) {
    const Value *destination = in->oracle->values[in->step->destination];
    if (!destination || !broadcasts_to(in->x->shape, destination->shape))
        return NULL;
    Value *source = oracle_cast(in->oracle, in->x, destination->dtype);
    return value_copy(value_expanded(source, destination->shape));
}

static tj_tensor *run_copy(const Tensors *in) {
    return tj_copy_(in->destination, in->x);
}

OPERATION(copy, 1, .number_operands = 1);

static Value *expect_cat(const Operands *in) {
    array *codes[MAX_STEP_OPERANDS];
    array *types[MAX_STEP_OPERANDS];
    size_t count = 0;
    for (; count < MAX_STEP_OPERANDS && in->values[count]; count++) {
        extents shape = in->values[count]->shape;
        shape.dims[in->step->dim] = in->x->shape.dims[in->step->dim];
        if (!same_extents(shape, in->x->shape))
            return NULL;
        codes[count] = codes_of(in, (int)count);
        types[count] = array_new(in->values[count]->dtype, EXTENTS(0));
    }
    return decoded(in, naive_cat(codes, count, in->step->dim), naive_result_type(types, count));
}

static tj_tensor *run_cat(const Tensors *in) {
    size_t count = 0;
    while (count < MAX_STEP_OPERANDS && in->tensors[count] != TJ_NONE)
        count++;
    return tj_cat(in->tensors, count, in->step->dim);
}

OPERATION(cat, 2, .has_dim = true);

static Value *cycled(const Operands *in, int64_t repeats, int64_t first, double pace) {
    int64_t length = in->x->shape.dims[in->step->dim] * repeats;
    return decoded(in, naive_cycle(codes_of(in, 0), in->step->dim, length, first, pace),
                   in->x->dtype);
}

static Value *expect_flip(const Operands *in) {
    return cycled(in, 1, -1, -1);
}

static tj_tensor *run_flip(const Tensors *in) {
    return tj_flip(in->x, TJ_DIMS(in->step->dim));
}

OPERATION(flip, 1, .has_dim = true);

static Value *expect_roll(const Operands *in) {
    return cycled(in, 1, -in->step->ints[0], 1);
}

static tj_tensor *run_roll(const Tensors *in) {
    return tj_roll(in->x, TJ_SHAPE(in->step->ints[0]), TJ_DIMS(in->step->dim));
}

OPERATION(roll, 1, .has_dim = true);

static Value *expect_repeat_interleave(const Operands *in) {
    return cycled(in, 2, 0, 0.5);
}

static tj_tensor *run_repeat_interleave(const Tensors *in) {
    return tj_repeat_interleave(in->x, 2, in->step->dim);
}

OPERATION(repeat_interleave, 1, .has_dim = true);

/* With zeros: ints[0] before and ints[1] after. A negative amount cuts. */
static tj_dims pad_amounts(const Step *step, int rank) {
    tj_dims amounts = {.count = 2 * (rank - step->dim)};
    amounts.dims[amounts.count - 2] = (int)step->ints[0];
    amounts.dims[amounts.count - 1] = (int)step->ints[1];
    return amounts;
}

static Value *expect_pad(const Operands *in) {
    const int64_t *is = in->step->ints;
    int64_t cut = (is[0] < 0 ? -is[0] : 0) + (is[1] < 0 ? -is[1] : 0);
    int rank = in->x->shape.rank;
    if (cut > in->x->shape.dims[in->step->dim] || 2 * (rank - in->step->dim) > TJ_MAX_RANK)
        return NULL;
    array *codes = naive_pad(codes_of(in, 0), pad_amounts(in->step, rank), TJ_PAD_CONSTANT, NULL);
    return decoded(in, codes, in->x->dtype);
}

static tj_tensor *run_pad(const Tensors *in) {
    tj_dims amounts = pad_amounts(in->step, tj_rank(in->x));
    tj_shape pad = {.rank = amounts.count};
    for (int i = 0; i < pad.rank; i++)
        pad.dims[i] = tj_size_of(amounts.dims[i]);
    return tj_pad(in->x, pad, TJ_PAD_CONSTANT, TJ_NONE);
}

OPERATION(pad, 1, .has_dim = true);

static Value *expect_tril(const Operands *in) {
    if (in->x->shape.rank < 2)
        return NULL;
    return decoded(in, naive_triangle(codes_of(in, 0), in->step->ints[0], false), in->x->dtype);
}

static tj_tensor *run_tril(const Tensors *in) {
    return tj_tril(in->x, in->step->ints[0]);
}

OPERATION(tril, 1);
