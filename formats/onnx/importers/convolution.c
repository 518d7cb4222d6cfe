#include "formats/onnx/importers/window.h"

typedef tj_tensor *ConvolutionOp(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                                 tj_dims padding, tj_dims dilation, int64_t groups);
typedef tj_tensor *TransposedOp(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                                tj_dims padding, tj_dims output_padding, int64_t groups,
                                tj_dims dilation);

tj_tensor *convolve_by(const OnnxNode *node, tj_tensor *x, tj_tensor *weight, tj_tensor *bias) {
    static ConvolutionOp *const BY_RANK[] = {tj_conv1d, tj_conv2d, tj_conv3d};
    OnnxWindow window = window_of(node, x, weight);
    tj_dims padding;
    if (!window_fixed_padding(&window, &padding)) {
        x = window_pad(&window, x, TJ_NONE);
        padding = TJ_DIMS(0);
    }
    return BY_RANK[window.rank - 1](x, weight, bias, window.stride, padding, window.dilation,
                                    int_attribute(node, "group", 1));
}

static tj_tensor *convolution(OnnxNode *node) {
    return convolve_by(node, input_at(node, 0), input_at(node, 1), optional_input(node, 2));
}

/* Sets the padding that gives the output its size, where the node asks for one. */
static void pad_to_output(const OnnxNode *node, OnnxWindow *window, tj_dims extra) {
    OnnxInts wanted = ints_attribute(node, "output_shape");
    REQUIRE(!wanted.is_given || wanted.count >= window->rank, "its output_shape is too short");
    for (int d = 0; d < window->rank && (wanted.is_given || window->pads_itself); d++) {
        int stride = window->stride.dims[d];
        tj_size stretched = tj_size_mul(tj_dim(input_at(node, 0), 2 + d), stride);
        tj_size full = tj_size_add(stretched, window_extent(window, d) - stride + extra.dims[d]);
        tj_size size =
            wanted.is_given ? tj_size_of(wanted.items[wanted.count - window->rank + d]) : stretched;
        window_share_padding(node, window, d, tj_size_sub(full, size));
    }
}

static tj_tensor *transposed_convolution(OnnxNode *node) {
    static TransposedOp *const BY_RANK[] = {tj_conv_transpose1d, tj_conv_transpose2d,
                                            tj_conv_transpose3d};
    tj_tensor *x = input_at(node, 0);
    tj_tensor *weight = input_at(node, 1);
    tj_tensor *bias = optional_input(node, 2);
    OnnxWindow window = window_of(node, x, weight);
    TransposedOp *op = BY_RANK[window.rank - 1];
    int64_t groups = int_attribute(node, "group", 1);
    tj_dims extra = window_numbers(node, "output_padding", window.rank, 0);
    pad_to_output(node, &window, extra);
    tj_dims padding;
    if (window_fixed_padding(&window, &padding)) {
        return op(x, weight, bias, window.stride, padding, extra, groups, window.dilation);
    }
    tj_tensor *y =
        op(x, weight, TJ_NONE, window.stride, TJ_DIMS(0), extra, groups, window.dilation);
    for (int d = 0; d < window.rank; d++) {
        y = pad_along(y, 2 + d, tj_size_sub(0, window.before[d]), tj_size_sub(0, window.after[d]),
                      TJ_NONE);
    }
    return bias == TJ_NONE ? y : tj_add(y, laid_along(bias, 1, tj_rank(x)));
}

const Importer CONVOLUTION_IMPORTERS[] = {
    {"Conv", convolution, 3, .attributes = WINDOW_ATTRIBUTES " group"},
    {"ConvTranspose", transposed_convolution, 3,
     .attributes = WINDOW_ATTRIBUTES " group output_padding output_shape"},
    {0},
};
