/* Proving inequalities, and the atoms that such proofs simplify: min, max and less. */
#include <math.h>

#include "ir/size_bounds.h"

/* A proof replaces one factor at a time with a bound on it. These cap the search. */
enum {
    PROOF_STEPS = 48,
    PROOF_TERMS = 32
};

/* What is to be shown nonnegative. Proofs try far too many of these to intern them. */
typedef struct {
    int64_t constant;
    const Term *terms;
    int count;
} Claim;

static bool prove(const Claim *claim, int *steps);

typedef struct {
    const Claim *claim;
    int replaced;       /* the term that has the factor */
    const Size *weight; /* what the factor is multiplied by */
    bool wants_upper;   /* the weight is negative */
} Context;

/* Keeps the terms in order. Gives false if there is no room, or the coefficient overflows. */
static bool add_term(Term *terms, int *count, Term term) {
    int at = 0;
    while (at < *count && size_comes_before(terms[at].monomial, term.monomial)) {
        at++;
    }
    if (at == *count || terms[at].monomial != term.monomial) {
        if (*count == PROOF_TERMS) {
            return false;
        }
        memmove(terms + at + 1, terms + at, (size_t)((*count)++ - at) * sizeof *terms);
        terms[at] = term;
        return true;
    }
    if (__builtin_add_overflow(terms[at].coefficient, term.coefficient, &terms[at].coefficient)) {
        return false;
    }
    if (terms[at].coefficient == 0) {
        memmove(terms + at, terms + at + 1, (size_t)(--*count - at) * sizeof *terms);
    }
    return true;
}

/* No less than any number that the size's terms or its example hold. */
static double magnitude(const Size *size) {
    double total = fabs((double)size->constant);
    for (int i = 0; i < size->term_count; i++) {
        Term term = size->terms[i];
        total += fabs((double)term.coefficient) * fmax(fabs((double)term.monomial->example), 1);
    }
    return total;
}

/* An overflow inside a proof is none of the model's, so it must only end the proof. */
static bool can_multiply(double a, double b) {
    return a * b < 0x1p62;
}

static bool prove_with(Context context, const Size *bound, int *steps) {
    if (!can_multiply(magnitude(context.weight), magnitude(bound))) {
        return false;
    }
    Term terms[PROOF_TERMS];
    Claim next = {.terms = terms};
    for (int i = 0; i < context.claim->count; i++) {
        if (i != context.replaced) {
            terms[next.count++] = context.claim->terms[i];
        }
    }
    const Size *added = size_mul(context.weight, bound);
    for (int i = 0; i < added->term_count; i++) {
        if (!add_term(terms, &next.count, added->terms[i])) {
            return false;
        }
    }
    return !__builtin_add_overflow(context.claim->constant, added->constant, &next.constant) &&
           prove(&next, steps);
}

/* b * (a / b) lies in (a - b, a]. */
static bool prove_with_quotient(Context context, const Size *quotient, int *steps) {
    const Size *divisor = quotient->right;
    if (divisor->low < 0) {
        return false;
    }
    const Size *weight = size_simple_quotient(context.weight, divisor);
    if (weight && size_mul(weight, divisor) == context.weight) {
        context.weight = weight;
        const Size *lower = size_plus(size_sub(quotient->left, divisor), 1);
        return prove_with(context, context.wants_upper ? quotient->left : lower, steps);
    }
    return context.wants_upper && quotient->left->low >= 0 &&
           prove_with(context, quotient->left, steps);
}

static bool prove_by_bounding(Context context, const Size *factor, int *steps) {
    switch (factor->kind) {
    case SIZE_SYMBOL:
        return factor->extent && context.wants_upper &&
               prove_with(context, size_plus(factor->extent, -1), steps);
    case SIZE_DIV:
        return prove_with_quotient(context, factor, steps);
    case SIZE_MINIMUM:
    case SIZE_MAXIMUM:
        if (context.wants_upper == (factor->kind == SIZE_MINIMUM)) {
            return prove_with(context, factor->left, steps) ||
                   prove_with(context, factor->right, steps);
        }
        return prove_with(context, factor->left, steps) &&
               prove_with(context, factor->right, steps);
    default:
        return false;
    }
}

static bool prove_through_term(const Claim *claim, int index, int *steps) {
    Term term = claim->terms[index];
    for (int i = 0; i < term.monomial->factor_count; i++) {
        const Size *factor = term.monomial->factors[i];
        if (factor->kind == SIZE_SYMBOL && !factor->extent) {
            continue;
        }
        const Size *others = size_product_without(term.monomial, i);
        if (others->low < 0 || !can_multiply(magnitude(others), fabs((double)term.coefficient))) {
            continue;
        }
        Context context = {claim, index, size_times(others, term.coefficient),
                           term.coefficient < 0};
        if (prove_by_bounding(context, factor, steps)) {
            return true;
        }
    }
    return false;
}

static bool fails_for_the_example(const Claim *claim) {
    int64_t example = claim->constant;
    for (int i = 0; i < claim->count; i++) {
        Term term = claim->terms[i];
        int64_t product;
        if (term.monomial->axes ||
            __builtin_mul_overflow(term.coefficient, term.monomial->example, &product) ||
            __builtin_add_overflow(example, product, &example)) {
            return false;
        }
    }
    return example < 0;
}

static bool prove(const Claim *claim, int *steps) {
    SizeBounds bounds = size_bounds_of_sum(claim->constant, claim->terms, claim->count);
    if (bounds.low >= 0) {
        return true;
    }
    if (bounds.high < 0 || claim->count > PROOF_TERMS || fails_for_the_example(claim) ||
        --*steps < 0) {
        return false;
    }
    /* Negative terms first: they are what stands in the way. */
    for (int negative = 1; negative >= 0; negative--) {
        for (int i = 0; i < claim->count; i++) {
            if ((claim->terms[i].coefficient < 0) == negative &&
                prove_through_term(claim, i, steps)) {
                return true;
            }
        }
    }
    return false;
}

bool size_proves_nonnegative(const Size *size) {
    int steps = PROOF_STEPS;
    return size->low >= 0 || prove(&(Claim){size->constant, size->terms, size->term_count}, &steps);
}

/* Keeps the subtraction in a proof from overflowing. */
static bool is_moderate(const Size *size) {
    const int64_t limit = INT64_C(1) << 60;
    return size->constant > -limit && size->constant < limit && size->example > -limit &&
           size->example < limit;
}

bool size_proves_le(const Size *a, const Size *b) {
    if (a == b || (a->high != INT64_MAX && b->low != INT64_MIN && a->high <= b->low) ||
        size_is(a, INT64_MIN) || size_is(b, INT64_MAX)) {
        return true;
    }
    if (a->axes == 0 && b->axes == 0 && a->example > b->example) {
        return false;
    }
    return is_moderate(a) && is_moderate(b) && size_proves_nonnegative(size_sub(b, a));
}

const Size *size_min(const Size *a, const Size *b) {
    if (size_proves_le(a, b)) {
        return a;
    }
    return size_proves_le(b, a) ? b : size_atom(SIZE_MINIMUM, a, b);
}

/* max(max(p, q) + rest, b) is max(p + rest, b) if q + rest cannot win. Gives NULL if nothing drops
 * out. */
static const Size *drop_inner_maximum(const Size *a, const Size *b) {
    for (int i = 0; i < a->term_count; i++) {
        const Size *inner = a->terms[i].monomial;
        if (inner->kind != SIZE_MAXIMUM || a->terms[i].coefficient != 1) {
            continue;
        }
        const Size *with_left = size_add(size_sub(a, inner), inner->left);
        const Size *with_right = size_add(size_sub(a, inner), inner->right);
        if (size_proves_le(with_left, b)) {
            return with_right;
        }
        if (size_proves_le(with_right, b)) {
            return with_left;
        }
    }
    return NULL;
}

const Size *size_max(const Size *a, const Size *b) {
    if (size_proves_le(a, b)) {
        return b;
    }
    if (size_proves_le(b, a)) {
        return a;
    }
    /* The operands' order must not matter, or a size would not survive being printed and read. */
    const Size *simpler = drop_inner_maximum(a, b);
    if (simpler) {
        return size_max(simpler, b);
    }
    simpler = drop_inner_maximum(b, a);
    return simpler ? size_max(a, simpler) : size_atom(SIZE_MAXIMUM, a, b);
}

const Size *size_less(const Size *a, const Size *b) {
    if (size_proves_le(b, a)) {
        return size_constant(a->pool, 0);
    }
    /* Any size is at most INT64_MAX, but a + 1 need not be a size. */
    bool may_be_equal = a->high == INT64_MAX && size_is(b, INT64_MAX);
    if (!may_be_equal && is_moderate(a) && size_proves_le(size_plus(a, 1), b)) {
        return size_constant(a->pool, 1);
    }
    return size_atom(SIZE_LESS, a, b);
}

const Size *size_at_least(const Size *a, int64_t n) {
    return size_max(a, size_constant(a->pool, n));
}

const Size *size_at_most(const Size *a, int64_t n) {
    return size_min(a, size_constant(a->pool, n));
}
