/* Detach only matters to gradients, and those are taken before a graph is compiled. */
#include "passes/passes.h"

static NodeId skip_detach(Rebuild *rebuild, Node node) {
    if (node.op == OP_SURROGATE) {
        node.op = OP_CLONE; /* it is no view */
        node.arg_count = 1;
    }
    return node.op == OP_DETACH ? node.args[0] : graph_add(rebuild->to, node);
}

Graph *erase_detach(const Graph *graph) {
    return graph_rebuild(
        (Rebuild){.from = graph, .visit = skip_detach, .keeps_outputs_apart = true});
}
