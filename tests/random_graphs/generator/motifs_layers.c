/* The patterns that have passes and kernels of their own. */
#include <math.h>

#include "motifs.h"

int add_normalization(Builder *b, int x) {
    /* Between two products, a softmax may become attention. */
    bool follows_product = recipe_uses(b->recipe, &op_matmul) || recipe_uses(b->recipe, &op_linear);
    if (chance(b, 30) || (follows_product && !b->recipe->may_regroup))
        return ADD(b, layer_norm, {x});
    int dim = any_dim(b, x);
    return ADD(b, softmax, {x}, .dim = dim, .ints = {chance(b, 25)});
}

static int as_matrix(Builder *b, int x) {
    return value_of(b, x)->shape.rank >= 2 ? x : ADD(b, unsqueeze, {x}, .dim = pick(b, 2));
}

static Length length_from_end(const Builder *b, int x, int back) {
    Form form = form_of(b, x);
    return form.rank >= back ? form.dims[form.rank - back] : fixed_length(1);
}

/* With the batch dimensions of x. */
static Form matrices_like(const Builder *b, int x, Length rows, Length columns) {
    Form form = form_of(b, x);
    form.rank = form.rank > 2 ? form.rank : 2;
    form.dims[form.rank - 2] = rows;
    form.dims[form.rank - 1] = columns;
    return form;
}

static int transposed(Builder *b, int x) {
    int rank = value_of(b, x)->shape.rank;
    return rank < 2 ? 0 : ADD(b, transpose, {x}, .dim = rank - 2, .ints = {rank - 1});
}

static int add_linear(Builder *b, int x, Length columns) {
    tj_dtype dtype = value_of(b, x)->dtype;
    int weight = value_like(b, FORM(columns, length_from_end(b, x, 1)), dtype);
    int bias = chance(b, 50) ? value_like(b, FORM(columns), dtype) : 0;
    return ADD(b, linear, {x, weight, bias});
}

int add_matmul(Builder *b, int x) {
    x = as_matrix(b, x);
    tj_dtype dtype = value_of(b, x)->dtype;
    Length depth = length_from_end(b, x, 1);
    Length other = any_length(b);
    switch (pick(b, 6)) {
    case 0:
        return add_linear(b, x, other);
    case 1:
        return ADD(b, matmul, {x, value_like(b, matrices_like(b, x, depth, other), dtype)});
    case 2:
        return ADD(b, matmul,
                   {x, transposed(b, value_like(b, matrices_like(b, x, other, depth), dtype))});
    case 3:
        return ADD(b, matmul, {value_like(b, FORM(other, length_from_end(b, x, 2)), dtype), x});
    default:
        return ADD(b, matmul, {x, value_like(b, FORM(depth, other), dtype)});
    }
}

/* What freezing folds into a weight. */
static int add_scale_and_shift(Builder *b, int x, Form channels) {
    static const char *const functions[] = {"mul", "add", "sub", "div"};
    while (x && chance(b, 55)) {
        int constant = chance(b, 75) ? add_leaf(b, channels, value_of(b, x)->dtype)
                                     : add_number(b, 0.3, TJ_F32);
        const char *function = PICK(b, functions);
        x = chance(b, 80) ? add_binary(b, function, x, constant)
                          : add_binary(b, function, constant, x);
    }
    return x;
}

static Length any_width(Builder *b) {
    static const int64_t widths[] = {1, 2, 3, 4, 7, 8, 9, 16, 17};
    return fixed_length(PICK(b, widths));
}

/* Layers of one operand, which freezing merges. */
int add_projections(Builder *b, int x) {
    x = as_matrix(b, x);
    int last = 0;
    for (int count = 1 + pick(b, 3); count > 0; count--) {
        Length width = any_width(b);
        last = add_scale_and_shift(b, add_linear(b, x, width), FORM(width));
    }
    return last;
}

static int add_score_mask(Builder *b, int scores) {
    int kind = pick(b, 5);
    if (kind == 0)
        return add_binary(b, "add", scores, partner_for(b, form_of(b, scores)));
    if (kind > 2)
        return scores;
    int mask = 0;
    if (kind == 1) {
        int everywhere = ADD(b, full, {scores}, .ints = {1}, .dtype = TJ_BOOL);
        mask = ADD(b, tril, {everywhere}, .ints = {pick(b, 3)});
    } else {
        mask = value_like(b, FORM(length_from_end(b, scores, 1)), TJ_BOOL);
    }
    int fill = add_number(b, chance(b, 70) ? -INFINITY : -10000, TJ_F32);
    return ADD(b, where, {mask, scores, fill});
}

static int add_written_attention(Builder *b, int queries, int keys, int values) {
    int scores = ADD(b, matmul, {queries, transposed(b, keys)});
    if (chance(b, 60))
        scores = add_binary(b, "mul", scores, add_number(b, 0.25, TJ_F32));
    scores = scores ? add_score_mask(b, scores) : 0;
    int weights = ADD(b, softmax, {scores}, .dim = value_of(b, scores)->shape.rank - 1);
    return ADD(b, matmul, {weights, values});
}

int add_attention(Builder *b, int x) {
    if (!b->recipe->may_regroup)
        return 0;
    x = as_matrix(b, x);
    tj_dtype dtype = value_of(b, x)->dtype;
    Length count = any_length(b);
    Length head = length_from_end(b, x, 1);
    int keys = value_like(b, matrices_like(b, x, count, head), dtype);
    Length width = chance(b, 70) ? head : any_length(b);
    int values = value_like(b, matrices_like(b, x, count, width), dtype);
    if (chance(b, 60))
        return add_written_attention(b, x, keys, values);
    bool is_causal = chance(b, 40);
    Form mask_form = FORM(length_from_end(b, x, 2), count);
    int mask = !is_causal && chance(b, 50) ? value_like(b, mask_form, dtype) : 0;
    return ADD(b, attention, {x, keys, values, mask}, .ints = {is_causal});
}

int add_convolution(Builder *b, int x) {
    Form image = form_of(b, x);
    if (image.rank != 3 || !is_fixed(image.dims[0])) {
        image = FORM(fixed_length(1 + pick(b, 4)), b->axes[0], b->axes[1]);
        x = add_leaf(b, image, b->dtype);
    }
    int64_t channels = image.dims[0].at[0];
    int64_t groups = chance(b, 25) && channels > 0 ? channels : 1;
    Length filters = groups > 1 ? image.dims[0] : any_width(b);
    Length height = fixed_length(1 + pick(b, 3));
    Length width = chance(b, 70) ? height : fixed_length(1 + pick(b, 3));
    tj_dtype dtype = value_of(b, x)->dtype;
    Step step = {&op_conv2d, .operands = {x}, .ints[2] = groups};
    step.operands[1] =
        add_leaf(b, FORM(filters, fixed_length(channels / groups), height, width), dtype);
    step.operands[2] = chance(b, 50) ? add_leaf(b, FORM(filters), dtype) : 0;
    step.ints[0] = chance(b, 70) ? 1 : 2;
    step.ints[1] = pick(b, 3);
    return add_scale_and_shift(b, add_step(b, step),
                               FORM(filters, fixed_length(1), fixed_length(1)));
}
