/* Random models, fused and replayed at other sizes, against the same ops run one at a time, which
 * test_ops checks against the naive evaluator. RANDOM_MODELS=N in the environment tries more. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    INPUT_COUNT = 4,
    OUTPUT_COUNT = 3,
    STEPS = 14,
    MAX_DERIVED = 2 * STEPS
};

/* A model's choices depend on labels, never on sizes, so that it is the same model at every size.
 * Two dimensions with one label have one size. */
enum {
    FIRST_DERIVED_LABEL = 3
};

typedef struct {
    tj_tensor *tensor;
    int rank;
    int labels[TJ_MAX_RANK];
} value;

typedef struct {
    uint64_t random;
    value values[INPUT_COUNT + STEPS];
    int count;
    int recipes[MAX_DERIVED]; /* of the derived labels */
    int recipe_count;
} generator;

static int pick(generator *g, int limit) {
    g->random = g->random * 6364136223846793005U + 1442695040888963407U;
    return (int)((g->random >> 33) % (uint64_t)limit);
}

/* Recent values are likelier, which makes chains as well as fans. */
static value pick_value(generator *g) {
    int reach = pick(g, 2) ? 2 : g->count;
    return g->values[g->count - 1 - pick(g, reach)];
}

static int derived_label(generator *g, int kind, int first, int second) {
    int recipe = (kind * 100 + first) * 100 + second;
    int at = 0;
    while (at < g->recipe_count && g->recipes[at] != recipe) {
        at++;
    }
    g->recipes[at] = recipe;
    g->recipe_count += at == g->recipe_count;
    return FIRST_DERIVED_LABEL + at;
}

static int find_label(const value *x, int label) {
    for (int d = 0; d < TJ_MAX_RANK; d++) {
        if (d < x->rank && x->labels[d] == label) {
            return d;
        }
    }
    return -1;
}

static value with_tensor(value x, tj_tensor *tensor) {
    x.tensor = tensor;
    return x;
}

static value without_dim(value x, int dim, tj_tensor *tensor) {
    for (int d = dim; d + 1 < x.rank; d++) {
        x.labels[d] = x.labels[d + 1];
    }
    x.rank--;
    return with_tensor(x, tensor);
}

/* No value has a label twice. */
static value relabelled(value original, value x, int dim, int label) {
    bool is_taken = find_label(&x, label) >= 0;
    x.labels[dim] = label;
    return is_taken ? original : x;
}

static value transposed(value x, int first, int second) {
    value y = with_tensor(x, tj_transpose(x.tensor, first, second));
    y.labels[first] = x.labels[second];
    y.labels[second] = x.labels[first];
    return y;
}

/* x with its dimensions where `frame` has their labels. */
static tj_tensor *aligned(value x, const value *frame) {
    for (int d = 0; d < frame->rank; d++) {
        int own = find_label(&x, frame->labels[d]);
        if (own < 0) {
            own = x.rank++;
            x.labels[own] = frame->labels[d];
            x.tensor = tj_unsqueeze(x.tensor, own);
        }
        x = transposed(x, d, own);
    }
    return x.tensor;
}

static value combine(generator *g, value x, value y) {
    value frame = x;
    for (int d = 0; d < y.rank; d++) {
        if (find_label(&frame, y.labels[d]) < 0) {
            frame.labels[frame.rank++] = y.labels[d];
        }
    }
    if (frame.rank > 3) {
        return with_tensor(x, tj_sigmoid(x.tensor));
    }
    tj_tensor *(*const ops[])(tj_tensor *, tj_tensor *) = {tj_add, tj_sub, tj_mul, tj_maximum};
    tj_tensor *left = aligned(x, &frame);
    tj_tensor *right = aligned(y, &frame);
    return with_tensor(frame, ops[pick(g, COUNT_OF(ops))](left, right));
}

/* Contracts x's last dimension with one of y's that has its label. */
static value multiply(value x, value y) {
    int inner = find_label(&y, x.labels[x.rank - 1]);
    if (inner < 0 || y.rank != 2 || find_label(&x, y.labels[1 - inner]) >= 0) {
        return with_tensor(x, tj_tanh(x.tensor));
    }
    x.labels[x.rank - 1] = y.labels[1 - inner];
    return with_tensor(x, tj_tanh(tj_matmul(x.tensor, tj_transpose(y.tensor, 0, inner))));
}

static value reduce(generator *g, value x, int dim) {
    switch (pick(g, 4)) {
    case 0:
        return without_dim(x, dim, tj_tanh(tj_sum(x.tensor, dim, false)));
    case 1:
        return with_tensor(x, tj_softmax(x.tensor, dim));
    case 2:
        return with_tensor(x, tj_sub(x.tensor, tj_mean(x.tensor, dim, true)));
    default:
        return with_tensor(x, tj_mul(x.tensor, tj_tanh(tj_sum_all(x.tensor))));
    }
}

static tj_tensor *reversed(tj_tensor *x, int dim) {
    tj_options options = tj_options_of(x);
    options.dtype = TJ_I64;
    return tj_index_select(x, dim, tj_arange(tj_size_sub(tj_dim(x, dim), 1), -1, -1, options));
}

static value rearrange(generator *g, value x, int dim) {
    int label = x.labels[dim];
    int kind = pick(g, 7);
    if (kind == 0 && dim + 1 < x.rank) {
        value flat = without_dim(x, dim, tj_flatten(x.tensor, dim, dim + 1));
        return relabelled(x, flat, dim, derived_label(g, 0, label, x.labels[dim + 1]));
    }
    if (kind == 1) {
        tj_tensor *later = tj_slice(x.tensor, dim, 1, TJ_END, 1);
        value steps = with_tensor(x, tj_sub(later, tj_slice(x.tensor, dim, 0, -1, 1)));
        return relabelled(x, steps, dim, derived_label(g, 1, label, 0));
    }
    if (kind == 2) {
        value odd = with_tensor(x, tj_slice(x.tensor, dim, 1, TJ_END, 2));
        return relabelled(x, odd, dim, derived_label(g, 2, label, 0));
    }
    if (kind == 3) {
        tj_tensor *pieces[] = {tj_slice(x.tensor, dim, 2, TJ_END, 1),
                               tj_slice(x.tensor, dim, 0, 2, 1)};
        return with_tensor(x, tj_cat(pieces, 2, dim));
    }
    if (kind == 4) {
        return with_tensor(x, reversed(x.tensor, dim));
    }
    tj_tensor *shuffled = tj_transpose(x.tensor, 0, dim);
    if (kind == 5) {
        tj_tensor *tail = tj_slice(tj_flatten(shuffled, 0, -1), 0, -3, TJ_END, 1);
        return with_tensor(x, tj_add(x.tensor, tj_sum_all(tail)));
    }
    return with_tensor(x, tj_reshape(shuffled, tj_shape_of(x.tensor)));
}

static value random_step(generator *g) {
    value x = pick_value(g);
    int kind = pick(g, 10);
    if (kind < 3 || x.rank == 0) {
        return combine(g, x, pick_value(g));
    }
    int dim = pick(g, x.rank);
    switch (kind) {
    case 3:
        return with_tensor(x, tj_tanh(x.tensor));
    case 4:
        return transposed(x, dim, x.rank - 1);
    case 5:
        return multiply(x, g->values[pick(g, 2) ? 1 : pick(g, g->count)]);
    case 6:
    case 7:
        return reduce(g, x, dim);
    default:
        return rearrange(g, x, dim);
    }
}

static void random_model(tj_tensor *const *in, tj_tensor **out, void *seed) {
    generator g = {.random = *(const uint64_t *)seed * 0x9e3779b97f4a7c15U, .count = INPUT_COUNT};
    g.values[0] = (value){in[0], 1, {2}};
    g.values[1] = (value){in[1], 2, {2, 1}};
    g.values[2] = (value){in[2], 3, {0, 1, 2}};
    g.values[3] = (value){in[3], 2, {0, 2}};
    while (g.count < INPUT_COUNT + STEPS) {
        value next = random_step(&g);
        g.values[g.count++] = next;
    }
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        out[i] = g.values[g.count - 1 - (i ? pick(&g, STEPS) : 0)].tensor;
    }
}

static tj_tensor *sample(const char *format, int first, int second, int third) {
    char description[64];
    snprintf(description, sizeof description, format, first, second, third);
    return sample_tensor(description);
}

/* Float64, so that rounding cannot grow into a false alarm. */
static void make_inputs(const int *sizes, tj_tensor **inputs) {
    inputs[0] = sample("f64[%d] unit", sizes[2], 0, 0);
    inputs[1] = sample("f64[%d,%d] unit", sizes[2], sizes[1], 0);
    inputs[2] = sample("f64[%d,%d,%d] unit", sizes[0], sizes[1], sizes[2]);
    inputs[3] = sample("f64[%d,%d] unit", sizes[0], sizes[2], 0);
}

static void check_at(tj_program *program, uint64_t seed, const int *sizes) {
    tj_tensor *inputs[INPUT_COUNT];
    tj_tensor *eager[OUTPUT_COUNT];
    tj_tensor *fused[OUTPUT_COUNT];
    char context[64];
    snprintf(context, sizeof context, "seed %d at %d, %d, %d", (int)seed, sizes[0], sizes[1],
             sizes[2]);
    make_inputs(sizes, inputs);
    random_model(inputs, eager, &seed);
    check_success(tj_run(program, inputs, INPUT_COUNT, fused, OUTPUT_COUNT) == TJ_OK, context,
                  __FILE__, __LINE__);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        /* Adding 1 keeps results that cancel to almost nothing from setting the scale. */
        assert_matches(tj_add(fused[i], 1), array_from_tensor(succeeded(tj_add(eager[i], 1))),
                       MATCH_SCALED, context);
    }
}

static void check_seed(uint64_t seed) {
    static const int TRACED[][3] = {{3, 4, 5}, {5, 8, 16}};
    static const int REPLAYED[][3] = {{2, 9, 17}, {7, 1, 3}, {4, 6, 8}, {3, 0, 2}};
    tj_tensor *examples[INPUT_COUNT];
    make_inputs(TRACED[seed % COUNT_OF(TRACED)], examples);
    tj_program *program =
        build_program(random_model, &seed, (tensor_list){examples, INPUT_COUNT}, OUTPUT_COUNT);
    for (size_t i = 0; i < COUNT_OF(REPLAYED) && !current_back_end()->only_compiles; i++) {
        check_at(program, seed, REPLAYED[i]);
    }
}

TEST(fusion_changes_no_result) {
    const char *wanted = getenv("RANDOM_MODELS");
    bool uses_nvrtc = runs_on_cuda() || current_back_end()->only_compiles; /* which is slow */
    uint64_t usual = uses_nvrtc ? 20 : 100;
    uint64_t count = wanted ? strtoull(wanted, NULL, 10) : usual;
    for (uint64_t seed = 1; seed <= count; seed++) {
        size_t mark = cleanup_mark();
        tj_scope scope = tj_scope_open();
        check_seed(seed);
        tj_scope_close(scope);
        cleanup_since(mark);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(fusion_changes_no_result)};
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
