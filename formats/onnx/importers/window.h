/* The window of a convolution or a pooling, from the attributes that they share. */
#pragma once

#include "formats/onnx/importers/importers.h"

#define WINDOW_ATTRIBUTES                                                                          \
    "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides"

enum {
    MAX_WINDOW_RANK = 3
};

typedef struct {
    int rank;
    tj_dims kernel;
    tj_dims stride;
    tj_dims dilation;
    tj_size before[MAX_WINDOW_RANK];
    tj_size after[MAX_WINDOW_RANK];
    bool pads_itself; /* auto_pad is SAME_UPPER or SAME_LOWER */
} OnnxWindow;

/* `weight` gives the kernel's size, unless it is TJ_NONE. */
OnnxWindow window_of(const OnnxNode *node, tj_tensor *x, tj_tensor *weight);
/* A number for each dimension of the window, or `otherwise` for each. */
tj_dims window_numbers(const OnnxNode *node, const char *name, int count, int otherwise);
/* From its first tap to its last. */
int64_t window_extent(const OnnxWindow *window, int dim);
void window_share_padding(const OnnxNode *node, OnnxWindow *window, int dim, tj_size total);
/* Tells whether the padding is plain numbers, and gives it as the ops take it. */
bool window_fixed_padding(const OnnxWindow *window, tj_dims *padding);
tj_tensor *window_pad(const OnnxWindow *window, tj_tensor *x, tj_tensor *value);

/* ---- convolution.c. `bias` may be TJ_NONE. */
tj_tensor *convolve_by(const OnnxNode *node, tj_tensor *x, tj_tensor *weight, tj_tensor *bias);
