/* Parses and checks a header. Nothing that a file claims is believed until it has passed here. */
#include "formats/safetensors_header.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json_arena.h"
#include "formats/safetensors_error.h"
#include "runtime/error.h"

static tj_status read_json_length(const char *file, size_t file_size, size_t *length) {
    if (file_size < SAFETENSORS_LENGTH_BYTES) {
        return fail(TJ_BAD_FILE, "truncated: %zu bytes cannot hold a header", file_size);
    }
    uint64_t claimed;
    memcpy(&claimed, file, sizeof claimed);
    if (claimed > SAFETENSORS_MAX_HEADER_BYTES) {
        return fail(TJ_BAD_FILE,
                    "not a safetensors file, or its header of %" PRIu64
                    " bytes is over the limit of %d",
                    claimed, SAFETENSORS_MAX_HEADER_BYTES);
    }
    size_t held = file_size - SAFETENSORS_LENGTH_BYTES;
    if (claimed > held) {
        return fail(TJ_BAD_FILE, "truncated: the header claims %" PRIu64 " bytes, but %zu follow",
                    claimed, held);
    }
    *length = (size_t)claimed;
    return TJ_OK;
}

/* Jansson's own message leaves out a key as long as most tensor names, but it stops right after
 * the key's closing quote. */
static tj_status fail_on_duplicate(const char *text, int stop) {
    int closing_quote = stop - 1;
    int opening_quote = closing_quote - 1;
    while (text[opening_quote] != '"' || text[opening_quote - 1] == '\\') {
        opening_quote--;
    }
    return fail(TJ_BAD_FILE, "duplicate name %.*s in the header", stop - opening_quote,
                text + opening_quote);
}

static tj_status load_json(const char *text, size_t length, json_t **json) {
    json_error_t error = {0};
    *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
    if (json_is_object(*json)) {
        return TJ_OK;
    }
    if (*json) {
        return fail(TJ_BAD_FILE, "the header is not a JSON object");
    }
    if (json_error_code(&error) == json_error_duplicate_key) {
        return fail_on_duplicate(text, error.position);
    }
    return fail(TJ_BAD_FILE, "the header is not valid JSON: %s, at its byte %d", error.text,
                error.position);
}

static bool read_natural(const json_t *array, size_t index, int64_t *value) {
    const json_t *number = json_array_get(array, index);
    *value = json_integer_value(number);
    return json_is_integer(number) && *value >= 0;
}

static tj_status read_shape(const json_t *shape, SafetensorsEntry *entry) {
    if (!json_is_array(shape)) {
        return fail(TJ_BAD_FILE, "\"shape\" is missing or is not a list");
    }
    size_t rank = json_array_size(shape);
    if (rank > TJ_MAX_RANK) {
        return fail(TJ_BAD_FILE, "rank %zu is over the limit of %d", rank, TJ_MAX_RANK);
    }
    entry->rank = (int)rank;
    for (size_t dim = 0; dim < rank; dim++) {
        if (!read_natural(shape, dim, &entry->shape[dim])) {
            return fail(TJ_BAD_FILE, "size %zu of \"shape\" is not a non-negative integer", dim);
        }
    }
    return TJ_OK;
}

static tj_status read_offsets(const json_t *offsets, SafetensorsEntry *entry) {
    bool is_pair = json_array_size(offsets) == 2 && read_natural(offsets, 0, &entry->begin) &&
                   read_natural(offsets, 1, &entry->end);
    if (!is_pair || entry->begin > entry->end) {
        return fail(TJ_BAD_FILE, "\"data_offsets\" is not [begin, end] with 0 <= begin <= end");
    }
    return TJ_OK;
}

static tj_status check_size(const SafetensorsEntry *entry) {
    tj_dtype dtype;
    if (!safetensors_dtype_parse(entry->dtype_name, &dtype)) {
        return TJ_OK; /* refused when it is asked for, so that the other tensors stay usable */
    }
    int64_t needed;
    if (!safetensors_entry_bytes(entry, dtype, &needed)) {
        return fail(TJ_BAD_FILE, "the size of its shape overflows");
    }
    int64_t spanned = entry->end - entry->begin;
    if (needed != spanned) {
        return fail(TJ_BAD_FILE, "its shape needs %" PRId64 " bytes, but its offsets span %" PRId64,
                    needed, spanned);
    }
    return TJ_OK;
}

static tj_status read_entry(Arena *arena, const json_t *fields, SafetensorsEntry *entry) {
    entry->dtype_name = arena_string(arena, json_string_value(json_object_get(fields, "dtype")));
    if (!entry->dtype_name) {
        return fail(TJ_BAD_FILE, "\"dtype\" is missing or is not a string");
    }
    if (read_shape(json_object_get(fields, "shape"), entry) != TJ_OK ||
        read_offsets(json_object_get(fields, "data_offsets"), entry) != TJ_OK) {
        return tj_error_status();
    }
    return check_size(entry);
}

static tj_status read_entries(json_t *json, SafetensorsHeader *header) {
    header->entries = NEW(&header->arena, SafetensorsEntry, json_object_size(json));
    const char *name;
    json_t *fields;
    json_object_foreach(json, name, fields) {
        if (strcmp(name, SAFETENSORS_METADATA_KEY) == 0) {
            continue;
        }
        SafetensorsEntry *entry = &header->entries[header->count++];
        entry->name = arena_string(&header->arena, name);
        if (read_entry(&header->arena, fields, entry) != TJ_OK) {
            return safetensors_blame_tensor(name);
        }
    }
    return TJ_OK;
}

typedef struct {
    const char *text;
    size_t length;
    SafetensorsHeader *header;
} Parsing;

static void parse_entries(void *context) {
    const Parsing *parsing = context;
    json_t *json = NULL;
    tj_status status = load_json(parsing->text, parsing->length, &json);
    status = status == TJ_OK ? read_entries(json, parsing->header) : status;
    json_decref(json); /* in case the host has since given Jansson another allocator */
    abandon_on_error(status);
}

/* An empty tensor sorts before the one that begins where it does. */
static int compare_offsets(const void *left, const void *right) {
    const SafetensorsEntry *a = left;
    const SafetensorsEntry *b = right;
    if (a->begin != b->begin) {
        return a->begin < b->begin ? -1 : 1;
    }
    return (a->end > b->end) - (a->end < b->end);
}

static int compare_names(const void *left, const void *right) {
    const SafetensorsEntry *a = left;
    const SafetensorsEntry *b = right;
    return strcmp(a->name, b->name);
}

static tj_status check_place(const SafetensorsEntry *entry, int64_t covered, int64_t data_size) {
    if (entry->end > data_size) {
        return fail(TJ_BAD_FILE,
                    "truncated: it ends at byte %" PRId64
                    " of the data, but the file holds %" PRId64,
                    entry->end, data_size);
    }
    if (entry->begin < covered) {
        return fail(TJ_BAD_FILE, "it overlaps another tensor");
    }
    if (entry->begin > covered) {
        return fail(TJ_BAD_FILE, "the %" PRId64 " bytes before it belong to no tensor",
                    entry->begin - covered);
    }
    return TJ_OK;
}

static tj_status check_coverage(SafetensorsHeader *header, int64_t data_size) {
    qsort(header->entries, header->count, sizeof *header->entries, compare_offsets);
    int64_t covered = 0;
    for (size_t i = 0; i < header->count; i++) {
        const SafetensorsEntry *entry = &header->entries[i];
        if (check_place(entry, covered, data_size) != TJ_OK) {
            return safetensors_blame_tensor(entry->name);
        }
        covered = entry->end;
    }
    if (covered < data_size) {
        return fail(TJ_BAD_FILE, "the last %" PRId64 " bytes belong to no tensor",
                    data_size - covered);
    }
    return TJ_OK;
}

tj_status safetensors_header_parse(const char *file, size_t file_size, SafetensorsHeader *header) {
    size_t length = 0;
    if (read_json_length(file, file_size, &length) != TJ_OK) {
        return tj_error_status();
    }
    header->data_start = SAFETENSORS_LENGTH_BYTES + length;
    Parsing parsing = {file + SAFETENSORS_LENGTH_BYTES, length, header};
    if (attempt_with_json(parse_entries, &parsing) != TJ_OK ||
        check_coverage(header, (int64_t)(file_size - header->data_start)) != TJ_OK) {
        return tj_error_status();
    }
    qsort(header->entries, header->count, sizeof *header->entries, compare_names);
    return TJ_OK;
}

void safetensors_header_free(SafetensorsHeader *header) {
    arena_free(&header->arena);
}

const SafetensorsEntry *safetensors_header_find(const SafetensorsHeader *header, const char *name) {
    SafetensorsEntry key = {.name = name};
    return bsearch(&key, header->entries, header->count, sizeof key, compare_names);
}
