/* scatter and its reductions. */
#include <tracejit/scatter.h>

#include "tracer/ops/build.h"

typedef struct {
    NodeId base;
    int dim;
    NodeId index;
    NodeId source;
} Scatter;

/* The index may be smaller than the source, and than the base beside `dim`. */
static NodeId leading_part(NodeId x, const Shape *shape) {
    for (int d = 0; d < shape->rank; d++) {
        if (size_at(x, d) != shape->dims[d]) {
            x = slice(x, d, number_as_size(0), shape->dims[d], 1);
        }
    }
    return x;
}

static Scatter checked_scatter(const Arguments *in) {
    Scatter it = {at_least_vector(in->x), wrap_dim(in->call->is.ints[0], rank_of(in->x)),
                  as_index(at_least_vector(in->operands[1].node)), in->operands[2].node};
    if (!index_fits_within(it.index, it.base, it.dim)) {
        abandon(TJ_INVALID, "an index of shape %s does not fit shape %s beside dimension %d",
                describe(in->operands[1].node), describe(in->x), it.dim);
    }
    Shape shape = shape_of(it.index);
    if (in->operands[2].is_number) {
        it.source = expand(cast(it.source, dtype_of(it.base)), &shape);
        return it;
    }
    require_dtype_of(in->x, it.source, "source");
    it.source = at_least_vector(it.source);
    if (!index_fits_within(it.index, it.source, -1)) {
        abandon(TJ_INVALID, "an index of shape %s does not fit a source of shape %s",
                describe(in->operands[1].node), describe(in->operands[2].node));
    }
    it.source = leading_part(it.source, &shape);
    return it;
}

static NodeId scatter_number(const Scatter *it, NodeId base, NodeId number, Combine combine) {
    Shape shape = shape_of(it->index);
    return scatter(base, it->dim, it->index, expand(number, &shape), combine);
}

static NodeId scatter_body(const Arguments *in) {
    Scatter it = checked_scatter(in);
    NodeId result = scatter(it.base, it.dim, it.index, it.source, (Combine)in->call->is.ints[1]);
    return assign_view(in->x, it.base, result);
}

static NodeId divide_by_count(const Scatter *it, NodeId sums, bool include_self) {
    Shape shape = shape_of(sums);
    tj_dtype dtype = dtype_is_float(dtype_of(sums)) ? dtype_of(sums) : TJ_I64;
    NodeId start = repeat_scalar(integer(dtype, include_self), &shape, device_of(sums));
    NodeId counts = scatter_number(it, start, integer(dtype, 1), COMBINE_ADD);
    counts = with_number(OP_MAX, counts, 1);
    if (dtype_is_float(dtype)) {
        return binary(OP_DIV, sums, counts);
    }
    sums = cast(sums, dtype);
    NodeId rounds_up = with_number(OP_LT, binary(OP_FMOD, sums, counts), 0);
    return binary(OP_SUB, binary(OP_DIV, sums, counts), cast(rounds_up, dtype));
}

static NodeId scatter_reduce_body(const Arguments *in) {
    static const struct {
        Combine combine;
        Op reduction;
    } WAYS[] = {[TJ_SCATTER_SUM] = {COMBINE_ADD, OP_SUM},
                [TJ_SCATTER_PROD] = {COMBINE_MUL, OP_PROD},
                [TJ_SCATTER_MEAN] = {COMBINE_ADD, OP_SUM},
                [TJ_SCATTER_AMAX] = {COMBINE_MAX, OP_AMAX},
                [TJ_SCATTER_AMIN] = {COMBINE_MIN, OP_AMIN}};
    int64_t way = in->call->is.ints[1];
    bool include_self = in->call->is.ints[2];
    if (way < 0 || way >= LENGTH(WAYS)) {
        abandon(TJ_INVALID, "%d is not a reduction", (int)way);
    }
    Scatter it = checked_scatter(in);
    NodeId result = widen(it.base);
    if (!include_self) {
        int64_t word = op_identity(WAYS[way].reduction, dtype_of(result));
        NodeId identity = graph_add_constant(current_trace()->graph, dtype_of(result), word);
        result = scatter_number(&it, result, identity, COMBINE_REPLACE);
    }
    result = scatter(result, it.dim, it.index, widen(it.source), WAYS[way].combine);
    result = way == TJ_SCATTER_MEAN ? divide_by_count(&it, result, include_self) : result;
    return assign_view(in->x, it.base, cast(result, dtype_of(in->x)));
}

tj_tensor *tj_scatter(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source) {
    source = storable("scatter", source, tj_options_of(x).dtype);
    return dispatch(&(Call){"scatter", scatter_body, TENSORS(x, index, source),
                            .is.ints = {dim, COMBINE_REPLACE}});
}

tj_tensor *tj_scatter_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source) {
    source = storable("scatter_", source, tj_options_of(x).dtype);
    return dispatch(&(Call){"scatter_", scatter_body, INTO(x), TENSORS(x, index, source),
                            .is.ints = {dim, COMBINE_REPLACE}});
}

tj_tensor *tj_scatter_add(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source) {
    return dispatch(&(Call){"scatter_add", scatter_body, TENSORS(x, index, source),
                            .is.ints = {dim, COMBINE_ADD}});
}

tj_tensor *tj_scatter_add_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source) {
    return dispatch(&(Call){"scatter_add_", scatter_body, INTO(x), TENSORS(x, index, source),
                            .is.ints = {dim, COMBINE_ADD}});
}

tj_tensor *tj_scatter_reduce(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source,
                             tj_scatter_reduction reduce, bool include_self) {
    return dispatch(&(Call){"scatter_reduce", scatter_reduce_body, TENSORS(x, index, source),
                            .is.ints = {dim, reduce, include_self}});
}

tj_tensor *tj_scatter_reduce_(tj_tensor *x, int dim, tj_tensor *index, tj_tensor *source,
                              tj_scatter_reduction reduce, bool include_self) {
    return dispatch(&(Call){"scatter_reduce_", scatter_reduce_body, INTO(x),
                            TENSORS(x, index, source), .is.ints = {dim, reduce, include_self}});
}
