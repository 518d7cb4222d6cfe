/* TJ_SIZE and TJ_OPERAND, which convert a value by its type, and the lists TJ_SHAPE and TJ_DIMS. */
#pragma once

#include <tracejit/ops.h>

#define TJ_PRIVATE_JOIN(a, b) TJ_PRIVATE_PASTE(a, b)
#define TJ_PRIVATE_PASTE(a, b) a##b

#ifdef __cplusplus

/* Templates need this if the header is included within extern "C". */
extern "C++" {
#include <type_traits>

template <typename T> inline tj_size tj_private_size(T value) {
    if constexpr (std::is_same_v<T, tj_size>) {
        return value;
    } else {
        static_assert(!std::is_floating_point_v<T>, "a size is an integer");
        return tj_size_of(static_cast<int64_t>(value));
    }
}

template <typename T> inline tj_tensor *tj_private_operand(T value) {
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
    } else if constexpr (std::is_convertible_v<T, tj_tensor *>) {
        return value;
    } else {
        static_assert(std::is_class_v<T>, "an operand is a tj_tensor *, a tj_size or a number");
        return tj_number_complex(value.real(), value.imag());
    }
}

/* NULL is a long in C++. GCC warns that it becomes 0, but not if a template takes it. */
inline tj_tensor *tj_private_operand(long value) {
    return tj_number_int(value);
}
}

#define TJ_SIZE(x) tj_private_size(x)
#define TJ_OPERAND(x) tj_private_operand(x)
#define TJ_PRIVATE_LITERAL(type, ...) (type{__VA_ARGS__})

#else

static inline tj_size tj_private_same_size(tj_size size) {
    return size;
}

static inline tj_tensor *tj_private_same_tensor(tj_tensor *tensor) {
    return tensor;
}

static inline tj_tensor *tj_private_complex(double _Complex value) {
    const double *parts = (const double *)&value;
    return tj_number_complex(parts[0], parts[1]);
}

/* The integer types are listed, so that no other, such as _Float16, is ever truncated to one. */
// clang-format off
#define TJ_PRIVATE_INTEGERS(fitting, widest)                                                       \
    char: fitting, signed char: fitting, short: fitting, int: fitting, long: fitting,              \
    long long: fitting, unsigned char: fitting, unsigned short: fitting, unsigned: fitting,        \
    unsigned long: widest, unsigned long long: widest
#define TJ_PRIVATE_SIZE(x)                                                                         \
    _Generic((x),                                                                                  \
        bool: tj_size_of,                                                                          \
        TJ_PRIVATE_INTEGERS(tj_size_of, tj_size_of),                                               \
        default: tj_private_same_size)(x)
#define TJ_PRIVATE_OPERAND(x)                                                                      \
    _Generic((x),                                                                                  \
        tj_tensor *: tj_private_same_tensor,                                                       \
        void *: tj_private_same_tensor,                                                            \
        const tj_tensor *: tj_private_same_tensor,                                                 \
        tj_size: tj_number_size,                                                                   \
        bool: tj_number_bool,                                                                      \
        TJ_PRIVATE_INTEGERS(tj_number_int, tj_number_uint),                                        \
        float _Complex: tj_private_complex,                                                        \
        double _Complex: tj_private_complex,                                                       \
        long double _Complex: tj_private_complex,                                                  \
        default: tj_number_float)(x)
// clang-format on

/* _Generic names its argument twice, which doubles the text at each level of nested calls. */
#ifdef __GNUC__
#define TJ_PRIVATE_CONVERT_AS(convert, x, name)                                                    \
    __extension__({                                                                                \
        __auto_type name = (x);                                                                    \
        convert(name);                                                                             \
    })
#define TJ_PRIVATE_CONVERT(convert, x)                                                             \
    TJ_PRIVATE_CONVERT_AS(convert, x, TJ_PRIVATE_JOIN(tj_private_value_, __COUNTER__))
#else
#define TJ_PRIVATE_CONVERT(convert, x) convert(x)
#endif

#define TJ_SIZE(x) TJ_PRIVATE_CONVERT(TJ_PRIVATE_SIZE, x)
#define TJ_OPERAND(x) TJ_PRIVATE_CONVERT(TJ_PRIVATE_OPERAND, x)
#define TJ_PRIVATE_LITERAL(type, ...) ((type){__VA_ARGS__})

#endif

#define TJ_PRIVATE_COUNT(...) TJ_PRIVATE_NINTH(__VA_ARGS__, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define TJ_PRIVATE_NINTH(a, b, c, d, e, f, g, h, ninth, ...) ninth
#define TJ_PRIVATE_MAP_1(f, a) f(a)
#define TJ_PRIVATE_MAP_2(f, a, ...) f(a), TJ_PRIVATE_MAP_1(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_3(f, a, ...) f(a), TJ_PRIVATE_MAP_2(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_4(f, a, ...) f(a), TJ_PRIVATE_MAP_3(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_5(f, a, ...) f(a), TJ_PRIVATE_MAP_4(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_6(f, a, ...) f(a), TJ_PRIVATE_MAP_5(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_7(f, a, ...) f(a), TJ_PRIVATE_MAP_6(f, __VA_ARGS__)
#define TJ_PRIVATE_MAP_8(f, a, ...) f(a), TJ_PRIVATE_MAP_7(f, __VA_ARGS__)
#define TJ_PRIVATE_SAME(a) (a)

/* An empty list, or one that is too long, fails to compile. */
#define TJ_PRIVATE_LIST(type, f, ...)                                                              \
    TJ_PRIVATE_LITERAL(                                                                            \
        type, TJ_PRIVATE_COUNT(__VA_ARGS__),                                                       \
        {TJ_PRIVATE_JOIN(TJ_PRIVATE_MAP_, TJ_PRIVATE_COUNT(__VA_ARGS__))(f, __VA_ARGS__)})

#define TJ_SHAPE(...) TJ_PRIVATE_LIST(tj_shape, TJ_SIZE, __VA_ARGS__)
#define TJ_SCALAR_SHAPE TJ_PRIVATE_LITERAL(tj_shape, 0, {{NULL, 0}})
#define TJ_DIMS(...) TJ_PRIVATE_LIST(tj_dims, TJ_PRIVATE_SAME, __VA_ARGS__)
#define TJ_NO_DIMS TJ_PRIVATE_LITERAL(tj_dims, 0, {0})
