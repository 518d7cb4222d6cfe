/* Reductions, products, scans and sorts. */
#include <float.h>
#include <math.h>

#include "formats/onnx/export/exporter.h"

static Wire reduced(Exporter *e, const char *op, Wire x, const Node *node) {
    return NODE(e, op, x, dim_list(e, (uint32_t)node->reduced));
}

static Wire extreme(Exporter *e, const char *op, Wire x, const Node *node) {
    if (node->dtype == TJ_U64) {
        Wire sign = word_wire(e, TJ_I64, INT64_MIN);
        Wire in_signed_order = NODE(e, "BitwiseXor", x, sign);
        return NODE(e, "BitwiseXor", reduced(e, op, in_signed_order, node), sign);
    }
    Wire result = reduced(e, op, x, node);
    if (!dtype_is_float(x.dtype)) {
        /* Of no elements, a wider dtype has another extreme. */
        Wire identity = word_wire(e, x.dtype, op_identity(node->op, node->dtype));
        return x.dtype == node->dtype
                   ? result
                   : NODE(e, node->op == OP_AMAX ? "Max" : "Min", result, identity);
    }
    /* ONNX leaves open whether a NaN wins. */
    Wire has_nan = reduced(e, "ReduceMax", as_dtype(e, is_nan(e, x), TJ_U8), node);
    has_nan = as_dtype(e, has_nan, TJ_BOOL);
    return choose(e, has_nan, number_like(e, x, NAN), result);
}

/* ONNX Runtime sums integers in float64, and saturates. Half of an int64 fits that. */
static Wire integer_sum(Exporter *e, Wire x, const Node *node) {
    const Node *operand = graph_arg(e->graph, node, 0);
    operand = operand->op == OP_CAST ? graph_arg(e->graph, operand, 0) : operand;
    x = as_dtype(e, x, TJ_I64);
    if (!dtype_is_float(operand->dtype) && tj_dtype_size(operand->dtype) < sizeof(int64_t)) {
        return reduced(e, "ReduceSum", x, node);
    }
    Wire scale = number_like(e, x, 0x1p32);
    Wire low = as_dtype(e, as_dtype(e, x, TJ_I32), TJ_I64);
    Wire high = reduced(e, "ReduceSum", NODE(e, "Div", NODE(e, "Sub", x, low), scale), node);
    high = NODE(e, "Mul", high, scale);
    return NODE(e, "Add", high, reduced(e, "ReduceSum", low, node));
}

Wire spell_reduction(Exporter *e, const Node *node) {
    Wire x;
    if (try_spell_pooling(e, node, &x)) {
        return x;
    }
    x = whole_operand(e, node, 0);
    if (node->op == OP_SUM && !dtype_is_float(x.dtype)) {
        return integer_sum(e, x, node);
    }
    x = as_one_of(e, x, COMMON);
    if (node->op == OP_SUM || node->op == OP_PROD) {
        return reduced(e, node->op == OP_SUM ? "ReduceSum" : "ReduceProd", x, node);
    }
    return extreme(e, node->op == OP_AMAX ? "ReduceMax" : "ReduceMin", x, node);
}

Wire spell_matmul(Exporter *e, const Node *node) {
    Wire left = as_one_of(e, whole_operand(e, node, 0), FLOATS);
    return NODE(e, "MatMul", left, as_one_of(e, whole_operand(e, node, 1), FLOATS));
}

Wire spell_cumsum(Exporter *e, const Node *node) {
    Wire x = whole_operand(e, node, 0);
    return NODE(e, "CumSum", x, word_wire(e, TJ_I64, node->dim));
}

/* The opset has no running product. Each round doubles the factors that an element holds. */
Wire spell_cumprod(Exporter *e, const Node *node) {
    int dim = (int)node->dim;
    const Size *length = node->shape->dims[dim];
    const Size *zero = size_constant(length->pool, 0);
    Wire x = whole_operand(e, node, 0);
    for (int64_t held = 1; held < min_i64(length->high, INT64_C(1) << 36); held *= 2) {
        const Size *complete = size_at_most(length, held);
        const Size *rest = size_sub(length, complete);
        Wire front = sliced(e, x, dim, zero, complete, 1);
        Wire earlier = sliced(e, x, dim, zero, rest, 1);
        Wire back = NODE(e, "Mul", earlier, sliced(e, x, dim, complete, rest, 1));
        x = joined(e, (Wire[]){front, back}, 2, dim);
    }
    return x;
}

/* TopK leaves NaN's place open, so infinity makes room for it. */
static Wire nan_as_largest(Exporter *e, Wire x) {
    x = as_dtype(e, x, TJ_F64);
    Wire finite = NODE(e, "Min", x, number_like(e, x, DBL_MAX));
    Wire nans = is_nan(e, x);
    return choose(e, nans, number_like(e, x, INFINITY), finite);
}

Wire spell_argsort(Exporter *e, const Node *node) {
    Wire x = whole_operand(e, node, 0);
    x = dtype_is_float(x.dtype) ? nan_as_largest(e, x) : x;
    NODE(e, "TopK", x, size_wire(e, node->shape->dims[node->dim]));
    set_int(e, "axis", node->dim);
    set_int(e, "largest", node->descending);
    return add_next_output(e, TJ_I64);
}

/* Unique's third output ranks the rows. */
Wire spell_lexsort(Exporter *e, const Node *node) {
    Wire x = whole_operand(e, node, 0);
    NODE(e, "Unique", dtype_is_float(x.dtype) ? nan_as_largest(e, x) : as_dtype(e, x, TJ_I64));
    set_int(e, "axis", 0);
    add_next_output(e, TJ_I64);
    Wire ranks = add_next_output(e, TJ_I64);
    NODE(e, "TopK", ranks, size_wire(e, node->shape->dims[0]));
    set_int(e, "largest", false);
    return add_next_output(e, TJ_I64);
}
