/* What the examples share. The library only reports errors; these programs stop at the first. */
#pragma once

#include <tracejit/tracejit.h>

/* Prints the message to stderr and exits with status 1. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Dies with TraceJIT's message unless the call that was just made succeeded. */
void require(bool succeeded);

/* Options that take a model's weights as constants. The caller frees them. */
tj_compile_options *inference_options(void);

/* Zeroed memory, or death. */
void *allocate(size_t count, size_t size);

bool have_same_shape(const tj_tensor *a, const tj_tensor *b);

/* The caller frees it. */
char *path_in(const char *folder, const char *name);

/* The largest absolute difference between two tensors. NaN if either holds one. */
double largest_difference(tj_tensor *a, tj_tensor *b);
