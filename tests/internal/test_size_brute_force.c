/* Random size expressions against plain integers, at every point of a small grid and at some huge
 * ones. A number on the command line sets the rounds of each test. */
#include <inttypes.h>
#include <stdlib.h>

#include "size_values.h"

enum {
    SIDE = 6,        /* two dimensions run from 0 to below this */
    VALUE_REACH = 3, /* an input's value runs from minus this to this */
    HUGE_POINTS = 60,
    MAX_POINTS = SIDE * SIDE * SIDE * (2 * VALUE_REACH + 1) + HUGE_POINTS,
    LEAVES = 8,
    STEPS = 14
};

static int round_count = 300;

/* An expression beside its values, worked out step by step without the algebra. */
typedef struct {
    const Size *size;
    int64_t values[MAX_POINTS];
} Sample;

typedef struct Round {
    SizePool *sizes;
    bool has_huge_constants;
    Point points[MAX_POINTS];
    int point_count;
    int grid_count;
    int example; /* the point that the sizes were made for */
    Sample samples[LEAVES + STEPS];
    int count;
    void (*check)(struct Round *round);
    Arena arena;
} Round;

static int64_t huge_number(void) {
    static const int shifts[] = {0, 3, 16, 31, 32, 40, 61, 62};
    return (INT64_C(1) << shifts[random_below(LENGTH(shifts))]) + random_below(3) - 1;
}

/* The axis runs along the first dimension. Where that is 0, no size that has the axis is used. */
static void make_points(Round *round) {
    for (int64_t n = 0; n < SIDE; n++) {
        for (int64_t m = 0; m < SIDE; m++) {
            for (int64_t v = -VALUE_REACH; v <= VALUE_REACH; v++) {
                for (int64_t i = n == 0 ? -1 : 0; i < n; i++) {
                    round->points[round->point_count++] =
                        (Point){{n, m, v}, {i < 0 ? UNDEFINED : i}};
                }
            }
        }
    }
    round->grid_count = round->point_count;
    for (int i = 0; i < HUGE_POINTS; i++) {
        Point *point = &round->points[round->point_count++];
        for (int s = 0; s < LENGTH(point->symbols); s++) {
            point->symbols[s] = huge_number() + (s == 0);
        }
        point->symbols[2] *= random_below(2) ? 1 : -1;
        point->axes[0] = (point->symbols[0] - 1) / (1 + random_below(3));
    }
}

static void add_leaf(Round *round, const Size *size) {
    Sample *sample = &round->samples[round->count++];
    sample->size = size;
    for (int p = 0; p < round->point_count; p++) {
        sample->values[p] = evaluate(size, &round->points[p]);
    }
}

static void add_leaves(Round *round) {
    SizePool *sizes = round->sizes;
    const int64_t *example = round->points[round->example].symbols;
    add_leaf(round, free_size(sizes, 0, example[0]));
    add_leaf(round, free_size(sizes, 1, example[1]));
    add_leaf(round, size_symbol(sizes, (Symbol){SYMBOL_ELEMENT, 2, 0}, example[2]));
    add_leaf(round, size_axis(0, round->samples[0].size));
    add_leaf(round, size_constant(sizes, -1));
    add_leaf(round, size_constant(sizes, 1 + random_below(4)));
    add_leaf(round, size_constant(sizes, random_below(13) - 4));
    int64_t last = round->has_huge_constants ? huge_number() : 0;
    add_leaf(round, size_constant(sizes, round->has_huge_constants && random_below(4) == 0
                                             ? INT64_MAX - random_below(2)
                                             : last));
}

static const Sample *any_sample(const Round *round) {
    int reach = random_below(3) == 0 ? 3 : round->count;
    return &round->samples[round->count - 1 - random_below(reach)];
}

static void require(bool holds, const char *claim, const Size *size, const Point *point) {
    if (!holds) {
        print_error("%s fails for %s at s0_0 = %" PRId64 ", s1_0 = %" PRId64 ", value2 = %" PRId64
                    ", i0 = %" PRId64 "\n",
                    claim, size_string(size->pool->arena, size), point->symbols[0],
                    point->symbols[1], point->symbols[2], point->axes[0]);
        assert_true(holds);
    }
}

/* Its own form may overflow where the steps did not, and a run then refuses those sizes. */
static void require_value(const Round *round, const Size *size, int p, int64_t expected) {
    const Point *point = &round->points[p];
    int64_t value = expected == UNDEFINED ? UNDEFINED : evaluate(size, point);
    bool may_overflow = p >= round->grid_count || round->has_huge_constants;
    require(value == expected || (value == UNDEFINED && may_overflow), "the value", size, point);
    require(value == UNDEFINED || (size->low <= value && value <= size->high), "a bound", size,
            point);
}

static void add_step(Round *round) {
    static const SizeKind KINDS[] = {SIZE_SUM,     SIZE_SUM,     SIZE_SUM, SIZE_PRODUCT,
                                     SIZE_PRODUCT, SIZE_DIV,     SIZE_DIV, SIZE_MOD,
                                     SIZE_MINIMUM, SIZE_MAXIMUM, SIZE_LESS};
    SizeKind kind = KINDS[random_below(LENGTH(KINDS))];
    const Sample *a = any_sample(round);
    const Sample *b = any_sample(round);
    Sample *result = &round->samples[round->count];
    for (int p = 0; p < round->point_count; p++) {
        result->values[p] = apply(kind, a->values[p], b->values[p]);
    }
    if (result->values[round->example] != UNDEFINED) {
        result->size = size_combine(kind, a->size, b->size);
        round->count++;
    }
}

static void play(void *context) {
    Round *round = context;
    round->sizes = size_pool_new(&round->arena);
    round->example = random_below(round->grid_count);
    round->count = 0;
    add_leaves(round);
    for (int step = 0; step < STEPS; step++) {
        add_step(round);
    }
    round->check(round);
}

/* Huge constants may make the algebra refuse a size, but never get one wrong. */
static void play_rounds(void (*check)(Round *round)) {
    static Round round;
    round = (Round){.check = check};
    make_points(&round);
    int refusals = 0;
    for (int i = 0; i < round_count; i++) {
        round.has_huge_constants = i % 4 == 0;
        tj_status status = attempt(play, &round);
        arena_free(&round.arena);
        refusals += status != TJ_OK;
        assert_true(status == TJ_OK || status == TJ_OUT_OF_RANGE);
    }
    assert_true(refusals <= round_count / 5);
}

#define ROUND_TEST(name)                                                                           \
    static void name##_check(Round *round);                                                        \
    static void name(void **state) {                                                               \
        (void)state;                                                                               \
        play_rounds(name##_check);                                                                 \
    }                                                                                              \
    static void name##_check(Round *round)

ROUND_TEST(simplifying_keeps_values_bounds_and_examples) {
    for (const Sample *s = round->samples + LEAVES; s < round->samples + round->count; s++) {
        for (int p = 0; p < round->point_count; p++) {
            require_value(round, s->size, p, s->values[p]);
        }
        require(s->size->axes || s->size->example == s->values[round->example], "the example",
                s->size, &round->points[round->example]);
    }
}

static void check_pair(const Round *round, const Sample *a, const Sample *b) {
    bool is_ordered = size_proves_le(a->size, b->size);
    const Size *quotient = size_simple_quotient(a->size, b->size);
    for (int p = 0; p < round->point_count && (is_ordered || quotient); p++) {
        require(!is_ordered || apply(SIZE_LESS, b->values[p], a->values[p]) != 1, "a proof",
                a->size, &round->points[p]);
        if (quotient) {
            require_value(round, quotient, p, apply(SIZE_DIV, a->values[p], b->values[p]));
        }
    }
}

ROUND_TEST(proofs_and_simple_quotients_hold_everywhere) {
    for (int i = 0; i < 4 * STEPS; i++) {
        const Sample *a = any_sample(round);
        check_pair(round, a, any_sample(round));
    }
}

/* Points that differ only in the axis follow each other. */
ROUND_TEST(a_stride_is_the_step_along_its_axis) {
    for (const Sample *s = round->samples; s < round->samples + round->count; s++) {
        const Size *stride = size_stride(s->size, 0);
        for (int p = 1; p < round->grid_count && stride; p++) {
            int64_t before = round->points[p].axes[0] > 0 ? s->values[p - 1] : UNDEFINED;
            require_value(round, stride, p,
                          apply(SIZE_SUM, s->values[p], apply(SIZE_PRODUCT, before, -1)));
        }
    }
}

ROUND_TEST(an_index_can_stand_for_an_axis) {
    const Sample *index = any_sample(round);
    for (const Sample *s = round->samples + LEAVES; s < round->samples + round->count; s++) {
        const Size *size = s->size->axes ? size_substitute_axes(s->size, &index->size) : NULL;
        for (int p = 0; p < round->grid_count && size; p++) {
            const Point *point = &round->points[p];
            if (index->values[p] >= 0 && index->values[p] < point->symbols[0]) {
                require_value(round, size, p, s->values[p - point->axes[0] + index->values[p]]);
            }
        }
    }
}

static const Size *pin_second_symbol(SizeRewriter *rewriter, const Size *symbol) {
    if (symbol->extent) {
        return size_axis(0, size_rewrite(rewriter, symbol->extent));
    }
    return symbol->symbol.index == 1
               ? size_constant(rewriter->pool, *(const int *)rewriter->context)
               : size_symbol(rewriter->pool, symbol->symbol, symbol->example);
}

ROUND_TEST(pinning_a_symbol_keeps_the_values) {
    int pinned = random_below(SIDE);
    SizeRewriter rewriter = {size_pool_new(&round->arena), pin_second_symbol, .context = &pinned};
    for (const Sample *s = round->samples + LEAVES; s < round->samples + round->count; s++) {
        const Size *size = size_rewrite(&rewriter, s->size);
        for (int p = 0; p < round->grid_count; p++) {
            if (round->points[p].symbols[1] == pinned) {
                require_value(round, size, p, s->values[p]);
            }
        }
    }
}

/* As a trace does, this checks the resolved sides, and so drops each point that fails them. */
static void assume_if_it_holds(Round *round, const Sample *a, const Sample *b, bool *is_dropped) {
    if (a->size->axes || b->size->axes || a->values[round->example] != b->values[round->example]) {
        return;
    }
    const Size *left = size_resolve(a->size);
    const Size *right = size_resolve(b->size);
    for (int p = 0; p < round->grid_count; p++) {
        is_dropped[p] |= a->values[p] == UNDEFINED || b->values[p] == UNDEFINED;
        if (!is_dropped[p]) {
            require_value(round, left, p, a->values[p]);
            require_value(round, right, p, b->values[p]);
        }
        is_dropped[p] |= a->values[p] != b->values[p];
    }
    if (left != right) {
        size_assume_equal(left, right);
    }
}

ROUND_TEST(resolving_keeps_the_values_where_the_equalities_hold) {
    bool is_dropped[MAX_POINTS] = {false};
    for (int i = 0; i < STEPS; i++) {
        const Sample *a = any_sample(round);
        assume_if_it_holds(round, a, any_sample(round), is_dropped);
    }
    for (const Sample *s = round->samples; s < round->samples + round->count; s++) {
        const Size *size = size_resolve(s->size);
        for (int p = 0; p < round->grid_count; p++) {
            require_value(round, size, p, is_dropped[p] ? UNDEFINED : s->values[p]);
        }
    }
}

int main(int argc, char **argv) {
    round_count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : round_count;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(simplifying_keeps_values_bounds_and_examples),
        cmocka_unit_test(proofs_and_simple_quotients_hold_everywhere),
        cmocka_unit_test(a_stride_is_the_step_along_its_axis),
        cmocka_unit_test(an_index_can_stand_for_an_axis),
        cmocka_unit_test(pinning_a_symbol_keeps_the_values),
        cmocka_unit_test(resolving_keeps_the_values_where_the_equalities_hold),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
