/* Errors. A call that fails returns NULL or a status, and replaces this thread's message.
 * An op that is handed NULL returns NULL and leaves the message, so calls nest and only the result
 * needs a check. Any failure inside a trace fails the trace, even if nobody looked at the result.
 */
#pragma once

#include <tracejit/base.h>

TJ_BEGIN_API

typedef enum {
    TJ_OK,
    TJ_INVALID,      /* a wrong shape, dtype, device or argument */
    TJ_GUARD_FAILED, /* a replay's inputs break an assumption of the trace */
    TJ_OUT_OF_RANGE, /* a bad index or dimension, an integer division by zero, a size overflow */
    TJ_NO_MEMORY,
    TJ_BAD_FILE,
    TJ_UNSUPPORTED,
    TJ_DEVICE_ERROR
} tj_status;

tj_status tj_error_status(void);
const char *tj_error_message(void);
void tj_error_clear(void);

/* One handler serves the process. With NULL, warnings go to stderr. */
void tj_set_warning_handler(void (*handler)(const char *message, void *user), void *user);

TJ_END_API
