#include <stdlib.h>

#include "runtime/common.h"
#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/library/decomposition.h"
#include "runtime/library/driver.h"

enum {
    ALLOCATION_FAILED = 2,
    REAL_32F = 0,
    REAL_64F = 1,
    LOWER_TRIANGLE = 0,
    /* Of eigenproblems in one call, whose workspace grows with both. */
    MOST_MATRICES = 4096,
    MOST_ELEMENTS = 1 << 22,
    CHECKED_AT_ONCE = 1 << 18
};

static struct {
    int (*create)(void **handle);
    int (*create_options)(void **options);
    int (*set_stream)(void *handle, void *stream);
    int (*measure_eigen)(void *handle, void *options, int with_vectors, int triangle, int64_t n,
                         int a_type, void *a, int64_t pitch, int values_type, void *values,
                         int type, size_t *device_bytes, size_t *host_bytes, int64_t batch);
    int (*eigen)(void *handle, void *options, int with_vectors, int triangle, int64_t n, int a_type,
                 void *a, int64_t pitch, int values_type, void *values, int type, void *device,
                 size_t device_bytes, void *host, size_t host_bytes, int *outcomes, int64_t batch);
    int (*measure_singular)(void *handle, void *options, signed char u_job, signed char vt_job,
                            int64_t m, int64_t n, int a_type, void *a, int64_t pitch,
                            int values_type, void *values, int u_type, void *u, int64_t u_pitch,
                            int vt_type, void *vt, int64_t vt_pitch, int type, size_t *device_bytes,
                            size_t *host_bytes);
    int (*singular)(void *handle, void *options, signed char u_job, signed char vt_job, int64_t m,
                    int64_t n, int a_type, void *a, int64_t pitch, int values_type, void *values,
                    int u_type, void *u, int64_t u_pitch, int vt_type, void *vt, int64_t vt_pitch,
                    int type, void *device, size_t device_bytes, void *host, size_t host_bytes,
                    int *outcome);
} solver;

static Library library = {
    .title = "cuSOLVER",
    .files = {"libcusolver.so.12", "libcusolver.so.11"},
    .functions =
        (const LibraryFunction[]){
            {"cusolverDnCreate", &solver.create},
            {"cusolverDnCreateParams", &solver.create_options},
            {"cusolverDnSetStream", &solver.set_stream},
            {"cusolverDnXsyevBatched_bufferSize", &solver.measure_eigen},
            {"cusolverDnXsyevBatched", &solver.eigen},
            {"cusolverDnXgesvd_bufferSize", &solver.measure_singular},
            {"cusolverDnXgesvd", &solver.singular},
            {NULL, NULL},
        },
};

/* A handle has one stream, so calls take turns. */
typedef struct {
    void *handle;
    void *options;
} Context;

typedef struct {
    const Decomposition *job;
    const char *label;
    int device;
    Context *context;
} Solve;

typedef struct {
    char *device;
    size_t device_bytes;
    void *host;
    size_t host_bytes;
    int *outcomes; /* on the device, after the library's own bytes */
} Workspace;

static tj_status report(const Solve *solve, Failure failure) {
    return fail(failure_status(failure), "%s: %s", solve->label, failure_text(failure));
}

static tj_status check(const Solve *solve, int status) {
    if (status == 0) {
        return TJ_OK;
    }
    if (status == ALLOCATION_FAILED || cuda_is_full()) {
        return report(solve, FAILURE_NO_MEMORY);
    }
    return fail(TJ_DEVICE_ERROR, "%s: cuSOLVER failed with status %d", solve->label, status);
}

static int64_t element_bytes(const Decomposition *job) {
    return (int64_t)tj_dtype_size((tj_dtype)job->dtype);
}

/* Leaves the faults of earlier kernels for the wait that is to report them. */
static tj_status fetch(const Solve *solve, void *to, const void *from, int64_t bytes) {
    if (cuda_copy(solve->device, to, from, (size_t)bytes) != TJ_OK) {
        return tj_error_status();
    }
    return cuda_check(cuda_driver.wait_for_stream(cuda_current_stream(solve->device)),
                      "waiting for cuSOLVER");
}

static tj_status require_finite(const Solve *solve, int64_t count) {
    const Decomposition *job = solve->job;
    void *piece = malloc((size_t)(min_i64(count, CHECKED_AT_ONCE) * element_bytes(job)));
    if (!piece) {
        return report(solve, FAILURE_NO_MEMORY);
    }
    tj_status status = TJ_OK;
    for (int64_t done = 0; done < count && status == TJ_OK; done += CHECKED_AT_ONCE) {
        int64_t length = min_i64(count - done, CHECKED_AT_ONCE);
        status =
            fetch(solve, piece, job->x + done * element_bytes(job), length * element_bytes(job));
        if (status == TJ_OK && !all_are_finite(piece, length, job->dtype)) {
            status = report(solve, FAILURE_NOT_FINITE);
        }
    }
    free(piece);
    return status;
}

/* With a workspace that has no memory yet, these two only fill in its sizes. */
static int call_eigen(const Solve *solve, int64_t first, int64_t count, Workspace *work) {
    const Decomposition *job = solve->job;
    const Context *c = solve->context;
    int type = job->dtype == TJ_F64 ? REAL_64F : REAL_32F;
    int with_vectors = job->kind == DECOMPOSE_EIGENVECTORS;
    int64_t n = job->rows;
    char *a = job->copy + first * n * n * element_bytes(job);
    char *values = job->values + first * n * element_bytes(job);
    if (!work->device) {
        return solver.measure_eigen(c->handle, c->options, with_vectors, LOWER_TRIANGLE, n, type, a,
                                    n, type, values, type, &work->device_bytes, &work->host_bytes,
                                    count);
    }
    return solver.eigen(c->handle, c->options, with_vectors, LOWER_TRIANGLE, n, type, a, n, type,
                        values, type, work->device, work->device_bytes, work->host,
                        work->host_bytes, work->outcomes, count);
}

static int call_singular(const Solve *solve, int64_t first, int64_t count, Workspace *work) {
    const Decomposition *job = solve->job;
    const Context *c = solve->context;
    int type = job->dtype == TJ_F64 ? REAL_64F : REAL_32F;
    int64_t m = job->columns;
    int64_t n = job->rows;
    if (!work->device) {
        return solver.measure_singular(c->handle, c->options, 'S', 'S', m, n, type, job->copy, m,
                                       type, job->values, type, job->right, m, type, job->left, n,
                                       type, &work->device_bytes, &work->host_bytes);
    }
    int status = 0;
    for (int64_t i = 0; i < count && status == 0; i++) {
        int64_t skipped = (first + i) * n * element_bytes(job);
        status =
            solver.singular(c->handle, c->options, 'S', 'S', m, n, type, job->copy + skipped * m, m,
                            type, job->values + skipped, type, job->right + skipped * m, m, type,
                            job->left + skipped * n, n, type, work->device, work->device_bytes,
                            work->host, work->host_bytes, &work->outcomes[i]);
    }
    return status;
}

static tj_status call(const Solve *solve, int64_t first, int64_t count, Workspace *work) {
    bool is_singular = solve->job->kind == DECOMPOSE_SINGULAR;
    return check(solve, (is_singular ? call_singular : call_eigen)(solve, first, count, work));
}

static tj_status require_convergence(const Solve *solve, const int *on_device, int64_t count) {
    int outcomes[MOST_MATRICES];
    tj_status status = fetch(solve, outcomes, on_device, count * (int64_t)sizeof(int));
    for (int64_t i = 0; i < count && status == TJ_OK; i++) {
        status = outcomes[i] == 0 ? TJ_OK : report(solve, FAILURE_NO_CONVERGENCE);
    }
    return status;
}

static tj_status decompose_some(const Solve *solve, int64_t first, int64_t count) {
    Workspace work = {0};
    tj_status status = call(solve, first, count, &work);
    if (status != TJ_OK) {
        return status;
    }
    size_t own_bytes = (work.device_bytes / sizeof(int) + 1) * sizeof(int);
    work.device = cuda_allocate(solve->device, own_bytes + (size_t)count * sizeof(int));
    if (!work.device) {
        return report(solve, FAILURE_NO_MEMORY);
    }
    work.outcomes = (int *)(work.device + own_bytes);
    work.host = malloc(work.host_bytes + 1);
    status = work.host ? call(solve, first, count, &work) : report(solve, FAILURE_NO_MEMORY);
    if (status == TJ_OK) {
        status = require_convergence(solve, work.outcomes, count);
    }
    cuda_free(solve->device, work.device);
    free(work.host);
    return status;
}

static tj_status decompose_all(const Solve *solve) {
    const Decomposition *job = solve->job;
    Context *c = solve->context;
    /* Retries that fail to make a handle use up whatever memory is freed between them. */
    if (!c->handle && cuda_is_full()) {
        return report(solve, FAILURE_NO_MEMORY);
    }
    int started = library_create_once(solver.create, &c->handle);
    started = started ? started : library_create_once(solver.create_options, &c->options);
    started = started ? started : solver.set_stream(c->handle, cuda_current_stream(solve->device));
    tj_status status = check(solve, started);
    int64_t most = min_i64(max_i64(MOST_ELEMENTS / (job->rows * job->columns), 1), MOST_MATRICES);
    for (int64_t first = 0; first < job->batch && status == TJ_OK; first += most) {
        status = decompose_some(solve, first, min_i64(job->batch - first, most));
    }
    return status;
}

tj_status decompose_on_cuda(int device_index, const Decomposition *job, const char *label) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static Context contexts[MAX_CUDA_DEVICES];
    Solve solve = {job, label, device_index, &contexts[device_index]};
    int64_t count = job->batch * job->rows * job->columns;
    if (!decomposition_fits(job)) {
        return report(&solve, FAILURE_TOO_LARGE);
    }
    if (require_finite(&solve, count) != TJ_OK || cuda_library_open(&library) != TJ_OK ||
        cuda_copy(device_index, job->copy, job->x, (size_t)(count * element_bytes(job))) != TJ_OK) {
        return tj_error_status();
    }
    pthread_mutex_lock(&lock);
    tj_status status = decompose_all(&solve);
    pthread_mutex_unlock(&lock);
    return status;
}
