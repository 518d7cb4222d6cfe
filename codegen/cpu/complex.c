/* A complex number is moved as one wide integer, so it needs no access of its own. Taking a vector
 * of them apart, or putting one together, is a shuffle. */
#include "codegen/cpu/emitter.h"

static Ir shuffle(const Builder *b, Ir x, Ir y, Ir *picks, int count) {
    return LLVMBuildShuffleVector(b->at, x, y, LLVMConstVector(picks, (unsigned)count), "");
}

Ir emit_part(const Builder *b, Ir z, tj_dtype dtype, int part) {
    int lanes = ir_lanes(z);
    IrType type = LLVMVectorType(ir_register_type(b, dtype), lanes ? 2 * (unsigned)lanes : 2);
    Ir interleaved = LLVMBuildBitCast(b->at, z, type, "");
    if (lanes == 0) {
        return LLVMBuildExtractElement(b->at, interleaved, ir_index(b, part), "");
    }
    Ir picks[MAX_LANES];
    for (int i = 0; i < lanes; i++) {
        picks[i] = ir_word(b, TJ_I32, 2 * i + part);
    }
    return shuffle(b, interleaved, LLVMGetPoison(type), picks, lanes);
}

Ir emit_complex(const Builder *b, Ir real, Ir imag, tj_dtype dtype) {
    IrType type = ir_type_like(ir_register_type(b, dtype), real);
    if (ir_lanes(real) == 0) {
        real = ir_splat(b, real, 1);
        imag = ir_splat(b, imag, 1);
    }
    int lanes = ir_lanes(real);
    Ir picks[2 * MAX_LANES];
    for (int i = 0; i < 2 * lanes; i++) {
        picks[i] = ir_word(b, TJ_I32, i / 2 + i % 2 * lanes);
    }
    return LLVMBuildBitCast(b->at, shuffle(b, real, imag, picks, 2 * lanes), type, "");
}
