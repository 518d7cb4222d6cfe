#include "passes/fold.h"

#include <math.h>

#include "runtime/common.h"

/* For these ops, rounding the double result to float32 gives the correctly rounded float32 one. */
static bool fold_float(Op op, double a, double b, double *result) {
    switch (op) {
    case OP_NEG:
        *result = -a;
        return true;
    case OP_ABS:
        *result = fabs(a);
        return true;
    case OP_SQRT:
        *result = sqrt(a);
        return true;
    case OP_EXP: /* elsewhere the kernels' own approximation must decide */
        *result = 1;
        return a == 0;
    case OP_ADD:
        *result = a + b;
        return true;
    case OP_SUB:
        *result = a - b;
        return true;
    case OP_MUL:
        *result = a * b;
        return true;
    case OP_DIV:
        *result = a / b;
        return true;
    default:
        return false;
    }
}

static bool fold_integer(Op op, uint64_t a, uint64_t b, uint64_t *result) {
    switch (op) {
    case OP_NEG:
        *result = -a;
        return true;
    case OP_ADD:
        *result = a + b;
        return true;
    case OP_SUB:
        *result = a - b;
        return true;
    case OP_MUL:
        *result = a * b;
        return true;
    case OP_AND:
        *result = a & b;
        return true;
    case OP_OR:
        *result = a | b;
        return true;
    case OP_XOR:
        *result = a ^ b;
        return true;
    default:
        return false;
    }
}

static bool fold_comparison(Op op, tj_dtype dtype, int64_t a, int64_t b) {
    bool is_float = dtype_is_float(dtype);
    bool less_as_integers = dtype == TJ_U64 ? (uint64_t)a < (uint64_t)b : a < b;
    bool less = is_float ? double_of_bits(a) < double_of_bits(b) : less_as_integers;
    bool equal = is_float ? double_of_bits(a) == double_of_bits(b) : a == b;
    if (op == OP_EQ || op == OP_NE) {
        return equal == (op == OP_EQ);
    }
    return less || (equal && op == OP_LE);
}

bool fold_words(Op op, tj_dtype dtype, const int64_t *operands, int64_t *result) {
    if (op_is_comparison(op)) {
        *result = fold_comparison(op, dtype, operands[0], operands[1]);
        return true;
    }
    if (dtype_is_float(dtype)) {
        double real = 0;
        bool folded =
            fold_float(op, double_of_bits(operands[0]), double_of_bits(operands[1]), &real);
        *result = dtype_convert_word(bits_of_double(real), TJ_F64, dtype);
        return folded;
    }
    uint64_t whole = 0;
    bool folded = fold_integer(op, (uint64_t)operands[0], (uint64_t)operands[1], &whole);
    *result = dtype_convert_word((int64_t)whole, TJ_I64, dtype);
    return folded;
}
