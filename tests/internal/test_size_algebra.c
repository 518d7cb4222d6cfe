/* The size algebra against plain integer arithmetic, on random expressions and random reshapes. */
#include "internal.h"

#include "ir/shape.h"

enum {
    SYMBOLS = 3,
    POINTS = 48,
    ROUNDS = 300,
    STEPS = 24
};

static uint64_t random_state = 88172645463325252U;

static int random_below(int limit) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (int)((random_state >> 33) % (uint64_t)limit);
}

typedef struct {
    int64_t symbols[SYMBOLS + 1];
    int64_t axes[MAX_AXES];
} Point;

static int64_t rounded_down(int64_t a, int64_t b) {
    int64_t quotient = b == 0 ? 0 : a / b;
    return b != 0 && quotient * b != a && (a < 0) != (b < 0) ? quotient - 1 : quotient;
}

static int64_t apply(SizeKind kind, int64_t a, int64_t b) {
    switch (kind) {
    case SIZE_SUM:
        return a + b;
    case SIZE_PRODUCT:
        return a * b;
    case SIZE_DIV:
        return rounded_down(a, b);
    case SIZE_MOD:
        return a - rounded_down(a, b) * b;
    case SIZE_MINIMUM:
        return a < b ? a : b;
    case SIZE_MAXIMUM:
        return a > b ? a : b;
    default:
        return a < b;
    }
}

static int64_t evaluate(const Size *size, const Point *point) {
    if (size->kind == SIZE_SYMBOL) {
        return (size->extent ? point->axes : point->symbols)[size->symbol.index];
    }
    if (size->left) {
        return apply(size->kind, evaluate(size->left, point), evaluate(size->right, point));
    }
    int64_t sum = size->constant;
    for (int i = 0; i < size->term_count; i++) {
        const Size *monomial = size->terms[i].monomial;
        int64_t product = size->terms[i].coefficient;
        for (int j = 0; j < monomial->factor_count; j++) {
            product *= evaluate(monomial->factors[j], point);
        }
        sum += product;
    }
    return sum;
}

/* An expression beside its values, worked out step by step without the algebra. */
typedef struct {
    const Size *size;
    int64_t values[POINTS];
} Sample;

typedef struct {
    Point points[POINTS];
    Sample samples[STEPS + 12];
    int count;
} Round;

static void add_leaf(Round *round, const Size *size) {
    Sample *sample = &round->samples[round->count++];
    sample->size = size;
    for (int p = 0; p < POINTS; p++) {
        sample->values[p] = evaluate(size, &round->points[p]);
    }
}

/* Symbol 0 is the extent of an axis, and so never 0. The last symbol has either sign. */
static void start_round(Round *round, SizePool *sizes) {
    round->count = 0;
    for (int p = 0; p < POINTS; p++) {
        Point *point = &round->points[p];
        for (int s = 0; s < SYMBOLS; s++) {
            point->symbols[s] = random_below(7) + (s == 0);
        }
        point->symbols[SYMBOLS] = random_below(13) - 6;
        point->axes[0] = random_below((int)point->symbols[0]);
    }
    for (int s = 0; s < SYMBOLS; s++) {
        add_leaf(round, free_size(sizes, s, 3 + s));
    }
    add_leaf(round, size_symbol(sizes, (Symbol){SYMBOL_ELEMENT, SYMBOLS, 0}, 2));
    add_leaf(round, size_axis(0, free_size(sizes, 0, 3)));
    add_leaf(round, size_constant(sizes, -1));
    add_leaf(round, size_constant(sizes, 1 + random_below(4)));
    add_leaf(round, size_constant(sizes, random_below(13) - 4));
}

static bool is_usable(SizeKind kind, const Sample *a, const Sample *b) {
    for (int p = 0; p < POINTS; p++) {
        int64_t value = apply(kind, a->values[p], b->values[p]);
        if (((kind == SIZE_DIV || kind == SIZE_MOD) && b->values[p] == 0) || value > 5000 ||
            value < -5000) {
            return false;
        }
    }
    return true;
}

static void check_random_step(Round *round) {
    static const SizeKind KINDS[] = {SIZE_SUM, SIZE_SUM, SIZE_PRODUCT, SIZE_PRODUCT, SIZE_DIV,
                                     SIZE_DIV, SIZE_MOD, SIZE_MINIMUM, SIZE_MAXIMUM, SIZE_LESS};
    SizeKind kind = KINDS[random_below(LENGTH(KINDS))];
    const Sample *a = &round->samples[random_below(round->count)];
    const Sample *b = &round->samples[random_below(round->count)];
    if (!is_usable(kind, a, b)) {
        return;
    }
    Sample *result = &round->samples[round->count++];
    result->size = size_combine(kind, a->size, b->size);
    bool is_ordered = size_proves_le(a->size, b->size);
    for (int p = 0; p < POINTS; p++) {
        int64_t expected = result->values[p] = apply(kind, a->values[p], b->values[p]);
        assert_int_equal(evaluate(result->size, &round->points[p]), expected);
        assert_true(result->size->low <= expected && expected <= result->size->high);
        assert_true(!is_ordered || a->values[p] <= b->values[p]);
    }
}

POOL_TEST(simplifying_keeps_values_and_bounds_and_proofs_hold) {
    Round *round = NEW(sizes->arena, Round, 1);
    for (int i = 0; i < 10 * ROUNDS; i++) {
        start_round(round, sizes);
        for (int step = 0; step < STEPS; step++) {
            check_random_step(round);
        }
    }
}

/* Deals the factors out, in a random order, to a random number of dimensions. */
static Shape random_shape(SizePool *sizes, const Size *const *factors, int count) {
    Shape shape = {.rank = 1 + random_below(4)};
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = size_constant(sizes, 1);
    }
    for (int i = 0; i < count; i++) {
        int d = random_below(shape.rank);
        shape.dims[d] = size_mul(shape.dims[d], factors[i]);
    }
    return shape;
}

static void check_reshape_at_random_point(const Shape *from, const Shape *to, const Shape *mapped) {
    Point point = {.symbols = {1 + random_below(4), 2 + random_below(4)}};
    int64_t position = 0;
    for (int d = 0; d < from->rank; d++) {
        int64_t size = evaluate(from->dims[d], &point);
        point.axes[d] = random_below((int)size);
        position = position * size + point.axes[d];
    }
    for (int d = to->rank - 1; d >= 0; d--) {
        int64_t size = evaluate(to->dims[d], &point);
        assert_int_equal(evaluate(mapped->dims[d], &point), apply(SIZE_MOD, position, size));
        position = apply(SIZE_DIV, position, size);
    }
}

POOL_TEST(a_reshape_finds_the_same_element_and_its_divisions_cancel_in_the_address) {
    const Size *m = free_size(sizes, 1, 5);
    const Size *factors[] = {free_size(sizes, 0, 3), m, size_plus(m, -1), size_constant(sizes, 2),
                             size_constant(sizes, 6)};
    for (int i = 0; i < ROUNDS; i++) {
        Shape from = random_shape(sizes, factors, LENGTH(factors));
        Shape to = random_shape(sizes, factors, LENGTH(factors));
        Shape index = shape_identity_index(&from);
        Shape mapped = shape_reshape_index(sizes, &index, &from, &to);
        for (int p = 0; p < POINTS; p++) {
            check_reshape_at_random_point(&from, &to, &mapped);
        }
        Placement before = placement_row_major(sizes, &from);
        Placement after = placement_row_major(sizes, &to);
        assert_ptr_equal(placement_address(&after, &mapped), placement_address(&before, &index));
    }
}

POOL_TEST(assumed_equalities_give_both_sides_one_form) {
    const Size *a = free_size(sizes, 0, 6);
    const Size *b = free_size(sizes, 1, 2);
    const Size *c = free_size(sizes, 2, 3);
    const Size *one = size_constant(sizes, 1);
    const Size *clamped = size_min(c, one);
    size_assume_equal(a, size_mul(b, c));
    assert_ptr_equal(size_resolve(size_div(a, b)), c);

    size_assume_equal(clamped, one);
    assert_ptr_equal(size_resolve(clamped), one);
    size_assume_equal(size_times(b, 3), size_times(c, 1));
    assert_ptr_equal(size_resolve(clamped), one);
}

static void multiply_too_far(SizePool *sizes) {
    size_times(size_times(free_size(sizes, 0, 0), INT64_MAX / 2), 3);
}

static void nest_too_deep(SizePool *sizes) {
    const Size *size = free_size(sizes, 0, 1000);
    for (int i = 1; i <= MAX_SIZE_DEPTH + 1; i++) {
        size = size_mod(size, free_size(sizes, i, 7));
    }
}

static void limits_are_errors(void **state) {
    (void)state;
    assert_int_equal(status_of(multiply_too_far), TJ_OUT_OF_RANGE);
    assert_int_equal(status_of(nest_too_deep), TJ_UNSUPPORTED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplifying_keeps_values_and_bounds_and_proofs_hold),
        cmocka_unit_test(a_reshape_finds_the_same_element_and_its_divisions_cancel_in_the_address),
        cmocka_unit_test(assumed_equalities_give_both_sides_one_form),
        cmocka_unit_test(limits_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
