/* Gradients at kinks, ties and special values, where finite differences say nothing. Each row is
 * the gradient of sum(f(x)) by x, as PyTorch 2.16 gives it. */
#include "support/folder.h"
#include "support/support.h"

#include <math.h>

enum {
    MOST_VALUES = 8
};

typedef struct {
    const char *name;
    tj_tensor *(*function)(tj_tensor *x);
    size_t count;
    double x[MOST_VALUES];
    double gradient[MOST_VALUES];
} convention;

#define FUNCTION(name, expression)                                                                 \
    static tj_tensor *name(tj_tensor *x) {                                                         \
        return expression;                                                                         \
    }

static tj_tensor *all(tj_tensor *x, double value) {
    return tj_full_like(x, value);
}

static tj_tensor *pairs(tj_tensor *x) {
    return tj_reshape(x, TJ_SHAPE(-1, 2));
}

static tj_tensor *sum_gradient(tj_tensor *y, tj_tensor *x) {
    tj_tensor *gradient;
    tj_grad(tj_sum_all(y), &x, 1, &gradient);
    return gradient;
}

FUNCTION(leaky_relu, tj_leaky_relu(x, 0.25))
FUNCTION(elu, tj_elu(x, 0.5))
FUNCTION(softplus, tj_softplus(x, 1, 20))
FUNCTION(logsigmoid_slope, sum_gradient(tj_logsigmoid(x), x))
FUNCTION(maximum_with_2, tj_maximum(x, all(x, 2)))
FUNCTION(minimum_with_2, tj_minimum(all(x, 2), x))
FUNCTION(clamp_by_numbers, tj_clamp(x, 1, 3))
FUNCTION(clamp_from_below, tj_clamp(x, 1, TJ_NONE))
FUNCTION(clamp_from_above, tj_clamp(x, TJ_NONE, 1))
FUNCTION(clamp_by_crossed_numbers, tj_clamp(x, 3, 1))
FUNCTION(clamp_by_tensors, tj_clamp(x, all(x, 1), all(x, 3)))
FUNCTION(clamp_by_equal_tensors, tj_clamp(x, all(x, 1), all(x, 1)))
FUNCTION(lower_bound, tj_clamp(all(x, 1), x, all(x, 3)))
FUNCTION(upper_bound, tj_clamp(all(x, 2), all(x, 1), x))
FUNCTION(amax_of_pairs, tj_amax(pairs(x), 1, false))
FUNCTION(prod_of_pairs, tj_prod(pairs(x), 1, false))
FUNCTION(prod_slope, sum_gradient(tj_prod_all(x), x))
FUNCTION(prod_curvature, sum_gradient(prod_slope(x), x))
FUNCTION(scattered_prod, tj_scatter_reduce(tj_ones_like(x), 0, tj_zeros_like(tj_cast(x, TJ_I64)), x,
                                           TJ_SCATTER_PROD, true))
FUNCTION(scattered_prod_slope, sum_gradient(scattered_prod(x), x))
FUNCTION(cumprod, tj_cumprod(x, 0))
FUNCTION(cumprod_slope, sum_gradient(cumprod(x), x))
FUNCTION(power_0, tj_pow(x, 0))
FUNCTION(power_minus_2, tj_pow(x, -2))
FUNCTION(power_2_5, tj_pow(x, 2.5))
FUNCTION(power_of_0, tj_pow(0, x))
FUNCTION(dividing_0, tj_div(all(x, 0), x))
FUNCTION(atan2_over_0, tj_atan2(all(x, 0), x))
FUNCTION(remainder_of_minus_7, tj_remainder(all(x, -7), x))
FUNCTION(floor_divide_into_7, tj_floor_divide(all(x, 7), x))
FUNCTION(logsumexp_of_pairs, tj_logsumexp(pairs(x), 1, false))
FUNCTION(first_of_softmax, tj_narrow(tj_softmax(pairs(x), 1), 1, 0, 1))
FUNCTION(root_where_positive, tj_where(tj_gt(x, 0), tj_sqrt(x), 0.0))
FUNCTION(times_own_integer, tj_mul(x, tj_cast(tj_cast(x, TJ_I32), TJ_F32)))
FUNCTION(through_half, tj_mul(tj_cast(tj_cast(x, TJ_F16), TJ_F32), 0.1))
FUNCTION(hardshrink, tj_hardshrink(x, 0.5))
FUNCTION(softshrink, tj_softshrink(x, 0.5))
FUNCTION(prelu_slope, tj_prelu(TENSOR("f32[3]", -2, 0, INFINITY), tj_amax_all(x)))
FUNCTION(cumprod_of_triples, tj_cumprod(tj_reshape(x, TJ_SHAPE(-1, 3)), 1))
FUNCTION(std_of_pairs, tj_std(pairs(x), 1, 0, false))
FUNCTION(length_of_pairs, tj_vector_norm(pairs(x), 2, 1, false))
FUNCTION(half_norm_of_pairs, tj_vector_norm(pairs(x), 0.5, 1, false))
FUNCTION(times_detached, tj_mul(x, tj_detach(x)))

static tj_tensor *max_of_pairs(tj_tensor *x) {
    tj_tensor *values;
    tj_max(pairs(x), 1, false, &values, NULL);
    return values;
}

#define LIST(...) __VA_ARGS__
#define ROW(function, x, gradient)                                                                 \
    {                                                                                              \
        #function, function, COUNT_OF(((double[]){LIST x})), {LIST x}, {                           \
            LIST gradient                                                                          \
        }                                                                                          \
    }
#define INF INFINITY

static const convention CONVENTIONS[] = {
    ROW(tj_relu, (-INF, -1, -0.0, 0, 1, INF, NAN), (0, 0, 0, 0, 1, 1, 1)),
    ROW(tj_abs, (-INF, -3, -0.0, 0, 3, NAN), (-1, -1, 0, 0, 1, 0)),
    ROW(tj_sign, (-3, 0, 3, NAN), (0, 0, 0, 0)),
    ROW(tj_floor, (-3, 0.5, INF, NAN), (0, 0, 0, 0)),
    ROW(tj_sqrt, (-1, -0.0, 0, INF), (NAN, -INF, INF, 0)),
    ROW(tj_rsqrt, (0, 4, INF), (-INF, -0.0625, 0)),
    ROW(tj_reciprocal, (0, 2, INF), (-INF, -0.25, 0)),
    ROW(leaky_relu, (-INF, 0, 3, INF, NAN), (0.25, 0.25, 1, 1, 0.25)),
    ROW(elu, (-INF, -3, 0, 200, INF), (0, 0.0248935334, 0.5, 1, 1)),
    ROW(tj_hardsigmoid, (-INF, -3, 0, 3, INF, NAN), (0, 0, 0.166666672, 0, 0, 0)),
    ROW(tj_hardswish, (-INF, -3, 0, 3, INF), (0, 0, 0.5, 1, 1)),
    ROW(tj_sigmoid, (-INF, -200, 0, 200, INF, NAN), (0, 0, 0.25, 0, 0, NAN)),
    ROW(tj_logsigmoid, (-INF, -200, 0, 200, INF), (1, 1, 0.5, 0, 0)),
    ROW(logsigmoid_slope, (-200, 0, 200), (0, -0.25, 0)),
    ROW(tj_silu, (-200, -3, 0, 200), (0, -0.088104099, 0.5, 1)),
    ROW(tj_mish, (-200, -3, 0, 200), (0, -0.0933931246, 0.6, 1)),
    ROW(softplus, (-INF, -200, 0, 200, INF), (0, 0, 0.5, 1, 1)),
    ROW(tj_gelu, (-200, 0, 200), (0, 0.5, 1)),
    ROW(tj_gelu_tanh, (-200, 0, 200), (0, 0.5, 1)),
    ROW(tj_tanh, (-INF, 0, 200), (0, 1, 0)),

    ROW(maximum_with_2, (1, 2, 3, NAN), (0, 0.5, 1, 1)),
    ROW(minimum_with_2, (1, 2, 3, NAN), (1, 0.5, 0, 1)),
    ROW(clamp_by_numbers, (0, 1, 2, 3, 4, NAN), (0, 0, 1, 0, 0, 0)),
    ROW(clamp_from_below, (0, 1, 2, INF, NAN), (0, 0, 1, 1, 0)),
    ROW(clamp_from_above, (-INF, 0, 1, 2, NAN), (1, 1, 0, 0, 0)),
    ROW(clamp_by_crossed_numbers, (0, 1, 2, 3, 4), (0, 0, 0, 0, 0)),
    ROW(clamp_by_tensors, (0, 1, 2, 3, 4, NAN), (0, 0.5, 1, 0.5, 0, 1)),
    ROW(clamp_by_equal_tensors, (0, 1, 2), (0, 1, 0)),
    ROW(lower_bound, (0, 1, 2, 3, 4), (0, 0.5, 1, 1, 0)),
    ROW(upper_bound, (0, 1, 1.5, 2, 3), (1, 1, 1, 0.5, 0)),
    ROW(amax_of_pairs, (1, 3, 3, 3, 1, NAN, -INF, -INF), (0, 1, 0.5, 0.5, NAN, NAN, 0.5, 0.5)),
    ROW(tj_amin_all, (1, 2, 1, 1, 1), (0.25, 0, 0.25, 0.25, 0.25)),

    ROW(prod_of_pairs, (2, 3, 0, 4, 0, 0), (3, 2, 4, 0, 0, 0)),
    ROW(prod_slope, (2, 0, 4), (4, 6, 2)),
    ROW(prod_slope, (0, 0, 4), (4, 4, 0)),
    ROW(prod_curvature, (0, 0, 0), (2, 2, 2)),
    ROW(scattered_prod, (2, 0, 4), (0, 8, 0)),
    ROW(scattered_prod_slope, (2, 0, 4), (4, 6, 2)),
    ROW(scattered_prod_slope, (0, 0, 4), (4, 4, 0)),
    ROW(cumprod, (2, 0, 4, 0), (1, 10, 0, 0)),
    ROW(cumprod_slope, (2, 0, 4, 0), (5, 15, 2, 8)),
    ROW(power_0, (-3, 0, INF, NAN), (0, 0, 0, 0)),
    ROW(power_minus_2, (-0.0, 0, 2, INF), (INF, -INF, -0.25, 0)),
    ROW(power_2_5, (-3, 0, 4), (NAN, 0, 20)),
    ROW(power_of_0, (-3, 0, 3), (-INF, 0, 0)),
    ROW(dividing_0, (1e-40, 2, 0), (0, 0, NAN)),
    ROW(atan2_over_0, (0, 1), (0, 0)),
    ROW(remainder_of_minus_7, (2, -2), (4, -3)),
    ROW(floor_divide_into_7, (2, 0), (0, 0)),

    ROW(logsumexp_of_pairs, (-INF, 1, 1000, 1000, -INF, -INF), (0, 1, 0.5, 0.5, NAN, NAN)),
    ROW(first_of_softmax, (-INF, 1, 1000, 1000), (0, 0, 0.25, -0.25)),
    ROW(root_where_positive, (-1, 4), (NAN, 0.25)),
    ROW(times_own_integer, (2.5, -1.5), (2, -1)),
    ROW(through_half, (1, 2), (0.0999755859, 0.0999755859)),
    ROW(times_detached, (3), (3)),

    ROW(tj_relu6, (-1, 0, 3, 6, NAN), (0, 0, 1, 0, 0)),
    ROW(hardshrink, (-1, -0.5, 0, 0.5, NAN), (1, 0, 0, 0, 0)),
    ROW(softshrink, (-1, -0.5, 0, 0.5, NAN), (1, 0, 0, 0, 0)),
    ROW(tj_selu, (-INF, 0, INF), (0, 1.75809932, 1.05070102)),
    ROW(prelu_slope, (0.25), (-2)),
    ROW(tj_asinh, (-1e30, 0, 1e30, INF), (0, 1, 0, 0)),
    ROW(tj_acosh, (-2, 1, INF), (0.577350259, INF, 0)),
    ROW(tj_atanh, (-1, 0, 1, 2), (INF, 1, INF, -0.333333343)),
    ROW(cumprod_of_triples, (2, 0, 3, 0, 4, 0), (1, 8, 0, 5, 0, 0)),
    ROW(std_of_pairs, (3, 3, 1, 2), (0, 0, -0.5, 0.5)),
    ROW(length_of_pairs, (0, 0, 3, -4), (0, 0, 0.6, -0.8)),
    ROW(half_norm_of_pairs, (0, 0, 0, 4), (0, 0, 0, 1)),
    ROW(max_of_pairs, (3, 3, 1, NAN), (1, 0, 0, 1)),
};

MODEL(gradient_of_sum) {
    const convention *row = user;
    out[0] = sum_gradient(row->function(in[0]), in[0]);
}

static void test_row(void **state) {
    const convention *row = *state;
    const char *type = formatted("f32[%zu]", row->count);
    tj_program *program =
        build_program(gradient_of_sum, *state, INPUTS(sample_tensor("f32[12]")), 1);
    if (!current_back_end()->only_compiles) {
        tj_tensor *x =
            tensor_from_array(literal_array(type, row->x, row->count), LAYOUT_CONTIGUOUS);
        assert_close(replay(program, INPUTS(x)), literal_array(type, row->gradient, row->count));
    }
}

int main(int argc, char **argv) {
    struct CMUnitTest tests[COUNT_OF(CONVENTIONS)];
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const convention *row = &CONVENTIONS[i];
        tests[i] = (struct CMUnitTest){row->name, test_row, .initial_state = (void *)row};
    }
    return run_suite(tests, COUNT_OF(tests), argc, argv);
}
