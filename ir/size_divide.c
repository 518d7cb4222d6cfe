/* Division. A reshape turns an index into quotients and remainders, and most of them cancel here.
 * The rules take the divisor to be nonzero: it is either guarded, or the size of something empty.
 */
#include "ir/size.h"

typedef struct {
    const Size *quotient;
    const Size *rest;
} Division;

/* The monomial with the divisor's factors taken out, or NULL if it lacks one. */
static const Size *divide_monomial(const Size *monomial, const Size *divisor) {
    for (int j = 0; j < divisor->factor_count; j++) {
        int i = 0;
        while (i < monomial->factor_count && monomial->factors[i] != divisor->factors[j]) {
            i++;
        }
        if (i == monomial->factor_count) {
            return NULL;
        }
        monomial = size_product_without(monomial, i);
    }
    return monomial;
}

/* Takes out the multiples of `b` that the terms divisible by `lead`, a term of b, suggest. */
static Division take_multiples(const Size *a, const Size *b, Term lead) {
    int64_t whole = b->kind == SIZE_CONSTANT ? floor_div_i64(a->constant, b->constant) : 0;
    const Size *quotient = size_constant(a->pool, whole);
    for (int i = 0; i < a->term_count; i++) {
        Term term = a->terms[i];
        const Size *monomial = divide_monomial(term.monomial, lead.monomial);
        if (monomial && floor_mod_i64(term.coefficient, lead.coefficient) == 0) {
            int64_t coefficient = floor_div_i64(term.coefficient, lead.coefficient);
            quotient = size_add(quotient, size_times(monomial, coefficient));
        }
    }
    return (Division){quotient, size_sub(a, size_mul(quotient, b))};
}

static bool is_single_term(const Size *size) {
    return size->kind == SIZE_CONSTANT || (size->term_count == 1 && size->constant == 0);
}

static Term only_term(const Size *size) {
    return size->kind == SIZE_CONSTANT ? (Term){size->constant, size_constant(size->pool, 1)}
                                       : size->terms[0];
}

static bool is_remainder(const Size *rest, const Size *divisor) {
    return size_is(rest, 0) ||
           (size_proves_le(rest, size_plus(divisor, -1)) && size_proves_nonnegative(rest));
}

const Size *size_simple_quotient(const Size *a, const Size *b) {
    if (size_is(b, 0)) {
        return size_constant(a->pool, 0);
    }
    if (is_single_term(b)) {
        Division division = take_multiples(a, b, only_term(b));
        bool is_done = division.rest->kind == SIZE_CONSTANT && b->kind == SIZE_CONSTANT;
        return is_done || is_remainder(division.rest, b) ? division.quotient : NULL;
    }
    for (int i = b->term_count - 1; i >= 0; i--) {
        Division division = take_multiples(a, b, b->terms[i]);
        if (is_remainder(division.rest, b)) {
            return division.quotient;
        }
    }
    return NULL;
}

static int64_t gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = floor_mod_i64(a, b);
        a = b;
        b = rest;
    }
    return a;
}

/* a / (g * h) is (a / g) / h for positive g and h, which helps when a / g is simple. */
static const Size *divide_in_two_steps(const Size *a, Term divisor) {
    for (int i = 0; i < divisor.monomial->factor_count; i++) {
        const Size *factor = divisor.monomial->factors[i];
        const Size *others = size_product_without(divisor.monomial, i);
        const Size *first = factor->low >= 0 ? size_simple_quotient(a, factor) : NULL;
        if (first && others->low >= 0) {
            return size_div(first, size_times(others, divisor.coefficient));
        }
    }
    for (int i = 0; i < a->term_count && divisor.monomial->low >= 0; i++) {
        int64_t common = gcd(a->terms[i].coefficient, divisor.coefficient);
        const Size *first =
            common > 1 ? size_simple_quotient(a, size_constant(a->pool, common)) : NULL;
        if (first) {
            return size_div(first, size_times(divisor.monomial, divisor.coefficient / common));
        }
    }
    return NULL;
}

const Size *size_div(const Size *a, const Size *b) {
    const Size *simple = size_simple_quotient(a, b);
    if (simple) {
        return simple;
    }
    if (!is_single_term(b) || only_term(b).coefficient < 0) {
        return size_atom(SIZE_DIV, a, b);
    }
    Division division = take_multiples(a, b, only_term(b));
    const Size *part = divide_in_two_steps(division.rest, only_term(b));
    return size_add(division.quotient, part ? part : size_atom(SIZE_DIV, division.rest, b));
}

const Size *size_mod(const Size *a, const Size *b) {
    const Size *simple = size_simple_quotient(a, b);
    if (simple) {
        return size_sub(a, size_mul(simple, b));
    }
    return size_atom(SIZE_MOD, is_single_term(b) ? take_multiples(a, b, only_term(b)).rest : a, b);
}

const Size *size_ceil_div(const Size *a, const Size *b) {
    return size_div(size_plus(size_add(a, b), -1), b);
}

const Size *size_chunks(const Size *a, int64_t chunk) {
    return size_ceil_div(a, size_constant(a->pool, chunk));
}

const Size *size_round_up(const Size *a, int64_t multiple) {
    return size_times(size_chunks(a, multiple), multiple);
}
