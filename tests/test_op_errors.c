/* Refusals of the norms, products, rearrangements and statistics. */
#include "support/support.h"

#include <math.h>

static tj_tensor *matrix(void) {
    return sample_tensor("f32[2,3]");
}

/* On a GPU a bad index surfaces at the next wait. */
static tj_status finish(tj_tensor *result) {
    return result ? tj_synchronize(current_back_end()->device) : tj_error_status();
}

TEST(norms_check_their_parameters) {
    tj_tensor *x = matrix();
    tj_tensor *three = sample_tensor("f32[3]");
    tj_tensor *four = sample_tensor("f32[4]");
    assert_refused(tj_batch_norm(x, three, four, TJ_NONE, TJ_NONE, false, 0.1, 1e-5), TJ_INVALID,
                   "batch_norm", "running variance", "[3]", "[4]");
    assert_refused(tj_batch_norm(x, TJ_NONE, TJ_NONE, three, three, false, 0.1, 1e-5), TJ_INVALID,
                   "batch_norm", "running mean");
    assert_refused(tj_instance_norm(x, TJ_NONE, TJ_NONE, three, three, true, 0.1, 1e-5), TJ_INVALID,
                   "instance_norm", "only one value");
    assert_refused(tj_group_norm(x, 2, TJ_NONE, TJ_NONE, 1e-5), TJ_INVALID, "group_norm",
                   "2 groups");
    assert_refused(tj_group_norm(x, 0, TJ_NONE, TJ_NONE, 1e-5), TJ_INVALID, "0 groups");
    assert_refused(tj_group_norm(three, 1, TJ_NONE, TJ_NONE, 1e-5), TJ_INVALID, "channels");
    assert_refused(tj_rms_norm(x, TJ_SHAPE(3), four, 1e-5), TJ_INVALID, "rms_norm", "weight");
}

TEST(rearrangements_check_their_arguments) {
    tj_tensor *x = matrix();
    tj_tensor *parts[2];
    assert_refused(tj_flip(x, TJ_DIMS(0, -2)), TJ_INVALID, "flip", "twice");
    assert_refused(tj_roll(x, TJ_SHAPE(1), TJ_DIMS(0, 1)), TJ_INVALID, "roll", "1 shifts");
    assert_refused(tj_repeat(x, TJ_SHAPE(2)), TJ_INVALID, "repeat", "[2, 3]");
    assert_refused(tj_tile(x, TJ_SHAPE(-1)), TJ_INVALID, "tile", "-1");
    assert_refused(tj_tril(sample_tensor("f32[3]"), 0), TJ_INVALID, "tril", "[3]");
    assert_refused(tj_eye(2, -1, device_options(TJ_F32)), TJ_INVALID, "eye", "negative");
    assert_refused(tj_movedim(x, 0, 2), TJ_OUT_OF_RANGE, "movedim");
    assert_status(tj_unbind(x, 1, parts, 2), TJ_INVALID, "unbind", "2 parts");
    tj_size sizes[] = {tj_size_of(1), tj_size_of(1)};
    assert_status(tj_split_with_sizes(x, sizes, 1, parts, 2), TJ_INVALID, "split_with_sizes");
    assert_null(parts[0]);
}

TEST(each_index_must_lie_in_its_own_dimension) {
    static const double BAD[][2] = {{0, 3}, {1, -4}, {2, 0}, {-3, 0}, {0x1p62, 0}};
    for (size_t i = 0; i < COUNT_OF(BAD); i++) {
        tj_tensor *indices[] = {TENSOR("i64[1]", BAD[i][0]), TENSOR("i64[1]", BAD[i][1])};
        assert_status(finish(tj_index(matrix(), indices, 2)), TJ_OUT_OF_RANGE, "index");
    }
    assert_status(finish(tj_one_hot(TENSOR("i64[2]", 0, 3), 3)), TJ_OUT_OF_RANGE, "one_hot");
    assert_refused(tj_one_hot(TENSOR("i64[1]", 0), -1), TJ_INVALID, "one_hot", "positive");
}

TEST(indices_must_be_integers_that_broadcast) {
    tj_tensor *two = sample_tensor("i64[2] below 2");
    tj_tensor *three = sample_tensor("i64[3] below 2");
    tj_tensor *mask = sample_tensor("bool[9]");
    assert_refused(tj_index(matrix(), (tj_tensor *[]){two, three}, 2), TJ_INVALID, "[2]", "[3]");
    assert_refused(tj_index(matrix(), (tj_tensor *[]){two, two, two}, 3), TJ_OUT_OF_RANGE,
                   "too many");
    assert_refused(tj_index(matrix(), &mask, 1), TJ_OUT_OF_RANGE, "index", "mask");
    assert_refused(tj_index(matrix(), (tj_tensor *[]){matrix()}, 1), TJ_INVALID, "float32");
}

TEST(a_bad_equation_is_shown) {
    static const char *const BAD[][2] = {{"ij", "2 tensors"},           {"ij,jk,kl", "2 tensors"},
                                         {"i,jk", "of rank 2"},         {"i1,jk", "no letter"},
                                         {"ij,ij->k", "no tensor"},     {"ij,ij->ii", "twice"},
                                         {"......,ij", "two ellipses"}, {"ij,jk", "both 3 and 2"},
                                         {"ii,jk", "both 2 and 3"},     {"ij,ij-i", "no letter"}};
    tj_tensor *both[] = {matrix(), matrix()};
    for (size_t i = 0; i < COUNT_OF(BAD); i++)
        assert_refused(tj_einsum(BAD[i][0], both, 2), TJ_INVALID, "einsum", BAD[i][1]);
}

TEST(strict_products_do_not_broadcast) {
    tj_tensor *batch = sample_tensor("f32[2,3,3]");
    assert_refused(tj_mm(matrix(), batch), TJ_INVALID, "mm", "[2, 3, 3]");
    assert_refused(tj_bmm(batch, sample_tensor("f32[1,3,3]")), TJ_INVALID, "bmm", "[1, 3, 3]");
    assert_refused(tj_addmm(batch, matrix(), sample_tensor("f32[3,3]"), 1, 1), TJ_INVALID, "addmm");
}

TEST(elementwise_ops_check_their_parameters) {
    tj_tensor *x = matrix();
    assert_refused(tj_celu(x, 0), TJ_INVALID, "celu", "alpha");
    assert_refused(tj_hardtanh(x, 2, 1), TJ_INVALID, "hardtanh", "minimum 2");
    assert_refused(tj_softshrink(x, -1), TJ_INVALID, "softshrink", "negative");
    assert_refused(tj_prelu(x, sample_tensor("f32[2]")), TJ_INVALID, "prelu", "[2, 3]", "[2]");
    assert_refused(tj_lerp(x, sample_tensor("f64[3]"), 0.5), TJ_INVALID, "lerp", "float64");
    assert_refused(tj_bitwise_left_shift(x, 1), TJ_INVALID, "bitwise_left_shift", "float32");
}

TEST(nothing_has_no_extreme) {
    tj_tensor *empty = sample_tensor("f32[2,0]");
    tj_tensor *values = empty;
    assert_status(tj_max(empty, 1, false, &values, NULL), TJ_INVALID, "max", "empty");
    assert_null(values);
    assert_status(tj_topk(matrix(), 4, 1, true, true, &values, NULL), TJ_OUT_OF_RANGE, "topk",
                  "4 elements", "[2, 3]");
    assert_refused(tj_vector_norm(empty, INFINITY, 1, false), TJ_INVALID, "vector_norm", "empty");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(norms_check_their_parameters),
        cmocka_unit_test(rearrangements_check_their_arguments),
        cmocka_unit_test(each_index_must_lie_in_its_own_dimension),
        cmocka_unit_test(indices_must_be_integers_that_broadcast),
        cmocka_unit_test(a_bad_equation_is_shown),
        cmocka_unit_test(strict_products_do_not_broadcast),
        cmocka_unit_test(elementwise_ops_check_their_parameters),
        cmocka_unit_test(nothing_has_no_extreme),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
