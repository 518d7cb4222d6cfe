#include "codegen/cpu/arithmetic.h"

#include "ir/text.h"

/* Only the lanes that are out of the inline form's reach take libm's result, so that none depends
 * on its neighbours. */
static Ir mend_with_libm(const Builder *b, Op op, Ir *args, Ir usual, Ir is_beyond) {
    Ir result = ir_variable(b, LLVMTypeOf(usual));
    LLVMBuildStore(b->at, usual, result);
    Branch branch =
        ir_if(b, ir_lanes(usual) ? ir_call(b, "llvm.vector.reduce.or", &is_beyond, 1) : is_beyond);
    Ir exact = call_libm_for_each_lane(b, op, TJ_F32, args);
    LLVMBuildStore(b->at, ir_select(b, is_beyond, exact, usual), result);
    ir_end_if(b, branch);
    return ir_get(b, result);
}

static Ir emit_circular(const Builder *b, Op op, Ir *args) {
    Ir x = args[0];
    Ir is_huge = ir_less(b, ir_real(x, MAX_INLINE_ANGLE), ir_call(b, "llvm.fabs", &x, 1));
    return mend_with_libm(b, op, args, emit_sine_or_cosine(b, op, x), is_huge);
}

/* In float64 a quotient of up to 24 bits cannot round to the next integer, and the rest is exact.
 */
static Ir emit_fmod(const Builder *b, Ir *args) {
    Ir x = emit_cast(b, args[0], TJ_F32, TJ_F64);
    Ir y = emit_cast(b, args[1], TJ_F32, TJ_F64);
    Ir quotient = ir_call(b, "llvm.trunc", (Ir[]){LLVMBuildFDiv(b->at, x, y, "")}, 1);
    Ir rest = emit_cast(b, ir_sub(b, x, ir_mul(b, quotient, y)), TJ_F64, TJ_F32);
    Ir is_exact = ir_and(b, ir_less(b, ir_call(b, "llvm.fabs", &quotient, 1), ir_real(x, 0x1p24)),
                         ir_equal(b, rest, rest));
    Ir usual = ir_call(b, "llvm.copysign", (Ir[]){rest, args[0]}, 2);
    return mend_with_libm(b, OP_FMOD, args, usual, LLVMBuildNot(b->at, is_exact, ""));
}

static Ir emit_function(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    if (dtype == TJ_F32 && (op == OP_SIN || op == OP_COS)) {
        return emit_circular(b, op, args);
    }
    if (dtype == TJ_F32 && op == OP_FMOD) {
        return emit_fmod(b, args);
    }
    Ir inlined = dtype == TJ_F32 ? emit_inline_function(b, op, args[0]) : NULL;
    return inlined ? inlined : call_libm(b, op, dtype, args);
}

/* A NaN in y falls through the comparison, so only x needs a test, and a reduction's chain through
 * y stays short. */
static Ir emit_float_extreme(const Builder *b, Op op, Ir x, Ir y) {
    Ir x_wins = op == OP_MAX ? ir_less(b, y, x) : ir_less(b, x, y);
    Ir x_is_nan = LLVMBuildFCmp(b->at, LLVMRealUNO, x, x, "");
    return ir_select(b, x_is_nan, x, ir_select(b, x_wins, x, y));
}

/* LLVM 19 takes |x| > 0 for x > 0 where it joins that with another test of x, as in max(|x|, 0).
 * The fence hides x from it, and is no instruction. */
static Ir emit_float_abs(const Builder *b, Ir x) {
    Ir magnitude = ir_call(b, "llvm.fabs", &x, 1);
    return ir_call(b, "llvm.arithmetic.fence", &magnitude, 1);
}

static Ir emit_float(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    switch (op) {
    case OP_NEG:
        return LLVMBuildFNeg(b->at, args[0], "");
    case OP_ABS:
        return emit_float_abs(b, args[0]);
    case OP_FLOOR:
    case OP_CEIL:
    case OP_RINT:
    case OP_TRUNC:
    case OP_SQRT:
        return ir_call(b, arena_format(b->arena, "llvm.%s", op_info(op)->name), args, 1);
    case OP_DIV:
        return LLVMBuildFDiv(b->at, args[0], args[1], "");
    case OP_MAX:
    case OP_MIN:
        return emit_float_extreme(b, op, args[0], args[1]);
    case OP_NE:
        return LLVMBuildFCmp(b->at, LLVMRealUNE, args[0], args[1], "");
    case OP_LT:
        return ir_less(b, args[0], args[1]);
    case OP_LE:
        return LLVMBuildFCmp(b->at, LLVMRealOLE, args[0], args[1], "");
    case OP_FMA:
        return ir_fma(b, args[0], args[1], args[2]);
    default:
        return emit_function(b, op, dtype, args);
    }
}

/* LLVM leaves a count of the width or more undefined. */
static Ir emit_shift(const Builder *b, LLVMOpcode opcode, Ir x, Ir count) {
    IrType element = ir_lanes(x) ? LLVMGetElementType(LLVMTypeOf(x)) : LLVMTypeOf(x);
    Ir most = ir_int(count, LLVMGetIntTypeWidth(element) - 1);
    Ir bounded = ir_call(b, "llvm.umin", (Ir[]){count, most}, 2);
    Ir shifted = LLVMBuildBinOp(b->at, opcode, x, bounded, "");
    return opcode == LLVMAShr ? shifted
                              : ir_select(b, ir_equal(b, bounded, count), shifted, ir_int(x, 0));
}

static Ir emit_integer(const Builder *b, Op op, bool is_signed, Ir *args) {
    Ir x = args[0];
    switch (op) {
    case OP_NEG:
        return LLVMBuildNeg(b->at, x, "");
    case OP_ABS:
        return is_signed ? ir_call(b, "llvm.abs", (Ir[]){x, ir_word(b, TJ_BOOL, 0)}, 2) : x;
    case OP_NOT:
        return LLVMBuildNot(b->at, x, "");
    case OP_DIV:
        return LLVMBuildBinOp(b->at, is_signed ? LLVMSDiv : LLVMUDiv, x, args[1], "");
    case OP_FMOD:
        return LLVMBuildBinOp(b->at, is_signed ? LLVMSRem : LLVMURem, x, args[1], "");
    case OP_MAX:
        return ir_call(b, is_signed ? "llvm.smax" : "llvm.umax", args, 2);
    case OP_MIN:
        return ir_call(b, is_signed ? "llvm.smin" : "llvm.umin", args, 2);
    case OP_AND:
        return LLVMBuildAnd(b->at, x, args[1], "");
    case OP_OR:
        return LLVMBuildOr(b->at, x, args[1], "");
    case OP_XOR:
        return LLVMBuildXor(b->at, x, args[1], "");
    case OP_SHL:
        return emit_shift(b, LLVMShl, x, args[1]);
    case OP_SHR:
        return emit_shift(b, is_signed ? LLVMAShr : LLVMLShr, x, args[1]);
    case OP_NE:
        return LLVMBuildICmp(b->at, LLVMIntNE, x, args[1], "");
    case OP_LT:
        return LLVMBuildICmp(b->at, is_signed ? LLVMIntSLT : LLVMIntULT, x, args[1], "");
    default:
        return LLVMBuildICmp(b->at, is_signed ? LLVMIntSLE : LLVMIntULE, x, args[1], "");
    }
}

Ir emit_arithmetic(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    switch (op) {
    case OP_ADD:
        return ir_add(b, args[0], args[1]);
    case OP_SUB:
        return ir_sub(b, args[0], args[1]);
    case OP_MUL:
        return ir_mul(b, args[0], args[1]);
    case OP_EQ:
        return ir_equal(b, args[0], args[1]);
    case OP_WHERE:
        return ir_select(b, args[0], args[1], args[2]);
    default:
        return dtype_is_float(dtype) ? emit_float(b, op, dtype, args)
                                     : emit_integer(b, op, dtype_is_signed(dtype), args);
    }
}
