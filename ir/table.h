/* A hash table in an arena, from a key of 64-bit words to one value. */
#pragma once

#include "ir/arena.h"

typedef struct TableEntry TableEntry;

/* Starts zeroed. */
typedef struct {
    TableEntry **buckets;
    size_t bucket_count;
    size_t count;
} Table;

typedef struct {
    bool is_set;
    union {
        const void *pointer;
        int index;
    };
} TableValue;

/* Finds the key's value, or adds one that is not set. The value never moves. */
TableValue *table_at(Arena *arena, Table *table, const int64_t *key, int length);

static inline int64_t key_of(const void *pointer) {
    return (int64_t)(uintptr_t)pointer;
}

static inline TableValue *table_at_pointer(Arena *arena, Table *table, const void *pointer) {
    return table_at(arena, table, &(int64_t){key_of(pointer)}, 1);
}
