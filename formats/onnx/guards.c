/* Restores the guards that the exporter left in a model's metadata. */
#include "formats/graph_parser.h"
#include "formats/onnx/import.h"
#include "formats/onnx/metadata.h"
#include "ir/graph_names.h"
#include "tracer/ops/build.h"

static const char *metadata_value(const Onnx__ModelProto *model, const char *key) {
    for (size_t i = 0; i < model->n_metadata_props; i++) {
        if (strcmp(or_empty(model->metadata_props[i]->key), key) == 0) {
            return or_empty(model->metadata_props[i]->value);
        }
    }
    return NULL;
}

static void parse_metadata(void *context) {
    Parser *parser = context;
    parse_graph(parser, parser->lexer.begin, strlen(parser->lexer.begin));
}

static const Graph *parse_signature(const OnnxFile *file, const char *text) {
    Parser parser = {.lexer.begin = text, .arena = file->arena, .path = file->path};
    if (attempt(parse_metadata, &parser) != TJ_OK) {
        abandon(tj_error_status() == TJ_NO_MEMORY ? TJ_NO_MEMORY : TJ_BAD_FILE,
                "metadata " GUARDS_KEY ": %s", tj_error_message());
    }
    const Graph *graph = parser.graph;
    if (graph->nodes.count != graph->inputs.count || graph->outputs.count > 0) {
        abandon(TJ_BAD_FILE, "metadata " GUARDS_KEY ": it may hold only inputs and guards");
    }
    return graph;
}

/* Other tools keep the metadata when they change a model. */
static bool has_same_inputs(const OnnxImport *import, const tj_graph *signature) {
    const Graph *graph = signature->graph;
    bool is_same = graph->inputs.count <= import->inputs.count;
    for (int i = 0; is_same && i < graph->inputs.count; i++) {
        const Node *recorded = graph_node(graph, graph->inputs.items[i]);
        const OnnxInput *input = &import->inputs.items[i];
        is_same = strcmp(signature->input_names[i], input->name) == 0 &&
                  recorded->dtype == input->dtype && recorded->shape->rank == input->rank;
    }
    return is_same;
}

/* The recorded examples pass the guards, and are what the model was tuned for. */
static void adopt_examples(OnnxImport *import, const Graph *graph) {
    const bool *is_size = graph_size_inputs(graph->arena, graph);
    for (int i = 0; i < graph->inputs.count; i++) {
        OnnxInput *input = &import->inputs.items[i];
        const Shape *shape = graph_node(graph, graph->inputs.items[i])->shape;
        for (int d = 0; d < shape->rank; d++) {
            if (input->free[d] && !input->free[d]->is_given) {
                input->free[d]->example = shape->dims[d]->example;
            }
        }
        if (is_size[i]) {
            onnx_make_input_a_size(import, i);
            Symbol value = {SYMBOL_ELEMENT, i, 0};
            input->value->example = size_symbol(graph->sizes, value, 0)->example;
        }
    }
}

void onnx_read_guards(OnnxImport *import) {
    const Onnx__ModelProto *model = import->file->model;
    const char *flag = metadata_value(model, VALUE_GUARDS_KEY);
    size_t outputs = model->graph->n_output;
    import->has_value_guards =
        flag && outputs > 0 && strcmp(or_empty(model->graph->output[outputs - 1]->name), flag) == 0;
    const char *text = metadata_value(model, GUARDS_KEY);
    if (!text) {
        return;
    }
    const Graph *graph = parse_signature(import->file, text);
    tj_graph *signature = NEW(import->file->arena, tj_graph, 1);
    signature->graph = graph;
    signature->input_names = graph_input_names(graph->arena, graph);
    if (has_same_inputs(import, signature)) {
        adopt_examples(import, graph);
        import->signature = signature;
    } else {
        warning("%s: the guards in its metadata are for other inputs, and are left out",
                import->file->path);
    }
}

void onnx_restore_guards(const OnnxImport *import, tj_tensor *const *inputs) {
    if (import->signature) {
        size_t count = tj_graph_input_count(import->signature);
        abandon_on_error(tj_graph_call(import->signature, inputs, count, NULL, 0));
    }
}

static void expect_true(void *flag) {
    Graph *graph = current_trace()->graph;
    NodeId holds = cast(trace_node_of(flag), TJ_BOOL);
    NodeId expectation = emit((Node){.op = OP_EXPECT, .args = &holds, .arg_count = 1, .word = 1});
    PUSH(graph->arena, graph->reads, expectation);
}

void onnx_restore_value_guards(tj_tensor *flag) {
    abandon_on_error(trace_attempt("item", expect_true, flag));
}
