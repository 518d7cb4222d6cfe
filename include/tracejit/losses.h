/* Losses; cross_entropy is in ops.h. */
#pragma once

#include <tracejit/ops.h>

TJ_BEGIN_API

/* `x` holds log-probabilities. The short form has PyTorch's defaults: no weight, ignore_index -100
 * and the mean. */
tj_tensor *tj_nll_loss(tj_tensor *x, tj_tensor *target);
tj_tensor *tj_nll_loss_with(tj_tensor *x, tj_tensor *target, tj_tensor *weight,
                            int64_t ignore_index, tj_reduction reduction);
tj_tensor *tj_mse_loss(tj_tensor *x, tj_tensor *target, tj_reduction reduction);

TJ_END_API
