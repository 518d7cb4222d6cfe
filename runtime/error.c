#include "runtime/error.h"

#include <pthread.h>
#include <stdio.h>

static _Thread_local Error current;
static _Thread_local Error *latch;

static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*warning_handler)(const char *message, void *user);
static void *warning_user;

tj_status fail_with_list(tj_status status, const char *format, va_list arguments) {
    Error error = {.status = status};
    vsnprintf(error.message, sizeof error.message, format, arguments);
    current = error;
    if (latch && latch->status == TJ_OK) {
        *latch = error;
    }
    return status;
}

tj_status fail(tj_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with_list(status, format, arguments);
    va_end(arguments);
    return status;
}

tj_status fail_on_null(const char *function) {
    if (current.status == TJ_OK) {
        return fail(TJ_INVALID, "%s: an argument is NULL", function);
    }
    return fail(current.status, "%s", current.message);
}

Error *error_latch(Error *first) {
    Error *replaced = latch;
    latch = first;
    return replaced;
}

Error error_save(void) {
    return current;
}

void error_restore(const Error *saved) {
    current = *saved;
}

tj_status tj_error_status(void) {
    return current.status;
}

const char *tj_error_message(void) {
    return current.message;
}

void tj_error_clear(void) {
    current.status = TJ_OK;
    current.message[0] = '\0';
}

static void free_handler_lock(void) {
    pthread_mutex_init(&handler_lock, NULL);
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, free_handler_lock);
}

/* The thread that holds it does not live on in a forked child. */
static void lock_handler(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&handler_lock);
}

void tj_set_warning_handler(void (*handler)(const char *message, void *user), void *user) {
    lock_handler();
    warning_handler = handler;
    warning_user = user;
    pthread_mutex_unlock(&handler_lock);
}

void warning(const char *format, ...) {
    char message[ERROR_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    lock_handler();
    void (*handler)(const char *, void *) = warning_handler;
    void *user = warning_user;
    pthread_mutex_unlock(&handler_lock);

    if (handler) {
        handler(message, user);
    } else {
        fprintf(stderr, "tracejit: warning: %s\n", message);
    }
}
