/* CUDA allows a kernel 4 KB of arguments. Work that would need more is split, on any device. */
#include "support/support.h"

enum {
    SIZES = 600,
    STRIDED = 60,
    STORES = 14
};

MODEL(plus_many_sizes) {
    out[0] = in[0];
    for (int i = 0; i < SIZES; i++)
        out[0] = tj_add(out[0], tj_size_add(tj_dim(in[0], 0), i));
}

TEST(each_size_is_an_argument) {
    const int total = 2 * SIZES + SIZES * (SIZES - 1) / 2;
    tj_program *program = build(plus_many_sizes, INPUTS(sample_tensor("i64[5]")));
    if (!current_back_end()->only_compiles)
        assert_equals(replay(program, INPUTS(TENSOR("i64[2]", 0, 7))),
                      ARRAY("i64[2]", total, total + 7));
}

/* No two loads share a stride, and no two dimensions can be joined. */
MODEL(sums_of_corners) {
    tj_tensor *sum = in[STRIDED];
    for (int i = 0; i < STRIDED; i++) {
        tj_tensor *corner = in[i];
        for (int d = 0; d < TJ_MAX_RANK; d++)
            corner =
                tj_narrow(corner, d, tj_size_sub(tj_dim(in[i], d), tj_dim(sum, d)), tj_dim(sum, d));
        sum = tj_add(sum, tj_flip(corner, TJ_DIMS(0)));
        out[i % STORES] = sum;
    }
}

TEST(each_stride_is_an_argument) {
    tj_tensor *inputs[STRIDED + 1];
    for (int i = 0; i <= STRIDED; i++) {
        int64_t n = i < STRIDED ? 3 : 2;
        inputs[i] = tj_full(TJ_SHAPE(n, n, n, n, n, n, n, n), i, device_options(TJ_I32));
    }
    tj_program *program =
        build_program(sums_of_corners, NULL, (tensor_list){inputs, STRIDED + 1}, STORES);
    if (current_back_end()->only_compiles)
        return;
    inputs[STRIDED] = tj_zeros(TJ_SHAPE(1, 1, 1, 1, 1, 1, 1, 2), device_options(TJ_I32));
    tj_tensor *outputs[STORES];
    assert_ok(tj_run(program, inputs, STRIDED + 1, outputs, STORES));
    for (int i = STRIDED - STORES; i < STRIDED; i++) {
        int total = i * (i + 1) / 2;
        assert_equals(tj_flatten(outputs[i % STORES], 0, -1), ARRAY("i32[2]", total, total));
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_size_is_an_argument),
        cmocka_unit_test(each_stride_is_an_argument),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
