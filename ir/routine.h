/* A routine is a kernel that is written by hand, for work that is no loop nest: in runtime/library/
 * for the CPU, and in codegen/cuda/ for a GPU. Its bindings are the words of its arguments. */
#pragma once

#include "ir/op.h"

typedef enum {
    ROUTINE_NONE,
    ROUTINE_DISTANCE_TILES, /* from here to the join: see distance.h */
    ROUTINE_DISTANCE_DOTS,
    ROUTINE_SLOPES,
    ROUTINE_SLOPES_ACROSS_ROWS, /* CPU */
    ROUTINE_JOIN_DISTANCES,
    ROUTINE_ATTENTION_TILES, /* these six: see attention.h */
    ROUTINE_ATTENTION_ROWS,
    ROUTINE_QUERY_GRADIENT, /* CUDA */
    ROUTINE_KEY_GRADIENTS,  /* CUDA */
    ROUTINE_JOIN_ATTENTION, /* CUDA */
    ROUTINE_SPREAD_NANS,    /* CUDA */
    ROUTINE_DECOMPOSITION,  /* CPU */
    ROUTINE_SCAN,
    ROUTINE_ARGSORT,
    ROUTINE_LEXSORT,
    ROUTINE_FFT, /* CPU */
    ROUTINE_RADIX_SORT,
    ROUTINE_RADIX_COUNT, /* CUDA */
    ROUTINE_RADIX_PLACE, /* CUDA */
    ROUTINE_RADIX_CLEAR, /* CUDA */
    ROUTINE_MERGE_RUNS   /* CUDA */
} RoutineKind;

typedef struct {
    RoutineKind kind;
    Op op;
    tj_dtype dtype;
    int traits; /* of attention */
} Routine;

static inline bool routine_is_distance(RoutineKind kind) {
    return kind >= ROUTINE_DISTANCE_TILES && kind <= ROUTINE_JOIN_DISTANCES;
}

static inline bool op_is_decomposition(Op op) {
    return op == OP_EIGH || op == OP_EIGVALSH || op == OP_SVD;
}

static inline bool op_is_distance(Op op) {
    return op == OP_PDIST || op == OP_CDIST || op == OP_CDIST_GRAD;
}

static inline bool op_is_fft(Op op) {
    return op == OP_FFT || op == OP_IFFT || op == OP_RFFT || op == OP_IRFFT;
}

static inline bool op_is_routine(Op op) {
    return op == OP_CUMSUM || op == OP_CUMPROD || op == OP_ARGSORT || op == OP_LEXSORT ||
           op == OP_ATTENTION || op_is_distance(op) || op_is_fft(op) || op_is_decomposition(op);
}
