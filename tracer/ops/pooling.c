/* Pooling is a reduction over the taps of windows, which come first in their shape. */
#include <inttypes.h>
#include <math.h>

#include "tracer/ops/spatial.h"

NodeId windows(NodeId x, int dim, const Size *taps, const Size *count, int64_t step,
               int64_t dilation) {
    Shape shape = shape_of(x);
    shape.dims[dim] = count;
    shape = shape_with_one(taps->pool, &shape, 0);
    shape.dims[0] = taps;
    Node node = {.op = OP_WINDOWS, .args = &x, .arg_count = 1, .shape = &shape, .dim = dim};
    node.step = step;
    node.size = number_as_size(dilation);
    return emit(node);
}

/* A pooling to `shape`. With no geometry it is adaptive. */
typedef struct {
    Shape shape;
    const Geometry *geometry;
} Pooling;

static uint32_t taps_of(const Pooling *pooling) {
    return BIT(pooling->shape.rank - FIRST_SPATIAL_DIM) - 1;
}

/* ---- Windows of one size. */

static const Size *count_windows(const Arguments *in, const Geometry *geometry, int i) {
    bool ceil_mode = in->call->is.ints[0];
    int64_t stride = geometry->stride[i];
    const Size *length = size_at(in->x, i - (int)geometry->count);
    const Size *span = window_span(number_as_size(geometry->kernel[i]), geometry->dilation[i]);
    const Size *padded = size_plus(length, geometry->before[i] + geometry->after[i]);
    const Size *count = window_count(size_plus(padded, ceil_mode ? stride - 1 : 0), span, stride);
    /* No window may start in the padding at the end. */
    if (ceil_mode && geometry->after[i] + stride > span->constant) {
        count = size_min(count, size_chunks(size_plus(length, geometry->before[i]), stride));
    }
    if (!assume_at_least(count, 1)) {
        abandon(TJ_INVALID, "a window of %" PRId64 " does not fit a padded input of shape %s",
                span->constant, describe(in->x));
    }
    return count;
}

static Pooling fixed_pooling(const Arguments *in, NodeId x, const Geometry *geometry) {
    Pooling pooling = {shape_of(x), geometry};
    for (int i = 0; i < geometry->count; i++) {
        pooling.shape.dims[FIRST_SPATIAL_DIM + i] = count_windows(in, geometry, i);
    }
    return pooling;
}

static NodeId fixed_windows(const Pooling *pooling, NodeId x, NodeId fill) {
    const Geometry *geometry = pooling->geometry;
    const Size *const *counts = &pooling->shape.dims[FIRST_SPATIAL_DIM];
    for (int i = 0; i < geometry->count; i++) {
        const Size *span = window_span(number_as_size(geometry->kernel[i]), geometry->dilation[i]);
        const Size *reach =
            size_add(size_times(size_plus(counts[i], -1), geometry->stride[i]), span);
        if (geometry->before[i] > 0 || !size_proves_le(reach, size_at(x, FIRST_SPATIAL_DIM + i))) {
            x = pad(x, FIRST_SPATIAL_DIM + i, number_as_size(geometry->before[i]), reach, fill);
        }
    }
    /* Each set of taps moves the next dimension to be pooled into the same place. */
    for (int i = (int)geometry->count - 1; i >= 0; i--) {
        x = windows(x, pooling->shape.rank - 1, number_as_size(geometry->kernel[i]), counts[i],
                    geometry->stride[i], geometry->dilation[i]);
    }
    return x;
}

/* How many of each window's taps count towards its mean. */
static NodeId count_fixed_taps(const Arguments *in, const Pooling *pooling, NodeId x, int i) {
    const Geometry *geometry = pooling->geometry;
    bool ceil_mode = in->call->is.ints[0];
    bool includes_padding = in->call->is.ints[1];
    int dim = FIRST_SPATIAL_DIM + i;
    if (!ceil_mode && (includes_padding || geometry->before[i] + geometry->after[i] == 0)) {
        return integer(TJ_I64, geometry->kernel[i]);
    }
    NodeId start = with_number(OP_MUL, positions_along(x, dim, pooling->shape.dims[dim]),
                               (double)geometry->stride[i]);
    const Size *limit = size_plus(size_at(x, dim), geometry->before[i] +
                                                       (includes_padding ? geometry->after[i] : 0));
    NodeId end = with_size(OP_MIN, with_number(OP_ADD, start, (double)geometry->kernel[i]), limit);
    return binary(OP_SUB, end,
                  includes_padding ? start
                                   : with_number(OP_MAX, start, (double)geometry->before[i]));
}

/* ---- Adaptive windows. Window i of m over n elements is [floor(i n / m), ceil((i + 1) n / m)). */

static Pooling adaptive_pooling(const Arguments *in, NodeId x) {
    Pooling pooling = {shape_of(x), NULL};
    int count = rank_of(x) - FIRST_SPATIAL_DIM;
    for (int i = 0; i < count; i++) {
        const Size *size = output_size_at(in, i, count, 0);
        /* An eager op is simply traced again if this guard fails. */
        bool is_global = current_trace()->is_eager && decide(size, RELATION_EQ, number_as_size(1));
        pooling.shape.dims[FIRST_SPATIAL_DIM + i] = is_global ? number_as_size(1) : size;
    }
    return pooling;
}

typedef struct {
    NodeId start;
    NodeId end;
} Bounds;

static Bounds adaptive_bounds(NodeId x, int dim, const Size *count) {
    const Size *length = size_at(x, dim);
    const Size *divisor = size_at_least(count, 1);
    NodeId scaled = with_size(OP_MUL, positions_along(x, dim, count), length);
    NodeId rounded_up = with_size(OP_ADD, scaled, size_plus(size_add(length, count), -1));
    return (Bounds){with_size(OP_DIV, scaled, divisor), with_size(OP_DIV, rounded_up, divisor)};
}

static NodeId adaptive_windows_along(NodeId x, int dim, const Size *count, NodeId fill) {
    x = unsqueeze(x, 0);
    dim++;
    if (size_is(count, 1)) {
        return transpose(x, 0, dim);
    }
    const Size *length = size_at(x, dim);
    const Size *divisor = size_at_least(count, 1);
    Shape shape = shape_of(x);
    shape.dims[0] =
        size_add(size_ceil_div(length, divisor), size_at_most(size_mod(length, divisor), 1));
    x = expand(x, &shape);
    shape.dims[dim] = count;
    Bounds bounds = adaptive_bounds(x, dim, count);
    NodeId at = binary(OP_ADD, bounds.start, positions_along(x, 0, shape.dims[0]));
    NodeId picked = gather(x, dim, expand(with_size(OP_MIN, at, size_plus(length, -1)), &shape));
    return where(binary(OP_LT, at, bounds.end), picked, fill);
}

static NodeId count_adaptive_taps(NodeId x, int dim, const Size *count) {
    if (size_is(count, 1)) {
        return size_as(TJ_I64, size_at(x, dim));
    }
    Bounds bounds = adaptive_bounds(x, dim, count);
    return binary(OP_SUB, bounds.end, bounds.start);
}

/* ---- Reducing either kind. */

static NodeId windows_of(const Pooling *pooling, NodeId x, NodeId fill) {
    if (pooling->geometry) {
        return fixed_windows(pooling, x, fill);
    }
    int last = pooling->shape.rank - 1;
    for (int d = last; d >= FIRST_SPATIAL_DIM; d--) {
        x = adaptive_windows_along(x, last, pooling->shape.dims[d], fill);
    }
    return x;
}

/* PyTorch averages int64 too, but only over fixed windows. */
static NodeId fixed_average(const Pooling *pooling, NodeId x, NodeId divisor) {
    if (dtype_of(x) != TJ_I64) {
        require_float(x);
    }
    NodeId taps = widen(fixed_windows(pooling, x, constant(dtype_of(x), 0)));
    NodeId sums = drop_dims(reduce(OP_SUM, taps, taps_of(pooling)), taps_of(pooling));
    return cast(binary(OP_DIV, sums, cast(divisor, dtype_of(sums))), dtype_of(x));
}

/* The last dimension is picked from element by element, so it waits until the others have shrunk.
 */
NodeId adaptive_average(NodeId x, const Shape *shape) {
    require_float(x);
    NodeId divisor = integer(TJ_I64, 1);
    NodeId sums = x;
    uint32_t global = 0;
    for (int d = FIRST_SPATIAL_DIM; d < shape->rank; d++) {
        divisor = binary(OP_MUL, divisor, count_adaptive_taps(x, d, shape->dims[d]));
        if (size_is(shape->dims[d], 1)) {
            global |= BIT(d);
        } else {
            NodeId taps =
                adaptive_windows_along(sums, d, shape->dims[d], constant(dtype_of(sums), 0));
            sums = drop_dims(reduce(OP_SUM, widen(taps), BIT(0)), BIT(0));
        }
    }
    sums = reduce(OP_SUM, widen(sums), global);
    return cast(binary(OP_DIV, sums, cast(divisor, dtype_of(sums))), dtype_of(x));
}

/* The taps' row-major positions within a channel. Padding comes after them all. */
static NodeId positions_of_taps(const Pooling *pooling, NodeId x) {
    Shape channel = shape_of(x);
    channel.dims[0] = channel.dims[1] = number_as_size(1);
    NodeId positions = iota(shape_numel(current_trace()->graph->sizes, &channel), device_of(x));
    return windows_of(pooling, reshape(positions, &channel), integer(TJ_I64, INT64_MAX));
}

/* As in PyTorch, the first of the maxima, or else the last NaN. */
static NodeId position_of_maximum(NodeId taps, NodeId maximum, NodeId positions, uint32_t dims) {
    NodeId key = where(binary(OP_EQ, taps, maximum), positions, integer(TJ_I64, INT64_MAX));
    key = where(binary(OP_NE, taps, taps), unary(OP_NOT, positions), key);
    key = reduce(OP_AMIN, key, dims);
    return binary(OP_MAX, key, unary(OP_NOT, key));
}

static NodeId with_channels_flat(NodeId x) {
    Shape shape = shape_of(x);
    const Size *count = count_reduced(x, ~(BIT(FIRST_SPATIAL_DIM) - 1));
    return reshape(x, &(Shape){3, {shape.dims[0], shape.dims[1], count}});
}

/* A dilated window may hold nothing but padding. It then picks nothing. */
static NodeId pick_in_channels(NodeId x, NodeId positions) {
    Shape shape = shape_of(positions);
    NodeId is_padding = binary(OP_EQ, positions, integer(TJ_I64, INT64_MAX));
    NodeId index = with_channels_flat(replace_where(is_padding, 0, positions));
    NodeId picked = reshape(gather(with_channels_flat(x), FIRST_SPATIAL_DIM, index), &shape);
    return replace_where(is_padding, 0, picked);
}

static NodeId maximum_or_indices(const Arguments *in, const Pooling *pooling, NodeId x) {
    bool gives_indices = in->call->is.ints[2];
    tj_dtype dtype = dtype_of(x);
    if (dtype == TJ_BOOL) {
        abandon(TJ_INVALID, "does not take bool");
    }
    uint32_t dims = taps_of(pooling);
    NodeId lowest =
        dtype_is_float(dtype) ? constant(dtype, -INFINITY) : integer(dtype, dtype_lowest(dtype));
    NodeId taps = widen(windows_of(pooling, x, lowest));
    NodeId maximum = reduce(OP_AMAX, taps, dims);
    NodeId positions = positions_of_taps(pooling, x);
    NodeId chosen = position_of_maximum(taps, maximum, positions, dims);
    if (gives_indices) {
        return like_input(in, drop_dims(chosen, dims));
    }
    if (!dtype_is_float(dtype)) {
        return like_input(in, drop_dims(maximum, dims));
    }
    /* The gradient of picking is a scatter, which has too few channels to fill a GPU. */
    NodeId carrier =
        device_of(x).type == TJ_CUDA
            ? drop_dims(
                  reduce(OP_SUM, replace_where(binary(OP_NE, positions, chosen), 0, taps), dims),
                  dims)
            : widen(pick_in_channels(x, drop_dims(chosen, dims)));
    return like_input(in, cast(surrogate(drop_dims(maximum, dims), carrier), dtype));
}

NodeId max_pool_body(const Arguments *in) {
    Geometry geometry = geometry_of(in);
    NodeId x = batched_input(in, (int)geometry.count);
    Pooling pooling = fixed_pooling(in, x, &geometry);
    return maximum_or_indices(in, &pooling, x);
}

NodeId avg_pool_body(const Arguments *in) {
    Geometry geometry = geometry_of(in);
    NodeId x = batched_input(in, (int)geometry.count);
    Pooling pooling = fixed_pooling(in, x, &geometry);
    int64_t divisor_override = in->call->is.ints[2];
    NodeId divisor = integer(TJ_I64, divisor_override ? divisor_override : 1);
    for (int i = 0; i < geometry.count && !divisor_override; i++) {
        divisor = binary(OP_MUL, divisor, count_fixed_taps(in, &pooling, x, i));
    }
    return like_input(in, fixed_average(&pooling, x, divisor));
}

NodeId adaptive_max_pool_body(const Arguments *in) {
    NodeId x = batched_input(in, (int)in->call->is.ints[0]);
    Pooling pooling = adaptive_pooling(in, x);
    return maximum_or_indices(in, &pooling, x);
}

NodeId adaptive_avg_pool_body(const Arguments *in) {
    NodeId x = batched_input(in, (int)in->call->is.ints[0]);
    Pooling pooling = adaptive_pooling(in, x);
    return like_input(in, adaptive_average(x, &pooling.shape));
}
