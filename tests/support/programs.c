#include "programs.h"

#include "checks.h"
#include "cleanup.h"
#include "folder.h"
#include "suite.h"

#include <stdlib.h>
#include <string.h>

static void free_graph(void *graph) {
    tj_graph_free(graph);
}

void free_options(void *options) {
    tj_compile_options_free(options);
}

void free_program(void *program) {
    tj_program_free(program);
}

void free_jitted(void *jitted) {
    tj_jit_free(jitted);
}

static void ignore_warning(const char *message, void *user) {
    (void)message;
    (void)user;
}

void ignore_warnings(void) {
    tj_set_warning_handler(ignore_warning, NULL);
}

tj_graph *owned_graph(tj_graph *graph) {
    assert_succeeded(graph != NULL);
    return cleanup_later(graph, free_graph);
}

tj_graph *reload(const tj_graph *graph) {
    const char *folder = scratch_folder();
    const char *first = formatted("%s/first.tj", folder);
    const char *second = formatted("%s/second.tj", folder);
    assert_ok(tj_graph_save(graph, first));
    tj_graph *loaded = owned_graph(tj_graph_load(first));
    assert_ok(tj_graph_save(loaded, second));
    assert_string_equal(file_text(second), file_text(first));
    return loaded;
}

tj_graph *through_onnx(const tj_graph *graph) {
    const char *path = formatted("%s/model.onnx", scratch_folder());
    assert_ok(tj_graph_save(graph, path));
    return owned_graph(tj_graph_load(path));
}

tj_graph *trace_model(tj_model *model, void *user, tensor_list examples, size_t n_outputs) {
    tj_graph *graph = owned_graph(tj_trace(model, user, examples.items, examples.count, n_outputs));
    if (current_back_end()->exports)
        return through_onnx(graph);
    return current_back_end()->reloads ? reload(graph) : graph;
}

tj_compile_options *back_end_options(void) {
    tj_compile_options *options = tj_compile_options_new();
    assert_succeeded(options != NULL);
    cleanup_later(options, free_options);
    if (current_back_end()->only_compiles)
        assert_ok(tj_compile_options_set_device(options, (tj_device){TJ_CUDA, 0}));
    if (current_back_end()->target)
        assert_ok(tj_compile_options_set_target(options, current_back_end()->target));
    return options;
}

static bool nvrtc_is_missing(void) {
    return tj_error_status() == TJ_DEVICE_ERROR && strstr(tj_error_message(), "cannot load NVRTC");
}

tj_program *compile_graph(const tj_graph *graph, const tj_compile_options *options) {
    tj_program *program = tj_compile(graph, options);
    if (!program && current_back_end()->only_compiles && nvrtc_is_missing())
        skip();
    assert_succeeded(program != NULL);
    return cleanup_later(program, free_program);
}

tj_program *build_program(tj_model *model, void *user, tensor_list examples, size_t n_outputs) {
    return compile_graph(trace_model(model, user, examples, n_outputs), back_end_options());
}

tj_tensor *replay(tj_program *program, tensor_list inputs) {
    tj_tensor *output = NULL;
    assert_ok(tj_run(program, inputs.items, inputs.count, &output, 1));
    return output;
}

tj_status replay_status(tj_program *program, tensor_list inputs) {
    tj_tensor *output = NULL;
    tj_status status = tj_run(program, inputs.items, inputs.count, &output, 1);
    if (status == TJ_OK && runs_on_cuda())
        return tj_synchronize(current_back_end()->device);
    return status;
}

const char *listing(char *text) {
    assert_succeeded(text != NULL);
    return cleanup_later(text, free);
}

tj_program *build(tj_model *model, tensor_list examples) {
    return build_program(model, NULL, examples, 1);
}

void check_eager_and_replayed(tj_model *model, tensor_list inputs, const array *expected) {
    tj_tensor *eager = NULL;
    model(inputs.items, &eager, NULL);
    assert_equals(eager, expected);
    assert_equals(replay(build(model, inputs), inputs), expected);
}

void twice_plus_one(tj_tensor *const *in, tj_tensor **out, void *user) {
    (void)user;
    out[0] = tj_add(tj_mul(2, in[0]), 1);
}
