/* Many rows of a few elements: the variant for the example's size, and the kernel for the others.
 */
#include "support/support.h"

#include <string.h>

#define VALUES(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef array *naive_model(array *x);

/* Traces at the first of the inputs. */
static void check(tj_model *model, naive_model *naive, match_rule rule, const char *const *inputs) {
    tj_program *program = build(model, INPUTS(sample_tensor(inputs[0])));
    if (!runs_on_cuda())
        assert_non_null(strstr(listing(tj_program_text(program, TJ_STAGE_KERNELS)), "bundle"));
    for (; *inputs; inputs++) {
        tj_tensor *result = replay(program, INPUTS(sample_tensor(*inputs)));
        assert_matches(result, naive(sample_array(*inputs)), rule, *inputs);
    }
}

MODEL(row_softmax) {
    out[0] = tj_softmax(in[0], 1);
}

static array *naive_row_softmax(array *x) {
    return naive_softmax(x, 1);
}

TEST(several_passes_over_a_short_range) {
    check(row_softmax, naive_row_softmax, MATCH_RELATIVE,
          VALUES("f32[131,3]", "f32[0,3]", "f32[1,3]", "f32[16,3]", "f32[9,4]", "f32[9,2]"));
    check(row_softmax, naive_row_softmax, MATCH_RELATIVE, VALUES("f64[129,5]"));
}

MODEL(channels_last) {
    out[0] = tj_contiguous(tj_permute(in[0], TJ_DIMS(1, 2, 0)));
}

static array *naive_channels_last(array *x) {
    return naive_permute(x, TJ_DIMS(1, 2, 0));
}

TEST(planes_are_interleaved) {
    check(channels_last, naive_channels_last, MATCH_BITS,
          VALUES("u8[3,13,11]", "u8[3,1,2]", "u8[4,3,3]"));
    check(channels_last, naive_channels_last, MATCH_BITS, VALUES("bool[2,13,11]"));
}

MODEL(middle_sum) {
    out[0] = tj_sum(in[0], 1, false);
}

static array *naive_middle_sum(array *x) {
    return naive_reduce("sum", x, TJ_DIMS(1), false);
}

TEST(a_long_range_above_a_short_axis) {
    check(middle_sum, naive_middle_sum, MATCH_SCALED,
          VALUES("f32[2,301,3]", "f32[2,0,3]", "f32[1,7,3]", "f32[2,5,1]"));
}

MODEL(transposes_each) {
    out[0] = tj_sub(in[0], tj_transpose(in[0], 1, 2));
}

static array *naive_transposes_each(array *x) {
    return naive_sub(x, naive_transpose(x, 1, 2));
}

TEST(two_short_axes) {
    check(transposes_each, naive_transposes_each, MATCH_BITS, VALUES("f32[133,3,3]", "f32[5,2,2]"));
}

MODEL(centres_in_place) {
    out[0] = tj_clone(tj_sub_(in[0], tj_amax(in[0], 1, true)));
}

static array *naive_centres(array *x) {
    return naive_sub(x, naive_reduce("amax", x, TJ_DIMS(1), true));
}

TEST(a_bundle_is_written_in_place) {
    check(centres_in_place, naive_centres, MATCH_BITS, VALUES("i32[130,4]"));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(several_passes_over_a_short_range),
        cmocka_unit_test(planes_are_interleaved),
        cmocka_unit_test(a_long_range_above_a_short_axis),
        cmocka_unit_test(two_short_axes),
        cmocka_unit_test(a_bundle_is_written_in_place),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
