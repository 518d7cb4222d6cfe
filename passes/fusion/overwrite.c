/* Chooses the nodes that take over another's memory: a patch that of its base, and a written value
 * that of the tensor it is written to. The choice is hopeful. Where order_groups then finds that an
 * old value would be read too late, fusion runs again with more caution there. */
#include "passes/fusion/fusion.h"
#include "runtime/debug.h"

bool node_is_patch(const Node *node) {
    return node->op == OP_ASSIGN || node->op == OP_SCATTER;
}

static bool is_free_to_give(const Fusion *fusion, NodeId id) {
    return !fusion->nodes[id].is_output && !fusion->nodes[id].is_overwritten;
}

static void overwrite(Fusion *fusion, NodeId id, NodeId old, NodeId blamed) {
    fusion->nodes[id].overwrites = old;
    fusion->nodes[id].blamed = blamed;
    fusion->nodes[old].is_overwritten = true;
}

static bool has_memory_to_give(const Node *node) {
    return !node_is_callers_memory(node) && !node_is_read(node) && !node_is(node, CLASS_VIEW) &&
           !node_is(node, CLASS_GENERATOR);
}

static void patch_temporaries(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *node = graph_node(graph, id);
        if (node_is_patch(node) && fusion->cautions[id] < CAUTION_COPY &&
            has_memory_to_give(graph_arg(graph, node, 0)) &&
            is_free_to_give(fusion, node->args[0])) {
            overwrite(fusion, id, node->args[0], id);
        }
    }
}

/* A library wants its result row-major and aligned, which the caller's memory may not be. */
static bool is_stored_by_kernels(const Node *node) {
    return node_is(node, CLASS_ELEMENTWISE) || node_is(node, CLASS_REDUCTION) ||
           node_is_patch(node) || node->op == OP_CAT || node->op == OP_GATHER;
}

/* Moves the written value, and the chain of patches that leads to it, into the target. */
static bool compute_in_target(Fusion *fusion, NodeId write) {
    const Graph *graph = fusion->graph;
    NodeId target = graph_node(graph, write)->args[0];
    NodeId value = graph_node(graph, write)->args[1];
    NodeId first = value;
    while (fusion->nodes[first].overwrites != NO_NODE) {
        first = fusion->nodes[first].overwrites;
    }
    const Node *node = graph_node(graph, first);
    bool patches_target = node_is_patch(node) && node->args[0] == target;
    if (!is_free_to_give(fusion, value) || !is_stored_by_kernels(node) ||
        is_left_to_library(fusion, first) ||
        (patches_target && fusion->cautions[first] == CAUTION_COPY)) {
        return false;
    }
    overwrite(fusion, first, target, patches_target ? first : write);
    fusion->nodes[value].in_memory = true;
    fusion->nodes[value].is_overwritten = true; /* so that no other write takes it */
    return true;
}

static void place_write(Fusion *fusion, NodeId write) {
    NodeId target = graph_node(fusion->graph, write)->args[0];
    fusion->nodes[target].write = write;
    if (fusion->cautions[write] == CAUTION_NONE && compute_in_target(fusion, write)) {
        return;
    }
    fusion->nodes[write].in_memory = true;
    if (fusion->cautions[write] < CAUTION_COPY) {
        overwrite(fusion, write, target, write);
    } else {
        fusion->nodes[write].is_isolated = true;
        copy_at_the_end(fusion, write);
    }
}

/* The slice through which a node reads part of a tensor, or NO_NODE. */
static NodeId outermost_slice(const Graph *graph, NodeId id) {
    while (node_is(graph_node(graph, id), CLASS_VIEW) && graph_node(graph, id)->op != OP_SLICE) {
        id = graph_node(graph, id)->args[0];
    }
    return graph_node(graph, id)->op == OP_SLICE ? id : NO_NODE;
}

/* Copying the parts that are read, early enough, is cheaper than copying all that is patched. */
static void save_parts_of(Fusion *fusion, const bool *is_saved) {
    const Graph *graph = fusion->graph;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        const Node *reader = graph_node(graph, id);
        for (int i = 0; i < reader->arg_count && !node_is(reader, CLASS_VIEW); i++) {
            if (!is_saved[graph_view_base(graph, reader->args[i])]) {
                continue;
            }
            NodeId part =
                reader->op == OP_GATHER && i == 0 ? id : outermost_slice(graph, reader->args[i]);
            if (part != NO_NODE) {
                fusion->nodes[part].is_isolated = true;
            }
        }
    }
}

void isolate_endangered_reads(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    bool *is_saved = NULL;
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (node_is_patch(graph_node(graph, id)) && fusion->cautions[id] == CAUTION_SOME) {
            is_saved = is_saved ? is_saved : NEW(graph->arena, bool, graph->nodes.count);
            is_saved[graph_node(graph, id)->args[0]] = true;
        }
    }
    if (is_saved) {
        save_parts_of(fusion, is_saved);
    }
}

void choose_overwrites(Fusion *fusion) {
    const Graph *graph = fusion->graph;
    patch_temporaries(fusion);
    for (int i = 0; i < graph->writes.count; i++) {
        place_write(fusion, graph->writes.items[i]);
    }
    /* A source may come after the value that takes its memory, but it is its own home already. */
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        NodeState *state = &fusion->nodes[id];
        if (state->overwrites != NO_NODE) {
            state->home = fusion->nodes[state->overwrites].home;
        }
    }
}

void demand_caution(Fusion *fusion, NodeId blamed) {
    if (!fusion->nodes[blamed].is_blamed) {
        fusion->nodes[blamed].is_blamed = true;
        fusion->cautions[blamed]++;
        const Node *node = graph_node(fusion->graph, blamed);
        debug_print(DEBUG_FUSION, "%s (from %s) cannot simply work in place; fusing again",
                    op_info(node->op)->name, node->source ? node->source : "a pass");
    }
    fusion->is_unsound = true;
}
