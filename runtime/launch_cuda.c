#include "runtime/cuda_launch.h"
#include "runtime/launch.h"
#include "runtime/library/convolution.h"
#include "runtime/library/decomposition.h"
#include "runtime/library/fft.h"
#include "runtime/library/gemm.h"

tj_status launch_on_cuda(const Plan *plan, const Launch *launch, const int64_t *values,
                         int64_t *words) {
    if (launch->kernel == LAUNCH_DECOMPOSITION) {
        Decomposition job;
        memcpy(&job, words, sizeof job);
        return decompose_on_cuda(plan->device.index, &job, launch->label);
    }
    if (launch->kernel == LAUNCH_GEMM) {
        Gemm gemm;
        memcpy(&gemm, words, sizeof gemm);
        return gemm_launch(plan->device.index, &gemm);
    }
    if (launch->kernel == LAUNCH_CONVOLUTION) {
        ConvolutionCall call;
        memcpy(&call, words, sizeof call);
        return convolution_launch(plan->device.index, &call);
    }
    if (launch->kernel == LAUNCH_FFT) {
        Fft fft;
        memcpy(&fft, words, sizeof fft);
        return fft_launch(plan->device.index, &fft);
    }
    return cuda_launch(plan->device.index, kernel_start_of(plan, launch, values, words));
}
