/* Distances between rows. */
#include "cases.h"

#include <math.h>

static double distance(const double *x, const double *y, int64_t length, double p) {
    double total = 0;
    for (int64_t k = 0; k < length; k++) {
        double size = fabs(x[k] - y[k]);
        if (isnan(size))
            return NAN;
        if (isinf(p))
            total = fmax(total, size);
        else
            total += p == 0 ? size > 0 : p == 2 ? size * size : pow(size, p);
    }
    return p == 0 || isinf(p) ? total : pow(total, 1 / p);
}

static void run_pdist(library_call *call) {
    call->out[0] = tj_pdist(call->in[0], call->args->reals[0]);
}

static void expect_pdist(naive_call *call) {
    const array *x = call->in[0];
    int64_t n = array_size(x, 0);
    int64_t d = array_size(x, 1);
    call->out[0] = array_new(x->dtype, EXTENTS(n * (n - 1) / 2));
    for (int64_t i = 0, at = 0; i < n; i++)
        for (int64_t j = i + 1; j < n; j++)
            array_set_real(call->out[0], at++,
                           distance(&x->real[i * d], &x->real[j * d], d, call->args->reals[0]));
}

static void run_cdist(library_call *call) {
    call->out[0] = tj_cdist(call->in[0], call->in[1], call->args->reals[0]);
}

/* The second operand has the batch of the first, or none. */
static void expect_cdist(naive_call *call) {
    const array *x = call->in[0];
    const array *y = call->in[1];
    int64_t n = array_size(x, -2);
    int64_t m = array_size(y, -2);
    int64_t d = array_size(x, -1);
    extents shape = x->shape;
    shape.dims[shape.rank - 1] = m;
    array *result = call->out[0] = array_new(x->dtype, shape);
    for (int64_t at = 0; at < result->count; at++) {
        int64_t other = (y->shape.rank > 2 ? at / m / n * m : 0) + at % m;
        array_set_real(
            result, at,
            distance(&x->real[at / m * d], &y->real[other * d], d, call->args->reals[0]));
    }
}

/* Short rows and long ones, in one block and in odd and even numbers of them, whole and in parts.
 */
#define POINTS "5x3 0x3 1x3 2x0 2x1 17x2 9x33 33x17 70x150"
#define MANY_POINTS POINTS " 130x3 260x5 200x128 130x700 3x70001 21x20000 900x17"
#define TWO_SETS "5x3x4x2 0x3x4x2 5x0x4x2 5x3x0x2 5x3x4x0 1x1x1x1 35x2x18x2 3x40x5x3"
#define MANY_SETS TWO_SETS " 130x9x260x2 70x300x130x2 2x9000x70x1 3x5x2x700"

#define P(value) CLOSE, .reals = {value}

const op_case distance_cases[] = {
    CASE_OF(pdist, "pdist_2", "f32[n,m]", MANY_POINTS, P(2)),
    CASE_OF(pdist, "pdist_1", "f32[n,m] transposed", POINTS, P(1)),
    CASE_OF(pdist, "pdist_0", "f32[n,m] ties", POINTS " 3x70001", P(0)),
    CASE_OF(pdist, "pdist_infinity", "f32[n,m] sprinkled", POINTS " 300x100", P(INFINITY)),
    CASE_OF(pdist, "pdist_3", "f32[n,m]", POINTS " 21x20000", P(3)),
    CASE_OF(pdist, "pdist_2", "bf16[n,m]", "5x3 33x17", P(2)),
    CASE_OF(cdist, "cdist_2", "f32[b,n,m]; f32[b,k,m]", MANY_SETS, P(2)),
    CASE_OF(cdist, "cdist_2.5", "f64[b,n,m]; f64[k,m] stepped", TWO_SETS, P(2.5)),
    END_OF_CASES,
};
