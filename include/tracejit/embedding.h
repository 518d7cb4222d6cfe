/* Looking rows up in a table. Indices are int32 or int64, and
 * one that is out of range is an error.
 *
 * `padding_idx` is a C integer, which may count from the end, or TJ_NONE. That row gets no
 * gradient. With `scale_grad_by_freq`, a row's gradient is divided by how often its index occurs.
 */
#pragma once

#include <tracejit/tensor.h>

TJ_BEGIN_API

tj_tensor *tj_embedding(tj_tensor *indices, tj_tensor *weight);
tj_tensor *tj_embedding_with(tj_tensor *indices, tj_tensor *weight, tj_tensor *padding_idx,
                             bool scale_grad_by_freq);
/* Scales the indexed rows whose norm is above `max_norm` down to it, in place. A negative index
 * counts from the end. The gradient passes through unchanged. */
tj_tensor *tj_embedding_renorm_(tj_tensor *weight, tj_tensor *indices, double max_norm,
                                double norm_type);

typedef enum TJ_GROWING {
    TJ_BAG_SUM = 0,
    TJ_BAG_MEAN = 1,
    TJ_BAG_MAX = 2
} tj_bag_mode;

/* One row for each bag of indices, and zeros for an empty bag. `indices` is a matrix with a bag in
 * each row, and `offsets` TJ_NONE; or a vector, and `offsets` says where each bag starts. Offsets
 * that do not rise from 0, or pass the end, are an index error. */
tj_tensor *tj_embedding_bag(tj_tensor *indices, tj_tensor *weight, tj_tensor *offsets,
                            tj_bag_mode mode);
/* `per_sample_weights` is TJ_NONE, or for a sum a factor for each index. With `include_last_offset`
 * one more offset ends the last bag. `padding_idx` is left out of its bags. */
tj_tensor *tj_embedding_bag_with(tj_tensor *indices, tj_tensor *weight, tj_tensor *offsets,
                                 bool scale_grad_by_freq, tj_bag_mode mode,
                                 tj_tensor *per_sample_weights, bool include_last_offset,
                                 tj_tensor *padding_idx);

TJ_END_API
