/* Builds the forms of packed_convolution.h, and chooses among them. */
#include "ir/winograd.h"
#include "passes/products/packed_convolution.h"

static int64_t fixed_size(const Expansion *e, NodeId x, int dim) {
    return shape_of(e, x).dims[dim]->constant;
}

static NodeId channels_last(const Expansion *e, NodeId x) {
    return move_dim(e, x, 1, shape_of(e, x).rank - 1);
}

/* A block's part of a panel should stay in the nearest caches while all rows pass over it. */
static int64_t choose_block_channels(int64_t channels, int64_t taps) {
    enum {
        BLOCK_DEPTH = 576
    };
    int64_t most = min_i64(max_i64(BLOCK_DEPTH / taps, 2 * (int64_t)LEAST_BLOCK_CHANNELS),
                           MOST_BLOCK_CHANNELS);
    for (int64_t block = most; block >= LEAST_BLOCK_CHANNELS; block--) {
        if (channels % block == 0) {
            return block;
        }
    }
    return channels;
}

/* Narrower than usual for a few filters, or to divide a group. */
static int panel_width(const Expansion *e, NodeId weight, int64_t groups) {
    int width = panel_filters(e->target, graph_node(e->graph, weight)->dtype);
    int64_t filters = fixed_size(e, weight, 0) / groups;
    while (width > 1 && (groups > 1 ? filters % width != 0 : 2 * filters <= width)) {
        width /= 2;
    }
    return width;
}

/* From [filters, blocks, taps..., channels of a block]. */
static NodeId cut_into_panels(const Expansion *e, NodeId weight, int width) {
    const Size *panels = size_chunks(shape_of(e, weight).dims[0], width);
    weight = pad(e, weight, 0, number(e, 0), size_times(panels, width));
    weight = split(e, weight, 0, panels, number(e, width));
    weight = move_dim(e, weight, 1, shape_of(e, weight).rank - 1);
    return apply(e, (Node){.op = OP_CLONE}, weight, NO_NODE);
}

/* From [filters, taps..., channels]. */
static NodeId pack_weight(const Expansion *e, NodeId weight, int64_t groups) {
    int last = shape_of(e, weight).rank - 1;
    int64_t taps = 1;
    for (int d = 1; d < last; d++) {
        taps *= fixed_size(e, weight, d);
    }
    int64_t channels = fixed_size(e, weight, last);
    int64_t block = choose_block_channels(channels, taps);
    weight = split(e, weight, last, number(e, channels / block), number(e, block));
    weight = move_dim(e, weight, last, 1);

    return cut_into_panels(e, weight, panel_width(e, weight, groups));
}

static NodeId packed_conv(const Expansion *e, NodeId image, NodeId weight, Convolution is,
                          Shape shape) {
    memset(is.padding, 0, sizeof is.padding);
    Node node = {.op = OP_PACKED_CONV, .shape = &shape, .convolution = &is};
    return apply(e, node, image, pack_weight(e, weight, is.groups));
}

static Shape with_channels_last(Shape shape) {
    const Size *channels = shape.dims[1];
    shape = shape_without(&shape, BIT(1));
    shape.dims[shape.rank++] = channels;
    return shape;
}

/* A copy of a few channels is quickest made in the order that they have. */
static NodeId direct(const Expansion *e, NodeId image, NodeId weight, const Shape *response) {
    if (fixed_size(e, weight, 1) < LEAST_BLOCK_CHANNELS) {
        image = channels_last(e, pad_image(e, image));
    } else {
        image = channels_last(e, image);
        for (int d = 1; d < e->rank - 1; d++) {
            int64_t amount = e->is.padding[d - 1];
            const Size *length = size_plus(shape_of(e, image).dims[d], 2 * amount);
            image = pad(e, image, d, number(e, amount), length);
        }
    }
    return packed_conv(e, image, channels_last(e, weight), e->is, with_channels_last(*response));
}

/* ---- Winograd's form. */

static NodeId map_tiles(const Expansion *e, WinogradMap map, int tile, NodeId x, Shape shape) {
    Node node = {.op = OP_WINOGRAD, .shape = &shape, .word = winograd_word(map, tile)};
    return apply(e, node, x, NO_NODE);
}

/* [side * side * filters, 1, 1, channels], with `filters` at least as many as there are. */
static NodeId map_weight(const Expansion *e, int tile, NodeId weight, const Size *filters) {
    const Size *side = number(e, tile + WINOGRAD_TAPS - 1);
    const Size *one = number(e, 1);
    Shape shape = shape_of(e, weight);
    Shape mapped = {6, {shape.dims[0], one, one, side, side, shape.dims[1]}};
    weight = map_tiles(e, WINOGRAD_OF_WEIGHT, tile, channels_last(e, weight), mapped);
    weight = merge(e, pad(e, weight, 0, number(e, 0), filters), 3, 2);
    return merge(e, move_dim(e, weight, 3, 0), 0, 2);
}

static NodeId map_image(const Expansion *e, int tile, NodeId image, const Shape *response) {
    const Size *side = number(e, tile + WINOGRAD_TAPS - 1);
    Shape mapped = {6, {response->dims[0], NULL, NULL, side, side, shape_of(e, image).dims[1]}};
    image = channels_last(e, image);
    for (int d = 1; d <= 2; d++) {
        mapped.dims[d] = size_chunks(response->dims[d + 1], tile);
        const Size *reach = size_plus(size_times(mapped.dims[d], tile), WINOGRAD_TAPS - 1);
        image = pad(e, image, d, number(e, e->is.padding[d - 1]), reach);
    }
    return map_tiles(e, WINOGRAD_OF_IMAGE, tile, image, mapped);
}

static NodeId winograd(const Expansion *e, int tile, NodeId image, NodeId weight,
                       const Shape *response) {
    const Size *filters = size_round_up(response->dims[1], panel_filters(e->target, TJ_F32));
    NodeId squares = map_image(e, tile, image, response);
    Shape shape = shape_of(e, squares);
    shape.dims[5] = filters;

    int64_t places = shape.dims[3]->constant * shape.dims[4]->constant;
    Convolution by_place = {.stride = {1, 1}, .dilation = {1, 1}, .groups = places};
    Shape joined = {4, {shape.dims[0], shape.dims[1], shape.dims[2], size_times(filters, places)}};
    NodeId products = packed_conv(e, merge(e, squares, 3, 3), map_weight(e, tile, weight, filters),
                                  by_place, joined);
    products = view(e, OP_RESHAPE, products, shape);
    products = slice(e, products, 5, number(e, 0), response->dims[1], 1);
    return map_tiles(e, WINOGRAD_OF_PRODUCTS, tile, products, with_channels_last(*response));
}

/* ---- The choice. */

static bool admits_winograd(const Expansion *e, NodeId weight, const Shape *response) {
    bool admits =
        e->rank == 4 && e->is.groups == 1 && graph_node(e->graph, weight)->dtype == TJ_F32;
    for (int d = 0; admits && d < 2; d++) {
        admits = fixed_size(e, weight, d) >= LEAST_BLOCK_CHANNELS && e->is.stride[d] == 1 &&
                 e->is.dilation[d] == 1 && response->dims[FIRST_SPATIAL_DIM + d]->example > 1 &&
                 fixed_size(e, weight, FIRST_SPATIAL_DIM + d) == WINOGRAD_TAPS;
    }
    return admits;
}

/* A tile that is too large for a run's batch loses much more than one that is too small. */
static int64_t cautious_batch(const Size *batch) {
    return max_i64(batch->kind == SIZE_CONSTANT ? batch->constant : batch->example / 4, 1);
}

/* About the cycles that a core takes for the example, where a tile of 1 is the direct form. Larger
 * tiles multiply less, but have larger weights to fetch from memory, and squares to pass on. */
static double estimate_cycles(const Expansion *e, int tile, NodeId weight, const Shape *response) {
    const double cycles_per_weight = 1;
    const double cycles_per_square_element = 1;
    double side = tile + WINOGRAD_TAPS - 1;
    double filters = (double)fixed_size(e, weight, 0);
    double channels = (double)fixed_size(e, weight, 1);
    double tiles = (double)cautious_batch(response->dims[0]) *
                   (double)size_chunks(response->dims[2], tile)->example *
                   (double)size_chunks(response->dims[3], tile)->example;
    double products_per_cycle = panel_filters(e->target, TJ_F32);
    double weights = side * side * filters * channels;
    double passed_on = tile == 1 ? 0 : side * side * tiles * (filters + channels);
    return weights * (tiles / products_per_cycle + cycles_per_weight) +
           passed_on * cycles_per_square_element;
}

static int choose_tile(const Expansion *e, NodeId weight, const Shape *response) {
    int best = 1;
    for (int tile = 2; tile <= 4 && admits_winograd(e, weight, response); tile *= 2) {
        if (estimate_cycles(e, tile, weight, response) <
            estimate_cycles(e, best, weight, response)) {
            best = tile;
        }
    }
    return best;
}

static bool suits_panels(const Expansion *e, NodeId weight, const Shape *response) {
    enum {
        LEAST_FILTERS = 4 /* of a group, and of a panel */
    };
    bool fills_panels = fixed_size(e, weight, 0) / e->is.groups >= LEAST_FILTERS &&
                        panel_width(e, weight, e->is.groups) >= LEAST_FILTERS;
    Shape positions = shape_without(response, BIT(1));
    return fills_panels && fixed_size(e, weight, 1) > 0 && !shape_is_empty(response) &&
           !size_is(shape_numel(e->graph->sizes, &positions), 1);
}

NodeId try_packed_convolution(const Expansion *e, NodeId image, NodeId weight,
                              const Shape *response) {
    if (!node_is_frozen(graph_node(e->graph, weight)) ||
        graph_node(e->graph, image)->fixity != FIXITY_NONE || !suits_panels(e, weight, response)) {
        return NO_NODE;
    }
    /* The result may have been given a symbol that a guard ties to the weight's size. */
    Shape shape = *response;
    shape.dims[1] = shape_of(e, weight).dims[0];
    int tile = choose_tile(e, weight, &shape);
    NodeId result =
        tile == 1 ? direct(e, image, weight, &shape) : winograd(e, tile, image, weight, &shape);
    return view(e, OP_RESHAPE, move_dim(e, result, e->rank - 1, 1), *response);
}

/* ---- The weight's gradient. */

/* The alternative copies the image once for each tap, and this the response and the result. */
static bool gradient_suits_panels(const Expansion *e, ConvolutionShapes shapes, int width) {
    enum {
        LEAST_ROWS = 64
    };
    SizePool *sizes = e->graph->sizes;
    Shape taps = shape_without(shapes.weight, BIT(0) | BIT(1));
    Shape positions = shape_without(shapes.response, BIT(0) | BIT(1));
    int64_t tap_count = shape_numel(sizes, &taps)->example;
    int64_t position_count = shape_numel(sizes, &positions)->example;
    int64_t filters = shapes.weight->dims[0]->example;
    return e->is.groups == 1 && tap_count > 1 && position_count > 1 && 2 * filters >= width &&
           tap_count * shapes.weight->dims[1]->example >= LEAST_ROWS &&
           position_count * shapes.response->dims[0]->example >= 2 * filters;
}

/* It convolves the image by the response. The batch becomes the blocks of channels, the channels
 * become the batch, and stride and dilation change places. */
NodeId try_packed_weight_gradient(const Expansion *e, NodeId image, NodeId response,
                                  ConvolutionShapes shapes) {
    int width = panel_filters(e->target, graph_node(e->graph, image)->dtype);
    if (!gradient_suits_panels(e, shapes, width) ||
        graph_node(e->graph, image)->fixity != FIXITY_NONE) {
        return NO_NODE;
    }
    int last = e->rank - 1;
    image = move_dim(e, pad_image(e, image), 0, last);
    response = move_dim(e, response, 1, 0);
    response = split(e, response, last, shape_of(e, response).dims[last], number(e, 1));

    Convolution is = {.groups = 1};
    memcpy(is.stride, e->is.dilation, sizeof is.stride);
    memcpy(is.dilation, e->is.stride, sizeof is.dilation);
    Shape shape = shape_without(shapes.weight, BIT(0));
    shape.dims[shape.rank++] = shapes.weight->dims[0];
    Node node = {.op = OP_PACKED_CONV, .shape = &shape, .convolution = &is};
    NodeId result = apply(e, node, image, cut_into_panels(e, response, width));
    /* Its readers have the weight's order, and should keep it. */
    return apply(e, (Node){.op = OP_CLONE}, move_dim(e, result, last, 0), NO_NODE);
}
