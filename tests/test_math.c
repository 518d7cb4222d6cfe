/* The accuracy of the mathematical functions, and of the 16-bit casts. */
#include "support/support.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    SWEEP_STEP = 1021, /* a prime, so that the low bits take every value */
    NEIGHBOURS = 1024,
    HALF_PATTERNS = 1 << 16
};

/* Where results overflow, underflow or saturate, and where approximations tend to switch branch. */
static const float landmarks[] = {
    0,           FLT_MIN, FLT_MAX, 0.34657359f, 0.5f,     0.625f,     0.70710678f, 1,
    1.41421356f, 2,       4,       9.0109f,     17.3287f, 87.336544f, 88.722839f,  103.972077f,
};

typedef struct {
    float *values;
    size_t count;
} samples;

static void add_bits(samples *s, uint32_t bits) {
    memcpy(&s->values[s->count++], &bits, sizeof bits);
}

/* The neighbours of 0 and FLT_MAX take in -0, subnormals, infinities and NaNs. */
static void add_neighbours(samples *s, float centre) {
    uint32_t bits;
    memcpy(&bits, &centre, sizeof bits);
    for (uint32_t i = 0; i < NEIGHBOURS; i++)
        add_bits(s, bits - NEIGHBOURS / 2 + i);
}

static samples sweep(void) {
    size_t capacity = UINT32_MAX / SWEEP_STEP + 1 + 2 * NEIGHBOURS * COUNT_OF(landmarks);
    samples s = {scratch_memory(capacity * sizeof(float)), 0};
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += SWEEP_STEP)
        add_bits(&s, (uint32_t)bits);
    for (size_t i = 0; i < COUNT_OF(landmarks); i++) {
        add_neighbours(&s, landmarks[i]);
        add_neighbours(&s, -landmarks[i]);
    }
    return s;
}

/* Infinity counts as the float after FLT_MAX, so that the edge of overflow has a finite error. */
static double capped(double value) {
    return fmax(fmin(value, 0x1p128), -0x1p128);
}

static double ulp_error(float x, float got, double exact) {
    if (isnan(got) || isnan(exact))
        return isnan(got) && isnan(exact) ? 0 : INFINITY;
    if (x == 0 || isinf(x))
        return got == (float)exact && !signbit(got) == !signbit(exact) ? 0 : INFINITY;
    double magnitude = fmin(fmax(fabs(exact), FLT_MIN), FLT_MAX);
    double ulp = ldexp(FLT_EPSILON, ilogb(magnitude));
    return fabs(capped(got) - capped(exact)) / ulp;
}

typedef struct {
    tj_tensor *(*op)(tj_tensor *x);
    double (*exact)(double x);
    double max_ulps;
    bool may_flush_to_zero;
} function;

MODEL(apply_function) {
    out[0] = ((const function *)user)->op(in[0]);
}

static void check_accuracy(function f) {
    samples s = sweep();
    tj_tensor *x = succeeded(tj_from_data(s.values, TJ_SHAPE(s.count), device_options(TJ_F32)));
    tj_tensor *y = replay(build_program(apply_function, &f, INPUTS(x), 1), INPUTS(x));
    float *got = scratch_memory(s.count * sizeof *got);
    assert_ok(tj_read(y, got, s.count * sizeof *got));

    double worst_error = 0;
    size_t worst = 0;
    for (size_t i = 0; i < s.count; i++) {
        double exact = f.exact(s.values[i]);
        bool flushed = f.may_flush_to_zero && got[i] == 0 && fabs(exact) < FLT_MIN;
        double error = flushed ? 0 : ulp_error(s.values[i], got[i], exact);
        if (error > worst_error) {
            worst_error = error;
            worst = i;
        }
    }
    print_message("worst error: %.2f ulp, at %.9g, which gave %.9g\n", worst_error, s.values[worst],
                  got[worst]);
    assert_true(worst_error <= f.max_ulps);
}

TEST(exp_is_within_2_ulp) {
    check_accuracy((function){tj_exp, exp, .max_ulps = 2});
}

TEST(log_is_within_2_ulp) {
    check_accuracy((function){tj_log, log, .max_ulps = 2});
}

TEST(exp2_and_log2_are_within_4_ulp) {
    check_accuracy((function){tj_exp2, exp2, .max_ulps = 4});
    check_accuracy((function){tj_log2, log2, .max_ulps = 4});
}

TEST(expm1_is_within_4_ulp) {
    check_accuracy((function){tj_expm1, expm1, .max_ulps = 4});
}

TEST(log1p_is_within_4_ulp) {
    check_accuracy((function){tj_log1p, log1p, .max_ulps = 4});
}

TEST(tanh_is_within_4_ulp) {
    check_accuracy((function){tj_tanh, tanh, .max_ulps = 4});
}

TEST(erf_is_within_4_ulp) {
    check_accuracy((function){tj_erf, erf, .max_ulps = 4});
}

TEST(sin_and_cos_are_within_2_ulp) {
    check_accuracy((function){tj_sin, sin, .max_ulps = 2});
    check_accuracy((function){tj_cos, cos, .max_ulps = 2});
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* PyTorch too gives 0 in place of a subnormal, once exp(-x) overflows. */
TEST(sigmoid_is_within_4_ulp) {
    check_accuracy((function){tj_sigmoid, sigmoid, .max_ulps = 4, .may_flush_to_zero = true});
}

/* ---- Functions from the C library. */

enum {
    POINTS = 4099
};

typedef struct {
    tj_tensor *(*op)(tj_tensor *x);
    long double (*exact)(long double x);
    double low;
    double high;
} library_function;

static array *evenly_spaced(tj_dtype dtype, double low, double high) {
    array *x = array_new(dtype, EXTENTS(POINTS));
    for (int i = 0; i < POINTS; i++)
        array_set_real(x, i, low + (high - low) * (i + 0.5) / POINTS);
    return x;
}

static void check_library_function(library_function f, tj_dtype dtype) {
    array *x = evenly_spaced(dtype, f.low, f.high);
    const array *got = array_from_tensor(succeeded(f.op(tensor_from_array(x, LAYOUT_CONTIGUOUS))));
    for (int i = 0; i < POINTS; i++) {
        long double exact = f.exact(x->real[i]);
        double epsilon = dtype == TJ_F32 ? FLT_EPSILON : DBL_EPSILON;
        if (fabsl(got->real[i] - exact) > 4 * ldexpl(epsilon, ilogbl(exact)))
            fail_msg("%.17g gave %.17g instead of %.17Lg", x->real[i], got->real[i], exact);
    }
}

TEST(library_functions_are_within_4_ulp) {
    const library_function of_doubles[] = {{tj_exp, expl, -700, 701},
                                           {tj_log, logl, 0, 9},
                                           {tj_tanh, tanhl, -5, 20},
                                           {tj_erf, erfl, -3, 6},
                                           {tj_sin, sinl, -9, 1000}};
    const library_function of_floats[] = {
        {tj_tan, tanl, -9, 99}, {tj_asin, asinl, -1, 0.999}, {tj_sinh, sinhl, -9, 80}};
    for (size_t i = 0; i < COUNT_OF(of_doubles); i++)
        check_library_function(of_doubles[i], TJ_F64);
    for (size_t i = 0; i < COUNT_OF(of_floats); i++)
        check_library_function(of_floats[i], TJ_F32);
}

TEST(whole_results_are_exact) {
    if (runs_on_cuda())
        return;
    tj_tensor *bases = TENSOR("f32[5]", 2, 3, 10, -7, 4095);
    tj_tensor *exponents = TENSOR("f32[5]", 100, 15, 7, 5, 2);
    array *powers = ARRAY("f32[5]", 0x1p100, 14348907, 1e7, -16807, 16769025);
    assert_equals(tj_pow(bases, exponents), powers);
    assert_equals(tj_pow(tj_cast(bases, TJ_F64), exponents), naive_cast(powers, TJ_F64));
    assert_equals(tj_log2(TENSOR("f32[4]", 1, 8, 0x1p-29, 0x1p31)), ARRAY("f32[4]", 0, 3, -29, 31));
    assert_equals(tj_exp2(TENSOR("f32[3]", 3, -149, 127)), ARRAY("f32[3]", 8, 0x1p-149, 0x1p127));
    assert_equals(tj_log10(TENSOR("f32[4]", 10, 100, 1e3, 1e9)), ARRAY("f32[4]", 1, 2, 3, 9));
}

/* The quotients run from 0 to far beyond 2^24. */
TEST(fmod_is_exact) {
    array *x = evenly_spaced(TJ_F32, -1000, 1001);
    array *y = array_new(TJ_F32, x->shape);
    array *expected = array_new(TJ_F32, x->shape);
    for (int i = 0; i < POINTS; i++) {
        array_set_real(y, i, i % 3 ? ldexp(0.3, 14 - i % 41) : x->real[i] / (i + 1));
        array_set_real(expected, i, fmod(x->real[i], y->real[i]));
    }
    assert_equals(
        tj_fmod(tensor_from_array(x, LAYOUT_CONTIGUOUS), tensor_from_array(y, LAYOUT_CONTIGUOUS)),
        expected);
}

/* ---- Casts. */

MODEL(cast_to_dtype) {
    out[0] = tj_cast(in[0], *(tj_dtype *)user);
}

static void check_cast(tj_tensor *x, const array *values, tj_dtype dtype) {
    tj_program *program = build_program(cast_to_dtype, &dtype, INPUTS(succeeded(x)), 1);
    assert_equals(replay(program, INPUTS(x)), naive_cast(values, dtype));
}

static void check_widening(tj_dtype half) {
    uint16_t *patterns = scratch_memory(HALF_PATTERNS * sizeof *patterns);
    array *values = array_new(TJ_F32, EXTENTS(HALF_PATTERNS));
    for (int i = 0; i < HALF_PATTERNS; i++) {
        patterns[i] = (uint16_t)i;
        array_set_real(values, i, half_from_bits(patterns[i], half));
    }
    check_cast(tj_from_data(patterns, TJ_SHAPE(HALF_PATTERNS), device_options(half)), values,
               TJ_F32);
}

/* The tie between a value and the next one out. Above the largest it is the edge of overflow. */
static float tie_beyond(uint16_t bits, tj_dtype half) {
    double value = half_from_bits(bits, half);
    double next = half_from_bits((uint16_t)(bits + 1), half);
    double gap = isinf(next) ? value - half_from_bits((uint16_t)(bits - 1), half) : next - value;
    return (float)(value + gap / 2);
}

/* Tries each 16-bit value, each tie, and the floats on either side of the tie. */
static void check_narrowing(tj_dtype half) {
    array *values = array_new(TJ_F32, EXTENTS(HALF_PATTERNS, 4));
    for (int i = 0; i < HALF_PATTERNS; i++) {
        float tie = tie_beyond((uint16_t)i, half);
        array_set_real(values, 4 * i, half_from_bits((uint16_t)i, half));
        array_set_real(values, 4 * i + 1, nextafterf(tie, -INFINITY));
        array_set_real(values, 4 * i + 2, tie);
        array_set_real(values, 4 * i + 3, nextafterf(tie, INFINITY));
    }
    check_cast(tensor_from_array(values, LAYOUT_CONTIGUOUS), values, half);

    /* Rounding by adding to the bits can turn these NaNs into infinity or zero. */
    const uint32_t nans[] = {0x7f800001, 0xff800001, 0x7fffffff, 0xffffffff};
    check_cast(tj_from_data(nans, TJ_SHAPE(4), device_options(TJ_F32)),
               ARRAY("f32[4]", NAN, NAN, NAN, NAN), half);
}

TEST(every_float16_widens_exactly) {
    check_widening(TJ_F16);
}

TEST(every_bfloat16_widens_exactly) {
    check_widening(TJ_BF16);
}

TEST(float16_rounds_to_nearest_even) {
    check_narrowing(TJ_F16);
}

TEST(bfloat16_rounds_to_nearest_even) {
    check_narrowing(TJ_BF16);
}

MODEL(magnitudes_against_zero) {
    tj_tensor *magnitude = tj_abs(in[0]);
    tj_tensor *const forms[] = {tj_maximum(magnitude, 0), tj_minimum(magnitude, 0),
                                tj_where(tj_isnan(in[0]), 0, tj_relu(magnitude))};
    out[0] = tj_clone(forms[*(const size_t *)user]);
}

TEST(a_magnitude_is_not_taken_for_its_operand) {
    const array *expected[] = {ARRAY("f32[3]", 2, 3, NAN), ARRAY("f32[3]", 0, 0, NAN),
                               ARRAY("f32[3]", 2, 3, 0)};
    tensor_list inputs = INPUTS(TENSOR("f32[3]", -2, 3, NAN));
    for (size_t form = 0; form < COUNT_OF(expected); form++) {
        tj_program *program = build_program(magnitudes_against_zero, &form, inputs, 1);
        assert_equals(replay(program, inputs), expected[form]);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_magnitude_is_not_taken_for_its_operand),
        cmocka_unit_test(exp_is_within_2_ulp),
        cmocka_unit_test(log_is_within_2_ulp),
        cmocka_unit_test(exp2_and_log2_are_within_4_ulp),
        cmocka_unit_test(expm1_is_within_4_ulp),
        cmocka_unit_test(log1p_is_within_4_ulp),
        cmocka_unit_test(tanh_is_within_4_ulp),
        cmocka_unit_test(sin_and_cos_are_within_2_ulp),
        cmocka_unit_test(erf_is_within_4_ulp),
        cmocka_unit_test(sigmoid_is_within_4_ulp),
        cmocka_unit_test(library_functions_are_within_4_ulp),
        cmocka_unit_test(whole_results_are_exact),
        cmocka_unit_test(fmod_is_exact),
        cmocka_unit_test(every_float16_widens_exactly),
        cmocka_unit_test(every_bfloat16_widens_exactly),
        cmocka_unit_test(float16_rounds_to_nearest_even),
        cmocka_unit_test(bfloat16_rounds_to_nearest_even),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
