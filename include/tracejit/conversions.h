/* Macros that let C numbers stand for sizes and operands. Each wraps the function of its name,
 * which stays callable as (tj_add)(a, b) and through a pointer. */
#pragma once

#include <tracejit/complex.h>
#include <tracejit/elementwise.h>
#include <tracejit/in_place.h>
#include <tracejit/norms.h>
#include <tracejit/ops.h>
#include <tracejit/random.h>
#include <tracejit/rearrange.h>
#include <tracejit/scatter.h>
#include <tracejit/signal.h>
#include <tracejit/spatial.h>
#include <tracejit/statistics.h>
#include <tracejit/strides.h>
#include <tracejit/trace.h>

#define TJ_JOIN_(a, b) TJ_JOIN_EXPANDED_(a, b)
#define TJ_JOIN_EXPANDED_(a, b) a##b

#ifdef __cplusplus

#include <type_traits>

template <typename T> inline tj_size tj_as_size_(T value) {
    if constexpr (std::is_same_v<T, tj_size>) {
        return value;
    } else {
        static_assert(!std::is_floating_point_v<T>, "a size is an integer");
        return tj_size_of(static_cast<int64_t>(value));
    }
}

template <typename T> inline tj_tensor *tj_as_operand_(T value) {
    if constexpr (std::is_same_v<T, tj_size>) {
        return tj_number_size(value);
    } else if constexpr (std::is_same_v<T, bool>) {
        return tj_number_bool(value);
    } else if constexpr (std::is_floating_point_v<T>) {
        return tj_number_float(static_cast<double>(value));
    } else if constexpr (std::is_unsigned_v<T>) {
        return tj_number_uint(value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
        return tj_number_int(static_cast<int64_t>(value));
    } else {
        return value;
    }
}

#define TJ_SIZE(x) tj_as_size_(x)
#define TJ_OPERAND(x) tj_as_operand_(x)
#define TJ_LITERAL_(type, ...) (type{__VA_ARGS__})

#else

static inline tj_size tj_same_size_(tj_size size) {
    return size;
}

static inline tj_tensor *tj_same_tensor_(tj_tensor *tensor) {
    return tensor;
}

static inline tj_tensor *tj_c_complex_(double _Complex value) {
    const double *parts = (const double *)&value;
    return tj_number_complex(parts[0], parts[1]);
}

/* A float goes to tj_same_size_ so that it fails to compile instead of being truncated. */
#define TJ_TO_SIZE_(x)                                                                             \
    _Generic((x),                                                                                  \
        tj_size: tj_same_size_,                                                                    \
        float: tj_same_size_,                                                                      \
        double: tj_same_size_,                                                                     \
        default: tj_size_of)(x)
#define TJ_TO_OPERAND_(x)                                                                          \
    _Generic((x),                                                                                  \
        tj_tensor *: tj_same_tensor_,                                                              \
        void *: tj_same_tensor_,                                                                   \
        const tj_tensor *: tj_same_tensor_,                                                        \
        tj_size: tj_number_size,                                                                   \
        bool: tj_number_bool,                                                                      \
        float: tj_number_float,                                                                    \
        double: tj_number_float,                                                                   \
        long double: tj_number_float,                                                              \
        float _Complex: tj_c_complex_,                                                             \
        double _Complex: tj_c_complex_,                                                            \
        long double _Complex: tj_c_complex_,                                                       \
        unsigned long: tj_number_uint,                                                             \
        unsigned long long: tj_number_uint,                                                        \
        default: tj_number_int)(x)

/* _Generic names its argument twice, which doubles the text at each level of nested calls. */
#ifdef __GNUC__
#define TJ_CONVERT_AS_(convert, x, name)                                                           \
    __extension__({                                                                                \
        __auto_type name = (x);                                                                    \
        convert(name);                                                                             \
    })
#define TJ_CONVERT_(convert, x) TJ_CONVERT_AS_(convert, x, TJ_JOIN_(tj_value_, __COUNTER__))
#else
#define TJ_CONVERT_(convert, x) convert(x)
#endif

#define TJ_SIZE(x) TJ_CONVERT_(TJ_TO_SIZE_, x)
#define TJ_OPERAND(x) TJ_CONVERT_(TJ_TO_OPERAND_, x)
#define TJ_LITERAL_(type, ...) ((type){__VA_ARGS__})

#endif

#define TJ_COUNT_(...) TJ_NINTH_(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define TJ_NINTH_(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define TJ_SIZES_1(a) TJ_SIZE(a)
#define TJ_SIZES_2(a, ...) TJ_SIZE(a), TJ_SIZES_1(__VA_ARGS__)
#define TJ_SIZES_3(a, ...) TJ_SIZE(a), TJ_SIZES_2(__VA_ARGS__)
#define TJ_SIZES_4(a, ...) TJ_SIZE(a), TJ_SIZES_3(__VA_ARGS__)
#define TJ_SIZES_5(a, ...) TJ_SIZE(a), TJ_SIZES_4(__VA_ARGS__)
#define TJ_SIZES_6(a, ...) TJ_SIZE(a), TJ_SIZES_5(__VA_ARGS__)
#define TJ_SIZES_7(a, ...) TJ_SIZE(a), TJ_SIZES_6(__VA_ARGS__)
#define TJ_SIZES_8(a, ...) TJ_SIZE(a), TJ_SIZES_7(__VA_ARGS__)

#define TJ_SHAPE(...)                                                                              \
    TJ_LITERAL_(tj_shape, TJ_COUNT_(__VA_ARGS__),                                                  \
                {TJ_JOIN_(TJ_SIZES_, TJ_COUNT_(__VA_ARGS__))(__VA_ARGS__)})
#define TJ_SCALAR_SHAPE TJ_LITERAL_(tj_shape, 0, {{NULL, 0}})
#define TJ_DIMS(...) TJ_LITERAL_(tj_dims, TJ_COUNT_(__VA_ARGS__), {__VA_ARGS__})

#define tj_size_add(a, b) tj_size_add(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_sub(a, b) tj_size_sub(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_mul(a, b) tj_size_mul(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_div(a, b) tj_size_div(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_mod(a, b) tj_size_mod(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_min(a, b) tj_size_min(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_max(a, b) tj_size_max(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_lt(a, b) tj_size_lt(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_le(a, b) tj_size_le(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_eq(a, b) tj_size_eq(TJ_SIZE(a), TJ_SIZE(b))
#define tj_size_value(s) tj_size_value(TJ_SIZE(s))
#define tj_name_size(s, name) tj_name_size(TJ_SIZE(s), name)

#define tj_narrow(x, dim, start, length) tj_narrow(x, dim, TJ_SIZE(start), TJ_SIZE(length))
#define tj_slice(x, dim, start, end, step) tj_slice(x, dim, TJ_SIZE(start), TJ_SIZE(end), step)
#define tj_select(x, dim, index) tj_select(x, dim, TJ_SIZE(index))
#define tj_split(x, size, ...) tj_split(x, TJ_SIZE(size), __VA_ARGS__)
#define tj_repeat_interleave(x, repeats, dim) tj_repeat_interleave(x, TJ_SIZE(repeats), dim)
#define tj_topk(x, k, ...) tj_topk(x, TJ_SIZE(k), __VA_ARGS__)
#define tj_tril(x, diagonal) tj_tril(x, TJ_SIZE(diagonal))
#define tj_triu(x, diagonal) tj_triu(x, TJ_SIZE(diagonal))
#define tj_fft(x, n, dim, norm) tj_fft(x, TJ_SIZE(n), dim, norm)
#define tj_ifft(x, n, dim, norm) tj_ifft(x, TJ_SIZE(n), dim, norm)
#define tj_rfft(x, n, dim, norm) tj_rfft(x, TJ_SIZE(n), dim, norm)
#define tj_irfft(x, n, dim, norm) tj_irfft(x, TJ_SIZE(n), dim, norm)
#define tj_hann_window(length, ...) tj_hann_window(TJ_SIZE(length), __VA_ARGS__)
#define tj_hamming_window(length, ...) tj_hamming_window(TJ_SIZE(length), __VA_ARGS__)
#define tj_blackman_window(length, ...) tj_blackman_window(TJ_SIZE(length), __VA_ARGS__)
#define tj_bartlett_window(length, ...) tj_bartlett_window(TJ_SIZE(length), __VA_ARGS__)
#define tj_eye(rows, columns, ...) tj_eye(TJ_SIZE(rows), TJ_SIZE(columns), __VA_ARGS__)
#define tj_one_hot(x, num_classes) tj_one_hot(x, TJ_SIZE(num_classes))
#define tj_group_norm(x, num_groups, ...) tj_group_norm(x, TJ_SIZE(num_groups), __VA_ARGS__)

/* The options come as "...", since the braces of a literal do not hide its commas. */
#define tj_full(shape, value, ...) tj_full(shape, TJ_OPERAND(value), __VA_ARGS__)
#define tj_arange(start, end, step, ...)                                                           \
    tj_arange(TJ_OPERAND(start), TJ_OPERAND(end), TJ_OPERAND(step), __VA_ARGS__)
#define tj_randperm(n, ...) tj_randperm(TJ_SIZE(n), __VA_ARGS__)
#define tj_randint(low, high, ...) tj_randint(TJ_SIZE(low), TJ_SIZE(high), __VA_ARGS__)
#define tj_randint_like(x, low, high, state) tj_randint_like(x, TJ_SIZE(low), TJ_SIZE(high), state)
#define tj_new_full(x, shape, value) tj_new_full(x, shape, TJ_OPERAND(value))
#define tj_as_strided_with(x, size, stride, storage_offset)                                        \
    tj_as_strided_with(x, size, stride, TJ_SIZE(storage_offset))
#define tj_full_like(x, value) tj_full_like(x, TJ_OPERAND(value))
#define tj_where(condition, a, b) tj_where(condition, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_pad(x, pad, mode, value) tj_pad(x, pad, mode, TJ_OPERAND(value))
#define tj_embedding_with(indices, weight, padding_idx, scale_grad_by_freq)                        \
    tj_embedding_with(indices, weight, TJ_OPERAND(padding_idx), scale_grad_by_freq)
#define tj_embedding_bag_with(indices, weight, offsets, scale_grad_by_freq, mode,                  \
                              per_sample_weights, include_last_offset, padding_idx)                \
    tj_embedding_bag_with(indices, weight, offsets, scale_grad_by_freq, mode, per_sample_weights,  \
                          include_last_offset, TJ_OPERAND(padding_idx))
#define tj_lerp(start, end, weight) tj_lerp(start, end, TJ_OPERAND(weight))
#define tj_clamp(x, min, max) tj_clamp(x, TJ_OPERAND(min), TJ_OPERAND(max))
#define tj_scaled_dot_product_attention(query, key, value, mask, is_causal, scale)                 \
    tj_scaled_dot_product_attention(query, key, value, mask, is_causal, TJ_OPERAND(scale))

#define tj_add(a, b) tj_add(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_sub(a, b) tj_sub(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_mul(a, b) tj_mul(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_div(a, b) tj_div(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_div_trunc(a, b) tj_div_trunc(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_floor_divide(a, b) tj_floor_divide(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_remainder(a, b) tj_remainder(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_fmod(a, b) tj_fmod(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_pow(a, b) tj_pow(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_atan2(a, b) tj_atan2(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_maximum(a, b) tj_maximum(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_minimum(a, b) tj_minimum(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_eq(a, b) tj_eq(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_ne(a, b) tj_ne(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_lt(a, b) tj_lt(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_le(a, b) tj_le(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_gt(a, b) tj_gt(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_ge(a, b) tj_ge(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_and(a, b) tj_logical_and(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_or(a, b) tj_logical_or(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_xor(a, b) tj_logical_xor(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_and(a, b) tj_bitwise_and(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_or(a, b) tj_bitwise_or(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_left_shift(a, b) tj_bitwise_left_shift(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_right_shift(a, b) tj_bitwise_right_shift(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_xor(a, b) tj_bitwise_xor(TJ_OPERAND(a), TJ_OPERAND(b))

#define tj_copy_(x, source) tj_copy_(x, TJ_OPERAND(source))
#define tj_fill_(x, value) tj_fill_(x, TJ_OPERAND(value))
#define tj_lerp_(start, end, weight) tj_lerp_(start, end, TJ_OPERAND(weight))
#define tj_clamp_(x, min, max) tj_clamp_(x, TJ_OPERAND(min), TJ_OPERAND(max))
#define tj_add_(a, b) tj_add_(a, TJ_OPERAND(b))
#define tj_sub_(a, b) tj_sub_(a, TJ_OPERAND(b))
#define tj_mul_(a, b) tj_mul_(a, TJ_OPERAND(b))
#define tj_div_(a, b) tj_div_(a, TJ_OPERAND(b))
#define tj_div_trunc_(a, b) tj_div_trunc_(a, TJ_OPERAND(b))
#define tj_floor_divide_(a, b) tj_floor_divide_(a, TJ_OPERAND(b))
#define tj_remainder_(a, b) tj_remainder_(a, TJ_OPERAND(b))
#define tj_fmod_(a, b) tj_fmod_(a, TJ_OPERAND(b))
#define tj_pow_(a, b) tj_pow_(a, TJ_OPERAND(b))
#define tj_atan2_(a, b) tj_atan2_(a, TJ_OPERAND(b))
#define tj_maximum_(a, b) tj_maximum_(a, TJ_OPERAND(b))
#define tj_minimum_(a, b) tj_minimum_(a, TJ_OPERAND(b))
#define tj_eq_(a, b) tj_eq_(a, TJ_OPERAND(b))
#define tj_ne_(a, b) tj_ne_(a, TJ_OPERAND(b))
#define tj_lt_(a, b) tj_lt_(a, TJ_OPERAND(b))
#define tj_le_(a, b) tj_le_(a, TJ_OPERAND(b))
#define tj_gt_(a, b) tj_gt_(a, TJ_OPERAND(b))
#define tj_ge_(a, b) tj_ge_(a, TJ_OPERAND(b))
#define tj_logical_and_(a, b) tj_logical_and_(a, TJ_OPERAND(b))
#define tj_logical_or_(a, b) tj_logical_or_(a, TJ_OPERAND(b))
#define tj_logical_xor_(a, b) tj_logical_xor_(a, TJ_OPERAND(b))
#define tj_bitwise_and_(a, b) tj_bitwise_and_(a, TJ_OPERAND(b))
#define tj_bitwise_or_(a, b) tj_bitwise_or_(a, TJ_OPERAND(b))
#define tj_bitwise_left_shift_(a, b) tj_bitwise_left_shift_(a, TJ_OPERAND(b))
#define tj_bitwise_right_shift_(a, b) tj_bitwise_right_shift_(a, TJ_OPERAND(b))
#define tj_bitwise_xor_(a, b) tj_bitwise_xor_(a, TJ_OPERAND(b))

#define tj_lerp_out(out, start, end, weight) tj_lerp_out(out, start, end, TJ_OPERAND(weight))
#define tj_clamp_out(out, x, min, max) tj_clamp_out(out, x, TJ_OPERAND(min), TJ_OPERAND(max))
#define tj_where_out(out, condition, a, b)                                                         \
    tj_where_out(out, condition, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_add_out(out, a, b) tj_add_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_sub_out(out, a, b) tj_sub_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_mul_out(out, a, b) tj_mul_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_div_out(out, a, b) tj_div_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_div_trunc_out(out, a, b) tj_div_trunc_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_floor_divide_out(out, a, b) tj_floor_divide_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_remainder_out(out, a, b) tj_remainder_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_fmod_out(out, a, b) tj_fmod_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_pow_out(out, a, b) tj_pow_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_atan2_out(out, a, b) tj_atan2_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_maximum_out(out, a, b) tj_maximum_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_minimum_out(out, a, b) tj_minimum_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_eq_out(out, a, b) tj_eq_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_ne_out(out, a, b) tj_ne_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_lt_out(out, a, b) tj_lt_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_le_out(out, a, b) tj_le_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_gt_out(out, a, b) tj_gt_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_ge_out(out, a, b) tj_ge_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_and_out(out, a, b) tj_logical_and_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_or_out(out, a, b) tj_logical_or_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_logical_xor_out(out, a, b) tj_logical_xor_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_and_out(out, a, b) tj_bitwise_and_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_or_out(out, a, b) tj_bitwise_or_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_left_shift_out(out, a, b)                                                       \
    tj_bitwise_left_shift_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_right_shift_out(out, a, b)                                                      \
    tj_bitwise_right_shift_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_bitwise_xor_out(out, a, b) tj_bitwise_xor_out(out, TJ_OPERAND(a), TJ_OPERAND(b))

#define tj_scatter(x, dim, index, source) tj_scatter(x, dim, index, TJ_OPERAND(source))
#define tj_index_fill(x, dim, index, value) tj_index_fill(x, dim, index, TJ_OPERAND(value))
#define tj_masked_fill(x, mask, value) tj_masked_fill(x, mask, TJ_OPERAND(value))
#define tj_scatter_(x, dim, index, source) tj_scatter_(x, dim, index, TJ_OPERAND(source))
#define tj_index_fill_(x, dim, index, value) tj_index_fill_(x, dim, index, TJ_OPERAND(value))
#define tj_masked_fill_(x, mask, value) tj_masked_fill_(x, mask, TJ_OPERAND(value))

#define tj_hypot(a, b) tj_hypot(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_hypot_(a, b) tj_hypot_(a, TJ_OPERAND(b))
#define tj_hypot_out(out, a, b) tj_hypot_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_true_divide(a, b) tj_true_divide(TJ_OPERAND(a), TJ_OPERAND(b))
#define tj_true_divide_(a, b) tj_true_divide_(a, TJ_OPERAND(b))
#define tj_true_divide_out(out, a, b) tj_true_divide_out(out, TJ_OPERAND(a), TJ_OPERAND(b))
