/* More elementwise ops. Their `_` and `_out` forms follow the rules in in_place.h. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Inverse hyperbolic functions. */
tj_tensor *tj_asinh(tj_tensor *x);
tj_tensor *tj_asinh_(tj_tensor *x);
tj_tensor *tj_asinh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_acosh(tj_tensor *x);
tj_tensor *tj_acosh_(tj_tensor *x);
tj_tensor *tj_acosh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_atanh(tj_tensor *x);
tj_tensor *tj_atanh_(tj_tensor *x);
tj_tensor *tj_atanh_out(tj_tensor *out, tj_tensor *x);

/* ---- Angles, and the part of a number after its point. sinc is sin(pi x) / (pi x). */
tj_tensor *tj_deg2rad(tj_tensor *x);
tj_tensor *tj_deg2rad_(tj_tensor *x);
tj_tensor *tj_deg2rad_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_rad2deg(tj_tensor *x);
tj_tensor *tj_rad2deg_(tj_tensor *x);
tj_tensor *tj_rad2deg_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sinc(tj_tensor *x);
tj_tensor *tj_sinc_(tj_tensor *x);
tj_tensor *tj_sinc_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_frac(tj_tensor *x);
tj_tensor *tj_frac_(tj_tensor *x);
tj_tensor *tj_frac_out(tj_tensor *out, tj_tensor *x);

/* ---- Rounding to `decimals` places after the point, or before it if that is negative. */
tj_tensor *tj_round_with(tj_tensor *x, int decimals);
tj_tensor *tj_round_with_(tj_tensor *x, int decimals);
tj_tensor *tj_round_with_out(tj_tensor *out, tj_tensor *x, int decimals);

/* ---- More ops of two operands. true_divide is div. */
tj_tensor *tj_hypot(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_hypot_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_hypot_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);

/* ---- Closeness: |a - b| <= atol + rtol * |b|, for tensors of one dtype. PyTorch's defaults are
 * 1e-5 and 1e-8. */
tj_tensor *tj_isclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan);
/* Reads the answer, so that a trace guards it. */
tj_status tj_allclose(tj_tensor *a, tj_tensor *b, double rtol, double atol, bool equal_nan,
                      bool *are_close);
/* Whether the shapes and all the elements are equal. A trace guards the answer. */
tj_status tj_equal(tj_tensor *a, tj_tensor *b, bool *are_equal);

/* ---- Activations. */
tj_tensor *tj_selu(tj_tensor *x);
tj_tensor *tj_selu_(tj_tensor *x);
tj_tensor *tj_selu_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_relu6(tj_tensor *x);
tj_tensor *tj_relu6_(tj_tensor *x);
tj_tensor *tj_relu6_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_softsign(tj_tensor *x);
tj_tensor *tj_softsign_(tj_tensor *x);
tj_tensor *tj_softsign_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_celu(tj_tensor *x, double alpha);
tj_tensor *tj_celu_(tj_tensor *x, double alpha);
tj_tensor *tj_celu_out(tj_tensor *out, tj_tensor *x, double alpha);
tj_tensor *tj_hardtanh(tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardtanh_(tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardtanh_out(tj_tensor *out, tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardshrink(tj_tensor *x, double lambd);
tj_tensor *tj_hardshrink_(tj_tensor *x, double lambd);
tj_tensor *tj_hardshrink_out(tj_tensor *out, tj_tensor *x, double lambd);
tj_tensor *tj_softshrink(tj_tensor *x, double lambd);
tj_tensor *tj_softshrink_(tj_tensor *x, double lambd);
tj_tensor *tj_softshrink_out(tj_tensor *out, tj_tensor *x, double lambd);
/* `weight` holds one slope, or one for each element of dimension 1. */
tj_tensor *tj_prelu(tj_tensor *x, tj_tensor *weight);

/* ---- Shifts of integer operands. A count that is negative, or the width or more, shifts every bit
 * out. A signed integer shifts right arithmetically. */
tj_tensor *tj_bitwise_left_shift(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_left_shift_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_left_shift_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);

/* ---- start + weight * (end - start), exact at both ends. `weight` is an operand. */
tj_tensor *tj_lerp(tj_tensor *start, tj_tensor *end, tj_tensor *weight);
tj_tensor *tj_lerp_(tj_tensor *start, tj_tensor *end, tj_tensor *weight);
tj_tensor *tj_lerp_out(tj_tensor *out, tj_tensor *start, tj_tensor *end, tj_tensor *weight);

TJ_END_API
