#include "motifs.h"

/* x[1:] and x[:-1], one written from the other. */
static int add_shifted_write(Builder *b, int x) {
    int dim = any_dim(b, x);
    int parts[2];
    parts[0] = ADD(b, slice, {x}, .dim = dim, .ints = {1, TJ_END, 1});
    parts[1] = ADD(b, slice, {x}, .dim = dim, .ints = {0, -1, 1});
    int side = pick(b, 2);
    if (chance(b, 50))
        return ADD(b, copy, {parts[!side]}, .destination = parts[side]);
    return ADD(b, binary, {parts[side], parts[!side]}, .function = function_named("add"),
               .destination = parts[side]);
}

static int add_product_into(Builder *b, int x) {
    Form form = form_of(b, x);
    if (form.rank == 0)
        return 0;
    Length columns = form.dims[form.rank - 1];
    int square = value_like(b, FORM(columns, columns), value_of(b, x)->dtype);
    return ADD(b, matmul, {x, square}, .destination = x);
}

static int add_whole_write(Builder *b, int x) {
    int kind = pick(b, 20);
    if (kind < 8)
        return add_elementwise_into(b, x, x);
    if (kind < 10)
        return add_elementwise_into(b, value_like(b, form_of(b, x), value_of(b, x)->dtype), x);
    if (kind < 13)
        return ADD(b, copy, {partner_for(b, form_of(b, x))}, .destination = x);
    if (kind < 14)
        return ADD(b, copy, {add_number(b, pick(b, 3), TJ_I64)}, .destination = x);
    if (kind < 16)
        return add_shifted_write(b, x);
    if (kind < 17)
        return b->recipe->may_regroup || !recipe_uses(b->recipe, &op_softmax)
                   ? add_product_into(b, x)
                   : 0;
    /* From a rearrangement or a reduction of itself, which no kernel may store as it goes. */
    int source = kind < 18 ? add_view(b, x) : kind < 19 ? add_copy(b, x) : add_reduction(b, x);
    if (chance(b, 50))
        return ADD(b, copy, {source}, .destination = x);
    return ADD(b, binary, {x, source}, .function = function_named("sub"), .destination = x);
}

/* A gradient needs leaves that keep their values. */
static int writable(Builder *b, int x) {
    for (int id = 1; id <= b->recipe->last_step && b->recipe->differentiates; id++) {
        if (is_leaf(&b->recipe->steps[id]) && value_of(b, id)->store == value_of(b, x)->store)
            return ADD(b, clone, {x});
    }
    return x;
}

int add_write(Builder *b, int x) {
    int base = x = b->writes ? writable(b, x) : 0;
    while (x && chance(b, 45))
        x = add_view(b, x);
    int written = x ? add_whole_write(b, x) : 0;
    return written && base != x ? base : written;
}

int add_scatter(Builder *b, int x) {
    bool is_in_place = b->writes && chance(b, 70);
    x = is_in_place ? writable(b, x) : x;
    int dim = any_dim(b, x);
    Form form = form_of(b, x);
    form.dims[dim] = chance(b, 50) ? form.dims[dim] : any_length(b);
    bool is_elementwise = chance(b, 40);
    Step step = {is_elementwise ? &op_scatter : &op_index_copy, .operands = {x}, .dim = dim};
    step.operands[1] = add_index(b, is_elementwise ? form : FORM(form.dims[dim]));
    step.operands[2] = value_like(b, form, value_of(b, x)->dtype);
    step.ints[0] = value_of(b, x)->dtype != TJ_BOOL && chance(b, 50);
    step.destination = is_in_place ? x : 0;
    return add_step(b, step);
}

static int add_loss(Builder *b, int x) {
    int rank = value_of(b, x)->shape.rank;
    int weights = chance(b, 50) ? x : partner_for(b, form_of(b, x));
    int terms = chance(b, 85) ? add_binary(b, "mul", x, weights) : x;
    return rank == 0 ? terms : ADD(b, sum, {terms}, .ints = {(1 << rank) - 1});
}

/* Gradients by some of the leaves, the first above all, and at times an update of one. */
int add_gradient_step(Builder *b, int x) {
    int last_leaf = b->recipe->last_step;
    int loss = add_loss(b, x);
    int target = 0;
    int gradient = 0;
    for (int id = 1, count = 0; id <= last_leaf && count < 2; id++) {
        int next = id == 1 || chance(b, 50) ? ADD(b, gradient, {loss, id}) : 0;
        target = next ? id : target;
        gradient = next ? next : gradient;
        count += next != 0;
    }
    if (!gradient || chance(b, 75))
        return gradient;
    int change = add_binary(b, "mul", gradient, add_number(b, 0.5, TJ_F32));
    return ADD(b, binary, {target, change}, .function = function_named("sub"),
               .destination = target);
}
