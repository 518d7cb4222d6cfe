/* Complex tensors against C's own complex arithmetic. tests/conformance compares with PyTorch. */
#include <complex.h>
#include <math.h>

#include "support/folder.h"
#include "support/support.h"

static double complex sample(int64_t index, int seed) {
    return (double)((index * 7 + seed) % 11) / 4 - 1.1 + ((double)(index % 5) / 2 - seed) * I;
}

static tj_tensor *samples(tj_dtype dtype, int64_t count, int seed) {
    double complex values[64];
    for (int64_t i = 0; i < count; i++)
        values[i] = sample(i, seed);
    return succeeded(
        tj_cast(tj_from_data(values, TJ_SHAPE(count), device_options(TJ_C128)), dtype));
}

static void assert_element(tj_tensor *z, int64_t index, double complex expected) {
    double real = NAN;
    double imag = NAN;
    assert_ok(tj_item_complex(tj_select(tj_flatten(z, 0, -1), 0, index), &real, &imag));
    double tolerance = tj_options_of(z).dtype == TJ_C128 ? 1e-13 : 1e-5;
    if (!(cabs(real + imag * I - expected) <= tolerance * (1 + cabs(expected))))
        fail_msg("element %d is %g%+gi, not %g%+gi", (int)index, real, imag, creal(expected),
                 cimag(expected));
}

MODEL(chain) {
    tj_tensor *fused = tj_add(tj_mul(in[0], in[1]), 2 - 3 * I);
    out[0] = tj_div(tj_sqrt(fused), tj_conj(in[1]));
}

TEST(arithmetic_replays_at_any_size) {
    static const int64_t COUNTS[] = {0, 1, 7, 8, 9, 37};
    for (tj_dtype dtype = TJ_C64; dtype <= TJ_C128; dtype++) {
        tj_program *program = build(chain, INPUTS(samples(dtype, 5, 1), samples(dtype, 5, 2)));
        for (size_t n = 0; n < COUNT_OF(COUNTS) && !current_back_end()->only_compiles; n++) {
            int64_t count = COUNTS[n];
            tj_tensor *y =
                replay(program, INPUTS(samples(dtype, count, 1), samples(dtype, count, 2)));
            assert_int_equal(tj_size_value(tj_numel(y)), count);
            for (int64_t i = 0; i < count; i++)
                assert_element(y, i,
                               csqrt(sample(i, 1) * sample(i, 2) + 2 - 3 * I) / conj(sample(i, 2)));
        }
    }
}

MODEL(moves) {
    tj_tensor *const *weights = user;
    tj_tensor *pairs = tj_mul(tj_view_as_real(tj_mul(in[0], in[1])), 2);
    tj_tensor *z = tj_where(tj_lt(tj_real(in[0]), 0), 0, tj_view_as_complex(pairs));
    tj_neg_(tj_imag(z));
    tj_tensor *few = tj_narrow(weights[0], 0, 0, tj_dim(z, 0));
    out[0] = tj_add(tj_add(z, few), tj_sum_all(weights[1]));
}

TEST(views_captures_and_host_scalars) {
    tj_tensor *weights[] = {samples(TJ_C128, 64, 3), samples(TJ_C64, 2, 4)};
    tj_tensor *factor = tj_full(TJ_SCALAR_SHAPE, 1 + 2 * I, (tj_options){.dtype = TJ_C128});
    tj_program *program = build_program(moves, weights, INPUTS(samples(TJ_C128, 4, 1), factor), 1);
    if (current_back_end()->only_compiles)
        return;
    tj_tensor *y = replay(program, INPUTS(samples(TJ_C128, 11, 2), factor));
    double complex offset =
        (double complex)(float complex)((float complex)sample(0, 4) + (float complex)sample(1, 4));
    for (int64_t i = 0; i < 11; i++) {
        double complex z = creal(sample(i, 2)) < 0 ? 0 : 2 * sample(i, 2) * (1 + 2 * I);
        assert_element(y, i, conj(z) + sample(i, 3) + offset);
    }
}

MODEL(reads_an_element) {
    double real = 0;
    double imag = 0;
    tj_item_complex(tj_select(in[0], 0, 0), &real, &imag);
    out[0] = tj_mul(in[0], imag);
}

TEST(both_parts_of_a_read_value_are_guarded) {
    tj_tensor *z = samples(TJ_C64, 3, 1);
    tj_program *program = build(reads_an_element, INPUTS(z));
    if (current_back_end()->only_compiles)
        return;
    assert_element(replay(program, INPUTS(z)), 2, -sample(2, 1));
    assert_status(replay_status(program, INPUTS(tj_conj(z))), TJ_GUARD_FAILED, "item_complex");
}

TEST(safetensors_hold_complex64_alone) {
    enter_scratch_folder();
    tj_tensor *z = samples(TJ_C64, 3, 1);
    assert_ok(tj_safetensors_save("z.safetensors", (const char *[]){"z"}, &z, 1));
    tj_safetensors *file = tj_safetensors_open("z.safetensors");
    assert_element(tj_safetensors_get(file, "z"), 2, sample(2, 1));
    tj_safetensors_close(file);
    z = tj_cast(z, TJ_C128);
    assert_status(tj_safetensors_save("z.safetensors", (const char *[]){"z"}, &z, 1),
                  TJ_UNSUPPORTED, "complex128");
}

TEST(onnx_refuses_them) {
    enter_scratch_folder();
    tj_graph *graph = trace_model(twice_plus_one, NULL, INPUTS(samples(TJ_C64, 3, 1)), 1);
    assert_status(tj_graph_save(graph, "model.onnx"), TJ_UNSUPPORTED, "complex64", "ONNX");
}

TEST(no_imaginary_part_is_lost_silently) {
    tj_tensor *z = samples(TJ_C64, 3, 1);
    double value = 0;
    assert_status(tj_item(tj_select(z, 0, 0), &value), TJ_INVALID, "item", "imaginary");
    assert_ok(tj_item(tj_number_complex(3, 0), &value));
    assert_true(value == 3);
    assert_refused(tj_full(TJ_SHAPE(1), 2 * I, device_options(TJ_F32)), TJ_INVALID, "float32");
    assert_refused(tj_add_(tj_real(z), z), TJ_INVALID, "add", "complex64");
    assert_refused(tj_maximum(z, z), TJ_INVALID, "maximum", "does not take complex64");
    assert_refused(tj_logsumexp_all(z), TJ_INVALID, "logsumexp", "does not take complex64");
    tj_tensor *columns = tj_transpose(tj_view_as_real(tj_narrow(z, 0, 0, 2)), 0, 1);
    assert_refused(tj_view_as_complex(columns), TJ_INVALID, "view_as_complex", "stride");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arithmetic_replays_at_any_size),
        cmocka_unit_test(views_captures_and_host_scalars),
        cmocka_unit_test(both_parts_of_a_read_value_are_guarded),
        cmocka_unit_test(safetensors_hold_complex64_alone),
        cmocka_unit_test(onnx_refuses_them),
        cmocka_unit_test(no_imaginary_part_is_lost_silently),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
