/* Copying a graph, which is how every pass over one works. */
#include "ir/graph.h"

const Size *symbol_import(SizeRewriter *rewriter, const Size *symbol) {
    const Size *copy = size_symbol(rewriter->pool, symbol->symbol, symbol->example);
    rewriter->pool->all.items[copy->id]->name = arena_string(rewriter->pool->arena, symbol->name);
    return copy;
}

static const Size *import_size(const Rebuild *rebuild, const Size *size) {
    return rebuild->sizes ? size_rewrite(rebuild->sizes, size) : size;
}

static const Size *translate_size(const Rebuild *rebuild, const Size *size) {
    return import_size(rebuild, rebuild->resolves_sizes ? size_resolve(size) : size);
}

static NodeId add_translated(Rebuild *rebuild, Node node) {
    if (node.op == OP_CAPTURE) {
        tj_tensor *tensor = rebuild->from->captures.items[node.index];
        return graph_add_capture_on(rebuild->to, tensor, node.device);
    }
    return rebuild->visit ? rebuild->visit(rebuild, node) : graph_add(rebuild->to, node);
}

static NodeId copy_node(Rebuild *rebuild, const Node *original, const NodeId *copies) {
    Graph *to = rebuild->to;
    Node node = *original;
    NodeId *args = NEW(to->arena, NodeId, node.arg_count);
    for (int i = 0; i < node.arg_count; i++) {
        args[i] = copies[node.args[i]];
    }
    Shape shape = *node.shape;
    for (int d = 0; d < shape.rank; d++) {
        shape.dims[d] = translate_size(rebuild, shape.dims[d]);
    }
    Shape strides = node.op == OP_AS_STRIDED ? *node.strides : (Shape){0};
    for (int d = 0; d < strides.rank; d++) {
        strides.dims[d] = translate_size(rebuild, strides.dims[d]);
    }
    if (node.op == OP_AS_STRIDED) {
        node.strides = shape_intern(to->sizes, &strides);
    }
    node.args = args;
    node.shape = shape_intern(to->sizes, &shape);
    node.size = node.size ? translate_size(rebuild, node.size) : NULL;
    node.source = graph_intern_text(to, node.source);
    node.name = NULL;

    NodeId id = add_translated(rebuild, node);
    if (!to->nodes.items[id].name) {
        to->nodes.items[id].name = arena_string(to->arena, original->name);
    }
    return id;
}

typedef struct {
    NodeId node;
    int next_arg;
} Frame;

typedef struct {
    NodeId *copies;
    LIST(Frame) stack;
} Walk;

static NodeId copy_with_operands(Rebuild *rebuild, Walk *walk, NodeId root) {
    Arena *arena = rebuild->to->arena;
    if (walk->copies[root] == NO_NODE) {
        PUSH(arena, walk->stack, (Frame){root, 0});
    }
    while (walk->stack.count > 0) {
        Frame *top = &walk->stack.items[walk->stack.count - 1];
        const Node *node = graph_node(rebuild->from, top->node);
        if (top->next_arg == node->arg_count) {
            rebuild->original = top->node;
            walk->copies[top->node] = copy_node(rebuild, node, walk->copies);
            walk->stack.count--;
            continue;
        }
        NodeId arg = node->args[top->next_arg++];
        if (walk->copies[arg] == NO_NODE) {
            PUSH(arena, walk->stack, (Frame){arg, 0});
        }
    }
    return walk->copies[root];
}

static void copy_sparse_ports(Arena *arena, SparsePorts *to, const SparsePorts *from) {
    for (int i = 0; i < from->count; i++) {
        PUSH(arena, *to, from->items[i]);
    }
}

Graph *graph_rebuild(Rebuild rebuild) {
    const Graph *from = rebuild.from;
    Graph *to = rebuild.to = graph_new(rebuild.sizes ? rebuild.sizes->pool : from->sizes);
    to->nodes.items = NEW(to->arena, Node, from->nodes.count);
    to->nodes.capacity = from->nodes.count;
    Walk walk = {.copies = NEW(to->arena, NodeId, from->nodes.count)};
    for (NodeId id = 0; id < from->nodes.count; id++) {
        walk.copies[id] = NO_NODE;
    }
    rebuild.copies = walk.copies;
    /* Guards are never resolved: they are what makes resolving right. */
    for (int i = 0; i < from->guards.count; i++) {
        Guard guard = from->guards.items[i];
        guard.left = import_size(&rebuild, guard.left);
        guard.right = import_size(&rebuild, guard.right);
        guard.source = graph_intern_text(to, guard.source);
        graph_add_guard(to, guard);
    }
    for (int i = 0; i < from->inputs.count; i++) {
        NodeId input = copy_with_operands(&rebuild, &walk, from->inputs.items[i]);
        PUSH(to->arena, to->inputs, input);
    }
    /* These come first, since the model's later work may rely on what they find. */
    for (int i = 0; i < from->reads.count; i++) {
        NodeId first_new = to->nodes.count;
        NodeId read = copy_with_operands(&rebuild, &walk, from->reads.items[i]);
        if (read >= first_new && node_is_read(graph_node(to, read))) {
            PUSH(to->arena, to->reads, read);
        }
    }
    for (int i = 0; i < from->outputs.count; i++) {
        NodeId output = copy_with_operands(&rebuild, &walk, from->outputs.items[i]);
        PUSH(to->arena, to->outputs, output);
    }
    for (int i = 0; i < from->writes.count; i++) {
        NodeId write = copy_with_operands(&rebuild, &walk, from->writes.items[i]);
        PUSH(to->arena, to->writes, write);
    }
    for (int i = 0; i < from->output_names.count; i++) {
        PUSH(to->arena, to->output_names, arena_string(to->arena, from->output_names.items[i]));
    }
    copy_sparse_ports(to->arena, &to->sparse_inputs, &from->sparse_inputs);
    copy_sparse_ports(to->arena, &to->sparse_outputs, &from->sparse_outputs);
    if (rebuild.keeps_outputs_apart) {
        graph_separate_outputs(to, graph_output_owners(from));
    }
    return to;
}

const int *graph_output_owners(const Graph *graph) {
    int *owners = NEW(graph->arena, int, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId base = graph_view_base(graph, graph->outputs.items[i]);
        owners[i] = node_is_callers_memory(graph_node(graph, base)) ? -1 : base;
    }
    return owners;
}

/* A new clone must not turn out to be one that an earlier pass made for another output. */
static int64_t first_free_clone_number(const Graph *graph) {
    int64_t last = 0;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        last = node->op == OP_CLONE ? max_i64(last, node->index) : last;
    }
    return last + 1;
}

static NodeId clone_for(Graph *graph, NodeId id, int64_t number) {
    Node clone = {.op = OP_CLONE, .args = &id, .arg_count = 1, .index = number};
    clone.source = "clone";
    return graph_add(graph, clone);
}

/* The same views as those of `id`, on a clone of their base. */
static NodeId view_of_clone(Graph *graph, NodeId id, int64_t number) {
    NodeId base = graph_view_base(graph, id);
    return graph_repeat_views(graph, id, base, clone_for(graph, base, number));
}

void graph_separate_outputs(Graph *graph, const int *owners) {
    int64_t first_number = first_free_clone_number(graph);
    Table claims = {0};
    Table output_counts = {0}; /* by owner */
    for (int i = 0; i < graph->outputs.count; i++) {
        table_at(graph->arena, &output_counts, &(int64_t){owners[i]}, 1)->index++;
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        if (owners[i] < 0) {
            continue;
        }
        NodeId base = graph_view_base(graph, graph->outputs.items[i]);
        TableValue *claim = table_at(graph->arena, &claims, &(int64_t){base}, 1);
        if (!claim->is_set && !node_is_callers_memory(graph_node(graph, base))) {
            *claim = (TableValue){.is_set = true, .index = i};
        }
        if (!claim->is_set || owners[claim->index] != owners[i]) {
            /* An output that shares with no other is row-major, whatever views it came by. */
            bool is_alone =
                table_at(graph->arena, &output_counts, &(int64_t){owners[i]}, 1)->index == 1;
            graph->outputs.items[i] = (is_alone ? clone_for : view_of_clone)(
                graph, graph->outputs.items[i], first_number + owners[i]);
        }
    }
}

void graph_fix_shared_storage(Graph *graph) {
    int64_t first_number = first_free_clone_number(graph);
    int *users = NEW(graph->arena, int, graph->nodes.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        users[graph_view_base(graph, graph->outputs.items[i])]++;
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        NodeId base = graph_view_base(graph, graph->outputs.items[i]);
        if (users[base] > 1 && !node_is_callers_memory(graph_node(graph, base))) {
            graph->outputs.items[i] =
                view_of_clone(graph, graph->outputs.items[i], first_number + base);
        }
    }
}
