/* Unscaled Fourier transforms of the rows of a row-major matrix: by fft_lines.h on the CPU, and by
 * cuFFT on a GPU. A real signal's spectrum has its first length / 2 + 1 elements. */
#pragma once

#include "runtime/plan.h"

/* Every field is a word, so that a plan fills it in. */
typedef struct {
    const void *x;
    void *result;
    void *workspace; /* CPU: `task_bytes` for each task. CUDA: room for a copy of x if `is_real` */
    int64_t lines;
    int64_t length; /* of the signal */
    int64_t is_inverse;
    int64_t is_real; /* the signal, which is the result of an inverse transform */
    int64_t is_double;
    int64_t lines_per_task; /* CPU */
    int64_t task_bytes;     /* CPU */
} Fft;

enum {
    FFT_VECTOR_BYTES = 32,
    /* Up to this length the CPU transforms a vector's worth of lines together. */
    FFT_LONGEST_BATCHED = 8192,
    /* Bluestein's convolution is at most this many times as long as the signal. */
    FFT_GROWTH = 3,
    /* A task needs FFT_GROWTH complex numbers for each element of the signal, twice for each line
     * of a batch and this many times for tables, and some more bytes. */
    FFT_TABLES = 3,
    FFT_SPARE_BYTES = 4096
};

static inline int64_t fft_line_bytes(const Fft *fft, bool of_result) {
    int64_t spectrum = fft->is_real ? fft->length / 2 + 1 : fft->length;
    int64_t numbers = fft->is_real && fft->is_inverse == of_result ? fft->length : 2 * spectrum;
    return numbers * (int64_t)(fft->is_double ? sizeof(double) : sizeof(float));
}

CpuKernel fft_float32_on_cpu, fft_float64_on_cpu;

/* Call it inside the device's context. No size may be 0. */
tj_status fft_launch(int device_index, const Fft *fft);
