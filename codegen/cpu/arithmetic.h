/* The elementwise primitives in LLVM IR, on scalars and vectors alike. */
#pragma once

#include "codegen/cpu/builder.h"
#include "ir/op.h"

/* `dtype` is that of the operands; for where, of the last two. */
Ir emit_arithmetic(const Builder *b, Op op, tj_dtype dtype, Ir *args);
Ir emit_cast(const Builder *b, Ir value, tj_dtype from, tj_dtype to);

/* A float32 function as inline code, or NULL if there is none. exp and log are within 2 ulp, the
 * rest within 4. */
Ir emit_inline_function(const Builder *b, Op op, Ir x);
/* For float32 angles of a size below this. */
enum {
    MAX_INLINE_ANGLE = 1 << 20
};
Ir emit_sine_or_cosine(const Builder *b, Op op, Ir single);

/* The op's function in the C library: on vectors where it has that form, or strictly lane by lane.
 */
Ir call_libm(const Builder *b, Op op, tj_dtype dtype, Ir *args);
Ir call_libm_for_each_lane(const Builder *b, Op op, tj_dtype dtype, Ir *args);
