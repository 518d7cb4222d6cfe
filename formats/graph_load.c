#include <tracejit/graph.h>

#include <stdlib.h>

#include "formats/graph_files.h"
#include "formats/graph_parser.h"
#include "formats/onnx/import.h"
#include "tracer/trace.h"

typedef struct {
    Parser parser;
    tj_graph *result;
} Loading;

static void load(void *context) {
    Loading *loading = context;
    Parser *parser = &loading->parser;
    lock_folder_of(parser->arena, parser->path, false);
    FileContents text = file_map(parser->arena, parser->path);
    parse_graph(parser, text.bytes, text.size);

    SizeRewriter sizes = {.pool = size_pool_new(&loading->result->arena), .swap = symbol_import};
    graph_publish(loading->result,
                  graph_rebuild((Rebuild){.from = parser->graph, .sizes = &sizes}));
}

static tj_status blame_position(const Parser *parser) {
    tj_status status = tj_error_status() == TJ_NO_MEMORY ? TJ_NO_MEMORY : TJ_BAD_FILE;
    if (!parser->lexer.begin) {
        return blame_file_once(parser->path);
    }
    Position at = lexer_blamed_position(&parser->lexer);
    return fail(status, "%s:%zu:%zu: %s", parser->path, at.line, at.column, tj_error_message());
}

static tj_status load_into(tj_graph *result, const char *path) {
    Arena scratch = {0};
    Loading loading = {{.arena = &scratch, .path = path}, result};
    tj_scope scope = tj_scope_open();
    /* A trace that loads a graph is to fail with the whole message, not its first part. */
    Error *latch = error_latch(NULL);
    tj_status status = attempt(load, &loading);
    error_latch(latch);
    if (status != TJ_OK) {
        status = blame_position(&loading.parser);
    }
    tj_scope_close(scope);
    arena_free(&scratch);
    return status;
}

static tj_graph *load_text(const char *path) {
    tj_graph *result = calloc(1, sizeof *result);
    if (!result) {
        fail(TJ_NO_MEMORY, "%s: out of memory", path);
        return NULL;
    }
    if (load_into(result, path) != TJ_OK) {
        tj_graph_free(result);
        return NULL;
    }
    return result;
}

static tj_status check_examples(OnnxExamples examples) {
    for (size_t i = 0; i < examples.count; i++) {
        if (!examples.names || !examples.tensors || !examples.names[i] || !examples.tensors[i]) {
            return fail_on_null("graph_load");
        }
        if (examples.tensors[i] == TJ_NONE || examples.tensors[i]->trace) {
            return fail(TJ_INVALID, "graph_load: example %zu is TJ_NONE or a traced value", i);
        }
    }
    return TJ_OK;
}

tj_graph *tj_graph_load_with_examples(const char *path, const char *const *names,
                                      tj_tensor *const *examples, size_t count) {
    OnnxExamples given = {names, examples, count};
    if (!path) {
        fail(TJ_INVALID, "graph_load: the path is NULL");
        return NULL;
    }
    if (check_examples(given) != TJ_OK) {
        return NULL;
    }
    return path_has_suffix(path, ".onnx") ? onnx_load(path, given) : load_text(path);
}

tj_graph *tj_graph_load(const char *path) {
    return tj_graph_load_with_examples(path, NULL, NULL, 0);
}
