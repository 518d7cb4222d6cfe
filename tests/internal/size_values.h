/* Sizes worked out with plain integers, for the tests of the algebra. */
#pragma once

#include "internal.h"

typedef struct {
    int64_t symbols[3];
    int64_t axes[TJ_MAX_RANK];
} Point;

/* What a division by 0 or an overflow gives, and so whatever follows from one. */
#define UNDEFINED INT64_MIN

static inline int random_below(int limit) {
    static uint64_t state = 88172645463325252U;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (uint64_t)limit);
}

static inline int64_t apply(SizeKind kind, int64_t a, int64_t b) {
    int64_t result;
    if (a == UNDEFINED || b == UNDEFINED || (b == 0 && (kind == SIZE_DIV || kind == SIZE_MOD))) {
        return UNDEFINED;
    }
    switch (kind) {
    case SIZE_SUM:
        return __builtin_add_overflow(a, b, &result) ? UNDEFINED : result;
    case SIZE_PRODUCT:
        return __builtin_mul_overflow(a, b, &result) ? UNDEFINED : result;
    case SIZE_DIV:
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    case SIZE_MOD:
        return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    case SIZE_MINIMUM:
        return a < b ? a : b;
    case SIZE_MAXIMUM:
        return a > b ? a : b;
    default:
        return a < b;
    }
}

/* As in a plan, a division by 0 gives 0. */
static inline int64_t evaluate(const Size *size, const Point *point) {
    if (size->kind == SIZE_SYMBOL) {
        return (size->extent ? point->axes : point->symbols)[size->symbol.index];
    }
    if (size->left) {
        int64_t right = evaluate(size->right, point);
        bool divides = size->kind == SIZE_DIV || size->kind == SIZE_MOD;
        return divides && right == 0 ? 0 : apply(size->kind, evaluate(size->left, point), right);
    }
    int64_t sum = size->constant;
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        int64_t product = size->terms[i].coefficient;
        for (int j = 0; j < monomial->factor_count; j++) {
            product = apply(SIZE_PRODUCT, product, evaluate(monomial->factors[j], point));
        }
        sum = apply(SIZE_SUM, sum, product);
    }
    return sum;
}
