#include "arithmetic.h"

#include <float.h>
#include <math.h>
#include <string.h>

Formula formula_of(Accuracy accuracy) {
    bool scales = strcmp(accuracy.name, "mul") == 0 || strcmp(accuracy.name, "div") == 0;
    return (Formula){accuracy, naive_real_form_of(accuracy.name), scales};
}

static double evaluate(const Formula *formula, const double *x) {
    return formula->real.unary ? formula->real.unary(x[0]) : formula->real.binary(x[0], x[1]);
}

static bool has_two_bounds(Element x) {
    return x.low < x.high || !signbit(x.low) != !signbit(x.high);
}

typedef struct {
    double at[4][2];
    int count;
} Corners;

static Corners corners_of(Element a, Element b) {
    Corners corners = {.count = 0};
    for (int i = 0; i <= has_two_bounds(a); i++) {
        for (int j = 0; j <= has_two_bounds(b); j++) {
            corners.at[corners.count][0] = i ? a.high : a.low;
            corners.at[corners.count++][1] = j ? b.high : b.low;
        }
    }
    return corners;
}

static Element range_of(const Formula *formula, Element a, Element b) {
    Corners corners = corners_of(a, b);
    Element y = exact_real(evaluate(formula, corners.at[0]));
    for (int i = 1; i < corners.count; i++)
        y = covering(y, evaluate(formula, corners.at[i]));
    y.is_unknown |= a.is_unknown || b.is_unknown;
    y.is_reordered = a.is_reordered || b.is_reordered;
    if (corners.count == 1)
        return y;

    Element divisor = formula->real.unary ? a : b;
    bool has_pole = formula->is.behaviour == DIVIDES && divisor.low <= 0 && divisor.high >= 0;
    bool hides_zero = (a.low < 0 && a.high > 0) || (b.low < 0 && b.high > 0);
    y.is_unknown |= has_pole || formula->is.behaviour == JUMPS || (hides_zero && !is_bounded(y));
    if (formula->is.behaviour == TURNS)
        y = widened(y, (a.high - a.low) * (2 + 2 * magnitude_of(a)));
    return y;
}

/* A function that turns may get a small result by cancelling, as gelu does. */
static Element with_error(const Accuracy *is, Element y, Element a, tj_dtype dtype) {
    double relative = is->ulps * epsilon_of(working_dtype(dtype));
    if (is->behaviour == TURNS)
        return widened(y, relative * (magnitude_of(y) + magnitude_of(a)) + FLT_MIN);
    if (!is_bounded(y) || magnitude_of(y) == 0)
        return with_either_zero(y);
    Element result = widened(y, relative * magnitude_of(y) + FLT_MIN);
    result.low = y.low > 0 && result.low < 0 ? -0.0 : result.low;
    return result;
}

static Element regrouped(Element y, double operands, tj_dtype dtype) {
    return widened(y, 2 * epsilon_of(dtype) * (magnitude_of(y) + operands) +
                          (dtype == TJ_F16 ? 0x1p-24 : FLT_MIN));
}

/* A mask's -infinity stays exact. An extreme scale may overflow the weight that it moves into. */
static Element regrouped_result(const Formula *formula, Element y, Element a, Element b,
                                tj_dtype dtype) {
    double operands = magnitude_of(a) + magnitude_of(b);
    if (!formula->scales && (a.high == -INFINITY || b.high == -INFINITY))
        return y;
    bool divides_by_little = formula->is.behaviour == DIVIDES && magnitude_of(b) < 1e-15;
    y.is_unknown |= formula->scales && (operands > 1e15 || divides_by_little);
    return regrouped(y, operands, dtype);
}

/* Differences to either side of each corner: at a kink they cover whatever convention holds. */
static Slope slope_of(const Formula *formula, Element a, Element b, int operand, tj_dtype dtype) {
    Corners corners = corners_of(a, b);
    double least = INFINITY;
    double most = -INFINITY;
    bool is_tame = is_bounded(a) && is_bounded(b) && formula->is.behaviour != JUMPS;
    if (formula->is.behaviour == DIVIDES) /* its rule may overflow on the way */
        is_tame &= magnitude_of(formula->real.unary ? a : b) > 1e-12;
    for (int i = 0; i < 2 * corners.count; i++) {
        double x[] = {corners.at[i / 2][0], corners.at[i / 2][1]};
        double from = x[operand];
        double here = evaluate(formula, x);
        x[operand] += (from == 0 ? 1e-7 : 1e-6 * from) * (i % 2 ? -1 : 1);
        double slope = (evaluate(formula, x) - here) / (x[operand] - from);
        double noise = 4 * DBL_EPSILON * (fabs(here) + fabs(from)) / fabs(x[operand] - from);
        is_tame &= fabs(slope) < 1e12 && fabs(here) < 1e12;
        least = fmin(least, slope - noise);
        most = fmax(most, slope + noise);
    }
    Slope slope = {(least + most) / 2, is_tame ? (most - least) / 2 : INFINITY};
    if (formula->is.ulps > 0) /* its rule may cancel, as 1 - y * y does for tanh */
        slope.error += 8 * epsilon_of(dtype) * (1 + fabs(slope.value)) + (a.high - a.low);
    return slope;
}

Element apply_formula(const Arithmetic *arithmetic, const Formula *formula, Element a, Element b,
                      tj_dtype dtype) {
    b = formula->real.unary ? exact_real(0) : b;
    Element y = range_of(formula, a, b);
    if (formula->is.ulps > 0)
        y = with_error(&formula->is, y, a, dtype);
    if (formula->is.has_either_zero)
        y = with_either_zero(y);
    if (arithmetic->may_regroup && y.is_reordered)
        y = regrouped_result(formula, y, a, b, dtype);

    Element operands[] = {a, b};
    for (int i = 0; i < 2; i++) {
        Slope slope = {0, y.is_unknown ? INFINITY : 0};
        if (operands[i].node && !y.is_unknown && formula->is.behaviour != STEPS)
            slope = slope_of(formula, a, b, i, dtype);
        tape_link(arithmetic->tape, &y.node, dtype, operands[i], slope);
    }
    return rounded(y, dtype);
}

static Element truncated(Element x, tj_dtype to) {
    if (to == TJ_BOOL) {
        Element truth = exact_integer(x.low != 0, to);
        truth.is_unknown = !is_exact(x) && x.low <= 0 && x.high >= 0;
        return truth;
    }
    if (!(magnitude_of(x) < 0x1p31) || trunc(x.low) != trunc(x.high))
        return (Element){.is_unknown = true};
    return exact_integer((int64_t)x.low, to);
}

Element convert_element(const Arithmetic *arithmetic, Element x, tj_dtype from, tj_dtype to) {
    if (from == to)
        return x;
    Element y = x;
    if (!is_floating(to))
        y = is_floating(from) ? truncated(x, to) : exact_integer(x.integer, to);
    else if (!is_floating(from))
        y = exact_real(to == TJ_F64 ? (double)x.integer : (double)(float)x.integer);
    else if (arithmetic->may_regroup && x.is_reordered && is_bounded(x))
        y = regrouped(x, 0, to);
    y.is_unknown |= x.is_unknown;
    y.is_reordered = x.is_reordered;
    y.node = 0;
    tape_link(arithmetic->tape, &y.node, to, x, UNIT_SLOPE);
    return is_floating(to) ? rounded(y, to) : y;
}

/* Small multiples of 1/256 add up exactly in any order. */
static void add_bounds(Total *total, Element term) {
    total->count++;
    total->flags.is_unknown |= !is_bounded(term);
    total->flags.is_reordered |= term.is_reordered;
    total->flags.integer = (int64_t)((uint64_t)total->flags.integer + (uint64_t)term.integer);
    if (total->flags.is_unknown)
        return;
    total->low += term.low;
    total->high += term.high;
    total->magnitude += magnitude_of(term);
    total->is_inexact = total->is_inexact || total->magnitude >= 0x1p16 || term.low != term.high ||
                        term.low * 256 != (int32_t)(term.low * 256);
}

void add_term(Total *total, Element term) {
    add_bounds(total, term);
    tape_link(total->arithmetic->tape, &total->flags.node, total->dtype, term, UNIT_SLOPE);
}

static Slope as_slope(Element x) {
    return (Slope){(x.low + x.high) / 2, is_bounded(x) ? (x.high - x.low) / 2 : INFINITY};
}

void add_product(Total *total, Element a, Element b) {
    Element product = exact_real(a.low * b.low);
    if (a.low != a.high || b.low != b.high)
        product =
            covering(covering(covering(product, a.low * b.high), a.high * b.low), a.high * b.high);
    product.integer = (int64_t)((uint64_t)a.integer * (uint64_t)b.integer);
    product.is_unknown |= a.is_unknown || b.is_unknown;
    product.is_reordered = a.is_reordered || b.is_reordered;
    /* A product of wider factors may have been rounded, which a fused multiply-add does not do. */
    total->is_inexact |= (float)a.low != a.low || (float)b.low != b.low;
    add_bounds(total, product);
    if (a.node || b.node) {
        tape_link(total->arithmetic->tape, &total->flags.node, total->dtype, a, as_slope(b));
        tape_link(total->arithmetic->tape, &total->flags.node, total->dtype, b, as_slope(a));
    }
}

Element total_so_far(const Total *total) {
    Element sum = exact_integer(total->flags.integer, total->dtype);
    sum.is_unknown = total->flags.is_unknown;
    sum.is_reordered = total->flags.is_reordered;
    if (!is_floating(total->dtype))
        return sum;

    sum.low = (double)total->low;
    sum.high = (double)total->high;
    sum.is_reordered = true;
    sum.is_unknown |= total->magnitude > 1e37;
    double relative = summing_error(total->count + 1, total->dtype, total->is_by_index);
    double error = relative * total->magnitude + FLT_MIN;
    sum = widened(sum, total->is_inexact ? error : 0);
    if (total->arithmetic->may_regroup)
        sum = regrouped(sum, total->magnitude, total->dtype);
    tape_link(total->arithmetic->tape, &sum.node, total->dtype, total->flags, UNIT_SLOPE);
    return rounded(sum, total->dtype);
}
