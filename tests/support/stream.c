#include "stream.h"

#include "checks.h"
#include "suite.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum {
    STREAM_NON_BLOCKING = 1,
    LONGEST_HOLD_SECONDS = 3
};

static struct {
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*create_stream)(void **stream, unsigned flags);
    int (*queue_call)(void *stream, void (*function)(void *), void *user);
    int (*memory)(size_t *free, size_t *total);
} driver;

static sem_t release;
static sem_t has_ended;
static atomic_bool timed_out;

static void find(void *slot, const char *name) {
    void *address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    assert_non_null(address);
    memcpy(slot, &address, sizeof address);
}

static void start_driver(void) {
    assert_ok(tj_synchronize(current_back_end()->device));
    find(&driver.retain_context, "cuDevicePrimaryCtxRetain");
    find(&driver.set_context, "cuCtxSetCurrent");
    find(&driver.create_stream, "cuStreamCreate");
    find(&driver.queue_call, "cuLaunchHostFunc");
    find(&driver.memory, "cuMemGetInfo_v2");
    void *context = NULL;
    assert_int_equal(driver.retain_context(&context, 0), 0);
    assert_int_equal(driver.set_context(context), 0);
}

void *new_stream(void) {
    if (!runs_on_cuda())
        skip();
    if (!driver.create_stream)
        start_driver();
    void *stream = NULL;
    assert_int_equal(driver.create_stream(&stream, STREAM_NON_BLOCKING), 0);
    return stream;
}

static void await_release(void *unused) {
    (void)unused;
    struct timespec deadline = {.tv_sec = time(NULL) + LONGEST_HOLD_SECONDS};
    timed_out = sem_timedwait(&release, &deadline) != 0;
    sem_post(&has_ended);
}

void hold_stream(void *stream) {
    sem_init(&release, 0, 0);
    sem_init(&has_ended, 0, 0);
    assert_int_equal(driver.queue_call(stream, await_release, NULL), 0);
}

bool let_stream_go(void) {
    sem_post(&release);
    sem_wait(&has_ended);
    return !timed_out;
}

int64_t gpu_bytes_in_use(void) {
    start_driver();
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    assert_int_equal(driver.memory(&free_bytes, &total_bytes), 0);
    return (int64_t)(total_bytes - free_bytes);
}
