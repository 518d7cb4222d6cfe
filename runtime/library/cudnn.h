/* cuDNN's back end, in which everything is a descriptor with attributes. */
#pragma once

#include "runtime/error.h"

typedef enum {
    CUDNN_CONVOLUTION = 1,
    CUDNN_ENGINE = 2,
    CUDNN_CONFIGURATION = 3,
    CUDNN_HEURISTIC = 4,
    CUDNN_PLAN = 5,
    CUDNN_FORWARD = 10,
    CUDNN_BACKWARD_FILTER = 11,
    CUDNN_BACKWARD_DATA = 12,
    CUDNN_GRAPH = 15,
    CUDNN_POINTERS = 16,
    CUDNN_TENSOR = 17
} CudnnKind;

typedef enum {
    AS_HANDLE = 0,
    AS_DATA_TYPE = 1,
    AS_INT64 = 3,
    AS_FLOAT = 4,
    AS_DOUBLE = 5,
    AS_POINTER = 6,
    AS_CONVOLUTION_MODE = 7,
    AS_HEURISTIC_MODE = 8,
    AS_NUMERICAL_NOTE = 11,
    AS_DESCRIPTOR = 15
} CudnnType;

typedef struct {
    int name;
    CudnnType type;
    int64_t count;
    const void *values;
} CudnnAttribute;

enum {
    MAX_CUDNN_DESCRIPTORS = 12
};

/* Descriptors that are destroyed together, the last first. Starts zeroed. After a failure it makes
 * no more, so only the last one needs a check. */
typedef struct {
    void *items[MAX_CUDNN_DESCRIPTORS];
    int count;
    int status;
} CudnnDescriptors;

/* A plan for one operation, and all that it refers to. */
typedef struct {
    CudnnDescriptors descriptors;
    void *plan;
} CudnnPlan;

/* Tensors are numbered from 0. */
enum {
    MAX_CUDNN_TENSORS = 3
};

tj_status cudnn_open(void);
/* Does nothing if `handle` has one. */
tj_status cudnn_create_handle(void **handle);
/* NULL on failure. */
void *cudnn_describe(CudnnDescriptors *owner, CudnnKind kind, const CudnnAttribute *attributes,
                     int count);
/* Destroys all but the first `kept`, and forgets a failure. */
void cudnn_destroy(CudnnDescriptors *owner, int kept);

typedef struct {
    bool allows_tensor_cores; /* for float32 they mean TF32 */
    int64_t workspace_bytes;
} CudnnLimits;

/* Takes the first deterministic engine that the heuristics propose. Timing them instead would let
 * the choice, and so the rounding, vary between runs. `operation` is among the plan's descriptors.
 */
tj_status cudnn_plan(void *handle, CudnnPlan *plan, void *operation, CudnnLimits limits);
tj_status cudnn_execute(void *handle, const CudnnPlan *plan, void *const tensors[MAX_CUDNN_TENSORS],
                        void *workspace, void *stream);
