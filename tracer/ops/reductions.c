/* Reductions over one, several or all dimensions. */
#include <tracejit/statistics.h>

#include <math.h>

#include "tracer/ops/complex.h"
#include "tracer/ops/extremes.h"

typedef struct {
    const char *name;
    /* Gives the result with the reduced dimensions kept. */
    NodeId (*formula)(NodeId x, uint32_t dims, double correction);
} Reduction;

const Size *count_reduced(NodeId x, uint32_t dims) {
    Shape shape = shape_of(x);
    shape = shape_without(&shape, ~dims);
    return shape_numel(current_trace()->graph->sizes, &shape);
}

uint32_t chosen_dims(const tj_dims *list, int rank) {
    uint32_t dims = 0;
    for (int i = 0; i < list->count; i++) {
        int dim = wrap_dim(list->dims[i], rank);
        if (dims & BIT(dim)) {
            abandon(TJ_INVALID, "dimension %d is listed twice", dim);
        }
        dims |= BIT(dim);
    }
    return (list->count ? dims : UINT32_MAX) & (BIT(rank) - 1);
}

static NodeId reduction_body(const Arguments *in) {
    const Attributes *is = &in->call->is;
    const Reduction *reduction = is->description;
    bool keepdim = is->ints[0];
    uint32_t dims = chosen_dims(&is->dims, rank_of(in->x));
    NodeId y = reduction->formula(widen(in->x), dims, is->reals[0]);
    y = dtype_is_float(dtype_of(y)) && dtype_is_float(dtype_of(in->x)) ? cast(y, dtype_of(in->x))
                                                                       : y;
    return keepdim ? y : drop_dims(y, dims);
}

static tj_tensor *apply(const Reduction *reduction, tj_tensor *x, tj_dims dims, bool keepdim,
                        double correction) {
    return dispatch(&(Call){
        reduction->name, reduction_body, TENSORS(x),
        .is = {.description = reduction, .ints = {keepdim}, .reals = {correction}, .dims = dims}});
}

/* Defines the three forms. The braces after it are the formula, in terms of x and dims. */
#define REDUCTION(function)                                                                        \
    static NodeId function##_of(NodeId x, uint32_t dims);                                          \
    static NodeId function##_formula(NodeId x, uint32_t dims, double unused) {                     \
        (void)unused;                                                                              \
        return function##_of(x, dims);                                                             \
    }                                                                                              \
    tj_tensor *tj_##function##_dims(tj_tensor *x, tj_dims dims, bool keepdim) {                    \
        static const Reduction description = {#function, function##_formula};                      \
        return apply(&description, x, dims, keepdim, 0);                                           \
    }                                                                                              \
    tj_tensor *tj_##function(tj_tensor *x, int dim, bool keepdim) {                                \
        return tj_##function##_dims(x, (tj_dims){1, {dim}}, keepdim);                              \
    }                                                                                              \
    tj_tensor *tj_##function##_all(tj_tensor *x) {                                                 \
        return tj_##function##_dims(x, (tj_dims){0}, false);                                       \
    }                                                                                              \
    static NodeId function##_of(NodeId x, uint32_t dims)

static NodeId integers_as_int64(NodeId x) {
    return dtype_is_inexact(dtype_of(x)) ? x : cast(x, TJ_I64);
}

REDUCTION(sum) {
    return reduce(OP_SUM, integers_as_int64(x), dims);
}

REDUCTION(prod) {
    return reduce(OP_PROD, integers_as_int64(x), dims);
}

NodeId reduce_mean(NodeId x, uint32_t dims) {
    require_inexact(x);
    NodeId sum = reduce(OP_SUM, x, dims);
    return binary(OP_DIV, sum, size_as(dtype_of(x), count_reduced(x, dims)));
}

REDUCTION(mean) {
    return reduce_mean(x, dims);
}

void require_elements(NodeId x, uint32_t dims) {
    for (int d = 0; d < rank_of(x); d++) {
        if ((dims & BIT(d)) && !assume_at_least(size_at(x, d), 1)) {
            abandon(TJ_INVALID, "dimension %d of %s is empty, and so has no extreme", d,
                    describe(x));
        }
    }
}

static NodeId extreme(Op op, NodeId x, uint32_t dims) {
    require_elements(x, dims);
    return reduce(op, x, dims);
}

REDUCTION(amax) {
    return extreme(OP_AMAX, x, dims);
}

REDUCTION(amin) {
    return extreme(OP_AMIN, x, dims);
}

static NodeId amax_or_identity(NodeId x, uint32_t dims, double unused) {
    (void)unused;
    return reduce(OP_AMAX, x, dims);
}

static NodeId amin_or_identity(NodeId x, uint32_t dims, double unused) {
    (void)unused;
    return reduce(OP_AMIN, x, dims);
}

tj_tensor *extreme_or_identity(Op op, tj_tensor *x, tj_dims dims, bool keepdim) {
    static const Reduction MAXIMUM = {"amax", amax_or_identity};
    static const Reduction MINIMUM = {"amin", amin_or_identity};
    return apply(op == OP_AMAX ? &MAXIMUM : &MINIMUM, x, dims, keepdim, 0);
}

NodeId position_of_extreme(Op op, NodeId x, uint32_t dims) {
    NodeId is_extreme = binary(OP_EQ, x, extreme(op, x, dims));
    if (dtype_is_float(dtype_of(x))) {
        is_extreme = binary(OP_OR, is_extreme, binary(OP_NE, x, x));
    }
    Shape shape = shape_of(x);
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = dims & BIT(d) ? shape.dims[d] : number_as_size(1);
    }
    NodeId positions = reshape(iota(count_reduced(x, dims), device_of(x)), &shape);
    return reduce(OP_AMIN, where(is_extreme, positions, integer(TJ_I64, INT64_MAX)), dims);
}

REDUCTION(argmax) {
    return position_of_extreme(OP_AMAX, x, dims);
}

REDUCTION(argmin) {
    return position_of_extreme(OP_AMIN, x, dims);
}

/* PyTorch keeps uint8 here, from before it had bool. */
static NodeId truth(Op op, NodeId x, uint32_t dims) {
    return cast(reduce(op, cast(x, TJ_BOOL), dims), dtype_of(x) == TJ_U8 ? TJ_U8 : TJ_BOOL);
}

REDUCTION(any) {
    return truth(OP_AMAX, x, dims);
}

REDUCTION(all) {
    return truth(OP_AMIN, x, dims);
}

REDUCTION(logsumexp) {
    x = dtype_is_float(dtype_of(x)) ? x : widen(cast(x, tj_get_default_dtype()));
    NodeId most = detach(reduce(OP_AMAX, x, dims));
    NodeId shift = replace_where(with_number(OP_EQ, unary(OP_ABS, most), INFINITY), 0, most);
    NodeId sum = reduce(OP_SUM, unary(OP_EXP, binary(OP_SUB, x, shift)), dims);
    return binary(OP_ADD, unary(OP_LOG, sum), shift);
}

/* A whole correction stays in the size algebra, which costs a kernel nothing. */
static NodeId degrees_of_freedom(tj_dtype dtype, const Size *count, double correction) {
    if (correction == trunc(correction) && fabs(correction) <= INT32_MAX) {
        return size_as(dtype, size_at_least(size_plus(count, -(int64_t)correction), 0));
    }
    NodeId difference = with_number(OP_SUB, size_as(TJ_F64, count), correction);
    return cast(with_number(OP_MAX, difference, 0), dtype);
}

static NodeId var_formula(NodeId x, uint32_t dims, double correction) {
    NodeId deviation = binary(OP_SUB, x, reduce_mean(x, dims));
    NodeId sum = reduce(OP_SUM, squared_magnitude(deviation), dims);
    return binary(OP_DIV, sum,
                  degrees_of_freedom(dtype_of(sum), count_reduced(x, dims), correction));
}

tj_tensor *tj_var_dims(tj_tensor *x, tj_dims dims, double correction, bool keepdim) {
    static const Reduction description = {"var", var_formula};
    return apply(&description, x, dims, keepdim, correction);
}

tj_tensor *tj_var(tj_tensor *x, int dim, double correction, bool keepdim) {
    return tj_var_dims(x, (tj_dims){1, {dim}}, correction, keepdim);
}

tj_tensor *tj_var_all(tj_tensor *x, double correction) {
    return tj_var_dims(x, (tj_dims){0}, correction, false);
}

static NodeId std_formula(NodeId x, uint32_t dims, double correction) {
    return power_of_magnitude(var_formula(x, dims, correction), 0.5);
}

tj_tensor *tj_std_dims(tj_tensor *x, tj_dims dims, double correction, bool keepdim) {
    static const Reduction description = {"std", std_formula};
    return apply(&description, x, dims, keepdim, correction);
}

tj_tensor *tj_std(tj_tensor *x, int dim, double correction, bool keepdim) {
    return tj_std_dims(x, (tj_dims){1, {dim}}, correction, keepdim);
}

tj_tensor *tj_std_all(tj_tensor *x, double correction) {
    return tj_std_dims(x, (tj_dims){0}, correction, false);
}
