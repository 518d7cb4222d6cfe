/* Walks over sizes: substitution, assumed equalities and strides. Their depth is bounded, so these
 * may recurse. */
#include "ir/size.h"

const Size *size_combine(SizeKind kind, const Size *a, const Size *b) {
    switch (kind) {
    case SIZE_SUM:
        return size_add(a, b);
    case SIZE_PRODUCT:
        return size_mul(a, b);
    case SIZE_DIV:
        return size_div(a, b);
    case SIZE_MOD:
        return size_mod(a, b);
    case SIZE_MINIMUM:
        return size_min(a, b);
    case SIZE_MAXIMUM:
        return size_max(a, b);
    default:
        return size_less(a, b);
    }
}

typedef const Size *Visit(void *context, const Size *part);

/* Builds anything but a symbol anew in `pool`, from its visited parts. */
static const Size *rebuild(SizePool *pool, const Size *size, Visit *visit, void *context) {
    if (size->left) {
        const Size *left = visit(context, size->left);
        return size_combine(size->kind, left, visit(context, size->right));
    }
    if (size->kind == SIZE_PRODUCT) {
        const Size *product = size_constant(pool, 1);
        for (int i = 0; i < size->factor_count; i++) {
            product = size_mul(product, visit(context, size->factors[i]));
        }
        return product;
    }
    const Size *few[8];
    int count = size->term_count + 1;
    const Size **parts = count <= LENGTH(few) ? few : NEW(pool->arena, const Size *, count);
    parts[0] = size_constant(pool, size->constant);
    for (int i = 0; i < size->term_count; i++) {
        Term term = size->terms[i];
        parts[i + 1] = size_times(visit(context, term.monomial), term.coefficient);
    }
    return size_sum(parts, count);
}

static const Size *visit_rewrite(void *rewriter, const Size *part) {
    return size_rewrite(rewriter, part);
}

const Size *size_rewrite(SizeRewriter *rewriter, const Size *size) {
    TableValue *done = table_at_pointer(rewriter->pool->arena, &rewriter->done, size);
    if (!done->is_set) {
        done->pointer = size->kind == SIZE_SYMBOL
                            ? rewriter->swap(rewriter, size)
                            : rebuild(rewriter->pool, size, visit_rewrite, rewriter);
        done->is_set = true;
    }
    return done->pointer;
}

static const Size *visit_axes(void *indices, const Size *part) {
    return size_substitute_axes(part, indices);
}

const Size *size_substitute_axes(const Size *size, const Size *const *indices) {
    if (size->axes == 0) {
        return size;
    }
    if (size->kind == SIZE_SYMBOL) {
        return indices[size->symbol.index] ? indices[size->symbol.index] : size;
    }
    return rebuild(size->pool, size, visit_axes, (void *)indices);
}

static bool contains(const Size *size, const Size *part, Table *seen) {
    if (size == part || size->depth <= part->depth) {
        return size == part;
    }
    TableValue *visit = table_at_pointer(size->pool->arena, seen, size);
    if (visit->is_set) {
        return false;
    }
    visit->is_set = true;
    if (size->left) {
        return contains(size->left, part, seen) || contains(size->right, part, seen);
    }
    int count = size->kind == SIZE_SUM ? size->term_count : size->factor_count;
    for (int i = 0; i < count; i++) {
        if (contains(size->kind == SIZE_SUM ? size->terms[i].monomial : size->factors[i], part,
                     seen)) {
            return true;
        }
    }
    return false;
}

bool size_contains(const Size *size, const Size *part) {
    Table seen = {0};
    return contains(size, part, &seen);
}

const Size *size_stride(const Size *size, int axis) {
    const Size *stride = size_constant(size->pool, 0);
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        for (int j = 0; j < monomial->factor_count; j++) {
            const Size *factor = monomial->factors[j];
            if (!(factor->axes & BIT(axis))) {
                continue;
            }
            const Size *others = size_product_without(monomial, j);
            if (factor->kind != SIZE_SYMBOL || others->axes != 0) {
                return NULL;
            }
            stride = size_add(stride, size_times(others, size->terms[i].coefficient));
        }
    }
    return stride;
}

static Size *mutable_size(const Size *size) {
    return size->pool->all.items[size->id];
}

static const Size *visit_resolve(void *unused, const Size *part) {
    (void)unused;
    return size_resolve(part);
}

static bool is_resolved(const Size *size) {
    return size->resolved_epoch == size->pool->epoch;
}

/* Standing for itself meanwhile ends any cycle of replacements. */
static void start_resolving(const Size *size) {
    mutable_size(size)->resolved = size;
    mutable_size(size)->resolved_epoch = size->pool->epoch;
}

static const Size *resolve_unreplaced(const Size *size) {
    /* What an earlier equality gave must hold still, though a later one changed its parts. */
    const Size *next = size->resolved == size ? NULL : size->resolved;
    start_resolving(size);
    if (!next) {
        next = size->kind == SIZE_SYMBOL ? size : rebuild(size->pool, size, visit_resolve, NULL);
    }
    return mutable_size(size)->resolved = size_resolve(next);
}

const Size *size_resolve(const Size *size) {
    if (size->pool->epoch == 0) {
        return size;
    }
    /* A loop, since each input may have given way to the one before it. */
    const Size *last = size;
    int links = 0;
    for (; last->replacement && !is_resolved(last); last = last->replacement, links++) {
        start_resolving(last);
    }
    const Size *resolved = is_resolved(last) ? last->resolved : resolve_unreplaced(last);
    for (; links > 0; size = size->replacement, links--) {
        mutable_size(size)->resolved = resolved;
    }
    return resolved;
}

/* Solves difference == 0 for the symbol of one term, or gives NULL. */
static const Size *solve_for(const Size *difference, Term term) {
    const Size *symbol = term.monomial;
    if (symbol->kind != SIZE_SYMBOL) {
        return NULL;
    }
    const Size *other_side = size_sub(size_of_term(term), difference);
    const Size *coefficient = size_constant(symbol->pool, term.coefficient);
    const Size *solution = size_simple_quotient(other_side, coefficient);
    if (!solution || size_mul(solution, coefficient) != other_side ||
        solution->stage > symbol->stage || size_contains(solution, symbol)) {
        return NULL;
    }
    /* A plain symbol is worth more to later proofs than a division, a minimum or lost bounds. */
    for (int i = 0; i < solution->term_count; i++) {
        if (solution->terms[i].monomial->depth > (solution->terms[i].monomial->left ? 0 : 1)) {
            return NULL;
        }
    }
    return solution->low >= symbol->low ? solution : NULL;
}

void size_assume_equal(const Size *a, const Size *b) {
    const Size *difference = size_sub(a, b);
    a->pool->epoch++;
    /* Later inputs give way to earlier ones. */
    for (int i = difference->term_count - 1; i >= 0; i--) {
        const Size *solution = solve_for(difference, difference->terms[i]);
        if (solution) {
            mutable_size(difference->terms[i].monomial)->replacement = solution;
            return;
        }
    }
    bool keeps_a = a->depth != b->depth ? a->depth < b->depth : a->order < b->order;
    /* Nothing may come to depend on a measure that has yet to run. */
    keeps_a = a->stage != b->stage ? a->stage < b->stage : keeps_a;
    mutable_size(keeps_a ? b : a)->replacement = keeps_a ? a : b;
}
