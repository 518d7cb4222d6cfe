/* The CUDA driver, through each device's primary context, which is shared with the runtime API. The
 * caller's own current context is left as it was. */
#pragma once

#include <tracejit/device.h>

/* Starts the driver and the device if need be. */
tj_status cuda_start(int index);
/* The compute capability as one number, such as 90, of a started device. */
int cuda_architecture(int index);
/* For work that any GPU can do: one that is started already, or else the first. */
int cuda_usual_device(void);

void *cuda_current_stream(int index);
void cuda_set_current_stream(int index, void *stream);
/* Equal in two threads only if their current streams are one stream. */
const void *cuda_stream_identity(int index);

/* These give NULL, and raise nothing, when there is no room. The device must be started. */
void *cuda_allocate(int index, size_t bytes);
void *cuda_allocate_pinned(int index, size_t bytes);
void cuda_free(int index, void *data);
void cuda_free_pinned(int index, void *data);

/* Queues a copy on the current stream. */
tj_status cuda_copy(int index, void *to, const void *from, size_t bytes);
/* Each of these waits for the current stream, and reports a fault that its kernels met. */
tj_status cuda_wait(int index);
tj_status cuda_copy_and_wait(int index, void *to, const void *from, size_t bytes);
/* Waits too, but hands over the fault's code, or 0, instead of raising it. */
tj_status cuda_wait_for_fault(int index, int32_t *fault);
/* Waits for all streams, and leaves faults for later. It fails once a kernel has crashed. */
tj_status cuda_wait_for_device(int index);

tj_status cuda_load_module(int index, const void *image, void **module);
tj_status cuda_find_function(int index, void *module, const char *name, void **function);
void cuda_unload_module(int index, void *module);

/* The calls below go between a successful cuda_enter and a cuda_leave. */
tj_status cuda_enter(int index);
/* For clean-up on a started device, which must not replace the thread's error. */
bool cuda_enter_quietly(int index);
void cuda_leave(void);
/* The status word of this thread on the current stream, as kernels address it. */
int32_t *cuda_status_word(int index);
