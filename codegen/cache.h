/* The disk cache of machine code. Whatever goes wrong with it is a miss, never an error.
 *
 * An entry is one file, named by its key, that ends in a checksum. It is written under another name
 * and renamed, so processes need no lock. The files hold code that will be run, so a folder that
 * anyone else could write to is not used. */
#pragma once

#include "codegen/code.h"

typedef struct {
    uint64_t high;
    uint64_t low;
} CacheKey;

/* `setting` names the target, the options and the back end's version. This build of TraceJIT is
 * part of every key. */
CacheKey cache_key(const char *setting, const void *kernel, size_t bytes);
bool cache_read(CacheKey key, Arena *arena, Code *code);
void cache_write(CacheKey key, Code code);

typedef struct {
    uint64_t entries;
    uint64_t bytes;
    uint64_t limit;
} CacheUsage;

CacheUsage cache_usage(void);
