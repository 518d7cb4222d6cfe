/* The CUDA back end: bound kernels in, loaded functions out. It abandons on failure. */
#pragma once

#include "ir/kernel.h"

/* `architecture` is NULL for the device's own. The functions live as long as `lasting`. Without
 * `loads` the kernels are only compiled, which needs no GPU, and the result is NULL. */
void *const *cuda_compile(int device_index, const char *architecture, bool loads,
                          const Kernel *const *kernels, int count, Arena *lasting);
