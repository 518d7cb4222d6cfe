/* Every way in which the library takes memory.
 *
 * Arenas and the cache of blocks serve most requests without asking the system. So each request to
 * them is a point. To fail it, they are emptied and the system refuses them. */
#include "points.h"

#include <dirent.h>
#include <errno.h>
#include <jansson.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <protobuf-c/protobuf-c.h>

#include "ir/arena.h"
#include "runtime/tensor.h"

/* What the system tells an arena or the cache, whose request has been a point already. */
typedef enum {
    ANSWER_OPEN,
    ANSWER_YES,
    ANSWER_NO
} answer;

static _Thread_local answer for_arena;
static _Thread_local answer for_cache;

static bool is_refused(const void *caller) {
    answer given = for_arena != ANSWER_OPEN ? for_arena : for_cache;
    bool refuses = given == ANSWER_OPEN ? point_fails(FAULT_MEMORY, caller) : given == ANSWER_NO;
    if (refuses) {
        for_arena = ANSWER_OPEN; /* a refused arena does not return */
        errno = ENOMEM;
    }
    return refuses;
}

static void *counted(void *block) {
    count_allocations(block != NULL);
    return block;
}

/* ---- The system. */

WRAP(void *, malloc, size_t bytes) {
    return is_refused(CALLER) ? NULL : counted(REAL(malloc)(bytes));
}

WRAP(void *, calloc, size_t count, size_t bytes) {
    return is_refused(CALLER) ? NULL : counted(REAL(calloc)(count, bytes));
}

WRAP(void *, realloc, void *block, size_t bytes) {
    void *grown = is_refused(CALLER) ? NULL : REAL(realloc)(block, bytes);
    return block ? grown : counted(grown);
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t bytes) {
    int error = is_refused(CALLER) ? ENOMEM : REAL(posix_memalign)(block, alignment, bytes);
    count_allocations(error == 0);
    return error;
}

WRAP(char *, strdup, const char *text) {
    return is_refused(CALLER) ? NULL : counted(REAL(strdup)(text));
}

WRAP(char *, realpath, const char *path, char *room) {
    char *real = is_refused(CALLER) ? NULL : REAL(realpath)(path, room);
    return room ? real : counted(real);
}

WRAP(char *, get_current_dir_name, void) {
    return is_refused(CALLER) ? NULL : counted(REAL(get_current_dir_name)());
}

WRAP(void, free, void *block) {
    count_allocations(-(block != NULL));
    REAL(free)(block);
}

void free_result(void *result) {
    WRAPPER(free)(result);
}

WRAP(void *, mmap, void *at, size_t bytes, int access, int flags, int file, off_t offset) {
    void *mapping =
        is_refused(CALLER) ? MAP_FAILED : REAL(mmap)(at, bytes, access, flags, file, offset);
    count_allocations(mapping != MAP_FAILED);
    return mapping;
}

WRAP(int, munmap, void *mapping, size_t bytes) {
    count_allocations(-1);
    return REAL(munmap)(mapping, bytes);
}

WRAP(DIR *, opendir, const char *path) {
    return is_refused(CALLER) ? NULL : REAL(opendir)(path);
}

WRAP(DIR *, fdopendir, int folder) {
    return is_refused(CALLER) ? NULL : REAL(fdopendir)(folder);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *settings, void *(*work)(void *),
     void *context) {
    return is_refused(CALLER) ? EAGAIN : REAL(pthread_create)(thread, settings, work, context);
}

/* ---- Libraries that allocate for ours. */

__attribute__((constructor)) static void serve_jansson(void) {
    json_set_alloc_funcs(WRAPPER(malloc), WRAPPER(free));
}

static void free_for_protobuf(void *unused, void *block) {
    (void)unused;
    WRAPPER(free)(block);
}

WRAP(void, protobuf_c_message_free_unpacked, ProtobufCMessage *message,
     ProtobufCAllocator *allocator) {
    ProtobufCAllocator counting = {.free = free_for_protobuf};
    REAL(protobuf_c_message_free_unpacked)(message, allocator ? allocator : &counting);
}

/* ---- Arenas. */

static void enter_arena(Arena *arena, const void *caller) {
    bool fails = arena_point_fails(caller);
    arena->used = fails ? SIZE_MAX / 2 : arena->used;
    for_arena = fails ? ANSWER_NO : ANSWER_YES;
}

static void *leave_arena(void *result) {
    for_arena = ANSWER_OPEN;
    return result;
}

WRAP(void *, arena_allocate, Arena *arena, size_t bytes) {
    enter_arena(arena, CALLER);
    return leave_arena(REAL(arena_allocate)(arena, bytes));
}

WRAP(void *, arena_copy, Arena *arena, const void *data, size_t bytes) {
    enter_arena(arena, CALLER);
    return leave_arena(REAL(arena_copy)(arena, data, bytes));
}

WRAP(char *, arena_string, Arena *arena, const char *text) {
    if (text)
        enter_arena(arena, CALLER);
    return leave_arena(REAL(arena_string)(arena, text));
}

WRAP(void, arena_own, Arena *arena, void (*release)(void *resource), void *resource) {
    enter_arena(arena, CALLER);
    REAL(arena_own)(arena, release, resource);
    leave_arena(NULL);
}

WRAP(void *, list_with_room, Arena *arena, void *items, int count, int *capacity, size_t bytes) {
    if (count >= *capacity)
        enter_arena(arena, CALLER);
    return leave_arena(REAL(list_with_room)(arena, items, count, capacity, bytes));
}

/* ---- The cache of blocks. */

static void enter_cache(const void *caller) {
    bool fails = point_fails(FAULT_MEMORY, caller);
    if (fails)
        tj_empty_cache();
    for_cache = fails ? ANSWER_NO : ANSWER_YES;
}

static void *leave_cache(void *result) {
    for_cache = ANSWER_OPEN;
    return result;
}

WRAP(Block *, block_acquire, tj_device device, size_t bytes) {
    enter_cache(CALLER);
    return leave_cache(REAL(block_acquire)(device, bytes));
}

WRAP(Block *, block_acquire_pinned, size_t bytes) {
    enter_cache(CALLER);
    return leave_cache(REAL(block_acquire_pinned)(bytes));
}

/* A scope grows too rarely to be met at each of its callers. */
WRAP(tj_tensor *, scope_adopt, tj_tensor *t) {
    if (!t || t == TJ_NONE || !point_fails(FAULT_MEMORY, CALLER))
        return REAL(scope_adopt)(t);
    tj_scope before = tj_scope_open();
    for_cache = ANSWER_NO;
    while (REAL(scope_adopt)(tj_retain(t))) {
    }
    tj_scope_close(before);
    tj_release(t);
    return leave_cache(NULL);
}

WRAP(void *, host_acquire, size_t bytes) {
    enter_cache(CALLER);
    return leave_cache(REAL(host_acquire)(bytes));
}
