/* Errors. A call that fails returns NULL or a status, and replaces this thread's message.
 * An op that is handed NULL returns NULL and leaves the message, so calls nest and only the result
 * needs a check. Any failure inside a trace fails the trace, even if nobody looked at the result.
 */
#pragma once

#include <tracejit/base.h>

TJ_BEGIN_API

typedef enum TJ_GROWING {
    TJ_OK = 0,
    TJ_INVALID = 1,      /* a wrong shape, dtype, device or argument */
    TJ_GUARD_FAILED = 2, /* a replay's inputs break an assumption of the trace */
    TJ_OUT_OF_RANGE = 3, /* a bad index or dimension, an integer division by 0, an overflow */
    TJ_NO_MEMORY = 4,    /* on the host or on a GPU */
    TJ_BAD_FILE = 5,     /* it cannot be read or written, or is malformed */
    TJ_UNSUPPORTED = 6,  /* valid, but beyond a limit of this release or this machine */
    TJ_DEVICE_ERROR = 7  /* from a GPU, its driver or its libraries */
} tj_status;

/* Of this thread's latest failure. A call that succeeds does not clear it. */
tj_status tj_error_status(void);
/* Never NULL. It lasts until this thread's next failure. Its wording may change in any release. */
const char *tj_error_message(void);
void tj_error_clear(void);

/* One handler serves the process, and is called on the thread that warns. With NULL, warnings go to
 * stderr. */
void tj_set_warning_handler(void (*handler)(const char *message, void *user), void *user);

TJ_END_API
