/* Stores that bypass the cache, for kernels that move more data than it holds. */
#include "codegen/cpu/emitter.h"

static unsigned hint_kind(const Builder *b) {
    return LLVMGetMDKindIDInContext(b->context, "nontemporal", strlen("nontemporal"));
}

static int64_t vector_bytes(const Scope *scope, const Value *store) {
    return scope->emitter->schedule->lanes * (int64_t)tj_dtype_size(store->dtype);
}

/* A line that is streamed in pieces must get them one straight after the other. */
bool may_stream(const Scope *scope, const Value *store) {
    const Kernel *kernel = scope->emitter->kernel;
    bool runs_along = kernel->schedule.kind == SCHEDULE_FLAT ||
                      kernel->schedule.kind == SCHEDULE_ROWS ||
                      kernel_staged_bytes_before(kernel, kernel->values.count) > 0;
    return kernel->streams_value != NO_VALUE && store->axes == BIT(kernel->axis_count) - 1 &&
           vector_bytes(scope, store) >= (runs_along ? 16 : CACHE_LINE_BYTES);
}

void store_streaming_if_aligned(Scope *scope, const Value *store, Ir stored, Ir pointer) {
    const Builder *b = scope->b;
    int64_t alignment = min_i64(vector_bytes(scope, store), CACHE_LINE_BYTES);
    Ir streams = emit_scalar(scope, scope->emitter->kernel->streams_value);
    Ir address = LLVMBuildPtrToInt(b->at, pointer, LLVMTypeOf(streams), "");
    Ir misalignment = ir_and(b, address, ir_index(b, alignment - 1));
    Branch branch = ir_if(b, ir_less(b, misalignment, streams));
    LLVMMetadataRef one = LLVMValueAsMetadata(ir_word(b, TJ_I32, 1));
    LLVMSetMetadata(ir_store(b, stored, pointer, (unsigned)alignment), hint_kind(b),
                    LLVMMetadataAsValue(b->context, LLVMMDNodeInContext2(b->context, &one, 1)));
    ir_else(b, &branch);
    /* Volatile keeps LLVM from merging the two stores, which would drop the hint. */
    LLVMSetVolatile(ir_store(b, stored, pointer, 1), true);
    ir_end_if(b, branch);
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A module holds one kernel. */
static bool calls(const Builder *b, const char *prefix) {
    for (Ir each = LLVMGetFirstFunction(b->module); each; each = LLVMGetNextFunction(each)) {
        if (starts_with(LLVMGetValueName2(each, &(size_t){0}), prefix)) {
            return true;
        }
    }
    return false;
}

static void drop_hints(const Builder *b) {
    LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(b->function);
    for (; block; block = LLVMGetNextBasicBlock(block)) {
        for (Ir each = LLVMGetFirstInstruction(block); each; each = LLVMGetNextInstruction(each)) {
            LLVMSetMetadata(each, hint_kind(b), NULL);
        }
    }
}

/* On an Ice Lake, a gather after a streaming store takes 16 times as long, so one of the two goes.
 * Tiles need their streaming more, since they write down columns. The C library's vector functions
 * gather from their tables. */
static void keep_gathers_from_stalling(const Scope *scope, const Cpu *cpu) {
    const Builder *b = scope->b;
    bool gathers = calls(b, "llvm.masked.gather");
    if (calls(b, "_ZGV") || (gathers && scope->emitter->schedule->kind != SCHEDULE_TILES)) {
        drop_hints(b);
    } else if (gathers) {
        const char *features = arena_format(b->arena, "+prefer-no-gather,%s", cpu->features);
        LLVMAddTargetDependentFunctionAttr(b->function, "target-features", features);
    }
}

void finish_streaming(Scope *scope, const Cpu *cpu) {
    const Builder *b = scope->b;
    ValueId streams = scope->emitter->kernel->streams_value;
    if (streams == NO_VALUE) {
        return;
    }
    if (cpu_is_x86(cpu) && !starts_with(cpu->name, "znver")) {
        keep_gathers_from_stalling(scope, cpu);
    }
    /* Streaming stores are weakly ordered, and another thread is about to read them. */
    Branch branch = ir_if(b, ir_less(b, ir_index(b, 0), emit_scalar(scope, streams)));
    LLVMBuildFence(b->at, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    ir_end_if(b, branch);
}
