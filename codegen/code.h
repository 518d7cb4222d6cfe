/* Machine code, before it is loaded. */
#pragma once

#include "ir/text.h"

typedef struct {
    const char *data;
    size_t bytes;
} Code;
