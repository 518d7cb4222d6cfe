/* Complex numbers. Most other ops take complex tensors too. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* tj_item refuses an imaginary part other than 0; this takes any dtype. */
tj_status tj_item_complex(const tj_tensor *t, double *real, double *imag);

/* Both operands are float32, or both float64. */
tj_tensor *tj_complex(tj_tensor *real, tj_tensor *imag);
tj_tensor *tj_polar(tj_tensor *abs, tj_tensor *angle);

/* ---- Views, which can be written to. A real tensor is its own real part. */
tj_tensor *tj_real(tj_tensor *x);
tj_tensor *tj_imag(tj_tensor *x);
/* The parts lie along a last dimension of size 2. */
tj_tensor *tj_view_as_real(tj_tensor *x);
tj_tensor *tj_view_as_complex(tj_tensor *x);

/* ---- Elementwise ops. */

/* Of a complex tensor this is a copy, as PyTorch's conj_physical is. */
tj_tensor *tj_conj(tj_tensor *x);
tj_tensor *tj_angle(tj_tensor *x);
/* x / |x|, and 0 at 0. */
tj_tensor *tj_sgn(tj_tensor *x);

TJ_END_API
