/* Gradients through views and in-place writes. The oracle is finite differences of the same calls
 * made eagerly, where a write is a plain store to memory. */
#include "support/folder.h"
#include "support/support.h"

#include <math.h>

/* Takes float64 [n, 4] with n >= 2, and does not write to it. */
typedef tj_tensor *function(tj_tensor *x);

static tj_tensor *row(tj_tensor *x, int index) {
    return tj_select(x, 0, index);
}

static tj_tensor *columns(tj_tensor *x, int start, int count) {
    return tj_narrow(x, 1, start, count);
}

static tj_tensor *write_through_slices(tj_tensor *x) {
    tj_tensor *y = tj_clone(x);
    tj_mul_(row(y, 0), row(y, -1));
    tj_sin_(tj_slice(y, 1, 1, TJ_END, 2));
    tj_fill_(columns(row(tj_unsqueeze(y, 0), 0), 2, 1), 3);
    return y;
}

static tj_tensor *earlier_view_sees_write(tj_tensor *x) {
    tj_tensor *y = tj_exp(x);
    tj_tensor *view = columns(y, 1, 2);
    tj_mul_(tj_transpose(y, 0, 1), tj_select(x, 1, 0));
    return view;
}

static tj_tensor *overlapping_copy(tj_tensor *x) {
    tj_tensor *y = tj_tanh(x);
    tj_add_(columns(y, 1, 3), columns(y, 0, 3));
    tj_copy_(tj_slice(tj_flatten(y, 0, 1), 0, 1, TJ_END, 5), tj_sum_all(y));
    return y;
}

static tj_tensor *result_overwritten(tj_tensor *x) {
    tj_tensor *y = tj_sigmoid(x);
    tj_tensor *product = tj_mul(y, y);
    tj_zero_(y);
    return tj_add(product, y);
}

static tj_tensor *filled_step_by_step(tj_tensor *x) {
    tj_tensor *states = tj_zeros_like(x);
    for (int i = 1; i < 4; i++)
        tj_tanh_out(columns(states, i, 1), tj_add(columns(states, i - 1, 1), columns(x, i, 1)));
    return states;
}

static tj_tensor *overlapping_reads(tj_tensor *x) {
    tj_tensor *corner = tj_mul(columns(tj_slice(x, 0, 1, TJ_END, 1), 0, 3), row(row(x, 0), 1));
    return tj_add(tj_sum_all(tj_mul(corner, row(columns(x, 1, 3), -1))), x);
}

/* A tensor like x[:, :3] whose rows are (3, 0, 3), or (3, 0, 1). */
static tj_tensor *places(tj_tensor *x, bool repeats) {
    tj_options options = {.device = tj_options_of(x).device, .dtype = TJ_I64};
    tj_tensor *line = tj_remainder(tj_add(tj_arange(0, 3, 1, options), 3), 4);
    line = repeats ? tj_where(tj_eq(line, 1), 3, line) : line;
    return tj_expand(line, TJ_SHAPE(tj_dim(x, 0), 3));
}

static tj_tensor *source(tj_tensor *x) {
    return tj_sin(tj_mul(columns(x, 0, 3), 3));
}

static tj_tensor *scatter(tj_tensor *x) {
    return tj_scatter(x, 1, places(x, false), source(x));
}

static tj_tensor *scatter_add(tj_tensor *x) {
    return tj_scatter_add_(tj_exp(x), 1, places(x, true), source(x));
}

static tj_tensor *scatter_amax(tj_tensor *x) {
    return tj_scatter_reduce(x, 1, places(x, true), source(x), TJ_SCATTER_AMAX, true);
}

static tj_tensor *scatter_amin(tj_tensor *x) {
    return tj_scatter_reduce(x, 1, places(x, true), source(x), TJ_SCATTER_AMIN, false);
}

static tj_tensor *scatter_mean(tj_tensor *x) {
    return tj_scatter_reduce(x, 1, places(x, true), source(x), TJ_SCATTER_MEAN, false);
}

static tj_tensor *index_writes(tj_tensor *x) {
    tj_tensor *y = tj_index_copy(x, 1, row(places(x, false), 0), source(x));
    tj_tensor *indices[] = {TJ_NONE, row(places(x, true), 0)};
    tj_index_put_(y, indices, 2, row(source(x), 1), true);
    tj_index_add_(y, 1, indices[1], columns(x, 1, 3));
    return tj_masked_fill_(y, tj_lt(x, -1), row(row(x, 0), 0));
}

static tj_tensor *gather_from_expanded(tj_tensor *x) {
    tj_tensor *repeated = tj_expand(row(x, 1), tj_shape_of(x));
    tj_tensor *column = tj_expand(columns(x, 2, 1), tj_shape_of(x));
    tj_tensor *one = tj_expand(row(row(x, 0), 3), tj_shape_of(x));
    tj_tensor *index = places(x, true);
    return tj_add(tj_mul(tj_gather(repeated, 1, index), tj_gather(column, 1, index)),
                  tj_gather(one, 1, index));
}

static tj_tensor *gradient(tj_tensor *scalar, tj_tensor *wrt) {
    tj_tensor *result;
    tj_grad(scalar, &wrt, 1, &result);
    return result;
}

typedef struct {
    function *apply;
} subject;

static tj_tensor *scalar_of(const subject *s, tj_tensor *x) {
    return tj_sum_all(tj_sin(s->apply(x)));
}

/* The gradient, and that of its product with in[1]. */
MODEL(two_orders) {
    out[0] = gradient(scalar_of(user, in[0]), in[0]);
    out[1] = gradient(tj_sum_all(tj_mul(out[0], in[1])), in[0]);
}

static double value_at(const subject *s, array *x) {
    double value;
    assert_ok(tj_item(scalar_of(s, tensor_from_array(x, LAYOUT_CONTIGUOUS)), &value));
    return value;
}

static double dot(const tj_tensor *a, const array *b) {
    const array *values = array_from_tensor(a);
    assert_int_equal(values->count, b->count);
    double sum = 0;
    for (int64_t i = 0; i < b->count; i++)
        sum += values->real[i] * b->real[i];
    return sum;
}

static void check_at(const subject *s, tj_program *program, int rows) {
    const double step = 1e-5;
    array *x = sample_array(formatted("f64[%d,4]", rows));
    array *direction = naive_unary("cos", naive_mul(x, naive_float(100)));
    array *offset = naive_mul(direction, naive_float(step));
    double behind = value_at(s, naive_sub(x, offset));
    double ahead = value_at(s, naive_add(x, offset));
    double slope = (ahead - behind) / (2 * step);
    double curvature = (ahead - 2 * value_at(s, x) + behind) / (step * step);

    tj_tensor *inputs[] = {tensor_from_array(x, LAYOUT_CONTIGUOUS),
                           tensor_from_array(direction, LAYOUT_CONTIGUOUS)};
    tj_tensor *outputs[2];
    assert_ok(tj_run(program, inputs, 2, outputs, 2));
    assert_true(fabs(dot(outputs[0], direction) - slope) <= 1e-5 * (1 + fabs(slope)));
    assert_true(fabs(dot(outputs[1], direction) - curvature) <= 1e-3 * (1 + fabs(curvature)));
}

static void test_subject(void **state) {
    tj_tensor *example = sample_tensor("f64[5,4]");
    tj_program *program = build_program(two_orders, *state, INPUTS(example, example), 2);
    const int row_counts[] = {5, 2, 17};
    for (size_t i = 0; i < COUNT_OF(row_counts); i++)
        check_at(*state, program, row_counts[i]);
}

static void check_gradient(tj_model *model, const array *expected) {
    tj_program *program = build(model, INPUTS(sample_tensor("f32[5]")));
    assert_equals(replay(program, INPUTS(TENSOR("f32[2]", 1, 3))), expected);
}

MODEL(detached_in_place) {
    tj_tensor *y = tj_detach_(tj_mul(2, in[0]));
    out[0] = gradient(tj_sum_all(tj_add(y, 1)), in[0]);
}

MODEL(written_behind_detach) {
    tj_tensor *y = tj_square(in[0]);
    tj_mul_(tj_detach(y), 3);
    out[0] = gradient(tj_sum_all(tj_mul(y, in[0])), in[0]);
}

TEST(detach_hides_a_history_and_a_write) {
    check_gradient(detached_in_place, ARRAY("f32[2]", 0, 0));
    check_gradient(written_behind_detach, ARRAY("f32[2]", 3 + 2, 27 + 18));
}

MODEL(written_before_use) {
    tj_mul_(in[0], 10);
    out[0] = gradient(tj_sum_all(tj_square(in[0])), in[0]);
}

MODEL(written_after_use) {
    tj_tensor *scalar = tj_sum_all(tj_square(in[0]));
    tj_mul_(in[0], 10);
    out[0] = gradient(scalar, in[0]);
}

MODEL(two_steps_of_descent) {
    for (int i = 0; i < 2; i++) {
        out[0] = gradient(tj_sum_all(tj_square(in[0])), in[0]);
        tj_sub_(in[0], tj_mul_(out[0], 0.25));
    }
}

TEST(a_written_target_is_the_newest_value_that_was_used) {
    check_gradient(written_before_use, ARRAY("f32[2]", 20, 60));
    check_gradient(written_after_use, ARRAY("f32[2]", 2, 6));
    check_gradient(two_steps_of_descent, ARRAY("f32[2]", 0.25, 0.75));
}

MODEL(copied_with_casts) {
    tj_options options = tj_options_of(in[0]);
    options.dtype = TJ_BF16;
    tj_tensor *narrow = tj_copy_(tj_empty(tj_shape_of(in[0]), options), in[0]);
    options.dtype = TJ_I32;
    tj_tensor *whole = tj_copy_(tj_empty(tj_shape_of(in[0]), options), in[0]);
    out[0] = gradient(tj_sum_all(tj_mul(tj_square_(narrow), whole)), in[0]);
}

TEST(a_copy_casts_its_gradient_back) {
    check_gradient(copied_with_casts, ARRAY("f32[2]", 2, 18));
}

MODEL(clamped_between_uses) {
    tj_tensor *weight = tj_clone(in[0]);
    tj_tensor *first = tj_mul(weight, weight);
    tj_clamp_(tj_detach(weight), TJ_NONE, 2);
    out[0] = gradient(tj_sum_all(tj_add(first, tj_mul(weight, weight))), weight);
}

TEST(a_target_that_is_written_through_a_detach_keeps_all_its_uses) {
    tensor_list inputs = INPUTS(TENSOR("f32[2]", 1, 5));
    assert_equals(replay(build(clamped_between_uses, inputs), inputs), ARRAY("f32[2]", 4, 14));
}

MODEL(detached_while_its_base_changes) {
    tj_tensor *base = tj_clone(in[0]);
    tj_tensor *detached = tj_detach(base);
    tj_tensor *first = tj_mul(detached, 2);
    tj_add_(base, 1);
    out[0] = gradient(tj_sum_all(tj_add(first, tj_mul(detached, 3))), detached);
}

TEST(so_does_a_detached_target_whose_base_is_written) {
    tensor_list inputs = INPUTS(TENSOR("f32[2]", 1, 5));
    assert_equals(replay(build(detached_while_its_base_changes, inputs), inputs),
                  ARRAY("f32[2]", 5, 5));
}

MODEL(patched_and_copied_back) {
    tj_tensor *base = tj_clone(in[0]);
    tj_tensor *part = columns(base, 0, 2);
    tj_tensor *patched = tj_index_put(part, INPUTS(in[1], in[1]).items, 2, tj_number_int(7), false);
    tj_copy_(part, patched);
    out[0] = gradient(tj_sum_all(tj_mul(base, 3)), patched);
}

TEST(a_result_that_is_copied_over_its_operand_has_a_gradient) {
    tensor_list inputs = INPUTS(TENSOR("f32[1,3]", 1, 2, 3), TENSOR("i64[1]", 0));
    assert_equals(replay(build(patched_and_copied_back, inputs), inputs), ARRAY("f32[1,2]", 3, 3));
}

MODEL(through_eigenvalues) {
    tj_tensor *eigenvalues = tj_eigvalsh(in[0], false);
    out[0] = gradient(tj_sum_all(tj_mul(eigenvalues, in[1])), in[user ? 0 : 1]);
}

TEST(an_op_with_no_gradient_is_refused_only_if_it_is_in_the_way) {
    tensor_list inputs = INPUTS(TENSOR("f32[2,2]", 2, 0, 0, 3), TENSOR("f32[]", 1));
    assert_refused(tj_trace(through_eigenvalues, &inputs, inputs.items, 2, 1), TJ_UNSUPPORTED,
                   "eigvalsh has no gradient");
    assert_equals(replay(build(through_eigenvalues, inputs), inputs), ARRAY("f32[]", 5));
}

#define SUBJECT(function)                                                                          \
    {                                                                                              \
        #function, test_subject, .initial_state = &(subject) {                                     \
            function                                                                               \
        }                                                                                          \
    }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        SUBJECT(write_through_slices),
        SUBJECT(earlier_view_sees_write),
        SUBJECT(overlapping_copy),
        SUBJECT(result_overwritten),
        SUBJECT(filled_step_by_step),
        SUBJECT(overlapping_reads),
        SUBJECT(scatter),
        SUBJECT(scatter_add),
        SUBJECT(scatter_amax),
        SUBJECT(scatter_amin),
        SUBJECT(scatter_mean),
        SUBJECT(index_writes),
        SUBJECT(gather_from_expanded),
        cmocka_unit_test(detach_hides_a_history_and_a_write),
        cmocka_unit_test(a_written_target_is_the_newest_value_that_was_used),
        cmocka_unit_test(a_target_that_is_written_through_a_detach_keeps_all_its_uses),
        cmocka_unit_test(so_does_a_detached_target_whose_base_is_written),
        cmocka_unit_test(a_result_that_is_copied_over_its_operand_has_a_gradient),
        cmocka_unit_test(a_copy_casts_its_gradient_back),
        cmocka_unit_test(an_op_with_no_gradient_is_refused_only_if_it_is_in_the_way),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
