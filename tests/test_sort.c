/* Sorting, unique and masks, against qsort, plain loops and values from PyTorch. */
#include "support/support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int compare_elements(const array *x, int64_t a, int64_t b) {
    if (x->integer)
        return integer_is_less(x->dtype, x->integer[b], x->integer[a]) -
               integer_is_less(x->dtype, x->integer[a], x->integer[b]);
    if (isnan(x->real[a]) || isnan(x->real[b]))
        return !!isnan(x->real[a]) - !!isnan(x->real[b]);
    return (x->real[a] > x->real[b]) - (x->real[a] < x->real[b]);
}

/* Items of `width` adjacent elements, `step` apart. */
typedef struct {
    const array *x;
    int64_t start, step, width;
    bool descending;
} items;

static int compare_items(const items *all, int64_t a, int64_t b) {
    int order = 0;
    for (int64_t i = all->start; i < all->start + all->width && order == 0; i++)
        order = compare_elements(all->x, i + a * all->step, i + b * all->step);
    return all->descending ? -order : order;
}

static int compare_positions(const void *left, const void *right, void *all) {
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    int order = compare_items(all, a, b);
    return order ? order : (a > b) - (a < b);
}

static const int64_t *order_of(items all, int64_t count) {
    int64_t *order = array_new(TJ_I64, EXTENTS(count + 1))->integer;
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_positions, &all);
    return order;
}

/* One program takes the operand at each point, and the check sees its outputs. */
typedef void outputs_check(const array *x, tj_tensor **outputs, void *user);

static void sweep(tj_model *model, void *user, size_t n_outputs, const char *operand,
                  const char *points, outputs_check *check) {
    tj_program *program = NULL;
    size_point point;
    while (next_size_point(&points, &point)) {
        const array *x = make_operands(operand, &point, LAYOUT_CONTIGUOUS).items[0].values;
        tj_tensor *input = tensor_from_array(x, LAYOUT_CONTIGUOUS);
        program = program ? program : build_program(model, user, INPUTS(input), n_outputs);
        if (current_back_end()->only_compiles)
            return;
        tj_tensor *outputs[3];
        assert_ok(tj_run(program, &input, 1, outputs, n_outputs));
        check(x, outputs, user);
    }
}

MODEL(sort_along_the_middle) {
    tj_sort(in[0], 1, *(bool *)user, &out[0], &out[1]);
}

static void check_sorted(const array *x, tj_tensor **outputs, void *descending) {
    array *values = array_new(x->dtype, x->shape);
    array *indices = array_new(TJ_I64, x->shape);
    int64_t length = array_size(x, 1);
    int64_t inner = array_size(x, 2);
    for (int64_t line = 0; line < array_size(x, 0) * inner; line++) {
        int64_t start = line / inner * length * inner + line % inner;
        const int64_t *order = order_of((items){x, start, inner, 1, *(bool *)descending}, length);
        for (int64_t i = 0; i < length; i++) {
            array_copy_element(values, start + i * inner, x, start + order[i] * inner);
            array_set_integer(indices, start + i * inner, order[i]);
        }
    }
    assert_equals(outputs[1], indices);
    assert_equals(outputs[0], values);
}

TEST(sort_is_stable_at_every_length) {
    static const char *const operands[] = {
        "f32[n,m,k] mixed", "f64[n,m,k] mixed", "i64[n,m,k] wide", "i64[n,m,k] below m",
        "u32[n,m,k] wide",  "i8[n,m,k]",        "f32[n,m,k]",      "bf16[n,m,k]"};
    size_t count = current_back_end()->only_compiles ? 2 : COUNT_OF(operands);
    for (size_t i = 0; i < count; i++)
        sweep(sort_along_the_middle, &(bool){i % 2}, 2, operands[i],
              "2x5x3 1x1x1 0x4x2 3x0x2 9x129x1 2x257x2 1x2048x1 3x2049x1 1x4097x2 1x70001x1",
              check_sorted);
}

TEST(sort_takes_lines_of_many_parts) {
    const char *points = runs_on_cuda() ? "1x600001x1 5x133001x2" : "2x33001x2";
    if (!current_back_end()->only_compiles)
        sweep(sort_along_the_middle, &(bool){false}, 2, "f32[n,m,k] mixed", points, check_sorted);
}

MODEL(unique_rows) {
    tj_unique(in[0], 0, &out[0], &out[1], &out[2]);
}

MODEL(unique_elements) {
    tj_unique_all(in[0], &out[0], &out[1], &out[2]);
}

static void check_unique(const array *x, tj_tensor **outputs, void *unused) {
    (void)unused;
    int64_t length = array_size(x, 0);
    int64_t width = x->shape.rank == 2 ? array_size(x, 1) : 1;
    items all = {x, 0, width, width, false};
    const int64_t *order = order_of(all, length);
    array *inverse = array_new(TJ_I64, EXTENTS(length));
    extents shape = x->shape;
    shape.dims[0] = 0;
    for (int64_t i = 0; i < length; i++) {
        shape.dims[0] += i == 0 || compare_items(&all, order[i - 1], order[i]) != 0;
        array_set_integer(inverse, order[i], shape.dims[0] - 1);
    }
    array *values = array_new(x->dtype, shape);
    array *counts = array_new(TJ_I64, EXTENTS(shape.dims[0]));
    for (int64_t i = length - 1; i >= 0; i--) {
        int64_t run = inverse->integer[i];
        array_set_integer(counts, run, counts->integer[run] + 1);
        for (int64_t j = 0; j < width; j++)
            array_copy_element(values, run * width + j, x, i * width + j);
    }
    assert_equals(outputs[0], values);
    assert_equals(outputs[1], inverse);
    assert_equals(outputs[2], counts);
}

TEST(unique_gives_values_inverse_and_counts) {
    const char *points = "6x3x2 0x3x2 1x1x1 5x0x2 17x9x1 65x2x3 1030x11x2 9000x2x70";
    sweep(unique_rows, NULL, 3, "i64[n,m] below k", points, check_unique);
    if (current_back_end()->only_compiles)
        return;
    sweep(unique_rows, NULL, 3, "f32[n,m]", points, check_unique);
    sweep(unique_elements, NULL, 3, "i32[n] below k", points, check_unique);
    sweep(unique_elements, NULL, 3, "f16[n]", points, check_unique);
}

MODEL(weigh_runs) {
    tj_tensor *values = NULL;
    tj_tensor *counts = NULL;
    tj_unique_consecutive(in[0], -1, &values, NULL, &counts);
    out[0] = tj_mul(values, counts);
}

TEST(later_ops_use_the_number_of_runs) {
    if (current_back_end()->only_compiles)
        skip();
    tj_tensor *x = TENSOR("f32[2,5]", 1, 1, 2, 1, 1, 3, 3, 4, 3, 5);
    check_eager_and_replayed(weigh_runs, INPUTS(x), ARRAY("f32[2,4]", 2, 2, 1, 1, 6, 4, 3, 5));
    assert_equals(replay(build(weigh_runs, INPUTS(x)), INPUTS(TENSOR("f32[1,3]", 7, 7, 7))),
                  ARRAY("f32[1,1]", 21));
}

TEST(a_nan_equals_nothing) {
    tj_tensor *values = NULL;
    assert_ok(tj_unique_all(TENSOR("f32[5]", NAN, 0, 2, NAN, -0.0), &values, NULL, NULL));
    assert_equals(values, ARRAY("f32[4]", 0, 2, NAN, NAN));
}

MODEL(pick_positive) {
    tj_tensor *mask = tj_gt(in[0], 0);
    out[0] = tj_nonzero(mask);
    out[1] = tj_masked_select(in[0], mask);
    out[2] = tj_index(in[0], &mask, 1);
}

static void check_picked(const array *x, tj_tensor **outputs, void *unused) {
    (void)unused;
    int64_t count = 0;
    for (int64_t i = 0; i < x->count; i++)
        count += x->real[i] > 0;
    array *places = array_new(TJ_I64, EXTENTS(count, 3));
    array *values = array_new(x->dtype, EXTENTS(count));
    for (int64_t i = 0, done = 0; i < x->count; i++) {
        for (int d = 0; d < 3 && x->real[i] > 0; d++)
            array_set_integer(places, 3 * done + d, array_coordinates(x, i).at[d]);
        if (x->real[i] > 0)
            array_copy_element(values, done++, x, i);
    }
    assert_equals(outputs[0], places);
    assert_equals(outputs[1], values);
    assert_equals(outputs[2], values);
}

TEST(a_mask_picks_in_row_major_order) {
    sweep(pick_positive, NULL, 3, "f32[n,m,k]", "2x3x4 1x1x1 0x3x2 2x0x2 3x17x5 7x300x33",
          check_picked);
}

MODEL(put_through_masks) {
    tj_tensor *indices[] = {TJ_NONE, in[1]};
    out[0] = tj_index_put(in[0], indices, 2, in[2], true);
}

TEST(a_mask_takes_a_value_for_each_pick) {
    if (current_back_end()->only_compiles)
        skip();
    tensor_list inputs = INPUTS(TENSOR("f32[2,3]", 1, 2, 3, 4, 5, 6), TENSOR("bool[3]", 1, 0, 1),
                                TENSOR("f32[2]", 10, 20));
    check_eager_and_replayed(put_through_masks, inputs, ARRAY("f32[2,3]", 11, 2, 23, 14, 5, 26));
}

TEST(randperm_gives_each_order_alike) {
    enum {
        DRAWS = 1200
    };
    tj_tensor *source = tj_random_state(1, device_options(TJ_I64).device);
    int seen[3][3] = {0};
    for (int i = 0; i < DRAWS; i++) {
        const int64_t *order =
            array_from_tensor(tj_randperm(3, source, device_options(TJ_I64)))->integer;
        assert_int_equal(1 << order[0] | 1 << order[1] | 1 << order[2], 7);
        seen[order[0]][order[1]]++;
    }
    for (int i = 0; i < 6; i++)
        assert_in_range(seen[i / 2][(i / 2 + 1 + i % 2) % 3], 150, 250);
}

TEST(bad_arguments_are_refused) {
    tj_tensor *x = sample_tensor("f32[2,3]");
    tj_tensor *mask = sample_tensor("bool[3]");
    tj_tensor *values = x;
    assert_status(tj_sort(x, 2, false, &values, NULL), TJ_OUT_OF_RANGE, "sort");
    assert_status(tj_unique(x, -3, &values, NULL, NULL), TJ_OUT_OF_RANGE, "unique", "-3");
    assert_null(values);
    assert_refused(tj_masked_select(x, x), TJ_INVALID, "masked_select", "must be bool");
    assert_refused(tj_index(x, &mask, 1), TJ_OUT_OF_RANGE, "index", "[3] does not fit");
    assert_refused(tj_randperm(200, TJ_NONE, device_options(TJ_I8)), TJ_OUT_OF_RANGE, "randperm");
    assert_refused(tj_randperm(-1, TJ_NONE, device_options(TJ_I64)), TJ_INVALID, "randperm");
}

MODEL(sorts_one_line) {
    tj_sort(in[0], 0, false, &out[0], &out[1]);
}

/* Comparing its buffers' sizes multiplies numbers far beyond any of them. */
TEST(a_long_line_can_be_planned_for_either_device) {
    for (int bits = 20; bits <= 30; bits++) {
        tj_tensor *line = tj_empty(TJ_SHAPE((1 << bits) + 3), (tj_options){.device = {TJ_META}});
        tj_graph *graph = owned_graph(tj_trace(sorts_one_line, NULL, &line, 1, 2));
        for (tj_device_type type = TJ_CPU; type <= TJ_CUDA; type++) {
            tj_compile_options *options = tj_compile_options_new();
            assert_ok(tj_compile_options_set_device(options, (tj_device){type, 0}));
            assert_ok(tj_compile_options_set_dry_run(options, true));
            tj_program *program = tj_compile(graph, options);
            tj_memory_need need = {0};
            assert_ok(tj_program_memory(program, &line, 1, &need));
            assert_true(need.results >= (sizeof(float) + sizeof(int64_t)) << bits);
            tj_program_free(program);
            tj_compile_options_free(options);
        }
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_line_can_be_planned_for_either_device),
        cmocka_unit_test(sort_is_stable_at_every_length),
        cmocka_unit_test(sort_takes_lines_of_many_parts),
        cmocka_unit_test(unique_gives_values_inverse_and_counts),
        cmocka_unit_test(later_ops_use_the_number_of_runs),
        cmocka_unit_test(a_nan_equals_nothing),
        cmocka_unit_test(a_mask_picks_in_row_major_order),
        cmocka_unit_test(a_mask_takes_a_value_for_each_pick),
        cmocka_unit_test(randperm_gives_each_order_alike),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
