#include "ir/size_bounds.h"

static bool is_unbounded(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product = 0;
    if (a != 0 && b != 0 &&
        (is_unbounded(a) || is_unbounded(b) || __builtin_mul_overflow(a, b, &product))) {
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    }
    return product;
}

/* A product that saturates may be just one short of the extreme, as INT64_MAX times -1 is. */
static SizeBounds loosened(int64_t low, int64_t high) {
    return (SizeBounds){min_i64(low, INT64_MAX - 1), max_i64(high, INT64_MIN + 1)};
}

/* `no_bound` is the safe answer for the side that is being worked out. */
static int64_t add_bounds(int64_t a, int64_t b, int64_t no_bound) {
    int64_t sum;
    return a == no_bound || b == no_bound || __builtin_add_overflow(a, b, &sum) ? no_bound : sum;
}

SizeBounds size_bounds_of_product(SizeBounds a, const Size *b) {
    int64_t corners[] = {saturating_mul(a.low, b->low), saturating_mul(a.low, b->high),
                         saturating_mul(a.high, b->low), saturating_mul(a.high, b->high)};
    SizeBounds result = {INT64_MAX, INT64_MIN};
    for (int i = 0; i < LENGTH(corners); i++) {
        result = (SizeBounds){min_i64(result.low, corners[i]), max_i64(result.high, corners[i])};
    }
    return loosened(result.low, result.high);
}

SizeBounds size_bounds_of_sum(int64_t constant, const Term *terms, int count) {
    SizeBounds sum = {constant, constant};
    for (int i = 0; i < count; i++) {
        int64_t coefficient = terms[i].coefficient;
        const Size *monomial = terms[i].monomial;
        int64_t least =
            saturating_mul(coefficient, coefficient < 0 ? monomial->high : monomial->low);
        int64_t most =
            saturating_mul(coefficient, coefficient < 0 ? monomial->low : monomial->high);
        SizeBounds term = loosened(least, most);
        sum = (SizeBounds){add_bounds(sum.low, term.low, INT64_MIN),
                           add_bounds(sum.high, term.high, INT64_MAX)};
    }
    return sum;
}

SizeBounds size_bounds_of_quotient(const Size *a, const Size *b) {
    if (b->low < 0) {
        return (SizeBounds){INT64_MIN, INT64_MAX};
    }
    int64_t least_divisor = max_i64(b->low, 1);
    int64_t low = a->low == INT64_MIN ? INT64_MIN : floor_div_i64(a->low, least_divisor);
    int64_t high = a->high == INT64_MAX ? INT64_MAX : floor_div_i64(a->high, least_divisor);
    return b->kind == SIZE_CONSTANT ? (SizeBounds){low, high}
                                    : (SizeBounds){min_i64(low, 0), max_i64(high, 0)};
}
