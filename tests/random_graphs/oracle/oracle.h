/* Evaluates a recipe at one point, a step at a time, without the library. */
#pragma once

#include "arithmetic.h"
#include "random_graphs/recipe.h"
#include "value.h"

typedef struct {
    const Recipe *recipe;
    Point point;
    Arithmetic arithmetic;
    bool is_valid;
    Value *values[MAX_STEPS + 1];
    array *initial[MAX_STEPS + 1]; /* what each leaf holds before a run */
} Oracle;

Oracle oracle_new(const Recipe *recipe, Point point);
/* The step's result, or NULL if the step is not valid here. It changes no value. */
Value *oracle_try(Oracle *oracle, int id);
/* Takes that result, and carries out the step's write. */
void oracle_accept(Oracle *oracle, int id, Value *result);
/* All steps. After an invalid one, only the leaves are made. */
Oracle oracle_of(const Recipe *recipe, Point point);

/* Whether a value of that shape is within the recipe's limits. */
bool oracle_allows(const Oracle *oracle, extents shape);
Value *oracle_cast(const Oracle *oracle, Value *x, tj_dtype dtype);
