/* What every other public header builds on. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TJ_BEGIN_API                                                                               \
    extern "C" {                                                                                   \
    _Pragma("GCC visibility push(default)")
#define TJ_END_API                                                                                 \
    _Pragma("GCC visibility pop")                                                                  \
    }
#else
#define TJ_BEGIN_API _Pragma("GCC visibility push(default)")
#define TJ_END_API _Pragma("GCC visibility pop")
#endif

/* Marks an enum to which a later release may add. C++ would allow it only the present range. */
#ifdef __cplusplus
#define TJ_GROWING : int
#else
#define TJ_GROWING
#endif

#define TJ_MAX_RANK 8

/* A strided view of counted storage, or a traced value. */
typedef struct tj_tensor tj_tensor;
