/* A maximum over the taps of windows is a MaxPool. Spelled as it stands, it would copy each
 * element once for every window that holds it. */
#include <math.h>

#include "formats/onnx/export/exporter.h"
#include "ir/spatial.h"

typedef struct {
    NodeId image;
    int count; /* of spatial dimensions */
    int64_t kernel[MAX_SPATIAL_RANK];
    int64_t stride[MAX_SPATIAL_RANK];
    int64_t dilation[MAX_SPATIAL_RANK];
} Pooling;

static const Node *last_windows(const Graph *graph, const Node *reduction, Pooling *pooling) {
    pooling->image = reduction->args[0];
    while (graph_node(graph, pooling->image)->op == OP_WINDOWS) {
        pooling->image = graph_node(graph, pooling->image)->args[0];
        pooling->count++;
    }
    return graph_arg(graph, reduction, 0);
}

/* Each spatial dimension must have one set of taps, and all of those, and nothing else, be reduced.
 */
static bool find_pooling(const Graph *graph, const Node *reduction, Pooling *pooling) {
    const Node *windows = last_windows(graph, reduction, pooling);
    int count = pooling->count;
    if (count < 1 || count > MAX_SPATIAL_RANK || reduction->reduced >> count != 0 ||
        reduction->shape->rank != FIRST_SPATIAL_DIM + 2 * count) {
        return false;
    }
    for (int tap = 0; tap < count; tap++, windows = graph_arg(graph, windows, 0)) {
        const Size *taps = windows->shape->dims[0];
        int64_t i = windows->dim - (count - 1 - tap) - FIRST_SPATIAL_DIM;
        if (i < 0 || pooling->kernel[i] || taps->kind != SIZE_CONSTANT || taps->constant < 1 ||
            !size_is(reduction->shape->dims[tap], 1)) {
            return false;
        }
        pooling->kernel[i] = taps->constant;
        pooling->stride[i] = windows->step;
        pooling->dilation[i] = windows->size->constant;
    }
    return true;
}

static Wire largest_in_windows(Exporter *e, Wire image, const Pooling *pooling) {
    Wire result = NODE(e, "MaxPool", image);
    set_ints(e, "kernel_shape", pooling->kernel, pooling->count);
    set_ints(e, "strides", pooling->stride, pooling->count);
    set_ints(e, "dilations", pooling->dilation, pooling->count);
    return result;
}

bool try_spell_pooling(Exporter *e, const Node *node, Wire *result) {
    Pooling pooling = {0};
    if (node->op != OP_AMAX || node->dtype != TJ_F32 || !find_pooling(e->graph, node, &pooling)) {
        return false;
    }
    Wire image = whole_node(e, pooling.image);
    Wire largest = largest_in_windows(e, image, &pooling);
    /* ONNX leaves open whether a NaN wins. */
    Wire has_nan = largest_in_windows(e, as_dtype(e, is_nan(e, image), TJ_F32), &pooling);
    has_nan = as_dtype(e, has_nan, TJ_BOOL);
    *result = choose(e, has_nan, number_like(e, image, NAN), largest);

    const Shape *whole = graph_node(e->graph, pooling.image)->shape;
    for (int i = 0, d = FIRST_SPATIAL_DIM; i < pooling.count; i++, d++) {
        const Size *taps = size_constant(e->graph->sizes, pooling.kernel[i]);
        const Size *span = window_span(taps, pooling.dilation[i]);
        const Size *wanted = node->shape->dims[pooling.count + d];
        if (wanted != window_count(whole->dims[d], span, pooling.stride[i])) {
            *result = sliced(e, *result, d, size_constant(e->graph->sizes, 0), wanted, 1);
        }
    }
    *result = NODE(e, "Unsqueeze", *result, dim_list(e, BIT(pooling.count) - 1));
    return true;
}
