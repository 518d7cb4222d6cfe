/* A dense tensor's elements, in nested brackets and aligned columns. */
#pragma once

#include "ir/text.h"
#include "runtime/tensor.h"

enum {
    LINE_WIDTH = 80
};

/* The tensor has data and at least one element. Lines after the first start at column `indent`.
 * Abandons on failure. */
void print_elements(Text *text, const tj_tensor *t, int indent);
