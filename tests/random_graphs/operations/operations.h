/* What a step can do. Each operation is a call of the library and the oracle's form of that call.
 */
#pragma once

#include "random_graphs/oracle/oracle.h"

typedef struct {
    Oracle *oracle;
    const Step *step;
    int id;
    Value *x; /* the first operand */
    Value *values[MAX_STEP_OPERANDS];
} Operands;

typedef struct {
    const Step *step;
    tj_options options; /* the step's dtype, on the device under test */
    tj_tensor *x;
    tj_tensor *tensors[MAX_STEP_OPERANDS]; /* TJ_NONE where there is none */
    tj_tensor *destination;                /* or NULL */
} Tensors;

struct Operation {
    const char *name;
    /* NULL if the operands do not suit it. The oracle itself writes the result to a destination. */
    Value *(*expect)(const Operands *in);
    tj_tensor *(*run)(const Tensors *in);
    int operand_count;        /* that it needs */
    bool has_dim;             /* of its first operand */
    unsigned number_operands; /* a bit for each that may be a number */
};

#define OPERATION(name_, ...)                                                                      \
    const Operation op_##name_ = {#name_, expect_##name_, run_##name_, .operand_count = __VA_ARGS__}

/* sources.c. The caller of a model supplies the leaves, so those two have no `run`. */
extern const Operation op_input, op_capture, op_number, op_size, op_full, op_arange;
/* views.c */
extern const Operation op_slice, op_half, op_half_at, op_diagonal, op_select, op_transpose,
    op_unsqueeze, op_squeeze, op_expand_as, op_flatten, op_reshape_as, op_contiguous, op_detach;
/* copies.c */
extern const Operation op_clone, op_copy, op_cat, op_flip, op_roll, op_repeat_interleave, op_pad,
    op_tril;
/* elementwise.c */
extern const Operation op_unary, op_binary, op_where, op_cast;
/* reductions.c. ints[0] has a bit for each dimension, and ints[1] keeps them. */
extern const Operation op_sum, op_mean, op_extreme, op_argmax, op_cumsum, op_sort;
/* layers.c */
extern const Operation op_softmax, op_layer_norm, op_attention;
/* products.c */
extern const Operation op_matmul, op_linear, op_conv2d;
/* indexing.c. An index may hold any integers: it is first brought into range. */
extern const Operation op_gather, op_index_select, op_scatter, op_index_copy, op_masked_select;
/* tracing.c */
extern const Operation op_gradient, op_branch_on_value, op_branch_on_size;

enum {
    ON_FLOATS = 1,
    ON_INTEGERS = 2,
    ON_BOOLS = 4,
    ON_NUMBERS = ON_FLOATS | ON_INTEGERS
};

struct Function {
    const char *name;
    tj_tensor *(*unary)(tj_tensor *x);
    tj_tensor *(*unary_out)(tj_tensor *out, tj_tensor *x);
    tj_tensor *(*binary)(tj_tensor *a, tj_tensor *b);
    tj_tensor *(*binary_out)(tj_tensor *out, tj_tensor *a, tj_tensor *b);
    unsigned domain;
    Accuracy accuracy;
    bool compares;
    bool divides_integers;
    bool keeps_numbers_precise; /* beside a narrow float */
    bool scales;                /* and so does a second operand of rank 0 */
};

const Function *function_named(const char *name);

/* Where a leaf's elements lie, counted from its first. */
void leaf_strides(extents shape, memory_layout layout, int64_t *strides);
/* A view with the reduced dimensions last. */
Value *reduced_last(const Value *x, int64_t dim_bits);
/* In the operands' dtype, which must be the same. The bias may be NULL. */
Value *expect_product(const Oracle *oracle, Value *a, Value *b, Value *bias);
