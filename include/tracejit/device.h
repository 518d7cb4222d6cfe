/* Devices and per-thread settings. Work on a GPU is asynchronous: its errors surface at the next
 * wait. CUDA starts on first use, so one binary runs with or without it. */
#pragma once

#include <tracejit/error.h>

TJ_BEGIN_API

/* A meta tensor has a shape and a dtype but no data. */
typedef enum TJ_GROWING {
    TJ_CPU = 0,
    TJ_CUDA = 1,
    TJ_META = 2
} tj_device_type;

typedef struct {
    tj_device_type type;
    int index;
} tj_device;

/* Reads "cpu", "cuda", "cuda:1" or "meta". */
tj_status tj_device_parse(const char *text, tj_device *device);

/* Gives 0, and no error, where there is no driver or no GPU. */
int tj_cuda_device_count(void);

/* How many threads this thread's CPU work may use. 0 means one for each available core. */
void tj_set_num_threads(int count);
int tj_get_num_threads(void);

/* The CUDA stream of this thread's later work on the device. NULL is the default stream. */
tj_status tj_set_stream(tj_device device, void *cuda_stream);
/* NULL too for a device that has no streams. */
void *tj_get_stream(tj_device device);
/* This thread's later work on the device waits for what `cuda_stream` holds now. The host does not.
 */
tj_status tj_wait_stream(tj_device device, void *cuda_stream);

/* Waits for this thread's stream, and reports a bad index that this thread's kernels met there. */
tj_status tj_synchronize(tj_device device);

/* Hands the memory that the allocators keep for reuse back to the system. */
void tj_empty_cache(void);

TJ_END_API
