/* Arithmetic, comparisons and logic, element by element. Tensors broadcast. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Unary ops. */
tj_tensor *tj_neg(tj_tensor *x);
tj_tensor *tj_abs(tj_tensor *x);
tj_tensor *tj_sign(tj_tensor *x);
tj_tensor *tj_square(tj_tensor *x);
tj_tensor *tj_reciprocal(tj_tensor *x);
tj_tensor *tj_sqrt(tj_tensor *x);
tj_tensor *tj_rsqrt(tj_tensor *x);
tj_tensor *tj_exp(tj_tensor *x);
tj_tensor *tj_exp2(tj_tensor *x);
tj_tensor *tj_expm1(tj_tensor *x);
tj_tensor *tj_log(tj_tensor *x);
tj_tensor *tj_log2(tj_tensor *x);
tj_tensor *tj_log10(tj_tensor *x);
tj_tensor *tj_log1p(tj_tensor *x);
tj_tensor *tj_sin(tj_tensor *x);
tj_tensor *tj_cos(tj_tensor *x);
tj_tensor *tj_tan(tj_tensor *x);
tj_tensor *tj_asin(tj_tensor *x);
tj_tensor *tj_acos(tj_tensor *x);
tj_tensor *tj_atan(tj_tensor *x);
tj_tensor *tj_sinh(tj_tensor *x);
tj_tensor *tj_cosh(tj_tensor *x);
tj_tensor *tj_tanh(tj_tensor *x);
tj_tensor *tj_asinh(tj_tensor *x);
tj_tensor *tj_acosh(tj_tensor *x);
tj_tensor *tj_atanh(tj_tensor *x);
tj_tensor *tj_sinc(tj_tensor *x);
tj_tensor *tj_deg2rad(tj_tensor *x);
tj_tensor *tj_rad2deg(tj_tensor *x);
tj_tensor *tj_erf(tj_tensor *x);
tj_tensor *tj_erfc(tj_tensor *x);
tj_tensor *tj_floor(tj_tensor *x);
tj_tensor *tj_ceil(tj_tensor *x);
tj_tensor *tj_round(tj_tensor *x);
tj_tensor *tj_trunc(tj_tensor *x);
tj_tensor *tj_frac(tj_tensor *x);
tj_tensor *tj_isnan(tj_tensor *x);
tj_tensor *tj_isinf(tj_tensor *x);
tj_tensor *tj_isfinite(tj_tensor *x);
tj_tensor *tj_logical_not(tj_tensor *x);
tj_tensor *tj_bitwise_not(tj_tensor *x);
/* Rounds to `decimals` places after the point, or before it if that is negative. */
tj_tensor *tj_round_with(tj_tensor *x, int decimals);

/* ---- Binary ops. Both arguments are operands. */
tj_tensor *tj_add(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_sub(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_mul(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_floor_divide(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_remainder(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_fmod(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_pow(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_atan2(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_hypot(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_maximum(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_minimum(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_eq(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ne(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lt(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_le(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_gt(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ge(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_and(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_or(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_xor(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_and(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_or(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_xor(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_trunc(tj_tensor *a, tj_tensor *b); /* rounding_mode="trunc" */

/* ---- Shifts of integer operands. A count that is negative, or the width or more, shifts every bit
 * out. A signed integer shifts right arithmetically. */
tj_tensor *tj_bitwise_left_shift(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift(tj_tensor *a, tj_tensor *b);

/* ---- Ops of three operands. */

tj_tensor *tj_where(tj_tensor *condition, tj_tensor *a, tj_tensor *b); /* a and b are operands */
/* `min` and `max` are operands, and one of them may be TJ_NONE. */
tj_tensor *tj_clamp(tj_tensor *x, tj_tensor *min, tj_tensor *max);
/* start + weight * (end - start), exact at both ends. `weight` is an operand. */
tj_tensor *tj_lerp(tj_tensor *start, tj_tensor *end, tj_tensor *weight);

/* ---- Closeness: |a - b| <= atol + rtol * |b|, for tensors of one dtype. PyTorch's defaults are
 * 1e-5 and 1e-8. */
tj_tensor *tj_isclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan);
/* Reads the answer, so that a trace guards it. */
tj_status tj_allclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan,
                      bool *are_close);
/* Whether the shapes and all the elements are equal. A trace guards the answer. */
tj_status tj_equal(tj_tensor *a, tj_tensor *b, bool *are_equal);

TJ_END_API
