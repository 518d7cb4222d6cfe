/* The elementwise primitives as CUDA expressions. Operands are names or literals. */
#include <inttypes.h>
#include <math.h>

#include "codegen/cuda/source.h"

const char *type_name(tj_dtype dtype) {
    static const char *const NAMES[] = {
        [TJ_F32] = "float", [TJ_F64] = "double", [TJ_F16] = "u16",  [TJ_BF16] = "u16",
        [TJ_I8] = "i8",     [TJ_I16] = "i16",    [TJ_I32] = "i32",  [TJ_I64] = "i64",
        [TJ_U8] = "u8",     [TJ_BOOL] = "bool",  [TJ_U16] = "u16",  [TJ_U32] = "u32",
        [TJ_U64] = "u64",   [TJ_C64] = "c64",    [TJ_C128] = "c128"};
    return NAMES[dtype];
}

/* Floats are written as their bits, which no locale can change. */
const char *literal(Arena *arena, tj_dtype dtype, int64_t word) {
    if (dtype == TJ_F64) {
        return arena_format(arena, "__longlong_as_double(0x%" PRIx64 "ULL)", (uint64_t)word);
    }
    if (dtype == TJ_F32) {
        float single = (float)double_of_bits(word);
        uint32_t bits;
        memcpy(&bits, &single, sizeof bits);
        return arena_format(arena, "__uint_as_float(0x%" PRIx32 ")", bits);
    }
    if (dtype_is_narrow_float(dtype)) {
        word = dtype_narrow_bits(dtype, double_of_bits(word));
    }
    if (word == INT64_MIN) {
        return arena_format(arena, "(%s)0x8000000000000000ULL", type_name(dtype));
    }
    return arena_format(arena, "(%s)%" PRId64, type_name(dtype), word);
}

static const char *infix_sign(Op op, bool is_float) {
    switch (op) {
    case OP_ADD:
        return is_float ? "+" : NULL;
    case OP_SUB:
        return is_float ? "-" : NULL;
    case OP_MUL:
        return is_float ? "*" : NULL;
    case OP_DIV:
        return "/";
    case OP_FMOD:
        return is_float ? NULL : "%";
    case OP_AND:
        return "&";
    case OP_OR:
        return "|";
    case OP_XOR:
        return "^";
    case OP_EQ:
        return "==";
    case OP_NE:
        return "!=";
    case OP_LT:
        return "<";
    case OP_LE:
        return "<=";
    default:
        return NULL;
    }
}

static const char *call(Arena *arena, Op op, tj_dtype dtype, const char *const *args) {
    Text text = {.arena = arena};
    if (op == OP_MAX || op == OP_MIN) {
        text_add(&text, "%s(", op == OP_MAX ? "larger" : "smaller");
    } else {
        text_add(&text, "%s%s(", op == OP_ABS ? "fabs" : op_info(op)->name,
                 dtype == TJ_F32 ? "f" : "");
    }
    for (int i = 0; i < op_info(op)->arity; i++) {
        text_add(&text, "%s%s", i ? ", " : "", args[i]);
    }
    text_add(&text, ")");
    return text_string(&text);
}

const char *operation(Arena *arena, Op op, tj_dtype dtype, const char *const *args) {
    bool is_float = dtype_is_float(dtype);
    const char *sign = infix_sign(op, is_float);
    const char *x = args[0];
    if (op == OP_DIV && dtype == TJ_F32) {
        return arena_format(arena, "divide(%s, %s)", x, args[1]);
    }
    if (sign) {
        return arena_format(arena, "%s %s %s", x, sign, args[1]);
    }
    if (op == OP_REAL || op == OP_IMAG) {
        return arena_format(arena, "%s.lane[%d]", x, op == OP_IMAG);
    }
    if (op == OP_COMPLEX) {
        return arena_format(arena, "{{%s, %s}}", x, args[1]);
    }
    if (op == OP_WHERE) {
        return arena_format(arena, "%s ? %s : %s", x, args[1], args[2]);
    }
    if (op == OP_SHL || op == OP_SHR) {
        const char *fits = arena_format(arena, "(u64)%s < %zu", args[1], 8 * tj_dtype_size(dtype));
        return op == OP_SHL
                   ? arena_format(arena, "%s ? (u64)%s << %s : 0", fits, x, args[1])
                   : arena_format(arena, "%s ? %s >> %s : %s < 0 ? -1 : 0", fits, x, args[1], x);
    }
    if (op == OP_NOT) {
        return arena_format(arena, "%s%s", dtype == TJ_BOOL ? "!" : "~", x);
    }
    if (op == OP_NEG) {
        return arena_format(arena, "-%s%s", is_float ? "" : "(u64)", x);
    }
    if (op == OP_ABS && !dtype_is_signed(dtype)) {
        return x;
    }
    if (op == OP_ABS && !is_float) {
        return arena_format(arena, "%s < 0 ? -(u64)%s : (u64)%s", x, x, x);
    }
    return call(arena, op, dtype, args);
}

const char *conversion(Arena *arena, const char *value, tj_dtype from, tj_dtype to) {
    if (dtype_is_narrow_float(from)) {
        return arena_format(arena, "from_%s(%s)", tj_dtype_name(from), value);
    }
    if (dtype_is_narrow_float(to)) {
        return arena_format(arena, "to_%s(%s)", tj_dtype_name(to), value);
    }
    /* These intrinsics saturate, where a C++ cast is undefined. */
    if (dtype_is_float(from) && to == TJ_U64) {
        return arena_format(arena, "%s > 0 ? __%s2ull_rz(%s) : (u64)(%s)", value, type_name(from),
                            value, conversion(arena, value, from, TJ_I64));
    }
    if (dtype_is_float(from) && dtype_kind(to) == KIND_INTEGER) {
        return arena_format(arena, "%s != %s ? 0 : __%s2%s_rz(%s)", value, value, type_name(from),
                            dtype_for_truncation(to) == TJ_I64 ? "ll" : "int", value);
    }
    return arena_format(arena, "(%s)%s", type_name(to), value);
}
