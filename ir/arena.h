/* Memory and failure inside the compiler.
 *
 * Everything is allocated from an arena that is freed whole. So code that cannot go on, because
 * memory ran out or a size overflowed, calls abandon(), which unwinds to the nearest attempt() and
 * leaks nothing. User code never runs between the two. */
#pragma once

#include "runtime/common.h"
#include "runtime/error.h"

tj_status attempt(void (*work)(void *context), void *context);
_Noreturn void abandon(tj_status status, const char *format, ...) PRINTF_LIKE(2);
/* Passes on an error that the callee has already raised. */
void abandon_on_error(tj_status status);

typedef struct Chunk Chunk;
typedef struct Cleanup Cleanup;

/* Starts zeroed. */
typedef struct {
    Chunk *chunk;
    size_t used;
    Cleanup *cleanups;
} Arena;

/* Gives zeroed memory. */
void *arena_allocate(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_string(Arena *arena, const char *text);
/* Calls `release(resource)` when the arena is freed, last first, or at once if this fails. */
void arena_own(Arena *arena, void (*release)(void *resource), void *resource);
void arena_free(Arena *arena);

#define NEW(arena, type, count) ((type *)arena_allocate(arena, sizeof(type) * (size_t)(count)))
#define COPY(arena, items, count) arena_copy(arena, items, sizeof *(items) * (size_t)(count))

/* A growable array, zeroed at first. Pushing moves its items. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        int count;                                                                                 \
        int capacity;                                                                              \
    }

void *list_with_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes);

/* Appends an item, which must not itself push to the list, and gives its index. */
#define PUSH(arena, list, ...)                                                                     \
    ((list).items = list_with_room(arena, (list).items, (list).count, &(list).capacity,            \
                                   sizeof *(list).items),                                          \
     (list).items[(list).count] = (__VA_ARGS__), (list).count++)
