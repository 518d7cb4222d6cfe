/* Activations, as in torch.nn.functional. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

tj_tensor *tj_relu(tj_tensor *x);
tj_tensor *tj_sigmoid(tj_tensor *x);
tj_tensor *tj_logsigmoid(tj_tensor *x);
tj_tensor *tj_silu(tj_tensor *x);
tj_tensor *tj_mish(tj_tensor *x);
tj_tensor *tj_hardsigmoid(tj_tensor *x);
tj_tensor *tj_hardswish(tj_tensor *x);
tj_tensor *tj_selu(tj_tensor *x);
tj_tensor *tj_relu6(tj_tensor *x);
tj_tensor *tj_softsign(tj_tensor *x);
tj_tensor *tj_gelu(tj_tensor *x);
tj_tensor *tj_gelu_tanh(tj_tensor *x); /* gelu with approximate="tanh" */
tj_tensor *tj_leaky_relu(tj_tensor *x, double negative_slope);
tj_tensor *tj_elu(tj_tensor *x, double alpha);
tj_tensor *tj_softplus(tj_tensor *x, double beta, double threshold);
tj_tensor *tj_celu(tj_tensor *x, double alpha);
tj_tensor *tj_hardtanh(tj_tensor *x, double min_val, double max_val);
tj_tensor *tj_hardshrink(tj_tensor *x, double lambd);
tj_tensor *tj_softshrink(tj_tensor *x, double lambd);
/* `weight` holds one slope, or one for each element of dimension 1. */
tj_tensor *tj_prelu(tj_tensor *x, tj_tensor *weight);

tj_tensor *tj_softmax(tj_tensor *x, int dim);
tj_tensor *tj_log_softmax(tj_tensor *x, int dim);

TJ_END_API
