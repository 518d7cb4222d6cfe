/* Steps that work on whole rows or lines. */
#include <math.h>

#include "operations.h"

static tj_dims dims_of(int64_t bits) {
    tj_dims dims = {.count = 0};
    for (int d = 0; d < TJ_MAX_RANK; d++) {
        if (bits >> d & 1)
            dims.dims[dims.count++] = d;
    }
    return dims;
}

Value *reduced_last(const Value *x, int64_t dim_bits) {
    tj_dims order = dims_of(~dim_bits & ((1 << x->shape.rank) - 1));
    tj_dims reduced = dims_of(dim_bits);
    for (int i = 0; i < reduced.count; i++)
        order.dims[order.count++] = reduced.dims[i];
    return value_view(x, naive_permute(x->places, order));
}

typedef struct {
    const Operands *in;
    const Value *rows;
    int64_t start;
    int64_t length;
    tj_dtype dtype; /* of the result */
} Row;

static Value *reduce(const Operands *in, Element (*of_row)(const Row *row), tj_dtype dtype,
                     int64_t least_length) {
    const int64_t *is = in->step->ints;
    Row row = {in, .length = 1, .dtype = dtype};
    extents shape = {.rank = 0};
    for (int d = 0; d < in->x->shape.rank; d++) {
        bool is_reduced = is[0] >> d & 1;
        row.length *= is_reduced ? in->x->shape.dims[d] : 1;
        if (!is_reduced || is[1])
            shape.dims[shape.rank++] = is_reduced ? 1 : in->x->shape.dims[d];
    }
    if (is[0] == 0 || is[0] >> in->x->shape.rank || row.length < least_length ||
        !oracle_allows(in->oracle, shape))
        return NULL;
    row.rows = reduced_last(in->x, is[0]);
    Value *y = value_new(dtype, shape);
    for (int64_t i = 0; i < y->count; i++, row.start += row.length)
        value_set(y, i, of_row(&row));
    return y;
}

static tj_dtype total_dtype(tj_dtype dtype) {
    return is_floating(dtype) ? dtype : TJ_I64;
}

static Element sum_in(const Row *row, tj_dtype dtype) {
    Total total = {&row->in->oracle->arithmetic, .dtype = dtype};
    for (int64_t i = 0; i < row->length; i++)
        add_term(&total, value_at(row->rows, row->start + i));
    return total_so_far(&total);
}

static Element sum_of(const Row *row) {
    return sum_in(row, row->dtype);
}

static Value *expect_sum(const Operands *in) {
    return reduce(in, sum_of, total_dtype(in->x->dtype), 0);
}

static tj_tensor *run_sum(const Tensors *in) {
    return tj_sum_dims(in->x, dims_of(in->step->ints[0]), in->step->ints[1]);
}

OPERATION(sum, 1);

static Element mean_of(const Row *row) {
    Formula divide = formula_of((Accuracy){"div", DIVIDES, .ulps = 2});
    return apply_formula(&row->in->oracle->arithmetic, &divide,
                         sum_in(row, working_dtype(row->dtype)), exact_real((double)row->length),
                         row->dtype);
}

static Value *expect_mean(const Operands *in) {
    return is_floating(in->x->dtype) ? reduce(in, mean_of, in->x->dtype, 0) : NULL;
}

static tj_tensor *run_mean(const Tensors *in) {
    return tj_mean_dims(in->x, dims_of(in->step->ints[0]), in->step->ints[1]);
}

OPERATION(mean, 1);

/* Negated if ints[2] asks for the least, so that the greatest always wins. */
static Element contender(const Row *row, int64_t i) {
    Element x = value_at(row->rows, row->start + i);
    if (!row->in->step->ints[2])
        return x;
    return (Element){-x.high, -x.low, ~x.integer, x.node, x.is_unknown, x.is_reordered};
}

typedef struct {
    int64_t winner; /* the first of those whose lower bound is greatest */
    int64_t rivals; /* that may equal or beat it */
    bool is_sure;   /* that no rival beats it */
    Element flags;
} Contest;

static bool is_rival(const Row *row, Element x, Element best) {
    return is_floating(row->rows->dtype) ? !(x.high < best.low) : x.integer == best.integer;
}

static Contest contest_of(const Row *row) {
    Contest contest = {.is_sure = true};
    for (int64_t i = 0; i < row->length; i++) {
        Element x = contender(row, i);
        Element best = contender(row, contest.winner);
        bool wins = is_floating(row->rows->dtype) ? !isnan(best.low) && !(x.low <= best.low)
                                                  : x.integer > best.integer;
        contest.winner = wins ? i : contest.winner;
        contest.flags.is_unknown |= x.is_unknown;
        contest.flags.is_reordered |= x.is_reordered;
    }
    Element best = contender(row, contest.winner);
    for (int64_t i = 0; i < row->length; i++) {
        if (i != contest.winner && is_rival(row, contender(row, i), best)) {
            contest.rivals++;
            contest.is_sure &= is_exact(best) && is_exact(contender(row, i));
        }
    }
    return contest;
}

static Element extreme_of(const Row *row) {
    Contest contest = contest_of(row);
    Element best = contender(row, contest.winner);
    Element y = value_at(row->rows, row->start + contest.winner);
    y.node = 0;
    y.is_unknown = contest.flags.is_unknown;
    y.is_reordered = contest.flags.is_reordered;
    if (!is_floating(row->dtype))
        return y;

    Slope share = contest.is_sure ? (Slope){1 / (double)(contest.rivals + 1), 0} : SLOPE_OF_A_TIE;
    share.error = is_bounded(y) ? share.error : INFINITY;
    for (int64_t i = 0; i < row->length; i++) {
        Element x = contender(row, i);
        /* The others get 0 times the gradient, which may be NaN. */
        bool has_share = is_rival(row, x, best) || isinf(share.error);
        tape_link(row->in->oracle->arithmetic.tape, &y.node, row->dtype, x,
                  has_share ? share : (Slope){0, 0});
        if (x.high > best.high)
            y = covering(y, row->in->step->ints[2] ? -x.high : x.high);
    }
    return with_either_zero(y);
}

static Value *expect_extreme(const Operands *in) {
    return reduce(in, extreme_of, in->x->dtype, 1);
}

static tj_tensor *run_extreme(const Tensors *in) {
    const int64_t *is = in->step->ints;
    return (is[2] ? tj_amin_dims : tj_amax_dims)(in->x, dims_of(is[0]), is[1]);
}

OPERATION(extreme, 1);

static Element argmax_of(const Row *row) {
    Contest contest = contest_of(row);
    Element position = exact_integer(contest.winner, TJ_I64);
    position.is_unknown = contest.flags.is_unknown || !contest.is_sure;
    position.is_reordered = contest.flags.is_reordered;
    return position;
}

static Value *expect_argmax(const Operands *in) {
    return in->x->dtype == TJ_BOOL ? NULL : reduce(in, argmax_of, TJ_I64, 1);
}

static tj_tensor *run_argmax(const Tensors *in) {
    const int64_t *is = in->step->ints;
    return (is[2] ? tj_argmin_dims : tj_argmax_dims)(in->x, dims_of(is[0]), is[1]);
}

OPERATION(argmax, 1);

static Value *expect_cumsum(const Operands *in) {
    Value *y = value_new(total_dtype(in->x->dtype), in->x->shape);
    const Value *lines = value_by_lines(in->x, in->step->dim);
    Value *sums = value_by_lines(y, in->step->dim);
    int64_t length = y->shape.dims[in->step->dim];
    for (int64_t start = 0; start < y->count; start += length) {
        Total total = {&in->oracle->arithmetic, .dtype = y->dtype};
        for (int64_t i = start; i < start + length; i++) {
            add_term(&total, value_at(lines, i));
            value_set(sums, i, total_so_far(&total));
        }
    }
    return y;
}

static tj_tensor *run_cumsum(const Tensors *in) {
    return tj_cumsum(in->x, in->step->dim);
}

OPERATION(cumsum, 1, .has_dim = true);

/* ints[0] descends. */
static Value *expect_sort(const Operands *in) {
    if (!value_is_exact(in->x))
        return NULL;
    array *keys = array_new(in->x->dtype, in->x->shape);
    for (int64_t i = 0; i < keys->count; i++) {
        keys->real[i] = value_at(in->x, i).low;
        if (keys->integer)
            keys->integer[i] = value_at(in->x, i).integer;
    }
    array *order = naive_argsort(keys, in->step->dim, in->step->ints[0]);
    return value_copy(value_view(in->x, naive_gather(in->x->places, in->step->dim, order)));
}

static tj_tensor *run_sort(const Tensors *in) {
    tj_tensor *values = NULL;
    tj_sort(in->x, in->step->dim, in->step->ints[0], &values, NULL);
    return values;
}

OPERATION(sort, 1, .has_dim = true);
