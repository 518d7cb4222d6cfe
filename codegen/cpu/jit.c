/* Links compiled kernels into this process with ORC. Each plan has a JIT of its own, so that
 * freeing a program frees its code. */
#include <dlfcn.h>
#include <llvm-c/LLJIT.h>
#include <stdio.h>

#include "codegen/batch.h"
#include "codegen/cpu/emitter.h"
#include "codegen/exit_guard.h"
#include "runtime/library/argsort.h"
#include "runtime/library/decomposition.h"
#include "runtime/library/fft.h"
#include "runtime/library/lexsort.h"
#include "runtime/library/radix_sort.h"
#include "runtime/library/scan.h"

typedef struct {
    LLVMOrcLLJITRef orc;
    Label cause; /* of a failed link, which a lookup does not tell */
} Jit;

static void dispose_jit(void *jit) {
    enter_compiler();
    LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
    leave_compiler();
}

/* Without this ORC would print it. */
static void keep_cause(void *user, LLVMErrorRef error) {
    Label *cause = user;
    char *message = LLVMGetErrorMessage(error);
    snprintf(cause->text, sizeof cause->text, "%s", message);
    LLVMDisposeErrorMessage(message);
}

/* By name, since a host that opened this library privately may not have that one in sight. */
static void link_with(LLVMOrcLLJITRef jit, const char *library) {
    LLVMOrcDefinitionGeneratorRef symbols = NULL;
    llvm_check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&symbols, library, 0, NULL, NULL));
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(jit), symbols);
    /* LLVM closes it when the process exits, though an exit handler may still run a kernel. */
    dlopen(library, RTLD_LAZY | RTLD_NODELETE);
}

static const Jit *create_jit(const Cpu *cpu, Arena *lasting) {
    Jit *jit = NEW(lasting, Jit, 1);
    llvm_check(LLVMOrcCreateLLJIT(&jit->orc, NULL));
    arena_own(lasting, dispose_jit, jit->orc);
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit->orc), keep_cause,
                                            &jit->cause);
    link_with(jit->orc, "libm.so.6");
    if (cpu_is_x86(cpu)) {
        link_with(jit->orc, "libmvec.so.1");
    }
    return jit;
}

static void *load_object(const Jit *jit, Code object, const char *name) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data, object.bytes, name);
    llvm_check(LLVMOrcLLJITAddObjectFile(jit->orc, LLVMOrcLLJITGetMainJITDylib(jit->orc), buffer));
    LLVMOrcExecutorAddress address = 0;
    LLVMErrorRef error = LLVMOrcLLJITLookup(jit->orc, &address, name);
    if (error && jit->cause.text[0]) {
        LLVMConsumeError(error);
        abandon(TJ_UNSUPPORTED, "compile: LLVM cannot load a kernel into this process: %s",
                jit->cause.text);
    }
    llvm_check(error);
    return (void *)(uintptr_t)address;
}

CpuRoutine cpu_routine(const Kernel *kernel) {
    switch (kernel->routine.kind) {
    case ROUTINE_DECOMPOSITION:
        return (CpuRoutine){"decompose_on_cpu", decompose_on_cpu};
    case ROUTINE_SCAN:
        return (CpuRoutine){"scan_on_cpu", scan_on_cpu};
    case ROUTINE_ARGSORT:
        return (CpuRoutine){"argsort_on_cpu", argsort_on_cpu};
    case ROUTINE_RADIX_SORT:
        return (CpuRoutine){"radix_sort_on_cpu", radix_sort_on_cpu};
    case ROUTINE_LEXSORT:
        return (CpuRoutine){"lexsort_on_cpu", lexsort_on_cpu};
    case ROUTINE_FFT:
        return kernel->routine.dtype == TJ_F32
                   ? (CpuRoutine){"fft_float32_on_cpu", fft_float32_on_cpu}
                   : (CpuRoutine){"fft_float64_on_cpu", fft_float64_on_cpu};
    default:
        return (CpuRoutine){0};
    }
}

void *const *cpu_jit(const Cpu *cpu, const Kernel *const *kernels, int count, Arena *lasting) {
    if (count == 0) {
        return NULL;
    }
    Arena *scratch = kernels[0]->arena;
    const char **names = NEW(scratch, const char *, count);
    for (int i = 0; i < count; i++) {
        names[i] = kernel_symbol(kernels[i]);
    }
    const Code *objects = cpu_compile(cpu, kernels, names, count, scratch);
    delay_exit(scratch, COMPILER_LLVM);
    const Jit *jit = create_jit(cpu, lasting);
    void **functions = NEW(lasting, void *, count);
    for (int i = 0; i < count; i++) {
        CpuKernel *routine = cpu_routine(kernels[i]).function;
        functions[i] = routine ? (void *)routine : load_object(jit, objects[i], names[i]);
    }
    return functions;
}
