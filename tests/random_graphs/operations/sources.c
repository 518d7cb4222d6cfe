/* Steps that read no elements. */
#include <math.h>

#include "operations.h"

/* Eighths keep sums exact and make ties. Fine values fill the fraction, so each rounding shows. */
static double random_real(const Recipe *recipe, uint64_t *state) {
    static const double special[] = {NAN, INFINITY, -INFINITY, -0.0, 0.0, 1e-40, 60000, -1e30};
    if (recipe->has_special_values && random_below(state, 16) == 0)
        return special[random_below(state, COUNT_OF(special))];
    if (recipe->has_fine_values)
        return (double)random_below(state, 1ULL << 52) * 0x1p-50 - 2;
    return (double)random_below(state, 33) / 8 - 2;
}

static int64_t random_integer(const Recipe *recipe, tj_dtype dtype, uint64_t *state) {
    if (dtype == TJ_BOOL)
        return (int64_t)random_below(state, 2);
    if (recipe->has_special_values && random_below(state, 4) == 0)
        return (int64_t)random_below(state, UINT64_MAX);
    return (int64_t)random_below(state, 41) - 20;
}

static array *initial_values(const Recipe *recipe, const Step *step, Point point) {
    array *values = array_new(step->dtype, step->leaf.shapes[point]);
    uint64_t state = step->leaf.seed;
    for (int64_t i = 0; i < values->count; i++) {
        if (values->integer)
            array_set_integer(values, i, random_integer(recipe, step->dtype, &state));
        else
            array_set_real(values, i, random_real(recipe, &state));
    }
    bool repeats = step->leaf.layouts[point] == LAYOUT_EXPANDED && values->count > 1;
    return repeats ? naive_expand(naive_select(values, 0, 0), values->shape) : values;
}

/* Unlike the other tests' layout of that name, a misaligned one also has a gap after each row. */
void leaf_strides(extents shape, memory_layout layout, int64_t *strides) {
    bool swaps = layout == LAYOUT_TRANSPOSED && shape.rank >= 2;
    int64_t stride = layout == LAYOUT_STEPPED ? 2 : 1;
    for (int back = 1; back <= shape.rank; back++) {
        int d = shape.rank - (swaps && back <= 2 ? 3 - back : back);
        bool has_gap = layout == LAYOUT_STEPPED || (layout == LAYOUT_MISALIGNED && back == 1);
        strides[d] = layout == LAYOUT_EXPANDED && d == 0 ? 0 : stride;
        stride = stride * shape.dims[d] + has_gap;
    }
}

/* Its places are those of its memory, so that a reshape is a view where the library's is. */
static Value *expect_leaf(const Operands *in) {
    Oracle *oracle = in->oracle;
    const array *values = oracle->initial[in->id] =
        initial_values(oracle->recipe, in->step, oracle->point);
    int64_t strides[TJ_MAX_RANK] = {0};
    leaf_strides(values->shape, in->step->leaf.layouts[oracle->point], strides);
    array *places = array_new(TJ_I64, values->shape);
    for (int64_t i = 0; i < places->count; i++) {
        coordinates element = array_coordinates(places, i);
        for (int d = 0; d < places->shape.rank; d++)
            places->integer[i] += element.at[d] * strides[d];
    }

    int64_t span = places->count > 0 ? places->integer[places->count - 1] + 1 : 0;
    Value *leaf = value_in_new_store(values->dtype, places, span);
    for (int64_t i = 0; i < leaf->count; i++) {
        Element element = element_of(values, i);
        element.node = tape_node(oracle->arithmetic.tape, leaf->dtype);
        value_set(leaf, i, element);
    }
    return leaf;
}

const Operation op_input = {"input", .expect = expect_leaf};
const Operation op_capture = {"capture", .expect = expect_leaf};

static Value *new_number(tj_dtype dtype, double number) {
    Value *value = value_new(dtype, (extents){.rank = 0});
    value->is_number = true;
    value_set(value, 0,
              is_floating(dtype) ? exact_real(number) : exact_integer((int64_t)number, dtype));
    return value;
}

static Value *expect_number(const Operands *in) {
    return new_number(in->step->dtype, in->step->number);
}

static tj_tensor *run_number(const Tensors *in) {
    double number = in->step->number;
    return is_floating(in->step->dtype) ? tj_number_float(number) : tj_number_int((int64_t)number);
}

OPERATION(number, 0);

static Value *expect_size(const Operands *in) {
    return new_number(TJ_I64, (double)in->x->shape.dims[in->step->dim]);
}

static tj_tensor *run_size(const Tensors *in) {
    return tj_number_size(tj_dim(in->x, in->step->dim));
}

OPERATION(size, 1, .has_dim = true);

/* Of ints[0], in the operand's shape. */
static Value *expect_full(const Operands *in) {
    Value *number = new_number(TJ_I64, (double)in->step->ints[0]);
    return value_copy(
        value_expanded(oracle_cast(in->oracle, number, in->step->dtype), in->x->shape));
}

static tj_tensor *run_full(const Tensors *in) {
    return tj_full(tj_shape_of(in->x), in->step->ints[0], in->options);
}

OPERATION(full, 1);

static Value *expect_arange(const Operands *in) {
    Value *y = value_new(TJ_I64, EXTENTS(in->x->shape.dims[in->step->dim]));
    for (int64_t i = 0; i < y->count; i++)
        value_set(y, i, exact_integer(i, TJ_I64));
    return oracle_cast(in->oracle, y, in->step->dtype);
}

static tj_tensor *run_arange(const Tensors *in) {
    return tj_arange(0, tj_dim(in->x, in->step->dim), 1, in->options);
}

OPERATION(arange, 1, .has_dim = true);
