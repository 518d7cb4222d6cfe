#include "codegen/cpu/builder.h"

IrType ir_register_type(const Builder *b, tj_dtype dtype) {
    switch (dtype) {
    case TJ_F32:
        return LLVMFloatTypeInContext(b->context);
    case TJ_F64:
        return LLVMDoubleTypeInContext(b->context);
    case TJ_BOOL:
        return LLVMInt1TypeInContext(b->context);
    default:
        return LLVMIntTypeInContext(b->context, 8 * (unsigned)tj_dtype_size(dtype));
    }
}

IrType ir_memory_type(const Builder *b, tj_dtype dtype) {
    return ir_register_type(b, dtype == TJ_BOOL ? TJ_U8 : dtype);
}

IrType ir_pointer_type(const Builder *b) {
    return LLVMPointerTypeInContext(b->context, 0);
}

int ir_lanes(Ir value) {
    IrType type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? (int)LLVMGetVectorSize(type) : 0;
}

IrType ir_type_like(IrType element, Ir value) {
    return ir_lanes(value) ? LLVMVectorType(element, (unsigned)ir_lanes(value)) : element;
}

static IrType element_type(Ir value) {
    return ir_lanes(value) ? LLVMGetElementType(LLVMTypeOf(value)) : LLVMTypeOf(value);
}

static bool is_integer(Ir value) {
    return LLVMGetTypeKind(element_type(value)) == LLVMIntegerTypeKind;
}

static Ir repeat_like(Ir constant, Ir like) {
    Ir copies[MAX_LANES];
    for (int i = 0; i < ir_lanes(like); i++) {
        copies[i] = constant;
    }
    return ir_lanes(like) ? LLVMConstVector(copies, (unsigned)ir_lanes(like)) : constant;
}

Ir ir_index(const Builder *b, int64_t value) {
    return ir_word(b, TJ_I64, value);
}

Ir ir_int(Ir like, int64_t value) {
    return repeat_like(LLVMConstInt(element_type(like), (uint64_t)value, value < 0), like);
}

Ir ir_real(Ir like, double value) {
    return repeat_like(LLVMConstReal(element_type(like), value), like);
}

Ir ir_word(const Builder *b, tj_dtype dtype, int64_t word) {
    IrType type = ir_register_type(b, dtype);
    if (dtype_is_narrow_float(dtype)) {
        return LLVMConstInt(type, dtype_narrow_bits(dtype, double_of_bits(word)), false);
    }
    return dtype_is_float(dtype) ? LLVMConstReal(type, double_of_bits(word))
                                 : LLVMConstInt(type, (uint64_t)word, word < 0);
}

Ir ir_lane_numbers(IrType element, int lanes) {
    Ir numbers[MAX_LANES];
    for (int i = 0; i < lanes; i++) {
        numbers[i] = LLVMConstInt(element, (uint64_t)i, false);
    }
    return LLVMConstVector(numbers, (unsigned)lanes);
}

Ir ir_add(const Builder *b, Ir x, Ir y) {
    return LLVMBuildBinOp(b->at, is_integer(x) ? LLVMAdd : LLVMFAdd, x, y, "");
}

Ir ir_sub(const Builder *b, Ir x, Ir y) {
    return LLVMBuildBinOp(b->at, is_integer(x) ? LLVMSub : LLVMFSub, x, y, "");
}

Ir ir_mul(const Builder *b, Ir x, Ir y) {
    return LLVMBuildBinOp(b->at, is_integer(x) ? LLVMMul : LLVMFMul, x, y, "");
}

Ir ir_less(const Builder *b, Ir x, Ir y) {
    return is_integer(x) ? LLVMBuildICmp(b->at, LLVMIntSLT, x, y, "")
                         : LLVMBuildFCmp(b->at, LLVMRealOLT, x, y, "");
}

Ir ir_equal(const Builder *b, Ir x, Ir y) {
    return is_integer(x) ? LLVMBuildICmp(b->at, LLVMIntEQ, x, y, "")
                         : LLVMBuildFCmp(b->at, LLVMRealOEQ, x, y, "");
}

Ir ir_min(const Builder *b, Ir x, Ir y) {
    return ir_select(b, ir_less(b, x, y), x, y);
}

Ir ir_max(const Builder *b, Ir x, Ir y) {
    return ir_select(b, ir_less(b, y, x), x, y);
}

Ir ir_fma(const Builder *b, Ir x, Ir y, Ir z) {
    return ir_call(b, "llvm.fmuladd", (Ir[]){x, y, z}, 3);
}

Ir ir_select(const Builder *b, Ir condition, Ir x, Ir y) {
    return LLVMBuildSelect(b->at, condition, x, y, "");
}

Ir ir_and(const Builder *b, Ir x, Ir y) {
    if (!x || !y) {
        return x ? x : y;
    }
    return LLVMBuildAnd(b->at, x, y, "");
}

Ir ir_bitcast(const Builder *b, Ir value, IrType element) {
    return LLVMBuildBitCast(b->at, value, ir_type_like(element, value), "");
}

Ir ir_shuffle(const Builder *b, Ir x, Ir y, const int *picks, int count) {
    Ir *mask = NEW(b->arena, Ir, count);
    for (int i = 0; i < count; i++) {
        mask[i] = ir_word(b, TJ_I32, picks[i]);
    }
    return LLVMBuildShuffleVector(b->at, x, y, LLVMConstVector(mask, (unsigned)count), "");
}

Ir ir_splat(const Builder *b, Ir scalar, int lanes) {
    static const int FIRST_LANE[MAX_LANES];
    Ir empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(scalar), (unsigned)lanes));
    Ir first = LLVMBuildInsertElement(b->at, empty, scalar, ir_index(b, 0), "");
    return ir_shuffle(b, first, empty, FIRST_LANE, lanes);
}

void ir_add_attribute(const Builder *b, Ir function, const char *name, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(b->context, kind, value));
}

Ir ir_intrinsic(const Builder *b, const char *name, IrType *overloads, int overload_count, Ir *args,
                int count) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    Ir function = LLVMGetIntrinsicDeclaration(b->module, id, overloads, (size_t)overload_count);
    return LLVMBuildCall2(b->at, LLVMGlobalGetValueType(function), function, args, (unsigned)count,
                          "");
}

Ir ir_call(const Builder *b, const char *name, Ir *args, int count) {
    return ir_intrinsic(b, name, (IrType[]){LLVMTypeOf(args[0])}, 1, args, count);
}

Ir ir_variable(const Builder *b, IrType type) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(b->at);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(b->function);
    LLVMPositionBuilder(b->at, entry, LLVMGetFirstInstruction(entry));
    Ir variable = LLVMBuildAlloca(b->at, type, "");
    LLVMPositionBuilderAtEnd(b->at, here);
    return variable;
}

Ir ir_get(const Builder *b, Ir variable) {
    return LLVMBuildLoad2(b->at, LLVMGetAllocatedType(variable), variable, "");
}

Ir ir_offset(const Builder *b, IrType element, Ir pointer, Ir index) {
    return LLVMBuildGEP2(b->at, element, pointer, &index, 1, "");
}

Ir ir_load(const Builder *b, IrType type, Ir pointer, unsigned alignment) {
    Ir load = LLVMBuildLoad2(b->at, type, pointer, "");
    LLVMSetAlignment(load, alignment);
    return load;
}

Ir ir_store(const Builder *b, Ir value, Ir pointer, unsigned alignment) {
    Ir store = LLVMBuildStore(b->at, value, pointer);
    LLVMSetAlignment(store, alignment);
    return store;
}

static void prefetch(const Builder *b, Ir pointer, bool writes) {
    Ir locality = ir_word(b, TJ_I32, 2);
    Ir of_data = ir_word(b, TJ_I32, 1);
    ir_call(b, "llvm.prefetch", (Ir[]){pointer, ir_word(b, TJ_I32, writes), locality, of_data}, 4);
}

void ir_prefetch(const Builder *b, Ir pointer) {
    prefetch(b, pointer, false);
}

void ir_prefetch_for_writing(const Builder *b, Ir pointer) {
    prefetch(b, pointer, true);
}

static LLVMBasicBlockRef new_block(const Builder *b) {
    return LLVMAppendBasicBlockInContext(b->context, b->function, "");
}

/* The test is repeated at the bottom, so that an iteration takes one branch. */
Loop ir_loop(const Builder *b, Ir begin, Ir end, Ir step) {
    LLVMBasicBlockRef before = LLVMGetInsertBlock(b->at);
    Loop loop = {.end = end, .step = step, .head = new_block(b), .exit = new_block(b)};
    LLVMBuildCondBr(b->at, ir_less(b, begin, end), loop.head, loop.exit);
    LLVMPositionBuilderAtEnd(b->at, loop.head);
    loop.index = LLVMBuildPhi(b->at, LLVMTypeOf(begin), "");
    LLVMAddIncoming(loop.index, &begin, &before, 1);
    return loop;
}

void ir_end_loop(const Builder *b, Loop loop) {
    LLVMBasicBlockRef last = LLVMGetInsertBlock(b->at);
    Ir next = LLVMBuildNSWAdd(b->at, loop.index, loop.step, "");
    LLVMAddIncoming(loop.index, &next, &last, 1);
    LLVMBuildCondBr(b->at, ir_less(b, next, loop.end), loop.head, loop.exit);
    LLVMPositionBuilderAtEnd(b->at, loop.exit);
}

Branch ir_if(const Builder *b, Ir condition) {
    LLVMBasicBlockRef then = new_block(b);
    Branch branch = {new_block(b), new_block(b)};
    LLVMBuildCondBr(b->at, condition, then, branch.otherwise);
    LLVMPositionBuilderAtEnd(b->at, then);
    return branch;
}

void ir_else(const Builder *b, Branch *branch) {
    LLVMBuildBr(b->at, branch->join);
    LLVMPositionBuilderAtEnd(b->at, branch->otherwise);
    branch->otherwise = NULL;
}

void ir_end_if(const Builder *b, Branch branch) {
    if (branch.otherwise) {
        ir_else(b, &branch);
    }
    LLVMBuildBr(b->at, branch.join);
    LLVMPositionBuilderAtEnd(b->at, branch.join);
}
