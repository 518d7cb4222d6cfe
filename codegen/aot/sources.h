/* The runtime's sources and the public headers, which the build embeds. */
#pragma once

#include "codegen/code.h"

typedef struct {
    const char *path; /* from the root of the project */
    Code content;
} SourceFile;

/* Ends with a NULL path. */
extern const SourceFile RUNTIME_SOURCES[];
