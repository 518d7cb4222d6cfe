/* Reductions and scans. Each keeps the dtype of its input, where PyTorch's would widen it. */
#include "formats/onnx/importers/importers.h"
#include "tracer/ops/extremes.h"

static tj_tensor *reduce_op(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxInts axes = ints_argument(node, 1, "axes");
    tj_tensor *y = NULL;
    if (axes.count == 0 && flag_attribute(node, "noop_with_empty_axes", false)) {
        /* A square or a logarithm is still taken. */
        y = node->importer->reduce(tj_unsqueeze(widened(x), 0), TJ_DIMS(0), false);
    } else {
        axes.is_given = axes.count > 0;
        y = node->importer->reduce(widened(x), axes_within(axes, tj_rank(x)),
                                   flag_attribute(node, "keepdims", true));
    }
    return cast_like(y, x);
}

/* Where ONNX allows integers in a formula for floats. */
static tj_tensor *as_float(tj_tensor *x) {
    return dtype_is_float(type_of(x)) ? x : tj_cast(x, TJ_F64);
}

static tj_tensor *mean(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_mean_dims(as_float(x), dims, keepdim);
}

static tj_tensor *sum_of_squares(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_sum_dims(tj_square(x), dims, keepdim);
}

static tj_tensor *l1_norm(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_sum_dims(tj_abs(x), dims, keepdim);
}

static tj_tensor *l2_norm(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_vector_norm_dims(as_float(x), 2, dims, keepdim);
}

static tj_tensor *log_of_sum(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_log(tj_sum_dims(as_float(x), dims, keepdim));
}

static tj_tensor *log_sum_exp(tj_tensor *x, tj_dims dims, bool keepdim) {
    return tj_logsumexp_dims(as_float(x), dims, keepdim);
}

static tj_tensor *maximum(tj_tensor *x, tj_dims dims, bool keepdim) {
    return extreme_or_identity(OP_AMAX, x, dims, keepdim);
}

static tj_tensor *minimum(tj_tensor *x, tj_dims dims, bool keepdim) {
    return extreme_or_identity(OP_AMIN, x, dims, keepdim);
}

static tj_tensor *position_of_extreme(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    tj_dims axis = TJ_DIMS(axis_attribute(node, 0, tj_rank(x)));
    bool keepdim = flag_attribute(node, "keepdims", true);
    if (!flag_attribute(node, "select_last_index", false)) {
        return node->importer->reduce(x, axis, keepdim);
    }
    tj_size last = tj_size_sub(tj_dim(x, axis.dims[0]), 1);
    return tj_sub(last, node->importer->reduce(tj_flip(x, axis), axis, keepdim));
}

static tj_tensor *global_pool(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 3);
    return node->importer->reduce(x, dims_from(2, tj_rank(x)), true);
}

static tj_tensor *global_lp_pool(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 3);
    double p = (double)int_attribute(node, "p", 2);
    return tj_vector_norm_dims(x, p, dims_from(2, tj_rank(x)), true);
}

static tj_tensor *running(const OnnxNode *node, int64_t neutral) {
    tj_tensor *x = input_at(node, 0);
    int axis = axis_within(int_in(node, input_at(node, 1)), tj_rank(x));
    bool is_reversed = flag_attribute(node, "reverse", false);
    tj_tensor *y = is_reversed ? tj_flip(x, TJ_DIMS(axis)) : x;
    if (flag_attribute(node, "exclusive", false)) {
        y = pad_along(y, axis, tj_size_of(1), tj_size_of(0), tj_number_int(neutral));
        y = tj_narrow(y, axis, 0, tj_dim(x, axis));
    }
    y = cast_like(node->importer->along(y, axis), x);
    return is_reversed ? tj_flip(y, TJ_DIMS(axis)) : y;
}

static tj_tensor *running_sum(OnnxNode *node) {
    return running(node, 0);
}

static tj_tensor *running_product(OnnxNode *node) {
    return running(node, 1);
}

#define REDUCE(op, function)                                                                       \
    {op, reduce_op, 2, "axes keepdims noop_with_empty_axes", .reduce = (function)}
#define POSITION(op, function)                                                                     \
    {op, position_of_extreme, 1, "axis keepdims select_last_index", .reduce = (function)}

const Importer REDUCTION_IMPORTERS[] = {
    REDUCE("ReduceL1", l1_norm),
    REDUCE("ReduceL2", l2_norm),
    REDUCE("ReduceLogSum", log_of_sum),
    REDUCE("ReduceLogSumExp", log_sum_exp),
    REDUCE("ReduceMax", maximum),
    REDUCE("ReduceMean", mean),
    REDUCE("ReduceMin", minimum),
    REDUCE("ReduceProd", tj_prod_dims),
    REDUCE("ReduceSum", tj_sum_dims),
    REDUCE("ReduceSumSquare", sum_of_squares),
    POSITION("ArgMax", tj_argmax_dims),
    POSITION("ArgMin", tj_argmin_dims),
    {"GlobalAveragePool", global_pool, 1, .reduce = tj_mean_dims},
    {"GlobalMaxPool", global_pool, 1, .reduce = tj_amax_dims},
    {"GlobalLpPool", global_lp_pool, 1, .attributes = "p"},
    {"CumSum", running_sum, 2, "exclusive reverse", .along = tj_cumsum},
    {"CumProd", running_product, 2, "exclusive reverse", .along = tj_cumprod},
    {0},
};
