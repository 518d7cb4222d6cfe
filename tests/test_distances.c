/* pdist and cdist. test_gradient_rules.c holds the table to finite differences at small sizes. */
#include "cases/cases.h"
#include "support/support.h"

#include <math.h>

static double slope(double difference, double distance, double p) {
    if (difference == 0 || distance == 0)
        return 0;
    if (isinf(p))
        return fabs(difference) == distance ? copysign(1, difference) : 0;
    return p == 2 ? difference / distance
                  : copysign(pow(fabs(difference) / distance, p - 1), difference);
}

/* Adds one weighted distance's gradient by row i of x, and by row j of y. */
static void add_pair(array *const rows[2], array *const gradients[2], int64_t i, int64_t j,
                     double weight, double p) {
    int64_t d = array_size(rows[0], -1);
    const double *x = &rows[0]->real[i * d];
    const double *y = &rows[1]->real[j * d];
    double total = 0;
    for (int64_t k = 0; k < d; k++)
        total = isinf(p) ? fmax(total, fabs(x[k] - y[k])) : total + pow(fabs(x[k] - y[k]), p);
    double distance = isinf(p) ? total : pow(total, 1 / p);
    for (int64_t k = 0; k < d; k++) {
        double share = weight * slope(x[k] - y[k], distance, p);
        gradients[0]->real[i * d + k] += share;
        gradients[1]->real[j * d + k] -= share;
    }
}

MODEL(gradients_of_cdist) {
    tj_grad(tj_sum_all(tj_mul(tj_cdist(in[0], in[1], *(double *)user), in[2])), in, 2, out);
}

static void check_cdist_gradients(tj_program *program, const operand_list *given, double p) {
    array *rows[] = {given->items[0].values, given->items[1].values};
    array *weights = given->items[2].values;
    array *expected[] = {array_new(TJ_F32, rows[0]->shape), array_new(TJ_F32, rows[1]->shape)};
    int64_t n = array_size(weights, 1);
    int64_t m = array_size(weights, 2);
    for (int64_t at = 0; at < weights->count; at++)
        add_pair(rows, expected, at / m, at / m / n * m + at % m, weights->real[at], p);
    tj_tensor *inputs[3];
    tj_tensor *found[2];
    for (int i = 0; i < 3; i++)
        inputs[i] = tensor_from_array(given->items[i].values, LAYOUT_CONTIGUOUS);
    assert_ok(tj_run(program, inputs, 3, found, 2));
    assert_close(found[0], expected[0]);
    assert_close(found[1], expected[1]);
}

/* Small integers make equal rows, equal coordinates and tied maxima. */
TEST(gradients_at_ties_and_zero_distances_in_every_tiling) {
    static const double NORMS[] = {2, 1, INFINITY, 0.5};
    for (size_t i = 0; i < COUNT_OF(NORMS); i++) {
        double p = NORMS[i];
        tj_tensor *examples[] = {sample_tensor("f32[2,3,4]"), sample_tensor("f32[2,5,4]"),
                                 sample_tensor("f32[2,3,5]")};
        tj_program *program = build_program(gradients_of_cdist, &p, (tensor_list){examples, 3}, 2);
        const char *sizes = "9x1x7x2 133x3x70x2 67x37x5x2 3x2x17000x1 4x0x3x1 0x2x3x1";
        size_point point;
        while (!current_back_end()->only_compiles && next_size_point(&sizes, &point)) {
            operand_list given = make_operands("f32[b,n,m] ties; f32[b,k,m] ties; f32[b,n,k]",
                                               &point, LAYOUT_CONTIGUOUS);
            check_cdist_gradients(program, &given, p);
        }
    }
}

MODEL(gradient_of_mean_pdist) {
    tj_grad(tj_mean_all(tj_pdist(in[0], 2)), in, 1, out);
}

/* The sum of the distances from row `i` to the others, once one of its coordinates has moved. */
static double distances_after_moving(const array *x, int64_t i, int coordinate, double step) {
    double moved[] = {x->real[3 * i], x->real[3 * i + 1], x->real[3 * i + 2]};
    moved[coordinate] += step;
    double total = 0;
    for (const double *row = x->real; row < x->real + x->count; row += 3) {
        double a = row[0] - moved[0];
        double b = row[1] - moved[1];
        double c = row[2] - moved[2];
        total += row == &x->real[3 * i] ? 0 : sqrt(a * a + b * b + c * c);
    }
    return total;
}

/* More than 2^20 pairs: too many for a grid with one block for each in its second dimension. */
TEST(the_gradient_of_a_million_pairs) {
    tj_program *program = build(gradient_of_mean_pdist, INPUTS(sample_tensor("f32[4,2]")));
    if (current_back_end()->only_compiles)
        return;
    array *x = sample_array("f32[1449,3]");
    array *expected = array_new(TJ_F32, x->shape);
    const double step = 1e-6;
    const double pairs = 1449.0 * 1448 / 2;
    for (int64_t at = 0; at < x->count; at++) {
        double rise = distances_after_moving(x, at / 3, at % 3, step) -
                      distances_after_moving(x, at / 3, at % 3, -step);
        array_set_real(expected, at, rise / (2 * step) / pairs);
    }
    assert_close(replay(program, INPUTS(tensor_from_array(x, LAYOUT_CONTIGUOUS))), expected);
}

TEST(near_points_keep_their_distance) {
    tj_tensor *x = TENSOR("f32[3,2]", 4096, 4096, 4096.75, 4097, 4096, 4096);
    assert_equals(tj_pdist(x, 2), ARRAY("f32[3]", 1.25, 0, 1.25));
}

TEST(bad_arguments_are_refused) {
    tj_tensor *x = sample_tensor("f32[3,2]");
    assert_refused(tj_pdist(x, -1), TJ_INVALID, "pdist", "p must be 0 or more");
    assert_refused(tj_cdist(x, x, NAN), TJ_INVALID, "cdist", "p must be 0 or more");
    assert_refused(tj_pdist(sample_tensor("f32[3]"), 2), TJ_INVALID, "pdist", "a matrix");
    assert_refused(tj_pdist(sample_tensor("i64[3,2]"), 2), TJ_INVALID, "pdist", "float");
    assert_refused(tj_cdist(x, sample_tensor("f32[3,4]"), 2), TJ_INVALID, "rows of one length");
    assert_refused(tj_cdist(x, sample_tensor("f64[3,2]"), 2), TJ_INVALID, "must be float32");
    assert_refused(tj_cdist(sample_tensor("f32[2,1,1]"), sample_tensor("f32[3,1,1]"), 2),
                   TJ_INVALID, "do not broadcast");
}

int main(int argc, char **argv) {
    const op_case *const tables[] = {distance_cases};
    const struct CMUnitTest others[] = {
        cmocka_unit_test(gradients_at_ties_and_zero_distances_in_every_tiling),
        cmocka_unit_test(the_gradient_of_a_million_pairs),
        cmocka_unit_test(near_points_keep_their_distance),
        cmocka_unit_test(bad_arguments_are_refused),
    };
    return run_cases(tables, COUNT_OF(tables), others, COUNT_OF(others), argc, argv);
}
