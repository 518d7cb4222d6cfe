/* Convolution, pooling, padding and interpolation, as in torch.nn.functional.
 *
 * An input is [batch, channels, spatial...], or the same without the batch. A tj_dims argument here
 * lists numbers: one for each spatial dimension, TJ_DIMS(2, 1), or one for all, TJ_DIMS(2). As an
 * extension, `padding` may hold twice as many: those before each dimension, then those after. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* ---- Convolution. `bias` may be TJ_NONE. With several groups, a trace guards the weight's shape.
 */

/* TJ_DIMS(TJ_PADDING_SAME) is padding="same". */
enum {
    TJ_PADDING_SAME = INT32_MIN
};

tj_tensor *tj_conv1d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                     tj_dims padding, tj_dims dilation, int64_t groups);
tj_tensor *tj_conv2d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                     tj_dims padding, tj_dims dilation, int64_t groups);
tj_tensor *tj_conv3d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                     tj_dims padding, tj_dims dilation, int64_t groups);
tj_tensor *tj_conv_transpose1d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                               tj_dims padding, tj_dims output_padding, int64_t groups,
                               tj_dims dilation);
tj_tensor *tj_conv_transpose2d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                               tj_dims padding, tj_dims output_padding, int64_t groups,
                               tj_dims dilation);
tj_tensor *tj_conv_transpose3d(tj_tensor *x, tj_tensor *weight, tj_tensor *bias, tj_dims stride,
                               tj_dims padding, tj_dims output_padding, int64_t groups,
                               tj_dims dilation);

/* ---- Pooling. An empty `stride`, TJ_SAME_AS_KERNEL, stands for the kernel's size. Of equal maxima
 * the first wins, and gets the gradient. `indices` are row-major positions within a channel. */

#define TJ_SAME_AS_KERNEL TJ_NO_DIMS

tj_tensor *tj_max_pool1d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         tj_dims dilation, bool ceil_mode);
tj_tensor *tj_max_pool2d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         tj_dims dilation, bool ceil_mode);
tj_tensor *tj_max_pool3d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         tj_dims dilation, bool ceil_mode);
tj_status tj_max_pool1d_with_indices(tj_tensor *x, tj_dims kernel_size, tj_dims stride,
                                     tj_dims padding, tj_dims dilation, bool ceil_mode,
                                     tj_tensor **values, tj_tensor **indices);
tj_status tj_max_pool2d_with_indices(tj_tensor *x, tj_dims kernel_size, tj_dims stride,
                                     tj_dims padding, tj_dims dilation, bool ceil_mode,
                                     tj_tensor **values, tj_tensor **indices);
tj_status tj_max_pool3d_with_indices(tj_tensor *x, tj_dims kernel_size, tj_dims stride,
                                     tj_dims padding, tj_dims dilation, bool ceil_mode,
                                     tj_tensor **values, tj_tensor **indices);

/* A `divisor_override` of 0 is none. */
tj_tensor *tj_avg_pool1d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad);
tj_tensor *tj_avg_pool2d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad, int64_t divisor_override);
tj_tensor *tj_avg_pool3d(tj_tensor *x, tj_dims kernel_size, tj_dims stride, tj_dims padding,
                         bool ceil_mode, bool count_include_pad, int64_t divisor_override);

/* `output_size` has a size for each spatial dimension, or one for all. */
tj_tensor *tj_adaptive_avg_pool1d(tj_tensor *x, tj_shape output_size);
tj_tensor *tj_adaptive_avg_pool2d(tj_tensor *x, tj_shape output_size);
tj_tensor *tj_adaptive_avg_pool3d(tj_tensor *x, tj_shape output_size);
tj_tensor *tj_adaptive_max_pool1d(tj_tensor *x, tj_shape output_size);
tj_tensor *tj_adaptive_max_pool2d(tj_tensor *x, tj_shape output_size);
tj_tensor *tj_adaptive_max_pool3d(tj_tensor *x, tj_shape output_size);
tj_status tj_adaptive_max_pool1d_with_indices(tj_tensor *x, tj_shape output_size,
                                              tj_tensor **values, tj_tensor **indices);
tj_status tj_adaptive_max_pool2d_with_indices(tj_tensor *x, tj_shape output_size,
                                              tj_tensor **values, tj_tensor **indices);
tj_status tj_adaptive_max_pool3d_with_indices(tj_tensor *x, tj_shape output_size,
                                              tj_tensor **values, tj_tensor **indices);

/* ---- Padding. */

typedef enum TJ_GROWING {
    TJ_PAD_CONSTANT = 0,
    TJ_PAD_REFLECT = 1,
    TJ_PAD_REPLICATE = 2,
    TJ_PAD_CIRCULAR = 3
} tj_pad_mode;

/* `pad` holds the amounts before and after the last dimension, then those of the one before it, and
 * so on: TJ_SHAPE(1, 1, 0, -2). A negative amount cuts. `value` is a number or a 0-d tensor, for
 * TJ_PAD_CONSTANT alone; TJ_NONE stands for 0. */
tj_tensor *tj_pad(tj_tensor *x, tj_shape pad, tj_pad_mode mode, tj_tensor *value);

/* ---- Interpolation, of an input with a batch, without antialiasing. */

typedef enum TJ_GROWING {
    TJ_INTERPOLATE_NEAREST = 0,
    TJ_INTERPOLATE_NEAREST_EXACT = 1,
    TJ_INTERPOLATE_LINEAR = 2, /* "bilinear" and "trilinear" too */
    TJ_INTERPOLATE_CUBIC = 3,  /* "bicubic", in any number of dimensions */
    TJ_INTERPOLATE_AREA = 4
} tj_interpolate_mode;

/* `size` and `scale_factors` have an entry for each spatial dimension, or one for all. */
tj_tensor *tj_interpolate(tj_tensor *x, tj_shape size, tj_interpolate_mode mode,
                          bool align_corners);
tj_tensor *tj_interpolate_by(tj_tensor *x, const double *scale_factors, size_t count,
                             tj_interpolate_mode mode, bool align_corners);

TJ_END_API
