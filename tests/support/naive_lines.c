/* Ops that walk or sort each line along one dimension. */
#include "naive.h"

#include <math.h>
#include <stdlib.h>

#include "cleanup.h"

static int64_t step_along(const array *x, int dim) {
    int64_t step = 1;
    for (int d = array_axis(x, dim) + 1; d < x->shape.rank; d++)
        step *= x->shape.dims[d];
    return step;
}

static bool starts_line(const array *x, int dim, int64_t index) {
    return x->shape.rank == 0 || array_coordinates(x, index).at[array_axis(x, dim)] == 0;
}

array *naive_scan(const array *x, int dim, bool is_product) {
    array *totals = naive_cast(x, x->integer ? TJ_I64 : TJ_F64);
    int64_t step = x->shape.rank ? step_along(x, dim) : 1;
    for (int64_t i = 0; i < x->count; i++) {
        if (starts_line(x, dim, i))
            continue;
        if (x->integer) {
            uint64_t before = (uint64_t)totals->integer[i - step];
            uint64_t own = (uint64_t)x->integer[i];
            array_set_integer(totals, i, (int64_t)(is_product ? before * own : before + own));
        } else {
            double before = totals->real[i - step];
            array_set_real(totals, i, is_product ? before * x->real[i] : before + x->real[i]);
        }
    }
    return x->integer ? totals : naive_cast(totals, x->dtype);
}

typedef struct {
    long double value; /* which holds any integer exactly */
    int direction;
    int64_t position;
} ranked;

static int compare_ranked(const void *left, const void *right) {
    const ranked *a = left;
    const ranked *b = right;
    int order = (a->value > b->value) - (a->value < b->value);
    order += (isnan(a->value) != 0) - (isnan(b->value) != 0);
    return order ? order * a->direction : (a->position > b->position) - (a->position < b->position);
}

static long double exact_value(const array *x, int64_t index) {
    if (!x->integer)
        return x->real[index];
    return x->dtype == TJ_U64 ? (long double)(uint64_t)x->integer[index]
                              : (long double)x->integer[index];
}

array *naive_argsort(const array *x, int dim, bool descending) {
    array *order = array_new(TJ_I64, x->shape);
    int64_t length = array_size(x, dim);
    int64_t step = step_along(x, dim);
    ranked *line = scratch_memory((size_t)(length + 1) * sizeof *line);
    for (int64_t start = 0; start < x->count; start++) {
        if (!starts_line(x, dim, start))
            continue;
        for (int64_t i = 0; i < length; i++)
            line[i] = (ranked){exact_value(x, start + i * step), descending ? -1 : 1, i};
        qsort(line, (size_t)length, sizeof *line, compare_ranked);
        for (int64_t i = 0; i < length; i++)
            array_set_integer(order, start + i * step, line[i].position);
    }
    return order;
}
