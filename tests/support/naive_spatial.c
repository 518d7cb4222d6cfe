#include "naive_spatial.h"

#include "naive.h"

#include <math.h>

static bool is_inside(const array *a, coordinates place) {
    for (int d = 0; d < a->shape.rank; d++) {
        if (place.at[d] < 0 || place.at[d] >= a->shape.dims[d])
            return false;
    }
    return true;
}

static array *with_bias(array *sums, array *bias, tj_dtype dtype) {
    for (int64_t i = 0; bias && i < sums->count; i++)
        sums->real[i] += bias->real[array_coordinates(sums, i).at[1]];
    return naive_cast(sums, dtype);
}

/* Adds each product of the weight with one of the two tensors to the other. */
static void add_products(array *image, array *weight, array *response, const window_settings *is,
                         bool into_image) {
    int64_t filters = weight->shape.dims[0];
    int64_t per_filter = filters ? weight->count / filters : 0;
    for (int64_t r = 0; r < response->count; r++) {
        coordinates from = array_coordinates(response, r);
        for (int64_t w = from.at[1] * per_filter; w < (from.at[1] + 1) * per_filter; w++) {
            coordinates tap = array_coordinates(weight, w);
            coordinates at = from;
            at.at[1] = from.at[1] / (filters / is->groups) * weight->shape.dims[1] + tap.at[1];
            for (int d = 2; d < image->shape.rank; d++) {
                at.at[d] = from.at[d] * is->stride[d - 2] + tap.at[d] * is->dilation[d - 2] -
                           is->before[d - 2];
            }
            if (!is_inside(image, at))
                continue;
            int64_t i = array_index(image, at);
            if (into_image)
                image->real[i] += weight->real[w] * response->real[r];
            else
                response->real[r] += weight->real[w] * image->real[i];
        }
    }
}

array *naive_conv(array *x, array *weight, array *bias, const window_settings *is) {
    extents shape = x->shape;
    shape.dims[1] = weight->shape.dims[0];
    for (int d = 2, i = 0; d < shape.rank; d++, i++) {
        int64_t span = (weight->shape.dims[d] - 1) * is->dilation[i] + 1;
        shape.dims[d] = (shape.dims[d] + is->before[i] + is->after[i] - span) / is->stride[i] + 1;
    }
    array *sums = array_new(TJ_F64, shape);
    add_products(x, weight, sums, is, false);
    return with_bias(sums, bias, x->dtype);
}

array *naive_conv_transpose(array *x, array *weight, array *bias, const window_settings *is) {
    extents shape = x->shape;
    shape.dims[1] = weight->shape.dims[1] * is->groups;
    for (int d = 2, i = 0; d < shape.rank; d++, i++) {
        int64_t span = (weight->shape.dims[d] - 1) * is->dilation[i] + 1;
        shape.dims[d] = (shape.dims[d] - 1) * is->stride[i] + span + is->output_padding[i] -
                        is->before[i] - is->after[i];
    }
    array *sums = array_new(TJ_F64, shape);
    add_products(sums, weight, x, is, true);
    return with_bias(sums, bias, x->dtype);
}

static extents pooled_shape(const array *x, const window_settings *is) {
    extents shape = x->shape;
    for (int d = 2, i = 0; d < shape.rank; d++, i++) {
        int64_t length = shape.dims[d];
        if (is->adaptive_size[i]) {
            shape.dims[d] = is->adaptive_size[i];
            continue;
        }
        int64_t room = length + is->before[i] + is->after[i] -
                       (int64_t)(is->kernel[i] - 1) * is->dilation[i] - 1;
        int64_t count = (int64_t)(is->ceil_mode ? ceil : floor)((double)room / is->stride[i]) + 1;
        shape.dims[d] =
            count - (is->ceil_mode && (count - 1) * is->stride[i] >= length + is->before[i]);
    }
    return shape;
}

/* The taps of one result: where they start, and an array whose coordinates count them. */
typedef struct {
    coordinates start;
    array taps;
} window;

static window window_at(const array *x, const array *result, int64_t index,
                        const window_settings *is) {
    window w = {array_coordinates(result, index), {.shape = {x->shape.rank, {1, 1}}, .count = 1}};
    for (int d = 2, i = 0; d < x->shape.rank; d++, i++) {
        double length = (double)x->shape.dims[d];
        double position = (double)w.start.at[d];
        if (is->adaptive_size[i]) {
            w.start.at[d] = (int64_t)floor(position * length / is->adaptive_size[i]);
            w.taps.shape.dims[d] =
                (int64_t)ceil((position + 1) * length / is->adaptive_size[i]) - w.start.at[d];
        } else {
            w.start.at[d] = w.start.at[d] * is->stride[i] - is->before[i];
            w.taps.shape.dims[d] = is->kernel[i];
        }
        w.taps.count *= w.taps.shape.dims[d];
    }
    return w;
}

static coordinates place_of_tap(const window *w, int64_t tap, const window_settings *is) {
    coordinates place = w->start;
    coordinates offset = array_coordinates(&w->taps, tap);
    for (int d = 2; d < w->taps.shape.rank; d++)
        place.at[d] += offset.at[d] * is->dilation[d - 2];
    return place;
}

array *naive_max_pool(array *x, const window_settings *is, array **indices) {
    array *result = array_new(x->dtype, pooled_shape(x, is));
    *indices = array_new(TJ_I64, result->shape);
    for (int64_t i = 0; i < result->count; i++) {
        window w = window_at(x, result, i, is);
        int64_t best = -1;
        for (int64_t tap = 0; tap < w.taps.count; tap++) {
            coordinates place = place_of_tap(&w, tap, is);
            int64_t next = is_inside(x, place) ? array_index(x, place) : -1;
            if (next >= 0 && (best < 0 || x->real[next] > x->real[best] || isnan(x->real[next])))
                best = next;
        }
        array_copy_element(result, i, x, best);
        array_set_integer(*indices, i, best % (x->count / x->shape.dims[0] / x->shape.dims[1]));
    }
    return result;
}

static bool counts_towards_mean(const array *x, coordinates place, const window_settings *is) {
    for (int d = 2; d < x->shape.rank; d++) {
        if (place.at[d] >= x->shape.dims[d] + is->after[d - 2])
            return false;
    }
    return is->count_include_pad || is_inside(x, place);
}

array *naive_avg_pool(array *x, const window_settings *is) {
    array *result = array_new(x->dtype, pooled_shape(x, is));
    for (int64_t i = 0; i < result->count; i++) {
        window w = window_at(x, result, i, is);
        double sum = 0;
        int count = 0;
        for (int64_t tap = 0; tap < w.taps.count; tap++) {
            coordinates place = place_of_tap(&w, tap, is);
            sum += is_inside(x, place) ? x->real[array_index(x, place)] : 0;
            count += counts_towards_mean(x, place, is);
        }
        array_set_real(result, i, sum / (is->divisor_override ? is->divisor_override : count));
    }
    return result;
}

static int64_t padded_from(int64_t at, int64_t length, const int *amounts, tj_pad_mode mode) {
    int64_t first = amounts[0] < 0 ? -amounts[0] : 0;
    int64_t period = length - first + (amounts[1] < 0 ? amounts[1] : 0);
    switch (mode) {
    case TJ_PAD_REFLECT:
        return at < 0 ? -at : at >= length ? 2 * (length - 1) - at : at;
    case TJ_PAD_REPLICATE:
        return at < 0 ? 0 : at >= length ? length - 1 : at;
    case TJ_PAD_CIRCULAR:
        return first + (at - first + period) % period;
    default:
        return at;
    }
}

array *naive_pad(array *x, tj_dims amounts, tj_pad_mode mode, array *value) {
    extents shape = x->shape;
    for (int i = 0; i < amounts.count; i++)
        shape.dims[shape.rank - 1 - i / 2] += amounts.dims[i];
    array *result = array_new(x->dtype, shape);
    array *fill = naive_cast(value ? value : naive_int(0), x->dtype);
    for (int64_t i = 0; i < result->count; i++) {
        coordinates place = array_coordinates(result, i);
        for (int pair = 0, d = shape.rank - 1; pair < amounts.count; pair += 2, d--) {
            place.at[d] = padded_from(place.at[d] - amounts.dims[pair], x->shape.dims[d],
                                      &amounts.dims[pair], mode);
        }
        if (is_inside(x, place))
            array_copy_element(result, i, x, array_index(x, place));
        else
            array_copy_element(result, i, fill, 0);
    }
    return result;
}

static double kernel_weight(tj_interpolate_mode mode, double distance) {
    const double a = -0.75;
    double t = fabs(distance);
    if (mode == TJ_INTERPOLATE_LINEAR)
        return fmax(1 - t, 0);
    if (t <= 1)
        return (a + 2) * t * t * t - (a + 3) * t * t + 1;
    return a * (t * t * t - 5 * t * t + 8 * t - 4);
}

static double clamped_element(const array *x, coordinates place, int dim, double position) {
    place.at[dim] = (int64_t)fmin(fmax(position, 0), (double)x->shape.dims[dim] - 1);
    return x->real[array_index(x, place)];
}

static double resampled(const array *x, coordinates place, int dim, double step,
                        tj_interpolate_mode mode, bool align_corners) {
    double at = (double)place.at[dim];
    if (mode == TJ_INTERPOLATE_NEAREST || mode == TJ_INTERPOLATE_NEAREST_EXACT) {
        float centre = (float)at + (mode == TJ_INTERPOLATE_NEAREST ? 0.0F : 0.5F);
        return clamped_element(x, place, dim, floorf(centre * (float)step));
    }
    double source = align_corners ? at * step : (at + 0.5) * step - 0.5;
    double sum = 0;
    for (int offset = -1; offset <= 2; offset++) {
        double position = floor(source) + offset;
        sum += kernel_weight(mode, position - source) * clamped_element(x, place, dim, position);
    }
    return sum;
}

array *naive_interpolate(array *x, extents shape, const double *factors, tj_interpolate_mode mode,
                         bool align_corners) {
    tj_dtype dtype = x->dtype;
    for (int d = 2; d < shape.rank; d++) {
        double from = (double)x->shape.dims[d];
        double to = (double)shape.dims[d];
        double step = align_corners ? (from - 1) / fmax(to - 1, 1)
                      : factors     ? 1 / factors[d - 2]
                                    : from / to;
        if (mode == TJ_INTERPOLATE_LINEAR && from == to)
            continue;
        extents resized = x->shape;
        resized.dims[d] = shape.dims[d];
        array *result = array_new(TJ_F64, resized);
        for (int64_t i = 0; i < result->count; i++)
            result->real[i] =
                resampled(x, array_coordinates(result, i), d, step, mode, align_corners);
        x = result;
    }
    return naive_cast(x, dtype);
}
