#include "element.h"

#include <float.h>
#include <math.h>

Element exact_real(double value) {
    return (Element){.low = value, .high = value};
}

Element exact_integer(int64_t value, tj_dtype dtype) {
    int64_t wrapped = wrap_to_dtype(value, dtype);
    return (Element){.low = (double)wrapped, .high = (double)wrapped, .integer = wrapped};
}

Element element_of(const array *values, int64_t index) {
    return values->integer ? exact_integer(values->integer[index], values->dtype)
                           : exact_real(values->real[index]);
}

/* The sign of a zero may still be open. */
bool is_exact(Element x) {
    return !x.is_unknown && (x.low == x.high || isnan(x.low));
}

bool is_bounded(Element x) {
    return !x.is_unknown && isfinite(x.low) && isfinite(x.high);
}

double magnitude_of(Element x) {
    return fabs(x.low) > fabs(x.high) ? fabs(x.low) : fabs(x.high);
}

static bool is_below(double a, double b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

bool element_admits(Element x, const array *values, int64_t index) {
    if (x.is_unknown)
        return true;
    if (values->integer)
        return values->integer[index] == x.integer;
    double value = values->real[index];
    if (isnan(value) || isnan(x.low))
        return isnan(value) && isnan(x.low);
    return !is_below(value, x.low) && !is_below(x.high, value);
}

Element widened(Element x, double slack) {
    x.is_unknown |= !isfinite(slack);
    x.low -= slack;
    x.high += slack;
    return with_either_zero(x);
}

/* Rounding is monotonic, so the rounded bounds hold the rounded value. */
Element rounded(Element x, tj_dtype dtype) {
    double low = round_to_dtype(x.low, dtype);
    x.high = is_below(x.low, x.high) ? round_to_dtype(x.high, dtype) : low;
    x.low = low;
    return x;
}

Element with_either_zero(Element x) {
    x.low = x.low == 0 ? -0.0 : x.low;
    x.high = x.high == 0 ? 0.0 : x.high;
    return x;
}

Element covering(Element x, double value) {
    x.is_unknown |= isnan(value) != isnan(x.low);
    x.low = is_below(value, x.low) ? value : x.low;
    x.high = is_below(x.high, value) ? value : x.high;
    return x;
}

double epsilon_of(tj_dtype dtype) {
    static const double epsilons[] = {
        [TJ_F32] = FLT_EPSILON, [TJ_F64] = DBL_EPSILON, [TJ_F16] = 0x1p-10, [TJ_BF16] = 0x1p-7};
    return epsilons[dtype];
}

tj_dtype working_dtype(tj_dtype dtype) {
    return dtype == TJ_F16 || dtype == TJ_BF16 ? TJ_F32 : dtype;
}

/* The worst case grows with the count. A blocked sum stays far below it, but a sum by index takes
 * one term at a time, and equal terms then all round the same way. */
double summing_error(int64_t count, tj_dtype dtype, bool is_by_index) {
    double worst = (double)count;
    double roundings = is_by_index ? worst : fmin(worst, 8 + 2 * sqrt(worst));
    return epsilon_of(working_dtype(dtype)) * roundings;
}
