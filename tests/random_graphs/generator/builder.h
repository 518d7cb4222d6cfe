/* Builds a recipe by trial: the oracle evaluates each proposed step at every point but the stray
 * one, and a step that is invalid at any of them is turned down. */
#pragma once

#include "random_graphs/operations/operations.h"

/* One size, at each of those points. */
typedef struct {
    int64_t at[POINT_STRAY];
} Length;

typedef struct {
    int rank;
    Length dims[TJ_MAX_RANK];
} Form;

#define FORM(...) ((Form){(int)COUNT_OF(((Length[]){__VA_ARGS__})), {__VA_ARGS__}})

enum {
    AXIS_COUNT = 3
};

typedef struct {
    Recipe *recipe;
    Oracle *oracles;
    uint64_t random;
    Length axes[AXIS_COUNT];
    tj_dtype dtype;          /* of most leaves */
    unsigned strided_points; /* a bit for each point where some inputs are not row-major */
    bool writes;
} Builder;

int pick(Builder *b, int limit);
bool chance(Builder *b, int percent);
#define PICK(b, items) ((items)[pick(b, (int)COUNT_OF(items))])

/* Gives the step's number, or 0. Since an operand of 0 is turned down too, calls can nest. */
int add_step(Builder *b, Step step);
#define ADD(b, name, ...) add_step(b, (Step){&op_##name, .operands = __VA_ARGS__})

/* A capture, if its sizes are fixed and the dice say so; or else an input. */
int add_leaf(Builder *b, Form form, tj_dtype dtype);
int add_number(Builder *b, double number, tj_dtype dtype);
int add_binary(Builder *b, const char *function, int left, int right);

Length fixed_length(int64_t length);
bool is_fixed(Length length);
Form form_of(const Builder *b, int id);
const Value *value_of(const Builder *b, int id);

tj_dtype any_dtype(Builder *b);
Length any_length(Builder *b);
/* Recent values are likelier, which makes chains as well as fans. */
int any_value(Builder *b);
/* A value of that form, or a new leaf. */
int value_like(Builder *b, Form form, tj_dtype dtype);
/* One of any dtype that broadcasts to the form. */
int partner_for(Builder *b, Form form);
