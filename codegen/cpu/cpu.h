/* The CPU back end: bound kernels in, callable machine code out. Both calls abandon on failure. */
#pragma once

#include "passes/passes.h"

typedef struct {
    const char *triple;
    const char *name;
    const char *features;
    bool converts_half; /* has instructions between float16 and float32 */
    Target target;
} Cpu;

/* `name` is NULL for this machine's own. */
Cpu cpu_describe(const char *name);
/* Gives a CpuKernel for each kernel. The code lives as long as `lasting`. */
void *const *cpu_compile(const Cpu *cpu, const Kernel *const *kernels, int count, Arena *lasting);
