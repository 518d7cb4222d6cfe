/* The range of a packed_conv is its weight's blocks, taps and channels. That of a winograd node is
 * the square that it maps. */
#include "ir/winograd.h"
#include "passes/products/packed_convolution.h"

static int64_t block_channels(const Graph *graph, const Node *conv) {
    const Shape *weight = graph_arg(graph, conv, 1)->shape;
    return weight->dims[weight->rank - 2]->constant;
}

bool packed_skips_padding(const Graph *graph, const Node *node) {
    return node->op == OP_WINOGRAD || (block_channels(graph, node) >= LEAST_BLOCK_CHANNELS &&
                                       block_channels(graph, node) <= MOST_BLOCK_CHANNELS);
}

/* The first and the last axis of the range stay even at a size of 1: the kernel counts on them. */
static Shape index_over_weight(const Graph *graph, const Request *request, const Shape *weight) {
    int last = weight->rank - 1;
    const Size *filter = request->index.dims[request->index.rank - 1];
    Shape index = {weight->rank, {size_div(filter, weight->dims[last])}};
    index.dims[last] = size_mod(filter, weight->dims[last]);
    uint32_t summed = BIT(1) | BIT(last - 1);
    for (int d = 1; d < last; d++) {
        index.dims[d] = size_constant(graph->sizes, 0);
        summed |= size_is(weight->dims[d], 1) ? 0 : BIT(d);
    }
    return index_over_range(request->group, &index, weight, summed);
}

void compute_packed(Fusion *fusion, Request *request) {
    const Graph *graph = fusion->graph;
    const Node *node = graph_node(graph, request->node);
    Group *group = request->group;
    group->has_matmul = true;
    if (node->op == OP_WINOGRAD) {
        const Size *side = size_constant(graph->sizes, winograd_of_word(node->word).inputs);
        Shape square = {2, {side, side}};
        request->range_index = index_over_range(group, &square, &square, BIT(0) | BIT(1));
    } else {
        request->range_index = index_over_weight(graph, request, graph_arg(graph, node, 1)->shape);
        read_directly(fusion, group, request->node, 1, access_row_major(fusion, node->args[1]));
    }
    NodeId image = node->args[0];
    image = packed_skips_padding(graph, node) ? under_padding(graph, image, NO_NODE) : image;
    bool has_few_channels =
        node->op == OP_PACKED_CONV && block_channels(graph, node) < LEAST_BLOCK_CHANNELS;
    int last = graph_node(graph, image)->shape->rank - 1;
    read_directly(fusion, group, request->node, 0,
                  has_few_channels ? access_strided(fusion, image)
                                   : access_rows(fusion, image, last));
}

static Shape index_of_square(const Node *node, const Request *request) {
    Winograd w = winograd_of_word(node->word);
    const Size *const *at = request->index.dims;
    const Size *const *within = request->range_index.dims;
    const Size *channel = at[request->index.rank - 1];
    if (w.map == WINOGRAD_OF_PRODUCTS) {
        const Size *tile = size_constant(channel->pool, w.tile);
        return (Shape){
            6,
            {at[0], size_div(at[1], tile), size_div(at[2], tile), within[0], within[1], channel}};
    }
    const Size *row = size_add(size_times(at[1], w.tile), within[0]);
    const Size *column = size_add(size_times(at[2], w.tile), within[1]);
    return (Shape){4, {at[0], row, column, channel}};
}

Shape packed_image_index(const Graph *graph, const Request *request) {
    const Node *node = graph_node(graph, request->node);
    if (node->op == OP_WINOGRAD) {
        return index_of_square(node, request);
    }
    const Convolution *is = node->convolution;
    const Size *const *of_weight = request->range_index.dims;
    Shape index = request->index;
    int last = index.rank - 1;
    for (int d = 1; d < last; d++) {
        index.dims[d] = size_add(size_times(index.dims[d], is->stride[d - 1]),
                                 size_times(of_weight[d + 1], is->dilation[d - 1]));
    }
    const Size *block = of_weight[1];
    if (is->groups > 1) {
        const Size *filters =
            size_div(node->shape->dims[last], size_constant(graph->sizes, is->groups));
        const Size *blocks = graph_arg(graph, node, 1)->shape->dims[1];
        block = size_add(block, size_mul(size_div(index.dims[last], filters), blocks));
    }
    index.dims[last] =
        size_add(size_times(block, block_channels(graph, node)), of_weight[last + 1]);
    return index;
}
