/* Compiling a traced graph ahead of time. */
#include <tracejit/aot.h>

#include "codegen/aot/aot.h"
#include "tracer/trace.h"

typedef struct {
    const tj_graph *graph;
    const tj_compile_options *options;
    const char *directory;
    const char *name;
    Arena arena;
} Request;

static void compile_library(void *context) {
    Request *request = context;
    write_library(&request->arena, request->graph->graph, request->options, request->directory,
                  request->name);
}

tj_status tj_compile_library(const tj_graph *graph, const tj_compile_options *options,
                             const char *directory, const char *name) {
    static const tj_compile_options DEFAULTS;
    if (!graph || !directory || !name) {
        return fail_on_null("compile_library");
    }
    Request request = {graph, options ? options : &DEFAULTS, directory, name, {0}};
    tj_status status = attempt(compile_library, &request);
    arena_free(&request.arena);
    return status;
}
