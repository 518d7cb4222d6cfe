/* A value for each row, such as a norm's scale, can be stored only by a group that knows its range.
 * This gives it the range of the reduction that the value comes from, in the hope of hosting that
 * too. */
#include "passes/fusion/fusion.h"

void take_range_early(const Fusion *fusion, const Request *request) {
    Group *group = request->group;
    Request reduction = *request;
    reduction.node = fusion->nodes[request->node].origin;
    const Node *origin = graph_node(fusion->graph, reduction.node);
    if (group->range || fusion->cautions[request->node] != CAUTION_NONE ||
        !node_is(origin, CLASS_REDUCTION) ||
        origin->shape != graph_node(fusion->graph, request->node)->shape ||
        why_not_compute(fusion, &reduction)) {
        return;
    }
    why_not_reduce(fusion, &reduction, &group->range);
    group->awaits_reduction = group->range ? request->node : NO_NODE;
}

void check_early_ranges(Fusion *fusion) {
    for (int i = 0; i < fusion->groups.count; i++) {
        NodeId let_down = fusion->groups.items[i]->awaits_reduction;
        if (let_down != NO_NODE) {
            fusion->cautions[let_down] = CAUTION_SOME;
            fusion->is_unsound = true;
        }
    }
}
