#include "runtime/library/convolution.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/common.h"
#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/library/loader.h"

/* cuDNN's constants and structs. */
enum {
    DATA_FLOAT = 0,
    DATA_DOUBLE = 1,
    DATA_HALF = 2,
    DATA_BFLOAT16 = 9
};
enum {
    TENSOR_CORE_MATH = 1,
    FMA_MATH = 3
};
enum {
    FORMAT_NCHW = 0,
    CROSS_CORRELATION = 1,
    MAX_ALGORITHMS = 16
};

typedef struct {
    int algorithm;
    int status;
    float time;
    size_t workspace_bytes;
    int is_deterministic;
    int math;
    int reserved[3];
} Candidate;

/* The three directions differ only in the order of their tensors. */
typedef struct {
    int (*rank)(void *handle, void *first, void *second, void *convolution, void *result,
                int wanted, int *found, Candidate *candidates);
    int (*measure)(void *handle, void *first, void *second, void *convolution, void *result,
                   int algorithm, size_t *workspace_bytes);
    int (*run)(void *handle, const void *alpha, void *first, const void *first_data, void *second,
               const void *second_data, void *convolution, int algorithm, void *workspace,
               size_t workspace_bytes, const void *beta, void *result, void *result_data);
} Direction;

static const ConvolutionGoal OPERANDS[][2] = {[FIND_RESPONSE] = {FIND_IMAGE, FIND_WEIGHT},
                                              [FIND_IMAGE] = {FIND_WEIGHT, FIND_RESPONSE},
                                              [FIND_WEIGHT] = {FIND_IMAGE, FIND_RESPONSE}};

/* A bit for each algorithm that goes through a Fourier transform, which would spread one NaN over a
 * whole image. */
static const uint32_t BY_TRANSFORM[] = {[FIND_RESPONSE] = BIT(4) | BIT(5),
                                        [FIND_IMAGE] = BIT(2) | BIT(3),
                                        [FIND_WEIGHT] = BIT(2) | BIT(6)};

static struct {
    int (*create)(void **handle);
    int (*set_stream)(void *handle, void *stream);
    const char *(*status_string)(int status);
    int (*create_tensor)(void **tensor);
    int (*set_tensor)(void *tensor, int format, int type, int rank, const int *sizes);
    int (*create_filter)(void **filter);
    int (*set_filter)(void *filter, int type, int format, int rank, const int *sizes);
    int (*create_convolution)(void **convolution);
    int (*set_convolution)(void *convolution, int count, const int *padding, const int *stride,
                           const int *dilation, int mode, int compute_type);
    int (*set_groups)(void *convolution, int groups);
    int (*set_math)(void *convolution, int math);
    Direction directions[CONVOLUTION_TENSORS];
} dnn;

static Library library = {
    .title = "cuDNN",
    .files = (const char *const[]){"libcudnn.so.9", NULL},
    .functions =
        (const LibraryFunction[]){
            {"cudnnCreate", &dnn.create},
            {"cudnnSetStream", &dnn.set_stream},
            {"cudnnGetErrorString", &dnn.status_string},
            {"cudnnCreateTensorDescriptor", &dnn.create_tensor},
            {"cudnnSetTensorNdDescriptorEx", &dnn.set_tensor},
            {"cudnnCreateFilterDescriptor", &dnn.create_filter},
            {"cudnnSetFilterNdDescriptor", &dnn.set_filter},
            {"cudnnCreateConvolutionDescriptor", &dnn.create_convolution},
            {"cudnnSetConvolutionNdDescriptor", &dnn.set_convolution},
            {"cudnnSetConvolutionGroupCount", &dnn.set_groups},
            {"cudnnSetConvolutionMathType", &dnn.set_math},
            {"cudnnGetConvolutionForwardAlgorithm_v7", &dnn.directions[FIND_RESPONSE].rank},
            {"cudnnGetConvolutionForwardWorkspaceSize", &dnn.directions[FIND_RESPONSE].measure},
            {"cudnnConvolutionForward", &dnn.directions[FIND_RESPONSE].run},
            {"cudnnGetConvolutionBackwardDataAlgorithm_v7", &dnn.directions[FIND_IMAGE].rank},
            {"cudnnGetConvolutionBackwardDataWorkspaceSize", &dnn.directions[FIND_IMAGE].measure},
            {"cudnnConvolutionBackwardData", &dnn.directions[FIND_IMAGE].run},
            {"cudnnGetConvolutionBackwardFilterAlgorithm_v7", &dnn.directions[FIND_WEIGHT].rank},
            {"cudnnGetConvolutionBackwardFilterWorkspaceSize",
             &dnn.directions[FIND_WEIGHT].measure},
            {"cudnnConvolutionBackwardFilter", &dnn.directions[FIND_WEIGHT].run},
            {NULL, NULL},
        },
};

/* A problem, described to cuDNN and with its algorithm chosen. */
typedef struct {
    ConvolutionProblem problem;
    void *tensors[CONVOLUTION_TENSORS];
    void *convolution;
    int algorithm;
    bool is_ready;
} Choice;

enum {
    KEPT_CHOICES = 256
};

/* When all the choices are in use, the oldest gives way. */
typedef struct {
    void *handle;
    Choice *choices;
    int64_t made;
} Context;

static tj_status check(int status) {
    if (status == 0) {
        return TJ_OK;
    }
    return fail(TJ_DEVICE_ERROR, "convolution: cuDNN failed: %s", dnn.status_string(status));
}

tj_status convolution_prepare(void) {
    return library_open(&library);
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

static bool is_narrow(const ConvolutionProblem *problem) {
    return problem->dtype == TJ_F16 || problem->dtype == TJ_BF16;
}

typedef struct {
    int values[CONVOLUTION_MAX_RANK];
} Ints;

static Ints ints_of(const int64_t *words, int64_t count) {
    Ints ints = {0};
    for (int i = 0; i < count; i++) {
        ints.values[i] = (int)words[i];
    }
    return ints;
}

static tj_status describe_tensor(Choice *choice, int which) {
    const ConvolutionProblem *problem = &choice->problem;
    int rank = (int)problem->rank;
    int64_t count = 1;
    for (int d = 0; d < rank; d++) {
        count *= problem->sizes[which][d];
    }
    if (count > INT32_MAX) {
        return fail(TJ_UNSUPPORTED, "convolution: cuDNN takes no tensor of %" PRId64 " elements",
                    count);
    }
    void **tensor = &choice->tensors[which];
    if (!*tensor && check((which == FIND_WEIGHT ? dnn.create_filter : dnn.create_tensor)(tensor))) {
        return TJ_DEVICE_ERROR;
    }
    Ints sizes = ints_of(problem->sizes[which], rank);
    int type = library_type(problem->dtype);
    return check(which == FIND_WEIGHT
                     ? dnn.set_filter(*tensor, type, FORMAT_NCHW, rank, sizes.values)
                     : dnn.set_tensor(*tensor, FORMAT_NCHW, type, rank, sizes.values));
}

static tj_status describe(Choice *choice) {
    const ConvolutionProblem *problem = &choice->problem;
    for (int which = 0; which < CONVOLUTION_TENSORS; which++) {
        tj_status status = describe_tensor(choice, which);
        if (status != TJ_OK) {
            return status;
        }
    }
    int count = (int)problem->rank - 2;
    Ints padding = ints_of(problem->padding, count);
    Ints stride = ints_of(problem->stride, count);
    Ints dilation = ints_of(problem->dilation, count);
    bool failed =
        (!choice->convolution && check(dnn.create_convolution(&choice->convolution))) ||
        check(dnn.set_convolution(choice->convolution, count, padding.values, stride.values,
                                  dilation.values, CROSS_CORRELATION,
                                  problem->dtype == TJ_F64 ? DATA_DOUBLE : DATA_FLOAT)) ||
        check(dnn.set_groups(choice->convolution, (int)problem->groups)) ||
        check(dnn.set_math(choice->convolution, is_narrow(problem) ? TENSOR_CORE_MATH : FMA_MATH));
    return failed ? TJ_DEVICE_ERROR : TJ_OK;
}

/* The first that suits of those that cuDNN's heuristics propose. Timing them instead would let the
 * choice, and so the rounding, vary between runs. */
static tj_status choose_algorithm(void *handle, Choice *choice) {
    int64_t goal = choice->problem.goal;
    const Direction *direction = &dnn.directions[goal];
    void *first = choice->tensors[OPERANDS[goal][0]];
    void *second = choice->tensors[OPERANDS[goal][1]];
    Candidate candidates[MAX_ALGORITHMS];
    int found = 0;
    if (check(direction->rank(handle, first, second, choice->convolution, choice->tensors[goal],
                              MAX_ALGORITHMS, &found, candidates))) {
        return TJ_DEVICE_ERROR;
    }
    for (const Candidate *next = candidates; next < candidates + found; next++) {
        size_t bytes = 0;
        if (next->status == 0 && next->is_deterministic &&
            !(BY_TRANSFORM[goal] & BIT(next->algorithm)) &&
            direction->measure(handle, first, second, choice->convolution, choice->tensors[goal],
                               next->algorithm, &bytes) == 0 &&
            bytes <= (size_t)choice->problem.workspace_bytes) {
            choice->algorithm = next->algorithm;
            return TJ_OK;
        }
    }
    return fail(TJ_UNSUPPORTED,
                "convolution: cuDNN has no deterministic algorithm for these sizes");
}

static tj_status open_context(Context *context) {
    if (!context->choices) {
        context->choices = calloc(KEPT_CHOICES, sizeof(Choice));
    }
    if (!context->choices) {
        return fail(TJ_NO_MEMORY, "convolution: out of memory");
    }
    return context->handle ? TJ_OK : check(dnn.create(&context->handle));
}

/* NULL on failure. */
static const Choice *choice_for(Context *context, const ConvolutionProblem *problem) {
    for (int i = 0; i < min_i64(context->made, KEPT_CHOICES); i++) {
        const Choice *kept = &context->choices[i];
        if (kept->is_ready && memcmp(&kept->problem, problem, sizeof *problem) == 0) {
            return kept;
        }
    }
    Choice *choice = &context->choices[context->made++ % KEPT_CHOICES];
    choice->problem = *problem;
    choice->is_ready =
        describe(choice) == TJ_OK && choose_algorithm(context->handle, choice) == TJ_OK;
    return choice->is_ready ? choice : NULL;
}

static tj_status launch(Context *context, void *stream, const ConvolutionCall *call) {
    static const float SINGLE[] = {0, 1};
    static const double DOUBLE[] = {0, 1};
    const ConvolutionProblem *problem = &call->problem;
    bool is_double = problem->dtype == TJ_F64;
    const void *zero = is_double ? (const void *)&DOUBLE[0] : &SINGLE[0];
    const void *one = is_double ? (const void *)&DOUBLE[1] : &SINGLE[1];

    const Choice *choice = open_context(context) == TJ_OK ? choice_for(context, problem) : NULL;
    if (!choice || check(dnn.set_stream(context->handle, stream))) {
        return tj_error_status();
    }
    const ConvolutionGoal *operands = OPERANDS[problem->goal];
    return check(dnn.directions[problem->goal].run(
        context->handle, one, choice->tensors[operands[0]], call->tensors[operands[0]],
        choice->tensors[operands[1]], call->tensors[operands[1]], choice->convolution,
        choice->algorithm, call->workspace, (size_t)problem->workspace_bytes, zero,
        choice->tensors[problem->goal], call->tensors[problem->goal]));
}

/* A handle holds its stream, so one thread at a time may queue work through it. */
tj_status convolution_launch(int device_index, const ConvolutionCall *call) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Context contexts[MAX_CUDA_DEVICES];
    if (library_open(&library) != TJ_OK) {
        return TJ_DEVICE_ERROR;
    }
    pthread_mutex_lock(&lock);
    tj_status status = launch(&contexts[device_index], cuda_current_stream(device_index), call);
    pthread_mutex_unlock(&lock);
    return status;
}
