/* Arithmetic on elements: it carries their bounds along, and records their slopes. */
#pragma once

#include "tape.h"

typedef struct {
    Tape *tape;
    bool may_regroup;
} Arithmetic;

/* How a function behaves between the bounds of its operands. */
typedef enum {
    MONOTONIC,
    DIVIDES, /* monotonic on either side of 0 in its last operand */
    STEPS,   /* monotonic, with a gradient of 0 */
    TURNS,   /* continuous, and no steeper than a square */
    JUMPS
} Behaviour;

typedef struct {
    const char *name; /* in the naive evaluator */
    Behaviour behaviour;
    int ulps; /* by which the library may miss */
    bool has_either_zero;
} Accuracy;

typedef struct {
    Accuracy is;
    naive_real_form real;
    bool scales;
} Formula;

Formula formula_of(Accuracy accuracy);
/* Of floats. A unary formula ignores `b`. */
Element apply_formula(const Arithmetic *arithmetic, const Formula *formula, Element a, Element b,
                      tj_dtype dtype);
Element convert_element(const Arithmetic *arithmetic, Element x, tj_dtype from, tj_dtype to);

/* A sum in any order. It starts with only its first three fields set. */
typedef struct {
    const Arithmetic *arithmetic;
    tj_dtype dtype;
    bool is_by_index;
    long double low;
    long double high;
    double magnitude;
    int64_t count;
    bool is_inexact;
    Element flags; /* with the node, and the sum of integers */
} Total;

void add_term(Total *total, Element term);
void add_product(Total *total, Element a, Element b);
/* More terms may follow, as in a scan. */
Element total_so_far(const Total *total);
