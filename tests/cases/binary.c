/* Elementwise ops of several operands, with broadcasting and promotion. */
#include "cases.h"

static void run_binary(library_call *call) {
    call->out[0] = call->args->binary(call->in[0], call->in[1]);
}

static void expect_binary(naive_call *call) {
    call->out[0] = naive_binary(call->args->op, call->in[0], call->in[1]);
}

static void run_where(library_call *call) {
    call->out[0] = tj_where(call->in[0], call->in[1], call->in[2]);
}

static void expect_where(naive_call *call) {
    call->out[0] = naive_where(call->in[0], call->in[1], call->in[2]);
}

static void run_clamp(library_call *call) {
    call->out[0] = tj_clamp(call->in[0], call->in[1], call->in[2]);
}

static void expect_clamp(naive_call *call) {
    call->out[0] = naive_clamp(call->in[0], call->in[1], call->in[2]);
}

#define BINARY(name, ...) CASE_OF(binary, #name, __VA_ARGS__, .binary = tj_##name, .op = #name)

/* Every pair of special values, then ordinary ones. */
#define FLOAT_PAIRS "f32[n] mixed; f32[n] mixed"

const op_case binary_cases[] = {
    BINARY(add, FLOAT_PAIRS, VECTORS),
    BINARY(sub, FLOAT_PAIRS, VECTORS),
    BINARY(mul, FLOAT_PAIRS, VECTORS),
    BINARY(div, FLOAT_PAIRS, VECTORS),
    BINARY(floor_divide, FLOAT_PAIRS, VECTORS),
    BINARY(remainder, FLOAT_PAIRS, VECTORS),
    BINARY(fmod, FLOAT_PAIRS, VECTORS),
    BINARY(eq, FLOAT_PAIRS, VECTORS),
    BINARY(ne, FLOAT_PAIRS, VECTORS),
    BINARY(lt, FLOAT_PAIRS, VECTORS),
    BINARY(le, FLOAT_PAIRS, VECTORS),
    BINARY(gt, FLOAT_PAIRS, VECTORS),
    BINARY(ge, FLOAT_PAIRS, VECTORS),
    BINARY(logical_and, FLOAT_PAIRS, VECTORS),
    BINARY(logical_or, FLOAT_PAIRS, VECTORS),
    BINARY(logical_xor, FLOAT_PAIRS, VECTORS),
    BINARY(maximum, FLOAT_PAIRS, VECTORS, .match = MATCH_VALUE),
    BINARY(minimum, FLOAT_PAIRS, VECTORS, .match = MATCH_VALUE),
    BINARY(pow, FLOAT_PAIRS, VECTORS, RELATIVE),
    BINARY(atan2, FLOAT_PAIRS, VECTORS, RELATIVE),

    /* Every dtype. */
    BINARY(add, "f64[n] mixed; f64[n] mixed", LONG_VECTORS),
    BINARY(add, "f16[n] mixed; f16[n] mixed", LONG_VECTORS),
    BINARY(add, "bf16[n] mixed; bf16[n] mixed", LONG_VECTORS),
    BINARY(mul, "i8[n] wide; i8[n] wide", LONG_VECTORS),
    BINARY(mul, "i16[n] wide; i16[n] wide", LONG_VECTORS),
    BINARY(mul, "i32[n] wide; i32[n] wide", LONG_VECTORS),
    BINARY(mul, "i64[n] wide; i64[n] wide", LONG_VECTORS),
    BINARY(mul, "u8[n] wide; u8[n] wide", LONG_VECTORS),
    BINARY(add, "bool[n]; bool[n]", VECTORS),
    BINARY(mul, "bool[n]; bool[n]", VECTORS),
    BINARY(maximum, "bool[n]; bool[n]", VECTORS),
    BINARY(lt, "bool[n]; bool[n]", VECTORS),
    BINARY(div, "f16[n]; f16[n] nonzero", VECTORS),
    BINARY(div, "f64[n]; f64[n] nonzero", VECTORS),
    BINARY(remainder, "f64[n] mixed; f64[n] mixed", VECTORS),
    BINARY(le, "bf16[n] mixed; bf16[n] mixed", VECTORS),

    /* Integers: signed and unsigned order, rounding of quotients, values beyond 2^53. */
    BINARY(add, "i64[n] wide; i64[n] wide", VECTORS),
    BINARY(sub, "u8[n] wide; u8[n] wide", VECTORS),
    BINARY(lt, "u8[n] wide; u8[n] wide", VECTORS),
    BINARY(ge, "i8[n] wide; i8[n] wide", VECTORS),
    BINARY(eq, "i64[n] ties; i64[n] ties", VECTORS),
    BINARY(maximum, "u8[n] wide; u8[n] wide", VECTORS),
    BINARY(minimum, "i64[n] wide; i64[n] wide", VECTORS),
    BINARY(div, "i32[n]; i32[n]", VECTORS),
    BINARY(floor_divide, "i32[n] wide; i32[n] nonzero", VECTORS),
    BINARY(floor_divide, "i64[n] wide; i64[n] nonzero", VECTORS),
    BINARY(floor_divide, "u8[n] wide; u8[n] positive", VECTORS),
    BINARY(remainder, "i64[n] wide; i64[n] nonzero", VECTORS),
    BINARY(remainder, "i8[n] wide; i8[n] nonzero", VECTORS),
    BINARY(fmod, "i32[n] wide; i32[n] nonzero", VECTORS),
    BINARY(pow, "i32[n] wide; i32[n] positive", VECTORS),
    BINARY(pow, "i64[n] ties; i64[n] ties", VECTORS),
    BINARY(bitwise_and, "i32[n] wide; i32[n] wide", VECTORS),
    BINARY(bitwise_or, "i64[n] wide; i64[n] wide", VECTORS),
    BINARY(bitwise_xor, "u8[n] wide; u8[n] wide", VECTORS),
    BINARY(bitwise_xor, "bool[n]; bool[n]", VECTORS),
    BINARY(logical_and, "bool[n]; i32[n] ties", VECTORS),

    /* Unsigned dtypes, with values that would be negative in a signed one. */
    BINARY(add, "u16[n] wide; u16[n] wide", VECTORS),
    BINARY(sub, "u32[n] wide; u32[n] wide", VECTORS),
    BINARY(mul, "u64[n] wide; u64[n] wide", VECTORS),
    BINARY(lt, "u16[n] wide; u16[n] wide", VECTORS),
    BINARY(ge, "u32[n] wide; u32[n] wide", VECTORS),
    BINARY(le, "u64[n] wide; u64[n] wide", VECTORS),
    BINARY(maximum, "u64[n] wide; u64[n] wide", VECTORS),
    BINARY(minimum, "u32[n] wide; u32[n] wide", VECTORS),
    BINARY(div, "u64[n] wide; u64[n] wide", VECTORS),
    BINARY(floor_divide, "u16[n] wide; u16[n] nonzero", VECTORS),
    BINARY(floor_divide, "u64[n] wide; u64[n] nonzero", VECTORS),
    BINARY(remainder, "u32[n] wide; u32[n] nonzero", VECTORS),
    BINARY(remainder, "u64[n] wide; u64[n] wide", VECTORS),
    BINARY(pow, "u64[n] wide; u64[n] positive", VECTORS),
    BINARY(add, "u32[n] wide; f64[n]", VECTORS),
    BINARY(add, "u16[n] wide; i64[]", VECTORS),
    BINARY(mul, "u32[n] wide; -1", VECTORS),
    BINARY(lt, "u64[n] wide; -9223372036854775808", VECTORS),

    /* Promotion between tensors. A 0-d one counts only if it is of a higher kind. */
    BINARY(add, "f32[n]; f64[n]", VECTORS),
    BINARY(add, "f16[n]; bf16[n]", VECTORS),
    BINARY(add, "i8[n] wide; u8[n] wide", VECTORS),
    BINARY(add, "i64[n]; f16[n]", VECTORS),
    BINARY(add, "bool[n]; i16[n]", VECTORS),
    BINARY(mul, "i32[n] wide; i64[n] wide", VECTORS),
    BINARY(lt, "i32[n]; f32[n]", VECTORS),
    BINARY(add, "f32[n]; f64[] ties", VECTORS),
    BINARY(add, "i8[n]; i64[]", VECTORS),
    BINARY(add, "i32[n]; f64[]", VECTORS),
    BINARY(add, "f32[]; f64[]", "1"),
    BINARY(atan2, "i32[n]; i32[n]", VECTORS, RELATIVE),

    /* Numbers and sizes as operands. */
    BINARY(mul, "f32[n] mixed; 0.1", VECTORS),
    BINARY(mul, "f64[n]; 0.1", VECTORS),
    BINARY(mul, "f16[n]; 2.5", VECTORS),
    BINARY(mul, "i32[n]; 0.5", VECTORS),
    BINARY(sub, "1; f32[n]", VECTORS),
    BINARY(div, "3; i64[n]", VECTORS, RELATIVE),
    BINARY(add, "u8[n] wide; 200", VECTORS),
    BINARY(add, "i64[n]; 9007199254740993", VECTORS),
    BINARY(add, "bool[n]; 1", VECTORS),
    BINARY(add, "bool[n]; true", VECTORS),
    BINARY(gt, "i32[n]; 2.5", VECTORS),
    BINARY(floor_divide, "i32[n] wide; -7", VECTORS),
    BINARY(remainder, "i64[n] wide; 8", VECTORS),
    BINARY(pow, "f32[n] mixed; 2", VECTORS),
    BINARY(pow, "f32[n] mixed; 0.5", VECTORS, RELATIVE),
    BINARY(pow, "f32[n] mixed; -3", VECTORS, RELATIVE),
    BINARY(pow, "2; f32[n]", VECTORS, RELATIVE),
    BINARY(pow, "i32[n]; 3", VECTORS),
    BINARY(add, "i32[n]; numel", VECTORS),
    BINARY(div, "f32[n,m]; numel", MATRICES, RELATIVE),

    /* These look like identities, but are not for NaN, infinity or -0. */
    BINARY(add, "f32[n] mixed; 0.0", VECTORS),
    BINARY(mul, "f32[n] mixed; 0.0", VECTORS),
    BINARY(sub, "0.0; f32[n] mixed", VECTORS),

    /* Broadcasting and layouts. */
    BINARY(add, "f32[n,m]; f32[n,m]", MATRICES LARGE, .every_layout = true),
    BINARY(add, "f32[n,m]; f32[m]", MATRICES LARGE),
    BINARY(mul, "f32[n,1]; f32[1,m]", MATRICES LARGE),
    BINARY(sub, "f32[n,m,k]; f32[m,1]", BOXES, .every_layout = true),
    BINARY(add, "f32[n,m]; f32[n,m] transposed", MATRICES LARGE),
    BINARY(add, "f16[n,m] misaligned; f16[n,m] stepped", MATRICES),
    BINARY(lt, "i16[n,m] expanded; i16[n,m] transposed", MATRICES),
    BINARY(add, "f32[2,1,n,1,2,1,m,2]; f32[3,1,2,1,3,1,2]", "5x4 1x1 0x2 3x9"),

    CASE(where, "bool[n]; f32[n] mixed; f32[n] mixed", LONG_VECTORS),
    CASE(where, "bool[n,1]; i64[n,m] wide; i8[m]", MATRICES, .every_layout = true),
    CASE(where, "bool[n]; f16[n]; -inf", VECTORS),
    CASE(where, "bool[n]; 1; 2.5", VECTORS),
    CASE(where, "bool[n]; numel; 0", VECTORS),

    CASE(clamp, "f32[n] mixed; -1; 0.5", VECTORS),
    CASE(clamp, "f32[n] mixed; 1; none", VECTORS),
    CASE(clamp, "f32[n] mixed; none; 1", VECTORS),
    CASE(clamp, "f32[n]; 2; -2", VECTORS),
    CASE(clamp, "f32[n] mixed; f32[n] mixed; f32[n] mixed", VECTORS " 2300", .match = MATCH_VALUE),
    CASE(clamp, "i32[n]; -3; numel", VECTORS),
    CASE(clamp, "i32[n]; 2.5; none", VECTORS),
    END_OF_CASES,
};
