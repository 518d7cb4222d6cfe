/* Resize, one dimension at a time: each output is a weighted sum of inputs around a coordinate. */
#include "formats/onnx/importers/importers.h"

#define TRANSFORMATION "coordinate_transformation_mode"

typedef struct {
    int dim;
    tj_size from;
    tj_size to;
    double scale; /* 0 if it follows from the two sizes */
    double crop_start;
    double crop_end;
} Stretch;

/* A float such as 0.7 stands for a plain fraction, which is what 10 * 0.7 is to be rounded from. */
static tj_size scaled_size(tj_size size, double scale) {
    REQUIRE(scale > 0 && scale < 0x1p24, "the scale %g is out of range", scale);
    int64_t divisor = 1;
    while (divisor < 0x10000000 &&
           (float)(round(scale * (double)divisor) / (double)divisor) != (float)scale) {
        divisor = divisor < 1024 ? divisor + 1 : divisor * 2;
    }
    return tj_size_div(tj_size_mul(size, llround(scale * (double)divisor)), divisor);
}

static bool has_elements(const OnnxNode *node, int index) {
    return has_input_at(node, index) && !size_is_number(tj_numel(input_at(node, index)), 0);
}

static void keep_aspect_ratio(const OnnxNode *node, Stretch *stretches, int count) {
    bool fits_inside = attribute_is(node, "keep_aspect_ratio_policy", "not_larger");
    if (!fits_inside && !attribute_is(node, "keep_aspect_ratio_policy", "not_smaller")) {
        return;
    }
    double scale = NAN;
    for (int i = 0; i < count; i++) {
        double own =
            (double)fixed_size(node, stretches[i].to) / (double)fixed_size(node, stretches[i].from);
        scale = fits_inside ? fmin(scale, own) : fmax(scale, own);
    }
    REQUIRE(scale > 0 && scale < 0x1p24, "the scale %g is out of range", scale);
    for (int i = 0; i < count; i++) {
        stretches[i].scale = scale;
        stretches[i].to = tj_size_of(llround(scale * (double)stretches[i].from.value));
    }
}

/* Before opset 11 the scales come second, or are an attribute. */
static OnnxReals scales_of(const OnnxNode *node) {
    int index = node->opset < 11 ? 1 : 2;
    return has_elements(node, index) ? reals_in(node, input_at(node, index))
                                     : floats_attribute(node, "scales");
}

static int read_stretches(const OnnxNode *node, Stretch *stretches) {
    tj_tensor *x = input_at(node, 0);
    tj_dims axes = axes_within(ints_attribute(node, "axes"), tj_rank(x));
    OnnxReals scales = scales_of(node);
    OnnxSizes sizes = has_elements(node, 3) ? sizes_in(node, input_at(node, 3)) : (OnnxSizes){0};
    REQUIRE(scales.is_given != sizes.is_given && scales.count + sizes.count == axes.count,
            "it needs either a scale or a size for each of %d axes", axes.count);
    bool crops = attribute_is(node, TRANSFORMATION, "tf_crop_and_resize");
    OnnxReals crop = crops ? reals_in(node, input_at(node, 1)) : (OnnxReals){0};
    REQUIRE(!crops || crop.count == 2 * axes.count, "its roi must have two numbers for each axis");
    for (int i = 0; i < axes.count; i++) {
        Stretch *stretch = &stretches[i];
        *stretch = (Stretch){.dim = axes.dims[i], .from = tj_dim(x, axes.dims[i])};
        stretch->scale = scales.is_given ? scales.items[i] : 0;
        stretch->to = scales.is_given ? scaled_size(stretch->from, stretch->scale) : sizes.items[i];
        stretch->crop_start = crops ? crop.items[i] : 0;
        stretch->crop_end = crops ? crop.items[axes.count + i] : 1;
    }
    if (sizes.is_given) {
        keep_aspect_ratio(node, stretches, axes.count);
    }
    return axes.count;
}

/* Where in the input each output lies. A length from a scale may have a fraction. */
static tj_tensor *coordinates_of(const OnnxNode *node, const Stretch *stretch, tj_dtype dtype) {
    tj_tensor *from = tj_full(TJ_SCALAR_SHAPE, stretch->from, typed(dtype));
    tj_tensor *whole = tj_full(TJ_SCALAR_SHAPE, stretch->to, typed(dtype));
    tj_tensor *to = stretch->scale ? tj_mul(from, stretch->scale) : whole;
    tj_tensor *scale = stretch->scale ? tj_number_float(stretch->scale) : tj_div(to, from);
    tj_tensor *outputs = tj_arange(0, stretch->to, 1, typed(dtype));
    if (node->opset < 11 || attribute_is(node, TRANSFORMATION, "asymmetric")) {
        return tj_div(outputs, scale);
    }
    bool crops = attribute_is(node, TRANSFORMATION, "tf_crop_and_resize");
    if (crops || attribute_is(node, TRANSFORMATION, "align_corners")) {
        tj_tensor *span = tj_mul(tj_sub(from, 1), stretch->crop_end - stretch->crop_start);
        tj_tensor *spread = tj_div(tj_mul(outputs, span), tj_sub(to, 1));
        spread = tj_where(tj_gt(to, 1), spread, tj_mul(span, crops ? 0.5 : 0.0));
        return tj_add(spread, tj_mul(tj_sub(from, 1), stretch->crop_start));
    }
    tj_tensor *centres = tj_sub(tj_div(tj_add(outputs, 0.5), scale), 0.5);
    if (attribute_is(node, TRANSFORMATION, "half_pixel_symmetric")) {
        return tj_add(centres, tj_mul(tj_div(from, 2), tj_sub(1, tj_div(whole, to))));
    }
    return attribute_is(node, TRANSFORMATION, "pytorch_half_pixel")
               ? tj_where(tj_gt(whole, 1), centres, 0)
               : centres;
}

static tj_tensor *take_clamped(tj_tensor *x, const Stretch *stretch, tj_tensor *positions) {
    tj_tensor *indices = tj_clamp(tj_cast(positions, TJ_I64), 0, tj_size_sub(stretch->from, 1));
    return tj_index_select(x, stretch->dim, indices);
}

static tj_tensor *nearest_positions(const OnnxNode *node, const Stretch *stretch,
                                    tj_tensor *coordinates) {
    bool is_old = node->opset < 11;
    if (is_old ? stretch->scale < 1 : attribute_is(node, "nearest_mode", "ceil")) {
        return tj_ceil(coordinates);
    }
    if (is_old || attribute_is(node, "nearest_mode", "floor")) {
        return tj_floor(coordinates);
    }
    return attribute_is(node, "nearest_mode", "round_prefer_ceil")
               ? tj_floor(tj_add(coordinates, 0.5))
               : tj_ceil(tj_sub(coordinates, 0.5));
}

/* Antialiasing widens the filter by as much as the dimension shrinks. */
static double filter_scale(const OnnxNode *node, const Stretch *stretch) {
    if (!flag_attribute(node, "antialias", false)) {
        return 1;
    }
    double scale = stretch->scale;
    if (scale == 0) {
        scale = (double)fixed_size(node, stretch->to) / (double)fixed_size(node, stretch->from);
    }
    if (scale < 4.0 / MAX_UNROLLED_STEPS) {
        abandon(TJ_UNSUPPORTED, "antialiasing at a scale of %g is not supported", scale);
    }
    return fmin(scale, 1);
}

static tj_tensor *filter(const OnnxNode *node, tj_tensor *x, const Stretch *stretch,
                         tj_tensor *coordinates) {
    bool is_cubic = attribute_is(node, "mode", "cubic");
    bool excludes_outside = flag_attribute(node, "exclude_outside", false);
    double scale = filter_scale(node, stretch);
    int reach = (int)ceil((is_cubic ? 2 : 1) / scale);
    tj_tensor *sum = NULL;
    tj_tensor *total = NULL;
    for (int tap = 1 - reach; tap <= reach; tap++) {
        tj_tensor *positions = tj_add(tj_floor(coordinates), tap);
        tj_tensor *distances = tj_mul(tj_abs(tj_sub(positions, coordinates)), scale);
        tj_tensor *weights =
            is_cubic ? cubic_weights(distances, float_attribute(node, "cubic_coeff_a", -0.75))
                     : tj_relu(tj_sub(1, distances));
        if (excludes_outside) {
            weights = tj_where(is_position_in(positions, stretch->from), weights, 0);
        }
        weights = laid_along(weights, stretch->dim, tj_rank(x));
        sum = add_to(sum, tj_mul(take_clamped(x, stretch, positions), weights));
        total = add_to(total, weights);
    }
    return excludes_outside || scale < 1 ? tj_div(sum, total) : sum;
}

static tj_tensor *apply_stretch(const OnnxNode *node, tj_tensor *x, const Stretch *stretch) {
    tj_dtype dtype = type_of(x) == TJ_F64 ? TJ_F64 : TJ_F32;
    tj_tensor *coordinates = coordinates_of(node, stretch, dtype);
    bool is_nearest = !has_attribute(node, "mode") || attribute_is(node, "mode", "nearest");
    tj_tensor *y = is_nearest
                       ? take_clamped(x, stretch, nearest_positions(node, stretch, coordinates))
                       : filter(node, tj_cast(x, dtype), stretch, coordinates);
    if (attribute_is(node, TRANSFORMATION, "tf_crop_and_resize")) {
        tj_tensor *is_inside =
            laid_along(is_position_in(coordinates, stretch->from), stretch->dim, tj_rank(x));
        y = cast_like(tj_where(is_inside, y, float_attribute(node, "extrapolation_value", 0)), y);
    }
    return checked(y);
}

static bool changes_nothing(const Stretch *stretch) {
    return sizes_are_same(stretch->from, stretch->to) &&
           (stretch->scale == 0 || stretch->scale == 1) && stretch->crop_start == 0 &&
           stretch->crop_end == 1;
}

static tj_tensor *resize(OnnxNode *node) {
    Stretch stretches[TJ_MAX_RANK] = {0};
    int count = read_stretches(node, stretches);
    tj_tensor *x = input_at(node, 0);
    tj_tensor *y = x;
    for (int i = count - 1; i >= 0; i--) {
        y = changes_nothing(&stretches[i]) ? y : apply_stretch(node, y, &stretches[i]);
    }
    if (!dtype_is_float(type_of(x)) && dtype_is_float(type_of(y))) {
        y = tj_clamp(tj_round(y), dtype_lowest(type_of(x)), dtype_highest(type_of(x)));
    }
    return cast_like(y, x);
}

const Importer RESIZE_IMPORTERS[] = {
    {"Resize", resize, 4,
     .attributes = "antialias axes cubic_coeff_a exclude_outside extrapolation_value "
                   "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
                   "mode=nearest|linear|cubic "
                   "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil " TRANSFORMATION
                   "=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
                   "tf_crop_and_resize"},
    {"Upsample", resize, 2, "mode=nearest|linear scales", .since = 7},
    {0},
};
