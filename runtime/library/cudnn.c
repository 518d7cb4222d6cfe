#include "runtime/library/cudnn.h"

#include "runtime/common.h"
#include "runtime/library/driver.h"

/* The names of attributes. */
enum {
    HOST_ALLOCATION_FAILED = 4003,
    DEVICE_ALLOCATION_FAILED = 4004
};
enum {
    HEURISTIC_MODE = 200,
    HEURISTIC_GRAPH = 201,
    HEURISTIC_RESULTS = 202,
    CONFIGURATION_ENGINE = 300,
    PLAN_HANDLE = 400,
    PLAN_CONFIGURATION = 401,
    PLAN_WORKSPACE_BYTES = 402,
    GRAPH_HANDLE = 800,
    GRAPH_OPERATIONS = 801,
    POINTERS_TENSORS = 1000,
    POINTERS_ADDRESSES = 1001,
    POINTERS_WORKSPACE = 1003,
    ENGINE_NUMERICAL_NOTES = 1303
};
enum {
    NOTE_TENSOR_CORES = 0,
    NOTE_ROUNDS_INPUTS = 1,
    NOTE_ROUNDS_SUMS = 2,
    NOTE_FOURIER = 3, /* which would spread one NaN over a whole image */
    NOTE_NONDETERMINISTIC = 4,
    MAX_NOTES = 32
};
enum {
    MODE_INSTANT = 0,
    MODE_FALLBACK = 2,
    MAX_CONFIGURATIONS = 128
};

static struct {
    int (*create_handle)(void **handle);
    int (*set_stream)(void *handle, void *stream);
    const char *(*status_string)(int status);
    int (*create)(int kind, void **descriptor);
    int (*destroy)(void *descriptor);
    int (*set)(void *descriptor, int name, int type, int64_t count, const void *values);
    int (*get)(void *descriptor, int name, int type, int64_t room, int64_t *count, void *values);
    int (*finalize)(void *descriptor);
    int (*execute)(void *handle, void *plan, void *pointers);
} dnn;

static Library library = {
    .title = "cuDNN",
    .files = {"libcudnn.so.9"},
    /* The outer file only passes calls on, and aborts if it cannot. */
    .inner_file = "libcudnn_graph.so.9",
    .functions =
        (const LibraryFunction[]){
            {"cudnnCreate", &dnn.create_handle},
            {"cudnnSetStream", &dnn.set_stream},
            {"cudnnGetErrorString", &dnn.status_string},
            {"cudnnBackendCreateDescriptor", &dnn.create},
            {"cudnnBackendDestroyDescriptor", &dnn.destroy},
            {"cudnnBackendSetAttribute", &dnn.set},
            {"cudnnBackendGetAttribute", &dnn.get},
            {"cudnnBackendFinalize", &dnn.finalize},
            {"cudnnBackendExecute", &dnn.execute},
            {NULL, NULL},
        },
};

static tj_status check(int status) {
    if (status == 0) {
        return TJ_OK;
    }
    const char *text = dnn.status_string(status);
    if (status == HOST_ALLOCATION_FAILED || status == DEVICE_ALLOCATION_FAILED || cuda_is_full()) {
        return fail(TJ_NO_MEMORY, "convolution: out of memory; cuDNN: %s", text);
    }
    return fail(TJ_DEVICE_ERROR, "convolution: cuDNN failed: %s", text);
}

tj_status cudnn_open(void) {
    return library_open(&library);
}

tj_status cudnn_create_handle(void **handle) {
    return check(library_create_once(dnn.create_handle, handle));
}

/* One with no attributes is for the library to fill. */
void *cudnn_describe(CudnnDescriptors *owner, CudnnKind kind, const CudnnAttribute *attributes,
                     int count) {
    void *descriptor = NULL;
    if (owner->status != 0) {
        return NULL;
    }
    owner->status = dnn.create(kind, &descriptor);
    if (owner->status == 0) {
        owner->items[owner->count++] = descriptor;
    }
    for (int i = 0; i < count && owner->status == 0; i++) {
        const CudnnAttribute *next = &attributes[i];
        owner->status = dnn.set(descriptor, next->name, next->type, next->count, next->values);
    }
    if (count > 0 && owner->status == 0) {
        owner->status = dnn.finalize(descriptor);
    }
    return owner->status == 0 ? descriptor : NULL;
}

void cudnn_destroy(CudnnDescriptors *owner, int kept) {
    while (owner->count > kept) {
        dnn.destroy(owner->items[--owner->count]);
    }
    owner->status = 0;
}

typedef struct {
    void *handle;
    void *graph;
    CudnnLimits limits;
    CudnnPlan *result;
} Search;

static bool is_exact_enough(const Search *search, void *configuration) {
    void *engine = cudnn_describe(&search->result->descriptors, CUDNN_ENGINE, NULL, 0);
    int notes[MAX_NOTES];
    int64_t count = 0;
    if (!engine ||
        dnn.get(configuration, CONFIGURATION_ENGINE, AS_DESCRIPTOR, 1, &count, &engine) ||
        dnn.get(engine, ENGINE_NUMERICAL_NOTES, AS_NUMERICAL_NOTE, MAX_NOTES, &count, notes)) {
        return false;
    }
    for (int i = 0; i < count; i++) {
        if (notes[i] == NOTE_ROUNDS_INPUTS || notes[i] == NOTE_ROUNDS_SUMS ||
            notes[i] == NOTE_FOURIER || notes[i] == NOTE_NONDETERMINISTIC ||
            (notes[i] == NOTE_TENSOR_CORES && !search->limits.allows_tensor_cores)) {
            return false;
        }
    }
    return true;
}

/* Takes over the configuration, which may turn out not to fit the problem that it was proposed for.
 */
static void try_configuration(const Search *search, void *configuration) {
    CudnnDescriptors *owner = &search->result->descriptors;
    int kept = owner->count;
    owner->items[owner->count++] = configuration;
    CudnnAttribute attributes[] = {{PLAN_HANDLE, AS_HANDLE, 1, &search->handle},
                                   {PLAN_CONFIGURATION, AS_DESCRIPTOR, 1, &configuration}};
    void *plan = is_exact_enough(search, configuration)
                     ? cudnn_describe(owner, CUDNN_PLAN, attributes, LENGTH(attributes))
                     : NULL;
    int64_t count = 0;
    int64_t bytes = 0;
    if (!plan || dnn.get(plan, PLAN_WORKSPACE_BYTES, AS_INT64, 1, &count, &bytes) ||
        bytes > search->limits.workspace_bytes) {
        cudnn_destroy(owner, kept);
        return;
    }
    search->result->plan = plan;
}

static void try_proposals(const Search *search, void *heuristic) {
    void *configurations[MAX_CONFIGURATIONS];
    int64_t wanted = 0;
    int64_t made = 0;
    int64_t found = 0;
    dnn.get(heuristic, HEURISTIC_RESULTS, AS_DESCRIPTOR, 0, &wanted, NULL);
    while (made < min_i64(wanted, MAX_CONFIGURATIONS) &&
           dnn.create(CUDNN_CONFIGURATION, &configurations[made]) == 0) {
        made++;
    }
    if (made > 0 &&
        dnn.get(heuristic, HEURISTIC_RESULTS, AS_DESCRIPTOR, made, &found, configurations)) {
        found = 0;
    }
    for (int i = 0; i < made; i++) {
        if (i < found && !search->result->plan) {
            try_configuration(search, configurations[i]);
        } else {
            dnn.destroy(configurations[i]);
        }
    }
}

tj_status cudnn_plan(void *handle, CudnnPlan *plan, void *operation, CudnnLimits limits) {
    static const int MODES[] = {MODE_INSTANT, MODE_FALLBACK};
    CudnnDescriptors *owner = &plan->descriptors;
    CudnnAttribute of_graph[] = {{GRAPH_OPERATIONS, AS_DESCRIPTOR, 1, &operation},
                                 {GRAPH_HANDLE, AS_HANDLE, 1, &handle}};
    Search search = {handle, cudnn_describe(owner, CUDNN_GRAPH, of_graph, LENGTH(of_graph)), limits,
                     plan};
    if (!search.graph) {
        return check(owner->status);
    }
    for (int i = 0; i < LENGTH(MODES) && !plan->plan; i++) {
        int kept = owner->count;
        CudnnAttribute attributes[] = {{HEURISTIC_GRAPH, AS_DESCRIPTOR, 1, &search.graph},
                                       {HEURISTIC_MODE, AS_HEURISTIC_MODE, 1, &MODES[i]}};
        void *heuristic = cudnn_describe(owner, CUDNN_HEURISTIC, attributes, LENGTH(attributes));
        if (heuristic) {
            try_proposals(&search, heuristic);
        }
        if (!plan->plan) {
            cudnn_destroy(owner, kept);
        }
    }
    if (plan->plan) {
        return TJ_OK;
    }
    return cuda_is_full() ? fail(TJ_NO_MEMORY, "convolution: out of memory for cuDNN's kernels")
                          : fail(TJ_UNSUPPORTED,
                                 "convolution: cuDNN has no deterministic engine for these sizes");
}

tj_status cudnn_execute(void *handle, const CudnnPlan *plan, void *const tensors[MAX_CUDNN_TENSORS],
                        void *workspace, void *stream) {
    static const int64_t NUMBERS[MAX_CUDNN_TENSORS] = {0, 1, 2};
    CudnnAttribute attributes[] = {{POINTERS_ADDRESSES, AS_POINTER, MAX_CUDNN_TENSORS, tensors},
                                   {POINTERS_TENSORS, AS_INT64, MAX_CUDNN_TENSORS, NUMBERS},
                                   {POINTERS_WORKSPACE, AS_POINTER, 1, &workspace}};
    CudnnDescriptors owner = {0};
    void *pointers = cudnn_describe(&owner, CUDNN_POINTERS, attributes, LENGTH(attributes));
    bool failed = check(owner.status) || check(dnn.set_stream(handle, stream)) ||
                  check(dnn.execute(handle, plan->plan, pointers));
    cudnn_destroy(&owner, 0);
    return failed ? tj_error_status() : TJ_OK;
}
