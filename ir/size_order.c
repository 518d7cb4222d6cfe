/* Proving inequalities, and the atoms that such proofs simplify: min, max and less. */
#include "ir/size.h"

/* A proof replaces one factor at a time with a bound on it. This caps the search. */
enum {
    PROOF_STEPS = 48
};

static bool prove(const Size *size, int *steps);

typedef struct {
    const Size *rest;   /* the size without the factor's term */
    const Size *weight; /* what the factor is multiplied by */
    bool wants_upper;   /* the weight is negative */
} Context;

static bool prove_with(Context context, const Size *bound, int *steps) {
    return prove(size_add(context.rest, size_mul(context.weight, bound)), steps);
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

static bool prove_through_term(const Size *size, Term term, int *steps) {
    for (int i = 0; i < term.monomial->factor_count; i++) {
        const Size *factor = term.monomial->factors[i];
        const Size *others = size_product_without(term.monomial, i);
        if ((factor->kind != SIZE_SYMBOL || factor->extent) && others->low >= 0) {
            Context context = {size_sub(size, size_of_term(term)),
                               size_times(others, term.coefficient), term.coefficient < 0};
            if (prove_by_bounding(context, factor, steps)) {
                return true;
            }
        }
    }
    return false;
}

static bool prove(const Size *size, int *steps) {
    if (size->low >= 0) {
        return true;
    }
    bool has_counterexample = size->axes == 0 && size->example < 0;
    if (size->high < 0 || has_counterexample || --*steps < 0) {
        return false;
    }
    /* Negative terms first: they are what stands in the way. */
    for (int negative = 1; negative >= 0; negative--) {
        for (int i = 0; i < size->term_count; i++) {
            Term term = size->terms[i];
            if ((term.coefficient < 0) == negative && prove_through_term(size, term, steps)) {
                return true;
            }
        }
    }
    return false;
}

bool size_proves_nonnegative(const Size *size) {
    int steps = PROOF_STEPS;
    return prove(size, &steps);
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
    if (is_moderate(a) && size_proves_le(size_plus(a, 1), b)) {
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
