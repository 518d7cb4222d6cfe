/* Fourier transforms. The primitives work along the last dimension, and do not scale. */
#include <tracejit/signal.h>

#include <inttypes.h>

#include "ir/infer.h"
#include "tracer/ops/complex.h"
#include "tracer/ops/spatial.h"

static NodeId resized(NodeId x, const Size *length) {
    return pad(x, rank_of(x) - 1, number_as_size(0), length, constant(dtype_of(x), 0));
}

NodeId has_conjugate_bin(NodeId spectrum, const Size *length) {
    NodeId bins = iota(size_at(spectrum, -1), device_of(spectrum));
    NodeId is_below_half = binary(OP_LT, with_number(OP_MUL, bins, 2), size_as(TJ_I64, length));
    return binary(OP_AND, from_number(OP_LT, 0, bins), is_below_half);
}

NodeId fourier(Op op, NodeId x, const Size *length) {
    Node node = {.op = op, .args = &x, .arg_count = 1, .dim = rank_of(x) - 1};
    if (op != OP_IRFFT) {
        x = resized(x, length);
        return emit(node);
    }
    x = resized(x, spectrum_length(length));
    /* A bin that is its own conjugate is real. */
    Parts z = parts_of(x);
    x = from_parts(
        (Parts){z.re, where(has_conjugate_bin(x, length), z.im, constant(dtype_of(z.im), 0))});
    Shape shape = shape_of(x);
    shape.dims[node.dim] = length;
    node.shape = &shape;
    return emit(node);
}

static NodeId scaled(NodeId x, Op op, tj_fft_norm norm, const Size *length) {
    bool is_inverse = op == OP_IFFT || op == OP_IRFFT;
    if (norm == (is_inverse ? TJ_FFT_FORWARD : TJ_FFT_BACKWARD)) {
        return x;
    }
    NodeId divisor = size_as(TJ_F64, length);
    divisor = norm == TJ_FFT_ORTHO ? unary(OP_SQRT, divisor) : divisor;
    NodeId factor = cast(from_number(OP_DIV, 1, divisor), dtype_of_parts(dtype_of(x)));
    if (!dtype_is_complex(dtype_of(x))) {
        return binary(OP_MUL, x, factor);
    }
    Parts z = parts_of(x);
    return from_parts((Parts){binary(OP_MUL, z.re, factor), binary(OP_MUL, z.im, factor)});
}

static tj_dtype operand_dtype(Op op, NodeId x) {
    tj_dtype dtype = dtype_is_inexact(dtype_of(x)) ? dtype_of(x) : tj_get_default_dtype();
    if (dtype_is_narrow_float(dtype) || (op == OP_RFFT && dtype_is_complex(dtype))) {
        abandon(TJ_INVALID, "does not take %s", tj_dtype_name(dtype));
    }
    return op == OP_RFFT ? dtype : dtype_as_complex(dtype);
}

static NodeId fft_body(const Arguments *in) {
    Op op = (Op)in->call->is.ints[0];
    int64_t norm = in->call->is.ints[2];
    if (norm < TJ_FFT_BACKWARD || norm > TJ_FFT_ORTHO) {
        abandon(TJ_INVALID, "%" PRId64 " is not a tj_fft_norm", norm);
    }
    int last = rank_of(in->x) - 1;
    if (last < 0) {
        abandon(TJ_INVALID, "needs at least one dimension");
    }
    int dim = wrap_dim(in->call->is.ints[1], last + 1);
    const Size *own = size_at(in->x, dim);
    const Size *usual = op == OP_IRFFT ? size_times(size_plus(own, -1), 2) : own;
    const Size *length = in->call->size_count ? in->sizes[0] : usual;
    if (!assume_at_least(length, 1)) {
        abandon(TJ_INVALID, "the signal's length must be positive, but is %" PRId64,
                length->example);
    }
    NodeId x = transpose(cast(in->x, operand_dtype(op, in->x)), dim, last);
    /* Scaling joins the pass that irfft's operand takes anyway. */
    NodeId y = op == OP_IRFFT ? fourier(op, scaled(x, op, (tj_fft_norm)norm, length), length)
                              : scaled(fourier(op, x, length), op, (tj_fft_norm)norm, length);
    return dim == last ? y : unary(OP_CLONE, transpose(y, dim, last));
}

static tj_tensor *transform(Op op, tj_tensor *x, tj_size n, int dim, tj_fft_norm norm) {
    bool has_length = n.expression || n.value != -1;
    return dispatch(&(Call){op_info(op)->name, fft_body, TENSORS(x), .sizes = {n},
                            .size_count = has_length, .is.ints = {op, dim, norm}});
}

tj_tensor *tj_fft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm) {
    return transform(OP_FFT, x, n, dim, norm);
}

tj_tensor *tj_ifft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm) {
    return transform(OP_IFFT, x, n, dim, norm);
}

tj_tensor *tj_rfft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm) {
    return transform(OP_RFFT, x, n, dim, norm);
}

tj_tensor *tj_irfft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm) {
    return transform(OP_IRFFT, x, n, dim, norm);
}
