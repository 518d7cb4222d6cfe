/* Calls into the C library's mathematics. On x86-64 that has a vector form of each function but
 * fmod, within 4 ulp. */
#include "codegen/cpu/arithmetic.h"

#include "ir/text.h"

static const char *libm_name(const Builder *b, Op op, tj_dtype dtype) {
    return arena_format(b->arena, "%s%s", op_info(op)->name, dtype == TJ_F32 ? "f" : "");
}

static Ir call_by_name(const Builder *b, const char *name, Ir *args, int count) {
    IrType real = LLVMTypeOf(args[0]);
    IrType type = LLVMFunctionType(real, (IrType[]){real, real}, (unsigned)count, false);
    Ir function = LLVMGetNamedFunction(b->module, name);
    if (!function) {
        function = LLVMAddFunction(b->module, name, type);
        /* Or LLVM would fold and rewrite calls, and a fused result could differ from an eager one.
         */
        ir_add_attribute(b, function, "nobuiltin", 0);
    }
    return LLVMBuildCall2(b->at, type, function, args, (unsigned)count, "");
}

/* A loop through memory is a fraction of the code of a call for each piece. */
static Ir call_for_each_piece(const Builder *b, const char *name, IrType piece, int pieces,
                              Ir *args, int count) {
    Ir slots[2] = {NULL};
    for (int i = 0; i < count; i++) {
        slots[i] = ir_variable(b, LLVMTypeOf(args[i]));
        LLVMBuildStore(b->at, args[i], slots[i]);
    }
    Loop loop = ir_loop(b, ir_index(b, 0), ir_index(b, pieces), ir_index(b, 1));
    Ir parts[2] = {NULL};
    for (int i = 0; i < count; i++) {
        parts[i] = ir_load(b, piece, ir_offset(b, piece, slots[i], loop.index), 1);
    }
    ir_store(b, call_by_name(b, name, parts, count), ir_offset(b, piece, slots[0], loop.index), 1);
    ir_end_loop(b, loop);
    return ir_get(b, slots[0]);
}

Ir call_libm_for_each_lane(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    const char *name = libm_name(b, op, dtype);
    int lanes = ir_lanes(args[0]);
    int count = op_info(op)->arity;
    return lanes == 0
               ? call_by_name(b, name, args, count)
               : call_for_each_piece(b, name, ir_register_type(b, dtype), lanes, args, count);
}

/* Repeats or drops lanes. 0 lanes are a scalar. */
static Ir with_lanes(const Builder *b, Ir x, int lanes) {
    if (ir_lanes(x) == 0) {
        return ir_splat(b, x, lanes);
    }
    if (lanes == 0) {
        return LLVMBuildExtractElement(b->at, x, ir_index(b, 0), "");
    }
    int picks[MAX_LANES];
    for (int i = 0; i < lanes; i++) {
        picks[i] = i % ir_lanes(x);
    }
    return ir_shuffle(b, x, x, picks, lanes);
}

/* A scalar takes the vector form too, so that no result depends on a kernel's schedule. */
static Ir call_vector_form(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    int width = b->libm_vector_bytes / (int)tj_dtype_size(dtype);
    int count = op_info(op)->arity;
    const char *extension = b->libm_vector_bytes == 64   ? "e"
                            : b->libm_vector_bytes == 32 ? "d"
                                                         : "b";
    const char *name = arena_format(b->arena, "_ZGV%sN%d%s_%s", extension, width,
                                    count == 2 ? "vv" : "v", libm_name(b, op, dtype));
    int lanes = ir_lanes(args[0]);
    if (lanes > width) {
        IrType piece = LLVMVectorType(ir_register_type(b, dtype), (unsigned)width);
        return call_for_each_piece(b, name, piece, lanes / width, args, count);
    }
    Ir whole[2] = {NULL};
    for (int i = 0; i < count; i++) {
        whole[i] = with_lanes(b, args[i], width);
    }
    return with_lanes(b, call_by_name(b, name, whole, count), lanes);
}

Ir call_libm(const Builder *b, Op op, tj_dtype dtype, Ir *args) {
    /* Users count on whole results of these, which an error of an ulp or two would spoil. The
     * vector form of float32's pow works in float64. */
    bool has_whole_results =
        op == OP_LOG10 || op == OP_LOG2 || op == OP_EXP2 || (op == OP_POW && dtype == TJ_F64);
    bool needs_scalars = op == OP_FMOD || has_whole_results;
    return (b->libm_vector_bytes && !needs_scalars ? call_vector_form
                                                   : call_libm_for_each_lane)(b, op, dtype, args);
}
