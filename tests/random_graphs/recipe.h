/* A recipe is a random model as data, with the sizes at which it is tried. It can be evaluated
 * naively, run eagerly, traced, and shrunk. */
#pragma once

#include <stdio.h>

#include "support/transfer.h"

/* The sets of input sizes. The model is valid at each one before the last. */
typedef enum {
    POINT_TRACED,
    POINT_SMALL,
    POINT_WIDE,
    POINT_EDGE,  /* has a size of 0 or 1 */
    POINT_STRAY, /* one size breaks ranks, as no guard may overlook */
    POINT_COUNT
} Point;

enum {
    MAX_STEPS = 64,
    MAX_STEP_OPERANDS = 4,
    MAX_RESULTS = 4
};

typedef struct Operation Operation;
typedef struct Function Function;

/* An input or a capture. */
typedef struct {
    uint64_t seed; /* of its values */
    extents shapes[POINT_COUNT];
    memory_layout layouts[POINT_COUNT];
} Leaf;

/* Steps are numbered from 1, so that 0 stands for an operand that is left out. */
typedef struct {
    const Operation *operation; /* NULL once shrinking has removed the step */
    int operands[MAX_STEP_OPERANDS];
    int destination; /* which the result is written into */
    const Function *function;
    int dim;
    int64_t ints[3];
    double number;
    tj_dtype dtype;
    Leaf leaf;
} Step;

typedef struct {
    uint64_t seed;
    Step steps[MAX_STEPS + 1];
    int last_step;
    int results[MAX_RESULTS];
    int result_count;
    bool skips[POINT_COUNT];
    int64_t most_elements; /* of one value */
    int threads;
    bool freezes;
    bool pins;           /* the first size of an input that is the same at every point */
    bool differentiates; /* so the oracle keeps a tape */
    bool may_regroup;    /* freezing and attention round at other places than the model does */
    bool has_fine_values;
    bool has_special_values;
} Recipe;

bool is_input(const Step *step);
bool is_capture(const Step *step);
bool is_leaf(const Step *step);
bool recipe_uses(const Recipe *recipe, const Operation *operation);

const char *point_name(Point point);
void print_recipe(FILE *file, const Recipe *recipe);

/* A number below the limit, from a state that any seed may start. */
uint64_t random_below(uint64_t *state, uint64_t limit);
