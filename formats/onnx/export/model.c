/* A model's frame: inputs, outputs, and what ONNX has no words for, which is guards and writes. */
#include <math.h>

#include "codegen/program.h"
#include "formats/onnx/dtypes.h"
#include "formats/onnx/export/exporter.h"
#include "formats/onnx/metadata.h"
#include "ir/graph_names.h"
#include "ir/graph_text.h"
#include "passes/passes.h"
#include "runtime/device.h"

enum {
    MAX_LISTED_GUARDS = 5
};

typedef LIST(Onnx__ValueInfoProto *) Ports;

typedef struct {
    Ports inputs;
    Ports outputs;
    LIST(Onnx__StringStringEntryProto *) metadata;
} Frame;

#define NEW_MESSAGE(arena, type, init) (type *)arena_copy(arena, &(type)init, sizeof(type))

Onnx__StringStringEntryProto *new_entry(Arena *arena, const char *key, const char *value) {
    Onnx__StringStringEntryProto *entry =
        NEW_MESSAGE(arena, Onnx__StringStringEntryProto, ONNX__STRING_STRING_ENTRY_PROTO__INIT);
    entry->key = (char *)key;
    entry->value = (char *)value;
    return entry;
}

static Onnx__TensorShapeProto__Dimension *describe_size(Arena *arena, const Size *size) {
    Onnx__TensorShapeProto__Dimension *dim = NEW_MESSAGE(arena, Onnx__TensorShapeProto__Dimension,
                                                         ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT);
    Text text = {.arena = arena};
    size_print_briefly(&text, size);
    bool is_cut_short = size->kind != SIZE_SYMBOL && strstr(text_string(&text), "...");
    if (size->kind == SIZE_CONSTANT) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dim->dim_value = size->constant;
    } else if (!is_cut_short) {
        dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        dim->dim_param = (char *)text_string(&text);
    }
    return dim;
}

static void add_port(Arena *arena, Ports *ports, Wire wire, const Shape *shape) {
    Onnx__TypeProto__Tensor *tensor =
        NEW_MESSAGE(arena, Onnx__TypeProto__Tensor, ONNX__TYPE_PROTO__TENSOR__INIT);
    tensor->has_elem_type = true;
    tensor->elem_type = onnx_code_of_dtype(wire.dtype);
    tensor->shape = NEW_MESSAGE(arena, Onnx__TensorShapeProto, ONNX__TENSOR_SHAPE_PROTO__INIT);
    tensor->shape->dim = NEW(arena, Onnx__TensorShapeProto__Dimension *, shape->rank);
    for (int d = 0; d < shape->rank; d++) {
        tensor->shape->dim[tensor->shape->n_dim++] = describe_size(arena, shape->dims[d]);
    }
    Onnx__ValueInfoProto *port =
        NEW_MESSAGE(arena, Onnx__ValueInfoProto, ONNX__VALUE_INFO_PROTO__INIT);
    port->name = (char *)wire.name;
    port->type = NEW_MESSAGE(arena, Onnx__TypeProto, ONNX__TYPE_PROTO__INIT);
    port->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    port->type->tensor_type = tensor;
    PUSH(arena, *ports, port);
}

static void add_output(Exporter *e, Frame *frame, Wire value, const Shape *shape,
                       const char *name) {
    add_named_copy(e, value, name);
    add_port(e->arena, &frame->outputs, (Wire){name, value.dtype}, shape);
}

/* ONNX's ops broadcast and clamp where ours refuse, so they imply none of the guards. */
static Graph *prepare(Arena *arena, const Graph *traced) {
    Graph *graph = graph_import(arena, traced);
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        graph->nodes.items[id].device = HOST_DEVICE;
    }
    graph = simplify(erase_detach(graph));
    for (int i = 0; i < graph->guards.count; i++) {
        graph->guards.items[i].is_implied = false;
    }
    return graph_canonical(arena, graph);
}

/* Sizes with one name are equal, so each symbol needs its own. */
static void name_symbols(const Graph *graph) {
    LIST(Size *) symbols = {0};
    LIST(WantedName) wanted = {0};
    for (int i = 0; i < graph->sizes->all.count; i++) {
        Size *size = graph->sizes->all.items[i];
        if (size->kind == SIZE_SYMBOL) {
            const char *given = size->name;
            size->name = NULL;
            PUSH(graph->arena, symbols, size);
            PUSH(graph->arena, wanted, (WantedName){given, size_string(graph->arena, size)});
        }
    }
    const char **names = names_make_unique(graph->arena, wanted.items, wanted.count);
    for (int i = 0; i < symbols.count; i++) {
        symbols.items[i]->name = names[i];
    }
}

/* One warning names the first few guards and counts the rest. */
typedef struct {
    Text text;
    int count;
} GuardList;

static void list_guard(GuardList *list, const Guard *guard) {
    if (list->count++ < MAX_LISTED_GUARDS) {
        text_add(&list->text, "%s", list->count > 1 ? "; " : "");
        guard_print(&list->text, guard);
        text_add(&list->text, ", from %s", guard->source);
    }
}

/* An input's declared shape can say that a size is a number or has a name, and nothing more. */
static void warn_of_guards(Exporter *e) {
    const Graph *graph = e->graph;
    GuardList list = {.text.arena = e->arena};
    for (int i = 0; i < graph->inputs.count; i++) {
        const Node *input = graph_node(graph, graph->inputs.items[i]);
        for (int d = 0; d < input->shape->rank; d++) {
            const Size *size = input->shape->dims[d];
            if (size->kind != SIZE_CONSTANT &&
                (size->kind != SIZE_SYMBOL || size->symbol.kind != SYMBOL_DIM)) {
                const Size *own = size_symbol(graph->sizes, (Symbol){SYMBOL_DIM, i, d}, 0);
                const char *source = arena_format(e->arena, "input %s", input->name);
                list_guard(&list, &(Guard){RELATION_EQ, own, size, .source = source});
            }
        }
    }
    for (int i = 0; i < graph->guards.count; i++) {
        if (guard_stage(&graph->guards.items[i]) == 0) {
            list_guard(&list, &graph->guards.items[i]);
        }
    }
    if (list.count > MAX_LISTED_GUARDS) {
        text_add(&list.text, "; and %d more", list.count - MAX_LISTED_GUARDS);
    }
    if (list.count > 0) {
        warn_later(
            e, arena_format(e->arena,
                            "ONNX cannot enforce these guards, which are only in the metadata: %s",
                            text_string(&list.text)));
    }
}

static void record_guards(Exporter *e, Frame *frame) {
    const Graph *graph = e->graph;
    Graph signature = {.arena = graph->arena, .sizes = graph->sizes};
    memcpy(&signature.nodes, &graph->nodes, sizeof graph->nodes);
    memcpy(&signature.inputs, &graph->inputs, sizeof graph->inputs);
    for (int i = 0; i < graph->guards.count; i++) {
        if (guard_stage(&graph->guards.items[i]) == 0) {
            PUSH(e->arena, signature.guards, graph->guards.items[i]);
        }
    }
    Text text = {.arena = e->arena};
    graph_print(&text, &signature);
    PUSH(e->arena, frame->metadata, new_entry(e->arena, GUARDS_KEY, text_string(&text)));
    warn_of_guards(e);
}

/* A captured tensor also becomes an input, with its present value as the default. */
static void export_writes(Exporter *e, Frame *frame) {
    for (int i = 0; i < e->graph->writes.count; i++) {
        NodeId id = e->graph->writes.items[i];
        const Node *write = graph_node(e->graph, id);
        Wire target = e->exports[write->args[0]].wire;
        if (graph_arg(e->graph, write, 0)->op == OP_CAPTURE) {
            add_port(e->arena, &frame->inputs, target, write->shape);
        }
        const char *name =
            name_claim(e->arena, &e->names, arena_format(e->arena, "%s_updated", target.name));
        add_output(e, frame, whole_node(e, id), write->shape, name);
        warn_later(e, arena_format(e->arena,
                                   "ONNX cannot write to %s; its new value is the extra output %s, "
                                   "to be passed as input %s of the next run",
                                   target.name, name, target.name));
    }
}

static Wire value_guard_holds(Exporter *e, NodeId id) {
    int64_t expected = graph_node(e->graph, id)->word;
    Wire value = whole_node(e, id);
    if (!dtype_is_float(value.dtype)) {
        return compare(e, "Equal", value, word_wire(e, value.dtype, expected));
    }
    value = as_one_of(e, value, FLOATS);
    if (isnan(double_of_bits(expected))) {
        return is_nan(e, value);
    }
    /* The two zeros differ in their inverses. */
    bool is_zero = double_of_bits(expected) == 0;
    Wire wanted =
        number_like(e, value, is_zero ? 1 / double_of_bits(expected) : double_of_bits(expected));
    return compare(e, "Equal", is_zero ? NODE(e, "Reciprocal", value) : value, wanted);
}

/* Of which the first may be missing. */
static Wire both(Exporter *e, Wire so_far, Wire next) {
    return so_far.name ? NODE(e, "And", so_far, next) : next;
}

/* With them go the guards on sizes that data decides. */
static void export_value_guards(Exporter *e, Frame *frame) {
    const Graph *graph = e->graph;
    Wire all_hold = {0};
    for (int i = 0; i < graph->reads.count; i++) {
        if (graph_node(graph, graph->reads.items[i])->op == OP_EXPECT) {
            all_hold = both(e, all_hold, value_guard_holds(e, graph->reads.items[i]));
        }
    }
    for (int i = 0; i < graph->guards.count; i++) {
        if (guard_stage(&graph->guards.items[i]) > 0) {
            Wire holds = scalar_size(e, guard_holds(&graph->guards.items[i]));
            all_hold = both(e, all_hold, as_dtype(e, holds, TJ_BOOL));
        }
    }
    if (!all_hold.name) {
        return;
    }
    const char *name = name_claim(e->arena, &e->names, "guards_hold");
    add_output(e, frame, all_hold, &(Shape){0}, name);
    PUSH(e->arena, frame->metadata, new_entry(e->arena, VALUE_GUARDS_KEY, name));
    warn_later(e, arena_format(e->arena,
                               "ONNX cannot enforce the guards on values that the model read; the "
                               "results are right only where the extra output %s is true",
                               name));
}

/* The user's names are claimed before any that the exporter makes up. */
static void export_body(Exporter *e, Frame *frame) {
    const Graph *graph = e->graph;
    for (int i = 0; i < graph->inputs.count; i++) {
        const Node *input = graph_node(graph, graph->inputs.items[i]);
        Wire wire = {name_claim(e->arena, &e->names, input->name), input->dtype};
        e->exports[graph->inputs.items[i]] = (Export){wire, .shape = *input->shape};
        add_port(e->arena, &frame->inputs, wire, input->shape);
    }
    const char **names = graph_output_names(e->arena, graph);
    for (int i = 0; i < graph->outputs.count; i++) {
        names[i] = name_claim(e->arena, &e->names, names[i]);
    }
    export_nodes(e);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId id = graph->outputs.items[i];
        add_output(e, frame, whole_node(e, id), graph_node(graph, id)->shape, names[i]);
    }
}

static Onnx__GraphProto *graph_message(Exporter *e, const Frame *frame) {
    Onnx__GraphProto *graph = NEW_MESSAGE(e->arena, Onnx__GraphProto, ONNX__GRAPH_PROTO__INIT);
    graph->name = (char *)"model";
    graph->n_input = (size_t)frame->inputs.count;
    graph->input = frame->inputs.items;
    graph->n_output = (size_t)frame->outputs.count;
    graph->output = frame->outputs.items;
    drop_unused(e, graph);
    graph->n_node = (size_t)e->nodes.count;
    graph->node = e->nodes.items;
    graph->n_initializer = (size_t)e->initializers.count;
    graph->initializer = e->initializers.items;
    return graph;
}

static Onnx__ModelProto *model_message(Exporter *e, const Frame *frame) {
    Onnx__OperatorSetIdProto *opset =
        NEW_MESSAGE(e->arena, Onnx__OperatorSetIdProto, ONNX__OPERATOR_SET_ID_PROTO__INIT);
    opset->domain = (char *)"";
    opset->has_version = true;
    opset->version = EXPORTED_OPSET;

    Onnx__ModelProto *model = NEW_MESSAGE(e->arena, Onnx__ModelProto, ONNX__MODEL_PROTO__INIT);
    model->has_ir_version = true;
    model->ir_version = EXPORTED_IR_VERSION;
    model->producer_name = (char *)"TraceJIT";
    model->n_opset_import = 1;
    model->opset_import = arena_copy(e->arena, (const void *)&opset, sizeof(void *));
    model->n_metadata_props = (size_t)frame->metadata.count;
    model->metadata_props = frame->metadata.items;
    model->graph = graph_message(e, frame);
    return model;
}

Onnx__ModelProto *export_model(Exporter *e, const Graph *graph) {
    e->graph = prepare(e->arena, graph);
    e->exports = NEW(e->arena, Export, e->graph->nodes.count);
    name_symbols(e->graph);
    Frame frame = {0};
    export_body(e, &frame);
    export_writes(e, &frame);
    record_guards(e, &frame);
    export_value_guards(e, &frame);
    return model_message(e, &frame);
}
