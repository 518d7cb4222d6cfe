#include "cleanup.h"

#include "testing.h"

#include <stdlib.h>

static struct {
    void *object;
    void (*release)(void *object);
} pending[1 << 14];
static size_t pending_count;

void *cleanup_later(void *object, void (*release)(void *object)) {
    assert_true(pending_count < COUNT_OF(pending));
    pending[pending_count].object = object;
    pending[pending_count].release = release;
    pending_count++;
    return object;
}

void *scratch_memory(size_t bytes) {
    void *memory = calloc(1, bytes > 0 ? bytes : 1);
    assert_non_null(memory);
    return cleanup_later(memory, free);
}

size_t cleanup_mark(void) {
    return pending_count;
}

void cleanup_since(size_t mark) {
    while (pending_count > mark) {
        pending_count--;
        pending[pending_count].release(pending[pending_count].object);
    }
}
