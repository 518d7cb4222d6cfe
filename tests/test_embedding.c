/* Embeddings, against sums that are small enough to do by eye. */
#include "support/support.h"

static tj_tensor *table(void) {
    return TENSOR("f32[4,2]", 1, -2, 3, 4, 5, 4, -7, 8);
}

static void assert_replays(tj_model *model, tensor_list inputs, const array *expected) {
    assert_equals(replay(build(model, inputs), inputs), expected);
}

MODEL(padded_and_scaled_gradient) {
    tj_tensor *rows = tj_embedding_with(in[1], in[0], -1, true);
    tj_grad(tj_sum_all(tj_mul(rows, tj_unsqueeze(in[1], -1))), in, 1, out);
}

TEST(padding_gets_no_gradient_and_repeats_share_theirs) {
    const array *expected = ARRAY("f32[4,2]", 0, 0, 1, 1, 2, 2, 0, 0);
    tj_tensor *strided = tj_transpose(TENSOR("i32[2,3]", 1, 3, 1, 2, 3, 0), 0, 1);
    assert_replays(padded_and_scaled_gradient, INPUTS(table(), strided), expected);
    assert_replays(padded_and_scaled_gradient, INPUTS(table(), TENSOR("i64[4]", 2, 2, 1, 3)),
                   expected);
}

MODEL(bag_gradient_by_frequency) {
    tj_tensor *bags =
        tj_embedding_bag_with(in[1], in[0], in[2], true, TJ_BAG_SUM, TJ_NONE, false, TJ_NONE);
    tj_grad(tj_sum_all(bags), in, 1, out);
}

TEST(a_bags_gradient_is_scaled_by_frequency) {
    assert_replays(bag_gradient_by_frequency,
                   INPUTS(table(), TENSOR("i64[3]", 1, 1, 3), TENSOR("i64[1]", 0)),
                   ARRAY("f32[4,2]", 0, 0, 1, 1, 0, 0, 1, 1));
}

MODEL(bags_three_ways) {
    tj_tensor *ways[3];
    for (tj_bag_mode mode = TJ_BAG_SUM; mode <= TJ_BAG_MAX; mode++)
        ways[mode] = tj_embedding_bag_with(in[1], in[0], in[2], false, mode, TJ_NONE, true, 2);
    out[0] = tj_cat(ways, COUNT_OF(ways), 1);
}

TEST(bags_leave_out_padding_and_what_follows_the_last_offset) {
    tensor_list inputs =
        INPUTS(table(), TENSOR("i32[6]", 0, 2, 3, 2, 0, 1), TENSOR("i32[5]", 0, 3, 3, 4, 5));
    check_eager_and_replayed(bags_three_ways, inputs,
                             ARRAY("f32[4,6]", -6, 6, -3, 3, 1, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                                   0, 1, -2, 1, -2, 1, -2));
}

MODEL(gradient_of_maxima) {
    tj_grad(tj_sum_all(tj_embedding_bag(in[1], in[0], TJ_NONE, TJ_BAG_MAX)), in, 1, out);
}

TEST(the_first_maximum_gets_the_gradient) {
    assert_replays(gradient_of_maxima, INPUTS(table(), TENSOR("i64[1,3]", 0, 1, 2)),
                   ARRAY("f32[4,2]", 0, 0, 0, 1, 1, 0, 0, 0));
}

TEST(renorm_scales_each_indexed_row_once) {
    tj_tensor *weight = table();
    assert_ptr_equal(tj_embedding_renorm_(weight, TENSOR("i64[2,2]", 1, 0, 1, -1), 3.5, 1), weight);
    assert_close(weight, ARRAY("f32[4,2]", 1, -2, 1.5, 2, 5, 4, -49.0 / 30, 56.0 / 30));
}

MODEL(look_up) {
    out[0] = tj_embedding_with(in[1], in[0], 0, false);
}

MODEL(sum_bags) {
    out[0] = tj_embedding_bag(in[1], in[0], in[2], TJ_BAG_SUM);
}

static void assert_index_error(tj_model *model, tensor_list inputs) {
    tj_tensor *result = NULL;
    tj_error_clear();
    model(inputs.items, &result, NULL);
    if (result)
        tj_synchronize(device_options(TJ_F32).device);
    assert_error(TJ_OUT_OF_RANGE, "embedding", "index is out of range");
    assert_status(replay_status(build(model, inputs), inputs), TJ_OUT_OF_RANGE, "embedding",
                  "index is out of range");
}

TEST(bad_indices_and_offsets_are_index_errors) {
    tj_tensor *indices = TENSOR("i64[3]", 0, 1, 2);
    assert_index_error(look_up, INPUTS(table(), TENSOR("i64[2]", 0, -1)));
    assert_index_error(sum_bags, INPUTS(table(), TENSOR("i64[1]", 4), TENSOR("i64[1]", 0)));
    assert_index_error(sum_bags, INPUTS(table(), indices, TENSOR("i64[2]", 1, 2)));
    assert_index_error(sum_bags, INPUTS(table(), indices, TENSOR("i64[3]", 0, 2, 1)));
    assert_index_error(sum_bags, INPUTS(table(), indices, TENSOR("i64[2]", 0, 4)));
}

TEST(bad_arguments_are_refused) {
    tj_tensor *indices = TENSOR("i64[1,2]", 0, 1);
    tj_tensor *factors = sample_tensor("f32[1,2]");
    assert_refused(tj_embedding_with(indices, table(), -5, false), TJ_OUT_OF_RANGE, "padding_idx");
    assert_refused(tj_embedding_with(indices, table(), 0.5, false), TJ_INVALID, "padding_idx");
    assert_refused(tj_embedding_bag(indices, table(), indices, TJ_BAG_SUM), TJ_INVALID, "offsets");
    assert_refused(tj_embedding_bag_with(indices, table(), TJ_NONE, false, TJ_BAG_MEAN, factors,
                                         false, TJ_NONE),
                   TJ_UNSUPPORTED, "embedding_bag", "per_sample_weights");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_gets_no_gradient_and_repeats_share_theirs),
        cmocka_unit_test(a_bags_gradient_is_scaled_by_frequency),
        cmocka_unit_test(bags_leave_out_padding_and_what_follows_the_last_offset),
        cmocka_unit_test(the_first_maximum_gets_the_gradient),
        cmocka_unit_test(renorm_scales_each_indexed_row_once),
        cmocka_unit_test(bad_indices_and_offsets_are_index_errors),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
