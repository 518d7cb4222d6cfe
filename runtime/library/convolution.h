/* Convolutions on a GPU, through cuDNN. Float32 never drops to TF32, and a result is the same from
 * run to run. */
#pragma once

#include <tracejit/tensor.h>

enum {
    CONVOLUTION_MAX_RANK = 5
};

/* Which of the three tensors is computed from the other two. */
typedef enum {
    FIND_RESPONSE,
    FIND_IMAGE,
    FIND_WEIGHT,
    CONVOLUTION_TENSORS
} ConvolutionGoal;

typedef struct {
    int64_t goal;
    int64_t dtype;
    int64_t rank; /* 4 or 5 */
    int64_t sizes[CONVOLUTION_TENSORS][CONVOLUTION_MAX_RANK];
    int64_t stride[CONVOLUTION_MAX_RANK - 2];
    int64_t padding[CONVOLUTION_MAX_RANK - 2];
    int64_t dilation[CONVOLUTION_MAX_RANK - 2];
    int64_t workspace_bytes;
} ConvolutionProblem;

/* The tensors are row-major, and in the order of the goals. Every field is a word, so that a plan
 * fills it in as it does a kernel's arguments. */
typedef struct {
    void *tensors[CONVOLUTION_TENSORS];
    void *workspace;
    ConvolutionProblem problem;
} ConvolutionCall;

/* Loads cuDNN now, which a launch would do when it needs it. */
tj_status convolution_prepare(void);
/* Call it inside the device's context. No size may be 0. */
tj_status convolution_launch(int device_index, const ConvolutionCall *call);
