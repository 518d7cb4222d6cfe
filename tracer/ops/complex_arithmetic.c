/* The primitives, for complex operands. */
#include <math.h>

#include "tracer/ops/complex.h"

static _Noreturn void refuse(NodeId z) {
    abandon(TJ_INVALID, "does not take %s", tj_dtype_name(dtype_of(z)));
}

Parts parts_of(NodeId z) {
    return (Parts){unary(OP_REAL, z), unary(OP_IMAG, z)};
}

NodeId from_parts(Parts z) {
    return binary(OP_COMPLEX, z.re, z.im);
}

static Parts partwise(Op op, Parts a, Parts b) {
    return (Parts){binary(op, a.re, b.re), binary(op, a.im, b.im)};
}

/* Without fused multiply-add, so that z * conj(z) is real and a * b is b * a. */
Parts complex_times(Parts a, Parts b) {
    return (Parts){binary(OP_SUB, binary(OP_MUL, a.re, b.re), binary(OP_MUL, a.im, b.im)),
                   binary(OP_ADD, binary(OP_MUL, a.re, b.im), binary(OP_MUL, a.im, b.re))};
}

static Parts turned_where(NodeId condition, Parts z) {
    return (Parts){where(condition, z.im, z.re), where(condition, unary(OP_NEG, z.re), z.im)};
}

/* Smith's method, which squares nothing. Both operands are first turned by -i where that makes the
 * divisor's real part its larger. */
Parts complex_over(Parts a, Parts b) {
    NodeId is_steep = binary(OP_LT, unary(OP_ABS, b.re), unary(OP_ABS, b.im));
    a = turned_where(is_steep, a);
    b = turned_where(is_steep, b);
    NodeId is_zero = binary(OP_AND, with_number(OP_EQ, b.re, 0), with_number(OP_EQ, b.im, 0));
    NodeId slope = replace_where(is_zero, 0, binary(OP_DIV, b.im, b.re));
    NodeId divisor = replace_where(is_zero, 0, ternary(OP_FMA, b.im, slope, b.re));
    NodeId re = ternary(OP_FMA, a.im, slope, a.re);
    NodeId im = ternary(OP_FMA, unary(OP_NEG, a.re), slope, a.im);
    return (Parts){binary(OP_DIV, re, divisor), binary(OP_DIV, im, divisor)};
}

static NodeId sum_of_squares(NodeId a, NodeId b) {
    return ternary(OP_FMA, a, a, binary(OP_MUL, b, b));
}

NodeId scaled_magnitude(Parts z, NodeId *scale) {
    tj_dtype dtype = dtype_of(z.re);
    double limit = dtype == TJ_F32 ? 0x1p50 : 0x1p400;
    double factor = dtype == TJ_F32 ? 0x1p90 : 0x1p700;
    NodeId re = unary(OP_ABS, z.re);
    NodeId im = unary(OP_ABS, z.im);
    NodeId size = binary(OP_ADD, re, im);
    *scale = replace_where(with_number(OP_LT, size, 1 / limit), factor, constant(dtype, 1));
    *scale = replace_where(from_number(OP_LT, limit, size), 1 / factor, *scale);
    NodeId square = sum_of_squares(binary(OP_MUL, z.re, *scale), binary(OP_MUL, z.im, *scale));
    /* As in C, an infinite part outweighs a NaN. */
    NodeId is_infinite =
        binary(OP_OR, with_number(OP_EQ, re, INFINITY), with_number(OP_EQ, im, INFINITY));
    return replace_where(is_infinite, INFINITY, power_of_magnitude(square, 0.5));
}

NodeId complex_magnitude(Parts z) {
    NodeId scale;
    NodeId scaled = scaled_magnitude(z, &scale);
    return binary(OP_DIV, scaled, scale);
}

NodeId squared_magnitude(NodeId x) {
    if (!dtype_is_complex(dtype_of(x))) {
        return binary(OP_MUL, x, x);
    }
    Parts z = parts_of(x);
    return sum_of_squares(z.re, z.im);
}

NodeId complex_cast(NodeId x, tj_dtype dtype) {
    tj_dtype part = dtype_of_parts(dtype);
    if (!dtype_is_complex(dtype_of(x))) {
        return from_parts((Parts){cast(x, part), constant(part, 0)});
    }
    if (dtype == TJ_BOOL) {
        return with_number(OP_NE, x, 0);
    }
    Parts z = parts_of(x);
    if (part != dtype) {
        return from_parts((Parts){cast(z.re, part), cast(z.im, part)});
    }
    return unary(OP_CLONE, cast(z.re, dtype)); /* it is no view */
}

static NodeId of_two(Op op, NodeId first, NodeId second) {
    Parts a = parts_of(first);
    Parts b = parts_of(second);
    switch (op) {
    case OP_ADD:
    case OP_SUB:
        return from_parts(partwise(op, a, b));
    case OP_MUL:
        return from_parts(complex_times(a, b));
    case OP_DIV:
        return from_parts(complex_over(a, b));
    case OP_POW:
        return from_parts(complex_power(a, b));
    case OP_EQ:
    case OP_NE: {
        Parts answers = partwise(op, a, b);
        return binary(op == OP_EQ ? OP_AND : OP_OR, answers.re, answers.im);
    }
    default:
        refuse(first);
    }
}

NodeId complex_elementwise(Op op, const NodeId *operands, int count) {
    if (op == OP_FMA) {
        return binary(OP_ADD, binary(OP_MUL, operands[0], operands[1]), operands[2]);
    }
    if (count == 2) {
        return of_two(op, operands[0], operands[1]);
    }
    if (!has_complex_function(op_info(op)->name)) {
        refuse(operands[0]);
    }
    return complex_function(op_info(op)->name, operands[0]);
}

/* A reduction over `dims`, or a scan along `dim`. */
typedef struct {
    bool is_scan;
    uint32_t dims;
    int dim;
} Totals;

static NodeId sums(Totals how, NodeId x) {
    return how.is_scan ? scan(OP_CUMSUM, x, how.dim) : reduce(OP_SUM, x, how.dims);
}

static NodeId complex_sums(Totals how, NodeId x) {
    Parts z = parts_of(x);
    return from_parts((Parts){sums(how, z.re), sums(how, z.im)});
}

/* Multiplies the magnitudes and adds the angles, in float64. A zero has no angle, so a lone one is
 * multiplied in afterwards, which keeps its gradient. */
static NodeId complex_products(Totals how, NodeId x) {
    NodeId wide = cast(x, TJ_C128);
    NodeId is_zero = with_number(OP_EQ, wide, 0);
    Parts z = parts_of(replace_where(is_zero, 1, wide));
    NodeId size = complex_magnitude(z);
    size = how.is_scan ? scan(OP_CUMPROD, size, how.dim) : reduce(OP_PROD, size, how.dims);
    NodeId others = from_parts(complex_from_polar(size, sums(how, binary(OP_ATAN2, z.im, z.re))));

    NodeId zeros = sums(how, cast(is_zero, TJ_I64));
    NodeId lone = complex_sums(how, where(is_zero, wide, constant(TJ_C128, 0)));
    NodeId with_zeros =
        replace_where(from_number(OP_LT, 1, zeros), 0, binary(OP_MUL, others, lone));
    return cast(where(with_number(OP_EQ, zeros, 0), others, with_zeros), dtype_of(x));
}

NodeId complex_reduce(Op op, NodeId z, uint32_t dims) {
    if (op != OP_SUM && op != OP_PROD) {
        refuse(z);
    }
    return (op == OP_SUM ? complex_sums : complex_products)((Totals){.dims = dims}, z);
}

NodeId complex_scan(Op op, NodeId z, int dim) {
    return (op == OP_CUMSUM ? complex_sums : complex_products)((Totals){true, .dim = dim}, z);
}

NodeId complex_scatter(Indices indices, NodeId base, int dim, NodeId index, NodeId source,
                       Combine combine) {
    if (combine != COMBINE_ADD) {
        refuse(base);
    }
    Parts into = parts_of(base);
    Parts from = parts_of(source);
    return from_parts((Parts){scatter_assuming(indices, into.re, dim, index, from.re, combine),
                              scatter_assuming(indices, into.im, dim, index, from.im, combine)});
}
