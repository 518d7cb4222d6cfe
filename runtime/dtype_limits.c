/* The ranges of dtypes, for users. */
#include <float.h>

#include "runtime/dtype.h"
#include "runtime/error.h"

tj_status tj_finfo(tj_dtype dtype, tj_float_info *info) {
    static const tj_float_info INFOS[] = {
        [TJ_F32] = {.bits = 32, .eps = FLT_EPSILON, .max = FLT_MAX, .smallest_normal = FLT_MIN},
        [TJ_F64] = {.bits = 64, .eps = DBL_EPSILON, .max = DBL_MAX, .smallest_normal = DBL_MIN},
        [TJ_F16] = {.bits = 16, .eps = 0x1p-10, .max = 0x1.ffcp15, .smallest_normal = 0x1p-14},
        [TJ_BF16] = {.bits = 16, .eps = 0x1p-7, .max = 0x1.fep127, .smallest_normal = FLT_MIN}};
    if (!info) {
        return fail_on_null("finfo");
    }
    if (dtype_check("finfo", dtype) != TJ_OK) {
        return tj_error_status();
    }
    if (!dtype_is_inexact(dtype)) {
        return fail(TJ_INVALID, "finfo: needs a float or complex dtype, but got %s",
                    tj_dtype_name(dtype));
    }
    *info = INFOS[dtype_of_parts(dtype)];
    info->min = -info->max;
    return TJ_OK;
}

tj_status tj_iinfo(tj_dtype dtype, tj_integer_info *info) {
    if (!info) {
        return fail_on_null("iinfo");
    }
    if (dtype_check("iinfo", dtype) != TJ_OK) {
        return tj_error_status();
    }
    if (dtype_kind(dtype) != KIND_INTEGER) {
        return fail(TJ_INVALID, "iinfo: needs an integer dtype, but got %s", tj_dtype_name(dtype));
    }
    *info = (tj_integer_info){.bits = 8 * (int)tj_dtype_size(dtype),
                              .min = dtype_lowest(dtype),
                              .max = (uint64_t)dtype_highest(dtype)};
    return TJ_OK;
}
