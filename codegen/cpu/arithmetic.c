#include "codegen/cpu/arithmetic.h"

#include "ir/text.h"

static Ir call_libm(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    const char *name =
        arena_format(b->arena, "%s%s", op_info(op)->name, dtype == TJ_F32 ? "f" : "");
    unsigned arity = (unsigned)op_info(op)->arity;
    IrType real = ir_register_type(b, dtype);
    IrType type = LLVMFunctionType(real, (IrType[]){real, real}, arity, false);
    Ir function = LLVMGetNamedFunction(b->module, name);
    if (!function) {
        function = LLVMAddFunction(b->module, name, type);
        /* Or LLVM would fold and rewrite calls, and a fused result could differ from an eager one.
         */
        ir_add_attribute(b, function, "nobuiltin", 0);
    }
    return LLVMBuildCall2(b->at, type, function, args, arity, "");
}

/* A loop through memory is a fraction of the code of a call for each lane. */
static Ir call_libm_for_each_lane(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    if (ir_lanes(args[0]) == 0) {
        return call_libm(b, op, dtype, args);
    }
    IrType real = ir_register_type(b, dtype);
    int arity = op_info(op)->arity;
    Ir slots[2] = {NULL};
    for (int i = 0; i < arity; i++) {
        slots[i] = ir_variable(b, LLVMTypeOf(args[i]));
        LLVMBuildStore(b->at, args[i], slots[i]);
    }
    Loop lane = ir_loop(b, ir_index(b, 0), ir_index(b, ir_lanes(args[0])), ir_index(b, 1));
    Ir scalars[2] = {NULL};
    for (int i = 0; i < arity; i++) {
        scalars[i] = ir_load(b, real, ir_offset(b, real, slots[i], lane.index), 1);
    }
    ir_store(b, call_libm(b, op, dtype, scalars), ir_offset(b, real, slots[0], lane.index), 1);
    ir_end_loop(b, lane);
    return ir_get(b, slots[0]);
}

/* Only the lanes with a huge angle take libm's result, so that none depends on its neighbours. */
static Ir emit_circular(const Builder *b, Op op, Ir *args) {
    Ir x = args[0];
    Ir usual = emit_sine_or_cosine(b, op, x);
    Ir result = ir_variable(b, LLVMTypeOf(x));
    LLVMBuildStore(b->at, usual, result);
    Ir is_huge = ir_less(b, ir_real(x, MAX_INLINE_ANGLE), ir_call(b, "llvm.fabs", &x, 1));
    Branch branch =
        ir_if(b, ir_lanes(x) ? ir_call(b, "llvm.vector.reduce.or", &is_huge, 1) : is_huge);
    Ir exact = call_libm_for_each_lane(b, op, TJ_F32, args);
    LLVMBuildStore(b->at, ir_select(b, is_huge, exact, usual), result);
    ir_end_if(b, branch);
    return ir_get(b, result);
}

static Ir emit_function(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    if (dtype == TJ_F32 && (op == OP_SIN || op == OP_COS)) {
        return emit_circular(b, op, args);
    }
    Ir inlined = dtype == TJ_F32 ? emit_inline_function(b, op, args[0]) : NULL;
    return inlined ? inlined : call_libm_for_each_lane(b, op, dtype, args);
}

/* A NaN in y falls through the comparison, so only x needs a test, and a reduction's chain through
 * y stays short. */
static Ir emit_float_extreme(const Builder *b, Op op, Ir x, Ir y) {
    Ir x_wins = op == OP_MAX ? ir_less(b, y, x) : ir_less(b, x, y);
    Ir x_is_nan = LLVMBuildFCmp(b->at, LLVMRealUNO, x, x, "");
    return ir_select(b, x_is_nan, x, ir_select(b, x_wins, x, y));
}

static Ir emit_float(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    switch (op) {
    case OP_NEG:
        return LLVMBuildFNeg(b->at, args[0], "");
    case OP_ABS:
        return ir_call(b, "llvm.fabs", args, 1);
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
