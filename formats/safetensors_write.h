#pragma once

#include <tracejit/tensor.h>

#include "formats/graph_files.h"

/* Fills the file, and returns once it is on disk. Abandons on failure; `path` is for the message.
 */
void safetensors_write(Arena *arena, TemporaryFile file, const char *path, const char *const *names,
                       tj_tensor *const *tensors, size_t count);
