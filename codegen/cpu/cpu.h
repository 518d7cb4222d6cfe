/* The CPU back end: bound kernels in, callable machine code out. Each call abandons on failure. */
#pragma once

#include "codegen/code.h"
#include "passes/passes.h"

typedef struct {
    const char *triple;
    const char *name;
    const char *features;
    int level;          /* of x86-64, if it is one of those */
    bool converts_half; /* has instructions between float16 and float32 */
    Target target;
} Cpu;

/* `name` is NULL for this machine's own. It need not be a CPU that this machine can stand in for.
 */
Cpu cpu_describe(const char *name);
void cpu_check_runs_here(const Cpu *cpu);
bool cpu_is_x86(const Cpu *cpu);
/* Whether it has another instruction set than this machine. */
bool cpu_is_foreign(const Cpu *cpu);

/* An extension of x86-64, as LLVM and as <sys/platform/x86.h> name it. */
typedef struct {
    const char *name;
    const char *libc_name;
    int level; /* the first that has it, or 0 */
} CpuExtension;

/* Steps through the extensions that code for the CPU may use, from NULL to NULL. */
const CpuExtension *cpu_next_extension(const Cpu *cpu, const CpuExtension *previous);

/* The function of runtime/library/ that a routine is. For any other kernel both are NULL. */
typedef struct {
    const char *name;
    CpuKernel *function;
} CpuRoutine;

CpuRoutine cpu_routine(const Kernel *kernel);

/* An object file for each kernel but the routines, in `arena`. Each defines one function, and its
 * name is part of the disk cache's key. */
const Code *cpu_compile(const Cpu *cpu, const Kernel *const *kernels, const char *const *names,
                        int count, Arena *arena);
const char *cpu_kernel_name(Arena *arena, const char *prefix, int index);
/* The LLVM IR that cpu_compile would turn into machine code. */
void cpu_print_llvm(Text *text, const Cpu *cpu, const Kernel *kernel, const char *name);
/* Compiles for this process, and gives a CpuKernel for each kernel. The code lives as long as
 * `lasting`. */
void *const *cpu_jit(const Cpu *cpu, const Kernel *const *kernels, int count, Arena *lasting);
