/* Interning and polynomial arithmetic. */
#include "ir/size.h"

#include <stdlib.h>
#include <xxhash.h>

#include "ir/size_bounds.h"

enum {
    MAX_FACTORS = 64,
    STACK_TERMS = 16,
    LONG_SUM_TERMS = 64,
    LONG_TERMS_OF_ANY_FILE = 1 << 20,
    LONG_TERMS_FOR_EACH_BYTE = 16
};

static _Noreturn void overflow(void) {
    abandon(TJ_OUT_OF_RANGE, "a size overflows 64 bits");
}

static int64_t checked_add(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum)) {
        overflow();
    }
    return sum;
}

static int64_t checked_mul(int64_t a, int64_t b) {
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product)) {
        overflow();
    }
    return product;
}

SizePool *size_pool_new(Arena *arena) {
    SizePool *pool = NEW(arena, SizePool, 1);
    pool->arena = arena;
    return pool;
}

void size_pool_limit(SizePool *pool, size_t file_bytes) {
    pool->most_long_terms = LONG_TERMS_OF_ANY_FILE + LONG_TERMS_FOR_EACH_BYTE * (int64_t)file_bytes;
}

static void depend_on(Size *size, const Size *part, int64_t weight) {
    uint64_t mixed[] = {size->order, part->order, (uint64_t)weight};
    size->order = XXH3_64bits(mixed, sizeof mixed) | UINT64_C(1) << 63;
    size->axes |= part->axes;
    size->stage = (int)max_i64(size->stage, part->stage);
    int parts = part->axes ? part->varying_parts + 1 : 0;
    size->varying_parts = (int)min_i64(size->varying_parts + parts, INT16_MAX);
    size->depth = (int)max_i64(size->depth, part->depth + 1);
    if (size->depth > MAX_SIZE_DEPTH) {
        abandon(TJ_UNSUPPORTED, "a size expression is more than %d levels deep", MAX_SIZE_DEPTH);
    }
}

static Size *new_size(SizePool *pool, SizeKind kind) {
    Size *size = NEW(pool->arena, Size, 1);
    *size = (Size){.pool = pool, .kind = kind, .order = kind, .resolved_epoch = -1};
    if (kind != SIZE_CONSTANT && kind != SIZE_SUM) {
        size->terms = COPY(pool->arena, &((Term){1, size}), 1);
        size->term_count = 1;
        size->factors = COPY(pool->arena, &size, 1);
        size->factor_count = 1;
    }
    return size;
}

static const Size *publish(TableValue *entry, Size *size) {
    size->id = PUSH(size->pool->arena, size->pool->all, size);
    *entry = (TableValue){.is_set = true, .pointer = size};
    return size;
}

static TableValue *entry_for(SizePool *pool, const int64_t *key, int length) {
    return table_at(pool->arena, &pool->interned, key, length);
}

static const Size *intern_constant(SizePool *pool, int64_t value) {
    TableValue *entry = entry_for(pool, (int64_t[]){SIZE_CONSTANT, value}, 2);
    if (entry->is_set) {
        return entry->pointer;
    }
    Size *size = new_size(pool, SIZE_CONSTANT);
    size->constant = size->example = size->low = size->high = value;
    size->order = (uint64_t)value;
    return publish(entry, size);
}

const Size *size_constant(SizePool *pool, int64_t value) {
    const Size **recent = &pool->recent_constants[(uint64_t)value % RECENT_CONSTANTS];
    if (!*recent || (*recent)->constant != value) {
        *recent = intern_constant(pool, value);
    }
    return *recent;
}

static const Size *intern_symbol(SizePool *pool, Symbol symbol, const Size *extent,
                                 int64_t example) {
    int64_t key[] = {SIZE_SYMBOL, symbol.kind, symbol.index, symbol.dim, key_of(extent)};
    TableValue *entry = entry_for(pool, key, LENGTH(key));
    if (entry->is_set) {
        return entry->pointer;
    }
    Size *size = new_size(pool, SIZE_SYMBOL);
    size->symbol = symbol;
    size->extent = extent;
    size->example = example;
    bool is_data = symbol.kind == SYMBOL_ELEMENT || symbol.kind == SYMBOL_CAPTURE ||
                   symbol.kind == SYMBOL_MEASURED;
    size->low = is_data ? INT64_MIN : 0;
    size->stage = symbol.kind == SYMBOL_MEASURED ? symbol.index + 1 : 0;
    size->high = extent && extent->high != INT64_MAX ? max_i64(extent->high, 1) - 1 : INT64_MAX;
    size->axes = extent ? BIT(symbol.index) : 0;
    /* The high bit keeps a symbol from tying with a small constant. */
    size->order = UINT64_C(1) << 62 | (uint64_t)symbol.kind << 48 | (uint64_t)symbol.index << 8 |
                  (uint8_t)symbol.dim;
    return publish(entry, size);
}

const Size *size_symbol(SizePool *pool, Symbol symbol, int64_t example) {
    return intern_symbol(pool, symbol, NULL, example);
}

const Size *size_axis(int axis, const Size *extent) {
    return intern_symbol(extent->pool, (Symbol){SYMBOL_AXIS, axis, 0}, extent, 0);
}

static void evaluate_atom(Size *size, const Size *a, const Size *b) {
    SizeBounds bounds = {0, 1};
    switch (size->kind) {
    case SIZE_DIV:
        size->example = floor_div_i64(a->example, b->example);
        bounds = size_bounds_of_quotient(a, b);
        break;
    case SIZE_MOD:
        size->example = floor_mod_i64(a->example, b->example);
        bounds = (SizeBounds){b->low >= 0 ? 0 : INT64_MIN,
                              b->low > 0 && b->high != INT64_MAX ? b->high - 1 : INT64_MAX};
        break;
    case SIZE_MINIMUM:
        size->example = min_i64(a->example, b->example);
        bounds = (SizeBounds){min_i64(a->low, b->low), min_i64(a->high, b->high)};
        break;
    case SIZE_MAXIMUM:
        size->example = max_i64(a->example, b->example);
        bounds = (SizeBounds){max_i64(a->low, b->low), max_i64(a->high, b->high)};
        break;
    default:
        size->example = a->example < b->example;
    }
    size->low = bounds.low;
    size->high = bounds.high;
}

bool size_comes_before(const Size *a, const Size *b) {
    return a->order != b->order ? a->order < b->order : a->id < b->id;
}

const Size *size_atom(SizeKind kind, const Size *left, const Size *right) {
    if ((kind == SIZE_MINIMUM || kind == SIZE_MAXIMUM) && size_comes_before(right, left)) {
        return size_atom(kind, right, left);
    }
    TableValue *entry = entry_for(left->pool, (int64_t[]){kind, left->id, right->id}, 3);
    if (entry->is_set) {
        return entry->pointer;
    }
    Size *size = new_size(left->pool, kind);
    size->left = left;
    size->right = right;
    depend_on(size, left, 0);
    depend_on(size, right, 0);
    evaluate_atom(size, left, right);
    return publish(entry, size);
}

/* The factors are in order. */
static const Size *product_of(SizePool *pool, const Size *const *factors, int count) {
    if (count <= 1) {
        return count == 1 ? factors[0] : size_constant(pool, 1);
    }
    int64_t key[MAX_FACTORS + 1] = {SIZE_PRODUCT};
    for (int i = 0; i < count; i++) {
        key[i + 1] = factors[i]->id;
    }
    TableValue *entry = entry_for(pool, key, count + 1);
    if (entry->is_set) {
        return entry->pointer;
    }
    Size *size = new_size(pool, SIZE_PRODUCT);
    size->factors = COPY(pool->arena, factors, count);
    size->factor_count = count;
    size->example = 1;
    SizeBounds bounds = {1, 1};
    for (int i = 0; i < count; i++) {
        depend_on(size, factors[i], 0);
        size->example = checked_mul(size->example, factors[i]->example);
        bounds = size_bounds_of_product(bounds, factors[i]);
    }
    size->low = bounds.low;
    size->high = bounds.high;
    return publish(entry, size);
}

const Size *size_product_without(const Size *monomial, int factor) {
    if (monomial->factor_count == 1 && factor == 0) {
        return size_constant(monomial->pool, 1);
    }
    const Size *rest[MAX_FACTORS] = {NULL};
    int count = 0;
    for (int i = 0; i < monomial->factor_count; i++) {
        if (i != factor) {
            rest[count++] = monomial->factors[i];
        }
    }
    return product_of(monomial->pool, rest, count);
}

static const Size *multiply_monomials(const Size *a, const Size *b) {
    if (a->factor_count + b->factor_count > MAX_FACTORS) {
        abandon(TJ_UNSUPPORTED, "a size is a product of more than %d others", MAX_FACTORS);
    }
    const Size *merged[MAX_FACTORS];
    int count = 0;
    for (int i = 0, j = 0; i < a->factor_count || j < b->factor_count;) {
        bool from_a = j == b->factor_count ||
                      (i < a->factor_count && size_comes_before(a->factors[i], b->factors[j]));
        merged[count++] = from_a ? a->factors[i++] : b->factors[j++];
    }
    return product_of(a->pool, merged, count);
}

static int compare_terms(const void *a, const void *b) {
    const Size *left = ((const Term *)a)->monomial;
    const Size *right = ((const Term *)b)->monomial;
    return size_comes_before(right, left) - size_comes_before(left, right);
}

static bool are_in_order(const Term *terms, int count) {
    for (int i = 1; i < count; i++) {
        if (size_comes_before(terms[i].monomial, terms[i - 1].monomial)) {
            return false;
        }
    }
    return true;
}

/* Sorts the terms, joins like ones and drops zeros. Returns how many are left. */
static int collect_terms(Term *terms, int count) {
    if (!are_in_order(terms, count)) {
        qsort(terms, (size_t)count, sizeof *terms, compare_terms);
    }
    int kept = 0;
    for (int i = 0; i < count; i++) {
        Term term = terms[i];
        while (i + 1 < count && terms[i + 1].monomial == term.monomial) {
            term.coefficient = checked_add(term.coefficient, terms[++i].coefficient);
        }
        if (term.coefficient != 0) {
            terms[kept++] = term;
        }
    }
    return kept;
}

static Size *new_sum(SizePool *pool, int64_t constant, const Term *terms, int count) {
    Size *size = new_size(pool, SIZE_SUM);
    size->terms = COPY(pool->arena, terms, count);
    size->term_count = count;
    size->constant = size->example = constant;
    SizeBounds bounds = size_bounds_of_sum(constant, terms, count);
    size->low = bounds.low;
    size->high = bounds.high;
    size->order = (uint64_t)constant;
    for (int i = 0; i < count; i++) {
        int64_t coefficient = terms[i].coefficient;
        const Size *monomial = terms[i].monomial;
        depend_on(size, monomial, coefficient);
        size->example = checked_add(size->example, checked_mul(coefficient, monomial->example));
    }
    return size;
}

static Term *room_for_terms(SizePool *pool, int64_t count) {
    pool->long_terms += count > LONG_SUM_TERMS ? count : 0;
    if (count > INT32_MAX / 4 ||
        (pool->most_long_terms && pool->long_terms > pool->most_long_terms)) {
        abandon(TJ_UNSUPPORTED, "the size expressions have too many terms once multiplied out");
    }
    return NEW(pool->arena, Term, count);
}

static const Size *sum_of(SizePool *pool, int64_t constant, Term *terms, int count) {
    count = collect_terms(terms, count);
    if (count == 0) {
        return size_constant(pool, constant);
    }
    if (count == 1 && constant == 0 && terms[0].coefficient == 1) {
        return terms[0].monomial;
    }
    int64_t few[2 * STACK_TERMS + 2];
    int64_t *key = count <= STACK_TERMS ? few : NEW(pool->arena, int64_t, 2 * count + 2);
    key[0] = SIZE_SUM;
    key[1] = constant;
    for (int i = 0; i < count; i++) {
        key[2 * i + 2] = terms[i].coefficient;
        key[2 * i + 3] = terms[i].monomial->id;
    }
    TableValue *entry = entry_for(pool, key, 2 * count + 2);
    return entry->is_set ? entry->pointer : publish(entry, new_sum(pool, constant, terms, count));
}

static int append_scaled(Term *terms, int count, const Size *size, int64_t scale) {
    for (int i = 0; i < size->term_count; i++) {
        Term term = size->terms[i];
        terms[count++] = (Term){checked_mul(term.coefficient, scale), term.monomial};
    }
    return count;
}

static const Size *add_scaled(const Size *a, const Size *b, int64_t scale) {
    if (size_is(b, 0) || (size_is(a, 0) && scale == 1)) {
        return size_is(b, 0) ? a : b;
    }
    Term few[STACK_TERMS];
    int most = a->term_count + b->term_count;
    Term *terms = most <= STACK_TERMS ? few : room_for_terms(a->pool, most);
    int count = append_scaled(terms, append_scaled(terms, 0, a, 1), b, scale);
    return sum_of(a->pool, checked_add(a->constant, checked_mul(b->constant, scale)), terms, count);
}

const Size *size_add(const Size *a, const Size *b) {
    return add_scaled(a, b, 1);
}

const Size *size_sum(const Size *const *parts, int count) {
    SizePool *pool = parts[0]->pool;
    int64_t constant = 0;
    int64_t most = 0;
    for (int i = 0; i < count; i++) {
        constant = checked_add(constant, parts[i]->constant);
        most += parts[i]->term_count;
    }
    Term few[STACK_TERMS];
    Term *terms = most <= STACK_TERMS ? few : room_for_terms(pool, most);
    int term_count = 0;
    for (int i = 0; i < count; i++) {
        term_count = append_scaled(terms, term_count, parts[i], 1);
    }
    return sum_of(pool, constant, terms, term_count);
}

const Size *size_sub(const Size *a, const Size *b) {
    return add_scaled(a, b, -1);
}

const Size *size_mul(const Size *a, const Size *b) {
    enum {
        MAX_TERMS = 1 << 16
    };
    if (size_is(a, 1) || size_is(b, 1)) {
        return size_is(a, 1) ? b : a;
    }
    int64_t most = (int64_t)(a->term_count + 1) * (b->term_count + 1);
    if (most > MAX_TERMS) {
        abandon(TJ_UNSUPPORTED, "a size expression has more than %d terms", MAX_TERMS);
    }
    Term few[STACK_TERMS];
    Term *terms = most <= STACK_TERMS ? few : room_for_terms(a->pool, most);
    int count = append_scaled(terms, append_scaled(terms, 0, a, b->constant), b, a->constant);
    for (int i = 0; i < a->term_count; i++) {
        for (int j = 0; j < b->term_count; j++) {
            terms[count++] = (Term){checked_mul(a->terms[i].coefficient, b->terms[j].coefficient),
                                    multiply_monomials(a->terms[i].monomial, b->terms[j].monomial)};
        }
    }
    return sum_of(a->pool, checked_mul(a->constant, b->constant), terms, count);
}

const Size *size_plus(const Size *a, int64_t n) {
    return size_add(a, size_constant(a->pool, n));
}

const Size *size_times(const Size *a, int64_t n) {
    return size_mul(a, size_constant(a->pool, n));
}

const Size *size_of_term(Term term) {
    return size_times(term.monomial, term.coefficient);
}

bool size_is(const Size *size, int64_t value) {
    return size->kind == SIZE_CONSTANT && size->constant == value;
}
