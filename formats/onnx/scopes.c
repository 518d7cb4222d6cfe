/* Walks the nodes of graphs and functions. Only their nesting recurses, and that is bounded. */
#include "formats/onnx/importers/importers.h"
#include "ir/graph_names.h"
#include "tracer/trace.h"

static Arena *trace_arena(void) {
    return &current_trace()->arena;
}

OnnxScope *onnx_scope_new(OnnxImport *import) {
    const Onnx__ModelProto *model = import->file->model;
    OnnxScope *scope = NEW(trace_arena(), OnnxScope, 1);
    scope->import = import;
    scope->opset = onnx_opset_in(model->opset_import, model->n_opset_import, 0);
    return scope;
}

static OnnxScope *scope_inside(const OnnxNode *node) {
    if (node->scope->depth == MAX_SCOPE_DEPTH) {
        abandon(TJ_UNSUPPORTED, "functions and subgraphs nest more than %d deep", MAX_SCOPE_DEPTH);
    }
    OnnxScope *scope = onnx_scope_new(node->scope->import);
    scope->opset = node->opset;
    scope->depth = node->scope->depth + 1;
    return scope;
}

static TableValue *entry_of(OnnxScope *scope, const char *name) {
    return table_at_string(trace_arena(), &scope->values, or_empty(name));
}

void onnx_define(OnnxScope *scope, const char *name, tj_tensor *value) {
    TableValue *entry = entry_of(scope, name);
    if (entry->is_set) {
        abandon(TJ_BAD_FILE, "\"%s\" is defined twice", or_empty(name));
    }
    *entry = (TableValue){.is_set = true, .pointer = checked(value)};
}

static tj_tensor *look_up(OnnxScope *scope, const char *name) {
    for (; scope; scope = scope->outer) {
        const TableValue *entry = entry_of(scope, name);
        if (entry->is_set) {
            return (tj_tensor *)entry->pointer;
        }
    }
    abandon(TJ_BAD_FILE, "\"%s\" is used before anything defines it", or_empty(name));
}

static const Onnx__AttributeProto *find_named(const Onnx__AttributeProto *const *attributes,
                                              size_t count, const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(or_empty(attributes[i]->name), name) == 0) {
            return attributes[i];
        }
    }
    return NULL;
}

const Onnx__AttributeProto *onnx_attribute(const OnnxNode *node, const char *name) {
    const Onnx__AttributeProto *found =
        find_named((const Onnx__AttributeProto *const *)node->proto->attribute,
                   node->proto->n_attribute, name);
    if (found && or_empty(found->ref_attr_name)[0]) {
        if (!node->scope->call) {
            abandon(TJ_BAD_FILE, "attribute %s refers to a function's, outside any", name);
        }
        found = onnx_attribute(node->scope->call, found->ref_attr_name);
    }
    const OnnxFunction *function = node->function;
    if (!found && function) {
        found = find_named(function->defaults.items, (size_t)function->defaults.count, name);
    }
    return found;
}

static void run_nodes(OnnxScope *scope, Onnx__NodeProto *const *nodes, size_t count);

static void call_function(OnnxNode *call) {
    const Onnx__FunctionProto *proto = call->function->proto;
    if ((size_t)call->input_count > proto->n_input ||
        (size_t)call->output_count > proto->n_output) {
        abandon(TJ_BAD_FILE, "it has more inputs or outputs than its function");
    }
    OnnxScope *scope = scope_inside(call);
    scope->call = call;
    scope->opset = onnx_opset_in(proto->opset_import, proto->n_opset_import, call->opset);
    for (size_t i = 0; i < proto->n_input; i++) {
        onnx_define(scope, proto->input[i], optional_input(call, (int)i));
    }
    run_nodes(scope, proto->node, proto->n_node);
    for (int i = 0; i < call->output_count; i++) {
        call->outputs[i] = look_up(scope, proto->output[i]);
    }
}

static void call_importer(OnnxNode *node) {
    if (!node->importer) {
        abandon(TJ_UNSUPPORTED, "the op is not supported");
    }
    if (node->input_count > node->importer->max_inputs) {
        abandon(TJ_BAD_FILE, "it has %d inputs, but the op takes %d", node->input_count,
                node->importer->max_inputs);
    }
    for (int i = 0; i < node->input_count && !node->importer->takes_sequences; i++) {
        plain_tensor(node->scope->import, node->inputs[i]);
    }
    if (node->scope->call) {
        onnx_survey_call(node);
    }
    node->outputs[0] = checked(node->importer->import(node));
}

static OnnxNode prepare_node(OnnxScope *scope, const Onnx__NodeProto *proto) {
    if (proto->n_input > MAX_GRAPH_PORTS || proto->n_output > MAX_GRAPH_PORTS) {
        abandon(TJ_UNSUPPORTED, "a node has at most %d inputs and as many outputs",
                MAX_GRAPH_PORTS);
    }
    OnnxNode node = {.scope = scope, .proto = proto, .opset = scope->opset};
    node.function = onnx_function_of(scope->import->file, proto);
    node.importer = node.function ? NULL : onnx_importer_of(proto);
    node.input_count = (int)proto->n_input;
    node.output_count = (int)proto->n_output;
    node.inputs = NEW(trace_arena(), tj_tensor *, node.input_count + 1);
    node.outputs = NEW(trace_arena(), tj_tensor *, node.output_count + MAX_FIXED_OUTPUTS);
    for (int i = 0; i < node.input_count; i++) {
        node.inputs[i] = proto->input[i][0] ? look_up(scope, proto->input[i]) : TJ_NONE;
    }
    return node;
}

static void count_node(OnnxImport *import) {
    if (++import->node_count > MAX_NODES) {
        abandon(TJ_UNSUPPORTED, "the model has more than %d nodes once it is unrolled", MAX_NODES);
    }
}

static void run_node(OnnxScope *scope, const Onnx__NodeProto *proto) {
    OnnxImport *import = scope->import;
    const Onnx__NodeProto *around = import->current;
    import->current = proto;
    count_node(import);
    OnnxNode node = prepare_node(scope, proto);
    if (node.function) {
        call_function(&node);
    } else {
        call_importer(&node);
    }
    for (int i = 0; i < node.output_count; i++) {
        if (!wants_output(&node, i)) {
            continue;
        }
        abandon_on_error(current_trace()->first_error.status);
        if (!node.outputs[i] || node.outputs[i] == TJ_NONE) {
            abandon(TJ_UNSUPPORTED, "its output %d is not supported", i);
        }
        onnx_define(scope, proto->output[i], simplest_form(import, node.outputs[i]));
    }
    import->current = around;
}

static void run_nodes(OnnxScope *scope, Onnx__NodeProto *const *nodes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        run_node(scope, nodes[i]);
    }
}

tj_tensor **onnx_run_graph(OnnxScope *scope, const Onnx__GraphProto *graph) {
    OnnxImport *import = scope->import;
    count_node(import);
    for (size_t i = 0; i < graph->n_initializer; i++) {
        Onnx__TensorProto *weight = graph->initializer[i];
        if (!entry_of(scope, weight->name)->is_set) {
            tj_tensor *value = simplest_form(import, onnx_file_tensor(import->file, weight));
            onnx_define(scope, weight->name,
                        value->trace ? value : tj_name(value, or_empty(weight->name)));
        }
    }
    run_nodes(scope, graph->node, graph->n_node);
    tj_tensor **outputs = NEW(trace_arena(), tj_tensor *, graph->n_output + 1);
    for (size_t i = 0; i < graph->n_output; i++) {
        outputs[i] = look_up(scope, graph->output[i]->name);
    }
    return outputs;
}

tj_tensor **onnx_run_subgraph(const OnnxNode *node, const Onnx__GraphProto *graph,
                              tj_tensor *const *inputs, size_t count) {
    if (graph->n_input != count) {
        abandon(TJ_BAD_FILE, "its subgraph has %zu inputs, not %zu", graph->n_input, count);
    }
    if (++node->scope->import->subgraph_count > MAX_SUBGRAPH_RUNS) {
        abandon(TJ_UNSUPPORTED, "the model's loops and branches take more than %d steps in all",
                MAX_SUBGRAPH_RUNS);
    }
    OnnxScope *scope = scope_inside(node);
    scope->outer = node->scope;
    scope->call = node->scope->call;
    for (size_t i = 0; i < count; i++) {
        onnx_define(scope, graph->input[i]->name, inputs[i]);
    }
    return onnx_run_graph(scope, graph);
}
