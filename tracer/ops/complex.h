/* A graph only moves complex numbers, takes them apart and puts them together. Arithmetic is traced
 * on the two parts, so it fuses, vectorises and differentiates as real arithmetic does. */
#pragma once

#include "tracer/ops/build.h"

typedef struct {
    NodeId re;
    NodeId im;
} Parts;

/* ---- complex_arithmetic.c */

Parts parts_of(NodeId z);
NodeId from_parts(Parts z);
Parts complex_times(Parts a, Parts b);
Parts complex_over(Parts a, Parts b);
/* |z| times `scale`, a power of 4 that keeps the squares of the parts within range. */
NodeId scaled_magnitude(Parts z, NodeId *scale);
NodeId complex_magnitude(Parts z);
/* For real and complex x. */
NodeId squared_magnitude(NodeId x);

/* What the vocabulary of build.h does with complex operands. */
NodeId complex_cast(NodeId x, tj_dtype dtype);
NodeId complex_elementwise(Op op, const NodeId *operands, int count);
NodeId complex_reduce(Op op, NodeId z, uint32_t dims);
NodeId complex_scan(Op op, NodeId z, int dim);
NodeId complex_scatter(Indices indices, NodeId base, int dim, NodeId index, NodeId source,
                       Combine combine);

/* ---- complex_functions.c: functions of one number, by the name of the op or the primitive. */

bool has_complex_function(const char *name);
NodeId complex_function(const char *name, NodeId z);
Parts complex_power(Parts base, Parts exponent);
Parts complex_from_polar(NodeId magnitude, NodeId angle);

/* ---- fft.c */

/* One of the four primitives, for a signal of that length. x is cut or padded to suit. */
NodeId fourier(Op op, NodeId x, const Size *length);
/* For each bin of a real signal's spectrum, whether it stands for a second one that is left out. */
NodeId has_conjugate_bin(NodeId spectrum, const Size *length);

/* ---- complex.c, complex_support.c and unary.c */

/* What the operand of `view` holds once the view holds `value`. A part that the view leaves out
 * comes from `old`. */
NodeId undo_reinterpretation(NodeId view, NodeId value, NodeId old);
void refuse_unless_complex_is_taken(const Call *call);
NodeId real_asinh(NodeId x);
