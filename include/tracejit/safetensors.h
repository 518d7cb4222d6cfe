/* Named tensors in .safetensors files. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

typedef struct tj_safetensors tj_safetensors;

/* Maps the file and checks its whole header. The file must not be cut short while it or its tensors
 * are in use; saving over it is safe. */
tj_safetensors *tj_safetensors_open(const char *path);
void tj_safetensors_close(tj_safetensors *file);

size_t tj_safetensors_count(const tj_safetensors *file);
/* The string lasts until the file is closed. */
const char *tj_safetensors_name(const tj_safetensors *file, size_t index);

/* A CPU tensor on the mapping, with no copy. It outlives tj_safetensors_close, and a write to it
 * never reaches the file. */
tj_tensor *tj_safetensors_get(tj_safetensors *file, const char *name);

/* Takes tensors of any strides and device. A failure leaves an existing file as it was. */
tj_status tj_safetensors_save(const char *path, const char *const *names, tj_tensor *const *tensors,
                              size_t count);

TJ_END_API
