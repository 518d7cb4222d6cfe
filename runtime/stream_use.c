#include "runtime/stream_use.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/cuda.h"
#include "runtime/error.h"
#include "runtime/library/driver.h"

typedef struct StreamUse {
    struct StreamUse *next;
    int index;
    const void *identity;
    void *stream;
    void *event; /* follows the last work that uses the block */
    bool is_open;
} StreamUse;

static pthread_mutex_t uses_lock = PTHREAD_MUTEX_INITIALIZER;

static tj_status create_event(void **event) {
    return cuda_check(cuda_driver.create_event(event, CUDA_EVENT_WITHOUT_TIMING),
                      "making an event");
}

static tj_status record_event(void *event, void *stream) {
    return cuda_check(cuda_driver.record_event(event, stream), "recording an event");
}

static tj_status queue_wait(void *waiting, void *awaited) {
    void *event = NULL;
    if (create_event(&event) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = record_event(event, awaited);
    if (status == TJ_OK) {
        status = cuda_check(cuda_driver.queue_wait(waiting, event, 0), "ordering two streams");
    }
    cuda_driver.destroy_event(event); /* the driver keeps it for as long as it is needed */
    return status;
}

tj_status stream_queue_wait(int index, void *waiting, void *awaited) {
    if (waiting == awaited) {
        return TJ_OK;
    }
    if (cuda_enter(index) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = queue_wait(waiting, awaited);
    cuda_leave();
    return status;
}

static StreamUse *find_or_add(StreamUses *uses, const StreamUse *wanted) {
    for (StreamUse *use = *uses; use; use = use->next) {
        if (use->index == wanted->index && use->identity == wanted->identity &&
            use->is_open == wanted->is_open) {
            return use;
        }
    }
    StreamUse *use = malloc(sizeof *use);
    if (!use) {
        fail(TJ_NO_MEMORY, "out of memory for a stream's event");
        return NULL;
    }
    *use = *wanted;
    if (create_event(&use->event) != TJ_OK) {
        free(use);
        return NULL;
    }
    use->next = *uses;
    *uses = use;
    return use;
}

static tj_status add_use(StreamUses *uses, const StreamUse *wanted) {
    if (cuda_enter(wanted->index) != TJ_OK) {
        return tj_error_status();
    }
    pthread_mutex_lock(&uses_lock);
    const StreamUse *use = find_or_add(uses, wanted);
    tj_status status = use ? TJ_OK : tj_error_status();
    if (use && !use->is_open) {
        status = record_event(use->event, use->stream);
    }
    pthread_mutex_unlock(&uses_lock);
    cuda_leave();
    return status;
}

tj_status stream_uses_open(StreamUses *uses, int index, void *stream) {
    /* Another thread may close the use. The default stream waits for each thread's own. */
    stream = (uintptr_t)stream == CUDA_PER_THREAD_STREAM ? NULL : stream;
    return add_use(
        uses, &(StreamUse){.index = index, .identity = stream, .stream = stream, .is_open = true});
}

tj_status stream_uses_mark(StreamUses *uses, int index) {
    return add_use(uses, &(StreamUse){.index = index,
                                      .identity = cuda_stream_identity(index),
                                      .stream = cuda_current_stream(index)});
}

void stream_uses_close(StreamUses *uses) {
    for (StreamUse *use = *uses; use; use = use->next) {
        if (use->is_open && cuda_enter_quietly(use->index)) {
            if (cuda_driver.record_event(use->event, use->stream) != 0) {
                cuda_driver.wait_for_context();
            }
            cuda_leave();
        }
    }
}

/* An event that fails belongs to a device that will do no more work. */
static bool try_to_end(const StreamUse *use, bool waits) {
    if (!cuda_enter_quietly(use->index)) {
        return true;
    }
    int result =
        waits ? cuda_driver.wait_for_event(use->event) : cuda_driver.query_event(use->event);
    if (result != CUDA_NOT_READY) {
        cuda_driver.destroy_event(use->event);
    }
    cuda_leave();
    return result != CUDA_NOT_READY;
}

static void forget_ended(StreamUses *uses, bool waits) {
    while (*uses && try_to_end(*uses, waits)) {
        StreamUse *ended = *uses;
        *uses = ended->next;
        free(ended);
    }
}

bool stream_uses_are_over(StreamUses *uses) {
    forget_ended(uses, false);
    return !*uses;
}

void stream_uses_wait(StreamUses *uses) {
    forget_ended(uses, true);
}
