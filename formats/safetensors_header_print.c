/* Prints a header, and refuses the names that could not be read back. */
#include "formats/safetensors_header.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/safetensors_error.h"
#include "runtime/error.h"

static tj_status fail_on_memory(void) {
    return fail(TJ_NO_MEMORY, "out of memory for the header");
}

static tj_status check_name(const json_t *header, const char *name) {
    if (strcmp(name, SAFETENSORS_METADATA_KEY) == 0) {
        return fail(TJ_INVALID, "the format reserves this name");
    }
    if (json_object_get(header, name)) {
        return fail(TJ_INVALID, "duplicate name");
    }
    /* Packing is the one call in which Jansson tells bad UTF-8 from a failed allocation. */
    json_error_t error = {0};
    json_decref(json_pack_ex(&error, 0, "s", name));
    if (json_error_code(&error) == json_error_invalid_utf8) {
        return fail(TJ_INVALID, "the name is not valid UTF-8");
    }
    return TJ_OK;
}

static json_t *shape_to_json(const SafetensorsEntry *entry) {
    json_t *shape = json_array();
    for (int dim = 0; dim < entry->rank; dim++) {
        if (json_array_append_new(shape, json_integer(entry->shape[dim])) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    return shape;
}

static tj_status add_entry(json_t *header, const SafetensorsEntry *entry) {
    if (check_name(header, entry->name) != TJ_OK) {
        return safetensors_blame_tensor(entry->name);
    }
    json_t *shape = shape_to_json(entry);
    json_t *fields = json_pack("{s:s, s:O, s:[I, I]}", "dtype", entry->dtype_name, "shape", shape,
                               "data_offsets", (json_int_t)entry->begin, (json_int_t)entry->end);
    json_decref(shape);
    return json_object_set_new(header, entry->name, fields) == 0 ? TJ_OK : fail_on_memory();
}

/* Not json_dumps: the host may have given Jansson an allocator that free() does not match. */
static char *dump(const json_t *header) {
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    if (length > SAFETENSORS_MAX_HEADER_BYTES) {
        fail(TJ_INVALID, "a header of %zu bytes is over the limit of %d", length,
             SAFETENSORS_MAX_HEADER_BYTES);
        return NULL;
    }
    char *text = calloc(length + 1, 1);
    if (!text || length == 0 || json_dumpb(header, text, length, JSON_COMPACT) != length) {
        free(text);
        fail_on_memory();
        return NULL;
    }
    return text;
}

char *safetensors_header_print(const SafetensorsEntry *entries, size_t count) {
    json_t *header = json_object();
    tj_status status = header ? TJ_OK : fail_on_memory();
    for (size_t i = 0; i < count && status == TJ_OK; i++) {
        status = add_entry(header, &entries[i]);
    }
    char *text = status == TJ_OK ? dump(header) : NULL;
    json_decref(header);
    return text;
}
