/* Moving a tensor's elements without the compiler. */
#pragma once

#include "runtime/tensor.h"

/* Writes the tensor to the host, row-major; waits for its device. */
tj_status copy_to_host(const tj_tensor *t, void *host);
/* Fills a row-major tensor. */
tj_status copy_from_host(tj_tensor *t, const void *host);
/* Writes a row-major tensor into one of the same shape and device, with any strides. */
tj_status copy_into(tj_tensor *to, const tj_tensor *from);
/* A row-major copy on another device, with one reference and no scope. */
tj_tensor *copy_to_device(const tj_tensor *t, tj_device device);
