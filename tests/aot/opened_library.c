#include "opened_library.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "shell.h"

typedef int64_t Word;
typedef Word AnyCall(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                     Word);

void *library_function(library model, const char *name) {
    void *function = dlsym(model.handle, name);
    assert_non_null(function);
    return function;
}

static Word call_function(library model, const char *name, arguments call) {
    const Word *w = call.words;
    AnyCall *function = library_function(model, name);
    return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12],
                    w[13]);
}

static const char *explain(library model, int code) {
    return (const char *)call_function(model, "model_error", ARGUMENTS(code));
}

static void close_library(void *handle) {
    if (runs_on_cuda())
        call_function((library){handle}, "model_unload", ARGUMENTS(0));
    dlclose(handle);
}

library open_library(const tj_graph *graph, const tj_compile_options *options) {
    enter_new_folder();
    assert_ok(tj_compile_library(graph, options, ".", "model"));
    /* By its whole path, or the loader would take it for an earlier test's. */
    const char *path = cleanup_later(realpath("libmodel.so", NULL), free);
    library model = {dlopen(path, RTLD_NOW)};
    assert_non_null(model.handle);
    cleanup_later(model.handle, close_library);
    if (runs_on_cuda()) {
        int code = (int)call_function(model, "model_load", ARGUMENTS(0));
        assert_string_equal(explain(model, code), "success");
    }
    return model;
}

size_t library_workspace(library model, arguments sizes) {
    return (size_t)call_function(model, "model_workspace", sizes);
}

const char *library_run_in(library model, arguments call, void *workspace, size_t bytes) {
    call.words[call.count] = (Word)workspace;
    call.words[call.count + 1] = (Word)bytes;
    int code = (int)call_function(model, "model_run", call);
    if (code == 0 && runs_on_cuda())
        code = (int)call_function(model, "model_finish", ARGUMENTS(0));
    return explain(model, code);
}

tj_tensor *dirty_bytes(size_t count) {
    return succeeded(tj_full(TJ_SHAPE((int64_t)count), 0xfb, device_options(TJ_U8)));
}

tj_tensor *dirty_like(tj_tensor *like) {
    return succeeded(tj_full(tj_shape_of(like), -77, device_options(tj_options_of(like).dtype)));
}

const char *library_run(library model, arguments call) {
    enum {
        MARGIN = 8 /* which also leaves the workspace badly aligned */
    };
    size_t bytes = library_workspace(model, call);
    tj_tensor *memory = dirty_bytes(MARGIN + bytes + MARGIN);
    const char *message = library_run_in(model, call, (char *)tj_data_ptr(memory) + MARGIN, bytes);
    const array *untouched = array_from_tensor(dirty_bytes(MARGIN));
    assert_equals(tj_narrow(memory, 0, 0, MARGIN), untouched);
    assert_equals(tj_narrow(memory, 0, -MARGIN, MARGIN), untouched);
    return message;
}
