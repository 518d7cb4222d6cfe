/* Saves tensors to a new file, which replaces the old one only once it is whole and on disk. */
#include <tracejit/safetensors.h>
#include <tracejit/sparse.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/safetensors_error.h"
#include "formats/safetensors_header.h"
#include "runtime/error.h"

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
    char *json;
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
static tj_status lay_out(Contents *contents, const char *const *names, tj_tensor *const *tensors,
                         size_t count) {
    contents->entries = calloc(count, sizeof *contents->entries);
    contents->tensors = calloc(count, sizeof *contents->tensors);
    if (count > 0 && (!contents->entries || !contents->tensors)) {
        return fail(TJ_NO_MEMORY, "out of memory for the list of tensors");
    }
    for (size_t width = WIDEST_ELEMENT_BYTES; width > 0; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            bool is_due = tj_dtype_size(tj_options_of(tensors[i]).dtype) == width;
            if (is_due && append_tensor(contents, names[i], tensors[i]) != TJ_OK) {
                return safetensors_blame_tensor(names[i]);
            }
        }
    }
    return TJ_OK;
}

/* Spaces after the JSON make the data start aligned. */
static tj_status write_header(FILE *stream, const char *json) {
    size_t json_length = strlen(json);
    int padding = (int)((DATA_ALIGNMENT - json_length % DATA_ALIGNMENT) % DATA_ALIGNMENT);
    uint64_t length = json_length + (size_t)padding;
    if (fwrite(&length, sizeof length, 1, stream) != 1 ||
        fprintf(stream, "%s%*s", json, padding, "") < 0) {
        return safetensors_fail_with_errno("write");
    }
    return TJ_OK;
}

static tj_status write_tensor(FILE *stream, const tj_tensor *tensor, size_t size) {
    /* One to spare, since malloc may answer a request for nothing with NULL. */
    void *row_major = malloc(size + 1);
    if (!row_major) {
        return fail(TJ_NO_MEMORY, "out of memory for a copy of %zu bytes", size);
    }
    tj_status status = tj_read(tensor, row_major, size);
    if (status == TJ_OK && fwrite(row_major, 1, size, stream) != size) {
        status = safetensors_fail_with_errno("write");
    }
    free(row_major);
    return status;
}

static tj_status write_contents(FILE *stream, const Contents *contents) {
    if (write_header(stream, contents->json) != TJ_OK) {
        return tj_error_status();
    }
    for (size_t i = 0; i < contents->count; i++) {
        const SafetensorsEntry *entry = &contents->entries[i];
        size_t size = (size_t)(entry->end - entry->begin);
        if (write_tensor(stream, contents->tensors[i], size) != TJ_OK) {
            return safetensors_blame_tensor(entry->name);
        }
    }
    if (fflush(stream) != 0 || fsync(fileno(stream)) != 0) {
        return safetensors_fail_with_errno("write");
    }
    return TJ_OK;
}

/* A private file stays private, and the rename never takes the place of a device or a pipe. */
static tj_status take_over_from(const char *path, FILE *stream) {
    struct stat old;
    if (stat(path, &old) != 0) {
        return TJ_OK;
    }
    if (!S_ISREG(old.st_mode)) {
        return fail(TJ_BAD_FILE, "not a regular file");
    }
    if (fchmod(fileno(stream), old.st_mode & ACCESSPERMS) != 0) {
        return safetensors_fail_with_errno("keep its permissions");
    }
    return TJ_OK;
}

static tj_status write_and_rename(const char *temporary, const char *path,
                                  const Contents *contents) {
    FILE *stream = fopen(temporary, "wxe");
    if (!stream) {
        return safetensors_fail_with_errno("create");
    }
    tj_status status = take_over_from(path, stream);
    if (status == TJ_OK) {
        status = write_contents(stream, contents);
    }
    if (fclose(stream) != 0 && status == TJ_OK) {
        status = safetensors_fail_with_errno("write");
    }
    if (status == TJ_OK && rename(temporary, path) != 0) {
        status = safetensors_fail_with_errno("move the new file into place");
    }
    if (status != TJ_OK) {
        unlink(temporary);
    }
    return status;
}

/* The temporary file lies beside `path`, since a rename cannot cross file systems. It is not
 * mkstemp's, which would ignore the umask. */
static tj_status replace_file(const char *path, const Contents *contents) {
    uint64_t suffix;
    if (getentropy(&suffix, sizeof suffix) != 0) {
        return safetensors_fail_with_errno("name a temporary file");
    }
    const char *last_slash = strrchr(path, '/');
    int folder_length = last_slash ? (int)(last_slash + 1 - path) : 0;
    char *temporary;
    if (asprintf(&temporary, "%.*s.safetensors-%016" PRIx64, folder_length, path, suffix) < 0) {
        return fail(TJ_NO_MEMORY, "out of memory");
    }
    tj_status status = write_and_rename(temporary, path, contents);
    free(temporary);
    return status;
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
    Contents contents = {0};
    if (lay_out(&contents, names, tensors, count) == TJ_OK) {
        contents.json = safetensors_header_print(contents.entries, contents.count);
    }
    status = contents.json ? replace_file(path, &contents) : tj_error_status();
    free(contents.entries);
    free(contents.tensors);
    free(contents.json);
    return status == TJ_OK ? TJ_OK : safetensors_blame_file(path);
}
