/* Each thread has one stack of owned tensors; a scope is a height of that stack. */
#include <pthread.h>
#include <stdlib.h>

#include "runtime/error.h"
#include "runtime/tensor.h"

typedef struct {
    tj_tensor **tensors;
    size_t count;
    size_t capacity;
} Owned;

static _Thread_local Owned owned;
static pthread_key_t thread_end;

static void close_outermost(void *unused) {
    (void)unused;
    tj_scope_close((tj_scope){0});
    free(owned.tensors);
    owned = (Owned){0};
}

__attribute__((constructor)) static void watch_thread_ends(void) {
    pthread_key_create(&thread_end, close_outermost);
}

static bool grow(void) {
    size_t capacity = owned.capacity ? 2 * owned.capacity : 64;
    tj_tensor **tensors = realloc(owned.tensors, capacity * sizeof *tensors);
    if (!tensors) {
        return false;
    }
    owned.tensors = tensors;
    owned.capacity = capacity;
    pthread_setspecific(thread_end, &owned);
    return true;
}

tj_tensor *scope_adopt(tj_tensor *t) {
    if (!t || t == TJ_NONE) {
        return t;
    }
    if (owned.count == owned.capacity && !grow()) {
        tj_release(t);
        fail(TJ_NO_MEMORY, "out of memory: a scope of %zu tensors cannot grow", owned.count);
        return NULL;
    }
    owned.tensors[owned.count++] = t;
    return t;
}

tj_scope tj_scope_open(void) {
    return (tj_scope){owned.count};
}

void tj_scope_close(tj_scope scope) {
    while (owned.count > scope.depth) {
        tj_release(owned.tensors[--owned.count]);
    }
}

tj_tensor *tj_scope_return(tj_scope scope, tj_tensor *result) {
    tj_retain(result);
    tj_scope_close(scope);
    return scope_adopt(result);
}
