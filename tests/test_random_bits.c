/* The promised bit stream, however a draw is fused and scheduled. */
#include "support/naive_philox.h"
#include "support/support.h"

#include <math.h>

static const uint64_t SEED = 0x9299f31da4093822;
static const uint64_t OFFSET = 0x3ffffffff; /* the next draw carries into the high word */

static tj_tensor *state_at(uint64_t offset) {
    return tj_from_data((uint64_t[]){SEED, offset}, TJ_SHAPE(2), device_options(TJ_I64));
}

static uint32_t word_at(uint64_t offset, int64_t index, uint64_t plane) {
    return naive_random_word(SEED, offset, (uint64_t)index + (plane << 61));
}

static double fraction(uint32_t word, int digits) {
    return ldexp(word % (1U << digits), -digits);
}

static double uniform_float64(uint64_t offset, int64_t index, uint64_t plane) {
    return fraction(word_at(offset, index, plane), 27) +
           ldexp(fraction(word_at(offset, index, plane + 1), 26), -27);
}

static array *uniforms(tj_dtype dtype, extents shape, uint64_t offset) {
    int digits = dtype == TJ_F32 ? 24 : dtype == TJ_F16 ? 11 : 8;
    array *values = array_new(dtype, shape);
    for (int64_t i = 0; i < values->count; i++) {
        array_set_real(values, i,
                       dtype == TJ_F64 ? uniform_float64(offset, i, 0)
                                       : fraction(word_at(offset, i, 0), digits));
    }
    return values;
}

/* The rows for philox4x32 with 10 rounds in Random123's kat_vectors. */
TEST(the_reference_gives_the_published_blocks) {
    struct {
        uint32_t counter[4], key[2], block[4];
    } rows[] = {
        {{0, 0, 0, 0}, {0, 0}, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         {0xa4093822, 0x299f31d0},
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        naive_philox_block(rows[i].counter, rows[i].key[0], rows[i].key[1]);
        assert_memory_equal(rows[i].counter, rows[i].block, sizeof rows[i].block);
    }
}

/* Traces at 8 x 256, and compares replays and eager calls at other sizes. The model's inputs are a
 * matrix of ones and a state. */
static void check_model(tj_model *model, tj_dtype dtype, array *(*expect)(tj_dtype, extents)) {
    static const int64_t SIZES[][2] = {{1, 1}, {3, 7}, {5, 33}, {2, 64}, {37, 130}, {3, 20001}};
    tj_options options = device_options(dtype);
    tj_program *program = build(model, INPUTS(tj_ones(TJ_SHAPE(8, 256), options), state_at(0)));
    for (size_t i = 0; i < COUNT_OF(SIZES) && !current_back_end()->only_compiles; i++) {
        tj_tensor *ones = tj_ones(TJ_SHAPE(SIZES[i][0], SIZES[i][1]), options);
        array *expected = expect(dtype, EXTENTS(SIZES[i][0], SIZES[i][1]));
        assert_equals(replay(program, INPUTS(ones, state_at(OFFSET))), expected);
        tj_tensor *eager = NULL;
        model((tj_tensor *[]){ones, state_at(OFFSET)}, &eager, NULL);
        assert_equals(eager, expected);
    }
}

MODEL(plain) {
    out[0] = tj_rand_like(in[0], in[1]);
}

static array *expect_plain(tj_dtype dtype, extents shape) {
    return uniforms(dtype, shape, OFFSET);
}

TEST(uniforms_are_the_promised_bits) {
    tj_dtype dtypes[] = {TJ_F32, TJ_F64, TJ_F16, TJ_BF16};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        check_model(plain, dtypes[i], expect_plain);
    }
}

MODEL(transposed) {
    out[0] = tj_mul(tj_transpose(tj_rand_like(in[0], in[1]), 0, 1), 1);
}

static array *expect_transposed(tj_dtype dtype, extents shape) {
    return naive_transpose(expect_plain(dtype, shape), 0, 1);
}

MODEL(without_first_column) {
    out[0] = tj_clone(tj_slice(tj_rand_like(in[0], in[1]), 1, 1, TJ_END, 1));
}

static array *expect_without_first_column(tj_dtype dtype, extents shape) {
    return naive_slice(expect_plain(dtype, shape), 1, 1, TJ_END, 1);
}

TEST(views_of_a_draw_keep_its_positions) {
    check_model(transposed, TJ_F32, expect_transposed);
    check_model(without_first_column, TJ_F32, expect_without_first_column);
    check_model(without_first_column, TJ_F64, expect_without_first_column);
}

MODEL(below_row_maximum) {
    tj_tensor *drawn = tj_rand_like(in[0], in[1]);
    out[0] = tj_sub(drawn, tj_amax(drawn, 1, true));
}

static array *expect_below_row_maximum(tj_dtype dtype, extents shape) {
    array *drawn = expect_plain(dtype, shape);
    return naive_sub(drawn, naive_reduce("amax", drawn, TJ_DIMS(1), true));
}

MODEL(column_maxima) {
    out[0] = tj_amax(tj_rand_like(in[0], in[1]), 0, false);
}

static array *expect_column_maxima(tj_dtype dtype, extents shape) {
    return naive_reduce("amax", expect_plain(dtype, shape), TJ_DIMS(0), false);
}

MODEL(after_a_matmul) {
    tj_tensor *ones = tj_matmul(tj_narrow(in[0], 1, 0, 1), tj_narrow(in[0], 0, 0, 1));
    out[0] = tj_mul(ones, tj_rand_like(in[0], in[1]));
}

TEST(reductions_and_matmuls_take_a_draw_in) {
    check_model(below_row_maximum, TJ_F32, expect_below_row_maximum);
    check_model(column_maxima, TJ_F32, expect_column_maxima);
    check_model(after_a_matmul, TJ_F32, expect_plain);
}

MODEL(third_minus_first) {
    tj_tensor *first = tj_rand_like(in[0], in[1]);
    tj_randn(TJ_SHAPE(5), in[1], tj_options_of(in[0]));
    out[0] = tj_sub(tj_rand_like(in[0], in[1]), first);
}

static array *expect_third_minus_first(tj_dtype dtype, extents shape) {
    return naive_sub(uniforms(dtype, shape, OFFSET + 2), uniforms(dtype, shape, OFFSET));
}

TEST(each_op_takes_the_next_offset_even_if_unused) {
    check_model(third_minus_first, TJ_F32, expect_third_minus_first);
}

MODEL(integers) {
    out[0] = tj_randint_like(in[0], -3, tj_dim(in[0], 1), in[1]);
}

static array *expect_integers(tj_dtype dtype, extents shape) {
    array *values = array_new(dtype, shape);
    for (int64_t i = 0; i < values->count; i++) {
        int64_t bits = (int64_t)(word_at(OFFSET, i, 1) & INT32_MAX) << 32 | word_at(OFFSET, i, 0);
        array_set_integer(values, i, bits % (shape.dims[1] + 3) - 3);
    }
    return values;
}

TEST(integers_are_a_remainder_of_63_bits) {
    check_model(integers, TJ_I64, expect_integers);
    check_model(integers, TJ_I16, expect_integers);
    check_model(integers, TJ_F32, expect_integers);
}

MODEL(dropped) {
    out[0] = tj_dropout(in[0], 0.375, true, in[1]);
}

MODEL(coin_flips) {
    out[0] = tj_bernoulli(tj_mul(in[0], 0.375), in[1]);
}

static array *by_threshold(tj_dtype dtype, extents shape, double below, double above) {
    array *drawn = uniforms(TJ_F32, shape, OFFSET);
    array *values = array_new(dtype, shape);
    for (int64_t i = 0; i < values->count; i++) {
        array_set_real(values, i, drawn->real[i] < 0.375 ? below : above);
    }
    return values;
}

static array *expect_dropped(tj_dtype dtype, extents shape) {
    return by_threshold(dtype, shape, 0, 1.6);
}

static array *expect_coin_flips(tj_dtype dtype, extents shape) {
    return by_threshold(dtype, shape, 1, 0);
}

TEST(masks_compare_a_uniform_with_the_probability) {
    check_model(dropped, TJ_F32, expect_dropped);
    check_model(dropped, TJ_F64, expect_dropped);
    check_model(dropped, TJ_BF16, expect_dropped);
    check_model(coin_flips, TJ_F32, expect_coin_flips);
    check_model(coin_flips, TJ_F16, expect_coin_flips);
}

/* Solves erfc(z / sqrt(2)) = tail by bisection. */
static double normal_quantile(int32_t word) {
    double tail = 1 - fabs(word + 0.5) * 0x1p-31;
    double low = 0;
    for (int halvings = 1; halvings < 50; halvings++) {
        double middle = low + ldexp(8, -halvings);
        low = erfc(middle * M_SQRT1_2) > tail ? middle : low;
    }
    return word < 0 ? -low : low;
}

MODEL(normals) {
    out[0] = tj_randn_like(in[0], in[1]);
}

static array *replay_normals(tj_dtype dtype, int64_t count) {
    tj_options options = device_options(dtype);
    tj_program *program = build(normals, INPUTS(tj_ones(TJ_SHAPE(256), options), state_at(0)));
    if (current_back_end()->only_compiles) {
        skip();
    }
    tj_tensor *like = tj_empty(TJ_SHAPE(count), options);
    return array_from_tensor(replay(program, INPUTS(like, state_at(OFFSET))));
}

TEST(float32_normals_are_the_quantiles_of_their_words) {
    array *found = replay_normals(TJ_F32, 1 << 21);
    for (int64_t i = 0; i < found->count; i++) {
        double z = found->real[i];
        if (i < 5000 || fabs(z) > 3 || fabs(z) < 1e-4) {
            assert_true(fabs(z / normal_quantile((int32_t)word_at(OFFSET, i, 0)) - 1) < 1e-6);
        }
    }
}

TEST(float64_normals_take_four_words) {
    array *found = replay_normals(TJ_F64, 1001);
    for (int64_t i = 0; i < found->count; i++) {
        double radius = sqrt(-2 * log(1 - uniform_float64(OFFSET, i, 0)));
        double expected = radius * cos(2 * M_PI * uniform_float64(OFFSET, i, 2));
        assert_true(fabs(found->real[i] - expected) < 1e-14);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_gives_the_published_blocks),
        cmocka_unit_test(uniforms_are_the_promised_bits),
        cmocka_unit_test(views_of_a_draw_keep_its_positions),
        cmocka_unit_test(reductions_and_matmuls_take_a_draw_in),
        cmocka_unit_test(each_op_takes_the_next_offset_even_if_unused),
        cmocka_unit_test(integers_are_a_remainder_of_63_bits),
        cmocka_unit_test(masks_compare_a_uniform_with_the_probability),
        cmocka_unit_test(float32_normals_are_the_quantiles_of_their_words),
        cmocka_unit_test(float64_normals_take_four_words),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
