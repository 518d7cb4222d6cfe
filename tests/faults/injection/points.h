/* What the wrappers share. */
#pragma once

#include "injection.h"

/* Declares the real function and opens the definition of its wrapper. */
#define WRAP(type, name, ...)                                                                      \
    type REAL(name)(__VA_ARGS__);                                                                  \
    type WRAPPER(name)(__VA_ARGS__)
#define REAL(name) __real_##name
#define WRAPPER(name) __wrap_##name
#define CALLER __builtin_return_address(0)

/* Each passes a point, and tells whether it is to fail. */
bool point_fails(fault_kind kind, const void *caller);
bool arena_point_fails(const void *caller);
bool file_point_fails(const void *caller);
bool fault_is_a_kill(void);
bool has_struck(void);

void count_allocations(long change);
