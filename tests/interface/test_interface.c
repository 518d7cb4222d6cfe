/* What the header's macros make of their arguments. */
#include <stdio.h>

#include "support/support.h"

TEST(the_header_and_the_library_have_one_version) {
    char version[64];
    snprintf(version, sizeof version, "%d.%d.%d", TJ_VERSION_MAJOR, TJ_VERSION_MINOR,
             TJ_VERSION_PATCH);
    assert_string_equal(tj_version(), version);
}

TEST(no_float_type_is_truncated) {
    tj_tensor *x = TENSOR("f32[2]", 2, 6);
    assert_equals(tj_mul(x, 0.5L), ARRAY("f32[2]", 1, 3));
#ifdef __FLT16_MAX__
    __extension__ _Float16 half = 0.5;
    assert_equals(tj_mul(x, half), ARRAY("f32[2]", 1, 3));
#endif
}

TEST(every_integer_type_is_an_integer) {
    tj_tensor *x = TENSOR("i32[1]", 1);
    tj_tensor *narrow = tj_add(tj_add(tj_add(x, (char)1), (unsigned char)2), (short)3);
    tj_tensor *wide = tj_add(tj_add(tj_add(narrow, 4U), 5LL), (size_t)6);
    assert_equals(tj_add(wide, TJ_F64), ARRAY("i32[1]", 23));
    assert_int_equal(TJ_SHAPE((unsigned char)200, (size_t)3).dims[0].value, 200);
}

TEST(each_argument_is_evaluated_once) {
    int calls = 0;
    tj_add(TENSOR("f32[1]", 1), ++calls);
    assert_int_equal(TJ_SHAPE(++calls, 7).rank, 2);
    assert_int_equal(TJ_DIMS(++calls).dims[0], 3);
    assert_int_equal(calls, 3);
}

TEST(no_dims_is_an_empty_list) {
    tj_tensor *x = TENSOR("f32[2,2]", 1, 2, 3, 4);
    assert_equals(tj_roll(x, TJ_SHAPE(1), TJ_NO_DIMS), ARRAY("f32[2,2]", 4, 1, 2, 3));
    assert_ptr_equal(tj_none(), TJ_NONE);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_header_and_the_library_have_one_version),
        cmocka_unit_test(no_float_type_is_truncated),
        cmocka_unit_test(every_integer_type_is_an_integer),
        cmocka_unit_test(each_argument_is_evaluated_once),
        cmocka_unit_test(no_dims_is_an_empty_list),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
