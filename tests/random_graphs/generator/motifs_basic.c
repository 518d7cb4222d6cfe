#include "motifs.h"

int any_dim(Builder *b, int x) {
    return pick(b, value_of(b, x)->shape.rank);
}

/* Zeros and ones are what the simplifier looks for. */
static int any_number(Builder *b, int x) {
    static const double reals[] = {0, -0.0, 1, 1, -1, 2, 0.5, 0.1, -1.7, 3};
    static const double integers[] = {0, 1, 1, 2, 3, 7};
    if (chance(b, 15))
        return ADD(b, size, {x}, .dim = any_dim(b, x));
    tj_dtype dtype = value_of(b, x)->dtype;
    return add_number(b, is_floating(dtype) ? PICK(b, reals) : PICK(b, integers), dtype);
}

static int any_operand(Builder *b, int x) {
    if (chance(b, 25))
        return any_number(b, x);
    if (chance(b, 6))
        return ADD(b, arange, {x}, .dim = value_of(b, x)->shape.rank - 1, .dtype = TJ_I32);
    return partner_for(b, form_of(b, x));
}

int add_mask_for(Builder *b, int x) {
    static const char *const comparisons[] = {"lt", "lt", "ge", "eq"};
    if (chance(b, 30))
        return value_like(b, form_of(b, x), TJ_BOOL);
    int other = any_operand(b, x);
    return add_binary(b, PICK(b, comparisons), x, other);
}

static int add_unary(Builder *b, int x, int destination) {
    static const char *const on_floats[] = {
        "neg",  "abs",     "square", "relu", "relu", "sign", "floor", "round", "exp",       "tanh",
        "tanh", "sigmoid", "erf",    "sin",  "gelu", "silu", "sqrt",  "log",   "reciprocal"};
    static const char *const on_integers[] = {"neg",  "abs",  "square",
                                              "relu", "sign", "bitwise_not"};
    bool is_float = is_floating(value_of(b, x)->dtype);
    const char *name = is_float ? PICK(b, on_floats) : PICK(b, on_integers);
    return ADD(b, unary, {x}, .function = function_named(name), .destination = destination);
}

static int add_where(Builder *b, int x, int destination) {
    int mask = add_mask_for(b, x);
    int other = any_operand(b, x);
    return chance(b, 50) ? ADD(b, where, {mask, x, other}, .destination = destination)
                         : ADD(b, where, {mask, other, x}, .destination = destination);
}

int add_elementwise_into(Builder *b, int x, int destination) {
    static const char *const usual[] = {"add", "add", "add", "sub",     "sub",    "mul",
                                        "mul", "mul", "div", "maximum", "minimum"};
    static const char *const on_integers[] = {"remainder", "floor_divide", "bitwise_and",
                                              "bitwise_xor"};
    int kind = pick(b, 10);
    if (kind < 3)
        return add_unary(b, x, destination);
    if (kind == 3)
        return add_where(b, x, destination);
    bool is_unusual = chance(b, is_floating(value_of(b, x)->dtype) ? 3 : 40);
    const Function *function = function_named(is_unusual ? PICK(b, on_integers) : PICK(b, usual));
    int other = any_operand(b, x);
    return chance(b, 70)
               ? ADD(b, binary, {x, other}, .function = function, .destination = destination)
               : ADD(b, binary, {other, x}, .function = function, .destination = destination);
}

int add_elementwise(Builder *b, int x) {
    if (chance(b, 92))
        return add_elementwise_into(b, x, 0);
    int column = ADD(b, unsqueeze, {x}, .dim = value_of(b, x)->shape.rank);
    int row = value_like(b, FORM(any_length(b)), value_of(b, x)->dtype);
    return add_binary(b, chance(b, 50) ? "mul" : "sub", column, row);
}

int add_cast(Builder *b, int x) {
    int narrowed = ADD(b, cast, {x}, .dtype = any_dtype(b));
    return chance(b, 50) ? narrowed : ADD(b, cast, {narrowed}, .dtype = value_of(b, x)->dtype);
}

static int add_slice(Builder *b, int x, int dim) {
    static const int64_t slices[][3] = {{1, TJ_END, 1}, {0, -1, 1},     {1, -1, 1}, {0, TJ_END, 2},
                                        {1, TJ_END, 2}, {2, TJ_END, 3}, {0, 2, 1},  {-2, TJ_END, 1},
                                        {0, TJ_END, 1}, {1, 9, 1}};
    const int64_t *slice = PICK(b, slices);
    return ADD(b, slice, {x}, .dim = dim, .ints = {slice[0], slice[1], slice[2]});
}

/* To the shape that another order of its dimensions has, so that indices need divisions. */
static int add_reshape(Builder *b, int x, int dim) {
    int turned = ADD(b, transpose, {x}, .dim = dim, .ints = {any_dim(b, x)});
    return chance(b, 50) ? ADD(b, reshape_as, {turned, x}) : ADD(b, reshape_as, {x, turned});
}

static int add_expansion(Builder *b, int x, int dim) {
    int part = chance(b, 50) ? partner_for(b, form_of(b, x))
                             : ADD(b, slice, {x}, .dim = dim, .ints = {0, 1, 1});
    return ADD(b, expand_as, {part, x});
}

/* An input, or a count that each replay must measure. */
static int add_position(Builder *b) {
    if (chance(b, 70))
        return value_like(b, (Form){.rank = 0}, TJ_I64);
    int mask = add_mask_for(b, any_value(b));
    return ADD(b, sum, {mask}, .ints = {(1 << value_of(b, mask)->shape.rank) - 1});
}

int add_view(Builder *b, int x) {
    int dim = any_dim(b, x);
    switch (pick(b, 20)) {
    case 0:
        return ADD(b, half, {x}, .dim = dim, .ints = {pick(b, 2)});
    case 1:
        return ADD(b, select, {x}, .dim = dim, .ints = {pick(b, 2) - 1});
    case 2:
        return ADD(b, unsqueeze, {x}, .dim = dim + pick(b, 2));
    case 3:
        return chance(b, 30) ? ADD(b, squeeze, {x}, .dim = dim) : ADD(b, detach, {x});
    case 4:
        return add_expansion(b, x, dim);
    case 5:
    case 6:
        return ADD(b, flatten, {x}, .dim = dim);
    case 7:
        return add_reshape(b, x, dim);
    case 8:
        return ADD(b, contiguous, {x});
    case 9:
    case 10:
    case 11:
    case 12:
        return ADD(b, transpose, {x}, .dim = dim, .ints = {any_dim(b, x)});
    case 13:
        return ADD(b, half_at, {x, add_position(b)}, .dim = dim);
    case 14:
        return ADD(b, diagonal, {x});
    default:
        return add_slice(b, x, dim);
    }
}

static int add_cat(Builder *b, int x, int dim) {
    Form form = form_of(b, x);
    form.dims[dim] = chance(b, 50) ? form.dims[dim] : any_length(b);
    int other = chance(b, 40) ? add_slice(b, x, dim) : value_like(b, form, value_of(b, x)->dtype);
    int third = chance(b, 25) ? x : 0;
    return chance(b, 50) ? ADD(b, cat, {x, other, third}, .dim = dim)
                         : ADD(b, cat, {other, x, third}, .dim = dim);
}

int add_copy(Builder *b, int x) {
    int dim = any_dim(b, x);
    int amount = pick(b, 5) - 1;
    switch (pick(b, 12)) {
    case 0:
        return ADD(b, flip, {x}, .dim = dim);
    case 1:
        return ADD(b, roll, {x}, .dim = dim, .ints = {amount});
    case 2:
        return ADD(b, repeat_interleave, {x}, .dim = dim);
    case 3:
        return ADD(b, pad, {x}, .dim = dim, .ints = {amount, pick(b, 4) - 1});
    case 4:
        return ADD(b, tril, {x}, .ints = {amount});
    case 5:
        return ADD(b, full, {x}, .ints = {pick(b, 3)}, .dtype = value_of(b, x)->dtype);
    case 6:
    case 7:
    case 8:
        return ADD(b, clone, {x});
    default:
        return add_cat(b, x, dim);
    }
}

int add_reduction(Builder *b, int x) {
    static const Operation *const reductions[] = {&op_sum,  &op_sum,     &op_sum,     &op_mean,
                                                  &op_mean, &op_extreme, &op_extreme, &op_argmax};
    int rank = value_of(b, x)->shape.rank;
    int dim = any_dim(b, x);
    if (chance(b, 10))
        return chance(b, 70) ? ADD(b, cumsum, {x}, .dim = dim)
                             : ADD(b, sort, {x}, .dim = dim, .ints = {pick(b, 2)});
    Step step = {PICK(b, reductions), .operands = {x}};
    step.ints[0] = 1 << dim | (chance(b, 30) ? pick(b, 1 << rank) : 0);
    step.ints[1] = chance(b, 60);
    step.ints[2] = step.operation != &op_sum && step.operation != &op_mean && chance(b, 30);
    int reduced = add_step(b, step);
    if (!step.ints[1] || chance(b, 40))
        return reduced;
    return add_binary(b, chance(b, 50) ? "sub" : "mul", x, reduced);
}

int add_index(Builder *b, Form form) {
    return value_like(b, form, chance(b, 80) ? TJ_I64 : TJ_I32);
}

int add_gather(Builder *b, int x) {
    int dim = any_dim(b, x);
    Form form = form_of(b, x);
    form.dims[dim] = chance(b, 50) ? form.dims[dim] : any_length(b);
    if (chance(b, 10))
        return ADD(b, masked_select, {x, add_mask_for(b, x)});
    if (chance(b, 40))
        return ADD(b, gather, {x, add_index(b, form)}, .dim = dim);
    int index = chance(b, 70) ? add_index(b, FORM(form.dims[dim]))
                              : ADD(b, arange, {x}, .dim = any_dim(b, x), .dtype = TJ_I64);
    return ADD(b, index_select, {x, index}, .dim = dim);
}

int add_branch(Builder *b, int x) {
    int dim = any_dim(b, x);
    if (chance(b, 30))
        return ADD(b, branch_on_size, {x}, .dim = dim, .ints = {pick(b, 4)});
    int watched = any_value(b);
    int limit = add_number(b, 0, TJ_I64);
    return ADD(b, branch_on_value, {x, add_binary(b, "lt", limit, watched)});
}
