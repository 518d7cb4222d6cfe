/* Random models of views and writes, replayed against the same calls made eagerly, where a view is
 * real memory. RANDOM_MODELS=N in the environment tries more, from FIRST_SEED on. */
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    INPUT_COUNT = 3,
    STATE_COUNT = INPUT_COUNT + 1, /* the last is captured */
    OUTPUT_COUNT = 3,
    STEPS = 16,
    CAPTURED_SIDE = 4
};

/* Choices depend on labels, never on sizes. Two dimensions with one label have one size. */
typedef struct {
    tj_tensor *tensor;
    int rank;
    uint64_t labels[TJ_MAX_RANK];
} value;

typedef struct {
    uint64_t random;
    tj_tensor *captured;
    tj_tensor *alarm; /* 0, or NaN to fail the value guards */
} model_choice;

typedef struct {
    uint64_t random;
    value values[STATE_COUNT + STEPS];
    int count;
} generator;

static int pick(generator *g, int limit) {
    g->random = g->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((g->random >> 33) % (uint64_t)limit);
}

static value pick_value(generator *g) {
    return g->values[g->count - 1 - pick(g, pick(g, 2) ? 3 : g->count)];
}

static value with_tensor(value x, tj_tensor *tensor) {
    x.tensor = tensor;
    return x;
}

static value relabelled(value x, int dim, uint64_t change, tj_tensor *tensor) {
    x.labels[dim] = x.labels[dim] * 1000003 + change;
    return with_tensor(x, tensor);
}

static value without_dim(value x, int dim, tj_tensor *tensor) {
    for (int d = dim; d + 1 < x.rank; d++) {
        x.labels[d] = x.labels[d + 1];
    }
    x.rank--;
    return with_tensor(x, tensor);
}

static value random_view(generator *g, value x) {
    int dim = pick(g, x.rank);
    int last = x.rank - 1;
    value turned = with_tensor(x, tj_transpose(x.tensor, dim, last));
    turned.labels[dim] = x.labels[last];
    turned.labels[last] = x.labels[dim];
    switch (pick(g, 8)) {
    case 0:
        return relabelled(x, dim, 1, tj_slice(x.tensor, dim, 1, TJ_END, 1));
    case 1:
        return relabelled(x, dim, 1, tj_slice(x.tensor, dim, 0, -1, 1));
    case 2:
        return relabelled(x, dim, 2, tj_slice(x.tensor, dim, 1, TJ_END, 2));
    case 3:
        return with_tensor(x, tj_contiguous(x.tensor));
    case 4:
        return with_tensor(x, tj_detach(x.tensor));
    case 5:
        if (dim < last) {
            value flat = without_dim(x, dim, tj_flatten(x.tensor, dim, dim + 1));
            return relabelled(flat, dim, 7 * x.labels[dim], flat.tensor);
        }
        return with_tensor(x, tj_reshape(turned.tensor, tj_shape_of(x.tensor)));
    default:
        return turned;
    }
}

static bool has_shape_of(const value *a, const value *b) {
    return a->rank == b->rank && memcmp(a->labels, b->labels, a->rank * sizeof *a->labels) == 0;
}

/* Another value of x's shape, which may well share its storage; or else a 0-d one. */
static tj_tensor *partner(generator *g, const value *x) {
    for (int attempt = 0; attempt < 4; attempt++) {
        value other = g->values[pick(g, g->count)];
        if (has_shape_of(x, &other)) {
            return other.tensor;
        }
    }
    return tj_tanh(tj_sum_all(pick_value(g).tensor));
}

static value random_result(generator *g, value x) {
    int dim = pick(g, x.rank);
    switch (pick(g, 5)) {
    case 0:
        return with_tensor(x, tj_clone(x.tensor));
    case 1:
        return with_tensor(x, tj_zeros_like(x.tensor));
    case 2:
        return with_tensor(x, tj_softmax(x.tensor, dim));
    default:
        return with_tensor(x, tj_sub(x.tensor, partner(g, &x)));
    }
}

static void write_by_index(generator *g, value x, int dim) {
    tj_options options = tj_options_of(x.tensor);
    options.dtype = TJ_I64;
    tj_tensor *backwards = tj_arange(tj_size_sub(tj_dim(x.tensor, dim), 1), -1, -1, options);
    tj_tensor *index = tj_floor_divide(backwards, 1 + pick(g, 2));
    tj_tensor *source = tj_expand(partner(g, &x), tj_shape_of(x.tensor));
    if (pick(g, 2)) {
        tj_index_add_(x.tensor, dim, index, source);
    } else {
        tj_index_copy_(x.tensor, dim, index, source);
    }
}

static void random_write(generator *g, value x) {
    int dim = pick(g, x.rank);
    tj_tensor *other = partner(g, &x);
    switch (pick(g, 9)) {
    case 0:
        tj_copy_(x.tensor, other);
        break;
    case 1:
        tj_tanh_(x.tensor);
        break;
    case 2:
        tj_sub_(x.tensor, tj_mean(x.tensor, dim, true));
        break;
    case 3:
        tj_maximum_out(x.tensor, tj_neg(x.tensor), other);
        break;
    case 4:
        tj_copy_(tj_slice(x.tensor, dim, 1, TJ_END, 1), tj_slice(x.tensor, dim, 0, -1, 1));
        break;
    case 5:
        write_by_index(g, x, dim);
        break;
    case 6: {
        tj_tensor *columns = tj_transpose(tj_unsqueeze(x.tensor, -1), -1, -2);
        tj_tensor *square = tj_tanh(tj_matmul(tj_unsqueeze(x.tensor, -1), columns));
        tj_matmul_out(columns, columns, square);
        break;
    }
    default:
        tj_add_(x.tensor, other);
    }
}

/* Gives x as it is, by way of a value guard or a measured size that depends on it. */
static value after_reading(generator *g, value x, tj_tensor *alarm) {
    tj_tensor *total = tj_add_(alarm, tj_mul(tj_sum_all(x.tensor), 0));
    tj_tensor *is_alarmed = tj_isnan(total);
    if (pick(g, 2)) {
        tj_item(is_alarmed, &(double){0});
        return x;
    }
    tj_size start = tj_size_from(tj_mul(is_alarmed, 1000));
    return with_tensor(x, tj_narrow(x.tensor, 0, start, tj_dim(x.tensor, 0)));
}

static void random_model(tj_tensor *const *in, tj_tensor **out, void *user) {
    const model_choice *choice = user;
    generator g = {.random = choice->random * 0x9e3779b97f4a7c15U, .count = STATE_COUNT};
    g.values[0] = (value){choice->captured, 2, {3, 3}};
    g.values[1] = (value){in[0], 2, {1, 1}};
    g.values[2] = (value){in[1], 3, {2, 1, 1}};
    g.values[3] = (value){in[2], 2, {1, 1}};
    for (int step = 0; step < STEPS; step++) {
        value x = pick_value(&g);
        int kind = pick(&g, 10);
        if (kind < 4) {
            random_write(&g, x);
            continue;
        }
        if (choice->random % 2 == 0 && pick(&g, 4) == 0)
            x = after_reading(&g, x, choice->alarm);
        x = kind < 8 ? random_view(&g, x) : random_result(&g, x);
        g.values[g.count++] = x;
    }
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        out[i] = g.values[pick(&g, g.count)].tensor;
    }
}

static void make_state(const int *sizes, memory_layout layout, tj_tensor **state) {
    const extents shapes[] = {EXTENTS(sizes[0], sizes[0]), EXTENTS(sizes[1], sizes[0], sizes[0]),
                              EXTENTS(sizes[0], sizes[0]), EXTENTS(CAPTURED_SIDE, CAPTURED_SIDE)};
    for (int i = 0; i < STATE_COUNT; i++) {
        array *values = array_new(TJ_F64, shapes[i]);
        for (int64_t at = 0; at < values->count; at++) {
            array_set_real(values, at, (double)((at * 37 + i * 11) % 101) / 101 - 0.5);
        }
        state[i] = tensor_from_array(values, i < 2 ? layout : LAYOUT_CONTIGUOUS);
    }
}

/* Adding 4 keeps results that cancel to almost nothing from setting the scale. */
static void assert_alike(tj_tensor *const *actual, tj_tensor *const *expected, int count,
                         const char *context) {
    for (int i = 0; i < count; i++) {
        assert_matches(tj_add(actual[i], 4), array_from_tensor(succeeded(tj_add(expected[i], 4))),
                       MATCH_SCALED, context);
    }
}

/* Gives false if the replay was refused because a reshape would alias differently. */
static bool check_at(tj_program *program, model_choice traced, const int *sizes,
                     memory_layout layout) {
    tj_tensor *eager[STATE_COUNT + OUTPUT_COUNT];
    tj_tensor *fused[STATE_COUNT + OUTPUT_COUNT];
    char context[64];
    snprintf(context, sizeof context, "seed %d at %d, %d, %s", (int)traced.random, sizes[0],
             sizes[1], layout_names[layout]);
    make_state(sizes, layout, eager);
    make_state(sizes, layout, fused);
    fused[INPUT_COUNT] = succeeded(tj_copy_(traced.captured, eager[INPUT_COUNT]));

    tj_status status = tj_run(program, fused, INPUT_COUNT, fused + STATE_COUNT, OUTPUT_COUNT);
    if (status == TJ_GUARD_FAILED && strstr(tj_error_message(), "_as_a_")) {
        assert_alike(fused, eager, STATE_COUNT, context);
        return false;
    }
    check_success(status == TJ_OK, context, __FILE__, __LINE__);
    random_model(eager, eager + STATE_COUNT,
                 &(model_choice){traced.random, eager[INPUT_COUNT], tj_zeros_like(traced.alarm)});
    /* A graph that was loaded has its own copy of the capture. */
    assert_alike(fused, eager, current_back_end()->reloads ? INPUT_COUNT : STATE_COUNT, context);
    assert_alike(fused + STATE_COUNT, eager + STATE_COUNT, OUTPUT_COUNT, context);
    return true;
}

static void check_refusal_writes_nothing(tj_program *program, model_choice traced, const int *sizes,
                                         memory_layout layout) {
    tj_tensor *before[STATE_COUNT];
    tj_tensor *state[STATE_COUNT + OUTPUT_COUNT];
    make_state(sizes, layout, before);
    make_state(sizes, layout, state);
    state[INPUT_COUNT] = succeeded(tj_copy_(traced.captured, before[INPUT_COUNT]));
    succeeded(tj_fill_(traced.alarm, NAN));
    if (tj_run(program, state, INPUT_COUNT, state + STATE_COUNT, OUTPUT_COUNT) != TJ_OK) {
        assert_int_equal(tj_error_status(), TJ_GUARD_FAILED);
        assert_alike(state, before, STATE_COUNT, "after a refusal");
    }
}

static void ignore_warning(const char *message, void *user) {
    (void)message;
    (void)user;
}

static int count_replays(uint64_t seed) {
    static const int TRACED[] = {6, 5};
    static const int REPLAYED[][2] = {{9, 7}, {6, 5}, {17, 1}, {1, 3}, {0, 2}};
    static const memory_layout LAYOUTS[] = {LAYOUT_CONTIGUOUS, LAYOUT_TRANSPOSED, LAYOUT_STEPPED};
    memory_layout traced_layout = LAYOUTS[seed % COUNT_OF(LAYOUTS)];
    tj_tensor *examples[STATE_COUNT];
    make_state(TRACED, traced_layout, examples);
    model_choice choice = {seed, examples[INPUT_COUNT], TENSOR("f64[]", 0)};
    tj_graph *graph =
        trace_model(random_model, &choice, (tensor_list){examples, INPUT_COUNT}, OUTPUT_COUNT);
    tj_program *program = compile_graph(graph, back_end_options());
    int replays = 0;
    for (size_t i = 0; i < COUNT_OF(REPLAYED) && !current_back_end()->only_compiles; i++) {
        memory_layout layout = i == 1 ? LAYOUT_CONTIGUOUS : traced_layout;
        if (current_back_end()->reloads && i > 0) {
            break; /* its capture cannot be reset */
        }
        replays += check_at(program, choice, REPLAYED[i], layout);
    }
    if (!current_back_end()->only_compiles && !current_back_end()->reloads)
        check_refusal_writes_nothing(program, choice, TRACED, traced_layout);
    return replays;
}

TEST(a_replay_writes_what_eager_calls_write) {
    const char *wanted = getenv("RANDOM_MODELS");
    const char *first = getenv("FIRST_SEED");
    bool uses_nvrtc = runs_on_cuda() || current_back_end()->only_compiles; /* which is slow */
    uint64_t usual = uses_nvrtc ? 10 : 30;
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : usual;
    uint64_t start = first ? strtoull(first, NULL, 10) : 1;
    uint64_t replays = 0;
    for (uint64_t seed = start; seed < start + count; seed++) {
        size_t mark = cleanup_mark();
        tj_scope scope = tj_scope_open();
        replays += (uint64_t)count_replays(seed);
        tj_scope_close(scope);
        cleanup_since(mark);
    }
    assert_true(current_back_end()->only_compiles || replays >= count * 9 / 10);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_replay_writes_what_eager_calls_write)};
    tj_set_warning_handler(ignore_warning, NULL);
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
