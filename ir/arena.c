#include "ir/arena.h"

#include <setjmp.h>
#include <stdlib.h>

/* The fuzzers' sanitizer would otherwise see a whole chunk as one allocation. */
#ifdef TRACEJIT_FUZZ
#include <sanitizer/asan_interface.h>
#define GAP_BYTES 32
#else
#define ASAN_POISON_MEMORY_REGION(data, bytes) ((void)0)
#define GAP_BYTES 0
#endif

enum {
    FIRST_CHUNK_BYTES = 4 << 10,
    LARGEST_CHUNK_BYTES = 1 << 20
};

struct Chunk {
    Chunk *previous;
    size_t bytes;
    max_align_t data[];
};

struct Cleanup {
    Cleanup *previous;
    void (*release)(void *resource);
    void *resource;
};

static _Thread_local jmp_buf *innermost_attempt;

tj_status attempt(void (*work)(void *context), void *context) {
    jmp_buf here;
    jmp_buf *const outer = innermost_attempt;
    if (setjmp(here) != 0) {
        innermost_attempt = outer;
        return tj_error_status();
    }
    innermost_attempt = &here;
    work(context);
    innermost_attempt = outer;
    return TJ_OK;
}

void abandon(tj_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_with_list(status, format, arguments);
    va_end(arguments);
    longjmp(*innermost_attempt, 1);
}

void abandon_on_error(tj_status status) {
    if (status != TJ_OK) {
        longjmp(*innermost_attempt, 1);
    }
}

static void *try_allocate(Arena *arena, size_t wanted) {
    size_t bytes = (wanted + GAP_BYTES + _Alignof(max_align_t) - 1) & -_Alignof(max_align_t);
    if (!arena->chunk || arena->used + bytes > arena->chunk->bytes) {
        int64_t usual = arena->chunk ? 2 * (int64_t)arena->chunk->bytes : FIRST_CHUNK_BYTES;
        size_t size = (size_t)max_i64(min_i64(usual, LARGEST_CHUNK_BYTES), (int64_t)bytes);
        Chunk *chunk = calloc(1, sizeof *chunk + size);
        if (!chunk) {
            return NULL;
        }
        chunk->previous = arena->chunk;
        chunk->bytes = size;
        arena->chunk = chunk;
        arena->used = 0;
    }
    void *data = (char *)arena->chunk->data + arena->used;
    ASAN_POISON_MEMORY_REGION((char *)data + wanted, bytes - wanted);
    arena->used += bytes;
    return data;
}

void *arena_allocate(Arena *arena, size_t bytes) {
    void *data = try_allocate(arena, bytes);
    if (!data) {
        abandon(TJ_NO_MEMORY, "out of memory for %zu more bytes", bytes);
    }
    return data;
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_allocate(arena, bytes);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_string(Arena *arena, const char *text) {
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

void arena_own(Arena *arena, void (*release)(void *resource), void *resource) {
    Cleanup *cleanup = try_allocate(arena, sizeof *cleanup);
    if (!cleanup) {
        release(resource);
        abandon(TJ_NO_MEMORY, "out of memory");
    }
    *cleanup = (Cleanup){arena->cleanups, release, resource};
    arena->cleanups = cleanup;
}

void arena_free(Arena *arena) {
    for (const Cleanup *cleanup = arena->cleanups; cleanup; cleanup = cleanup->previous) {
        cleanup->release(cleanup->resource);
    }
    for (Chunk *chunk = arena->chunk, *previous; chunk; chunk = previous) {
        previous = chunk->previous;
        free(chunk);
    }
    *arena = (Arena){0};
}

void *list_with_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
    if (count < *capacity) {
        return items;
    }
    int doubled = count ? 2 * count : 4;
    void *grown = arena_allocate(arena, (size_t)doubled * item_bytes);
    *capacity = doubled;
    return count ? memcpy(grown, items, (size_t)count * item_bytes) : grown;
}
