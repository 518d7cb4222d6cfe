/* Random ops: their distributions, their state, and their errors. Seeds are fixed, and each bound
 * is about five standard deviations wide. */
#include "support/support.h"

#include <math.h>
#include <pthread.h>

#include "support/folder.h"
#include "support/stream.h"

enum {
    SAMPLES = 200000,
    BINS = 100
};

static tj_tensor *seeded(uint64_t seed) {
    return succeeded(tj_random_state(seed, current_back_end()->device));
}

static double value_of(tj_tensor *scalar) {
    double value = NAN;
    assert_ok(tj_item(scalar, &value));
    return value;
}

static bool are_equal(tj_tensor *a, tj_tensor *b) {
    return value_of(tj_all_all(tj_eq(a, b)));
}

/* ---- Distributions. */

/* Pearson's test that `place` spreads the values evenly over [0, 1), and that of the correlation
 * between neighbours. */
static void assert_even(tj_tensor *drawn, double (*place)(double)) {
    const array *values = array_from_tensor(succeeded(drawn));
    double counts[BINS] = {0};
    double products = 0;
    for (int64_t i = 0; i < SAMPLES; i++) {
        double u = place(values->real[i]);
        assert_true(u >= 0 && u < 1);
        counts[(int)(u * BINS)]++;
        products += (u - 0.5) * (place(values->real[(i + 1) % SAMPLES]) - 0.5);
    }
    double expected = (double)SAMPLES / BINS;
    double chi_square = 0;
    for (int bin = 0; bin < BINS; bin++) {
        chi_square += pow(counts[bin] - expected, 2) / expected;
    }
    assert_true(fabs(chi_square - (BINS - 1)) < 5 * sqrt(2 * BINS));
    assert_true(fabs(12 * products / SAMPLES) < 5 / sqrt(SAMPLES));
}

static double normal_cdf(double z) {
    return erfc(-z * M_SQRT1_2) / 2;
}

static double among_hundred(double n) {
    return (n + 30.5) / 100;
}

static double among_all_positive(double n) {
    return n * 0x1p-63;
}

TEST(draws_follow_their_distributions) {
    tj_tensor *generator = seeded(1);
    tj_shape shape = TJ_SHAPE(SAMPLES);
    assert_even(tj_rand(shape, generator, device_options(TJ_F32)), fabs);
    assert_even(tj_rand(shape, generator, device_options(TJ_F64)), fabs);
    assert_even(tj_randn(shape, generator, device_options(TJ_F32)), normal_cdf);
    assert_even(tj_randn(shape, generator, device_options(TJ_F64)), normal_cdf);
    assert_even(tj_randn(shape, generator, device_options(TJ_F16)), normal_cdf);
    assert_even(tj_randint(-30, 70, shape, generator, device_options(TJ_I8)), among_hundred);
    assert_even(tj_randint(0, INT64_MAX, shape, generator, device_options(TJ_I64)),
                among_all_positive);
}

TEST(bernoulli_takes_each_elements_probability) {
    tj_tensor *chances = tj_expand(TENSOR("f64[4]", 0, 0.1, 0.5, 1), TJ_SHAPE(SAMPLES, 4));
    const array *rates = array_from_tensor(tj_mean(tj_bernoulli(chances, seeded(2)), 0, false));
    assert_true(rates->real[0] == 0 && rates->real[3] == 1);
    assert_true(fabs(rates->real[1] - 0.1) < 0.0034 && fabs(rates->real[2] - 0.5) < 0.0056);
}

TEST(dropout_at_its_ends) {
    tj_tensor *generator = seeded(3);
    tj_tensor *x = TENSOR("f32[4]", 1, -2, INFINITY, NAN);
    assert_ptr_equal(tj_dropout(x, 0, true, generator), x);
    assert_ptr_equal(tj_dropout(x, 0.5, false, generator), x);
    assert_equals(generator, ARRAY("i64[2]", 3, 0));
    assert_equals(tj_dropout(x, 1, true, generator), ARRAY("f32[4]", 0, -0.0, NAN, NAN));
}

/* ---- The state. */

MODEL(drop_half) {
    out[0] = tj_dropout(in[0], 0.5, true, user);
}

TEST(each_replay_drops_other_elements) {
    tj_tensor *ones = tj_ones(TJ_SHAPE(1000), device_options(TJ_F32));
    tj_tensor *generator = seeded(4);
    tj_program *program = build_program(drop_half, generator, INPUTS(ones), 1);
    assert_equals(generator, ARRAY("i64[2]", 4, 0));
    tj_tensor *first = replay(program, INPUTS(ones));
    tj_tensor *second = replay(program, INPUTS(ones));
    assert_in_range(value_of(tj_sum_all(tj_ne(first, second))), 420, 580);

    tj_tensor *eager = seeded(4);
    assert_true(are_equal(tj_dropout(ones, 0.5, true, eager), first));
    assert_true(are_equal(tj_dropout(ones, 0.5, true, eager), second));
}

MODEL(difference_of_two_draws) {
    tj_tensor *first = tj_rand_like(in[0], TJ_NONE);
    out[0] = tj_sub(first, tj_rand_like(in[0], TJ_NONE));
}

TEST(two_equal_calls_are_two_draws) {
    assert_ok(tj_manual_seed(5));
    tj_tensor *like = tj_empty(TJ_SHAPE(1000), device_options(TJ_F32));
    tj_tensor *results[] = {replay(build(difference_of_two_draws, INPUTS(like)), INPUTS(like)),
                            NULL};
    difference_of_two_draws(&like, &results[1], NULL);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_true(fabs(value_of(tj_var_all(results[i], 1)) - 1.0 / 6) < 0.032);
    }
}

TEST(seeding_reaches_a_program_that_captured_the_default_state) {
    if (current_back_end()->reloads) {
        skip(); /* a loaded graph has a state of its own */
    }
    tj_tensor *like = tj_empty(TJ_SHAPE(50), device_options(TJ_F32));
    tj_program *program = build(difference_of_two_draws, INPUTS(like));
    assert_ok(tj_manual_seed(6));
    tj_tensor *first = replay(program, INPUTS(like));
    assert_equals(tj_default_random_state(current_back_end()->device), ARRAY("i64[2]", 6, 2));
    assert_ok(tj_manual_seed(6));
    assert_true(are_equal(replay(program, INPUTS(like)), first));
    assert_ok(tj_manual_seed(7));
    assert_false(are_equal(replay(program, INPUTS(like)), first));
}

TEST(a_saved_state_goes_on_where_it_stopped) {
    tj_tensor *generator = seeded(UINT64_MAX);
    tj_options options = device_options(TJ_F32);
    succeeded(tj_rand(TJ_SHAPE(0), generator, options));
    succeeded(tj_randn(TJ_SCALAR_SHAPE, generator, options));
    const char *path = formatted("%s/state.safetensors", scratch_folder());
    assert_ok(tj_safetensors_save(path, (const char *[]){"state"}, &generator, 1));

    tj_safetensors *file = tj_safetensors_open(path);
    tj_tensor *loaded = tj_to(tj_safetensors_get(file, "state"), device_options(TJ_I64), false);
    tj_safetensors_close(file);
    assert_equals(loaded, ARRAY("i64[2]", -1, 2));
    assert_true(
        are_equal(tj_rand(TJ_SHAPE(9), loaded, options), tj_rand(TJ_SHAPE(9), generator, options)));
}

MODEL(draw_from_second_row) {
    tj_tensor *generator = tj_select(in[1], 0, 1);
    tj_rand_like(in[0], generator);
    out[0] = tj_rand_like(in[0], generator);
}

MODEL(draw_from_a_new_state) {
    tj_tensor *generator = tj_random_state(8, tj_options_of(in[0]).device);
    tj_rand_like(in[0], generator);
    out[0] = tj_rand_like(in[0], generator);
}

TEST(a_state_may_be_a_view_or_a_temporary) {
    tj_tensor *like = tj_empty(TJ_SHAPE(20), device_options(TJ_F32));
    tj_tensor *expected = tj_rand_like(like, TENSOR("i64[2]", 8, 1));
    tj_tensor *states = TENSOR("i64[2,2]", 1, 1, 8, 0);
    tj_program *program = build(draw_from_second_row, INPUTS(like, states));
    assert_true(are_equal(replay(program, INPUTS(like, states)), expected));
    assert_equals(states, ARRAY("i64[2,2]", 1, 1, 8, 2));
    program = build(draw_from_a_new_state, INPUTS(like));
    for (int i = 0; i < 2; i++) {
        assert_true(are_equal(replay(program, INPUTS(like)), expected));
    }
}

enum {
    DRAWS_A_THREAD = 300
};

static void *draw_many(void *results) {
    for (int i = 0; i < DRAWS_A_THREAD; i++) {
        tj_item(tj_rand(TJ_SHAPE(1), TJ_NONE, device_options(TJ_F64)), (double *)results + i);
    }
    return NULL;
}

TEST(threads_never_draw_the_same_numbers) {
    double results[2 * DRAWS_A_THREAD] = {0};
    assert_ok(tj_manual_seed(9));
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, draw_many, results + DRAWS_A_THREAD), 0);
    draw_many(results);
    pthread_join(other, NULL);
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        for (size_t j = 0; j < i; j++) {
            assert_true(results[i] != results[j]);
        }
    }
    assert_equals(tj_default_random_state(current_back_end()->device),
                  ARRAY("i64[2]", 9, 2 * DRAWS_A_THREAD));
}

/* The first stream is busy, so its draw is still queued when the second is asked for one. */
TEST(a_draw_on_another_stream_waits_for_the_one_before) {
    void *streams[] = {new_stream(), new_stream()};
    tj_options options = device_options(TJ_F32);
    tj_tensor *generator = seeded(13);
    tj_tensor *large = tj_rand(TJ_SHAPE(4096, 4096), generator, options);
    assert_ok(tj_synchronize(options.device));

    tj_set_stream(options.device, streams[0]);
    tj_matmul(large, tj_matmul(large, large));
    tj_rand(TJ_SHAPE(9), generator, options);
    tj_set_stream(options.device, streams[1]);
    tj_tensor *third = tj_rand(TJ_SHAPE(9), generator, options);
    tj_synchronize(options.device);
    tj_set_stream(options.device, NULL);
    assert_true(are_equal(third, tj_rand(TJ_SHAPE(9), TENSOR("i64[2]", 13, 2), options)));
}

/* ---- Fusion and gradients. */

MODEL(four_dropouts) {
    out[0] = in[0];
    for (int i = 0; i < 4; i++) {
        out[0] = tj_dropout(tj_tanh(out[0]), 0.1, true, in[1]);
    }
}

TEST(draws_take_one_more_kernel_in_all) {
    tj_program *program = build(four_dropouts, INPUTS(sample_tensor("f32[8,64]"), seeded(1)));
    assert_int_equal(tj_program_kernel_count(program), 2);
}

MODEL(dropout_and_gradient) {
    out[0] = tj_dropout(in[0], 0.75, true, in[2]);
    tj_grad(tj_sum_all(tj_square(tj_matmul(out[0], in[1]))), in, 1, &out[1]);
}

TEST(the_gradient_goes_through_the_same_mask_kept_as_bools) {
    tj_tensor *ones = tj_ones(TJ_SHAPE(16, 64), device_options(TJ_F32));
    tj_tensor *inputs[] = {ones, tj_ones(TJ_SHAPE(64, 8), device_options(TJ_F32)), seeded(10)};
    tj_program *program =
        build_program(dropout_and_gradient, NULL, (tensor_list){inputs, COUNT_OF(inputs)}, 2);
    tj_tensor *outputs[2] = {NULL};
    assert_ok(tj_run(program, inputs, COUNT_OF(inputs), outputs, 2));
    tj_tensor *row_sums = tj_sum(outputs[0], 1, true);
    assert_true(are_equal(outputs[1], tj_mul(tj_mul(row_sums, 2 * 8), outputs[0])));

    const char *kernels = listing(tj_program_text(program, TJ_STAGE_KERNELS));
    assert_contains(kernels, "bool = load");
}

/* ---- Errors. */

MODEL(seed_while_tracing) {
    tj_manual_seed(1);
    out[0] = in[0];
}

TEST(bad_arguments_are_refused_and_draw_nothing) {
    tj_tensor *generator = seeded(11);
    tj_shape shape = TJ_SHAPE(2);
    tj_options floats = device_options(TJ_F32);
    tj_tensor *x = TENSOR("f32[2]", 1, 2);
    assert_refused(tj_rand(shape, x, floats), TJ_INVALID, "rand", "int64[2]", "float32[2]");
    assert_refused(tj_rand(shape, TENSOR("i64[3]", 1, 2, 3), floats), TJ_INVALID, "int64[3]");
    assert_refused(tj_rand(shape, NULL, floats), TJ_INVALID, "rand");
    assert_refused(tj_rand(TJ_SHAPE(-1), generator, floats), TJ_INVALID, "negative");
    assert_refused(tj_rand_like(NULL, generator), TJ_INVALID, "NULL");
    assert_refused(tj_randn_like(generator, generator), TJ_INVALID, "randn_like", "float");
    assert_refused(tj_randint(3, 3, shape, generator, floats), TJ_INVALID, "low < high");
    assert_refused(tj_randint(0, 257, shape, generator, device_options(TJ_U8)), TJ_OUT_OF_RANGE,
                   "uint8", "[0, 257)");
    assert_refused(tj_randint(INT64_MIN, 1, shape, generator, device_options(TJ_I64)),
                   TJ_OUT_OF_RANGE, "randint");
    assert_refused(tj_bernoulli(TENSOR("i32[1]", 1), generator), TJ_INVALID, "bernoulli", "float");
    assert_refused(tj_bernoulli(NULL, generator), TJ_INVALID, "NULL");
    assert_refused(tj_dropout(x, 1.5, true, generator), TJ_INVALID, "dropout", "1.5");
    assert_refused(tj_dropout(x, NAN, false, generator), TJ_INVALID, "dropout");
    assert_refused(tj_dropout(TJ_NONE, 0, true, generator), TJ_INVALID, "TJ_NONE");
    assert_refused(tj_rand(shape, tj_random_state(1, (tj_device){TJ_META, 0}), floats), TJ_INVALID,
                   "state is on meta");
    assert_refused(tj_trace(seed_while_tracing, NULL, &x, 1, 1), TJ_UNSUPPORTED, "manual_seed");
    assert_equals(generator, ARRAY("i64[2]", 11, 0));
}

TEST(a_draw_on_meta_has_a_shape) {
    tj_tensor *like = tj_rand(TJ_SHAPE(7), TJ_NONE, (tj_options){.device = {TJ_META, 0}});
    assert_int_equal(tj_size_value(tj_numel(tj_dropout(like, 0.5, true, TJ_NONE))), 7);
    assert_ok(tj_manual_seed(12));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_follow_their_distributions),
        cmocka_unit_test(bernoulli_takes_each_elements_probability),
        cmocka_unit_test(dropout_at_its_ends),
        cmocka_unit_test(each_replay_drops_other_elements),
        cmocka_unit_test(two_equal_calls_are_two_draws),
        cmocka_unit_test(seeding_reaches_a_program_that_captured_the_default_state),
        cmocka_unit_test(a_saved_state_goes_on_where_it_stopped),
        cmocka_unit_test(a_state_may_be_a_view_or_a_temporary),
        cmocka_unit_test(threads_never_draw_the_same_numbers),
        cmocka_unit_test(a_draw_on_another_stream_waits_for_the_one_before),
        cmocka_unit_test(draws_take_one_more_kernel_in_all),
        cmocka_unit_test(the_gradient_goes_through_the_same_mask_kept_as_bools),
        cmocka_unit_test(bad_arguments_are_refused_and_draw_nothing),
        cmocka_unit_test(a_draw_on_meta_has_a_shape),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
