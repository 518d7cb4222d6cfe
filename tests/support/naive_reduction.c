/* Reductions. The reduced dimensions are moved last, so that each result comes from one row. */
#include "naive.h"

#include <math.h>
#include <string.h>

typedef struct {
    const double *real;
    const int64_t *integer; /* NULL for a floating dtype */
    int64_t length;
    tj_dtype dtype;
} row;

static double real_sum(row r) {
    /* Extra width keeps a long float64 sum well inside the tolerance. */
    long double sum = 0;
    for (int64_t i = 0; i < r.length; i++)
        sum += r.real[i];
    return (double)sum;
}

static int64_t integer_sum(row r) {
    uint64_t sum = 0;
    for (int64_t i = 0; i < r.length; i++)
        sum += (uint64_t)r.integer[i];
    return (int64_t)sum;
}

static double real_prod(row r) {
    double product = 1;
    for (int64_t i = 0; i < r.length; i++)
        product *= r.real[i];
    return product;
}

static int64_t integer_prod(row r) {
    uint64_t product = 1;
    for (int64_t i = 0; i < r.length; i++)
        product *= (uint64_t)r.integer[i];
    return (int64_t)product;
}

static double real_mean(row r) {
    return real_sum(r) / (double)r.length;
}

static bool is_greater(row r, int64_t i, int64_t j) {
    return r.integer ? integer_is_less(r.dtype, r.integer[j], r.integer[i]) : r.real[i] > r.real[j];
}

static int64_t first_extreme(row r, bool largest) {
    int64_t best = 0;
    for (int64_t i = 0; i < r.length; i++) {
        if (isnan(r.real[i]))
            return i;
        if (largest ? is_greater(r, i, best) : is_greater(r, best, i))
            best = i;
    }
    return best;
}

static int64_t argmax(row r) {
    return first_extreme(r, true);
}

static int64_t argmin(row r) {
    return first_extreme(r, false);
}

static double real_amax(row r) {
    return r.length > 0 ? r.real[argmax(r)] : -INFINITY;
}

static double real_amin(row r) {
    return r.length > 0 ? r.real[argmin(r)] : INFINITY;
}

static int64_t integer_amax(row r) {
    return r.integer[argmax(r)];
}

static int64_t integer_amin(row r) {
    return r.integer[argmin(r)];
}

static int64_t count_nonzero(row r) {
    int64_t count = 0;
    for (int64_t i = 0; i < r.length; i++)
        count += r.real[i] != 0;
    return count;
}

static int64_t any(row r) {
    return count_nonzero(r) > 0;
}

static int64_t all(row r) {
    return count_nonzero(r) == r.length;
}

static double real_logsumexp(row r) {
    double largest = real_amax(r);
    if (!isfinite(largest))
        return largest;
    long double sum = 0;
    for (int64_t i = 0; i < r.length; i++)
        sum += exp(r.real[i] - largest);
    return largest + log((double)sum);
}

static tj_dtype same_type(tj_dtype dtype) {
    return dtype;
}

static tj_dtype total_type(tj_dtype dtype) {
    return is_floating(dtype) ? dtype : TJ_I64;
}

static tj_dtype index_type(tj_dtype dtype) {
    (void)dtype;
    return TJ_I64;
}

/* PyTorch keeps uint8 here, from the days when it served as bool. */
static tj_dtype truth_type(tj_dtype dtype) {
    return dtype == TJ_U8 ? TJ_U8 : TJ_BOOL;
}

/* The result's dtype decides which of the two functions is called. */
typedef struct {
    const char *name;
    tj_dtype (*result_type)(tj_dtype dtype);
    double (*real)(row r);
    int64_t (*integer)(row r);
} reduction_rule;

static const reduction_rule rules[] = {
    {"sum", total_type, real_sum, integer_sum},
    {"prod", total_type, real_prod, integer_prod},
    {"mean", same_type, real_mean, NULL},
    {"amax", same_type, real_amax, integer_amax},
    {"amin", same_type, real_amin, integer_amin},
    {"argmax", index_type, NULL, argmax},
    {"argmin", index_type, NULL, argmin},
    {"any", truth_type, NULL, any},
    {"all", truth_type, NULL, all},
    {"logsumexp", naive_floating_type, real_logsumexp, NULL},
};

tj_dims naive_all_dims(const array *x) {
    tj_dims dims = {.count = x->shape.rank};
    for (int d = 0; d < dims.count; d++)
        dims.dims[d] = d;
    return dims;
}

static bool is_reduced(const array *x, tj_dims dims, int axis) {
    for (int i = 0; i < dims.count; i++) {
        if (array_axis(x, dims.dims[i]) == axis)
            return true;
    }
    return false;
}

static array *move_last(const array *x, tj_dims dims) {
    tj_dims order = {.count = x->shape.rank};
    int next_kept = 0;
    int next_reduced = x->shape.rank - dims.count;
    for (int d = 0; d < x->shape.rank; d++)
        order.dims[is_reduced(x, dims, d) ? next_reduced++ : next_kept++] = d;
    return naive_permute(x, order);
}

static extents reduced_shape(const array *x, tj_dims dims, bool keepdim) {
    extents shape = {.rank = 0};
    for (int d = 0; d < x->shape.rank; d++) {
        if (!is_reduced(x, dims, d))
            shape.dims[shape.rank++] = x->shape.dims[d];
        else if (keepdim)
            shape.dims[shape.rank++] = 1;
    }
    return shape;
}

static int64_t row_length(const array *x, tj_dims dims) {
    int64_t length = 1;
    for (int i = 0; i < dims.count; i++)
        length *= array_size(x, dims.dims[i]);
    return length;
}

static array *apply(const reduction_rule *rule, const array *x, tj_dims dims, bool keepdim) {
    array *rows = move_last(x, dims);
    int64_t length = row_length(x, dims);
    array *result = array_new(rule->result_type(x->dtype), reduced_shape(x, dims, keepdim));
    for (int64_t i = 0; i < result->count; i++) {
        row r = {rows->real + i * length, rows->integer ? rows->integer + i * length : NULL, length,
                 x->dtype};
        if (is_floating(result->dtype))
            array_set_real(result, i, rule->real(r));
        else
            array_set_integer(result, i, rule->integer(r));
    }
    return result;
}

array *naive_reduce(const char *op, array *x, tj_dims dims, bool keepdim) {
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (strcmp(rules[i].name, op) == 0)
            return apply(&rules[i], x, dims, keepdim);
    }
    fail_msg("no reduction is called %s", op);
    return NULL;
}

array *naive_var(array *x, tj_dims dims, int correction, bool keepdim) {
    array *wide = naive_cast(x, TJ_F64);
    array *deviations = naive_sub(wide, naive_reduce("mean", wide, dims, true));
    array *total = naive_reduce("sum", naive_unary("square", deviations), dims, keepdim);
    double freedom = fmax((double)(row_length(x, dims) - correction), 0);
    return naive_cast(naive_div(total, naive_float(freedom)), x->dtype);
}
