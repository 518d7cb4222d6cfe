/* The header of a .safetensors file, in both directions.
 *
 * A file is a little-endian 64-bit length, that many bytes of JSON, and then the data. The JSON
 * maps each name to {"dtype": "F32", "shape": [2, 3], "data_offsets": [begin, end]}, where the
 * offsets count from the start of the data. The tensors cover the data with no gap or overlap.
 *
 * Messages raised here name the tensor and the cause; the caller adds the file. */
#pragma once

#include <tracejit/tensor.h>

#include "ir/arena.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "file data is used without swapping");

#define SAFETENSORS_METADATA_KEY "__metadata__"

enum {
    SAFETENSORS_LENGTH_BYTES = 8,
    SAFETENSORS_MAX_HEADER_BYTES = 100 * 1000 * 1000
};

typedef struct {
    const char *name;
    const char *dtype_name; /* as the file spells it, which may be a dtype that we lack */
    int rank;
    int64_t shape[TJ_MAX_RANK];
    int64_t begin;
    int64_t end;
} SafetensorsEntry;

typedef struct {
    Arena arena;               /* owns the entries and their strings */
    SafetensorsEntry *entries; /* sorted by name */
    size_t count;
    size_t data_start; /* counted from the start of the file */
} SafetensorsHeader;

/* Checks the header against the size of the file. `header` starts zeroed, and is to be freed
 * whether or not this succeeds. */
tj_status safetensors_header_parse(const char *file, size_t file_size, SafetensorsHeader *header);
void safetensors_header_free(SafetensorsHeader *header);

/* NULL if there is no such tensor. */
const SafetensorsEntry *safetensors_header_find(const SafetensorsHeader *header, const char *name);

/* The JSON for these entries, unpadded. The caller frees it with free(). */
char *safetensors_header_print(const SafetensorsEntry *entries, size_t count);

/* These two raise no error: they give false or NULL for a dtype that the other side lacks. */
bool safetensors_dtype_parse(const char *name, tj_dtype *dtype);
const char *safetensors_dtype_name(tj_dtype dtype);

/* The size of an entry's data, or false if it overflows. */
bool safetensors_entry_bytes(const SafetensorsEntry *entry, tj_dtype dtype, int64_t *bytes);
