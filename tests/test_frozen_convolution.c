/* Convolutions by packed weights: packed panels, Winograd's tiles, and the layout between layers.
 */
#include "cases/spatial.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ONE TJ_DIMS(1)

static tj_program *build_frozen(tj_model *model, void *user, tj_tensor *example, size_t n_outputs) {
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    return compile_graph(trace_model(model, user, INPUTS(example), n_outputs), options);
}

static int count_in_listing(const tj_program *program, tj_stage stage, const char *word) {
    int count = 0;
    const char *text = listing(tj_program_text(program, stage));
    for (text = strstr(text, word); text; text = strstr(text + 1, word))
        count++;
    return count;
}

/* ---- Single layers, against the naive evaluator. */

enum {
    MOST_IMAGES = 5
};

typedef struct {
    const char *weight;
    window_settings is;
    const char *form;                /* that the CPU's graph names */
    const char *images[MOST_IMAGES]; /* the first is only traced */
} layer_case;

typedef struct {
    window_settings is;
    tj_tensor *weight;
} layer;

MODEL(convolves) {
    const layer *l = user;
    int count = tj_rank(l->weight) - 2;
    out[0] = (count == 1   ? tj_conv1d
              : count == 2 ? tj_conv2d
                           : tj_conv3d)(in[0], l->weight, TJ_NONE, list_of(l->is.stride, count),
                                        padding_of(&l->is, count), list_of(l->is.dilation, count),
                                        l->is.groups);
}

static void check_layer(layer_case row) {
    array *weight = sample_array(row.weight);
    layer l = {settings_of(&(op_case){.settings = &row.is}), sample_tensor(row.weight)};
    tj_program *program = build_frozen(convolves, &l, sample_tensor(row.images[0]), 1);
    if (!runs_on_cuda())
        assert_true(count_in_listing(program, TJ_STAGE_OPTIMIZED, row.form) > 0);
    for (int i = 1; i < MOST_IMAGES && row.images[i]; i++) {
        assert_matches(replay(program, INPUTS(sample_tensor(row.images[i]))),
                       naive_conv(sample_array(row.images[i]), weight, NULL, &l.is), MATCH_SCALED,
                       row.images[i]);
    }
}

TEST(rows_of_any_count_meet_panels_with_a_ragged_end) {
    check_layer((layer_case){
        "f32[35,16,3,2]",
        {.stride = {2, 1}, .before = {1, 2}, .after = {1, 2}, .dilation = {1, 2}},
        "packed_conv",
        {"f32[2,16,9,7]", "f32[0,16,3,3]", "f32[1,16,1,1]", "f32[1,16,1,11]", "f32[1,16,1,63]"}});
}

TEST(few_channels_read_a_padded_copy) {
    check_layer((layer_case){"f32[16,3,5,5]",
                             {.stride = {2, 2}, .before = {2, 2}, .after = {2, 2}},
                             "packed_conv",
                             {"f32[1,3,8,8]", "f32[1,3,12,9]", "f32[2,3,1,2] stepped"}});
}

TEST(many_channels_are_summed_in_blocks) {
    check_layer((layer_case){
        "f32[16,270,1,1]", {.groups = 1}, "packed_conv", {"f32[1,270,2,2]", "f32[2,270,3,3]"}});
    check_layer((layer_case){"f64[8,263,3]",
                             {.before = {1}, .after = {1}},
                             "packed_conv",
                             {"f64[1,263,4]", "f64[2,263,5]"}});
}

TEST(groups_of_whole_panels_in_three_dimensions) {
    check_layer((layer_case){"f32[64,16,2,1,2]",
                             {.before = {1, 0, 1}, .after = {1, 0, 1}, .groups = 2},
                             "packed_conv",
                             {"f32[1,32,4,4,4]", "f32[1,32,3,2,2]"}});
}

TEST(small_groups_take_narrow_panels) {
    check_layer((layer_case){"f32[36,5,3,3]",
                             {.before = {1, 1}, .after = {1, 1}, .groups = 3},
                             "packed_conv",
                             {"f32[1,15,4,4]", "f32[2,15,5,3]"}});
    check_layer(
        (layer_case){"f32[5,1,1]", {.groups = 1}, "packed_conv", {"f32[1,1,4]", "f32[2,1,9]"}});
}

TEST(tiles_of_four_are_cut_off_at_any_size) {
    check_layer((layer_case){"f32[33,65,3,3]",
                             {.before = {1, 1}, .after = {1, 1}},
                             "tile=4",
                             {"f32[1,65,40,40]", "f32[0,65,4,4]", "f32[2,65,1,1]",
                              "f32[1,65,10,7] transposed", "f32[1,65,5,3]"}});
}

TEST(a_small_image_takes_tiles_of_two) {
    check_layer((layer_case){"f32[128,128,3,3]",
                             {.before = {0, 2}, .after = {0, 2}},
                             "tile=2",
                             {"f32[1,128,12,8]", "f32[1,128,5,1]"}});
}

TEST(a_nan_stays_within_the_tiles_that_read_it) {
    enum {
        SIDE = 12,
        TILE = 4,
        AT = 5 /* only the middle tile reads it */
    };
    layer l = {
        {.stride = {1, 1}, .before = {1, 1}, .after = {1, 1}, .dilation = {1, 1}, .groups = 1},
        sample_tensor("f32[33,65,3,3]")};
    array *x = sample_array("f32[1,65,12,12]");
    array_set_real(x, AT * SIDE + AT, NAN);
    tj_tensor *image = tensor_from_array(x, LAYOUT_CONTIGUOUS);
    tj_program *program = build_frozen(convolves, &l, sample_tensor("f32[1,65,40,40]"), 1);
    const array *y = array_from_tensor(replay(program, INPUTS(image)));
    for (int64_t i = 0; i < y->count && !runs_on_cuda(); i++) {
        int64_t row = i / SIDE % SIDE;
        int64_t column = i % SIDE;
        if (llabs(row - AT) <= 1 && llabs(column - AT) <= 1)
            assert_true(isnan(y->real[i]));
        if (row / TILE != 1 || column / TILE != 1)
            assert_true(isfinite(y->real[i]));
    }
}

/* ---- The weight's gradient takes the same kernel. */

MODEL(weight_gradient) {
    tj_tensor *y = tj_conv2d(in[0], in[1], TJ_NONE, TJ_DIMS(2, 1), ONE, TJ_DIMS(1, 2), 1);
    tj_grad(tj_sum_all(tj_mul(y, in[2])), &in[1], 1, out);
}

/* By its definition, it is the image convolved by the response, with the batch as the channels. */
static void check_weight_gradient(tj_program *program, const char *image, const char *response) {
    window_settings swapped = {
        .stride = {1, 2}, .before = {1, 1}, .after = {1, 1}, .dilation = {2, 1}, .groups = 1};
    array *expected = naive_conv(naive_transpose(sample_array(image), 0, 1),
                                 naive_transpose(sample_array(response), 0, 1), NULL, &swapped);
    tj_tensor *weight = sample_tensor("f32[17,8,3,3]");
    assert_close(replay(program, INPUTS(sample_tensor(image), weight, sample_tensor(response))),
                 naive_transpose(expected, 0, 1));
}

TEST(a_weight_gradient_sums_over_any_batch_and_in_slabs) {
    tj_program *program = build(weight_gradient, INPUTS(sample_tensor("f32[2,8,9,12]"),
                                                        sample_tensor("f32[17,8,3,3]"),
                                                        sample_tensor("f32[2,17,5,10]")));
    if (!runs_on_cuda())
        assert_int_equal(count_in_listing(program, TJ_STAGE_KERNELS, "schedule panels"), 1);
    check_weight_gradient(program, "f32[0,8,3,5]", "f32[0,17,2,3]");
    check_weight_gradient(program, "f32[3,8,1,3]", "f32[3,17,1,1]");
    check_weight_gradient(program, "f32[1,8,21,102]", "f32[1,17,11,100]");
}

/* ---- Networks, against the same ops run eagerly. */

typedef struct {
    tj_tensor *wide, *pointwise, *depthwise, *bias;
} network;

static network new_network(void) {
    return (network){tj_mul(sample_tensor("f32[32,32,3,3]"), 0.02),
                     tj_mul(sample_tensor("f32[32,32,1,1]"), 0.1),
                     tj_mul(sample_tensor("f32[32,1,3,3]"), 0.2), sample_tensor("f32[32]")};
}

static tj_tensor *pointwise(const network *net, tj_tensor *x) {
    return tj_conv2d(x, net->pointwise, net->bias, ONE, TJ_DIMS(0), ONE, 1);
}

static tj_program *check_network(tj_model *model) {
    network net = new_network();
    tj_program *program = build_frozen(model, &net, sample_tensor("f32[2,32,24,24]"), 1);
    tj_tensor *x = sample_tensor("f32[3,32,7,10]");
    tj_tensor *expected = NULL;
    model(&x, &expected, &net);
    assert_close(replay(program, INPUTS(x)), array_from_tensor(succeeded(expected)));
    return program;
}

MODEL(residual_block) {
    const network *net = user;
    tj_tensor *x = tj_relu(pointwise(net, in[0]));
    x = tj_relu(tj_add(tj_conv2d(x, net->wide, net->bias, ONE, ONE, ONE, 1), x));
    x = tj_max_pool2d(x, TJ_DIMS(3), TJ_DIMS(2), ONE, ONE, false);
    x = tj_permute(tj_softmax(tj_permute(x, TJ_DIMS(0, 2, 3, 1)), 3), TJ_DIMS(0, 3, 1, 2));
    x = tj_conv2d(x, net->depthwise, net->bias, ONE, ONE, ONE, 32);
    x = pointwise(net, x);
    out[0] = pointwise(net, tj_add(x, pointwise(net, tj_relu(x))));
}

TEST(only_the_ends_of_a_network_are_transposed) {
    tj_program *program = check_network(residual_block);
    if (!runs_on_cuda())
        assert_int_equal(count_in_listing(program, TJ_STAGE_KERNELS, "schedule tiles"), 2);
}

TEST(a_batch_of_exactly_one_keeps_the_layout_too) {
    network net = new_network();
    tj_tensor *x = sample_tensor("f32[1,32,24,24]");
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_freeze(options, true));
    assert_ok(tj_compile_options_set_dry_run(options, true));
    assert_ok(tj_compile_options_pin_size(options, 0, 0, 1));
    tj_program *program = compile_graph(trace_model(residual_block, &net, INPUTS(x), 1), options);
    if (!runs_on_cuda())
        assert_int_equal(count_in_listing(program, TJ_STAGE_KERNELS, "schedule tiles"), 2);
}

MODEL(regroups_channels) {
    const network *net = user;
    tj_tensor *x = tj_group_norm(pointwise(net, in[0]), 4, net->bias, net->bias, 1e-5);
    x = tj_cat((tj_tensor *[]){tj_narrow(x, 1, 5, 27), tj_neg(tj_narrow(x, 1, 0, 5))}, 2, 1);
    x = tj_mul(x, tj_mean_dims(x, TJ_DIMS(2, 3), true));
    x = tj_interpolate(x, TJ_SHAPE(5, 12), TJ_INTERPOLATE_NEAREST, false);
    x = tj_softmax(tj_permute(pointwise(net, x), TJ_DIMS(0, 3, 1, 2)), 2);
    out[0] = tj_flatten(x, 1, -1);
}

TEST(the_layout_passes_through_views_reductions_and_gathers) {
    check_network(regroups_channels);
}

MODEL(returns_views) {
    tj_tensor *y = pointwise(user, in[0]);
    out[0] = y;
    out[1] = tj_permute(y, TJ_DIMS(0, 2, 3, 1));
    out[2] = pointwise(user, in[0]);
}

TEST(outputs_share_storage_as_they_do_eagerly) {
    network net = new_network();
    tj_tensor *x = sample_tensor("f32[1,32,3,4]");
    tj_tensor *outputs[3];
    assert_ok(tj_run(build_frozen(returns_views, &net, x, 3), &x, 1, outputs, 3));
    succeeded(tj_fill_(outputs[0], 0));
    assert_equals(outputs[1], array_new(TJ_F32, EXTENTS(1, 3, 4, 32)));
    assert_close(outputs[2], array_from_tensor(pointwise(&net, x)));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_any_count_meet_panels_with_a_ragged_end),
        cmocka_unit_test(few_channels_read_a_padded_copy),
        cmocka_unit_test(many_channels_are_summed_in_blocks),
        cmocka_unit_test(groups_of_whole_panels_in_three_dimensions),
        cmocka_unit_test(small_groups_take_narrow_panels),
        cmocka_unit_test(tiles_of_four_are_cut_off_at_any_size),
        cmocka_unit_test(a_small_image_takes_tiles_of_two),
        cmocka_unit_test(a_nan_stays_within_the_tiles_that_read_it),
        cmocka_unit_test(a_weight_gradient_sums_over_any_batch_and_in_slabs),
        cmocka_unit_test(only_the_ends_of_a_network_are_transposed),
        cmocka_unit_test(a_batch_of_exactly_one_keeps_the_layout_too),
        cmocka_unit_test(the_layout_passes_through_views_reductions_and_gathers),
        cmocka_unit_test(outputs_share_storage_as_they_do_eagerly),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
