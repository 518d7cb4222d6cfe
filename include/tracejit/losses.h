/* Losses, as in torch.nn.functional. */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

typedef enum TJ_GROWING {
    TJ_REDUCTION_NONE = 0,
    TJ_REDUCTION_MEAN = 1,
    TJ_REDUCTION_SUM = 2
} tj_reduction;

/* `target` holds class indices, or probabilities in the shape of `logits`. The short form has
 * PyTorch's defaults: no weight, ignore_index -100, the mean, no smoothing. */
tj_tensor *tj_cross_entropy(tj_tensor *logits, tj_tensor *target);
tj_tensor *tj_cross_entropy_with(tj_tensor *logits, tj_tensor *target, tj_tensor *weight,
                                 int64_t ignore_index, tj_reduction reduction,
                                 double label_smoothing);
/* `x` holds log-probabilities. The short form has PyTorch's defaults: no weight, ignore_index -100
 * and the mean. */
tj_tensor *tj_nll_loss(tj_tensor *x, tj_tensor *target);
tj_tensor *tj_nll_loss_with(tj_tensor *x, tj_tensor *target, tj_tensor *weight,
                            int64_t ignore_index, tj_reduction reduction);
/* The short form takes the mean. */
tj_tensor *tj_mse_loss(tj_tensor *x, tj_tensor *target);
tj_tensor *tj_mse_loss_with(tj_tensor *x, tj_tensor *target, tj_reduction reduction);

TJ_END_API
