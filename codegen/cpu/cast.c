/* Conversions. Those of the narrow floats are integer code, since LLVM's own bfloat16 flushes
 * subnormals, and without hardware it calls helpers that may not be there to link. */
#include "codegen/cpu/arithmetic.h"

static Ir resize(const Builder *b, Ir value, tj_dtype dtype, bool is_signed) {
    IrType type = ir_type_like(ir_register_type(b, dtype), value);
    return LLVMBuildIntCast2(b->at, value, type, is_signed, "");
}

static Ir as(const Builder *b, Ir value, tj_dtype dtype) {
    return ir_bitcast(b, value, ir_register_type(b, dtype));
}

static Ir with_constant(const Builder *b, LLVMOpcode opcode, Ir value, int64_t constant) {
    return LLVMBuildBinOp(b->at, opcode, value, ir_int(value, constant), "");
}

/* Drops the low bits, to nearest and ties to even. */
static Ir round_off(const Builder *b, Ir bits, int dropped) {
    Ir is_odd = with_constant(b, LLVMAnd, with_constant(b, LLVMLShr, bits, dropped), 1);
    Ir nudged = with_constant(b, LLVMAdd, ir_add(b, bits, is_odd), (1 << (dropped - 1)) - 1);
    return with_constant(b, LLVMLShr, nudged, dropped);
}

static Ir keep_nan(const Builder *b, Ir original, Ir rounded) {
    Ir is_nan = LLVMBuildFCmp(b->at, LLVMRealUNO, original, original, "");
    return resize(b, ir_select(b, is_nan, ir_int(rounded, 0x7fff), rounded), TJ_I16, false);
}

enum {
    HALF_DROPPED_BITS = 13,
    HALF_REBIAS = (127 - 15) << 23,
    HALF_INFINITY = 0x7c00
};

static Ir widen_half(const Builder *b, Ir half) {
    if (b->converts_half) {
        Ir typed = ir_bitcast(b, half, LLVMHalfTypeInContext(b->context));
        return LLVMBuildFPExt(b->at, typed, ir_type_like(ir_register_type(b, TJ_F32), half), "");
    }
    Ir bits = resize(b, half, TJ_I32, false);
    Ir magnitude = with_constant(b, LLVMAnd, bits, 0x7fff);
    Ir shifted = with_constant(b, LLVMShl, magnitude, HALF_DROPPED_BITS);
    Ir unscaled = as(b, shifted, TJ_F32);
    Ir finite = as(b, ir_mul(b, unscaled, ir_real(unscaled, 0x1p112)), TJ_I32);
    Ir special = with_constant(b, LLVMOr, shifted, 0x7f800000);
    Ir unsigned_bits =
        ir_select(b, ir_less(b, magnitude, ir_int(bits, HALF_INFINITY)), finite, special);
    Ir sign = with_constant(b, LLVMShl, with_constant(b, LLVMAnd, bits, 0x8000), 16);
    return as(b, LLVMBuildOr(b->at, unsigned_bits, sign, ""), TJ_F32);
}

static Ir narrow_to_half(const Builder *b, Ir x) {
    if (b->converts_half) {
        IrType type = ir_type_like(LLVMHalfTypeInContext(b->context), x);
        return as(b, LLVMBuildFPTrunc(b->at, x, type, ""), TJ_I16);
    }
    Ir magnitude = ir_call(b, "llvm.fabs", &x, 1);
    Ir bits = as(b, magnitude, TJ_I32);
    Ir normal = round_off(b, with_constant(b, LLVMSub, bits, HALF_REBIAS), HALF_DROPPED_BITS);
    normal = ir_min(b, normal, ir_int(bits, HALF_INFINITY));
    /* Beside 0.5 a float32's last place is a subnormal float16's, so the addition rounds. */
    Ir subnormal = as(b, ir_add(b, magnitude, ir_real(x, 0.5)), TJ_I32);
    subnormal = with_constant(b, LLVMAnd, subnormal, 0x7ff);
    Ir rounded = ir_select(b, ir_less(b, magnitude, ir_real(x, 0x1p-14)), subnormal, normal);
    Ir sign = with_constant(b, LLVMAnd, with_constant(b, LLVMLShr, as(b, x, TJ_I32), 16), 0x8000);
    return keep_nan(b, x, LLVMBuildOr(b->at, rounded, sign, ""));
}

/* Beyond the integer's range the result saturates, and NaN gives 0. */
static Ir truncate_float(const Builder *b, Ir x, tj_dtype to) {
    tj_dtype through = dtype_for_truncation(to);
    double limit = -(double)dtype_lowest(through);
    Ir whole = LLVMBuildFPToSI(b->at, x, ir_type_like(ir_register_type(b, through), x), "");
    Ir extreme = ir_select(b, ir_less(b, x, ir_real(x, 0)), ir_int(whole, dtype_lowest(through)),
                           ir_int(whole, 0));
    extreme =
        ir_select(b, ir_less(b, ir_real(x, 0), x), ir_int(whole, dtype_highest(through)), extreme);
    Ir fits = ir_less(b, ir_call(b, "llvm.fabs", &x, 1), ir_real(x, limit));
    return resize(b, ir_select(b, fits, whole, extreme), to, true);
}

static Ir truncate_to_uint64(const Builder *b, Ir x) {
    Ir limit = ir_real(x, 0x1p63);
    Ir is_high = LLVMBuildFCmp(b->at, LLVMRealOGE, x, limit, "");
    Ir excess = LLVMBuildFSub(b->at, x, limit, "");
    Ir whole = truncate_float(b, ir_select(b, is_high, excess, x), TJ_I64);
    return ir_select(b, is_high, with_constant(b, LLVMOr, whole, INT64_MIN), whole);
}

static Ir from_float(const Builder *b, Ir x, tj_dtype to) {
    switch (to) {
    case TJ_F16:
        return narrow_to_half(b, x);
    case TJ_BF16:
        return keep_nan(b, x, round_off(b, as(b, x, TJ_I32), 16));
    case TJ_F32:
    case TJ_F64:
        return LLVMBuildFPCast(b->at, x, ir_type_like(ir_register_type(b, to), x), "");
    case TJ_BOOL:
        return LLVMBuildFCmp(b->at, LLVMRealUNE, x, ir_real(x, 0), "");
    case TJ_U64:
        return truncate_to_uint64(b, x);
    default:
        return truncate_float(b, x, to);
    }
}

Ir emit_cast(const Builder *b, Ir value, tj_dtype from, tj_dtype to) {
    if (from == to) {
        return value;
    }
    if (from == TJ_F16) {
        return widen_half(b, value);
    }
    if (from == TJ_BF16) {
        return as(b, with_constant(b, LLVMShl, resize(b, value, TJ_I32, false), 16), TJ_F32);
    }
    if (dtype_is_float(from)) {
        return from_float(b, value, to);
    }
    if (to == TJ_BOOL) {
        return LLVMBuildICmp(b->at, LLVMIntNE, value, ir_int(value, 0), "");
    }
    if (dtype_is_float(to)) {
        return LLVMBuildCast(b->at, dtype_is_signed(from) ? LLVMSIToFP : LLVMUIToFP, value,
                             ir_type_like(ir_register_type(b, to), value), "");
    }
    return resize(b, value, to, dtype_is_signed(from));
}
