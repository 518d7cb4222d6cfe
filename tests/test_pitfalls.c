/* Small inputs that tracers and tensor compilers are known to get wrong. */
#include "support/support.h"

#include <math.h>

MODEL(project) {
    out[0] = tj_matmul(in[0], user);
}

TEST(a_sequence_length_is_not_baked_in) {
    tj_tensor *weight = sample_tensor("f32[64,17]");
    tj_program *program = build_program(project, weight, INPUTS(sample_tensor("f32[1,40,64]")), 1);
    array *expected = naive_matmul(sample_array("f32[1,248,64]"), sample_array("f32[64,17]"));
    assert_close(replay(program, INPUTS(sample_tensor("f32[1,248,64]"))), expected);
    succeeded(tj_matmul(sample_tensor("f32[1,40,64]"), weight));
    assert_close(tj_matmul(sample_tensor("f32[1,248,64]"), weight), expected);
}

MODEL(twice) {
    out[0] = tj_mul(2, in[0]);
}

TEST(a_batch_of_1_is_not_baked_in) {
    tj_program *program = build(twice, INPUTS(sample_tensor("f32[1,3]")));
    array *five_rows = sample_array("f32[5,3]");
    assert_equals(replay(program, INPUTS(sample_tensor("f32[5,3]"))),
                  naive_add(five_rows, five_rows));
    assert_equals(replay(program, INPUTS(sample_tensor("f32[0,3]"))), sample_array("f32[0,3]"));
    succeeded(tj_mul(2, sample_tensor("f32[1,3]")));
    assert_equals(tj_mul(2, sample_tensor("f32[5,3]")), naive_add(five_rows, five_rows));
    assert_equals(tj_mul(2, sample_tensor("f32[0,3]")), sample_array("f32[0,3]"));
}

MODEL(add_ones) {
    out[0] = tj_add(in[0], tj_ones_like(in[0]));
}

MODEL(add_ones_and_capture) {
    add_ones(in, out, NULL);
    out[0] = tj_add(out[0], (tj_tensor *)user);
}

static void check_traced_on_the_host(tj_model *model, void *user, const array *expected) {
    tj_tensor *example = tj_zeros(TJ_SHAPE(4), (tj_options){.dtype = TJ_F32});
    tj_compile_options *options = back_end_options();
    assert_ok(tj_compile_options_set_device(options, current_back_end()->device));
    tj_program *program = compile_graph(trace_model(model, user, INPUTS(example), 1), options);

    tj_tensor *result = replay(program, INPUTS(TENSOR("f32[1]", 2)));
    assert_equals(result, expected);
    assert_int_equal(tj_options_of(result).device.type, current_back_end()->device.type);
}

TEST(the_traced_device_is_not_baked_in) {
    tj_tensor *capture = tj_from_data(&(float){10}, TJ_SHAPE(1), (tj_options){.dtype = TJ_F32});
    check_traced_on_the_host(add_ones, NULL, ARRAY("f32[1]", 3));
    check_traced_on_the_host(add_ones_and_capture, capture, ARRAY("f32[1]", 13));
    check_eager_and_replayed(add_ones, INPUTS(TENSOR("f32[1]", 2)), ARRAY("f32[1]", 3));
}

MODEL(tenth_of_at_least_1) {
    out[0] = tj_mul(0.1, tj_clamp(in[0], 1, TJ_NONE));
}

TEST(a_missing_bound_lets_infinity_through) {
    check_eager_and_replayed(tenth_of_at_least_1, INPUTS(TENSOR("f32[3]", 1, INFINITY, 2)),
                             ARRAY("f32[3]", 0.1, INFINITY, 0.2));
}

MODEL(lower_bounds) {
    tj_tensor *x = in[0];
    tj_tensor *results[] = {tj_maximum(x, 0), tj_maximum(0, x), tj_clamp(x, 0.5, TJ_NONE)};
    out[0] = tj_stack(results, COUNT_OF(results), 0);
}

TEST(nan_wins_a_maximum_from_either_side) {
    check_eager_and_replayed(lower_bounds, INPUTS(TENSOR("f32[]", NAN)),
                             ARRAY("f32[3]", NAN, NAN, NAN));
}

MODEL(steep_softmax) {
    out[0] = tj_softmax(tj_mul(1e14, in[0]), 0);
}

/* A fused multiply-add would subtract the rounded maximum from the unrounded product. */
TEST(a_product_is_rounded_before_softmax_shifts_it) {
    check_eager_and_replayed(steep_softmax, INPUTS(TENSOR("f32[2]", 0.3, 0.7)),
                             ARRAY("f32[2]", 0, 1));
}

MODEL(quotients_and_remainders) {
    tj_tensor *results[] = {tj_floor_divide(in[0], in[1]), tj_remainder(in[0], in[1])};
    out[0] = tj_stack(results, COUNT_OF(results), 0);
}

TEST(integer_division_rounds_down_and_never_traps) {
    check_eager_and_replayed(quotients_and_remainders,
                             INPUTS(TENSOR("i32[2]", -0x1p31, -7), TENSOR("i32[2]", -1, 2)),
                             ARRAY("i32[2,2]", -0x1p31, -4, 0, 1));
    check_eager_and_replayed(quotients_and_remainders,
                             INPUTS(TENSOR("i64[1]", -0x1p63), TENSOR("i64[1]", -1)),
                             ARRAY("i64[2,1]", -0x1p63, 0));
}

MODEL(through_float16) {
    out[0] = tj_cast(tj_cast(in[0], TJ_F16), TJ_F32);
}

TEST(a_cast_and_its_inverse_do_not_cancel) {
    check_eager_and_replayed(through_float16, INPUTS(TENSOR("f32[1]", 1.0 / 7)),
                             ARRAY("f32[1]", 0.142822265625));
}

MODEL(mean_of_a_billion_copies) {
    out[0] = tj_mean_all(tj_expand(in[0], TJ_SHAPE(1 << 30)));
}

/* A single float32 total stops growing at 2^24. */
TEST(a_long_sum_does_not_stall) {
    check_eager_and_replayed(mean_of_a_billion_copies, INPUTS(TENSOR("f32[]", 1)),
                             ARRAY("f32[]", 1));
}

MODEL(last_two_plus_one) {
    out[0] = tj_add(tj_slice(in[0], 0, -2, TJ_END, 1), 1);
}

/* On the host, the pages that nothing touches take no memory. The slow suite has a GPU's form. */
TEST(offsets_beyond_31_bits_do_not_wrap) {
    if (runs_on_cuda())
        skip();
    size_t length = ((size_t)1 << 31) + 100;
    uint8_t *bytes = scratch_memory(length);
    bytes[length - 2] = 7;
    bytes[length - 1] = 9;
    tj_tensor *x = tj_from_blob(bytes, TJ_SHAPE(length), NULL, device_options(TJ_U8), NULL, NULL);
    tj_program *program = build(last_two_plus_one, INPUTS(sample_tensor("u8[5]")));
    assert_equals(replay(program, INPUTS(succeeded(x))), ARRAY("u8[2]", 8, 10));
    check_eager_and_replayed(last_two_plus_one, INPUTS(x), ARRAY("u8[2]", 8, 10));
}

enum {
    MANY_TENSORS = 600
};

MODEL(sum_of_a_stack) {
    out[0] = tj_sum(tj_stack(in, MANY_TENSORS, 0), 0, false);
}

/* Even eagerly, one op then takes them all. */
TEST(six_hundred_tensors_stack_and_add_up) {
    tj_tensor *ones[MANY_TENSORS];
    for (int i = 0; i < MANY_TENSORS; i++)
        ones[i] = tj_ones(TJ_SHAPE(3), device_options(TJ_F32));
    check_eager_and_replayed(sum_of_a_stack, (tensor_list){ones, MANY_TENSORS},
                             ARRAY("f32[3]", 600, 600, 600));
}

MODEL(scaled) {
    out[0] = tj_mul(in[0], in[1]);
}

TEST(a_zero_dim_scale_is_not_rounded_to_float16) {
    check_eager_and_replayed(scaled, INPUTS(TENSOR("f16[1]", 0x1p-10), TENSOR("f32[]", 0x1p17)),
                             ARRAY("f16[1]", 128));
}

MODEL(clamped_beyond_uint8) {
    out[0] = tj_clamp(in[0], -5, 300);
}

TEST(a_bound_beyond_the_dtype_does_not_wrap) {
    check_eager_and_replayed(clamped_beyond_uint8, INPUTS(TENSOR("u8[2]", 100, 255)),
                             ARRAY("u8[2]", 100, 255));
}

MODEL(appended) {
    out[0] = tj_cat(in, 2, 1);
}

TEST(an_empty_vector_joins_any_rank) {
    check_eager_and_replayed(appended, INPUTS(sample_tensor("f32[0]"), TENSOR("f32[1,2]", 3, 4)),
                             ARRAY("f32[1,2]", 3, 4));
}

MODEL(positions) {
    out[0] = tj_arange(0.0, tj_dim(in[0], 0), 2.0, tj_options_of(in[0]));
}

TEST(whole_float_bounds_leave_a_size_free) {
    tj_program *program = build(positions, INPUTS(sample_tensor("f32[8]")));
    assert_equals(replay(program, INPUTS(sample_tensor("f32[5]"))), ARRAY("f32[3]", 0, 2, 4));
}

MODEL(sum_around_the_middle) {
    out[0] = tj_sum_dims(in[0], TJ_DIMS(0, 2), false);
}

TEST(a_long_sum_over_separate_axes_keeps_counting) {
    tj_program *program = build(sum_around_the_middle, INPUTS(sample_tensor("f32[2,40,3]")));
    tj_tensor *pair = tj_ones(TJ_SHAPE(1, 1, 2), device_options(TJ_F32));
    assert_equals(replay(program, INPUTS(tj_expand(pair, TJ_SHAPE(20000000, 1, 2)))),
                  ARRAY("f32[1]", 4e7));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_zero_dim_scale_is_not_rounded_to_float16),
        cmocka_unit_test(a_bound_beyond_the_dtype_does_not_wrap),
        cmocka_unit_test(an_empty_vector_joins_any_rank),
        cmocka_unit_test(whole_float_bounds_leave_a_size_free),
        cmocka_unit_test(a_long_sum_over_separate_axes_keeps_counting),
        cmocka_unit_test(a_sequence_length_is_not_baked_in),
        cmocka_unit_test(a_batch_of_1_is_not_baked_in),
        cmocka_unit_test(the_traced_device_is_not_baked_in),
        cmocka_unit_test(a_missing_bound_lets_infinity_through),
        cmocka_unit_test(nan_wins_a_maximum_from_either_side),
        cmocka_unit_test(a_product_is_rounded_before_softmax_shifts_it),
        cmocka_unit_test(integer_division_rounds_down_and_never_traps),
        cmocka_unit_test(a_cast_and_its_inverse_do_not_cancel),
        cmocka_unit_test(a_long_sum_does_not_stall),
        cmocka_unit_test(offsets_beyond_31_bits_do_not_wrap),
        cmocka_unit_test(six_hundred_tensors_stack_and_add_up),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
