/* As with text, a file of weights is named after its contents, so renaming the model into place is
 * the one step that replaces the old files with the new. */
#include "formats/onnx/export/save.h"

#include <unistd.h>

#include "formats/graph_files.h"
#include "formats/onnx/export/exporter.h"

#define DATA_PREFIX "tracejit-weights-"

enum {
    LARGEST_INLINE_BYTES = 1024,
    PAGE_BYTES = 4096,
    CHECKSUM_DIGITS = 16
};

typedef struct {
    Arena arena;
    Exporter exporter;
    const Graph *graph;
    const char *path;
    size_t most_bytes;
    const char *added_data; /* the path of a file that was not there before */
    const char *old_data;   /* the name in the model that is being replaced */
} Saving;

static const char *data_name(Arena *arena, const char *checksum) {
    return arena_format(arena, DATA_PREFIX "%.*s.data", CHECKSUM_DIGITS, checksum);
}

/* Only a file that a save named is ever removed. */
static void find_old_data(void *context) {
    Saving *saving = context;
    FileContents old = file_map(&saving->arena, saving->path);
    const char *found = file_find(old, DATA_PREFIX);
    if (found && (size_t)(old.bytes + old.size - found) > sizeof DATA_PREFIX + CHECKSUM_DIGITS) {
        const char *name = data_name(&saving->arena, found + strlen(DATA_PREFIX));
        saving->old_data = !strchr(name, '/') && file_find(old, name) ? name : NULL;
    }
}

static void remove_old_data(void *context) {
    Saving *saving = context;
    remove_unless_mentioned(&saving->arena, saving->path, saving->old_data, ".onnx");
}

static bool is_large(const Onnx__TensorProto *tensor) {
    return tensor->raw_data.len > LARGEST_INLINE_BYTES;
}

/* Each starts a page, so that it can be mapped. */
static size_t padding_after(const Onnx__TensorProto *tensor) {
    return -tensor->raw_data.len % PAGE_BYTES;
}

static void point_at_data(Arena *arena, Onnx__TensorProto *tensor, const char *name,
                          size_t offset) {
    Onnx__StringStringEntryProto *entries[] = {
        new_entry(arena, "location", name),
        new_entry(arena, "offset", arena_format(arena, "%zu", offset)),
        new_entry(arena, "length", arena_format(arena, "%zu", tensor->raw_data.len))};
    tensor->n_external_data = LENGTH(entries);
    tensor->external_data = arena_copy(arena, (const void *)entries, sizeof entries);
    tensor->has_data_location = true;
    tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
    tensor->has_raw_data = false;
}

static void save_data(Saving *saving, const Onnx__GraphProto *graph) {
    Arena *arena = &saving->arena;
    const char *zeros = NEW(arena, char, PAGE_BYTES);
    TemporaryFile file = file_create_temporary(arena, saving->path);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const Onnx__TensorProto *tensor = graph->initializer[i];
        if (is_large(tensor)) {
            file_append(file, saving->path, (char *)tensor->raw_data.data, tensor->raw_data.len);
            file_append(file, saving->path, zeros, padding_after(tensor));
        }
    }
    file_write(file, saving->path, NULL, 0);
    const char *name = data_name(arena, file_checksum(arena, file.path));
    const char *path = path_beside(arena, saving->path, name);
    saving->added_data = access(path, F_OK) == 0 ? NULL : path;
    file_rename(file, path);

    size_t offset = 0;
    for (size_t i = 0; i < graph->n_initializer; i++) {
        Onnx__TensorProto *tensor = graph->initializer[i];
        if (is_large(tensor)) {
            point_at_data(arena, tensor, name, offset);
            offset += tensor->raw_data.len + padding_after(tensor);
        }
    }
}

static bool is_too_large(const Saving *saving, const Onnx__ModelProto *model) {
    return onnx__model_proto__get_packed_size(model) > saving->most_bytes;
}

static void save(void *context) {
    Saving *saving = context;
    Arena *arena = &saving->arena;
    saving->exporter.arena = arena;
    const Onnx__ModelProto *model = export_model(&saving->exporter, saving->graph);
    int folder = lock_folder_of(arena, saving->path, true);
    try_quietly(find_old_data, saving);
    if (is_too_large(saving, model)) {
        save_data(saving, model->graph);
    }
    if (is_too_large(saving, model)) {
        abandon(TJ_UNSUPPORTED,
                "the graph is too large for an ONNX file, even without its weights");
    }
    uint8_t *bytes = arena_allocate(arena, onnx__model_proto__get_packed_size(model));
    TemporaryFile file = file_create_temporary(arena, saving->path);
    file_write(file, saving->path, (const char *)bytes, onnx__model_proto__pack(model, bytes));
    /* The folder is synced so that a power cut cannot reorder these steps. */
    fsync(folder);
    file_rename(file, saving->path);
    if (saving->old_data && fsync(folder) == 0) {
        try_quietly(remove_old_data, saving);
    }
}

static void give_warnings(const Saving *saving) {
    int count = saving->exporter.warnings.count;
    for (int i = 0; i < count; i++) {
        warning("%s: %s", saving->path, saving->exporter.warnings.items[i]);
    }
}

tj_status onnx_save(const Graph *graph, const char *path, size_t most_bytes) {
    Saving saving = {.graph = graph, .path = path, .most_bytes = most_bytes};
    tj_status status = attempt(save, &saving);
    if (status != TJ_OK && saving.added_data) {
        unlink(saving.added_data);
    }
    if (status == TJ_OK) {
        give_warnings(&saving);
    }
    arena_free(&saving.arena);
    return status;
}
