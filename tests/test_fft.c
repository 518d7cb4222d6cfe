/* Fourier transforms against the sum that defines them. */
#include <complex.h>
#include <math.h>

#include "support/support.h"

enum {
    MOST_ELEMENTS = 9 * 74
};

static double sample(int64_t index) {
    return (double)(index * index % 17) - 8;
}

static tj_tensor *signals(tj_dtype dtype, int64_t lines, int64_t length) {
    double values[MOST_ELEMENTS];
    for (int64_t i = 0; i < lines * length; i++)
        values[i] = sample(i);
    return tj_cast(tj_from_data(values, TJ_SHAPE(lines, length), device_options(TJ_F64)), dtype);
}

static double complex frequency(int64_t line, int64_t length, int64_t bin) {
    double complex sum = 0;
    for (int64_t i = 0; i < length; i++)
        sum += sample(line * length + i) *
               cexp(-2 * I * acos(-1) * (double)(i * bin) / (double)length);
    return sum;
}

/* The spectrum, by way of all four transforms. */
MODEL(spectra) {
    tj_size n = tj_dim(in[0], 1);
    tj_tensor *half = tj_rfft(in[0], -1, 1, TJ_FFT_BACKWARD);
    tj_tensor *again = tj_fft(tj_irfft(half, n, 1, TJ_FFT_BACKWARD), -1, 1, TJ_FFT_BACKWARD);
    tj_tensor *mirrored = tj_conj(tj_ifft(in[0], n, -1, TJ_FFT_FORWARD));
    out[0] = tj_cast(tj_div(tj_add(again, mirrored), 2), TJ_C128);
}

TEST(one_trace_serves_every_length) {
    static const int64_t SHAPES[][2] = {{0, 4},  {1, 1},  {9, 2},  {1, 64}, {9, 60},
                                        {2, 49}, {9, 37}, {1, 74}, {9, 74}};
    for (tj_dtype dtype = TJ_F32; dtype <= TJ_F64; dtype++) {
        tj_program *program = build(spectra, INPUTS(signals(dtype, 2, 6)));
        for (size_t s = 0; s < COUNT_OF(SHAPES) && !current_back_end()->only_compiles; s++) {
            int64_t length = SHAPES[s][1];
            int64_t count = SHAPES[s][0] * length;
            double complex found[MOST_ELEMENTS];
            tj_tensor *y = replay(program, INPUTS(signals(dtype, SHAPES[s][0], length)));
            assert_ok(tj_read(y, found, (size_t)count * sizeof *found));
            for (int64_t i = 0; i < count; i++) {
                double error = cabs(found[i] - frequency(i / length, length, i % length));
                assert_true(error < (dtype == TJ_F32 ? 2e-4 : 1e-10));
            }
        }
    }
}

TEST(windows_follow_their_formulas) {
    tj_options options = device_options(TJ_F32);
    assert_close(tj_hann_window(4, true, options), ARRAY("f32[4]", 0, 0.5, 1, 0.5));
    assert_close(tj_hamming_window(3, false, options), ARRAY("f32[3]", 0.08, 1, 0.08));
    assert_close(tj_hamming_window_with(3, false, 3, 2, options), ARRAY("f32[3]", 1, 5, 1));
    assert_close(tj_blackman_window(4, true, options), ARRAY("f32[4]", 0, 0.34, 1, 0.34));
    assert_close(tj_bartlett_window(5, false, options), ARRAY("f32[5]", 0, 0.5, 1, 0.5, 0));
    assert_close(tj_hann_window(1, false, options), ARRAY("f32[1]", 1));
}

TEST(bad_arguments_are_named) {
    tj_tensor *x = signals(TJ_F32, 2, 1);
    assert_refused(tj_fft(x, 0, 1, TJ_FFT_ORTHO), TJ_INVALID, "fft", "positive");
    assert_refused(tj_irfft(x, -1, 1, TJ_FFT_ORTHO), TJ_INVALID, "irfft", "positive");
    assert_refused(tj_ifft(x, -1, 2, TJ_FFT_ORTHO), TJ_OUT_OF_RANGE, "ifft", "dimension 2");
    assert_refused(tj_rfft(tj_cast(x, TJ_C64), -1, 0, TJ_FFT_ORTHO), TJ_INVALID, "rfft",
                   "complex64");
    assert_refused(tj_hann_window(3, true, device_options(TJ_I32)), TJ_INVALID, "hann_window",
                   "int32");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_trace_serves_every_length),
        cmocka_unit_test(windows_follow_their_formulas),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
