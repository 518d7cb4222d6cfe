#include "runtime/cuda_graphs.h"

#include <stdlib.h>

#include "runtime/cuda.h"
#include "runtime/cuda_launch.h"
#include "runtime/error.h"
#include "runtime/launch.h"
#include "runtime/library/driver.h"

enum {
    /* A kernel of more blocks hides its launch, and gains more by starting early, which the
     * first of a graph cannot. */
    FEW_BLOCKS = 1024,
    /* Making a graph takes as long as several runs without one. */
    RUNS_BEFORE_GRAPH = 3,
    /* For each first launch. They differ by stream, or in the variants that sizes have chosen. */
    MOST_RECORDINGS = 8
};

/* The launches from `first` to `last`, of which `kernel_count` are not skipped. */
typedef struct {
    int first;
    int last;
    int kernel_count;
    int small_count; /* of those, the ones with few blocks */
    int word_count;
} Stretch;

typedef struct {
    const Launch *launch;
    KernelStart start; /* as the graph has it */
    void *node;
} RecordedKernel;

typedef struct Recording {
    struct Recording *next;
    Stretch stretch;
    const void *stream; /* its identity. One graph does not run on two streams at once */
    int runs;
    void *graph;
    void *executable;
    RecordedKernel kernels[]; /* and then their words */
} Recording;

static bool is_skipped(const LaunchSource *source, const Launch *launch) {
    return source->values[launch->tasks_slot] <= 0;
}

static Stretch stretch_from(const LaunchSource *source, int first) {
    Stretch stretch = {.first = first, .last = first};
    for (int i = first; i < source->plan->launch_count; i++) {
        const Launch *launch = &source->plan->launches[i];
        if (is_skipped(source, launch)) {
            continue;
        }
        if (launch->kernel < 0) {
            break;
        }
        stretch.last = i;
        stretch.kernel_count++;
        stretch.small_count += source->values[launch->tasks_slot] <= FEW_BLOCKS;
        stretch.word_count += launch->argument_count;
        if (launch->expectation.condition || launch->measure.stage > 0) {
            break;
        }
    }
    return stretch;
}

static tj_status launch_one_by_one(const LaunchSource *source, Stretch stretch) {
    tj_status status = TJ_OK;
    for (int i = stretch.first; i <= stretch.last && status == TJ_OK; i++) {
        const Launch *launch = &source->plan->launches[i];
        if (!is_skipped(source, launch)) {
            int64_t words[MAX_LAUNCH_ARGUMENTS];
            source->gather(source->context, launch, words);
            status = launch_on_cuda(source->plan, launch, source->values, words);
        }
    }
    return status;
}

static const void *stream_of(const LaunchSource *source) {
    return cuda_stream_identity(source->plan->device.index);
}

static bool suits(const Recording *recording, const LaunchSource *source, Stretch stretch) {
    bool is_same = recording->stretch.kernel_count == stretch.kernel_count &&
                   recording->stream == stream_of(source);
    for (int i = 0; is_same && i < stretch.kernel_count; i++) {
        const RecordedKernel *kernel = &recording->kernels[i];
        is_same = !is_skipped(source, kernel->launch) &&
                  kernel->launch <= &source->plan->launches[stretch.last] &&
                  source->values[kernel->launch->cluster_slot] == kernel->start.cluster_blocks;
    }
    return is_same;
}

static Recording *new_recording(const LaunchSource *source, Stretch stretch) {
    Recording *recording =
        calloc(1, sizeof(Recording) + (size_t)stretch.kernel_count * sizeof(RecordedKernel) +
                      (size_t)stretch.word_count * sizeof(int64_t));
    if (!recording) {
        return NULL;
    }
    recording->stretch = stretch;
    recording->stream = stream_of(source);
    RecordedKernel *kernel = recording->kernels;
    int64_t *words = (int64_t *)&recording->kernels[stretch.kernel_count];
    for (int i = stretch.first; i <= stretch.last; i++) {
        const Launch *launch = &source->plan->launches[i];
        if (!is_skipped(source, launch)) {
            kernel->launch = launch;
            kernel->start = kernel_start_of(source->plan, launch, source->values, words);
            kernel++;
            words += launch->argument_count;
        }
    }
    return recording;
}

/* The driver keeps a graph alive until its queued launches are done. */
static void drop_graph(Recording *recording) {
    if (recording->executable) {
        cuda_driver.destroy_executable(recording->executable);
    }
    if (recording->graph) {
        cuda_driver.destroy_graph(recording->graph);
    }
    recording->executable = recording->graph = NULL;
}

static Recording *unlink_recording(Recording **link) {
    Recording *recording = *link;
    *link = recording->next;
    return recording;
}

/* Takes the stretch's recording out of the list, or else makes room for one and gives NULL. */
static Recording *take_recording(const LaunchSource *source, Stretch stretch) {
    int rivals = 0;
    for (Recording **link = &source->plan->graphs->recordings; *link; link = &(*link)->next) {
        if ((*link)->stretch.first != stretch.first) {
            continue;
        }
        if (suits(*link, source, stretch)) {
            return unlink_recording(link);
        }
        if (++rivals == MOST_RECORDINGS) {
            Recording *oldest = unlink_recording(link);
            drop_graph(oldest);
            free(oldest);
            break;
        }
    }
    return NULL;
}

/* Brings the kernel up to date with this run, and tells whether that changed it. */
static bool refresh(RecordedKernel *kernel, const LaunchSource *source) {
    int64_t words[MAX_LAUNCH_ARGUMENTS];
    size_t bytes = (size_t)kernel->launch->argument_count * sizeof *words;
    int64_t blocks = source->values[kernel->launch->tasks_slot];
    source->gather(source->context, kernel->launch, words);
    if (blocks == kernel->start.blocks && memcmp(words, kernel->start.words, bytes) == 0) {
        return false;
    }
    kernel->start.blocks = blocks;
    memcpy(kernel->start.words, words, bytes);
    return true;
}

static tj_status make_graph(Recording *recording, const LaunchSource *source) {
    tj_status status = cuda_check(cuda_driver.create_graph(&recording->graph, 0), "making a graph");
    void *node = NULL;
    for (int i = 0; i < recording->stretch.kernel_count && status == TJ_OK; i++) {
        RecordedKernel *kernel = &recording->kernels[i];
        refresh(kernel, source);
        status = cuda_add_node(recording->graph, &node, kernel->start);
        kernel->node = node;
    }
    if (status != TJ_OK) {
        return status;
    }
    return cuda_check(cuda_driver.instantiate(&recording->executable, recording->graph, 0),
                      "making a graph");
}

static tj_status patch_graph(Recording *recording, const LaunchSource *source) {
    tj_status status = TJ_OK;
    for (int i = 0; i < recording->stretch.kernel_count && status == TJ_OK; i++) {
        RecordedKernel *kernel = &recording->kernels[i];
        if (refresh(kernel, source)) {
            status = cuda_patch_node(recording->executable, kernel->node, kernel->start);
        }
    }
    return status;
}

static tj_status replay(Recording *recording, const LaunchSource *source) {
    if (recording->runs < RUNS_BEFORE_GRAPH) {
        recording->runs++;
        return launch_one_by_one(source, recording->stretch);
    }
    Error *latch = error_latch(NULL);
    tj_status status = (recording->executable ? patch_graph : make_graph)(recording, source);
    error_latch(latch);
    if (status != TJ_OK) {
        drop_graph(recording);
        recording->runs = 0;
        /* A graph only saves time, and earlier launches may have written already. */
        return status == TJ_NO_MEMORY ? launch_one_by_one(source, recording->stretch) : status;
    }
    void *stream = cuda_current_stream(source->plan->device.index);
    return cuda_check(cuda_driver.launch_graph(recording->executable, stream), "launching a graph");
}

static tj_status launch_as_graph(const LaunchSource *source, Stretch stretch) {
    CudaGraphs *graphs = source->plan->graphs;
    pthread_mutex_lock(&graphs->lock);
    Recording *recording = take_recording(source, stretch);
    recording = recording ? recording : new_recording(source, stretch);
    tj_status status = recording ? replay(recording, source) : launch_one_by_one(source, stretch);
    if (recording) {
        recording->next = graphs->recordings;
        graphs->recordings = recording;
        graphs->device_index = source->plan->device.index;
    }
    pthread_mutex_unlock(&graphs->lock);
    return status;
}

/* A caller that captures its stream into a graph of its own needs to see the kernels. */
static bool is_being_captured(const LaunchSource *source) {
    int state = 0;
    void *stream = cuda_current_stream(source->plan->device.index);
    return cuda_driver.capture_state(stream, &state) != 0 || state != 0;
}

tj_status launch_some_on_cuda(const LaunchSource *source, int *index) {
    Stretch stretch = stretch_from(source, *index);
    *index = stretch.last;
    bool pays = 2 * stretch.small_count > stretch.kernel_count;
    return (pays && !is_being_captured(source) ? launch_as_graph : launch_one_by_one)(source,
                                                                                      stretch);
}

void cuda_graphs_free(CudaGraphs *graphs) {
    bool has_context = graphs->recordings && cuda_enter_quietly(graphs->device_index);
    while (graphs->recordings) {
        Recording *recording = unlink_recording(&graphs->recordings);
        if (has_context) {
            drop_graph(recording);
        }
        free(recording);
    }
    if (has_context) {
        cuda_leave();
    }
}
