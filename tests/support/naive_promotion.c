/* Numbers, PyTorch's type promotion, and casts. */
#include "naive.h"

static array *new_number(tj_dtype dtype) {
    array *number = array_new(dtype, (extents){.rank = 0});
    number->is_number = true;
    return number;
}

array *naive_float(double value) {
    array *number = new_number(TJ_F64);
    array_set_real(number, 0, value);
    return number;
}

array *naive_int(int64_t value) {
    array *number = new_number(TJ_I64);
    array_set_integer(number, 0, value);
    return number;
}

array *naive_bool(bool value) {
    array *number = new_number(TJ_BOOL);
    array_set_integer(number, 0, value);
    return number;
}

/* Bool, then integers, then floats. */
static int kind_of(tj_dtype dtype) {
    return is_floating(dtype) ? 2 : dtype != TJ_BOOL;
}

/* Numbers, then 0-d tensors, then all others. */
static int priority_of(const array *operand) {
    return operand->is_number ? 0 : 1 + (operand->shape.rank > 0);
}

static tj_dtype wider_of_one_kind(tj_dtype a, tj_dtype b) {
    if (a == b)
        return a;
    if (bytes_per_element(a) != bytes_per_element(b))
        return bytes_per_element(a) > bytes_per_element(b) ? a : b;
    /* Neither holds the other: float16 with bfloat16, or int8 with uint8. */
    return is_floating(a) ? TJ_F32 : TJ_I16;
}

/* The highest kind wins. Within it, only the operands of the highest priority have a say. */
tj_dtype naive_result_type(array *const *operands, size_t count) {
    tj_dtype result = TJ_BOOL;
    int best_standing = -1;
    for (size_t i = 0; i < count; i++) {
        const array *operand = operands[i];
        if (!operand)
            continue;
        tj_dtype dtype = operand->is_number && operand->dtype == TJ_F64 ? TJ_F32 : operand->dtype;
        int standing = 3 * kind_of(dtype) + priority_of(operand);
        if (standing == best_standing)
            result = wider_of_one_kind(result, dtype);
        if (standing > best_standing) {
            result = dtype;
            best_standing = standing;
        }
    }
    return result;
}

tj_dtype naive_floating_type(tj_dtype dtype) {
    return is_floating(dtype) ? dtype : TJ_F32;
}

array *naive_cast(const array *x, tj_dtype dtype) {
    array *result = array_new(dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        array_copy_element(result, i, x, i);
    return result;
}
