/* Calls a library that was compiled ahead of time, by what its header declares. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "run.h"
#include "support/cleanup.h"
#include "support/folder.h"

enum {
    MAX_LIBRARY_PARAMETERS = 40
};

/* Every parameter is an integer or a pointer. Linux's calling conventions pass those alike and let
 * a callee ignore spare ones, so one type serves every signature. */
typedef struct {
    int64_t words[MAX_LIBRARY_PARAMETERS];
    size_t count;
} Words;

#define EIGHT_WORDS int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t
#define EIGHT_FROM(w) (w)[0], (w)[1], (w)[2], (w)[3], (w)[4], (w)[5], (w)[6], (w)[7]
typedef int64_t AnyCall(EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS);

struct Library {
    void *handle;
    const char *parameters; /* of model_run, as the header has them */
    bool is_on_gpu;
};

static int64_t call(const Library *library, const char *name, const Words *arguments) {
    AnyCall *function = dlsym(library->handle, name);
    const int64_t *w = arguments->words;
    return function(EIGHT_FROM(w), EIGHT_FROM(w + 8), EIGHT_FROM(w + 16), EIGHT_FROM(w + 24),
                    EIGHT_FROM(w + 32));
}

static const Words ZEROS = {.count = 0};

static void close_library(void *object) {
    const Library *library = object;
    if (library->is_on_gpu)
        call(library, "model_unload", &ZEROS);
    dlclose(library->handle);
}

Library *library_build(const tj_graph *graph, const tj_compile_options *options, tj_device device) {
    const char *folder = scratch_folder();
    if (tj_compile_library(graph, options, folder, "model") != TJ_OK)
        return NULL;
    Library *library = scratch_memory(sizeof *library);
    library->handle = dlopen(formatted("%s/libmodel.so", folder), RTLD_NOW);
    assert_non_null(library->handle);
    const char *header = file_text(formatted("%s/model.h", folder));
    library->parameters = strstr(header, "int model_run(") + strlen("int model_run(");
    library->is_on_gpu = device.type == TJ_CUDA;
    if (library->is_on_gpu)
        assert_int_equal((int)call(library, "model_load", &ZEROS), 0);
    return cleanup_later(library, close_library);
}

static void push(Words *arguments, int64_t word) {
    assert_true(arguments->count < COUNT_OF(arguments->words));
    arguments->words[arguments->count++] = word;
}

/* Before the outputs, a parameter is a leaf such as x3, or its size x3_dim1. */
static int64_t argument_named(const Run *run, const char *name) {
    char *rest;
    const tj_tensor *leaf = run->leaves[strtol(name + 1, &rest, 10)].tensor;
    if (*rest != '_')
        return (int64_t)tj_data_ptr(leaf);
    return tj_size_value(tj_dim(leaf, (int)strtol(rest + strlen("_dim"), NULL, 10)));
}

static Words arguments_for(const Library *library, const Run *run) {
    const char *last = strstr(library->parameters, "void *workspace");
    const char *declared =
        formatted("%.*s", (int)(last - library->parameters), library->parameters);
    size_t output_count = (size_t)run->oracle->recipe->result_count;
    Words arguments = ZEROS;
    const char *name = declared;
    for (size_t i = output_count; i < occurrences(declared, ","); i++) {
        name = strchr(name + 1, 'x'); /* which no type has in its name */
        push(&arguments, argument_named(run, name));
    }
    for (size_t i = 0; i < output_count; i++)
        push(&arguments, (int64_t)tj_data_ptr(run->outputs[i]));
    return arguments;
}

const char *library_call(const Library *library, Run *run) {
    Words arguments = arguments_for(library, run);
    int64_t bytes = call(library, "model_workspace", &arguments);
    if (bytes < 0 || bytes > 1 << 30)
        return formatted("it wants a workspace of %zu bytes", (size_t)bytes);
    Buffer workspace = buffer_for_result(TJ_U8, EXTENTS(bytes), run->device, false);
    push(&arguments, (int64_t)tj_data_ptr(workspace.tensor));
    push(&arguments, bytes);
    int code = (int)call(library, "model_run", &arguments);
    if (code == 0 && library->is_on_gpu)
        code = (int)call(library, "model_finish", &ZEROS);
    if (!buffer_has_its_guards(&workspace))
        return "the guard bytes of the workspace were written to";
    return code == 0 ? NULL : (const char *)call(library, "model_error", &(Words){{code}, 1});
}
