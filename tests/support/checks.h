/* Assertions about the library's results and errors. They report the line that used them. */
#pragma once

#include "array.h"

/* How closely floats must agree. Integers must always be equal, and NaN matches NaN. */
typedef enum {
    MATCH_BITS,     /* equal, down to the sign of zero */
    MATCH_VALUE,    /* equal; for ops where PyTorch's own devices disagree on the sign of zero */
    MATCH_RELATIVE, /* close, for the element's own size; a zero has the right sign */
    MATCH_SCALED,   /* close, for the size of a typical element: sums can cancel to almost 0 */
    MATCH_SHAPE     /* any values */
} match_rule;

/* `context` opens the message if the dtype, the shape or an element differs. */
#define assert_matches(tensor, expected, rule, context)                                            \
    check_matches(tensor, expected, rule, context, __FILE__, __LINE__)
#define assert_equals(tensor, expected) assert_matches(tensor, expected, MATCH_BITS, #tensor)
#define assert_close(tensor, expected) assert_matches(tensor, expected, MATCH_SCALED, #tensor)

/* These show the library's message if a call failed. */
#define assert_succeeded(condition) check_success(condition, #condition, __FILE__, __LINE__)
#define assert_ok(status) assert_succeeded((status) == TJ_OK)
tj_tensor *succeeded(tj_tensor *result);

/* The thread's error has this status, and its message holds each of the strings that follow. */
#define assert_error(status, ...)                                                                  \
    check_error(status, (const char *const[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
/* The same, for a call that reports failure with NULL. */
#define assert_refused(call, status, ...)                                                          \
    do {                                                                                           \
        tj_error_clear();                                                                          \
        assert_null(call);                                                                         \
        assert_error(status, __VA_ARGS__);                                                         \
    } while (0)
/* The same, for a call that returns a status. */
#define assert_status(call, status, ...)                                                           \
    do {                                                                                           \
        tj_error_clear();                                                                          \
        assert_int_equal(call, status);                                                            \
        assert_error(status, __VA_ARGS__);                                                         \
    } while (0)

void check_matches(const tj_tensor *tensor, const array *expected, match_rule rule,
                   const char *context, const char *file, int line);
void check_success(bool ok, const char *what, const char *file, int line);
void check_error(tj_status status, const char *const *phrases, const char *file, int line);
