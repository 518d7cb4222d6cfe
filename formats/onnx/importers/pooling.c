/* Pooling. What PyTorch's ops do not take, such as wide padding or a dilated average, is padded
 * here first. */
#include "formats/onnx/importers/window.h"

typedef tj_tensor *MaxPool(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                           tj_dims dilation, bool ceil_mode);
typedef tj_status MaxPoolWithIndices(tj_tensor *x, tj_dims kernel_size, tj_dims stride,
                                     tj_dims padding, tj_dims dilation, bool ceil_mode,
                                     tj_tensor **values, tj_tensor **indices);

static bool rounds_up(const OnnxNode *node, const OnnxWindow *window) {
    return flag_attribute(node, "ceil_mode", false) && !window->pads_itself &&
           !attribute_is(node, "auto_pad", "VALID");
}

static bool has_narrow_padding(const OnnxWindow *window, tj_dims *padding) {
    bool is_narrow = window_fixed_padding(window, padding);
    for (int i = 0; i < padding->count && is_narrow; i++) {
        is_narrow = padding->dims[i] <= window->kernel.dims[i % window->rank] / 2;
    }
    return is_narrow;
}

/* No window starts in the padding after the input, if it is only there by rounding up. */
static tj_size count_windows(const OnnxNode *node, const OnnxWindow *window, int dim) {
    tj_size stride = tj_size_of(window->stride.dims[dim]);
    tj_size reach = tj_size_add(tj_dim(input_at(node, 0), 2 + dim), window->before[dim]);
    tj_size room = tj_size_sub(tj_size_add(reach, window->after[dim]), window_extent(window, dim));
    if (!rounds_up(node, window)) {
        return tj_size_add(tj_size_div(room, stride), 1);
    }
    return tj_size_min(tj_size_add(size_divided_up(room, stride), 1),
                       size_divided_up(reach, stride));
}

/* The window, padded to end just where its last position does. */
static OnnxWindow fitted(const OnnxNode *node, const OnnxWindow *window) {
    OnnxWindow fit = *window;
    for (int d = 0; d < window->rank; d++) {
        tj_size last = tj_size_sub(count_windows(node, window, d), 1);
        tj_size end =
            tj_size_add(tj_size_mul(last, window->stride.dims[d]), window_extent(window, d));
        fit.after[d] =
            tj_size_sub(end, tj_size_add(tj_dim(input_at(node, 0), 2 + d), window->before[d]));
    }
    return fit;
}

/* ONNX's indices run over the whole tensor, and may be column-major within a channel. */
static tj_tensor *global_indices(const OnnxNode *node, tj_tensor *indices) {
    tj_shape shape = checked_shape(input_at(node, 0));
    if (flag_attribute(node, "storage_order", false)) {
        tj_tensor *rest = indices;
        indices = tj_zeros_like(indices);
        for (int d = shape.rank - 1; d >= 2; d--) {
            indices = tj_add(tj_mul(indices, shape.dims[d]), tj_remainder(rest, shape.dims[d]));
            rest = tj_floor_divide(rest, shape.dims[d]);
        }
    }
    tj_tensor *batches = counting_along(shape.dims[0], 0, shape.rank, TJ_I64);
    tj_tensor *channels = tj_add(tj_mul(batches, shape.dims[1]),
                                 counting_along(shape.dims[1], 1, shape.rank, TJ_I64));
    return tj_add(indices, tj_mul(channels, product_of_sizes(&shape, 2, shape.rank)));
}

static tj_tensor *max_pool(OnnxNode *node) {
    static MaxPool *const BY_RANK[] = {tj_max_pool1d, tj_max_pool2d, tj_max_pool3d};
    static MaxPoolWithIndices *const WITH_INDICES[] = {
        tj_max_pool1d_with_indices, tj_max_pool2d_with_indices, tj_max_pool3d_with_indices};
    tj_tensor *x = input_at(node, 0);
    OnnxWindow window = window_of(node, x, TJ_NONE);
    MaxPool *op = BY_RANK[window.rank - 1];
    tj_dims padding;
    if (!has_narrow_padding(&window, &padding)) {
        OnnxWindow fit = fitted(node, &window);
        tj_tensor *least = dtype_is_float(type_of(x)) ? tj_number_float(-INFINITY)
                                                      : tj_number_int(dtype_lowest(type_of(x)));
        return op(window_pad(&fit, x, least), fit.kernel, fit.stride, TJ_DIMS(0), fit.dilation,
                  false);
    }
    bool ceil_mode = rounds_up(node, &window);
    if (wants_output(node, 1)) {
        WITH_INDICES[window.rank - 1](x, window.kernel, window.stride, padding, window.dilation,
                                      ceil_mode, &node->outputs[0], &node->outputs[1]);
        node->outputs[1] = global_indices(node, node->outputs[1]);
        return node->outputs[0];
    }
    return op(x, window.kernel, window.stride, padding, window.dilation, ceil_mode);
}

/* `padded` has the padding of the fitted window. */
static tj_tensor *window_sums(const OnnxNode *node, const OnnxWindow *window, tj_tensor *padded) {
    for (int d = 0; d < window->rank; d++) {
        padded = sliding_sums(padded, 2 + d, count_windows(node, window, d), window->kernel.dims[d],
                              window->stride.dims[d], window->dilation.dims[d]);
    }
    return padded;
}

static tj_tensor *divide_by_counts(const OnnxNode *node, const OnnxWindow *window,
                                   tj_tensor *sums) {
    OnnxWindow fit = fitted(node, window);
    bool counts_padding = flag_attribute(node, "count_include_pad", false);
    tj_shape shape = checked_shape(input_at(node, 0));
    shape.dims[0] = shape.dims[1] = tj_size_of(1);
    for (int d = 0; d < window->rank && counts_padding; d++) {
        tj_size padding = tj_size_add(window->before[d], window->after[d]);
        shape.dims[2 + d] = tj_size_add(shape.dims[2 + d], padding);
        fit.before[d] = tj_size_of(0);
        fit.after[d] = tj_size_sub(fit.after[d], window->after[d]);
    }
    tj_tensor *counted = window_pad(&fit, tj_ones(shape, typed(type_of(sums))), TJ_NONE);
    return tj_div(sums, window_sums(node, window, counted));
}

static bool is_dilated(const OnnxWindow *window) {
    for (int d = 0; d < window->rank; d++) {
        if (window->dilation.dims[d] > 1) {
            return true;
        }
    }
    return false;
}

static tj_tensor *average_pool(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxWindow window = window_of(node, x, TJ_NONE);
    tj_dims padding;
    if (!has_narrow_padding(&window, &padding) || is_dilated(&window)) {
        OnnxWindow fit = fitted(node, &window);
        tj_tensor *sums = window_sums(node, &window, window_pad(&fit, widened(x), TJ_NONE));
        return cast_like(divide_by_counts(node, &window, sums), x);
    }
    bool ceil_mode = rounds_up(node, &window);
    bool counts_padding = flag_attribute(node, "count_include_pad", false);
    if (window.rank == 1) {
        return tj_avg_pool1d(x, window.kernel, window.stride, padding, ceil_mode, counts_padding);
    }
    return (window.rank == 2 ? tj_avg_pool2d : tj_avg_pool3d)(
        x, window.kernel, window.stride, padding, ceil_mode, counts_padding, 0);
}

static tj_tensor *lp_pool(OnnxNode *node) {
    tj_tensor *x = input_at(node, 0);
    OnnxWindow window = window_of(node, x, TJ_NONE);
    OnnxWindow fit = fitted(node, &window);
    double p = (double)int_attribute(node, "p", 2);
    tj_tensor *powers = window_pad(&fit, tj_pow(tj_abs(widened(x)), p), TJ_NONE);
    return cast_like(tj_pow(window_sums(node, &window, powers), 1 / p), x);
}

const Importer POOLING_IMPORTERS[] = {
    {"AveragePool", average_pool, 1,
     .attributes = WINDOW_ATTRIBUTES " ceil_mode count_include_pad"},
    {"LpPool", lp_pool, 1, .attributes = WINDOW_ATTRIBUTES " ceil_mode p"},
    {"MaxPool", max_pool, 1, .attributes = WINDOW_ATTRIBUTES " ceil_mode storage_order"},
    {0},
};
