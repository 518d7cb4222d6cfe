/* A window has a few taps, too few for a loop to pay. Written out, a pooling is a flat kernel, in
 * which most taps are known to lie inside the padding and need no test. */
#include "passes/lowering/lowering.h"

static bool reads_windows(const Graph *graph, const Group *group) {
    for (int i = 0; i < group->requests.count; i++) {
        if (graph_node(graph, group->requests.items[i]->node)->op == OP_WINDOWS) {
            return true;
        }
    }
    return false;
}

Kernel *unroll_windows(const Fusion *fusion, const Group *group, Kernel *kernel) {
    if (!group->range || !reads_windows(fusion->graph, group)) {
        return kernel;
    }
    if (fusion->target.device.type == TJ_CPU && try_slide_windows(fusion->graph, group, kernel)) {
        return kernel;
    }
    Kernel *unrolled = unroll_axes(kernel, kernel_inner_axes(kernel));
    return unrolled ? unrolled : kernel;
}
