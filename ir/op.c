#include "ir/op.h"

#include <math.h>

#include "runtime/common.h"

#define OP_ROW(id, name, class, arity, dtypes, cost)                                               \
    [OP_##id] = {name, CLASS_##class, arity, ON_##dtypes, cost},

static const OpInfo OPS[] = {FOR_EACH_OP(OP_ROW)};

const OpInfo *op_info(Op op) {
    return &OPS[op];
}

bool op_accepts(Op op, tj_dtype dtype) {
    if (dtype_is_complex(dtype)) {
        return (OPS[op].dtypes & ON_COMPLEX) && op != OP_CAST && op != OP_EXPECT;
    }
    if (dtype_is_float(dtype)) {
        return OPS[op].dtypes & (dtype_is_narrow_float(dtype) ? ON_NARROW : ON_FLOAT);
    }
    return OPS[op].dtypes & (dtype == TJ_BOOL ? ON_BOOL : ON_INTEGER);
}

bool op_is_comparison(Op op) {
    return op == OP_EQ || op == OP_NE || op == OP_LT || op == OP_LE;
}

bool op_is_matmul(Op op) {
    return op == OP_MATMUL || op == OP_PACKED_MATMUL;
}

bool op_is_commutative(Op op) {
    return op == OP_ADD || op == OP_MUL || op == OP_AND || op == OP_OR || op == OP_XOR ||
           op == OP_EQ || op == OP_NE;
}

const char *indices_name(Indices indices) {
    static const char *const NAMES[] = {
        [INDICES_ANY] = "any", [INDICES_GROUPED] = "grouped", [INDICES_UNORDERED] = "unordered"};
    return NAMES[indices];
}

bool op_reinterprets(Op op) {
    return op == OP_REAL || op == OP_IMAG || op == OP_VIEW_AS_REAL || op == OP_VIEW_AS_COMPLEX;
}

tj_dtype op_result_dtype(Op op, tj_dtype operand) {
    switch (op) {
    case OP_PHILOX:
        return TJ_I32;
    case OP_REAL:
    case OP_IMAG:
        return dtype_of_parts(operand);
    case OP_COMPLEX:
        return dtype_as_complex(operand);
    default:
        return op_is_comparison(op) ? TJ_BOOL : operand;
    }
}

const char *combine_name(Combine combine) {
    static const char *const NAMES[] = {[COMBINE_REPLACE] = "replace",
                                        [COMBINE_ADD] = "add",
                                        [COMBINE_MUL] = "mul",
                                        [COMBINE_MAX] = "max",
                                        [COMBINE_MIN] = "min"};
    return NAMES[combine];
}

Op combine_op(Combine combine, tj_dtype dtype) {
    if (combine == COMBINE_ADD) {
        return dtype == TJ_BOOL ? OP_OR : OP_ADD;
    }
    if (combine == COMBINE_MUL) {
        return dtype == TJ_BOOL ? OP_AND : OP_MUL;
    }
    return combine == COMBINE_MAX ? OP_MAX : OP_MIN;
}

Op op_combiner(Op reduction) {
    switch (reduction) {
    case OP_PROD:
        return OP_MUL;
    case OP_AMAX:
        return OP_MAX;
    case OP_AMIN:
        return OP_MIN;
    default:
        return OP_ADD;
    }
}

int64_t op_identity(Op reduction, tj_dtype dtype) {
    switch (reduction) {
    case OP_AMAX:
        return dtype_is_float(dtype) ? bits_of_double(-INFINITY) : dtype_lowest(dtype);
    case OP_AMIN:
        return dtype_is_float(dtype) ? bits_of_double(INFINITY) : dtype_highest(dtype);
    default:
        return dtype_convert_word(reduction == OP_PROD, TJ_I64, dtype);
    }
}
