#include "runtime/library/gemm.h"

#include <inttypes.h>

#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/library/driver.h"

/* cuBLASLt's constants and semi-opaque structs. */
enum {
    ALLOCATION_FAILED = 3
};
enum {
    REAL_32F = 0,
    REAL_64F = 1,
    REAL_16F = 2,
    REAL_16BF = 14
};
enum {
    COMPUTE_32F = 68,
    COMPUTE_64F = 70
};
enum {
    PRODUCT_TRANSPOSE_A = 3,
    PRODUCT_TRANSPOSE_B = 4,
    PRODUCT_EPILOGUE = 7,
    PRODUCT_BIAS = 8,
    EPILOGUE_OF_BIAS = 4
};
enum {
    MATRIX_BATCH_COUNT = 5,
    MATRIX_BATCH_STRIDE = 6
};
enum {
    PREFER_WORKSPACE = 1,
    PREFER_REDUCTIONS = 3,
    PREFER_ALIGNMENT_A = 5
};
enum {
    REDUCE_IN_COMPUTE_TYPE = 2,
    BEST_ALIGNMENT = 256
};

/* Of a product, a matrix or a preference. They grow with the version, which is told their room. */
typedef struct {
    uint64_t words[32];
} Descriptor;

typedef struct {
    uint64_t words[8];
} Algorithm;

typedef struct {
    Algorithm algorithm;
    size_t workspace_bytes;
    int state;
    float waves;
    int reserved[4];
} Heuristic;

static struct {
    int (*create)(void **handle);
    const char *(*status_string)(int status);
    int (*init_product)(Descriptor *product, size_t size, int compute_type, int scale_type);
    int (*set_product)(Descriptor *product, int attribute, const void *value, size_t size);
    int (*init_matrix)(Descriptor *matrix, size_t size, int type, uint64_t rows, uint64_t columns,
                       int64_t pitch);
    int (*set_matrix)(Descriptor *matrix, int attribute, const void *value, size_t size);
    int (*init_preference)(Descriptor *preference, size_t size);
    int (*set_preference)(Descriptor *preference, int attribute, const void *value, size_t size);
    int (*choose)(void *handle, Descriptor *product, Descriptor *a, Descriptor *b, Descriptor *c,
                  Descriptor *d, Descriptor *preference, int wanted, Heuristic *results,
                  int *found);
    int (*multiply)(void *handle, Descriptor *product, const void *alpha, const void *a,
                    Descriptor *a_matrix, const void *b, Descriptor *b_matrix, const void *beta,
                    const void *c, Descriptor *c_matrix, void *d, Descriptor *d_matrix,
                    const Algorithm *algorithm, void *workspace, size_t workspace_bytes,
                    void *stream);
} lt;

static Library library = {
    .title = "cuBLASLt",
    .files = {"libcublasLt.so.13", "libcublasLt.so.12"},
    .functions =
        (const LibraryFunction[]){
            {"cublasLtCreate", &lt.create},
            {"cublasLtGetStatusString", &lt.status_string},
            {"cublasLtMatmulDescInit_internal", &lt.init_product},
            {"cublasLtMatmulDescSetAttribute", &lt.set_product},
            {"cublasLtMatrixLayoutInit_internal", &lt.init_matrix},
            {"cublasLtMatrixLayoutSetAttribute", &lt.set_matrix},
            {"cublasLtMatmulPreferenceInit_internal", &lt.init_preference},
            {"cublasLtMatmulPreferenceSetAttribute", &lt.set_preference},
            {"cublasLtMatmulAlgoGetHeuristic", &lt.choose},
            {"cublasLtMatmul", &lt.multiply},
            {NULL, NULL},
        },
};

/* cuBLASLt is column-major, so it is asked for c^T = b^T a^T: its left operand is our b. */
typedef struct {
    Descriptor product;
    Descriptor left;
    Descriptor right;
    Descriptor result;
} Problem;

static tj_status check(int status) {
    if (status == 0) {
        return TJ_OK;
    }
    if (status == ALLOCATION_FAILED || cuda_is_full()) {
        return fail(TJ_NO_MEMORY, "matmul: out of memory; cuBLASLt: %s", lt.status_string(status));
    }
    return fail(TJ_DEVICE_ERROR, "matmul: cuBLASLt failed: %s", lt.status_string(status));
}

tj_status gemm_prepare(void) {
    return cuda_library_open(&library);
}

static tj_status handle_of(int index, void **handle) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void *handles[MAX_CUDA_DEVICES];
    pthread_mutex_lock(&lock);
    tj_status status = check(library_create_once(lt.create, &handles[index]));
    *handle = handles[index];
    pthread_mutex_unlock(&lock);
    return status;
}

static int library_type(int64_t dtype) {
    switch (dtype) {
    case TJ_F64:
        return REAL_64F;
    case TJ_F16:
        return REAL_16F;
    case TJ_BF16:
        return REAL_16BF;
    default:
        return REAL_32F;
    }
}

static bool is_row_major(const GemmOperand *operand, int64_t rows, int64_t columns) {
    return (operand->column == 1 || columns == 1) && (operand->row >= columns || rows == 1);
}

/* Describes the operand as it lies in memory. The stride of a dimension of size 1 means nothing. */
static int describe_matrix(Descriptor *matrix, const Gemm *gemm, const GemmOperand *operand,
                           int64_t dtype, int64_t rows, int64_t columns) {
    bool row_major = is_row_major(operand, rows, columns);
    int64_t length = row_major ? columns : rows;
    int64_t lines = row_major ? rows : columns;
    int64_t pitch = row_major ? operand->row : operand->column;
    int32_t batch = (int32_t)gemm->batch;
    int64_t batch_stride = batch == 1 ? 0 : operand->batch;
    int status = lt.init_matrix(matrix, sizeof *matrix, library_type(dtype), (uint64_t)length,
                                (uint64_t)lines, lines == 1 ? length : pitch);
    if (status == 0) {
        status = lt.set_matrix(matrix, MATRIX_BATCH_COUNT, &batch, sizeof batch);
    }
    if (status == 0) {
        status = lt.set_matrix(matrix, MATRIX_BATCH_STRIDE, &batch_stride, sizeof batch_stride);
    }
    return status;
}

static tj_status describe(Problem *problem, const Gemm *gemm) {
    bool is_double = gemm->operand_dtype == TJ_F64;
    int32_t transpose_left = !is_row_major(&gemm->b, gemm->k, gemm->n);
    int32_t transpose_right = !is_row_major(&gemm->a, gemm->m, gemm->k);
    GemmOperand c = {gemm->c, gemm->m * gemm->n, gemm->n, 1};
    Descriptor *product = &problem->product;
    int64_t dtype = gemm->operand_dtype;
    bool failed =
        check(lt.init_product(product, sizeof *product, is_double ? COMPUTE_64F : COMPUTE_32F,
                              is_double ? REAL_64F : REAL_32F)) ||
        check(lt.set_product(product, PRODUCT_TRANSPOSE_A, &transpose_left, sizeof(int32_t))) ||
        check(lt.set_product(product, PRODUCT_TRANSPOSE_B, &transpose_right, sizeof(int32_t))) ||
        check(describe_matrix(&problem->left, gemm, &gemm->b, dtype, gemm->k, gemm->n)) ||
        check(describe_matrix(&problem->right, gemm, &gemm->a, dtype, gemm->m, gemm->k)) ||
        check(describe_matrix(&problem->result, gemm, &c, gemm->result_dtype, gemm->m, gemm->n));
    if (!failed && gemm->bias) {
        uint32_t epilogue = EPILOGUE_OF_BIAS;
        failed = check(lt.set_product(product, PRODUCT_EPILOGUE, &epilogue, sizeof epilogue)) ||
                 check(lt.set_product(product, PRODUCT_BIAS, &gemm->bias, sizeof gemm->bias));
    }
    return failed ? tj_error_status() : TJ_OK;
}

/* The alignment that every matrix of the batch has. cuBLASLt assumes the best unless told. */
static uint32_t alignment_of(const Gemm *gemm, const void *data, int64_t stride, int64_t dtype) {
    uint64_t step = gemm->batch == 1 ? 0 : (uint64_t)stride * tj_dtype_size((tj_dtype)dtype);
    uint64_t bits = (uintptr_t)data | step | BEST_ALIGNMENT;
    return (uint32_t)(bits & -bits);
}

static tj_status describe_preference(Descriptor *preference, const Gemm *gemm) {
    uint64_t workspace = GEMM_WORKSPACE_BYTES;
    uint32_t reductions = REDUCE_IN_COMPUTE_TYPE; /* the others round early or vary between runs */
    uint32_t result = alignment_of(gemm, gemm->c, gemm->m * gemm->n, gemm->result_dtype);
    result = (uint32_t)min_i64(result, alignment_of(gemm, gemm->bias, 0, gemm->result_dtype));
    uint32_t alignments[] = {alignment_of(gemm, gemm->b.data, gemm->b.batch, gemm->operand_dtype),
                             alignment_of(gemm, gemm->a.data, gemm->a.batch, gemm->operand_dtype),
                             result, result};
    bool failed =
        check(lt.init_preference(preference, sizeof *preference)) ||
        check(lt.set_preference(preference, PREFER_WORKSPACE, &workspace, sizeof workspace)) ||
        check(lt.set_preference(preference, PREFER_REDUCTIONS, &reductions, sizeof reductions));
    for (int i = 0; i < LENGTH(alignments) && !failed; i++) {
        failed = check(lt.set_preference(preference, PREFER_ALIGNMENT_A + i, &alignments[i],
                                         sizeof alignments[i]));
    }
    return failed ? tj_error_status() : TJ_OK;
}

static tj_status choose(void *handle, Problem *problem, const Gemm *gemm, Heuristic *best) {
    Descriptor preference;
    int found = 0;
    if (describe_preference(&preference, gemm) != TJ_OK ||
        check(lt.choose(handle, &problem->product, &problem->left, &problem->right,
                        &problem->result, &problem->result, &preference, 1, best, &found))) {
        return tj_error_status();
    }
    if (found == 0) {
        return fail(TJ_UNSUPPORTED,
                    "matmul: cuBLASLt has no kernel for %" PRId64 " x %" PRId64 " x %" PRId64,
                    gemm->m, gemm->k, gemm->n);
    }
    return TJ_OK;
}

static tj_status multiply(int index, void *handle, const Gemm *gemm) {
    static const float SINGLE[] = {0, 1};
    static const double DOUBLE[] = {0, 1};
    bool is_double = gemm->operand_dtype == TJ_F64;
    const void *zero = is_double ? (const void *)&DOUBLE[0] : &SINGLE[0];
    const void *one = is_double ? (const void *)&DOUBLE[1] : &SINGLE[1];

    Problem problem;
    Heuristic best;
    if (describe(&problem, gemm) != TJ_OK || choose(handle, &problem, gemm, &best) != TJ_OK) {
        return tj_error_status();
    }
    return check(lt.multiply(handle, &problem.product, one, gemm->b.data, &problem.left,
                             gemm->a.data, &problem.right, zero, gemm->c, &problem.result, gemm->c,
                             &problem.result, &best.algorithm, gemm->workspace,
                             GEMM_WORKSPACE_BYTES, cuda_current_stream(index)));
}

/* The library puts the batch in a grid dimension, and so takes only this many matrices at once. */
static Gemm batch_slice(const Gemm *gemm, int64_t first) {
    enum {
        MAX_BATCH = 65280
    };
    int64_t operand_bytes = (int64_t)tj_dtype_size((tj_dtype)gemm->operand_dtype);
    int64_t result_bytes = (int64_t)tj_dtype_size((tj_dtype)gemm->result_dtype);
    Gemm slice = *gemm;
    slice.batch = min_i64(gemm->batch - first, MAX_BATCH);
    slice.a.data = (const char *)gemm->a.data + first * gemm->a.batch * operand_bytes;
    slice.b.data = (const char *)gemm->b.data + first * gemm->b.batch * operand_bytes;
    slice.c = (char *)gemm->c + first * gemm->m * gemm->n * result_bytes;
    return slice;
}

tj_status gemm_launch(int device_index, const Gemm *gemm) {
    if (gemm->m > INT32_MAX || gemm->n > INT32_MAX || gemm->k > INT32_MAX) {
        return fail(TJ_UNSUPPORTED,
                    "matmul: cuBLASLt takes sizes below 2^31, not %" PRId64 " x %" PRId64
                    " x %" PRId64,
                    gemm->m, gemm->k, gemm->n);
    }
    void *handle;
    if (cuda_library_open(&library) != TJ_OK || handle_of(device_index, &handle) != TJ_OK) {
        return tj_error_status();
    }
    tj_status status = TJ_OK;
    for (int64_t done = 0; done < gemm->batch && status == TJ_OK;) {
        Gemm slice = batch_slice(gemm, done);
        status = multiply(device_index, handle, &slice);
        done += slice.batch;
    }
    return status;
}
