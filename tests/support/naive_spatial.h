/* The naive evaluator's convolution, pooling, padding and interpolation. All but padding take an
 * input with a batch, and lists with an entry for each spatial dimension. */
#pragma once

#include "array.h"

typedef struct {
    int kernel[3];
    int stride[3];
    int before[3];
    int after[3];
    int dilation[3];
    int output_padding[3];
    int groups;
    bool ceil_mode;
    bool count_include_pad;
    int divisor_override;
    int adaptive_size[3]; /* if not 0, pooling is adaptive */
} window_settings;

array *naive_conv(array *x, array *weight, array *bias, const window_settings *is);
array *naive_conv_transpose(array *x, array *weight, array *bias, const window_settings *is);
array *naive_max_pool(array *x, const window_settings *is, array **indices);
array *naive_avg_pool(array *x, const window_settings *is);
array *naive_pad(array *x, tj_dims amounts, tj_pad_mode mode, array *value);
/* `factors` is NULL if the user gave the sizes. Not for TJ_INTERPOLATE_AREA. */
array *naive_interpolate(array *x, extents shape, const double *factors, tj_interpolate_mode mode,
                         bool align_corners);
