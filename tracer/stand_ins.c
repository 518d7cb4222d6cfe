/* From the tensors that a model handles and names to the aliases and nodes of its trace, and back.
 */
#include "tracer/trace.h"

static TableValue *source_entry(NodeId source) {
    return table_at(&current_trace()->arena, &current_trace()->source_aliases, &(int64_t){source},
                    1);
}

Alias *trace_alias_of_source(NodeId source) {
    TableValue *entry = source_entry(source);
    if (!entry->is_set) {
        Alias *alias = alias_new(source, NULL, SHARES_NOTHING);
        PUSH(&current_trace()->arena, current_trace()->sources, alias);
        *entry = (TableValue){.is_set = true, .index = alias->id};
    }
    return current_trace()->aliases.items[entry->index];
}

static NodeId add_number(Graph *graph, const tj_tensor *t) {
    tj_dtype dtype = dtype_of_parts(t->dtype);
    NodeId real = graph_add_constant(graph, dtype, dtype_load_word(dtype, t->data));
    if (!dtype_is_complex(t->dtype)) {
        return real;
    }
    NodeId args[] = {real, graph_add_constant(graph, dtype, t->imaginary)};
    return graph_add(graph, (Node){.op = OP_COMPLEX, .args = args, .arg_count = 2});
}

Alias *trace_alias_of(tj_tensor *t) {
    Graph *graph = current_trace()->graph;
    if (t->sparse) {
        abandon(TJ_UNSUPPORTED, "does not take a sparse tensor: pass its values");
    }
    if (t->trace && t->trace != current_trace()->serial) {
        abandon(TJ_INVALID, "a traced value is used outside its trace");
    }
    if (t->trace) {
        return current_trace()->aliases.items[t->alias];
    }
    if (t->is_number) {
        return alias_new(add_number(graph, t), NULL, SHARES_NOTHING);
    }
    return trace_alias_of_source(graph_add_capture(graph, t));
}

void trace_rebind(tj_tensor *t, Alias *alias) {
    if (t->trace) {
        t->alias = alias->id;
    } else {
        source_entry(graph_add_capture(current_trace()->graph, t))->index = alias->id;
    }
}

NodeId trace_node_of(tj_tensor *t) {
    return alias_read(trace_alias_of(t));
}

const NodeId *trace_versions_of(tj_tensor *t, int *count) {
    Alias *alias = trace_alias_of(t);
    if (alias->is_bypassed) {
        abandon(TJ_UNSUPPORTED, "as_strided went around this view to the tensor that it is a view "
                                "of; ask for the gradient of that one");
    }
    alias_read(alias);
    *count = alias->versions.count;
    return alias->versions.items;
}

tj_tensor *trace_value_of(const Alias *alias) {
    const Node *node = graph_node(current_trace()->graph, alias->first_node);
    Layout layout = {.rank = node->shape->rank};
    for (int d = 0; d < layout.rank; d++) {
        layout.sizes[d] = node->shape->dims[d]->example;
    }
    tj_tensor *value = tensor_new(node->dtype, node->device, &layout, NULL, NULL);
    if (value) {
        value->trace = current_trace()->serial;
        value->alias = alias->id;
    }
    return scope_adopt(value);
}

typedef struct {
    NodeId node;
    const Alias *alias;
} NewValue;

/* The node may be another tensor's as well, so this one takes a twin of it. */
static void add_new_alias(void *context) {
    NewValue *value = context;
    NodeId node = value->node;
    if (graph_node(current_trace()->graph, node)->op != OP_SIZE) {
        node = graph_add_twin(current_trace()->graph, node);
    }
    value->alias = alias_new(node, NULL, SHARES_NOTHING);
}

tj_tensor *trace_value(NodeId id) {
    NewValue value = {id, NULL};
    return attempt(add_new_alias, &value) == TJ_OK ? trace_value_of(value.alias) : NULL;
}

typedef struct {
    tj_tensor *tensor;
    const char *name;
} Naming;

static void name_node(void *context) {
    const Naming *naming = context;
    const SparseParts *parts = naming->tensor->sparse;
    NodeId id = trace_node_of(parts ? parts->values : naming->tensor);
    Arena *arena = &current_trace()->arena;
    const char *name = arena_string(arena, naming->name);
    /* Retained, so that no later tensor has its address. */
    arena_adopt(arena, tj_retain(naming->tensor));
    table_at_pointer(arena, &current_trace()->names, naming->tensor)->pointer = name;
    /* An input that is named again, on its way to being an output, stays what it was. */
    Node *node = &current_trace()->graph->nodes.items[id];
    if (node->op != OP_INPUT || !node->name) {
        node->name = name;
    }
}

tj_tensor *tj_name(tj_tensor *t, const char *name) {
    if (!t || !name) {
        fail_on_null("name");
        return NULL;
    }
    bool names = current_trace() && t != TJ_NONE;
    return names && trace_attempt("name", name_node, &(Naming){t, name}) != TJ_OK ? NULL : t;
}
