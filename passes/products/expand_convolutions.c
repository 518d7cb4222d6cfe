/* Leaves only the convolutions that the device has a kernel for, with operands that can be laid out
 * anew. On the CPU that is a plain `conv` of a padded image, or by a frozen weight the forms of
 * packed_convolution.h. On CUDA it is all three primitives. Depthwise ones have too little to sum
 * for either, and become fused reductions over windows. */
#include "passes/products/packed_convolution.h"

/* [taps..., batch, channels, positions...] of an image that is padded already. */
static NodeId windows(const Expansion *e, NodeId image, ConvolutionShapes shapes) {
    for (int d = e->rank - 1, added = 0; d >= FIRST_SPATIAL_DIM; d--, added++) {
        Shape shape = shape_of(e, image);
        shape.dims[d + added] = shapes.response->dims[d];
        shape = shape_with_one(e->graph->sizes, &shape, 0);
        shape.dims[0] = shapes.weight->dims[d];
        Node node = {.op = OP_WINDOWS, .shape = &shape, .dim = d + added};
        node.step = e->is.stride[d - FIRST_SPATIAL_DIM];
        node.size = number(e, e->is.dilation[d - FIRST_SPATIAL_DIM]);
        image = apply(e, node, image, NO_NODE);
    }
    return image;
}

/* ---- Depthwise. */

static bool is_depthwise(const Expansion *e, ConvolutionShapes shapes) {
    return e->is.groups > 1 && size_is(shapes.weight->dims[1], 1);
}

/* The windows that each filter sees. */
static NodeId depthwise_windows(const Expansion *e, NodeId image, ConvolutionShapes shapes) {
    const Size *groups = number(e, e->is.groups);
    image = split(e, pad_image(e, image), 1, groups, number(e, 1));
    Shape shape = shape_of(e, image);
    shape.dims[2] = size_div(shapes.weight->dims[0], groups);
    image = view(e, OP_EXPAND, image, shape);
    shape = shape_without(&shape, BIT(2));
    shape.dims[1] = shapes.weight->dims[0];
    return windows(e, view(e, OP_RESHAPE, image, shape), shapes);
}

static NodeId sum_of_products(const Expansion *e, NodeId all, NodeId repeated, int64_t dims) {
    tj_dtype wide = dtype_for_arithmetic(graph_node(e->graph, all)->dtype);
    repeated = view(e, OP_EXPAND, cast(e, repeated, wide), shape_of(e, all));
    NodeId products = apply(e, (Node){.op = OP_MUL}, cast(e, all, wide), repeated);
    return apply(e, (Node){.op = OP_SUM, .reduced = dims}, products, NO_NODE);
}

static NodeId depthwise(const Expansion *e, NodeId image, NodeId weight, ConvolutionShapes shapes) {
    int count = e->rank - FIRST_SPATIAL_DIM;
    weight = move_dim(e, move_dim(e, weight, 1, e->rank - 1), 0, e->rank - 1);
    /* With the filters last in memory, it suits an image in either order. */
    if (node_is_frozen(graph_node(e->graph, weight))) {
        weight = apply(e, (Node){.op = OP_CLONE}, weight, NO_NODE);
    }
    Shape spread = shape_of(e, weight);
    while (spread.rank < e->rank + count) {
        spread.dims[spread.rank++] = number(e, 1);
    }
    NodeId sums = sum_of_products(e, depthwise_windows(e, image, shapes),
                                  view(e, OP_RESHAPE, weight, spread), BIT(count) - 1);
    return view(e, OP_RESHAPE, sums, *shapes.response);
}

static NodeId depthwise_weight(const Expansion *e, NodeId image, NodeId response,
                               ConvolutionShapes shapes) {
    int count = e->rank - FIRST_SPATIAL_DIM;
    uint32_t all_but_filters = (BIT(e->rank) - 1 - BIT(1)) << count;
    NodeId sums =
        sum_of_products(e, depthwise_windows(e, image, shapes), response, all_but_filters);
    return view(e, OP_RESHAPE, move_dim(e, sums, count + 1, 0), *shapes.weight);
}

/* ---- The three primitives on the CPU. */

static NodeId convolve(const Expansion *e, NodeId image, NodeId weight, ConvolutionShapes shapes) {
    if (is_depthwise(e, shapes)) {
        return depthwise(e, image, weight, shapes);
    }
    NodeId packed = try_packed_convolution(e, image, weight, shapes.response);
    if (packed != NO_NODE) {
        return packed;
    }
    Convolution unpadded = e->is;
    memset(unpadded.padding, 0, sizeof unpadded.padding);
    Node node = {.op = OP_CONV, .shape = shapes.response, .convolution = &unpadded};
    node.dtype = graph_node(e->graph, image)->dtype;
    return apply(e, node, pad_image(e, image), weight);
}

/* [groups, rows of a group, the rest], copied into that order. */
static NodeId grouped_matrices(const Expansion *e, NodeId x, int row_dims) {
    x = apply(e, (Node){.op = OP_CLONE}, x, NO_NODE);
    const Size *groups = number(e, e->is.groups);
    x = merge(e, x, row_dims, shape_of(e, x).rank - row_dims);
    x = split(e, x, 0, groups, size_div(shape_of(e, x).dims[0], groups));
    return merge(e, x, 1, row_dims);
}

static NodeId weight_of(const Expansion *e, NodeId image, NodeId response,
                        ConvolutionShapes shapes) {
    if (is_depthwise(e, shapes)) {
        return depthwise_weight(e, image, response, shapes);
    }
    NodeId packed = try_packed_weight_gradient(e, image, response, shapes);
    if (packed != NO_NODE) {
        return packed;
    }
    int count = e->rank - FIRST_SPATIAL_DIM;
    NodeId patches = move_dim(e, windows(e, pad_image(e, image), shapes), count + 1, 0);
    NodeId left = grouped_matrices(e, move_dim(e, response, 1, 0), 1);
    NodeId right = move_dim(e, grouped_matrices(e, patches, count + 1), 1, 2);
    Node product = {.op = OP_MATMUL, .dtype = graph_node(e->graph, image)->dtype};
    return view(e, OP_RESHAPE, apply(e, product, left, right), *shapes.weight);
}

/* A transposed convolution of stride s fills s interleaved phases of the image. Each is a plain
 * convolution with every s-th tap, in reverse, so the phases become filters of one convolution. */
typedef struct {
    const Size *count; /* of phases that any tap falls on */
    const Size *taps;  /* of a phase */
} Phases;

static NodeId pad_taps_to_phases(Expansion *e, NodeId weight, int dim, Phases *phases) {
    int i = dim - FIRST_SPATIAL_DIM;
    const Size *taps = shape_of(e, weight).dims[dim];
    const Size *span = taps;
    if (e->is.stride[i] > 1 && e->is.dilation[i] > 1) {
        span = window_span(taps, e->is.dilation[i]);
        weight = split(e, weight, dim, taps, number(e, 1));
        weight = pad(e, weight, dim + 1, number(e, 0), number(e, e->is.dilation[i]));
        weight = merge(e, weight, dim, 2);
        e->is.dilation[i] = 1;
    }
    phases->count = e->is.stride[i] == 1 ? number(e, 1) : size_at_most(span, e->is.stride[i]);
    phases->taps = size_chunks(span, e->is.stride[i]);
    return pad(e, weight, dim, number(e, 0), size_mul(phases->taps, phases->count));
}

/* [channels * phases, filters of a group, taps...] */
static NodeId weight_by_phases(Expansion *e, NodeId weight, Phases *phases) {
    int count = e->rank - FIRST_SPATIAL_DIM;
    for (int i = 0; i < count; i++) {
        weight = pad_taps_to_phases(e, weight, FIRST_SPATIAL_DIM + i, &phases[i]);
    }
    const Size *groups = number(e, e->is.groups);
    weight = split(e, weight, 0, groups, size_div(shape_of(e, weight).dims[0], groups));
    weight = merge(e, move_dim(e, weight, 2, 1), 0, 2);
    for (int i = 0; i < count; i++) {
        int dim = FIRST_SPATIAL_DIM + 2 * i;
        weight = split(e, weight, dim, phases[i].taps, phases[i].count);
        weight = slice(e, weight, dim, size_plus(phases[i].taps, -1), phases[i].taps, -1);
        weight = move_dim(e, weight, dim + 1, i + 1);
    }
    return merge(e, weight, 0, count + 1);
}

static NodeId interleave(const Expansion *e, NodeId x, const Phases *phases, const Shape *image) {
    int count = e->rank - FIRST_SPATIAL_DIM;
    Shape shape = {FIRST_SPATIAL_DIM + 2 * count, {image->dims[0], image->dims[1]}};
    for (int i = 0; i < count; i++) {
        shape.dims[FIRST_SPATIAL_DIM + i] = phases[i].count;
        shape.dims[e->rank + i] = shape_of(e, x).dims[FIRST_SPATIAL_DIM + i];
    }
    x = view(e, OP_RESHAPE, x, shape);
    for (int i = 0; i < count; i++) {
        x = pad(e, x, FIRST_SPATIAL_DIM + i, number(e, 0), number(e, e->is.stride[i]));
    }
    for (int i = 0; i < count; i++) {
        int dim = FIRST_SPATIAL_DIM + i;
        x = merge(e, move_dim(e, x, e->rank, dim), dim, 2);
    }
    /* Unlike a slice, a pad has the phases stored first, and so spares its reader a division. */
    for (int i = 0; i < count; i++) {
        int dim = FIRST_SPATIAL_DIM + i;
        x = pad(e, x, dim, number(e, -(e->is.padding[i] % e->is.stride[i])), image->dims[dim]);
    }
    return x;
}

static NodeId transpose(const Expansion *e, NodeId response, NodeId weight,
                        ConvolutionShapes shapes) {
    Expansion plain = *e;
    Phases phases[MAX_SPATIAL_RANK] = {0};
    weight = weight_by_phases(&plain, weight, phases);
    Shape weight_shape = shape_of(e, weight);
    Shape result = {e->rank, {shapes.image->dims[0], weight_shape.dims[0]}};
    for (int d = FIRST_SPATIAL_DIM; d < e->rank; d++) {
        int i = d - FIRST_SPATIAL_DIM;
        int64_t stride = e->is.stride[i];
        const Size *reach = size_plus(window_span(phases[i].taps, plain.is.dilation[i]), -1);
        result.dims[d] =
            size_chunks(size_plus(shapes.image->dims[d], e->is.padding[i] % stride), stride);
        response = pad(e, response, d, size_plus(reach, -(e->is.padding[i] / stride)),
                       size_add(result.dims[d], reach));
        plain.is.stride[i] = 1;
        plain.is.padding[i] = 0;
    }
    Shape padded = shape_of(e, response);
    NodeId by_phases =
        convolve(&plain, response, weight, (ConvolutionShapes){&padded, &weight_shape, &result});
    return interleave(e, by_phases, phases, shapes.image);
}

static NodeId expand_for_cpu(const Expansion *e, const Node *node, ConvolutionShapes shapes) {
    tj_dtype wide = dtype_for_arithmetic(node->dtype);
    NodeId first = cast(e, movable(e, node->args[0]), wide);
    NodeId second = cast(e, movable(e, node->args[1]), wide);
    if (node->op == OP_CONV) {
        return convolve(e, first, second, shapes);
    }
    return (node->op == OP_CONV_TRANSPOSE ? transpose : weight_of)(e, first, second, shapes);
}

static bool has_stride(const Expansion *e) {
    return e->is.stride[0] > 1 || e->is.stride[1] > 1 || e->is.stride[2] > 1;
}

static NodeId expand_for_cuda(const Expansion *e, Node node, ConvolutionShapes shapes) {
    NodeId first = movable(e, node.args[0]);
    NodeId second = movable(e, node.args[1]);
    Shape taps = shape_without(shapes.weight, BIT(0));
    bool is_fused =
        is_depthwise(e, shapes) && shape_numel(e->graph->sizes, &taps)->high <= MAX_UNROLLED_TAPS;
    if (is_fused && node.op == OP_CONV) {
        return depthwise(e, first, second, shapes);
    }
    if (is_fused && node.op == OP_CONV_WEIGHT) {
        return depthwise_weight(e, first, second, shapes);
    }
    if (is_fused && size_is(shapes.weight->dims[0], e->is.groups) && !has_stride(e)) {
        return transpose(e, first, second, shapes);
    }
    node.dtype = graph_node(e->graph, first)->dtype;
    return apply(e, node, first, second);
}

static NodeId visit(Rebuild *rebuild, Node node) {
    const Target *target = rebuild->context;
    if (!op_is_convolution(node.op)) {
        return graph_add(rebuild->to, node);
    }
    Expansion e = {rebuild->to, node.source, *node.convolution, node.shape->rank, target};
    ConvolutionShapes shapes = convolution_shapes(rebuild->to, &node);
    NodeId result = target->device.type == TJ_CUDA ? expand_for_cuda(&e, node, shapes)
                                                   : expand_for_cpu(&e, &node, shapes);
    return cast(&e, result, node.dtype);
}

static bool has_channels_last(const Node *node) {
    return op_is_packed(node->op);
}

static bool has_node(const Graph *graph, bool (*is_wanted)(Op op)) {
    for (NodeId id = 0; id < graph->nodes.count; id++) {
        if (is_wanted(graph_node(graph, id)->op)) {
            return true;
        }
    }
    return false;
}

/* Two convolutions that are written differently may come out as one node. */
static Graph *rebuild_with_outputs_apart(const Graph *graph, Target target) {
    const int *owners = graph_output_owners(graph);
    Graph *expanded = graph_rebuild((Rebuild){.from = graph, .visit = visit, .context = &target});
    if (has_node(expanded, op_is_packed)) {
        expanded = propagate_layouts(expanded, has_channels_last);
    }
    graph_separate_outputs(expanded, owners);
    return expanded;
}

const Graph *expand_convolutions(const Graph *graph, Target target) {
    return has_node(graph, op_is_convolution) ? rebuild_with_outputs_apart(graph, target) : graph;
}
