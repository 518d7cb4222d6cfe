/* Eigenvalues and singular values of a batch of row-major matrices, from LAPACKE or cuSOLVER. Both
 * are column-major, and so see each matrix transposed. */
#pragma once

#include "runtime/plan.h"

typedef enum {
    DECOMPOSE_EIGENVALUES,
    DECOMPOSE_EIGENVECTORS,
    DECOMPOSE_SINGULAR
} DecompositionKind;

typedef enum {
    FAILURE_NONE,
    FAILURE_NOT_FINITE,
    FAILURE_NO_CONVERGENCE,
    FAILURE_TOO_LARGE,
    FAILURE_NO_MEMORY,
    FAILURE_NO_LAPACKE,
    FAILURE_KINDS
} Failure;

/* Every field is a word, so that a plan fills it in. */
typedef struct {
    const char *x; /* [batch, rows, columns], with no more rows than columns */
    char *copy;    /* that the library overwrites, with a row for each eigenvector if asked */
    char *values;  /* [batch, rows] */
    char *left;    /* [batch, rows, rows], where x = left diag(values) right */
    char *right;   /* [batch, rows, columns] */
    int64_t batch;
    int64_t rows;
    int64_t columns;
    int64_t kind;
    int64_t dtype;
    int32_t *status;                    /* CPU */
    int64_t fault_codes[FAILURE_KINDS]; /* CPU: what goes there for each failure */
} Decomposition;

static inline tj_status failure_status(Failure failure) {
    if (failure == FAILURE_NOT_FINITE || failure == FAILURE_NO_CONVERGENCE) {
        return TJ_INVALID;
    }
    return failure == FAILURE_NO_MEMORY ? TJ_NO_MEMORY : TJ_UNSUPPORTED;
}

static inline const char *failure_text(Failure failure) {
    static const char *const TEXTS[] = {
        [FAILURE_NOT_FINITE] = "cannot converge, since the matrix holds a NaN or an infinity",
        [FAILURE_NO_CONVERGENCE] = "the algorithm did not converge",
        [FAILURE_TOO_LARGE] = "the matrix is too large for the library's 32-bit sizes",
        [FAILURE_NO_MEMORY] = "out of memory",
        [FAILURE_NO_LAPACKE] = "cannot load LAPACKE (liblapacke.so.3)"};
    return TEXTS[failure];
}

/* The library's workspace holds about four squares. */
static inline bool decomposition_fits(const Decomposition *job) {
    return job->rows * job->columns < INT32_MAX / 5;
}

/* LAPACK prints, or even stops the process, on meeting anything else. */
static inline bool all_are_finite(const void *data, int64_t count, int64_t dtype) {
    bool holds = true;
    for (int64_t i = 0; i < count; i++) {
        holds &=
            isfinite(dtype == TJ_F32 ? ((const float *)data)[i] : ((const double *)data)[i]) != 0;
    }
    return holds;
}

/* One task. */
CpuKernel decompose_on_cpu;
/* Call it inside the device's context. It waits for the stream, to learn whether it converged. */
tj_status decompose_on_cuda(int device_index, const Decomposition *job, const char *label);
