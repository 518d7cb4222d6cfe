/* CUDA streams of the tests' own, made through the driver. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It does not wait for the default stream, and lives as long as the process. Skips the test on a
 * back end other than CUDA. */
void *new_stream(void);

/* Keeps the stream from starting later work until it is let go, or a few seconds have passed. So a
 * test can tell a call that waits from one that does not, without timing either. The driver may
 * wait when it allocates memory or loads a kernel: rehearse the calls first. */
void hold_stream(void *stream);
/* Tells whether the stream was still held. */
bool let_stream_go(void);

/* By all processes, as the driver tells. */
int64_t gpu_bytes_in_use(void);
