/* What the table of cases cannot say about unsigned dtypes: their extremes and their refusals. */
#include <math.h>

#include "support/support.h"

static array *uint64_array(const uint64_t *values, size_t count) {
    array *result = array_new(TJ_U64, EXTENTS((int64_t)count));
    for (size_t i = 0; i < count; i++)
        array_set_integer(result, (int64_t)i, (int64_t)values[i]);
    return result;
}

#define UINT64S(...) uint64_array((uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))
#define TOP_BIT (UINT64_C(1) << 63)

static tj_tensor *tensor_of(const array *values) {
    return tensor_from_array(values, LAYOUT_CONTIGUOUS);
}

MODEL(to_uint64) {
    out[0] = tj_cast(in[0], TJ_U64);
}

MODEL(to_uint32) {
    out[0] = tj_cast(in[0], TJ_U32);
}

TEST(floats_reach_the_whole_range) {
    const array *expected =
        UINT64S(0, 2, TOP_BIT, 3 * (TOP_BIT / 2), UINT64_MAX, UINT64_MAX - 1, 0);
    check_eager_and_replayed(
        to_uint64, INPUTS(TENSOR("f32[7]", 0, 2.5, 0x1p63, 0x3p62, 1e30, -2, NAN)), expected);
    check_eager_and_replayed(
        to_uint64, INPUTS(TENSOR("f64[7]", 0, 2.5, 0x1p63, 0x3p62, 1e30, -2, NAN)), expected);
    check_eager_and_replayed(to_uint32, INPUTS(TENSOR("f32[3]", 3e9, -1, NAN)),
                             ARRAY("u32[3]", 3e9, 4294967295, 0));
}

MODEL(from_constants) {
    tj_tensor *high = tj_full_like(in[0], UINT64_MAX - 1);
    tj_tensor *through_float = tj_cast(tj_cast(tj_full_like(in[0], TOP_BIT), TJ_F32), TJ_U64);
    out[0] = tj_where(tj_lt(tj_ones_like(in[0]), high), tj_add(in[0], through_float), high);
}

MODEL(at_most_a_large_number) {
    out[0] = tj_clamp(in[0], -1, TOP_BIT + 1);
}

TEST(numbers_go_beyond_int64) {
    check_eager_and_replayed(from_constants, INPUTS(tensor_of(UINT64S(0, 5))),
                             UINT64S(TOP_BIT, TOP_BIT + 5));
    check_eager_and_replayed(at_most_a_large_number, INPUTS(tensor_of(UINT64S(0, 7, UINT64_MAX))),
                             UINT64S(0, 7, TOP_BIT + 1));
    check_eager_and_replayed(at_most_a_large_number, INPUTS(TENSOR("u16[2]", 0, 65535)),
                             ARRAY("u16[2]", 0, 65535));
    assert_equals(tj_mul(TENSOR("f64[1]", 1), TOP_BIT), ARRAY("f64[1]", 0x1p63));

    double item = 0;
    assert_ok(tj_item(tensor_of(UINT64S(TOP_BIT)), &item));
    assert_true(item == 0x1p63);
}

MODEL(plus_captured) {
    out[0] = tj_add(in[0], (tj_tensor *)user);
}

TEST(captures_keep_every_bit) {
    tj_tensor *x = tensor_of(UINT64S(0, 1));
    tj_program *program =
        build_program(plus_captured, tensor_of(UINT64S(UINT64_MAX, TOP_BIT)), INPUTS(x), 1);
    assert_equals(replay(program, INPUTS(x)), UINT64S(UINT64_MAX, TOP_BIT + 1));
}

TEST(the_top_bit_of_an_exponent_counts) {
    assert_equals(tj_pow(tensor_of(UINT64S(2, 1)), TOP_BIT), UINT64S(0, 1));
}

TEST(random_integers_may_be_uint64) {
    tj_tensor *drawn =
        tj_randint(INT64_MAX - 1, INT64_MAX, TJ_SHAPE(1), TJ_NONE, device_options(TJ_U64));
    assert_equals(drawn, UINT64S(INT64_MAX - 1));
}

TEST(other_integers_do_not_mix) {
    tj_tensor *x = sample_tensor("u32[2]");
    assert_refused(tj_add(x, sample_tensor("i64[2]")), TJ_INVALID, "add", "uint32 and int64");
    assert_refused(tj_mul(sample_tensor("bool[2]"), x), TJ_INVALID, "mul", "bool and uint32");
    assert_refused(tj_cat((tj_tensor *[]){x, sample_tensor("u16[2]")}, 2, 0), TJ_INVALID, "cat",
                   "uint16");
    assert_equals(tj_cat((tj_tensor *[]){TENSOR("u16[1]", 1), TENSOR("u16[1]", 65535)}, 2, 0),
                  ARRAY("u16[2]", 1, 65535));
}

TEST(sizes_stay_within_int64) {
    assert_refused(tj_arange(0, TOP_BIT, 1, device_options(TJ_U64)), TJ_OUT_OF_RANGE, "arange");
    tj_tensor *count = tj_full(TJ_SCALAR_SHAPE, 3, (tj_options){.dtype = TJ_U64});
    assert_refused(tj_zeros(TJ_SHAPE(tj_size_from(count)), device_options(TJ_F32)), TJ_INVALID,
                   "size_from", "uint64");
    assert_int_equal(tj_size_value(tj_size_from(tj_cast(count, TJ_U32))), 3);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_reach_the_whole_range),
        cmocka_unit_test(numbers_go_beyond_int64),
        cmocka_unit_test(captures_keep_every_bit),
        cmocka_unit_test(the_top_bit_of_an_exponent_counts),
        cmocka_unit_test(random_integers_may_be_uint64),
        cmocka_unit_test(other_integers_do_not_mix),
        cmocka_unit_test(sizes_stay_within_int64),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
