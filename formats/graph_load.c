#include <tracejit/graph.h>

#include <stdlib.h>

#include "formats/graph_files.h"
#include "formats/graph_parser.h"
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
        return fail(status, "%s", tj_error_message());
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

tj_graph *tj_graph_load(const char *path) {
    if (check_graph_path("graph_load", path) != TJ_OK) {
        return NULL;
    }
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
