/* Machine code for a plan's kernels: each from the disk cache, or else compiled on some thread. */
#pragma once

#include "codegen/cache.h"
#include "ir/kernel.h"

typedef struct {
    CacheKey key;
    const void *subject;
    size_t weight; /* grows with the time that it takes to compile */
    int kernel_count;
    Code *code; /* where the result goes */
} CodeRequest;

/* Runs on any thread, with an arena of its own. It abandons on failure. */
typedef Code CodeMaker(const void *subject, Arena *scratch);

/* The code lives as long as `arena`. */
void compile_batch(const CodeRequest *requests, int count, CodeMaker *make, Arena *arena);

/* Named by its content, a kernel is found in the disk cache from any place in any plan. */
const char *kernel_symbol(const Kernel *kernel);
