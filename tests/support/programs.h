/* Tracing, compiling and running for the back end under test. A failure fails the test, and what
 * these return is freed when the test ends. */
#pragma once

#include "array.h"

typedef struct {
    tj_tensor *const *items;
    size_t count;
} tensor_list;

#define INPUTS(...)                                                                                \
    ((tensor_list){(tj_tensor *[]){__VA_ARGS__}, COUNT_OF(((tj_tensor *[]){__VA_ARGS__}))})

/* Defines a tj_model whose parameters are `in`, `out` and `user`. */
#define MODEL(name)                                                                                \
    static void name(tj_tensor *const *in __attribute__((unused)),                                 \
                     tj_tensor **out __attribute__((unused)), void *user __attribute__((unused)))

/* For cleanup_later. */
void free_options(void *options);
void free_program(void *program);
void free_jitted(void *jitted);

void ignore_warnings(void);

tj_graph *owned_graph(tj_graph *graph);
/* Saves and loads the graph, and checks that the result saves as the same bytes. */
tj_graph *reload(const tj_graph *graph);
tj_graph *through_onnx(const tj_graph *graph);
tj_graph *trace_model(tj_model *model, void *user, tensor_list examples, size_t n_outputs);
tj_compile_options *back_end_options(void);
/* Skips the test if the back end only compiles and NVRTC is not installed. */
tj_program *compile_graph(const tj_graph *graph, const tj_compile_options *options);
tj_program *build_program(tj_model *model, void *user, tensor_list examples, size_t n_outputs);

/* These two are for programs with one output. The second waits for the device and returns the first
 * error instead of failing the test. */
tj_tensor *replay(tj_program *program, tensor_list inputs);
tj_status replay_status(tj_program *program, tensor_list inputs);

/* Takes over a listing from the library. */
const char *listing(char *text);

/* For models with one output that take no user data. */
tj_program *build(tj_model *model, tensor_list examples);
/* Checks the model's result bit for bit, both eagerly and replayed. */
void check_eager_and_replayed(tj_model *model, tensor_list inputs, const array *expected);

/* 2x + 1, for tests that need some model. */
void twice_plus_one(tj_tensor *const *in, tj_tensor **out, void *user);
