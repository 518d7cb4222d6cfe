/* Convolution, pooling, padding and interpolation: their rows, refusals and guards. */
#include "cases/spatial.h"
#include "support/folder.h"
#include "support/support.h"

#include <math.h>

static const tj_dims ZERO = {1, {0}};
static const tj_dims ONE = {1, {1}};
static const tj_dims TWO = {1, {2}};

TEST(convolution_refuses_what_does_not_fit) {
    tj_tensor *x = sample_tensor("f32[2,4,5,5]");
    tj_tensor *w = sample_tensor("f32[6,4,3,3]");
    tj_tensor *none = TJ_NONE;
    assert_refused(tj_conv2d(x, w, none, ONE, ZERO, ONE, 2), TJ_INVALID, "conv2d", "8 channels");
    assert_refused(tj_conv2d(x, w, none, ONE, ZERO, ONE, 4), TJ_INVALID, "4 groups");
    assert_refused(tj_conv2d(x, w, none, ONE, ZERO, ONE, 0), TJ_INVALID, "groups");
    assert_refused(tj_conv2d(x, w, none, ZERO, ZERO, ONE, 1), TJ_INVALID, "conv2d", "stride");
    assert_refused(tj_conv2d(x, w, none, ONE, TJ_DIMS(-1), ONE, 1), TJ_INVALID, "padding");
    assert_refused(tj_conv2d(x, w, none, ONE, TJ_DIMS(1, 1, 1), ONE, 1), TJ_INVALID, "got 3");
    assert_refused(tj_conv2d(x, w, none, ONE, ZERO, TJ_DIMS(3), 1), TJ_INVALID, "spans more");
    assert_refused(tj_conv2d(x, w, none, TWO, TJ_DIMS(TJ_PADDING_SAME), ONE, 1), TJ_INVALID,
                   "stride of 1");
    assert_refused(tj_conv1d(x, w, none, ONE, ZERO, ONE, 1), TJ_INVALID, "conv1d", "rank 2");
    assert_refused(tj_conv3d(x, w, none, ONE, ZERO, ONE, 1), TJ_INVALID, "weight of rank 5");
    assert_refused(tj_conv2d(x, w, sample_tensor("f32[4]"), ONE, ZERO, ONE, 1), TJ_INVALID, "bias");
    assert_refused(tj_conv2d(x, sample_tensor("f64[6,4,3,3]"), none, ONE, ZERO, ONE, 1), TJ_INVALID,
                   "float64");
    assert_refused(tj_conv2d(sample_tensor("i32[4,5,5]"), w, none, ONE, ZERO, ONE, 1), TJ_INVALID,
                   "float dtype");
    assert_refused(tj_conv2d(sample_tensor("f32[4,0,5]"), w, none, ONE, TWO, ONE, 1), TJ_INVALID,
                   "empty");

    tj_tensor *up = sample_tensor("f32[4,2,3,3]");
    assert_refused(tj_conv_transpose2d(x, up, none, TWO, ZERO, TWO, 1, ONE), TJ_INVALID,
                   "conv_transpose2d", "output_padding");
    assert_refused(tj_conv_transpose2d(x, up, none, ONE, TJ_DIMS(4), ZERO, 1, ONE), TJ_INVALID,
                   "leaves nothing");
}

TEST(pooling_refuses_what_does_not_fit) {
    tj_tensor *x = sample_tensor("f32[2,4,5,5]");
    tj_tensor *values;
    assert_refused(tj_max_pool2d(x, ZERO, ONE, ZERO, ONE, false), TJ_INVALID, "max_pool2d",
                   "kernel_size");
    assert_refused(tj_max_pool2d(x, TWO, ONE, TWO, ONE, false), TJ_INVALID, "at most 1");
    assert_refused(tj_max_pool2d(x, TJ_DIMS(6), ONE, ZERO, ONE, false), TJ_INVALID, "does not fit");
    assert_refused(tj_max_pool1d(sample_tensor("bool[2,4]"), TWO, ONE, ZERO, ONE, false),
                   TJ_INVALID, "bool");
    assert_status(tj_max_pool2d_with_indices(x, TWO, ONE, ZERO, ONE, false, &values, NULL),
                  TJ_INVALID, "room");
    assert_refused(tj_avg_pool1d(x, TWO, ONE, ZERO, false, true), TJ_INVALID, "avg_pool1d", "rank");
    assert_refused(tj_adaptive_avg_pool2d(x, TJ_SHAPE(1, 2, 3)), TJ_INVALID, "got 3");
    assert_refused(tj_adaptive_max_pool2d(x, TJ_SHAPE(-1)), TJ_INVALID, "at least 0");
}

TEST(resizing_refuses_what_does_not_fit) {
    tj_tensor *x = sample_tensor("f32[2,4,5]");
    assert_refused(tj_pad(x, TJ_SHAPE(1), TJ_PAD_CONSTANT, 0), TJ_INVALID, "pad", "two amounts");
    assert_refused(tj_pad(x, TJ_SHAPE(-3, -3), TJ_PAD_CONSTANT, 0), TJ_INVALID, "cannot cut 6");
    assert_refused(tj_pad(x, TJ_SHAPE(5, 0), TJ_PAD_REFLECT, TJ_NONE), TJ_INVALID, "at most 4");
    assert_refused(tj_pad(x, TJ_SHAPE(0, 6), TJ_PAD_CIRCULAR, TJ_NONE), TJ_INVALID, "at most 5");
    assert_refused(tj_pad(x, TJ_SHAPE(1, 1), TJ_PAD_REPLICATE, 2), TJ_INVALID, "value");
    assert_refused(tj_pad(x, TJ_SHAPE(1, 1), TJ_PAD_CONSTANT, x), TJ_INVALID, "a number");
    assert_refused(tj_interpolate(x, TJ_SHAPE(0), TJ_INTERPOLATE_LINEAR, false), TJ_INVALID,
                   "interpolate", "at least 1");
    assert_refused(tj_interpolate(x, TJ_SHAPE(3), TJ_INTERPOLATE_NEAREST, true), TJ_INVALID,
                   "align");
    assert_refused(tj_interpolate_by(x, &(double){0.1}, 1, TJ_INTERPOLATE_LINEAR, false),
                   TJ_INVALID, "leaves nothing");
    assert_refused(tj_interpolate_by(x, &(double){-1}, 1, TJ_INTERPOLATE_LINEAR, false), TJ_INVALID,
                   "positive");
    assert_refused(tj_interpolate_by(x, NULL, 1, TJ_INTERPOLATE_LINEAR, false), TJ_INVALID,
                   "scale factor");
}

MODEL(residual_layer) {
    tj_tensor *y = tj_conv2d(in[0], in[1], in[2], ONE, ONE, ONE, 1);
    out[0] = tj_relu(tj_add(tj_mul(y, in[3]), in[0]));
}

TEST(what_follows_a_convolution_is_one_kernel) {
    tj_program *program =
        build(residual_layer, INPUTS(sample_tensor("f32[2,4,5,6]"), sample_tensor("f32[4,4,3,3]"),
                                     sample_tensor("f32[4]"), sample_tensor("f32[4,1,1]")));
    assert_int_equal(tj_program_kernel_count(program), 1);
}

MODEL(unpadded_layer) {
    out[0] = tj_conv1d(in[0], in[1], TJ_NONE, ONE, ZERO, ONE, 1);
}

MODEL(shrink) {
    out[0] = tj_interpolate_by(in[0], &(double){0.29}, 1, TJ_INTERPOLATE_NEAREST, false);
}

TEST(a_replay_that_would_be_wrong_is_refused) {
    if (current_back_end()->only_compiles)
        skip();
    tj_tensor *weight = sample_tensor("f32[3,2,4]");
    tj_program *layer = build(unpadded_layer, INPUTS(sample_tensor("f32[1,2,9]"), weight));
    assert_status(replay_status(layer, INPUTS(sample_tensor("f32[1,2,3]"), weight)),
                  TJ_GUARD_FAILED, "conv1d");

    /* In doubles 100 * 0.29 is below 29. */
    tj_program *program = build(shrink, INPUTS(sample_tensor("f32[1,1,50]")));
    assert_int_equal(
        tj_size_value(tj_dim(replay(program, INPUTS(sample_tensor("f32[1,1,99]"))), 2)), 28);
    tj_tensor *hundred = sample_tensor("f32[1,1,100]");
    assert_status(replay_status(program, INPUTS(hundred)), TJ_GUARD_FAILED, "interpolate");
    assert_int_equal(
        tj_size_value(tj_dim(replay(build(shrink, INPUTS(hundred)), INPUTS(hundred)), 2)), 28);
}

MODEL(pooled_gradient) {
    tj_tensor *y = tj_max_pool1d(in[0], TJ_DIMS(3), TWO, ONE, ONE, false);
    tj_grad(tj_sum_all(tj_mul(y, in[1])), in, 1, out);
}

TEST(the_first_of_equal_maxima_gets_the_gradient) {
    if (current_back_end()->only_compiles)
        skip();
    tensor_list inputs = INPUTS(TENSOR("f16[1,8]", -INFINITY, -INFINITY, 2, 5, 5, 5, NAN, NAN),
                                TENSOR("f16[1,4]", 1, 2, 4, 8));
    assert_equals(replay(build(pooled_gradient, inputs), inputs),
                  ARRAY("f16[1,8]", 1, 0, 0, 6, 0, 0, 0, 8));
}

MODEL(narrow_gradients) {
    tj_tensor *y = tj_conv2d(in[0], in[1], in[2], ONE, ONE, ONE, 1);
    tj_grad(tj_sum_all(tj_mul(y, in[3])), in, 2, out);
}

/* With stride 1, a weight's gradient is itself a convolution, over the batch. */
TEST(narrow_gradients_are_summed_in_float32) {
    const char *const types[] = {"f16[9,8,20,20] positive", "f16[8,8,3,3]", "f16[8]",
                                 "f16[9,8,20,20] positive"};
    tensor_list inputs = INPUTS(sample_tensor(types[0]), sample_tensor(types[1]),
                                sample_tensor(types[2]), sample_tensor(types[3]));
    tj_program *program = build_program(narrow_gradients, NULL, inputs, 2);
    if (current_back_end()->only_compiles)
        return;
    tj_tensor *out[2];
    assert_ok(tj_run(program, inputs.items, inputs.count, out, 2));
    window_settings is = {.stride = {1, 1}, PADDED(1, 1), .dilation = {1, 1}, .groups = 1};
    array *g = sample_array(types[3]);
    assert_close(out[0], naive_conv_transpose(g, sample_array(types[1]), NULL, &is));
    array *by_channel = naive_conv(naive_transpose(sample_array(types[0]), 0, 1),
                                   naive_transpose(g, 0, 1), NULL, &is);
    assert_close(out[1], naive_transpose(by_channel, 0, 1));
}

MODEL(shift_and_blur_in_place) {
    tj_copy_(in[0], tj_pad(in[0], TJ_SHAPE(1, -1), TJ_PAD_CONSTANT, 0));
    out[0] = tj_copy_(in[0], tj_avg_pool1d(in[0], TJ_DIMS(3), ONE, ONE, false, true));
}

TEST(neighbours_are_read_before_they_are_overwritten) {
    tj_program *program = build(shift_and_blur_in_place, INPUTS(sample_tensor("f32[2,5]")));
    if (current_back_end()->only_compiles)
        return;
    tj_tensor *x = sample_tensor("f32[1,3,70]");
    array *shifted = naive_pad(array_from_tensor(x), TJ_DIMS(1, -1), TJ_PAD_CONSTANT, NULL);
    window_settings is = {{3}, {1}, PADDED(1), .dilation = {1}, .count_include_pad = true};
    replay(program, INPUTS(tj_squeeze(x, 0)));
    assert_close(x, naive_avg_pool(shifted, &is));
}

MODEL(depthwise_layer) {
    out[0] = tj_add(tj_conv2d(in[0], in[1], TJ_NONE, ONE, TWO, ONE, 3), in[0]);
}

MODEL(depthwise_layer_in_place) {
    out[0] = tj_add_(in[2], tj_conv2d(in[0], in[1], TJ_NONE, ONE, TWO, ONE, 3));
}

TEST(rows_that_share_their_loads_come_in_any_number) {
    const char *filters = "f32[3,1,5,5]";
    tj_tensor *weight = sample_tensor(filters);
    tj_tensor *example = sample_tensor("f32[2,3,9,8]");
    tj_program *fresh = build(depthwise_layer, INPUTS(example, weight));
    tj_program *in_place =
        build(depthwise_layer_in_place, INPUTS(example, weight, tj_clone(example)));
    window_settings is = {
        .stride = {1, 1}, .before = {2, 2}, .after = {2, 2}, .dilation = {1, 1}, .groups = 3};
    for (int rows = 1; rows <= 9 && !current_back_end()->only_compiles; rows++) {
        const char *image = formatted("f32[2,3,%d,%d]", rows, 38 - 4 * rows);
        array *x = sample_array(image);
        array *expected = naive_binary("add", naive_conv(x, sample_array(filters), NULL, &is), x);
        tensor_list inputs = INPUTS(sample_tensor(image), weight, sample_tensor(image));
        assert_matches(replay(fresh, (tensor_list){inputs.items, 2}), expected, MATCH_SCALED,
                       image);
        assert_matches(replay(in_place, inputs), expected, MATCH_SCALED, image);
    }
}

int main(int argc, char **argv) {
    const op_case *const tables[] = {convolution_cases, pooling_cases, resizing_cases};
    const struct CMUnitTest others[] = {
        cmocka_unit_test(convolution_refuses_what_does_not_fit),
        cmocka_unit_test(pooling_refuses_what_does_not_fit),
        cmocka_unit_test(resizing_refuses_what_does_not_fit),
        cmocka_unit_test(what_follows_a_convolution_is_one_kernel),
        cmocka_unit_test(a_replay_that_would_be_wrong_is_refused),
        cmocka_unit_test(the_first_of_equal_maxima_gets_the_gradient),
        cmocka_unit_test(narrow_gradients_are_summed_in_float32),
        cmocka_unit_test(neighbours_are_read_before_they_are_overwritten),
        cmocka_unit_test(rows_that_share_their_loads_come_in_any_number),
    };
    return run_cases(tables, COUNT_OF(tables), others, COUNT_OF(others), argc, argv);
}
