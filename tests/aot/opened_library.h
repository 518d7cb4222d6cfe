/* Compiles a graph to a library for the back end under test, opens it, and calls it. */
#pragma once

#include "support/support.h"

/* Every parameter of a library's calls is an integer or a pointer. Linux's calling conventions
 * pass those alike and let a callee ignore spare ones, so one type serves every signature. */
typedef struct {
    int64_t words[14];
    size_t count;
} arguments;

#define ARGUMENTS(...) ((arguments){{__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__}))})
#define ADDRESS(tensor) ((int64_t)tj_data_ptr(tensor))

typedef struct {
    void *handle;
} library;

/* The library is called "model". Its files are in a new working directory. */
library open_library(const tj_graph *graph, const tj_compile_options *options);
void *library_function(library model, const char *name);

size_t library_workspace(library model, arguments sizes);
/* Runs with these sizes and tensors, and waits. Gives the message for the code that came back. */
const char *library_run_in(library model, arguments call, void *workspace, size_t bytes);
/* The same with a workspace of its own, given that the call starts with all its sizes. */
const char *library_run(library model, arguments call);
#define assert_runs(model, call) assert_string_equal(library_run(model, call), "success")

/* Memory on the back end's device, filled with a pattern that no result has. */
tj_tensor *dirty_bytes(size_t count);
tj_tensor *dirty_like(tj_tensor *like);
