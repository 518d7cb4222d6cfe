/* Sharing tensors with other libraries through DLPack, without a copy. Only code that looks inside
 * these structs needs <dlpack/dlpack.h>. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* These take over `managed`, and call its deleter when the last view is gone. After a failure it is
 * still the caller's. Negative strides are refused, and so is any later write to a tensor that is
 * marked read-only. The data of a GPU tensor must be ready on tj_get_stream(device). */
tj_tensor *tj_from_dlpack(struct DLManagedTensor *managed);
tj_tensor *tj_from_dlpack_versioned(struct DLManagedTensorVersioned *managed);

/* The result keeps the tensor's memory alive until its deleter is called, on any thread. For a GPU
 * tensor, `cuda_stream` is the consumer's: it is made to wait for this thread's stream, and passed
 * to tj_record_stream. Only the versioned struct can carry a read-only tensor. */
struct DLManagedTensor *tj_to_dlpack(tj_tensor *t, void *cuda_stream);
struct DLManagedTensorVersioned *tj_to_dlpack_versioned(tj_tensor *t, void *cuda_stream);

TJ_END_API
