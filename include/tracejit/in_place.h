/* Ops that write into a tensor, and return it. Every view of that tensor sees the write, in a trace
 * too. All that an op reads is read before it writes, so operands may overlap the destination.
 *
 * `name_` writes into its first operand, and `name_out` into `out`. The destination is never
 * resized: it must have the result's shape, and a dtype of the result's kind or a wider kind
 * (bool, integer, float). One whose own elements overlap, as an expanded tensor's do, is refused.
 */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Whole tensors. `source` is an operand, which is broadcast and cast to any dtype. */
tj_tensor *tj_copy_(tj_tensor *x, tj_tensor *source);
/* `value` is a number or a 0-d tensor. */
tj_tensor *tj_fill_(tj_tensor *x, tj_tensor *value);
tj_tensor *tj_zero_(tj_tensor *x);
/* From here on no gradient flows through `x` to what it was computed from. */
tj_tensor *tj_detach_(tj_tensor *x);

/* ---- Unary ops and activations in place. */
tj_tensor *tj_neg_(tj_tensor *x);
tj_tensor *tj_abs_(tj_tensor *x);
tj_tensor *tj_bitwise_not_(tj_tensor *x);
tj_tensor *tj_floor_(tj_tensor *x);
tj_tensor *tj_ceil_(tj_tensor *x);
tj_tensor *tj_round_(tj_tensor *x);
tj_tensor *tj_trunc_(tj_tensor *x);
tj_tensor *tj_sqrt_(tj_tensor *x);
tj_tensor *tj_exp_(tj_tensor *x);
tj_tensor *tj_exp2_(tj_tensor *x);
tj_tensor *tj_expm1_(tj_tensor *x);
tj_tensor *tj_log_(tj_tensor *x);
tj_tensor *tj_log2_(tj_tensor *x);
tj_tensor *tj_log10_(tj_tensor *x);
tj_tensor *tj_log1p_(tj_tensor *x);
tj_tensor *tj_sin_(tj_tensor *x);
tj_tensor *tj_cos_(tj_tensor *x);
tj_tensor *tj_tan_(tj_tensor *x);
tj_tensor *tj_asin_(tj_tensor *x);
tj_tensor *tj_acos_(tj_tensor *x);
tj_tensor *tj_atan_(tj_tensor *x);
tj_tensor *tj_sinh_(tj_tensor *x);
tj_tensor *tj_cosh_(tj_tensor *x);
tj_tensor *tj_tanh_(tj_tensor *x);
tj_tensor *tj_erf_(tj_tensor *x);
tj_tensor *tj_erfc_(tj_tensor *x);
tj_tensor *tj_sign_(tj_tensor *x);
tj_tensor *tj_square_(tj_tensor *x);
tj_tensor *tj_reciprocal_(tj_tensor *x);
tj_tensor *tj_rsqrt_(tj_tensor *x);
tj_tensor *tj_isnan_(tj_tensor *x);
tj_tensor *tj_isinf_(tj_tensor *x);
tj_tensor *tj_isfinite_(tj_tensor *x);
tj_tensor *tj_logical_not_(tj_tensor *x);
tj_tensor *tj_relu_(tj_tensor *x);
tj_tensor *tj_sigmoid_(tj_tensor *x);
tj_tensor *tj_silu_(tj_tensor *x);
tj_tensor *tj_logsigmoid_(tj_tensor *x);
tj_tensor *tj_mish_(tj_tensor *x);
tj_tensor *tj_hardsigmoid_(tj_tensor *x);
tj_tensor *tj_hardswish_(tj_tensor *x);
tj_tensor *tj_gelu_(tj_tensor *x);
tj_tensor *tj_gelu_tanh_(tj_tensor *x);
tj_tensor *tj_leaky_relu_(tj_tensor *x, double negative_slope);
tj_tensor *tj_elu_(tj_tensor *x, double alpha);
tj_tensor *tj_softplus_(tj_tensor *x, double beta, double threshold);
tj_tensor *tj_asinh_(tj_tensor *x);
tj_tensor *tj_acosh_(tj_tensor *x);
tj_tensor *tj_atanh_(tj_tensor *x);
tj_tensor *tj_deg2rad_(tj_tensor *x);
tj_tensor *tj_rad2deg_(tj_tensor *x);
tj_tensor *tj_sinc_(tj_tensor *x);
tj_tensor *tj_frac_(tj_tensor *x);
tj_tensor *tj_round_with_(tj_tensor *x, int decimals);
tj_tensor *tj_selu_(tj_tensor *x);
tj_tensor *tj_relu6_(tj_tensor *x);
tj_tensor *tj_softsign_(tj_tensor *x);
tj_tensor *tj_celu_(tj_tensor *x, double alpha);
tj_tensor *tj_hardtanh_(tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardshrink_(tj_tensor *x, double lambd);
tj_tensor *tj_softshrink_(tj_tensor *x, double lambd);

/* ---- Ops of several operands in place. `b`, `min`, `max` and `weight` are operands. */
tj_tensor *tj_add_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_sub_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_mul_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_trunc_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_floor_divide_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_remainder_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_fmod_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_pow_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_atan2_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_maximum_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_minimum_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_eq_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ne_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lt_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_le_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_gt_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ge_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_and_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_or_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_xor_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_and_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_or_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_xor_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_clamp_(tj_tensor *x, tj_tensor *min, tj_tensor *max);
tj_tensor *tj_hypot_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_left_shift_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift_(tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lerp_(tj_tensor *start, tj_tensor *end, tj_tensor *weight);

/* ---- Unary ops and activations into `out`. */
tj_tensor *tj_neg_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_abs_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_bitwise_not_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_floor_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_ceil_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_round_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_trunc_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sqrt_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_exp_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_exp2_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_expm1_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_log_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_log2_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_log10_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_log1p_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sin_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_cos_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_tan_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_asin_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_acos_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_atan_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sinh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_cosh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_tanh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_erf_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_erfc_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sign_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_square_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_reciprocal_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_rsqrt_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_isnan_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_isinf_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_isfinite_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_logical_not_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_relu_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sigmoid_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_silu_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_logsigmoid_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_mish_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_hardsigmoid_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_hardswish_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_gelu_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_gelu_tanh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_leaky_relu_out(tj_tensor *out, tj_tensor *x, double negative_slope);
tj_tensor *tj_elu_out(tj_tensor *out, tj_tensor *x, double alpha);
tj_tensor *tj_softplus_out(tj_tensor *out, tj_tensor *x, double beta, double threshold);
tj_tensor *tj_asinh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_acosh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_atanh_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_deg2rad_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_rad2deg_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_sinc_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_frac_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_round_with_out(tj_tensor *out, tj_tensor *x, int decimals);
tj_tensor *tj_selu_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_relu6_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_softsign_out(tj_tensor *out, tj_tensor *x);
tj_tensor *tj_celu_out(tj_tensor *out, tj_tensor *x, double alpha);
tj_tensor *tj_hardtanh_out(tj_tensor *out, tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardshrink_out(tj_tensor *out, tj_tensor *x, double lambd);
tj_tensor *tj_softshrink_out(tj_tensor *out, tj_tensor *x, double lambd);

/* ---- Ops of several operands into `out`. */
tj_tensor *tj_add_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_sub_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_mul_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_div_trunc_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_floor_divide_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_remainder_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_fmod_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_pow_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_atan2_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_maximum_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_minimum_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_eq_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ne_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lt_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_le_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_gt_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_ge_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_and_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_or_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_logical_xor_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_and_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_or_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_xor_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_where_out(tj_tensor *out, tj_tensor *condition, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_clamp_out(tj_tensor *out, tj_tensor *x, tj_tensor *min, tj_tensor *max);
tj_tensor *tj_hypot_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_true_divide_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_left_shift_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_bitwise_right_shift_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);
tj_tensor *tj_lerp_out(tj_tensor *out, tj_tensor *start, tj_tensor *end, tj_tensor *weight);
tj_tensor *tj_matmul_out(tj_tensor *out, tj_tensor *a, tj_tensor *b);

TJ_END_API
