/* Tensors whose indices or offsets pass 31 bits. Each test takes gigabytes. */
#include "support/support.h"

#include <sys/resource.h>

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

static const int64_t WIDE = (INT64_C(1) << 31) + 100;

/* Zeros, but for a 5 at place 3, and a 7 and a 9 at the end. */
static tj_tensor *wide_line(tj_dtype dtype) {
    tj_empty_cache();
    tj_tensor *line = succeeded(tj_zeros(TJ_SHAPE(WIDE), device_options(dtype)));
    tj_fill_(tj_select(line, 0, 3), 5);
    tj_fill_(tj_select(line, 0, -2), 7);
    succeeded(tj_fill_(tj_select(line, 0, -1), 9));
    return line;
}

static void check_on_a_wide_line(tj_model *model, tj_tensor *line, const array *expected) {
    tj_scope scope = tj_scope_open();
    tj_tensor *eager = NULL;
    model(&line, &eager, NULL);
    assert_equals(eager, expected);
    tj_scope_close(scope);
    tj_empty_cache();
    assert_equals(replay(build(model, INPUTS(tj_narrow(line, 0, 0, 1000))), INPUTS(line)),
                  expected);
}

MODEL(last_three_plus_one) {
    out[0] = tj_add(tj_slice(in[0], 0, -3, TJ_END, 1), 1);
}

MODEL(last_three_of_all_plus_one) {
    out[0] = tj_slice(tj_add(in[0], 1), 0, -3, TJ_END, 1);
}

MODEL(first_three_of_the_reverse) {
    out[0] = tj_slice(tj_add(tj_flip(in[0], TJ_DIMS(0)), 1), 0, 0, 3, 1);
}

MODEL(total) {
    out[0] = tj_sum_all(in[0]);
}

MODEL(place_of_the_largest) {
    out[0] = tj_argmax(in[0], 0, false);
}

MODEL(element_at_the_largest) {
    out[0] = tj_gather(in[0], 0, tj_argmax(in[0], 0, true));
}

TEST(places_beyond_31_bits_do_not_wrap) {
    tj_tensor *line = wide_line(TJ_U8);
    check_on_a_wide_line(last_three_plus_one, line, ARRAY("u8[3]", 1, 8, 10));
    check_on_a_wide_line(last_three_of_all_plus_one, line, ARRAY("u8[3]", 1, 8, 10));
    check_on_a_wide_line(first_three_of_the_reverse, line, ARRAY("u8[3]", 10, 8, 1));
    check_on_a_wide_line(total, line, ARRAY("i64[]", 21));
    check_on_a_wide_line(place_of_the_largest, line, ARRAY("i64[]", WIDE - 1));
    check_on_a_wide_line(element_at_the_largest, line, ARRAY("u8[1]", 9));
}

MODEL(places_of_the_top_three) {
    tj_topk(in[0], 3, 0, true, true, NULL, &out[0]);
}

TEST(the_top_of_a_wide_line) {
    check_on_a_wide_line(places_of_the_top_three, wide_line(TJ_I32),
                         ARRAY("i64[3]", WIDE - 1, WIDE - 2, 3));
}

MODEL(sorted_places) {
    out[0] = tj_argsort(in[0], 0, false);
}

static void check_sorted_or_refused(tj_tensor *places) {
    if (!places) {
        assert_error(TJ_NO_MEMORY, "out of memory");
        print_message("refused: %s\n", tj_error_message());
        return;
    }
    assert_equals(tj_slice(places, 0, 0, 5, 1), ARRAY("i64[5]", 0, 1, 2, 4, 5));
    assert_equals(tj_slice(places, 0, -4, TJ_END, 1),
                  ARRAY("i64[4]", WIDE - 3, 3, WIDE - 2, WIDE - 1));
}

static void restore_limit(void *limit) {
    setrlimit(RLIMIT_DATA, limit);
}

/* It takes about 100 GB. Linux might promise that much and then kill the process, so the host is
 * held to what the slow suite may use. */
TEST(a_sort_of_a_wide_line_works_or_is_refused) {
    static struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_DATA, cleanup_later(&usual, restore_limit)), 0);
    if (!runs_on_cuda())
        setrlimit(RLIMIT_DATA, &(struct rlimit){(rlim_t)12 << 30, usual.rlim_max});
    tj_tensor *line = wide_line(TJ_U8);
    tj_program *program = build(sorted_places, INPUTS(sample_tensor("u8[5]")));
    for (int is_replay = 0; is_replay <= 1; is_replay++) {
        tj_scope scope = tj_scope_open();
        tj_tensor *places = NULL;
        if (is_replay)
            tj_run(program, &line, 1, &places, 1);
        else
            sorted_places(&line, &places, NULL);
        check_sorted_or_refused(places);
        tj_scope_close(scope);
    }
    assert_equals(replay(program, INPUTS(TENSOR("u8[3]", 9, 7, 8))), ARRAY("i64[3]", 1, 2, 0));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_billion_pairs),
        cmocka_unit_test(places_beyond_31_bits_do_not_wrap),
        cmocka_unit_test(the_top_of_a_wide_line),
        cmocka_unit_test(a_sort_of_a_wide_line_works_or_is_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
