/* Normalisation layers, as in torch.nn.functional. `weight` and `bias` may
 * be TJ_NONE. Beside a float16 or bfloat16 `x`, the other tensors may be float32. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

/* `x` is [batch, channels, ...], and the other tensors are [channels]. With `training`, x's own
 * statistics are used, and the running ones, unless both are TJ_NONE, are updated in place. */
tj_tensor *tj_batch_norm(tj_tensor *x, tj_tensor *running_mean, tj_tensor *running_var,
                         tj_tensor *weight, tj_tensor *bias, bool training, double momentum,
                         double eps);
/* The same, with statistics for each sample. */
tj_tensor *tj_instance_norm(tj_tensor *x, tj_tensor *running_mean, tj_tensor *running_var,
                            tj_tensor *weight, tj_tensor *bias, bool use_input_stats,
                            double momentum, double eps);
tj_tensor *tj_group_norm(tj_tensor *x, tj_size num_groups, tj_tensor *weight, tj_tensor *bias,
                         double eps);
tj_tensor *tj_layer_norm(tj_tensor *x, tj_shape normalized_shape, tj_tensor *weight,
                         tj_tensor *bias, double eps);
tj_tensor *tj_rms_norm(tj_tensor *x, tj_shape normalized_shape, tj_tensor *weight, double eps);

TJ_END_API
