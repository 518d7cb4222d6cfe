/* Jansson has one allocator for the process, so all other requests go on to the one that it had. */
#include "formats/json_arena.h"

#include <jansson.h>
#include <pthread.h>

static _Thread_local Arena *current;
static json_malloc_t usual_allocate;
static json_free_t usual_release;

static void *allocate(size_t bytes) {
    return current ? arena_allocate(current, bytes) : usual_allocate(bytes);
}

static void release(void *block) {
    if (!current) {
        usual_release(block);
    }
}

static void install(void) {
    json_get_alloc_funcs(&usual_allocate, &usual_release);
    json_set_alloc_funcs(allocate, release);
}

tj_status attempt_with_json(void (*work)(void *context), void *context) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    Arena arena = {0};
    current = &arena;
    tj_status status = attempt(work, context);
    current = NULL;
    arena_free(&arena);
    return status;
}
