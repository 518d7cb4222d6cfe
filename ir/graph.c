#include "ir/graph.h"

#include "ir/graph_names.h"
#include "ir/infer.h"
#include "ir/spatial.h"
#include "runtime/device.h"

Graph *graph_new(SizePool *sizes) {
    Graph *graph = NEW(sizes->arena, Graph, 1);
    graph->arena = sizes->arena;
    graph->sizes = sizes;
    return graph;
}

static TableValue *entry_for(Graph *graph, const Node *node) {
    enum {
        FIELDS = 9,
        FEW_ARGS = 3
    };
    int64_t fields[FIELDS + FEW_ARGS] = {
        node->op,           node->dtype,         node->device.type,
        node->device.index, key_of(node->shape), node->attribute,
        key_of(node->size), node->step,          node->arg_count ? graph->generation : 0};
    int length = FIELDS + node->arg_count;
    int64_t *key = fields;
    if (node->arg_count > FEW_ARGS) {
        key = memcpy(NEW(graph->arena, int64_t, length), fields, sizeof fields);
    }
    for (int i = 0; i < node->arg_count; i++) {
        key[FIELDS + i] = node->args[i];
    }
    return table_at(graph->arena, &graph->interned, key, length);
}

/* Of two ops that make the same node or guard, the one that ran first must leave no mark. */
static const char *either_source(const char *a, const char *b) {
    return !a || (b && strcmp(b, a) < 0) ? b : a;
}

const char *graph_intern_text(Graph *graph, const char *text) {
    if (!text) {
        return NULL;
    }
    TableValue *entry = table_at_string(graph->arena, &graph->texts, text);
    if (!entry->pointer) {
        entry->pointer = arena_string(graph->arena, text);
    }
    return entry->pointer;
}

static bool changes_nothing(const Graph *graph, const Node *node) {
    if (node->op != OP_RESHAPE && node->op != OP_EXPAND) {
        return false;
    }
    const Node *operand = graph_arg(graph, node, 0);
    return operand->shape == node->shape && device_equal(operand->device, node->device);
}

static bool has_fixed_sizes(const Node *node) {
    bool is_fixed = !node->size || node->size->kind == SIZE_CONSTANT;
    for (int d = 0; d < node->shape->rank; d++) {
        is_fixed &= node->shape->dims[d]->kind == SIZE_CONSTANT;
    }
    return is_fixed;
}

static Fixity fixity_of(const Graph *graph, const Node *node) {
    if (node->op == OP_CAPTURE) {
        return graph->captures.items[node->index]->is_frozen ? FIXITY_FROZEN : FIXITY_NONE;
    }
    if (node->op == OP_INPUT || node_is_read(node) || !has_fixed_sizes(node)) {
        return FIXITY_NONE;
    }
    Fixity fixity = FIXITY_CONSTANT;
    for (int i = 0; i < node->arg_count && fixity != FIXITY_NONE; i++) {
        Fixity operand = graph_arg(graph, node, i)->fixity;
        fixity = operand == FIXITY_CONSTANT ? fixity : operand;
    }
    return fixity;
}

static NodeId append_node(Graph *graph, Node node) {
    if (graph->nodes.count == MAX_NODES) {
        abandon(TJ_UNSUPPORTED, "a graph has at most %d nodes", MAX_NODES);
    }
    node.args = COPY(graph->arena, node.args, node.arg_count);
    node.fixity = fixity_of(graph, &node);
    return PUSH(graph->arena, graph->nodes, node);
}

NodeId graph_add(Graph *graph, Node node) {
    node_infer(graph, &node, graph->nodes.count);
    if (changes_nothing(graph, &node)) {
        return node.args[0];
    }
    if (op_is_convolution(node.op) || node.op == OP_PACKED_CONV) {
        node.convolution = convolution_intern(graph, node.convolution);
    }
    if (node.op == OP_AS_STRIDED) {
        node.strides = shape_intern(graph->sizes, node.strides);
    }
    if (node.op == OP_ASSERT) {
        node.message = graph_intern_text(graph, node.message);
    }
    TableValue *entry = entry_for(graph, &node);
    if (entry->is_set) {
        Node *equal = &graph->nodes.items[entry->index];
        equal->source = either_source(equal->source, node.source);
        return entry->index;
    }
    NodeId id = append_node(graph, node);
    *entry = (TableValue){.is_set = true, .index = id};
    return id;
}

NodeId graph_add_twin(Graph *graph, NodeId id) {
    const Node *original = graph_node(graph, id);
    Node twin = {.op = OP_RESHAPE, .args = &id, .arg_count = 1, .shape = original->shape};
    twin.source = original->source;
    node_infer(graph, &twin, graph->nodes.count);
    return append_node(graph, twin);
}

NodeId graph_add_constant(Graph *graph, tj_dtype dtype, int64_t word) {
    return graph_add(graph, (Node){.op = OP_CONSTANT, .dtype = dtype, .word = word});
}

static void release_tensor(void *tensor) {
    ((tj_tensor *)tensor)->graph_holds--;
    tj_release(tensor);
}

tj_tensor *arena_adopt(Arena *arena, tj_tensor *tensor) {
    if (!tensor) {
        abandon(tj_error_status(), "%s", tj_error_message());
    }
    tensor->graph_holds++;
    arena_own(arena, release_tensor, tensor);
    return tensor;
}

NodeId graph_add_capture(Graph *graph, tj_tensor *tensor) {
    return graph_add_capture_on(graph, tensor, tensor->device);
}

NodeId graph_add_capture_on(Graph *graph, tj_tensor *tensor, tj_device device) {
    int64_t key[] = {key_of(tensor), device.type, device.index};
    TableValue *entry = table_at(graph->arena, &graph->interned, key, LENGTH(key));
    if (!entry->is_set) {
        Shape shape = {.rank = tensor->layout.rank};
        for (int d = 0; d < shape.rank; d++) {
            shape.dims[d] = size_constant(graph->sizes, tensor->layout.sizes[d]);
        }
        arena_adopt(graph->arena, tj_retain(tensor));
        Node node = {.op = OP_CAPTURE, .dtype = tensor->dtype, .device = device};
        node.shape = &shape;
        node.index = PUSH(graph->arena, graph->captures, tensor);
        *entry = (TableValue){.is_set = true, .index = graph_add(graph, node)};
    }
    return entry->index;
}

bool node_is_read(const Node *node) {
    return node->op == OP_EXPECT || node->op == OP_MEASURE;
}

const Size *measured_symbol(SizePool *sizes, int64_t measure, int64_t example) {
    return size_symbol(sizes, (Symbol){SYMBOL_MEASURED, (int)measure, 0}, example);
}

int graph_measure_count(const Graph *graph) {
    for (int i = graph->reads.count - 1; i >= 0; i--) {
        const Node *read = graph_node(graph, graph->reads.items[i]);
        if (read->op == OP_MEASURE) {
            return (int)read->index + 1;
        }
    }
    return 0;
}

int guard_stage(const Guard *guard) {
    return (int)max_i64(guard->left->stage, guard->right->stage);
}

const Size *guard_holds(const Guard *guard) {
    const Size *one = size_constant(guard->left->pool, 1);
    const Size *above = size_less(guard->right, guard->left);
    if (guard->relation == RELATION_LE) {
        return size_sub(one, above);
    }
    const Size *differs = size_add(above, size_less(guard->left, guard->right));
    return guard->relation == RELATION_NE ? differs : size_sub(one, differs);
}

static void merge_guards(Guard *kept, const Guard *repeat) {
    if (kept->is_implied == repeat->is_implied) {
        kept->source = either_source(kept->source, repeat->source);
    } else if (kept->is_implied) {
        *kept = *repeat;
    }
}

bool graph_add_guard(Graph *graph, Guard guard) {
    if (guard.left == guard.right && guard.relation != RELATION_NE) {
        return false;
    }
    const Size *holds = guard_holds(&guard);
    TableValue *entry = table_at_pointer(graph->arena, &graph->interned, holds);
    if (entry->is_set) {
        merge_guards(&graph->guards.items[entry->index], &guard);
    }
    if (entry->is_set || size_is(holds, 1)) {
        return false;
    }
    *entry = (TableValue){.is_set = true, .index = PUSH(graph->arena, graph->guards, guard)};
    return true;
}

void graph_verify(const Graph *graph) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        Node inferred = *graph_node(graph, id);
        node_infer(graph, &inferred, id);
        if (inferred.dtype != graph_node(graph, id)->dtype) {
            abandon(TJ_INVALID, "malformed graph: node %d has the wrong dtype", id);
        }
    }
    for (int i = 0; i < graph->outputs.count; i++) {
        if (graph->outputs.items[i] < 0 || graph->outputs.items[i] >= graph->nodes.count) {
            abandon(TJ_INVALID, "malformed graph: output %d is no node", i);
        }
    }
}

bool *graph_size_inputs(Arena *arena, const Graph *graph) {
    bool *is_size = NEW(arena, bool, graph->inputs.count);
    for (int i = 0; i < graph->sizes->all.count; i++) {
        const Size *size = graph->sizes->all.items[i];
        if (size->kind == SIZE_SYMBOL && size->symbol.kind == SYMBOL_ELEMENT) {
            is_size[size->symbol.index] = true;
        }
    }
    return is_size;
}

bool node_is_host_scalar(const Node *node) {
    return node->shape->rank == 0 && node->device.type == TJ_CPU;
}

NodeId graph_view_base(const Graph *graph, NodeId id) {
    while (node_is(graph_node(graph, id), CLASS_VIEW)) {
        id = graph_node(graph, id)->args[0];
    }
    return id;
}

bool node_is_callers_memory(const Node *node) {
    return node_is(node, CLASS_SOURCE) || node->op == OP_WRITE;
}

NodeId graph_repeat_views(Graph *graph, NodeId view, NodeId base, NodeId onto) {
    LIST(NodeId) views = {0};
    for (; view != base; view = graph_node(graph, view)->args[0]) {
        PUSH(graph->arena, views, view);
    }
    while (views.count > 0) {
        Node repeated = *graph_node(graph, views.items[--views.count]);
        repeated.args = &onto;
        repeated.name = NULL;
        onto = graph_add(graph, repeated);
    }
    return onto;
}

Shape graph_view_index(const Graph *graph, const Node *view, const Shape *index) {
    const Shape *operand = graph_arg(graph, view, 0)->shape;
    Shape result = *index;
    switch (view->op) {
    case OP_RESHAPE:
        return shape_reshape_index(graph->sizes, index, view->shape, operand);
    case OP_PERMUTE:
        for (int d = 0; d < index->rank; d++) {
            result.dims[view->order[d]] = index->dims[d];
        }
        break;
    case OP_EXPAND:
        result.rank = operand->rank;
        for (int d = 0; d < operand->rank; d++) {
            bool repeats = size_is(operand->dims[d], 1);
            result.dims[d] = repeats ? size_constant(graph->sizes, 0)
                                     : index->dims[d + index->rank - operand->rank];
        }
        break;
    case OP_WINDOWS:
        result = shape_without(index, BIT(0));
        result.dims[view->dim] = size_add(size_times(result.dims[view->dim], view->step),
                                          size_mul(index->dims[0], view->size));
        break;
    case OP_AS_STRIDED:
        return (Shape){1, {placement_address(&(Placement){*view->strides, view->size}, index)}};
    case OP_SLICE:
        result.dims[view->dim] =
            size_add(view->size, size_times(index->dims[view->dim], view->step));
        break;
    default:
        break;
    }
    return result;
}

bool node_widens_narrow_float(const Graph *graph, const Node *node) {
    return node->op == OP_CAST && dtype_is_narrow_float(graph_arg(graph, node, 0)->dtype);
}
