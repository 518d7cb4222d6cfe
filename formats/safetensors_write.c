/* Saves tensors to a new file, which replaces the old one only once it is whole and on disk. */
#include "formats/safetensors_write.h"

#include <stdlib.h>

#include <tracejit/safetensors.h>
#include <tracejit/sparse.h>

#include "formats/safetensors_error.h"
#include "formats/safetensors_header.h"

enum {
    DATA_ALIGNMENT = 8,
    WIDEST_ELEMENT_BYTES = 16
};

/* What goes into the file. entries[i] describes tensors[i], in the order of their data. */
typedef struct {
    SafetensorsEntry *entries;
    const tj_tensor **tensors;
    size_t count;
    int64_t data_size;
} Contents;

static tj_status append_tensor(Contents *contents, const char *name, const tj_tensor *tensor) {
    tj_dtype dtype = tj_options_of(tensor).dtype;
    SafetensorsEntry entry = {
        .name = name,
        .dtype_name = safetensors_dtype_name(dtype),
        .rank = tj_rank(tensor),
        .begin = contents->data_size,
    };
    if (!entry.dtype_name) {
        return fail(TJ_UNSUPPORTED, "dtype %s is not supported", tj_dtype_name(dtype));
    }
    for (int dim = 0; dim < entry.rank; dim++) {
        entry.shape[dim] = tj_size_value(tj_dim(tensor, dim));
        if (entry.shape[dim] < 0) {
            return tj_error_status();
        }
    }
    int64_t bytes;
    if (!safetensors_entry_bytes(&entry, dtype, &bytes) ||
        __builtin_add_overflow(entry.begin, bytes, &entry.end)) {
        return fail(TJ_OUT_OF_RANGE, "the size of the file overflows");
    }
    contents->entries[contents->count] = entry;
    contents->tensors[contents->count++] = tensor;
    contents->data_size = entry.end;
    return TJ_OK;
}

/* The format allows no padding between tensors. With the widest elements first, none is needed. */
static Contents lay_out(Arena *arena, const char *const *names, tj_tensor *const *tensors,
                        size_t count) {
    Contents contents = {.entries = NEW(arena, SafetensorsEntry, count),
                         .tensors = NEW(arena, const tj_tensor *, count)};
    for (size_t width = WIDEST_ELEMENT_BYTES; width > 0; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            bool is_due = tj_dtype_size(tj_options_of(tensors[i]).dtype) == width;
            if (is_due && append_tensor(&contents, names[i], tensors[i]) != TJ_OK) {
                abandon_on_error(safetensors_blame_tensor(names[i]));
            }
        }
    }
    return contents;
}

/* Spaces after the JSON make the data start aligned. */
static void write_header(Arena *arena, TemporaryFile file, const char *path,
                         const Contents *contents) {
    char *json = safetensors_header_print(contents->entries, contents->count);
    if (!json) {
        abandon(tj_error_status(), "%s", tj_error_message());
    }
    arena_own(arena, free, json);
    size_t padding = -strlen(json) % DATA_ALIGNMENT;
    uint64_t length = strlen(json) + padding;
    file_append(file, path, (const char *)&length, sizeof length);
    file_append(file, path, json, strlen(json));
    file_append(file, path, "        ", padding);
}

static void write_data(Arena *arena, TemporaryFile file, const char *path,
                       const Contents *contents) {
    int64_t largest = 0;
    for (size_t i = 0; i < contents->count; i++) {
        largest = max_i64(largest, contents->entries[i].end - contents->entries[i].begin);
    }
    char *row_major = arena_allocate(arena, (size_t)largest);
    for (size_t i = 0; i < contents->count; i++) {
        const SafetensorsEntry *entry = &contents->entries[i];
        size_t size = (size_t)(entry->end - entry->begin);
        if (tj_read(contents->tensors[i], row_major, size) != TJ_OK) {
            abandon_on_error(safetensors_blame_tensor(entry->name));
        }
        file_append(file, path, row_major, size);
    }
}

void safetensors_write(Arena *arena, TemporaryFile file, const char *path, const char *const *names,
                       tj_tensor *const *tensors, size_t count) {
    Contents contents = lay_out(arena, names, tensors, count);
    write_header(arena, file, path, &contents);
    write_data(arena, file, path, &contents);
    file_write(file, path, NULL, 0);
}

typedef struct {
    const char *path;
    const char *const *names;
    tj_tensor *const *tensors;
    size_t count;
    Arena arena;
} Saving;

static void save(void *context) {
    Saving *it = context;
    TemporaryFile file = file_create_temporary(&it->arena, it->path);
    safetensors_write(&it->arena, file, it->path, it->names, it->tensors, it->count);
    file_rename(file, it->path);
}

static tj_status check_arguments(const char *path, const char *const *names,
                                 tj_tensor *const *tensors, size_t count) {
    if (!path || (count > 0 && (!names || !tensors))) {
        return fail(TJ_INVALID, "tj_safetensors_save: the path or a list is NULL");
    }
    for (size_t i = 0; i < count; i++) {
        if (!names[i] || !tensors[i]) {
            return fail_on_null("tj_safetensors_save");
        }
        if (tensors[i] == TJ_NONE || tj_is_sparse(tensors[i])) {
            fail(TJ_INVALID, "%s cannot be saved",
                 tensors[i] == TJ_NONE ? "TJ_NONE" : "a sparse tensor");
            safetensors_blame_tensor(names[i]);
            return safetensors_blame_file(path);
        }
    }
    return TJ_OK;
}

tj_status tj_safetensors_save(const char *path, const char *const *names, tj_tensor *const *tensors,
                              size_t count) {
    tj_status status = check_arguments(path, names, tensors, count);
    if (status != TJ_OK) {
        return status;
    }
    Saving saving = {path, names, tensors, count, .arena = {0}};
    status = attempt(save, &saving);
    arena_free(&saving.arena);
    return status == TJ_OK ? TJ_OK : blame_file_once(path);
}
