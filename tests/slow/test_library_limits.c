/* cuBLASLt, cuDNN and cuFFT at sizes and strides beyond a grid's 65,535 and an int's 31 bits. The
 * numbers are small and whole, so generated kernels give the same results exactly. */
#include "support/support.h"

static const int64_t BEYOND_INT = (INT64_C(1) << 31) + 8;

/* -3 to 3, over and over. */
static tj_tensor *pattern(tj_dtype dtype, tj_shape shape) {
    int64_t count = 1;
    for (int d = 0; d < shape.rank; d++)
        count *= tj_size_value(shape.dims[d]);
    tj_empty_cache();
    tj_tensor *period = tj_arange(-3, 4, 1, device_options(dtype));
    tj_tensor *repeated = tj_repeat(period, TJ_SHAPE(count / 7 + 1));
    return succeeded(tj_reshape(tj_narrow(repeated, 0, 0, count), shape));
}

static void expect_no_difference(tj_model *model, tensor_list inputs) {
    assert_equals(replay(build(model, inputs), inputs), ARRAY("bool[]", 0));
}

static tj_tensor *differ(tj_tensor *found, tj_tensor *expected) {
    return tj_any_all(tj_ne(found, expected));
}

MODEL(product_differs) {
    tj_tensor *terms = tj_mul(tj_unsqueeze(in[0], -1), tj_unsqueeze(in[1], -3));
    out[0] = differ(tj_matmul(in[0], in[1]), tj_sum(terms, -2, false));
}

static void check_product(tj_dtype dtype, int64_t rows, int64_t depth, int64_t columns) {
    expect_no_difference(product_differs, INPUTS(pattern(dtype, TJ_SHAPE(rows, depth)),
                                                 pattern(dtype, TJ_SHAPE(depth, columns))));
}

TEST(products_with_millions_of_lines) {
    static const tj_dtype DTYPES[] = {TJ_F16, TJ_F32, TJ_F64};
    for (size_t i = 0; i < COUNT_OF(DTYPES); i++) {
        check_product(DTYPES[i], 20000001, 3, 3);
        check_product(DTYPES[i], 3, 3, 20000001);
    }
}

TEST(a_product_with_billions_of_lines_or_terms_is_refused) {
    tj_tensor *column = pattern(TJ_F16, TJ_SHAPE(BEYOND_INT, 1));
    tj_tensor *row = tj_transpose(column, 0, 1);
    tj_tensor *single = pattern(TJ_F16, TJ_SHAPE(1, 1));
    assert_refused(tj_matmul(column, single), TJ_UNSUPPORTED, "matmul", "2^31");
    assert_refused(tj_matmul(single, row), TJ_UNSUPPORTED, "matmul", "2^31");
    assert_refused(tj_matmul(row, column), TJ_UNSUPPORTED, "matmul", "2^31");
}

TEST(a_product_with_billions_of_elements) {
    check_product(TJ_F16, BEYOND_INT / 16 + 1, 16, 16);
}

static void check_strided_product(tj_shape sizes, tj_shape strides, tj_shape other) {
    tj_tensor *memory = pattern(TJ_F16, TJ_SHAPE(2 * BEYOND_INT + 1024));
    expect_no_difference(product_differs,
                         INPUTS(tj_as_strided(memory, sizes, strides), pattern(TJ_F16, other)));
}

TEST(a_product_whose_rows_are_billions_apart) {
    check_strided_product(TJ_SHAPE(3, 16), TJ_SHAPE(BEYOND_INT, 1), TJ_SHAPE(16, 16));
}

TEST(a_product_whose_matrices_are_billions_apart) {
    check_strided_product(TJ_SHAPE(3, 16, 16), TJ_SHAPE(BEYOND_INT, 16, 1), TJ_SHAPE(3, 16, 16));
}

/* With a 1 x 1 kernel, a convolution mixes the channels. */
static tj_tensor *mix_channels(tj_tensor *x, tj_tensor *weight) {
    return tj_sum(tj_mul(tj_unsqueeze(x, 1), weight), 2, false);
}

MODEL(convolution_differs) {
    tj_dims one = TJ_DIMS(1, 1);
    out[0] = differ(tj_conv2d(in[0], in[1], TJ_NONE, one, TJ_DIMS(0, 0), one, 1),
                    mix_channels(in[0], in[1]));
}

MODEL(transposed_convolution_differs) {
    tj_dims one = TJ_DIMS(1, 1);
    tj_dims none = TJ_DIMS(0, 0);
    out[0] = differ(tj_conv_transpose2d(in[0], in[1], TJ_NONE, one, none, none, 1, one),
                    mix_channels(in[0], tj_transpose(in[1], 0, 1)));
}

static void check_convolutions(tj_dtype dtype, tj_shape image) {
    tensor_list inputs = INPUTS(pattern(dtype, image), pattern(dtype, TJ_SHAPE(2, 2, 1, 1)));
    expect_no_difference(convolution_differs, inputs);
    expect_no_difference(transposed_convolution_differs, inputs);
}

TEST(convolutions_of_millions_of_images) {
    check_convolutions(TJ_F16, TJ_SHAPE(3000001, 2, 3, 3));
    check_convolutions(TJ_F64, TJ_SHAPE(3000001, 2, 3, 3));
}

TEST(convolutions_of_a_batch_with_billions_of_elements) {
    check_convolutions(TJ_F16, TJ_SHAPE(257, 2, 2048, 2048));
}

MODEL(weight_gradient_differs) {
    tj_dims one = TJ_DIMS(1, 1);
    tj_tensor *y = tj_conv2d(in[0], in[1], TJ_NONE, one, TJ_DIMS(0, 0), one, 1);
    tj_tensor *found = NULL;
    tj_tensor *expected = NULL;
    tj_grad(tj_sum_all(tj_mul(y, in[2])), &in[1], 1, &found);
    tj_grad(tj_sum_all(tj_mul(mix_channels(in[0], in[1]), in[2])), &in[1], 1, &expected);
    out[0] = differ(found, expected);
}

TEST(a_weights_gradient_over_billions_of_elements) {
    tj_shape shape = TJ_SHAPE(257, 2, 2048, 2048);
    tj_tensor *picks = tj_zeros(shape, device_options(TJ_F16));
    succeeded(tj_fill_(tj_select(tj_select(picks, 3, 5), 2, 2047), 1));
    succeeded(tj_mul_(tj_select(picks, 0, 256), 5));
    expect_no_difference(
        weight_gradient_differs,
        INPUTS(pattern(TJ_F16, shape), pattern(TJ_F16, TJ_SHAPE(2, 2, 1, 1)), picks));
}

TEST(convolutions_of_the_largest_image) {
    check_convolutions(TJ_F16, TJ_SHAPE(1, 2, 32767, 32769));
}

TEST(a_convolution_of_a_larger_image_is_refused) {
    tj_tensor *x = pattern(TJ_F16, TJ_SHAPE(1, 2, 32769, 32769));
    tj_tensor *weight = pattern(TJ_F16, TJ_SHAPE(2, 2, 1, 1));
    tj_dims one = TJ_DIMS(1, 1);
    assert_refused(tj_conv2d(x, weight, TJ_NONE, one, TJ_DIMS(0, 0), one, 1), TJ_UNSUPPORTED,
                   "convolution", "2^31");
}

MODEL(constant_term_differs) {
    tj_tensor *spectrum = tj_rfft(in[0], tj_dim(in[0], 1), 1, TJ_FFT_BACKWARD);
    out[0] = differ(tj_round(tj_real(tj_select(spectrum, 1, 0))), tj_sum(in[0], 1, false));
}

TEST(transforms_of_billions_of_elements) {
    expect_no_difference(constant_term_differs,
                         INPUTS(pattern(TJ_F32, TJ_SHAPE(BEYOND_INT / 64 + 1, 64))));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_with_millions_of_lines),
        cmocka_unit_test(a_product_with_billions_of_lines_or_terms_is_refused),
        cmocka_unit_test(a_product_with_billions_of_elements),
        cmocka_unit_test(a_product_whose_rows_are_billions_apart),
        cmocka_unit_test(a_product_whose_matrices_are_billions_apart),
        cmocka_unit_test(convolutions_of_millions_of_images),
        cmocka_unit_test(convolutions_of_a_batch_with_billions_of_elements),
        cmocka_unit_test(a_weights_gradient_over_billions_of_elements),
        cmocka_unit_test(convolutions_of_the_largest_image),
        cmocka_unit_test(a_convolution_of_a_larger_image_is_refused),
        cmocka_unit_test(transforms_of_billions_of_elements),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
