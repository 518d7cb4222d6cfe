/* Indexed writes, against plain loops and against values from PyTorch. */
#include "support/support.h"

#include <stdio.h>

typedef struct {
    int dim;
    bool adds;
} scatter_kind;

static array *naive_scatter(const array *x, scatter_kind kind, const array *index,
                            const array *source) {
    array *result = array_new(x->dtype, x->shape);
    for (int64_t i = 0; i < x->count; i++)
        array_copy_element(result, i, x, i);
    for (int64_t i = 0; i < index->count; i++) {
        coordinates place = array_coordinates(index, i);
        double value = source->real[array_index(source, place)];
        place.at[kind.dim] = index->integer[i];
        int64_t at = array_index(result, place);
        array_set_real(result, at, kind.adds ? result->real[at] + value : value);
    }
    return result;
}

MODEL(scatter_in_place) {
    const scatter_kind *kind = user;
    out[0] = (kind->adds ? tj_scatter_add_ : tj_scatter_)(in[0], kind->dim, in[1], in[2]);
}

MODEL(scatter_slices) {
    const scatter_kind *kind = user;
    out[0] = (kind->adds ? tj_index_add : tj_index_copy)(in[0], kind->dim, in[1], in[2]);
}

static array *index_of_slices(const array *index, int dim, const array *source) {
    array *repeated = array_new(TJ_I64, source->shape);
    for (int64_t i = 0; i < source->count; i++)
        array_set_integer(repeated, i, index->integer[array_coordinates(source, i).at[dim]]);
    return repeated;
}

/* Bit for bit, since repeated indices arrive in order. */
static void check_scatter(tj_model *model, scatter_kind kind, const char *operands,
                          const char *points) {
    tj_program *program = NULL;
    size_point point;
    for (int turn = 0; next_size_point(&points, &point); turn++) {
        operand_list made = make_operands(operands, &point, LAYOUT_CONTIGUOUS);
        const array *x = made.items[0].values;
        const array *index = made.items[1].values;
        const array *source = made.items[2].values;
        memory_layout layout = turn == 4 ? LAYOUT_TRANSPOSED : LAYOUT_CONTIGUOUS;
        tensor_list inputs =
            INPUTS(tensor_from_array(x, layout), tensor_from_array(index, LAYOUT_CONTIGUOUS),
                   tensor_from_array(source, LAYOUT_CONTIGUOUS));
        program = program ? program : build_program(model, &kind, inputs, 1);
        if (current_back_end()->only_compiles)
            return;
        index = model == scatter_slices ? index_of_slices(index, kind.dim, source) : index;
        assert_matches(replay(program, inputs), naive_scatter(x, kind, index, source), MATCH_BITS,
                       point.text);
    }
}

static void check_scatters(const char *points) {
    for (int adds = 0; adds < 2; adds++) {
        check_scatter(scatter_in_place, (scatter_kind){0, adds},
                      "f32[n,m]; i64[k,m] below n; f32[k,m]", points);
        check_scatter(scatter_in_place, (scatter_kind){1, adds},
                      "i32[m,n]; i32[m,k] below n; i32[m,2k]", points);
        check_scatter(scatter_slices, (scatter_kind){0, adds}, "f32[n,m]; i64[k] below n; f32[k,m]",
                      points);
        check_scatter(scatter_slices, (scatter_kind){1, adds},
                      "f64[2,n,m]; i32[k] below n; f64[2,k,m]", points);
    }
}

TEST(scatters_match_a_plain_loop) {
    check_scatters("7x9x5 1x1x1 3x0x4 4x8x0 5x17x300 300x33x2");
}

/* CUDA sorts an index that is long in the trace. */
TEST(scatters_traced_with_a_long_index_match_a_plain_loop) {
    if (current_back_end()->only_compiles) {
        check_scatter(scatter_slices, (scatter_kind){0, true}, "f32[n,m]; i64[k] below n; f32[k,m]",
                      "7x40x200");
    } else if (runs_on_cuda()) {
        check_scatters("7x40x200 1x1x1 3x0x4 4x8x0 5x17x300 256x4x5000 70000x8x9000 3x33x2100");
        check_scatter(scatter_slices, (scatter_kind){0, true}, "f32[n,m]; i64[k] below n; f32[k,m]",
                      "300x2x200 3x1x100000 100000x1x100000");
    }
}

static void skip_unless_running(void) {
    if (current_back_end()->only_compiles)
        skip();
}

MODEL(reduce_five_ways) {
    tj_tensor *rows[10];
    for (int i = 0; i < 10; i++)
        rows[i] = tj_scatter_reduce(in[0], 0, in[1], in[2], (tj_scatter_reduction)(i / 2), i % 2);
    out[0] = tj_stack(rows, COUNT_OF(rows), 0);
}

TEST(scatter_reduce_has_each_reduction) {
    skip_unless_running();
    check_eager_and_replayed(
        reduce_five_ways,
        INPUTS(TENSOR("f16[3]", 9, 2, 3), TENSOR("i64[3]", 0, 0, 1), TENSOR("f16[3]", 1, 5, 4)),
        ARRAY("f16[10,3]", 6, 4, 3, 15, 6, 3, 5, 4, 3, 45, 8, 3, 3, 4, 3, 5, 3, 3, 5, 4, 3, 9, 4, 3,
              1, 4, 3, 1, 2, 3));
}

MODEL(put_in_several_ways) {
    tj_tensor *x = tj_clone(in[0]);
    tj_index_put_(x, (tj_tensor *[]){in[1], in[2]}, 2, tj_number_int(10), true);
    tj_index_put_(x, (tj_tensor *[]){TJ_NONE, tj_select(in[2], 0, 1)}, 2, in[3], false);
    tj_index_put_(x, (tj_tensor *[]){tj_eq(x, 2)}, 1, tj_number_int(-2), false);
    tj_masked_fill_(x, tj_eq(tj_select(x, 0, 1), 5), 0);
    out[0] = tj_cat((tj_tensor *[]){x, tj_index_fill(x, 0, tj_select(in[1], 0, 0), 1)}, 2, 0);
}

TEST(index_put_follows_numpys_rules) {
    skip_unless_running();
    check_eager_and_replayed(put_in_several_ways,
                             INPUTS(TENSOR("i32[2,3]", 1, 2, 3, 4, 5, 6),
                                    TENSOR("i64[3]", -1, 0, 1), TENSOR("i64[3]", 2, 0, -1),
                                    TENSOR("i32[2]", 7, 2)),
                             ARRAY("i32[4,3]", 7, 0, 3, -2, 0, 26, 7, 0, 3, 1, 1, 1));
}

TEST(a_bad_index_is_an_error_and_writes_nothing_outside) {
    skip_unless_running();
    tj_tensor *whole = TENSOR("f32[4]", 1, 2, 3, 4);
    tj_tensor *middle = tj_narrow(whole, 0, 1, 2);
    tj_tensor *source = TENSOR("f32[2]", 8, 9);
    tj_program *program = build_program(scatter_in_place, &(scatter_kind){0, false},
                                        INPUTS(middle, TENSOR("i64[2]", 0, 1), source), 1);
    assert_status(replay_status(program, INPUTS(middle, TENSOR("i64[2]", -1, 2), source)),
                  TJ_OUT_OF_RANGE, "scatter_", "index is out of range");
    assert_equals(whole, ARRAY("f32[4]", 1, 2, 3, 4));
}

TEST(a_bad_index_among_many_is_left_out) {
    skip_unless_running();
    for (int64_t bad = -1; bad <= 256; bad += 257) {
        array *index = array_new(TJ_I64, EXTENTS(3000));
        array_set_integer(index, 1234, bad);
        tj_tensor *counts = tj_zeros(TJ_SHAPE(256), device_options(TJ_F32));
        tensor_list inputs = INPUTS(counts, tensor_from_array(index, LAYOUT_CONTIGUOUS),
                                    tj_ones(TJ_SHAPE(3000), device_options(TJ_F32)));
        tj_program *program = build_program(scatter_in_place, &(scatter_kind){0, true}, inputs, 1);
        assert_status(replay_status(program, inputs), TJ_OUT_OF_RANGE, "scatter_add_",
                      "index is out of range");
        assert_equals(tj_sum_all(counts), ARRAY("f32[]", 2999));
    }
}

TEST(operands_that_do_not_fit_are_refused) {
    tj_tensor *x = sample_tensor("f32[2,3]");
    tj_tensor *index = TENSOR("i64[2]", 0, 1);
    assert_refused(tj_scatter(x, 0, index, 1), TJ_INVALID, "scatter", "does not fit");
    assert_refused(tj_index_add(x, 0, index, sample_tensor("f32[3,3]")), TJ_INVALID, "[2, 3]");
    assert_refused(tj_index_copy(x, 0, index, sample_tensor("f64[2,3]")), TJ_INVALID, "float32");
    assert_refused(tj_masked_fill(x, x, 0), TJ_INVALID, "bool");
    assert_refused(tj_index_put(x, (tj_tensor *[]){tj_eq(x, x)}, 1, sample_tensor("f32[5]"), false),
                   TJ_INVALID, "index_put", "[5]");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scatters_match_a_plain_loop),
        cmocka_unit_test(scatters_traced_with_a_long_index_match_a_plain_loop),
        cmocka_unit_test(a_bad_index_among_many_is_left_out),
        cmocka_unit_test(scatter_reduce_has_each_reduction),
        cmocka_unit_test(index_put_follows_numpys_rules),
        cmocka_unit_test(a_bad_index_is_an_error_and_writes_nothing_outside),
        cmocka_unit_test(operands_that_do_not_fit_are_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
