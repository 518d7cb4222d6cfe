/* Tensors whose indices or offsets pass 31 bits. Each test takes gigabytes. */
#include "support/support.h"

enum {
    POINTS = 46342
};

MODEL(distances) {
    out[0] = tj_pdist(in[0], 2);
}

static void check_distances_along_a_line(tj_tensor *found) {
    assert_int_equal(tj_size_value(tj_numel(succeeded(found))), 1073767311);
    float *row = scratch_memory(POINTS * sizeof *row);
    for (int64_t i = 0, start = 0; i < POINTS - 1; start += POINTS - 1 - i, i++) {
        int64_t count = POINTS - 1 - i;
        assert_ok(tj_read(tj_narrow(found, 0, start, count), row, (size_t)count * sizeof *row));
        for (int64_t apart = 1; apart <= count; apart++)
            if (row[apart - 1] != (float)apart)
                fail_msg("row %lld has a wrong distance", (long long)i);
    }
}

/* Twice their count passes 2^31. */
TEST(a_billion_pairs) {
    tj_tensor *points = tj_unsqueeze(tj_arange(0, POINTS, 1, device_options(TJ_F32)), 1);
    tj_scope scope = tj_scope_open();
    check_distances_along_a_line(tj_pdist(points, 2));
    tj_scope_close(scope);
    tj_empty_cache(); /* or the replay would get the same block, with the right answers in it */
    tj_program *program = build(distances, INPUTS(sample_tensor("f32[5,1]")));
    check_distances_along_a_line(replay(program, INPUTS(points)));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_billion_pairs),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
