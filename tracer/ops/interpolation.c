/* Interpolation, one dimension at a time: each result is a weighted sum of a few picked elements.
 * Source positions are computed in the arithmetic of PyTorch, since their rounding decides which
 * element is nearest. */
#include <math.h>

#include "tracer/ops/spatial.h"

typedef struct {
    int dim;
    const Size *length; /* of the result */
    double factor;      /* as the user gave it, or 0 */
    bool aligns_corners;
} Resizing;

/* How far the source moves with each step of the result. */
static NodeId step_of(NodeId x, const Resizing *resizing, tj_dtype dtype) {
    if (resizing->factor > 0 && !resizing->aligns_corners) {
        return constant(dtype, 1 / resizing->factor);
    }
    int64_t ends = resizing->aligns_corners;
    return binary(OP_DIV, size_as(dtype, size_plus(size_at(x, resizing->dim), -ends)),
                  size_as(dtype, size_at_least(size_plus(resizing->length, -ends), 1)));
}

static NodeId pick(NodeId x, int dim, NodeId index) {
    index = with_size(OP_MIN, with_number(OP_MAX, index, 0), size_plus(size_at(x, dim), -1));
    return index_select(x, dim, index);
}

static NodeId nearest(NodeId x, const Resizing *resizing, bool is_exact) {
    NodeId at = cast(iota(resizing->length, device_of(x)), TJ_F32);
    at = is_exact ? with_number(OP_ADD, at, 0.5) : at;
    return pick(x, resizing->dim, cast(binary(OP_MUL, at, step_of(x, resizing, TJ_F32)), TJ_I64));
}

static NodeId source_positions(NodeId x, const Resizing *resizing) {
    tj_dtype dtype = dtype_for_arithmetic(dtype_of(x));
    NodeId at = cast(iota(resizing->length, device_of(x)), dtype);
    NodeId step = step_of(x, resizing, dtype);
    if (resizing->aligns_corners) {
        return binary(OP_MUL, at, step);
    }
    return ternary(OP_FMA, with_number(OP_ADD, at, 0.5), step, constant(dtype, -0.5));
}

/* `weights` are those of the elements from `first` on. */
static NodeId blend(NodeId x, int dim, NodeId first, const NodeId *weights, int count) {
    NodeId sum = NO_NODE;
    for (int i = 0; i < count; i++) {
        NodeId element = widen(pick(x, dim, with_number(OP_ADD, cast(first, TJ_I64), i)));
        NodeId weight = along(weights[i], dim, rank_of(x));
        sum = i == 0 ? binary(OP_MUL, element, weight) : ternary(OP_FMA, element, weight, sum);
    }
    return sum;
}

/* As in PyTorch, a factor that is too near 1 to change the size moves nothing. */
static NodeId linear(NodeId x, const Resizing *resizing) {
    NodeId at = with_number(OP_MAX, source_positions(x, resizing), 0);
    if (resizing->factor > 1 && resizing->factor < 2) {
        NodeId keeps_size =
            with_size(OP_EQ, size_as(TJ_I64, resizing->length), size_at(x, resizing->dim));
        at = where(keeps_size, cast(iota(resizing->length, device_of(x)), dtype_of(at)), at);
    }
    NodeId first = unary(OP_FLOOR, at);
    NodeId beyond = binary(OP_SUB, at, first);
    return blend(x, resizing->dim, first, (NodeId[]){from_number(OP_SUB, 1, beyond), beyond}, 2);
}

/* The coefficients start with the highest power's. */
static NodeId cubic_polynomial(NodeId t, const double coefficients[4]) {
    NodeId sum = constant(dtype_of(t), coefficients[0]);
    for (int i = 1; i < 4; i++) {
        sum = ternary(OP_FMA, sum, t, constant(dtype_of(t), coefficients[i]));
    }
    return sum;
}

/* Keys's kernel with a = -0.75, for each of four elements, in the distance from the second. */
static NodeId cubic(NodeId x, const Resizing *resizing) {
    static const double KERNEL[4][4] = {
        {-0.75, 1.5, -0.75, 0}, {1.25, -2.25, 0, 1}, {-1.25, 1.5, 0.75, 0}, {0.75, -0.75, 0, 0}};
    NodeId at = source_positions(x, resizing);
    NodeId second = unary(OP_FLOOR, at);
    NodeId weights[4];
    for (int i = 0; i < 4; i++) {
        weights[i] = cubic_polynomial(binary(OP_SUB, at, second), KERNEL[i]);
    }
    return blend(x, resizing->dim, with_number(OP_SUB, second, 1), weights, 4);
}

typedef struct {
    int64_t numerator;
    int64_t denominator; /* 0 if there is none */
} Fraction;

/* The simplest fraction that rounds to the value, by its continued fraction. */
static Fraction fraction_of(double value) {
    const double largest = 1 << 30;
    double numerators[] = {0, 1};
    double denominators[] = {1, 0};
    for (double rest = value; numerators[1] / denominators[1] != value;) {
        double whole = floor(rest);
        double next[] = {whole * numerators[1] + numerators[0],
                         whole * denominators[1] + denominators[0]};
        if (!(next[0] <= largest && next[1] <= largest)) {
            return (Fraction){0, 0};
        }
        numerators[0] = numerators[1];
        denominators[0] = denominators[1];
        numerators[1] = next[0];
        denominators[1] = next[1];
        rest = 1 / (rest - whole);
    }
    return (Fraction){(int64_t)numerators[1], (int64_t)denominators[1]};
}

/* floor(size * factor), as double arithmetic gives it. A fraction gives the same, except that a
 * factor well below it, such as 0.29, may fall short where the product should be whole. */
static const Size *scaled_size(const Size *size, double factor) {
    Fraction fraction = fraction_of(factor);
    if (fraction.denominator > 0) {
        const Size *denominator = number_as_size(fraction.denominator);
        double shortfall = -fma(factor, (double)fraction.denominator, -(double)fraction.numerator);
        if (shortfall <= ldexp((double)fraction.numerator, -54) ||
            assume(size_mod(size, denominator), RELATION_NE, number_as_size(0))) {
            return size_div(size_times(size, fraction.numerator), denominator);
        }
    }
    assume_constant(size, size->example);
    return number_as_size((int64_t)fmin((double)size->example * factor, 0x1p62));
}

static Resizing resizing_along(const Arguments *in, int dim) {
    const Attributes *is = &in->call->is;
    int index = dim - FIRST_SPATIAL_DIM;
    int count = rank_of(in->x) - FIRST_SPATIAL_DIM;
    Resizing resizing = {.dim = dim, .aligns_corners = is->ints[1]};
    if (in->call->shape) {
        resizing.length = output_size_at(in, index, count, 1);
        return resizing;
    }
    if (is->ints[2] != 1 && is->ints[2] != count) {
        abandon(TJ_INVALID, "needs one scale factor, or one for each spatial dimension of %s",
                describe(in->x));
    }
    resizing.factor = double_of_bits(is->words[is->ints[2] == 1 ? 0 : index]);
    if (!(resizing.factor > 0 && resizing.factor < INFINITY)) {
        abandon(TJ_INVALID, "a scale factor must be positive and finite");
    }
    resizing.length = scaled_size(size_at(in->x, dim), resizing.factor);
    if (!assume_at_least(resizing.length, 1)) {
        abandon(TJ_INVALID, "the scale factor leaves nothing of dimension %d of %s", dim,
                describe(in->x));
    }
    return resizing;
}

static void check_mode(const Arguments *in, tj_interpolate_mode mode) {
    bool blends = mode == TJ_INTERPOLATE_LINEAR || mode == TJ_INTERPOLATE_CUBIC;
    if (mode < TJ_INTERPOLATE_NEAREST || mode > TJ_INTERPOLATE_AREA) {
        abandon(TJ_INVALID, "%d is no mode", (int)mode);
    }
    if (in->call->is.ints[1] && !blends) {
        abandon(TJ_INVALID, "only the linear and cubic modes can align corners");
    }
    if (blends) {
        require_float(in->x);
    }
}

/* The last dimension is picked from element by element, so it goes first, while an image that grows
 * is still small. */
static NodeId interpolate_body(const Arguments *in) {
    tj_interpolate_mode mode = (tj_interpolate_mode)in->call->is.ints[0];
    int count = rank_of(in->x) - FIRST_SPATIAL_DIM;
    if (count < 1 || count > MAX_SPATIAL_RANK) {
        abandon(TJ_INVALID, "needs an input of rank 3 to 5, but got shape %s", describe(in->x));
    }
    check_mode(in, mode);
    NodeId x = batched_input(in, count);
    Shape shape = shape_of(x);
    for (int d = shape.rank - 1; d >= FIRST_SPATIAL_DIM; d--) {
        Resizing resizing = resizing_along(in, d);
        shape.dims[d] = resizing.length;
        if (mode == TJ_INTERPOLATE_LINEAR || mode == TJ_INTERPOLATE_CUBIC) {
            x = (mode == TJ_INTERPOLATE_LINEAR ? linear : cubic)(x, &resizing);
        } else if (mode != TJ_INTERPOLATE_AREA) {
            x = nearest(x, &resizing, mode == TJ_INTERPOLATE_NEAREST_EXACT);
        }
    }
    return mode == TJ_INTERPOLATE_AREA ? adaptive_average(x, &shape) : cast(x, dtype_of(in->x));
}

tj_tensor *tj_interpolate(tj_tensor *x, tj_shape size, tj_interpolate_mode mode,
                          bool align_corners) {
    return dispatch(&(Call){"interpolate", interpolate_body, TENSORS(x), .shape = &size,
                            .is.ints = {mode, align_corners}});
}

tj_tensor *tj_interpolate_by(tj_tensor *x, const double *scale_factors, size_t count,
                             tj_interpolate_mode mode, bool align_corners) {
    int64_t factors[MAX_SPATIAL_RANK] = {0};
    count = scale_factors && count <= MAX_SPATIAL_RANK ? count : 0;
    for (size_t i = 0; i < count; i++) {
        factors[i] = bits_of_double(scale_factors[i]);
    }
    return dispatch(&(Call){"interpolate", interpolate_body, TENSORS(x),
                            .is.ints = {mode, align_corners, (int64_t)count}, .is.words = factors,
                            .is.word_count = MAX_SPATIAL_RANK});
}
