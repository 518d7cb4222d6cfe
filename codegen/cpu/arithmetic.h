/* The elementwise primitives in LLVM IR, on scalars and vectors alike. */
#pragma once

#include "codegen/cpu/builder.h"
#include "ir/op.h"

/* `dtype` is that of the operands; for where, of the last two. */
Ir emit_arithmetic(const Builder *b, Op op, tj_dtype dtype, Ir *args);
Ir emit_cast(const Builder *b, Ir value, tj_dtype from, tj_dtype to);

/* Inline float32 functions. exp and log are within 2 ulp, tanh and erf within 4. */
Ir emit_exp(const Builder *b, Ir x);
Ir emit_log(const Builder *b, Ir x);
Ir emit_tanh(const Builder *b, Ir x);
Ir emit_erf(const Builder *b, Ir x);
