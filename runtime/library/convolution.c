#include "runtime/library/convolution.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "runtime/common.h"
#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/library/cudnn.h"
#include "runtime/library/driver.h"

/* cuDNN's constants, and the names of its attributes. */
enum {
    DATA_FLOAT = 0,
    DATA_DOUBLE = 1,
    DATA_HALF = 2,
    DATA_BFLOAT16 = 9,
    CROSS_CORRELATION = 1
};
enum {
    CONVOLUTION_COMPUTE_TYPE = 100,
    CONVOLUTION_MODE = 101,
    CONVOLUTION_DILATION = 102,
    CONVOLUTION_STRIDE = 103,
    CONVOLUTION_PADDING_AFTER = 104,
    CONVOLUTION_PADDING_BEFORE = 105,
    CONVOLUTION_SPATIAL_RANK = 106,
    TENSOR_ALIGNMENT = 900,
    TENSOR_DATA_TYPE = 901,
    TENSOR_SIZES = 902,
    TENSOR_STRIDES = 903,
    TENSOR_NUMBER = 906
};

/* An operation's attributes are numbered in a row: alpha, beta, the convolution, the weight, the
 * image and the response. */
static const struct {
    CudnnKind kind;
    int first_attribute;
} OPERATIONS[] = {[FIND_RESPONSE] = {CUDNN_FORWARD, 700},
                  [FIND_IMAGE] = {CUDNN_BACKWARD_DATA, 706},
                  [FIND_WEIGHT] = {CUDNN_BACKWARD_FILTER, 712}};

enum {
    BEST_ALIGNMENT = 16,
    KEPT_PLANS = 512
};

typedef struct {
    ConvolutionProblem problem;
    int64_t alignments[CONVOLUTION_TENSORS];
    int64_t accumulates; /* adds to what the result holds */
} Key;

typedef struct {
    Key key;
    CudnnPlan plan;
} Kept;

/* When there is no more room for plans, the oldest gives way. */
typedef struct {
    void *handle;
    Kept *kept;
    int64_t made;
} Context;

tj_status convolution_prepare(void) {
    return cudnn_open();
}

static int library_type(int64_t dtype) {
    switch (dtype) {
    case TJ_F64:
        return DATA_DOUBLE;
    case TJ_F16:
        return DATA_HALF;
    case TJ_BF16:
        return DATA_BFLOAT16;
    default:
        return DATA_FLOAT;
    }
}

static void *describe_tensor(CudnnDescriptors *owner, const Key *key, int64_t which) {
    const int64_t *sizes = key->problem.sizes[which];
    int64_t rank = key->problem.rank;
    int64_t strides[CONVOLUTION_MAX_RANK];
    for (int64_t d = rank - 1, stride = 1; d >= 0; stride *= sizes[d--]) {
        strides[d] = stride;
    }
    int type = library_type(key->problem.dtype);
    CudnnAttribute attributes[] = {{TENSOR_DATA_TYPE, AS_DATA_TYPE, 1, &type},
                                   {TENSOR_SIZES, AS_INT64, rank, sizes},
                                   {TENSOR_STRIDES, AS_INT64, rank, strides},
                                   {TENSOR_NUMBER, AS_INT64, 1, &which},
                                   {TENSOR_ALIGNMENT, AS_INT64, 1, &key->alignments[which]}};
    return cudnn_describe(owner, CUDNN_TENSOR, attributes, LENGTH(attributes));
}

/* The groups follow from the channels of the image and of the weight. */
static void *describe_geometry(CudnnDescriptors *owner, const ConvolutionProblem *problem) {
    int type = problem->dtype == TJ_F64 ? DATA_DOUBLE : DATA_FLOAT;
    int mode = CROSS_CORRELATION;
    int64_t count = problem->rank - 2;
    CudnnAttribute attributes[] = {{CONVOLUTION_COMPUTE_TYPE, AS_DATA_TYPE, 1, &type},
                                   {CONVOLUTION_MODE, AS_CONVOLUTION_MODE, 1, &mode},
                                   {CONVOLUTION_SPATIAL_RANK, AS_INT64, 1, &count},
                                   {CONVOLUTION_PADDING_BEFORE, AS_INT64, count, problem->padding},
                                   {CONVOLUTION_PADDING_AFTER, AS_INT64, count, problem->padding},
                                   {CONVOLUTION_DILATION, AS_INT64, count, problem->dilation},
                                   {CONVOLUTION_STRIDE, AS_INT64, count, problem->stride}};
    return cudnn_describe(owner, CUDNN_CONVOLUTION, attributes, LENGTH(attributes));
}

static void *describe_operation(CudnnDescriptors *owner, const Key *key) {
    static const float SINGLE[] = {0, 1};
    static const double DOUBLE[] = {0, 1};
    bool is_double = key->problem.dtype == TJ_F64;
    const void *zero = is_double ? (const void *)&DOUBLE[0] : &SINGLE[0];
    const void *one = is_double ? (const void *)&DOUBLE[1] : &SINGLE[1];
    CudnnType real = is_double ? AS_DOUBLE : AS_FLOAT;

    void *geometry = describe_geometry(owner, &key->problem);
    void *weight = describe_tensor(owner, key, FIND_WEIGHT);
    void *image = describe_tensor(owner, key, FIND_IMAGE);
    void *response = describe_tensor(owner, key, FIND_RESPONSE);
    int first = OPERATIONS[key->problem.goal].first_attribute;
    CudnnAttribute attributes[] = {{first + 4, AS_DESCRIPTOR, 1, &image},
                                   {first + 3, AS_DESCRIPTOR, 1, &weight},
                                   {first + 5, AS_DESCRIPTOR, 1, &response},
                                   {first + 2, AS_DESCRIPTOR, 1, &geometry},
                                   {first, real, 1, one},
                                   {first + 1, real, 1, key->accumulates ? one : zero}};
    return cudnn_describe(owner, OPERATIONS[key->problem.goal].kind, attributes,
                          LENGTH(attributes));
}

static tj_status open_context(Context *context) {
    if (!context->kept) {
        context->kept = calloc(KEPT_PLANS, sizeof(Kept));
    }
    if (!context->kept) {
        return fail(TJ_NO_MEMORY, "convolution: out of memory");
    }
    return cudnn_create_handle(&context->handle);
}

/* NULL on failure. */
static const CudnnPlan *plan_for(Context *context, const Key *key) {
    for (int i = 0; i < min_i64(context->made, KEPT_PLANS); i++) {
        const Kept *kept = &context->kept[i];
        if (kept->plan.plan && memcmp(&kept->key, key, sizeof *key) == 0) {
            return &kept->plan;
        }
    }
    Kept *kept = &context->kept[context->made++ % KEPT_PLANS];
    if (kept->plan.plan) {
        cuda_driver.wait_for_context(); /* the plan may own kernels that are still queued */
    }
    cudnn_destroy(&kept->plan.descriptors, 0);
    *kept = (Kept){.key = *key};
    void *operation = describe_operation(&kept->plan.descriptors, key);
    CudnnLimits limits = {key->problem.dtype != TJ_F32, key->problem.workspace_bytes};
    return cudnn_plan(context->handle, &kept->plan, operation, limits) == TJ_OK ? &kept->plan
                                                                                : NULL;
}

static tj_status launch(Context *context, void *stream, const ConvolutionCall *call,
                        bool accumulates) {
    Key key = {.problem = call->problem, .accumulates = accumulates};
    for (int which = 0; which < CONVOLUTION_TENSORS; which++) {
        uintptr_t bits = (uintptr_t)call->tensors[which] | BEST_ALIGNMENT;
        key.alignments[which] = (int64_t)(bits & -bits);
    }
    const CudnnPlan *plan = open_context(context) == TJ_OK ? plan_for(context, &key) : NULL;
    if (!plan) {
        return tj_error_status();
    }
    return cudnn_execute(context->handle, plan, call->tensors, call->workspace, stream);
}

static int64_t elements_from(const ConvolutionProblem *problem, ConvolutionGoal which,
                             int first_dim) {
    int64_t count = 1;
    for (int d = first_dim; d < problem->rank; d++) {
        count *= problem->sizes[which][d];
    }
    return count;
}

static ConvolutionCall batch_slice(const ConvolutionCall *call, int64_t first, int64_t count) {
    ConvolutionCall slice = *call;
    int64_t width = (int64_t)tj_dtype_size((tj_dtype)call->problem.dtype);
    for (ConvolutionGoal which = FIND_RESPONSE; which <= FIND_IMAGE; which++) {
        slice.tensors[which] =
            (char *)call->tensors[which] + first * elements_from(&call->problem, which, 1) * width;
        slice.problem.sizes[which][0] = count;
    }
    return slice;
}

/* Some engines take a tensor of 2^31 elements, and then get it wrong. */
static tj_status launch_in_slices(Context *context, void *stream, const ConvolutionCall *call) {
    const ConvolutionProblem *problem = &call->problem;
    int64_t each =
        max_i64(elements_from(problem, FIND_IMAGE, 1), elements_from(problem, FIND_RESPONSE, 1));
    int64_t largest = max_i64(each, elements_from(problem, FIND_WEIGHT, 0));
    if (largest > INT32_MAX) {
        return fail(TJ_UNSUPPORTED,
                    "convolution: cuDNN takes a weight or one image of fewer than 2^31 elements, "
                    "not %" PRId64,
                    largest);
    }
    int64_t batch = problem->sizes[FIND_IMAGE][0];
    int64_t most = INT32_MAX / max_i64(each, 1);
    tj_status status = TJ_OK;
    for (int64_t first = 0; first < batch && status == TJ_OK; first += most) {
        ConvolutionCall slice = batch_slice(call, first, min_i64(batch - first, most));
        status = launch(context, stream, &slice, first > 0 && problem->goal == FIND_WEIGHT);
    }
    return status;
}

/* A handle holds its stream, so one thread at a time may queue work through it. */
tj_status convolution_launch(int device_index, const ConvolutionCall *call) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Context contexts[MAX_CUDA_DEVICES];
    if (cudnn_open() != TJ_OK) {
        return tj_error_status();
    }
    pthread_mutex_lock(&lock);
    tj_status status =
        launch_in_slices(&contexts[device_index], cuda_current_stream(device_index), call);
    pthread_mutex_unlock(&lock);
    return status;
}
