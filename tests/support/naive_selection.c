/* Ops that pick elements by a rule: each place of the result says where it reads. */
#include "naive.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

array *naive_cycle(const array *x, int dim, int64_t length, int64_t first, double pace) {
    int64_t size = array_size(x, dim);
    array *index = array_new(TJ_I64, EXTENTS(length));
    for (int64_t i = 0; i < length; i++)
        array_set_integer(index, i, ((first + (int64_t)((double)i * pace)) % size + size) % size);
    return naive_take(x, dim, index);
}

array *naive_triangle(const array *x, int64_t diagonal, bool is_upper) {
    array *result = array_new(x->dtype, x->shape);
    int rank = x->shape.rank;
    for (int64_t i = 0; i < x->count; i++) {
        coordinates place = array_coordinates(x, i);
        int64_t above = place.at[rank - 1] - place.at[rank - 2];
        if (is_upper ? above >= diagonal : above <= diagonal)
            array_copy_element(result, i, x, i);
    }
    return result;
}

/* The result has the indices' shape where they stood if they are adjacent, or else in front. */
static int place_of_indices(array *const *indices, int count) {
    int first = 0;
    while (!indices[first])
        first++;
    for (int d = first + 1; d < count; d++) {
        if (indices[d] && !indices[d - 1])
            return 0;
    }
    return first;
}

array *naive_index(const array *x, array *const *given, int count) {
    array *indices[TJ_MAX_RANK] = {NULL};
    extents common = {0};
    for (int d = 0; d < count; d++)
        common = given[d] ? naive_broadcast_shape(common, given[d]->shape) : common;
    for (int d = 0; d < count; d++)
        indices[d] = given[d] ? naive_expand(given[d], common) : NULL;

    int at = place_of_indices(given, count);
    int moved_to[TJ_MAX_RANK] = {0};
    extents shape = {.rank = common.rank};
    memcpy(&shape.dims[at], common.dims, (size_t)common.rank * sizeof *common.dims);
    for (int d = 0, whole = 0; d < x->shape.rank; d++) {
        if (!indices[d]) {
            moved_to[d] = whole < at ? whole : whole + common.rank;
            shape.dims[moved_to[d]] = x->shape.dims[d];
            shape.rank++;
            whole++;
        }
    }

    array *result = array_new(x->dtype, shape);
    for (int64_t i = 0; i < result->count; i++) {
        coordinates to = array_coordinates(result, i);
        coordinates among_indices = {{0}};
        memcpy(among_indices.at, &to.at[at], (size_t)common.rank * sizeof *to.at);
        coordinates from = {{0}};
        for (int d = 0; d < x->shape.rank; d++) {
            from.at[d] = indices[d] ? indices[d]->integer[array_index(indices[d], among_indices)]
                                    : to.at[moved_to[d]];
            from.at[d] += from.at[d] < 0 ? x->shape.dims[d] : 0;
        }
        array_copy_element(result, i, x, array_index(x, from));
    }
    return result;
}

/* Where an operand of einsum, whose subscripts start at `term`, is read. A size of 1 broadcasts. */
static int64_t index_by_letters(const array *x, const char *term, const int64_t *letters) {
    coordinates place = {{0}};
    for (int d = 0; d < x->shape.rank; d++)
        place.at[d] = x->shape.dims[d] == 1 ? 0 : letters[term[d] - 'a'];
    return array_index(x, place);
}

array *naive_einsum(const char *equation, array *const *operands, size_t count) {
    const char *terms[8];
    extents every = {TJ_MAX_RANK, {1, 1, 1, 1, 1, 1, 1, 1}};
    for (size_t i = 0; i < count; i++) {
        terms[i] = equation;
        for (int d = 0; d < operands[i]->shape.rank; d++, equation++) {
            if (operands[i]->shape.dims[d] != 1)
                every.dims[*equation - 'a'] = operands[i]->shape.dims[d];
        }
        equation += i + 1 < count ? strlen(",") : strlen("->");
    }
    extents shape = {.rank = (int)strlen(equation)};
    for (int d = 0; d < shape.rank; d++)
        shape.dims[d] = every.dims[equation[d] - 'a'];

    array *sums = array_new(TJ_F64, shape);
    const array *products = array_new(TJ_BOOL, every);
    for (int64_t i = 0; i < products->count; i++) {
        coordinates letters = array_coordinates(products, i);
        double product = 1;
        for (size_t j = 0; j < count; j++)
            product *= operands[j]->real[index_by_letters(operands[j], terms[j], letters.at)];
        sums->real[index_by_letters(sums, equation, letters.at)] += product;
    }
    return naive_cast(sums, operands[0]->dtype);
}
