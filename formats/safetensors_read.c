/* Hands out the tensors of a file as views of one private mapping. */
#include <tracejit/safetensors.h>

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/safetensors_error.h"
#include "formats/safetensors_header.h"
#include "runtime/error.h"

/* The open file holds one reference, and the storage of each tensor another. */
typedef struct {
    atomic_size_t references;
    char *bytes; /* NULL for an empty file, which cannot be mapped */
    size_t size;
} Mapping;

struct tj_safetensors {
    Mapping *mapping;
    SafetensorsHeader header;
    char path[];
};

static void release_mapping(void *user) {
    Mapping *mapping = user;
    if (atomic_fetch_sub(&mapping->references, 1) > 1) {
        return;
    }
    if (mapping->bytes) {
        munmap(mapping->bytes, mapping->size);
    }
    free(mapping);
}

static tj_status map_descriptor(int descriptor, Mapping *mapping) {
    struct stat info;
    if (fstat(descriptor, &info) != 0) {
        return safetensors_fail_with_errno("read its size");
    }
    if (!S_ISREG(info.st_mode)) {
        return fail(TJ_BAD_FILE, "not a regular file");
    }
    mapping->size = (size_t)info.st_size;
    if (mapping->size == 0) {
        return TJ_OK;
    }
    /* Few pages are ever written, so a file larger than memory need not reserve room for all. */
    void *bytes = mmap(NULL, mapping->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                       descriptor, 0);
    if (bytes == MAP_FAILED) {
        return safetensors_fail_with_errno("map");
    }
    mapping->bytes = bytes;
    return TJ_OK;
}

static tj_status map_file(const char *path, Mapping *mapping) {
    /* Without O_NONBLOCK, a named pipe would hang here instead of being refused. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return safetensors_fail_with_errno("open");
    }
    tj_status status = map_descriptor(descriptor, mapping);
    close(descriptor);
    return status;
}

static tj_safetensors *new_file(const char *path) {
    size_t path_size = strlen(path) + 1;
    tj_safetensors *file = calloc(1, sizeof *file + path_size);
    Mapping *mapping = calloc(1, sizeof *mapping);
    if (!file || !mapping) {
        free(file);
        free(mapping);
        fail(TJ_NO_MEMORY, "%s: out of memory", path);
        return NULL;
    }
    atomic_init(&mapping->references, 1);
    file->mapping = mapping;
    memcpy(file->path, path, path_size);
    return file;
}

tj_safetensors *tj_safetensors_open(const char *path) {
    if (!path) {
        fail(TJ_INVALID, "%s: the path is NULL", __func__);
        return NULL;
    }
    tj_safetensors *file = new_file(path);
    if (!file) {
        return NULL;
    }
    Mapping *mapping = file->mapping;
    if (map_file(path, mapping) != TJ_OK ||
        safetensors_header_parse(mapping->bytes, mapping->size, &file->header) != TJ_OK) {
        safetensors_blame_file(path);
        tj_safetensors_close(file);
        return NULL;
    }
    return file;
}

void tj_safetensors_close(tj_safetensors *file) {
    if (!file) {
        return;
    }
    safetensors_header_free(&file->header);
    release_mapping(file->mapping);
    free(file);
}

size_t tj_safetensors_count(const tj_safetensors *file) {
    if (!file) {
        fail_on_null(__func__);
        return 0;
    }
    return file->header.count;
}

const char *tj_safetensors_name(const tj_safetensors *file, size_t index) {
    if (!file) {
        fail_on_null(__func__);
        return NULL;
    }
    if (index >= file->header.count) {
        fail(TJ_OUT_OF_RANGE, "%s: index %zu is out of range for %zu tensors", file->path, index,
             file->header.count);
        return NULL;
    }
    return file->header.entries[index].name;
}

static tj_tensor *wrap_entry(tj_safetensors *file, const SafetensorsEntry *entry) {
    tj_options options = {0};
    if (!safetensors_dtype_parse(entry->dtype_name, &options.dtype)) {
        fail(TJ_UNSUPPORTED, "dtype %.32s is not supported", entry->dtype_name);
        return NULL;
    }
    tj_shape shape = {.rank = entry->rank};
    for (int dim = 0; dim < entry->rank; dim++) {
        shape.dims[dim] = tj_size_of(entry->shape[dim]);
    }
    Mapping *mapping = file->mapping;
    char *data = mapping->bytes + file->header.data_start + entry->begin;
    atomic_fetch_add(&mapping->references, 1);
    tj_tensor *tensor = tj_from_blob(data, shape, NULL, options, release_mapping, mapping);
    if (!tensor) {
        release_mapping(mapping);
    }
    return tensor;
}

tj_tensor *tj_safetensors_get(tj_safetensors *file, const char *name) {
    if (!file || !name) {
        fail_on_null(__func__);
        return NULL;
    }
    const SafetensorsEntry *entry = safetensors_header_find(&file->header, name);
    if (!entry) {
        fail(TJ_INVALID, "%s: no tensor is named \"%s\"", file->path, name);
        return NULL;
    }
    tj_tensor *tensor = wrap_entry(file, entry);
    if (!tensor) {
        safetensors_blame_tensor(name);
        safetensors_blame_file(file->path);
    }
    return tensor;
}
