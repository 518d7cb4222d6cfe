#include "ir/table.h"

/* Keys are a few words, for which a call costs as much as the hash. */
#define XXH_INLINE_ALL
#include <xxhash.h>

struct TableEntry {
    TableEntry *next;
    uint64_t hash;
    TableValue value;
    int length;
    int64_t key[];
};

static void link_entry(TableEntry **buckets, size_t bucket_count, TableEntry *entry) {
    TableEntry **bucket = &buckets[entry->hash & (bucket_count - 1)];
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(Arena *arena, Table *table) {
    size_t bucket_count = table->bucket_count ? 4 * table->bucket_count : 16;
    TableEntry **buckets = NEW(arena, TableEntry *, bucket_count);
    for (size_t i = 0; i < table->bucket_count; i++) {
        for (TableEntry *entry = table->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(buckets, bucket_count, entry);
        }
    }
    table->buckets = buckets;
    table->bucket_count = bucket_count;
}

TableValue *table_at(Arena *arena, Table *table, const int64_t *key, int length) {
    if (table->count == table->bucket_count) {
        grow(arena, table);
    }
    size_t bytes = (size_t)length * sizeof *key;
    uint64_t hash = XXH3_64bits(key, bytes);
    TableEntry *entry = table->buckets[hash & (table->bucket_count - 1)];
    for (; entry; entry = entry->next) {
        if (entry->hash == hash && entry->length == length && memcmp(entry->key, key, bytes) == 0) {
            return &entry->value;
        }
    }
    entry = arena_allocate(arena, sizeof *entry + bytes);
    entry->hash = hash;
    entry->length = length;
    memcpy(entry->key, key, bytes);
    link_entry(table->buckets, table->bucket_count, entry);
    table->count++;
    return &entry->value;
}
