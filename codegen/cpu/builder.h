/* Short words for building LLVM IR. What takes a value works on scalars and vectors alike. */
#pragma once

#include <llvm-c/Core.h>

#include "ir/arena.h"
#include "runtime/dtype.h"

enum {
    MAX_LANES = 64,
    CACHE_LINE_BYTES = 64
};

typedef LLVMValueRef Ir;
typedef LLVMTypeRef IrType;

typedef struct {
    Arena *arena;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef at;
    Ir function;
    bool converts_half;
    bool masks_lanes;      /* of any access, with registers for that */
    int libm_vector_bytes; /* 0 if the C library has only scalar functions */
} Builder;

/* In a register a bool is an i1, and a narrow float its 16 bits. In memory a bool is a byte.
 * A complex number is an integer of its size. */
IrType ir_register_type(const Builder *b, tj_dtype dtype);
IrType ir_memory_type(const Builder *b, tj_dtype dtype);
IrType ir_pointer_type(const Builder *b);
/* 0 for a scalar. */
int ir_lanes(Ir value);
/* The element type with as many lanes as the value has. */
IrType ir_type_like(IrType element, Ir value);

Ir ir_index(const Builder *b, int64_t value);
/* Constants of the type of `like`. */
Ir ir_int(Ir like, int64_t value);
Ir ir_real(Ir like, double value);
Ir ir_word(const Builder *b, tj_dtype dtype, int64_t word);
/* 0, 1, 2, ... */
Ir ir_lane_numbers(IrType element, int lanes);

/* These choose the integer or the float instruction by the operands' type. */
Ir ir_add(const Builder *b, Ir x, Ir y);
Ir ir_sub(const Builder *b, Ir x, Ir y);
Ir ir_mul(const Builder *b, Ir x, Ir y);
Ir ir_less(const Builder *b, Ir x, Ir y); /* signed; false for NaN */
Ir ir_equal(const Builder *b, Ir x, Ir y);
Ir ir_min(const Builder *b, Ir x, Ir y); /* gives y if either is NaN */
Ir ir_max(const Builder *b, Ir x, Ir y);
Ir ir_fma(const Builder *b, Ir x, Ir y, Ir z);
Ir ir_select(const Builder *b, Ir condition, Ir x, Ir y);
Ir ir_and(const Builder *b, Ir x, Ir y); /* either may be NULL, for true */
Ir ir_bitcast(const Builder *b, Ir value, IrType element);

Ir ir_splat(const Builder *b, Ir scalar, int lanes);
Ir ir_shuffle(const Builder *b, Ir x, Ir y, const int *picks, int count);
void ir_add_attribute(const Builder *b, Ir function, const char *name, uint64_t value);
Ir ir_intrinsic(const Builder *b, const char *name, IrType *overloads, int overload_count, Ir *args,
                int count);
/* An intrinsic that is overloaded on its first operand alone. */
Ir ir_call(const Builder *b, const char *name, Ir *args, int count);

/* A slot in the function's frame, wherever the builder is now. */
Ir ir_variable(const Builder *b, IrType type);
Ir ir_get(const Builder *b, Ir variable);
Ir ir_offset(const Builder *b, IrType element, Ir pointer, Ir index);
Ir ir_load(const Builder *b, IrType type, Ir pointer, unsigned alignment);
Ir ir_store(const Builder *b, Ir value, Ir pointer, unsigned alignment);
/* Into the second-level cache. */
void ir_prefetch(const Builder *b, Ir pointer);
void ir_prefetch_for_writing(const Builder *b, Ir pointer);

/* for (index = begin; index < end; index += step) */
typedef struct {
    Ir index;
    Ir end;
    Ir step;
    LLVMBasicBlockRef head;
    LLVMBasicBlockRef exit;
} Loop;

Loop ir_loop(const Builder *b, Ir begin, Ir end, Ir step);
void ir_end_loop(const Builder *b, Loop loop);

typedef struct {
    LLVMBasicBlockRef otherwise;
    LLVMBasicBlockRef join;
} Branch;

Branch ir_if(const Builder *b, Ir condition);
void ir_else(const Builder *b, Branch *branch);
void ir_end_if(const Builder *b, Branch branch);
