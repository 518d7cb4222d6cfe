#include "oracle.h"

#include "random_graphs/operations/operations.h"

Oracle oracle_new(const Recipe *recipe, Point point) {
    Arithmetic arithmetic = {recipe->differentiates ? tape_new() : NULL, recipe->may_regroup};
    return (Oracle){recipe, point, arithmetic, .is_valid = true};
}

bool oracle_allows(const Oracle *oracle, extents shape) {
    return count_of(shape) <= oracle->recipe->most_elements;
}

Value *oracle_cast(const Oracle *oracle, Value *x, tj_dtype dtype) {
    if (x->dtype == dtype)
        return x;
    Value *y = value_new(dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        value_set(y, i, convert_element(&oracle->arithmetic, value_at(x, i), x->dtype, dtype));
    return y;
}

static int kind_of(tj_dtype dtype) {
    return is_floating(dtype) ? 2 : dtype != TJ_BOOL;
}

static bool can_take(const Value *destination, const Value *result) {
    return !destination->is_number && same_extents(destination->shape, result->shape) &&
           kind_of(destination->dtype) >= kind_of(result->dtype) &&
           !value_overlaps_itself(destination);
}

Value *oracle_try(Oracle *oracle, int id) {
    const Step *step = &oracle->recipe->steps[id];
    const Operation *operation = step->operation;
    Operands in = {oracle, step, .id = id};
    for (int i = 0; i < MAX_STEP_OPERANDS; i++) {
        in.values[i] = oracle->values[step->operands[i]];
        if (i < operation->operand_count && !in.values[i])
            return NULL;
        if (in.values[i] && in.values[i]->is_number && !(operation->number_operands >> i & 1))
            return NULL;
    }
    in.x = in.values[0];
    if (operation->has_dim && (!in.x || step->dim < 0 || step->dim >= in.x->shape.rank))
        return NULL;
    Value *result = operation->expect(&in);
    if (result && step->destination && !can_take(oracle->values[step->destination], result))
        return NULL;
    return result;
}

void oracle_accept(Oracle *oracle, int id, Value *result) {
    Value *destination = oracle->values[oracle->recipe->steps[id].destination];
    oracle->values[id] = destination ? destination : result;
    if (!destination)
        return;
    const Value *source = oracle_cast(oracle, result, destination->dtype);
    for (int64_t i = 0; i < source->count; i++)
        value_set(destination, i, value_at(source, i));
    destination->store->is_written = true;
}

Oracle oracle_of(const Recipe *recipe, Point point) {
    Oracle oracle = oracle_new(recipe, point);
    for (int id = 1; id <= recipe->last_step; id++) {
        const Step *step = &recipe->steps[id];
        if (!step->operation || !(oracle.is_valid || is_leaf(step)))
            continue;
        Value *result = oracle_try(&oracle, id);
        oracle.is_valid &= result != NULL;
        if (result)
            oracle_accept(&oracle, id, result);
    }
    return oracle;
}
