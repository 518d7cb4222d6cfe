/* Matrix products on a GPU, through cuBLASLt. Float32 never drops to TF32. */
#pragma once

#include <tracejit/tensor.h>

enum {
    GEMM_WORKSPACE_BYTES = 32 << 20
};

/* Strides in elements. One of `row` and `column` is 1, and rows do not overlap. */
typedef struct {
    const void *data;
    int64_t batch;
    int64_t row;
    int64_t column;
} GemmOperand;

/* c[batch, m, n] = a[batch, m, k] b[batch, k, n], with c row-major. Every field is a word, so that
 * a plan fills it in as it does a kernel's arguments. */
typedef struct {
    void *c;
    void *workspace;
    const void *bias; /* n elements like c's, added to each row; or NULL */
    GemmOperand a;
    GemmOperand b;
    int64_t batch;
    int64_t m;
    int64_t n;
    int64_t k;
    int64_t operand_dtype;
    int64_t result_dtype;
} Gemm;

/* Loads cuBLASLt now, which a launch would do when it needs it. */
tj_status gemm_prepare(void);
/* Call it inside the device's context. No size may be 0. */
tj_status gemm_launch(int device_index, const Gemm *gemm);
