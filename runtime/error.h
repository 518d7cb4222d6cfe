/* Raising errors and warnings. The library never exits, aborts or prints to stdout. */
#pragma once

#include <stdarg.h>

#include <tracejit/error.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
    ERROR_MESSAGE_BYTES = 1024
};

typedef struct {
    tj_status status;
    char message[ERROR_MESSAGE_BYTES];
} Error;

/* Replaces this thread's error, and returns `status`. An argument may be the old message. */
tj_status fail(tj_status status, const char *format, ...) PRINTF_LIKE(2);
tj_status fail_with_list(tj_status status, const char *format, va_list arguments);

/* For a call that was handed NULL: keeps the error that caused it, or raises one if there is none.
 */
tj_status fail_on_null(const char *function);

/* Copies this thread's next error into `first`, unless that already holds one. Returns the latch
 * that it replaces. A trace uses this to notice failures that the model ignored. */
Error *error_latch(Error *first);

/* For a probe whose failure is an answer, not an error. */
Error error_save(void);
void error_restore(const Error *saved);

void warning(const char *format, ...) PRINTF_LIKE(1);
