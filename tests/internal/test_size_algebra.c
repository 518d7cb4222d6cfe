/* The size algebra on random reshapes, and at its limits. See also test_size_brute_force.c. */
#include "ir/shape.h"
#include "size_values.h"

enum {
    POINTS = 48,
    ROUNDS = 300
};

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

POOL_TEST(bounds_hold_next_to_the_extremes) {
    const Size *largest =
        size_max(free_size(sizes, 0, 1), size_plus(free_size(sizes, 1, 0), INT64_MAX));
    assert_true(size_times(largest, -1)->high >= -INT64_MAX);
    const Size *is_less = size_less(free_size(sizes, 0, 1), size_constant(sizes, INT64_MAX));
    assert_int_equal(evaluate(is_less, &(Point){.symbols = {INT64_MAX}}), 0);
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
        cmocka_unit_test(a_reshape_finds_the_same_element_and_its_divisions_cancel_in_the_address),
        cmocka_unit_test(assumed_equalities_give_both_sides_one_form),
        cmocka_unit_test(bounds_hold_next_to_the_extremes),
        cmocka_unit_test(limits_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
