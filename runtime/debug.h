/* TRACEJIT_DEBUG, a comma-separated list of topics, sends each stage of the work to stderr. */
#pragma once

#include <stdbool.h>

#include "runtime/error.h"

typedef enum {
    DEBUG_GRAPH,
    DEBUG_PASSES,
    DEBUG_FUSION,
    DEBUG_KERNELS,
    DEBUG_PLAN,
    DEBUG_LLVM,
    DEBUG_CUDA,
    DEBUG_TIME
} DebugTopic;

bool debug_enabled(DebugTopic topic);
/* Prints one entry, if its topic is on. */
void debug_print(DebugTopic topic, const char *format, ...) PRINTF_LIKE(2);
double debug_clock_us(void);
