/* Fourier transforms on a GPU. A cuFFT plan owns its work area, so each stream has its own plans.
 */
#include <inttypes.h>

#include "runtime/cuda.h"
#include "runtime/device.h"
#include "runtime/library/driver.h"
#include "runtime/library/fft.h"

/* cuFFT's constants. Each type for float64 follows that for float32. */
enum {
    REAL_32F = 0,
    COMPLEX_32F = 4,
    FORWARD = -1,
    INVERSE = 1,
    ALLOCATION_FAILED = 2
};
enum {
    KEPT_PLANS = 16
};

static struct {
    int (*create)(int *plan);
    int (*destroy)(int plan);
    int (*make)(int plan, int rank, int64_t *sizes, int64_t *operand_sizes, int64_t operand_stride,
                int64_t operand_pitch, int operand_type, int64_t *result_sizes,
                int64_t result_stride, int64_t result_pitch, int result_type, int64_t batch,
                size_t *work_bytes, int compute_type);
    int (*set_stream)(int plan, void *stream);
    int (*run)(int plan, const void *operand, void *result, int direction);
} cufft;

static Library library = {
    .title = "cuFFT",
    .files = {"libcufft.so.12", "libcufft.so.11"},
    .functions =
        (const LibraryFunction[]){
            {"cufftCreate", &cufft.create},
            {"cufftDestroy", &cufft.destroy},
            {"cufftXtMakePlanMany", &cufft.make},
            {"cufftSetStream", &cufft.set_stream},
            {"cufftXtExec", &cufft.run},
            {NULL, NULL},
        },
};

typedef struct {
    const void *stream;
    int64_t lines;
    int64_t length;
    int operand_type;
    int result_type;
} Problem;

typedef struct {
    Problem problem;
    int handle;
    int64_t last_use; /* 0 if there is no plan */
} KeptPlan;

static tj_status check(int status, const Fft *fft) {
    if (status == 0) {
        return TJ_OK;
    }
    if (status == ALLOCATION_FAILED || cuda_is_full()) {
        return fail(TJ_NO_MEMORY, "fft: out of memory; cuFFT gave error %d", status);
    }
    return fail(TJ_DEVICE_ERROR,
                "fft: cuFFT gave error %d for %" PRId64 " lines of length %" PRId64, status,
                fft->lines, fft->length);
}

static int make_plan(KeptPlan *plan, int compute_type) {
    Problem problem = plan->problem;
    size_t work_bytes = 0;
    int status = cufft.create(&plan->handle);
    if (status != 0) {
        return status;
    }
    status = cufft.make(plan->handle, 1, &problem.length, NULL, 1, 1, problem.operand_type, NULL, 1,
                        1, problem.result_type, problem.lines, &work_bytes, compute_type);
    if (status != 0) {
        cufft.destroy(plan->handle);
    }
    return status;
}

/* A new plan takes the place of the one that has been unused for longest. */
static int find_plan(int device_index, const Fft *fft, int *handle) {
    static KeptPlan all_plans[MAX_CUDA_DEVICES][KEPT_PLANS];
    static int64_t uses;
    int complex_type = COMPLEX_32F + (int)fft->is_double;
    int signal_type = fft->is_real ? REAL_32F + (int)fft->is_double : complex_type;
    Problem problem = {cuda_stream_identity(device_index), fft->lines, fft->length,
                       fft->is_inverse ? complex_type : signal_type,
                       fft->is_inverse ? signal_type : complex_type};
    KeptPlan *plans = all_plans[device_index];
    KeptPlan *oldest = plans;
    for (KeptPlan *plan = plans; plan < plans + KEPT_PLANS; plan++) {
        if (plan->last_use && memcmp(&plan->problem, &problem, sizeof problem) == 0) {
            plan->last_use = ++uses;
            *handle = plan->handle;
            return 0;
        }
        oldest = plan->last_use < oldest->last_use ? plan : oldest;
    }
    if (oldest->last_use) {
        cuda_driver.wait_for_context(); /* queued kernels may still use its memory */
        cufft.destroy(oldest->handle);
    }
    oldest->problem = problem;
    int status = make_plan(oldest, complex_type);
    oldest->last_use = status == 0 ? ++uses : 0;
    *handle = oldest->handle;
    return status;
}

static int run(int device_index, const Fft *fft, const void *operand) {
    int plan = 0;
    int status = find_plan(device_index, fft, &plan);
    if (status == 0) {
        status = cufft.set_stream(plan, cuda_current_stream(device_index));
    }
    return status ? status
                  : cufft.run(plan, operand, fft->result, fft->is_inverse ? INVERSE : FORWARD);
}

tj_status fft_launch(int device_index, const Fft *fft) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (cuda_library_open(&library) != TJ_OK) {
        return tj_error_status();
    }
    /* cuFFT overwrites a real signal's spectrum, and reads the signal as aligned pairs. */
    size_t pair_bytes = 2 * (fft->is_double ? sizeof(double) : sizeof(float));
    bool copies = fft->is_real && (fft->is_inverse || (uintptr_t)fft->x % pair_bytes != 0);
    size_t bytes = (size_t)(fft->lines * fft_line_bytes(fft, false));
    if (copies && cuda_copy(device_index, fft->workspace, fft->x, bytes) != TJ_OK) {
        return tj_error_status();
    }
    pthread_mutex_lock(&lock);
    int status = run(device_index, fft, copies ? fft->workspace : fft->x);
    pthread_mutex_unlock(&lock);
    return check(status, fft);
}
