/* Steps in which data says where to read or write. */
#include "operations.h"
#include "support/cleanup.h"

/* The second operand modulo the size of the first, or NULL if that is not known. */
static array *index_in_range(const Operands *in, int rank) {
    const Value *given = in->values[1];
    int64_t size = in->x->shape.dims[in->step->dim];
    if ((given->dtype != TJ_I64 && given->dtype != TJ_I32) || given->shape.rank != rank ||
        !value_is_exact(given) || (size == 0 && given->count > 0))
        return NULL;
    array *index = array_new(TJ_I64, given->shape);
    for (int64_t i = 0; i < index->count && size > 0; i++)
        array_set_integer(index, i, (value_at(given, i).integer % size + size) % size);
    return index;
}

static tj_tensor *index_of(const Tensors *in) {
    return tj_remainder(in->tensors[1], tj_size_max(tj_dim(in->x, in->step->dim), 1));
}

static bool agree_beside(extents a, extents b, int dim) {
    a.dims[dim] = b.dims[dim];
    return same_extents(a, b);
}

static Value *picked(const Operands *in, array *places) {
    Value *y = value_copy(value_view(in->x, places));
    for (int64_t i = 0; i < y->count; i++)
        tape_note_indexed(in->oracle->arithmetic.tape, value_at(y, i).node);
    return y;
}

static Value *expect_gather(const Operands *in) {
    array *index = index_in_range(in, in->x->shape.rank);
    if (!index || !agree_beside(index->shape, in->x->shape, in->step->dim))
        return NULL;
    return picked(in, naive_gather(in->x->places, in->step->dim, index));
}

static tj_tensor *run_gather(const Tensors *in) {
    return tj_gather(in->x, in->step->dim, index_of(in));
}

OPERATION(gather, 2, .has_dim = true);

static Value *expect_index_select(const Operands *in) {
    array *index = index_in_range(in, 1);
    extents shape = in->x->shape;
    shape.dims[in->step->dim] = in->values[1]->count;
    if (!index || !oracle_allows(in->oracle, shape))
        return NULL;
    return picked(in, naive_take(in->x->places, in->step->dim, index));
}

static tj_tensor *run_index_select(const Tensors *in) {
    return tj_index_select(in->x, in->step->dim, index_of(in));
}

OPERATION(index_select, 2, .has_dim = true);

static void add_at(const Operands *in, Value *y, const array *targets) {
    Total *totals = scratch_memory((size_t)y->count * sizeof *totals);
    for (int64_t i = 0; i < targets->count; i++) {
        Total *total = &totals[targets->integer[i]];
        if (total->count == 0) {
            *total = (Total){&in->oracle->arithmetic, .dtype = y->dtype, .is_by_index = true};
            add_term(total, value_at(y, targets->integer[i]));
        }
        add_term(total, value_at(in->values[2], i));
    }
    for (int64_t i = 0; i < y->count; i++) {
        if (totals[i].count > 0)
            value_set(y, i, total_so_far(&totals[i]));
    }
}

/* The last one wins. Whether the others get a gradient is left open. */
static void replace_at(const Operands *in, Value *y, const array *targets) {
    Tape *tape = in->oracle->arithmetic.tape;
    bool *is_replaced = scratch_memory((size_t)y->count);
    for (int64_t i = 0; i < targets->count; i++) {
        int64_t target = targets->integer[i];
        Element element = value_at(in->values[2], i);
        if (is_replaced[target]) {
            int32_t node = 0;
            tape_link(tape, &node, y->dtype, element, UNIT_SLOPE);
            tape_link(tape, &node, y->dtype, value_at(y, target), SLOPE_OF_A_TIE);
            element.node = node;
        }
        is_replaced[target] = true;
        value_set(y, target, element);
    }
}

/* ints[0] adds instead of replacing. */
static Value *scattered(const Operands *in, const array *index, bool is_elementwise) {
    const Value *source = in->values[2];
    int dim = in->step->dim;
    if (source->dtype != in->x->dtype || !agree_beside(source->shape, in->x->shape, dim) ||
        (in->step->destination && in->step->destination != in->step->operands[0]))
        return NULL;
    Value *y = value_copy(in->x);
    const array *targets =
        is_elementwise ? naive_gather(y->places, dim, index) : naive_take(y->places, dim, index);
    if (!same_extents(targets->shape, source->shape))
        return NULL;
    (in->step->ints[0] ? add_at : replace_at)(in, y, targets);
    return y;
}

static Value *expect_scatter(const Operands *in) {
    array *index = index_in_range(in, in->x->shape.rank);
    return index && same_extents(index->shape, in->values[2]->shape) ? scattered(in, index, true)
                                                                     : NULL;
}

typedef tj_tensor *Scatter(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source);

/* The forms replace, add, replace in place and add in place. */
static tj_tensor *run_one_of(const Tensors *in, Scatter *const *forms) {
    Scatter *form = forms[in->step->ints[0] + (in->destination ? 2 : 0)];
    return form(in->x, in->step->dim, index_of(in), in->tensors[2]);
}

static tj_tensor *run_scatter(const Tensors *in) {
    return run_one_of(in, (Scatter *[]){tj_scatter, tj_scatter_add, tj_scatter_, tj_scatter_add_});
}

OPERATION(scatter, 3, .has_dim = true);

static Value *expect_index_copy(const Operands *in) {
    array *index = index_in_range(in, 1);
    return index && index->count == in->values[2]->shape.dims[in->step->dim]
               ? scattered(in, index, false)
               : NULL;
}

static tj_tensor *run_index_copy(const Tensors *in) {
    return run_one_of(in,
                      (Scatter *[]){tj_index_copy, tj_index_add, tj_index_copy_, tj_index_add_});
}

OPERATION(index_copy, 3, .has_dim = true);

static Value *expect_masked_select(const Operands *in) {
    const Value *mask = in->values[1];
    if (mask->dtype != TJ_BOOL || !broadcasts_to(mask->shape, in->x->shape) ||
        !value_is_exact(mask))
        return NULL;
    mask = value_expanded(mask, in->x->shape);
    array *places = array_new(TJ_I64, EXTENTS(mask->count));
    int64_t count = 0;
    for (int64_t i = 0; i < mask->count; i++) {
        if (value_at(mask, i).integer)
            places->integer[count++] = in->x->places->integer[i];
    }
    return value_copy(value_view(in->x, naive_slice(places, 0, 0, count, 1)));
}

static tj_tensor *run_masked_select(const Tensors *in) {
    return tj_masked_select(in->x, in->tensors[1]);
}

OPERATION(masked_select, 2);
