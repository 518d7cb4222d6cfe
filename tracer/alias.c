#include "tracer/alias.h"

#include "tracer/ops/complex.h"

static void add_version(Alias *alias, NodeId node) {
    alias->node = node;
    PUSH(&current_trace()->arena, alias->versions, node);
}

Alias *alias_new(NodeId node, Alias *parent, Sharing sharing) {
    Trace *trace = current_trace();
    Alias *alias = NEW(&trace->arena, Alias, 1);
    *alias = (Alias){.sharing = sharing, .first_node = node};
    alias->id = PUSH(&trace->arena, trace->aliases, alias);
    add_version(alias, node);
    if (sharing == SHARES_NOTHING) {
        alias->family = NEW(&trace->arena, Family, 1);
        alias->family->origin = alias;
        return alias;
    }
    alias->parent = parent;
    alias->family = parent->family;
    alias->first_parent_node = alias->parent_node = parent->node;
    alias->seen_writes = parent->seen_writes;
    if (sharing == SHARES_IF_STRIDES_ALLOW || sharing == SHARES_IF_ROW_MAJOR) {
        PUSH(&trace->arena, alias->family->doubtful, alias);
    }
    return alias;
}

/* Until a write decides it, contiguous counts as the copy that its node is. */
static bool owns_storage(const Alias *alias) {
    return !alias->parent || alias->is_copy ||
           (alias->sharing == SHARES_IF_ROW_MAJOR && !alias->obstacles);
}

Alias *alias_owner(Alias *alias) {
    while (!owns_storage(alias)) {
        alias = alias->parent;
    }
    return alias;
}

Alias **alias_path(Alias *alias, const Alias *top, int *count) {
    Trace *trace = current_trace();
    trace->path.count = 0;
    for (const Alias *step = alias; step != top->parent; step = step->parent) {
        PUSH(&trace->arena, trace->path, NULL);
    }
    *count = trace->path.count;
    for (int i = *count - 1; i >= 0; i--, alias = alias->parent) {
        trace->path.items[i] = alias;
    }
    return trace->path.items;
}

static NodeId view_again(const Alias *alias, NodeId parent_node) {
    if (alias->sharing == SHARES_IF_ROW_MAJOR) {
        return parent_node;
    }
    return repeat_views(alias->first_node, alias->first_parent_node, parent_node);
}

NodeId alias_as_view_of(Alias *alias, NodeId owner_node) {
    int count;
    Alias **path = alias_path(alias, alias_owner(alias), &count);
    for (int i = 1; i < count; i++) {
        owner_node = view_again(path[i], owner_node);
    }
    return owner_node;
}

static void catch_up(Alias *alias) {
    Graph *graph = current_trace()->graph;
    int count;
    Alias **path = alias_path(alias, alias_owner(alias), &count);
    for (int i = 1; i < count; i++) {
        Alias *view = path[i];
        NodeId parent_node = view->parent->node;
        if (view->parent_node == parent_node) {
            continue;
        }
        graph->generation++; /* equal views stay apart, as they were when they were made */
        view->parent_node = parent_node;
        if (view->sharing == SHARES_BUT_DETACHED) {
            view->node = surrogate(parent_node, view->node);
        } else {
            add_version(view, view_again(view, parent_node));
        }
    }
}

NodeId alias_read(Alias *alias) {
    if (alias->seen_writes != alias->family->write_count) {
        alias->seen_writes = alias->family->write_count;
        guard_sharing_around(alias);
        catch_up(alias);
    }
    return alias->node;
}

static bool has_view(Op op, NodeId view, NodeId base) {
    const Graph *graph = current_trace()->graph;
    for (; view != base; view = graph_node(graph, view)->args[0]) {
        if (graph_node(graph, view)->op == op) {
            return true;
        }
    }
    return false;
}

static void refuse_repeated_elements(Alias *alias) {
    Alias *owner = alias_owner(alias);
    bool may_repeat = false;
    bool may_overlap = false;
    for (const Alias *view = alias; view != owner; view = view->parent) {
        may_repeat |= has_view(OP_EXPAND, view->first_node, view->first_parent_node);
        may_overlap |= has_view(OP_AS_STRIDED, view->first_node, view->first_parent_node);
    }
    /* What follows judges by strides, which hold only while each view on the way stays one. */
    if (may_repeat || may_overlap) {
        guard_sharing_above(alias);
    }
    if (may_overlap && !assume_no_overlap(alias)) {
        abandon(TJ_INVALID, "cannot write to a view from as_strided whose elements overlap");
    }
    Shape shape = shape_of(alias->node);
    const Size *count = shape_numel(current_trace()->graph->sizes, &shape);
    for (int d = 0; may_repeat && d < shape.rank; d++) {
        const Size *has_steps = size_less(number_as_size(1), size_min(shape.dims[d], count));
        if (!assume(has_steps, RELATION_LE, alias_strides(alias)->dims[d])) {
            abandon(TJ_INVALID, "cannot write to an expanded tensor, whose elements overlap");
        }
    }
}

/* A tensor's node must be its own, or outputs and gradients would mistake it for another's. */
static NodeId as_own_node(NodeId value) {
    const Graph *graph = current_trace()->graph;
    const Node *node = graph_node(graph, value);
    if (value == graph->nodes.count - 1 && node->arg_count > 0 && !node_is(node, CLASS_VIEW)) {
        return value;
    }
    return emit((Node){.op = OP_CLONE, .args = &value, .arg_count = 1});
}

static bool reinterprets(const Alias *alias) {
    return op_reinterprets(graph_node(current_trace()->graph, alias->first_node)->op);
}

/* What is written, and where: `view` is nothing but views of the alias's node. */
typedef struct {
    Alias *alias;
    NodeId view;
    NodeId value;
} Write;

/* The owner, or an alias on the way to it that is detached or has another dtype. */
static Alias *end_of_plain_views(Alias *alias) {
    while (!owns_storage(alias) && alias->sharing != SHARES_BUT_DETACHED && !reinterprets(alias)) {
        alias = alias->parent;
    }
    return alias;
}

/* Only the written part goes past a detach, since the rest of an expanded tensor repeats its old
 * elements. A change of dtype is undone as a whole, so there no element may repeat. */
static Write write_to_parent(const Alias *top, NodeId old, Write write) {
    Alias *parent = top->parent;
    if (!reinterprets(top)) {
        return (Write){parent, repeat_views(write.view, old, parent->node), write.value};
    }
    refuse_repeated_elements(parent);
    NodeId whole = undo_reinterpretation(top->first_node, top->node, parent->node);
    return (Write){parent, parent->node, whole};
}

void alias_write(Alias *alias, NodeId value) {
    decide_sharing(alias);
    refuse_repeated_elements(alias);
    catch_up(alias);
    Write write = {alias, alias->node, value};
    for (bool is_beyond_detach = false;;) {
        Alias *top = end_of_plain_views(write.alias);
        NodeId old = top->node;
        NodeId written = assign_view(old, write.view, write.value);
        /* Beyond a detach the values change, and their gradients go where they went before. */
        top->node = as_own_node(is_beyond_detach ? surrogate(written, old) : written);
        if (!is_beyond_detach) {
            add_version(top, top->node);
        }
        if (owns_storage(top)) {
            break;
        }
        is_beyond_detach |= !reinterprets(top);
        write = write_to_parent(top, old, write);
    }
    alias->family->write_count++;
}
