/* The weights are named after their contents, so writing them disturbs no saved graph. Renaming the
 * text is then the one step that replaces the old pair of files with the new. */
#include <tracejit/graph.h>

#include <unistd.h>

#include "formats/graph_files.h"
#include "formats/graph_weights.h"
#include "formats/onnx/export/save.h"
#include "formats/safetensors_write.h"
#include "ir/graph_text.h"
#include "tracer/trace.h"

#define WEIGHTS_PREFIX "weights-"
#define WEIGHTS_SUFFIX ".safetensors"

enum {
    CHECKSUM_DIGITS = 16
};

typedef struct {
    const Graph *graph;
    const char *path;
    Arena arena;
    const char *added_weights; /* the path of a file that was not there before */
    const char *old_weights;   /* the name in the text that is being replaced */
} Saving;

static const char *weights_name(Arena *arena, const char *checksum) {
    return arena_format(arena, WEIGHTS_PREFIX "%.*s" WEIGHTS_SUFFIX, CHECKSUM_DIGITS, checksum);
}

/* Only a file that a save named is ever removed. */
static void find_old_weights(void *context) {
    static const char OPENING[] = "\nweights \"" WEIGHTS_PREFIX;
    Saving *saving = context;
    FileContents text = file_map(&saving->arena, saving->path);
    const char *line = file_find(text, OPENING);
    if (!line || (size_t)(text.bytes + text.size - line) < sizeof OPENING + CHECKSUM_DIGITS) {
        return;
    }
    const char *name = weights_name(&saving->arena, line + strlen(OPENING));
    if (!strchr(name, '/') && file_find(text, name)) {
        saving->old_weights = name;
    }
}

static void remove_old_weights(void *context) {
    Saving *saving = context;
    remove_unless_mentioned(&saving->arena, saving->path, saving->old_weights, ".tj");
}

/* Gives what the text says about them. */
static const char *save_weights(Saving *saving, const StoredWeights *weights) {
    Arena *arena = &saving->arena;
    TemporaryFile file = file_create_temporary(arena, saving->path);
    safetensors_write(arena, file, saving->path, weights->keys, weights->tensors,
                      (size_t)weights->count);
    const char *checksum = file_checksum(arena, file.path);
    const char *name = weights_name(arena, checksum);
    const char *path = path_beside(arena, saving->path, name);
    bool is_new = access(path, F_OK) != 0;
    /* Other models may share an existing file, so it keeps its permissions unless it is damaged. */
    if (is_new || strcmp(file_checksum(arena, path), checksum) != 0) {
        file_rename(file, path);
    }
    saving->added_weights = is_new ? path : NULL;
    return arena_format(arena, "\"%s\" checksum=\"%s\"", name, checksum);
}

/* Loading multiplies out each shape, where a term may overflow. It is better refused now. */
static void check_counts(const Graph *graph) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        shape_numel(graph->sizes, graph_node(graph, id)->shape);
    }
}

static void save(void *context) {
    Saving *saving = context;
    Arena *arena = &saving->arena;
    Graph *graph = graph_canonical(arena, saving->graph);
    check_counts(graph);
    StoredWeights weights = weights_arrange(graph);
    int folder = lock_folder_of(arena, saving->path, true);
    try_quietly(find_old_weights, saving);

    CapturedText captured = {weights.count ? save_weights(saving, &weights) : NULL,
                             weights.captures};
    Text text = {.arena = arena};
    graph_print_canonical(&text, graph, &captured);
    TemporaryFile file = file_create_temporary(arena, saving->path);
    file_write(file, saving->path, text.data, text.length);
    /* The folder is synced so that a power cut cannot reorder these steps. */
    fsync(folder);
    file_rename(file, saving->path);
    if (saving->old_weights && fsync(folder) == 0) {
        try_quietly(remove_old_weights, saving);
    }
}

static tj_status save_text(const Graph *graph, const char *path) {
    Saving saving = {graph, .path = path};
    tj_status status = attempt(save, &saving);
    if (status != TJ_OK && saving.added_weights) {
        unlink(saving.added_weights);
    }
    arena_free(&saving.arena);
    return status;
}

static tj_status check_arguments(const tj_graph *graph, const char *path) {
    if (!graph) {
        return fail_on_null("graph_save");
    }
    if (!path) {
        return fail(TJ_INVALID, "graph_save: the path is NULL");
    }
    if (!path_has_suffix(path, ".tj") && !path_has_suffix(path, ".onnx")) {
        return fail(TJ_INVALID, "%s: the name of a saved graph must end in .tj or .onnx", path);
    }
    return refuse_in_trace("graph_save", "a replay would not save again");
}

tj_status tj_graph_save(const tj_graph *graph, const char *path) {
    tj_status status = check_arguments(graph, path);
    if (status != TJ_OK) {
        return status;
    }
    status = path_has_suffix(path, ".onnx") ? onnx_save(graph->graph, path, MOST_ONNX_FILE_BYTES)
                                            : save_text(graph->graph, path);
    return status == TJ_OK ? TJ_OK : blame_file_once(path);
}
