/* Vector norms, counts, and extremes together with their positions. */
#include <tracejit/statistics.h>

#include <math.h>

#include "tracer/ops/complex.h"

/* A zero is kept out of the power, whose slope there may be infinite. Its gradient is then 0. */
NodeId power_of_magnitude(NodeId x, double exponent) {
    NodeId is_zero = with_number(OP_EQ, x, 0);
    NodeId base = replace_where(is_zero, 1, x);
    NodeId power = exponent == 0.5 ? unary(OP_SQRT, base) : with_number(OP_POW, base, exponent);
    return replace_where(is_zero, exponent < 0 ? INFINITY : 0, power);
}

NodeId norm_of(NodeId x, double ord, uint32_t dims) {
    if (ord < 0 || isinf(ord)) {
        require_elements(x, dims);
    }
    if (ord == 0) {
        return reduce(OP_SUM, cast(with_number(OP_NE, x, 0), dtype_of_parts(dtype_of(x))), dims);
    }
    if (ord == 2) {
        return power_of_magnitude(reduce(OP_SUM, squared_magnitude(x), dims), 0.5);
    }
    NodeId magnitude = unary(OP_ABS, x);
    if (ord == 1 || isinf(ord)) {
        return reduce(ord == 1 ? OP_SUM : ord > 0 ? OP_AMAX : OP_AMIN, magnitude, dims);
    }
    return power_of_magnitude(reduce(OP_SUM, power_of_magnitude(magnitude, ord), dims), 1 / ord);
}

static NodeId vector_norm_body(const Arguments *in) {
    const Attributes *is = &in->call->is;
    bool keepdim = is->ints[0];
    require_inexact(in->x);
    uint32_t dims = chosen_dims(&is->dims, rank_of(in->x));
    NodeId norm = cast(norm_of(widen(in->x), is->reals[0], dims), dtype_of_parts(dtype_of(in->x)));
    return keepdim ? norm : drop_dims(norm, dims);
}

tj_tensor *tj_vector_norm_dims(tj_tensor *x, double ord, tj_dims dims, bool keepdim) {
    return dispatch(&(Call){"vector_norm", vector_norm_body, TENSORS(x),
                            .is = {.ints = {keepdim}, .reals = {ord}, .dims = dims}});
}

tj_tensor *tj_vector_norm(tj_tensor *x, double ord, int dim, bool keepdim) {
    return tj_vector_norm_dims(x, ord, (tj_dims){1, {dim}}, keepdim);
}

tj_tensor *tj_vector_norm_all(tj_tensor *x, double ord) {
    return tj_vector_norm_dims(x, ord, (tj_dims){0}, false);
}

static NodeId count_nonzero_body(const Arguments *in) {
    uint32_t dims = chosen_dims(&in->call->is.dims, rank_of(in->x));
    return drop_dims(reduce(OP_SUM, cast(cast(in->x, TJ_BOOL), TJ_I64), dims), dims);
}

tj_tensor *tj_count_nonzero_dims(tj_tensor *x, tj_dims dims) {
    return dispatch(&(Call){"count_nonzero", count_nonzero_body, TENSORS(x), .is.dims = dims});
}

tj_tensor *tj_count_nonzero(tj_tensor *x, int dim) {
    return tj_count_nonzero_dims(x, (tj_dims){1, {dim}});
}

tj_tensor *tj_count_nonzero_all(tj_tensor *x) {
    return tj_count_nonzero_dims(x, (tj_dims){0});
}

typedef struct {
    Op op;
    NodeId x; /* with at least one dimension */
    int dim;
} Extreme;

static Extreme extreme_of(const Arguments *in) {
    NodeId x = at_least_vector(in->x);
    return (Extreme){(Op)in->call->is.ints[0], x, wrap_dim(in->call->is.ints[1], rank_of(x))};
}

static NodeId shaped_as_result(const Arguments *in, NodeId result, int dim) {
    bool keepdim = in->call->is.ints[2] && rank_of(in->x) > 0;
    return keepdim ? result : drop_dims(result, BIT(dim));
}

static NodeId extreme_index_body(const Arguments *in) {
    Extreme e = extreme_of(in);
    return shaped_as_result(in, position_of_extreme(e.op, widen(e.x), BIT(e.dim)), e.dim);
}

static NodeId extreme_value_body(const Arguments *in) {
    Extreme e = extreme_of(in);
    /* Only the gradient needs the position. */
    NodeId picked = gather(e.x, e.dim, position_of_extreme(e.op, widen(e.x), BIT(e.dim)));
    NodeId value = cast(reduce(e.op, widen(e.x), BIT(e.dim)), dtype_of(e.x));
    return shaped_as_result(in, surrogate(value, picked), e.dim);
}

tj_status deliver_pair(tj_tensor *first, tj_tensor *second, tj_tensor **values,
                       tj_tensor **indices) {
    bool has_both = first && second;
    if (values) {
        *values = has_both ? first : NULL;
    }
    if (indices) {
        *indices = has_both ? second : NULL;
    }
    return has_both ? TJ_OK : tj_error_status();
}

static tj_status find_extremes(Call call, tj_tensor **values, tj_tensor **indices) {
    call.body = extreme_value_body;
    tj_tensor *extremes = values || !indices ? dispatch(&call) : TJ_NONE;
    call.body = extreme_index_body;
    return deliver_pair(extremes, indices && extremes ? dispatch(&call) : TJ_NONE, values, indices);
}

tj_status tj_max(tj_tensor *x, int dim, bool keepdim, tj_tensor **values, tj_tensor **indices) {
    return find_extremes((Call){"max", TENSORS(x), .is.ints = {OP_AMAX, dim, keepdim}}, values,
                         indices);
}

tj_status tj_min(tj_tensor *x, int dim, bool keepdim, tj_tensor **values, tj_tensor **indices) {
    return find_extremes((Call){"min", TENSORS(x), .is.ints = {OP_AMIN, dim, keepdim}}, values,
                         indices);
}
