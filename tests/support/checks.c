#include "checks.h"

#include "transfer.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* The wide dtypes leave room for long sums. The narrow ones are computed in float32, so two units
 * in their last place are enough. */
static const struct {
    double tolerance;
    double smallest_normal;
} precisions[] = {
    [TJ_F32] = {1e-5, FLT_MIN},
    [TJ_F64] = {1e-13, DBL_MIN},
    [TJ_F16] = {0x1p-9, 0x1p-14},
    [TJ_BF16] = {0x1p-6, FLT_MIN},
};

/* The mean magnitude, but never so small that a lone result that has cancelled sets the scale. */
static double typical_magnitude(const array *values) {
    double sum = 0;
    for (int64_t i = 0; i < values->count; i++)
        sum += isfinite(values->real[i]) ? fabs(values->real[i]) : 0;
    return fmax(sum / (double)values->count, 0.25);
}

static bool reals_match(double got, double expected, tj_dtype dtype, match_rule rule,
                        double scale) {
    if (isnan(got) || isnan(expected))
        return isnan(got) && isnan(expected);
    if (got == expected)
        return rule == MATCH_VALUE || rule == MATCH_SCALED || !signbit(got) == !signbit(expected);
    if (rule == MATCH_BITS || rule == MATCH_VALUE || isinf(expected))
        return false;
    double least = rule == MATCH_SCALED ? scale : precisions[dtype].smallest_normal;
    return fabs(got - expected) <= precisions[dtype].tolerance * (fabs(expected) + least);
}

/* Gives the element count if all match. */
static int64_t first_mismatch(const array *got, const array *expected, match_rule rule) {
    double scale = typical_magnitude(expected);
    for (int64_t i = 0; i < got->count && rule != MATCH_SHAPE; i++) {
        if (got->integer ? got->integer[i] != expected->integer[i]
                         : !reals_match(got->real[i], expected->real[i], got->dtype, rule, scale))
            return i;
    }
    return got->count;
}

static bool same_type(const array *a, const array *b) {
    return a->dtype == b->dtype && a->shape.rank == b->shape.rank &&
           memcmp(a->shape.dims, b->shape.dims, (size_t)a->shape.rank * sizeof(int64_t)) == 0;
}

static void print_list(const int64_t *items, int count) {
    print_error("[");
    for (int i = 0; i < count; i++)
        print_error("%s%" PRId64, i > 0 ? ", " : "", items[i]);
    print_error("]");
}

/* Shows the type, and the element at `index` unless that is negative. */
static void describe(const char *label, const array *values, int64_t index) {
    print_error("  %-8s %s", label, tj_dtype_name(values->dtype));
    print_list(values->shape.dims, values->shape.rank);
    if (index >= 0) {
        if (values->integer)
            print_error(" with %" PRId64 " at ", values->integer[index]);
        else
            print_error(" with %.17g at ", values->real[index]);
        coordinates place = array_coordinates(values, index);
        print_list(place.at, values->shape.rank);
    }
    print_error("\n");
}

void check_matches(const tj_tensor *tensor, const array *expected, match_rule rule,
                   const char *context, const char *file, int line) {
    check_success(tensor != NULL, context, file, line);
    array *got = array_from_tensor(tensor);
    int64_t index = same_type(got, expected) ? first_mismatch(got, expected, rule) : -1;
    if (index == got->count)
        return;
    print_error("%s:\n", context);
    describe("got", got, index);
    describe("expected", expected, index);
    _fail(file, line);
}

void check_success(bool ok, const char *what, const char *file, int line) {
    if (ok)
        return;
    print_error("%s: failed with \"%s\"\n", what, tj_error_message());
    _fail(file, line);
}

tj_tensor *succeeded(tj_tensor *result) {
    assert_succeeded(result != NULL);
    return result;
}

void check_error(tj_status status, const char *const *phrases, const char *file, int line) {
    const char *message = tj_error_message();
    if (tj_error_status() != status) {
        print_error("status %d, not %d: \"%s\"\n", (int)tj_error_status(), (int)status, message);
        _fail(file, line);
    }
    for (; *phrases; phrases++) {
        if (!strstr(message, *phrases)) {
            print_error("\"%s\" is missing from \"%s\"\n", *phrases, message);
            _fail(file, line);
        }
    }
}
