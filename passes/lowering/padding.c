/* Padding is never stored on the way to its reader: a chain of pads is one load with a condition.
 */
#include "ir/spatial.h"
#include "passes/lowering/lowering.h"

static bool is_zero(const Graph *graph, NodeId id) {
    return graph_node(graph, id)->op == OP_CONSTANT && graph_node(graph, id)->word == 0;
}

static bool pads_with(const Graph *graph, const Node *node, NodeId fill) {
    return node->op == OP_PAD &&
           (fill == NO_NODE ? is_zero(graph, node->args[1]) : node->args[1] == fill);
}

NodeId under_padding(const Graph *graph, NodeId id, NodeId fill) {
    while (pads_with(graph, graph_node(graph, id), fill)) {
        id = graph_node(graph, id)->args[0];
    }
    return id;
}

bool kernel_is_true(const Kernel *kernel, ValueId id) {
    const Value *value = kernel_value(kernel, id);
    return value->op == OP_CONSTANT && value->dtype == TJ_BOOL && value->word;
}

ValueId kernel_fold_test(Kernel *kernel, Op op, ValueId a, ValueId b) {
    if (op == OP_AND && (kernel_is_true(kernel, a) || kernel_is_true(kernel, b))) {
        return kernel_is_true(kernel, a) ? b : a;
    }
    const Size *left = kernel_value(kernel, a)->size;
    const Size *right = kernel_value(kernel, b)->size;
    if (op == OP_LT && left && right && size_is(size_less(left, right), 1)) {
        return kernel_constant(kernel, TJ_BOOL, 1);
    }
    return kernel_binary(kernel, op, a, b);
}

static ValueId test_inside(Kernel *kernel, const Size *position, const Size *length) {
    ValueId at = kernel_size(kernel, position);
    ValueId before_start = kernel_size(kernel, size_constant(kernel->sizes, -1));
    ValueId has_started = kernel_fold_test(kernel, OP_LT, before_start, at);
    ValueId has_not_ended = kernel_fold_test(kernel, OP_LT, at, kernel_size(kernel, length));
    return kernel_fold_test(kernel, OP_AND, has_started, has_not_ended);
}

static ValueId load_if(Lowering *lowering, Kernel *kernel, Access from, const Shape *index,
                       ValueId is_inside) {
    tj_dtype dtype = graph_node(lowering->fusion->graph, from.memory)->dtype;
    Value load = kernel_access(kernel, OP_LOAD, dtype, lowering_buffer(lowering, from.memory),
                               placement_address(&from.placement, index));
    if (!kernel_is_true(kernel, is_inside)) {
        load.args[1] = kernel_constant(kernel, TJ_I64, 0);
        load.args[2] = is_inside;
    }
    return kernel_add(kernel, load);
}

ValueId lower_image_load(Lowering *lowering, Kernel *kernel, const Node *conv,
                         const PaddedRead *read) {
    const Shape *image = graph_arg(lowering->fusion->graph, conv, 0)->shape;
    Shape index = read->index;
    ValueId is_inside = kernel_constant(kernel, TJ_BOOL, 1);
    for (int d = FIRST_SPATIAL_DIM; d < index.rank; d++) {
        int64_t padding = conv->convolution->padding[d - FIRST_SPATIAL_DIM];
        if (padding > 0) {
            index.dims[d] = size_plus(index.dims[d], -padding);
            ValueId fits = test_inside(kernel, index.dims[d], image->dims[d]);
            is_inside = kernel_fold_test(kernel, OP_AND, is_inside, fits);
        }
    }
    return load_if(lowering, kernel, read->access, &index, is_inside);
}

ValueId lower_padded_load(Lowering *lowering, Kernel *kernel, const PaddedRead *read) {
    const Graph *graph = lowering->fusion->graph;
    Shape index = read->index;
    ValueId is_inside = kernel_constant(kernel, TJ_BOOL, 1);
    const Node *node = graph_node(graph, read->node);
    for (; pads_with(graph, node, read->fill); node = graph_arg(graph, node, 0)) {
        const Size *position = index.dims[node->dim] = size_sub(index.dims[node->dim], node->size);
        const Size *length = graph_arg(graph, node, 0)->shape->dims[node->dim];
        is_inside =
            kernel_fold_test(kernel, OP_AND, is_inside, test_inside(kernel, position, length));
    }
    ValueId loaded = load_if(lowering, kernel, read->access, &index, is_inside);
    return kernel_is_true(kernel, is_inside) || read->fill == NO_NODE || is_zero(graph, read->fill)
               ? loaded
               : kernel_apply(kernel, OP_WHERE, is_inside, loaded, read->fill_value);
}

Shape image_index(const Graph *graph, const Node *conv, const Shape *response,
                  const Shape *weight) {
    const Convolution *is = conv->convolution;
    const Shape *weights = graph_arg(graph, conv, 1)->shape;
    Shape index = *response;
    index.dims[1] = weight->dims[1];
    if (is->groups > 1) {
        const Size *filters = size_div(weights->dims[0], size_constant(graph->sizes, is->groups));
        const Size *group = size_div(response->dims[1], filters);
        index.dims[1] = size_add(index.dims[1], size_mul(group, weights->dims[1]));
    }
    for (int d = FIRST_SPATIAL_DIM; d < index.rank; d++) {
        index.dims[d] = size_add(size_times(response->dims[d], is->stride[d - FIRST_SPATIAL_DIM]),
                                 size_times(weight->dims[d], is->dilation[d - FIRST_SPATIAL_DIM]));
    }
    return index;
}
