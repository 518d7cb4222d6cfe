#pragma once

#include "model.h"

/* The file decides the depth and the width. The tensors belong to the innermost scope. Dies if one
 * is missing or has the wrong shape. */
Weights weights_load(const char *path, int64_t vocab_size, tj_device device);
