#include "formats/onnx/dtypes.h"
#include "formats/onnx/importers/importers.h"
#include "tracer/trace.h"

/* Each layer of a model may need larger examples than the one before. */
enum {
    MAX_TRACES = 200,
    SPARE_TRACES = 8
};

typedef struct {
    Arena arena;
    const char *path;
    OnnxExamples examples;
    OnnxImport import;
    tj_tensor *const *inputs;
    tj_tensor **outputs;
    tj_graph *result;
} Loading;

static void check_output_dtype(const Onnx__ValueInfoProto *output, const tj_tensor *value) {
    const Onnx__TypeProto *type = output->type;
    tj_dtype declared;
    if (type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE &&
        onnx_dtype_of_code(type->tensor_type->elem_type, &declared) && declared != value->dtype) {
        abandon(TJ_BAD_FILE, "output \"%s\" is declared as %s, but is %s", or_empty(output->name),
                tj_dtype_name(declared), tj_dtype_name(value->dtype));
    }
}

static size_t output_count(const OnnxImport *import) {
    return import->file->model->graph->n_output - import->has_value_guards;
}

static void run_model(void *context) {
    Loading *loading = context;
    OnnxImport *import = &loading->import;
    const Onnx__GraphProto *graph = import->file->model->graph;
    size_pool_limit(current_trace()->graph->sizes, import->file->bytes);
    OnnxScope *scope = onnx_scope_new(import);
    for (int i = 0; i < import->inputs.count; i++) {
        const OnnxInput *input = &import->inputs.items[i];
        onnx_define(scope, input->name, onnx_bind_input(input, loading->inputs[i]));
    }
    onnx_restore_guards(import, loading->inputs);
    tj_tensor **values = onnx_run_graph(scope, graph);
    if (import->has_value_guards) {
        onnx_restore_value_guards(plain_tensor(import, values[output_count(import)]));
    }
    for (size_t i = 0; i < output_count(import); i++) {
        check_output_dtype(graph->output[i], plain_tensor(import, values[i]));
        /* In ONNX no output shares memory with anything. */
        loading->outputs[i] = tj_name(tj_clone(values[i]), or_empty(graph->output[i]->name));
    }
}

static void move_examples(void *import) {
    ((OnnxImport *)import)->starts_again = onnx_move_examples(import);
}

static void model(tj_tensor *const *inputs, tj_tensor **outputs, void *user) {
    Loading *loading = user;
    loading->inputs = inputs;
    loading->outputs = outputs;
    if (attempt(run_model, loading) != TJ_OK && !loading->import.starts_again &&
        attempt(move_examples, &loading->import) == TJ_NO_MEMORY) {
        current_trace()->first_error = error_save(); /* the file is not to blame */
    }
}

static tj_graph *trace_once(Loading *loading) {
    OnnxImport *import = &loading->import;
    import->known = (KnownNodes){0};
    import->sequences = (Table){0};
    import->current = NULL;
    import->node_count = 0;
    import->subgraph_count = 0;
    import->starts_again = false;
    for (int i = 0; i < import->free_sizes.count; i++) {
        import->free_sizes.items[i]->is_bound = false;
    }
    tj_tensor **examples = NEW(&loading->arena, tj_tensor *, import->inputs.count + 1);
    for (int i = 0; i < import->inputs.count; i++) {
        examples[i] = onnx_example_of(&import->inputs.items[i]);
    }
    return tj_trace(model, loading, examples, (size_t)import->inputs.count, output_count(import));
}

/* Conditions that no examples meet would otherwise pull the sizes about until the last round. */
static void trace_until_examples_fit(Loading *loading) {
    OnnxImport *import = &loading->import;
    Error before = error_save();
    int64_t farthest_node = 0;
    int last_progress = 0;
    for (int round = 0; round < MAX_TRACES; round++) {
        error_restore(&before);
        loading->result = trace_once(loading);
        if (import->node_count > farthest_node) {
            farthest_node = import->node_count;
            last_progress = round;
        }
        int patience = SPARE_TRACES + 2 * import->free_sizes.count;
        if (!import->starts_again || round - last_progress > patience) {
            return;
        }
    }
}

static void load(void *context) {
    Loading *loading = context;
    OnnxImport *import = &loading->import;
    import->file = onnx_file_read(&loading->arena, loading->path);
    onnx_survey(import->file);
    onnx_describe_inputs(import, loading->examples);
    onnx_read_guards(import);
    trace_until_examples_fit(loading);
    if (!loading->result) {
        abandon_on_error(tj_error_status());
    }
}

static void load_outside_trace(void *loading) {
    outside_trace(load, loading);
}

static void blame(const Loading *loading) {
    tj_status status = tj_error_status();
    bool is_files_fault = loading->import.current && !loading->import.has_examples &&
                          (status == TJ_INVALID || status == TJ_OUT_OF_RANGE);
    status = is_files_fault ? TJ_BAD_FILE : status;
    const Onnx__NodeProto *node = loading->import.current;
    const char *message = tj_error_message();
    if (node) {
        const char *output = node->n_output ? node->output[0] : "";
        fail(status, "%s: %.100s node \"%.200s\": %s", loading->path, or_empty(node->op_type),
             or_empty(node->name)[0] ? node->name : output, message);
    } else if (strncmp(message, loading->path, strlen(loading->path)) == 0) {
        fail(status, "%s", message);
    } else {
        fail(status, "%s: %s", loading->path, message);
    }
}

tj_graph *onnx_load(const char *path, OnnxExamples examples) {
    Loading loading = {.path = path, .examples = examples};
    tj_scope scope = tj_scope_open();
    /* A trace that loads a graph is to fail with the whole message, not its first part. */
    Error *latch = error_latch(NULL);
    /* A file means the same whatever the thread's default is. */
    tj_dtype default_dtype = tj_get_default_dtype();
    tj_set_default_dtype(TJ_F32);
    tj_status status = attempt(load_outside_trace, &loading);
    tj_set_default_dtype(default_dtype);
    error_latch(latch);
    if (status != TJ_OK) {
        blame(&loading);
    }
    tj_scope_close(scope);
    arena_free(&loading.arena);
    return loading.result;
}
