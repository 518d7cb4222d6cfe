/* Fourier transforms and windows. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* Which of the two transforms divides by n. With TJ_FFT_ORTHO each divides by its root. */
typedef enum TJ_GROWING {
    TJ_FFT_BACKWARD = 0,
    TJ_FFT_FORWARD = 1,
    TJ_FFT_ORTHO = 2
} tj_fft_norm;

/* x is first cut or padded with zeros to the length n; -1 keeps it as it is. */
tj_tensor *tj_fft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm);
tj_tensor *tj_ifft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm);
/* The first n / 2 + 1 frequencies of a real signal. */
tj_tensor *tj_rfft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm);
/* A real signal of length n; -1 stands for 2 * (size - 1). */
tj_tensor *tj_irfft(tj_tensor *x, tj_size n, int dim, tj_fft_norm norm);

/* A periodic window is a symmetric one of length + 1 without its last element. */
tj_tensor *tj_hann_window(tj_size length, bool periodic, tj_options options);
tj_tensor *tj_blackman_window(tj_size length, bool periodic, tj_options options);
tj_tensor *tj_bartlett_window(tj_size length, bool periodic, tj_options options);
/* In the short form alpha is 0.54 and beta 0.46. */
tj_tensor *tj_hamming_window(tj_size length, bool periodic, tj_options options);
tj_tensor *tj_hamming_window_with(tj_size length, bool periodic, double alpha, double beta,
                                  tj_options options);

TJ_END_API
