/* A library is reentrant and its weights are read-only, so a captured tensor that the model writes
 * to becomes one more input. Its present value is kept, for the caller to start from. */
#include "codegen/aot/aot.h"
#include "runtime/copy.h"
#include "runtime/device.h"

static void refuse_overlap(const Graph *graph, int64_t written) {
    for (int i = 0; i < graph->captures.count; i++) {
        if (i != written &&
            tensors_may_overlap(graph->captures.items[written], graph->captures.items[i])) {
            abandon(TJ_INVALID, "compile_library: the model writes to a captured tensor that "
                                "overlaps another");
        }
    }
}

const Graph *hand_state_to_caller(Package *package, const Graph *traced) {
    Graph *graph = graph_import(package->arena, traced);
    for (int i = 0; i < graph->writes.count; i++) {
        NodeId id = graph_node(graph, graph->writes.items[i])->args[0];
        Node *state = &graph->nodes.items[id];
        if (state->op != OP_CAPTURE) {
            continue;
        }
        refuse_overlap(graph, state->index);
        tj_tensor *start = copy_to_device(graph->captures.items[state->index], HOST_DEVICE);
        PUSH(package->arena, package->first_states, arena_adopt(package->arena, start));
        state->op = OP_INPUT;
        state->index = PUSH(package->arena, graph->inputs, id);
        state->name = state->name ? state->name : "state";
    }
    return graph;
}

void add_first_states(Package *package) {
    Plan *plan = &package->model.plan;
    int count = package->first_states.count;
    tj_tensor **captures = NEW(package->arena, tj_tensor *, plan->capture_count + count);
    for (int i = 0; i < plan->capture_count + count; i++) {
        int state = i - plan->capture_count;
        captures[i] = state < 0 ? plan->captures[i] : package->first_states.items[state];
    }
    plan->captures = captures;
    package->model.state_count = count;
    package->model.first_state_capture = plan->capture_count;
    plan->capture_count += count;
}
