/* LAPACKE's _work functions, since the others print when they run out of memory. */
#include <stdlib.h>

#include "runtime/common.h"
#include "runtime/library/decomposition.h"
#include "runtime/library/loader.h"

enum {
    COLUMN_MAJOR = 102,
    ASK_FOR_SIZE = -1
};

/* For float32, and for float64. */
static struct {
    int (*eigen)(int layout, char job, char triangle, int n, void *a, int pitch, void *values,
                 void *work, int work_count, int *integers, int integer_count);
    int (*singular)(int layout, char job, int m, int n, void *a, int pitch, void *values, void *u,
                    int u_pitch, void *vt, int vt_pitch, void *work, int work_count, int *integers);
} lapack[2];

static Library library = {
    .title = "LAPACKE",
    .files = {"liblapacke.so.3"},
    .functions =
        (const LibraryFunction[]){
            {"LAPACKE_ssyevd_work", &lapack[0].eigen},
            {"LAPACKE_dsyevd_work", &lapack[1].eigen},
            {"LAPACKE_sgesdd_work", &lapack[0].singular},
            {"LAPACKE_dgesdd_work", &lapack[1].singular},
            {NULL, NULL},
        },
};

typedef struct {
    void *reals;
    int real_count;
    int *integers;
    int integer_count;
} Workspace;

static int decompose_one(const Decomposition *job, int64_t index, Workspace work) {
    int rows = (int)job->rows;
    int columns = (int)job->columns;
    int64_t skipped = index * rows * (int64_t)tj_dtype_size((tj_dtype)job->dtype);
    char *copy = job->copy + skipped * columns;
    bool is_double = job->dtype == TJ_F64;
    if (job->kind == DECOMPOSE_SINGULAR) {
        return lapack[is_double].singular(COLUMN_MAJOR, 'S', columns, rows, copy, columns,
                                          job->values + skipped, job->right + skipped * columns,
                                          columns, job->left + skipped * rows, rows, work.reals,
                                          work.real_count, work.integers);
    }
    return lapack[is_double].eigen(COLUMN_MAJOR, job->kind == DECOMPOSE_EIGENVECTORS ? 'V' : 'N',
                                   'L', rows, copy, rows, job->values + skipped, work.reals,
                                   work.real_count, work.integers, work.integer_count);
}

static Workspace new_workspace(const Decomposition *job) {
    union {
        float single;
        double wide;
    } reals = {0};
    int integers = 8 * (int)job->rows; /* the singular values' need, which LAPACK does not tell */
    decompose_one(job, 0, (Workspace){&reals, ASK_FOR_SIZE, &integers, ASK_FOR_SIZE});
    /* A count that comes back as a float32 may have been rounded down. */
    double asked = job->dtype == TJ_F64 ? reals.wide : reals.single * (1 + 0x1p-22);
    int count = (int)fmin(asked + 1, INT32_MAX);
    return (Workspace){malloc((size_t)count * tj_dtype_size((tj_dtype)job->dtype)), count,
                       malloc((size_t)integers * sizeof(int)), integers};
}

static Failure decompose(const Decomposition *job) {
    int64_t count = job->batch * job->rows * job->columns;
    if (!decomposition_fits(job)) {
        return FAILURE_TOO_LARGE;
    }
    if (!all_are_finite(job->x, count, job->dtype)) {
        return FAILURE_NOT_FINITE;
    }
    if (library_open(&library) != TJ_OK) {
        return FAILURE_NO_LAPACKE;
    }
    memcpy(job->copy, job->x, (size_t)count * tj_dtype_size((tj_dtype)job->dtype));
    Workspace work = new_workspace(job);
    Failure failure = work.reals && work.integers ? FAILURE_NONE : FAILURE_NO_MEMORY;
    for (int64_t i = 0; i < job->batch && failure == FAILURE_NONE; i++) {
        failure = decompose_one(job, i, work) == 0 ? FAILURE_NONE : FAILURE_NO_CONVERGENCE;
    }
    free(work.reals);
    free(work.integers);
    return failure;
}

void decompose_on_cpu(const int64_t *arguments, int64_t begin, int64_t end, void *scratch) {
    (void)begin, (void)end, (void)scratch;
    Decomposition job;
    memcpy(&job, arguments, sizeof job);
    Failure failure = decompose(&job);
    if (failure != FAILURE_NONE) {
        *job.status = (int32_t)job.fault_codes[failure];
    }
}
