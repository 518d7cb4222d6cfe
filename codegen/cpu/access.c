/* Loads, stores and checks. Nothing is taken to be aligned unless it was tested. */
#include "codegen/cpu/emitter.h"

static int lanes_of(const Scope *scope) {
    return scope->emitter->schedule->lanes;
}

static bool is_contiguous(const Scope *scope, const Value *access) {
    return access->unit_axes & BIT(scope->emitter->schedule->vector_axis);
}

static Ir address_with(Scope *scope, const Value *access, Ir (*operand)(Scope *, ValueId)) {
    Ir index = operand(scope, access->args[0]);
    if (access->op == OP_LOAD && access->args[1] != NO_VALUE) {
        index = ir_add(scope->b, index, operand(scope, access->args[1]));
    }
    return ir_offset(scope->b, ir_memory_type(scope->b, access->dtype),
                     scope->emitter->bindings[access->word], index);
}

Ir emit_pointer(Scope *scope, const Value *access) {
    return address_with(scope, access, emit_scalar);
}

Ir emit_pointers(Scope *scope, const Value *access) {
    return address_with(scope, access, emit_vector);
}

Ir emit_for_memory(const Builder *b, Ir value, tj_dtype dtype) {
    return dtype == TJ_BOOL ? emit_cast(b, value, TJ_BOOL, TJ_U8) : value;
}

Ir emit_from_memory(const Builder *b, Ir stored, tj_dtype dtype) {
    return dtype == TJ_BOOL ? emit_cast(b, stored, TJ_U8, TJ_BOOL) : stored;
}

static Ir all_lanes_unless(const Scope *scope, Ir mask) {
    return mask ? mask : ir_splat(scope->b, ir_word(scope->b, TJ_BOOL, 1), lanes_of(scope));
}

/* The masked intrinsics have an alignment before their mask, until LLVM 22 leaves it out. */
static int add_alignment(const Builder *b, Ir *args, int count) {
    unsigned major = 0;
    LLVMGetVersion(&major, NULL, NULL);
    if (major < 22) {
        args[count++] = ir_word(b, TJ_I32, 1);
    }
    return count;
}

Ir emit_masked_load(const Scope *scope, tj_dtype dtype, Ir pointer, Ir mask) {
    const Builder *b = scope->b;
    IrType type = LLVMVectorType(ir_memory_type(b, dtype), (unsigned)lanes_of(scope));
    bool gathers = ir_lanes(pointer) > 0;
    if (!mask && !gathers) {
        return ir_load(b, type, pointer, 1);
    }
    Ir args[4] = {pointer};
    int count = add_alignment(b, args, 1);
    args[count++] = all_lanes_unless(scope, mask);
    args[count++] = LLVMConstNull(type);
    return ir_intrinsic(b, gathers ? "llvm.masked.gather" : "llvm.masked.load",
                        (IrType[]){type, LLVMTypeOf(pointer)}, 2, args, count);
}

void emit_masked_store(const Scope *scope, Ir stored, Ir pointer) {
    const Builder *b = scope->b;
    bool scatters = ir_lanes(pointer) > 0;
    if (!scope->mask && !scatters) {
        ir_store(b, stored, pointer, 1);
        return;
    }
    Ir args[4] = {stored, pointer};
    int count = add_alignment(b, args, 2);
    args[count++] = all_lanes_unless(scope, scope->mask);
    ir_intrinsic(b, scatters ? "llvm.masked.scatter" : "llvm.masked.store",
                 (IrType[]){LLVMTypeOf(stored), LLVMTypeOf(pointer)}, 2, args, count);
}

Ir emit_scalar_load(Scope *scope, const Value *load) {
    const Builder *b = scope->b;
    IrType type = ir_memory_type(b, load->dtype);
    Ir pointer = emit_pointer(scope, load);
    if (load->args[2] != NO_VALUE) {
        Ir harmless = ir_variable(b, type);
        LLVMBuildStore(b->at, LLVMConstNull(type), harmless);
        pointer = ir_select(b, emit_scalar(scope, load->args[2]), pointer, harmless);
    }
    return emit_from_memory(b, ir_load(b, type, pointer, 1), load->dtype);
}

void emit_prefetches(const Scope *scope, int pass, int axis, int steps_ahead) {
    const Builder *b = scope->b;
    const Kernel *kernel = scope->emitter->kernel;
    const bool *needed = kernel_needed_in_pass(b->arena, kernel, pass);
    Scope ahead = scope_at(scope, axis, ir_add(b, scope->axes[axis], ir_index(b, steps_ahead)));
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *load = kernel_value(kernel, id);
        if (!needed[id] || load->op != OP_LOAD || load->args[1] != NO_VALUE ||
            !(load->axes & BIT(axis)) || !is_contiguous(scope, load)) {
            continue;
        }
        Ir pointer = emit_pointer(&ahead, load);
        int64_t bytes = lanes_of(scope) * (int64_t)tj_dtype_size(load->dtype);
        for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES) {
            ir_prefetch(b, ir_offset(b, ir_memory_type(b, TJ_U8), pointer, ir_index(b, offset)));
        }
    }
}

static void emit_vector_store(Scope *scope, const Value *store, Ir stored) {
    bool scatters = !is_contiguous(scope, store);
    Ir pointer = address_with(scope, store, scatters ? emit_vector : emit_scalar);
    if (!scatters && !scope->mask && may_stream(scope, store)) {
        store_streaming_if_aligned(scope, store, stored, pointer);
    } else {
        emit_masked_store(scope, stored, pointer);
    }
}

static bool is_vector(const Scope *scope, const Value *value) {
    return value->axes & BIT(scope->emitter->schedule->vector_axis);
}

/* What a store writes, or what a check tests. */
static Ir emit_subject(Scope *scope, const Value *effect) {
    ValueId subject = effect->args[effect->op != OP_CHECK];
    return is_vector(scope, effect) ? emit_vector(scope, subject) : emit_scalar(scope, subject);
}

static void emit_store(Scope *scope, const Value *store) {
    if (store->bundle) {
        if (store->place == 0) {
            emit_bundled_stores(scope, store);
        }
        return;
    }
    Ir stored = emit_for_memory(scope->b, emit_subject(scope, store), store->dtype);
    if (is_vector(scope, store)) {
        emit_vector_store(scope, store, stored);
    } else {
        ir_store(scope->b, stored, emit_pointer(scope, store), 1);
    }
}

static void emit_check(Scope *scope, const Value *check) {
    const Builder *b = scope->b;
    Ir fails = LLVMBuildNot(b->at, emit_subject(scope, check), "");
    if (is_vector(scope, check)) {
        fails = ir_call(b, "llvm.vector.reduce.or", (Ir[]){ir_and(b, fails, scope->mask)}, 1);
    }
    Ir code = emit_cast(b, emit_scalar(scope, check->args[1]), TJ_I64, TJ_I32);
    Branch branch = ir_if(b, fails);
    Ir store = ir_store(b, code, scope->emitter->bindings[check->word], sizeof(int32_t));
    LLVMSetOrdering(store, LLVMAtomicOrderingMonotonic);
    ir_end_if(b, branch);
}

void emit_effects(Scope *scope, int pass) {
    const Kernel *kernel = scope->emitter->kernel;
    /* Every load comes before the first store, so that none has to wait on it. */
    for (ValueId id = 0; id < kernel->values.count; id++) {
        if (kernel_has_effect_in(kernel, kernel_value(kernel, id), pass)) {
            emit_subject(scope, kernel_value(kernel, id));
        }
    }
    for (ValueId id = 0; id < kernel->values.count; id++) {
        const Value *effect = kernel_value(kernel, id);
        if (!kernel_has_effect_in(kernel, effect, pass)) {
            continue;
        }
        if (effect->op == OP_PUT) {
            emit_put(scope, effect);
        } else {
            (effect->op == OP_STORE ? emit_store : emit_check)(scope, effect);
        }
    }
}

/* Swaps the off-diagonal blocks of each 2 x 2 of blocks, from the largest block down. */
void transpose_square(const Builder *b, Ir *vectors, int size) {
    for (int block = size / 2; block > 0; block /= 2) {
        int upper[MAX_SQUARE];
        int lower[MAX_SQUARE];
        for (int j = 0; j < size; j++) {
            upper[j] = j & block ? size + j - block : j;
            lower[j] = j & block ? size + j : j + block;
        }
        for (int i = 0; i < size; i++) {
            if (!(i & block)) {
                Ir top = vectors[i];
                vectors[i] = ir_shuffle(b, top, vectors[i + block], upper, size);
                vectors[i + block] = ir_shuffle(b, top, vectors[i + block], lower, size);
            }
        }
    }
}

void emit_transposed(const Scope *scope, const Value *load, int axis, Range along, Range across,
                     Ir *vectors) {
    const Builder *b = scope->b;
    Ir mask = emit_mask(scope, ir_sub(b, along.end, along.begin));
    Ir last = ir_sub(b, across.end, ir_index(b, 1));
    Scope start = scope_at(scope, axis, along.begin);
    for (int lane = 0; lane < lanes_of(scope); lane++) {
        Ir position = ir_min(b, ir_add(b, across.begin, ir_index(b, lane)), last);
        Scope line = scope_at(&start, scope->emitter->schedule->vector_axis, position);
        vectors[lane] = emit_masked_load(scope, load->dtype, emit_pointer(&line, load), mask);
    }
    transpose_square(b, vectors, lanes_of(scope));
}
