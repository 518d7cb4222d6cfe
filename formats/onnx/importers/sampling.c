/* Sampling an image at coordinates from -1 to 1. A coordinate lists its last dimension first. */
#include "formats/onnx/importers/importers.h"

enum {
    MAX_GRID_RANK = 3
};

/* The positions along one dimension that a sample is mixed from. */
typedef struct {
    int count;
    tj_tensor *indices[4];
    tj_tensor *weights[4];
} Taps;

static bool aligns_corners(const OnnxNode *node) {
    return flag_attribute(node, "align_corners", false);
}

static tj_tensor *in_pixels(const OnnxNode *node, tj_tensor *coordinates, tj_size size) {
    tj_tensor *fraction = tj_div(tj_add(coordinates, 1), 2);
    return aligns_corners(node) ? tj_mul(fraction, tj_size_sub(size, 1))
                                : tj_sub(tj_mul(fraction, size), 0.5);
}

static tj_tensor *brought_inside(const OnnxNode *node, tj_tensor *pixels, tj_size size) {
    if (attribute_is(node, "padding_mode", "reflection")) {
        double margin = aligns_corners(node) ? 0 : 0.5;
        tj_size span = tj_size_max(aligns_corners(node) ? tj_size_sub(size, 1) : size, 1);
        tj_tensor *phase = tj_remainder(tj_add(pixels, margin), tj_size_mul(span, 2));
        pixels = tj_sub(tj_sub(span, tj_abs(tj_sub(phase, span))), margin);
    }
    return tj_clamp(pixels, 0, tj_size_sub(size, 1));
}

static Taps taps_of(const OnnxNode *node, tj_tensor *coordinates, tj_size size) {
    bool is_nearest = attribute_is(node, "mode", "nearest");
    bool is_cubic = attribute_is(node, "mode", "cubic") || attribute_is(node, "mode", "bicubic");
    bool has_zeros =
        !has_attribute(node, "padding_mode") || attribute_is(node, "padding_mode", "zeros");
    tj_tensor *pixels = in_pixels(node, coordinates, size);
    pixels = has_zeros || is_cubic ? pixels : brought_inside(node, pixels, size);
    tj_tensor *first = is_nearest ? tj_round(pixels) : tj_sub(tj_floor(pixels), (int)is_cubic);
    Taps taps = {.count = is_nearest ? 1 : is_cubic ? 4 : 2};
    for (int i = 0; i < taps.count; i++) {
        tj_tensor *positions = tj_add(first, i);
        tj_tensor *distances = tj_abs(tj_sub(positions, pixels));
        tj_tensor *weights = is_nearest ? tj_ones_like(pixels)
                             : is_cubic ? cubic_weights(distances, -0.75)
                                        : tj_sub(1, distances);
        taps.indices[i] = tj_cast(brought_inside(node, positions, size), TJ_I64);
        taps.weights[i] =
            has_zeros ? tj_where(is_position_in(positions, size), weights, 0) : weights;
    }
    return taps;
}

/* `corner` picks a tap along each dimension, as its digits. */
static tj_tensor *weighted_corner(tj_tensor *x, const Taps *taps, int rank, int corner) {
    tj_tensor *indices = tj_number_int(0);
    tj_tensor *weights = tj_number_int(1);
    for (int d = 0; d < rank; d++) {
        int tap = corner % taps[d].count;
        corner /= taps[d].count;
        indices = tj_add(tj_mul(indices, tj_dim(x, 2 + d)), taps[d].indices[tap]);
        weights = tj_mul(weights, taps[d].weights[tap]);
    }
    indices = tj_expand(indices, TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1), -1));
    return tj_mul(tj_gather(tj_flatten(x, 2, -1), 2, indices), weights);
}

static tj_tensor *grid_sample(OnnxNode *node) {
    tj_tensor *x = ranked_input(node, 0, 3);
    tj_shape grid_shape = checked_shape(input_at(node, 1));
    int rank = tj_rank(x) - 2;
    if (rank > MAX_GRID_RANK) {
        abandon(TJ_UNSUPPORTED, "more than %d spatial dimensions are not supported", MAX_GRID_RANK);
    }
    REQUIRE(grid_shape.rank == tj_rank(x), "its grid must have the rank of its input");
    tj_size count = product_of_sizes(&grid_shape, 1, rank + 1);
    tj_tensor *grid =
        tj_reshape(widened(input_at(node, 1)), TJ_SHAPE(tj_dim(x, 0), 1, count, rank));
    Taps taps[MAX_GRID_RANK] = {0};
    int corners = 1;
    for (int d = 0; d < rank; d++) {
        taps[d] = taps_of(node, tj_select(grid, 3, rank - 1 - d), tj_dim(x, 2 + d));
        corners *= taps[d].count;
    }
    tj_tensor *y = NULL;
    for (int corner = 0; corner < corners; corner++) {
        y = add_to(y, weighted_corner(x, taps, rank, corner));
    }
    tj_shape shape = TJ_SHAPE(tj_dim(x, 0), tj_dim(x, 1));
    append_sizes(&shape, &grid_shape, 1, rank + 1);
    return tj_reshape(cast_like(y, x), shape);
}

static tj_tensor *even_coordinates(const OnnxNode *node, tj_size size, tj_dtype dtype) {
    tj_tensor *doubled = tj_mul(tj_arange(0, size, 1, typed(dtype)), 2);
    return tj_sub(aligns_corners(node) ? tj_div(doubled, tj_size_max(tj_size_sub(size, 1), 1))
                                       : tj_div(tj_add(doubled, 1), size),
                  1);
}

static tj_tensor *affine_grid(OnnxNode *node) {
    tj_tensor *theta = widened(ranked_input(node, 0, 3));
    tj_shape size = shape_in(node, input_at(node, 1));
    int rank = size.rank - 2;
    REQUIRE(rank == 2 || rank == 3, "its size must have 4 or 5 numbers");
    for (int d = 0; d < rank; d++) {
        theta = tj_unsqueeze(theta, 1);
    }
    tj_tensor *grid = tj_select(theta, -1, rank);
    for (int d = 0; d < rank; d++) {
        tj_tensor *along = even_coordinates(node, size.dims[2 + d], type_of(theta));
        grid = tj_add(
            grid, tj_mul(tj_select(theta, -1, rank - 1 - d), laid_along(along, 1 + d, rank + 2)));
    }
    return cast_like(grid, input_at(node, 0));
}

const Importer SAMPLING_IMPORTERS[] = {
    {"AffineGrid", affine_grid, 2, .attributes = "align_corners"},
    {"GridSample", grid_sample, 2,
     .attributes = "align_corners mode=linear|bilinear|nearest|cubic|bicubic "
                   "padding_mode=zeros|border|reflection"},
    {0},
};
