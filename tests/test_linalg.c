/* eigh and lstsq, held to the equations that define their results. */
#include "support/folder.h"
#include "support/support.h"

#include <math.h>

static tj_tensor *on_device(const array *values) {
    return tensor_from_array(values, LAYOUT_STEPPED);
}

static array *product(array *a, array *b) {
    return naive_matmul(naive_cast(a, TJ_F64), naive_cast(b, TJ_F64));
}

static array *flipped(const array *a) {
    return naive_transpose(a, -2, -1);
}

static void assert_agree(array *a, array *b, tj_dtype dtype) {
    assert_int_equal(a->count, b->count);
    for (int64_t i = 0; i < a->count; i++)
        if (!(fabs(a->real[i] - b->real[i]) < (dtype == TJ_F32 ? 5e-3 : 1e-9)))
            fail_msg("element %lld is %g, not %g", (long long)i, a->real[i], b->real[i]);
}

MODEL(eigen) {
    tj_eigh(in[0], false, &out[0], &out[1]);
    out[2] = tj_eigvalsh(tj_transpose(in[0], -2, -1), true);
}

static void check_eigen(tj_program *program, array *x) {
    int64_t n = array_size(x, -1);
    array *symmetric = naive_cast(x, TJ_F64);
    array *identity = array_new(TJ_F64, x->shape);
    array *lower = naive_cast(x, x->dtype);
    for (int64_t at = 0; at < x->count; at++) {
        int64_t i = at / n % n;
        int64_t j = at % n;
        identity->real[at] = i == j;
        if (j > i) {
            symmetric->real[at] = x->real[at + (j - i) * (n - 1)];
            lower->real[at] = NAN;
        }
    }
    tj_tensor *input = on_device(lower);
    tj_tensor *found[3];
    assert_ok(tj_run(program, &input, 1, found, 3));
    array *values = array_from_tensor(found[0]);
    array *vectors = array_from_tensor(found[1]);
    assert_agree(product(symmetric, vectors), naive_mul(vectors, naive_unsqueeze(values, 1)),
                 x->dtype);
    assert_agree(product(flipped(vectors), vectors), identity, x->dtype);
    assert_agree(array_from_tensor(found[2]), values, x->dtype);
    for (int64_t at = 0; at < values->count; at++)
        assert_true(at % n == 0 || values->real[at - 1] <= values->real[at]);
}

TEST(eigenvectors_of_one_triangle_at_any_size) {
    static const char *const SHAPES[] = {"[2,3,3]", "[1,1,1]",   "[0,4,4]",
                                         "[2,0,0]", "[3,70,70]", "[4100,2,2]"};
    for (int wide = 0; wide < 2; wide++) {
        const char *dtype = wide ? "f64" : "f32";
        tj_program *program =
            build_program(eigen, NULL, INPUTS(sample_tensor(formatted("%s[2,3,3]", dtype))), 3);
        for (size_t i = 0; i < COUNT_OF(SHAPES); i++)
            check_eigen(program, sample_array(formatted("%s%s", dtype, SHAPES[i])));
    }
}

TEST(known_eigenvalues) {
    tj_tensor *values = NULL;
    assert_ok(tj_eigh(TENSOR("f32[2,2]", 2, 1, 99, 2), true, &values, NULL));
    assert_close(values, ARRAY("f32[2]", 1, 3));
}

MODEL(solve) {
    tj_lstsq(in[0], in[1], -1, &out[0], &out[1], &out[2], &out[3]);
}

/* The error is at right angles to a's columns, and squared singular values add up to a's squares.
 */
static void check_solution(tj_program *program, array *a, array *b) {
    tj_tensor *inputs[] = {on_device(a), on_device(b)};
    tj_tensor *found[4];
    assert_ok(tj_run(program, inputs, 2, found, 4));
    array *fitted = product(a, array_from_tensor(found[0]));
    array *error = naive_sub(fitted, b);
    array *values = array_from_tensor(found[3]);
    array *ranks = array_from_tensor(found[2]);
    assert_agree(product(flipped(a), fitted), product(flipped(a), b), a->dtype);
    assert_agree(array_from_tensor(found[1]),
                 naive_reduce("sum", naive_mul(error, error), TJ_DIMS(1), false), a->dtype);
    assert_agree(naive_reduce("sum", naive_mul(values, values), TJ_DIMS(1), false),
                 naive_reduce("sum", naive_mul(a, a), TJ_DIMS(1, 2), false), a->dtype);
    for (int64_t i = 0; i < ranks->count; i++)
        assert_int_equal(ranks->integer[i],
                         fmin((double)array_size(a, 1), (double)array_size(a, 2)));
}

TEST(one_trace_solves_tall_square_and_wide_systems) {
    for (int wide = 0; wide < 2; wide++) {
        const char *operands = wide ? "f64[b,n,m]; f64[b,n,k]" : "f32[b,n,m]; f32[b,n,k]";
        const char *sizes =
            "5x3x4x2 3x5x2x2 4x4x1x3 1x1x1x1 40x9x2x1 7x33x2x1 0x3x2x2 3x0x2x2 3x2x0x1 3x2x2x0";
        tj_program *program = NULL;
        size_point point;
        while (next_size_point(&sizes, &point)) {
            operand_list given = make_operands(operands, &point, LAYOUT_CONTIGUOUS);
            array *a = given.items[0].values;
            array *b = given.items[1].values;
            program = program ? program
                              : build_program(solve, NULL, INPUTS(on_device(a), on_device(b)), 4);
            check_solution(program, a, b);
        }
    }
}

TEST(a_deficient_rank_gives_the_shortest_solution) {
    tj_tensor *x = NULL;
    tj_tensor *rank = NULL;
    assert_ok(tj_lstsq(TENSOR("f64[3,2]", 1, 2, 1, 2, 1, 2), TENSOR("f64[3]", 4, 5, 6), -1, &x,
                       NULL, &rank, NULL));
    assert_close(x, ARRAY("f64[2]", 1, 2));
    assert_equals(rank, ARRAY("i64[]", 1));
    assert_ok(tj_lstsq(TENSOR("f64[2,2]", 1, 0, 0, 0.01), TENSOR("f64[2]", 3, 1), 0.1, &x, NULL,
                       NULL, NULL));
    assert_close(x, ARRAY("f64[2]", 3, 0));
}

TEST(what_cannot_converge_is_an_error_with_no_results) {
    tj_tensor *good = TENSOR("f32[2,2]", 2, 0, 0, 1);
    tj_tensor *values = good;
    tj_tensor *vectors = good;
    assert_status(tj_eigh(TENSOR("f32[2,2]", 1, 0, NAN, 1), false, &values, &vectors), TJ_INVALID,
                  "eigh", "cannot converge");
    assert_true(!values && !vectors);
    assert_status(
        tj_lstsq(TENSOR("f32[2,2]", 1, INFINITY, 0, 1), good, -1, &values, NULL, NULL, NULL),
        TJ_INVALID, "lstsq", "cannot converge");
    assert_close(tj_eigvalsh(good, false), ARRAY("f32[2]", 1, 2));
}

MODEL(gradient_of_eigenvalues) {
    tj_grad(tj_sum_all(tj_eigvalsh(in[0], false)), in, 1, out);
}

TEST(gradients_and_bad_arguments_are_refused_by_name) {
    tj_tensor *x = sample_tensor("f32[2,2]");
    tj_tensor *tall = sample_tensor("f32[3,2]");
    assert_refused(tj_trace(gradient_of_eigenvalues, NULL, &x, 1, 1), TJ_UNSUPPORTED,
                   "eigvalsh has no gradient");
    assert_refused(tj_eigvalsh(tall, false), TJ_INVALID, "eigvalsh", "square");
    assert_refused(tj_eigvalsh(sample_tensor("f32[3]"), false), TJ_INVALID, "needs matrices");
    assert_refused(tj_eigvalsh(sample_tensor("f16[2,2]"), false), TJ_INVALID, "float32 or float64");
    assert_status(tj_lstsq(tall, x, -1, NULL, NULL, NULL, NULL), TJ_INVALID, "lstsq",
                  "does not fit");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eigenvectors_of_one_triangle_at_any_size),
        cmocka_unit_test(known_eigenvalues),
        cmocka_unit_test(one_trace_solves_tall_square_and_wide_systems),
        cmocka_unit_test(a_deficient_rank_gives_the_shortest_solution),
        cmocka_unit_test(what_cannot_converge_is_an_error_with_no_results),
        cmocka_unit_test(gradients_and_bad_arguments_are_refused_by_name),
    };
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
