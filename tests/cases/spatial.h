/* The rows for spatial.h, and the calls that they share with the tests of gradients. */
#pragma once

#include "../support/naive_spatial.h"
#include "cases.h"

extern const op_case convolution_cases[];
extern const op_case pooling_cases[];
extern const op_case resizing_cases[];

/* A row's settings. In a list of strides or dilations, 0 stands for 1; so it does for groups. */
#define WINDOW(...)                                                                                \
    .settings = &(const window_settings) {                                                         \
        __VA_ARGS__                                                                                \
    }
#define PADDED(...) .before = {__VA_ARGS__}, .after = {__VA_ARGS__}

window_settings settings_of(const op_case *row);
tj_dims list_of(const int *values, int count);
/* In PyTorch's form if it can be. */
tj_dims padding_of(const window_settings *is, int count);
