/* A Fourier transform is linear, and its adjoint is the transform in the other direction. */
#include "tracer/gradient/gradient.h"
#include "tracer/ops/complex.h"

void fft_rule(const Step *step) {
    Op op = step->node.op;
    NodeId g = step->gradient;
    const Size *length = size_at(op == OP_RFFT ? step->node.args[0] : step->result, -1);
    if (op == OP_RFFT) {
        give(step, 0, unary(OP_REAL, fourier(OP_IFFT, g, length)));
    } else if (op == OP_IRFFT) {
        NodeId once = fourier(OP_RFFT, g, length);
        give(step, 0, where(has_conjugate_bin(once, length), binary(OP_ADD, once, once), once));
    } else {
        give(step, 0, fourier(op == OP_FFT ? OP_IFFT : OP_FFT, g, length));
    }
}
