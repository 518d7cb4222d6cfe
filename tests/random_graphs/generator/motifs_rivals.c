/* Steps that compete for one piece of memory, which chance alone seldom brings together. */
#include "motifs.h"

static int add_twin_of(Builder *b, int x) {
    return add_leaf(b, form_of(b, x), value_of(b, x)->dtype);
}

/* Only one of the two targets can be where the value is computed. */
static int add_two_writes_of_one_value(Builder *b, int x) {
    int value = add_binary(b, "add", x, x);
    int first = add_twin_of(b, value);
    int second = add_twin_of(b, value);
    if (!first || !second || !ADD(b, copy, {value}, .destination = first))
        return 0;
    ADD(b, copy, {value}, .destination = second); /* a motif that has written cannot fail */
    return x;
}

static int add_patched_copy(Builder *b, int base, int dim) {
    int index = add_index(b, FORM(fixed_length(1)));
    Form form = form_of(b, base);
    form.dims[dim] = fixed_length(1);
    int part = value_like(b, form, value_of(b, base)->dtype);
    return ADD(b, index_copy, {base, index, part}, .dim = dim);
}

/* Only one of the two can work in the base's memory, and neither if the base is a result. */
static int add_two_patches_of_one_base(Builder *b, int x) {
    int base = chance(b, 70) ? add_binary(b, "add", x, x) : add_view(b, add_copy(b, x));
    int first = add_patched_copy(b, base, any_dim(b, base));
    int second = first ? add_patched_copy(b, base, any_dim(b, base)) : 0;
    return chance(b, 70) ? add_binary(b, "add", first, second) : second;
}

/* Its elements move, so it must read them all before it stores any. */
static int add_scatter_of_itself(Builder *b, int x) {
    int dim = any_dim(b, x);
    int index = add_index(b, form_of(b, x));
    int source = x;
    if (chance(b, 60)) {
        int first = ADD(b, slice, {x}, .dim = dim, .ints = {0, 1, 1});
        source = add_binary(b, "add", first, add_twin_of(b, x));
    }
    return ADD(b, scatter, {x, index, source}, .dim = dim, .ints = {1}, .destination = x);
}

/* Each element is read all along the range of the sum that replaces it. */
static int add_sum_into_itself(Builder *b, int x) {
    int rank = value_of(b, x)->shape.rank;
    int column = ADD(b, unsqueeze, {x}, .dim = rank);
    int row = add_leaf(b, FORM(b->axes[0]), value_of(b, x)->dtype);
    int sum = ADD(b, sum, {add_binary(b, "mul", column, row)}, .ints = {1 << rank});
    return ADD(b, copy, {sum}, .destination = x);
}

/* The condition is as often false as true, and a refused replay must not have written. */
static int add_write_before_a_guard(Builder *b, int x) {
    int watched = chance(b, 50) ? x : any_value(b);
    int rank = value_of(b, watched)->shape.rank;
    int written = add_write(b, x);
    if (!written)
        return 0;
    int total = rank == 0 ? watched : ADD(b, sum, {watched}, .ints = {(1 << rank) - 1});
    int condition = add_binary(b, "lt", add_number(b, 0, TJ_I64), total);
    int branch = ADD(b, branch_on_value, {written, condition});
    return branch ? branch : written;
}

int add_rivals(Builder *b, int x) {
    static Motif *const rivals[] = {add_two_writes_of_one_value, add_two_patches_of_one_base,
                                    add_scatter_of_itself, add_sum_into_itself,
                                    add_write_before_a_guard};
    return PICK(b, rivals)(b, x);
}
