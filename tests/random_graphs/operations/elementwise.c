/* Steps that broadcast and promote. */
#include <math.h>
#include <string.h>

#include "operations.h"

#define UNARY(name_, domain_, ...)                                                                 \
    {                                                                                              \
        #name_, .unary = tj_##name_, .unary_out = tj_##name_##_out, .domain = domain_,             \
            .accuracy = {                                                                          \
                #name_,                                                                            \
                .behaviour = __VA_ARGS__                                                           \
            }                                                                                      \
    }
#define BINARY(name_, ...)                                                                         \
    {#name_, .binary = tj_##name_, .binary_out = tj_##name_##_out, .accuracy.name = #name_,        \
     .domain = __VA_ARGS__}

static const Function functions[] = {
    UNARY(neg, ON_NUMBERS, MONOTONIC),
    UNARY(abs, ON_NUMBERS, TURNS),
    UNARY(square, ON_NUMBERS, TURNS),
    UNARY(relu, ON_NUMBERS, MONOTONIC, .has_either_zero = true),
    UNARY(sign, ON_NUMBERS, STEPS, .has_either_zero = true),
    UNARY(floor, ON_FLOATS, STEPS),
    UNARY(round, ON_FLOATS, STEPS),
    UNARY(sqrt, ON_FLOATS, MONOTONIC),
    UNARY(reciprocal, ON_FLOATS, DIVIDES),
    UNARY(exp, ON_FLOATS, MONOTONIC, .ulps = 4),
    UNARY(log, ON_FLOATS, MONOTONIC, .ulps = 4),
    UNARY(tanh, ON_FLOATS, MONOTONIC, .ulps = 5),
    UNARY(sigmoid, ON_FLOATS, MONOTONIC, .ulps = 6),
    UNARY(erf, ON_FLOATS, MONOTONIC, .ulps = 5),
    UNARY(sin, ON_FLOATS, TURNS, .ulps = 5),
    UNARY(gelu, ON_FLOATS, TURNS, .ulps = 8),
    UNARY(silu, ON_FLOATS, TURNS, .ulps = 8),
    UNARY(bitwise_not, ON_INTEGERS | ON_BOOLS, JUMPS),
    BINARY(add, ON_NUMBERS | ON_BOOLS, .keeps_numbers_precise = true),
    BINARY(sub, ON_NUMBERS, .keeps_numbers_precise = true),
    BINARY(mul, ON_NUMBERS | ON_BOOLS, .keeps_numbers_precise = true, .scales = true),
    BINARY(div, ON_FLOATS, .accuracy.behaviour = DIVIDES, .keeps_numbers_precise = true,
           .scales = true),
    BINARY(maximum, ON_NUMBERS | ON_BOOLS, .accuracy.has_either_zero = true),
    BINARY(minimum, ON_NUMBERS | ON_BOOLS, .accuracy.has_either_zero = true),
    BINARY(remainder, ON_NUMBERS, .accuracy.behaviour = JUMPS, .accuracy.has_either_zero = true,
           .divides_integers = true),
    BINARY(floor_divide, ON_INTEGERS, .divides_integers = true),
    BINARY(bitwise_and, ON_INTEGERS | ON_BOOLS),
    BINARY(bitwise_xor, ON_INTEGERS | ON_BOOLS),
    BINARY(lt, ON_NUMBERS | ON_BOOLS, .compares = true),
    BINARY(ge, ON_NUMBERS | ON_BOOLS, .compares = true),
    BINARY(eq, ON_NUMBERS | ON_BOOLS, .compares = true),
};

const Function *function_named(const char *name) {
    size_t i = 0;
    while (i + 1 < COUNT_OF(functions) && strcmp(functions[i].name, name) != 0)
        i++;
    assert_string_equal(functions[i].name, name);
    return &functions[i];
}

static bool takes(const Function *function, tj_dtype dtype) {
    return function->domain & (is_floating(dtype) ? ON_FLOATS
                               : dtype == TJ_BOOL ? ON_BOOLS
                                                  : ON_INTEGERS);
}

static array *lower_bounds(const Value *x) {
    array *bounds = array_new(x->dtype, EXTENTS(x->count));
    for (int64_t i = 0; i < x->count; i++) {
        if (bounds->integer)
            array_set_integer(bounds, i, value_at(x, i).integer);
        else
            bounds->real[i] = value_at(x, i).low;
    }
    return bounds;
}

/* Integers and bools, from the naive evaluator. A comparison of ranges that meet is unknown. */
static Value *exact_result(const array *result, const Value *a, const Value *b) {
    Value *y = value_new(result->dtype, a->shape);
    for (int64_t i = 0; i < y->count; i++) {
        Element left = value_at(a, i);
        Element right = value_at(b, i);
        bool are_apart = left.high < right.low || right.high < left.low;
        Element element = element_of(result, i);
        element.is_unknown = left.is_unknown || right.is_unknown ||
                             !(are_apart || (is_exact(left) && is_exact(right)));
        element.is_reordered = left.is_reordered || right.is_reordered;
        value_set(y, i, element);
    }
    return y;
}

static Value *real_result(const Operands *in, const Value *a, const Value *b, tj_dtype dtype) {
    Formula formula = formula_of(in->step->function->accuracy);
    const Arithmetic *arithmetic = &in->oracle->arithmetic;
    Value *y = value_new(dtype, a->shape);
    for (int64_t i = 0; i < y->count; i++)
        value_set(y, i, apply_formula(arithmetic, &formula, value_at(a, i), value_at(b, i), dtype));
    return y;
}

static Value *expect_unary(const Operands *in) {
    const Function *function = in->step->function;
    if (!takes(function, in->x->dtype))
        return NULL;
    if (is_floating(in->x->dtype))
        return real_result(in, in->x, in->x, in->x->dtype);
    return exact_result(naive_unary(function->name, lower_bounds(in->x)), in->x, in->x);
}

static tj_tensor *run_unary(const Tensors *in) {
    const Function *function = in->step->function;
    return in->destination ? function->unary_out(in->destination, in->x) : function->unary(in->x);
}

OPERATION(unary, 1);

static tj_dtype promoted(const Value *a, const Value *b) {
    array left = {a->dtype, a->shape, .is_number = a->is_number};
    array right = {b->dtype, b->shape, .is_number = b->is_number};
    return naive_result_type((array *[]){&left, &right}, 2);
}

static bool find_common_shape(const Operands *in, int count, extents *shape) {
    *shape = in->x->shape;
    for (int i = 1; i < count; i++)
        *shape = naive_broadcast_shape(*shape, in->values[i]->shape);
    bool fits = oracle_allows(in->oracle, *shape);
    for (int i = 0; i < count; i++)
        fits = fits && broadcasts_to(in->values[i]->shape, *shape);
    return fits;
}

static bool may_hold_zero(const Value *x) {
    for (int64_t i = 0; i < x->count; i++) {
        if (value_at(x, i).is_unknown || value_at(x, i).integer == 0)
            return true;
    }
    return false;
}

static Value *binary_operand(const Operands *in, int side, tj_dtype dtype, extents shape) {
    const Function *function = in->step->function;
    Value *x = in->values[side];
    bool stays_precise = (x->is_number && function->keeps_numbers_precise) ||
                         (side == 1 && function->scales && x->shape.rank == 0);
    x = oracle_cast(in->oracle, x, stays_precise ? working_dtype(dtype) : dtype);
    return value_expanded(x, shape);
}

static Value *expect_binary(const Operands *in) {
    const Function *function = in->step->function;
    tj_dtype dtype = promoted(in->x, in->values[1]);
    bool has_bool = in->x->dtype == TJ_BOOL || in->values[1]->dtype == TJ_BOOL;
    extents shape;
    if (!takes(function, dtype) || (has_bool && !takes(function, TJ_BOOL)) ||
        (in->x->is_number && in->values[1]->is_number) || !find_common_shape(in, 2, &shape))
        return NULL;
    Value *a = binary_operand(in, 0, dtype, shape);
    Value *b = binary_operand(in, 1, dtype, shape);
    if (is_floating(dtype) && !function->compares)
        return real_result(in, a, b, dtype);
    if (function->divides_integers && may_hold_zero(b))
        return NULL;
    return exact_result(naive_binary(function->name, lower_bounds(a), lower_bounds(b)), a, b);
}

static tj_tensor *run_binary(const Tensors *in) {
    const Function *function = in->step->function;
    return in->destination ? function->binary_out(in->destination, in->x, in->tensors[1])
                           : function->binary(in->x, in->tensors[1]);
}

OPERATION(binary, 2, .number_operands = 3);

static Element chosen(Tape *tape, Element condition, Element a, Element b, tj_dtype dtype) {
    Element y = condition.integer ? a : b;
    if (condition.is_unknown) {
        y = (Element){.is_unknown = true};
        tape_link(tape, &y.node, dtype, a, SLOPE_OF_A_TIE);
        tape_link(tape, &y.node, dtype, b, SLOPE_OF_A_TIE);
    }
    y.is_reordered |= condition.is_reordered;
    return y;
}

static Value *expect_where(const Operands *in) {
    extents shape;
    if (in->x->dtype != TJ_BOOL || !find_common_shape(in, 3, &shape))
        return NULL;
    tj_dtype dtype = promoted(in->values[1], in->values[2]);
    const Value *condition = value_expanded(in->x, shape);
    const Value *a = value_expanded(oracle_cast(in->oracle, in->values[1], dtype), shape);
    const Value *b = value_expanded(oracle_cast(in->oracle, in->values[2], dtype), shape);
    Tape *tape = in->oracle->arithmetic.tape;
    Value *y = value_new(dtype, shape);
    for (int64_t i = 0; i < y->count; i++)
        value_set(y, i,
                  chosen(tape, value_at(condition, i), value_at(a, i), value_at(b, i), dtype));
    return y;
}

static tj_tensor *run_where(const Tensors *in) {
    return in->destination ? tj_where_out(in->destination, in->x, in->tensors[1], in->tensors[2])
                           : tj_where(in->x, in->tensors[1], in->tensors[2]);
}

OPERATION(where, 3, .number_operands = 6);

static Value *expect_cast(const Operands *in) {
    return oracle_cast(in->oracle, in->x, in->step->dtype);
}

static tj_tensor *run_cast(const Tensors *in) {
    return tj_cast(in->x, in->step->dtype);
}

OPERATION(cast, 1);
