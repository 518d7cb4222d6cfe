/* The CUDA back end: bound kernels in, loaded functions out. It abandons on failure. */
#pragma once

#include "codegen/code.h"
#include "ir/kernel.h"

/* One program of them all. Kernel i is the function "kernel" followed by i. */
void cuda_print_source(Text *text, const Kernel *const *kernels, int count);

typedef struct {
    Code cubin;
    Code ptx; /* with its closing NUL */
} CudaCode;

/* An image for the driver for each kernel, or none where the one before holds it too. `target` is
 * like "sm_90", and then this needs no GPU; NULL stands for the device. */
const Code *cuda_compile(const char *target, int device_index, const Kernel *const *kernels,
                         int count, Arena *arena);
/* Both forms of the one program of cuda_print_source. */
CudaCode cuda_compile_together(const char *architecture, const Kernel *const *kernels, int count,
                               Arena *arena);
/* NVRTC's, such as "13.0". */
const char *cuda_compiler_version(Arena *arena);
/* The architecture of a GPU of this machine. */
const char *cuda_architecture_name(Arena *arena, int device_index);
/* Gives a function for each kernel. They live as long as `lasting`. */
void *const *cuda_load(int device_index, const Kernel *const *kernels, const Code *images,
                       int count, Arena *lasting);
